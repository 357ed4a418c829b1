"""The default model for a table: a blend of a linear model, extra trees and gradient boosting.

Each member is fitted once. The weights come from predictions of rows that a member did not see: the linear model's
leave-one-out ones, the trees' out-of-bag ones, and those for a few rows that are held out from boosting.
"""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.special import softmax
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.tree import ExtraTreeClassifier, ExtraTreeRegressor

from enoughdata._tables.boosting import boosted

RIDGE_PENALTIES = np.geomspace(1e-3, 1e4, 15)

_MOST_BOOSTED_CLASSES = 10  # Boosting grows a tree for each class in each round.
_MOST_LEAVES_A_TREE = 20_000
_FIRST_TREES = 14  # These are weighed. The rest are grown only as far as the weight earns them.
_WEIGHT_FOR_ALL_TREES = 0.4
_BAG = 0.8  # The share of the rows that a tree is grown on.
# The weights are learned on so many rows, or on so many for each feature if that is more.
_ROWS_TO_WEIGH = 2000
_ROWS_A_FEATURE = 10
_HELD_OUT = 0.1  # The share of the rows that boosting is judged on, up to `_ROWS_TO_WEIGH`.
# A member's weight is drawn towards its usual one, which counts for as much as so many rows.
_PRIOR_ROWS = 40
_USUAL_LINEAR_WEIGHT = 0.4
# A weight this close to 0 or 1 becomes that. The range between is stretched, so nothing jumps.
_NEGLIGIBLE = 0.05


@contextmanager
def _unchecked() -> Iterator[None]:
    """The encoder's output and our own settings need no checks."""
    with config_context(assume_finite=True, skip_parameter_validation=True), warnings.catch_warnings():
        warnings.resetwarnings()  # scikit-learn's boosting copies all filters once for each column.
        warnings.simplefilter("ignore")
        yield


class _Blend(BaseEstimator):
    """A weighted mean of a linear model, extra trees and gradient boosting.

    Nothing switches on at a size, so the learning curve has no step.

    Parameters
    ----------
    lightgbm
        The release of LightGBM that does the boosting. Without one, scikit-learn does.
    """

    def __init__(self, lightgbm: str | None = None, random_state: int | None = 0) -> None:
        self.lightgbm = lightgbm
        self.random_state = random_state

    def _linear(self) -> Any:
        raise NotImplementedError

    def _linear_output(self, X: np.ndarray) -> np.ndarray:
        """Of shape (rows, outputs): probabilities of the classes, or the one number."""
        raise NotImplementedError

    def _left_out(self, X: np.ndarray, wanted: np.ndarray, weight: np.ndarray, times: float) -> np.ndarray:
        """The linear model's output for each row, had it not been trained on that one.

        It was trained on ``times`` as many rows as these.
        """
        raise NotImplementedError

    @_unchecked()
    def _fit(self, X: np.ndarray, y: np.ndarray, classes: int | None, sample_weight: Any) -> Self:
        """``y`` holds numbers, or the codes of that many ``classes``."""
        X = np.ascontiguousarray(X, np.float32)
        weight = np.ones(len(y))
        if sample_weight is not None:
            weight = np.asarray(sample_weight, float) / (np.mean(sample_weight) or 1)
        rng = np.random.RandomState(self.random_state)
        is_boosted = (classes or 0) <= _MOST_BOOSTED_CLASSES
        order = rng.permutation(len(y))
        weighed = order[: max(_ROWS_TO_WEIGH, _ROWS_A_FEATURE * X.shape[1])]
        wanted = _as_outputs(y[weighed], classes)

        self.linear_ = self._linear().fit(X, y, sample_weight=weight)
        self.trees_ = BaggedTrees(X, y, classes, weight, rng, is_alone=not is_boosted)
        by_linear = self._left_out(X[weighed], wanted, weight[weighed], len(y) / len(weighed))
        by_trees, excess = self.trees_.out_of_bag(X, weighed)
        linear = stacked_weight(by_linear, by_trees, excess, wanted, weight[weighed], _USUAL_LINEAR_WEIGHT)

        boosting = 0.0
        if is_boosted:
            judged = _held_out(y[weighed], classes, round(min(_HELD_OUT * len(y), _ROWS_TO_WEIGH)))
            train = np.delete(order, judged)
            seed = rng.randint(2**31)
            self.boosting_ = boosted(X[train], y[train], classes, weight[train], seed, bool(self.lightgbm))
            boosting = stacked_weight(
                self.boosting_(X[weighed[judged]]) if len(judged) else wanted[judged],
                (linear * by_linear + (1 - linear) * by_trees)[judged],
                (1 - linear) ** 2 * excess[judged],
                wanted[judged],
                weight[weighed[judged]],
                usual=(1 - linear) * _boosting_share(len(y)),
            )
        rest = 1 - boosting
        self.weights_ = {"linear": rest * linear, "trees": rest * (1 - linear), "boosting": boosting}
        self.trees_.finish(self.weights_["trees"])
        return self

    @_unchecked()
    def _blended(self, X: np.ndarray) -> np.ndarray:
        X = np.ascontiguousarray(X, np.float32)
        blended = np.zeros((len(X), self.trees_.outputs))
        if self.weights_["linear"]:
            blended += self.weights_["linear"] * self._linear_output(X)
        if self.weights_["trees"]:
            blended += self.weights_["trees"] * self.trees_.predict(X)
        if self.weights_["boosting"]:
            blended += self.weights_["boosting"] * self.boosting_(X)
        return blended


class BlendClassifier(ClassifierMixin, _Blend):
    __doc__ = _Blend.__doc__

    def fit(self, X: np.ndarray, y: np.ndarray, sample_weight: Any = None) -> Self:
        self.classes_, codes = np.unique(y, return_inverse=True)
        if len(self.classes_) == 1:
            return self
        return self._fit(X, codes, len(self.classes_), sample_weight)

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        if len(self.classes_) == 1:
            return np.ones((len(X), 1))
        return self._blended(X).clip(0, 1)

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.classes_[self.predict_proba(X).argmax(axis=1)]

    def _linear(self) -> LogisticRegression:
        return LogisticRegression(max_iter=1000, tol=1e-3)

    def _linear_output(self, X: np.ndarray) -> np.ndarray:
        logits = X @ self.linear_.coef_.T + self.linear_.intercept_
        if len(self.classes_) == 2:
            logits = np.hstack([np.zeros_like(logits), logits])
        return softmax(logits.astype(float), axis=1)

    def _left_out(self, X: np.ndarray, wanted: np.ndarray, weight: np.ndarray, times: float) -> np.ndarray:
        """One Newton step away from the fit (Rad and Maleki, 2020), with one curvature for all classes."""
        p = self._linear_output(X)
        curvature = (p * (1 - p)).mean(axis=1).clip(1e-6)
        leverage = leverages(X, times * weight * curvature, 1 / self.linear_.C) / times
        step = (wanted - p) * (leverage / (1 - leverage) / curvature)[:, None]
        if len(self.classes_) == 2:  # Both columns move the one logit.
            step /= 2
        return softmax(np.log(p.clip(1e-12)) - step, axis=1)


class BlendRegressor(RegressorMixin, _Blend):
    __doc__ = _Blend.__doc__

    def fit(self, X: np.ndarray, y: np.ndarray, sample_weight: Any = None) -> Self:
        # LightGBM holds targets in single precision, in which large numbers would lose their differences.
        y = np.asarray(y, float)
        self.centre_ = y.mean()
        self.unit_ = y.std() or 1.0
        return self._fit(X, (y - self.centre_) / self.unit_, None, sample_weight)

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.centre_ + self.unit_ * self._blended(X)[:, 0]

    def _linear(self) -> RidgeCV:
        return RidgeCV(RIDGE_PENALTIES)

    def _linear_output(self, X: np.ndarray) -> np.ndarray:
        return (X @ self.linear_.coef_ + self.linear_.intercept_)[:, None]

    def _left_out(self, X: np.ndarray, wanted: np.ndarray, weight: np.ndarray, times: float) -> np.ndarray:
        leverage = leverages(X, times * weight, self.linear_.alpha_) / times
        return wanted - (wanted - self._linear_output(X)) / (1 - leverage[:, None])


class BaggedTrees:
    """Extra trees, each grown on a random part of the rows.

    Beside boosting, which does most of the work on large data, that part grows only with the root of the rows.
    """

    def __init__(
        self,
        X: np.ndarray,
        y: np.ndarray,
        classes: int | None,
        weight: np.ndarray,
        rng: np.random.RandomState,
        *,
        is_alone: bool,
    ) -> None:
        rows = len(y)
        in_bag = int(np.ceil(_BAG * rows if is_alone else min(_BAG * rows, 35 * rows**0.5)))
        options = {"min_samples_leaf": 1 + in_bag // _MOST_LEAVES_A_TREE, "random_state": rng}
        self.outputs = classes or 1
        if self.outputs > 2:
            tree = ExtraTreeClassifier(**options)
        else:  # On two columns of 0 and 1 it makes the classifier's splits, with far fewer checks.
            tree = ExtraTreeRegressor(max_features="sqrt" if classes else 0.5, **options)
            y = _as_outputs(y, classes)

        self._most = round(np.clip(2.4 * rows**0.37, 8, 60))
        self._grow = partial(_grown, tree, X, y, weight, in_bag, rng)
        self._trees = [self._grow() for _ in range(min(self._most, _FIRST_TREES))]

    def finish(self, weight: float) -> None:
        """Grow as many more trees as are worth it at this weight in the blend."""
        wanted = round(self._most * min(weight / _WEIGHT_FOR_ALL_TREES, 1))
        self._trees += [self._grow() for _ in range(wanted - len(self._trees))]
        del self._grow  # It holds the training rows.

    def predict(self, X: np.ndarray) -> np.ndarray:
        """The mean output, of shape (rows, outputs)."""
        return sum(self._each(X), np.zeros(())) / len(self._trees)

    def out_of_bag(self, X: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For some rows of the training inputs ``X``: the mean output of the trees that were not grown on each.

        Also the excess variance of that mean over that of a full forest, summed over the outputs. It is NaN for a
        row that fewer than two trees left out.
        """
        count = np.zeros((len(rows), 1))
        total = np.zeros((len(rows), self.outputs))
        squares = np.zeros_like(total)
        for output, tree in zip(self._each(X[rows]), self._trees, strict=True):
            is_out = np.isin(rows, tree.bag, invert=True, kind="table")[:, None]
            count += is_out
            total += is_out * output
            squares += is_out * output**2
        count[count < 2] = np.nan
        mean = total / count
        variance = (squares - count * mean**2) / (count - 1)
        return mean, (variance * (1 / count - 1 / self._most)).sum(axis=1)

    def _each(self, X: np.ndarray) -> Iterator[np.ndarray]:
        for tree in self._trees:
            output = np.zeros((len(X), self.outputs))
            output[:, tree.columns] = tree.nodes.predict(X).reshape(len(X), -1)
            yield output


class _Tree(NamedTuple):
    """A fitted tree, the columns of the output that it knows, and the rows that it was grown on."""

    nodes: Any
    columns: np.ndarray | slice
    bag: np.ndarray


def _grown(
    tree: Any, X: np.ndarray, y: np.ndarray, weight: np.ndarray, rows: int, rng: np.random.RandomState
) -> _Tree:
    bag = rng.permutation(len(y))[:rows].copy()
    tree.fit(X[bag], y[bag], weight[bag] if np.ptp(weight[bag]) else None, check_input=False)
    return _Tree(tree.tree_, getattr(tree, "classes_", slice(None)), bag)


def leverages(X: np.ndarray, weight: np.ndarray, penalty: float) -> np.ndarray:
    """The diagonal of the hat matrix Z (ZᵀZ + λI)⁻¹ Zᵀ of a weighted ridge regression, where Z = √weight · [X 1]."""
    intercept = np.full(len(X), 10.0)  # So large that the penalty hardly touches it.
    Z = np.column_stack([X, intercept]) * np.sqrt(weight)[:, None]
    rows, features = Z.shape
    if features > rows:
        diagonal = 1 - penalty * np.linalg.inv(Z @ Z.T + penalty * np.eye(rows)).diagonal()
    else:
        diagonal = (Z @ np.linalg.inv(Z.T @ Z + penalty * np.eye(features)) * Z).sum(axis=1)
    return diagonal.clip(0, 1 - 1e-9)


def stacked_weight(
    new: np.ndarray, old: np.ndarray, excess: np.ndarray, wanted: np.ndarray, weight: np.ndarray, usual: float
) -> float:
    """Breiman's stacked regression: the w that minimises ‖wanted − w · new − (1 − w) · old‖², drawn towards ``usual``.

    With d = new − old and e = wanted − old, w = (d·e − v) / (d·d − v). Here v is the ``excess`` variance of an
    out-of-bag mean in ``old``, which would otherwise count against it. Rows where that is NaN are left out.
    """
    known = np.isfinite(excess)
    d = (new - old)[known]
    e = (wanted - old)[known]
    along = weight[known] @ ((d * e).sum(axis=1) - excess[known])
    length = weight[known] @ ((d * d).sum(axis=1) - excess[known])
    best = np.clip(along / max(length, 1e-9), 0, 1)
    drawn_in = np.average([best, usual], weights=[known.sum(), _PRIOR_ROWS])
    return float(np.clip((drawn_in - _NEGLIGIBLE) / (1 - 2 * _NEGLIGIBLE), 0, 1))


def _held_out(y: np.ndarray, classes: int | None, most: int) -> np.ndarray:
    """The first positions, except that one example of each class is left to train on."""
    if not classes:
        return np.arange(most)
    last_of_each = len(y) - 1 - np.unique(y[::-1], return_index=True)[1]
    return np.setdiff1d(np.arange(most), last_of_each)


def _boosting_share(rows: int) -> float:
    """Boosting's usual share of the weight that the linear model leaves. It was set on the benchmark's tables."""
    return float(np.clip(0.72 + 0.07 * np.log2(rows / 1000), 0.3, 0.8))


def _as_outputs(y: np.ndarray, classes: int | None) -> np.ndarray:
    """What a perfect member would give, of shape (rows, outputs)."""
    if classes is None:
        return y[:, None]
    return (y[:, None] == np.arange(classes)).astype(float)
