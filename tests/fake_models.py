"""Models whose behaviour is known exactly. Column 0 of their inputs is the row's number."""

import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin


def numbered(rows):
    return np.arange(rows, dtype=float)[:, None]


class OffBy(RegressorMixin, BaseEstimator):
    """For y = the row's number, every prediction is off by scale / n."""

    def __init__(self, scale=100.0):
        self.scale = scale

    def fit(self, X, y):
        self.error_ = self.scale / len(y)
        return self

    def predict(self, X):
        return np.asarray(X)[:, 0] + self.error_


class Spy(ClassifierMixin, BaseEstimator):
    """Appends each fit's training rows, test rows and weights to a file, which every process can reach."""

    def __init__(self, log, pause=0.0, fails_below=0):
        self.log = log
        self.pause = pause
        self.fails_below = fails_below

    def fit(self, X, y, sample_weight=None):
        if len(y) < self.fails_below:
            raise ValueError("too few rows for this model")
        time.sleep(self.pause * len(y))
        self.rows_, self.weights_, self.classes_ = np.asarray(X)[:, 0], sample_weight, np.unique(y)
        return self

    def predict(self, X):
        parts = self.rows_, np.asarray(X)[:, 0], [] if self.weights_ is None else self.weights_
        with Path(self.log).open("a") as file:
            file.write("|".join(" ".join(str(int(value)) for value in part) for part in parts) + "\n")
        return np.full(len(X), self.classes_[0])


def spied(log):
    """The (train, test, weights) of every fit."""
    lines = Path(log).read_text().splitlines() if Path(log).exists() else []
    return [tuple(np.array(part.split(), int) for part in line.split("|")) for line in lines]


@contextmanager
def noted(code):
    """Expect a warning that is a note with this code."""
    with pytest.warns(UserWarning) as caught:  # noqa: PT030 (it is told by its code)
        yield
    assert code in [getattr(warning.message.args[0], "code", None) for warning in caught]
