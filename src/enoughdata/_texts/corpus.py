"""Texts in any script as numbered terms: the passages that recur, and cutting terms out again."""

import unicodedata
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, chain, pairwise
from typing import Any, Self

import numpy as np
import pandas as pd
import regex
from scipy import sparse

from enoughdata._arrays import take
from enoughdata._curves.arguments import check_seed
from enoughdata._curves.encoding import Dependence, encode_target, shuffled_rows
from enoughdata._curves.targets import as_target, plain_target
from enoughdata._errors import InputError

FEWEST_TEXTS = 5  # That must have a term for it to be tested.
MOST_ROWS = 20_000
_MOST_CHARACTERS = 4_000_000  # Long texts are sampled further, to bound the time and the memory of a fit.
_ALWAYS_ROWS = 300  # But not below this.
_SHORTEST_REPEAT = 3  # In words.
_SHORTEST_PHRASE = 4
_RAREST_PHRASE = 0.01  # The share of the texts that must have it.
_MOST_PHRASES = 200
_AGREEMENT = 0.9  # A phrase grows by a word while this share of its occurrences still have it all.
_BATCH = 2000  # Texts that are cut at once.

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
_AT_WORDS = regex.compile(f"({WORD.pattern})")
# Punctuation: that before and after a passage, and that which takes no space before it.
_OPENING = regex.compile(r"(?r)(?<!\S)\p{P}*")
_CLOSING = regex.compile(r"\p{P}*(?!\S)|\p{Terminal_Punctuation}*")
_CLINGS = regex.compile(r"[\p{Terminal_Punctuation}\p{Pe}\p{Pf}]")

Span = tuple[int, int]


def as_texts(X: Any) -> list[str]:
    """The strings of a list, an array, a series or a table of one column. A missing text is empty."""
    if isinstance(X, str | bytes) or not hasattr(X, "__iter__"):
        raise InputError(f"X must hold one text for each row, but is {X!r:.60}. Give a list of strings.")
    if hasattr(X, "shape"):
        if not X.shape or tuple(X.shape[1:]) not in ((), (1,)):
            raise InputError(
                f"X must hold one text for each row, but has the shape {X.shape}. Give the one column of text."
            )
        X = np.asarray(X, object).ravel()
    texts = list(X)
    for row, text in enumerate(texts):
        if not isinstance(text, str) and pd.isna(text) is not True:
            raise InputError(f"Text {row} is {text!r:.60}, not a string. Convert it, or leave it out.")
    return [str(text) if isinstance(text, str) else "" for text in texts]


def like_texts(texts: list[str], original: Any) -> Any:
    """``texts`` in the kind of container that ``original`` is, with its index and names."""
    if isinstance(original, pd.Series):
        return pd.Series(texts, original.index, str, original.name)
    if isinstance(original, pd.DataFrame):
        return pd.DataFrame({original.columns[0]: texts}, original.index, dtype=str)
    if isinstance(original, np.ndarray):
        return np.array(texts, object).reshape(original.shape)
    if type(original).__module__.startswith("polars."):
        if hasattr(original, "columns"):
            return type(original)({original.columns[0]: texts}, {original.columns[0]: str})
        return type(original)(original.name, texts, str)
    return texts


def _folded(word: str) -> str:
    """One spelling for all that differ only in case, apostrophe or Unicode form. It holds no space."""
    plain = unicodedata.normalize("NFKC", word).casefold()
    return plain.replace("\N{RIGHT SINGLE QUOTATION MARK}", "'").replace(" ", "")


@dataclass(frozen=True, eq=False)
class Corpus:
    """Some texts as numbered terms. The arrays have an entry for each word of each text, in reading order.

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
        known = np.full(len(spellings), -1)  # The end of a sentence has no number.
        for position, token in enumerate(spellings):
            if not _STOP.match(token):
                known[position] = number.setdefault(_folded(token), len(number))
        ids = known[spelling]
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
            self,
            ids=self.ids[keep],
            owner=self.owner[keep],
            sentence=self.sentence[keep],
            opens=self.opens[keep],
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


def _repeated(words: Corpus) -> np.ndarray:
    """For each word, whether it is in a run that came earlier in its own text, as in a quoted reply."""
    starts, numbers = words.runs(_SHORTEST_REPEAT)
    again = starts[pd.Index(numbers * words.rows + words.owner[starts]).duplicated()]
    covered = np.zeros(len(words.ids), bool)
    covered[again[:, None] + np.arange(_SHORTEST_REPEAT)] = True
    return covered


def find_phrases(words: Corpus) -> list[str]:
    """The phrases that many texts share word for word, commonest first, each as long as it can be."""
    fewest = max(FEWEST_TEXTS, _RAREST_PHRASE * words.rows)
    starts, numbers = words.runs(_SHORTEST_PHRASE)
    texts = np.bincount(pd.unique(numbers * words.rows + words.owner[starts]) // max(words.rows, 1))
    common = texts[numbers] >= fewest
    starts = starts[common]
    numbers = numbers[common]
    order = np.lexsort((numbers, -texts[numbers]))
    free = np.ones(len(words.ids), bool)  # The words that are in no phrase yet.
    phrases = []
    for seeds in np.split(starts[order], np.flatnonzero(np.diff(numbers[order])) + 1):
        places = seeds[free[seeds[:, None] + np.arange(_SHORTEST_PHRASE)].all(axis=1)]
        if len(np.unique(words.owner[places])) >= fewest:
            first, length = _grown(words, places, free)
            free[first[:, None] + np.arange(length)] = False
            phrases.append(" ".join(words.terms[word] for word in words.ids[first[0] :][:length]))
        if len(phrases) == _MOST_PHRASES:
            break
    return list(dict.fromkeys(phrases))


def _grown(words: Corpus, first: np.ndarray, free: np.ndarray) -> tuple[np.ndarray, int]:
    """The starts and the length of the phrase around the equal runs that start at ``first``."""
    needed = _AGREEMENT * len(first)
    length = _SHORTEST_PHRASE
    for leftwards in (False, True):
        while True:
            beside = first - 1 if leftwards else first + length
            inside = beside.clip(0, len(free) - 1)
            usable = (beside == inside) & (words.owner[inside] == words.owner[first]) & free[inside]
            votes = np.where(usable, words.ids[inside], -1)
            middle = np.median(votes)  # A word that most agree on is their median.
            if middle < 0 or (votes == middle).sum() < needed:
                break
            first = first[votes == middle] - leftwards
            length += 1
    return first, length


def with_phrases(words: Corpus, phrases: Iterable[str]) -> Corpus:
    """Each phrase becomes one term wherever it stands. Of two that overlap, the longer wins."""
    number = {word: position for position, word in enumerate(words.terms)}
    terms = list(words.terms)
    ids = words.ids.copy()
    opens = words.opens.copy()
    for phrase in sorted(phrases, key=lambda phrase: -phrase.count(" ")):
        wanted = [number.get(word, -1) for word in phrase.split(" ")]
        first = np.flatnonzero(ids[: max(len(ids) - len(wanted) + 1, 0)] == wanted[0])
        first = first[words.owner[first] == words.owner[first + len(wanted) - 1]]
        for step, word in enumerate(wanted):
            first = first[ids[first + step] == word]
        covered = first[:, None] + np.arange(len(wanted))
        ids[covered] = len(terms)
        opens[covered[:, 1:]] = False
        terms.append(phrase)
    return replace(words, terms=terms, ids=ids, opens=opens)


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
    texts = as_texts(X)
    y = as_target(y)
    rng = np.random.default_rng([check_seed(random_state), 3])
    rows, classes = shuffled_rows(texts, y, groups, time, task, rng)
    rows = rows[:most_rows]
    affordable = int(np.searchsorted(np.cumsum([len(texts[row]) for row in rows]), _MOST_CHARACTERS))
    rows = rows[: max(affordable, _ALWAYS_ROWS)]
    texts = take(texts, rows)
    y = plain_target(y[rows])
    dependence = Dependence.of(rows, groups, time)
    words = Corpus.of(texts)
    corpus = with_phrases(words, find_phrases(words))
    target = encode_target(y, classes, rng).astype(float)
    return TextSample(texts, y, classes, corpus, corpus.by_term(_repeated(words)), target, dependence, rng)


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
            batch = texts[start : start + _BATCH]
            words = Corpus.of(batch)
            corpus = with_phrases(words, self.phrases)
            again = np.zeros(len(words.ids), bool)
            if self.repeats:
                again = corpus.by_term(_repeated(words))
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
    first = np.flatnonzero(cut & ~np.r_[False, joins])
    last = np.flatnonzero(cut & ~np.r_[joins, False])
    owner = corpus.owner[first]
    offset = np.searchsorted(corpus.owner, owner)
    stretches = np.column_stack([first - offset, last - offset, passage[first]]).tolist()
    for start, end in pairwise(np.searchsorted(owner, np.arange(corpus.rows + 1)).tolist()):
        yield stretches[start:end]


def _spans(text: str, stretches: list[list[int]]) -> list[Span]:
    """Stretches of words as stretches of characters. Those with only blanks between them are joined."""
    if not stretches:
        return []
    spans: list[Span] = []
    edges = list(accumulate(map(len, _AT_WORDS.split(text))))  # The start and the end of each word in turn.
    for first, last, is_passage in stretches:
        start = edges[2 * first]
        end = edges[2 * last + 1]
        if is_passage:
            if opening := _OPENING.match(text, 0, start):
                start = opening.start()
            if closing := _CLOSING.match(text, end):
                end = closing.end()
        if spans and not text[spans[-1][1] : start].strip(" \t"):
            start = spans.pop()[0]
        spans.append((start, end))
    return spans


def _without(text: str, spans: list[Span]) -> str:
    """The text with the spans cut out. Of the white space on the two sides of a cut, one side stays."""
    if not spans:
        return text
    edges = [0, *(edge for span in spans for edge in span), len(text)]
    kept = [text[: edges[1]]]
    for start, end in zip(edges[2::2], edges[3::2], strict=True):
        before = kept[-1]
        after = text[start:end]
        if after[:1].isspace() or _CLINGS.match(after):
            kept[-1] = before.rstrip(" \t")
        if before.endswith(
            tuple("([{“«„\n")
        ):  # An opening bracket or quotation mark closes up to the next word.
            after = after.lstrip(" \t")
        kept.append(after)
    joined = "".join(kept)
    if not text[: edges[1]].strip():
        joined = joined.lstrip()
    if not text[edges[-2] :].strip():
        joined = joined.rstrip()
    return joined
