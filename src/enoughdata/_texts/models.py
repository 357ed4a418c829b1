"""The models for texts, and the embeddings of a pretrained encoder."""

from collections.abc import Iterable
from functools import partial
from hashlib import sha256
from itertools import pairwise
from typing import Any

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression, Ridge, RidgeCV
from sklearn.pipeline import Pipeline

from enoughdata._curves.models import fresh_model, is_factory
from enoughdata._curves.tasks._task import Task
from enoughdata._data.options import PrefixedModel, name_of, names_encoder, on_device
from enoughdata._errors import option
from enoughdata._running.runner import Runner, for_each_item
from enoughdata._texts.corpus import WORD
from enoughdata._texts.filler import DropFiller
from enoughdata.networks._encoders import SentenceEncoder

DEFAULT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
_TFIDF = "a linear model on the TF-IDF of words and word pairs"
DESCRIPTIONS = {
    "auto": _TFIDF,
    "tfidf": _TFIDF,
    "encoder": "a linear model on a sentence encoder's embeddings",
}
_TEXTS_A_CHUNK = 256  # Embedded in one call of a worker.
_MOST_FEATURES = 100_000
_PENALTY = 0.1  # Rows have length 1, for which scikit-learn's default of 1 underfits.


def embed(
    texts: Iterable[str], encoder: SentenceEncoder, runner: Runner, share: float
) -> tuple[dict[str, np.ndarray], int]:
    """The embedding of each text, and how many texts were too long to be read whole.

    Chunks follow the texts' hashes, so those that end before the deadline hold a random sample.
    """
    by_key = {sha256(text.encode(errors="surrogatepass")).hexdigest()[:32].encode(): text for text in texts}
    keys = sorted(by_key)
    found = for_each_item(
        keys,
        lambda rows: partial(encoder.encode, [by_key[keys[row]] for row in rows]),
        runner.key("sentences", [encoder.key]),
        runner.within(share),
        together=_TEXTS_A_CHUNK,
        label="Embedding the texts",
        device=encoder.device,
    )
    embeddings = {by_key[key]: arrays["embeddings"] for key, arrays in found.items()}
    return embeddings, sum(int(arrays["cut"]) for arrays in found.values())


def offline_remedy() -> str:
    """What to do where an encoder cannot be had."""
    return f"Or use {option('model', 'tfidf')}, which needs no download."


def is_text_model(model: Any) -> bool:
    """Whether ``model`` names one that can only be meant for texts."""
    return isinstance(model, str) and (model.strip().lower() == "tfidf" or encoder_named(model) is not None)


def encoder_named(model: Any) -> str | None:
    """The encoder that ``model`` asks for: by ``encoder``, by a name on Hugging Face, or by a folder."""
    if not isinstance(model, str):
        return None
    name = model.strip().lower()
    if name == "encoder":
        return DEFAULT_ENCODER
    if name not in DESCRIPTIONS and names_encoder(model):
        return model
    return None


def words_and_pairs(text: str) -> list[str]:
    """A text's unigrams and bigrams. One without a word has an empty term, so that no vocabulary is empty."""
    words = WORD.findall(text.casefold())
    return [*words, *map(" ".join, pairwise(words))] or [""]


def tfidf() -> TfidfVectorizer:
    """Texts as sparse rows of length 1."""
    return TfidfVectorizer(analyzer=words_and_pairs, sublinear_tf=True, max_features=_MOST_FEATURES)


def tfidf_model(task: type[Task]) -> Pipeline:
    """The default model: a linear one on TF-IDF."""
    head = task.estimator("linear", LogisticRegression(C=1 / _PENALTY, max_iter=1000), Ridge())
    return Pipeline([("encode", tfidf()), ("model", head)])


def embedding_head(task: type[Task]) -> Any:
    """The model that takes an encoder's embeddings."""
    return task.estimator(
        "linear", LogisticRegression(C=1 / _PENALTY, max_iter=1000), RidgeCV((0.01, 0.1, 1.0, 10.0, 100.0))
    )


def own_model(model: Any, device: str | None) -> tuple[Any, str]:
    """The user's model, which gets a list of strings, and what a report calls it.

    Only a bare scikit-learn estimator, which could not take strings, is put behind TF-IDF.
    """
    example = fresh_model(model, 0)
    description = name_of(example)
    if type(example).__module__.startswith(("sklearn.", "enoughdata.")) and not _holds_pipeline(example):
        model = Pipeline([("encode", tfidf()), ("model", example)])
        description += ", on the TF-IDF of words and word pairs"
    return on_device(model, device), description


def _holds_pipeline(model: Any) -> bool:
    return any(isinstance(part, Pipeline) for part in (model, *model.get_params().values()))


def without_filler(model: Any, task: str) -> Any:
    """The model behind :class:`DropFiller`."""
    if is_factory(model):
        return lambda: without_filler(model(), task)
    return PrefixedModel([("drop", DropFiller(task=task)), ("model", model)])
