"""The rows on which columns or words are tested."""

from typing import Any

import numpy as np

from enoughdata._rows import take
from enoughdata.curves._given import check_lengths, labelled_rows
from enoughdata.curves._splits import group_codes, time_ranks
from enoughdata.curves._target import plain_target
from enoughdata.curves._time_to_event import is_time_to_event
from enoughdata.curves.tasks import choose_task
from enoughdata.dimensions._shuffles import Dependence

FEWEST_ROWS = 10


def shuffled_rows(
    X: Any, y: np.ndarray, groups: Any, time: Any, task: str | None, rng: np.random.Generator
) -> tuple[np.ndarray, bool]:
    """The rows that have a target, and whether it is of classes."""
    check_lengths(y, X=X, groups=groups, time=time)
    rows = rng.permutation(np.flatnonzero(labelled_rows(y, "y")))
    return rows, not is_time_to_event(y) and choose_task(plain_target(y[rows]), task)[
        0
    ].family == "classification"


def dependence_of(rows: np.ndarray, groups: Any, time: Any) -> Dependence:
    """How some of the rows depend on each other."""
    return Dependence(
        len(rows),
        None if groups is None else group_codes(take(groups, rows)),
        None if time is None else time_ranks(take(time, rows)),
    )
