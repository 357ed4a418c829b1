"""Typed results from the plain values of JSON. `plain`, in ``_files.py``, goes the other way."""

import math
from collections.abc import Callable
from dataclasses import fields, is_dataclass
from typing import Any, TypeVar

import numpy as np
from cattrs import Converter, override
from cattrs.gen import make_dict_structure_fn

from enoughdata._curves.curve import Estimate, Interval

Result = TypeVar("Result")

_converter = Converter()


def typed(values: Any, kind: type[Result]) -> Result:
    """``values`` as a result of that type. Keys that it does not know are passed over."""
    return _converter.structure(values, kind)


def _number(value: Any, null: float = math.nan) -> Any:
    """JSON has no NaN or infinity, so those were written as null. A whole number stays whole."""
    if value is None:
        return null
    return value if isinstance(value, int) else float(value)


def _array(values: Any, _: Any) -> np.ndarray:
    array = np.array(values)
    return array if array.dtype.kind == "i" else array.astype(float)


def _estimate(kind: type) -> Callable[..., Any]:
    """An end that is null is infinite. A field such as ``from_`` has the key ``from``."""
    special: dict[str, Any] = {
        f.name: override(rename=f.name[:-1]) for f in fields(kind) if f.name.endswith("_")
    }
    special["low"] = override(struct_hook=lambda value, _: _number(value, -math.inf))
    special["high"] = override(struct_hook=lambda value, _: _number(value, math.inf))
    return make_dict_structure_fn(kind, _converter, **special)


_converter.register_structure_hook(float, lambda value, _: _number(value))
_converter.register_structure_hook(np.ndarray, _array)
_converter.register_structure_hook(
    Interval, lambda ends, _: Interval(_number(ends[0], -math.inf), _number(ends[1], math.inf))
)
_converter.register_structure_hook_factory(
    lambda kind: isinstance(kind, type) and is_dataclass(kind) and issubclass(kind, Estimate), _estimate
)
