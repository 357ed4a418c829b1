"""The models for a table."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn import ensemble, linear_model, neighbors
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline

from enoughdata._inputs._own_models import name_of, on_device
from enoughdata._kinds.tables._blend import RIDGE_PENALTIES, BlendClassifier, BlendRegressor
from enoughdata._kinds.tables._encoder import TableEncoder
from enoughdata._reading._columns import is_numeric
from enoughdata.curves._models import fresh_model
from enoughdata.curves.tasks import Task

DESCRIPTIONS = {
    "auto": "a blend of a linear model, extra trees and gradient boosting",
    "linear": "a linear model with a ridge penalty",
    "forest": "a random forest",
    "boosting": "gradient-boosted trees",
    "knn": "five nearest neighbours",
    "mlp": "a neural network with one hidden layer",
}


def named_model(name: str, task: type[Task]) -> Pipeline:
    """The model of that name, behind an encoder that takes any table."""
    return Pipeline(
        [("encode", TableEncoder(task.family)), ("model", task.estimator(name, *_estimators(name)))]
    )


def _estimators(name: str) -> tuple[Any, Any]:
    """The classifier and the regressor of that name."""
    if name == "auto":
        return BlendClassifier(), BlendRegressor()
    if name == "linear":
        return linear_model.LogisticRegression(max_iter=2000), linear_model.RidgeCV(RIDGE_PENALTIES)
    if name == "forest":
        return ensemble.RandomForestClassifier(), ensemble.RandomForestRegressor(max_features=0.33)
    if name == "boosting":
        # The usual 20 rows a leaf would leave a model of fewer than 40 rows without a single split.
        options = {"min_samples_leaf": 5, "l2_regularization": 1.0, "early_stopping": False}
        return ensemble.HistGradientBoostingClassifier(**options), ensemble.HistGradientBoostingRegressor(
            **options
        )
    if name == "knn":
        return neighbors.KNeighborsClassifier(), neighbors.KNeighborsRegressor()
    from enoughdata import networks

    return networks.MLPClassifier(), networks.MLPRegressor()


def build_model(model: Any, task: type[Task], frame: pd.DataFrame, device: str | None) -> tuple[Any, str]:
    """A resolved model made ready for this table, and what a report calls it.

    The user's own gets the table as it is. Only a bare scikit-learn estimator, which could not take text or
    gaps, is put behind the encoder.
    """
    if isinstance(model, str):
        description = task.model_descriptions.get(model) or DESCRIPTIONS[model].capitalize()
        return on_device(named_model(model, task), device), f"{description} ({model})"
    example = fresh_model(model, 0)
    description = name_of(example)
    bare = type(example).__module__.startswith(("sklearn.", "enoughdata.")) and not any(
        isinstance(part, Pipeline | ColumnTransformer) for part in (example, *example.get_params().values())
    )
    if bare and not (
        all(map(is_numeric, frame.dtypes)) and np.isfinite(frame.to_numpy(float, na_value=np.nan)).all()
    ):
        model = Pipeline([("encode", TableEncoder(task.family)), ("model", example)])
        description += ", with the table encoded as numbers"
    return on_device(model, device), description
