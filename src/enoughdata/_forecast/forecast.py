"""One distribution over a curve's future, and the three questions that it answers."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import expit, log_expit, logit, ndtri

from enoughdata._curves.curve import Curve, Estimate, check_level
from enoughdata._curves.metrics import Metric
from enoughdata._errors import InputError
from enoughdata._forecast.extrapolator import (
    HORIZONS,
    LEVELS,
    MEDIAN,
    Weights,
    future_log_ratios,
    positive,
    shipped_weights,
)
from enoughdata._forecast.pooling import FEWEST_SIZES, perfect_score, pool, score_now

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from enoughdata._forecast.plan import Plan

REACH = 100  # size_for looks this many times past the largest measured size.

_LOGITS = logit(LEVELS)
_STEPS_A_DOUBLING = 48
# Of the probability outside a needed size's interval, the share below it. Real goals are reached late more often
# than early, and running out of budget is the worse surprise.
_LEFT_BELOW = 0.7
_BEYOND_LUCK = 3.5  # In standard errors: the best of many sizes is often two above its true score.


@dataclass(frozen=True)
class NeededSize:
    """The first size that reaches a goal, with its interval, given that one does.

    ``chance`` is the probability that one does, within 100 times the largest measured size.
    """

    value: float
    low: float
    high: float
    chance: float


def forecast(curve: Curve) -> "Forecast":
    """Forecast a learning curve past its largest size. It needs three sizes, and is better with five or more.

    It sees only the scores, so its intervals leave out the luck of the sample that they were measured on.
    """
    if not isinstance(curve, Curve):
        raise InputError(
            "forecast takes a Curve: the result of learning_curve, or Curve(sizes, scores, metric=...)."
        )
    check_forecastable(curve)
    return Forecast(curve, shipped_weights())


def check_forecastable(curve: Curve, units: str = "examples") -> None:
    """Refuse a curve of too few sizes, and say which to measure next."""
    if (count := len(curve.sizes)) < FEWEST_SIZES:
        smaller = (curve.sizes[0] / 2**k for k in range(1, FEWEST_SIZES - count + 1))
        raise InputError(
            f"A forecast needs at least three sizes, and there {'is one' if count == 1 else 'are two'}. "
            f"Measure at {' and '.join(map(as_size, smaller))} {units} next: smaller sizes are cheap, and need no "
            "new labels."
        )


def as_size(n: float) -> str:
    """Rounded up, unless it is as small as hours can be."""
    return f"{math.ceil(n):,}" if n >= 5 else f"{n:.2g}"


class Forecast:
    """The mean score that the same repeats would measure at any size. :func:`forecast` makes one.

    It is a family of curves, one for each quantile, in the logarithm of the distance from a perfect score.
    Every answer is read off that one family, so no two can disagree.
    """

    def __init__(self, curve: Curve, weights: Weights, sampling_error: float = 0.0) -> None:
        self.curve, self._sampling_error = curve, sampling_error
        self._perfect = perfect_score(curve)
        pooled = pool(curve)
        loss = positive(pooled.loss)
        future, anchor = future_log_ratios(curve, pooled, weights), float(loss[-1])
        # Where it was measured, the curve is as uncertain as its mean, but never more so than its future.
        bands = np.outer((pooled.noise / loss).clip(1e-9, 1), ndtri(LEVELS))
        bands[-1] *= min(1, np.ptp(future[0]) / np.ptp(bands[-1]))
        self._doublings = np.concatenate([np.log2(pooled.sizes / curve.sizes[-1]), HORIZONS])
        self._log_loss = np.vstack([np.log(loss)[:, None] + bands, np.log(anchor) + future])
        if sampling_error:  # Luck that all repeats share moves the whole curve, by a share of its loss.
            median = self._log_loss[:, [MEDIAN]]
            luck = min(sampling_error / anchor, 1) * ndtri(LEVELS)
            self._log_loss = median + np.sign(luck) * np.hypot(self._log_loss - median, luck)
        # A loss this small is a perfect score.
        self._floor = anchor if pooled.loss[-1] == 0 else min(loss.min(), anchor / 1000)

    def at(self, n: float, level: float = 0.9) -> Estimate:
        """The median score with ``n`` examples, and its central interval."""
        check_level(level)
        value, *ends = self._scores(self._checked(n), [0.5, (1 - level) / 2, (1 + level) / 2])[0].tolist()
        return Estimate(value, min(ends), max(ends))

    def chance(self, goal: float, n: float) -> float:
        """The probability that the score with ``n`` examples is ``goal`` or better."""
        return float(expit(self._log_odds(goal, self._checked(n)))[0])

    def size_for(self, goal: float, level: float = 0.9) -> NeededSize:
        """The median first size that reaches ``goal``. If a measured size surely did, the chance is 1."""
        check_level(level)
        check_goal(goal, self.curve.metric)
        levels = np.array([0.5, _LEFT_BELOW * (1 - level), level + _LEFT_BELOW * (1 - level)])
        if (met := first_reached(self.curve, goal)) is not None and (
            self._is_met(goal) or self._was_met(goal)
        ):
            sizes, log_reached = self._reached_by(goal, self.curve.sizes[0])
            low, high = np.exp(np.interp(levels[1:], np.exp(log_reached), np.log(sizes)))
            return NeededSize(met, min(float(low), met), max(float(high), met), 1.0)
        # A goal that is probably met now may have been reached at any measured size.
        start = self.curve.sizes[0 if self.chance(goal, self.curve.sizes[-1]) > 0.5 else -1]
        sizes, log_reached = self._reached_by(goal, start)
        needed = _first_above(np.log(sizes), np.exp(log_reached - log_reached[-1]), levels)
        value, low, high = np.exp(needed).tolist()
        return NeededSize(value, low, high, float(np.exp(log_reached[-1])))

    def plan(
        self,
        goal: float,
        *,
        confidence: float = 0.8,
        have: float | None = None,
        label_cost: float | None = None,
        penalty: float | None = None,
        rounds: int = 3,
    ) -> "Plan":
        """How many more examples to get for ``goal``.

        Parameters
        ----------
        confidence
            The wanted probability of reaching the goal.
        have
            The labelled examples in hand; by default, the largest measured size.
        label_cost, penalty
            The price of one label, and what missing the goal would cost. With both, the plan also gives the
            batches of least expected cost, each bought only if measuring again shows that it is needed.
        rounds
            The most batches that there is time for.
        """
        from enoughdata._forecast.plan import make_plan

        check_goal(goal, self.curve.metric)
        have = int(self.curve.sizes[-1]) if have is None else have
        sizes, log_reached = self._reached_by(goal, self.curve.sizes[-1])
        # A goal that a smaller size met and the largest has lost is still to be bought.
        reached = np.ones(len(sizes)) if self._is_met(goal) else np.exp(log_reached)
        return make_plan(sizes, reached, have, confidence, label_cost, penalty, rounds)

    def plot(
        self, ax: "Axes | None" = None, *, until: float | None = None, goal: float | None = None
    ) -> "Axes":
        """Draw the curve and its forecast, up to ``until`` examples or 16 times the largest size."""
        from enoughdata._plots.drawing import draw_forecast, draw_level

        ax = self.curve.plot(ax)
        draw_forecast(ax, *band(self, until or 16 * self.curve.sizes[-1]))
        if goal is not None:
            draw_level(ax, goal, "Goal")
        return ax

    def __repr__(self) -> str:
        ahead = [(times, self.at(times * self.curve.sizes[-1])) for times in (2, 4, 10)]
        listed = ", ".join(f"{times}×: {e.value:.4g} ({e.low:.4g} to {e.high:.4g})" for times, e in ahead)
        return f"<Forecast of {self.curve.metric} past {self.curve.sizes[-1]:,} examples; {listed}>"

    def _is_met(self, goal: float) -> bool:
        """Whether the whole interval of the score now is past the goal."""
        now = score_now(self.curve, self._sampling_error)
        return all(self.curve.metric.sign * (end - goal) >= 0 for end in (now.low, now.high))

    def _was_met(self, goal: float) -> bool:
        """Whether some smaller size passed the goal by more than the luckiest of them could by noise."""
        pooled = pool(self.curve)
        margin = self.curve.metric.sign * (perfect_score(self.curve) - goal) - pooled.loss
        return bool((margin > _BEYOND_LUCK * np.hypot(pooled.noise, self._sampling_error))[:-1].any())

    def _gain(self, have: float, n: float) -> Estimate:
        """The change in the score from ``have`` examples to ``n``, without the doubt that both scores share."""
        now, then = self.at(have), self.at(n)
        below = math.sqrt(max((then.value - then.low) ** 2 - (now.value - now.low) ** 2, 0))
        above = math.sqrt(max((then.high - then.value) ** 2 - (now.high - now.value) ** 2, 0))
        # Near a perfect score an interval narrows as it goes, and then says nothing of the gain's own doubt.
        gain = then.value - now.value
        return Estimate(gain, gain - (below or abs(gain)), gain + (above or abs(gain)))

    def _checked(self, n: float) -> np.ndarray:
        if not (math.isfinite(n) and n > 0):
            raise InputError(f"A size is a positive number of examples; got {n}.")
        return np.log2([n / self.curve.sizes[-1]])

    def _quantiles(self, doublings: np.ndarray) -> np.ndarray:
        """Log losses, of shape (doublings, levels). Past either end, the median's slope and the spread go on."""
        known, table = self._doublings, self._log_loss
        inside = np.column_stack([np.interp(doublings, known, column) for column in table.T])
        before, beyond = (doublings - known[0]).clip(max=0)[:, None], (doublings - known[-1]).clip(0)[:, None]
        first_slope = min(np.median(table[1] - table[0]) / (known[1] - known[0]), 0)
        # Nothing is known of smaller sizes but the slope, which may be off by as much again.
        doubt = (abs(first_slope) + 0.05) * ndtri(LEVELS) / 2
        return inside + before * (first_slope - doubt) + beyond * (table[-1] - table[-2])

    def _scores(self, doublings: np.ndarray, levels: list[float]) -> np.ndarray:
        """Scores, of shape (doublings, levels), where a higher level is a worse score."""
        log_loss = np.array([_extended(logit(levels), _LOGITS, row) for row in self._quantiles(doublings)])
        loss = np.exp(log_loss.clip(max=700))
        perfect = np.log(self._floor) + 1e-9 >= log_loss
        metric = self.curve.metric
        return np.clip(self._perfect - metric.sign * np.where(perfect, 0, loss), *metric.range)

    def _log_odds(self, goal: float, doublings: np.ndarray) -> np.ndarray:
        """The log odds that the score at each size is the goal or better."""
        check_goal(goal, self.curve.metric)
        if goal in self.curve.metric.range and goal != self.curve.metric.best:
            return np.full(len(doublings), np.inf)
        log_loss = np.log(max(self.curve.metric.sign * (self._perfect - goal), self._floor))
        return np.array([_extended(log_loss, row, _LOGITS) for row in self._quantiles(doublings)])

    def _reached_by(self, goal: float, start: float) -> tuple[np.ndarray, np.ndarray]:
        """Sizes from ``start`` on, and the log probability that the goal is reached at or before each."""
        last = self.curve.sizes[-1]
        first, end = math.log2(start / last), math.log2(REACH)
        doublings = np.union1d(np.arange(first, end, 1 / _STEPS_A_DOUBLING), [*self._doublings, end])
        doublings = doublings[(first <= doublings) & (doublings <= end)]
        return last * np.exp2(doublings), np.maximum.accumulate(log_expit(self._log_odds(goal, doublings)))


def band(future: Forecast, until: float) -> tuple[np.ndarray, np.ndarray]:
    """Sizes from the largest measured to ``until``, and for each the 5, 25, 50, 75 and 95% quantiles, sorted."""
    last = future.curve.sizes[-1]
    sizes = np.geomspace(last, max(until, last), 48)
    return sizes, np.sort(future._scores(np.log2(sizes / last), [0.05, 0.25, 0.5, 0.75, 0.95]), axis=1)


def check_goal(goal: float, metric: Metric) -> None:
    """Refuse a goal that the metric cannot take."""
    lowest, highest = metric.range
    if not (math.isfinite(goal) and lowest <= goal <= highest):
        example = " Write a percentage as a fraction, such as 0.95." if highest == 1 else ""
        raise InputError(
            f"The goal {goal:g} is outside the range of {metric}, {lowest:g} to {highest:g}. "
            f"Choose a goal inside it.{example}"
        )


def first_reached(curve: Curve, goal: float) -> float | None:
    """The size at which the measured mean first reaches the goal, interpolated in log n; None if it does not."""
    gains = curve.metric.sign * curve.mean
    if gains.max() < curve.metric.sign * goal:
        return None
    return float(np.exp(_first_above(np.log(curve.sizes), gains, np.array([curve.metric.sign * goal]))[0]))


def _first_above(x: np.ndarray, y: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """The first x at which the broken line (x, y) reaches each level, all of which it does reach."""
    after = (y >= levels[:, None]).argmax(axis=1)
    before = (after - 1).clip(0)
    share = np.divide(levels - y[before], y[after] - y[before], out=0 * levels, where=after > 0, dtype=float)
    return x[before] + share * (x[after] - x[before])


def _extended(at: np.ndarray | float, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Interpolate, and past the ends go on in a straight line. In log odds, that makes exponential tails."""
    slopes = (y[1] - y[0]) / max(x[1] - x[0], 1e-12), (y[-1] - y[-2]) / max(x[-1] - x[-2], 1e-12)
    return np.interp(at, x, y) + np.minimum(at - x[0], 0) * slopes[0] + np.maximum(at - x[-1], 0) * slopes[1]
