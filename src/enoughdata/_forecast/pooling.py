"""A curve with its close sizes pooled, and the noise of its scores, also where no size was repeated."""

import math
from dataclasses import dataclass

import numpy as np

from enoughdata._curves.curve import Curve
from enoughdata._forecast.distribution import FEWEST_SIZES

_BIN_WIDTH = 0.4  # In doublings. The curves that the forecaster learned from have a size every half doubling.
_TREND_REACH = 2.0  # In doublings, to either side.
_FEWEST_BINS = 5
_FEWEST_IN_TREND = 6
# One run's scatter as a share of its loss, which counts as one residual where the curve has few of its own.
_USUAL_NOISE = 0.05


@dataclass(frozen=True)
class Pooled:
    """A curve's loss, which is its distance from a perfect score, at the largest size of each bin.

    ``noise`` is the standard deviation of the score measured at one size, with ``freedom`` degrees of freedom,
    and ``stderr`` that of the bin's ``loss``. Each field has the shape (bins,).
    """

    sizes: np.ndarray
    loss: np.ndarray
    stderr: np.ndarray
    noise: np.ndarray
    freedom: np.ndarray


def pool(curve: Curve) -> Pooled:
    """Average each bin's sizes, after moving them along the local trend to the bin's largest.

    The trend is a parabola in log n through the root of the loss, whose noise is about even. Without repeats,
    the noise is the scatter about it.
    """
    doublings = np.log2(curve.sizes)
    loss = loss_of(curve)
    root = np.sqrt(loss)
    tops = _bin_tops(doublings)
    # The arrays below have a row for each bin, and a column for each size.
    inside = np.searchsorted(tops, np.arange(len(loss))) == np.arange(len(tops))[:, None]
    average = inside / inside.sum(axis=1, keepdims=True)
    offsets = doublings - doublings[tops, None]
    distances = np.abs(offsets)
    reach = np.sort(distances)[:, :_FEWEST_IN_TREND].max(axis=1).clip(_TREND_REACH)
    near = distances <= reach[:, None]

    # The parabola through the near sizes, as a linear map from their roots to its coefficients.
    scaled = offsets / (near * distances).max(axis=1, keepdims=True)
    basis = near[..., None] * scaled[..., None] ** np.arange(3)
    fit = np.linalg.pinv(basis)

    # The mean of the members, plus the parabola's rise from there to the largest of them.
    rise = [1, 0, 0] - average[:, None] @ basis
    weights = average + (rise @ fit)[:, 0]
    level = np.where(inside.sum(axis=1) == 1, loss[tops], (weights @ root).clip(0) ** 2)

    repeated = standard_errors(curve)
    if repeated is not None:
        # A repeat's scores at close sizes err together, so pooling them is not counted as a gain.
        noise = average @ repeated
        repeats = np.isfinite(curve.scores).sum(axis=1)[tops]
        return Pooled(curve.sizes[tops], level, noise, noise, (repeats - 1).clip(1))

    trend = (basis @ (fit @ root)[..., None])[..., 0]
    squares = ((near * root - trend) ** 2).sum(axis=1)
    freedom = near.sum(axis=1) - 2
    # d(loss) = 2·root·d(root), and a loss of 0 is still as unsure as the scatter around it.
    squares_of_loss = squares * (4 * level + squares / freedom)
    noise = np.sqrt((squares_of_loss + (_USUAL_NOISE * level) ** 2) / freedom)
    stderr = noise * np.linalg.norm(weights, axis=1).clip(max=1)
    return Pooled(curve.sizes[tops], level, stderr, noise, freedom + 1)


def _bin_tops(doublings: np.ndarray) -> np.ndarray:
    """The position of each bin's largest size. Bins are laid from the largest size down."""
    width = min(_BIN_WIDTH, np.ptp(doublings) / _FEWEST_BINS)
    tops = []
    top = len(doublings) - 1
    while top >= 0:
        tops.append(top)
        top = int(np.searchsorted(doublings, doublings[top] - width)) - 1
    if len(tops) < FEWEST_SIZES:
        return np.arange(len(doublings))
    return np.array(tops[::-1])


def loss_of(curve: Curve) -> np.ndarray:
    """The distance of each size's mean from the perfect score."""
    return curve.metric.sign * (perfect_score(curve) - curve.mean)


def perfect_score(curve: Curve) -> float:
    """The metric's best score. If it has no bound, the best measured score plus the curve's whole rise."""
    if math.isfinite(curve.metric.best):
        return curve.metric.best
    gains = curve.metric.sign * curve.mean
    return curve.metric.sign * float(gains.max() + (np.ptp(gains) or 1.0))


def standard_errors(curve: Curve) -> np.ndarray | None:
    """The standard error of each size's mean, or None if no size was repeated.

    A size with one repeat borrows its neighbours' spread.
    """
    counts = np.isfinite(curve.scores).sum(axis=1)
    repeated = counts > 1
    if not repeated.any():
        return None
    spread = np.nanstd(curve.scores[repeated], axis=1, ddof=1)
    return np.interp(np.log(curve.sizes), np.log(curve.sizes[repeated]), spread) / np.sqrt(counts)
