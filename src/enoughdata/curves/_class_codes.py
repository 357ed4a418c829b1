"""Classifiers that take only the classes 0 to k - 1, as XGBoost's and skorch's do."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from enoughdata._arrays import on_host
from enoughdata._errors import InputError
from enoughdata.curves._stacking import Training


class OnCodes:
    """A model that was fitted on each label's position among ``classes_``, and predicts the labels."""

    def __init__(self, model: Any, classes: np.ndarray) -> None:
        self._model, self.classes_ = model, classes

    def predict(self, X: Any) -> np.ndarray:
        return self.classes_[np.asarray(on_host(self._model.predict(X))).astype(int)]

    def __getattr__(self, name: str) -> Any:
        return getattr(self._model, name)


def fit_on_labels_or_codes(
    make: Callable[[], Training], fit: Callable[[Training], Any], first: Training
) -> Any:
    """The model of ``first``, fitted. If it refuses the labels, a new one from ``make`` gets their codes.

    The labels come first because settings such as ``class_weight`` may name them.
    """
    try:
        fit(first)
        return first.model
    except (InputError, MemoryError):
        raise
    except Exception:
        classes, codes = np.unique(first.y, return_inverse=True)
        if first.y.ndim != 1 or (first.y.dtype == codes.dtype and np.array_equal(first.y, codes)):
            raise
        training = replace(make(), y=codes)
        if training.validation:
            X, y = training.validation
            training = replace(training, validation=(X, np.searchsorted(classes, y)))
        fit(training)
        return OnCodes(training.model, classes)
