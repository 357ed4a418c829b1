"""Telling many numbered classes from a quantity that is counted in whole numbers."""

import re

import numpy as np
import pandas as pd
from scipy.special import fdtrc

_NAME_OF_CLASSES = re.compile(r"(?i)label|class|categor|intent|species|topic")
_ROWS_A_CLASS = 3
_LEAST_FILLED = 0.9
_SMOOTH_COUNTS = 0.5
_TREND_DEGREE = 2
_TREND_LEVEL = 0.001
_MOST_ROWS, _MOST_COLUMNS = 20_000, 500


def are_class_codes(y: np.ndarray, name: str = "", inputs: pd.DataFrame | None = None) -> bool:
    """Whether ``y`` numbers its classes from 0 or 1, in an order that means nothing.

    Neighbouring values of a quantity are alike: they are about equally common, and have similar ``inputs``.
    """
    if y.ndim != 1 or y.dtype.kind not in "iuf" or (y % 1).any():
        return False
    values, counts = np.unique(y, return_counts=True)
    is_run = values[0] in (0, 1) and len(values) >= _LEAST_FILLED * (values[-1] - values[0] + 1)
    if not is_run or len(y) < _ROWS_A_CLASS * len(values) or len(values) <= 2 * _TREND_DEGREE:
        return False
    if _change_smoothly(counts) and not _NAME_OF_CLASSES.search(name):
        return False
    return inputs is None or not _has_trend(y, inputs)


def _change_smoothly(counts: np.ndarray) -> bool:
    """Whether each count is correlated with the next, as in the histogram of ages."""
    centred = counts - counts.mean()
    is_flat = np.ptp(counts) <= 1
    return not is_flat and centred[1:] @ centred[:-1] > _SMOOTH_COUNTS * (centred @ centred)


def _has_trend(y: np.ndarray, inputs: pd.DataFrame) -> bool:
    """Whether some column's mean follows a parabola in ``y``, by an F test on the means of the values of ``y``."""
    rows = np.linspace(0, len(y) - 1, min(len(y), _MOST_ROWS)).astype(int)
    numbers = inputs.iloc[rows, :_MOST_COLUMNS].select_dtypes(["number", "bool"], exclude="timedelta")
    numbers = numbers.astype(float).replace([np.inf, -np.inf], np.nan)
    # A running number follows the classes in a table that is sorted by them.
    is_running = numbers.diff().iloc[1:].gt(0).all() & numbers.mod(1).eq(0).all()
    means = numbers.loc[:, ~is_running].groupby(y[rows]).mean()
    means = means.loc[:, means.std() > 0]
    if means.empty:
        return False
    centred = (means - means.mean()).fillna(0).to_numpy()
    powers = np.vander(np.linspace(-1, 1, len(centred)), _TREND_DEGREE + 1)
    fitted = powers @ np.linalg.lstsq(powers, centred)[0]
    freedom = len(centred) - _TREND_DEGREE - 1
    explained = (fitted**2).sum(axis=0) / _TREND_DEGREE
    unexplained = ((centred - fitted) ** 2).sum(axis=0) / freedom
    p_values = fdtrc(_TREND_DEGREE, freedom, explained / unexplained.clip(1e-12 * explained))
    return bool(p_values.min() * len(p_values) < _TREND_LEVEL)
