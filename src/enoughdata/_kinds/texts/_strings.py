"""Texts as a list of strings, from any container and back."""

from typing import Any

import numpy as np
import pandas as pd

from enoughdata._errors import InputError


def as_texts(X: Any) -> list[str]:
    """The strings of a list, an array, a series or a table of one column. A missing text is empty."""
    if isinstance(X, str | bytes) or not hasattr(X, "__iter__"):
        raise InputError(f"X must hold one text for each row, but is {X!r:.60}. Give a list of strings.")
    if hasattr(X, "shape"):
        if not X.shape or tuple(X.shape[1:]) not in ((), (1,)):
            raise InputError(
                f"X must hold one text for each row, but has the shape {X.shape}. Give the one column of text."
            )
        X = np.asarray(X, object).ravel()
    texts = list(X)
    for row, text in enumerate(texts):
        if not isinstance(text, str) and pd.isna(text) is not True:
            raise InputError(f"Text {row} is {text!r:.60}, not a string. Convert it, or leave it out.")
    return [str(text) if isinstance(text, str) else "" for text in texts]


def like_texts(texts: list[str], original: Any) -> Any:
    """``texts`` in the kind of container that ``original`` is, with its index and names."""
    if isinstance(original, pd.Series):
        return pd.Series(texts, original.index, str, original.name)
    if isinstance(original, pd.DataFrame):
        return pd.DataFrame({original.columns[0]: texts}, original.index, dtype=str)
    if isinstance(original, np.ndarray):
        return np.array(texts, object).reshape(original.shape)
    if type(original).__module__.startswith("polars."):
        if hasattr(original, "columns"):
            return type(original)({original.columns[0]: texts}, {original.columns[0]: str})
        return type(original)(original.name, texts, str)
    return texts
