"""Fitting models and predicting their test rows. This is all that a worker does.

The last step may need what ``Pipeline.fit`` cannot give it: a transformed validation set, the weights of
resampled rows, or other models to train beside.
"""

import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import pairwise
from time import perf_counter
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn import config_context
from sklearn.base import BaseEstimator
from sklearn.metrics import pairwise_distances_argmin
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing
from sklearn.utils.validation import has_fit_parameter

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
from enoughdata._curves.tasks._task import ResponseError, Task
from enoughdata._errors import InputError, describe
from enoughdata._running.executor import on_one_thread

# The groups and the times of the training rows, by the name of the parameter of ``fit``.
Dependence = Mapping[str, np.ndarray]


class _Recorder(BaseEstimator):
    """Stands in for the rest of a pipeline, and keeps what reaches it."""

    def fit(self, X: Any, y: Any) -> Self:
        self.X_, self.y_ = X, np.asarray(y)
        return self

    def predict(self, X: Any) -> Any:
        return X

    def __sklearn_is_fitted__(self) -> bool:
        return True


def fit_earlier_steps(training: Training, dependence: Dependence) -> tuple[Training, Dependence]:
    """Fit all steps but the last in place. Return the last step's training, and the groups and time of its rows.

    A resampler changes the rows, so the pipeline is fitted in sections that begin and end at each one.
    """
    pipeline = training.model
    if not isinstance(pipeline, Pipeline):
        return training, dependence
    steps = pipeline.steps = list(pipeline.steps)
    samplers = [at for at, (_, step) in enumerate(steps[:-1]) if hasattr(step, "fit_resample")]
    for start, end in pairwise(sorted({0, *samplers, *(at + 1 for at in samplers), len(steps) - 1})):
        section, recorder = copy(pipeline), _Recorder()
        section.steps, section.transform_input = [*steps[start:end], (steps[-1][0], recorder)], None
        routed = {
            f"{name}__{key}": values
            for name, step in steps[start:end]
            for key, values in parameters_for(step, dependence).items()
        }
        with config_context(
            enable_metadata_routing=False
        ):  # It would refuse names of the form step__parameter.
            section.fit(training.X, training.y, **routed)
        steps[start:end] = section.steps[:-1]  # A pipeline with a cache fits copies of its steps.
        weight, validation = training.sample_weight, training.validation
        if start in samplers:
            dependence = {key: dependence[key] for key in _asked_for(steps[end:], dependence)}
            if dependence or weight is not None:
                rows = _source_rows(steps[start][1], training, recorder.X_, recorder.y_)
                dependence = {key: values[rows] for key, values in dependence.items()}
                weight = None if weight is None else weight[rows]
        validation = validation and (section.predict(validation[0]), validation[1])
        training = Training(pipeline, recorder.X_, recorder.y_, weight, validation)
    return fit_earlier_steps(replace(training, model=steps[-1][1]), dependence)


def inputs_of_last_step(model: Any, X: Any) -> Any:
    """``X`` as the last step of a fitted pipeline gets it in ``predict``, where resamplers do nothing."""
    if not isinstance(model, Pipeline):
        return X
    earlier = copy(model)
    earlier.steps = [*model.steps[:-1], (model.steps[-1][0], _Recorder())]
    return inputs_of_last_step(model[-1], earlier.predict(X))


def parameters_for(step: Any, dependence: Dependence) -> dict[str, np.ndarray]:
    """The groups and the time, if the step's ``fit`` names them or its cross-validation is by group."""
    by_group = "Group" in type(getattr(step, "cv", None)).__name__
    return {
        key: values
        for key, values in dependence.items()
        if has_fit_parameter(step, key) or (key == "groups" and by_group)
    }


def _asked_for(steps: list[tuple[str, Any]], dependence: Dependence) -> set[str]:
    last = steps[-1][1]
    nested = _asked_for(last.steps, dependence) if isinstance(last, Pipeline) else set()
    return nested.union(*(parameters_for(step, dependence) for _, step in steps))


def _source_rows(sampler: Any, before: Training, X: Any, y: np.ndarray) -> np.ndarray:
    """For each resampled row, the row that it copies. For a synthetic one, the nearest row of its class."""
    copied = getattr(sampler, "sample_indices_", None)
    if copied is not None and np.array_equal(before.y[copied], y):
        return np.asarray(copied)
    try:
        old, new = _as_matrix(before.X), _as_matrix(X)
        rows = np.empty(len(y), int)
        for label in np.unique(y):
            candidates, resampled = np.flatnonzero(before.y == label), np.flatnonzero(y == label)
            rows[resampled] = candidates[pairwise_distances_argmin(new[resampled], old[candidates])]
    except (TypeError, ValueError) as error:
        raise InputError(
            f"The rows that {type(sampler).__name__} makes cannot be traced to the training rows, so they have no "
            "weights or groups. Encode and impute the inputs before it, or use a sampler that has "
            "sample_indices_, such as RandomOverSampler."
        ) from error
    # Oversamplers put the training rows first, which tells apart duplicates that differ in weight.
    count = len(before.y)
    if np.array_equal(y[:count], before.y) and not (new[:count] != old).sum():
        rows[:count] = np.arange(count)
    return rows


def _as_matrix(X: Any) -> Any:
    return sparse.csr_array(X) if sparse.issparse(X) else np.asarray(X, float)


class OnCodes:
    """A model that was fitted on each label's position among ``classes_``, and predicts the labels."""

    def __init__(self, model: Any, classes: np.ndarray) -> None:
        self._model, self.classes_ = model, classes

    def predict(self, X: Any) -> np.ndarray:
        return self.classes_[np.asarray(on_host(self._model.predict(X))).astype(int)]

    def __getattr__(self, name: str) -> Any:
        return getattr(self._model, name)


def fit_on_labels_or_codes(
    make: Callable[[], Training], fit: Callable[[Training], Any], first: Training
) -> Any:
    """The model of ``first``, fitted. If it refuses the labels, a new one from ``make`` gets their codes.

    The labels come first because settings such as ``class_weight`` may name them.
    """
    try:
        fit(first)
        return first.model
    except (InputError, MemoryError):
        raise
    except Exception:
        classes, codes = np.unique(first.y, return_inverse=True)
        if first.y.ndim != 1 or (first.y.dtype == codes.dtype and np.array_equal(first.y, codes)):
            raise
        training = replace(make(), y=codes)
        if training.validation:
            X, y = training.validation
            training = replace(training, validation=(X, np.searchsorted(classes, y)))
        fit(training)
        return OnCodes(training.model, classes)


_SUM_TOLERANCE = 0.02


def respond(model: Any, X: Any, rows: int, task: Task, response: Response, y: np.ndarray) -> np.ndarray:
    """The checked response to ``rows`` examples of a model that was fitted on ``y``."""
    result = task.respond(_Checked(model, rows, len(np.unique(y)) if y.ndim == 1 else None), X, response, y)
    if result.ndim == 0 or len(result) != rows:
        raise ResponseError("the model did not return one prediction for each test row")
    if np.isnan(result).any():
        raise ResponseError("the model predicted NaN")
    if response == "probabilities" and y.ndim == 1 and abs(result.sum(axis=1) - 1).max() > _SUM_TOLERANCE:
        warnings.warn("predict_proba gave probabilities that do not add up to 1 in each row", stacklevel=1)
    return result


class _Checked:
    """A model whose methods return what can be scored, from whichever device, or raise a `ResponseError`."""

    def __init__(self, model: Any, rows: int, classes: int | None) -> None:
        self._model, self._rows, self._classes = model, rows, classes

    def __getattr__(self, name: str) -> Any:
        found = on_host(getattr(self._model, name))
        if name not in ("predict", "predict_proba", "decision_function"):
            return found
        return lambda X: self._checked(name, on_host(found(X)))

    def _checked(self, method: str, result: Any) -> Any:
        if self._classes is None and isinstance(result, list):  # One matrix for each of several labels.
            return result
        shape = np.shape(result) if not isinstance(result, tuple) or len(result) == self._rows else ()
        if shape[:1] != (self._rows,):
            gave = (
                f"the shape {shape}" if shape else "None" if result is None else f"a {type(result).__name__}"
            )
            raise ResponseError(
                f"the model did not return one prediction for each test row: {method} gave {gave}"
            )
        if (
            method == "predict_proba"
            and self._classes
            and (len(shape) != 2 or np.shape(result)[1] < self._classes)
        ):
            raise ResponseError("the model's predict_proba did not return a column for each class")
        return result


WRONG_RESPONSE = "After fitting, "


@dataclass(frozen=True, eq=False)
class Fit:
    """One point of one curve. Without ``test`` rows, the variant's own test set is used.

    The model also responds to ``rescored``, some of its own training rows. Those responses follow the test rows'.
    ``with_probabilities``, it also gives the classes' probabilities on the test rows, whatever the metric needs.
    """

    variant: str
    size: int
    repeat: int
    train: np.ndarray
    test: np.ndarray | None
    seed: int
    rescored: np.ndarray | None = None
    with_probabilities: bool = False


@dataclass(frozen=True, eq=False)
class Problem:
    """What the fits of a run share.

    ``dependence`` holds the rows' ``groups`` and ``time``, if they have any. ``config`` holds the user's settings of
    scikit-learn, which a worker would not have.
    """

    variants: Mapping[str, Variant]
    y: np.ndarray
    sample_weight: np.ndarray | None
    task: Task
    response: Response
    dependence: Mapping[str, np.ndarray]
    config: Mapping[str, Any] = field(default_factory=dict)

    def needed_by(self, fits: Sequence[Fit]) -> "Problem":
        """The part that a worker must be sent."""
        return replace(self, variants={fit.variant: self.variants[fit.variant] for fit in fits})


@dataclass(frozen=True, eq=False)
class Outcome:
    """A fit's response on its test rows, or why it has none. A ``fatal`` error ends the whole run."""

    response: np.ndarray | None = None
    error: str | None = None
    fatal: bool = False
    warnings: tuple[str, ...] = ()
    seconds: float = 0.0
    probabilities: np.ndarray | None = None


def run_batch(problem: Problem, fits: Sequence[Fit]) -> list[Outcome]:
    """Fit and test each model."""
    start = perf_counter()
    outcomes: dict[int, Outcome] = {}
    with on_one_thread(), config_context(**problem.config), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        for position, model in _fitted(problem, fits):
            failed = isinstance(model, BaseException)
            outcomes[position] = _failure(model) if failed else _tested(model, problem, fits[position])
    said = tuple(sorted({describe(w.message) for w in caught if isinstance(w.message, UserWarning)}))
    seconds = (perf_counter() - start) / len(fits)
    return [replace(outcomes[position], warnings=said, seconds=seconds) for position in range(len(fits))]


def fit_once(model: Any, seed: int, X: Any, y: np.ndarray, task: Task) -> Any:
    """A fresh copy of the model, fitted on all the rows as a curve's are. Errors are raised."""
    problem = Problem({"": Variant(model, X)}, y, None, task, "predict", {})
    return fitted_model(problem, Fit("", len(y), 0, np.arange(len(y)), None, seed))


def fitted_model(problem: Problem, fit: Fit) -> Any:
    """The model of one fit. Errors are raised."""
    ((_, model),) = _fitted(problem, [fit])
    if isinstance(model, BaseException):
        raise model
    return model


def hidden_features(problem: Problem, fit: Fit) -> dict[str, np.ndarray]:
    """Fit a network, and return its last hidden layer on the fit's ``train`` and ``test`` rows. Errors are raised."""
    model = fitted_model(problem, fit)
    X, rows = problem.variants[fit.variant].X, {"train": fit.train, "test": np.asarray(fit.test)}
    with seeded_globals(fit.seed):
        return {
            part: final_step(model).activations(inputs_of_last_step(model, take(X, rows[part])))
            for part in rows
        }


def _fitted(problem: Problem, fits: Sequence[Fit]) -> Iterator[tuple[int, Any]]:
    """Each fit's position, with its fitted model or the exception that it met."""
    stacked: list[tuple[int, Any]] = []
    trainings: list[Training] = []
    for position, fit in enumerate(fits):
        try:
            with seeded_globals(fit.seed):
                training = _training(problem, fit)
                model = training.model
                dependence = {name: values[fit.train] for name, values in problem.dependence.items()}
                if isinstance(final_step(model), FitsMany):
                    trainings.append(fit_earlier_steps(training, dependence)[0])
                    stacked.append((position, model))
                    continue
                train = partial(_fit, dependence=dependence)
                if problem.task.family == "classification":
                    model = fit_on_labels_or_codes(partial(_training, problem, fit), train, training)
                else:
                    train(training)
        except (Exception, SystemExit) as error:
            model = error
        yield position, model
    unfinished = dict(enumerate(stacked))
    try:
        for index, failure in trainings[0].model.fit_many(trainings) if trainings else ():
            position, model = unfinished.pop(index)
            yield position, failure or model
    except Exception as error:
        yield from ((position, error) for position, _ in unfinished.values())


def _training(problem: Problem, fit: Fit) -> Training:
    variant, weight = problem.variants[fit.variant], problem.sample_weight
    model = problem.task.adapt_model(fresh_model(variant.model, fit.seed))
    estimator = final_step(model)
    # Left to guess from its own subset, a network could take whole-number quantities for classes.
    if isinstance(estimator, UsesDevice) and getattr(estimator, "task", None) == "auto":
        vars(estimator)["task"] = problem.task.family
    seen = partial(_as_seen, model, fit)
    return Training(
        model,
        seen(take(variant.X, fit.train)),
        np.asarray(problem.y[fit.train]),
        None if weight is None else np.asarray(weight[fit.train]),
        variant.validation and (seen(variant.validation[0]), variant.validation[1]),
    )


def _as_seen(model: Any, fit: Fit, X: Any) -> Any:
    """Of a precomputed kernel, a model sees only the columns of its own training rows."""
    return _safe_indexing(X, fit.train, axis=1) if is_pairwise(model) else X


def _fit(training: Training, dependence: Mapping[str, np.ndarray]) -> None:
    if training.sample_weight is not None or training.validation or dependence:
        training, dependence = fit_earlier_steps(training, dependence)
    options: dict[str, Any] = {}
    if training.sample_weight is not None:
        options["sample_weight"] = training.sample_weight
    if training.validation:
        options["X_val"], options["y_val"] = training.validation
    if (groups := parameters_for(training.model, dependence).get("groups")) is not None:
        options["groups"] = groups
    training.model.fit(training.X, training.y, **options)


def _tested(model: Any, problem: Problem, fit: Fit) -> Outcome:
    variant = problem.variants[fit.variant]
    try:
        inputs = [variant.test[0] if variant.test else take(variant.X, np.asarray(fit.test))]
        if fit.rescored is not None:
            inputs.append(take(variant.X, fit.rescored))
        trained_on = problem.y[fit.train]
        with seeded_globals(fit.seed + 1):  # Other draws than those of its training.
            responses = [
                respond(
                    model, _as_seen(model, fit, X), count_rows(X), problem.task, problem.response, trained_on
                )
                for X in inputs
            ]
            probabilities = None
            if fit.with_probabilities:
                with suppress(Exception):  # The score stands without them.
                    probabilities = problem.task.probabilities(
                        model, _as_seen(model, fit, inputs[0]), trained_on
                    )
        return Outcome(np.concatenate(responses), probabilities=probabilities)
    except (Exception, SystemExit) as error:
        return _failure(error)


def _failure(error: BaseException) -> Outcome:
    if isinstance(error, SystemExit):
        return Outcome(
            error=f"The model called sys.exit({error.code!r}). Take that call out of it.", fatal=True
        )
    if isinstance(error, ResponseError):
        return Outcome(error=f"{WRONG_RESPONSE}{error}")
    if isinstance(error, InputError):
        return Outcome(error=str(error), fatal=True)
    if isinstance(error, MemoryError):
        return Outcome(error="A fit ran out of memory. Use fewer jobs, or smaller sizes.", fatal=True)
    return Outcome(error=describe(error))
