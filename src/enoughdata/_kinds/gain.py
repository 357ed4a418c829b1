"""What one curve is worth against another, in score and in labels."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import stdtrit

from enoughdata._curves.curve import Curve, Estimate, area_weights, log_size_ratio
from enoughdata._curves.design import Design
from enoughdata._curves.predictions import Predictions, Scorer
from enoughdata._forecast.distribution import FEWEST_SIZES
from enoughdata._forecast.trend import FREEDOM, TrendDistribution
from enoughdata._results.findings import Gain

_ENOUGH_TESTED = 2000  # Rows. More folds than it takes to test these would cost much and add little.
# The user will make one fit on all rows, and not the mean of the folds' fits. That has luck of its own, which no
# resample shows. This factor was set on the tables of `benchmarks/options.py --tuning`.
_LUCK_OF_ONE_FIT = 1.2


def measure_gain(before: Curve, after: Curve | None, goal: float | None = None) -> Gain | None:
    """The gain of ``after`` over ``before``, from the splits that they share. None if those have too few sizes.

    The intervals come from a paired bootstrap of the tested rows and of the fits.
    """
    if after is None:
        return None
    shared = before.responses.cells & after.responses.cells
    if len({size for size, _ in shared}) < FEWEST_SIZES:
        return None
    base = before.responses.in_cells(shared).curve()
    other = after.responses.in_cells(shared).curve()
    sizes = other.sizes
    difference = other.mean - base.mean
    deviations = other.responses.deviations - base.responses.deviations
    error = _LUCK_OF_ONE_FIT * deviations[-1].std()
    change = with_interval(difference[-1], error)
    multiplier = _multiplier(base, other, apart=change.low > 0 or change.high < 0)
    area = area_weights(sizes, log=True)
    gain = Gain(
        **vars(multiplier),
        capped=bool(multiplier.high >= sizes[-1] / sizes[0] * (1 - 1e-9)),
        log_autc_difference=with_interval(area @ difference, (area @ deviations).std()),
        curve=other,
        score_before=float(base.mean[-1]),
        score_after=float(other.mean[-1]),
        change=change,
    )
    if sizes[-1] != before.sizes[-1]:  # Two forecasts are comparable only if both start from the same size.
        return gain

    # The curves end below the examples in hand, so the change with all of those is a forecast.
    evidence = before.evidence or before.responses.evidence
    future = _forecast_with_change(before, other, difference)
    now = future.at(evidence.have)
    change_now = now.value - TrendDistribution.of(before, evidence).at(evidence.have).value
    error = np.hypot(error, (change_now - difference[-1]) / 2)
    needed = None if goal is None else future.needed_size(goal, 0.9)
    return replace(gain, change=with_interval(change_now, error), now=now, size_for_goal=needed)


def largest_fits(design: Design, curve: Curve) -> Design:
    """The design of the curve's largest size alone, on the first of its splits."""
    if design.rotations:
        draws = list(design.rotations[0])
        return replace(design, draws=draws, rotations=[draws], sizes=curve.sizes[-1:])
    tested = len(curve.responses.at(int(curve.sizes[-1]))[0].rows)
    draws = design.draws[: math.ceil(_ENOUGH_TESTED / tested)]
    return replace(design, draws=draws, sizes=curve.sizes[-1:])


def change_at_end(before: Curve, after: Curve) -> Estimate:
    """The paired change in the score at the largest size of ``after``, on the splits that both were fitted on.

    Both are scored against the labels of ``after``.
    """
    size = int(after.sizes[-1])
    old = {fit.split: fit for fit in before.responses.at(size)}
    new = {fit.split: fit for fit in after.responses.at(size)}
    splits = sorted(old.keys() & new.keys())
    return paired_change(
        after.responses.scorer, [old[split] for split in splits], [new[split] for split in splits]
    )


def paired_change(scorer: Scorer, old: Sequence[Predictions], new: Sequence[Predictions]) -> Estimate:
    """The change in the score from some fits to others, which were tested on the same rows.

    With classes, one more changed answer than was seen is never ruled out.
    """
    error = _LUCK_OF_ONE_FIT * (scorer.deviations(new) - scorer.deviations(old)).std()
    if scorer.rarest is not None:
        tested = np.unique(np.concatenate([fit.rows for fit in new]))
        error = math.hypot(error, 1 / len(tested))
    return with_interval(scorer.pooled(new) - scorer.pooled(old), error)


def with_interval(value: float, standard_error: float) -> Estimate:
    """A value with its 90% interval."""
    half = stdtrit(FREEDOM, 0.95) * standard_error
    return Estimate(float(value), float(value - half), float(value + half))


def _multiplier(base: Curve, other: Curve, apart: bool) -> Estimate:
    """How many times as many labels ``base`` needs to match ``other``. ``apart`` is as for `log_size_ratio`."""
    sign = base.metric.sign
    value = float(np.exp(log_size_ratio(base.sizes, sign * base.mean, sign * other.mean, apart)))
    resampled_base = sign * (base.mean + base.responses.deviations.T)
    resampled_other = sign * (other.mean + other.responses.deviations.T)
    log_ratios = log_size_ratio(base.sizes, resampled_base, resampled_other, apart)
    low, high = np.exp(np.quantile(log_ratios, [0.05, 0.95])).tolist()
    return Estimate(value, min(low, value), max(high, value))


def _forecast_with_change(before: Curve, other: Curve, difference: np.ndarray) -> TrendDistribution:
    """The forecast of ``before`` moved by the paired differences, since ``before`` was repeated more often."""
    # Below the sizes that it was measured at, the change is taken to do what it does at the least of them.
    means = before.mean + np.interp(before.sizes, other.sizes, difference)
    moved = Curve(before.sizes, np.clip(means, *before.metric.range), before.metric)
    known = before.evidence or before.responses.evidence
    return TrendDistribution.of(
        moved,
        replace(other.responses.evidence, have=known.have, trivial=known.trivial, earlier=known.earlier),
    )
