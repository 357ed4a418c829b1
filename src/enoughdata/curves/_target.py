"""What is to be predicted: which task it is, what its classes are, and how predictions of it are scored."""

from dataclasses import dataclass
from typing import Any, cast

import numpy as np
import pandas as pd

from enoughdata._errors import InputError, suggest
from enoughdata.curves._metrics import BUILT_IN, Metric, Task

TASKS = ("classification", "regression")
MOST_GUESSED_CLASSES = 20
_AFFIRMATIVE = ("yes", "y", "true", "positive", "pos")


def as_target(y: Any) -> np.ndarray:
    """``y`` as an array of shape (rows,), or (rows, outputs) for several numeric outputs."""
    if isinstance(y, list | tuple) and np.ndim(y) == 1:
        y = pd.Series(y)  # NumPy would turn a NaN among strings into the class "nan".
    y = np.asarray(y)
    if y.ndim == 2 and y.shape[1] == 1:
        y = y[:, 0]
    if y.ndim not in (1, 2) or not len(y):
        raise InputError(f"y needs one target for each row of X, but its shape is {y.shape}.")
    return y


def has_target(y: np.ndarray) -> np.ndarray:
    """For each row, whether its target is there and finite."""
    missing = pd.isna(y)
    if y.dtype.kind in "fO":
        missing |= pd.DataFrame(y).isin([np.inf, -np.inf]).to_numpy().reshape(y.shape)
    return ~missing.reshape(len(y), -1).any(axis=1)


def plain_target(y: np.ndarray) -> np.ndarray:
    """A complete target as numbers, booleans or strings, never as Python objects."""
    if y.dtype.kind in "biufU":
        return y
    kind = pd.api.types.infer_dtype(y.ravel())
    types = {
        "boolean": bool,
        "integer": int,
        "floating": float,
        "mixed-integer-float": float,
        "decimal": float,
    }
    return y.astype(types.get(kind, str))


def guess_task(y: np.ndarray) -> Task:
    """Text, two values, or a few whole numbers that recur are classes; other numbers are quantities."""
    if y.ndim == 2:
        return "regression"
    if y.dtype.kind in "bU":
        return "classification"
    values = np.unique(y)
    few = len(values) <= min(MOST_GUESSED_CLASSES, len(y) / 3) and np.all(values == np.round(values))
    return "classification" if few or len(values) <= 2 else "regression"


def task_of_model(model: Any) -> Task | None:
    """The task that a scikit-learn estimator declares, if it does."""
    try:
        kind = model.__sklearn_tags__().estimator_type
    except AttributeError:
        return None
    return cast(Task | None, {"classifier": "classification", "regressor": "regression"}.get(kind))


def choose_task(y: np.ndarray, task: str | None, metric: Metric | None, model: Any) -> tuple[Task, bool]:
    """The task, and whether it had to be guessed from ``y`` because nothing else settles it."""
    if task is not None and task not in TASKS:
        raise InputError(f"There is no task {task!r}. {suggest(task, TASKS)}")
    of_metric = metric.task if metric else None
    stated = cast(Task | None, task) or of_metric or task_of_model(model)
    chosen = stated or guess_task(y)
    if of_metric not in (None, chosen):
        fitting = [name for name, other in BUILT_IN.items() if other.task == chosen]
        raise InputError(f"The metric {metric} cannot score {chosen}. Choose from {', '.join(fitting)}.")
    return chosen, stated is None


@dataclass(frozen=True, eq=False)
class Target:
    """A task, with its classes in sorted order and, if there are two, the position of the positive one."""

    task: Task
    classes: np.ndarray | None = None
    positive: int | None = None

    @classmethod
    def of(cls, y: np.ndarray, task: Task, *others: np.ndarray) -> "Target":
        """Check the training targets ``y``. Test and validation targets, ``others``, may add classes."""
        for other in others:
            if (other.dtype.kind == "U") != (y.dtype.kind == "U") or other.shape[1:] != y.shape[1:]:
                raise InputError(
                    f"The training targets look like {y[0].tolist()!r} but the held-out ones like "
                    f"{other[0].tolist()!r}. Write both in the same way."
                )
        if np.all(y == y[0]):
            raise InputError(
                f"The target is constant: every row has the one value {y[0].tolist()!r}, so there is nothing "
                "to learn. Choose another target, or add rows of a second class or value."
            )
        if task == "regression":
            if y.dtype.kind == "U":
                raise InputError(
                    f"Regression needs a numeric target, but this one holds text such as {y[0].item()!r}. "
                    "Choose classification, with a metric such as accuracy, or another target."
                )
            return cls(task)
        if y.ndim == 2:
            raise InputError("Classification needs one class a row, not several columns. Pass y as a vector.")
        classes, counts = np.unique(np.concatenate([y, *others]), return_counts=True)
        if len(classes) > max(MOST_GUESSED_CLASSES, len(y) / 2) and np.median(counts) < 2:
            raise InputError(
                f"The target has {len(classes):,} different values in {len(y):,} rows, too many to be "
                "classes. If it is a quantity, choose regression, with a metric such as r2; if it is an "
                "identifier, choose another target."
            )
        if len(classes) > 2:
            return cls(task, classes)
        affirmed = [str(name).strip().lower() in _AFFIRMATIVE for name in classes]
        if sum(affirmed) == 1:
            return cls(task, classes, affirmed.index(True))
        return cls(task, classes, int(classes.dtype.kind != "U" or counts[1] <= counts[0]))

    def codes(self, labels: Any) -> np.ndarray:
        """The position of each label among the classes."""
        assert self.classes is not None
        labels = plain_target(as_target(labels))
        if labels.ndim == 1 and (labels.dtype.kind == "U") == (self.classes.dtype.kind == "U"):
            codes = np.searchsorted(self.classes, labels).clip(max=len(self.classes) - 1)
            if (known := self.classes[codes] == labels).all():
                return codes.astype(np.int32)
            labels = labels[~known]
        raise ValueError(
            "the model predicted values that are not among the target's classes; "
            "use a classifier, or choose regression"
        )

    def score(self, metric: Metric, y: np.ndarray, response: np.ndarray, weight: np.ndarray | None) -> float:
        """Score a model's response, in which predicted classes are codes, against the true targets."""
        assert metric.function is not None
        options: dict[str, Any] = {} if weight is None else {"sample_weight": weight}
        if self.classes is not None and metric == BUILT_IN.get(metric.name):
            y = self.codes(y)
            if metric.name == "f1" and self.positive is not None:
                y, response = y == self.positive, response == self.positive
                options["binary"] = True
        elif self.classes is not None and metric.response == "predict":
            response = self.classes[response]
        score = float(metric.function(y, response, **options))
        if not (np.isfinite(score) and metric.range[0] <= score <= metric.range[1]):
            raise ValueError(f"{metric} was not a number in its range {metric.range}")
        return score
