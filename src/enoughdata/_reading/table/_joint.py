"""A column of a table followed by that of its test set, so that the two are typed together."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from enoughdata._reading.table._grid import as_text
from enoughdata._reading.table._source import Source

_TEST_LINES = 2**40  # Added to the test set's line numbers, to tell them from the table's.


@dataclass(kw_only=True)
class JointSource(Source):
    """A table and its ``test`` set."""

    test: Source

    @classmethod
    def of(cls, train: Source, test: Source) -> "JointSource":
        return cls(
            train.path, train.options, train.unit, train.implies_point and test.implies_point, test=test
        )

    def __str__(self) -> str:
        return f"{self.path.name} and {self.test}"

    def at(self, lines: Sequence[int]) -> str:
        own = [line for line in lines if line < _TEST_LINES]
        tested = [line - _TEST_LINES for line in lines if line >= _TEST_LINES]
        places = [f"{super().at(own)} of {self.path.name}"] if own else []
        if tested:
            places.append(f"{self.test.at(tested)} of {self.test}")
        return ", and ".join(places)


def joint_lines(lines: Sequence[np.ndarray]) -> np.ndarray:
    """The line numbers of a table and of any test set, as a `JointSource` takes them."""
    return np.concatenate([part.astype(np.int64) + k * _TEST_LINES for k, part in enumerate(lines)])


def as_cells(values: pa.Array) -> pa.Array:
    """A column as text."""
    if pa.types.is_large_string(values.type):
        return values
    return pa.array(map(spelled, values.to_pylist()), pa.large_string())


def spelled(value: object) -> str:
    """A typed value as a person would write it. One gap makes floats of whole numbers, so 1.0 is ``1``."""
    if isinstance(value, float) and (value.is_integer() or np.isnan(value)):
        return "" if np.isnan(value) else str(int(value))
    return as_text(value)
