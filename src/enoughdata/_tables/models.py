"""The models for a table. The default blends a linear model, extra trees and gradient boosting."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.optimize import nnls
from sklearn import config_context, ensemble, neighbors
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.pipeline import Pipeline
from sklearn.tree import ExtraTreeClassifier, ExtraTreeRegressor

from enoughdata._curves.models import fresh_model
from enoughdata._curves.tasks._task import Task
from enoughdata._data.options import name_of, on_device
from enoughdata._io.columns import is_numeric
from enoughdata._tables.encoder import TableEncoder

DESCRIPTIONS = {
    "auto": "a blend of a linear model, extra trees and gradient boosting",
    "linear": "a linear model with a ridge penalty",
    "forest": "a random forest",
    "boosting": "gradient-boosted trees",
    "knn": "five nearest neighbours",
    "mlp": "a neural network with one hidden layer",
}
_MOST_ROWS_TO_WEIGH = 4000
_PRIOR_ROWS = 40  # Equal weights count for as much as this many held-out rows.
_WEIGHT_TAKEN_OFF = 0.1  # A member with less is not worth its time. Taking it off all of them leaves no jump.
_TRIAL_EFFORT = 0.35  # The share of its trees that a member gets while it is being weighed.
_MOST_BOOSTED_CLASSES = 10  # Boosting grows a tree for each class in each round.
_MOST_LEAVES_A_TREE = 20_000
_RIDGE_PENALTIES = np.geomspace(1e-3, 1e4, 15)


def build_model(model: Any, task: type[Task], frame: pd.DataFrame, device: str | None) -> tuple[Any, str]:
    """A resolved model made ready for this table, and what a report calls it.

    The user's own gets the table as it is. Only a bare scikit-learn estimator, which could not take text or
    gaps, is put behind the encoder.
    """
    if isinstance(model, str):
        description = task.model_descriptions.get(model) or DESCRIPTIONS[model].capitalize()
        return on_device(named_model(model, task), device), f"{description} ({model})"
    example = fresh_model(model, 0)
    description = name_of(example)
    if _is_bare(example) and not _is_finite_numbers(frame):
        model = Pipeline([("encode", TableEncoder(task.family)), ("model", example)])
        description += ", with the table encoded as numbers"
    return on_device(model, device), description


def named_model(name: str, task: type[Task]) -> Pipeline:
    """The model of that name, behind an encoder that takes any table."""
    estimator = task.estimator(name, *_estimators(name))
    return Pipeline([("encode", TableEncoder(task.family)), ("model", estimator)])


def _is_bare(model: Any) -> bool:
    """Whether it is an estimator of scikit-learn or of ours, with no step of its own that prepares the inputs."""
    if not type(model).__module__.startswith(("sklearn.", "enoughdata.")):
        return False
    parts = [model, *model.get_params().values()]
    return not any(isinstance(part, Pipeline | ColumnTransformer) for part in parts)


def _is_finite_numbers(frame: pd.DataFrame) -> bool:
    return all(map(is_numeric, frame.dtypes)) and bool(
        np.isfinite(frame.to_numpy(float, na_value=np.nan)).all()
    )


def _estimators(name: str) -> tuple[Any, Any]:
    """The classifier and the regressor of that name."""
    if name == "auto":
        return BlendClassifier(), BlendRegressor()
    if name == "linear":
        return LogisticRegression(max_iter=2000), RidgeCV(_RIDGE_PENALTIES)
    if name == "forest":
        return ensemble.RandomForestClassifier(), ensemble.RandomForestRegressor(max_features=0.33)
    if name == "boosting":
        # The usual 20 rows a leaf would leave a model of fewer than 40 rows without a single split.
        options = {"min_samples_leaf": 5, "l2_regularization": 1.0, "early_stopping": False}
        return HistGradientBoostingClassifier(**options), HistGradientBoostingRegressor(**options)
    if name == "knn":
        return neighbors.KNeighborsClassifier(), neighbors.KNeighborsRegressor()
    from enoughdata import networks

    return networks.MLPClassifier(), networks.MLPRegressor()


@contextmanager
def _unchecked() -> Iterator[None]:
    """The encoder's output and our own settings need no checks. Boosting copies all filters once for each column."""
    with config_context(assume_finite=True, skip_parameter_validation=True), warnings.catch_warnings():
        warnings.resetwarnings()
        warnings.simplefilter("ignore")
        yield


class _Blend(BaseEstimator):
    """A weighted mean of a linear model, extra trees and gradient boosting.

    The weights are those that best predict a held-out quarter of the training rows, drawn towards equal
    weights the fewer those rows are. Nothing switches on at a size, so the learning curve has no step.
    """

    def __init__(self, random_state: int | None = 0) -> None:
        self.random_state = random_state

    def _members(self, rows: int, effort: float = 1.0) -> dict[str, Any]:
        """The unfitted members for this many rows, with the share ``effort`` of their trees."""
        raise NotImplementedError

    def _output(self, member: Any, X: np.ndarray) -> np.ndarray:
        """What is averaged: a member's probabilities or predictions."""
        raise NotImplementedError

    @_unchecked()
    def _fit(self, X: np.ndarray, y: np.ndarray, wanted: np.ndarray, sample_weight: Any) -> Self:
        """``wanted`` is the output of a perfect member."""
        if sample_weight is not None:
            sample_weight = np.asarray(sample_weight) / (np.mean(sample_weight) or 1)
        members = self._members(len(y))
        shares = (self._weigh(X, y, wanted, sample_weight) - _WEIGHT_TAKEN_OFF).clip(0)
        shares /= shares.sum()
        self.weights_ = {name: share for name, share in zip(members, shares, strict=True) if share}
        self.members_ = {name: members[name].fit(X, y, sample_weight=sample_weight) for name in self.weights_}
        return self

    def _weigh(self, X: np.ndarray, y: np.ndarray, wanted: np.ndarray, sample_weight: Any) -> np.ndarray:
        """Each member's weight, from a smaller version of it that is fitted to three quarters of the rows."""
        rows = np.random.default_rng(self.random_state).permutation(len(y))[:_MOST_ROWS_TO_WEIGH]
        held_out, train = np.split(rows, [len(rows) // 4])
        members = self._members(len(train), _TRIAL_EFFORT).values()
        equal = np.full(len(members), 1 / len(members))
        if not len(held_out) or np.all(y[train] == y[train[0]]):
            return equal
        train_weight = None
        root_weight = 1
        if sample_weight is not None:
            train_weight = sample_weight[train]
            root_weight = np.sqrt(sample_weight[held_out])
        errors = []
        for member in members:
            member.fit(X[train], y[train], sample_weight=train_weight)
            errors.append(((self._output(member, X[held_out]) - wanted[held_out]).T * root_weight).ravel())
        return np.average([_stacking_weights(errors), equal], axis=0, weights=[len(held_out), _PRIOR_ROWS])

    @_unchecked()
    def _blended(self, X: np.ndarray) -> np.ndarray:
        outputs = [share * self._output(self.members_[name], X) for name, share in self.weights_.items()]
        return np.sum(outputs, axis=0)

    def _tree_options(self, rows: int, effort: float) -> dict[str, Any]:
        return {
            "n_estimators": round(effort * np.clip(2.4 * rows**0.37, 8, 60)),
            "min_samples_leaf": 1 + rows // _MOST_LEAVES_A_TREE,
            "random_state": self.random_state,
        }

    def _boosting_options(self, rows: int, effort: float) -> dict[str, Any]:
        """Trees grow with the rows. Early stopping is off, as it would switch on at 10,000 and dent the curve."""
        rounds = max(round(effort * min(0.5 * rows**0.62, 120)), 1)
        return {
            "max_iter": rounds,
            "learning_rate": float(np.clip(5 / rounds, 0.12, 0.5)),
            "max_leaf_nodes": int(np.clip(rows**0.5 / 3, 6, 31)),
            "min_samples_leaf": int(np.clip(rows / 25, 3, 20)),
            "max_bins": int(np.clip(rows / 50, 32, 255)),
            "l2_regularization": 1.0,
            "early_stopping": False,
            "random_state": self.random_state,
        }


def _stacking_weights(errors: list[np.ndarray]) -> np.ndarray:
    """Breiman's stacked regression: the w ≥ 0 with Σw = 1 that minimises ‖Σ w_k e_k‖², for the members' errors e."""
    # The last row holds the sum near 1, and scaling mends the rest.
    system = np.vstack([np.transpose(errors) / (np.linalg.norm(errors) or 1), np.ones(len(errors))])
    weights = nnls(system, np.append(np.zeros(len(system) - 1), 1))[0]
    return weights / weights.sum()


class BlendClassifier(ClassifierMixin, _Blend):
    __doc__ = _Blend.__doc__

    def fit(self, X: np.ndarray, y: np.ndarray, sample_weight: Any = None) -> Self:
        self.classes_, codes = np.unique(y, return_inverse=True)
        if len(self.classes_) == 1:
            self.weights_ = {"trees": 1.0}
            self.members_ = {"trees": ExtraTrees(1, 0, classes=True).fit(X, codes)}
            return self
        return self._fit(X, codes, codes[:, None] == np.arange(len(self.classes_)), sample_weight)

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        return self._blended(X).clip(0, 1)

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.classes_[self._blended(X).argmax(axis=1)]

    def _members(self, rows: int, effort: float = 1.0) -> dict[str, Any]:
        members = {
            "linear": LogisticRegression(max_iter=1000, tol=1e-3),
            "trees": ExtraTrees(classes=True, **self._tree_options(rows, effort)),
        }
        if len(self.classes_) <= _MOST_BOOSTED_CLASSES:
            members["boosting"] = HistGradientBoostingClassifier(**self._boosting_options(rows, effort))
        return members

    def _output(self, member: Any, X: np.ndarray) -> np.ndarray:
        probabilities = np.zeros((len(X), len(self.classes_)))
        probabilities[:, member.classes_] = member.predict_proba(X)
        return probabilities


class BlendRegressor(RegressorMixin, _Blend):
    __doc__ = _Blend.__doc__

    def fit(self, X: np.ndarray, y: np.ndarray, sample_weight: Any = None) -> Self:
        y = np.asarray(y, float)
        return self._fit(X, y, y, sample_weight)

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self._blended(X)

    def _members(self, rows: int, effort: float = 1.0) -> dict[str, Any]:
        return {
            "linear": RidgeCV(_RIDGE_PENALTIES),
            "trees": ExtraTrees(classes=False, max_features=0.5, **self._tree_options(rows, effort)),
            "boosting": HistGradientBoostingRegressor(**self._boosting_options(rows, effort)),
        }

    def _output(self, member: Any, X: np.ndarray) -> np.ndarray:
        return member.predict(X).astype(float)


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
        if means.shape[1] == 1:
            return means[:, 0]
        return means

    def _mean(self, X: np.ndarray) -> np.ndarray:
        X = np.ascontiguousarray(X, np.float32)
        return np.divide(sum(tree.tree_.predict(X) for tree in self._trees), len(self._trees))
