"""The stage for planning a study: test sets, clinical criteria and calibration."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit, ndtri, stdtrit

from enoughdata._curves.curve import Curve, Estimate
from enoughdata._curves.predictions import Predictions
from enoughdata._curves.tasks._task import METRICS
from enoughdata._forecast.distribution import REACH
from enoughdata._forecast.forecast import Forecast
from enoughdata._kinds.experiment import Experiment, StageLog
from enoughdata._results.findings import CalibrationAt, ClinicalCriteria, Planning, TestSets, TestSetSize
from enoughdata._results.results import AnyResults
from enoughdata._running.runner import Runner
from enoughdata.size import for_development, for_validation
from enoughdata.size._predictions import measure_noise
from enoughdata.size._test_set import ALPHA, LEVEL, POWER, counted

_SUREST = 1e-3  # A forest's risk of exactly 0 or 1 has no log odds.
_MOST_REFITTED_ROWS = 5000
_SHARE = 0.5


def measure_calibration(
    experiment: Experiment, curve: Curve, runner: Runner, log: StageLog
) -> list[CalibrationAt]:
    """Empty, unless there are two classes and the curve holds their probabilities."""
    task = experiment.task
    design = experiment.design
    has_risks = design.problem.response != "predict" and hasattr(design.models["all"], "predict_proba")
    if len(task.class_names) != 2 or not has_risks:
        return []
    truth = np.asarray(task.strata(experiment.dataset.parts[-1].y))
    units = curve.responses.scorer.units
    refits = _refits(experiment, curve, runner, log)
    found = []
    for size in curve.sizes.tolist():
        fits = curve.responses.at(size)
        rows = np.concatenate([f.rows for f in fits])
        risk = np.concatenate([f.response[:, 1] for f in fits])
        slope, error = calibration_slope(truth[rows], risk)
        # Predictions of one row, or of one group, count as one.
        half = ndtri(0.95) * error * np.sqrt(len(rows) / len(np.unique(units[rows])))
        if np.isfinite(half):
            varies = _instability(fits, refits.responses.at(size)) if refits else None
            found.append(CalibrationAt(size, Estimate(slope, slope - half, slope + half), varies))
    return found


def calibration_slope(outcome: np.ndarray, risk: np.ndarray) -> tuple[float, float]:
    """b in logit P(outcome) = a + b · logit(risk), and its standard error from the Fisher information."""
    odds = logit(risk.clip(_SUREST, 1 - _SUREST))
    X = np.column_stack([np.ones(len(odds)), odds - odds.mean()])

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        eta = X @ weights
        return np.mean(np.logaddexp(0, eta) - outcome * eta), X.T @ (expit(eta) - outcome) / len(eta)

    weights = minimize(loss, np.zeros(2), jac=True, method="BFGS").x
    information = expit(X @ weights) * expit(-X @ weights) + 1e-300
    spread = information @ (odds - np.average(odds, weights=information)) ** 2
    return float(weights[1]), float(spread**-0.5) if spread > 1e-6 else np.inf


def _refits(experiment: Experiment, curve: Curve, runner: Runner, log: StageLog) -> Curve | None:
    """Each split again, with its training rows taken from the other end. Fits that share rows would agree too well."""
    design = experiment.design
    sizes = curve.sizes[
        curve.sizes <= min(*(len(draw.order) // 2 for draw in design.draws), _MOST_REFITTED_ROWS)
    ]
    if not len(sizes):
        return None
    draws = [replace(draw, order=draw.order[::-1], seed=draw.seed ^ 1) for draw in design.draws]
    design = replace(
        design, draws=draws, rotations=[draws] if design.rotations else [], sizes=sizes, notes=[]
    )
    return log.try_to_measure(design, "the instability of the risks", runner, _SHARE)


def _instability(fits: Sequence[Predictions], refits: Sequence[Predictions]) -> Estimate | None:
    by_split = {fit.split: fit for fit in fits}
    differences = []
    for refit in (refit for refit in refits if refit.split in by_split):
        rows = np.intersect1d(refit.rows, by_split[refit.split].rows)
        risks = [fit.on(rows).response[:, 1] for fit in (refit, by_split[refit.split])]
        differences.append(np.abs(risks[0] - risks[1]).mean())
    if (pairs := len(differences)) < 2:
        return None
    mean = np.mean(differences)
    half = stdtrit(pairs - 1, 0.95) * np.std(differences, ddof=1) / np.sqrt(pairs)
    return Estimate(float(mean), float(max(mean - half, 0)), float(mean + half))


# In a metric with a unit, these shares of the score.
_WIDTHS = (0.1, 0.05, 0.02)
_GAPS = (0.05, 0.02, 0.01)
_MOST_REPEATS = 4
_MOST_REGRESSION_ROWS = 5000
_PLANNING_SHARE = 0.5
# Outside these, a model is too near guessing or perfection for the criteria to mean anything.
_USABLE = {"roc_auc": (0.52, 0.99), "concordance": (0.52, 0.99), "r2": (0.01, 0.99)}


def plan_study(experiment: Experiment, results: AnyResults, runner: Runner, log: StageLog) -> Planning:
    """The sizes of test sets, the clinical criteria and the calibration. Each may fail alone."""
    curve = results.curve
    forecast = results.forecast
    rivals = {name: gain.curve for name, gain in results.rivals.items()}
    calibration = log.attempt("the calibration", lambda: measure_calibration(experiment, curve, runner, log))
    return Planning(
        test_sets=log.attempt("the size of a test set", lambda: _test_sets(experiment, curve, rivals)),
        clinical=log.attempt(
            "the size by clinical criteria", lambda: _clinical(experiment, curve, forecast, runner, log)
        ),
        calibration=calibration or [],
    )


def _test_sets(experiment: Experiment, curve: Curve, rivals: Mapping[str, Curve]) -> TestSets | None:
    options = experiment.options.planning
    scorer = curve.responses.scorer
    size = int(curve.sizes[-1])
    own = _repeats(curve, size)
    if (noise := measure_noise(scorer, list(own.values()))) is None:
        return None
    tested = experiment.dataset.parts[-1]
    groups = scorer.units.max() + 1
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


def _repeats(curve: Curve, size: int) -> dict[int, Sequence[Predictions]]:
    cells = sorted(cell for cell in curve.responses.cells if cell[0] == size)[:_MOST_REPEATS]
    return {repeat: curve.responses.held_out[size, repeat] for _, repeat in cells}


def _paired(
    own: Mapping[int, Sequence[Predictions]], other: Mapping[int, Sequence[Predictions]]
) -> tuple[list[list[Predictions]], list[list[Predictions]]]:
    """The repeats that both have, with the other's predictions cut to the same rows."""
    first = []
    second = []
    for repeat in sorted(own.keys() & other.keys()):
        by_split = {fit.split: fit for fit in other[repeat]}
        if shared := [fit for fit in own[repeat] if fit.split in by_split]:
            first.append(shared)
            second.append([by_split[fit.split].on(fit.rows) for fit in shared])
    return first, second


def _clinical(
    experiment: Experiment, curve: Curve, forecast: Forecast | None, runner: Runner, log: StageLog
) -> ClinicalCriteria | None:
    """From the cross-validated score of a linear model, since the criteria are for such models."""
    y = experiment.dataset.train.y
    options = experiment.options.planning
    outcome = experiment.task.outcome(y)
    regression = experiment.analysis.regression(experiment)
    if outcome is None or regression is None:
        return None
    (name, figures) = outcome
    (design, parameters) = regression
    metric = METRICS[name]
    parameters = options.parameters or parameters
    design = replace(
        design,
        metric=metric,
        problem=replace(design.problem, response=metric.response),
        sizes=np.array([min(curve.sizes[-1], _MOST_REGRESSION_ROWS)]),
        rotations=design.rotations[:1],
    )
    score = float(log.measure(design, "the regression model", runner, _PLANNING_SHARE).mean[-1])
    events = experiment.task.events(y)
    assumed = {"r2" if name == "r2" else "concordance": score}
    validated: dict[str, Any] = {key: figures[key] for key in figures.keys() & {"prevalence"}}
    if "rate" in figures:
        figures["horizon"] = options.horizon or figures["horizon"]
        validated["event_share"] = (events or 0) / len(y)
    development = validation = expected = None
    if _USABLE[name][0] < score < _USABLE[name][1]:
        development = for_development(parameters, **assumed, **figures)
        validation = for_validation(**assumed, **validated)
        if forecast and curve.sizes[0] <= development.examples <= REACH * forecast.have:
            expected = forecast.at(development.examples)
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
