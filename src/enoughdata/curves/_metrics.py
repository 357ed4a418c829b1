"""Metrics, each with its direction and its range."""

import math
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Literal

import numpy as np
from sklearn import metrics

from enoughdata._errors import InputError, suggest

Task = Literal["classification", "regression"]
Response = Literal["predict", "probabilities", "scores"]


@dataclass(frozen=True)
class Metric:
    """A way to score predictions.

    Parameters
    ----------
    name
        What reports call it.
    function
        ``function(y_true, response)``, which also gets ``sample_weight=`` when there are weights.
        It may be left out for a curve that was measured elsewhere.
    greater_is_better
        The direction.
    range
        The lowest and the highest score that it can take. Either may be infinite.
    response
        What ``function`` gets: the output of ``predict``; class ``"probabilities"``; or ``"scores"``, which
        are probabilities where the model has them and its ``decision_function`` otherwise. The last two
        have shape (rows, classes), with the classes in sorted order.
    task
        The kind of target that it needs, if it cannot score both.
    """

    name: str
    function: Callable[..., float] | None = None
    _: KW_ONLY
    greater_is_better: bool
    range: tuple[float, float]
    response: Response = "predict"
    task: Task | None = None

    def __post_init__(self) -> None:
        if np.shape(self.range) != (2,) or not self.range[0] < self.range[1]:
            raise InputError(f"A metric's range is (lowest, highest), such as (0, 1); got {self.range}.")
        if self.response not in (known := ("predict", "probabilities", "scores")):
            raise InputError(f"There is no response {self.response!r}. {suggest(self.response, known)}")

    def __str__(self) -> str:
        return self.name

    @property
    def sign(self) -> int:
        """+1 or -1, such that ``sign * score`` grows as a model improves."""
        return 1 if self.greater_is_better else -1

    @property
    def best(self) -> float:
        """The score of a perfect model."""
        return self.range[1] if self.greater_is_better else self.range[0]


# The built-in class metrics get classes as codes 0 to k - 1. Of two classes, 1 is the positive one.
# A bootstrap calls them thousands of times, for which scikit-learn's checks of its arguments are too slow.


def _accuracy(y: np.ndarray, predicted: np.ndarray, sample_weight: np.ndarray | None = None) -> float:
    return np.average(y == predicted, weights=sample_weight)


def _error(y: np.ndarray, predicted: np.ndarray, sample_weight: np.ndarray | None = None) -> float:
    return np.average(y != predicted, weights=sample_weight)


def _class_totals(y: np.ndarray, predicted: np.ndarray, sample_weight: np.ndarray | None) -> list[np.ndarray]:
    """By class: the rows rightly given it, those that have it, and those given it."""
    weight = np.ones(len(y)) if sample_weight is None else sample_weight
    classes = int(max(y.max(), predicted.max(), 1)) + 1
    counted = (y, weight * (y == predicted)), (y, weight), (predicted, weight)
    return [np.bincount(codes, amounts, classes) for codes, amounts in counted]


def _balanced_accuracy(
    y: np.ndarray, predicted: np.ndarray, sample_weight: np.ndarray | None = None
) -> float:
    """The mean recall of the classes that the test rows hold."""
    right, true, _ = _class_totals(y, predicted, sample_weight)
    return np.mean(right[true > 0] / true[true > 0])


def _f1(
    y: np.ndarray, predicted: np.ndarray, sample_weight: np.ndarray | None = None, *, binary: bool = False
) -> float:
    """2 · right / (true + given), for the positive class or as the mean over the classes that occur."""
    right, true, given = _class_totals(y, predicted, sample_weight)
    occurs = true + given > 0
    scores = 2 * right / np.where(occurs, true + given, 1)
    return scores[1] if binary else scores[occurs].mean()


def _roc_auc(y: np.ndarray, scores: np.ndarray, sample_weight: np.ndarray | None = None) -> float:
    """The mean area of each class against the rest; for two classes, the usual area."""
    weight = np.ones(len(y)) if sample_weight is None else sample_weight
    present = np.unique(y[weight > 0])
    if len(present) < 2:
        raise ValueError("ROC AUC needs two classes among the test rows")
    classes = [1] if scores.shape[1] == 2 else present
    return float(np.mean([_share_ranked_right(y == code, scores[:, code], weight) for code in classes]))


def _share_ranked_right(positive: np.ndarray, scores: np.ndarray, weight: np.ndarray) -> float:
    """Of all pairs of a positive and a negative row, the share where the positive scores higher. Ties count half."""
    if np.isnan(scores).any():
        return math.nan
    level = np.unique(scores, return_inverse=True)[1]
    positives, negatives = np.bincount(level, weight * positive), np.bincount(level, weight * ~positive)
    return positives @ (np.cumsum(negatives) - negatives / 2) / (positives.sum() * negatives.sum())


def _log_loss(y: np.ndarray, probabilities: np.ndarray, sample_weight: np.ndarray | None = None) -> float:
    of_truth = np.clip(probabilities[np.arange(len(y)), y], np.finfo(float).eps, 1)
    return np.average(-np.log(of_truth), weights=sample_weight)


def _rmse(y: np.ndarray, predicted: np.ndarray, sample_weight: np.ndarray | None = None) -> float:
    return math.sqrt(metrics.mean_squared_error(y, predicted, sample_weight=sample_weight))


def _share(name: str, function: Callable[..., float], response: Response = "predict") -> Metric:
    return Metric(
        name, function, greater_is_better=True, range=(0, 1), response=response, task="classification"
    )


def _loss(name: str, function: Callable[..., float], task: Task, response: Response = "predict") -> Metric:
    return Metric(name, function, greater_is_better=False, range=(0, math.inf), response=response, task=task)


BUILT_IN = {
    metric.name: metric
    for metric in (
        _share("accuracy", _accuracy),
        Metric("error", _error, greater_is_better=False, range=(0, 1), task="classification"),
        _share("balanced_accuracy", _balanced_accuracy),
        _share("f1", _f1),
        _share("roc_auc", _roc_auc, "scores"),
        _loss("log_loss", _log_loss, "classification", "probabilities"),
        _loss("rmse", _rmse, "regression"),
        _loss("mae", metrics.mean_absolute_error, "regression"),
        Metric("r2", metrics.r2_score, greater_is_better=True, range=(-math.inf, 1), task="regression"),
    )
}
DEFAULT_FOR: dict[Task, Metric] = {"classification": BUILT_IN["accuracy"], "regression": BUILT_IN["r2"]}


def get_metric(metric: str | Metric) -> Metric:
    """The metric of that name, however it is capitalised, or the user's own."""
    if isinstance(metric, Metric):
        return metric
    if not isinstance(metric, str):
        raise InputError(
            "A metric is a name, or states its direction and range: "
            "enoughdata.Metric('mine', function, greater_is_better=True, range=(0, 1))."
        )
    name = metric.strip().lower().replace("-", "_").replace(" ", "_").replace("²", "2")
    if name not in BUILT_IN:
        raise InputError(f"There is no metric {metric!r}. {suggest(metric, BUILT_IN)}")
    return BUILT_IN[name]
