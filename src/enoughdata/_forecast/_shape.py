"""A curve's shape, named from the differences that its noise cannot explain, and in step with its forecast."""

from typing import Literal

import numpy as np

from enoughdata._forecast._bins import FEWEST_SIZES, Pooled, pool
from enoughdata._forecast._distribution import Forecast, forecast
from enoughdata._forecast._future import SLOPED_SPAN, span_of
from enoughdata.curves._curve import Curve

Shape = Literal["improving", "levelling", "flat", "worsening", "peaking"]

_CLEAR_GAIN, _CLEAR_LOSS = 2.0, 3.5  # In standard errors. A loss is sought among all pairs of sizes.
_LEAST_CHANGE, _LARGE_CHANGE = 0.02, 0.06  # Of the distance to a perfect score.
_AHEAD = 10


def has_shape(curve: Curve) -> bool:
    """Whether the sizes are enough, and far enough apart, to show one."""
    return len(curve.sizes) >= FEWEST_SIZES and span_of(curve) >= SLOPED_SPAN


def shape_of(curve: Curve, sampling_error: float = 0.0, future: Forecast | None = None) -> Shape:
    """``levelling`` improved once, but not over its last two doublings. ``peaking`` both rises and falls.

    Where the measurements and the ``future`` would tell different stories, the latter decides: noise can hide
    a rise, and a rise can be ending. ``sampling_error`` is a standard error that all repeats share.
    """
    pooled, last = pool(curve), curve.sizes[-1]
    shape, future = _measured_shape(pooled, sampling_error), future or forecast(curve)
    gain = curve.metric.sign * (future.at(_AHEAD * last).value - future.at(last).value)
    if shape in ("flat", "levelling") and gain > _LARGE_CHANGE * pooled.loss[-1] > 0:
        return "improving"
    if shape == "improving" and gain <= _LEAST_CHANGE * pooled.loss[-1]:
        return "levelling"
    return shape


def _measured_shape(pooled: Pooled, sampling_error: float) -> Shape:
    # A few repeats may agree by luck, so no size counts as surer than the typical one.
    stderr = np.hypot(np.maximum(pooled.stderr, np.median(pooled.stderr)), sampling_error)
    change = np.triu(pooled.loss[:, None] - pooled.loss)  # From the row's size to the column's larger one.
    noise, least = np.hypot(stderr[None, :], stderr[:, None]), _LEAST_CHANGE * pooled.loss[-1] + 1e-12
    gained = change > np.maximum(_CLEAR_GAIN * noise, least)
    if (lost := -change > np.maximum(_CLEAR_LOSS * noise, 2 * least)).any():
        return (
            "worsening"
            if lost[0, -1] and not (change > np.maximum(_CLEAR_LOSS * noise, least)).any()
            else "peaking"
        )
    if not gained[:, -1].any():
        return "flat"
    recent = max(int(np.searchsorted(pooled.sizes, pooled.sizes[-1] / 4, side="right")) - 1, 0)
    return "improving" if gained[recent:, -1].any() else "levelling"
