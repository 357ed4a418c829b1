"""The future of a curve of bare scores: a table of quantiles, which the extrapolator's networks fill."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import log_expit, logit, ndtri

from enoughdata._curves.curve import Curve, Estimate
from enoughdata._forecast.distribution import (
    REACH,
    STEPS_A_DOUBLING,
    Distribution,
    NeededSize,
    check_goal,
    is_past,
    is_worst_score,
)
from enoughdata._forecast.extrapolator import (
    HORIZONS,
    LEVELS,
    MEDIAN,
    Weights,
    future_log_ratios,
    positive,
    shipped_weights,
)
from enoughdata._forecast.pooling import perfect_score, pool, score_now

_LOGITS = logit(LEVELS)
# Of the probability outside a needed size's interval, the share below it. Real goals are reached late more often
# than early, and running out of budget is the worse surprise.
_LEFT_BELOW = 0.7
_BEYOND_LUCK = 3.5  # In standard errors: the best of many sizes is often two above its true score.


@dataclass(frozen=True, eq=False)
class QuantileDistribution(Distribution):
    """The mean score that the same repeats would measure at any size.

    A *loss* is a score's distance from the perfect score.

    Attributes
    ----------
    knots
        The sizes of the table's rows, in doublings.
    log_loss
        Quantiles of the logarithm of the loss, of shape (knots, levels), at the extrapolator's `LEVELS`.
    floor
        A loss this small counts as a perfect score.
    sampling_error
        A standard error that all repeats share, such as that of their one test set.
    """

    curve: Curve
    knots: np.ndarray
    log_loss: np.ndarray
    floor: float
    sampling_error: float

    @classmethod
    def of(cls, curve: Curve, sampling_error: float = 0.0, weights: Weights | None = None) -> Self:
        """Extrapolate a curve. A benchmark passes ``weights`` that were learned without it."""
        pooled = pool(curve)
        loss = positive(pooled.loss)
        last_loss = float(loss[-1])
        future = future_log_ratios(curve, pooled, weights or shipped_weights())

        # Where it was measured, the curve is as uncertain as its mean, but never more so than its future.
        measured = np.outer((pooled.noise / loss).clip(1e-9, 1), ndtri(LEVELS))
        measured[-1] *= min(1, np.ptp(future[0]) / np.ptp(measured[-1]))
        log_loss = np.vstack([np.log(loss)[:, None] + measured, np.log(last_loss) + future])

        if sampling_error:  # Luck that all repeats share moves the whole curve, by a share of its loss.
            median = log_loss[:, [MEDIAN]]
            luck = min(sampling_error / last_loss, 1) * ndtri(LEVELS)
            log_loss = median + np.sign(luck) * np.hypot(log_loss - median, luck)

        floor = last_loss
        if pooled.loss[-1] != 0:
            floor = min(loss.min(), last_loss / 1000)
        knots = np.concatenate([np.log2(pooled.sizes / curve.sizes[-1]), HORIZONS])
        return cls(curve, knots, log_loss, floor, sampling_error)

    def scores(self, doublings: np.ndarray, levels: Sequence[float]) -> np.ndarray:
        log_loss = np.array([interpolated(logit(levels), _LOGITS, row) for row in self._rows(doublings)])
        is_perfect = log_loss <= np.log(self.floor) + 1e-9
        loss = np.where(is_perfect, 0, np.exp(log_loss.clip(max=700)))
        metric = self.curve.metric
        return np.clip(perfect_score(self.curve) - metric.sign * loss, *metric.range)

    def log_odds(self, goal: float, doublings: np.ndarray) -> np.ndarray:
        check_goal(goal, self.curve.metric)
        if is_worst_score(goal, self.curve.metric):
            return np.full(len(doublings), np.inf)
        log_loss = np.log(max(self._loss_at(goal), self.floor))
        return np.array([interpolated(log_loss, row, _LOGITS) for row in self._rows(doublings)])

    def needed_size(self, goal: float, level: float) -> NeededSize:
        """If a measured size surely reached the goal, the chance is 1, and the value is where the curve crossed it."""
        smallest, largest = self.curve.sizes[[0, -1]]
        below = _LEFT_BELOW * (1 - level)
        levels = np.array([0.5, below, below + level])

        crossing = first_reached(self.curve, goal)
        if crossing is not None and (self._is_met(goal) or self._was_met(goal)):
            sizes, log_reached = self._log_reached(goal, smallest)
            low, high = np.exp(np.interp(levels[1:], np.exp(log_reached), np.log(sizes))).tolist()
            return NeededSize(crossing, min(low, crossing), max(high, crossing), 1.0)

        # A goal that is probably met now may have been reached at any measured size.
        start = smallest if self.chance(goal, largest) > 0.5 else largest
        sizes, log_reached = self._log_reached(goal, start)
        given_reached = np.exp(log_reached - log_reached[-1])
        value, low, high = np.exp(_first_above(np.log(sizes), given_reached, levels)).tolist()
        return NeededSize(value, low, high, float(np.exp(log_reached[-1])))

    def reached_by(self, goal: float, have: float) -> tuple[np.ndarray, np.ndarray]:
        """A goal that a smaller size met and the largest has lost is still to be bought."""
        sizes, log_reached = self._log_reached(goal, self.curve.sizes[-1])
        if self._is_met(goal):
            return sizes, np.ones(len(sizes))
        return sizes, np.exp(log_reached)

    def met_from(self, goal: float) -> float | None:
        return first_reached(self.curve, goal) if self._is_met(goal) else None

    def gain(self, have: float, n: float) -> Estimate:
        now = self.at(have)
        then = self.at(n)
        gain = then.value - now.value
        below = math.sqrt(max((then.value - then.low) ** 2 - (now.value - now.low) ** 2, 0))
        above = math.sqrt(max((then.high - then.value) ** 2 - (now.high - now.value) ** 2, 0))
        # Near a perfect score an interval narrows as it goes, and then says nothing of the gain's own doubt.
        return Estimate(gain, gain - (below or abs(gain)), gain + (above or abs(gain)))

    def _loss_at(self, score: float) -> float:
        return self.curve.metric.sign * (perfect_score(self.curve) - score)

    def _is_met(self, goal: float) -> bool:
        return is_past(score_now(self.curve, self.sampling_error), goal, self.curve.metric)

    def _was_met(self, goal: float) -> bool:
        """Whether some smaller size passed the goal by more than the luckiest of them could by noise."""
        pooled = pool(self.curve)
        margin = self._loss_at(goal) - pooled.loss
        noise = np.hypot(pooled.noise, self.sampling_error)
        return bool((margin > _BEYOND_LUCK * noise)[:-1].any())

    def _rows(self, doublings: np.ndarray) -> np.ndarray:
        """The table's rows at any sizes. Past either end, the median's slope and the spread go on."""
        knots = self.knots
        table = self.log_loss
        inside = np.column_stack([np.interp(doublings, knots, column) for column in table.T])

        before = (doublings - knots[0]).clip(max=0)[:, None]
        first_slope = min(np.median(table[1] - table[0]) / (knots[1] - knots[0]), 0)
        # Nothing is known of smaller sizes but the slope, which may be off by as much again.
        doubt = (abs(first_slope) + 0.05) * ndtri(LEVELS) / 2

        beyond = (doublings - knots[-1]).clip(0)[:, None]
        last_slopes = (table[-1] - table[-2]) / (knots[-1] - knots[-2])
        return inside + before * (first_slope - doubt) + beyond * last_slopes

    def _log_reached(self, goal: float, start: float) -> tuple[np.ndarray, np.ndarray]:
        """Sizes from ``start`` on, and the log probability that the goal is reached at or before each."""
        largest = self.curve.sizes[-1]
        first = math.log2(start / largest)
        last = math.log2(REACH)
        doublings = np.union1d(np.arange(first, last, 1 / STEPS_A_DOUBLING), [*self.knots, last])
        doublings = doublings[(first <= doublings) & (doublings <= last)]
        log_chances = log_expit(self.log_odds(goal, doublings))
        return largest * np.exp2(doublings), np.maximum.accumulate(log_chances)


def first_reached(curve: Curve, goal: float) -> float | None:
    """The size at which the measured mean first reaches the goal, interpolated in log n; None if it does not."""
    rising = curve.metric.sign * curve.mean
    level = curve.metric.sign * goal
    if rising.max() < level:
        return None
    return float(np.exp(_first_above(np.log(curve.sizes), rising, np.array([level]))[0]))


def _first_above(x: np.ndarray, y: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """The first x at which the broken line (x, y) reaches each level, all of which it does reach."""
    after = (y >= levels[:, None]).argmax(axis=1)
    before = (after - 1).clip(0)
    share = np.divide(levels - y[before], y[after] - y[before], out=0 * levels, where=after > 0, dtype=float)
    return x[before] + share * (x[after] - x[before])


def interpolated(at: np.ndarray | float, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Interpolate, and past the ends go on in a straight line. In log odds, that makes exponential tails."""
    first_slope = (y[1] - y[0]) / max(x[1] - x[0], 1e-12)
    last_slope = (y[-1] - y[-2]) / max(x[-1] - x[-2], 1e-12)
    return (
        np.interp(at, x, y) + np.minimum(at - x[0], 0) * first_slope + np.maximum(at - x[-1], 0) * last_slope
    )
