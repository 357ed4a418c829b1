"""Areas under curves, horizontal gaps between curves, and intervals from repeats."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from enoughdata._errors import InputError


class Interval(NamedTuple):
    """The two ends of an interval."""

    low: float
    high: float


@dataclass(frozen=True)
class Estimate:
    """A value and the interval around it."""

    value: float
    low: float
    high: float

    def exceeds(self, level: float, sign: int = 1) -> bool:
        """Whether the whole interval lies above ``level``, or with a ``sign`` of -1 below it."""
        return min(sign * (self.low - level), sign * (self.high - level)) > 1e-9


def check_level(level: float) -> None:
    """Refuse a level that is no probability."""
    if not 0 < level < 1:
        raise InputError(f"An interval's level lies between 0 and 1, such as 0.9; got {level}.")


def area_weights(sizes: np.ndarray, log: bool) -> np.ndarray:
    """Weights ``w`` such that ``w @ scores`` is the area under the test curve, by the trapezoid rule.

    AUTC = ∫ score dn / (max n − min n), and log AUTC puts log n in place of n (Eqs. 23 and 24 of "The Foes of
    Neural Network's Data Efficiency Among Unnecessary Input Dimensions"). One size is its own mean.
    """
    if len(sizes) == 1:
        return np.ones(1)
    steps = np.diff(np.log10(sizes) if log else sizes)
    return (np.append(steps, 0) + np.append(0, steps)) / (2 * steps.sum())


def deviations(scores: np.ndarray) -> np.ndarray:
    """Each repeat's deviation from its size's mean, of shape (sizes, repeats).

    A missing repeat deviates by zero and the others are scaled up, so that treating the columns as a full
    sample gives each size the standard error of the repeats that it really has. A size with one repeat borrows
    the spread of the nearest with more; if none has more, there is one column.
    """
    repeats, counts = scores.shape[1], np.isfinite(scores).sum(axis=1)
    if not len(repeated := np.flatnonzero(counts > 1)):
        return np.zeros((len(scores), 1))
    source = repeated[np.abs(repeated - np.arange(len(scores))[:, None]).argmin(axis=1)]
    scale = np.sqrt(repeats * (repeats - 1) / (counts * (counts[source] - 1)))
    return np.nan_to_num(scores - np.nanmean(scores, axis=1, keepdims=True))[source] * scale[:, None]


def half_width(samples: np.ndarray, level: float) -> np.ndarray:
    """Half of Student's interval for the mean over the last axis; infinite for one sample."""
    check_level(level)
    if (count := samples.shape[-1]) < 2:
        return np.full(samples.shape[:-1], np.inf)
    return stdtrit(count - 1, (1 + level) / 2) * samples.std(axis=-1, ddof=1) / np.sqrt(count)


def log_size_ratio(sizes: np.ndarray, reference: np.ndarray, other: np.ndarray, apart: bool) -> np.ndarray:
    """log(n_reference / n_other), where each n is the size at which a curve reaches the best score of both.

    The curves rise, and have shape (..., sizes). Noise that makes one dip is smoothed away first. If they
    end clearly ``apart``, the lower is charged its last size, even where it had stopped rising before.
    """
    reference, other = _rising(reference), _rising(other)
    level = np.minimum(reference[..., -1], other[..., -1])
    level = level + apart * 1e-9 * np.abs(reference[..., -1] - other[..., -1])
    return _log_size_at(sizes, reference, level) - _log_size_at(sizes, other, level)


def _rising(curve: np.ndarray) -> np.ndarray:
    """Midway between the lowest rising curve above this one and the highest below it."""
    above = np.maximum.accumulate(curve, axis=-1)
    below = np.minimum.accumulate(curve[..., ::-1], axis=-1)[..., ::-1]
    return (above + below) / 2


def _log_size_at(sizes: np.ndarray, curve: np.ndarray, level: np.ndarray) -> np.ndarray:
    """Where a rising curve first reaches a level, interpolated in log n, and no lower than the first size."""
    start, rise = curve[..., :-1], np.diff(curve, axis=-1)
    climbed = np.clip(level[..., None] - start, 0, np.maximum(rise, 1e-300)) / np.maximum(rise, 1e-300)
    return np.log(sizes[0]) + climbed @ np.diff(np.log(sizes))
