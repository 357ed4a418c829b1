"""What is audited: the inputs, the target and how rows belong together, checked and tidied."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from enoughdata._errors import InputError, listing
from enoughdata._reading._columns import as_frame, as_strings
from enoughdata._reading.table import find_column
from enoughdata.curves._given import check_lengths, labelled_rows, rows_where
from enoughdata.curves._splits import time_ranks
from enoughdata.curves._target import as_target, plain_target

FEWEST_ROWS = 20


@dataclass(frozen=True, eq=False)
class Roles:
    """Each of these is the name of a column, or one value a row."""

    y: Any
    groups: Any = None
    time: Any = None
    sample_weight: Any = None
    slice_by: Any = None
    ignore: tuple[Any, ...] = ()


@dataclass(frozen=True, eq=False)
class Subject:
    """The rows that have a target. ``X`` is ``frame``, or the array that the user gave for their own model."""

    X: Any
    frame: pd.DataFrame
    y: np.ndarray
    groups: Any
    time: Any
    sample_weight: Any
    slices: np.ndarray | None
    names: dict[str, str]
    ignored: list[str]
    unlabelled: int

    def where(self, keep: np.ndarray) -> "Subject":
        """Some of the rows."""
        by_row = ("X", "frame", "y", "groups", "time", "sample_weight", "slices")
        return replace(self, **{name: rows_where(getattr(self, name), keep) for name in by_row})


def make_subject(X: Any, roles: Roles, source: str) -> Subject:
    """Take each role's column out of the table. The column to slice by stays an input."""
    table = as_frame(X)
    labels = dict(zip(table.columns.map(str), table.columns, strict=True))
    values, names = {}, {}
    for role in ("y", "groups", "time", "sample_weight", "slice_by"):
        values[role] = given = getattr(roles, role)
        if isinstance(given, str):
            names[role] = find_column(given, labels, source)
            values[role] = table[labels[names[role]]]
    ignored = [find_column(str(name), labels, source) for name in roles.ignore]
    if (target := names.get("y")) is not None and target in (
        *ignored,
        names.get("groups"),
        names.get("time"),
    ):
        raise InputError(
            f"Column {target!r} is the target, so it cannot also be ignored, the group or the time."
        )
    if not_inputs := {*ignored, *(name for role, name in names.items() if role != "slice_by")}:
        table = as_frame(table.drop(columns=[labels[name] for name in not_inputs]))
    if isinstance(getattr(roles.y, "name", None), str):
        names["y"] = roles.y.name

    y, slices = as_target(values.pop("y")), values.pop("slice_by")
    check_lengths(y, X=table, slice_by=slices, **values)
    known = labelled_rows(y, repr(names["y"]) if "y" in names else "y")
    slices = None if slices is None else _slice_names(pd.Series(slices))
    X = table if not_inputs or hasattr(X, "columns") or isinstance(X, list) else X
    subject = Subject(
        X, table, y, **values, slices=slices, names=names, ignored=ignored, unlabelled=int((~known).sum())
    )
    return replace(subject.where(known), y=plain_target(y[known]))


def _slice_names(column: pd.Series) -> np.ndarray:
    """Each row's slice. A number or a date with many values is cut into quartiles."""
    if column.dtype.kind in "iufM" and column.nunique() > 12:
        edges = column.quantile([0, 0.25, 0.5, 0.75, 1], interpolation="nearest").drop_duplicates().tolist()
        shown = [format(edge, "%Y-%m-%d" if column.dtype.kind == "M" else "g") for edge in edges]
        names = [f"{'over ' * bool(k)}{shown[k]} to {shown[k + 1]}" for k in range(len(edges) - 1)]
        column = pd.cut(column, edges, labels=names, include_lowest=True, ordered=False) if names else column
    strings = as_strings(column)
    return np.where(strings == "", "(missing)", strings)


def make_test(test: Any, subject: Subject, roles: Roles, source: str) -> Subject:
    """The test set, given as ``(X, y)`` or, where the target is named, as a table with the same columns."""
    paired = isinstance(test, tuple)
    if (paired and len(test) not in (2, 3)) or not (paired or isinstance(roles.y, str)):
        raise InputError("test is a pair (X, y) of inputs and their targets.")
    X = test[0] if paired else test
    columns = set(as_frame(X).columns.map(str))
    named: dict[str, Any] = {
        role: name for role, name in subject.names.items() if name in columns and role != "y"
    }
    if paired and len(test) == 3:
        named["sample_weight"] = test[2]
    held_out = make_subject(X, Roles(test[1] if paired else subject.names["y"], **named), source)
    wanted, found = subject.frame.columns, held_out.frame.columns
    if len(absent := wanted.difference(found, sort=False)):
        raise InputError(
            f"The inputs {listing(absent)} are not in {source}. Give the test set the same columns."
        )
    frame = held_out.frame[wanted]
    return replace(held_out, frame=frame, X=frame if hasattr(subject.X, "columns") else held_out.X)


def keep_apart(subject: Subject, test: Subject) -> tuple[Subject, list[str]]:
    """Leave out the training rows that share a group with the test set, or that do not come before it."""
    keep = np.ones(len(subject.y), bool)
    risks = {"groups": "shares no group with the training rows", "time": "comes after the training rows"}
    notes = [
        f"The test set has no {role} column, so nothing checked that it {risk}. If not, the scores are inflated."
        for role, risk in risks.items()
        if getattr(subject, role) is not None and getattr(test, role) is None
    ]
    if subject.groups is not None and test.groups is not None:
        groups = pd.Series(subject.groups)
        shared = (groups.isin(pd.Series(test.groups).dropna()) & groups.notna()).to_numpy()
        notes += [
            f"{shared.sum():,} training rows were left out, as their groups are in the test set."
        ] * bool(shared.any())
        keep &= ~shared
    if subject.time is not None and test.time is not None:
        ranks = time_ranks(pd.concat([pd.Series(subject.time), pd.Series(test.time)], ignore_index=True))
        late = ranks[: len(keep)] >= ranks[len(keep) :].min()
        notes += [
            f"{late.sum():,} training rows were left out, as they do not come before the test set."
        ] * bool(late.any())
        keep &= ~late
    if not keep.any():
        raise InputError(f"{' '.join(notes)} None is left. Give a test set of other groups and later times.")
    return subject.where(keep), notes


def check_size(subject: Subject, noun: str) -> None:
    """Refuse data on which no curve would mean anything."""
    if (rows := len(subject.y)) < FEWEST_ROWS:
        raise InputError(
            f"An audit needs at least {FEWEST_ROWS} labelled {noun}s, "
            f"and there {'is 1' if rows == 1 else f'are {rows}'}. Label {FEWEST_ROWS - rows} more, or better a hundred."
        )
