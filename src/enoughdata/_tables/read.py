"""Reading a table, and a pool of rows that must be typed as the labelled ones were."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from enoughdata._arrays import count_rows, take
from enoughdata._data.dataset import Dataset, Items, make_dataset
from enoughdata._data.request import FileRequest, PythonRequest, groups_of_pool
from enoughdata._errors import InputError, listing, option
from enoughdata._io.columns import as_frame, as_numbers, is_numeric, matches
from enoughdata._io.tables.frames import tidy_frames
from enoughdata._io.tables.types import with_vectors_spread
from enoughdata._io.tables.values import are_serials, as_serials, from_serials

_CHECKED_ROWS = 1000  # Of a pool, for words where numbers belong.


def read_files(request: FileRequest) -> Dataset:
    """A table file, with its test set."""
    return make_dataset(request.tables, "row")


def read_arrays(request: PythonRequest) -> Dataset:
    """An array or a frame. The user's own model gets a frame as it came."""
    return make_dataset(request.tables(tidy_inputs=not request.options.has_own_model), "row")


def pool_from_files(request: FileRequest, dataset: Dataset) -> Items:
    """A pool's file is typed together with the labelled one."""
    if request.pool is None:
        pool = dataset.items(dataset.unlabelled)
        return replace(pool, path=request.path, is_table=True, table=request.tables.train.X)
    (_, table), notes = request.read_beside(request.pool)
    pool = _given_pool(table.frame, request.tables.train.X, dataset)
    own_notes = [note for note in notes if request.pool.name in note]
    return replace(pool, path=request.pool, is_table=True, table=table.frame, notes=own_notes)


def pool_from_arrays(request: PythonRequest, dataset: Dataset) -> Items:
    """An array or a frame, which need not be of the same type as the labelled one."""
    if request.pool is None:
        return dataset.items(dataset.unlabelled)
    return _given_pool(request.pool, request.X, dataset, request.pool_groups)


def _given_pool(X: Any, labelled: Any, dataset: Dataset, groups: Any = None) -> Items:
    """A pool may have more columns than the inputs, and in any order. ``labelled`` is the data as it was given."""
    like = dataset.train.frame
    is_matrix = len(getattr(X, "shape", ())) == 2 and not hasattr(X, "columns")
    if not is_matrix:
        X = with_vectors_spread(as_frame(X), skip=like.columns)
    inputs = _inputs_of(X, labelled, like.columns)
    _check_numbers(inputs, like)
    return Items(inputs, np.arange(count_rows(X)), groups_of_pool(X, dataset, groups))


def _inputs_of(X: Any, labelled: Any, inputs: pd.Index) -> Any:
    """A pool's input columns: by name if both tables have names, and else by position."""
    if hasattr(X, "columns") and hasattr(labelled, "columns") and not isinstance(X.columns, pd.RangeIndex):
        names = list(map(str, X.columns))
        absent = [name for name in inputs if len(matches(str(name), names)) != 1]
        if absent:
            raise InputError(
                f"The pool lacks the {'column' if len(absent) == 1 else 'columns'} {listing(absent)}: it has "
                f"{listing(names, most=12)}. Give it the columns of the labelled rows, or leave those out with "
                f"{option('ignore')}."
            )
        return X.iloc[:, [names.index(matches(str(name), names)[0]) for name in inputs]]
    if X.shape[1] == len(inputs):
        return X
    every = as_frame(labelled).columns
    if X.shape[1] == len(every):
        return as_frame(X).iloc[:, every.get_indexer(inputs)]
    raise InputError(
        f"The pool has {X.shape[1]:,} columns, and the labelled rows have {len(inputs):,}. Give both the same columns."
    )


def _check_numbers(X: Any, like: pd.DataFrame) -> None:
    """Refuse a column of words where the labelled rows have numbers, which would all be taken for gaps."""
    first = take(X, np.arange(min(count_rows(X), _CHECKED_ROWS)))
    given = as_frame(first)
    read = typed_like(first, like)
    for position, name in enumerate(like):
        if not like[name].count():  # The model learned nothing from it.
            continue
        values = given.iloc[:, position].dropna()
        if 2 * read[name].count() < len(values):
            raise InputError(
                f"Column {str(name)!r} holds numbers in the labelled rows, but in the pool it holds text such as "
                f"{str(values.iloc[0])!r:.40}. Write both in the same way."
            )


def typed_like(X: Any, like: pd.DataFrame) -> pd.DataFrame:
    """Some rows as a frame with the names of ``like``, and with numbers and dates wherever that has them."""
    frame = as_frame(X).set_axis(like.columns, axis=1)
    untyped = [name for name in like if _is_typed(like[name].dtype) and not _is_typed(frame[name].dtype)]
    if untyped:
        (read,), *_ = tidy_frames([frame[untyped].astype(object)], [None])
        for name in untyped:
            frame[name] = as_numbers(read[name]) if is_numeric(like[name].dtype) else read[name]
    for name, dtype, wanted in zip(like, frame.dtypes, like.dtypes, strict=True):
        if dtype.kind == "M" and is_numeric(wanted):
            frame[name] = as_serials(frame[name])
        elif wanted.kind == "M" and is_numeric(dtype):
            frame[name] = _as_dates(frame[name])
    return frame


def _is_typed(dtype: Any) -> bool:
    return is_numeric(dtype) or dtype.kind == "M"


def _as_dates(column: pd.Series) -> np.ndarray:
    """A pool's numbers, where the labelled rows have dates."""
    numbers = as_numbers(column)
    if not (are_serials(numbers) or np.isnan(numbers).all()):
        raise InputError(
            f"Column {str(column.name)!r} holds dates in the labelled rows, but numbers in the pool. Write both in "
            "the same way."
        )
    return from_serials(numbers)
