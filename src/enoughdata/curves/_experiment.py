"""Running a design: recall what is stored, fit the rest, and gather the scores into curves."""

from collections import Counter
from collections.abc import Callable, Mapping

import numpy as np

from enoughdata._errors import InputError, describe
from enoughdata._running._runner import Runner
from enoughdata.curves._batches import plan_batches, run_batches
from enoughdata.curves._curve import Curve
from enoughdata.curves._design import Design
from enoughdata.curves._fitting import Fit, Outcome
from enoughdata.curves._models import requested_device
from enoughdata.curves._stored_fits import StoredFits

Observer = Callable[[Fit, np.ndarray], None]


class _CurveBuilder:
    """Collects the scores, failures and warnings of one variant's fits."""

    def __init__(self, design: Design, observe: Observer | None) -> None:
        self.design, self.observe = design, observe
        self.scores = np.full((len(design.sizes), len(design.draws)), np.nan)
        self.failures: Counter[str] = Counter()
        self.warnings: Counter[str] = Counter()
        self.reused = 0

    def add(self, fit: Fit, outcome: Outcome) -> None:
        self.warnings.update(outcome.warnings)
        if outcome.response is None:
            self.failures[str(outcome.error)] += 1
            return
        try:
            score = self.design.score(fit, outcome.response)
        except Exception as error:
            self.failures[f"Scoring failed with {describe(error)}"] += 1
        else:
            self.scores[np.searchsorted(self.design.sizes, fit.size), fit.repeat] = score
            if self.observe:
                self.observe(fit, outcome.response)

    def curve(self, notes: list[str]) -> Curve:
        total, scored, failed = self.scores.size, int(np.isfinite(self.scores).sum()), self.failures.total()
        if not scored:
            raise InputError(
                f"All {failed:,} fits failed. {_counted(self.failures)} Check that the model can be fitted "
                "on these inputs, with any encoding or imputation in a pipeline before it."
            )
        measured = np.isfinite(self.scores).any(axis=1)
        sizes = self.design.sizes[measured]
        if failed:
            notes.append(
                f"{failed:,} of {total:,} fits failed, and the rest stand. {_counted(self.failures)}"
            )
        if skipped := total - scored - failed:
            notes.append(
                f"The time budget left {skipped:,} of {total:,} fits undone, so the curve reaches size "
                f"{sizes[-1]:,} of {self.design.sizes[-1]:,}. With a store, running again continues it."
            )
        if self.warnings:
            notes.append(f"The model gave warnings. {_counted(self.warnings)}")
        failures = dict(sorted(self.failures.items()))
        return Curve(
            sizes,
            self.scores[measured],
            self.design.metric,
            failures=failures,
            warnings=tuple(notes),
            reused=self.reused,
        )


def _counted(messages: Mapping[str, int], most: int = 3) -> str:
    ranked = sorted(messages.items(), key=lambda item: (-item[1], item[0]))
    listed = [f"{count:,} × {message.rstrip('.')}." for message, count in ranked[:most]]
    if len(ranked) > most:
        listed.append(f"And {len(ranked) - most:,} other kinds.")
    return " ".join(listed)


def measure_curves(
    design: Design, runner: Runner, *, label: str = "Fitting", observe: Observer | None = None
) -> dict[str, Curve]:
    """The curve of each variant. ``observe`` sees the response of every scored fit, stored or new."""
    stored_fits = StoredFits(runner.store, design.problem, design.models, runner.cache_key)
    builders = {name: _CurveBuilder(design, observe) for name in design.models}
    missing = []
    for fit in design.fits():
        if stored := stored_fits.recall(fit):
            builders[fit.variant].add(fit, stored)
            builders[fit.variant].reused += 1
            runner.reused[label] += 1
        else:
            missing.append(fit)

    if missing:
        with runner.counting(label, len(missing)) as advance:

            def finished(fit: Fit, outcome: Outcome) -> None:
                stored_fits.keep(fit, outcome)
                builders[fit.variant].add(fit, outcome)
                advance(1)

            device = requested_device(list(design.models.values()))
            batches = plan_batches(design.problem, design.models, missing, runner.jobs_on(device))
            empty = {name for name, builder in builders.items() if not builder.reused}
            run_batches(design.problem, batches, finished, runner, device=device, empty=empty)
    return {
        name: builder.curve([*design.notes, *filter(None, [stored_fits.notes.get(name)])])
        for name, builder in builders.items()
    }
