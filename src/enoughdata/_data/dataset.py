"""The `Dataset`, and how it is made from tables and the roles of their columns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from enoughdata._curves.arguments import check_groups, check_lengths, labelled_rows, rows_where
from enoughdata._curves.splits import group_codes, time_ranks
from enoughdata._curves.targets import (
    Targets,
    as_target,
    is_time_to_event,
    plain_target,
    read_targets,
    time_to_event,
)
from enoughdata._data.origin import Origin
from enoughdata._errors import InputError, count, listing, option
from enoughdata._io.batches import ADDED_COLUMNS, REASON, was_picked
from enoughdata._io.columns import as_frame, as_strings, find_column
from enoughdata._io.marks import without_marks
from enoughdata._io.tables.frames import typed_together
from enoughdata._io.tables.source import as_marks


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


_ROLES = ("y", "groups", "time", "sample_weight", "slice_by", "event", "picked")
_MOST_UNCUT_VALUES = 12
LEFT_OUT = "left out because the target is missing."


@dataclass(frozen=True, eq=False)
class Roles:
    """Each role is the name of a column, or one value a row."""

    y: Any = None
    groups: Any = None
    time: Any = None
    sample_weight: Any = None
    slice_by: Any = None
    ignore: tuple[Any, ...] = ()
    event: Any = None
    picked: Any = None

    @property
    def named(self) -> dict[str, str]:
        """The roles that name a column."""
        return {role: name for role in _ROLES if isinstance(name := getattr(self, role), str)}


def as_names(names: str | Sequence[Any]) -> tuple[Any, ...]:
    """One column's name or several, as a tuple."""
    return (names,) if isinstance(names, str) else tuple(names)


@dataclass(frozen=True, eq=False)
class Rows:
    """A table as it was given. ``name`` is what messages call it.

    ``positions`` are its rows' places in the user's table, if a reader has left some of those out.
    """

    X: Any
    roles: Roles
    name: str
    positions: np.ndarray | None = None

    def inputs(self) -> dict[str, pd.Series]:
        """The columns, by name, that no role takes away."""
        columns = {str(key): column for key, column in as_frame(self.X).items()}
        taken = [*replace(self.roles, slice_by=None).named.values(), *map(str, self.roles.ignore)]
        taken = [find_column(name, columns, self.name) for name in taken]
        return {name: column for name, column in columns.items() if name not in (*taken, *ADDED_COLUMNS)}


@dataclass(frozen=True, eq=False)
class Tables:
    """What a reader gives. The ``test`` rows also take each role whose column they share with ``train``."""

    train: Rows
    test: Rows | None = None
    notes: list[str] = field(default_factory=list)
    origin: Origin | None = None
    exact_labels: bool = False
    no_label: Any = None
    lines: np.ndarray | None = None


@dataclass(frozen=True, eq=False)
class _Split:
    """One table's labelled rows, the others, and the columns that it lost to a role."""

    labelled: Examples
    pool: Examples
    columns: dict[str, str]
    ignored: list[str]


def make_dataset(tables: Tables, noun: str = "row", task: str | None = None) -> Dataset:
    """Take each role's column out of the inputs, and type the training and the test labels together."""
    exact = tables.exact_labels or bool(tables.origin and (tables.origin.reading or {}).get("exact_labels"))
    several = _read_targets(tables, task, exact)
    train, notes = _split(tables.train, several.parts[0]), [*tables.notes, *several.notes]
    parts, unlabelled = [train.labelled], len(train.pool)
    if tables.test is not None:
        test = _split(_with_shared_roles(tables.test, train.columns), several.parts[1])
        parts.append(_with_same_inputs(test.labelled, train.labelled, tables.test.name))
        if (picked := parts[1].picked) is not None and not picked.all():
            parts[1] = parts[1].where(~picked)
            notes.append(
                f"Left out {count(picked.sum(), f'picked test {noun}')}, which would bias the score."
            )
        unlabelled += len(test.pool)
        if is_time_to_event(parts[0].y) != is_time_to_event(parts[1].y):
            raise InputError(
                "Give the test set a time and an event a row, in the same form as the training rows."
            )
        *targets, said = typed_together(parts[0].y, parts[1].y, train.columns.get("y", "y"), exact=exact)
        parts = [replace(part, y=y) for part, y in zip(parts, targets, strict=True)]
        parts[0], left_out = kept_apart(*parts)
        notes += said + left_out
        if parts[0].slices is not None and parts[1].slices is None:
            raise InputError("To slice a separate test set, name a column that both tables have.")
    if unlabelled:
        notes.append(f"{count(unlabelled, f'{noun} was', f'{noun}s were')} {LEFT_OUT}")
        # A gap turns whole numbers into floats, and so the class 1 into 1.0.
        if all(part.y.dtype.kind == "f" and _are_integers(part.y) for part in parts):
            parts = [replace(part, y=part.y.astype(np.int64)) for part in parts]
    dataset = Dataset(parts[0], None, train.pool, train.columns, train.ignored, notes, tables.origin)
    return replace(dataset.with_parts(parts), label_names=several.names, lines=tables.lines)


def _read_targets(tables: Tables, task: str | None, exact: bool) -> Targets:
    """The training and the test targets. Lists of labels must be read together, to get the same columns."""
    given = []
    for rows in filter(None, [tables.train, tables.test]):
        y = rows.roles.y
        if isinstance(y, str):
            columns = {str(key): column for key, column in as_frame(rows.X).items()}
            y = columns[find_column(y, columns, rows.name)]
        given.append(y)
    name = str(getattr(given[0], "name", None) or "y")
    if tables.train.roles.event is not None:
        return read_targets(given, name, task, exact)
    reading = (tables.origin and tables.origin.reading) or {}
    marks = as_marks(reading.get("no_label", tables.no_label), exact)
    plain = without_marks(given, name, marks, is_quantity=task == "regression")
    targets = read_targets(plain.parts, name, task, exact)
    # Marks inside lists and mappings show only once those are read.
    unpacked = without_marks(targets.parts, name, marks, is_quantity=task == "regression")
    notes = dict.fromkeys([*plain.notes, *targets.notes, *unpacked.notes])
    return Targets(unpacked.parts, targets.names, list(notes))


def _are_integers(y: np.ndarray) -> bool:
    return bool(((y % 1 == 0) & (np.abs(y) < 2**53)).all())


def _split(rows: Rows, target: Any) -> _Split:
    """``target`` is the rows' target as it was read. The column to slice by stays an input."""
    table, roles = as_frame(rows.X), rows.roles
    keys = dict(zip(table.columns.map(str), table.columns, strict=True))
    columns = {role: find_column(name, keys, rows.name) for role, name in roles.named.items()}
    values = {
        role: table[keys[columns[role]]] if role in columns else getattr(roles, role) for role in _ROLES[1:]
    }
    ignored = [find_column(str(name), keys, rows.name) for name in roles.ignore]
    if "y" in columns and columns["y"] in (*ignored, *map(columns.get, ("groups", "time", "event"))):
        raise InputError(
            f"Column {columns['y']!r} is the target, so it cannot also be ignored, the group, the time or the event."
        )
    others = table[[keys[name] for name in dict.fromkeys([*ignored, *filter(None, [columns.get("groups")])])]]
    added = [name for name in ADDED_COLUMNS if name in keys]
    if REASON in keys and values["picked"] is None:
        values["picked"] = was_picked(as_strings(table[REASON]))
    if not_inputs := {*ignored, *added, *(name for role, name in columns.items() if role != "slice_by")}:
        table = as_frame(table.drop(columns=[keys[name] for name in not_inputs]))
    if isinstance(getattr(roles.y, "name", None), str):
        columns["y"] = roles.y.name

    y, slices, event = as_target(target), values.pop("slice_by"), values.pop("event")
    check_lengths(y, X=table, slice_by=slices, event=event, **values)
    if event is not None:
        y = time_to_event(y, event)
    known = labelled_rows(y, repr(columns["y"]) if "y" in columns else "y")
    check_groups(values["groups"], known, rows.name)
    X = table if not_inputs or hasattr(rows.X, "columns") or isinstance(rows.X, list) else rows.X
    values["picked"] = _as_marks(values["picked"], known)
    slices = None if slices is None else _slice_names(slices)
    positions = np.arange(len(y)) if rows.positions is None else rows.positions
    examples = Examples(X, table, y, **values, slices=slices, rows=positions, others=others)
    labelled = replace(examples.where(known), y=plain_target(y[known]))
    return _Split(labelled, examples.where(~known), columns, ignored)


def _as_marks(picked: Any, known: np.ndarray) -> np.ndarray | None:
    """Booleans, or None if no labelled row was picked."""
    if picked is None:
        return None
    if (
        not (marks := pd.Series(picked, dtype=object).map(lambda mark: pd.notna(mark) and mark))
        .isin([0, 1])
        .all()
    ):
        raise InputError(
            f"{option('picked')} needs True or False for each row. Mark the rows that were picked."
        )
    return marks.to_numpy(bool) if marks[known].any() else None


def _slice_names(values: Any) -> np.ndarray:
    """Each row's slice. A number or a date with many values is cut into quartiles."""
    column = pd.Series(values)
    if column.dtype.kind in "iufM" and column.nunique() > _MOST_UNCUT_VALUES:
        edges = column.quantile([0, 0.25, 0.5, 0.75, 1], interpolation="nearest").drop_duplicates().tolist()
        shown = [format(edge, "%Y-%m-%d" if column.dtype.kind == "M" else "g") for edge in edges]
        names = [f"{'over ' if k else ''}{shown[k]} to {shown[k + 1]}" for k in range(len(edges) - 1)]
        column = pd.cut(column, edges, labels=names, include_lowest=True, ordered=False) if names else column
    strings = as_strings(column)
    return np.where(strings == "", "(missing)", strings)


def _with_shared_roles(test: Rows, columns: Mapping[str, str]) -> Rows:
    present = set(as_frame(test.X).columns.map(str))
    shared: dict[str, Any] = {
        role: name for role, name in columns.items() if name in present and getattr(test.roles, role) is None
    }
    return replace(test, roles=replace(test.roles, **shared))


def _with_same_inputs(test: Examples, train: Examples, name: str) -> Examples:
    if len(absent := train.frame.columns.difference(test.frame.columns, sort=False)):
        raise InputError(
            f"The inputs {listing(absent)} are not in {name}. Give the test set the same columns."
        )
    frame = test.frame[train.frame.columns]
    others = test.all_columns().drop(columns=frame.columns)
    return replace(test, frame=frame, others=others, X=frame if hasattr(train.X, "columns") else test.X)


def kept_apart(train: Examples, test: Examples) -> tuple[Examples, list[str]]:
    """Leave out the training rows that share a group with the test set, or that do not come before it."""
    risks = {"groups": "shares no group with the training rows", "time": "comes after the training rows"}
    notes = [
        f"The test set has no {role} column, so nothing checked that it {risk}. If not, the scores are inflated."
        for role, risk in risks.items()
        if getattr(train, role) is not None and getattr(test, role) is None
    ]
    unfit = {}
    if train.groups is not None and test.groups is not None:
        groups = group_codes([*train.groups, *test.groups])
        unfit["their groups are in the test set"] = np.isin(groups[: len(train)], groups[len(train) :])
    if train.time is not None and test.time is not None:
        ranks = time_ranks(pd.concat([pd.Series(train.time), pd.Series(test.time)], ignore_index=True))
        unfit["they do not come before the test set"] = ranks[: len(train)] >= ranks[len(train) :].min()
    notes += [
        f"{out.sum():,} training rows were left out, as {why}." for why, out in unfit.items() if out.any()
    ]
    keep = ~np.any([np.zeros(len(train), bool), *unfit.values()], axis=0)
    if not keep.any():
        raise InputError(f"{' '.join(notes)} None is left. Give a test set of other groups and later times.")
    return train.where(keep), notes
