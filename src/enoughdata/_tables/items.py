"""A table's rows one by one, and a pool of them."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from enoughdata._arrays import count_rows, take
from enoughdata._data.dataset import Dataset, Examples
from enoughdata._data.request import FileRequest, Request
from enoughdata._errors import InputError, listing, option
from enoughdata._io.columns import as_frame, as_numbers, as_strings, is_numeric, matches
from enoughdata._io.identifiers import may_identify
from enoughdata._io.tables.frames import tidy_frames
from enoughdata._io.tables.types import with_vectors_spread
from enoughdata._io.tables.values import are_serials, as_serials, from_serials
from enoughdata._kinds.items import Items, Pool, given_pool, groups_of
from enoughdata._running.runner import Runner
from enoughdata._tables.encoder import TableEncoder

_SHOWN_COLUMNS = 8


@dataclass(frozen=True, eq=False)
class TableItems(Items):
    """The rows of ``X``, whose ``columns`` at these positions are the inputs of the rows that it is ``like``."""

    X: Any
    like: Examples
    columns: list[int] | None = None

    def __len__(self) -> int:
        return count_rows(self.X)

    def inputs(self, rows: np.ndarray, runner: Runner) -> Any:
        if self.X is self.like.X:
            return take(self.X, rows)
        if hasattr(self.like.X, "columns"):
            return self._frame(rows)
        if not hasattr(self.X, "columns") and self.columns is None:
            return take(self.X, rows)
        values = self._frame(rows).to_numpy()
        return sparse.csr_matrix(values) if sparse.issparse(self.like.X) else values

    def fingerprints(self, rows: np.ndarray) -> list[Any]:
        hashes = np.zeros(len(rows), np.uint64)
        for (_, column), dtype in zip(self._frame(rows).items(), self.like.frame.dtypes, strict=True):
            values = as_numbers(column) + 0.0 if is_numeric(dtype) else as_strings(column)
            hashes = hashes * np.uint64(1_000_003) + pd.util.hash_array(values)
        return hashes.tolist()

    def vectorizer(self, X: Any, y: np.ndarray, family: str) -> Callable[[Any], Any]:
        return TableEncoder(family).fit(X, y).transform

    def texts(self, rows: np.ndarray) -> list[str]:
        return _in_words(self._frame(rows).iloc[:, :_SHOWN_COLUMNS])

    def quotes(self, rows: np.ndarray) -> list[str]:
        harmless = (name for name, column in self.like.frame.items() if not may_identify(column))
        return _in_words(self._frame(rows)[list(islice(harmless, _SHOWN_COLUMNS))])

    def _frame(self, rows: np.ndarray) -> pd.DataFrame:
        frame, like = as_frame(take(self.X, rows)), self.like.frame
        frame = frame if self.columns is None else frame.iloc[:, self.columns]
        frame = frame.set_axis(like.columns, axis=1)
        # A frame's text is read as that of the labelled rows was.
        if untyped := [name for name in like if _is_typed(like[name].dtype) > _is_typed(frame[name].dtype)]:
            (read,), *_ = tidy_frames([frame[untyped].astype(object)], [None])
            for name in untyped:
                frame[name] = as_numbers(read[name]) if is_numeric(like[name].dtype) else read[name]
        for name, dtype, wanted in zip(like, frame.dtypes, like.dtypes, strict=True):
            if dtype.kind == "M" and is_numeric(wanted):
                frame[name] = as_serials(frame[name])
            elif wanted.kind == "M" and is_numeric(dtype):
                frame[name] = _as_dates(frame[name])
        return frame


def _as_dates(column: pd.Series) -> np.ndarray:
    """A pool's numbers, where the labelled rows have dates."""
    numbers = as_numbers(column)
    if not (are_serials(numbers) or np.isnan(numbers).all()):
        raise InputError(
            f"Column {str(column.name)!r} holds dates in the labelled rows, but numbers in the pool. Write both in "
            "the same way."
        )
    return from_serials(numbers)


def _in_words(frame: pd.DataFrame) -> list[str]:
    shown = {name: as_strings(column) for name, column in frame.items()}
    return ["; ".join(f"{name}: {_short(shown[name][row])}" for name in shown) for row in range(len(frame))]


def _is_typed(dtype: Any) -> bool:
    return is_numeric(dtype) or dtype.kind == "M"


def _short(value: str) -> str:
    """A long number, to five digits."""
    return (
        f"{float(value):.5g}" if "." in value and value.lstrip("-").replace(".", "", 1).isdecimal() else value
    )


def table_pool(dataset: Dataset, request: Request) -> Pool:
    """A pool may have more columns than the inputs, and in any order."""
    path = (request.pool or request.path) if isinstance(request, FileRequest) else None
    if request.pool is None:
        own = dataset.pool
        return Pool(TableItems(own.X, dataset.train), own.rows, own.groups, path, path is not None)
    given, notes = given_pool(request)
    X = given if len(getattr(given, "shape", ())) == 2 and not hasattr(given, "columns") else as_frame(given)
    if isinstance(X, pd.DataFrame):
        X = with_vectors_spread(X, skip=dataset.train.frame.columns)
    items = TableItems(X, dataset.train, _columns_of(X, dataset, request))
    _check_numbers(items)
    return Pool(items, np.arange(len(items)), groups_of(X, dataset, request), path, bool(path), notes=notes)


def _columns_of(X: Any, dataset: Dataset, request: Request) -> list[int] | None:
    """Where the inputs are: by name if both tables have names, and else by position. None if they are all there is."""
    inputs, whole = (
        dataset.train.frame.columns,
        request.tables().train.X if isinstance(request, FileRequest) else request.X,
    )
    if hasattr(X, "columns") and hasattr(whole, "columns") and not isinstance(X.columns, pd.RangeIndex):
        names = list(map(str, X.columns))
        if absent := [name for name in inputs if len(matches(str(name), names)) != 1]:
            raise InputError(
                f"The pool lacks the {'column' if len(absent) == 1 else 'columns'} {listing(absent)}: it has "
                f"{listing(names, most=12)}. Give it the columns of the labelled rows, or leave those out with "
                f"{option('ignore')}."
            )
        return [names.index(matches(str(name), names)[0]) for name in inputs]
    if X.shape[1] == len(inputs):
        return None
    if X.shape[1] == len(every := as_frame(whole).columns):
        return every.get_indexer(inputs).tolist()
    raise InputError(
        f"The pool has {X.shape[1]:,} columns, and the labelled rows have {len(inputs):,}. Give both the same columns."
    )


def _check_numbers(items: TableItems) -> None:
    """Refuse a column of words where the labelled rows have numbers, which would all be taken for gaps."""
    rows = np.arange(min(len(items), 1000))
    given, read = as_frame(take(items.X, rows)), items._frame(rows)
    for position, name in zip(items.columns or range(read.shape[1]), read, strict=True):
        if not items.like.frame[name].count():  # The model learned nothing from it.
            continue
        if 2 * read[name].count() < (values := given.iloc[:, position].dropna()).size:
            raise InputError(
                f"Column {str(name)!r} holds numbers in the labelled rows, but in the pool it holds text such as "
                f"{str(values.iloc[0])!r:.40}. Write both in the same way."
            )
