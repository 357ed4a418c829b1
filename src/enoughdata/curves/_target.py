"""Targets as plain arrays."""

from typing import Any

import numpy as np
import pandas as pd

from enoughdata._arrays import on_host
from enoughdata._errors import InputError
from enoughdata.curves._time_to_event import from_fields, is_time_to_event

MOST_GUESSED_CLASSES = 20


def as_target(y: Any) -> np.ndarray:
    """``y`` as an array of shape (rows,), or (rows, outputs) for several numeric outputs."""
    y = on_host(y)
    if isinstance(y, list | tuple) and np.ndim(y) == 1:
        y = pd.Series(y)  # NumPy would turn a NaN among strings into the class "nan".
    y = np.asarray(y)
    if y.ndim == 2 and y.shape[1] == 1:
        y = y[:, 0]
    if y.ndim not in (1, 2) or not len(y):
        raise InputError(f"y needs one target for each row of X, but its shape is {y.shape}.")
    return from_fields(y) if is_time_to_event(y) else y


def has_target(y: np.ndarray) -> np.ndarray:
    """For each row, whether its target is there and finite."""
    if is_time_to_event(y):
        return np.isfinite(y["time"])
    missing = pd.isna(y)
    if y.dtype.kind in "fO":
        missing |= pd.DataFrame(y).isin([np.inf, -np.inf]).to_numpy().reshape(y.shape)
    return ~missing.reshape(len(y), -1).any(axis=1)


def plain_target(y: np.ndarray) -> np.ndarray:
    """A complete target as numbers, booleans or strings, never as Python objects."""
    if y.dtype.kind in "biufU" or is_time_to_event(y):
        return y
    kind = pd.api.types.infer_dtype(y.ravel())
    types = {
        "boolean": bool,
        "integer": int,
        "floating": float,
        "mixed-integer-float": float,
        "decimal": float,
    }
    return y.astype(types.get(kind, str))


def looks_like_classes(y: np.ndarray) -> bool:
    """Text, two values, or a few whole numbers that recur are classes; other numbers are quantities."""
    if y.ndim == 2 or y.dtype.kind in "bU":
        return y.ndim == 1
    values = np.unique(y)
    few = len(values) <= min(MOST_GUESSED_CLASSES, len(y) / 3) and np.all(values == np.round(values))
    return bool(few or len(values) <= 2)
