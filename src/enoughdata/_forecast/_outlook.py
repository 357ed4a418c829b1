"""Everything that a report says about one curve and its future."""

from collections.abc import Sequence
from dataclasses import asdict, replace

import numpy as np

from enoughdata._forecast._bins import score_now
from enoughdata._forecast._calibration import calibration_warnings
from enoughdata._forecast._distribution import FEWEST_SIZES, REACH, Forecast, band, first_reached, forecast
from enoughdata._forecast._options import ForecastOptions
from enoughdata._forecast._results import (
    BacktestPoint,
    Band,
    CurveResult,
    ForecastResult,
    PlanResult,
    Point,
    ScoreAt,
)
from enoughdata._forecast._shape import has_shape, shape_of
from enoughdata.curves._curve import Curve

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
