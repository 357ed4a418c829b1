"""What one curve is worth against another, in score and in labels."""

import numpy as np

from enoughdata._forecast._distribution import FEWEST_SIZES, forecast
from enoughdata._forecast._outlook import describe_curve
from enoughdata.curves._compare import compare, difference_at_end
from enoughdata.curves._curve import Curve
from enoughdata.curves._statistics import Estimate
from enoughdata.report._results import Gain


def measure_gain(before: Curve, after: Curve | None, goal: float | None = None) -> Gain | None:
    """The gain of ``after`` over ``before``, if the two share enough sizes."""
    if after is None or len(np.intersect1d(before.sizes, after.sizes)) < FEWEST_SIZES:
        return None
    # Two forecasts are comparable only if both start from the same size.
    is_whole = after.sizes[-1] == before.sizes[-1]
    comparison = compare({"before": before, "after": after})
    before, after = comparison.curves.values()
    multiplier, widest = comparison.multiplier["after"], after.sizes[-1] / after.sizes[0]
    now = describe_curve(after).now
    return Gain(
        **vars(multiplier),
        capped=multiplier.high >= widest * (1 - 1e-9),
        log_autc_difference=comparison.log_autc_difference["after"],
        sizes=after.sizes,
        scores=after.scores,
        score_before=before.mean[-1],
        score_after=after.mean[-1],
        change=difference_at_end(before, after),
        now=Estimate(now.value, now.low, now.high) if is_whole else None,
        size_for_goal=forecast(after).size_for(goal) if is_whole and goal is not None else None,
    )
