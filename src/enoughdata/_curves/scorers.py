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

_UP_TO_ONE = ("r2_", "d2_", "explained_variance")
_CORRELATIONS = ("matthews", "cohen", "adjusted_")
_UNBOUNDED = ("mutual_info", "positive_likelihood")
# What scikit-learn calls the second argument of a metric that takes no hard labels.
_PARAMETERS: dict[str, Response] = {
    **dict.fromkeys(("y_score", "y_scores", "pred_decision"), "scores"),
    **dict.fromkeys(("y_prob", "y_proba", "probas_pred"), "probabilities"),
}
_TRUTH, _SCORES = np.array([0, 0, 0, 1, 0, 1, 1, 1]), np.array([0.1, 0.2, 0.3, 0.4, 0.6, 0.7, 0.8, 0.9])
_SQUEEZED, _REORDERED = 0.25 + _SCORES / 2, _SCORES[[0, 1, 2, 3, 7, 5, 6, 4]]  # None crosses one half.


class _OfScorer(partial):
    """A scorer's function. Of two classes it takes the scores of one."""


def is_scorer(candidate: Any) -> bool:
    """Whether ``make_scorer`` made it."""
    return all(hasattr(candidate, name) for name in ("_score_func", "_sign", "_kwargs", "_response_method"))


def from_scorer(scorer: Any, name: str | None = None) -> Metric:
    """The scorer's function with its natural sign. Only one that has a ``name`` settles a regression."""
    function, greater = scorer._score_func, scorer._sign > 0
    own_name, module = _name_of(function), _module_of(function)
    if not module.startswith("sklearn."):
        bounds = -math.inf, math.inf
    elif not greater or own_name.startswith(_UNBOUNDED):
        bounds = 0, math.inf
    else:
        bounds = -math.inf if own_name.startswith(_UP_TO_ONE) else -own_name.startswith(_CORRELATIONS), 1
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
        range=bounds,
        response=response,
        task=task,
    )


def response_needed(function: Callable[..., float]) -> Response:
    """What the name of the function's second parameter asks for."""
    if _name_of(function) == "log_loss":  # Its y_pred are probabilities.
        return "probabilities"
    return _PARAMETERS.get(next(iter(_parameters(function)[1:]), ""), "predict")


def ranks(function: Callable[..., float], classes: np.ndarray) -> bool:
    """Whether the function minds the order of the scores, and nothing else. A lambda's parameters would not tell."""
    return _changes(function, classes, _REORDERED) and not _changes(function, classes, _SQUEEZED)


def given_note(metric: Metric, response: Response) -> str:
    """Say that a response was chosen for the user."""
    return f"The function of {metric} needs {response}, so it was given those, not predicted classes."


def for_classes(metric: Metric, classes: np.ndarray, positive: int | None) -> tuple[Metric, list[str]]:
    """The user's metric, made to get what its function needs, and what to say of that."""
    function, response, notes = metric.function, metric.response, []
    assert function is not None
    if response is UNSTATED and (response := response_needed(function)) == "predict" and positive is not None:
        if ranks(function, classes):
            response = "scores"
        elif _changes(function, classes, _SQUEEZED):
            notes.append(
                f"The function of {metric} could take probabilities, but was given the predicted classes. If it "
                "needs probabilities, give the Metric response='probabilities'; if not, response='predict'."
            )
    is_guessed = response != metric.response
    if is_guessed:
        notes.append(given_note(metric, response))
    if is_guessed or isinstance(function, _OfScorer) or _module_of(function).startswith("sklearn."):
        function = _conventional(metric, classes, positive, response)
    return replace(metric, function=function, response=response), notes


def _conventional(metric: Metric, classes: np.ndarray, positive: int | None, response: Response) -> Any:
    """The function, called as scikit-learn's scorers would call it, but about our positive class."""
    function = metric.function
    assert function is not None
    given, is_theirs = getattr(function, "keywords", {}), _module_of(function).startswith("sklearn.")
    if positive is None:
        lacks_labels = is_theirs and "labels" in _parameters(function) and "labels" not in given
        return partial(function, labels=classes) if lacks_labels and response != "predict" else function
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
            response = response if response.ndim == 2 else (response == self.positive).astype(int)
        return self.function(y, response[:, self.column] if response.ndim == 2 else response, **options)


def _changes(function: Callable[..., float], classes: np.ndarray, scores: np.ndarray) -> bool:
    return abs(_tried(function, classes, _SCORES) - _tried(function, classes, scores)) > 1e-9


def _tried(function: Callable[..., float], classes: np.ndarray, scores: np.ndarray) -> float:
    """NaN if the function refuses scores."""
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
