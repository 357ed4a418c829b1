"""The picture of the decision: where its lines and points lie. ``templates/decision.html`` draws them.

Places are percentages of the plot's width and height, so that one picture serves every screen and its text keeps
its size. All scenarios share the axes, so that a control moves only the goal and the advised option.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from matplotlib.ticker import LogLocator, MaxNLocator

from enoughdata._curves.curve import Curve, Estimate
from enoughdata._decision.options import with_score
from enoughdata._forecast.forecast import MULTIPLES, Band, band_of
from enoughdata._plots.style import short_count, tick_steps
from enoughdata._report import numbers as show
from enoughdata._results.decision import Action, Option
from enoughdata._results.results import AnyResults

_MARGIN = 0.07  # Of the scores' span, above and below.
_SIZE_MARGIN = 1.15
# The curve's start may be far worse than all that the decision is about. It is shown down to this many times the
# span of that.
_DEEPEST = 1.5
_MOST_SIZE_TICKS = 7
_CROWDED = 5  # Rounds that lie closer than this percentage of the width share one name.


@dataclass(frozen=True)
class Mark:
    """A point of a ``kind``, with its interval from ``top`` to ``bottom``.

    Its ``name`` stands beside it. What it ``says`` shows on hover and on focus.
    """

    kind: str
    x: float
    y: float
    top: float
    bottom: float
    says: str
    name: str = ""


@dataclass(frozen=True)
class Level:
    """A score that is drawn as a line across the plot."""

    y: float
    name: str


@dataclass(frozen=True)
class Advice:
    """The advised option: its ``mark``, and its own ``curve`` if one was measured."""

    mark: Mark
    curve: str | None


class Picture:
    """The picture of a report, with room for the goal and the advice of each of the ``scenarios``."""

    def __init__(self, results: AnyResults, scenarios: Sequence[AnyResults]) -> None:
        self._results = results
        advised = [(one, one.advised) for one in scenarios if one.advised]
        sizes = [results.now.n, results.have, *(_size_after(option, one) for one, option in advised)]
        self._band = self._band_until(max(sizes))
        self._rounds = [one for one in results.earlier if one.metric == results.metric]

        scores = [
            *_ends(results.now),
            *_ends(results.today),
            *(one.goal for one in scenarios if one.goal is not None),
        ]
        for one, option in advised:
            scores += _ends(_score_after(option, one))
        for past in [*self._rounds, *results.rounds[-1:]]:
            scores += [*_ends(past.score), *_ends(past.expected)]
            sizes.append(past.rows)
        if self._band:
            scores += self._band.quantiles[:, [0, -1]].ravel().tolist()
            sizes.append(self._band.sizes[-1])
        if not results.shows_skill and results.curve.trivial:
            scores.append(results.curve.trivial.score)
        self._bottom, self._top = self._score_limits([score for score in scores if math.isfinite(score)])
        self._left = min(results.curve.sizes[0], *sizes) / _SIZE_MARGIN
        self._right = max(sizes) * _SIZE_MARGIN

    def _band_until(self, size: float) -> Band | None:
        forecast = self._results.forecast
        if forecast is None or not self._results.shows_skill:
            return None
        asked = [point.n for point in forecast.points]
        return band_of(forecast.distribution, max(size, MULTIPLES[-1] * forecast.have, *asked))

    def _score_limits(self, needed: list[float]) -> tuple[float, float]:
        """Room for the ``needed`` scores, and for as much of the curve as does not squash them."""
        results = self._results
        low = min(needed)
        high = max(needed)
        wanted = results.curve.mean.tolist()
        if results.zero_shot is not None:
            wanted.append(results.zero_shot)
        if self._band:
            depth = _DEEPEST * (high - low) or math.inf
            wanted = np.clip(wanted, low - depth, high + depth).tolist()
        low = min(low, *wanted)
        high = max(high, *wanted)
        margin = _MARGIN * (high - low or abs(high) or 1)
        return low - margin, high + margin

    # The axes

    def _x(self, size: float) -> float:
        return round(100 * math.log(size / self._left) / math.log(self._right / self._left), 2)

    def _y(self, score: float) -> float:
        """From the top."""
        return round(100 * (self._top - score) / (self._top - self._bottom), 2)

    def _shows(self, score: float) -> bool:
        return self._bottom <= score <= self._top

    def _path(self, sizes: Iterable[float], scores: Iterable[float]) -> str:
        places = zip(sizes, scores, strict=True)
        return " ".join(f"{self._x(n)},{self._y(score)}" for n, score in places if math.isfinite(score))

    @property
    def size_ticks(self) -> dict[float, str]:
        """By place, the label."""
        locator = LogLocator(subs=tick_steps(self._right / self._left), numticks=20)
        sizes = [n for n in locator.tick_values(self._left, self._right) if self._left <= n <= self._right]
        every = math.ceil(len(sizes) / _MOST_SIZE_TICKS) or 1
        return {self._x(n): short_count(n) for n in sizes[::every]}

    @property
    def score_ticks(self) -> dict[float, str]:
        """By place, the label."""
        metric = self._results.curve.metric
        lowest, highest = metric.range
        ticks = MaxNLocator(8, steps=[1, 2, 5, 10]).tick_values(self._bottom, self._top)
        scores = np.round(ticks, 12) + 0.0
        possible = [score for score in scores.tolist() if lowest <= score <= highest and self._shows(score)]
        return {self._y(score): show.tick(score, metric.name) for score in possible}

    # What every scenario has

    @property
    def lines(self) -> dict[str, str]:
        """By kind, the corners of a line. The measured one goes on to today's score, with all the examples in hand."""
        results = self._results
        curve = results.curve
        lines = {"measured": self._path([*curve.sizes, results.now.n], [*curve.mean, results.now.value])}
        if self._band:
            sizes, quantiles = self._from_today(self._band)
            lines["forecast"] = self._path(sizes, quantiles[:, 2])
        return lines

    @property
    def band(self) -> str | None:
        """The outline of the forecast's 90% interval."""
        if self._band is None:
            return None
        sizes, quantiles = self._from_today(self._band)
        return self._path([*sizes, *sizes[::-1]], [*quantiles[:, 0], *quantiles[::-1, -1]])

    def _from_today(self, band: Band) -> tuple[np.ndarray, np.ndarray]:
        today = self._results.now.n
        is_later = band.sizes > today
        first = [np.interp(math.log(today), np.log(band.sizes), column) for column in band.quantiles.T]
        return np.append(today, band.sizes[is_later]), np.vstack([first, band.quantiles[is_later]])

    @property
    def levels(self) -> list[Level]:
        """The scores of guessing and of the untrained model, where they lie in the plot."""
        results = self._results
        scores = {}
        if trivial := results.curve.trivial:
            scores[f"Always the {trivial.name}"] = trivial.score
        if results.zero_shot is not None:
            scores["Without training"] = results.zero_shot
        return [Level(self._y(score), name) for name, score in scores.items() if self._shows(score)]

    @property
    def marks(self) -> list[Mark]:
        """From left to right, which is the order in which the keyboard visits them."""
        results = self._results
        now = results.now
        today = results.today
        marks = [self._with_forecast(self._mark("today", today.n, today, "Today", "Today"), results.expected)]
        if now.n < today.n:
            marks.append(self._mark("measured", now.n, now, "Measured"))
        for n, score in zip(results.curve.sizes.tolist(), results.curve.mean.tolist(), strict=True):
            if self._shows(score) and n != now.n:
                marks.append(self._mark("measured", n, Estimate(score, math.nan, math.nan), "Measured"))
        if self._band and results.forecast:
            ahead = [point for point in results.forecast.points if point.n > now.n and point.n != today.n]
            marks += [self._mark("forecast", point.n, point, "Forecast") for point in ahead]
        return sorted([*self._round_marks(), *marks], key=lambda mark: mark.x)

    def _round_marks(self) -> list[Mark]:
        """Each earlier round's score, and for each round what the one before had forecast."""
        marks = []
        rounds = self._results.rounds
        names = self._round_names()
        for number, one in enumerate(rounds, 1):
            if one.metric != self._results.metric:
                continue
            if one.expected:
                lead = f"What round {number - 1} forecast for round {number}"
                marks.append(self._mark("expected", one.rows, one.expected, lead))
            if number < len(rounds):
                mark = self._mark("round", one.rows, one.score, f"Round {number}", names.get(number, ""))
                marks.append(self._with_forecast(mark, one.expected))
        return marks

    def _with_forecast(self, mark: Mark, expected: Estimate | None) -> Mark:
        """A round's point may hide the bar of what was forecast for it, so it says that too."""
        if expected is None:
            return mark
        forecast = show.estimate(expected, self._results.metric)
        return replace(mark, says=f"{mark.says}. The round before had forecast {forecast}")

    def _round_names(self) -> dict[int, str]:
        """By the number of an earlier round, its name. Of several that crowd, the last is named for all, as "1–3"."""
        places = [self._x(one.rows) for one in self._results.earlier]
        names = {}
        first = 1
        for number, (place, following) in enumerate(pairwise([*places, math.inf]), 1):
            if following - place >= _CROWDED:
                names[number] = str(number) if first == number else f"{first}–{number}"
                first = number + 1
        return names

    def _mark(self, kind: str, size: float, score: Estimate, lead: str, name: str = "") -> Mark:
        results = self._results
        ends = [min(max(self._y(end), 0), 100) for end in _ends(score)]
        says = f"{lead}: {show.estimate(score, results.metric)} with {show.amount(size, results.unit)}"
        return Mark(kind, self._x(size), self._y(score.value), min(ends), max(ends), says, name)

    # What the controls move

    def goal(self, scenario: AnyResults) -> Level | None:
        """The scenario's goal."""
        if scenario.goal is None:
            return None
        return Level(self._y(scenario.goal), f"Goal, {show.exact(scenario.goal, scenario.metric)}")

    def advice(self, scenario: AnyResults) -> Advice | None:
        """Where the option that the scenario advises leads."""
        option = scenario.advised
        if option is None:
            return None
        size = _size_after(option, scenario)
        score = _score_after(option, scenario)
        kind = "advised" if size > scenario.have else "advised beside"
        curve = _curve_with(option, scenario)
        path = self._path([*curve.sizes, size], [*curve.mean, score.value]) if curve else None
        return Advice(self._mark(kind, size, score, option.what, "Advised"), path)


def _size_after(option: Option, results: AnyResults) -> float:
    if option.action in (Action.LABEL, Action.PICK):
        return results.have + (option.amount or 0)
    return results.have


def _score_after(option: Option, results: AnyResults) -> Estimate:
    score = with_score(option, results).score
    assert score is not None
    return score


def _curve_with(option: Option, results: AnyResults) -> Curve | None:
    """The curve that was measured with a change, such as without some columns or with another model."""
    gains = [results.dimensions and results.dimensions.cost, *results.rivals.values()]
    return next((gain.curve for gain in gains if gain and gain.change == option.gain), None)


def _ends(score: Estimate | None) -> list[float]:
    """A score and the finite ends of its interval."""
    if score is None:
        return []
    return [end for end in (score.value, score.low, score.high) if math.isfinite(end)]
