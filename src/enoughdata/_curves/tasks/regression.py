"""One number an example, or several."""

import math
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any, Self

import numpy as np

from enoughdata._curves.metrics import Metric, Response
from enoughdata._curves.targets import looks_like_classes
from enoughdata._curves.tasks._task import Task, Weight
from enoughdata._errors import InputError

# A bootstrap calls the metrics thousands of times, for which scikit-learn's checks of its arguments are too slow.
# Several outputs count alike.


def _errors(y: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """The truth minus the prediction, of shape (rows, outputs)."""
    return np.subtract(y, np.reshape(predicted, y.shape), dtype=float).reshape(len(y), -1)


def _mae(y: np.ndarray, predicted: np.ndarray, sample_weight: Weight = None) -> float:
    return np.average(np.abs(_errors(y, predicted)), axis=0, weights=sample_weight).mean()


def _rmse(y: np.ndarray, predicted: np.ndarray, sample_weight: Weight = None) -> float:
    return math.sqrt(np.average(_errors(y, predicted) ** 2, axis=0, weights=sample_weight).mean())


def _r2(y: np.ndarray, predicted: np.ndarray, sample_weight: Weight = None) -> float:
    """1 − mean squared error / variance. A constant output scores 1 if it is predicted exactly, and else 0."""
    if len(y) < 2:
        return math.nan
    mean = np.broadcast_to(np.average(y, axis=0, weights=sample_weight), y.shape)
    error = np.average(_errors(y, predicted) ** 2, axis=0, weights=sample_weight)
    variance = np.average(_errors(y, mean) ** 2, axis=0, weights=sample_weight)
    return np.mean(1 - np.divide(error, variance, out=np.sign(error), where=variance > 0))


@dataclass(frozen=True, eq=False)
class Regression(Task):
    """A response holds the predicted numbers."""

    name = family = "regression"
    estimator_type = "regressor"
    label_type = "number"
    metrics = (
        Metric("r2", _r2, greater_is_better=True, range=(-math.inf, 1), task=name),
        Metric("rmse", _rmse, greater_is_better=False, range=(0, math.inf), task=name),
        Metric("mae", _mae, greater_is_better=False, range=(0, math.inf), task=name),
    )
    aliases = MappingProxyType({"root_mean_squared_error": "rmse", "mean_absolute_error": "mae"})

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

    def guesses(self, y: np.ndarray, weight: Weight, response: Response) -> dict[str, np.ndarray]:
        median = np.quantile(y.astype(float), 0.5, axis=0, weights=weight, method="inverted_cdf")
        return {"mean": np.average(y, axis=0, weights=weight), "median": median}

    def outcome(self, y: np.ndarray) -> tuple[str, dict[str, Any]] | None:
        if y.ndim != 1:
            return None
        if (
            y.min() < 0
        ):  # The mean of an outcome that takes both signs cannot be known to within a share of itself.
            return "r2", {}
        return "r2", {"mean": float(y.mean()), "sd": float(y.std())}
