"""A curve with its close sizes pooled, and the noise of its scores, also where no size was repeated."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri, stdtrit

from enoughdata._curves.curve import Curve, Estimate, deviations, half_width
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
    repeated = standard_errors(curve)
    loss = curve.metric.sign * (perfect_score(curve) - curve.mean)
    root = np.sqrt(loss)
    rows = []
    for members in _bins(doublings):
        top = members[-1]
        offsets = doublings - doublings[top]

        # The parabola through the nearest sizes, as a linear map from their roots to its coefficients.
        count = max(int((np.abs(offsets) <= _TREND_REACH).sum()), _FEWEST_IN_TREND)
        near = np.argsort(np.abs(offsets), kind="stable")[:count]
        inside = np.isin(near, members)
        basis = np.vander(offsets[near] / np.ptp(offsets[near]), 3, increasing=True)
        fit = np.linalg.pinv(basis)

        # The mean of the members, plus the parabola's rise from there to the largest of them.
        weights = inside / inside.sum() + (basis[0] - basis[inside].mean(axis=0)) @ fit
        level = loss[top] if len(members) == 1 else max(weights @ root[near], 0) ** 2

        residuals = root[near] - basis @ (fit @ root[near])
        freedom = len(near) - 2
        if repeated is None:
            # d(loss) = 2·root·d(root), and a loss of 0 is still as unsure as the scatter around it.
            squares = residuals @ residuals
            squares_of_loss = squares * (4 * level + squares / freedom)
            noise = math.sqrt((squares_of_loss + (_USUAL_NOISE * level) ** 2) / freedom)
            stderr = noise * min(float(np.linalg.norm(weights)), 1)
        else:  # A repeat's scores at close sizes err together, so pooling them is not counted as a gain.
            noise = stderr = repeated[members].mean()
        rows.append((curve.sizes[top], level, stderr, noise, freedom))
    return Pooled(*np.array(rows).T)


def _bins(doublings: np.ndarray) -> list[np.ndarray]:
    """The positions in each bin, from the smallest sizes up. Bins are laid from the largest size down."""
    width = min(_BIN_WIDTH, np.ptp(doublings) / _FEWEST_BINS)
    bins = []
    end = len(doublings)
    while end:
        start = int(np.searchsorted(doublings, doublings[end - 1] - width))
        bins.append(np.arange(start, end))
        end = start
    if len(bins) < FEWEST_SIZES:
        return [np.array([position]) for position in range(len(doublings))]
    return bins[::-1]


def score_now(curve: Curve, sampling_error: float = 0.0) -> Estimate:
    """The mean at the largest size, with Student's 90% interval from the repeats or else from the scatter.

    ``sampling_error`` is a standard error that all repeats share, and which their spread therefore cannot show.
    """
    value = trend = float(curve.mean[-1])
    half = half_width(deviations(curve.scores)[-1], 0.9)
    if np.isinf(half) and len(curve.sizes) >= FEWEST_SIZES:
        pooled = pool(curve)
        half = stdtrit(pooled.freedom[-1] + 1, 0.95) * pooled.noise[-1]
        trend = perfect_score(curve) - curve.metric.sign * pooled.loss[-1]
    half = np.hypot(half, ndtri(0.95) * sampling_error)
    ends = np.clip([min(value - half, trend), max(value + half, trend)], *curve.metric.range)
    return Estimate(value, *ends.tolist())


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
