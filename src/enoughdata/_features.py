"""Features as a checked matrix."""

from typing import Any

import numpy as np
import pandas as pd

from enoughdata._arrays import on_host
from enoughdata._errors import InputError, listing


def as_features(features: Any, name: str = "features") -> np.ndarray:
    """A matrix of finite numbers, one row an example, that is not the same in every row."""
    array = _finite_matrix(features, name)
    if (array == array[0]).all():
        raise InputError(
            f"The {name} are constant: every row is the same, so they tell no examples apart. "
            "If a network gave them, its units have died: train it again, or take another layer."
        )
    return array


def as_held_out_features(features: Any, name: str, training: Any) -> np.ndarray:
    """A matrix with the columns of the ``training`` features. Those of two frames are matched by name."""
    if hasattr(features, "columns") and hasattr(training, "columns"):
        if absent := [column for column in training.columns if column not in features.columns]:
            raise InputError(f"The {name} lack the columns {listing(absent)}. Prepare both sets alike.")
        if list(features.columns) != list(training.columns):
            features = features[list(training.columns)]
    array, wanted = _finite_matrix(features, name), int(np.prod(np.shape(training)[1:]))
    if array.shape[1] != wanted:
        raise InputError(
            f"The {name} have {array.shape[1]:,} columns, and those for training {wanted:,}. "
            "Take both from the same layer."
        )
    return array


def _finite_matrix(features: Any, name: str) -> np.ndarray:
    try:
        if isinstance(features, pd.DataFrame | pd.Series):
            features = features.to_numpy(float, na_value=np.nan)
        array = np.asarray(features.toarray() if hasattr(features, "toarray") else on_host(features))
        array = array if array.dtype == np.float32 else array.astype(float)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"The {name} must be numbers, one row an example ({error}). Encode text and categories first."
        ) from None
    if not array.size or not array.ndim:
        raise InputError(f"The {name} have shape {array.shape}. Give a row of numbers for each example.")
    array = array.reshape(len(array), -1)
    if len(bad := np.argwhere(~np.isfinite(array))):
        raise InputError(
            f"The {name} have values that are not finite (NaN or infinite): {len(bad):,} of them, the first in "
            f"row {bad[0, 0]}, column {bad[0, 1]}. Impute them, or if a network gave them, lower its learning rate."
        )
    return array
