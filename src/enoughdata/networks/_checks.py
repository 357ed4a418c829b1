"""Checks on settings, worded alike wherever they are made."""

import math
from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any

from enoughdata._errors import InputError, suggest


def check_choice(name: str, value: object, choices: Sequence[str]) -> None:
    """Refuse a ``value`` that is not among the ``choices``."""
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"Unknown {name} {value!r}. {suggest(value, choices)}")


def check_count(name: str, value: Any, least: int = 1) -> None:
    """Refuse anything but a whole number from ``least`` up."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}.")


def check_number(name: str, value: Any, *, zero: bool = False, below: float = math.inf) -> None:
    """Refuse anything but a positive number under ``below``, or zero if that is allowed."""
    if not isinstance(value, Real) or not (0 < float(value) < below or (zero and value == 0)):
        limit = f" and below {below:g}" if below < math.inf else ""
        raise InputError(f"{name} must be a number {'from' if zero else 'above'} 0{limit}, not {value!r}.")
