"""Fitting a model on some rows and predicting others. `fit_and_predict` is the one function that does it."""

import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from functools import partial
from time import perf_counter
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.utils import _safe_indexing

from enoughdata._arrays import count_rows, on_host, take
from enoughdata._curves.metrics import Response
from enoughdata._curves.models import (
    FitsMany,
    Training,
    UsesDevice,
    Variant,
    final_step,
    fresh_model,
    is_pairwise,
    seeded_globals,
)
from enoughdata._curves.pipelines import Dependence, fit_earlier_steps, parameters_for
from enoughdata._curves.tasks._task import ResponseError, Task
from enoughdata._errors import InputError, describe
from enoughdata._running.runner import Runner

_SUM_TOLERANCE = 0.02  # How far a row of probabilities may be from adding up to 1.

Reader = Callable[[Any], Any]  # Takes what is wanted from a fitted model.


@dataclass(frozen=True, eq=False)
class Fit:
    """One point of one curve.

    Attributes
    ----------
    split
        The number of the split into training and test rows, which all sizes and variants share.
    train, test
        Rows of the variant. Without ``test`` rows, the variant's own test set is used.
    rescored
        Some of the training rows, which are predicted too. Their responses follow those of the test rows.
    with_probabilities
        Whether to give the classes' probabilities on the test rows too, whatever the metric needs.
    """

    variant: str
    size: int
    split: int
    train: np.ndarray
    test: np.ndarray | None
    seed: int
    rescored: np.ndarray | None = None
    with_probabilities: bool = False


@dataclass(frozen=True, eq=False)
class Problem:
    """What the fits of a run share.

    Attributes
    ----------
    response
        What the metric needs of a model: predictions, probabilities or scores.
    dependence
        The rows' ``groups`` and ``time``, if they have any.
    config
        The user's settings of scikit-learn, which a worker would not have.
    """

    variants: Mapping[str, Variant]
    y: np.ndarray
    sample_weight: np.ndarray | None
    task: Task
    response: Response
    dependence: Dependence
    config: Mapping[str, Any] = field(default_factory=dict)

    def needed_by(self, fits: Sequence[Fit]) -> "Problem":
        """The part that a worker must be sent."""
        return replace(self, variants={fit.variant: self.variants[fit.variant] for fit in fits})


class Fault(Enum):
    """Where a fit went wrong."""

    FITTING = auto()  # The model raised an error.
    RESPONSE = auto()  # It returned something other than one prediction a row.
    SCORING = auto()  # The metric refused its predictions.
    FATAL = auto()  # Every other fit would fail too, so the run ends.


@dataclass(frozen=True, eq=False)
class Outcome:
    """A fit's ``response`` on its test rows, or else its ``fault`` and the ``error`` in words."""

    response: Any = None
    probabilities: np.ndarray | None = None
    fault: Fault | None = None
    error: str = ""
    warnings: tuple[str, ...] = ()
    seconds: float = 0.0


def fit_and_predict(
    problem: Problem, fits: Sequence[Fit], read: Reader | None = None, raise_errors: bool = False
) -> list[Outcome]:
    """Fit a fresh, seeded model for each fit, and predict its test rows. Call it through a `Runner`.

    With ``read``, a response is ``read(model)`` in place of the predictions. An error becomes a failed outcome,
    unless ``raise_errors``.
    """
    start = perf_counter()
    outcomes: dict[int, Outcome] = {}
    with config_context(**problem.config), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        for position, model in _fitted(problem, fits):
            try:
                if isinstance(model, BaseException):
                    raise model
                if read:
                    outcomes[position] = Outcome(read(model))
                else:
                    outcomes[position] = _predicted(model, problem, fits[position])
            except (Exception, SystemExit) as error:
                if raise_errors:
                    raise
                outcomes[position] = _failure(error)
    said = {describe(warning.message) for warning in caught if isinstance(warning.message, UserWarning)}
    seconds = (perf_counter() - start) / len(fits)
    return [
        replace(outcomes[position], warnings=tuple(sorted(said)), seconds=seconds)
        for position in range(len(fits))
    ]


def run_fit(
    problem: Problem, fit: Fit, runner: Runner, read: Reader | None = None, device: str | None = None
) -> Any:
    """The response of a single fit that belongs to no curve. It is not stored, and its errors are raised."""
    call = partial(fit_and_predict, problem.needed_by([fit]), [fit], read, raise_errors=True)
    (outcome,) = runner.call(call, device=device)
    for warning in outcome.warnings:
        warnings.warn(warning, stacklevel=2)
    return outcome.response


def _fitted(problem: Problem, fits: Sequence[Fit]) -> Iterator[tuple[int, Any]]:
    """Each fit's position, with its fitted model or the exception that it met.

    Of models that can be trained together, only the earlier steps are fitted one by one.
    """
    stacked: list[tuple[int, Any]] = []
    last_steps: list[Training] = []
    for position, fit in enumerate(fits):
        try:
            with seeded_globals(fit.seed):
                training = _training(problem, fit)
                dependence = {name: values[fit.train] for name, values in problem.dependence.items()}
                if isinstance(final_step(training.model), FitsMany):
                    last_step, _ = fit_earlier_steps(training, dependence)
                    last_steps.append(last_step)
                    stacked.append((position, training.model))
                    continue
                model = _fitted_on_labels_or_codes(problem, fit, training, dependence)
        except (Exception, SystemExit) as error:
            model = error
        yield position, model
    if not stacked:
        return
    unfinished = dict(enumerate(stacked))
    try:
        for index, failure in last_steps[0].model.fit_many(last_steps):
            position, model = unfinished.pop(index)
            yield position, failure or model
    except Exception as error:
        for position, _ in unfinished.values():
            yield position, error


def _training(problem: Problem, fit: Fit) -> Training:
    """A fresh model, with the fit's training rows."""
    variant = problem.variants[fit.variant]
    model = problem.task.adapt_model(fresh_model(variant.model, fit.seed))
    estimator = final_step(model)
    # Left to guess from its own subset, a network could take whole-number quantities for classes.
    if isinstance(estimator, UsesDevice) and getattr(estimator, "task", None) == "auto":
        vars(estimator)["task"] = problem.task.family
    X = _as_seen(model, fit, take(variant.X, fit.train))
    weight = None
    if problem.sample_weight is not None:
        weight = np.asarray(problem.sample_weight[fit.train])
    validation = None
    if variant.validation:
        validation = _as_seen(model, fit, variant.validation[0]), variant.validation[1]
    return Training(model, X, np.asarray(problem.y[fit.train]), weight, validation)


def _as_seen(model: Any, fit: Fit, X: Any) -> Any:
    """Of a precomputed kernel, a model sees only the columns of its own training rows."""
    return _safe_indexing(X, fit.train, axis=1) if is_pairwise(model) else X


def _fitted_on_labels_or_codes(problem: Problem, fit: Fit, training: Training, dependence: Dependence) -> Any:
    """The training's model, fitted. If a classifier refuses the labels, a new one gets their codes.

    The labels come first because settings such as ``class_weight`` may name them.
    """
    try:
        _train(training, dependence)
        return training.model
    except (InputError, MemoryError):
        raise
    except Exception:
        labels = training.y
        if problem.task.family != "classification" or labels.ndim != 1:
            raise
        classes, codes = np.unique(labels, return_inverse=True)
        if labels.dtype == codes.dtype and np.array_equal(labels, codes):
            raise
        coded = replace(_training(problem, fit), y=codes)
        if coded.validation:
            X, y = coded.validation
            coded = replace(coded, validation=(X, np.searchsorted(classes, y)))
        _train(coded, dependence)
        return _OnCodes(coded.model, classes)


def _train(training: Training, dependence: Dependence) -> None:
    if training.sample_weight is not None or training.validation or dependence:
        training, dependence = fit_earlier_steps(training, dependence)
    options: dict[str, Any] = {}
    if training.sample_weight is not None:
        options["sample_weight"] = training.sample_weight
    if training.validation:
        options["X_val"], options["y_val"] = training.validation
    if "groups" in parameters_for(training.model, dependence):
        options["groups"] = dependence["groups"]
    training.model.fit(training.X, training.y, **options)


class _OnCodes:
    """A model that was fitted on each label's position among ``classes_``, and predicts the labels."""

    def __init__(self, model: Any, classes: np.ndarray) -> None:
        self._model = model
        self.classes_ = classes

    def predict(self, X: Any) -> np.ndarray:
        return self.classes_[np.asarray(on_host(self._model.predict(X))).astype(int)]

    def __getattr__(self, name: str) -> Any:
        return getattr(self._model, name)


def _predicted(model: Any, problem: Problem, fit: Fit) -> Outcome:
    variant = problem.variants[fit.variant]
    tested = variant.test[0] if variant.test else take(variant.X, np.asarray(fit.test))
    inputs = [tested]
    if fit.rescored is not None:
        inputs.append(take(variant.X, fit.rescored))
    trained_on = problem.y[fit.train]
    probabilities = None
    with seeded_globals(fit.seed + 1):  # Other draws than those of its training.
        responses = [_respond(model, _as_seen(model, fit, X), problem, trained_on) for X in inputs]
        if fit.with_probabilities:
            with suppress(Exception):  # The score stands without them.
                probabilities = problem.task.probabilities(model, _as_seen(model, fit, tested), trained_on)
    return Outcome(np.concatenate(responses), probabilities)


def _respond(model: Any, X: Any, problem: Problem, y: np.ndarray) -> np.ndarray:
    """The checked response to ``X`` of a model that was fitted on ``y``."""
    rows = count_rows(X)
    classes = len(np.unique(y)) if y.ndim == 1 else None
    result = problem.task.respond(_Checked(model, rows, classes), X, problem.response, y)
    if result.ndim == 0 or len(result) != rows:
        raise ResponseError("the model did not return one prediction for each test row")
    if np.isnan(result).any():
        raise ResponseError("the model predicted NaN")
    should_sum_to_one = problem.response == "probabilities" and y.ndim == 1
    if should_sum_to_one and abs(result.sum(axis=1) - 1).max() > _SUM_TOLERANCE:
        warnings.warn("predict_proba gave probabilities that do not add up to 1 in each row", stacklevel=1)
    return result


class _Checked:
    """A model whose methods return what can be scored, from whichever device, or raise a `ResponseError`."""

    def __init__(self, model: Any, rows: int, classes: int | None) -> None:
        self._model = model
        self._rows = rows
        self._classes = classes

    def __getattr__(self, name: str) -> Any:
        found = on_host(getattr(self._model, name))
        if name not in ("predict", "predict_proba", "decision_function"):
            return found
        return lambda X: self._checked(name, on_host(found(X)))

    def _checked(self, method: str, result: Any) -> Any:
        if self._classes is None and isinstance(result, list):  # One matrix for each of several labels.
            return result
        is_several_outputs = isinstance(result, tuple) and len(result) != self._rows
        shape: tuple[int, ...] = () if is_several_outputs else np.shape(result)
        if shape[:1] != (self._rows,):
            if shape:
                gave = f"the shape {shape}"
            elif result is None:
                gave = "None"
            else:
                gave = f"a {type(result).__name__}"
            raise ResponseError(
                f"the model did not return one prediction for each test row: {method} gave {gave}"
            )
        if method == "predict_proba" and self._classes and (len(shape) != 2 or shape[-1] < self._classes):
            raise ResponseError("the model's predict_proba did not return a column for each class")
        return result


def _failure(error: BaseException) -> Outcome:
    if isinstance(error, SystemExit):
        said = f"The model called sys.exit({error.code!r}). Take that call out of it."
        return Outcome(fault=Fault.FATAL, error=said)
    if isinstance(error, ResponseError):
        return Outcome(fault=Fault.RESPONSE, error=f"After fitting, {error}")
    if isinstance(error, InputError):
        return Outcome(fault=Fault.FATAL, error=str(error))
    if isinstance(error, MemoryError):
        return Outcome(fault=Fault.FATAL, error="A fit ran out of memory. Use fewer jobs, or smaller sizes.")
    return Outcome(fault=Fault.FITTING, error=describe(error))
