"""Extra trees without a forest's overhead, which on a few hundred rows is most of its time."""

from typing import Any, Self

import numpy as np
from sklearn.tree import ExtraTreeClassifier, ExtraTreeRegressor


class ExtraTrees:
    """The very trees of scikit-learn's forest with these settings. With ``classes``, the target holds codes."""

    def __init__(self, n_estimators: int, random_state: int | None, *, classes: bool, **options: Any) -> None:
        seeds = np.random.RandomState(random_state).randint(np.iinfo(np.int32).max, size=n_estimators)
        tree = ExtraTreeClassifier if classes else ExtraTreeRegressor
        self._trees = [tree(random_state=seed, **options) for seed in seeds]

    def fit(self, X: np.ndarray, y: np.ndarray, sample_weight: Any = None) -> Self:
        X = np.ascontiguousarray(X, np.float32)
        for tree in self._trees:
            tree.fit(X, y, sample_weight, check_input=False)
        self.classes_ = getattr(self._trees[0], "classes_", None)
        return self

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        return self._mean(X)

    def predict(self, X: np.ndarray) -> np.ndarray:
        means = self._mean(X).reshape(len(X), -1)
        return means[:, 0] if means.shape[1] == 1 else means

    def _mean(self, X: np.ndarray) -> np.ndarray:
        X = np.ascontiguousarray(X, np.float32)
        return np.divide(sum(tree.tree_.predict(X) for tree in self._trees), len(self._trees))
