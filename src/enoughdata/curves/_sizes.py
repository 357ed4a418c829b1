"""The training sizes at which a curve is measured."""

import math
from typing import Any

import numpy as np

from enoughdata._errors import InputError
from enoughdata.curves._splits import Draw


def choose_sizes(sizes: Any, draws: list[Draw], per_class: bool) -> np.ndarray:
    """The user's sizes, checked and sorted, or else sizes that about double up to all training rows."""
    largest = min(draw.largest(per_class) for draw in draws)
    unit = "examples of the rarest class" if per_class else "rows"
    if sizes is None:
        smallest = 1 if per_class else _smallest_useful(draws, largest)
        if smallest >= largest:
            raise InputError(
                f"Only {largest:,} {unit} are left to train on beside the test set, and a curve needs more "
                f"than {smallest:,}. Add labelled rows, or choose the sizes yourself."
            )
        count = int(np.clip(math.ceil(math.log2(largest / smallest)) + 1, 7, 12))
        return np.unique(np.geomspace(smallest, largest, count).round().astype(int))
    given = np.atleast_1d(np.asarray(sizes))
    if (
        given.dtype.kind not in "iuf"
        or given.ndim != 1
        or not len(given)
        or np.any((given < 1) | (given % 1 != 0))
    ):
        raise InputError(f"sizes are whole numbers of examples, such as [50, 100, 200]; got {sizes!r}.")
    if given.max() > largest:
        raise InputError(
            f"The size {int(given.max()):,} is more than the {largest:,} {unit} that are left to train on "
            f"beside the test set. Use sizes up to {largest:,}."
        )
    return np.unique(given.astype(int))


def _smallest_useful(draws: list[Draw], largest: int) -> int:
    """20 rows, or fewer for a small table, but enough for two rows a class and for two classes."""
    smallest = int(np.clip(largest // 5, 4, 20))
    classes = draws[0].structure.classes
    if classes is None:
        return smallest
    until_second_class = max(int((classes[draw.order] != classes[draw.order[0]]).argmax()) for draw in draws)
    return max(smallest, min(2 * len(np.unique(classes)), largest // 2), until_second_class + 2)
