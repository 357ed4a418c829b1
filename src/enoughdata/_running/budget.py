"""Time budgets: when one ends, how long work will take, and which work to start in the time that is left."""

import math
from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import median
from time import monotonic
from typing import Any, TypeVar

import numpy as np

from enoughdata._errors import InputError

Result = TypeVar("Result")

_LEAST_SECONDS = 1e-3
_STEEPEST_POWER = 2  # No work is expected to grow faster than the square of its size.
# Quick jobs of the first sizes do not wait for workers to start, because three sizes make a forecast.
_FIRST_SIZES = 3
_QUICK_SECONDS = 0.5
_BUNDLE_SECONDS = 0.2
# A job in this process cannot be abandoned, so its time must be known from a size at most this many times smaller.
_FARTHEST_FORESEEN = 4


class Deadline:
    """The end of a budget of seconds, less a ``reserve``. Without a budget, it never comes."""

    def __init__(self, budget: float | None = None, reserve: float = 0.0) -> None:
        if budget is None:
            budget = math.inf
        if not budget > 0:
            raise InputError(f"A budget is a positive number of seconds, such as 60; got {budget}.")
        self._end = monotonic() + budget - reserve

    @property
    def is_set(self) -> bool:
        """Whether there is a budget."""
        return math.isfinite(self._end)

    @property
    def remaining(self) -> float:
        """The seconds that are left, which is never quite zero."""
        return max(self._end - monotonic(), _LEAST_SECONDS)

    def allows(self, seconds: float = 0.0) -> bool:
        """Whether work of this length would end in time."""
        return monotonic() + seconds < self._end


class RunTimes:
    """Predicts how long one kind of work takes at any size, from how long it has taken."""

    def __init__(self) -> None:
        self._taken: dict[int, list[float]] = defaultdict(list)

    def record(self, size: int, seconds: float) -> None:
        """Learn from one finished run."""
        self._taken[size].append(seconds)

    @property
    def largest(self) -> int:
        """The largest size that has been timed, or 0."""
        return max(self._taken, default=0)

    @property
    def knows_growth(self) -> bool:
        """Whether two sizes have been timed, which it takes to tell a fixed cost from one that grows."""
        return len(self._taken) > 1

    def expected(self, size: int) -> float:
        """The seconds that a run of this size will take; 0 before any has been timed.

        Between timed sizes, it interpolates their medians. Beyond them, it continues the last two as a line or as a
        power law, whichever takes longer. From a single size, it assumes that time is proportional to size.
        """
        if not self._taken:
            return 0.0
        sizes = sorted(self._taken)
        seconds = [max(median(self._taken[timed]), 1e-9) for timed in sizes]
        if size <= sizes[-1]:
            return float(np.interp(size, sizes, seconds))
        if not self.knows_growth:
            return seconds[-1] * size / sizes[-1]
        slope = (seconds[-1] - seconds[-2]) / (sizes[-1] - sizes[-2])
        power = math.log(seconds[-1] / seconds[-2]) / math.log(sizes[-1] / sizes[-2])
        as_line = seconds[-1] + max(slope, 0) * (size - sizes[-1])
        as_power_law = seconds[-1] * (size / sizes[-1]) ** min(power, _STEEPEST_POWER)
        return max(as_line, as_power_law)


def largest_that_fits(work: Callable[[int], Result], most: int, trial: int, deadline: Deadline) -> Result:
    """The result of ``work(size)`` at size ``most``, or at the largest size that there is time for.

    A run of size ``trial`` shows the speed. The work is done again whenever twice as much, or all, would fit.
    """
    times = RunTimes()
    size = min(trial, most)
    while True:
        start = monotonic()
        result = work(size)
        times.record(size, monotonic() - start)
        larger = most
        while larger > size and not deadline.allows(times.expected(larger)):
            larger = int(0.9 * larger)
        if size == most or larger < min(2 * size, most):
            return result
        size = larger


@dataclass(frozen=True, eq=False)
class Job:
    """A call for the runner.

    Attributes
    ----------
    tag
        Whatever tells the caller which job has ended.
    size, kinds
        What its time depends on. It holds one piece of work of this size for each of the ``kinds``, such as one fit
        of each of several models.
    is_required
        Whether it must be done however late it is.
    may_be_bundled
        Whether it may be sent to a worker with others, and so be lost with them.
    """

    call: Callable[[], Any]
    tag: Any = None
    size: int = 0
    kinds: tuple[str, ...] = ("",)
    is_required: bool = False
    may_be_bundled: bool = False


class Schedule:
    """The order in which jobs start, and which of them a deadline leaves out.

    With a deadline small sizes go first, so that what there is at the end is a curve. Without one large sizes go
    first, so that the workers end together.
    """

    def __init__(self, jobs: Sequence[Job], deadline: Deadline) -> None:
        self._deadline = deadline
        self._waiting = deque(sorted(jobs, key=lambda job: job.size, reverse=not deadline.is_set))
        self._first_sizes = sorted({job.size for job in jobs})[:_FIRST_SIZES]
        self._times: dict[str, RunTimes] = defaultdict(RunTimes)

    def record(self, job: Job, seconds: float) -> None:
        """Learn from a finished job."""
        for kind in job.kinds:
            self._times[kind].record(job.size, seconds / len(job.kinds))

    def next_urgent(self) -> Job | None:
        """The next job that should not wait for workers: a required one, or a quick one of a first size."""
        for job in self._waiting:
            if job.is_required or self._is_quick_first(job):
                self._waiting.remove(job)
                return job
        return None

    def next_in_time(self, *, only_foreseen: bool = False) -> Job | None:
        """The next job that is expected to end in time. With ``only_foreseen``, stop at one whose time is a guess."""
        while self._waiting:
            if only_foreseen and not self._is_foreseen(self._waiting[0]):
                return None
            job = self._waiting.popleft()
            if not self._deadline.is_set or self._deadline.allows(self._expected(job)):
                return job
        return None

    def next_bundle(self, workers: int) -> list[Job]:
        """The next job in time. If it is known to be quick, some more with it, since sending each has a cost.

        Enough are left for all the workers to end together.
        """
        first = self.next_in_time()
        if first is None:
            return []
        bundle = [first]
        if self._deadline.is_set or not first.may_be_bundled:
            return bundle
        most = len(self._waiting) // (2 * workers)
        seconds = self._at_most(first)
        while len(bundle) < most and (seconds := seconds + self._at_most(self._waiting[0])) < _BUNDLE_SECONDS:
            bundle.append(self._waiting.popleft())
        return bundle

    def _at_most(self, job: Job) -> float:
        """The seconds that a job takes, if one at least as large has been timed; and else infinity."""
        if any(job.size > self._times[kind].largest for kind in job.kinds):
            return math.inf
        return self._expected(job)

    def _is_quick_first(self, job: Job) -> bool:
        is_new_size = any(job.size > self._times[kind].largest for kind in job.kinds)
        return job.size in self._first_sizes and is_new_size and 0 < self._expected(job) < _QUICK_SECONDS

    def _is_foreseen(self, job: Job) -> bool:
        return all(job.size <= _FARTHEST_FORESEEN * self._times[kind].largest for kind in job.kinds)

    def _expected(self, job: Job) -> float:
        """The time of the first size is mostly that of imports, so nothing is extrapolated from it alone."""
        seconds = 0.0
        for kind in job.kinds:
            times = self._times[kind]
            seconds += times.expected(job.size if times.knows_growth else times.largest)
        return seconds
