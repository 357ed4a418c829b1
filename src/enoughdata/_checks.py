"""Checks of arguments, worded alike wherever they are made."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

from enoughdata._errors import InputError, suggest


def need_at_least(least: float, **values: float) -> None:
    """Refuse any named value that is below ``least``, infinite or NaN."""
    for name, value in values.items():
        if not least <= value < math.inf:
            raise InputError(f"{name} must be {least} or more, but is {value!r}.")


def need_count(least: int, **values: int) -> None:
    """Refuse any named value that is not a whole number from ``least`` up."""
    for name, value in values.items():
        if isinstance(value, bool) or not isinstance(value, Integral) or value < least:
            raise InputError(f"{name} must be a whole number, {least} or more, but is {value!r}.")


def need_share(**values: float) -> None:
    """Refuse any named value that is not from 0 to 1."""
    for name, value in values.items():
        if not 0 <= value <= 1:
            raise InputError(f"{name} must be from 0 to 1, but is {value!r}.")


def need_number(name: str, value: Any, *, zero: bool = False, below: float = math.inf) -> None:
    """Refuse anything but a positive number under ``below``, or zero if that is allowed."""
    if not isinstance(value, Real) or not (0 < float(value) < below or (zero and value == 0)):
        limit = f" and below {below:g}" if below < math.inf else ""
        raise InputError(f"{name} must be a number {'from' if zero else 'above'} 0{limit}, not {value!r}.")


def need_choice(name: str, value: object, choices: Collection[str]) -> None:
    """Refuse a ``value`` that is not among the ``choices``."""
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"Unknown {name} {value!r}. {suggest(value, choices)}")
