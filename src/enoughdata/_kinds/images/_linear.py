"""The linear model for pixels and for an encoder's features."""

import warnings
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, RidgeCV

from enoughdata.curves.tasks import Task

# For rows of mean squared length 1, which makes one penalty suit pixels and features alike.
_INVERSE_PENALTY = 10.0
_RIDGE_PENALTIES = np.geomspace(1e-3, 1e3, 13)
_MOST_ROTATED_ROWS = 2000


class Centred(TransformerMixin, BaseEstimator):
    """Flattens each example, takes the mean off, and scales all values alike to rows of mean squared length 1.

    With ``rotate``, rows far longer than they are many are given as coordinates in their own span. A linear
    model with a ridge penalty finds the same answer there, sooner.
    """

    def __init__(self, rotate: bool = False) -> None:
        self.rotate = rotate

    def fit(self, X: Any, y: Any = None) -> Self:
        self.fit_transform(X)
        return self

    def fit_transform(self, X: Any, y: Any = None, **_: Any) -> np.ndarray:
        rows = _flat(X)
        self.mean_ = rows.mean(axis=0, dtype=np.float64).astype(np.float32)
        rows -= self.mean_
        self.length_ = np.sqrt(np.einsum("ij,ij->i", rows, rows).mean()) or np.float32(1)
        rows /= self.length_
        self.span_ = None
        if not (self.rotate and len(rows) <= min(_MOST_ROTATED_ROWS, rows.shape[1] / 4) and rows.any()):
            return rows
        values, vectors = np.linalg.eigh((rows @ rows.T).astype(float))
        kept = values > 1e-6 * values[-1]
        self.span_ = rows, vectors[:, kept] / np.sqrt(values[kept])
        return vectors[:, kept] * np.sqrt(values[kept])

    def transform(self, X: Any) -> np.ndarray:
        rows = _flat(X)
        rows -= self.mean_
        rows /= self.length_
        return rows if self.span_ is None else (rows @ self.span_[0].T) @ self.span_[1]


def _flat(X: Any) -> np.ndarray:
    return np.array(X, np.float32).reshape(len(X), -1)


class _Logistic(LogisticRegression):
    """Stops at ``max_iter`` without a word: on pixels the last steps change no prediction worth the time."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            return super().fit(X, y, sample_weight)


def linear_steps(task: type[Task]) -> list[tuple[str, Any]]:
    """The last steps of a pipeline: logistic regression, or ridge regression."""
    model = task.estimator("linear", _Logistic(C=_INVERSE_PENALTY), RidgeCV(_RIDGE_PENALTIES))
    return [("centre", Centred(rotate=True)), ("model", model)]
