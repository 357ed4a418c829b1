"""The forecast of an audit, which counts the luck of the pilot and reads more than its curve."""

import math
from dataclasses import astuple, dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import expit, stdtr, stdtrit

from enoughdata._curves.curve import Curve, Estimate, check_level
from enoughdata._forecast.forecast import REACH, Forecast, NeededSize, check_goal
from enoughdata._forecast.plan import Plan, make_plan
from enoughdata._forecast.trend import (
    Constants,
    Evidence,
    Scale,
    Trend,
    features_of,
    scale_of,
    shipped_constants,
    trend_of,
)

if TYPE_CHECKING:
    from enoughdata._curves.predictions import PilotCurve

FREEDOM = 6  # Of Student's distribution.
_SURE = 0.95  # A goal is met when the whole 90% interval is past it.
_UNSHARED_LUCK = 0.65  # Set so that the interval of a gain holds 9 in 10 of the benchmark's.
_STEPS_A_DOUBLING = 48
_DOUBT_A_HALVING = 0.1  # In the root of the loss, below the smallest measured size.


@dataclass(frozen=True)
class Distribution:
    """All that a `PilotForecast` needs beside its curve."""

    scale: Scale
    trend: Trend


def evidence_of(curve: "PilotCurve") -> Evidence:
    """The numbers that the forecaster reads from a measured curve."""
    training = float(curve.training[-1])
    return Evidence(
        **vars(curve.facts),
        training=training if math.isfinite(training) else None,
        standard_error=math.hypot(curve.sampling_error, curve.seed_error),
        signal=curve.signal,
    )


def forecast_pilot(curve: Curve, evidence: Evidence, constants: Constants | None = None) -> "PilotForecast":
    """The forecast from a curve and what else its audit knows. The benchmark passes its own ``constants``."""
    trend = trend_of(features_of(curve, evidence), constants or shipped_constants())
    distribution = Distribution(scale_of(curve, evidence), Trend(*map(float, astuple(trend))))
    return PilotForecast(curve, distribution, evidence.have)


class PilotForecast(Forecast):
    """What the model, trained on any number of examples from the same source, scores on new ones.

    Up to the largest measured size its median follows the curve, and from there on the `Trend`.
    """

    def __init__(self, curve: Curve, distribution: Distribution, have: float) -> None:
        self.curve, self.distribution, self.have = curve, distribution, have

    def size_for(self, goal: float, level: float = 0.9) -> NeededSize:
        """The median size that reaches ``goal``. It is less than the examples in hand only if they surely do."""
        check_level(level)
        sizes, reached = self._reached(goal, self.curve.sizes[0] if self._is_met(goal) else self.have)
        wanted = reached[-1] * np.array([0.5, (1 - level) / 2, (1 + level) / 2])
        value, low, high = sizes[np.searchsorted(reached, wanted)].tolist()
        return NeededSize(value, low, high, float(reached[-1]))

    def plan(
        self,
        goal: float,
        *,
        confidence: float = 0.8,
        have: float | None = None,
        label_cost: float | None = None,
        penalty: float | None = None,
        rounds: int = 3,
    ) -> Plan:
        """As :meth:`Forecast.plan`; ``have`` is by default the examples that were audited."""
        have = self.have if have is None else have
        sizes, reached = self._reached(goal, max(have, 1))
        return make_plan(sizes, reached, have, confidence, label_cost, penalty, rounds)

    def _met_from(self, goal: float) -> float | None:
        """The least measured size from which, up to the examples in hand, the whole interval is past the goal."""
        if not self._is_met(goal):
            return None
        sizes = self._grid(self.curve.sizes[0], self.have)
        doubtful = np.flatnonzero(self._chances(goal, sizes)[:-1] < _SURE)
        return float(sizes[doubtful[-1] + 1 if len(doubtful) else 0])

    def _is_met(self, goal: float) -> bool:
        check_goal(goal, self.curve.metric)
        now = self.at(self.have)
        return all(self.curve.metric.sign * (end - goal) >= 0 for end in (now.low, now.high))

    def _gain(self, have: float, n: float) -> Estimate:
        """Most of the pilot's luck is the same at both sizes, and cancels."""
        trend = self.distribution.trend

        def with_error(error: float) -> PilotForecast:
            return PilotForecast(
                self.curve, replace(self.distribution, trend=replace(trend, error=error)), self.have
            )

        unshared = _UNSHARED_LUCK * math.sqrt(abs(1 - have / n))
        then, now = with_error(unshared * trend.error).at(n), with_error(0.0).at(have)
        value, *ends = np.subtract(astuple(then), astuple(now)).tolist()
        return Estimate(value, min(value, *ends), max(value, *ends))

    def _reached(self, goal: float, start: float) -> tuple[np.ndarray, np.ndarray]:
        """Sizes from ``start`` on, and the probability that the goal is reached at or before each."""
        sizes = self._grid(start, max(REACH * self.have, start))
        return sizes, np.maximum.accumulate(self._chances(goal, sizes))

    def _grid(self, first: float, last: float) -> np.ndarray:
        return np.geomspace(first, last, 2 + round(_STEPS_A_DOUBLING * math.log2(last / first)))

    def _chances(self, goal: float, sizes: np.ndarray) -> np.ndarray:
        return expit(self._log_odds(goal, np.log2(sizes / self.curve.sizes[-1])))

    def _root_loss(self, doublings: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The median of the root of the loss, and its scales on the better and on the worse side."""
        trend, known = self.distribution.trend, np.log2(self.curve.sizes / self.curve.sizes[-1])
        median, better, worse = trend.root_loss(doublings.clip(0))
        measured = np.sqrt(self.distribution.scale.loss(self.curve.mean))
        back = np.interp(doublings, known, measured) - measured[-1]
        below = _DOUBT_A_HALVING * (known[0] - doublings).clip(0)
        # A smaller size was measured less often, and which rows it was given matters more.
        error = np.sqrt(trend.error**2 + (back / 4) ** 2 + below**2)
        return (median + back + below).clip(0), np.hypot(error, better), np.hypot(error, worse)

    def _scores(self, doublings: np.ndarray, levels: list[float]) -> np.ndarray:
        median, better, worse = (part[:, None] for part in self._root_loss(doublings))
        t, scale, metric = stdtrit(FREEDOM, levels), self.distribution.scale, self.curve.metric
        loss = (median + t * np.where(t < 0, better, worse)).clip(0) ** 2
        return np.clip(scale.perfect - metric.sign * scale.distance(loss), *metric.range)

    def _log_odds(self, goal: float, doublings: np.ndarray) -> np.ndarray:
        scale, metric = self.distribution.scale, self.curve.metric
        check_goal(goal, metric)
        if goal in metric.range and goal != metric.best:
            return np.full(len(doublings), np.inf)
        median, better, worse = self._root_loss(doublings)
        # Past a stand-in for the perfect score, the root goes on below zero.
        ahead = np.sign(metric.sign * (scale.perfect - goal)) * np.sqrt(scale.loss(goal)) - median
        t = (ahead / np.where(ahead < 0, better, worse).clip(1e-12)).clip(-1e6, 1e6)
        return np.log(stdtr(FREEDOM, t)) - np.log(stdtr(FREEDOM, -t))
