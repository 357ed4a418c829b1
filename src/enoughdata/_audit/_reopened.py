"""A report's curve and forecast as the objects that `learning_curve` and `forecast` return."""

import math
from dataclasses import replace
from typing import TypeVar

import numpy as np

from enoughdata._forecast._distribution import Forecast, NeededSize
from enoughdata._forecast._network import shipped_weights
from enoughdata._forecast._options import ForecastOptions
from enoughdata._forecast._pilot import Distribution, PilotForecast
from enoughdata._forecast._results import (
    BacktestPoint,
    Band,
    ForecastResult,
    PartResult,
    Point,
    ScoreAt,
    Trivial,
)
from enoughdata.curves._curve import Curve
from enoughdata.curves._statistics import Estimate
from enoughdata.report._decision import decide
from enoughdata.report._measured import MeasuredResults
from enoughdata.report._results import Outlook
from enoughdata.report._view import View

AnyResults = TypeVar("AnyResults", bound=Outlook)


class ReportCurve(Curve):
    """A `Curve` with the score ``now``, the name of its ``shape``, and the ``trivial`` score of guessing."""

    now: ScoreAt
    shape: str | None
    trivial: Trivial | None

    def __init__(self, results: Outlook) -> None:
        curve = results.curve
        super().__init__(curve.sizes, curve.scores, results.scorer)
        vars(self).update(now=curve.now, shape=curve.shape, trivial=curve.trivial)


class ReportForecast(Forecast):
    """A `Forecast` with what the audit read off it, each under its name in ``report.json``."""

    def __init__(self, curve: Curve, result: ForecastResult, sampling_error: float = 0.0) -> None:
        super().__init__(curve, shipped_weights(), sampling_error)
        self._keep(result)

    def _keep(self, result: ForecastResult) -> None:
        self.goal: float | None = result.goal
        self.have: float = result.have
        self.points: list[Point] = result.points
        self.size_for_goal: NeededSize | None = result.size_for_goal
        self.reached_at: float | None = result.reached_at
        self.backtest: list[BacktestPoint] = result.backtest
        self.classes: list[PartResult] = result.classes
        self.slices: list[PartResult] = result.slices


class ReportPilotForecast(PilotForecast, ReportForecast):
    """The same for a report that holds its forecast's distribution, as an audit's does after release 0.1."""

    def __init__(self, curve: Curve, result: ForecastResult, distribution: Distribution) -> None:
        super().__init__(curve, distribution, result.have)
        self._keep(result)


class ReleasedForecast(ReportForecast):
    """An audit's forecast from release 0.1. Where it saved a figure, that stands against today's forecaster."""

    def __init__(self, curve: Curve, result: ForecastResult, band: Band) -> None:
        super().__init__(curve, result)
        self._band = band

    def at(self, n: float, level: float = 0.9) -> Estimate:
        found, sizes = super().at(n, level), self._band.sizes
        if level != 0.9 or not sizes[0] <= n <= sizes[-1]:
            return found
        low, _, value, _, high = (
            float(np.interp(np.log(n), np.log(sizes), one)) for one in self._band.quantiles.T
        )
        return next(
            (Estimate(p.value, p.low, p.high) for p in self.points if p.n == n), Estimate(value, low, high)
        )


def forecast_of(results: Outlook) -> ReportForecast | None:
    """None if the forecast was left out, or had too few sizes."""
    result = results.forecast
    if not (result and result.points):
        return None
    if results.metric_range is None and result.band:
        return ReleasedForecast(ReportCurve(results), result, result.band)
    if result.distribution is None:
        luck = results.sampling_error if isinstance(results, MeasuredResults) else 0.0
        return ReportForecast(ReportCurve(results), result, luck)
    return ReportPilotForecast(ReportCurve(results), result, result.distribution)


def with_decision(results: AnyResults, view: View | None, terms: ForecastOptions | None = None) -> AnyResults:
    """The results with their decision. A report of release 0.1 has none, and its plan tells the ``terms``."""
    if results.decision is not None:
        return results
    if results.metric_range is None and np.isfinite(results.curve.scores[-1]).sum() < 2:
        # In release 0.1 one repeat gave no interval, which was saved as the metric's whole range.
        now = replace(results.curve.now, low=-math.inf, high=math.inf)
        results = replace(results, curve=replace(results.curve, now=now))
    plan = results.forecast.plan if results.forecast else None
    terms = terms or ForecastOptions(label_cost=plan.label_cost if plan else None)
    return replace(results, decision=decide(results, forecast_of(results), view, terms))
