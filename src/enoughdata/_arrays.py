"""Examples in any container: arrays, frames, tensors on a device, and lazy data sets."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from enoughdata._errors import InputError, listing


def on_host(values: Any) -> Any:
    """A PyTorch tensor as an array, also inside a list or tuple that starts with one. All else stays as it is."""
    torch = sys.modules.get("torch")
    if torch is None:
        return values
    if isinstance(values, torch.Tensor):
        if values.dtype == torch.bfloat16:  # NumPy has no such type.
            values = values.float()
        return values.detach().cpu().numpy()
    if isinstance(values, list | tuple) and values and isinstance(values[0], torch.Tensor):
        return [on_host(value) for value in values]
    return values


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
        inputs = (item[0] if isinstance(item, tuple) else item for item in items)
        return np.stack([np.asarray(on_host(one), dtype) for one in inputs])


def is_lazy(X: Any) -> bool:
    """Whether ``X`` makes its rows one at a time, as a PyTorch ``Dataset`` does."""
    return not (isinstance(X, list | tuple) or hasattr(X, "shape"))


def count_rows(X: Any) -> int:
    """The number of examples in ``X``."""
    if hasattr(X, "shape"):
        return int(X.shape[0])
    return len(X)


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
    if is_lazy(X):
        return LazyRows(X, np.asarray(rows))
    return X[rows]


def concatenated(parts: Sequence[Any]) -> Any:
    """The rows of several containers, in one like the first."""
    first = parts[0]
    if len(parts) == 1:
        return first
    if isinstance(first, pd.DataFrame):
        return pd.concat(
            [pd.DataFrame(part).set_axis(first.columns, axis=1) for part in parts], ignore_index=True
        )
    if sparse.issparse(first):
        return sparse.vstack([sparse.csr_matrix(part) for part in parts], format="csr")
    if isinstance(first, list | tuple):
        return [row for part in parts for row in part]
    return np.concatenate(parts)


def as_features(features: Any, name: str = "features") -> np.ndarray:
    """A matrix of finite numbers, one row an example, that is not the same in every row."""
    array = _finite_matrix(features, name)
    if (array == array[0]).all():
        raise InputError(
            f"The {name} are constant: every row is the same, so they tell no examples apart. "
            "If a network gave them, its units have died: train it again, or take another layer."
        )
    return array


def as_held_out_features(features: Any, name: str, training: Any) -> np.ndarray:
    """A matrix with the columns of the ``training`` features. Those of two frames are matched by name."""
    if hasattr(features, "columns") and hasattr(training, "columns"):
        if absent := [column for column in training.columns if column not in features.columns]:
            raise InputError(f"The {name} lack the columns {listing(absent)}. Prepare both sets alike.")
        if list(features.columns) != list(training.columns):
            features = features[list(training.columns)]
    array = _finite_matrix(features, name)
    wanted = int(np.prod(np.shape(training)[1:]))
    if array.shape[1] != wanted:
        raise InputError(
            f"The {name} have {array.shape[1]:,} columns, and those for training {wanted:,}. "
            "Take both from the same layer."
        )
    return array


def _finite_matrix(features: Any, name: str) -> np.ndarray:
    try:
        if isinstance(features, pd.DataFrame | pd.Series):
            features = features.to_numpy(float, na_value=np.nan)
        elif hasattr(features, "toarray"):
            features = features.toarray()
        array = np.asarray(on_host(features))
        if array.dtype != np.float32:
            array = array.astype(float)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"The {name} must be numbers, one row an example ({error}). Encode text and categories first."
        ) from None
    if not array.size or not array.ndim:
        raise InputError(f"The {name} have shape {array.shape}. Give a row of numbers for each example.")
    array = array.reshape(len(array), -1)
    bad = np.argwhere(~np.isfinite(array))
    if len(bad):
        raise InputError(
            f"The {name} have values that are not finite (NaN or infinite): {len(bad):,} of them, the first in "
            f"row {bad[0, 0]}, column {bad[0, 1]}. Impute them, or if a network gave them, lower its learning rate."
        )
    return array
