"""Checks of numeric arguments, worded for the user."""

from numbers import Integral

from enoughdata._errors import InputError


def need_at_least(least: float, **values: float) -> None:
    """Refuse any named value that is below ``least``, infinite or NaN."""
    for name, value in values.items():
        if not least <= value < float("inf"):
            raise InputError(f"{name} must be {least} or more, but is {value!r}.")


def need_count(least: int, **values: int) -> None:
    """Refuse any named value that is not a whole number from ``least`` up."""
    for name, value in values.items():
        if not isinstance(value, Integral) or value < least:
            raise InputError(f"{name} must be a whole number, {least} or more, but is {value!r}.")


def need_share(**values: float) -> None:
    """Refuse any named value that is not from 0 to 1."""
    for name, value in values.items():
        if not 0 <= value <= 1:
            raise InputError(f"{name} must be from 0 to 1, but is {value!r}.")
