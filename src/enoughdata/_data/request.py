"""The user's data before it is read: paths from the command line, or Python objects."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from enoughdata._arrays import is_lazy, on_host
from enoughdata._data.dataset import Roles, Rows, Tables
from enoughdata._data.options import AuditOptions
from enoughdata._data.origin import Origin
from enoughdata._errors import InputError, listing
from enoughdata._io.batches import ADDED_COLUMNS
from enoughdata._io.columns import find_column, matches
from enoughdata._io.folders import parquet_shards
from enoughdata._io.formats.exports import answer_column, bookkeeping, item_column, tool_of
from enoughdata._io.formats.parquet import SPLIT
from enoughdata._io.tables.files import Table, read_together
from enoughdata._io.tables.frames import tidy_frames, with_joint_target
from enoughdata._io.tables.source import ReadOptions

TARGET_NAMES = ("target", "label", "labels", "class", "y")


def unpacked(X: Any, roles: Roles, test: Any) -> tuple[Any, Roles, Any]:
    """The inputs, their roles and the test set. Anything but such a data set stays as it is."""
    if isinstance(X, dict) and X and all(map(_is_hugging_face, X.values())):
        if "train" not in X:
            raise InputError(f"X has the splits {listing(X)}, and none called 'train'. Give one of them.")
        if test is None:
            held_out = (X[name] for name in ("test", "validation") if name in X)
            test = next((split for split in held_out if not _hides_labels(split, roles.y)), None)
        X = X["train"]
    on_cpu = {role: on_host(values) for role, values in vars(roles).items()}
    inputs, own = _unpacked(on_host(X) if hasattr(X, "shape") else X, Roles(**on_cpu))
    if isinstance(test, tuple):
        test = tuple(on_host(part) if hasattr(part, "shape") else part for part in test)
    if own.y is None:
        raise InputError("There are no targets. Give y, or a data set whose items are (input, label) pairs.")
    if not isinstance(test, tuple) and (_is_hugging_face(test) or _has_pairs(test)):
        held, its = _unpacked(test, Roles(roles.y if isinstance(roles.y, str) else None))
        test = held if isinstance(its.y, str) else (held, its.y)
    return inputs, own, test


def unlabelled(pool: Any) -> Any:
    """The inputs of a pool."""
    return _unpacked(pool, Roles(()))[0] if _is_hugging_face(pool) else pool


def _is_hugging_face(X: Any) -> bool:
    return hasattr(X, "features") and hasattr(X, "column_names") and hasattr(X, "__len__")


def _hides_labels(split: Any, target: Any) -> bool:
    """Whether every label is -1, as in the test split of a public benchmark."""
    names = [target] if isinstance(target, str) else TARGET_NAMES
    columns = [fit for name in names for fit in matches(name, split.column_names)]
    return len(columns) == 1 and all(label in (-1, None) for label in split.with_format(None)[columns[0]])


def _has_pairs(X: Any) -> bool:
    return (
        is_lazy(X)
        and hasattr(X, "__len__")
        and not isinstance(X, dict | str)
        and len(X) > 0
        and isinstance(X[0], tuple)
    )


def _unpacked(X: Any, roles: Roles) -> tuple[Any, Roles]:
    if _is_hugging_face(X):
        return _from_hugging_face(X.with_format(None), roles)
    if not _has_pairs(X):
        return X, roles
    if np.ndim(on_host(X[0][0])) > 1:  # Images, which stay unread until they are needed.
        y = roles.y if roles.y is not None else [on_host(X[row][1]) for row in range(len(X))]
        return X, replace(roles, y=np.asarray(y) if roles.y is None else y)
    inputs, labels = zip(*(map(on_host, X[row][:2]) for row in range(len(X))), strict=True)
    roles = replace(roles, y=np.asarray(labels)) if roles.y is None else roles
    return list(inputs) if isinstance(inputs[0], str) else np.stack(inputs), roles


def _from_hugging_face(data: Any, roles: Roles) -> tuple[Any, Roles]:
    images = [name for name, feature in data.features.items() if type(feature).__name__ == "Image"]
    frame = (
        pd.DataFrame(index=range(len(data)))
        if images == data.column_names
        else data.remove_columns(images).to_pandas()
    )
    for name in frame:
        if classes := getattr(data.features[name], "names", None):
            frame[name] = frame[name].map(dict(enumerate(classes)))  # -1 stands for no label.
    if roles.y is None:
        if len(usual := [name for name in frame if name.casefold() in TARGET_NAMES]) != 1:
            raise InputError(
                f"Say which column to predict, with y=. The data set has {listing(data.column_names)}."
            )
        roles = replace(roles, y=usual[0])
    ignored = set(map(str, roles.ignore))
    if not (used := [name for name in images if name not in ignored]):
        return frame, replace(roles, ignore=tuple(name for name in roles.ignore if name not in images))
    if len(used) > 1:
        raise InputError(f"The columns {listing(used)} all hold images. Leave all but one out, with ignore=.")
    values = {role: frame[find_column(name, frame, "the data set")] for role, name in roles.named.items()}
    return data[used[0]], replace(roles, ignore=(), **values)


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
