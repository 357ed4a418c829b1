"""The user's data before any kind has read it: paths from the command line, or Python objects."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from enoughdata._errors import InputError, listing
from enoughdata._inputs._dataset import Origin
from enoughdata._inputs._options import AuditOptions
from enoughdata._inputs._roles import Roles, Rows, Tables
from enoughdata._reading.table import ReadOptions, read_tables, tidy_frames
from enoughdata._reading.table._targets import with_joint_target

_TARGET_NAMES = ("target", "label", "labels", "class", "y")


@dataclass(frozen=True, eq=False)
class PythonRequest:
    """The arguments of :func:`enoughdata.audit` that say what the data is."""

    X: Any
    roles: Roles
    options: AuditOptions
    test: Any = None
    text: str | None = None
    boxes: Any = None

    name = "X"

    def __post_init__(self) -> None:
        if isinstance(self.X, str | PathLike):
            raise InputError(
                f"X is the data itself, not its path. Read {str(self.X)!r} first, with pandas or "
                "enoughdata.data, or use the command line."
            )

    def tables(self, tidy_inputs: bool = False) -> Tables:
        """The data as tables. With ``tidy_inputs``, numbers and dates that came as text are read as in a file."""
        given = [Rows(self.X, self.roles, "the table")]
        if self.test is not None:
            given.append(self._test_rows())
        skip = [*self.roles.ignore, *filter(None, [self.roles.named.get("groups")])]
        frames, targets, notes = tidy_frames(
            [rows.X for rows in given], [rows.roles.y for rows in given], inputs=tidy_inputs, skip=skip
        )
        train, *test = (
            Rows(X, replace(rows.roles, y=y), rows.name)
            for rows, X, y in zip(given, frames, targets, strict=True)
        )
        return Tables(train, test[0] if test else None, notes)

    def _test_rows(self) -> Rows:
        if isinstance(self.test, tuple) and len(self.test) in (2, 3):
            X, y, weight = (*self.test, None)[:3]
            return Rows(X, Roles(y, sample_weight=weight), "the test set")
        if isinstance(self.test, tuple) or not isinstance(self.roles.y, str):
            raise InputError("test is a pair (X, y) of inputs and their targets.")
        return Rows(self.test, Roles(self.roles.y), "the test set")


@dataclass(frozen=True, eq=False)
class FileRequest:
    """The command's arguments that say what the data is. ``roles`` may leave the target unnamed.

    ``reading`` holds the flags for reading a file that were given. ``boxes`` is a path, or False for none.
    """

    path: Path
    roles: Roles
    options: AuditOptions
    reading: dict[str, Any] = field(default_factory=dict)
    test: Path | None = None
    text: str | None = None
    image_column: str | None = None
    boxes: Any = None

    def __post_init__(self) -> None:
        if self.text is not None and self.image_column is not None:
            raise InputError("An audit is of texts or of images. Give --text or --image-column, not both.")

    @property
    def name(self) -> str:
        """What messages call the data."""
        return self.path.name

    @property
    def read_options(self) -> ReadOptions:
        """``reading``, checked."""
        return ReadOptions(**self.reading)

    def tables(self, tidy_inputs: bool = False) -> Tables:
        """The files as tables, read once however many kinds look at them. A file's inputs are always tidy."""
        return self._tables

    @cached_property
    def _tables(self) -> Tables:
        paths, roles = [self.path, *filter(None, [self.test])], self.roles
        frames, notes = read_tables(
            paths,
            self.read_options,
            labels=_TARGET_NAMES if roles.y is None else [roles.y],
            skip=[*roles.ignore, *filter(None, [self.text])],
        )
        if self.options.has_own_model:
            frames = list(map(_as_pandas_reads, frames))
        if roles.y is None:
            roles = replace(roles, y=_obvious_target(frames[0], self.path))
            notes.append(f"Column {roles.y!r} was taken for the target. Name another with --target.")
        frames = [with_joint_target(frame, roles.y) for frame in frames]
        test = Rows(frames[1], Roles(roles.y), self.test.name) if self.test else None
        return Tables(Rows(frames[0], roles, self.name), test, notes, Origin(self.name, self.reading))


Request = FileRequest | PythonRequest


def _as_pandas_reads(frame: pd.DataFrame) -> pd.DataFrame:
    """Strings in place of categories, since the user's model was most likely written for ``read_csv``."""
    return frame.astype({name: frame[name].cat.categories.dtype for name in frame.select_dtypes("category")})


def _obvious_target(frame: pd.DataFrame, path: Path) -> str:
    named = [name for name in frame if name.casefold() in _TARGET_NAMES]
    if len(named := [name for name in named if name.casefold() != "labels"] or named) == 1:
        return named[0]
    raise InputError(
        f"Say which column of {path.name} to predict, as in --target {frame.columns[-1]!r}. "
        f"Its columns are {listing(frame.columns, most=20)}."
    )
