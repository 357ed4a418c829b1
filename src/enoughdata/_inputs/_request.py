"""The user's data before any kind has read it: paths from the command line, or Python objects."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from enoughdata._batches import ADDED_COLUMNS
from enoughdata._errors import InputError, listing
from enoughdata._inputs._data_sets import TARGET_NAMES, unlabelled, unpacked
from enoughdata._inputs._dataset import Origin
from enoughdata._inputs._options import AuditOptions
from enoughdata._inputs._roles import Roles, Rows, Tables
from enoughdata._reading._bundles import parquet_shards
from enoughdata._reading._names import matches
from enoughdata._reading.table import ReadOptions, Table, find_column, tidy_frames
from enoughdata._reading.table._exports import answer_column, bookkeeping, item_column, tool_of
from enoughdata._reading.table._parquet import SPLIT
from enoughdata._reading.table._read import read_together
from enoughdata._reading.table._targets import with_joint_target


@dataclass(frozen=True, eq=False)
class PythonRequest:
    """The arguments of :func:`enoughdata.audit` that say what the data is."""

    X: Any
    roles: Roles
    options: AuditOptions
    test: Any = None
    text: str | None = None
    boxes: Any = None
    pool: Any = None
    pool_groups: Any = None
    exact_labels: bool = False

    name = "X"

    def __post_init__(self) -> None:
        for name, data in (("X", self.X), ("pool", self.pool)):
            if isinstance(data, str | PathLike):
                raise InputError(
                    f"{name} is the data itself, not its path. Read {str(data)!r} first, with pandas or "
                    "enoughdata.data, or use the command line."
                )
        X, roles, test = unpacked(self.X, self.roles, self.test)
        vars(self).update(X=X, roles=roles, test=test, pool=unlabelled(self.pool))

    def tables(self, tidy_inputs: bool = False) -> Tables:
        """The data as tables. With ``tidy_inputs``, numbers and dates that came as text are read as in a file."""
        given = [Rows(self.X, self.roles, "the table")]
        if self.test is not None:
            given.append(self._test_rows())
        skip = [*self.roles.ignore, *ADDED_COLUMNS, *filter(None, [self.roles.named.get("groups")])]
        frames, targets, notes = tidy_frames(
            [rows.X for rows in given],
            [rows.roles.y for rows in given],
            inputs=tidy_inputs,
            merge=not self.exact_labels,
            skip=skip,
        )
        train, *test = (
            Rows(X, replace(rows.roles, y=y), rows.name)
            for rows, X, y in zip(given, frames, targets, strict=True)
        )
        labels = {"exact_labels": self.exact_labels, "no_label": self.options.no_label}
        return Tables(train, test[0] if test else None, notes, **labels)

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
    pool: Path | None = None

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

    def read_beside(self, other: Path | None) -> tuple[list[pd.DataFrame], list[str]]:
        """The table and perhaps another, typed together, and the notes."""
        tables, notes = self._read_together(other)
        return [table.frame for table in tables], notes

    def _read_together(self, other: Path | None) -> tuple[list[Table], list[str]]:
        tables, notes = read_together(
            [self.path, *filter(None, [other])],
            self.read_options,
            labels=TARGET_NAMES if self.roles.y is None else [self.roles.y],
            skip=[*self.roles.ignore, *ADDED_COLUMNS, *filter(None, [self.text])],
        )
        if self.options.has_own_model:
            tables = [replace(table, frame=_as_pandas_reads(table.frame)) for table in tables]
        return tables, notes

    @cached_property
    def _tables(self) -> Tables:
        roles = self.roles
        tables, notes = self._read_together(self.test)
        if roles.y is None:
            roles = replace(roles, y=_obvious_target(tables[0].frame, self.path))
            if tool_of(tables[0].frame):  # Which of an export's cells are labels depends on the target.
                tables, notes = replace(self, roles=roles)._read_together(self.test)
            notes.append(f"Column {roles.y!r} was taken for the target. Name another with --target.")
        frames = [with_joint_target(table.frame, roles.y) for table in tables]
        roles = _for_export(frames[0], roles, self.text, notes)
        test = Rows(frames[1], Roles(roles.y), self.test.name) if self.test else None
        if SPLIT in frames[0] and SPLIT not in roles.named.values() and parquet_shards(self.path):
            splits, roles = frames[0][SPLIT], replace(roles, ignore=(*roles.ignore, SPLIT))
            labelled = set(splits[frames[0][find_column(roles.y, frames[0], self.name)].notna()])
            if tested := next((name for name in ("test", "validation") if {name, "train"} <= labelled), None):
                notes.append(
                    f"Trained on all but the {tested} files{'' if test else ', and tested on those'}."
                )
                test = test or Rows(frames[0][splits == tested], Roles(roles.y), f"the {tested} files")
                frames[0] = frames[0][splits.isin(["train", "validation"]) & (splits != tested)]
        train = Rows(frames[0], roles, self.name, frames[0].index.to_numpy())
        return Tables(train, test, notes, Origin(self.name, self.reading), lines=tables[0].lines)


Request = FileRequest | PythonRequest


def _as_pandas_reads(frame: pd.DataFrame) -> pd.DataFrame:
    """Strings in place of categories, since the user's model was most likely written for ``read_csv``."""
    return frame.astype({name: frame[name].cat.categories.dtype for name in frame.select_dtypes("category")})


def _for_export(frame: pd.DataFrame, roles: Roles, text: str | None, notes: list[str]) -> Roles:
    """Leave out the columns that a labelling tool added, and keep the annotations of one item together."""
    if roles.groups is None and (item := item_column(frame)):
        roles = replace(roles, groups=item)
        notes.append("Some items have several annotations, which stay on one side of every split.")
    added = bookkeeping(frame, roles.y)
    named = [*roles.named.values(), *roles.ignore, *filter(None, [text])]
    used = {fit for name in named for fit in matches(str(name), added)}
    if unused := [name for name in added if name not in used]:
        notes.append(
            f"Left out the labelling tool's own columns, other answers and guesses: {listing(unused, most=20)}."
        )
    return replace(roles, ignore=(*roles.ignore, *unused))


def _obvious_target(frame: pd.DataFrame, path: Path) -> str:
    if answers := answer_column(frame):
        return answers
    added = bookkeeping(frame)
    named = [name for name in frame if name.casefold() in TARGET_NAMES and name not in added]
    if len(named := [name for name in named if name.casefold() != "labels"] or named) == 1:
        return named[0]
    if added and len(pair := frame.drop(columns=[*added, *ADDED_COLUMNS], errors="ignore").nunique()) == 2:
        return pair.idxmin()  # An export of items and their answers.
    raise InputError(
        f"Say which column of {path.name} to predict, as in --target {frame.columns[-1]!r}. "
        f"Its columns are {listing(frame.columns, most=20)}."
    )
