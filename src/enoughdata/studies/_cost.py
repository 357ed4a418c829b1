"""What a study will cost: its number of fits, and a rough time from a few short ones."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from time import perf_counter
from typing import Any

import numpy as np
from sklearn.base import clone

from enoughdata._arrays import take
from enoughdata._curves.models import FitsMany, Training, Variant
from enoughdata._running.runner import Runner

# When a training will stop cannot be known beforehand. Good rates stop sooner than this, and low ones later.
ASSUMED_EPOCHS = 100
# Predicting an example is a forward pass alone, and training on it is that and two more of its size.
_PREDICTION = 1 / 3
# A timed trial gets more epochs until it lasts this long.
_TRIAL_SECONDS = 0.5
# How many variants of one kind of model are timed.
_TIMED_VARIANTS = 6
_SECONDS_IN = {"years": 365 * 86400, "days": 86400, "hours": 3600, "minutes": 60}


@dataclass(frozen=True)
class Cost:
    """A count of work. A fit is one point of one curve, and makes one training for each point of its grid."""

    fits: int = 0
    trainings: int = 0
    seconds: float = 0.0
    has_networks: bool = False

    def __add__(self, other: "Cost") -> "Cost":
        return Cost(
            self.fits + other.fits,
            self.trainings + other.trainings,
            self.seconds + other.seconds,
            self.has_networks or other.has_networks,
        )


def time_fits(variants: Sequence[Variant], y: np.ndarray, examples: Sequence[int], runner: Runner) -> float:
    """Rough seconds for fitting each variant once on each number of examples."""
    kinds = defaultdict(list)
    for variant in variants:
        kinds[type(variant.model)].append(variant)
    seconds = 0.0
    for alike in kinds.values():
        sample = [
            alike[index] for index in np.unique(np.linspace(0, len(alike) - 1, _TIMED_VARIANTS).astype(int))
        ]
        trial = partial(_time_network if alike[0].validation else _time_solution, sample, y, examples)
        seconds += len(alike) * time_on(runner, trial, getattr(alike[0].model, "device", None))
    return seconds


def time_passes(learner: Any, X: Any, y: np.ndarray, passes: float, runner: Runner) -> float:
    """Rough seconds for so many passes of an example through training, from one epoch on the first few."""
    few = np.arange(min(len(y), 32))
    short = clone(learner).set_params(protocol=learner.protocol.replace(max_epochs=1))
    trial = partial(_time_fit, short, np.asarray(take(X, few)), y[few])
    return passes / len(few) * time_on(runner, trial, learner.device)


def time_on(runner: Runner, trial: Callable[[], float], device: str | None) -> float:
    """The seconds that a trial reports on the fits' device, shared among the jobs."""
    return runner.call(trial, device=device) / runner.jobs_on(device)


def in_words(seconds: float) -> str:
    """A duration, in the largest unit that it is at least two of."""
    for unit, length in _SECONDS_IN.items():
        if seconds >= 2 * length:
            return f"{seconds / length:.0f} {unit}"
    if seconds >= 1.5:
        return f"{seconds:.0f} seconds"
    return "a second"


def _time_fit(model: Any, X: np.ndarray, y: np.ndarray) -> float:
    model.fit(X, y)  # The first fit also pays for imports.
    start = perf_counter()
    model.fit(X, y)
    return perf_counter() - start


def _time_solution(sample: Sequence[Variant], y: np.ndarray, examples: Sequence[int]) -> float:
    """The seconds for one variant of a model that is solved in closed form, and so can be timed in full."""
    start = perf_counter()
    for variant in sample:
        for n in examples:
            clone(variant.model).fit(take(variant.X, np.arange(n)), y[:n]).predict(_held(variant.test)[0])
    return (perf_counter() - start) / len(sample)


def _time_network(sample: Sequence[Variant], y: np.ndarray, examples: Sequence[int]) -> float:
    """The seconds for one variant of a network: those of one example's pass through training, times the passes."""
    protocol = sample[0].model.protocol
    validation, test = (len(_held(pair)[1]) for pair in (sample[0].validation, sample[0].test))
    # Stacked models are fast only together. Others cost the same for each point of the grid.
    stacked = isinstance(sample[0].model, FitsMany)
    n = min(max(examples), 100 if stacked else 10)
    checked = min(validation, n)
    short = protocol.replace(patience=None, max_cuts=None)
    if not stacked:
        short = short.replace(learning_rate=min(protocol.learning_rate), batch_size=n)

    _trial(sample[:1], y, n, checked, short.replace(max_epochs=1))  # the first also pays for imports
    epochs = 1
    assumed = min(protocol.max_epochs, ASSUMED_EPOCHS)
    while True:
        taken = _trial(sample, y, n, checked, short.replace(max_epochs=epochs))
        if taken >= _TRIAL_SECONDS or epochs >= assumed:
            break
        epochs *= 4
    one_pass = taken / (len(sample) * len(short.grid(n)) * epochs * (n + _PREDICTION * checked))
    trained = sum(len(protocol.grid(size)) * assumed * (size + _PREDICTION * validation) for size in examples)
    return one_pass * (trained + len(examples) * _PREDICTION * test)


def _trial(sample: Sequence[Variant], y: np.ndarray, n: int, checked: int, protocol: Any) -> float:
    """The seconds that the variants take to train on ``n`` examples, with ``checked`` for validation."""
    trainings = []
    for variant in sample:
        X_val, y_val = _held(variant.validation)
        validation = np.asarray(take(X_val, np.arange(checked))), y_val[:checked]
        model = clone(variant.model).set_params(protocol=protocol)
        trainings.append(Training(model, np.asarray(take(variant.X, np.arange(n))), y[:n], None, validation))
    start = perf_counter()
    if isinstance(trainings[0].model, FitsMany):
        list(trainings[0].model.fit_many(trainings))
    else:
        for training in trainings:
            X_val, y_val = _held(training.validation)
            training.model.fit(training.X, training.y, X_val=X_val, y_val=y_val)
    return perf_counter() - start


def _held(pair: tuple[Any, ...] | None) -> tuple[Any, ...]:
    assert pair is not None
    return pair
