"""Fits of an experiment's model on chosen training rows, whatever its test set."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from enoughdata._curves.fitter import FitLog, Fitter
from enoughdata._curves.fitting import Fit
from enoughdata._curves.models import Variant, final_step
from enoughdata._curves.splits import Structure, assign_folds
from enoughdata._errors import InputError
from enoughdata._kinds.experiment import Experiment, OutOfTimeError
from enoughdata._running.runner import Runner

Split = tuple[np.ndarray, np.ndarray]  # The rows to train on, and those to answer for.


class Answer(NamedTuple):
    """What a model said of some rows: the ``response`` that the metric scores, and the classes' probabilities."""

    response: np.ndarray
    probabilities: np.ndarray | None


def label_type(experiment: Experiment) -> str | None:
    """``"class"``, ``"number"``, or None if one label is neither."""
    return experiment.task.label_type if experiment.dataset.train.y.ndim == 1 else None


def unsupported(experiment: Experiment, doing: str, needs_probabilities: bool = False) -> str | None:
    """Why ``doing`` something is impossible, if it is."""
    if label_type(experiment) is None:
        return f"{doing} needs one class or one number an example, which this target is not."
    (model,) = experiment.design.models.values()
    if needs_probabilities and label_type(experiment) == "class" and not has_confidence(model):
        return (
            f"{doing} needs to know how sure the model is, and {type(final_step(model)).__name__} has neither "
            "predict_proba nor decision_function. Choose another model."
        )
    return None


def has_confidence(model: Any) -> bool:
    """Whether a classifier says how sure it is."""
    return hasattr(model, "predict_proba") or hasattr(model, "decision_function")


class Refitter:
    """Fits the experiment's model on any of its training rows.

    ``X`` is what the model takes of each of those. Each round of fits is added to the ``logs``.
    """

    def __init__(
        self, experiment: Experiment, X: Any, runner: Runner, logs: list[FitLog] | None = None
    ) -> None:
        self.X = X
        self.runner = runner
        self.kind = experiment.kind
        self.seed = experiment.options.seed
        self.logs = [] if logs is None else logs
        self.design = experiment.design.of({"all": Variant(experiment.model, X)})
        self.task = experiment.task
        self.y = self.design.problem.y
        self.has_classes = label_type(experiment) == "class"
        self.structure: Structure = self.design.draws[0].structure
        picked = experiment.dataset.train.picked
        self.is_testable = np.ones(len(self.y), bool) if picked is None or picked.all() else ~picked

    def folds(self, rows: np.ndarray, count: int, rng: np.random.Generator) -> list[np.ndarray]:
        """The rows in up to ``count`` folds, which keep the classes' proportions and the groups whole."""
        classes, groups = (
            None if values is None else values[rows]
            for values in (self.structure.classes, self.structure.groups)
        )
        fold = assign_folds(Structure(len(rows), classes, groups), min(count, len(rows)), rng)
        return [rows[fold == one] for one in np.unique(fold)]

    def fit(self, train: np.ndarray, test: np.ndarray | None, number: int = 0) -> Fit:
        """The fit of that ``number``, on rows that are shuffled, or in time order if there is one."""
        rng = np.random.default_rng([self.seed, 3, number])
        seed = int(rng.integers(2**31 - 1))
        train = rng.permutation(train)
        time = self.structure.time
        if time is not None:
            train = train[np.argsort(time[train], kind="stable")]
        return Fit("all", len(train), number, train, test, seed, with_probabilities=self.has_classes)

    @contextmanager
    def as_one_step(self, label: str) -> Iterator[None]:
        """Show the progress of several rounds of fits under one label."""
        with self.runner.counting(label, 1) as advance:
            shown = self.runner
            self.runner = shown.silent()
            try:
                yield
            finally:
                self.runner = shown
            advance(1)

    def run(self, splits: Sequence[Split], label: str = "") -> list[Answer | None]:
        """An answer for each split, or None where its fit failed. Splits at one position share their seed."""
        if self.runner.out_of_time:
            raise OutOfTimeError
        fitter = Fitter(self.design, self.runner, label)
        responses: dict[Fit, np.ndarray] = {}
        fits = [self.fit(train, test, number) for number, (train, test) in enumerate(splits)]
        fitter.run(fits, responses.__setitem__)
        log = fitter.logs["all"]
        self.logs.append(log)
        if log.left_out:
            raise OutOfTimeError
        if not log.done:
            raise InputError(f"Every fit failed, with {min(log.failures)}. Check the model on these inputs.")
        return [
            Answer(responses[fit], fitter.probabilities.get(fit)) if fit in responses else None
            for fit in fits
        ]


def without(parts: Sequence[np.ndarray], *left_out: int) -> np.ndarray:
    """The rows of all folds but some."""
    return np.concatenate([part for number, part in enumerate(parts) if number not in left_out])
