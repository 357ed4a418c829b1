"""How predicted risks settle with more data: their calibration slope, and their instability between refits."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit, ndtri, stdtrit

from enoughdata._kinds._experiment import Experiment
from enoughdata._kinds._log import StageLog
from enoughdata._running._runner import Runner
from enoughdata.curves._pilot_curve import PilotCurve
from enoughdata.curves._pooling import Predictions
from enoughdata.curves._statistics import Estimate
from enoughdata.report._planning import CalibrationAt

_SUREST = 1e-3  # A forest's risk of exactly 0 or 1 has no log odds.
_MOST_REFITTED_ROWS, _SHARE = 5000, 0.5


def measure_calibration(
    experiment: Experiment, curve: PilotCurve, runner: Runner, log: StageLog
) -> list[CalibrationAt]:
    """Empty, unless there are two classes and the curve holds their probabilities."""
    task, design = experiment.task, experiment.design
    has_risks = design.problem.response != "predict" and hasattr(design.models["all"], "predict_proba")
    if len(task.class_names) != 2 or not has_risks:
        return []
    truth, units = np.asarray(task.strata(experiment.dataset.parts[-1].y)), curve.responses.scorer.units
    refits, found = _refits(experiment, curve, runner, log), []
    for size in curve.sizes.tolist():
        fits = curve.responses.at(size)
        rows, risk = np.concatenate([f.rows for f in fits]), np.concatenate([f.response[:, 1] for f in fits])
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


def _refits(experiment: Experiment, curve: PilotCurve, runner: Runner, log: StageLog) -> PilotCurve | None:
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
    by_split, differences = {fit.split: fit for fit in fits}, []
    for refit in (refit for refit in refits if refit.split in by_split):
        rows = np.intersect1d(refit.rows, by_split[refit.split].rows)
        risks = [fit.on(rows).response[:, 1] for fit in (refit, by_split[refit.split])]
        differences.append(np.abs(risks[0] - risks[1]).mean())
    if (pairs := len(differences)) < 2:
        return None
    mean, half = np.mean(differences), stdtrit(pairs - 1, 0.95) * np.std(differences, ddof=1) / np.sqrt(pairs)
    return Estimate(float(mean), float(max(mean - half, 0)), float(mean + half))
