"""Running tasks on every core, within a time budget if there is one."""

import multiprocessing
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from math import log
from pickle import PicklingError
from time import monotonic

from joblib import Parallel, delayed

from enoughdata._errors import InputError
from enoughdata.curves._fitting import Fit, Outcome, Problem, run_task

# Under a budget, quick fits of the first sizes do not wait for workers to start: three sizes make a forecast.
_FIRST_SIZES, _QUICK_SECONDS = 3, 0.5


class Deadline:
    """When to stop, and whether a task is likely to finish by then."""

    def __init__(self, budget: float | None) -> None:
        if budget is not None and not budget > 0:
            raise InputError(f"A budget is a positive number of seconds, such as 60; got {budget}.")
        self._end = None if budget is None else monotonic() + budget
        self._slowest: dict[str, dict[int, float]] = {}

    @property
    def remaining(self) -> float | None:
        """Seconds left, or None if there is no limit."""
        return None if self._end is None else max(self._end - monotonic(), 1e-3)

    def part(self, share: float) -> "Deadline":
        """A deadline after this share of the time that is left."""
        return Deadline(self.remaining and share * self.remaining)

    def earlier(self, seconds: float) -> "Deadline":
        """A deadline that keeps some seconds in hand."""
        return Deadline(self.remaining and max(self.remaining - seconds, 1e-3))

    def record(self, fit: Fit, seconds: float) -> None:
        """Learn how long fits take."""
        by_size = self._slowest.setdefault(fit.variant, {})
        by_size[fit.size] = max(seconds, by_size.get(fit.size, 0))

    def allows(self, task: Sequence[Fit]) -> bool:
        """Whether the task is expected to end in time."""
        return self._end is None or monotonic() + self.expected(task) < self._end

    def expected(self, task: Sequence[Fit]) -> float:
        """The seconds that the task is likely to take."""
        return sum(map(self._expected_seconds, task))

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
    timed = deadline.remaining is not None
    tasks = sorted(tasks, key=lambda task: (task[0].size if timed else -task[0].size, task[0].repeat))

    def deliver(position: int, outcomes: list[Outcome]) -> None:
        for fit, outcome in zip(tasks[position], outcomes, strict=True):
            deadline.record(fit, outcome.seconds)
            finished(fit, outcome)
        if fatal := next((outcome.error for outcome in outcomes if outcome.fatal), None):
            raise InputError(fatal)

    def calls() -> Iterator[object]:
        for position in waiting:
            if deadline.allows(tasks[position]):
                yield delayed(_run_numbered)(position, problem.needed_by(tasks[position]), tasks[position])

    waiting, smallest = [], sorted({task[0].size for task in tasks})[:_FIRST_SIZES]
    for position, task in enumerate(tasks):
        variants = {fit.variant for fit in task}
        first = task[0].size in smallest and task[0].repeat == 0
        if timed and (variants & empty or (first and 0 < deadline.expected(task) < _QUICK_SECONDS)):
            empty = empty - variants
            deliver(position, run_task(problem, task))
        else:
            waiting.append(position)
    parallel = Parallel(
        jobs, return_as="generator_unordered", batch_size=1, timeout=deadline.remaining if jobs > 1 else None
    )
    results = parallel(calls())
    try:
        for position, outcomes in results:
            deliver(position, outcomes)
            if jobs > 1:  # joblib limits each wait for a result, and reads the limit anew every time.
                parallel.timeout = deadline.remaining
    except (TimeoutError, multiprocessing.TimeoutError):
        if not timed:
            raise
    except PicklingError as error:
        raise InputError(
            "The model or the data cannot be sent to another process. Use one job (n_jobs=1, or --jobs 1)."
        ) from error
    except BrokenExecutor as error:
        raise InputError(
            "A worker process died, which usually means that memory ran out or that it could not import the "
            "model. Run again with fewer jobs (n_jobs=1, or --jobs 1); fits in the store are kept."
        ) from error
    finally:
        with warnings.catch_warnings(action="ignore"):  # joblib warns of the tasks that it cancels.
            results.close()


def _run_numbered(position: int, problem: Problem, task: list[Fit]) -> tuple[int, list[Outcome]]:
    return position, run_task(problem, task)
