"""What is audited: the inputs, the target, and how rows belong together."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from enoughdata._inputs._origin import Origin
from enoughdata.curves._given import rows_where


@dataclass(frozen=True, eq=False)
class Examples:
    """Rows of a data set. ``X`` is what a model gets, and ``frame`` is the same inputs as a table.

    ``rows`` are their positions in what the user gave, and ``picked`` marks those that a model chose for labelling.
    ``others`` holds the columns that were ignored, and that of the groups.
    """

    X: Any
    frame: pd.DataFrame
    y: np.ndarray
    groups: Any = None
    time: Any = None
    sample_weight: Any = None
    slices: np.ndarray | None = None
    picked: np.ndarray | None = None
    rows: np.ndarray = field(kw_only=True)
    others: pd.DataFrame = field(kw_only=True)

    def __len__(self) -> int:
        return len(self.y)

    def all_columns(self) -> pd.DataFrame:
        """The inputs and the ``others`` as one new table."""
        others = self.others.drop(columns=self.frame.columns, errors="ignore")
        return pd.concat([self.frame.reset_index(drop=True), others.reset_index(drop=True)], axis=1)

    def where(self, keep: np.ndarray) -> Self:
        """The rows for which ``keep`` is true."""
        return replace(self, **{name: rows_where(values, keep) for name, values in vars(self).items()})


@dataclass(frozen=True, eq=False)
class Dataset:
    """The user's data, checked, with the training and the test rows typed together.

    Attributes
    ----------
    train, test
        Without a given ``test`` set, some of the ``train`` rows are held out.
    pool
        The rows that have no label. Their ``X`` is as it was given, whatever the kind.
    columns
        By role, such as ``y`` or ``groups``, the column that it came from.
    ignored
        The columns that were left out.
    notes
        Sentences that tell of every guess and of whatever was skipped.
    media
        What ``X`` refers to, where it holds positions and not the inputs themselves; or the names of text files.
    label_names
        The names of the target's columns, if it has several and they are named.
    only_copies_are_grouped
        Whether the groups only keep copies together, so that a report should not speak of them.
    lines
        For each row of a table file, its line there, or its row in a sheet. ``train.rows`` are positions in it.
    """

    train: Examples
    test: Examples | None
    pool: Examples
    columns: dict[str, str]
    ignored: list[str]
    notes: list[str]
    origin: Origin | None = None
    media: Any = None
    label_names: tuple[str, ...] = ()
    only_copies_are_grouped: bool = False
    lines: np.ndarray | None = None

    @property
    def parts(self) -> list[Examples]:
        """The training rows, and the test rows if there are any."""
        return [self.train] if self.test is None else [self.train, self.test]

    @property
    def frame(self) -> pd.DataFrame:
        """The inputs of all `parts` as one table."""
        return self.train.frame if self.test is None else pd.concat([self.train.frame, self.test.frame])

    def with_parts(self, parts: list[Examples]) -> Self:
        """The data set with its `parts` replaced."""
        return replace(self, train=parts[0], test=parts[1] if len(parts) > 1 else None)

    def noting(self, *notes: str) -> Self:
        """The data set with more notes."""
        return replace(self, notes=[*self.notes, *notes])
