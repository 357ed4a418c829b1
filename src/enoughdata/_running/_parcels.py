"""Packing calls for another process, with their data apart, so that what calls share travels once."""

import io
import pickle
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from types import FunctionType, ModuleType
from typing import Any
from uuid import uuid4

import cloudpickle
import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator

from enoughdata._errors import InputError
from enoughdata.curves._models import describe

# Anything smaller costs less to send again than to keep track of.
_MANY_VALUES, _MANY_ITEMS = 10_000, 200
# A worker keeps a few pieces of data between the calls of one run, if they are slow to unpickle.
_LONG_PICKLE, _MOST_KEPT = 1_000_000, 8
_kept: dict[str, dict[str, Any]] = {}

Code = type | FunctionType | ModuleType
# A parcel of data as it travels: its name, its pickle and its large arrays.
Data = tuple[str, np.ndarray, list[np.ndarray]]


@dataclass(frozen=True, eq=False)
class Parcel:
    """A pickle, the parts that were left out of it, and the code that they all name.

    The parts of a call are parcels of data. Those of data are its large arrays, which need no pickling.
    """

    name: str
    pickled: np.ndarray
    parts: list[Any]
    code: set[Code]

    def as_data(self) -> Data:
        """In plain types, which any process can receive."""
        return self.name, self.pickled, self.parts


class Packer:
    """Packs calls. Data that it has met before, by identity, keeps its parcel."""

    def __init__(self) -> None:
        self._data: dict[int, tuple[Any, Parcel]] = {}  # Holding the object keeps its id from being reused.
        self._recent: set[int] = set()

    def pack(self, call: Callable[[], Any]) -> Parcel:
        """The call, with a parcel for each large piece of data anywhere inside it."""
        try:
            parcel = _pack(call, _is_data)
            data = [self._pack_data(part) for part in parcel.parts]
        except (pickle.PicklingError, TypeError, AttributeError, RuntimeError, ValueError) as error:
            raise InputError(
                f"The model or the data cannot be sent to another process ({describe(error)}). Use one job "
                "(n_jobs=1, or --jobs 1) and no scheduler."
            ) from error
        return Parcel(parcel.name, parcel.pickled, data, parcel.code.union(*(part.code for part in data)))

    def keep_recent(self) -> set[str]:
        """Forget the data that no call has held since the last time, and name the rest."""
        self._data, self._recent = {key: self._data[key] for key in self._recent & set(self._data)}, set()
        return {parcel.name for _, parcel in self._data.values()}

    def _pack_data(self, data: Any) -> Parcel:
        self._recent.add(id(data))
        if id(data) not in self._data:
            self._data[id(data)] = data, _pack(data, _is_large_array)
        return self._data[id(data)][1]


def unpack_call(run: str, pickled: np.ndarray, data: Sequence[Data]) -> Callable[[], Any]:
    """In a worker: the call that was packed."""
    if run not in _kept:
        _kept.clear()
    kept, parts = _kept.setdefault(run, {}), []
    for name, its_pickle, arrays in data:
        parts.append(kept.pop(name) if name in kept else _unpack(its_pickle, arrays))
        if len(its_pickle) >= _LONG_PICKLE:
            kept[name] = parts[-1]
    for name in list(kept)[:-_MOST_KEPT]:
        del kept[name]
    return _unpack(pickled, parts)


def _unpack(pickled: np.ndarray, parts: Sequence[Any]) -> Any:
    class Unpickler(pickle.Unpickler):
        def persistent_load(self, position: int) -> Any:
            return parts[position]

    try:
        return Unpickler(io.BytesIO(pickled.data)).load()
    except (ImportError, AttributeError) as error:
        raise InputError(
            f"A worker could not import the model or the data ({describe(error)}). Put its code in a module "
            "that workers can import, or use one job (n_jobs=1, or --jobs 1) and no scheduler."
        ) from error


def _pack(value: Any, goes_apart: Callable[[Any], bool]) -> Parcel:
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

    Pickler(buffer := io.BytesIO()).dump(value)
    return Parcel(uuid4().hex, np.frombuffer(buffer.getvalue(), np.uint8), parts, code)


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
