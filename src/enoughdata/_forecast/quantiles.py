"""The future of a curve of bare scores: a table of quantiles, which the extrapolator's networks fill."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import log_expit, logit, ndtri, stdtrit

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
from enoughdata._forecast.pooling import Pooled, loss_of, perfect_score, pool, standard_errors

_LOGITS = logit(LEVELS)
_NORMAL = ndtri(LEVELS)
_ENDS = np.searchsorted(LEVELS, [0.05, 0.95])  # The columns of the 90% interval.
_SOON = np.searchsorted(HORIZONS, 0.5)  # The row of 1.4 times the largest size.
_STRETCH = 1.05
_MOST_STRETCHES = 500
# Published curves reach their later scores later than the quantile curves do, and running out of budget is the
# worse surprise. So a needed size is the one with this share of the chance of reaching the goal at all,
_NEEDED_SHARE = 0.65
# and of the probability outside its interval, this share lies below it.
_LEFT_BELOW = 0.95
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
        future = np.log(last_loss) + future_log_ratios(curve, pooled, weights or shipped_weights())
        measured = np.log(loss)[:, None] + _log_spread(_measured_noise(curve, pooled, future), loss)
        log_loss = np.vstack([measured, future])

        # Luck that all repeats share moves the whole curve, by a share of its loss.
        median = log_loss[:, [MEDIAN]]
        spread = np.hypot(log_loss - median, _log_spread(sampling_error, last_loss))

        # The range of the score now holds what was measured, also where that is off the pooled trend.
        now = len(loss) - 1
        off_trend = np.log(positive(loss_of(curve))[-1] / last_loss)
        spread[now] *= max(1, abs(off_trend) / spread[now, _ENDS].min())

        # No quantile draws nearer to the median as the size grows.
        spread[now:] = np.maximum.accumulate(spread[now:])

        floor = last_loss
        if pooled.loss[-1] != 0:
            floor = min(loss.min(), last_loss / 1000)
        knots = np.concatenate([np.log2(pooled.sizes / curve.sizes[-1]), HORIZONS])
        distribution = cls(curve, knots, median + np.sign(_NORMAL) * spread, floor, sampling_error)
        return distribution._no_surer_than_now()

    def now(self) -> Estimate:
        """The mean measured at the largest size, with this distribution's 90% interval there."""
        value = float(self.curve.mean[-1])
        said = self.at(self.curve.sizes[-1])
        return Estimate(value, min(said.low, value), max(said.high, value))

    def scores(self, doublings: np.ndarray, levels: Sequence[float]) -> np.ndarray:
        log_loss = interpolated(logit(levels), _LOGITS, self._rows(doublings))
        is_perfect = log_loss <= np.log(self.floor) + 1e-9
        loss = np.where(is_perfect, 0, np.exp(log_loss.clip(max=700)))
        metric = self.curve.metric
        return np.clip(perfect_score(self.curve) - metric.sign * loss, *metric.range)

    def log_odds(self, goal: float, doublings: np.ndarray) -> np.ndarray:
        check_goal(goal, self.curve.metric)
        if is_worst_score(goal, self.curve.metric):
            return np.full(len(doublings), np.inf)
        log_loss = np.log(max(self._loss_at(goal), self.floor))
        return interpolated(np.array([log_loss]), self._rows(doublings), _LOGITS)[:, 0]

    def needed_size(self, goal: float, level: float) -> NeededSize:
        """If a measured size surely reached the goal, the chance is 1, and the value is where the curve crossed it."""
        smallest, largest = self.curve.sizes[[0, -1]]
        below = _LEFT_BELOW * (1 - level)
        levels = np.array([_NEEDED_SHARE, below, below + level])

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
        return NeededSize(value, min(low, value), max(high, value), float(np.exp(log_reached[-1])))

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

    def _no_surer_than_now(self) -> Self:
        """Stretch the rows from twice the size on, until the interval there is as wide as that of the score now.

        The same spread of the log loss is a narrower range of scores once the loss has fallen.
        """
        now = self.now()
        median = self.log_loss[:, [MEDIAN]]
        spread = np.abs(self.log_loss - median)
        twice = np.searchsorted(self.knots, 1)
        stretched = self
        for _ in range(_MOST_STRETCHES):
            later = stretched.at(2 * self.curve.sizes[-1])
            if later.high - later.low >= now.high - now.low:
                break
            spread[twice:] = np.maximum(spread[twice:], _STRETCH * spread[twice])
            stretched = replace(self, log_loss=median + np.sign(_NORMAL) * spread)
        return stretched

    def _loss_at(self, score: float) -> float:
        return self.curve.metric.sign * (perfect_score(self.curve) - score)

    def _is_met(self, goal: float) -> bool:
        return is_past(self.now(), goal, self.curve.metric)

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
        doubt = (abs(first_slope) + 0.05) * _NORMAL / 2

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


def _log_spread(noise: np.ndarray | float, loss: np.ndarray | float) -> np.ndarray:
    """Quantiles of ln(noisy loss / loss), whose intervals are as wide as those of normal ``noise``.

    They follow from exp(asinh u) - exp(-asinh u) = 2u, and never pass a perfect score.
    """
    return np.arcsinh(np.outer(np.clip(noise / loss, 1e-10, 1e10), _NORMAL))


def _measured_noise(curve: Curve, pooled: Pooled, future: np.ndarray) -> np.ndarray:
    """The noise of each pooled size. That of the largest gives Student's interval, unless the forecast is surer.

    A few repeats or residuals leave the noise in doubt. The forecast draws on the whole curve, and its interval
    includes the noise of a measurement, so it bounds that doubt.
    """
    better, worse = np.exp(future[_SOON, _ENDS].clip(max=700))
    student = stdtrit(pooled.freedom[-1], 0.95) * pooled.noise[-1]
    last = min(student, (worse - better) / 2) / ndtri(0.95)
    if standard_errors(curve) is not None:
        last = max(last, pooled.noise[-1])
    return np.append(pooled.noise[:-1], last)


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


def interpolated(at: np.ndarray, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Interpolate along the last axis, and past the ends go on in a straight line.

    In log odds, that makes exponential tails. ``x`` or ``y`` may have a row for each of several lines.
    """
    x, y = np.broadcast_arrays(x, y)
    start = (x[..., None, 1:-1] <= at[:, None]).sum(axis=-1)

    def of_segment(values: np.ndarray) -> np.ndarray:
        return np.take_along_axis(values, start, axis=-1)

    slope = of_segment(np.diff(y)) / of_segment(np.diff(x)).clip(1e-12)
    return of_segment(y) + (at - of_segment(x)) * slope
