"""The models for a table."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn import ensemble, linear_model, neighbors
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline

from enoughdata._audit._own_models import on_device
from enoughdata._kinds.tables._blend import RIDGE_PENALTIES, BlendClassifier, BlendRegressor
from enoughdata._kinds.tables._encoder import TableEncoder
from enoughdata._reading._columns import is_numeric
from enoughdata.curves._metrics import Task
from enoughdata.curves._models import final_step, fresh_model

DESCRIPTIONS = {
    "auto": "a blend of a linear model, extra trees and gradient boosting",
    "linear": "a linear model with a ridge penalty",
    "forest": "a random forest",
    "boosting": "gradient-boosted trees",
    "knn": "five nearest neighbours",
    "mlp": "a neural network with one hidden layer",
}


def named_model(name: str, task: Task) -> Pipeline:
    """The model of that name, behind an encoder that takes any table."""
    return Pipeline([("encode", TableEncoder(task)), ("model", _estimator(name, task == "classification"))])


def _estimator(name: str, classes: bool) -> Any:
    if name == "auto":
        return BlendClassifier() if classes else BlendRegressor()
    if name == "linear":
        return (
            linear_model.LogisticRegression(max_iter=2000)
            if classes
            else linear_model.RidgeCV(RIDGE_PENALTIES)
        )
    if name == "forest":
        return (
            ensemble.RandomForestClassifier()
            if classes
            else ensemble.RandomForestRegressor(max_features=0.33)
        )
    if name == "boosting":
        boosting = (
            ensemble.HistGradientBoostingClassifier if classes else ensemble.HistGradientBoostingRegressor
        )
        # The usual 20 rows a leaf would leave a model of fewer than 40 rows without a single split.
        return boosting(min_samples_leaf=5, l2_regularization=1.0, early_stopping=False)
    if name == "knn":
        return neighbors.KNeighborsClassifier() if classes else neighbors.KNeighborsRegressor()
    from enoughdata import networks

    return networks.MLPClassifier() if classes else networks.MLPRegressor()


def build_model(model: Any, task: Task, frame: pd.DataFrame, device: str | None) -> tuple[Any, str]:
    """A resolved model made ready for this table, and what a report calls it.

    The user's own gets the table as it is. Only a bare scikit-learn estimator, which could not take text or
    gaps, is put behind the encoder.
    """
    if isinstance(model, str):
        return on_device(named_model(model, task), device), f"{DESCRIPTIONS[model].capitalize()} ({model})"
    example = fresh_model(model, 0)
    description = type(final_step(example)).__name__ + " in a pipeline" * isinstance(example, Pipeline)
    bare = type(example).__module__.startswith(("sklearn.", "enoughdata.")) and not any(
        isinstance(part, Pipeline | ColumnTransformer) for part in (example, *example.get_params().values())
    )
    if bare and not (
        all(map(is_numeric, frame.dtypes)) and np.isfinite(frame.to_numpy(float, na_value=np.nan)).all()
    ):
        model = Pipeline([("encode", TableEncoder(task)), ("model", example)])
        description += ", with the table encoded as numbers"
    return on_device(model, device), description
