"""Gradient boosting for the default model: by LightGBM, or by scikit-learn where that cannot be loaded."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

# From inputs to outputs of shape (rows, outputs): the probabilities of the classes, or the one number.
Booster = Callable[[np.ndarray], np.ndarray]

# What LightGBM calls scikit-learn's settings.
_IN_LIGHTGBM = {
    "learning_rate": "learning_rate",
    "max_leaf_nodes": "num_leaves",
    "min_samples_leaf": "min_data_in_leaf",
    "max_bins": "max_bin",
    "l2_regularization": "lambda_l2",
    "random_state": "seed",
}
_REPEATABLE = {"num_threads": 1, "deterministic": True}
_WIDE = 200  # From this many features on, histograms are quicker to build by column.


@cache
def lightgbm_release() -> str | None:
    """LightGBM's version, or None if it does not load. It needs OpenMP, which macOS and slim containers lack."""
    try:
        import lightgbm
    except (ImportError, OSError):
        return None
    return lightgbm.__version__


def boosted(
    X: np.ndarray, y: np.ndarray, classes: int | None, weight: np.ndarray, seed: int, by_lightgbm: bool
) -> Booster:
    """Boosted trees, fitted to numbers or to the codes of that many ``classes``. The trees grow with the rows."""
    rows = len(y)
    rounds = max(round(min(0.5 * rows**0.62, 100)), 1)
    settings = {
        "learning_rate": float(np.clip(5 / rounds, 0.13, 0.5)),
        "max_leaf_nodes": int(np.clip(rows**0.5 / 3, 6, 31)),
        "min_samples_leaf": int(np.clip(rows / 25, 3, 20)),
        "max_bins": int(np.clip(rows / 50, 32, 255)),
        "l2_regularization": 1.0,
        "random_state": seed,
    }
    if by_lightgbm:
        return _by_lightgbm(X, y, classes, weight, rounds, settings)
    # Early stopping would switch on at 10,000 rows, and dent the curve.
    settings |= {"max_iter": rounds, "early_stopping": False}
    if classes:
        return HistGradientBoostingClassifier(**settings).fit(X, y, sample_weight=weight).predict_proba
    model = HistGradientBoostingRegressor(**settings).fit(X, y, sample_weight=weight)
    return partial(_as_outputs, model.predict, classes)


def _by_lightgbm(
    X: np.ndarray,
    y: np.ndarray,
    classes: int | None,
    weight: np.ndarray,
    rounds: int,
    settings: dict[str, Any],
) -> Booster:
    import lightgbm

    options = {_IN_LIGHTGBM[name]: value for name, value in settings.items()}
    options |= _REPEATABLE | {"objective": "regression", "min_data_in_bin": 1, "verbose": -1}
    options["force_col_wise" if X.shape[1] > _WIDE else "force_row_wise"] = True  # Or it would time both.
    if classes == 2:
        options["objective"] = "binary"
    elif classes:
        options |= {"objective": "multiclass", "num_class": classes}
    # Without keep_training_booster, the model would be written out as text and read back.
    booster = lightgbm.train(
        options, lightgbm.Dataset(X, y, weight=weight), rounds, keep_training_booster=True
    )
    return partial(_as_outputs, partial(booster.predict, num_threads=1), classes)


def _as_outputs(predict: Callable[[np.ndarray], Any], classes: int | None, X: np.ndarray) -> np.ndarray:
    """Of two classes, ``predict`` gives only the second's probability."""
    outputs = predict(X).reshape(len(X), -1)
    if classes == 2:
        return np.hstack([1 - outputs, outputs])
    return outputs
