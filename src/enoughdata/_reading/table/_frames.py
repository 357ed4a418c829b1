"""A pandas or Polars frame whose text columns are read as a file's would be."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from enoughdata._reading._columns import as_frame
from enoughdata._reading.table._column import Column
from enoughdata._reading.table._grid import as_text
from enoughdata._reading.table._names import matches
from enoughdata._reading.table._options import AUTOMATIC
from enoughdata._reading.table._source import Source
from enoughdata._reading.table._types import Ambiguity, Conventions, Values, convert
from enoughdata._reading.table._words import read_words


def tidy_frame(
    X: Any, y: Any, *, inputs: bool = True, skip: Collection[Any] = ()
) -> tuple[Any, Any, list[str]]:
    """``X`` and ``y`` as their file would have given them, and sentences that tell of every change.

    One ``?`` or ``<5`` makes pandas and Polars load a column of numbers as text. Such columns become numbers
    or dates, and spellings of one class are merged. ``y`` is a column's name or one value a row. With
    ``inputs=False`` only the target is touched. What needs no change is returned as it came.
    """
    source = Source(Path("the frame"), AUTOMATIC, unit="position")
    changed: dict[Any, Values] = {}
    if hasattr(X, "columns"):
        frame = as_frame(X)
        keys = dict(zip(frame.columns.map(str), frame.columns, strict=True))
        targets = matches(y, keys) if isinstance(y, str) else []
        left = {fit for name in skip for fit in matches(str(name), keys)}.union(targets)
        if inputs:
            found = _inputs({name: frame[key] for name, key in keys.items() if name not in left}, source)
            changed = {keys[name]: values for name, values in found.items()}
        if len(targets) == 1 and (labels := _labels(targets[0], frame[keys[targets[0]]], source)) is not None:
            changed[keys[targets[0]]] = labels
        if changed:
            X = frame.copy(deep=False)
            for key, values in changed.items():
                X[key] = values
    if not isinstance(y, str) and (isinstance(y, list | tuple) or len(getattr(y, "shape", ())) == 1):
        series = (
            y.to_pandas()
            if hasattr(y, "to_pandas")
            else pd.Series(y, dtype=object if isinstance(y, list | tuple) else None)
        )
        if (labels := _labels(str(series.name or "y"), series, source)) is not None:
            y = pd.Series(labels, series.index, name=series.name)
    return X, y, [*source.warnings, *source.notes]


def _inputs(columns: dict[str, pd.Series], source: Source) -> dict[str, Values]:
    """The text columns that hold numbers or dates. Categoricals are left, as somebody chose that type."""
    texts = {
        name: _texts(column)
        for name, column in columns.items()
        if not isinstance(column.dtype, pd.CategoricalDtype)
    }
    waiting = {name: cells for name, cells in texts.items() if cells is not None}
    conventions, found = Conventions(), {}
    for conventions.is_complete in (False, True):
        for name, cells in list(waiting.items()):
            heard = Source(source.path, source.options, source.unit)
            try:
                values = convert(name, cells, np.arange(len(cells)), heard, conventions, is_label=False)
            except Ambiguity as ambiguity:
                if conventions.is_complete:
                    source.warnings.append(f"{ambiguity.cause} It stays text: convert it yourself.")
                continue
            del waiting[name]
            source.warnings += heard.warnings
            if not isinstance(values, pd.Categorical):
                found[name] = values
                source.note(f"Read the text as {'dates' if values.dtype.kind == 'M' else 'numbers'} in", name)
                source.take_notes(heard)
    return found


def _labels(name: str, column: pd.Series, source: Source) -> Values | None:
    """The target, if it reads otherwise than it stands. Whole numbers that were given as text stay classes."""
    if (cells := _texts(column)) is None:
        return None
    lines, heard = np.arange(len(cells)), Source(source.path, source.options, source.unit)
    try:
        values = convert(name, cells, lines, heard, Conventions(is_complete=True), is_label=True)
    except Ambiguity as ambiguity:
        source.warnings.append(f"{ambiguity.cause} It stays text: convert it yourself.")
        return None
    if not isinstance(values, pd.Categorical) and values.dtype.kind != "f":
        heard = Source(source.path, source.options, source.unit)
        values = read_words(Column.of(name, cells, lines, heard), is_label=True)
    if not isinstance(values, pd.Categorical):
        heard.note("Read the text as numbers in", name)
    elif len(values.categories) == column.nunique():
        return None
    source.warnings += heard.warnings
    source.take_notes(heard)
    return np.asarray(values)


def _texts(column: pd.Series) -> pa.Array | None:
    """A column that holds strings, perhaps among numbers, as cells; None for any other."""
    if column.dtype.kind not in "OU":
        return None
    try:
        codes, levels = pd.factorize(column)
        if not any(isinstance(level, str) for level in levels):
            return None
        spellings = pa.array([*map(as_text, levels.tolist()), ""], pa.large_string())
    except (TypeError, UnicodeError):  # lists in cells, or half a character
        return None
    return spellings.take(np.where(codes < 0, len(levels), codes))
