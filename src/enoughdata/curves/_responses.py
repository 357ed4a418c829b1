"""Asking a fitted model for its response, and blaming the model when that is not what was asked for."""

import warnings
from typing import Any

import numpy as np

from enoughdata._arrays import on_host
from enoughdata.curves._metrics import Response
from enoughdata.curves.tasks import Task
from enoughdata.curves.tasks._task import ResponseError

_SUM_TOLERANCE = 0.02


def respond(model: Any, X: Any, rows: int, task: Task, response: Response, y: np.ndarray) -> np.ndarray:
    """The checked response to ``rows`` examples of a model that was fitted on ``y``."""
    result = task.respond(_Checked(model, rows, len(np.unique(y)) if y.ndim == 1 else None), X, response, y)
    if result.ndim == 0 or len(result) != rows:
        raise ResponseError("the model did not return one prediction for each test row")
    if np.isnan(result).any():
        raise ResponseError("the model predicted NaN")
    if response == "probabilities" and y.ndim == 1 and abs(result.sum(axis=1) - 1).max() > _SUM_TOLERANCE:
        warnings.warn("predict_proba gave probabilities that do not add up to 1 in each row", stacklevel=1)
    return result


class _Checked:
    """A model whose methods return what can be scored, from whichever device, or raise a `ResponseError`."""

    def __init__(self, model: Any, rows: int, classes: int | None) -> None:
        self._model, self._rows, self._classes = model, rows, classes

    def __getattr__(self, name: str) -> Any:
        found = on_host(getattr(self._model, name))
        if name not in ("predict", "predict_proba", "decision_function"):
            return found
        return lambda X: self._checked(name, on_host(found(X)))

    def _checked(self, method: str, result: Any) -> Any:
        if self._classes is None and isinstance(result, list):  # One matrix for each of several labels.
            return result
        shape = np.shape(result) if not isinstance(result, tuple) or len(result) == self._rows else ()
        if shape[:1] != (self._rows,):
            gave = (
                f"the shape {shape}" if shape else "None" if result is None else f"a {type(result).__name__}"
            )
            raise ResponseError(
                f"the model did not return one prediction for each test row: {method} gave {gave}"
            )
        if (
            method == "predict_proba"
            and self._classes
            and (len(shape) != 2 or np.shape(result)[1] < self._classes)
        ):
            raise ResponseError("the model's predict_proba did not return a column for each class")
        return result
