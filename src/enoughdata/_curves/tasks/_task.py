"""What a task decides: how to split, what a model returns, the metrics and the trivial score."""

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from scipy.special import fdtrc

from enoughdata._curves.metrics import Metric, Response
from enoughdata._errors import InputError
from enoughdata._notes import Note

TASKS: dict[str, type["Task"]] = {}
METRICS: dict[str, Metric] = {}
Weight = np.ndarray | None  # One for each row, or None if all count alike.

# What tells numbered classes from a quantity:
_NAME_OF_CLASSES = re.compile(r"(?i)label|class|categor|intent|species|topic")
_ROWS_A_CLASS = 3
_LEAST_FILLED = 0.9  # The share of the numbers up to the highest that occur.
_SMOOTH_COUNTS = 0.5  # The correlation of each value's count with the next one's.
_TREND_DEGREE = 2
_TREND_LEVEL = 0.001
_MOST_ROWS = 20_000
_MOST_COLUMNS = 500


class ResponseError(ValueError):
    """A model was fitted, but returned the wrong thing."""


@dataclass(frozen=True, eq=False)
class Task(ABC):
    """A kind of target. An instance belongs to one data set, and knows its classes if it has any.

    Attributes
    ----------
    name
        What users pass as ``task``.
    family
        ``"classification"`` or ``"regression"``: how encoders and the tests of inputs treat the target.
    estimator_type
        The tag of the scikit-learn estimators that settle this task.
    metrics
        The built-in metrics, with the default first.
    aliases
        Other names for those metrics.
    label_type
        ``"class"`` or ``"number"``, if a label is one of those. No other task's labels are picked or checked.
    model_descriptions
        What a report calls the named models that `estimator` replaces with the task's own.
    """

    name: ClassVar[str]
    family: ClassVar[str]
    estimator_type: ClassVar[str]
    metrics: ClassVar[tuple[Metric, ...]]
    label_type: ClassVar[str | None] = None
    aliases: ClassVar[Mapping[str, str]] = {}
    model_descriptions: ClassVar[dict[str, str]] = {}

    def __init_subclass__(cls) -> None:
        TASKS[cls.name] = cls
        METRICS.update({metric.name: metric for metric in cls.metrics if metric.task})

    @classmethod
    def of(cls, y: np.ndarray, *held_out: np.ndarray) -> Self:
        """The task for the training targets ``y`` and any test or validation targets, once they are checked."""
        for other in held_out:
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
        return cls._of(y, *held_out)

    @classmethod
    @abstractmethod
    def _of(cls, y: np.ndarray, *held_out: np.ndarray) -> Self:
        """`of`, after the checks that all tasks share."""

    @classmethod
    def suits(cls, y: np.ndarray) -> bool:
        """Whether to guess this task from the targets alone."""
        return False

    @classmethod
    def for_models(cls, *targets: np.ndarray) -> tuple[np.ndarray, ...]:
        """The targets in a form that estimators accept."""
        return targets

    @classmethod
    @abstractmethod
    def estimator(cls, name: str, classifier: Any, regressor: Any) -> Any:
        """The last step of the built-in model ``name``: one of the two on offer, or the task's own."""

    def adapt_model(self, model: Any) -> Any:
        """A fresh model, made able to learn these targets."""
        return model

    def adapt_metric(self, metric: Metric) -> tuple[Metric, list[Note]]:
        """The metric, made to get the response that its function needs, and notes on that."""
        return metric, []

    @property
    def class_names(self) -> list[str]:
        """The classes that get a curve of their own, in the order of `strata`."""
        return []

    @property
    def positive_class(self) -> str | None:
        """Of two classes, the one that F1 is about."""
        return None

    def strata(self, y: np.ndarray) -> np.ndarray | None:
        """One code a row, whose proportions splits and subsets keep; None if there is nothing to keep."""
        return None

    @abstractmethod
    def respond(self, model: Any, X: Any, response: Response, trained_on: np.ndarray) -> np.ndarray:
        """What a model that was fitted on the targets ``trained_on`` says of ``X``, one row an example."""

    def classes_of(self, codes: np.ndarray) -> np.ndarray:
        """The labels that have these `strata`."""
        return codes

    def probabilities(self, model: Any, X: Any, trained_on: np.ndarray) -> np.ndarray | None:
        """The probability of each of `class_names`, one row an example; None if the model cannot say."""
        return None

    @abstractmethod
    def guesses(self, y: np.ndarray, weight: Weight, response: Response) -> dict[str, np.ndarray]:
        """The responses of models that were fitted on ``y`` and ignore their inputs, the usual one first.

        Their names follow "always guessing the".
        """

    def score(self, metric: Metric, y: np.ndarray, response: np.ndarray, weight: Weight) -> float:
        """Score what `respond` gave against the true targets."""
        options: dict[str, Any] = {} if weight is None else {"sample_weight": weight}
        score = float(self._score(metric, y, response, **options))
        if not (np.isfinite(score) and metric.range[0] <= score <= metric.range[1]):
            raise ValueError(f"{metric} was not a number in its range {metric.range}")
        return score

    def _score(self, metric: Metric, y: np.ndarray, response: np.ndarray, **options: Any) -> float:
        assert metric.function is not None
        return metric.function(y, response, **options)

    def recalls(self, y: np.ndarray, response: np.ndarray, weight: Weight) -> np.ndarray:
        """The recall of each of `class_names`; NaN for a class that ``y`` lacks."""
        return np.empty(0)

    def events(self, y: np.ndarray) -> int | None:
        """The examples of the rarer of two outcomes, which limit what can be learned; None if there are not two."""
        return None

    def outcome(self, y: np.ndarray) -> tuple[str, dict[str, Any]] | None:
        """Where clinical criteria apply: the metric that they take, and the figures of `for_development`."""
        return None

    def check_testable(self, y: np.ndarray, metric: Metric) -> None:
        """Refuse targets that cannot be split so that the metric is defined."""
        return

    def cautions(self, y: np.ndarray, metric: Metric, noun: str) -> list[Note]:
        """What a reader should know about these targets. ``noun`` is what one example is called."""
        return []


def weights_or_ones(weight: Weight, rows: int) -> np.ndarray:
    """The weights, or 1 for each row if there are none."""
    return np.ones(rows) if weight is None else weight


def are_class_codes(y: np.ndarray, name: str = "", inputs: pd.DataFrame | None = None) -> bool:
    """Whether ``y`` numbers its classes from 0 or 1, in an order that means nothing.

    Neighbouring values of a quantity are alike: they are about equally common, and have similar ``inputs``.
    """
    if y.ndim != 1 or y.dtype.kind not in "iuf" or (y % 1).any():
        return False
    values, counts = np.unique(y, return_counts=True)
    is_run = values[0] in (0, 1) and len(values) >= _LEAST_FILLED * (values[-1] - values[0] + 1)
    if not is_run or len(y) < _ROWS_A_CLASS * len(values) or len(values) <= 2 * _TREND_DEGREE:
        return False
    if _change_smoothly(counts) and not _NAME_OF_CLASSES.search(name):
        return False
    return inputs is None or not _has_trend(y, inputs)


def _change_smoothly(counts: np.ndarray) -> bool:
    """Whether each count is correlated with the next, as in the histogram of ages."""
    centred = counts - counts.mean()
    is_flat = np.ptp(counts) <= 1
    return not is_flat and centred[1:] @ centred[:-1] > _SMOOTH_COUNTS * (centred @ centred)


def _has_trend(y: np.ndarray, inputs: pd.DataFrame) -> bool:
    """Whether some column's mean follows a parabola in ``y``, by an F test on the means of the values of ``y``."""
    rows = np.linspace(0, len(y) - 1, min(len(y), _MOST_ROWS)).astype(int)
    numbers = inputs.iloc[rows, :_MOST_COLUMNS].select_dtypes(["number", "bool"], exclude="timedelta")
    numbers = numbers.astype(float).replace([np.inf, -np.inf], np.nan)
    # A running number follows the classes in a table that is sorted by them.
    is_running = numbers.diff().iloc[1:].gt(0).all() & numbers.mod(1).eq(0).all()
    means = numbers.loc[:, ~is_running].groupby(y[rows]).mean()
    means = means.loc[:, means.std() > 0]
    if means.empty:
        return False
    centred = (means - means.mean()).fillna(0).to_numpy()
    powers = np.vander(np.linspace(-1, 1, len(centred)), _TREND_DEGREE + 1)
    fitted = powers @ np.linalg.lstsq(powers, centred)[0]
    freedom = len(centred) - _TREND_DEGREE - 1
    explained = (fitted**2).sum(axis=0) / _TREND_DEGREE
    unexplained = ((centred - fitted) ** 2).sum(axis=0) / freedom
    p_values = fdtrc(_TREND_DEGREE, freedom, explained / unexplained.clip(1e-12 * explained))
    return bool(p_values.min() * len(p_values) < _TREND_LEVEL)
