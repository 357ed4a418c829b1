"""Pickling calls for another process, with their large data apart, so that shared data is sent once."""

import io
import pickle
from collections.abc import Callable, Sequence
from types import FunctionType, ModuleType
from typing import Any, NamedTuple
from uuid import uuid4

import cloudpickle
import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator

from enoughdata._errors import InputError, describe, option

# Anything smaller costs less to send again than to keep track of.
_MANY_VALUES, _MANY_ITEMS = 10_000, 200
# Data with a pickle of this many bytes is slow to load, so a worker keeps it for its next call.
_LONG_PICKLE = 1_000_000
_last_loaded: dict[str, Any] = {}

Code = type | FunctionType | ModuleType
# A piece of data as it is sent: a unique name, its pickle as an array, and the large arrays left out of that.
Data = tuple[str, np.ndarray, list[np.ndarray]]


class Pickled(NamedTuple):
    """A pickle, the parts that were left out of it, and the classes, functions and modules that both name."""

    payload: bytes
    parts: list[Any]
    code: set[Code]


class CallPickler:
    """Gives each piece of data to ``share`` once, and puts the handle that comes back in its place."""

    def __init__(self, share: Callable[[Data], Any]) -> None:
        self._share = share
        # By id: the data, which is held so that its id is not reused, its handle and its code.
        self._shared: dict[int, tuple[Any, Any, set[Code]]] = {}
        self._used: set[int] = set()

    def dump(self, call: Callable[[], Any]) -> Pickled:
        """The call, with a handle for each large piece of data anywhere inside it."""
        payload, parts, code = _dump(call, _is_data)
        for part in parts:
            if id(part) not in self._shared:
                data = _dump(part, _is_large_array)
                handle = self._share((uuid4().hex, np.frombuffer(data.payload, np.uint8), data.parts))
                self._shared[id(part)] = part, handle, data.code
            self._used.add(id(part))
            code |= self._shared[id(part)][2]
        return Pickled(payload, [self._shared[id(part)][1] for part in parts], code)

    def release_unused(self) -> None:
        """Drop the handles that no call has needed since the last time."""
        self._shared, self._used = {key: self._shared[key] for key in self._used}, set()

    def release(self) -> None:
        """Drop every handle."""
        self._shared, self._used = {}, set()


def load_call(payload: bytes, data: Sequence[Data]) -> Callable[[], Any]:
    """In a worker: the call that was pickled."""
    parts = {
        name: _last_loaded[name] if name in _last_loaded else _load(pickled.data, arrays)
        for name, pickled, arrays in data
    }
    _last_loaded.clear()
    _last_loaded.update({name: parts[name] for name, pickled, _ in data if len(pickled) >= _LONG_PICKLE})
    return _load(payload, list(parts.values()))


def _load(payload: bytes | memoryview, parts: Sequence[Any]) -> Any:
    class Unpickler(pickle.Unpickler):
        def persistent_load(self, position: int) -> Any:
            return parts[position]

    try:
        return Unpickler(io.BytesIO(payload)).load()
    except (ImportError, AttributeError) as error:
        raise InputError(
            f"A worker could not import the model or the data ({describe(error)}). Put its code in a module "
            f"that workers can import, or use one job ({option('n_jobs', 1)}) and no scheduler."
        ) from error


def _dump(value: Any, goes_apart: Callable[[Any], bool]) -> Pickled:
    parts: list[Any] = []
    positions: dict[int, int] = {}
    code: set[Code] = set()

    class Pickler(cloudpickle.Pickler):
        def persistent_id(self, item: Any) -> int | None:
            if type(item) in (str, int, float):
                return None
            if isinstance(item, Code):
                code.add(item)
            elif id(item) not in positions and goes_apart(item):
                positions[id(item)] = len(parts)
                parts.append(item)
            return positions.get(id(item))

    try:
        Pickler(buffer := io.BytesIO()).dump(value)
    except (pickle.PicklingError, TypeError, AttributeError, RuntimeError, ValueError) as error:
        raise InputError(
            f"The model or the data cannot be sent to another process ({describe(error)}). Use one job "
            f"({option('n_jobs', 1)}) and no scheduler."
        ) from error
    return Pickled(buffer.getvalue(), parts, code)


def _is_large_array(item: Any) -> bool:
    return type(item) in (np.ndarray, np.memmap) and item.dtype.kind not in "OT" and item.size >= _MANY_VALUES


def _is_data(item: Any) -> bool:
    if isinstance(item, np.ndarray | pd.DataFrame | pd.Series) or sparse.issparse(item):
        return item.size >= _MANY_VALUES
    if isinstance(item, list | tuple | dict):
        return len(item) >= _MANY_ITEMS
    # Another library's table or tensor, or a lazy data set.
    has_rows = hasattr(type(item), "__len__") and hasattr(type(item), "__getitem__")
    own = type(item).__module__.partition(".")[0] not in ("builtins", "collections", "numpy", "pandas")
    return has_rows and own and not isinstance(item, BaseEstimator)
