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
from enoughdata._curves.fitting import WRONG_RESPONSE, Fit, Outcome, Problem, run_batch
from enoughdata._curves.models import FitsMany, final_step, requested_device
from enoughdata._curves.stored_fits import StoredFits
from enoughdata._errors import InputError, describe
from enoughdata._notes import Note
from enoughdata._running.runner import Runner

# The training rows of a stacked batch are all in memory at once, and are lost together if it is interrupted.
_MOST_STACKED_VALUES = 50_000_000
_MOST_STACKED_FITS = 64
# Under a budget, quick fits of the first sizes do not wait for workers to start: three sizes make a forecast.
_FIRST_SIZES, _QUICK_SECONDS = 3, 0.5
# A fit in this process cannot be abandoned, so its time must be foreseen from a size at most this much smaller.
_FARTHEST_FORESEEN = 4


def plan_batches(
    problem: Problem, models: Mapping[str, Any], fits: Sequence[Fit], jobs: int
) -> list[list[Fit]]:
    """One batch a fit, except that stackable fits of one size share as few batches as keep every job busy."""
    batches: list[list[Fit]] = []
    stacks: dict[tuple[type, int], list[Fit]] = defaultdict(list)
    for fit in fits:
        if isinstance(estimator := final_step(models[fit.variant]), FitsMany):
            stacks[type(estimator), fit.size].append(fit)
        else:
            batches.append([fit])
    for stack in stacks.values():
        values = sum(len(fit.train) * _row_width(problem.variants[fit.variant].X) for fit in stack)
        parts = max(
            jobs, math.ceil(values / _MOST_STACKED_VALUES), math.ceil(len(stack) / _MOST_STACKED_FITS)
        )
        batches.extend(stack[start::parts] for start in range(min(parts, len(stack))))
    return batches


def _row_width(X: Any) -> int:
    """The values that one selected row holds in memory; none for a lazy data set."""
    return math.prod(X.shape[1:]) if hasattr(X, "shape") else 0


class _FitTimes:
    """How long fits have taken, and so how long others will."""

    def __init__(self) -> None:
        self._slowest: dict[str, dict[int, float]] = {}

    def record(self, fit: Fit, seconds: float) -> None:
        by_size = self._slowest.setdefault(fit.variant, {})
        by_size[fit.size] = max(seconds, by_size.get(fit.size, 0))

    def expected(self, batch: Sequence[Fit]) -> float:
        return sum(map(self._expected_seconds, batch))

    def foresees(self, batch: Sequence[Fit]) -> bool:
        return all(fit.size <= _FARTHEST_FORESEEN * max(self._slowest.get(fit.variant, [0])) for fit in batch)

    def _expected_seconds(self, fit: Fit) -> float:
        """The time of the largest size so far, grown as it last grew: at most with the square of the size."""
        timed = sorted(self._slowest.get(fit.variant, {}).items())[-2:]
        if not timed:
            return 0.0
        (before, seconds_before), (last, seconds) = timed[0], timed[-1]
        if before == last or fit.size <= last:
            return seconds
        power = math.log(max(seconds / max(seconds_before, 1e-9), 1)) / math.log(last / before)
        return seconds * (fit.size / last) ** min(power, 2)


def run_batches(
    problem: Problem,
    batches: list[list[Fit]],
    finished: Callable[[Fit, Outcome], None],
    runner: Runner,
    *,
    device: str | None,
    empty: set[str],
) -> None:
    """Call ``finished`` in this process as each fit ends.

    With a deadline small sizes go first, so that what there is at the end is a curve, and each variant that
    is still ``empty`` gets one fit however late it is. Without one large sizes go first, so that the jobs end
    together.
    """
    timed, times = runner.deadline.remaining is not None, _FitTimes()
    batches = sorted(batches, key=lambda batch: (batch[0].size if timed else -batch[0].size, batch[0].repeat))

    def run(some: list[list[Fit]], runner: Runner) -> None:
        def deliver(position: int, outcomes: list[Outcome]) -> None:
            for fit, outcome in zip(some[position], outcomes, strict=True):
                times.record(fit, outcome.seconds)
                finished(fit, outcome)
            if fatal := next((outcome.error for outcome in outcomes if outcome.fatal), None):
                raise InputError(fatal)

        calls = [partial(run_batch, problem.needed_by(batch), batch) for batch in some]
        runner.execute(calls, deliver, device=device, seconds=lambda at: times.expected(some[at]))

    waiting, smallest = [], sorted({batch[0].size for batch in batches})[:_FIRST_SIZES]
    for batch in batches:
        variants = {fit.variant for fit in batch}
        first = batch[0].size in smallest and batch[0].repeat == 0
        if timed and (variants & empty or (first and 0 < times.expected(batch) < _QUICK_SECONDS)):
            empty = empty - variants
            run([batch], runner.in_this_process(device).without_deadline())
        else:
            waiting.append(batch)
    while waiting and runner.too_late_for_workers and times.foresees(waiting[0]):
        run([waiting.pop(0)], runner.in_this_process(device))
    run(waiting, runner)


_NOT_SCORED = "Scoring failed with"


@dataclass
class FitLog:
    """What became of one variant's fits."""

    notes: list[str]
    planned: int = 0
    done: int = 0
    reused: int = 0
    failures: Counter[str] = field(default_factory=Counter)
    warnings: Counter[str] = field(default_factory=Counter)

    def fail_scoring(self, error: Exception, fits: int = 1) -> None:
        """Count as failed some fits that were done, but whose responses cannot be scored."""
        self.done -= fits
        self.failures[f"{_NOT_SCORED} {describe(error)}"] += fits

    def summary(self, sizes: np.ndarray, scores: np.ndarray) -> dict[str, Any]:
        """The ``failures``, ``warnings`` and ``reused`` of the curve that has these scores."""
        failed, notes = self.failures.total(), list(dict.fromkeys(self.notes))
        if not self.done:
            raise InputError(
                f"All {failed:,} fits failed. {_counted(self.failures)} {_remedy(self.failures)}"
            )
        if failed:
            said = (
                f"{failed:,} of {self.planned:,} fits failed, and the rest stand. {_counted(self.failures)}"
            )
            notes.append(Note.warning("fits_failed", said))
        if skipped := self.planned - self.done - failed:
            reached = sizes[np.isfinite(scores).any(axis=1)][-1]
            notes.append(
                f"The time budget left {skipped:,} of {self.planned:,} fits undone, so the curve reaches size "
                f"{reached:,} of {sizes[-1]:,}. With a store, running again continues it."
            )
        if self.warnings:
            notes.append(f"The model gave warnings. {_counted(self.warnings)}")
        failures = dict(sorted(self.failures.items()))
        return {"failures": failures, "warnings": tuple(notes), "reused": self.reused}


def _remedy(failures: Mapping[str, int]) -> str:
    if all(message.startswith(WRONG_RESPONSE) for message in failures):
        return "Mend what the model returns."
    if all(message.startswith(_NOT_SCORED) for message in failures):
        return "Check that the metric suits what the model returns."
    return (
        "Check that the model can be fitted on these inputs, with any encoding or imputation in a "
        "pipeline before it."
    )


def _counted(messages: Mapping[str, int], most: int = 3) -> str:
    ranked = sorted(messages.items(), key=lambda item: (-item[1], item[0]))
    listed = [f"{count:,} × {message.rstrip('.')}." for message, count in ranked[:most]]
    if len(ranked) > most:
        listed.append(f"And {len(ranked) - most:,} other kinds.")
    return " ".join(listed)


class Fitter:
    """Runs fits of a design, and keeps a log for each variant, and the ``probabilities`` of the fits that ask."""

    def __init__(self, design: Design, runner: Runner, label: str) -> None:
        self._design, self._runner, self._label = design, runner, label
        self._stored = StoredFits(runner, design.problem, design.models)
        self.probabilities: dict[Fit, np.ndarray] = {}
        self.logs = {
            name: FitLog([*design.notes, *filter(None, [self._stored.notes.get(name)])])
            for name in design.models
        }

    def run(self, fits: Sequence[Fit], responded: Callable[[Fit, np.ndarray], None]) -> None:
        """``responded`` gets the response of every successful fit, stored or new, in any order."""
        design, runner = self._design, self._runner

        def add(fit: Fit, outcome: Outcome) -> None:
            log = self.logs[fit.variant]
            log.warnings.update(outcome.warnings)
            if outcome.response is None:
                log.failures[str(outcome.error)] += 1
            else:
                log.done += 1
                responded(fit, outcome.response)
                if fit.with_probabilities and outcome.probabilities is not None:
                    self.probabilities[fit] = outcome.probabilities

        missing: dict[Fit, Fit] = {}  # By the fit that is made, the one that was asked for.
        for fit in fits:
            self.logs[fit.variant].planned += 1
            if stored := self._stored.recall(fit):
                add(fit, stored)
                self.logs[fit.variant].reused += 1
                runner.reused[self._label] += 1
            else:
                missing[self._stored.as_witness(fit)] = fit
        if not missing:
            return
        with runner.counting(self._label, len(missing)) as advance:

            def finished(made: Fit, outcome: Outcome) -> None:
                self._stored.keep(missing[made], outcome)
                add(missing[made], outcome)
                advance(1)

            device = requested_device(list(design.models.values()))
            batches = plan_batches(design.problem, design.models, list(missing), runner.jobs_on(device))
            empty = {name for name, log in self.logs.items() if not log.done}
            run_batches(design.problem, batches, finished, runner, device=device, empty=empty)


def measure_curves(design: Design, runner: Runner, *, label: str = "Fitting") -> dict[str, Curve]:
    """The curve of each variant, with each fit scored on its own test rows."""
    fitter = Fitter(design, runner, label)
    scores = {name: np.full((len(design.sizes), len(design.draws)), np.nan) for name in design.models}

    def score(fit: Fit, response: np.ndarray) -> None:
        try:
            scores[fit.variant][np.searchsorted(design.sizes, fit.size), fit.repeat] = design.score(
                fit, response
            )
        except Exception as error:
            fitter.logs[fit.variant].fail_scoring(error)

    fitter.run(design.fits(), score)
    return {
        name: Curve(design.sizes, found, design.metric, **fitter.logs[name].summary(design.sizes, found))
        for name, found in scores.items()
    }
