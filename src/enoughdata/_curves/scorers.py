"""scikit-learn's scorers as metrics, and giving anybody's function the response that it was written for."""

import inspect
import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any
from warnings import catch_warnings

import numpy as np

from enoughdata._curves.metrics import UNSTATED, Metric, Response
from enoughdata._notes import Note

# How the names of scikit-learn's functions begin, by their range. The others run from 0 to 1.
_UP_TO_ONE = ("r2_", "d2_", "explained_variance")
_CORRELATIONS = ("matthews", "cohen", "adjusted_")
_UNBOUNDED = ("mutual_info", "positive_likelihood")
# What scikit-learn calls the second argument of a metric that takes no hard labels.
_PARAMETERS: dict[str, Response] = {
    **dict.fromkeys(("y_score", "y_scores", "pred_decision"), "scores"),
    **dict.fromkeys(("y_prob", "y_proba", "probas_pred"), "probabilities"),
}
# A small case on which a function is tried, to find out what it takes.
_TRUTH = np.array([0, 0, 0, 1, 0, 1, 1, 1])
_SCORES = np.array([0.1, 0.2, 0.3, 0.4, 0.6, 0.7, 0.8, 0.9])
# None crosses one half.
_SQUEEZED = 0.25 + _SCORES / 2
_REORDERED = _SCORES[[0, 1, 2, 3, 7, 5, 6, 4]]


class _OfScorer(partial):
    """A scorer's function. Of two classes it takes the scores of one."""


def is_scorer(candidate: Any) -> bool:
    """Whether ``make_scorer`` made it."""
    return all(hasattr(candidate, name) for name in ("_score_func", "_sign", "_kwargs", "_response_method"))


def from_scorer(scorer: Any, name: str | None = None) -> Metric:
    """The scorer's function with its natural sign. Only one that has a ``name`` settles a regression."""
    function = scorer._score_func
    greater = scorer._sign > 0
    own_name = _name_of(function)
    module = _module_of(function)
    methods = np.atleast_1d(scorer._response_method).tolist()
    response: Response = "probabilities" if methods == ["predict_proba"] else "scores"
    task = "regression" if name and module.endswith("._regression") else None
    if "predict" in methods:
        response = "predict"
    if response != "predict" or module.endswith("._classification"):
        task = "classification"
    return Metric(
        name or own_name.removesuffix("_score").strip("<>"),
        _OfScorer(function, **scorer._kwargs),
        greater_is_better=greater,
        range=_range_of(function, greater),
        response=response,
        task=task,
    )


def _range_of(function: Callable[..., float], greater_is_better: bool) -> tuple[float, float]:
    name = _name_of(function)
    if not _is_of_sklearn(function):
        return -math.inf, math.inf
    if not greater_is_better or name.startswith(_UNBOUNDED):
        return 0, math.inf
    if name.startswith(_UP_TO_ONE):
        return -math.inf, 1
    if name.startswith(_CORRELATIONS):
        return -1, 1
    return 0, 1


def response_needed(function: Callable[..., float]) -> Response:
    """What the name of the function's second parameter asks for."""
    if _name_of(function) == "log_loss":  # Its y_pred are probabilities.
        return "probabilities"
    parameters = _parameters(function)
    if len(parameters) < 2:
        return "predict"
    return _PARAMETERS.get(parameters[1], "predict")


def ranks(function: Callable[..., float], classes: np.ndarray) -> bool:
    """Whether the function minds the order of the scores, and nothing else. A lambda's parameters would not tell."""
    return _changes(function, classes, _REORDERED) and not _changes(function, classes, _SQUEEZED)


def given_note(metric: Metric, response: Response) -> Note:
    """Say that a response was chosen for the user."""
    said = f"The function of {metric} needs {response}, so it was given those, not predicted classes."
    return Note.info("metric_response_chosen", said)


def for_classes(metric: Metric, classes: np.ndarray, positive: int | None) -> tuple[Metric, list[Note]]:
    """The user's metric, made to get what its function needs, and what to say of that."""
    function = metric.function
    response = metric.response
    notes = []
    assert function is not None
    is_unstated = response is UNSTATED
    if is_unstated:
        response = response_needed(function)
    if is_unstated and response == "predict" and positive is not None:
        if ranks(function, classes):
            response = "scores"
        elif _changes(function, classes, _SQUEEZED):
            said = (
                f"The function of {metric} could take probabilities, but was given the predicted classes. If it "
                "needs probabilities, give the Metric response='probabilities'; if not, response='predict'."
            )
            notes.append(Note.warning("metric_response_unclear", said))
    is_guessed = response != metric.response
    if is_guessed:
        notes.append(given_note(metric, response))
    if is_guessed or isinstance(function, _OfScorer) or _is_of_sklearn(function):
        function = _conventional(metric, classes, positive, response)
    return replace(metric, function=function, response=response), notes


def _conventional(metric: Metric, classes: np.ndarray, positive: int | None, response: Response) -> Any:
    """The function, called as scikit-learn's scorers would call it, but about our positive class."""
    function = metric.function
    assert function is not None
    given = getattr(function, "keywords", {})
    is_theirs = _is_of_sklearn(function)
    if positive is None:
        lacks_labels = is_theirs and "labels" in _parameters(function) and "labels" not in given
        if lacks_labels and response != "predict":
            return partial(function, labels=classes)
        return function
    if given.get("pos_label") is not None:
        return _TwoClasses(function, classes.tolist().index(given["pos_label"]))
    if is_theirs and "labels" not in given:
        return _TwoClasses(function, positive, classes[positive])
    # A function of the user's may be about either class, which shows in the scores that it prefers.
    first, second = (metric.sign * _tried(function, classes, scores) for scores in (1 - _SCORES, _SCORES))
    return _TwoClasses(function, 0 if first > second else 1)


@dataclass(frozen=True, eq=False)
class _TwoClasses:
    """Passes on one ``column`` of the scores. With a ``positive`` class, labels become 1 for that and else 0."""

    function: Callable[..., float]
    column: int
    positive: Any = None

    def __call__(self, y: np.ndarray, response: np.ndarray, **options: Any) -> float:
        if self.positive is not None:
            y = (y == self.positive).astype(int)
            if response.ndim != 2:
                response = (response == self.positive).astype(int)
        if response.ndim == 2:
            response = response[:, self.column]
        return self.function(y, response, **options)


def _changes(function: Callable[..., float], classes: np.ndarray, scores: np.ndarray) -> bool:
    """Whether the function tells these scores from the usual ones of the small case."""
    return abs(_tried(function, classes, _SCORES) - _tried(function, classes, scores)) > 1e-9


def _tried(function: Callable[..., float], classes: np.ndarray, scores: np.ndarray) -> float:
    """The function's value for these scores of the small case, or NaN if it refuses scores."""
    with suppress(Exception), catch_warnings(action="ignore"):
        y = classes[_TRUTH]
        return float(function(y, np.broadcast_to(scores, y.T.shape).T.copy()))
    return math.nan


def _parameters(function: Callable[..., float]) -> list[str]:
    with suppress(TypeError, ValueError):  # A compiled function may have no signature.
        return list(inspect.signature(function).parameters)
    return []


def _innermost(function: Any) -> Any:
    return _innermost(function.func) if isinstance(function, partial) else function


def _name_of(function: Any) -> str:
    return getattr(_innermost(function), "__name__", "score")


def _module_of(function: Any) -> str:
    return getattr(_innermost(function), "__module__", None) or ""


def _is_of_sklearn(function: Any) -> bool:
    return _module_of(function).startswith("sklearn.")
