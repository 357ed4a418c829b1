"""Choosing, by cross-validation within the training rows, how much to remove."""

import re
from itertools import product

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg
from sklearn.preprocessing import normalize

from enoughdata._kinds.texts.words._corpus import Corpus
from enoughdata._kinds.texts.words._evidence import Evidence, weigh
from enoughdata._kinds.texts.words._sample import TextSample

_FOLDS = 5
_COMMON = 0.1  # The share of texts that makes a word common.
_CLEARLY_BETTER = 0.5  # Standard errors by which validation must favour a removal over none.
# Few texts cannot show that a word matters in combination, and a bag of words would not miss one that does.
_NEGATION = re.compile(
    r".*n't|no|not|never|nor|none|neither|without|cannot|nicht|keine?[mnrs]?|nie|ohne|ne|pas|non|jamais|sans"
    r"|nunca|ni|sin|não|nem|sem|mai|senza|niet|geen|inte|ikke|ei|değil|tidak|không|не|нет|ни|δεν|لا|ليس|לא"
    r"|नहीं|안|못|[不没沒无無非未なず]"
)


def removals(corpus: Corpus, evidence: Evidence, rows: int) -> list[np.ndarray]:
    """Ever larger sets of terms: none; the unrelated ones and boilerplate; the common undecided words too."""
    sure = evidence.unrelated | (evidence.quiet & corpus.is_phrase)
    common = evidence.quiet & (evidence.texts >= _COMMON * rows)
    for term in np.flatnonzero(common):
        common[term] = not _NEGATION.fullmatch(corpus.terms[term])
    return [np.zeros_like(sure), sure, sure | common]


def choose(sample: TextSample, repeats: bool) -> tuple[bool, int]:
    """Whether to remove the repeats, and which of the :func:`removals`. The terms are judged anew in each fold."""
    fresh, target, units = sample.fresh, sample.target, sample.dependence.units()
    words = _words_of_terms(fresh)
    counts = [sample.corpus.counts(), *[fresh.counts()] * (repeats and bool(sample.repeats.any()))]
    options = list(product(range(len(counts)), range(3)))
    predicted = np.zeros((len(options), *target.shape))
    folds = sample.dependence.folds(_FOLDS, sample.rng)
    for train in (folds != fold for fold in np.unique(folds) if (folds != fold).any()):
        inner = np.unique(units[train], return_inverse=True)[1]
        sets = removals(fresh, weigh(fresh.of_rows(train), target[train], inner), int(train.sum()))
        for option, (version, level) in enumerate(options):
            if level and np.array_equal(sets[level], sets[level - 1]):
                predicted[option, ~train] = predicted[option - 1, ~train]
                continue
            bags = normalize(counts[version] @ sparse.diags_array(1.0 - sets[level]) @ words)
            outputs = bags @ _ridge(bags[train], target[train])
            predicted[option, ~train] = outputs[~train] - outputs[train].mean(axis=0)
    losses = np.array([_loss(one, target) for one in predicted])
    change = np.array([np.bincount(units, loss - losses[0]) for loss in losses])
    better = change.mean(axis=1) < -_CLEARLY_BETTER * change.std(axis=1) / np.sqrt(change.shape[1]) - 1e-9
    version, level = options[int(np.where(better, change.mean(axis=1), 0).argmin())]
    return bool(version), level


def _words_of_terms(corpus: Corpus) -> sparse.csr_array:
    """Shape (terms, terms): how often each term has each word. A model sees a phrase as its words."""
    number = {term: position for position, term in enumerate(corpus.terms)}
    places = np.array([(number[term], number[word]) for term in corpus.terms for word in term.split(" ")])
    return sparse.csr_array((np.ones(len(places)), places.T), (len(number), len(number)))


def _ridge(X: sparse.csr_array, target: np.ndarray) -> np.ndarray:
    """The weights Cᵀ (C Cᵀ + I)⁻¹ t, where C is X with its columns centred, by conjugate gradients."""
    transposed = X.T

    def times_gram(flat: np.ndarray) -> np.ndarray:
        dual = flat.reshape(target.shape)
        image = X @ (transposed @ (dual - dual.mean(axis=0)))
        return (image - image.mean(axis=0) + dual).ravel()

    gram = LinearOperator((target.size, target.size), times_gram, dtype=float)
    dual = cg(gram, (target - target.mean(axis=0)).ravel(), rtol=1e-2)[0].reshape(target.shape)
    return transposed @ (dual - dual.mean(axis=0))


def _loss(predicted: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Each row's squared error at the predictions' best scale, so that no option wins by being more timid."""
    scale = max((predicted * target).sum(), 0) / max((predicted**2).sum(), 1e-12)
    return ((scale * predicted - target) ** 2).sum(axis=1)
