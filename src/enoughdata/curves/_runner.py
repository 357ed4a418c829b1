"""Running the tasks of an experiment, within a time budget if there is one."""

from collections.abc import Callable, Sequence
from functools import partial
from math import log

from enoughdata._errors import InputError
from enoughdata._running._deadline import Deadline
from enoughdata._running._workers import HERE, run_calls, too_late_for_workers
from enoughdata.curves._fitting import Fit, Outcome, Problem, run_task

# Under a budget, quick fits of the first sizes do not wait for workers to start: three sizes make a forecast.
_FIRST_SIZES, _QUICK_SECONDS = 3, 0.5
# A fit in this process cannot be abandoned, so its time must be foreseen from a size at most this much smaller.
_FARTHEST_FORESEEN = 4


class _Pace:
    """How long fits have taken, and so how long others will."""

    def __init__(self) -> None:
        self._slowest: dict[str, dict[int, float]] = {}

    def record(self, fit: Fit, seconds: float) -> None:
        by_size = self._slowest.setdefault(fit.variant, {})
        by_size[fit.size] = max(seconds, by_size.get(fit.size, 0))

    def expected(self, task: Sequence[Fit]) -> float:
        return sum(map(self._expected_seconds, task))

    def foresees(self, task: Sequence[Fit]) -> bool:
        return all(fit.size <= _FARTHEST_FORESEEN * max(self._slowest.get(fit.variant, [0])) for fit in task)

    def _expected_seconds(self, fit: Fit) -> float:
        """The time of the largest size so far, grown as it last grew: at most with the square of the size."""
        timed = sorted(self._slowest.get(fit.variant, {}).copy().items())[-2:]
        if not timed:
            return 0.0
        (before, seconds_before), (last, seconds) = timed[0], timed[-1]
        if before == last or fit.size <= last:
            return seconds
        power = log(max(seconds / max(seconds_before, 1e-9), 1)) / log(last / before)
        return seconds * (fit.size / last) ** min(power, 2)


def run_tasks(
    problem: Problem,
    tasks: list[list[Fit]],
    finished: Callable[[Fit, Outcome], None],
    *,
    jobs: int,
    deadline: Deadline,
    empty: set[str],
) -> None:
    """Call ``finished`` in this process as each fit ends.

    With a deadline small sizes go first, so that what there is at the end is a curve, and each variant that
    is still ``empty`` gets one fit however late it is. Without one large sizes go first, so that the jobs end
    together.
    """
    timed, pace = deadline.remaining is not None, _Pace()
    tasks = sorted(tasks, key=lambda task: (task[0].size if timed else -task[0].size, task[0].repeat))

    def run(some: list[list[Fit]], jobs: int, deadline: Deadline | None) -> None:
        def deliver(position: int, outcomes: list[Outcome]) -> None:
            for fit, outcome in zip(some[position], outcomes, strict=True):
                pace.record(fit, outcome.seconds)
                finished(fit, outcome)
            if fatal := next((outcome.error for outcome in outcomes if outcome.fatal), None):
                raise InputError(fatal)

        calls = [partial(run_task, problem.needed_by(task), task) for task in some]
        run_calls(calls, deliver, jobs=jobs, deadline=deadline, seconds=lambda at: pace.expected(some[at]))

    waiting, smallest = [], sorted({task[0].size for task in tasks})[:_FIRST_SIZES]
    for task in tasks:
        variants = {fit.variant for fit in task}
        first = task[0].size in smallest and task[0].repeat == 0
        if timed and (variants & empty or (first and 0 < pace.expected(task) < _QUICK_SECONDS)):
            empty = empty - variants
            run([task], HERE, None)
        else:
            waiting.append(task)
    while waiting and too_late_for_workers(jobs, deadline) and pace.foresees(waiting[0]):
        run([waiting.pop(0)], HERE, deadline)
    run(waiting, jobs, deadline)
