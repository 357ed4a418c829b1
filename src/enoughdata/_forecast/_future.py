"""The networks' quantiles, corrected for curves unlike the published ones: dense, short or unmoving."""

import numpy as np
from scipy.special import ndtri

from enoughdata._forecast._bins import Pooled, standard_errors
from enoughdata._forecast._features import HORIZONS, see
from enoughdata._forecast._network import LEVELS, MEDIAN, Weights, future_quantiles
from enoughdata.curves._curve import Curve

# In doublings: the shortest span of sizes that the forecaster was checked on, and the shortest that shows a slope.
CHECKED_SPAN, SLOPED_SPAN = 2.0, 1.0
# The change in log loss a doubling where nothing is known of a curve, and its standard deviation.
_USUAL_SLOPE, _SLOPE_SPREAD = -0.06, 0.1
_LEAST_MOVE = 0.005  # Of the loss.
# Of published curves that never moved, 11% cut their error by 15% within 4 times the size, and 29% within 16.
_TAKE_OFF_CHANCE = 0.2


def future_log_ratios(curve: Curve, pooled: Pooled, weights: Weights) -> np.ndarray:
    """Quantiles of log(future loss / last pooled loss), of shape (horizons, levels)."""
    is_repeated = standard_errors(curve) is not None
    is_share = curve.metric.range == (0, 1)
    seen = see(pooled.sizes, pooled.loss, pooled.stderr if is_repeated else None, is_share)
    quantiles = future_quantiles(seen, weights)
    median, spread = quantiles[:, [MEDIAN]], quantiles - quantiles[:, [MEDIAN]]
    span, horizons = span_of(curve), HORIZONS[:, None]

    if span >= SLOPED_SPAN and never_moves(pooled):
        median, spread = 0 * median, _seldom_gaining(spread)
    trust = min(span / SLOPED_SPAN, 1)
    median = trust * median + (1 - trust) * _USUAL_SLOPE * horizons
    variance = max(1 - span / CHECKED_SPAN, 0) * (_SLOPE_SPREAD * horizons) ** 2
    if len(pooled.sizes) < len(curve.sizes) or trust < 1:
        # Pooling hid the noise of one size from the networks, but a later measurement will have it.
        noise = np.hypot(pooled.noise[-1], pooled.stderr[-1]) / seen.anchor
        variance = variance + np.minimum(noise * np.exp(-median / 2), 1) ** 2
    return median + np.sign(spread) * np.sqrt((trust * spread) ** 2 + variance * ndtri(LEVELS) ** 2)


def span_of(curve: Curve) -> float:
    """The doublings from the smallest size to the largest."""
    return float(np.log2(curve.sizes[-1] / curve.sizes[0]))


def never_moves(pooled: Pooled) -> bool:
    """Whether the score is imperfect, and all but the same at every size."""
    return bool(np.ptp(pooled.loss) < _LEAST_MOVE * pooled.loss[-1])


def _seldom_gaining(spread: np.ndarray) -> np.ndarray:
    """The quantiles with no gain from the level ``_TAKE_OFF_CHANCE`` up. The outer tenth stays as it is."""
    levels = np.interp(LEVELS, [0, 0.1, _TAKE_OFF_CHANCE, 0.5, 1], [0, 0.1, 0.5, 0.5, 1])
    squeezed = np.array([np.interp(levels, LEVELS, row) for row in spread])
    return squeezed + _LEAST_MOVE * ndtri(LEVELS)  # No two quantiles may be equal.
