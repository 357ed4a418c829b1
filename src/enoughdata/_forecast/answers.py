"""What a report says of a curve and its future: its shape, the forecast's points, and a backtest."""

import json
from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import cache
from importlib.resources import files
from typing import Any, Literal

import numpy as np

from enoughdata._curves.curve import Curve
from enoughdata._forecast.extrapolator import CHECKED_SPAN, SLOPED_SPAN, never_moves, span_of
from enoughdata._forecast.forecast import REACH, Forecast, as_size, band, first_reached, forecast
from enoughdata._forecast.options import ForecastOptions
from enoughdata._forecast.pooling import FEWEST_SIZES, Pooled, pool, score_now
from enoughdata._forecast.results import (
    BacktestPoint,
    Band,
    CurveResult,
    ForecastResult,
    PlanResult,
    Point,
    ScoreAt,
)

Shape = Literal["improving", "levelling", "flat", "worsening", "peaking"]

_CLEAR_GAIN, _CLEAR_LOSS = 2.0, 3.5  # In standard errors. A loss is sought among all pairs of sizes.
_LEAST_CHANGE, _LARGE_CHANGE = 0.02, 0.06  # Of the distance to a perfect score.
_AHEAD = 10


def has_shape(curve: Curve) -> bool:
    """Whether the sizes are enough, and far enough apart, to show one."""
    return len(curve.sizes) >= FEWEST_SIZES and span_of(curve) >= SLOPED_SPAN


def shape_of(curve: Curve, sampling_error: float = 0.0, future: Forecast | None = None) -> Shape:
    """``levelling`` improved once, but not over its last two doublings. ``peaking`` both rises and falls.

    Where the measurements and the ``future`` would tell different stories, the latter decides: noise can hide
    a rise, and a rise can be ending. ``sampling_error`` is a standard error that all repeats share.
    """
    pooled, last = pool(curve), curve.sizes[-1]
    shape, future = _measured_shape(pooled, sampling_error), future or forecast(curve)
    gain = curve.metric.sign * (future.at(_AHEAD * last).value - future.at(last).value)
    if shape in ("flat", "levelling") and gain > _LARGE_CHANGE * pooled.loss[-1] > 0:
        return "improving"
    if shape == "improving" and gain <= _LEAST_CHANGE * pooled.loss[-1]:
        return "levelling"
    return shape


def _measured_shape(pooled: Pooled, sampling_error: float) -> Shape:
    # A few repeats may agree by luck, so no size counts as surer than the typical one.
    stderr = np.hypot(np.maximum(pooled.stderr, np.median(pooled.stderr)), sampling_error)
    change = np.triu(pooled.loss[:, None] - pooled.loss)  # From the row's size to the column's larger one.
    noise, least = np.hypot(stderr[None, :], stderr[:, None]), _LEAST_CHANGE * pooled.loss[-1] + 1e-12
    gained = change > np.maximum(_CLEAR_GAIN * noise, least)
    if (lost := -change > np.maximum(_CLEAR_LOSS * noise, 2 * least)).any():
        return (
            "worsening"
            if lost[0, -1] and not (change > np.maximum(_CLEAR_LOSS * noise, least)).any()
            else "peaking"
        )
    if not gained[:, -1].any():
        return "flat"
    recent = max(int(np.searchsorted(pooled.sizes, pooled.sizes[-1] / 4, side="right")) - 1, 0)
    return "improving" if gained[recent:, -1].any() else "levelling"


COVERAGE_FILE = files("enoughdata._forecast") / "coverage.json"

_LEARNED_METRICS = ("accuracy", "error")
_TESTED_SIZES, _TESTED_REACH = 5, 64
_WEAK_COVERAGE = 0.87


@cache
def _coverage() -> dict[str, Any]:
    """What ``benchmarks/forecast_metrics.py`` measured for each metric."""
    return json.loads(COVERAGE_FILE.read_text(encoding="utf-8"))


def calibration_warnings(curve: Curve, furthest: float, held: list[bool]) -> list[str]:
    """Warnings for a forecast of this curve out to the size ``furthest``. ``held`` is its backtest."""
    warnings, name = [], curve.metric.name
    if name not in _LEARNED_METRICS:
        learned = "The forecast was learned from error rates"
        if (checked := _coverage().get(name)) is None:
            warnings.append(f"{learned}, and its intervals have not been checked for {name}.")
        else:
            verdict = ", so read them as somewhat too narrow" if checked["coverage"] < _WEAK_COVERAGE else ""
            warnings.append(
                f"{learned}. For {name} its 90% intervals held in {checked['coverage']:.0%} of a smaller "
                f"check, of {checked['cases']} forecasts{verdict}."
            )
    if len(curve.sizes) < _TESTED_SIZES:
        warnings.append(
            f"The forecast rests on {len(curve.sizes)} sizes, and was checked on curves of five or more. "
            "Measure a few smaller sizes to firm it up."
        )
    if span_of(curve) < CHECKED_SPAN:
        warnings.append(
            f"The sizes run only from {as_size(curve.sizes[0])} to {as_size(curve.sizes[-1])}, which shows "
            "little of the trend, so the forecast's ranges were widened. "
            f"Measure at {as_size(curve.sizes[-1] / 8)} too."
        )
    elif never_moves(pool(curve)):
        warnings.append(
            "The score is the same at every size, as when a model always gives one answer. Check the model: "
            "few such curves rise later, and nothing here shows whether this one will."
        )
    if furthest > _TESTED_REACH * curve.sizes[-1]:
        warnings.append(
            f"The forecast reaches {furthest / curve.sizes[-1]:,.0f} times past the largest measured size, "
            f"which is further than it was tested ({_TESTED_REACH} times)."
        )
    if furthest < curve.sizes[0]:
        warnings.append("Sizes below the smallest measured one are a rough guess, which was never tested.")
    if missed := sum(not hit for hit in held):
        warnings.append(
            f"In a backtest on this curve, {missed} of {len(held)} hidden sizes fell outside the forecast's "
            "90% interval. Treat the forecast with more caution than its interval suggests."
        )
    return warnings


MULTIPLES = (2, 4, 10)


def describe_curve(curve: Curve, sampling_error: float = 0.0, future: Forecast | None = None) -> CurveResult:
    """``sampling_error`` is the standard error owed to test rows that all repeats share.

    The shape agrees with ``future``, which is by default the forecast from the scores alone.
    """
    return CurveResult(
        curve.sizes,
        curve.scores,
        autc=curve.autc(),
        autc_interval=curve.autc_interval(),
        log_autc=curve.autc(log=True),
        log_autc_interval=curve.autc_interval(log=True),
        now=ScoreAt(**asdict(score_now(curve, sampling_error)), n=curve.sizes[-1]),
        shape=shape_of(curve, sampling_error, future) if has_shape(curve) else None,
    )


def describe_forecast(
    curve: Curve,
    have: float,
    options: ForecastOptions,
    sizes: Sequence[float],
    future: Forecast | None = None,
) -> tuple[ForecastResult, list[str]]:
    """The forecast at ``sizes`` for someone who has ``have`` examples, and its warnings."""
    result = replace(read_forecast(future or forecast(curve), have, options, sizes), backtest=backtest(curve))
    return result, calibration_warnings(curve, max(sizes), [point.held for point in result.backtest])


def read_forecast(
    future: Forecast, have: float, options: ForecastOptions, sizes: Sequence[float]
) -> ForecastResult:
    """The points, the plan and the band of any forecast."""
    curve = future.curve
    goal = options.read_goal(curve.metric)[0]
    result = ForecastResult(goal, have, REACH * curve.sizes[-1])
    points = [
        Point(**asdict(future.at(n)), n=n, chance=None if goal is None else future.chance(goal, n))
        for n in sizes
    ]
    until = max(*sizes, MULTIPLES[-1] * curve.sizes[-1])
    if goal is not None:
        needed = future.size_for(goal)
        terms = {name: getattr(options, name) for name in ("label_cost", "penalty", "rounds")}
        plan = future.plan(goal, confidence=options.confidence, have=have, **terms)
        result = replace(
            result,
            size_for_goal=needed,
            reached_at=first_reached(curve, goal) if future._is_met(goal) else None,
            plan=PlanResult(**asdict(plan), goal=goal, **terms),
        )
        if needed.chance >= 0.5:
            until = max(until, 1.5 * needed.value)
    return replace(result, points=points, band=Band(*band(future, until)))


def hidden_sizes(curve: Curve) -> tuple[int, np.ndarray]:
    """How many sizes a backtest shows, those up to a quarter of the largest; and the positions that it checks."""
    shown = max(int(np.searchsorted(curve.sizes, curve.sizes[-1] / 4, side="right")), FEWEST_SIZES)
    checked = np.linspace(len(curve.sizes) - 1, shown, 4 if shown < len(curve.sizes) else 0)
    return shown, np.unique(checked.round().astype(int))


def backtest(curve: Curve) -> list[BacktestPoint]:
    """Hide the sizes above a quarter of the largest, forecast them from the rest, and set the two side by side."""
    shown, hidden = hidden_sizes(curve)
    if not len(hidden):
        return []
    return checked_against(forecast(Curve(curve.sizes[:shown], curve.scores[:shown], curve.metric)), curve)


def checked_against(future: Forecast, curve: Curve) -> list[BacktestPoint]:
    """A forecast from the shown sizes of a curve, beside its hidden ones."""
    (shown, hidden), points = hidden_sizes(curve), []
    for n, measured in zip(curve.sizes[hidden], curve.mean[hidden], strict=True):
        said = future.at(n)
        held = said.low - 1e-9 <= measured <= said.high + 1e-9
        points.append(
            BacktestPoint(**asdict(said), n=n, from_=curve.sizes[shown - 1], measured=measured, held=held)
        )
    return points
