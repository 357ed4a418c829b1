"""Selecting rows from anything that holds examples, without reading lazy data sets."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from enoughdata._arrays import on_host


@dataclass(frozen=True, eq=False)
class LazyRows:
    """Some rows of a map-style data set (``__len__`` and ``__getitem__``), read only when asked for."""

    source: Any
    rows: np.ndarray

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: int) -> Any:
        return self.source[int(self.rows[index])]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        """Read every row. Of an ``(input, label)`` pair only the input is kept."""
        items = (self[index] for index in range(len(self)))
        return np.stack(
            [np.asarray(on_host(item[0] if isinstance(item, tuple) else item), dtype) for item in items]
        )


def is_lazy(X: Any) -> bool:
    """Whether ``X`` makes its rows one at a time, as a PyTorch ``Dataset`` does."""
    return not (isinstance(X, list | tuple) or hasattr(X, "shape"))


def count_rows(X: Any) -> int:
    """The number of examples in ``X``."""
    return int(X.shape[0]) if hasattr(X, "shape") else len(X)


def take(X: Any, rows: np.ndarray) -> Any:
    """The given rows of ``X``, by position, in a container of the same kind."""
    if isinstance(X, pd.DataFrame | pd.Series):
        return X.iloc[rows]
    if sparse.issparse(X):
        return X.tocsr()[rows]
    if isinstance(X, list | tuple):
        return [X[row] for row in rows]
    if isinstance(X, LazyRows):
        return LazyRows(X.source, X.rows[rows])
    return LazyRows(X, np.asarray(rows)) if is_lazy(X) else X[rows]
