"""The first stage, the learning curve, which every later stage is judged against; and the forecast from it."""

from dataclasses import asdict, replace

import numpy as np

from enoughdata._audit._parts import class_results, slice_results
from enoughdata._forecast._distribution import FEWEST_SIZES, REACH
from enoughdata._forecast._outlook import (
    MULTIPLES,
    checked_against,
    describe_curve,
    hidden_sizes,
    read_forecast,
)
from enoughdata._forecast._pilot import evidence_of, forecast_pilot
from enoughdata._forecast._results import BacktestPoint, CurveResult, ForecastResult, ScoreAt, Trivial
from enoughdata._forecast._trend import Evidence
from enoughdata._kinds._experiment import Experiment
from enoughdata._running._runner import Runner
from enoughdata.curves._metrics import CHECKED_METRICS
from enoughdata.curves._pilot import guess_scores, measure_pilot
from enoughdata.curves._pilot_curve import PilotCurve
from enoughdata.curves.tasks import METRICS
from enoughdata.plots._style import metric_label
from enoughdata.report._numbers import estimate, plural
from enoughdata.report._results import Gain

_TESTED_REACH = 30
_USUAL_GUESS_IS_BEST = ("accuracy", "error", "balanced_accuracy", "r2", "rmse")


def measure_curve(experiment: Experiment, have: int, runner: Runner) -> tuple[PilotCurve, CurveResult]:
    """Fit the model at every size. ``have`` counts the labelled examples, of which the experiment may hold a sample."""
    runner = runner.within(experiment.analysis.curve_share)
    curve = measure_pilot(experiment.design, runner, "Measuring the curve", have)
    evidence = evidence_of(curve)
    # Too short a curve gives no forecast, not even to the examples in hand.
    n = have if len(curve.sizes) >= FEWEST_SIZES else curve.sizes[-1]
    future = forecast_pilot(curve, evidence)
    now = ScoreAt(**asdict(future.at(n)), n=n)
    # The sizes share their tested rows, so only the luck of their differences can hide a shape.
    luck = np.std(curve.deviations[-1] - curve.deviations[-FEWEST_SIZES:][0]) / 2
    guesses = [Trivial(*guess) for guess in guess_scores(experiment.design).items()]
    # The usual guess is not always the best: F1 favours the rarer class, and MAE the median.
    trivial = guesses[0] if guesses else None
    if curve.metric.name not in _USUAL_GUESS_IS_BEST:
        trivial = max(guesses, key=lambda guess: curve.metric.sign * guess.score, default=None)
    return curve, replace(describe_curve(curve, luck, future), now=now, trivial=trivial)


def first_answer(curve: PilotCurve, measured: CurveResult, noun: str) -> str:
    """The score and a first forecast, for whoever waits for the later stages."""
    metric, now, trivial = curve.metric, measured.now, measured.trivial
    said = f"So far: the {metric_label(metric.name)} is {estimate(now, metric.name)}."
    if len(curve.sizes) >= FEWEST_SIZES and (trivial is None or now.exceeds(trivial.score, metric.sign)):
        ahead = forecast_pilot(curve, evidence_of(curve)).at(2 * now.n)
        said += f" A first forecast for twice the {plural(noun)} is {estimate(ahead, metric.name)}."
    return said


def with_trimming(curve: PilotCurve, trimming: Gain | None) -> Evidence:
    """The curve's evidence, with the trimmed score if it is clearly better: more examples gain that in time."""
    evidence = evidence_of(curve)
    if not (trimming and trimming.now and trimming.change and trimming.change.exceeds(0, curve.metric.sign)):
        return evidence
    trimmed = curve.mean[-1] + trimming.score_after - trimming.score_before
    return replace(evidence, trimmed=float(np.clip(trimmed, *curve.metric.range)))


def forecast_curve(
    experiment: Experiment, curve: PilotCurve, evidence: Evidence
) -> tuple[ForecastResult, list[str]]:
    """The forecast and its warnings."""
    options, have = experiment.options.forecast, evidence.have
    if len(curve.sizes) < FEWEST_SIZES:
        return ForecastResult(experiment.goal, have, REACH * have), [
            "Fewer than three sizes were measured, so there is no forecast. Give it more time or rows."
        ]
    future = forecast_pilot(curve, evidence)
    sizes = list(dict.fromkeys([*(multiple * have for multiple in MULTIPLES), *options.sizes]))
    result = replace(
        read_forecast(future, have, options, sizes),
        reach=REACH * have,
        reached_at=None if experiment.goal is None else future._met_from(experiment.goal),
        distribution=future.distribution,
        backtest=_backtest(curve),
        classes=class_results(experiment, curve, evidence),
        slices=slice_results(experiment, curve, evidence),
    )
    warnings = []
    if experiment.dataset.train.slices is not None and not result.slices:
        warnings.append("No slice has enough test rows to be scored. Slice by a column with fewer values.")
    if curve.metric.name not in CHECKED_METRICS or METRICS[curve.metric.name] != curve.metric:
        warnings.append(
            f"The forecast was checked on other metrics, and not on {metric_label(curve.metric.name)}."
        )
    if (times := max(sizes) / curve.sizes[-1]) > _TESTED_REACH:
        warnings.append(
            f"The forecast reaches {times:,.0f} times past the largest measured size, and was seldom checked "
            f"past {_TESTED_REACH} times. Measure again on the way."
        )
    if missed := sum(not point.held for point in result.backtest):
        warnings.append(
            f"Tried on this data's own smaller sizes, the forecast missed {missed} of {len(result.backtest)} "
            "larger ones. Trust it less than its ranges suggest."
        )
    return result, warnings


def _backtest(curve: PilotCurve) -> list[BacktestPoint]:
    """Hide the largest sizes, forecast them from the rest, and set the two side by side."""
    shown, hidden = hidden_sizes(curve)
    if not len(hidden):
        return []
    last = curve.sizes[shown - 1]
    start = curve.in_cells({cell for cell in curve.cells if cell[0] <= last})
    # A smaller size is fitted less often, so the luck of its fits counts too.
    evidence = replace(evidence_of(start), standard_error=float(curve.deviations[shown - 1].std()))
    return checked_against(forecast_pilot(start, evidence), curve)
