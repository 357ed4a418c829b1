import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.neighbors import NearestCentroid


@pytest.fixture(scope="session")
def blobs():
    """Makes three classes round the corners of a triangle, as a frame and its labels."""

    def make(rows, spread=0.7, seed=0):
        rng, codes = np.random.default_rng(seed), np.arange(rows) % 3
        X = np.array([[0, 0], [5, 0], [0, 5]])[codes] + spread * rng.normal(size=(rows, 2))
        return pd.DataFrame(X.round(4), columns=["a", "b"]), np.array(["ant", "bee", "=cow"])[codes]

    return make


class OnlyPredicts(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        self.inner_ = NearestCentroid().fit(X, y)
        self.classes_ = self.inner_.classes_
        return self

    def predict(self, X):
        return self.inner_.predict(X)


@pytest.fixture
def only_predicts():
    """A classifier that does not say how sure it is."""
    return OnlyPredicts()
