"""What one curve is worth against another, in labels."""

from dataclasses import asdict
from typing import Any

import numpy as np

from enoughdata._forecast._distribution import FEWEST_SIZES, forecast
from enoughdata.curves._compare import compare
from enoughdata.curves._curve import Curve


def gain(before: Curve, after: Curve | None, goal: float | None) -> dict[str, Any] | None:
    """The data multiplier of ``after`` over ``before``, with what else a report says of it."""
    if after is None or len(np.intersect1d(before.sizes, after.sizes)) < FEWEST_SIZES:
        return None
    # Two forecasts are comparable only if both start from the same size.
    goal = goal if after.sizes[-1] == before.sizes[-1] else None
    comparison = compare({"before": before, "after": after})
    before, after = comparison.curves.values()
    multiplier, widest = comparison.multiplier["after"], after.sizes[-1] / after.sizes[0]
    return asdict(multiplier) | {
        "capped": multiplier.high >= widest * (1 - 1e-9),
        "log_autc_difference": asdict(comparison.log_autc_difference["after"]),
        "sizes": after.sizes,
        "scores": after.scores,
        "score_before": before.mean[-1],
        "score_after": after.mean[-1],
        "size_for_goal": None if goal is None else asdict(forecast(after).size_for(goal)),
    }
