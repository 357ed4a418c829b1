"""Whether each word and phrase says something about the target, alone or in combination."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.special import chdtrc
from scipy.stats import false_discovery_control

from enoughdata._kinds.texts.words._corpus import Corpus
from enoughdata._kinds.texts.words._passages import FEWEST_TEXTS
from enoughdata.dimensions._encoding import membership

# In standard deviations of the target. For two equal classes it is ten points of a class's share.
NEGLIGIBLE_SHIFT = 0.2
_FALSE_DISCOVERIES, _ONE_SIDED_95 = 0.05, 1.645
# The p-values that raise a suspicion. The test of combinations is the weaker, and has no bound behind it.
_SUSPECT_ALONE, _SUSPECT_COMBINED = 0.01, 0.05
_REACH = 3  # Words within which one can change another's meaning, as in "not a very good".
_FEWEST_IN_PAIR = 2


@dataclass(frozen=True, eq=False)
class Evidence:
    """An entry for each term.

    ``shift`` is how far the target of its texts lies from that of all texts, and ``bound`` the most that this
    plausibly is. It ``explains`` a share of the target's variance. A term too rare to test has NaN for these.
    ``alone`` and ``combined`` are the terms that each test finds; a ``quiet`` one raised no suspicion in either.
    """

    texts: np.ndarray
    shift: np.ndarray
    bound: np.ndarray
    explains: np.ndarray
    alone: np.ndarray
    combined: np.ndarray
    quiet: np.ndarray

    @property
    def related(self) -> np.ndarray:
        """Found by either test."""
        return self.alone | self.combined

    @property
    def unrelated(self) -> np.ndarray:
        """Quiet, and seen often enough that any shift worth having would have shown."""
        return self.quiet & (self.bound < NEGLIGIBLE_SHIFT)

    @property
    def verdicts(self) -> np.ndarray:
        """``necessary``, ``unrelated`` or ``undecided``."""
        return np.select([self.related, self.unrelated], ["necessary", "unrelated"], "undecided")

    def commonest_first(self) -> np.ndarray:
        """The numbers of the terms that enough texts have for a test."""
        order = np.argsort(-self.texts, kind="stable")
        return order[self.texts[order] >= FEWEST_TEXTS]


def weigh(corpus: Corpus, target: np.ndarray, units: np.ndarray) -> Evidence:
    """Test the terms that enough texts have. ``units`` numbers the sets of rows that are independent."""
    counts = corpus.counts()
    texts = np.bincount(counts.indices, minlength=len(corpus.terms))
    tested = np.flatnonzero(texts >= FEWEST_TEXTS)
    shift, bound, explains = np.full((3, len(texts)), np.nan)
    alone, combined, quiet = np.zeros((3, len(texts)), bool)
    # Every word is likelier in a long text, and would seem related wherever length is.
    basis = _basis(np.log1p(counts @ ~corpus.is_phrase))
    target = target - basis @ (basis.T @ target)
    spread = target.std(axis=0)
    if len(tested) and spread.max() > 1e-6:
        target = target[:, spread > 1e-6] / spread[spread > 1e-6]
        amounts = counts[:, tested].log1p() / np.log(2)
        inflation = _design_effect(amounts, target, units)
        shift[tested], bound[tested], explains[tested], p_alone = _test_alone(
            amounts, target, basis, inflation
        )
        p_combined = _test_combined(corpus, tested, target, inflation)
        found = false_discovery_control(np.r_[p_alone, p_combined]) <= _FALSE_DISCOVERIES
        alone[tested], combined[tested] = np.split(found, 2)
        quiet[tested] = (p_alone > _SUSPECT_ALONE) & (p_combined > _SUSPECT_COMBINED)
    return Evidence(texts, shift, bound, explains, alone, combined, quiet & ~(alone | combined))


def _basis(length: np.ndarray) -> np.ndarray:
    """Orthonormal columns that span a constant and the length."""
    columns = [np.ones(len(length)), *[length - length.mean()] * bool(np.ptp(length))]
    return np.column_stack([column / np.linalg.norm(column) for column in columns])


def _design_effect(amounts: sparse.csr_array, target: np.ndarray, units: np.ndarray) -> np.ndarray:
    """Moulton's factor on a variance: 1 + ρ (Σ_units (Σ x)² / Σ x² − 1), where ρ is the target's likeness
    within a unit and x is a term's centred amount."""
    sizes, members = np.bincount(units), membership(units)
    if sizes.max() == 1:
        return np.ones(amounts.shape[1])
    likeness = (((members @ target) ** 2).sum(axis=0).max() - len(units)) / (sizes @ (sizes - 1))
    mean, sums = amounts.mean(axis=0), members @ amounts
    by_unit = (sums**2).sum(axis=0) - 2 * mean * (sizes @ sums) + mean**2 * (sizes @ sizes)
    by_row = (amounts**2).sum(axis=0) - len(units) * mean**2
    return np.maximum(1 + np.clip(likeness, 0, 1) * (by_unit / np.maximum(by_row, 1e-6) - 1), 1)


def _test_alone(
    amounts: sparse.csr_array, target: np.ndarray, basis: np.ndarray, inflation: np.ndarray
) -> tuple[np.ndarray, ...]:
    """Each term's shift, its bound, the share explained and the p-value, in the direction that it moves most.

    The shift is the slope of the target on the term's amount x, times Σ (x − x̄)² / Σ x. For a word that comes
    at most once in a text, that is the mean target of its texts less that of all.
    """
    rows, total, squares = len(target), amounts.sum(axis=0), (amounts**2).sum(axis=0)
    varying = np.maximum(squares - total**2 / rows, 0)
    left = np.sqrt(np.maximum(squares - ((amounts.T @ basis) ** 2).sum(axis=1), 1e-6))
    signed = amounts.T @ target / (left * np.sqrt(inflation))[:, None]
    error = np.sqrt(inflation) * varying / (left * total)
    z = np.abs(signed).max(axis=1)
    # A rare word with a rare class has a long tail, which Bernstein's term allows for.
    skew = np.maximum(np.sign(signed) * (target**3).mean(axis=0), 0) / left[:, None]
    p = chdtrc(1, (signed**2 / (1 + skew * np.abs(signed) / 3)).max(axis=1)) * target.shape[1]
    # A term that every text has, equally often, tells none apart. Of a few texts, that may be chance.
    bound = np.maximum((z + _ONE_SIDED_95) * error, 3 / rows)
    return z * error, bound, z**2 * inflation / rows, np.minimum(p, 1)


def _test_combined(
    corpus: Corpus, tested: np.ndarray, target: np.ndarray, inflation: np.ndarray
) -> np.ndarray:
    """Each term's p-value for changing what its neighbours say, as "not" does.

    For a term w and each word v, the texts that have v near w are set against the other texts that have v.
    The squared z-scores are summed over v.
    """
    count = len(tested)
    position = np.full(len(corpus.terms), -1)
    position[tested] = np.arange(count)
    ids, owner = position[corpus.ids[corpus.opens]], corpus.owner[corpus.opens]
    sentence, keys = corpus.sentence[corpus.opens], []
    for step in range(1, _REACH + 1):
        one, other = ids[:-step], ids[step:]
        near = (sentence[:-step] == sentence[step:]) & (one >= 0) & (other >= 0) & (one != other)
        pair = np.minimum(one, other) * count + np.maximum(one, other)
        keys.append((pair * corpus.rows + owner[step:])[near])
    pairs, n_pair, sum_pair = _tally(np.concatenate(keys), target)
    _, n_word, sum_word = _tally((ids * corpus.rows + owner)[ids >= 0], target)
    low, high = np.divmod(pairs, count)
    term, word = np.r_[low, high], np.r_[high, low]
    n_pair, sum_pair = np.tile(n_pair, 2), np.tile(sum_pair, (2, 1))
    enough = np.minimum(n_pair, n_word[word] - n_pair) >= _FEWEST_IN_PAIR
    term, word, n_pair, sum_pair = term[enough], word[enough], n_pair[enough], sum_pair[enough]
    share = n_pair / n_word[word]
    gap = sum_pair - share[:, None] * sum_word[word]
    squares = (gap**2).mean(axis=1) / (n_pair * (1 - share) * inflation[term])
    tests = np.bincount(term, minlength=count)
    # A text counts in up to 2 × reach of a term's pairs, which leaves the sum fewer degrees of freedom.
    overlap = np.maximum(np.bincount(term, n_pair, count) / n_word, 1)
    return np.where(tests > 0, chdtrc(tests / overlap, np.bincount(term, squares, count) / overlap), 1)


def _tally(keys: np.ndarray, target: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """From keys ``item × rows + row``: the items, how many texts have each, and the sum of their targets."""
    keys = np.sort(keys)
    item, row = np.divmod(keys[np.diff(keys, prepend=-1) > 0], len(target))
    ends = np.r_[np.flatnonzero(np.diff(item, prepend=-1)), len(item)]
    texts = sparse.csr_array((np.ones(len(row)), row, ends), (len(ends) - 1, len(target)))
    return item[ends[:-1]], np.diff(ends), texts @ target
