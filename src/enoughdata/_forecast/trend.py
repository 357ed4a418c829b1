"""The future of an audit's curve, which counts the luck of the pilot and rests on more than the scores.

Scores are turned into a *loss*: the distance from a perfect score, as a share of that of guessing. `_forecast.clues`
reads the audit's evidence as numbers. Each parameter of the `Trend` follows from a weighted sum of those, and the
weights in ``trend.json`` are fitted by ``benchmarks/pilots.py train``, for which the functions here also take arrays.
"""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass, replace
from functools import cache, cached_property
from importlib.resources import files
from typing import Any, Self

import numpy as np
from scipy.special import expit, stdtr, stdtrit

from enoughdata._curves.curve import Curve, Estimate, Evidence
from enoughdata._forecast.clues import Clues, Scale, clues_of, scale_of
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
# By parameter, the weight of each term. A term is a clue, or a product of clues such as "gap × slope".
Constants = Mapping[str, Mapping[str, float]]

FREEDOM = 6  # Of Student's distribution.
_LEAST_DECAY = 0.05
_DRIFT_DECAY = 0.2
_QUICK_DECAY = 0.7
_SURE = 0.95  # A goal is met when the whole 90% interval is past it.
_DOUBT_A_HALVING = 0.1  # In the root of the loss, below the smallest measured size.


@dataclass(frozen=True)
class Trend:
    """The distribution of the loss, d doublings past the largest measured size.

    Its median starts at ``level``, and its logarithm falls in three ways, each `fading` with d: slowly at ``rate``;
    quickly by ``overfit``, where columns are many or confidence is too high; and quickly by ``catch_up``, as
    wasteful inputs stop mattering, from the examples in hand (``start``) on.

    It never falls below ``floor``. Of a gain past guessing, the share ``belief`` is kept.

    The root of the loss has Student's distribution. Its scale joins ``error``, the luck of the pilot, which is
    multiplied by ``skew`` on the worse side and divided by it on the better; ``drift``, which grows with d; and the
    share ``hope`` or ``fear`` of the gain, on the better and the worse side. Of the pilot's luck, the share
    ``unshared`` does not carry over to a far larger sample.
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
    floor: float = 0.0
    skew: float = 1.0
    unshared: float = 0.65

    def root_loss(self, doublings: Any) -> tuple[Any, Any, Any]:
        """The median of the root of the loss, and its scales on the better and on the worse side."""
        fall = self.rate * fading(self.decay, doublings) + self.overfit * fading(_QUICK_DECAY, doublings)
        fall = fall + self.catch_up * fading(_QUICK_DECAY, np.maximum(doublings - self.start, 0))
        hoped = np.maximum(self.level * np.exp(-fall), self.floor)
        median = hoped + (1 - self.belief) * np.maximum(np.minimum(self.level, 1) - hoped, 0)
        gain = np.sqrt(self.level) - np.sqrt(hoped)
        drift = self.drift * fading(_DRIFT_DECAY, doublings)
        better = np.sqrt((self.error / self.skew) ** 2 + drift**2 + (self.hope * gain) ** 2)
        worse = np.sqrt((self.error * self.skew) ** 2 + drift**2 + (self.fear * gain) ** 2)
        return np.sqrt(median), better, worse

    def for_gain(self, times: Any) -> tuple[Self, Self]:
        """The trend of the score now and of that with ``times`` the examples, without the luck that both share."""
        unshared = self.unshared * np.sqrt(np.abs(1 - 1 / times)) * self.error
        return replace(self, error=0 * self.error), replace(self, error=unshared)


def fading(decay: Any, doublings: Any) -> Any:
    """(1 − 2^(−decay · d)) / decay: what is gained in d doublings if each gains 2^−decay times the one before."""
    return (1 - np.exp2(-decay * doublings)) / decay


def weighted_sums(clues: Clues, constants: Constants) -> dict[str, Any]:
    """By parameter, Σ weight × term."""
    return {
        parameter: sum(weight * term_value(term, clues) for term, weight in weights.items())
        for parameter, weights in constants.items()
    }


def term_value(term: str, clues: Clues) -> Any:
    """The product of the clues that a term names."""
    return math.prod(clues[name] for name in term.split(" × "))


def trend_of(clues: Clues, sums: Mapping[str, Any]) -> Trend:
    """The trend for those `weighted_sums`. A parameter that must be positive is the exponential of its sum."""
    level = np.maximum(np.sqrt(clues["loss"]) + sums["shift"] * clues["error"], 0) ** 2
    belief = clues["belief"]
    return Trend(
        level=level,
        floor=np.minimum(clues["training limit"], level),
        rate=_rectified(sums["rate"]),
        overfit=_rectified(sums["overfit"]),
        catch_up=np.maximum(sums["catch up"], 0),
        start=clues["unused doublings"],
        decay=np.clip(sums["decay"], _LEAST_DECAY, 1),
        belief=belief,
        error=clues["error"] * np.exp(sums["spread"]),
        skew=np.exp(sums["skew"]),
        drift=np.exp(sums["drift"]),
        hope=np.exp(sums["hope"]) * (1 + belief) / 2,
        fear=np.exp(sums["fear"]) * belief,
        unshared=np.exp(sums["unshared"]),
    )


def _rectified(value: Any) -> Any:
    """max(value, 0) with a rounded corner, which a fit can slide along."""
    return np.logaddexp(0, 200 * value) / 200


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
        clues = clues_of(curve, evidence)
        trend = trend_of(clues, weighted_sums(clues, constants or shipped_constants()))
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
        before, after = self.trend.for_gain(n / have)
        now = replace(self, trend=before).at(have)
        then = replace(self, trend=after).at(n)
        value, *ends = np.subtract(astuple(then), astuple(now)).tolist()
        return Estimate(value, min(value, *ends), max(value, *ends))

    def _is_met(self, goal: float) -> bool:
        return is_past(self.at(self.have), goal, self.curve.metric)

    def _chances(self, goal: float, sizes: np.ndarray) -> np.ndarray:
        return expit(self.log_odds(goal, self.doublings(sizes)))

    @cached_property
    def _measured(self) -> tuple[np.ndarray, np.ndarray]:
        """The curve's sizes in doublings, and the root of its loss at each."""
        return self.doublings(self.curve.sizes), np.sqrt(self.scale.loss(self.curve.mean))

    def _root_loss(self, doublings: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The median of the root of the loss, and its scales on the better and on the worse side."""
        median, better, worse = self.trend.root_loss(doublings.clip(0))
        known, measured = self._measured
        back_along_curve = np.interp(doublings, known, measured) - measured[-1]
        below_curve = _DOUBT_A_HALVING * (known[0] - doublings).clip(0)
        # A smaller size was measured less often, and which rows it was given matters more.
        error = np.hypot(back_along_curve / 4, below_curve)
        median = (median + back_along_curve + below_curve).clip(0)
        return median, np.hypot(error, better), np.hypot(error, worse)


def _grid(first: float, last: float) -> np.ndarray:
    return np.geomspace(first, last, 2 + round(STEPS_A_DOUBLING * math.log2(last / first)))
