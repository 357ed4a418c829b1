"""Running one task: fit its models and predict their test rows. This is all that a worker does."""

import sys
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import lru_cache
from time import perf_counter
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter
from threadpoolctl import ThreadpoolController

from enoughdata._errors import InputError
from enoughdata._rows import count_rows, take
from enoughdata.curves._metrics import Response
from enoughdata.curves._models import describe, final_step, fresh_model, respond, seeded_globals
from enoughdata.curves._stacking import FitsMany, Training, UsesDevice
from enoughdata.curves._variant import Variant
from enoughdata.curves.tasks import Task


@dataclass(frozen=True, eq=False)
class Fit:
    """One point of one curve. Without ``test`` rows, the variant's own test set is used."""

    variant: str
    size: int
    repeat: int
    train: np.ndarray
    test: np.ndarray | None
    seed: int


@dataclass(frozen=True, eq=False)
class Problem:
    """What the fits of a run share. ``dependence`` holds the rows' ``groups`` and ``time``, if they have any."""

    variants: Mapping[str, Variant]
    y: np.ndarray
    sample_weight: np.ndarray | None
    task: Task
    response: Response
    dependence: Mapping[str, np.ndarray]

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


def run_task(problem: Problem, fits: Sequence[Fit]) -> list[Outcome]:
    """Fit and test each model."""
    start = perf_counter()
    outcomes: dict[int, Outcome] = {}
    with (
        on_one_thread(),
        seeded_globals(fits[0].seed),
        warnings.catch_warnings(record=True) as caught,
    ):
        warnings.simplefilter("always", UserWarning)
        for position, model in _fitted(problem, fits):
            failed = isinstance(model, Exception)
            outcomes[position] = _failure(model) if failed else _tested(model, problem, fits[position])
    said = tuple(sorted({describe(w.message) for w in caught if isinstance(w.message, UserWarning)}))
    seconds = (perf_counter() - start) / len(fits)
    return [replace(outcomes[position], warnings=said, seconds=seconds) for position in range(len(fits))]


def fitted_model(problem: Problem, fit: Fit) -> Any:
    """The model of one fit, made in this process as a task would make it. Its error, if any, is raised."""
    with on_one_thread(), seeded_globals(fit.seed):
        ((_, model),) = _fitted(problem, [fit])
    if isinstance(model, Exception):
        raise model
    return model


def on_one_thread() -> AbstractContextManager[object]:
    """Limit numerical libraries to one thread, since sums that are split over threads round differently."""
    return _thread_pools(len(sys.modules)).limit(limits=1)


@lru_cache(maxsize=1)
def _thread_pools(loaded_modules: int) -> ThreadpoolController:
    """Finding the pools takes longer than a small fit, so it is done again only after an import."""
    return ThreadpoolController()


def _fitted(problem: Problem, fits: Sequence[Fit]) -> Iterator[tuple[int, Any]]:
    """Each fit's position, with its fitted model or the exception that it met."""
    stacked: list[tuple[int, Any]] = []
    trainings: list[Training] = []
    for position, fit in enumerate(fits):
        try:
            training = _training(problem, fit)
            model = training.model
            dependence = {name: values[fit.train] for name, values in problem.dependence.items()}
            if isinstance(final_step(model), FitsMany):
                trainings.append(_preprocessed(training, dependence))
                stacked.append((position, model))
                continue
            _fit(training, dependence)
        except Exception as error:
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
    model = fresh_model(variant.model, fit.seed)
    estimator = final_step(model)
    # Left to guess from its own subset, a network could take whole-number quantities for classes.
    if isinstance(estimator, UsesDevice) and getattr(estimator, "task", None) == "auto":
        vars(estimator)["task"] = problem.task.family
    return Training(
        model,
        take(variant.X, fit.train),
        np.asarray(problem.y[fit.train]),
        None if weight is None else np.asarray(weight[fit.train]),
        variant.validation and (variant.validation[0], variant.validation[1]),
    )


def _fit(training: Training, dependence: Mapping[str, np.ndarray]) -> None:
    if training.sample_weight is not None or training.validation or dependence:
        training = _preprocessed(training, dependence)
    options: dict[str, Any] = {}
    if training.sample_weight is not None:
        options["sample_weight"] = training.sample_weight
    if training.validation:
        options["X_val"], options["y_val"] = training.validation
    splits_by_group = "Group" in type(getattr(training.model, "cv", None)).__name__
    if "groups" in dependence and (splits_by_group or has_fit_parameter(training.model, "groups")):
        options["groups"] = dependence["groups"]
    training.model.fit(training.X, training.y, **options)


def _preprocessed(training: Training, dependence: Mapping[str, np.ndarray]) -> Training:
    """Fit a pipeline's earlier steps in place, and return what is left: the training of its last step.

    A step whose ``fit`` names ``groups`` or ``time`` gets those of its rows.
    """
    model, X, validation = training.model, training.X, training.validation
    if not isinstance(model, Pipeline):
        return training
    for _, step in model.steps[:-1]:
        if step is None or step == "passthrough":
            continue
        asked = {name: values for name, values in dependence.items() if has_fit_parameter(step, name)}
        X = _fit_transform(step, X, training.y, asked)
        validation = validation and (step.transform(validation[0]), validation[1])
    return _preprocessed(replace(training, model=model[-1], X=X, validation=validation), dependence)


def _fit_transform(step: Any, X: Any, y: np.ndarray, options: Mapping[str, np.ndarray]) -> Any:
    if hasattr(step, "fit_transform"):
        return step.fit_transform(X, y, **options)
    return step.fit(X, y, **options).transform(X)


def _tested(model: Any, problem: Problem, fit: Fit) -> Outcome:
    variant = problem.variants[fit.variant]
    try:
        X = variant.test[0] if variant.test else take(variant.X, np.asarray(fit.test))
        trained_on = problem.y[fit.train]
        return Outcome(respond(model, X, count_rows(X), problem.task, problem.response, trained_on))
    except Exception as error:
        return _failure(error)


def _failure(error: Exception) -> Outcome:
    if isinstance(error, InputError):
        return Outcome(error=str(error), fatal=True)
    if isinstance(error, MemoryError):
        return Outcome(error="A fit ran out of memory. Use fewer jobs, or smaller sizes.", fatal=True)
    return Outcome(error=describe(error))
