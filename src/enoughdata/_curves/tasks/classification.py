"""One class an example, and the metrics for it.

The metrics get classes as codes 0 to k - 1. Of two classes, 1 is the positive one. They are our own because a
bootstrap calls them thousands of times, for which scikit-learn's checks of its arguments are too slow.
"""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from types import MappingProxyType
from typing import Any, Self

import numpy as np
from scipy.special import softmax

from enoughdata._curves.metrics import Metric, Response, metric_from_to
from enoughdata._curves.scorers import for_classes
from enoughdata._curves.targets import (
    MOST_GUESSED_CLASSES,
    as_target,
    looks_like_classes,
    plain_target,
    pointer_to_measure,
)
from enoughdata._curves.tasks._task import ResponseError, Task, Weight, weights_or_ones
from enoughdata._errors import InputError, listing, option
from enoughdata._notes import Note

_AFFIRMATIVE = ("yes", "y", "true", "positive", "pos")
_UNBALANCED = 0.7  # The share of the commonest class from which accuracy says little.
_RARE_CLASS = 5
_RARE_SHARE = 1 / 3
_FEW_EVENTS = 50  # With fewer, the share of them that is found is unsure by more than ten points.

_metric = partial(metric_from_to, task="classification")


def _accuracy(y: np.ndarray, predicted: np.ndarray, sample_weight: Weight = None) -> float:
    return np.average(y == predicted, weights=sample_weight)


def _error(y: np.ndarray, predicted: np.ndarray, sample_weight: Weight = None) -> float:
    return np.average(y != predicted, weights=sample_weight)


def _class_totals(y: np.ndarray, predicted: np.ndarray, sample_weight: Weight) -> list[np.ndarray]:
    """By class: the rows rightly given it, those that have it, and those given it."""
    weight = weights_or_ones(sample_weight, len(y))
    classes = int(max(y.max(), predicted.max(), 1)) + 1
    counted = (y, weight * (y == predicted)), (y, weight), (predicted, weight)
    return [np.bincount(codes, amounts, classes) for codes, amounts in counted]


def _balanced_accuracy(y: np.ndarray, predicted: np.ndarray, sample_weight: Weight = None) -> float:
    """The mean recall of the classes that the test rows hold."""
    right, true, _ = _class_totals(y, predicted, sample_weight)
    return np.mean(right[true > 0] / true[true > 0])


def _f1(y: np.ndarray, predicted: np.ndarray, sample_weight: Weight = None, *, binary: bool = False) -> float:
    """2 · right / (true + given), for the positive class or as the mean over the classes that occur."""
    right, true, given = _class_totals(y, predicted, sample_weight)
    occurs = true + given > 0
    scores = 2 * right / np.where(occurs, true + given, 1)
    return scores[1] if binary else scores[occurs].mean()


def _roc_auc(y: np.ndarray, scores: np.ndarray, sample_weight: Weight = None) -> float:
    """The mean area of each class against the rest; for two classes, the usual area."""
    weight = weights_or_ones(sample_weight, len(y))
    present = np.unique(y[weight > 0])
    if len(present) < 2:
        raise ValueError("ROC AUC needs two classes among the test rows")
    classes = [1] if scores.shape[1] == 2 else present
    return float(np.mean([share_ranked_right(y == code, scores[:, code], weight) for code in classes]))


def share_ranked_right(positive: np.ndarray, scores: np.ndarray, weight: np.ndarray) -> float:
    """Of all pairs of a positive and a negative row, the share where the positive scores higher. Ties count half."""
    if np.isnan(scores).any():
        return math.nan
    level = np.unique(scores, return_inverse=True)[1]
    positives = np.bincount(level, weight * positive)
    negatives = np.bincount(level, weight * ~positive)
    return positives @ (np.cumsum(negatives) - negatives / 2) / (positives.sum() * negatives.sum())


def _log_loss(y: np.ndarray, probabilities: np.ndarray, sample_weight: Weight = None) -> float:
    of_truth = np.clip(probabilities[np.arange(len(y)), y], np.finfo(float).eps, 1)
    return np.average(-np.log(of_truth), weights=sample_weight)


def precision_recall(
    positive: np.ndarray, scores: np.ndarray, weight: Weight
) -> tuple[np.ndarray, np.ndarray]:
    """The precision and the recall at each distinct score, from the highest down."""
    weight = weights_or_ones(weight, len(positive))
    level = np.unique(-scores, return_inverse=True)[1]
    found = np.bincount(level, weight * positive).cumsum()
    flagged = np.bincount(level, weight).cumsum()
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
    """A ``summary`` of precision and recall: of the positive class, or its mean over the tested classes."""
    present = np.unique(y[weights_or_ones(sample_weight, len(y)) > 0])
    classes = [1] if scores.shape[1] == 2 else present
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
    true = np.bincount(y, sample_weight, classes)
    given = np.bincount(predicted, sample_weight, classes)
    t = true / true.sum()
    p = given / given.sum()
    spread = (1 - t @ t) * (1 - p @ p)
    agreement = np.average(y == predicted, weights=sample_weight) - t @ p
    if not spread > 0:
        return 0.0
    return float(np.clip(agreement / math.sqrt(spread), -1, 1))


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
        percent = float(found[1])
        if percent <= 1 and not found[2]:
            percent *= 100
        if not 0 < percent <= 100:
            raise InputError("A precision is above 0 and at most 100%, as in recall_at_precision_90.")
        return _recall_at_precision(round(percent, 6))
    return None


@cache
def _top_k(k: int) -> Metric:
    return _metric(0, 1, f"top_{k}_accuracy", partial(_top_k_accuracy, k), response="scores")


@cache
def _recall_at_precision(percent: float) -> Metric:
    function = partial(_against_the_rest, partial(_recall_at, percent / 100))
    return _metric(0, 1, f"recall_at_precision_{percent:g}", function, response="scores")


def top_k_of(metric: Metric) -> int:
    """The k of a top-k accuracy, and 0 for any other metric."""
    function = metric.function
    return function.args[0] if isinstance(function, partial) and function.func is _top_k_accuracy else 0


def takes_codes(metric: Metric) -> bool:
    """Whether it is a metric of this module that ranks the classes or the rows."""
    return getattr(metric.function, "func", None) in (_top_k_accuracy, _against_the_rest)


@dataclass(frozen=True, eq=False)
class Classification(Task):
    """``classes`` are sorted. If there are two, ``positive`` is the position of the positive one.

    A response holds the predicted classes as codes, or one column a class.
    """

    name = family = "classification"
    estimator_type = "classifier"
    label_type = "class"
    metrics = (
        _metric(0, 1, "accuracy", _accuracy),
        _metric(1, 0, "error", _error),
        _metric(0, 1, "balanced_accuracy", _balanced_accuracy),
        _metric(0, 1, "f1", _f1),
        _metric(0, 1, "roc_auc", _roc_auc, response="scores"),
        _metric(math.inf, 0, "log_loss", _log_loss, response="probabilities"),
        _metric(0, 1, "average_precision", average_precision, response="scores"),
        _metric(2, 0, "brier", brier, response="probabilities"),
        _metric(-1, 1, "mcc", mcc),
    )
    aliases = MappingProxyType(
        {
            **dict.fromkeys(("ap", "pr_auc", "auprc"), "average_precision"),
            **dict.fromkeys(("auc", "auroc", "roc_auc_ovr"), "roc_auc"),
            "acc": "accuracy",
            "brier_score": "brier",
            "matthews_corrcoef": "mcc",
        }
    )

    classes: np.ndarray
    positive: int | None = None

    @classmethod
    def _of(cls, y: np.ndarray, *held_out: np.ndarray) -> Self:
        if y.ndim == 2:
            raise InputError(
                "Classification needs one class a row, not several columns. Pass y as a vector, or, if a row can "
                f"have several labels, {option('task', 'multilabel')}."
            )
        classes, counts = np.unique(np.concatenate([y, *held_out]), return_counts=True)
        if len(classes) > max(MOST_GUESSED_CLASSES, len(y) / 2) and np.median(counts) < 2:
            raise InputError(
                f"The target has {len(classes):,} different values in {len(y):,} rows, too many to be "
                "classes. If it is a quantity, choose regression, with a metric such as r2; if it is an "
                f"identifier, choose another target. For transcripts, answers or masks, {pointer_to_measure()}"
            )
        for other in held_out:
            if not np.isin(other, y).any():
                raise InputError(
                    f"The training classes are {listing(np.unique(y))} but the held-out ones are "
                    f"{listing(np.unique(other))}. Write both in the same way."
                )
        if len(classes) > 2:
            return cls(classes)
        affirmed = [str(name).strip().lower() in _AFFIRMATIVE for name in classes]
        if sum(affirmed) == 1:
            return cls(classes, affirmed.index(True))
        return cls(classes, int(classes.dtype.kind != "U" or counts[1] <= counts[0]))

    @classmethod
    def suits(cls, y: np.ndarray) -> bool:
        return looks_like_classes(y)

    @classmethod
    def for_models(cls, *targets: np.ndarray) -> tuple[np.ndarray, ...]:
        """scikit-learn takes no class such as 0.5, so those become strings."""
        if any(y.dtype.kind == "f" and (y % 1).any() for y in targets):
            return tuple(y.astype(str) for y in targets)
        return targets

    @classmethod
    def estimator(cls, name: str, classifier: Any, regressor: Any) -> Any:
        return classifier

    def adapt_metric(self, metric: Metric) -> tuple[Metric, list[Note]]:
        if top_k_of(metric) >= len(self.classes):
            raise InputError(
                f"With {len(self.classes)} classes, the {metric} of any model is 100%. Choose another metric."
            )
        if self._is_built_in(metric):
            return metric, []
        return for_classes(metric, self.classes, self.positive)

    def _is_built_in(self, metric: Metric) -> bool:
        return metric in self.metrics or takes_codes(metric)

    @property
    def class_names(self) -> list[str]:
        return [str(name) for name in self.classes]

    @property
    def positive_class(self) -> str | None:
        return None if self.positive is None else self.class_names[self.positive]

    def strata(self, y: Any) -> np.ndarray:
        """The position of each label among the classes."""
        labels = plain_target(as_target(y))
        if labels.ndim == 1 and (labels.dtype.kind == "U") == (self.classes.dtype.kind == "U"):
            codes = np.searchsorted(self.classes, labels).clip(max=len(self.classes) - 1)
            if (self.classes[codes] == labels).all():
                return codes.astype(np.int32)
        raise ResponseError(
            "the model predicted values that are not among the target's classes; "
            "use a classifier, or choose regression"
        )

    def respond(self, model: Any, X: Any, response: Response, trained_on: np.ndarray) -> np.ndarray:
        if response == "predict":
            return self.strata(model.predict(X))
        learned = self.strata(model.classes_ if hasattr(model, "classes_") else np.unique(trained_on))
        if hasattr(model, "predict_proba"):
            columns = np.asarray(model.predict_proba(X))
            unseen = 0.0
            if response == "probabilities" and (columns.min() < -1e-6 or columns.max() > 1 + 1e-6):
                raise InputError(
                    "The model's predict_proba gave values outside 0 to 1, which are no probabilities. If they "
                    "are logits, apply a softmax to them."
                )
        else:
            columns = np.asarray(model.decision_function(X))
            unseen = -np.inf
            if columns.ndim == 1:
                columns = np.column_stack([-columns, columns])
        result = np.full((len(columns), len(self.classes)), unseen)
        result[:, learned] = columns[:, : len(learned)]
        return result

    def classes_of(self, codes: np.ndarray) -> np.ndarray:
        return self.classes[codes]

    def probabilities(self, model: Any, X: Any, trained_on: np.ndarray) -> np.ndarray | None:
        """The softmax of a decision function stands in for them: it is in the right order, if not calibrated."""
        if hasattr(model, "predict_proba"):
            return self.respond(model, X, "probabilities", trained_on).astype(np.float32)
        if hasattr(model, "decision_function"):
            return softmax(self.respond(model, X, "scores", trained_on), axis=1).astype(np.float32)
        return None

    def guesses(self, y: np.ndarray, weight: Weight, response: Response) -> dict[str, np.ndarray]:
        shares = np.bincount(self.strata(y), weight, len(self.classes))
        if response == "probabilities":
            return {"shares of the classes": shares / shares.sum()}
        if response == "scores":
            return {"majority class": shares / shares.sum()}
        guesses = {"majority class": np.array(shares.argmax())}
        if self.positive is not None:
            guesses["rarer class"] = np.array(shares.argmin())
        return guesses

    def _score(self, metric: Metric, y: np.ndarray, response: np.ndarray, **options: Any) -> float:
        if self._is_built_in(metric):
            y = self.strata(y)
            if takes_codes(metric) and self.positive == 0:
                y = 1 - y
                response = response[:, ::-1]
            if metric.name == "f1" and self.positive is not None:
                y = y == self.positive
                response = response == self.positive
                options["binary"] = True
        elif metric.response == "predict":
            response = self.classes[response]
        return super()._score(metric, y, response, **options)

    def recalls(self, y: np.ndarray, response: np.ndarray, weight: Weight) -> np.ndarray:
        truth = self.strata(y)
        count = len(self.classes)
        weight = weights_or_ones(weight, len(y))
        right = truth == (response if response.ndim == 1 else response.argmax(axis=1))
        hits = np.bincount(truth, weight * right, count)
        totals = np.bincount(truth, weight, count)
        return np.divide(hits, totals, out=np.full(count, np.nan), where=totals > 0)

    def events(self, y: np.ndarray) -> int | None:
        if len(self.classes) != 2:
            return None
        return int(np.bincount(self.strata(y), minlength=2).min())

    def outcome(self, y: np.ndarray) -> tuple[str, dict[str, Any]] | None:
        events = self.events(y)
        if events is None or events < 2:
            return None
        return "roc_auc", {"prevalence": events / len(y)}

    def check_testable(self, y: np.ndarray, metric: Metric) -> None:
        if metric.response == "scores" and self.events(y) == 1:
            single = self.class_names[np.bincount(self.strata(y)).argmin()]
            label = "ROC AUC" if metric.name == "roc_auc" else f"The metric {metric}"
            raise InputError(
                f"Only one example is of the class {single!r}. {label} needs one to learn from and another to "
                f"test on. Label more of that class, or use {option('metric', 'accuracy')}."
            )

    def cautions(self, y: np.ndarray, metric: Metric, noun: str) -> list[Note]:
        counts = np.bincount(self.strata(y), minlength=len(self.classes))
        notes = []
        if counts.max() >= _UNBALANCED * len(y) and metric.name in ("accuracy", "error"):
            said = (
                f"The classes are unbalanced: {counts.max() / len(y):.0%} of the {noun}s are "
                f"{self.class_names[counts.argmax()]!r}. If the rest matter more, use "
                f"{option('metric', 'balanced_accuracy')} or f1."
            )
            notes.append(Note.warning("unbalanced_classes", said))
        events = self.events(y)
        if events and events < min(_FEW_EVENTS, _RARE_SHARE * len(y)):
            said = (
                f"Only {events:,} of the {len(y):,} {noun}s {'is' if events == 1 else 'are'} "
                f"{self.class_names[counts.argmin()]!r}. With so few, the scores are rough however many "
                f"other {noun}s there are; if you label more, look for that class."
            )
            notes.append(Note.warning("few_events", said))
        single = self.classes[counts == 1]
        if len(single):
            said = (
                f"A class with a single {noun} cannot be both learned and tested: {listing(single)}. "
                "Label more of it, or merge it with another."
            )
            notes.append(Note.warning("single_example_class", said))
        rare = self.classes[(counts > 1) & (counts < _RARE_CLASS)]
        if len(rare):
            said = f"Classes with fewer than {_RARE_CLASS} {noun}s can hardly be learned or tested: {listing(rare)}."
            notes.append(Note.warning("rare_classes", said))
        unseen = self.classes[counts == 0]
        if len(unseen):
            said = (
                f"The test set has classes that no training {noun} has, so no model can get them right: "
                f"{listing(unseen)}."
            )
            notes.append(Note.warning("unseen_classes", said))
        return notes
