"""A forecast: the distribution of a curve's future, and the answers that a report has read from it."""

import math
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np

from enoughdata._curves.curve import Curve, Estimate, Interval, ScoreAt, check_level
from enoughdata._errors import InputError
from enoughdata._forecast.distribution import FEWEST_SIZES, Distribution, NeededSize, check_goal
from enoughdata._forecast.plan import (
    Plan,
    best_batches,
    check_plan_options,
    more_for_confidence,
    read_confidence,
)
from enoughdata._forecast.quantiles import QuantileDistribution

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MULTIPLES = (2, 4, 10)  # Of the examples in hand: the sizes that every report forecasts.
BAND_LEVELS = (0.05, 0.25, 0.5, 0.75, 0.95)


@dataclass(frozen=True)
class Point(ScoreAt):
    """A forecast score, and the ``chance`` that it meets the goal, if there is one."""

    chance: float | None


@dataclass(frozen=True)
class BacktestPoint(ScoreAt):
    """A forecast from the sizes up to ``from_``, beside the score that was ``measured``."""

    from_: float
    measured: float
    held: bool


@dataclass(frozen=True, eq=False)
class PartForecast:
    """The curve of one class or slice, and its forecast. ``climbing`` is None where its rows are too few to tell."""

    name: str
    rows: int
    sizes: np.ndarray
    means: np.ndarray
    now: float
    ahead: ScoreAt
    climbing: bool | None
    now_interval: Interval | None = None


@dataclass(frozen=True, eq=False)
class Band:
    """The 5, 25, 50, 75 and 95% ``quantiles`` of the score at each size."""

    sizes: np.ndarray
    quantiles: np.ndarray


@dataclass(frozen=True, kw_only=True)
class GoalPlan(Plan):
    """A plan, with the terms that it was made on."""

    goal: float
    label_cost: float | None
    penalty: float | None
    rounds: int


@dataclass(frozen=True, eq=False, repr=False)
class Forecast:
    """The score at any size. :func:`forecast` makes one, and so does an audit.

    Every answer is read from one distribution, so no two can disagree.

    Attributes
    ----------
    have
        The labelled examples in hand. For bare scores it is by default the largest measured size.

    A report's forecast also holds the answers to the report's questions:

    goal, size_for_goal, reached_at, goal_plan
        The goal; what :meth:`size_for` gives for it; the size from which it has surely been met, if it has; and
        what :meth:`plan` gives. ``reach`` is the largest size that they consider.
    points, band
        The scores at the sizes that were asked for, and the quantiles that the report draws.
    backtest
        The larger measured sizes, each beside its forecast from the smaller ones.
    classes, slices
        The forecast of each class and slice, with the greatest expected gain first.
    """

    distribution: Distribution
    have: float
    goal: float | None = None
    reach: float | None = None
    points: list[Point] = field(default_factory=list)
    size_for_goal: NeededSize | None = None
    reached_at: float | None = None
    goal_plan: GoalPlan | None = None
    band: Band | None = None
    backtest: list[BacktestPoint] = field(default_factory=list)
    classes: list[PartForecast] = field(default_factory=list)
    slices: list[PartForecast] = field(default_factory=list)

    @property
    def curve(self) -> Curve:
        """The measured curve that it continues."""
        return self.distribution.curve

    @property
    def tested(self) -> float:
        """How many examples the score now was tested on, if new ones would be tested on too. Otherwise infinity."""
        evidence = self.curve.evidence
        if evidence is None or evidence.split == "given":
            return math.inf
        if evidence.split == "picked":
            return evidence.tested or self.have
        return self.have

    def at(self, n: float, level: float = 0.9) -> Estimate:
        """The median score with ``n`` examples, and its central interval."""
        return self.distribution.at(n, level)

    def chance(self, goal: float, n: float) -> float:
        """The probability that the score with ``n`` examples is ``goal`` or better."""
        return self.distribution.chance(goal, n)

    def size_for(self, goal: float, level: float = 0.9) -> NeededSize:
        """The likely first size that reaches ``goal``, its interval, and the chance that any size does."""
        check_level(level)
        check_goal(goal, self.curve.metric)
        return self.distribution.needed_size(goal, level)

    def plan(
        self,
        goal: float,
        *,
        confidence: float = 0.8,
        have: float | None = None,
        label_cost: float | None = None,
        penalty: float | None = None,
        rounds: int = 3,
    ) -> Plan:
        """How many more examples to get for ``goal``.

        Parameters
        ----------
        confidence
            The wanted probability of reaching the goal.
        have
            The labelled examples in hand; by default, those that the forecast was made for.
        label_cost, penalty
            The price of one label, and what missing the goal would cost. With both, the plan also gives the
            batches of least expected cost, each bought only if measuring again shows that it is needed.
        rounds
            The most batches that there is time for.
        """
        check_goal(goal, self.curve.metric)
        confidence = read_confidence(confidence)
        check_plan_options(label_cost, penalty, rounds)
        if have is None:
            have = self.have
        if have <= 0:
            raise InputError(f"have is the number of labelled examples in hand, from 1 up; got {have}.")

        sizes, reached = self.distribution.reached_by(goal, have)
        plan = Plan(float(reached[-1]), confidence, more_for_confidence(sizes, reached, have, confidence))
        if label_cost is None or penalty is None:
            return plan
        worth = penalty / label_cost
        best = best_batches(self.distribution, goal, have, worth=worth, rounds=rounds, tested=self.tested)
        cost = label_cost * best.expected_loss(worth)
        return replace(plan, batches=best.amounts, expected_cost=cost, miss_chance=best.miss_chance)

    def plot(
        self, ax: "Axes | None" = None, *, until: float | None = None, goal: float | None = None
    ) -> "Axes":
        """Draw the curve and its forecast, up to ``until`` examples or 16 times the largest size."""
        from enoughdata._plots.drawing import draw_forecast, draw_level

        ax = self.curve.plot(ax)
        band = band_of(self.distribution, until or 16 * self.curve.sizes[-1])
        draw_forecast(ax, band.sizes, band.quantiles)
        if goal is not None:
            draw_level(ax, goal, "Goal")
        return ax

    def __repr__(self) -> str:
        largest = self.curve.sizes[-1]
        scores = {times: self.at(times * largest) for times in MULTIPLES}
        listed = ", ".join(
            f"{k}×: {at.value:.4g} ({at.low:.4g} to {at.high:.4g})" for k, at in scores.items()
        )
        return f"<Forecast of {self.curve.metric} past {largest:,} examples; {listed}>"


def forecast(curve: Curve) -> Forecast:
    """Forecast a learning curve past its largest size. It needs three sizes, and is better with five or more.

    It sees only the scores, so its intervals leave out the luck of the sample that they were measured on.
    """
    if not isinstance(curve, Curve):
        raise InputError(
            "forecast takes a Curve: the result of learning_curve, or Curve(sizes, scores, metric=...)."
        )
    check_forecastable(curve)
    return Forecast(QuantileDistribution.of(curve), have=int(curve.sizes[-1]))


def band_of(distribution: Distribution, until: float) -> Band:
    """The quantiles from the largest measured size to ``until``."""
    largest = distribution.curve.sizes[-1]
    sizes = np.geomspace(largest, max(until, largest), 48)
    quantiles = distribution.scores(distribution.doublings(sizes), BAND_LEVELS)
    return Band(sizes, np.sort(quantiles, axis=1))


def check_forecastable(curve: Curve, units: str = "examples") -> None:
    """Refuse a curve of too few sizes, and say which to measure next."""
    count = len(curve.sizes)
    if count < FEWEST_SIZES:
        smaller = (curve.sizes[0] / 2**k for k in range(1, FEWEST_SIZES - count + 1))
        raise InputError(
            f"A forecast needs at least three sizes, and there {'is one' if count == 1 else 'are two'}. "
            f"Measure at {' and '.join(map(as_size, smaller))} {units} next: smaller sizes are cheap, and need no "
            "new labels."
        )


def as_size(n: float) -> str:
    """Rounded up, unless it is as small as hours can be."""
    return f"{math.ceil(n):,}" if n >= 5 else f"{n:.2g}"
