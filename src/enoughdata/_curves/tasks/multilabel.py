"""Any number of labels an example."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from types import MappingProxyType
from typing import Any, Self

import numpy as np
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin, clone, is_classifier
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputClassifier
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from enoughdata._arrays import count_rows
from enoughdata._curves.metrics import UNSTATED, Metric, Response
from enoughdata._curves.scorers import given_note, ranks, response_needed
from enoughdata._curves.targets import is_indicator, rarest_label
from enoughdata._curves.tasks._task import ResponseError, Task, Weight, weights_or_ones
from enoughdata._curves.tasks.classification import area_under, precision_recall, share_ranked_right
from enoughdata._errors import InputError, listing
from enoughdata._notes import Note

_RARE_LABEL = 5


def f1(y: np.ndarray, predicted: np.ndarray, sample_weight: Weight = None, *, micro: bool = False) -> float:
    """2 · right / (true + given), of all labels together or as the mean over those that occur."""
    weight = weights_or_ones(sample_weight, len(y))
    right = weight @ np.logical_and(y, predicted)
    either = weight @ np.add(y, predicted, dtype=np.float32)
    if not either.any():
        return math.nan
    if micro:
        return min(2 * (right.sum() / either.sum()), 1)
    occurs = either > 0
    return min(2 * np.mean(right[occurs] / either[occurs]), 1)


def _exact_match(y: np.ndarray, predicted: np.ndarray, sample_weight: Weight = None) -> float:
    return np.average((y == predicted).all(axis=1), weights=sample_weight)


def _hamming_loss(y: np.ndarray, predicted: np.ndarray, sample_weight: Weight = None) -> float:
    return np.average((y != predicted).mean(axis=1), weights=sample_weight)


def _mean_over_labels(
    of_one: Callable[..., float], y: np.ndarray, scores: np.ndarray, sample_weight: Weight = None
) -> float:
    """The mean of a metric of one label, over the labels that some test rows have and some lack."""
    weight = weights_or_ones(sample_weight, len(y))
    has = y.astype(bool)
    testable = np.flatnonzero((weight @ has > 0) & (weight @ ~has > 0))
    if not len(testable):
        raise ValueError("no label is on some test rows and missing from others")
    return min(float(np.mean([of_one(has[:, label], scores[:, label], weight) for label in testable])), 1)


def _average_precision(has: np.ndarray, scores: np.ndarray, weight: np.ndarray) -> float:
    return area_under(*precision_recall(has, scores, weight))


def _share(name: str, function: Callable[..., float], response: Response = "predict") -> Metric:
    """A metric whose name means something else for one class an example, and so cannot settle the task."""
    return Metric(name, function, greater_is_better=True, range=(0, 1), response=response)


class EachLabel(ClassifierMixin, BaseEstimator):
    """A copy of ``estimator`` for each label. One that all training rows have, or none, is always answered so."""

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    def fit(self, X: Any, y: np.ndarray, **options: Any) -> Self:
        self.estimators_ = [
            clone(self.estimator).fit(X, has, **options) if np.ptp(has) else int(has[0]) for has in y.T
        ]
        return self

    def predict(self, X: Any) -> np.ndarray:
        return self._columns(lambda model: model.predict(X), X)

    def predict_proba(self, X: Any) -> np.ndarray:
        """Of shape (rows, labels). An estimator without probabilities gives its `_scores`."""
        return self._columns(lambda model: _scores(model, X).reshape(count_rows(X), -1)[:, -1], X)

    def _columns(self, ask: Callable[[Any], Any], X: Any) -> np.ndarray:
        return np.column_stack(
            [np.full(count_rows(X), one) if isinstance(one, int) else ask(one) for one in self.estimators_]
        )


@dataclass(frozen=True, eq=False)
class MultiLabel(Task):
    """The target and a response have one column a label. ``counts`` are the training rows that have each.

    The tests of inputs and our networks take those columns of 0 and 1 as several numbers.
    """

    name = "multilabel"
    family = "regression"
    estimator_type = "classifier"
    metrics = (
        _share("f1_micro", partial(f1, micro=True)),
        _share("f1_macro", f1),
        _share("exact_match", _exact_match),
        _share("mAP", partial(_mean_over_labels, _average_precision), "scores"),
        _share("roc_auc_macro", partial(_mean_over_labels, share_ranked_right), "scores"),
        Metric("hamming_loss", _hamming_loss, greater_is_better=False, range=(0, 1), task=name),
    )
    aliases = MappingProxyType(
        {"f1": "f1_macro", "accuracy": "exact_match", "average_precision": "mAP", "roc_auc": "roc_auc_macro"}
    )

    labels: tuple[str, ...]
    counts: np.ndarray

    @classmethod
    def _of(cls, y: np.ndarray, *held_out: np.ndarray) -> Self:
        if not all(map(is_indicator, (y, *held_out))):
            raise InputError(
                "Several labels an example are a list of labels a row, or a column of 0 and 1 for each label. "
                f"This target has rows such as {y[0].tolist()!r}."
            )
        return cls(tuple(map(str, range(y.shape[1]))), y.sum(axis=0))

    @classmethod
    def suits(cls, y: np.ndarray) -> bool:
        return is_indicator(y)

    @classmethod
    def for_models(cls, *targets: np.ndarray) -> tuple[np.ndarray, ...]:
        return tuple(y.astype(np.int8) if is_indicator(y) else y for y in targets)

    @classmethod
    def estimator(cls, name: str, classifier: Any, regressor: Any) -> Any:
        """One network learns all labels, by the square loss."""
        return regressor if name in ("mlp", "minimum norm") else classifier

    def adapt_model(self, model: Any) -> Any:
        """A classifier of one label is copied for each. scikit-learn's wrappers balk at a label that a subset lacks."""
        if isinstance(model, Pipeline):
            model.steps[-1] = model.steps[-1][0], self.adapt_model(model[-1])
        elif type(model) in (OneVsRestClassifier, MultiOutputClassifier):
            return EachLabel(model.estimator)
        elif isinstance(model, BaseEstimator) and is_classifier(model):
            return model if get_tags(model).classifier_tags.multi_label else EachLabel(model)
        return model

    def adapt_metric(self, metric: Metric) -> tuple[Metric, list[Note]]:
        if metric in self.metrics or metric.response is not UNSTATED or metric.function is None:
            return metric, []
        response = response_needed(metric.function)
        none_and_all = np.repeat([[0], [1]], len(self.labels), axis=1)
        if response == "predict" and ranks(metric.function, none_and_all):
            response = "scores"
        notes = [] if response == "predict" else [given_note(metric, response)]
        return replace(metric, response=response), notes

    @property
    def class_names(self) -> list[str]:
        return list(self.labels)

    def strata(self, y: np.ndarray) -> np.ndarray:
        """Each row counts towards the rarest of its labels, which spreads those over folds and subsets."""
        return np.unique(rarest_label(y, self.counts), return_inverse=True)[1]

    def respond(self, model: Any, X: Any, response: Response, trained_on: np.ndarray) -> np.ndarray:
        """A model of numbers gives a label from one half up."""
        said = model.predict(X) if response == "predict" else _scores(model, X)
        said = np.asarray(said.toarray() if hasattr(said, "toarray") else said, float)
        if said.shape[1:] != (len(self.labels),):
            raise ResponseError("the model did not return one column for each label")
        if response == "probabilities":
            return said.clip(0, 1)
        if response == "scores" or np.isnan(said).any():
            return said
        return (said >= 0.5).astype(np.int8)

    def guesses(self, y: np.ndarray, weight: Weight, response: Response) -> dict[str, np.ndarray]:
        shares = np.average(y, axis=0, weights=weight)
        if response != "predict":
            return {"shares of the labels": shares}
        # For F1, the best constant answer is the labels whose share is over half of the F1 that they reach.
        order = np.argsort(-shares, kind="stable")
        best = np.argmax(shares[order].cumsum() / (shares.sum() + np.arange(1, len(shares) + 1)))
        return {
            "labels that most examples have": (shares > 0.5).astype(np.int8),
            "commonest labels": (shares >= shares[order[best]]).astype(np.int8),
            "whole list of labels": np.ones(len(shares), np.int8),
        }

    def cautions(self, y: np.ndarray, metric: Metric, noun: str) -> list[Note]:
        rare = [label for label, count in zip(self.labels, self.counts, strict=True) if count < _RARE_LABEL]
        if not rare:
            return []
        said = f"Labels on fewer than {_RARE_LABEL} {noun}s can hardly be learned or tested: {listing(rare)}."
        return [Note.warning("rare_classes", said)]


def _scores(model: Any, X: Any) -> Any:
    """Probabilities, or else scores that pass one half where a label is given."""
    if not hasattr(model, "predict_proba"):
        if hasattr(model, "decision_function"):
            return expit(model.decision_function(X))
        return model.predict(X)
    said = model.predict_proba(X)
    if not isinstance(said, list) or np.ndim(said[0]) < 2:
        return said
    # Trees and neighbours give each label a matrix, with a column for each value that they have seen.
    return np.column_stack([one @ seen for one, seen in zip(said, model.classes_, strict=True)])
