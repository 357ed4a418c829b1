"""Data frames, whose text columns are read as a file's would be."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from enoughdata._errors import InputError
from enoughdata._io.columns import as_frame, find_column, is_numeric, matches, spelled_like
from enoughdata._io.tables.grid import Column, JointSource, joint_lines, spelled
from enoughdata._io.tables.source import AUTOMATIC, Source
from enoughdata._io.tables.types import (
    Ambiguity,
    Conventions,
    Values,
    convert,
    read_words,
    warn_of_infinities,
    with_vectors_spread,
)
from enoughdata._notes import Note


def tidy_frames(
    tables: Sequence[Any],
    targets: Sequence[Any],
    *,
    inputs: bool = True,
    merge: bool = True,
    skip: Collection[Any] = (),
) -> tuple[list[Any], list[Any], list[Note]]:
    """A table and any test set as their files would have given them, and sentences that tell of every change.

    One ``?`` or ``<5`` makes pandas and Polars load a column of numbers as text. Such columns become numbers
    or dates, and spellings of one class are merged. Each target is a column's name or one value a row. With
    ``inputs=False`` only the targets are touched, and with ``merge=False`` they are not.
    What needs no change is returned as it came.
    """
    sources = [Source(Path(name), AUTOMATIC, unit="position") for name in ("the frame", "the test set")]
    tables, targets = list(tables), list(targets)
    tables[1:] = [_named_like(X, tables[0]) for X in tables[1:]]
    if inputs:
        unused = [*skip, *(y for y in targets if isinstance(y, str))]
        tables = [_with_vectors_spread(X, unused) for X in tables]
    columns = [_columns(X) for X in tables]
    changed: list[dict[Any, Values]] = [{} for _ in tables]
    source = JointSource.of(*sources) if len(tables) > 1 else sources[0].silent()
    if inputs:
        left = {fit for name in unused for fit in matches(str(name), columns[0])}
        names = [name for name in columns[0] if name not in left]
        found = _inputs({name: [part[name] for part in columns if name in part] for name in names}, source)
        for name in names:
            for of_table, of_source in zip(columns, sources, strict=False):
                if name in of_table and of_table[name].dtype.kind == "f":
                    numbers = of_table[name].to_numpy(float, na_value=np.nan)
                    warn_of_infinities(name, numbers, np.arange(len(numbers)), of_source)
        for name, parts in found.items():
            for changes, of_table, values in zip(changed, columns, parts, strict=False):
                changes[of_table[name].name] = values
    for k, y in enumerate(targets if merge else ()):
        if isinstance(y, str) and len(fits := matches(y, columns[k])) == 1:
            if (labels := _labels(fits[0], columns[k][fits[0]], sources[k])) is not None:
                changed[k][columns[k][fits[0]].name] = labels
        elif isinstance(y, list | tuple) or (len(getattr(y, "shape", ())) == 1 and not _has_fields(y)):
            series = _as_series(y)
            if (labels := _labels(str(series.name or "y"), series, sources[k])) is not None:
                targets[k] = pd.Series(labels, series.index, name=series.name)
        if changed[k]:
            tables[k] = as_frame(tables[k]).copy(deep=False)
            for key, values in changed[k].items():
                tables[k][key] = values
    said = [*source.warnings, *sources[0].warnings, *source.notes, *sources[0].notes]
    return (
        tables,
        targets,
        said + [note.reworded(f"Test set: {note}") for note in (*sources[1].warnings, *sources[1].notes)],
    )


def typed_together(
    train: np.ndarray, test: np.ndarray, name: str, *, exact: bool = False
) -> tuple[np.ndarray, np.ndarray, list[Note]]:
    """Training and test labels in one type and one spelling, and notes on the spellings that were merged."""
    if "U" not in (train.dtype.kind, test.dtype.kind):
        common = np.result_type(train, test)
        return train.astype(common, copy=False), test.astype(common, copy=False), []
    source = Source(Path("the labels"), AUTOMATIC)
    parts = [_cells(pd.Series(part.ravel())) for part in (train, test)]
    if train.ndim > 1 or test.ndim > 1 or None in parts:
        return train, test, []
    cells = pa.concat_arrays(parts)
    if train.dtype.kind == test.dtype.kind and (exact or np.isin(test, train).all()):
        return train, test, []
    labels = read_words(Column.of(name, cells, np.arange(len(cells)), source), is_label=True)
    labels = np.where(
        pd.isna(labels), cells.to_numpy(zero_copy_only=False), np.asarray(labels, object)
    ).astype(str)
    return labels[: len(train)], labels[len(train) :], source.notes


def _named_like(X: Any, other: Any) -> Any:
    """A frame with its columns spelled as those of ``other``."""
    if not (hasattr(X, "columns") and hasattr(other, "columns")):
        return X
    names = list(_columns(X))
    spelled_anew = zip(names, spelled_like(names, list(_columns(other))), strict=True)
    changes = {old: new for old, new in spelled_anew if old != new}
    return as_frame(X).rename(columns=changes) if changes else X


def _with_vectors_spread(X: Any, skip: Collection[Any]) -> Any:
    if not hasattr(X, "columns"):
        return X
    return X if (spread := with_vectors_spread(frame := as_frame(X), skip)) is frame else spread


def _columns(X: Any) -> dict[str, pd.Series]:
    return {str(key): column for key, column in as_frame(X).items()} if hasattr(X, "columns") else {}


def _has_fields(y: Any) -> bool:
    return isinstance(y, np.ndarray) and y.dtype.names is not None


def _as_series(y: Any) -> pd.Series:
    if hasattr(y, "to_pandas"):
        return y.to_pandas()
    return pd.Series(y, dtype=object if isinstance(y, list | tuple) else None)


def _inputs(columns: dict[str, list[pd.Series]], source: Source) -> dict[str, list[Values]]:
    """The columns that read otherwise than they stand. Categoricals are left, as somebody chose that type."""
    waiting = {}
    for name, parts in columns.items():
        chosen = any(isinstance(part.dtype, pd.CategoricalDtype) for part in parts)
        is_partly_dates = len({part.dtype.kind == "M" for part in parts}) > 1
        is_untyped = is_partly_dates or any(map(_holds_text, parts))
        if is_untyped and not chosen and None not in (cells := list(map(_cells, parts))):
            waiting[name] = pa.concat_arrays(cells)
    conventions, found = Conventions(), {}
    for conventions.is_complete in (False, True):
        for name, texts in list(waiting.items()):
            parts, heard = columns[name], source.silent()
            lines = joint_lines([np.arange(len(part)) for part in parts])
            try:
                values = convert(name, texts, lines, heard, conventions, is_label=False)
            except Ambiguity as ambiguity:
                if conventions.is_complete:
                    source.warnings.append(
                        Note.warning(
                            "ambiguous_values", f"{ambiguity.cause} It stays text: convert it yourself."
                        )
                    )
                continue
            del waiting[name]
            source.warnings += heard.warnings
            if not isinstance(values, pd.Categorical):
                source.note(
                    "text_converted",
                    f"Read the text as {'dates' if values.dtype.kind == 'M' else 'numbers'} in",
                    name,
                )
                source.take_notes(heard)
            elif all(map(_holds_text, parts)):
                continue
            found[name] = np.split(np.asarray(values), [len(parts[0])])[: len(parts)]
    return found


def _labels(name: str, column: pd.Series, source: Source) -> Values | None:
    """The target, if it reads otherwise than it stands. Whole numbers that were given as text stay classes."""
    if not _holds_text(column) or (cells := _cells(column)) is None:
        return None
    lines, heard = np.arange(len(cells)), source.silent()
    try:
        values = convert(name, cells, lines, heard, Conventions(is_complete=True), is_label=True)
    except Ambiguity as ambiguity:
        source.warnings.append(
            Note.warning("ambiguous_values", f"{ambiguity.cause} It stays text: convert it yourself.")
        )
        return None
    if not isinstance(values, pd.Categorical) and values.dtype.kind != "f":
        heard = source.silent()
        values = read_words(Column.of(name, cells, lines, heard), is_label=True)
    if not isinstance(values, pd.Categorical):
        heard.note("text_converted", "Read the text as numbers in", name)
    elif len(values.categories) == column.nunique():
        return None
    source.warnings += heard.warnings
    source.take_notes(heard)
    return np.asarray(values)


def _holds_text(column: pd.Series) -> bool:
    """Whether a column holds strings, perhaps among numbers."""
    return column.dtype.kind in "OU" and any(isinstance(value, str) for value in column)


def _cells(column: pd.Series) -> pa.Array | None:
    """A column as text, or None if it has lists in its cells, or half a character."""
    try:
        codes, levels = pd.factorize(column)
        spellings = pa.array([*map(spelled, levels.tolist()), ""], pa.large_string())
    except (TypeError, UnicodeError):
        return None
    return spellings.take(np.where(codes < 0, len(levels), codes))


def with_joint_target(frame: pd.DataFrame, target: str) -> pd.DataFrame:
    """If ``target`` lists columns as ``a,b,c``, one column of that name takes their place. Its cells are mappings."""
    if "," not in target or matches(target, frame.columns):
        return frame
    names = list(
        dict.fromkeys(find_column(name.strip(), frame.columns, "the table") for name in target.split(","))
    )
    numbers = frame[names].apply(_as_flags_or_numbers)
    cells = pd.Series(numbers.to_dict("records"), frame.index, object).where(numbers.notna().all(axis=1))
    return frame.drop(columns=names).assign(**{target: cells})


def _as_flags_or_numbers(column: pd.Series) -> pd.Series:
    if is_numeric(column.dtype):
        return column
    flags = column.astype(object).str.lower().map({"true": 1, "yes": 1, "false": 0, "no": 0})
    if flags.count() < column.count():
        raise InputError(
            f"Each of several target columns holds numbers, or yes and no, but {column.name!r} has "
            f"{str(column[column.notna() & flags.isna()].iloc[0])!r}. Audit that one by itself."
        )
    return flags
