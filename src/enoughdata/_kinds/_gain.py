"""What one curve is worth against another, in score and in labels."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import stdtrit

from enoughdata._forecast._distribution import FEWEST_SIZES
from enoughdata._forecast._pilot import FREEDOM, PilotForecast, evidence_of, forecast_pilot
from enoughdata.curves._curve import Curve
from enoughdata.curves._pilot_curve import PilotCurve
from enoughdata.curves._pooling import Predictions, Scorer
from enoughdata.curves._statistics import Estimate, area_weights, log_size_ratio
from enoughdata.report._results import Gain


def measure_gain(before: PilotCurve, after: PilotCurve | None, goal: float | None = None) -> Gain | None:
    """The gain of ``after`` over ``before``, from the splits that they share, if those have enough sizes.

    The intervals come from a paired bootstrap of the tested rows and of the fits.
    """
    cells = before.cells & after.cells if after else set()
    if after is None or len({size for size, _ in cells}) < FEWEST_SIZES:
        return None
    base, other = before.in_cells(cells), after.in_cells(cells)
    sizes = other.sizes
    difference, deviations = other.mean - base.mean, other.deviations - base.deviations
    change = with_interval(difference[-1], deviations[-1].std())
    multiplier = _multiplier(base, other, apart=change.low > 0 or change.high < 0)
    area = area_weights(sizes, log=True)
    now = size_for_goal = None
    if sizes[-1] == before.sizes[-1]:  # Two forecasts are comparable only if both start from the same size.
        future, have = _with_change(before, other, difference), before.facts.have
        now = future.at(have)
        ahead = now.value - forecast_pilot(before, evidence_of(before)).at(have).value
        change = with_interval(ahead, np.hypot(deviations[-1].std(), (ahead - difference[-1]) / 2))
        size_for_goal = None if goal is None else future.size_for(goal)
    return Gain(
        **vars(multiplier),
        capped=multiplier.high >= sizes[-1] / sizes[0] * (1 - 1e-9),
        log_autc_difference=with_interval(area @ difference, (area @ deviations).std()),
        sizes=sizes,
        scores=other.scores,
        score_before=base.mean[-1],
        score_after=other.mean[-1],
        change=change,
        now=now,
        size_for_goal=size_for_goal,
    )


def change_at_end(before: PilotCurve, after: PilotCurve) -> Estimate:
    """The paired change in the score at the largest size of ``after``, on the splits that both were fitted on."""
    size, scorer = int(after.sizes[-1]), before.responses.scorer
    base, other = ({fit.split: fit for fit in curve.responses.at(size)} for curve in (before, after))
    old, new = ([fits[split] for split in sorted(base.keys() & other.keys())] for fits in (base, other))
    return paired_change(scorer, old, new)


def paired_change(scorer: Scorer, old: Sequence[Predictions], new: Sequence[Predictions]) -> Estimate:
    """The change in the score from some fits to others, which were tested on the same rows."""
    was, now = (scorer.row_deviations(fits) + scorer.fit_deviations(fits) for fits in (old, new))
    return with_interval(scorer.pooled(new) - scorer.pooled(old), (now - was).std())


def with_interval(value: float, standard_error: float) -> Estimate:
    """A value with its 90% interval."""
    half = stdtrit(FREEDOM, 0.95) * standard_error
    return Estimate(float(value), float(value - half), float(value + half))


def _multiplier(base: PilotCurve, other: PilotCurve, apart: bool) -> Estimate:
    sign = base.metric.sign
    value = float(np.exp(log_size_ratio(base.sizes, sign * base.mean, sign * other.mean, apart)))
    plausible = (sign * (curve.mean + curve.deviations.T) for curve in (base, other))
    ratios = log_size_ratio(base.sizes, next(plausible), next(plausible), apart)
    low, high = np.exp(np.quantile(ratios, [0.05, 0.95])).tolist()
    return Estimate(value, min(low, value), max(high, value))


def _with_change(before: PilotCurve, other: PilotCurve, difference: np.ndarray) -> PilotForecast:
    """The forecast of ``before`` moved by the paired differences, since ``before`` was repeated more often."""
    known, metric = evidence_of(before), before.metric
    # Below the sizes that it was measured at, the change is taken to do what it does at the least of them.
    means = before.mean + np.interp(before.sizes, other.sizes, difference)
    evidence = replace(evidence_of(other), have=known.have, trivial=known.trivial)
    return forecast_pilot(Curve(before.sizes, np.clip(means, *metric.range), metric), evidence)
