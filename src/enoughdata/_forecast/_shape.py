"""A curve's shape, named from the differences that its noise cannot explain."""

from typing import Literal

import numpy as np

from enoughdata._forecast._distribution import standard_errors
from enoughdata.curves._curve import Curve

Shape = Literal["improving", "levelling", "flat", "worsening", "peaking"]

_CLEAR_GAIN, _CLEAR_LOSS = 2.0, 3.5  # In standard errors. A loss is sought among all pairs of sizes.
_LEAST_CHANGE, _MOST_NOISE = 0.02, 0.06  # Of the distance to a perfect score.


def shape_of(curve: Curve, sampling_error: float = 0.0) -> Shape:
    """``levelling`` improved once, but not over its last two doublings. ``peaking`` both rises and falls.

    ``sampling_error`` is a standard error that all repeats share, and which their spread therefore cannot show.
    """
    gain, stderr = curve.metric.sign * curve.mean, standard_errors(curve)
    gaps = (
        np.abs(curve.metric.best - curve.mean)
        if np.isfinite(curve.metric.best)
        else np.full(len(gain), np.ptp(gain))
    )
    if stderr is None:  # The smallest bends of the curve show its noise; large ones are its shape.
        stderr = np.minimum(np.quantile(np.abs(np.diff(gain, 2)), 0.3), _MOST_NOISE * gaps)
    stderr, distance = np.hypot(stderr, sampling_error), gaps[-1]
    change = np.triu(gain[None, :] - gain[:, None])  # From the row's size to the column's larger one.
    noise, least = np.hypot(stderr[None, :], stderr[:, None]), _LEAST_CHANGE * distance + 1e-12
    gained = change > np.maximum(_CLEAR_GAIN * noise, least)
    if (lost := -change > np.maximum(_CLEAR_LOSS * noise, 2 * least)).any():
        return (
            "worsening"
            if lost[0, -1] and not (change > np.maximum(_CLEAR_LOSS * noise, least)).any()
            else "peaking"
        )
    if not gained[:, -1].any():
        return "flat"
    recent = max(int(np.searchsorted(curve.sizes, curve.sizes[-1] / 4, side="right")) - 1, 0)
    return "improving" if gained[recent:, -1].any() else "levelling"
