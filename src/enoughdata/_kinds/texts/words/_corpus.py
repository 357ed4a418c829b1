"""Texts in any script as one long array of numbered terms."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Self

import numpy as np
import pandas as pd
import regex
from scipy import sparse

# These scripts leave no space between words, so each of their characters counts as one.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}ー"
_LETTERS = rf"[^\W{_UNSPACED}]+"
# Compounds, numbers and addresses stay whole, and an emoji is a word.
WORD = regex.compile(
    rf"{_LETTERS}(?:[-'\N{{RIGHT SINGLE QUOTATION MARK}}./@]{_LETTERS})*"
    rf"|[{_UNSPACED}]\p{{M}}*|\p{{So}}[\p{{M}}\p{{Sk}}\N{{ZERO WIDTH JOINER}}]*"
)
_STOP = regex.compile(r"[\p{Sentence_Terminal}\n]")
_WORD_OR_STOP = regex.compile(f"{WORD.pattern}|{_STOP.pattern}")


def folded(word: str) -> str:
    """One spelling for all that differ only in case, apostrophe or Unicode form. It holds no space."""
    plain = unicodedata.normalize("NFKC", word).casefold()
    return plain.replace("\N{RIGHT SINGLE QUOTATION MARK}", "'").replace(" ", "")


@dataclass(frozen=True, eq=False)
class Corpus:
    """The arrays have an entry for each word of each text, in reading order.

    A term is a word, or a phrase with its words joined by spaces. All the words of a phrase carry its number
    in ``ids``, and only the first ``opens`` it. ``owner`` numbers its text, and ``sentence`` its sentence.
    """

    terms: list[str]
    ids: np.ndarray
    owner: np.ndarray
    sentence: np.ndarray
    opens: np.ndarray
    rows: int

    @classmethod
    def of(cls, texts: Sequence[str]) -> Self:
        """Each word is a term."""
        tokens = [_WORD_OR_STOP.findall(text) for text in texts]
        spelling, spellings = pd.factorize(np.fromiter(chain.from_iterable(tokens), object))
        number: dict[str, int] = {}
        known = [-1 if _STOP.match(one) else number.setdefault(folded(one), len(number)) for one in spellings]
        ids = np.array(known, int)[spelling]
        owner = np.repeat(np.arange(len(texts)), np.array([len(own) for own in tokens], int))
        sentence = owner + np.cumsum(ids < 0)
        return cls(list(number), ids, owner, sentence, np.ones(len(ids), bool), len(texts)).where(ids >= 0)

    @property
    def is_phrase(self) -> np.ndarray:
        """For each term, whether it has several words."""
        return np.array([" " in term for term in self.terms], bool)

    def by_term(self, marked: np.ndarray) -> np.ndarray:
        """The marks on words, less those on a phrase that is marked only in part."""
        place = np.cumsum(self.opens) - 1
        return (np.bincount(place, ~marked) == 0)[place]

    def where(self, keep: np.ndarray) -> Self:
        """Some of the words."""
        return replace(
            self, **{name: getattr(self, name)[keep] for name in ("ids", "owner", "sentence", "opens")}
        )

    def of_rows(self, keep: np.ndarray) -> Self:
        """Some of the texts."""
        part = self.where(keep[self.owner])
        return replace(part, owner=(np.cumsum(keep) - 1)[part.owner], rows=int(keep.sum()))

    def counts(self) -> sparse.csr_array:
        """Shape (rows, terms): how often each text has each term."""
        places = self.owner[self.opens], self.ids[self.opens]
        return sparse.csr_array((np.ones(len(places[0])), places), (self.rows, len(self.terms)))

    def runs(self, length: int) -> tuple[np.ndarray, np.ndarray]:
        """Where each run of ``length`` words within a text starts, and a number that equal runs share."""
        starts = np.arange(max(len(self.ids) - length + 1, 0))
        starts = starts[self.owner[starts] == self.owner[starts + length - 1]]
        numbers = self.ids[starts]
        for step in range(1, length):
            numbers = pd.factorize(numbers * len(self.terms) + self.ids[starts + step])[0]
        return starts, numbers
