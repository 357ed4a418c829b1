"""Intervals for networks that are too dear to train many times: from ten parts of the test set."""

from collections.abc import Callable

import numpy as np

INTERVALS = (
    "These networks are too dear to repeat often, so an effect is worked out on each tenth of the test set "
    "(for a fitted law, by the jackknife). Its interval covers the choice of test examples, and leaves out the "
    "luck of training."
)


def by_tenth(values: np.ndarray) -> np.ndarray:
    """The mean of ten runs of consecutive examples, so that neighbouring video frames stay together."""
    return np.stack([part.mean(axis=-1) for part in np.array_split(values, 10, axis=-1)], axis=-1)


def jackknife(statistic: Callable[[np.ndarray], np.ndarray], tenths: np.ndarray) -> np.ndarray:
    """Ten values whose mean is the statistic of the whole set, and whose spread is that of the jackknife."""
    count, total = tenths.shape[-1], tenths.sum(axis=-1)
    without = np.stack([statistic((total - tenths[..., k]) / (count - 1)) for k in range(count)], axis=-1)
    spread = (count - 1) * (without.mean(axis=-1, keepdims=True) - without)
    return np.asarray(statistic(total / count))[..., None] + spread
