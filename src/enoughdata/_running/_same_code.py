"""Whether a worker would run the same code. A key in the store vouches for the client's code alone."""

import hashlib
import math
import sys
from ast import literal_eval
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from importlib import import_module
from importlib.util import find_spec
from itertools import chain
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

from enoughdata._errors import describe
from enoughdata._running._fingerprint import fingerprint
from enoughdata._running._libraries import ALWAYS_USED, PYTHON, release_of
from enoughdata._running._pickling import Code

# Calls import these only as they run, so their pickles need not name them.
_IMPORTED_LATE = ("torch", "transformers")
_MOST_ITEMS = 1000
_adopted: dict[str, Mapping[str, str]] = {}
_sources: dict[int, tuple[Any, str]] = {}


def code_versions(code: Iterable[Code]) -> dict[str, str]:
    """The identity of each library, and of each module of the user's, that the code depends on."""
    found: dict[str, str] = {}
    waiting = {*ALWAYS_USED, *_IMPORTED_LATE, *map(_module_of, code)}
    while waiting:
        name = waiting.pop()
        if (release := release_of(name)) is not None:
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
        if (has := release_of(name) or _identity(module)) == wanted:
            continue
        if is_library:
            return (
                f"has {has if has.startswith(f'{name} ') else f'another copy of {name}'}, and this machine has "
                f"{wanted}. Install the same release on both, and restart the workers."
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
    if id(spec := module.__spec__ or module) not in _sources:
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
