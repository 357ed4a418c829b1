"""Running a design: recall what is stored, fit the rest, and gather the scores into curves."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from enoughdata._errors import InputError, describe
from enoughdata._running._runner import Runner
from enoughdata.curves._batches import plan_batches, run_batches
from enoughdata.curves._curve import Curve
from enoughdata.curves._design import Design
from enoughdata.curves._fitting import WRONG_RESPONSE, Fit, Outcome
from enoughdata.curves._models import requested_device
from enoughdata.curves._stored_fits import StoredFits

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
            notes.append(
                f"{failed:,} of {self.planned:,} fits failed, and the rest stand. {_counted(self.failures)}"
            )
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
