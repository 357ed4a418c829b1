"""Columns to be wary of: identifiers, and columns that give the target away."""

import re

import numpy as np
import pandas as pd
from sklearn.tree import DecisionTreeRegressor

from enoughdata._reading._columns import Kind, as_levels, as_numbers
from enoughdata.dimensions._encoding import Encoded

_FEWEST_ROWS = 20
_LEAKED_SHARE = 0.97
_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid|guid|unnamed)($|[\W_\d])|^(key|index|idx|row)$)|[a-z]I[Dd]$")


def is_identifier(column: pd.Series, kind: Kind) -> bool:
    """Whether nearly every row has a value of its own that is a label and not a quantity."""
    if kind not in ("number", "category") or column.count() < _FEWEST_ROWS:
        return False
    if kind == "category":
        return len(as_levels(column.dropna())[1]) >= 0.95 * column.count()
    values = as_numbers(column.dropna())
    if not np.all(values % 1 == 0) or len(np.unique(values)) < 0.95 * len(values):
        return False
    return named_as_identifier(column.name) or bool(np.ptp(values) < 1.1 * len(values))


def named_as_identifier(name: object) -> bool:
    """``id``, ``patient_id``, ``PassengerId``, ``Unnamed: 0`` and the like."""
    return bool(_ID_NAME.search(str(name)))


def gives_target_away(encoded: Encoded, column: int, target: np.ndarray, half: np.ndarray) -> bool:
    """Whether one tree on this column alone predicts held-out targets almost perfectly."""
    features = np.column_stack([encoded.ranks[:, encoded.features_of([column])], encoded.cells[:, column]])
    if len(target) < _FEWEST_ROWS or half.all() or not half.any():
        return False
    error = 0.0
    for held_out in (half, ~half):
        tree = DecisionTreeRegressor(random_state=0).fit(features[~held_out], target[~held_out])
        error += (
            (tree.predict(features[held_out]).reshape(-1, target.shape[1]) - target[held_out]) ** 2
        ).sum()
    return bool(error <= (1 - _LEAKED_SHARE) * (target**2).sum())
