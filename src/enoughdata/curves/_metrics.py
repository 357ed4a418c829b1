"""Metrics, each with its direction and its range."""

import math
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Literal

import numpy as np
from scipy.stats import rankdata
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


def _accuracy(y: np.ndarray, predicted: np.ndarray, sample_weight: np.ndarray | None = None) -> float:
    return np.average(y == predicted, weights=sample_weight)


def _error(y: np.ndarray, predicted: np.ndarray, sample_weight: np.ndarray | None = None) -> float:
    return np.average(y != predicted, weights=sample_weight)


def _balanced_accuracy(
    y: np.ndarray, predicted: np.ndarray, sample_weight: np.ndarray | None = None
) -> float:
    """The mean recall of the classes that the test rows hold."""
    return metrics.recall_score(
        y, predicted, labels=np.unique(y), average="macro", sample_weight=sample_weight, zero_division=0
    )


def _f1(
    y: np.ndarray, predicted: np.ndarray, sample_weight: np.ndarray | None = None, *, binary: bool = False
) -> float:
    average = "binary" if binary else "macro"
    return metrics.f1_score(y, predicted, average=average, sample_weight=sample_weight, zero_division=0)


def _roc_auc(y: np.ndarray, scores: np.ndarray, sample_weight: np.ndarray | None = None) -> float:
    """The mean area of each class against the rest; for two classes, the usual area."""
    present = np.unique(y)
    if len(present) < 2:
        raise ValueError("ROC AUC needs two classes among the test rows")
    classes = [1] if scores.shape[1] == 2 else present
    # Ranks keep the area, and turn the -inf score of a class that was never trained on into a number.
    areas = [
        metrics.roc_auc_score(y == code, rankdata(scores[:, code]), sample_weight=sample_weight)
        for code in classes
    ]
    return float(np.mean(areas))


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
