"""The `Dataset`, and how it is made from tables and the roles of their columns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from shlex import quote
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
from enoughdata._errors import InputError, count, listing, option, remedy
from enoughdata._io.batches import ADDED_COLUMNS, REASON, was_picked
from enoughdata._io.class_folders import splits_in, tested_split
from enoughdata._io.columns import as_frame, as_strings, find_column
from enoughdata._io.marks import without_marks
from enoughdata._io.tables.frames import typed_together
from enoughdata._io.tables.source import as_marks
from enoughdata._notes import Note

UNLABELLED = "unlabelled_left_out"  # The code of the note on rows without a target.

_ROLES = ("y", "groups", "time", "sample_weight", "slice_by", "event", "picked", "cheap", "votes")
_MOST_UNCUT_VALUES = 12  # A column to slice by with more numbers or dates is cut into quartiles.


@dataclass(frozen=True, eq=False)
class Examples:
    """Rows of a data set. ``X`` is what a model gets, and ``frame`` is the same inputs as a table.

    ``rows`` are their positions in what the user gave, and ``picked`` marks those that a model chose for labelling.
    ``others`` holds the columns that were ignored, and that of the groups. ``cheap`` has the cheap labels as they
    were given, and ``votes`` the ballots; both may have gaps. With cheap labels, examples that are copies or share a
    group have the same number in ``kin``, whether they have a trusted label or not.
    """

    X: Any
    frame: pd.DataFrame
    y: np.ndarray
    groups: Any = None
    time: Any = None
    sample_weight: Any = None
    slices: np.ndarray | None = None
    picked: np.ndarray | None = None
    cheap: np.ndarray | None = None
    votes: np.ndarray | None = None
    kin: np.ndarray | None = None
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
class Items:
    """Examples without their labels: a pool, or the training rows. Their `Kind` decodes each when it is asked for.

    Attributes
    ----------
    X, media
        As in `Examples` and `Dataset`.
    rows
        Each item's position in what the user gave.
    is_given
        Whether they are a pool that was given apart from the labelled data.
    path, is_table
        The file or folder that holds them, and whether ``rows`` are those of a table file.
    column
        That table's column of texts, or of the images' paths.
    table
        All its columns, indexed by ``rows``.
    """

    X: Any
    rows: np.ndarray
    groups: Any = None
    media: Any = None
    is_given: bool = False
    path: Path | None = None
    is_table: bool = False
    column: str | None = None
    table: pd.DataFrame | None = None
    notes: list[Note] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.rows)


@dataclass(frozen=True, eq=False, kw_only=True)
class Dataset:
    """The user's data, checked, with the training and the test rows typed together.

    Attributes
    ----------
    kind
        The name of its `Kind`, which the door fills in.
    train, test
        Without a given ``test`` set, some of the ``train`` rows are held out.
    unlabelled
        The rows of the training data that have no label.
    pool
        The examples to pick from, if the door was asked for them: those given apart, or else the unlabelled ones.
    columns
        By role, such as ``y`` or ``groups``, the column that it came from.
    ignored
        The columns that were left out.
    notes
        On every guess, and on whatever was skipped.
    media
        What ``X`` refers to, where it holds positions and not the inputs themselves; or the names of text files.
    label_names
        The names of the target's columns, if it has several and they are named.
    only_copies_are_grouped
        Whether the groups only keep copies together, so that a report should not speak of them.
    lines
        For each row of a table file, its line there, or its row in a sheet. ``train.rows`` are positions in it.
        An example that a campaign has appended has the line 0.
    added, reviewed
        Among ``train.rows``: those whose labels came with a returned batch, each with whether a model picked it; and
        those whose labels a person has looked at again.
    """

    kind: str = ""
    train: Examples
    test: Examples | None
    unlabelled: Examples
    pool: Items | None = None
    columns: dict[str, str]
    ignored: list[str]
    notes: list[Note]
    origin: Origin | None = None
    media: Any = None
    label_names: tuple[str, ...] = ()
    only_copies_are_grouped: bool = False
    lines: np.ndarray | None = None
    added: dict[int, bool] = field(default_factory=dict)
    reviewed: Sequence[int] = ()

    @property
    def parts(self) -> list[Examples]:
        """The training rows, and the test rows if there are any."""
        if self.test is None:
            return [self.train]
        return [self.train, self.test]

    @property
    def frame(self) -> pd.DataFrame:
        """The inputs of all `parts` as one table."""
        if self.test is None:
            return self.train.frame
        return pd.concat([self.train.frame, self.test.frame])

    @property
    def cheaply_labelled(self) -> Examples:
        """The rows that have a cheap label, and no trusted one."""
        if self.unlabelled.cheap is None:
            return self.unlabelled.where(np.zeros(len(self.unlabelled), bool))
        return self.unlabelled.where(pd.notna(self.unlabelled.cheap))

    def items(self, examples: Examples) -> Items:
        """Some of its examples, without their labels."""
        return Items(examples.X, examples.rows, examples.groups, self.media)

    def with_parts(self, parts: Sequence[Examples]) -> Self:
        """The data set with its `parts` replaced."""
        return replace(self, train=parts[0], test=parts[1] if len(parts) > 1 else None)

    def with_targets(self, targets: Sequence[np.ndarray]) -> Self:
        """The data set with another ``y`` for each of its `parts`."""
        return self.with_parts([replace(part, y=y) for part, y in zip(self.parts, targets, strict=True)])

    def noting(self, *notes: Note) -> Self:
        """The data set with more notes."""
        return replace(self, notes=[*self.notes, *notes])


@dataclass(frozen=True, eq=False)
class Roles:
    """Each role is the name of a column, or one value a row. ``votes`` is that only once they are gathered."""

    y: Any = None
    groups: Any = None
    time: Any = None
    sample_weight: Any = None
    slice_by: Any = None
    ignore: tuple[Any, ...] = ()
    event: Any = None
    picked: Any = None
    cheap: Any = None
    votes: Any = None

    @property
    def named(self) -> dict[str, str]:
        """The roles that name a column."""
        return {role: getattr(self, role) for role in _ROLES if isinstance(getattr(self, role), str)}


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

    def columns(self) -> dict[str, pd.Series]:
        """All its columns, by name."""
        return {str(key): column for key, column in as_frame(self.X).items()}

    def inputs(self) -> dict[str, pd.Series]:
        """The columns, by name, that no role takes away."""
        columns = self.columns()
        named = [*replace(self.roles, slice_by=None).named.values(), *map(str, self.roles.ignore)]
        taken = [find_column(name, columns, self.name) for name in named]
        return {name: column for name, column in columns.items() if name not in (*taken, *ADDED_COLUMNS)}

    def target(self) -> Any:
        """The target's values, as they were given."""
        if not isinstance(self.roles.y, str):
            return self.roles.y
        columns = self.columns()
        return columns[find_column(self.roles.y, columns, self.name)]


@dataclass(frozen=True, eq=False)
class Reading:
    """The tables that a reader found. The ``test`` rows also take each role whose column they share with ``train``.

    ``task``, ``exact_labels`` and ``no_label`` are the user's choices on how to read the labels. ``split`` is an
    ignored column of ``train`` that says which of its rows are for testing.
    """

    train: Rows
    test: Rows | None = None
    notes: list[Note] = field(default_factory=list)
    origin: Origin | None = None
    task: str | None = None
    exact_labels: bool = False
    no_label: Any = None
    lines: np.ndarray | None = None
    split: str | None = None
    added: dict[int, bool] = field(default_factory=dict)  # As in `Dataset`.


def make_dataset(reading: Reading, noun: str) -> Dataset:
    """Take each role's column out of the inputs, and type the training and the test labels together."""
    targets = targets_of(reading)
    dataset = replace(
        _dataset_of(reading.train, targets.parts[0]),
        notes=[*reading.notes, *targets.notes],
        origin=reading.origin,
        label_names=targets.names,
        lines=reading.lines,
        added=reading.added,
    )
    unlabelled = len(dataset.unlabelled)
    if reading.split is not None:
        dataset = _by_split(dataset, reading, noun)
    if reading.test is not None:
        tested = _dataset_of(_with_shared_roles(reading.test, dataset.columns), targets.parts[1])
        test = _with_same_inputs(tested.train, dataset.train, reading.test.name)
        dataset = _with_test(dataset, test, noun, reading.exact_labels)
        unlabelled += len(tested.unlabelled)
    if not unlabelled:
        return dataset
    unlabelled -= len(dataset.cheaply_labelled)

    # A gap turns whole numbers into floats, and so the class 1 into 1.0.
    if all(_are_whole_floats(part.y) for part in dataset.parts):
        dataset = dataset.with_targets([part.y.astype(np.int64) for part in dataset.parts])
    if not unlabelled:
        return dataset
    said = f"{count(unlabelled, f'{noun} was', f'{noun}s were')} left out because the target is missing."
    return dataset.noting(Note.info(UNLABELLED, said))


def _by_split(dataset: Dataset, reading: Reading, noun: str) -> Dataset:
    """Train on all labelled rows but those of the split that serves as the test set. A given test set replaces it."""
    column = str(reading.split)
    splits = splits_in(dataset.train.others[column])
    tested = tested_split(splits)
    if tested is None:
        said = f"Left out column {column!r}, which names splits but no test set with labels."
        return dataset.noting(Note.info("split_column_left_out", said))

    def part(keep: np.ndarray) -> Examples:
        examples = dataset.train.where(keep)
        return replace(examples, picked=_as_picked(examples.picked, np.ones(len(examples), bool)))

    said = f"Trained on all but the {tested} rows of column {column!r}"
    if reading.test is None:
        said += ", and tested on those"
    flag = remedy(cli=f"--ignore {quote(column)}", python=f"ignore={column!r}")
    note = Note.info("ready_splits", f"{said}; {flag} mixes the splits.")
    trained = replace(dataset, train=part(splits != tested)).noting(note)
    if reading.test is not None:
        return trained
    return _with_test(trained, part(splits == tested), noun, reading.exact_labels)


def targets_of(reading: Reading) -> Targets:
    """The training and the test targets. Lists of labels must be read together, to get the same columns."""
    given = [rows.target() for rows in (reading.train, reading.test) if rows]
    name = str(getattr(given[0], "name", None) or "y")
    if reading.train.roles.event is not None:
        return read_targets(given, name, reading.task, reading.exact_labels)
    marks = as_marks(reading.no_label, reading.exact_labels)
    is_quantity = reading.task == "regression"
    plain = without_marks(given, name, marks, is_quantity=is_quantity)
    targets = read_targets(plain.parts, name, reading.task, reading.exact_labels)
    # Marks inside lists and mappings show only once those are read.
    unpacked = without_marks(targets.parts, name, marks, is_quantity=is_quantity)
    notes = dict.fromkeys([*plain.notes, *targets.notes, *unpacked.notes])
    return Targets(unpacked.parts, targets.names, list(notes))


def _are_whole_floats(y: np.ndarray) -> bool:
    return y.dtype.kind == "f" and bool(((y % 1 == 0) & (np.abs(y) < 2**53)).all())


def _dataset_of(rows: Rows, target: Any) -> Dataset:
    """One table as a data set. ``target`` is its target as it was read. The column to slice by stays an input."""
    table = as_frame(rows.X)
    roles = rows.roles
    keys = {str(key): key for key in table.columns}
    columns = {role: find_column(name, keys, rows.name) for role, name in roles.named.items()}
    ignored = [find_column(str(name), keys, rows.name) for name in roles.ignore]
    if "y" in columns and columns["y"] in (*ignored, *map(columns.get, ("groups", "time", "event"))):
        raise InputError(
            f"Column {columns['y']!r} is the target, so it cannot also be ignored, the group, the time or the event."
        )

    if "y" in columns and columns["y"] == columns.get("cheap"):
        raise InputError(
            f"Column {columns['y']!r} is the target, which holds the trusted labels. Give {option('cheap')} another."
        )

    values = {role: getattr(roles, role) for role in _ROLES if role != "y"}
    values |= {role: table[keys[name]] for role, name in columns.items() if role != "y"}
    if REASON in keys and values["picked"] is None:
        values["picked"] = was_picked(as_strings(table[REASON]))
    others = table[[keys[name] for name in dict.fromkeys([*ignored, columns.get("groups")]) if name in keys]]
    not_inputs = {*ignored, *ADDED_COLUMNS, *(name for role, name in columns.items() if role != "slice_by")}
    dropped = [key for name, key in keys.items() if name in not_inputs]
    if dropped:
        table = as_frame(table.drop(columns=dropped))
    if isinstance(getattr(roles.y, "name", None), str):
        columns["y"] = roles.y.name

    y = as_target(target)
    slices = values.pop("slice_by")
    event = values.pop("event")
    check_lengths(y, X=table, slice_by=slices, event=event, **values)
    if event is not None:
        y = time_to_event(y, event)
    known = labelled_rows(y, repr(columns["y"]) if "y" in columns else "y")
    check_groups(values["groups"], known, rows.name)
    values["picked"] = _as_picked(values["picked"], known)
    values["cheap"] = _as_cheap_labels(values["cheap"])
    if values["votes"] is not None:
        values["votes"] = np.asarray(values["votes"], object)
    is_table = dropped or hasattr(rows.X, "columns") or isinstance(rows.X, list)
    X = table if is_table else rows.X
    positions = np.arange(len(y)) if rows.positions is None else rows.positions
    examples = Examples(X, table, y, **values, slices=_slice_names(slices), rows=positions, others=others)
    return Dataset(
        train=replace(examples.where(known), y=plain_target(y[known])),
        test=None,
        unlabelled=examples.where(~known),
        columns=columns,
        ignored=ignored,
        notes=[],
    )


def _as_picked(picked: Any, known: np.ndarray) -> np.ndarray | None:
    """Booleans, or None if no labelled row was picked."""
    if picked is None:
        return None
    marks = pd.Series(picked, dtype=object).map(lambda mark: pd.notna(mark) and mark)
    if not marks.isin([0, 1]).all():
        raise InputError(
            f"{option('picked')} needs True or False for each row. Mark the rows that were picked."
        )
    return marks.to_numpy(bool) if marks[known].any() else None


def _as_cheap_labels(given: Any) -> np.ndarray | None:
    """Objects, with None for a gap."""
    if given is None:
        return None
    labels = np.array(given, object)
    if labels.ndim != 1:
        raise InputError(f"{option('cheap')} needs one label a row, but has the shape {labels.shape}.")
    labels[as_strings(pd.Series(labels)) == ""] = None
    return labels


def _slice_names(values: Any) -> np.ndarray | None:
    """Each row's slice. A number or a date with many values is cut into quartiles."""
    if values is None:
        return None
    column = pd.Series(values)
    if column.dtype.kind in "iufM" and column.nunique() > _MOST_UNCUT_VALUES:
        edges = column.quantile([0, 0.25, 0.5, 0.75, 1], interpolation="nearest").drop_duplicates().tolist()
        shown = [format(edge, "%Y-%m-%d" if column.dtype.kind == "M" else "g") for edge in edges]
        names = [f"over {shown[k]} to {shown[k + 1]}" for k in range(len(edges) - 1)]
        if names:
            names[0] = names[0].removeprefix("over ")
            column = pd.cut(column, edges, labels=names, include_lowest=True, ordered=False)
    strings = as_strings(column)
    return np.where(strings == "", "(missing)", strings)


def _with_shared_roles(test: Rows, columns: Mapping[str, str]) -> Rows:
    present = set(as_frame(test.X).columns.map(str))
    shared: dict[str, Any] = {
        role: name for role, name in columns.items() if name in present and getattr(test.roles, role) is None
    }
    return replace(test, roles=replace(test.roles, **shared))


def _with_same_inputs(test: Examples, train: Examples, name: str) -> Examples:
    absent = train.frame.columns.difference(test.frame.columns, sort=False)
    if len(absent):
        raise InputError(
            f"The inputs {listing(absent)} are not in {name}. Give the test set the same columns."
        )
    frame = test.frame[train.frame.columns]
    others = test.all_columns().drop(columns=frame.columns)
    return replace(test, frame=frame, others=others, X=frame if hasattr(train.X, "columns") else test.X)


def _with_test(dataset: Dataset, test: Examples, noun: str, exact_labels: bool) -> Dataset:
    """The data set with a test set, whose labels are typed together with its own."""
    train = dataset.train
    if test.picked is not None and not test.picked.all():
        said = f"Left out {count(test.picked.sum(), f'picked test {noun}')}, which would bias the score."
        dataset = dataset.noting(Note.info("picked_test_left_out", said))
        test = test.where(~test.picked)
    if is_time_to_event(train.y) != is_time_to_event(test.y):
        raise InputError(
            "Give the test set a time and an event a row, in the same form as the training rows."
        )
    if train.slices is not None and test.slices is None:
        raise InputError("To slice a separate test set, name a column that both tables have.")
    *targets, notes = typed_together(train.y, test.y, dataset.columns.get("y", "y"), exact=exact_labels)
    return kept_apart(replace(dataset, test=test).with_targets(targets).noting(*notes))


def kept_apart(dataset: Dataset) -> Dataset:
    """Leave out the training rows that share a group with the test set, or that do not come before it."""
    train = dataset.train
    test = dataset.test
    if test is None:
        return dataset
    notes = []
    risks = {"groups": "shares no group with the training rows", "time": "comes after the training rows"}
    for role, risk in risks.items():
        if getattr(train, role) is not None and getattr(test, role) is None:
            said = f"The test set has no {role} column, so nothing checked that it {risk}."
            notes.append(Note.warning("test_unchecked", f"{said} If not, the scores are inflated."))

    unfit = {}
    if train.groups is not None and test.groups is not None:
        groups = group_codes([*train.groups, *test.groups])
        unfit["their groups are in the test set"] = np.isin(groups[: len(train)], groups[len(train) :])
    if train.time is not None and test.time is not None:
        ranks = time_ranks(pd.concat([pd.Series(train.time), pd.Series(test.time)], ignore_index=True))
        unfit["they do not come before the test set"] = ranks[: len(train)] >= ranks[len(train) :].min()
    keep = np.ones(len(train), bool)
    for why, is_unfit in unfit.items():
        if is_unfit.any():
            keep &= ~is_unfit
            notes.append(
                Note.info("kept_apart", f"{is_unfit.sum():,} training rows were left out, as {why}.")
            )
    if not keep.any():
        raise InputError(f"{' '.join(notes)} None is left. Give a test set of other groups and later times.")
    return replace(dataset, train=train.where(keep)).noting(*notes)
