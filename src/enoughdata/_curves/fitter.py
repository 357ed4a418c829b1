"""Running a design: recall what is stored, fit the rest, and gather the scores into curves."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from enoughdata._curves.curve import Curve
from enoughdata._curves.design import Design
from enoughdata._curves.fitting import Fault, Fit, Outcome, fit_and_predict
from enoughdata._curves.models import FitsMany, final_step, requested_device
from enoughdata._curves.stored_fits import StoredFits
from enoughdata._errors import InputError, describe
from enoughdata._notes import Note
from enoughdata._running.budget import Job
from enoughdata._running.fingerprint import UnprovableError, holds_outside_code
from enoughdata._running.runner import Runner

# The training rows of a stacked batch are all in memory at once, and are lost together if it is interrupted.
_MOST_STACKED_VALUES = 50_000_000
_MOST_STACKED_FITS = 64
_MOST_LISTED = 3  # Kinds of failure or warning in one note.


def measure_curves(design: Design, runner: Runner, *, label: str = "Fitting") -> dict[str, Curve]:
    """The curve of each variant, with each fit scored on its own test rows."""
    fitter = Fitter(design, runner, label)
    scores = {name: np.full((len(design.sizes), len(design.draws)), np.nan) for name in design.models}

    def score(fit: Fit, response: np.ndarray) -> None:
        row = np.searchsorted(design.sizes, fit.size)
        try:
            scores[fit.variant][row, fit.split] = design.score(fit, response)
        except Exception as error:
            fitter.logs[fit.variant].fail_scoring(error)

    fitter.run(design.fits(), score)
    return {
        name: Curve(design.sizes, found, design.metric, **fitter.logs[name].summary(design.sizes, found))
        for name, found in scores.items()
    }


class Fitter:
    """Runs fits of a design. It keeps a log for each variant, and the ``probabilities`` of the fits that ask."""

    def __init__(self, design: Design, runner: Runner, label: str) -> None:
        self._design = design
        self._runner = runner
        self._label = label
        self._stored = StoredFits(runner, design.problem, design.models)
        self._is_familiar = _is_familiar(design)
        self.probabilities: dict[Fit, np.ndarray] = {}
        self.logs = {name: FitLog(list(design.notes)) for name in design.models}
        for name, note in self._stored.notes.items():
            self.logs[name].notes.append(note)

    def run(self, fits: Sequence[Fit], responded: Callable[[Fit, np.ndarray], None]) -> None:
        """Give ``responded`` the response of every successful fit, stored or new, in any order."""

        def add(fit: Fit, outcome: Outcome) -> None:
            self.logs[fit.variant].add(outcome)
            if not outcome.fault:
                responded(fit, outcome.response)
            if fit.with_probabilities and outcome.probabilities is not None:
                self.probabilities[fit] = outcome.probabilities

        asked_for: dict[Fit, Fit] = {}  # By the fit that is made in its place.
        for fit in fits:
            self.logs[fit.variant].planned += 1
            if stored := self._stored.recall(fit):
                add(fit, stored)
                self.logs[fit.variant].reused += 1
                self._runner.reused[self._label] += 1
            else:
                asked_for[self._stored.as_witness(fit)] = fit
        if not asked_for:
            return

        def finished(batch: list[Fit], outcomes: list[Outcome]) -> None:
            for made, outcome in zip(batch, outcomes, strict=True):
                self._stored.keep(asked_for[made], outcome, may_wait=self._is_familiar)
                add(asked_for[made], outcome)
                advance(1)
            for outcome in outcomes:
                if outcome.fault is Fault.FATAL:
                    raise InputError(outcome.error)

        with self._runner.counting(self._label, len(asked_for)) as advance:
            device = requested_device(list(self._design.models.values()))
            batches = self._batches(list(asked_for), self._runner.jobs_on(device))
            try:
                self._runner.execute(self._jobs(batches), finished, device=device)
            finally:
                self._stored.write()

    def _batches(self, fits: Sequence[Fit], workers: int) -> list[list[Fit]]:
        """One batch a fit, except that stackable fits of one size share as few batches as keep every worker busy."""
        batches: list[list[Fit]] = []
        stacks: dict[tuple[type, int], list[Fit]] = defaultdict(list)
        for fit in fits:
            estimator = final_step(self._design.models[fit.variant])
            if isinstance(estimator, FitsMany):
                stacks[type(estimator), fit.size].append(fit)
            else:
                batches.append([fit])
        variants = self._design.problem.variants
        for stack in stacks.values():
            values = sum(len(fit.train) * _row_width(variants[fit.variant].X) for fit in stack)
            parts = max(
                workers, math.ceil(values / _MOST_STACKED_VALUES), math.ceil(len(stack) / _MOST_STACKED_FITS)
            )
            batches.extend(stack[start::parts] for start in range(min(parts, len(stack))))
        return batches

    def _jobs(self, batches: list[list[Fit]]) -> list[Job]:
        """A job for each batch. A variant that has no fit yet gets its smallest one, whatever the budget."""
        without_fit = {name for name, log in self.logs.items() if not log.done}
        jobs = []
        for batch in sorted(batches, key=lambda batch: (batch[0].size, batch[0].split)):
            variants = tuple(fit.variant for fit in batch)
            call = partial(fit_and_predict, self._design.problem.needed_by(batch), batch)
            is_required = not without_fit.isdisjoint(variants)
            jobs.append(
                Job(call, batch, batch[0].size, variants, is_required, may_be_bundled=self._is_familiar)
            )
            without_fit.difference_update(variants)
        return jobs


def _is_familiar(design: Design) -> bool:
    """Whether the models are made of our code and scikit-learn's alone, so that one quick fit promises more.

    Such fits are sent and stored several at a time. Other code might hang or crash, and take its neighbours with it.
    """
    try:
        return not holds_outside_code([variant.model for variant in design.problem.variants.values()])
    except UnprovableError:
        return False


def _row_width(X: Any) -> int:
    """The values that one selected row holds in memory; none for a lazy data set."""
    return math.prod(X.shape[1:]) if hasattr(X, "shape") else 0


@dataclass
class FitLog:
    """What became of one variant's fits. ``failures`` and ``warnings`` count their messages."""

    notes: list[Note]
    planned: int = 0
    done: int = 0
    reused: int = 0
    faults: set[Fault] = field(default_factory=set)
    failures: Counter[str] = field(default_factory=Counter)
    warnings: Counter[str] = field(default_factory=Counter)

    @property
    def left_out(self) -> int:
        """How many of the planned fits the budget had no time for."""
        return self.planned - self.done - self.failures.total()

    def add(self, outcome: Outcome) -> None:
        """Count a fit that has ended."""
        self.warnings.update(outcome.warnings)
        if outcome.fault:
            self.faults.add(outcome.fault)
            self.failures[outcome.error] += 1
        else:
            self.done += 1

    def fail_scoring(self, error: Exception, fits: int = 1) -> None:
        """Count as failed some fits that were done, but whose responses cannot be scored."""
        self.done -= fits
        self.faults.add(Fault.SCORING)
        self.failures[f"Scoring failed with {describe(error)}"] += fits

    def summary(self, sizes: np.ndarray, scores: np.ndarray) -> dict[str, Any]:
        """The ``failures``, ``warnings`` and ``reused`` of the curve that has these scores."""
        failed = self.failures.total()
        if not self.done:
            raise InputError(f"All {failed:,} fits failed. {_counted(self.failures)} {self._remedy()}")
        notes = list(dict.fromkeys(self.notes))
        if failed:
            said = f"{failed:,} of {self.planned:,} fits failed, and the rest stand."
            notes.append(Note.warning("fits_failed", f"{said} {_counted(self.failures)}"))
        if self.left_out:
            reached = sizes[np.isfinite(scores).any(axis=1)][-1]
            said = (
                f"The time budget left {self.left_out:,} of {self.planned:,} fits undone, so the curve reaches size "
                f"{reached:,} of {sizes[-1]:,}. With a store, running again continues it."
            )
            notes.append(Note.warning("curve_cut_short", said))
        if self.warnings:
            notes.append(Note.warning("model_warned", f"The model gave warnings. {_counted(self.warnings)}"))
        failures = dict(sorted(self.failures.items()))
        return {"failures": failures, "warnings": tuple(notes), "reused": self.reused}

    def _remedy(self) -> str:
        if self.faults == {Fault.RESPONSE}:
            return "Mend what the model returns."
        if self.faults == {Fault.SCORING}:
            return "Check that the metric suits what the model returns."
        return (
            "Check that the model can be fitted on these inputs, with any encoding or imputation in a "
            "pipeline before it."
        )


def _counted(messages: Mapping[str, int]) -> str:
    """The commonest messages, each with how often it came."""
    ranked = sorted(messages.items(), key=lambda item: (-item[1], item[0]))
    listed = [f"{count:,} × {message.rstrip('.')}." for message, count in ranked[:_MOST_LISTED]]
    if len(ranked) > _MOST_LISTED:
        listed.append(f"And {len(ranked) - _MOST_LISTED:,} other kinds.")
    return " ".join(listed)
