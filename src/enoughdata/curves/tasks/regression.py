"""One number an example, or several."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.metrics import mean_absolute_error, mean_squared_error, r2_score

from enoughdata._errors import InputError
from enoughdata.curves._metrics import Metric, Response
from enoughdata.curves._target import looks_like_classes
from enoughdata.curves.tasks._task import Task


def _rmse(y: np.ndarray, predicted: np.ndarray, sample_weight: np.ndarray | None = None) -> float:
    return math.sqrt(mean_squared_error(y, predicted, sample_weight=sample_weight))


@dataclass(frozen=True, eq=False)
class Regression(Task):
    """A response holds the predicted numbers."""

    name = family = "regression"
    estimator_type, trivial_name = "regressor", "mean"
    metrics = (
        Metric("r2", r2_score, greater_is_better=True, range=(-math.inf, 1), task=name),
        Metric("rmse", _rmse, greater_is_better=False, range=(0, math.inf), task=name),
        Metric("mae", mean_absolute_error, greater_is_better=False, range=(0, math.inf), task=name),
    )

    @classmethod
    def _of(cls, y: np.ndarray, *held_out: np.ndarray) -> Self:
        if y.dtype.kind == "U":
            raise InputError(
                f"Regression needs a numeric target, but this one holds text such as {y[0].item()!r}. "
                "Choose classification, with a metric such as accuracy, or another target."
            )
        return cls()

    @classmethod
    def suits(cls, y: np.ndarray) -> bool:
        return not looks_like_classes(y)

    @classmethod
    def estimator(cls, name: str, classifier: Any, regressor: Any) -> Any:
        return regressor

    def respond(self, model: Any, X: Any, response: Response, trained_on: np.ndarray) -> np.ndarray:
        return np.asarray(model.predict(X), float)

    def trivial_response(self, y: np.ndarray, weight: np.ndarray | None, response: Response) -> np.ndarray:
        return np.average(y, axis=0, weights=weight)
