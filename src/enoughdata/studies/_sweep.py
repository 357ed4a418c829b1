"""The work of one repeat: paired learning curves of several models and versions of the inputs."""

import sys
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from enoughdata._errors import InputError
from enoughdata._rows import take
from enoughdata._running._runner import Runner
from enoughdata.curves._design import Design, design
from enoughdata.curves._experiment import Fitter
from enoughdata.curves._fitting import Fit
from enoughdata.curves._metrics import Metric
from enoughdata.curves._variant import Variant
from enoughdata.networks._protocol import needs_validation
from enoughdata.studies._cost import Cost, time_fits

Key = str | tuple[object, ...]
# The name under which a repeat's share of dead fits is kept.
DEAD = "dead fits"


def name_of(key: Key) -> str:
    """The name under which a variant's scores are kept."""
    return key if isinstance(key, str) else " / ".join(map(str, key))


class Parts(NamedTuple):
    """Training, validation and test parts. A curve's sizes do not count the validation examples."""

    train: Any
    validation: Any
    test: Any

    def of(self, X: Any) -> "Parts":
        """The examples of ``X`` that these row numbers name."""
        return Parts(*(take(X, rows) for rows in self))

    def map(self, function: Callable[[Any], Any]) -> "Parts":
        return Parts(*map(function, self))


def draw_balanced(
    y: np.ndarray, per_class: int, validation: int, test: int, seed: int, is_test: np.ndarray | None = None
) -> Parts:
    """Disjoint random rows: ``per_class`` of each class to train on, and two sets of the given total sizes.

    Those two are as balanced as their sizes allow. ``is_test`` marks an official test set, which then gives
    all the test rows, or as many as it has, and no others.
    """
    rng = np.random.default_rng(seed)
    labels = np.unique(y)
    free = np.ones(len(y), bool) if is_test is None else ~is_test
    parts: tuple[list[int], ...] = ([], [], [])
    for position, label in enumerate(labels):
        held = [(total + position) // len(labels) for total in (validation, test if is_test is None else 0)]
        rows, ends = rng.permutation(np.flatnonzero(free & (y == label))), np.cumsum([per_class, *held])
        if len(rows) < ends[-1]:
            raise InputError(
                f"This scale needs {ends[-1]:,} examples of each class, and {str(label)!r} has "
                f"{len(rows):,}. Give the full data set, or choose a smaller scale."
            )
        for part, chosen in zip(parts, np.split(rows, ends), strict=False):
            part.extend(chosen)
    if is_test is not None:
        parts[2].extend(rng.permutation(np.flatnonzero(is_test))[:test])
    return Parts(*(rng.permutation(np.array(part, dtype=int)) for part in parts))


@dataclass(frozen=True)
class Facts:
    """Numbers about the data that claims need, kept beside the measurements."""

    numbers: Mapping[str, float]

    def run(self, runner: Runner, seed: int) -> dict[str, np.ndarray]:
        return {name: np.array(number) for name, number in self.numbers.items()}

    def cost(self, runner: Runner, repeats: int, *, timed: bool) -> Cost:
        return Cost()


def _validates(model: Any) -> bool:
    return hasattr(model, "protocol") and needs_validation(model.protocol, sys.maxsize)


@dataclass(frozen=True, eq=False)
class Sweep:
    """A model and its inputs under each key, all fitted on the same subsets of the same examples."""

    variants: Mapping[Any, tuple[Any, Parts]]
    y: Parts
    sizes: tuple[int, ...]
    metric: str | Metric = "accuracy"
    per_class: bool = True

    def run(self, runner: Runner, seed: int) -> dict[str, np.ndarray]:
        """Each variant's test score at each size. A fit is dead if even the largest size gives one answer to all."""
        planned = self.design(runner, seed)
        fitter, dead = Fitter(planned, runner, "Fitting"), []
        scores = {name: np.full(len(self.sizes), np.nan) for name in planned.models}

        def score(fit: Fit, response: np.ndarray) -> None:
            scores[fit.variant][np.searchsorted(planned.sizes, fit.size)] = planned.score(fit, response)
            if fit.size == planned.sizes[-1]:
                dead.append((response == response[0]).all())

        fitter.run(planned.fits(), score)
        for note in dict.fromkeys(n for log in fitter.logs.values() for n in (*log.notes, *log.warnings)):
            warnings.warn(note, stacklevel=2)
        for name, log in fitter.logs.items():
            if log.failures:
                raise InputError(
                    f"A fit of {name!r} failed, so its pairs cannot be judged: {next(iter(log.failures))} "
                    "The other fits are kept, and the same command tries it again."
                )
        return scores | {DEAD: np.array(np.mean(dead))}

    def design(self, runner: Runner, seed: int) -> Design:
        """The fits of one repeat."""
        return design(
            self.placed_variants(runner),
            self.y.train,
            sizes=self.sizes,
            repeats=1,
            metric=self.metric,
            per_class=self.per_class,
            random_state=seed,
        )

    def cost(self, runner: Runner, repeats: int, *, timed: bool) -> Cost:
        """The number of fits in ``repeats`` repeats. With ``timed``, also their seconds, from a few short fits."""
        classes = len(np.unique(self.y.train)) if self.per_class else 1
        examples = [size * classes for size in self.sizes]
        variants = list(self.placed_variants(runner).values())
        trainings = sum(
            len(variant.model.protocol.grid(n)) if variant.validation else 1
            for variant in variants
            for n in examples
        )
        seconds = time_fits(variants, self.y.train, examples, runner) if timed else 0.0
        fits, has_networks = len(variants) * len(examples), any(variant.validation for variant in variants)
        return Cost(repeats * fits, repeats * trainings, repeats * seconds, has_networks)

    def placed_variants(self, runner: Runner) -> dict[str, Variant]:
        """The variants on the runner's device. Only networks that make choices use validation examples."""
        return {
            name_of(key): Variant(
                clone(model).set_params(device=runner.device or "auto")
                if hasattr(model, "device")
                else model,
                X.train,
                test=(X.test, self.y.test),
                validation=(X.validation, self.y.validation) if _validates(model) else None,
            )
            for key, (model, X) in self.variants.items()
        }
