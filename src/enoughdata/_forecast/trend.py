"""The future of an audit's curve, which counts the luck of the pilot and rests on more than the scores.

Scores are turned into a *loss*: the distance from a perfect score, as a share of that of guessing. The constants
in ``trend.json`` are fitted by ``benchmarks/pilots.py train``, for which the functions here also take arrays.
"""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass, replace
from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.special import expit, stdtr, stdtrit

from enoughdata._curves.curve import Curve, Estimate, Evidence
from enoughdata._curves.metrics import CHECKED_METRICS
from enoughdata._forecast.distribution import (
    REACH,
    STEPS_A_DOUBLING,
    Distribution,
    NeededSize,
    check_goal,
    is_past,
    is_worst_score,
)

CONSTANTS_FILE = files("enoughdata._forecast") / "trend.json"
Constants = Mapping[str, Mapping[str, float]]
LINEAR_PARTS = ("rate", "overfit", "drift", "spread")

_SQUARED = ("rmse", "mae")  # Their squares behave as 1 − R² does.
_NO_WORSE_THAN_GUESSING = ("roc_auc", "concordance", "balanced_accuracy")  # Under guessing is bad luck.
_BY_CLASS = ("f1", "balanced_accuracy", "recall")
_UNSEEN_MISTAKES = 0.25  # With it, a perfect accuracy gets nearly Jeffreys' interval.
# A model whose training loss is under about this share of its test loss memorises its rows.
_MEMORISED = 0.05
_SLOPE_MEMORY = 4  # In doublings.
_CLEAR_SIGNAL = 1.5  # The z-score at which half of a gain past guessing is believed.
_LEAST_DECAY = 0.1
_DRIFT_DECAY = 0.2
_QUICK_DECAY = 0.7
_TEXT_COLUMNS = 3000  # About the terms of a few hundred texts.

FREEDOM = 6  # Of Student's distribution.
_SURE = 0.95  # A goal is met when the whole 90% interval is past it.
_UNSHARED_LUCK = 0.65  # Set so that the interval of a gain holds 9 in 10 of the benchmark's.
_DOUBT_A_HALVING = 0.1  # In the root of the loss, below the smallest measured size.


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
        gain = np.sqrt(self.level) - np.sqrt(hoped)
        drift = self.drift * fading(_DRIFT_DECAY, doublings)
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
    metric = curve.metric
    scale = scale_of(curve, evidence)
    unseen = 1e-12 if evidence.minority is None else _UNSEEN_MISTAKES / evidence.minority
    losses = np.hypot(scale.loss(curve.mean), unseen)
    loss = float(losses[-1])
    error = evidence.standard_error / scale.unit * scale.power * loss ** (1 - 1 / scale.power)
    error = math.hypot(error, 2 * unseen)

    fitted = 1.0 if evidence.training is None else min(scale.loss(evidence.training) / loss, 1)
    memorises = math.exp(-fitted / _MEMORISED)
    gap = 1 - fitted
    closable = gap * (1 - memorises)
    # The slope of a curve counts for less the noisier its scores are.
    slope = _slope(curve.sizes, losses) / (1 + (4 * error / loss) ** 2)
    columns = _TEXT_COLUMNS if evidence.columns is None else evidence.columns
    wide = 1 / (1 + (curve.sizes[-1] / (2.5 * max(columns, 1))) ** 2)
    numbers = evidence.minority is None
    by_class = metric.name in _BY_CLASS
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


@dataclass(frozen=True, eq=False)
class TrendDistribution(Distribution):
    """What the model, trained on any number of examples from the same source, scores on new ones.

    Up to the largest measured size its median follows the curve, and from there on the `Trend`.
    """

    curve: Curve
    have: float
    scale: Scale
    trend: Trend

    @classmethod
    def of(cls, curve: Curve, evidence: Evidence, constants: Constants | None = None) -> Self:
        """Forecast from a curve and what else its audit knows. A benchmark passes its own ``constants``."""
        trend = trend_of(features_of(curve, evidence), constants or shipped_constants())
        return cls(curve, evidence.have, scale_of(curve, evidence), Trend(*map(float, astuple(trend))))

    def scores(self, doublings: np.ndarray, levels: Sequence[float]) -> np.ndarray:
        median, better, worse = (part[:, None] for part in self._root_loss(doublings))
        t = stdtrit(FREEDOM, levels)
        loss = (median + t * np.where(t < 0, better, worse)).clip(0) ** 2
        metric = self.curve.metric
        return np.clip(self.scale.perfect - metric.sign * self.scale.distance(loss), *metric.range)

    def log_odds(self, goal: float, doublings: np.ndarray) -> np.ndarray:
        metric = self.curve.metric
        check_goal(goal, metric)
        if is_worst_score(goal, metric):
            return np.full(len(doublings), np.inf)
        median, better, worse = self._root_loss(doublings)
        # Past a stand-in for the perfect score, the root goes on below zero.
        root_of_goal = np.sign(metric.sign * (self.scale.perfect - goal)) * np.sqrt(self.scale.loss(goal))
        ahead = root_of_goal - median
        t = (ahead / np.where(ahead < 0, better, worse).clip(1e-12)).clip(-1e6, 1e6)
        return np.log(stdtr(FREEDOM, t)) - np.log(stdtr(FREEDOM, -t))

    def needed_size(self, goal: float, level: float) -> NeededSize:
        """It is less than the examples in hand only if they surely reach the goal."""
        start = self.curve.sizes[0] if self._is_met(goal) else self.have
        sizes, reached = self.reached_by(goal, start)
        wanted = reached[-1] * np.array([0.5, (1 - level) / 2, (1 + level) / 2])
        value, low, high = sizes[np.searchsorted(reached, wanted)].tolist()
        return NeededSize(value, low, high, float(reached[-1]))

    def reached_by(self, goal: float, have: float) -> tuple[np.ndarray, np.ndarray]:
        start = max(have, 1)
        sizes = _grid(start, max(REACH * self.have, start))
        return sizes, np.maximum.accumulate(self._chances(goal, sizes))

    def met_from(self, goal: float) -> float | None:
        """The least measured size from which, up to the examples in hand, the whole interval is past the goal."""
        if not self._is_met(goal):
            return None
        sizes = _grid(self.curve.sizes[0], self.have)
        doubtful = np.flatnonzero(self._chances(goal, sizes)[:-1] < _SURE)
        return float(sizes[doubtful.max(initial=-1) + 1])

    def gain(self, have: float, n: float) -> Estimate:
        """Most of the pilot's luck is the same at both sizes, and cancels."""
        unshared_error = _UNSHARED_LUCK * math.sqrt(abs(1 - have / n)) * self.trend.error
        then = self._with_error(unshared_error).at(n)
        now = self._with_error(0.0).at(have)
        value, *ends = np.subtract(astuple(then), astuple(now)).tolist()
        return Estimate(value, min(value, *ends), max(value, *ends))

    def _with_error(self, error: float) -> Self:
        return replace(self, trend=replace(self.trend, error=error))

    def _is_met(self, goal: float) -> bool:
        return is_past(self.at(self.have), goal, self.curve.metric)

    def _chances(self, goal: float, sizes: np.ndarray) -> np.ndarray:
        return expit(self.log_odds(goal, self.doublings(sizes)))

    def _root_loss(self, doublings: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The median of the root of the loss, and its scales on the better and on the worse side."""
        median, better, worse = self.trend.root_loss(doublings.clip(0))
        known = self.doublings(self.curve.sizes)
        measured = np.sqrt(self.scale.loss(self.curve.mean))
        back_along_curve = np.interp(doublings, known, measured) - measured[-1]
        below_curve = _DOUBT_A_HALVING * (known[0] - doublings).clip(0)
        # A smaller size was measured less often, and which rows it was given matters more.
        error = np.sqrt(self.trend.error**2 + (back_along_curve / 4) ** 2 + below_curve**2)
        median = (median + back_along_curve + below_curve).clip(0)
        return median, np.hypot(error, better), np.hypot(error, worse)


def _grid(first: float, last: float) -> np.ndarray:
    return np.geomspace(first, last, 2 + round(STEPS_A_DOUBLING * math.log2(last / first)))
