"""Digests that are equal only when data, settings and code are provably the same."""

import copyreg
import dis
import hashlib
import logging
import re
import sys
from collections.abc import Iterator
from functools import cached_property
from importlib import import_module
from importlib.util import resolve_name
from types import BuiltinFunctionType, CodeType, FunctionType, MappingProxyType, MethodType, ModuleType
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from enoughdata._arrays import LazyRows, is_lazy
from enoughdata._running.libraries import release_of

_PLAIN = (type(None), bool, int, float, complex, str, bytes, type(Ellipsis), range, slice)
# What Python, abc, dataclasses, typing and scikit-learn keep on a class, and which no fit depends on.
_BOOKKEEPING = re.compile(
    r"_abc_impl|__(dict|weakref|doc|module|firstlineno|slotnames|orig_bases|parameters|annotat.*|dataclass_.*)__"
)
# Libraries that read no settings from files or variables, and that nobody edits under one version number.
_SETTLED = {"enoughdata", "numpy", "scipy", "pandas", "sklearn", "torch", *sys.stdlib_module_names}


class UnprovableError(Exception):
    """Something's identity cannot be established, so results that depend on it must not be reused."""


def fingerprint(value: Any, *, trust_code: bool = False) -> str:
    """A digest of a value, and of the user's code that it holds or refers to.

    A library's code counts by its name and version. The user's counts by its bytecode (what runs, even if the
    file has changed since), defaults, closure and globals. With ``trust_code``, the user vouches for their
    code, which then counts by name, and whatever cannot be inspected counts by its type.
    """
    try:
        return _Digester(trust_code).digest(value).hex()
    except RecursionError as error:
        raise UnprovableError("it is nested too deeply to inspect") from error


def holds_outside_code(value: Any) -> bool:
    """Whether a value holds code that may act differently although its fingerprint is the same.

    Such code may read a file or a variable, or belong to a package that was installed again under one version.
    """
    digester = _Digester(trust_code=True)
    digester.digest(value)
    return not digester.packages <= _SETTLED


def fingerprint_rows(X: Any) -> str:
    """A digest of examples. A lazy data set is read in full, unless it has a ``cache_key``."""
    if isinstance(X, LazyRows) and hasattr(X.source, "cache_key"):
        return fingerprint([fingerprint_rows(X.source), X.rows])
    if not is_lazy(X) or hasattr(X, "cache_key"):
        return fingerprint(X)
    return fingerprint([fingerprint(X[index]) for index in range(len(X))])


class _Digester:
    """Digests a value by digesting its parts, each only once."""

    def __init__(self, trust_code: bool) -> None:
        self._trust_code = trust_code
        self.packages: set[str] = set()  # Of all the code that was met.
        self._seen: dict[int, tuple[Any, bytes]] = {}  # Holding the object keeps its id from being reused.

    def digest(self, value: Any) -> bytes:
        if type(value) in _PLAIN:
            return hashlib.sha256(f"{type(value).__name__} {value!r}".encode(errors="surrogatepass")).digest()
        if id(value) not in self._seen:
            self._seen[id(value)] = value, f"cycle {len(self._seen)}".encode()
            digest = hashlib.sha256(type(value).__name__.encode())
            if isinstance(value, np.ndarray) and value.dtype.kind not in "OT" and not np.ma.isMA(value):
                digest = hashlib.sha256(f"{value.dtype} {value.shape}".encode())
                digest.update(np.ascontiguousarray(value).reshape(-1).view(np.uint8).data)
            else:
                for part in self._parts(value):
                    digest.update(self.digest(part))
            self._seen[id(value)] = value, digest.digest()
        return self._seen[id(value)][1]

    def _parts(self, value: Any) -> list[Any]:
        """The simpler values that determine ``value``."""
        if type(value) in (list, tuple):
            return list(value)
        if type(value) in (dict, MappingProxyType):
            return [part for item in value.items() for part in item]
        if type(value) in (set, frozenset):
            return sorted(map(self.digest, value))
        if isinstance(value, type | FunctionType | ModuleType | CodeType):
            return self._code_parts(value)
        if isinstance(value, MethodType | classmethod | staticmethod):
            return [value.__func__, getattr(value, "__self__", None)]
        if isinstance(value, property):
            return [value.fget, value.fset]
        if isinstance(value, cached_property):
            return [value.func]
        if isinstance(value, logging.Logger):
            return []
        parts = _data_parts(value)
        return self._state_parts(value) if parts is None else parts

    def _state_parts(self, value: Any) -> list[Any]:
        """What the copy protocol would rebuild the object from."""
        reduce = copyreg.dispatch_table.get(type(value), lambda other: other.__reduce_ex__(4))
        try:
            reduced = reduce(value)
        except Exception as error:
            if self._trust_code:
                return [type(value)]
            raise UnprovableError(f"it holds a {type(value).__name__}, which cannot be inspected") from error
        # A global, known by its name: a built-in, a ufunc or a wrapped function.
        if isinstance(reduced, str):
            module = getattr(value, "__module__", None)
            if isinstance(value, BuiltinFunctionType) and release_of(module) is None and not self._trust_code:
                raise UnprovableError(f"it calls {reduced}, compiled code that has no version")
            return [reduced, _home(module), release_of(module), getattr(value, "__wrapped__", None)]
        return [type(value), *(list(part) if isinstance(part, Iterator) else part for part in reduced)]

    def _code_parts(self, code: type | FunctionType | ModuleType | CodeType) -> list[Any]:
        """A library's code by its name and release; the user's by its bytecode and all that it refers to."""
        if isinstance(code, CodeType):
            arguments = code.co_argcount, code.co_posonlyargcount, code.co_kwonlyargcount, code.co_flags
            return [code.co_code, code.co_consts, code.co_names, code.co_varnames, arguments]
        module = code.__name__ if isinstance(code, ModuleType) else code.__module__
        if isinstance(code, FunctionType):  # functools.wraps lends a wrapper the name of what it wraps.
            module = code.__globals__.get("__name__") or "__main__"
        release = release_of(module)
        self.packages.add(str(module).partition(".")[0])
        name = getattr(code, "__qualname__", "")
        if release is not None:
            made_on_demand = isinstance(code, FunctionType) and "<" in code.__code__.co_qualname
            if not made_on_demand:
                return [_home(module), name, release]
        elif self._trust_code:
            return [module, name]
        if isinstance(code, ModuleType):
            return [{name: value for name, value in vars(code).items() if not name.startswith("__")}]
        if isinstance(code, type):
            members = {
                name: member
                for name, member in vars(code).items()
                if not _BOOKKEEPING.fullmatch(name) and not _is_generated(member)
            }
            return [name, code.__bases__, members]
        return [
            release,
            code.__code__,
            code.__defaults__,
            code.__kwdefaults__,
            [_content(cell) for cell in code.__closure__ or ()],
            [] if release else list(_outside_names(code.__code__, code.__globals__)),
        ]


def _home(module: str | None) -> str | None:
    """The module that identifies a library's class or function. Our own may move without changing any key."""
    return "enoughdata" if str(module).startswith("enoughdata.") else module


def _data_parts(value: Any) -> list[Any] | None:
    """The content of an array, table or tensor, however it is laid out in memory."""
    if isinstance(value, pd.DataFrame):
        return [value.columns, value.index, *(column.array for _, column in value.items())]
    if isinstance(value, pd.RangeIndex):
        return [range(value.start, value.stop, value.step)]
    if isinstance(value, pd.Series):
        return [value.name, value.index, value.array]
    if isinstance(value, pd.Categorical):
        return [value.categories, value.codes, value.ordered]
    if isinstance(value, pd.Index | pd.api.extensions.ExtensionArray):
        return [str(value.dtype), np.asarray(value)]
    if type(value) is np.ndarray:  # Of objects or strings.
        items = value.ravel().tolist()
        return [value.shape, repr(items) if set(map(type, items)) <= set(_PLAIN) else items]
    if sparse.issparse(value):
        rows = value.tocsr()
        return [rows.shape, rows.data, rows.indices, rows.indptr]
    if "torch" in sys.modules and isinstance(value, sys.modules["torch"].Tensor):
        return [str(value.dtype), value.requires_grad, value.detach().cpu().double().numpy()]
    if hasattr(type(value), "__getitem__") and hasattr(value, "cache_key"):
        return [type(value), value.cache_key]
    return None


def _is_generated(member: Any) -> bool:
    """Whether a class's member is a slot, or one of the ``set_*_request`` methods of scikit-learn."""
    return type(member).__name__ in ("member_descriptor", "getset_descriptor", "RequestMethod")


def _content(cell: Any) -> Any:
    """The value of a variable in a closure."""
    try:
        return cell.cell_contents
    except ValueError:  # The variable has not been assigned yet.
        return None


def _outside_names(code: CodeType, namespace: dict[str, Any]) -> Iterator[Any]:
    """The globals that the code reads and the modules that it imports, nested functions included."""
    steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
    for position, step in enumerate(steps):
        if step.opname in ("LOAD_GLOBAL", "LOAD_NAME") and step.argval in namespace:
            yield namespace[step.argval]
        elif step.opname == "IMPORT_NAME":
            level = steps[position - 2].argval
            members = steps[position - 1].argval
            try:
                module = import_module(resolve_name("." * level + step.argval, namespace.get("__package__")))
                __import__(module.__name__, fromlist=members)  # Members may be modules themselves.
            except ImportError:
                continue
            yield module
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _outside_names(constant, namespace)
