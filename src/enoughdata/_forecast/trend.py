"""From what an audit measured to the few numbers that describe its curve's future.

Scores are turned into a *loss*: the distance from a perfect score, as a share of that of guessing. The constants
in ``trend.json`` are fitted by ``benchmarks/train_trend.py``, for which the functions here also take arrays.
"""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit

from enoughdata._curves.curve import Curve
from enoughdata._curves.metrics import CHECKED_METRICS

CONSTANTS_FILE = files("enoughdata._forecast") / "trend.json"
Constants = Mapping[str, Mapping[str, float]]
LINEAR_PARTS = ("rate", "overfit", "drift", "spread")

_SQUARED = ("rmse", "mae")  # Their squares behave as 1 − R² does.
_NO_WORSE_THAN_GUESSING = ("roc_auc", "concordance", "balanced_accuracy")  # Under guessing is bad luck.
_BY_CLASS = ("f1", "balanced_accuracy", "recall")
_UNSEEN_MISTAKES = 0.25  # With it, a perfect accuracy gets nearly Jeffreys' interval.
_MEMORISED = (
    0.05  # A model whose training loss is under about this share of its test loss memorises its rows.
)
_SLOPE_MEMORY = 4  # In doublings.
_CLEAR_SIGNAL = 1.5  # The z-score at which half of a gain past guessing is believed.
_LEAST_DECAY, _DRIFT_DECAY, _QUICK_DECAY = 0.1, 0.2, 0.7
_TEXT_COLUMNS = 3000  # About the terms of a few hundred texts.


@dataclass(frozen=True)
class Evidence:
    """What an audit knows beside its curve. The scores are at the curve's largest size.

    Attributes
    ----------
    have, columns, trivial, minority
        As in `Facts`.
    training
        The score on the rows that were trained on, if there is one.
    standard_error
        Of the test score, for the luck of the rows and of the splits.
    signal
        The z-score of the predictions against shuffled ones.
    trimmed
        The score without the wasteful inputs, where that is clearly better.
    """

    have: int
    columns: int | None
    trivial: float | None
    minority: int | None
    training: float | None
    standard_error: float
    signal: float
    trimmed: float | None = None


@dataclass(frozen=True)
class Scale:
    """loss = (|perfect − score| / unit) ^ power."""

    perfect: float
    unit: float
    power: int

    def loss(self, score: Any) -> Any:
        return (np.abs(self.perfect - score) / self.unit) ** self.power

    def distance(self, loss: Any) -> Any:
        """From a perfect score."""
        return self.unit * loss ** (1 / self.power)


@dataclass(frozen=True)
class Trend:
    """The distribution of the loss, d doublings past the largest measured size.

    Its median starts at ``level``, and its logarithm falls in three ways, each `fading` with d: slowly at ``rate``;
    quickly by ``overfit``, where columns are many or confidence is too high; and quickly by ``catch_up``, as
    wasteful inputs stop mattering, from the examples in hand (``start``) on.

    Of a gain past guessing, the share ``belief`` is kept.
    The root of the loss has Student's distribution. Its scale joins ``error``, the luck of the pilot; ``drift``,
    which grows with d; and the share ``hope`` or ``fear`` of the gain, on the better and the worse side.
    """

    level: float
    rate: float
    overfit: float
    catch_up: float
    start: float
    decay: float
    belief: float
    error: float
    drift: float
    hope: float
    fear: float

    def root_loss(self, doublings: Any) -> tuple[Any, Any, Any]:
        """The median of the root of the loss, and its scales on the better and on the worse side, without ``error``."""
        fall = self.rate * fading(self.decay, doublings) + self.overfit * fading(_QUICK_DECAY, doublings)
        fall = fall + self.catch_up * fading(_QUICK_DECAY, np.maximum(doublings - self.start, 0))
        hoped = self.level * np.exp(-fall)
        median = hoped + (1 - self.belief) * np.maximum(np.minimum(self.level, 1) - hoped, 0)
        gain, drift = np.sqrt(self.level) - np.sqrt(hoped), self.drift * fading(_DRIFT_DECAY, doublings)
        return np.sqrt(median), np.hypot(drift, self.hope * gain), np.hypot(drift, self.fear * gain)


def fading(decay: Any, doublings: Any) -> Any:
    """(1 − 2^(−decay · d)) / decay: what is gained in d doublings if each gains 2^−decay times the one before."""
    return (1 - np.exp2(-decay * doublings)) / decay


class Features(NamedTuple):
    """What the constants multiply. ``spread`` holds the terms of the logarithm of a factor on ``error``."""

    level: float
    start: float
    memorises: float
    belief: float
    error: float
    harm: float
    rate: Mapping[str, float]
    overfit: Mapping[str, float]
    drift: Mapping[str, float]
    spread: Mapping[str, float]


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


def features_of(curve: Curve, evidence: Evidence) -> Features:
    """The model is known by its behaviour: how much better it scores on its own training rows."""
    metric, scale = curve.metric, scale_of(curve, evidence)
    unseen = 1e-12 if evidence.minority is None else _UNSEEN_MISTAKES / evidence.minority
    losses = np.hypot(scale.loss(curve.mean), unseen)
    loss = float(losses[-1])
    error = evidence.standard_error / scale.unit * scale.power * loss ** (1 - 1 / scale.power)
    error = math.hypot(error, 2 * unseen)

    fitted = 1.0 if evidence.training is None else min(scale.loss(evidence.training) / loss, 1)
    memorises, gap = math.exp(-fitted / _MEMORISED), 1 - fitted
    closable = gap * (1 - memorises)
    # The slope of a curve counts for less the noisier its scores are.
    slope = _slope(curve.sizes, losses) / (1 + (4 * error / loss) ** 2)
    columns = _TEXT_COLUMNS if evidence.columns is None else evidence.columns
    wide = 1 / (1 + (curve.sizes[-1] / (2.5 * max(columns, 1))) ** 2)
    numbers, by_class = evidence.minority is None, metric.name in _BY_CLASS
    ranks = metric.response == "scores" or metric.name == "concordance"
    trimmed = loss if evidence.trimmed is None else math.hypot(scale.loss(evidence.trimmed), unseen)
    return Features(
        level=min(loss, 1) if metric.name in _NO_WORSE_THAN_GUESSING else loss,
        start=max(math.log2(evidence.have / curve.sizes[-1]), 0),
        memorises=memorises,
        belief=float(expit(1.5 * (evidence.signal - _CLEAR_SIGNAL))),
        error=error / (2 * math.sqrt(loss)),
        harm=max(1 - trimmed / loss, 0),
        rate={
            "closable gap": closable,
            "closable gap, numbers": closable * numbers,
            "gap, ranking": gap * ranks,
            "memorises": memorises,
            "slope": slope,
            "slope, gap": slope * gap,
        },
        overfit={
            "gap, wide": gap * wide,
            "gap, wide, numbers": gap * wide * numbers,
            "gap, log loss": gap * (metric.name == "log_loss"),
        },
        drift={
            "always": 1.0,
            "predicted classes": float(not (numbers or ranks) and metric.response == "predict"),
        },
        spread={
            "always": 1.0,
            "memorises": memorises,
            "closable gap": closable,
            "ranking": float(ranks),
            "size": math.log(np.clip(curve.sizes[-1], 80, 800) / 240),
            "by class, or the user's metric": float(by_class or metric.name not in CHECKED_METRICS),
        },
    )


def _slope(sizes: np.ndarray, losses: np.ndarray) -> float:
    """The fall of the log loss in a doubling, by least squares that weigh the larger sizes more."""
    if len(sizes) < 2:
        return 0.0
    doublings = np.log2(sizes / sizes[-1])
    weights = np.exp(doublings / _SLOPE_MEMORY) * np.where(doublings == 0, 2, 1)
    # Far worse than guessing, a loss tells only that a few rows were overfitted.
    log_losses = np.log(np.minimum(losses, 1.3 * max(losses[-1], 1)))
    return float(np.clip(-np.polyfit(doublings, log_losses, 1, w=np.sqrt(weights))[0], -0.05, 0.6))


def trend_of(features: Features, constants: Constants) -> Trend:
    """Each of the `LINEAR_PARTS` is a weighted sum of its features."""
    rate, overfit, drift, spread = (
        sum(constants[part][name] * value for name, value in getattr(features, part).items())
        for part in LINEAR_PARTS
    )
    other = constants["other"]
    return Trend(
        level=features.level,
        rate=np.maximum(rate, 0),
        overfit=np.maximum(overfit, 0),
        catch_up=other["harm"] * features.harm,
        start=features.start,
        decay=_LEAST_DECAY + other["decay"] * (1 - features.memorises),
        belief=features.belief,
        error=features.error * np.exp(spread),
        drift=drift,
        hope=other["hope"] * (1 + features.belief) / 2,
        fear=other["fear"] * features.belief,
    )


@cache
def shipped_constants() -> Constants:
    """The constants that come with the package."""
    return json.loads(CONSTANTS_FILE.read_text(encoding="utf-8"))
