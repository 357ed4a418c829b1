"""What an audit's curve and evidence tell of the future, as named numbers. The model is known only by its behaviour."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit

from enoughdata._curves.curve import Curve, Evidence

Clues = Mapping[str, Any]

_SQUARED = ("rmse", "mae")  # Their squares behave as 1 − R² does.
_NO_WORSE_THAN_GUESSING = ("roc_auc", "concordance", "balanced_accuracy")  # Under guessing is bad luck.
_UNSEEN_MISTAKES = 0.25  # With it, a perfect accuracy gets nearly Jeffreys' interval.
# A model whose training loss is under about this share of its test loss memorises its rows.
_MEMORISED = 0.05
_SLOPE_MEMORY = 4  # In doublings.
_CLEAR_SIGNAL = 1.5  # The z-score at which half of a gain past guessing is believed.
_TEXT_COLUMNS = 3000  # About the terms of a few hundred texts.
_USUAL_CHURN = 0.15
_GROWING_DOUBLINGS = 4  # A training loss that is still falling is expected to go on for this long.


@dataclass(frozen=True)
class Scale:
    """loss = (|perfect − score| / unit) ^ power."""

    perfect: float
    unit: float
    power: int

    def loss(self, score: Any) -> Any:
        """The loss of a score."""
        return (np.abs(self.perfect - score) / self.unit) ** self.power

    def distance(self, loss: Any) -> Any:
        """How far from a perfect score a loss is, in the metric's own units."""
        return self.unit * loss ** (1 / self.power)


def scale_of(curve: Curve, evidence: Evidence) -> Scale:
    """Where the metric has no best score, one as far ahead as the model has come stands in for it."""
    metric = curve.metric
    known = [*curve.mean, *(score for score in (evidence.trivial, evidence.training) if score is not None)]
    perfect = metric.best
    if not math.isfinite(perfect):
        perfect = metric.sign * (max(metric.sign * np.array(known)) + (np.ptp(known) or 1.0))
    unit = 0.0 if evidence.trivial is None else abs(perfect - evidence.trivial)
    if not unit:
        width = metric.range[1] - metric.range[0]
        unit = width if math.isfinite(width) else np.abs(perfect - np.array(known)).max() or 1.0
    return Scale(float(perfect), float(unit), 2 if metric.name in _SQUARED else 1)


def clues_of(curve: Curve, evidence: Evidence) -> dict[str, float]:
    """Every clue by its name. Each is bounded, so that no odd curve can drive the forecast far."""
    scale = scale_of(curve, evidence)
    unseen = 1e-12 if evidence.minority is None else _UNSEEN_MISTAKES / evidence.minority
    losses = np.hypot(scale.loss(curve.mean), unseen)
    loss = float(losses[-1])
    error = evidence.standard_error / scale.unit * scale.power * loss ** (1 - 1 / scale.power)
    error = math.hypot(error, 2 * unseen)
    trimmed = loss if evidence.trimmed is None else math.hypot(scale.loss(evidence.trimmed), unseen)
    belief = float(expit(1.5 * (evidence.signal - _CLEAR_SIGNAL)))
    clues = {
        "1": 1.0,
        "loss": min(loss, 1) if curve.metric.name in _NO_WORSE_THAN_GUESSING else loss,
        "error": error / (2 * math.sqrt(loss)),  # Of the root of the loss.
        "noise": math.log(np.clip(error / loss, 0.02, 1) / 0.15),
        "worse than guessing": math.log(np.clip(loss, 1, 8)),
        "belief": belief,
        "no signal": 1 - belief,
        "waste": max(1 - trimmed / loss, 0),
        "churn": math.log(np.clip(evidence.churn or _USUAL_CHURN, 0.003, 1.5) / _USUAL_CHURN),
        **_of_slope(curve.sizes, losses, error / loss, evidence, scale),
        **_of_training(loss, evidence, scale),
        **_of_data(curve, evidence),
    }
    return {name: float(value) for name, value in clues.items()}


def _of_slope(
    sizes: np.ndarray, losses: np.ndarray, noise: float, evidence: Evidence, scale: Scale
) -> dict[str, float]:
    """How fast the log loss falls in a doubling. A slope counts for less the noisier the scores are."""
    doublings = np.log2(sizes / sizes[-1])
    # Far worse than guessing, a loss tells only that a few rows were overfitted.
    worst = 1.3 * max(losses[-1], 1)
    log_losses = np.log(np.minimum(losses, worst))
    precision = 1 / (1 + (4 * noise) ** 2)
    slope = _slope(doublings, log_losses)
    last_step = np.interp(-1, doublings, log_losses) - log_losses[-1]

    surprise = 0.0
    if evidence.earlier and evidence.earlier.n < sizes[-1]:
        then = math.log2(evidence.earlier.n / sizes[-1])
        reported = math.log(np.clip(scale.loss(evidence.earlier.value), losses.min() / 2, worst))
        surprise = (reported - np.interp(then, doublings, log_losses)) / max(-then, 0.5)
    return {
        "slope": precision * slope,
        "speeding up": np.clip((last_step - slope) / (noise + 0.02), -2, 2),
        # How much more was gained since the last round than today's curve shows between those sizes.
        "surprise": precision * np.clip(surprise, -0.5, 0.5),
    }


def _slope(doublings: np.ndarray, log_losses: np.ndarray) -> float:
    """By least squares, which weigh the larger sizes more."""
    if len(doublings) < 2:
        return 0.0
    weights = np.exp(doublings / _SLOPE_MEMORY) * np.where(doublings == 0, 2, 1)
    return float(np.clip(-np.polyfit(doublings, log_losses, 1, w=np.sqrt(weights))[0], -0.05, 0.6))


def _of_training(loss: float, evidence: Evidence, scale: Scale) -> dict[str, float]:
    """How much better the model scores on its own training rows.

    A model of fixed capacity can do no better on new rows than on those, so its training loss is a limit. Where
    that loss falls with more rows, the model is still growing, and the limit is lower.
    """
    training = loss if evidence.training is None else scale.loss(evidence.training)
    at_half = training if evidence.training_at_half is None else scale.loss(evidence.training_at_half)
    fitted = min(training / loss, 1)
    memorises = math.exp(-fitted / _MEMORISED)
    shrinking = min((training + 0.01) / (at_half + 0.01), 1)
    # Training rows that were picked, or that are older than the tested ones, may be harder than those.
    is_like_test = evidence.split == "random" and not evidence.is_part
    is_known = is_like_test and evidence.training is not None and evidence.trimmed is None
    return {
        "gap": 1 - fitted,
        "memorises": memorises,
        "closable gap": (1 - fitted) * (1 - memorises),
        "growing": np.clip((at_half - training) / loss, 0, 0.5),
        "training limit": training * shrinking**_GROWING_DOUBLINGS if is_known else 0,
    }


def _of_data(curve: Curve, evidence: Evidence) -> dict[str, float]:
    """The sizes, the kind of metric, and how the tested rows were chosen."""
    metric = curve.metric
    largest = curve.sizes[-1]
    columns = _TEXT_COLUMNS if evidence.columns is None else evidence.columns
    return {
        "unused doublings": max(math.log2(evidence.have / largest), 0),
        "tested": math.log(np.clip(evidence.tested or evidence.have, 10, 2000) / 250),
        "wide": 1 / (1 + (largest / (2.5 * max(columns, 1))) ** 2),
        "many classes": math.log(np.clip(evidence.classes or 2, 2, 100) / 2),
        "numbers": evidence.minority is None,
        "ranking": metric.response == "scores" or metric.name == "concordance",
        "predicted classes": evidence.minority is not None and metric.response == "predict",
        "probabilities": metric.response == "probabilities",
        "given test": evidence.split == "given",
        "in time": evidence.split == "latest",
        "picked": evidence.split == "picked",
        "part": evidence.is_part,
        "one class": metric.name == "recall",
    }
