"""Passages that recur, within a text or across texts. No label is read here."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pandas as pd

from enoughdata._kinds.texts.words._corpus import Corpus

SHORTEST_REPEAT, SHORTEST_PHRASE = 3, 4
FEWEST_TEXTS = 5
_RAREST_PHRASE, _MOST_PHRASES = 0.01, 200
_AGREEMENT = 0.9  # A phrase grows by a word while this share of its occurrences still have it all.


def repeated(words: Corpus) -> np.ndarray:
    """For each word, whether it is in a run that came earlier in its own text, as in a quoted reply."""
    starts, numbers = words.runs(SHORTEST_REPEAT)
    again = starts[pd.Index(numbers * words.rows + words.owner[starts]).duplicated()]
    covered = np.zeros(len(words.ids), bool)
    covered[again[:, None] + np.arange(SHORTEST_REPEAT)] = True
    return covered


def find_phrases(words: Corpus) -> list[str]:
    """The phrases that many texts share word for word, commonest first, each as long as it can be."""
    fewest = max(FEWEST_TEXTS, _RAREST_PHRASE * words.rows)
    starts, numbers = words.runs(SHORTEST_PHRASE)
    texts = np.bincount(pd.unique(numbers * words.rows + words.owner[starts]) // max(words.rows, 1))
    common = texts[numbers] >= fewest
    starts, numbers = starts[common], numbers[common]
    order = np.lexsort((numbers, -texts[numbers]))
    free, phrases = np.ones(len(words.ids), bool), []
    for seeds in np.split(starts[order], np.flatnonzero(np.diff(numbers[order])) + 1):
        places = seeds[free[seeds[:, None] + np.arange(SHORTEST_PHRASE)].all(axis=1)]
        if len(np.unique(words.owner[places])) >= fewest:
            first, length = _grown(words, places, free)
            free[first[:, None] + np.arange(length)] = False
            phrases.append(" ".join(words.terms[word] for word in words.ids[first[0] :][:length]))
        if len(phrases) == _MOST_PHRASES:
            break
    return list(dict.fromkeys(phrases))


def _grown(words: Corpus, first: np.ndarray, free: np.ndarray) -> tuple[np.ndarray, int]:
    """The starts and the length of the phrase around the equal runs that start at ``first``."""
    needed, length = _AGREEMENT * len(first), SHORTEST_PHRASE
    for leftwards in (False, True):
        while True:
            beside = first - 1 if leftwards else first + length
            inside = beside.clip(0, len(free) - 1)
            usable = (beside == inside) & (words.owner[inside] == words.owner[first]) & free[inside]
            votes = np.where(usable, words.ids[inside], -1)
            middle = np.median(votes)  # A word that most agree on is their median.
            if middle < 0 or (votes == middle).sum() < needed:
                break
            first, length = first[votes == middle] - leftwards, length + 1
    return first, length


def with_phrases(words: Corpus, phrases: Iterable[str]) -> Corpus:
    """Each phrase becomes one term wherever it stands. Of two that overlap, the longer wins."""
    number = {word: position for position, word in enumerate(words.terms)}
    terms, ids, opens = list(words.terms), words.ids.copy(), words.opens.copy()
    for phrase in sorted(phrases, key=lambda phrase: -phrase.count(" ")):
        wanted = [number.get(word, -1) for word in phrase.split(" ")]
        first = np.flatnonzero(ids[: max(len(ids) - len(wanted) + 1, 0)] == wanted[0])
        first = first[words.owner[first] == words.owner[first + len(wanted) - 1]]
        for step, word in enumerate(wanted):
            first = first[ids[first + step] == word]
        covered = first[:, None] + np.arange(len(wanted))
        ids[covered], opens[covered[:, 1:]] = len(terms), False
        terms.append(phrase)
    return replace(words, terms=terms, ids=ids, opens=opens)
