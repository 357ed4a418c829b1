"""Metrics for rare classes and for many. Classes are codes 0 to k - 1; of two, 1 is the positive one.

A bootstrap calls them thousands of times, for which scikit-learn's checks of its arguments are too slow.
"""

import math
import re
from collections.abc import Callable
from functools import cache, partial

import numpy as np

from enoughdata._errors import InputError
from enoughdata.curves._metrics import Metric

Weight = np.ndarray | None


def precision_recall(
    positive: np.ndarray, scores: np.ndarray, weight: Weight
) -> tuple[np.ndarray, np.ndarray]:
    """The precision and the recall at each distinct score, from the highest down."""
    weight = np.ones(len(positive)) if weight is None else weight
    level = np.unique(-scores, return_inverse=True)[1]
    found, flagged = np.bincount(level, weight * positive).cumsum(), np.bincount(level, weight).cumsum()
    if not found[-1]:
        raise ValueError("the test rows need an example of the positive class")
    return found[flagged > 0] / flagged[flagged > 0], found[flagged > 0] / found[-1]


def area_under(precision: np.ndarray, recall: np.ndarray) -> float:
    """Average precision: Σ (Rₖ − Rₖ₋₁) · Pₖ, without interpolation."""
    return float(np.diff(recall, prepend=0) @ precision)


def _recall_at(least: float, precision: np.ndarray, recall: np.ndarray) -> float:
    return float(recall[precision >= least - 1e-12].max(initial=0))


def _against_the_rest(
    summary: Callable[..., float], y: np.ndarray, scores: np.ndarray, sample_weight: Weight = None
) -> float:
    """Of the positive class, or the mean over the classes that the test rows hold."""
    classes = [1] if scores.shape[1] == 2 else np.unique(y if sample_weight is None else y[sample_weight > 0])
    curves = (precision_recall(y == code, scores[:, code], sample_weight) for code in classes)
    return min(float(np.mean([summary(*curve) for curve in curves])), 1)


average_precision = partial(_against_the_rest, area_under)


def brier(y: np.ndarray, probabilities: np.ndarray, sample_weight: Weight = None) -> float:
    """The mean of Σ (p − truth)² over the classes. Of two classes only one counts, as is the custom."""
    squares = ((probabilities - (y[:, None] == np.arange(probabilities.shape[1]))) ** 2).sum(axis=1)
    return np.average(squares, weights=sample_weight) / (2 if probabilities.shape[1] == 2 else 1)


def mcc(y: np.ndarray, predicted: np.ndarray, sample_weight: Weight = None) -> float:
    """Matthews' correlation, (accuracy − t·p) / √((1 − t·t)(1 − p·p)), for the true and predicted shares t and p."""
    classes = int(max(y.max(), predicted.max())) + 1
    t, p = (np.bincount(codes, sample_weight, classes) for codes in (y, predicted))
    t, p = t / t.sum(), p / p.sum()
    spread = (1 - t @ t) * (1 - p @ p)
    agreement = np.average(y == predicted, weights=sample_weight) - t @ p
    return float(np.clip(agreement / math.sqrt(spread), -1, 1)) if spread > 0 else 0.0


def _top_k_accuracy(k: int, y: np.ndarray, scores: np.ndarray, sample_weight: Weight = None) -> float:
    """Classes that tie with the true one share the places that are left."""
    own = scores[np.arange(len(y)), y][:, None]
    places = (k - (scores > own).sum(axis=1)) / (scores == own).sum(axis=1)
    return np.average(places.clip(0, 1), weights=sample_weight)


def with_parameter(name: str) -> Metric | None:
    """The metric of a name such as ``top_5_accuracy`` or ``recall_at_precision_90``, if it is one."""
    if found := re.fullmatch(r"top_?([1-9]\d*)(_acc(uracy)?)?", name):
        return _top_k(int(found[1]))
    if found := re.fullmatch(r"recall_?(?:at|@)_?(?:p|precision)?[_=]?(\d*\.?\d+)(%?)(?:_?precision)?", name):
        percent = float(found[1]) * (1 if found[2] or float(found[1]) > 1 else 100)
        if not 0 < percent <= 100:
            raise InputError("A precision is above 0 and at most 100%, as in recall_at_precision_90.")
        return _recall_at_precision(round(percent, 6))
    return None


@cache
def _top_k(k: int) -> Metric:
    return _ranking(f"top_{k}_accuracy", partial(_top_k_accuracy, k))


@cache
def _recall_at_precision(percent: float) -> Metric:
    function = partial(_against_the_rest, partial(_recall_at, percent / 100))
    return _ranking(f"recall_at_precision_{percent:g}", function)


def _ranking(name: str, function: Callable[..., float]) -> Metric:
    return Metric(
        name, function, greater_is_better=True, range=(0, 1), response="scores", task="classification"
    )


def top_k_of(metric: Metric) -> int:
    """The k of a top-k accuracy, and 0 for any other metric."""
    function = metric.function
    return function.args[0] if isinstance(function, partial) and function.func is _top_k_accuracy else 0


def takes_codes(metric: Metric) -> bool:
    """Whether it is a metric of this module that ranks the classes or the rows."""
    return getattr(metric.function, "func", None) in (_top_k_accuracy, _against_the_rest)
