"""Running a design: recall what is stored, fit the rest, and gather the scores into curves."""

from collections import Counter
from collections.abc import Callable, Mapping

import numpy as np

from enoughdata._errors import InputError
from enoughdata._running._runner import Runner
from enoughdata.curves._curve import Curve
from enoughdata.curves._design import Design
from enoughdata.curves._fitting import Fit, Outcome
from enoughdata.curves._memory import Memory
from enoughdata.curves._models import describe, final_step
from enoughdata.curves._runner import run_tasks
from enoughdata.curves._stacking import UsesDevice
from enoughdata.curves._tasks import plan_tasks

Observer = Callable[[Fit, np.ndarray], None]


class _Tally:
    """What has become of one variant's fits."""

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
    return " ".join(listed + [f"And {len(ranked) - most:,} other kinds."] * (len(ranked) > most))


def measure_curves(
    design: Design, runner: Runner, *, label: str = "Fitting", observe: Observer | None = None
) -> dict[str, Curve]:
    """The curve of each variant. ``observe`` sees the response of every scored fit, stored or new."""
    estimators = map(final_step, design.models.values())
    jobs = min(
        runner.jobs_on(getattr(model, "device", "auto") if isinstance(model, UsesDevice) else None)
        for model in estimators
    )
    memory = Memory(runner.store, design.problem, design.models, runner.cache_key)
    tallies = {name: _Tally(design, observe) for name in design.models}
    missing = []
    for fit in design.fits():
        if stored := memory.recall(fit):
            tallies[fit.variant].add(fit, stored)
            tallies[fit.variant].reused += 1
            runner.reused[label] += 1
        else:
            missing.append(fit)

    if missing:
        with runner.counting(label, len(missing)) as advance:

            def finished(fit: Fit, outcome: Outcome) -> None:
                memory.keep(fit, outcome)
                tallies[fit.variant].add(fit, outcome)
                advance(1)

            tasks = plan_tasks(design.problem, design.models, missing, jobs)
            empty = {name for name, tally in tallies.items() if not tally.reused}
            run_tasks(design.problem, tasks, finished, jobs=jobs, deadline=runner.deadline, empty=empty)
    return {
        name: tally.curve([*design.notes, *filter(None, [memory.notes.get(name)])])
        for name, tally in tallies.items()
    }
