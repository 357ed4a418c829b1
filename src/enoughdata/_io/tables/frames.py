"""Data frames, whose text columns are read as a file's would be.

One ``?`` or ``<5`` makes pandas and Polars load a column of numbers as text.
"""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from enoughdata._errors import InputError
from enoughdata._io.columns import as_frame, find_column, is_numeric, matches, spelled_like
from enoughdata._io.tables.grid import spelled
from enoughdata._io.tables.source import AUTOMATIC, JointSource, Source, joint_lines
from enoughdata._io.tables.types import (
    Ambiguity,
    Conventions,
    Values,
    convert,
    read_words,
    warn_of_infinities,
    with_vectors_spread,
)
from enoughdata._io.tables.values import Column
from enoughdata._notes import Note

_FLAGS = {"true": 1, "yes": 1, "false": 0, "no": 0}


def tidy_frames(
    tables: Sequence[Any],
    targets: Sequence[Any],
    *,
    inputs: bool = True,
    merge: bool = True,
    skip: Collection[Any] = (),
) -> tuple[list[Any], list[Any], list[Note]]:
    """A table and any test set as their files would have given them, their targets, and a note on every change.

    Each target is a column's name, or one value a row. With ``inputs``, the columns that hold numbers or dates as text
    are converted, except those in ``skip``. With ``merge``, so are the targets, and spellings of one class are merged.
    What needs no change is returned as it came.
    """
    train, test = (Source(Path(name), AUTOMATIC, unit="position") for name in ("the frame", "the test set"))
    sources = [train, test][: len(tables)]
    both = JointSource.of(train, test) if len(tables) > 1 else train.silent()
    tables = [tables[0], *(_named_like(X, tables[0]) for X in tables[1:])]
    targets = list(targets)

    if inputs:
        unused = [*skip, *(y for y in targets if isinstance(y, str))]
        tables = [_with_vectors_spread(X, unused) for X in tables]
        tables = _with_typed_inputs(tables, unused, sources, both)
    if merge:
        for index, source in enumerate(sources):
            if isinstance(targets[index], str):
                tables[index] = _with_typed_target(tables[index], targets[index], source)
            else:
                targets[index] = _typed_target(targets[index], source)

    notes = [*both.warnings, *train.warnings, *both.notes, *train.notes]
    notes += [note.reworded(f"Test set: {note}") for note in (*test.warnings, *test.notes)]
    return tables, targets, notes


def typed_together(
    train: np.ndarray, test: np.ndarray, name: str, *, exact: bool = False
) -> tuple[np.ndarray, np.ndarray, list[Note]]:
    """Training and test labels in one type and one spelling, and notes on the spellings that were merged."""
    if "U" not in (train.dtype.kind, test.dtype.kind):
        common = np.result_type(train, test)
        return train.astype(common, copy=False), test.astype(common, copy=False), []
    if train.ndim > 1 or test.ndim > 1:
        return train, test, []
    if train.dtype.kind == test.dtype.kind and (exact or np.isin(test, train).all()):
        return train, test, []
    cells = _as_cells([pd.Series(train), pd.Series(test)])
    if cells is None:
        return train, test, []
    source = Source(Path("the labels"), AUTOMATIC)
    classes = read_words(Column.of(name, cells, np.arange(len(cells)), source), is_label=True)
    as_given = cells.to_numpy(zero_copy_only=False)
    labels = np.where(pd.isna(classes), as_given, np.asarray(classes, object)).astype(str)
    return labels[: len(train)], labels[len(train) :], source.notes


def with_joint_target(frame: pd.DataFrame, target: str) -> pd.DataFrame:
    """If ``target`` lists columns as ``a,b,c``, one column of that name takes their place. Its cells are mappings."""
    if "," not in target or matches(target, frame.columns):
        return frame
    listed = (find_column(name.strip(), frame.columns, "the table") for name in target.split(","))
    names = list(dict.fromkeys(listed))
    numbers = frame[names].apply(_as_flags_or_numbers)
    cells = pd.Series(numbers.to_dict("records"), frame.index, object).where(numbers.notna().all(axis=1))
    return frame.drop(columns=names).assign(**{target: cells})


def _as_flags_or_numbers(column: pd.Series) -> pd.Series:
    if is_numeric(column.dtype):
        return column
    flags = column.astype(object).str.lower().map(_FLAGS)
    if flags.count() < column.count():
        other = str(column[column.notna() & flags.isna()].iloc[0])
        raise InputError(
            f"Each of several target columns holds numbers, or yes and no, but {column.name!r} has {other!r}. "
            "Audit that one by itself."
        )
    return flags


def _columns(X: Any) -> dict[str, pd.Series]:
    """A frame's columns by their names as strings. Anything else has none."""
    if not hasattr(X, "columns"):
        return {}
    return {str(key): column for key, column in as_frame(X).items()}


def _with_columns(X: Any, changed: dict[Any, Values]) -> Any:
    """A frame in which some columns are replaced. ``X`` itself is not modified."""
    if not changed:
        return X
    frame = as_frame(X).copy(deep=False)
    for key, values in changed.items():
        frame[key] = values
    return frame


def _named_like(X: Any, other: Any) -> Any:
    """A frame with its columns spelled as those of ``other``."""
    names = list(_columns(X))
    spellings = zip(names, spelled_like(names, list(_columns(other))), strict=True)
    if changes := {old: new for old, new in spellings if old != new}:
        return as_frame(X).rename(columns=changes)
    return X


def _with_vectors_spread(X: Any, skip: Collection[Any]) -> Any:
    if not hasattr(X, "columns"):
        return X
    frame = as_frame(X)
    spread = with_vectors_spread(frame, skip)
    return X if spread is frame else spread


def _with_typed_inputs(
    tables: list[Any], unused: Collection[Any], sources: list[Source], both: Source
) -> list[Any]:
    """The tables with their input columns converted alike."""
    columns = [_columns(X) for X in tables]
    left_alone = {fit for name in unused for fit in matches(str(name), columns[0])}
    names = [name for name in columns[0] if name not in left_alone]
    typed = _typed_inputs({name: [own[name] for own in columns if name in own] for name in names}, both)

    changed = []
    for index, (own, source) in enumerate(zip(columns, sources, strict=True)):
        for name in names:
            if name in own and own[name].dtype.kind == "f":
                numbers = own[name].to_numpy(float, na_value=np.nan)
                warn_of_infinities(name, numbers, np.arange(len(numbers)), source)
        changes = {own[name].name: parts[index] for name, parts in typed.items() if name in own}
        changed.append(_with_columns(tables[index], changes))
    return changed


def _typed_inputs(columns: dict[str, list[pd.Series]], source: Source) -> dict[str, list[Values]]:
    """The new values, in the table and in any test set, of each column whose type should change."""
    untyped = {name: _as_cells(parts) for name, parts in columns.items() if _is_untyped(parts)}
    waiting = {name: cells for name, cells in untyped.items() if cells is not None}
    conventions = Conventions()
    typed = {}
    for is_second_pass in (False, True):
        conventions.is_complete = is_second_pass
        for name, cells in list(waiting.items()):
            parts = columns[name]
            lines = joint_lines([np.arange(len(part)) for part in parts])
            trial = source.silent()
            try:
                values = convert(name, cells, lines, trial, conventions, is_label=False)
            except Ambiguity as ambiguity:
                if is_second_pass:
                    _warn_of_ambiguity(ambiguity, source)
                continue
            del waiting[name]
            source.warnings += trial.warnings
            if not isinstance(values, pd.Categorical):
                kind = "dates" if values.dtype.kind == "M" else "numbers"
                source.note("text_converted", f"Read the text as {kind} in", name)
                source.take_notes(trial)
            elif all(map(_holds_text, parts)):
                continue
            typed[name] = np.split(np.asarray(values), [len(parts[0])])
    return typed


def _is_untyped(parts: list[pd.Series]) -> bool:
    """Whether a column has text, or dates in one table only. A categorical is left, as somebody chose that type."""
    if any(isinstance(part.dtype, pd.CategoricalDtype) for part in parts):
        return False
    is_partly_dates = len({part.dtype.kind == "M" for part in parts}) > 1
    return is_partly_dates or any(map(_holds_text, parts))


def _with_typed_target(X: Any, target: str, source: Source) -> Any:
    columns = _columns(X)
    fits = matches(target, columns)
    if len(fits) != 1:
        return X
    column = columns[fits[0]]
    labels = _typed_labels(fits[0], column, source)
    if labels is None:
        return X
    return _with_columns(X, {column.name: labels})


def _typed_target(y: Any, source: Source) -> Any:
    """A target that is given apart from the table. Only one with a single value a row is converted."""
    has_fields = isinstance(y, np.ndarray) and y.dtype.names is not None
    if isinstance(y, list | tuple):
        column = pd.Series(y, dtype=object)
    elif len(getattr(y, "shape", ())) != 1 or has_fields:
        return y
    elif hasattr(y, "to_pandas"):
        column = y.to_pandas()
    else:
        column = pd.Series(y)
    labels = _typed_labels(str(column.name or "y"), column, source)
    if labels is None:
        return y
    return pd.Series(labels, column.index, name=column.name)


def _typed_labels(name: str, column: pd.Series, source: Source) -> Values | None:
    """A target's new values, or None if it needs none. Whole numbers that were given as text stay classes."""
    if not _holds_text(column):
        return None
    cells = _as_cells([column])
    if cells is None:
        return None
    lines = np.arange(len(cells))
    trial = source.silent()
    try:
        values = convert(name, cells, lines, trial, Conventions(is_complete=True), is_label=True)
    except Ambiguity as ambiguity:
        _warn_of_ambiguity(ambiguity, source)
        return None
    if not isinstance(values, pd.Categorical) and values.dtype.kind != "f":
        trial = source.silent()
        values = read_words(Column.of(name, cells, lines, trial), is_label=True)
    if not isinstance(values, pd.Categorical):
        trial.note("text_converted", "Read the text as numbers in", name)
    elif len(values.categories) == column.nunique():
        return None
    source.warnings += trial.warnings
    source.take_notes(trial)
    return np.asarray(values)


def _warn_of_ambiguity(ambiguity: Ambiguity, source: Source) -> None:
    source.warn("ambiguous_values", f"{ambiguity.cause} It stays text: convert it yourself.")


def _holds_text(column: pd.Series) -> bool:
    """Whether a column holds strings, perhaps among numbers."""
    return column.dtype.kind in "OU" and any(isinstance(value, str) for value in column)


def _as_cells(parts: list[pd.Series]) -> pa.Array | None:
    """The parts of a column as one array of text. None if it has lists in its cells, or half a character."""
    cells = []
    for part in parts:
        try:
            codes, levels = pd.factorize(part)
            spellings = pa.array([*map(spelled, levels.tolist()), ""], pa.large_string())
        except (TypeError, UnicodeError):
            return None
        cells.append(spellings.take(np.where(codes < 0, len(levels), codes)))
    return pa.concat_arrays(cells)
