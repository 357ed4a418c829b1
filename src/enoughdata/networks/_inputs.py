"""Batches of inputs from arrays, or from lazy data sets with a bounded cache."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from enoughdata._arrays import on_host
from enoughdata._errors import InputError
from enoughdata._rows import count_rows, is_lazy

# A random flip passes for a constant once in 2¹² fits.
_REREADS = 12


class Inputs:
    """Reads rows of ``X`` by position. Lazy rows are kept as they are first read, up to ``cache_bytes``."""

    def __init__(self, X: Any, cache_bytes: int = 0) -> None:
        self.count = count_rows(X)
        if not self.count:
            raise InputError("There are no examples in X. Give at least one.")
        self._lazy = is_lazy(X)
        self._source = X if self._lazy else X.tocsr() if sparse.issparse(X) else _as_array(X)
        self._cache: dict[int, np.ndarray] = {}
        first = self._item(0) if self._lazy else self.read(np.zeros(1, int))[0]
        self.shape: tuple[int, ...] = first.shape
        self._capacity = min(self.count, cache_bytes // max(first.nbytes, 1)) if self._lazy else 0
        # A data set that augments its rows at random must be read anew each time.
        if self._capacity and any(not np.array_equal(first, self._item(0)) for _ in range(_REREADS)):
            self._capacity = 0
        self.reserved_bytes = self._capacity * first.nbytes

    def read(self, rows: np.ndarray) -> np.ndarray:
        """A new array of shape (rows, *shape)."""
        if self._lazy:
            return np.stack([self._cached(row) for row in rows.tolist()])
        return (
            _as_array(self._source[rows].toarray()) if sparse.issparse(self._source) else self._source[rows]
        )

    def chunks(self, rows: np.ndarray, values: int) -> Iterator[np.ndarray]:
        """The rows in order, about ``values`` numbers at a time."""
        size = max(1, values // max(1, int(np.prod(self.shape))))
        for start in range(0, len(rows), size):
            yield self.read(rows[start : start + size])

    def _item(self, row: int) -> np.ndarray:
        item = self._source[row]
        # Copied, since a data set may hand out one buffer again and again.
        return _as_array(item[0] if isinstance(item, tuple) else item).copy()

    def _cached(self, row: int) -> np.ndarray:
        if row in self._cache:
            return self._cache[row]
        item = self._item(row)
        if item.shape != self.shape:
            raise InputError(
                f"Example {row} has shape {item.shape}, but the first has {self.shape}. "
                "Resize or pad the examples to one shape."
            )
        if len(self._cache) < self._capacity:
            self._cache[row] = item
        return item


def labels_of(X: Any) -> np.ndarray:
    """The labels of a data set of ``(input, label)`` pairs."""
    if not (is_lazy(X) and len(X) and isinstance(X[0], tuple)):
        raise InputError("There are no targets. Give y, or a data set whose items are (input, label) pairs.")
    return np.stack([np.asarray(on_host(X[row][1])) for row in range(len(X))])


def scale_pixels(batch: np.ndarray) -> np.ndarray:
    """A batch of 8-bit images on a scale of 0 to 1. Anything else is left as it is."""
    return batch / np.float32(255) if batch.dtype == np.uint8 and batch.ndim > 2 else batch


def as_tensor(batch: np.ndarray, device: str, *, tokens: bool) -> Tensor:
    """The batch in single precision, or as whole numbers if they are ``tokens`` for an embedding."""
    if tokens and batch.dtype.kind in "iu":
        return torch.from_numpy(batch).to(device, torch.long)
    return torch.from_numpy(scale_pixels(batch)).to(device, torch.float32)


def _as_array(values: Any) -> np.ndarray:
    try:
        array = np.asarray(on_host(values))
        if array.dtype.kind not in "iub":
            array = array.astype(np.float32, copy=False)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"A network needs each example as one array of numbers, all of one shape ({error}). "
            "Encode text and categories, and pad or resize, first."
        ) from None
    if array.dtype.kind == "f" and not np.isfinite(array).all():
        raise InputError("The inputs have missing or infinite values. Impute them first, in a Pipeline.")
    return array
