"""A user's table, checked and encoded for the tests of its columns."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from enoughdata._reading._columns import as_frame
from enoughdata._reading._identifiers import is_identifier, named_as_identifier
from enoughdata.curves._given import check_seed
from enoughdata.curves._target import as_target, plain_target
from enoughdata.dimensions._encoding import Encoded, encode, encode_target
from enoughdata.dimensions._sampling import FEWEST_ROWS, dependence_of, shuffled_rows
from enoughdata.dimensions._shuffles import Dependence


@dataclass(frozen=True, eq=False)
class Sample:
    """The rows that are tested."""

    frame: pd.DataFrame
    y: np.ndarray
    classes: bool
    encoded: Encoded
    target: np.ndarray
    dependence: Dependence
    identifiers: np.ndarray
    rng: np.random.Generator

    @property
    def can_be_judged(self) -> bool:
        """Whether there are enough rows, and the target varies."""
        return len(self.y) >= FEWEST_ROWS and bool(self.target.any())

    @property
    def row_names(self) -> np.ndarray:
        """The identifiers that are named as such, and so are surely no quantity."""
        return self.identifiers & np.array([named_as_identifier(name) for name in self.frame.columns])

    def of_rows(self, rows: np.ndarray) -> "Sample":
        """Some of the rows, encoded anew."""
        groups, time = (
            None if of is None else of[rows] for of in (self.dependence.groups, self.dependence.time)
        )
        return draw_sample(
            self.frame.iloc[rows],
            self.y[rows],
            groups=groups,
            time=time,
            task="classification" if self.classes else "regression",
            most_rows=len(rows),
            random_state=int(self.rng.integers(2**31)),
        )


def draw_sample(
    X: Any, y: Any, *, groups: Any, time: Any, task: str | None, most_rows: int, random_state: int | None
) -> Sample:
    """The rows that have a target, shuffled, and no more than ``most_rows`` of them."""
    frame, y = as_frame(X), as_target(y)
    rng = np.random.default_rng([check_seed(random_state), 2])
    rows, classes = shuffled_rows(frame, y, groups, time, task, rng)
    rows = rows[:most_rows]
    sampled, y = frame.iloc[rows], plain_target(y[rows])
    encoded = encode(sampled)
    dependence = dependence_of(rows, groups, time)
    fractional = np.zeros(frame.shape[1], bool)
    if all(
        dtype.kind == "f" for dtype in frame.dtypes
    ):  # Spares a wide table of floats a look at each column.
        fractional = (sampled.iloc[:20].to_numpy(float, na_value=0) % 1 > 0).any(axis=0)
    identifiers = np.array(
        [not fractional[c] and is_identifier(frame.iloc[:, c], kind) for c, kind in enumerate(encoded.kinds)]
    )
    return Sample(sampled, y, classes, encoded, encode_target(y, classes, rng), dependence, identifiers, rng)
