"""Data sets that are large enough to play the world, the pilots drawn from them, and the models tried on them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from zlib import crc32

import numpy as np
import pandas as pd
from sklearn import ensemble, linear_model, naive_bayes, neighbors, svm, tree
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

METRIC_FOR = {"binary": "roc_auc", "classes": "accuracy", "number": "r2"}
PILOT_SIZES = (100, 300, 1000)
MULTIPLES = (1, 2, 4, 10)
FEWEST_EVENTS = 8


@dataclass(frozen=True, eq=False)
class Population:
    """Shuffled rows, with classes as codes. Variants of one ``source`` are validated together."""

    name: str
    source: str
    kind: str
    X: np.ndarray
    y: np.ndarray

    @property
    def test(self) -> np.ndarray:
        """The world's test rows: the first third, from 1,500 to 4,000."""
        return np.arange(np.clip(len(self.y) // 3, 1500, 4000))

    def arrivals(self, size: int, draw: int) -> np.ndarray | None:
        """The other rows in the order of their labelling, or None if the pilot of that size has too few events."""
        rng = np.random.default_rng([crc32(self.source.encode()), size, draw])
        rows = rng.permutation(np.arange(len(self.test), len(self.y)))
        if self.kind == "binary" and np.bincount(self.y[rows[:size]], minlength=2).min() < FEWEST_EVENTS:
            return None
        return rows

    def with_noise(self, columns: int) -> "Population":
        """The same rows, with unrelated columns."""
        noise = np.random.default_rng(0).normal(size=(len(self.y), columns))
        return replace(self, name=f"{self.name}+{columns}", X=np.hstack([self.X, noise]))

    def shuffled(self) -> "Population":
        """The same rows, with labels that nothing predicts."""
        return replace(self, name=f"{self.name}+shuffled", y=np.random.default_rng(0).permutation(self.y))


def tables(shared: Path) -> Iterator[Population]:
    """The tables of ``populations/catalogue.csv``, with categories one-hot encoded and gaps filled."""
    for row in pd.read_csv(shared / "populations" / "catalogue.csv").itertuples():
        frame = pd.read_parquet(shared / "populations" / f"{row.name}.parquet")
        target = frame.pop(row.target)
        y = target.to_numpy(float) if row.kind == "number" else pd.factorize(target, sort=True)[0]
        X = pd.get_dummies(frame).astype(float)
        yield Population(row.name, row.name, row.kind, X.fillna(X.median()).to_numpy(), y)


def simulated() -> Iterator[Population]:
    """Linear targets of many Gaussian columns, which no table here resembles, with much noise and with little."""
    for columns, noise in ((12, 1.0), (40, 0.4), (40, 1.5), (150, 0.8)):
        rng = np.random.default_rng(columns)
        X = rng.normal(size=(14_000, columns))
        y = X @ rng.normal(size=columns) / np.sqrt(columns) + noise * rng.normal(size=len(X))
        for kind, target in (("number", y), ("binary", (y > 0).astype(int))):
            yield Population(f"gaussian {kind} {columns} {noise}", f"gaussian {columns}", kind, X, target)


def model_named(name: str, kind: str) -> Any:
    """A new model for that kind of target."""
    classifier, regressor = {
        "linear": (linear_model.LogisticRegression(max_iter=1000), linear_model.Ridge()),
        "tuned": (
            linear_model.LogisticRegression(C=0.1, max_iter=1000),
            linear_model.RidgeCV(np.geomspace(1e-3, 1e4, 15)),
        ),
        "trees": (ensemble.ExtraTreesClassifier(25), ensemble.ExtraTreesRegressor(25)),
        "forest": (
            ensemble.RandomForestClassifier(25, min_samples_leaf=3),
            ensemble.RandomForestRegressor(25, min_samples_leaf=3, max_features=0.33),
        ),
        "boosting": (
            ensemble.HistGradientBoostingClassifier(max_iter=40, min_samples_leaf=5, early_stopping=False),
            ensemble.HistGradientBoostingRegressor(max_iter=40, min_samples_leaf=5, early_stopping=False),
        ),
        "knn": (neighbors.KNeighborsClassifier(), neighbors.KNeighborsRegressor()),
        "tree": (tree.DecisionTreeClassifier(max_depth=6), tree.DecisionTreeRegressor(max_depth=6)),
        "plain": (naive_bayes.GaussianNB(var_smoothing=0.01), svm.SVR()),
    }[name]
    model = regressor if kind == "number" else classifier
    if "random_state" in model.get_params():
        model.set_params(random_state=0)
    return (
        model if name in ("trees", "forest", "boosting", "tree") else make_pipeline(StandardScaler(), model)
    )


def protocol(populations: list[Population]) -> Iterator[tuple[Population, str, int, int]]:
    """Each pilot's population, model, size and draw: three draws with a linear model, and one with extra trees."""
    for draw, model in enumerate(("linear", "linear", "linear", "trees"), start=30):
        for population in populations:
            for size in PILOT_SIZES:
                yield population, model, size, draw
