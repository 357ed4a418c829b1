"""What a report reads from a curve and its future: its shape, the forecast's points, a backtest, and doubts."""

import json
from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import cache
from importlib.resources import files
from typing import Any, Literal

import numpy as np

from enoughdata._curves.curve import Curve
from enoughdata._forecast.distribution import FEWEST_SIZES, Distribution
from enoughdata._forecast.extrapolator import CHECKED_SPAN, SLOPED_SPAN, never_moves, span_of
from enoughdata._forecast.forecast import (
    MULTIPLES,
    BacktestPoint,
    Forecast,
    GoalPlan,
    Point,
    as_size,
    band_of,
)
from enoughdata._forecast.options import ForecastOptions
from enoughdata._forecast.pooling import Pooled, pool
from enoughdata._forecast.quantiles import QuantileDistribution
from enoughdata._notes import Note

Shape = Literal["improving", "levelling", "flat", "worsening", "peaking"]

COVERAGE_FILE = files("enoughdata._forecast") / "coverage.json"

# In standard errors. A loss is sought among all pairs of sizes, so it must be clearer.
_CLEAR_GAIN = 2.0
_CLEAR_LOSS = 3.5
# As shares of the distance from a perfect score.
_LEAST_CHANGE = 0.02
_LARGE_CHANGE = 0.06

# What the extrapolator of bare scores was learned from and checked on.
_LEARNED_METRICS = ("accuracy", "error")
_TESTED_SIZES = 5
_TESTED_REACH = 64
_WEAK_COVERAGE = 0.87


def answered(future: Distribution, have: float, options: ForecastOptions, sizes: Sequence[float]) -> Forecast:
    """The forecast for someone who has ``have`` examples, with its points at ``sizes`` and its plan for the goal."""
    goal, _ = options.read_goal(future.curve.metric)
    points = []
    for n in sizes:
        chance = None if goal is None else future.chance(goal, n)
        points.append(Point(**asdict(future.at(n)), n=n, chance=chance))
    forecast = Forecast(future, have, goal=goal, points=points)

    drawn_until = max(*sizes, MULTIPLES[-1] * future.curve.sizes[-1])
    if goal is not None:
        needed = forecast.size_for(goal)
        terms: dict[str, Any] = {
            "label_cost": options.label_cost,
            "penalty": options.penalty,
            "rounds": options.rounds,
        }
        plan = forecast.plan(goal, confidence=options.confidence, **terms)
        forecast = replace(
            forecast,
            size_for_goal=needed,
            reached_at=future.met_from(goal),
            goal_plan=GoalPlan(**asdict(plan), goal=goal, **terms),
        )
        if needed.chance >= 0.5:
            drawn_until = max(drawn_until, 1.5 * needed.value)
    return replace(forecast, band=band_of(future, drawn_until))


def shape_of(curve: Curve, sampling_error: float = 0.0, future: Distribution | None = None) -> Shape | None:
    """The name of a curve's shape, or None if its sizes are too few or too close to show one.

    ``levelling`` improved once, but not over its last two doublings. ``peaking`` both rises and falls. Where the
    measurements and the ``future`` would tell different stories, the future decides: noise can hide a rise, and a
    rise can be ending. ``sampling_error`` is a standard error that all repeats share.
    """
    if len(curve.sizes) < FEWEST_SIZES or span_of(curve) < SLOPED_SPAN:
        return None
    pooled = pool(curve)
    shape = _measured_shape(pooled, sampling_error)

    future = future or QuantileDistribution.of(curve)
    largest = curve.sizes[-1]
    expected_gain = curve.metric.sign * (future.at(10 * largest).value - future.at(largest).value)
    if shape in ("flat", "levelling") and expected_gain > _LARGE_CHANGE * pooled.loss[-1] > 0:
        return "improving"
    if shape == "improving" and expected_gain <= _LEAST_CHANGE * pooled.loss[-1]:
        return "levelling"
    return shape


def _measured_shape(pooled: Pooled, sampling_error: float) -> Shape:
    """The shape of the differences between sizes that noise cannot explain."""
    # A few repeats may agree by luck, so no size counts as surer than the typical one.
    stderr = np.hypot(np.maximum(pooled.stderr, np.median(pooled.stderr)), sampling_error)
    noise = np.hypot(stderr[None, :], stderr[:, None])
    least = _LEAST_CHANGE * pooled.loss[-1] + 1e-12
    gain = np.triu(pooled.loss[:, None] - pooled.loss)  # From the row's size to the column's larger one.

    has_lost = -gain > np.maximum(_CLEAR_LOSS * noise, 2 * least)
    if has_lost.any():
        has_surely_gained = gain > np.maximum(_CLEAR_LOSS * noise, least)
        if has_lost[0, -1] and not has_surely_gained.any():
            return "worsening"
        return "peaking"

    gains_by_the_end = (gain > np.maximum(_CLEAR_GAIN * noise, least))[:, -1]
    if not gains_by_the_end.any():
        return "flat"
    recent = max(int(np.searchsorted(pooled.sizes, pooled.sizes[-1] / 4, side="right")) - 1, 0)
    return "improving" if gains_by_the_end[recent:].any() else "levelling"


def shown_in_backtest(curve: Curve) -> int:
    """How many sizes a backtest forecasts from: those up to a quarter of the largest, and at least three."""
    return max(int(np.searchsorted(curve.sizes, curve.sizes[-1] / 4, side="right")), FEWEST_SIZES)


def backtest(curve: Curve, early: Distribution | None = None) -> list[BacktestPoint]:
    """Up to four of the larger sizes, each beside what the ``early`` forecast from the smaller ones said of it.

    By default that forecast is made from the scores alone.
    """
    shown = shown_in_backtest(curve)
    if shown >= len(curve.sizes):
        return []
    early = early or QuantileDistribution.of(Curve(curve.sizes[:shown], curve.scores[:shown], curve.metric))
    hidden = np.unique(np.linspace(len(curve.sizes) - 1, shown, 4).round().astype(int))
    last_shown = curve.sizes[shown - 1].item()
    points = []
    for n, measured in zip(curve.sizes[hidden].tolist(), curve.mean[hidden].tolist(), strict=True):
        said = early.at(n)
        held = said.low - 1e-9 <= measured <= said.high + 1e-9
        points.append(BacktestPoint(**asdict(said), n=n, from_=last_shown, measured=measured, held=held))
    return points


def doubts_of_bare_scores(forecast: Forecast) -> list[Note]:
    """Where a forecast from scores alone is on weaker ground than the curves that it was checked on."""
    curve = forecast.curve
    smallest, largest = curve.sizes[[0, -1]]
    furthest = max(point.n for point in forecast.points)
    missed = sum(not point.held for point in forecast.backtest)
    doubts = {}

    if curve.metric.name not in _LEARNED_METRICS:
        doubts["other_metric"] = _about_other_metric(curve.metric.name)
    if len(curve.sizes) < _TESTED_SIZES:
        doubts["few_sizes"] = (
            f"The forecast rests on {len(curve.sizes)} sizes, and was checked on curves of five or more. "
            "Measure a few smaller sizes to firm it up."
        )
    if span_of(curve) < CHECKED_SPAN:
        doubts["short_span"] = (
            f"The sizes run only from {as_size(smallest)} to {as_size(largest)}, which shows little of the trend, "
            f"so the forecast's ranges were widened. Measure at {as_size(largest / 8)} too."
        )
    elif never_moves(pool(curve)):
        doubts["score_never_moves"] = (
            "The score is the same at every size, as when a model always gives one answer. Check the model: "
            "few such curves rise later, and nothing here shows whether this one will."
        )
    if furthest > _TESTED_REACH * largest:
        doubts["far_forecast"] = (
            f"The forecast reaches {furthest / largest:,.0f} times past the largest measured size, "
            f"which is further than it was tested ({_TESTED_REACH} times)."
        )
    if furthest < smallest:
        doubts["below_curve"] = (
            "Sizes below the smallest measured one are a rough guess, which was never tested."
        )
    if missed:
        doubts["backtest_missed"] = (
            f"In a backtest on this curve, {missed} of {len(forecast.backtest)} hidden sizes fell outside the "
            "forecast's 90% interval. Treat the forecast with more caution than its interval suggests."
        )
    return [Note.warning(code, text) for code, text in doubts.items()]


def _about_other_metric(name: str) -> str:
    learned = "The forecast was learned from error rates"
    checked = _coverage().get(name)
    if checked is None:
        return f"{learned}, and its intervals have not been checked for {name}."
    said = (
        f"{learned}. For {name} its 90% intervals held in {checked['coverage']:.0%} of a smaller "
        f"check, of {checked['cases']} forecasts"
    )
    if checked["coverage"] < _WEAK_COVERAGE:
        said += ", so read them as somewhat too narrow"
    return f"{said}."


@cache
def _coverage() -> dict[str, Any]:
    """By metric, the coverage that the benchmark of bare scores measured, and its number of cases."""
    return json.loads(COVERAGE_FILE.read_text(encoding="utf-8"))
