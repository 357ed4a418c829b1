"""Grouping fits into batches, which go to a worker as one call, and running them within a time budget."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from enoughdata._errors import InputError
from enoughdata._running._runner import Runner
from enoughdata.curves._fitting import Fit, Outcome, Problem, run_batch
from enoughdata.curves._models import final_step
from enoughdata.curves._stacking import FitsMany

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
