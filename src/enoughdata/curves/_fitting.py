"""Running one batch of fits: fit its models and predict their test rows. This is all that a worker does."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from time import perf_counter
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.utils import _safe_indexing

from enoughdata._errors import InputError, describe
from enoughdata._rows import count_rows, take
from enoughdata._running._devices import on_one_thread
from enoughdata.curves._class_codes import fit_on_labels_or_codes
from enoughdata.curves._metrics import Response
from enoughdata.curves._models import final_step, fresh_model, is_pairwise
from enoughdata.curves._pipelines import fit_earlier_steps, inputs_of_last_step, parameters_for
from enoughdata.curves._responses import respond
from enoughdata.curves._seeding import seeded_globals
from enoughdata.curves._stacking import FitsMany, Training, UsesDevice
from enoughdata.curves._variant import Variant
from enoughdata.curves.tasks import Task
from enoughdata.curves.tasks._task import ResponseError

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
