"""The audit's effective dimension, from the last hidden layer of its model or of an MLP in its place."""

from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from enoughdata import networks
from enoughdata._bottleneck._measure import effective_dimension
from enoughdata._errors import InputError
from enoughdata._files import plain
from enoughdata._kinds._experiment import Experiment
from enoughdata._kinds._log import explained
from enoughdata._running._devices import on_one_thread
from enoughdata._running._libraries import release_of
from enoughdata._running._runner import Runner
from enoughdata._running._stopped import StoppedError
from enoughdata.curves._curve import Curve
from enoughdata.curves._fitting import Fit, hidden_features
from enoughdata.curves._models import final_step, requested_device
from enoughdata.curves._seeding import seeded_globals
from enoughdata.curves._splits import count_test_rows, draw_repeats
from enoughdata.curves._stored_fits import StoredFits
from enoughdata.curves._time_to_event import is_time_to_event
from enoughdata.report._json import typed
from enoughdata.report._results import Bottleneck, LeftOut
from enoughdata.theory._law import principal_gaussians

# Enough to tell a gain of 0.035 from none, in a few seconds.
_MOST_TRAINING_ROWS, _MOST_VALIDATION_ROWS = 5000, 3000
_SECONDS = 15
# Inputs are scaled to rows of about this length, so that one grid of rates suits every kind.
_ROW_LENGTH = 4
_MLP: dict[str, Any] = {
    "learning_rate": (0.1, 0.02, 0.004),
    "batch_size": 64,
    "momentum": 0.9,
    "max_epochs": 30,
    "patience": 5,
}


def measure_bottleneck(experiment: Experiment, curve: Curve, runner: Runner) -> Bottleneck | LeftOut:
    """The effective dimension, or why there is none."""
    if is_time_to_event(experiment.dataset.train.y):
        return LeftOut("It is defined for classes and numbers, and not for the time to an event.")
    if not runner.deadline.allows(_SECONDS):
        return LeftOut("The time budget left too little time for it.")
    try:
        networks.MLPClassifier  # noqa: B018
    except ImportError:
        return LeftOut("It needs PyTorch: pip install 'enoughdata[torch]'")
    try:
        return _recall_or_measure(experiment, curve, runner)
    except StoppedError:
        raise
    except Exception as error:  # It runs the user's model, and the other answers stand without it.
        return LeftOut(explained(error))


def _recall_or_measure(experiment: Experiment, curve: Curve, runner: Runner) -> Bottleneck:
    design, variant = experiment.design, experiment.design.problem.variants["all"]
    structure = design.draws[0].structure
    (draw,) = draw_repeats(
        structure, 1, experiment.options.seed, test_rows=count_test_rows(structure.rows, None)
    )
    own = hasattr(final_step(design.models["all"]), "activations")
    # Under a budget, the curve has shown only that the user's network can be fitted at its largest size.
    affordable = curve.sizes[-1] if own and runner.deadline.remaining is not None else _MOST_TRAINING_ROWS
    held = np.random.default_rng(draw.seed).permutation(np.asarray(draw.test))[:_MOST_VALIDATION_ROWS]
    fit = Fit("all", 0, 0, draw.subset(min(affordable, _MOST_TRAINING_ROWS)), held, draw.seed)
    given: Any = [variant.X, design.problem.y, design.problem.task.name]
    if own:
        given = StoredFits(runner.store, design.problem, design.models, runner.cache_key).identity("all")

    def measure() -> dict[str, Any]:
        with runner.counting("Finding the effective dimension", 1) as advance:
            found = _measure(experiment, fit, own, runner)
            advance(1)
        return plain(found)

    depends_on = [given, fit, release_of("torch")]
    return typed(
        measure() if given is None else runner.remembered("effective dimension", depends_on, measure),
        Bottleneck,
    )


def _measure(experiment: Experiment, fit: Fit, own: bool, runner: Runner) -> Bottleneck:
    problem, held = experiment.design.problem, np.asarray(fit.test)
    with on_one_thread(), seeded_globals(fit.seed):
        train, validation = _of_the_model(experiment, fit, runner) if own else _of_an_mlp(experiment, fit)
    pair = validation, problem.y[held]
    found = effective_dimension(
        train, problem.y[fit.train], experiment.options.seed, task=problem.task.family, validation=pair
    )
    gaussians = None
    with suppress(InputError):  # Features that span too few dimensions leave the law its standard Gaussians.
        gaussians = np.array(principal_gaussians(train, validation, found.dimension))
    return Bottleneck(
        features="model" if own else "mlp",
        rows={"training": len(fit.train), "validation": len(held)},
        dimension=found.dimension,
        low=found.low,
        high=found.high,
        doubts=list(found.doubts),
        metric=found.metric,
        table=found.table.reset_index().to_dict("list"),
        gaussians=gaussians,
    )


def _of_the_model(experiment: Experiment, fit: Fit, runner: Runner) -> list[np.ndarray]:
    device = requested_device(experiment.design.models["all"])
    return list(runner.call(partial(hidden_features, experiment.design.problem, fit), device=device).values())


def _of_an_mlp(experiment: Experiment, fit: Fit) -> list[np.ndarray]:
    problem = experiment.design.problem
    train, validation = experiment.analysis.features(experiment, fit.train, np.asarray(fit.test))
    if not sparse.issparse(train):
        train, validation = (X - train.mean(axis=0) for X in (train, validation))
    length = np.sqrt((train.power(2) if sparse.issparse(train) else train**2).sum() / len(fit.train)) or 1
    train, validation = train * (_ROW_LENGTH / length), validation * (_ROW_LENGTH / length)
    options: dict[str, Any] = _MLP | {"device": "cpu", "random_state": fit.seed}
    mlp = problem.task.estimator("mlp", networks.MLPClassifier(**options), networks.MLPRegressor(**options))
    mlp.fit(train, problem.y[fit.train])
    return [mlp.activations(train), mlp.activations(validation)]
