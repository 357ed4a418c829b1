"""Confidence intervals from ten blocks of the test set, for networks that are too slow to train repeatedly."""

from collections.abc import Callable

import numpy as np

INTERVALS = (
    "These networks are too dear to repeat often, so an effect is worked out on each tenth of the test set "
    "(for a fitted law, by the jackknife). Its interval covers the choice of test examples, and leaves out the "
    "luck of training."
)


def block_means(values: np.ndarray) -> np.ndarray:
    """The means of ten blocks of consecutive examples, so that neighbouring video frames stay together."""
    return np.stack([part.mean(axis=-1) for part in np.array_split(values, 10, axis=-1)], axis=-1)


def jackknife(statistic: Callable[[np.ndarray], np.ndarray], blocks: np.ndarray) -> np.ndarray:
    """Jackknife pseudo-values over the blocks, centred on the statistic of the whole test set."""
    count, total = blocks.shape[-1], blocks.sum(axis=-1)
    without = np.stack([statistic((total - blocks[..., k]) / (count - 1)) for k in range(count)], axis=-1)
    spread = (count - 1) * (without.mean(axis=-1, keepdims=True) - without)
    return np.asarray(statistic(total / count))[..., None] + spread
