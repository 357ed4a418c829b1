"""Cutting terms out of texts, and leaving the rest as it was written."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import regex

from enoughdata.dimensions._words._corpus import WORD, Corpus
from enoughdata.dimensions._words._passages import repeated, with_phrases

_BATCH = 2000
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
            ends = np.searchsorted(corpus.owner, np.arange(len(batch) + 1)).tolist()
            for text, first, last in zip(batch, ends, ends[1:], strict=False):
                yield _spans(text, cut[first:last].tolist(), passage[first:last].tolist())

    def removed_from(self, texts: Sequence[str]) -> list[str]:
        """The texts without it."""
        if not (self.terms or self.repeats):
            return list(texts)
        return [_without(text, spans) for text, spans in zip(texts, self.spans(texts), strict=True)]


def _spans(text: str, cut: list[bool], passage: list[bool]) -> list[Span]:
    spans: list[Span] = []
    for position, word in enumerate(WORD.finditer(text) if any(cut) else ()):
        if not cut[position]:
            continue
        start, end = word.span()
        if passage[position]:
            opening, closing = _OPENING.match(text, 0, start), _CLOSING.match(text, end)
            start, end = opening.start() if opening else start, closing.end() if closing else end
        within_passage = passage[position] and position and passage[position - 1]
        if spans and (within_passage or not text[spans[-1][1] : start].strip(" \t")):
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
        if _CLINGS.match(after) or after[:1].isspace():
            kept[-1] = before.rstrip(" \t")
        # An opening bracket or quotation mark closes up to the next word.
        kept.append(after.lstrip(" \t") if before and before[-1] in "([{“«„\n" else after)
    joined = "".join(kept)
    joined = joined if text[: edges[1]].strip() else joined.lstrip()
    return joined if text[edges[-2] :].strip() else joined.rstrip()
