"""Cutting terms out of texts, and leaving the rest as it was written."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

import numpy as np
import regex

from enoughdata._kinds.texts.words._corpus import WORD, Corpus
from enoughdata._kinds.texts.words._passages import repeated, with_phrases

_BATCH = 2000
_AT_WORDS = regex.compile(f"({WORD.pattern})")
_OPENING = regex.compile(r"(?r)(?<!\S)\p{P}*")
_CLOSING = regex.compile(r"\p{P}*(?!\S)|\p{Terminal_Punctuation}*")
_CLINGS = regex.compile(r"[\p{Terminal_Punctuation}\p{Pe}\p{Pf}]")

Span = tuple[int, int]


@dataclass(frozen=True)
class Filler:
    """What to remove. ``phrases`` are all the known ones: a phrase that stays keeps all its words."""

    terms: Collection[str]
    phrases: Sequence[str] = ()
    repeats: bool = False

    def spans(self, texts: Sequence[str]) -> Iterator[list[Span]]:
        """For each text, the stretches of characters to cut. A passage takes its punctuation with it."""
        unwanted = frozenset(self.terms)
        for start in range(0, len(texts), _BATCH):
            words = Corpus.of(batch := texts[start : start + _BATCH])
            corpus = with_phrases(words, self.phrases)
            again = corpus.by_term(repeated(words)) if self.repeats else np.zeros(len(words.ids), bool)
            cut = np.array([term in unwanted for term in corpus.terms], bool)[corpus.ids] | again
            passage = cut & (corpus.is_phrase[corpus.ids] | again)
            yield from map(_spans, batch, _stretches(corpus, cut, passage))

    def removed_from(self, texts: Sequence[str]) -> list[str]:
        """The texts without it."""
        if not (self.terms or self.repeats):
            return list(texts)
        return [_without(text, spans) for text, spans in zip(texts, self.spans(texts), strict=True)]


def _stretches(corpus: Corpus, cut: np.ndarray, passage: np.ndarray) -> Iterator[list[list[int]]]:
    """For each text and each word or passage to cut: its first and last word, and whether it is a passage."""
    joins = passage[:-1] & passage[1:] & (corpus.owner[:-1] == corpus.owner[1:])
    first, last = np.flatnonzero(cut & ~np.r_[False, joins]), np.flatnonzero(cut & ~np.r_[joins, False])
    owner = corpus.owner[first]
    offset = np.searchsorted(corpus.owner, owner)
    stretches = np.column_stack([first - offset, last - offset, passage[first]]).tolist()
    for start, end in pairwise(np.searchsorted(owner, np.arange(corpus.rows + 1)).tolist()):
        yield stretches[start:end]


def _spans(text: str, stretches: list[list[int]]) -> list[Span]:
    spans: list[Span] = []
    edges = list(accumulate(map(len, _AT_WORDS.split(text)))) if stretches else []
    for first, last, is_passage in stretches:
        start, end = edges[2 * first], edges[2 * last + 1]
        if is_passage:
            opening, closing = _OPENING.match(text, 0, start), _CLOSING.match(text, end)
            start, end = opening.start() if opening else start, closing.end() if closing else end
        if spans and not text[spans[-1][1] : start].strip(" \t"):
            start = spans.pop()[0]
        spans.append((start, end))
    return spans


def _without(text: str, spans: list[Span]) -> str:
    """Of the white space on the two sides of a cut, one side stays."""
    if not spans:
        return text
    edges = [0, *(edge for span in spans for edge in span), len(text)]
    kept = [text[: edges[1]]]
    for start, end in zip(edges[2::2], edges[3::2], strict=True):
        before, after = kept[-1], text[start:end]
        if after[:1].isspace() or _CLINGS.match(after):
            kept[-1] = before.rstrip(" \t")
        # An opening bracket or quotation mark closes up to the next word.
        kept.append(after.lstrip(" \t") if before and before[-1] in "([{“«„\n" else after)
    joined = "".join(kept)
    joined = joined if text[: edges[1]].strip() else joined.lstrip()
    return joined if text[edges[-2] :].strip() else joined.rstrip()
