"""Sending calls to another process: with their large data apart, and only to the same code."""

import hashlib
import io
import math
import pickle
import sys
from ast import literal_eval
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from importlib import import_module
from importlib.util import find_spec
from itertools import chain
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple
from uuid import uuid4

import cloudpickle
import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator

from enoughdata._errors import InputError, describe, option
from enoughdata._running.fingerprint import fingerprint
from enoughdata._running.libraries import ALWAYS_USED, PYTHON, release_of

# Anything smaller costs less to send again than to keep track of.
_MANY_VALUES = 10_000
_MANY_ITEMS = 200
# Data with a pickle of this many bytes is slow to load, so a worker keeps it for its next call.
_LONG_PICKLE = 1_000_000
_last_loaded: dict[str, Any] = {}

Code = type | FunctionType | ModuleType
# A piece of data as it is sent: a unique name, its pickle as an array, and the large arrays left out of that.
Data = tuple[str, np.ndarray, list[np.ndarray]]

# Calls import these only as they run, so their pickles need not name them.
_IMPORTED_LATE = ("torch", "transformers")
_MOST_ITEMS = 1000  # A global with more is data, and no setting.
_adopted: dict[str, Mapping[str, str]] = {}  # In a worker: the settings that each module was last given.
_sources: dict[int, tuple[Any, str]] = {}  # By the id of a module's spec: that spec, and its `_identity`.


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
        self._shared = {key: self._shared[key] for key in self._used}
        self._used = set()

    def release(self) -> None:
        """Drop every handle."""
        self._shared = {}
        self._used = set()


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
    """Pickle a value, leaving out each item in it that ``goes_apart``."""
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

    buffer = io.BytesIO()
    try:
        Pickler(buffer).dump(value)
    except (pickle.PicklingError, TypeError, AttributeError, RuntimeError, ValueError) as error:
        raise InputError(
            f"The model or the data cannot be sent to another process ({describe(error)}). Use one job "
            f"({option('n_jobs', 1)}) and no scheduler."
        ) from error
    return Pickled(buffer.getvalue(), parts, code)


def _is_large_array(item: Any) -> bool:
    return type(item) in (np.ndarray, np.memmap) and item.dtype.kind not in "OT" and item.size >= _MANY_VALUES


def _is_data(item: Any) -> bool:
    """Whether an item is large enough to be sent once, apart from the calls that use it."""
    if isinstance(item, pd.DataFrame):  # Even a small one is made of many objects.
        return True
    if isinstance(item, np.ndarray | pd.Series) or sparse.issparse(item):
        return item.size >= _MANY_VALUES
    if isinstance(item, list | tuple | dict):
        return len(item) >= _MANY_ITEMS
    # Another library's table or tensor, or a lazy data set.
    has_rows = hasattr(type(item), "__len__") and hasattr(type(item), "__getitem__")
    own = type(item).__module__.partition(".")[0] not in ("builtins", "collections", "numpy", "pandas")
    return has_rows and own and not isinstance(item, BaseEstimator)


def code_versions(code: Iterable[Code]) -> dict[str, str]:
    """The identity of each library, and of each module of the user's, that the code depends on."""
    found: dict[str, str] = {}
    waiting = {*ALWAYS_USED, *_IMPORTED_LATE, *map(_module_of, code)}
    while waiting:
        name = waiting.pop()
        release = release_of(name)
        if release is not None:
            found[name.partition(".")[0]] = release
        elif name not in found and name != "__main__" and getattr(sys.modules.get(name), "__file__", None):
            found[name] = _identity(sys.modules[name])
            waiting |= {
                _module_of(item) for item in vars(sys.modules[name]).values() if isinstance(item, Code)
            }
    return {
        name: identity
        for name, identity in sorted(found.items())
        if identity != PYTHON and name != "enoughdata"
    }


def find_mismatch(needed: Mapping[str, str]) -> str | None:
    """How this process's code differs from the client's `code_versions`, with the remedy."""
    for name, wanted in needed.items():
        if name in _IMPORTED_LATE and name not in sys.modules and not find_spec(name):
            continue  # A call that does use it will say so.
        is_library = wanted.startswith(f"{name} ")
        try:
            module = import_module(name)
        except Exception as error:
            remedy = "Install it" if is_library else "Put its folder on PYTHONPATH"
            return (
                f"cannot import {name} ({describe(error)}). {remedy} where the workers run, and restart them."
            )
        has = release_of(name) or _identity(module)
        if has == wanted:
            continue
        if is_library:
            if not has.startswith(f"{name} "):
                has = f"another copy of {name}"
            return (
                f"has {has}, and this machine has {wanted}. Install the same release on both, and "
                "restart the workers."
            )
        return (
            f"has loaded another version of {name} than this process has. Give both the same file, and restart "
            "whichever loaded it before it changed."
        )
    return None


def module_settings(modules: Iterable[str]) -> dict[str, dict[str, str]]:
    """The plain global values of the user's modules, as Python literals. A worker's own import would miss a change."""
    return {
        name: {
            variable: repr(value)
            for variable, value in vars(sys.modules[name]).items()
            if not variable.startswith("__") and _is_literal(value)
        }
        for name in modules
        if release_of(name) is None
    }


def adopt_settings(settings: Mapping[str, Mapping[str, str]]) -> None:
    """In a worker: give the user's modules the client's `module_settings`, if those are new to it."""
    for name, literals in settings.items():
        if _adopted.get(name) != literals:
            with suppress(ImportError):  # The call itself will say so.
                vars(import_module(name)).update(
                    {variable: literal_eval(text) for variable, text in literals.items()}
                )
            _adopted[name] = literals


def _is_literal(value: object) -> bool:
    """Whether a value is small, and its ``repr`` can be read back."""
    if type(value) is float:
        return math.isfinite(value)
    if isinstance(value, list | tuple | set | dict):
        items = chain(*value.items()) if isinstance(value, dict) else value
        is_small = type(value) in (list, tuple, set, dict) and len(value) <= _MOST_ITEMS
        return is_small and all(item is not value and _is_literal(item) for item in items)
    return type(value) in (type(None), bool, int, str)


def _module_of(code: Code) -> str:
    return code.__name__ if isinstance(code, ModuleType) else str(code.__module__)


def _identity(module: ModuleType) -> str:
    """The module's file when it was first met, and its bytecode, in case the file had changed by then."""
    # Reloading makes a new spec. Holding the old one keeps its id from being reused.
    spec = module.__spec__ or module
    if id(spec) not in _sources:
        file = Path(getattr(module, "__file__", None) or "")
        source = hashlib.sha256(file.read_bytes() if file.is_file() else b"").hexdigest()
        _sources[id(spec)] = spec, fingerprint([source, *_bytecode(module, module.__name__)])
    return _sources[id(spec)][1]


def _bytecode(holder: ModuleType | type, module: str) -> Iterator[CodeType]:
    for item in list(vars(holder).values()):
        if isinstance(item, FunctionType) and item.__module__ == module:
            yield item.__code__
        elif isinstance(item, type) and item.__module__ == module and isinstance(holder, ModuleType):
            yield from _bytecode(item, module)
