"""The stage for planning a study: test sets from the curve's own predictions, and the clinical criteria."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from enoughdata._audit._calibration import measure_calibration
from enoughdata._forecast._pilot import PilotForecast
from enoughdata._forecast._results import ForecastResult
from enoughdata._kinds._experiment import Experiment
from enoughdata._kinds._log import StageLog
from enoughdata._running._runner import Runner
from enoughdata.curves._pilot_curve import PilotCurve
from enoughdata.curves._pooling import Predictions
from enoughdata.curves.tasks import METRICS
from enoughdata.report._planning import ClinicalCriteria, Planning, TestSets, TestSetSize
from enoughdata.size import for_development, for_validation
from enoughdata.size._noise import measure_noise
from enoughdata.size._test_set import ALPHA, LEVEL, POWER, counted

_WIDTHS, _GAPS = (0.1, 0.05, 0.02), (0.05, 0.02, 0.01)  # In a metric with a unit, these shares of the score.
_MOST_REPEATS, _MOST_REGRESSION_ROWS, _SHARE = 4, 5000, 0.5
# Outside these, a model is too near guessing or perfection for the criteria to mean anything.
_USABLE = {"roc_auc": (0.52, 0.99), "concordance": (0.52, 0.99), "r2": (0.01, 0.99)}


def plan_study(
    experiment: Experiment,
    curve: PilotCurve,
    rivals: Mapping[str, PilotCurve],
    forecast: ForecastResult | None,
    runner: Runner,
    log: StageLog,
) -> Planning:
    """Each part may fail alone."""
    calibration = log.attempt("the calibration", lambda: measure_calibration(experiment, curve, runner, log))
    return Planning(
        test_sets=log.attempt("the size of a test set", lambda: _test_sets(experiment, curve, rivals)),
        clinical=log.attempt(
            "the size by clinical criteria", lambda: _clinical(experiment, curve, forecast, runner, log)
        ),
        calibration=calibration or [],
    )


def _test_sets(
    experiment: Experiment, curve: PilotCurve, rivals: Mapping[str, PilotCurve]
) -> TestSets | None:
    options, scorer, size = experiment.options.planning, curve.responses.scorer, int(curve.sizes[-1])
    own = _repeats(curve, size)
    if (noise := measure_noise(scorer, list(own.values()))) is None:
        return None
    tested, groups = experiment.dataset.parts[-1], scorer.units.max() + 1
    events = experiment.task.events(tested.y)
    low, high = curve.metric.range
    unit = 1.0 if math.isfinite(high - low) or curve.metric.name == "r2" else abs(curve.mean[-1])

    def amounts(given: float | None, usual: Sequence[float]) -> list[float]:
        return [given] if given else [float(f"{unit * share:.1g}") for share in usual]

    def row(amount: float, examples: int) -> TestSetSize:
        found = counted(examples, "", events and events / len(tested), len(tested) / groups)
        return TestSetSize(amount, examples, found.groups if groups < len(tested) else None, found.events)

    rival = next((name for name, other in rivals.items() if other.sizes[-1] == size), None)
    smaller = int(curve.sizes[np.abs(np.log(2 * curve.sizes / size)).argmin()])
    pairs = _paired(own, _repeats(rivals[rival], size) if rival else _repeats(curve, smaller))
    difference = measure_noise(scorer, *pairs) if pairs[0] else None
    power = options.power or POWER
    return TestSets(
        widths=[row(width, noise.size_for_width(width, LEVEL)) for width in amounts(options.width, _WIDTHS)],
        gaps=[
            row(gap, difference.size_for_gap(gap, power, ALPHA))
            for gap in amounts(options.gap, _GAPS)
            if difference
        ],
        power=power,
        rival=rival,
    )


def _repeats(curve: PilotCurve, size: int) -> dict[int, Sequence[Predictions]]:
    cells = sorted(cell for cell in curve.cells if cell[0] == size)[:_MOST_REPEATS]
    return {repeat: curve.responses.held_out[size, repeat] for _, repeat in cells}


def _paired(
    own: Mapping[int, Sequence[Predictions]], other: Mapping[int, Sequence[Predictions]]
) -> tuple[list[list[Predictions]], list[list[Predictions]]]:
    """The repeats that both have, with the other's predictions cut to the same rows."""
    first, second = [], []
    for repeat in sorted(own.keys() & other.keys()):
        by_split = {fit.split: fit for fit in other[repeat]}
        if shared := [fit for fit in own[repeat] if fit.split in by_split]:
            first.append(shared)
            second.append([by_split[fit.split].on(fit.rows) for fit in shared])
    return first, second


def _clinical(
    experiment: Experiment, curve: PilotCurve, forecast: ForecastResult | None, runner: Runner, log: StageLog
) -> ClinicalCriteria | None:
    """From the cross-validated score of a linear model, since the criteria are for such models."""
    y, options = experiment.dataset.train.y, experiment.options.planning
    outcome, regression = experiment.task.outcome(y), experiment.analysis.regression(experiment)
    if outcome is None or regression is None:
        return None
    (name, figures), (design, parameters) = outcome, regression
    metric, parameters = METRICS[name], options.parameters or parameters
    design = replace(
        design,
        metric=metric,
        problem=replace(design.problem, response=metric.response),
        sizes=np.array([min(curve.sizes[-1], _MOST_REGRESSION_ROWS)]),
        rotations=design.rotations[:1],
    )
    score = float(log.measure(design, "the regression model", runner, _SHARE).mean[-1])
    events, assumed = experiment.task.events(y), {"r2" if name == "r2" else "concordance": score}
    validated: dict[str, Any] = {key: figures[key] for key in figures.keys() & {"prevalence"}}
    if "rate" in figures:
        figures["horizon"] = options.horizon or figures["horizon"]
        validated["event_share"] = (events or 0) / len(y)
    development = validation = expected = None
    if _USABLE[name][0] < score < _USABLE[name][1]:
        development, validation = (
            for_development(parameters, **assumed, **figures),
            for_validation(**assumed, **validated),
        )
        if forecast and forecast.distribution and curve.sizes[0] <= development.examples <= forecast.reach:
            expected = PilotForecast(curve, forecast.distribution, forecast.have).at(development.examples)
    return ClinicalCriteria(
        parameters=parameters,
        events_per_parameter=events and events / parameters,
        metric=name,
        score=score,
        horizon=figures.get("horizon"),
        development=development,
        validation=validation,
        expected=expected,
    )
