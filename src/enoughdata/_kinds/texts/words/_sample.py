"""A user's texts, checked and prepared for the tests of their words."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from enoughdata._kinds.texts._strings import as_texts
from enoughdata._kinds.texts.words._corpus import Corpus
from enoughdata._kinds.texts.words._passages import find_phrases, repeated, with_phrases
from enoughdata._rows import take
from enoughdata.curves._given import check_seed
from enoughdata.curves._target import as_target, plain_target
from enoughdata.dimensions._encoding import encode_target
from enoughdata.dimensions._sampling import dependence_of, shuffled_rows
from enoughdata.dimensions._shuffles import Dependence

MOST_ROWS = 20_000
# Long texts are sampled further, to bound the time and the memory of a fit.
_MOST_CHARACTERS, _ALWAYS_ROWS = 4_000_000, 300


@dataclass(frozen=True, eq=False)
class TextSample:
    """The rows that are tested. ``repeats`` marks the words of ``corpus`` that their text has said before."""

    texts: list[str]
    y: np.ndarray
    classes: bool
    corpus: Corpus
    repeats: np.ndarray
    target: np.ndarray
    dependence: Dependence
    rng: np.random.Generator

    @property
    def phrases(self) -> list[str]:
        """The phrases that many texts share."""
        return [term for term in self.corpus.terms if " " in term]

    @property
    def fresh(self) -> Corpus:
        """The corpus without its repeats."""
        return self.corpus.where(~self.repeats)


def draw_texts(
    X: Any, y: Any, *, groups: Any, time: Any, task: str | None, most_rows: int, random_state: int | None
) -> TextSample:
    """The texts that have a target, shuffled, and no more than ``most_rows`` of them."""
    texts, y = as_texts(X), as_target(y)
    rng = np.random.default_rng([check_seed(random_state), 3])
    rows, classes = shuffled_rows(texts, y, groups, time, task, rng)
    rows = rows[:most_rows]
    affordable = int(np.searchsorted(np.cumsum([len(texts[row]) for row in rows]), _MOST_CHARACTERS))
    rows = rows[: max(affordable, _ALWAYS_ROWS)]
    texts, y = take(texts, rows), plain_target(y[rows])
    dependence = dependence_of(rows, groups, time)
    words = Corpus.of(texts)
    repeats = repeated(words)
    corpus = with_phrases(words, find_phrases(words))
    target = encode_target(y, classes, rng).astype(float)
    return TextSample(texts, y, classes, corpus, corpus.by_term(repeats), target, dependence, rng)
