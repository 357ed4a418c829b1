"""The audit's verdicts on words and phrases, with examples."""

from collections import Counter
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse

from enoughdata._curves.curve import Curve
from enoughdata._curves.encoding import standardised
from enoughdata._data.dataset import Examples
from enoughdata._files import plain
from enoughdata._printable import without_contact_details
from enoughdata._results.findings import InputFindings
from enoughdata._results.json import typed
from enoughdata._results.results import DataFacts, Results
from enoughdata._running.runner import Runner
from enoughdata._texts.corpus import FEWEST_TEXTS, MOST_ROWS, WORD, Filler, TextSample, draw_texts
from enoughdata._texts.filler import Evidence, weigh

_TRIAL_ROWS = 500  # Judged first under a budget, to see how many more fit.
_LEAK_ROWS = 2000
_GIVES_AWAY = 0.8  # The squared correlation of a term with the target.
_MOST_DESCRIBED = 300  # Of each verdict's words.
_EXAMPLES = 5
_CANDIDATES = 300  # The texts that examples are chosen from.
_LONGEST_EXAMPLE = 400  # In characters.


@dataclass(frozen=True, kw_only=True, eq=False)
class TextFacts(DataFacts):
    """With the name of the column that held the texts."""

    text_column: str


@dataclass(frozen=True)
class TermEvidence:
    """How many ``texts`` have a term, its ``shift`` of the target with an upper ``bound``, and where it ``leans``."""

    texts: int
    shift: float
    bound: float
    leans: str | None


@dataclass(frozen=True)
class FillerShares:
    """Of all words: the unrelated ones, those in unrelated phrases, and those in passages that a text repeats."""

    words: float
    boilerplate: float
    repeats: float


@dataclass(frozen=True)
class MarkedText:
    """A text in ``pieces``, of which every second is filler."""

    label: str
    pieces: list[str]


@dataclass(frozen=True, kw_only=True, eq=False)
class TermFindings(InputFindings):
    """Verdicts on the terms of these many ``rows``, which a budget may have ``cut_short``.

    ``phrases`` gives each phrase as it was written, and ``rare`` counts the words that were too rare to test.
    ``stand_in`` is the curve of TF-IDF, where the cost was measured for that and not for an encoder.
    """

    evidence: dict[str, TermEvidence]
    phrases: dict[str, str]
    leaks: list[str]
    shares: FillerShares
    rare: int
    rows: int
    examples: list[MarkedText]
    cut_short: bool
    stand_in: Curve | None = None

    def filler(self) -> Filler:
        """The terms that are proven unrelated."""
        return Filler(self.named("unrelated"), list(self.phrases))


TextResults = Results[TermFindings, TextFacts]


def judge_terms(train: Examples, task: str, seed: int, runner: Runner) -> TermFindings:
    """A verdict on each term. What the filler costs is measured later."""
    wanted = min(len(train.y), MOST_ROWS)

    def judge(rows: int) -> dict[str, Any]:
        sample = _draw(train, task, seed, rows)
        evidence = weigh(sample.fresh, sample.target, sample.dependence.units())
        return plain(_findings(sample, evidence, cut_short=rows < wanted))

    depends_on = [train.frame.iloc[:, 0].tolist(), train.y, train.groups, train.time, task, seed]
    found = runner.remembered("terms", depends_on, runner.as_much_as_fits(judge, wanted, _TRIAL_ROWS))
    return typed(found, TermFindings)


def terms_that_give_away(train: Examples, task: str, seed: int) -> list[str]:
    """The words and phrases that alone predict a class or the target almost perfectly."""
    return _leaks(_draw(train, task, seed, _LEAK_ROWS))


def _draw(train: Examples, task: str, seed: int, rows: int) -> TextSample:
    texts = train.frame.iloc[:, 0].tolist()
    return draw_texts(
        texts, train.y, groups=train.groups, time=train.time, task=task, most_rows=rows, random_state=seed
    )


def _leaks(sample: TextSample) -> list[str]:
    """The terms whose presence is almost perfectly correlated with one class, or with the target."""
    has = sparse.csr_array(sample.corpus.counts() > 0).astype(float)
    share = has.mean(axis=0)
    covariance = has.T @ standardised(sample.target) / len(sample.y)
    explained = (covariance**2).max(axis=1) / (share * (1 - share)).clip(1e-12)
    is_leak = (explained >= _GIVES_AWAY) & (share * len(sample.y) >= FEWEST_TEXTS)
    return [sample.corpus.terms[term] for term in np.flatnonzero(is_leak).tolist()]


def _findings(sample: TextSample, evidence: Evidence, cut_short: bool) -> TermFindings:
    corpus = sample.corpus
    tested = evidence.commonest_first()
    verdicts = evidence.verdicts
    is_phrase = corpus.is_phrase
    words = max(len(corpus.ids), 1)
    unrelated = evidence.unrelated[corpus.ids]
    findings = TermFindings(
        verdicts={corpus.terms[term]: verdicts[term] for term in tested},
        evidence=_described(sample, evidence),
        phrases={
            corpus.terms[term]: _as_written(sample, term) for term in np.flatnonzero(is_phrase).tolist()
        },
        leaks=_leaks(sample),
        shares=FillerShares(
            words=(unrelated & ~is_phrase[corpus.ids]).sum() / words,
            boilerplate=(unrelated & is_phrase[corpus.ids]).sum() / words,
            repeats=(sample.repeats & ~unrelated).sum() / words,
        ),
        rare=len(corpus.terms) - len(tested),
        rows=len(sample.y),
        examples=[],
        cut_short=cut_short,
    )
    return replace(findings, examples=_examples(sample, findings.filler()))


def _described(sample: TextSample, evidence: Evidence) -> dict[str, TermEvidence]:
    """Every phrase, and the first words of each verdict: necessary ones strongest first, others commonest first."""
    corpus = sample.corpus
    tested = evidence.commonest_first()
    order = tested[np.argsort(-evidence.explains[tested] * evidence.related[tested], kind="stable")]
    verdicts = evidence.verdicts[order]
    is_described = corpus.is_phrase
    for verdict in np.unique(verdicts):
        is_described[order[verdicts == verdict][:_MOST_DESCRIBED]] = True
    has = sparse.csc_array(corpus.counts() > 0)
    described = {}
    for term in order[is_described[order]]:
        leans = None
        if evidence.alone[term]:
            leans = _leaning(sample, has[:, [term]].indices)
        described[corpus.terms[term]] = TermEvidence(
            evidence.texts[term], evidence.shift[term], evidence.bound[term], leans
        )
    return described


def _leaning(sample: TextSample, rows: np.ndarray) -> str:
    """The class that gains most among these rows, or the way that a number moves."""
    if sample.classes:
        names, codes = np.unique(sample.y, return_inverse=True)
        gain = np.bincount(codes[rows], minlength=len(names)) / len(rows) - np.bincount(codes) / len(codes)
        if not gain.any():
            return "by its count"
        return str(names[gain.argmax()])
    if sample.y.ndim > 1:
        return "the outputs"
    return "higher" if sample.target[rows].mean() > 0 else "lower"


def _as_written(sample: TextSample, phrase: int) -> str:
    """A phrase with the capitals and punctuation of its first occurrence."""
    corpus = sample.corpus
    places = np.flatnonzero(corpus.ids == phrase)
    if not len(places):
        return corpus.terms[phrase]
    row = corpus.owner[places[0]]
    first = places[0] - np.searchsorted(corpus.owner, row)
    words = list(WORD.finditer(sample.texts[row]))[first : first + corpus.terms[phrase].count(" ") + 1]
    return " ".join(sample.texts[row][words[0].start() : words[-1].end()].split())


def _examples(sample: TextSample, filler: Filler) -> list[MarkedText]:
    """Texts with filler, short ones if there are any, with their labels in turn."""
    texts = sample.texts[:_CANDIDATES]
    turns: Counter[Any] = Counter()
    queue = []
    for row, spans in enumerate(filler.spans(texts)):
        if spans:
            is_long = len(texts[row]) > _LONGEST_EXAMPLE
            label = sample.y[row] if sample.classes else None
            turns[is_long, label] += 1
            queue.append((is_long, turns[is_long, label], row, spans))
    return [
        MarkedText(_label(sample, row), list(map(without_contact_details, _pieces(texts[row], spans))))
        for _, _, row, spans in sorted(queue)[:_EXAMPLES]
    ]


def _label(sample: TextSample, row: int) -> str:
    if sample.classes:
        return str(sample.y[row])
    return ", ".join(f"{y:g}" for y in np.ravel(sample.y[row]))


def _pieces(text: str, spans: list[tuple[int, int]]) -> list[str]:
    """The text in pieces, of which every second is cut. Of a long text, only the stretch around its longest cut."""
    longest = max(spans, key=lambda span: span[1] - span[0])[0]
    start = max(min(longest - _LONGEST_EXAMPLE // 2, len(text) - _LONGEST_EXAMPLE), 0)
    end = start + _LONGEST_EXAMPLE
    shown = [span for span in spans if span[1] > start and span[0] < end]
    edges = np.clip([start, *np.ravel(shown), end], start, end)
    pieces = [text[first:last] for first, last in pairwise(edges)]
    if start > 0:
        pieces[0] = f"…{pieces[0]}"
    if end < len(text):
        pieces[-1] += "…"
    return pieces
