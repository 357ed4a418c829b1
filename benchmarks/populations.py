"""Data sets that are large enough to play the world, the pilots drawn from them, and the models tried on them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from zlib import crc32

import numpy as np
import pandas as pd
from sklearn import ensemble, linear_model, naive_bayes, neighbors, svm, tree
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from enoughdata._kinds.images._linear import linear_steps
from enoughdata._kinds.tables._blend import RIDGE_PENALTIES, BlendClassifier, BlendRegressor
from enoughdata._kinds.texts._models import DEFAULT_ENCODER, embedding_head, tfidf_model
from enoughdata.data import load_cifar, load_mnist, load_sst
from enoughdata.networks._pretrained_images import ImageEncoder
from enoughdata.networks._sentences import SentenceEncoder

METRIC_FOR = {"binary": "roc_auc", "classes": "accuracy", "number": "r2"}
PILOT_SIZES = (100, 300, 1000)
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


def texts_and_images(shared: Path, cache: Path) -> Iterator[tuple[Population, str]]:
    """Each population, with the name of the product's model for it. Encoders' outputs are kept in ``cache``."""

    def population(name: str, X: Any, y: Any, rows: int, encode: Any = None) -> Population:
        kept = np.random.default_rng(0).permutation(len(y))[:rows]
        X, y = np.asarray(X)[kept], pd.factorize(np.asarray(y)[kept], sort=True)[0]
        if encode is not None:
            if not (path := cache / f"{name}.npy").exists():
                np.save(path, encode(X))
            X = np.load(path)
        return Population(name, name.split("_")[0], "classes" if y.max() > 1 else "binary", X, y)

    def embed(texts: np.ndarray) -> np.ndarray:
        return SentenceEncoder(DEFAULT_ENCODER, "cpu").encode(texts.tolist())["embeddings"]

    def features(images: np.ndarray) -> np.ndarray:
        return ImageEncoder("microsoft/resnet-50", 48, "cpu").encode(images, patches=False).pooled

    def halved(images: np.ndarray) -> np.ndarray:
        rows, side = images.shape[:2]
        return images.reshape(rows, side // 2, 2, side // 2, 2, -1).mean(axis=(2, 4)).reshape(rows, -1)

    data = shared / "data"
    banking = pd.read_csv(data / "banking77" / "train.csv")
    yield population("banking_words", banking.text, banking.category, 10_003), "tfidf"
    yield population("banking_embedded", banking.text, banking.category, 10_003, embed), "head"
    some = banking[banking.category.isin(np.unique(banking.category)[::2])]
    yield population("banking_half", some.text, some.category, len(some)), "tfidf"
    reviews = [sentence for sentence in load_sst(data).train if sentence.label != 2]
    texts, liked = np.array([r.text for r in reviews], object), [r.label > 2 for r in reviews]
    yield population("sst_words", texts, liked, len(texts)), "tfidf"
    yield population("sst_embedded", texts, liked, 4500, embed), "head"
    yield population("mnist_pixels", *load_mnist(data).train, 15_000, halved), "pixels"
    cifar = load_cifar(data).train
    yield population("cifar_pixels", *cifar, 15_000, halved), "pixels"
    yield population("cifar_features", *cifar, 6000, features), "pixels"


def model_named(name: str, kind: str) -> Any:
    """A new model for that kind of target."""
    task: Any = "regression" if kind == "number" else "classification"
    if name == "tfidf":
        return tfidf_model(task)
    if name == "head":
        return embedding_head(task)
    if name == "pixels":
        return Pipeline(linear_steps(task))
    classifier, regressor = {
        "linear": (linear_model.LogisticRegression(max_iter=1000), linear_model.Ridge()),
        "tuned": (
            linear_model.LogisticRegression(C=0.1, max_iter=1000),
            linear_model.RidgeCV(RIDGE_PENALTIES),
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
        "auto": (BlendClassifier(), BlendRegressor()),
    }[name]
    model = regressor if kind == "number" else classifier
    if "random_state" in model.get_params():
        model.set_params(random_state=0)
    return model if name in ("trees", "forest", "boosting", "tree") else make_pipeline(StandardScaler(), model)
