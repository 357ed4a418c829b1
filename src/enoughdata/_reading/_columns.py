"""What a table's columns hold: numbers, dates, categories or free text."""

from typing import Any, Literal

import numpy as np
import pandas as pd
from scipy import sparse

from enoughdata._arrays import on_host
from enoughdata._errors import InputError, listing

Kind = Literal["number", "date", "category", "text"]

_NUMERIC_OBJECTS = ("integer", "floating", "mixed-integer-float", "decimal", "boolean")
_FEWEST_WORDS_IN_TEXT = 3


def as_frame(X: Any) -> pd.DataFrame:
    """A table as a pandas frame. The columns of an array are named by their positions."""
    if not isinstance(X, pd.DataFrame):
        if hasattr(X, "to_pandas"):
            X = X.to_pandas()
        else:
            values = (
                X.toarray() if sparse.issparse(X) else X if isinstance(X, list) else np.asarray(on_host(X))
            )
            if np.ndim(values) != 2:
                raise InputError(
                    f"X must be a table of shape (rows, columns), but has the shape {np.shape(values)}. "
                    "Reshape it, or pass a data frame."
                )
            X = pd.DataFrame(values, copy=False)
    if not X.shape[1]:
        raise InputError("There are no input columns. Give at least one column beside the target.")
    names = X.columns.map(str)
    if names.has_duplicates:
        twice = listing(names[names.duplicated()].unique())
        raise InputError(f"Several columns are called {twice}. Give each column a name of its own.")
    return X


def is_numeric(dtype: Any) -> bool:
    """Whether a column of this type holds numbers or booleans."""
    return getattr(dtype, "kind", "O") in "biuf"


def column_type(column: pd.Series) -> Kind:
    """Strings are free text when most of them differ and they run to several words."""
    if is_numeric(column.dtype) or column.dtype.kind == "m":
        return "number"
    if column.dtype.kind == "M":
        return "date"
    if column.dtype == object:
        held = pd.api.types.infer_dtype(column)
        if held in _NUMERIC_OBJECTS:
            return "number"
        if held in ("date", "datetime", "datetime64"):
            return "date"
    values = as_strings(column if len(column) <= 1000 and not column.hasnans else column.dropna().iloc[:1000])
    distinct = pd.unique(values)
    wordy = len(distinct) and np.mean([len(value.split()) for value in distinct]) >= _FEWEST_WORDS_IN_TEXT
    return "text" if wordy and len(distinct) > min(len(values) / 2, 100) else "category"


def as_numbers(column: pd.Series) -> np.ndarray:
    """Floats, with NaN for what is missing or infinite."""
    if column.dtype.kind == "m":
        column = column.dt.total_seconds()
    elif not is_numeric(column.dtype):
        column = pd.to_numeric(column.astype(object), errors="coerce")
    values = column.to_numpy(float, na_value=np.nan)
    return np.where(np.isfinite(values), values, np.nan)


def as_date_parts(column: pd.Series) -> np.ndarray:
    """Shape (rows, 4): days since 1970, month, weekday and hour; NaN where there is no date."""
    dates = column if column.dtype.kind == "M" else pd.to_datetime(column, errors="coerce", utc=True)
    days = (dates.dt.tz_localize(None) - pd.Timestamp(0).as_unit("s")).dt.total_seconds() / 86_400
    return np.column_stack(
        [as_numbers(p) for p in (days, dates.dt.month, dates.dt.day_of_week, dates.dt.hour)]
    )


def as_levels(column: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """Each row's code, and the distinct values as strings, in order of first appearance. Missing is ``""``."""
    if isinstance(values := column.array, pd.Categorical) and values.categories.dtype.kind == "O":
        codes, used = pd.factorize(values.codes)  # As below, but several times faster.
        names = values.categories.to_numpy()
        return codes, np.array(["" if code < 0 else str(names[code]) for code in used], object)
    try:
        codes, levels = pd.factorize(column, use_na_sentinel=False)
    except TypeError:  # Lists and dicts in cells cannot be hashed.
        codes, levels = pd.factorize(column.map(str))
    texts = [one if type(one) is str else "" if pd.isna(one) is True else str(one) for one in levels.tolist()]
    return codes, np.array(texts, object)


def as_strings(column: pd.Series) -> np.ndarray:
    """Each row's value as a string."""
    codes, levels = as_levels(column)
    return levels[codes]
