"""What the benchmarks share: data sets large enough to play the world, their pilots, and the models tried on them."""

import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from zlib import crc32

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn import datasets, ensemble, linear_model, naive_bayes, neighbors, neural_network, svm, tree
from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from xgboost import XGBClassifier, XGBRegressor

from enoughdata._curves.tasks.classification import Classification
from enoughdata._images.models import linear_steps
from enoughdata._tables.blend import BlendClassifier, BlendRegressor
from enoughdata._tables.boosting import lightgbm_release
from enoughdata._texts.models import DEFAULT_ENCODER, embedding_head, tfidf_model
from enoughdata.data import load_cifar, load_mnist, load_sst
from enoughdata.networks._encoders import ImageEncoder, SentenceEncoder

METRIC_FOR = {"binary": "roc_auc", "classes": "accuracy", "number": "r2"}
PILOT_SIZES = (100, 300, 1000)
MULTIPLES = (1, 2, 4, 10)
FEWEST_EVENTS = 8

FILES = {
    "adult": "income",
    "california_housing": "median_house_value",
    "letter": "letter",
    "madelon": "label",
}
BUNDLED = {
    "wine": datasets.load_wine,
    "breast_cancer": datasets.load_breast_cancer,
    "digits": datasets.load_digits,
    "diabetes": datasets.load_diabetes,
}
REGRESSIONS = ("california_housing", "diabetes")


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

    def order(self, *seed: int) -> np.ndarray:
        """The other rows, in an order in which they might be labelled."""
        rng = np.random.default_rng([crc32(self.source.encode()), *seed])
        return rng.permutation(np.arange(len(self.test), len(self.y)))

    def has_enough_events(self, rows: np.ndarray) -> bool:
        """Whether a pilot of two classes has enough of each to be audited."""
        return self.kind != "binary" or np.bincount(self.y[rows], minlength=2).min() >= FEWEST_EVENTS

    def arrivals(self, size: int, draw: int) -> np.ndarray | None:
        """An `order`, or None if its pilot of that size has too few events."""
        rows = self.order(size, draw)
        return rows if self.has_enough_events(rows[:size]) else None

    def is_slow_for(self, model: str) -> bool:
        """Boosting grows a tree for each class in every round."""
        return model in FAMILIES["boosting"] and self.kind == "classes" and self.y.max() >= 5

    def with_noise(self, columns: int) -> "Population":
        """The same rows, with unrelated columns."""
        noise = np.random.default_rng(0).normal(size=(len(self.y), columns))
        return replace(self, name=f"{self.name}+{columns}", X=np.hstack([self.X, noise]))

    def shuffled(self) -> "Population":
        """The same rows, with labels that nothing predicts."""
        return replace(self, name=f"{self.name}+shuffled", y=np.random.default_rng(0).permutation(self.y))

    def with_rare_classes(self) -> "Population":
        """Of two classes, the rarer is cut to a twentieth of the rows. Of more, the k-th keeps one row in k."""
        counts = np.bincount(self.y)
        share = 1 / (1 + np.argsort(np.argsort(-counts)))
        if self.kind == "binary":
            share[counts.argmin()] = counts.max() / counts.min() / 19
        kept = np.random.default_rng(0).random(len(self.y)) < share[self.y]
        return replace(self, name=f"{self.name}+rare", X=self.X[kept], y=self.y[kept])

    def with_other_target(self, seed: int) -> "Population":
        """Another task on the same rows: a random column is predicted from most of the others."""
        rng = np.random.default_rng([crc32(self.source.encode()), seed])
        commonest = np.array([np.unique(column, return_counts=True)[1].max() for column in self.X.T])
        target = rng.choice(np.flatnonzero(commonest < 0.85 * len(self.y)))
        correlation = np.abs(np.nan_to_num(np.corrcoef(self.X[:3000].T)[target]))
        X = self.X[:, (correlation < 0.9) & (rng.random(self.X.shape[1]) < 0.8)]
        if self.kind != "classes":
            X = np.column_stack([X, self.y])

        values = self.X[:, target]
        codes = np.unique(values, return_inverse=True)[1]
        if codes.max() > 1:
            codes = np.zeros_like(codes)
            if rng.random() >= 0.5:  # Cut the numbers into classes.
                edges = np.quantile(values, np.sort(rng.uniform(0.1, 0.9, rng.choice([1, 3, 5]))))
                codes = np.unique(np.searchsorted(edges[edges < values.max()], values), return_inverse=True)[
                    1
                ]
        kind = ("number", "binary", "classes")[min(codes.max(), 2)]
        return Population(f"{self.name}~{seed}", self.source, kind, X, values if kind == "number" else codes)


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


def _scaled(classifier: Any, regressor: Any) -> tuple[Any, Any]:
    """Both behind standardised inputs, and the regressor with a standardised target too."""
    regressor = TransformedTargetRegressor(regressor, transformer=StandardScaler(), check_inverse=False)
    return make_pipeline(StandardScaler(), classifier), make_pipeline(StandardScaler(), regressor)


_NETWORK = {"hidden_layer_sizes": 32, "learning_rate_init": 0.01, "max_iter": 60, "random_state": 0}

# By family, and then by name: a classifier and a regressor. Settings that are not given are the library's defaults.
FAMILIES = {
    "linear": {
        "linear": _scaled(linear_model.LogisticRegression(max_iter=1000), linear_model.Ridge()),
        "weak penalty": _scaled(
            linear_model.LogisticRegression(C=100, max_iter=200), linear_model.Ridge(0.01)
        ),
    },
    "shrunk linear": {
        "strong penalty": _scaled(
            linear_model.LogisticRegression(C=0.05), linear_model.RidgeCV(np.geomspace(1e-3, 1e4, 15))
        ),
        "lasso": _scaled(LinearDiscriminantAnalysis("lsqr", shrinkage=0.3), linear_model.Lasso(0.05)),
    },
    "Bayes": {"bayes": _scaled(naive_bayes.GaussianNB(), linear_model.BayesianRidge())},
    "neighbours": {"knn": _scaled(neighbors.KNeighborsClassifier(), neighbors.KNeighborsRegressor())},
    "SVM": {"svm": _scaled(svm.SVC(), svm.SVR())},
    "tree": {
        "shallow tree": (
            tree.DecisionTreeClassifier(max_depth=4, random_state=0),
            tree.DecisionTreeRegressor(max_depth=4, random_state=0),
        ),
        "tree": (
            tree.DecisionTreeClassifier(min_samples_leaf=2, random_state=0),
            tree.DecisionTreeRegressor(min_samples_leaf=2, random_state=0),
        ),
    },
    "forest": {
        "trees": (
            ensemble.ExtraTreesClassifier(25, random_state=0),
            ensemble.ExtraTreesRegressor(25, random_state=0),
        ),
        "forest": (
            ensemble.RandomForestClassifier(50, random_state=0),
            ensemble.RandomForestRegressor(40, random_state=0),
        ),
    },
    "boosting": {
        "lightgbm": (LGBMClassifier(verbose=-1, n_jobs=1), LGBMRegressor(verbose=-1, n_jobs=1)),
        "xgboost": (XGBClassifier(n_jobs=1), XGBRegressor(n_jobs=1)),
    },
    "network": {
        "network": _scaled(neural_network.MLPClassifier(**_NETWORK), neural_network.MLPRegressor(**_NETWORK))
    },
    "auto": {"auto": _scaled(BlendClassifier(lightgbm_release()), BlendRegressor(lightgbm_release()))},
}
MODELS = {name: pair for family in FAMILIES.values() for name, pair in family.items()}


def model_named(name: str, kind: str) -> Any:
    """A new model for that kind of target."""
    classifier, regressor = MODELS[name]
    return clone(regressor if kind == "number" else classifier)


def texts_and_images(shared: Path, cache: Path) -> Iterator[tuple[Population, Any]]:
    """Texts and images as words, pixels and encoders' features, each with the product's model for it."""

    def population(name: str, X: Any, y: Any, rows: int) -> Population:
        kept = np.random.default_rng(0).permutation(len(y))[:rows]
        y = pd.factorize(np.asarray(y)[kept], sort=True)[0]
        return Population(
            name, name.split()[0], "classes" if y.max() > 1 else "binary", np.asarray(X)[kept], y
        )

    def halved(images: np.ndarray) -> np.ndarray:
        rows, side = images.shape[:2]
        return images.reshape(rows, side // 2, 2, side // 2, 2, -1).mean(axis=(2, 4)).reshape(rows, -1)

    data = shared / "data"
    words = tfidf_model(Classification)
    banking = pd.read_csv(data / "banking77" / "train.csv")
    yield population("banking77 words", banking.text, banking.category, len(banking)), words
    reviews = [sentence for sentence in load_sst(data).train if sentence.label != 2]
    texts = np.array([review.text for review in reviews], object)
    yield population("sst words", texts, [review.label > 2 for review in reviews], len(texts)), words
    for name, load in (("mnist", load_mnist), ("cifar10", load_cifar)):
        images = population(f"{name} pixels", *load(data).train, 9000)
        yield replace(images, X=halved(images.X)), Pipeline(linear_steps(Classification))
    yield from encoded(shared, cache)


def load_table(name: str, folder: Path, most_rows: int | None = None) -> tuple[np.ndarray, np.ndarray]:
    """Inputs with categories one-hot encoded, and targets with classes numbered. Rows with gaps are left out."""
    if name in BUNDLED:
        return BUNDLED[name](return_X_y=True)
    table = pd.read_csv(folder / f"{name}.csv").dropna()
    if most_rows is not None and len(table) > most_rows:
        table = table.sample(most_rows, random_state=0)
    y = table.pop(FILES[name]).to_numpy()
    return pd.get_dummies(table).to_numpy(float), y if name in REGRESSIONS else np.unique(
        y, return_inverse=True
    )[1]


def encoded(shared: Path, cache: Path) -> Iterator[tuple[Population, Any]]:
    """banking77 through MiniLM and CIFAR-10 through ResNet-50, each with the product's model for it."""

    def population(name: str, load: Callable[[], tuple[Any, Any]], rows: int, encode: Callable) -> Population:
        if not (path := cache / f"{name}.npz").exists():
            X, y = map(np.asarray, load())
            kept = np.random.default_rng(0).permutation(len(y))[:rows]
            np.savez(path, X=encode(X[kept]), y=pd.factorize(y[kept], sort=True)[0])
        return Population(name, name, "classes", **np.load(path))

    def banking() -> tuple[Any, Any]:
        frame = pd.read_csv(shared / "data" / "banking77" / "train.csv")
        return frame.text, frame.category

    def embed(texts: np.ndarray) -> np.ndarray:
        return SentenceEncoder(DEFAULT_ENCODER, "cpu").encode(texts.tolist())["embeddings"]

    def features(images: np.ndarray) -> np.ndarray:
        return ImageEncoder("microsoft/resnet-50", 64, "cpu").encode(images, patches=False).pooled

    yield population("banking77", banking, 10_003, embed), embedding_head(Classification)
    cifar = population("cifar10", lambda: load_cifar(shared / "data").train, 4500, features)
    yield cifar, Pipeline(linear_steps(Classification))


def results(path: Path, cases: Iterable[tuple[dict, Callable[[], list[dict]]]]) -> pd.DataFrame:
    """The rows of each case, which is a key and a call. A case that is in the file already is not run again."""
    path.parent.mkdir(parents=True, exist_ok=True)
    done = dict(map(json.loads, path.read_text().splitlines())) if path.exists() else {}
    rows = []
    for key, call in cases:
        if (name := json.dumps(key)) not in done:
            done[name] = call()
            with path.open("a") as file:
                print(json.dumps([name, done[name]], default=float), file=file)
        rows += [key | row for row in done[name]]
    return pd.DataFrame(rows)
