"""Doing the runs of a plan: recalling stored ones, choosing the next, and keeping each as it ends."""

import os
import sys
from collections import Counter
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import numpy as np

from enoughdata._checks import need_count
from enoughdata._errors import InputError, count, option
from enoughdata._measuring._budget import best_sizes, expected_seconds
from enoughdata._measuring._plan import Plan, Run
from enoughdata._running._deadline import Deadline
from enoughdata._running._executor import Executor
from enoughdata._running._store import Store
from enoughdata._scores._metric import outside, range_advice, scale_of
from enoughdata.curves._metrics import Metric


class Outcome(NamedTuple):
    """A run's ``output``, which holds its score; or else why it failed, with the end of its ``log``."""

    seconds: float
    output: str = ""
    failure: str | None = None
    log: str = ""
    timed_out: bool = False


class NoScoreError(InputError):
    """A run ended well, but its output holds no score. The other runs' would not either."""

    def __init__(self, cause: str, log: str = "") -> None:
        super().__init__(f"{cause}\n{log}".strip())
        self.cause = cause


class Trainer(Protocol):
    """The user's command or function."""

    def key(self, run: Run) -> str | None:
        """A digest of all that the run depends on, or None if that cannot be known."""

    def prepare(self, run: Run, seconds: float | None) -> Callable[[], Outcome]:
        """The call that does the run, and gives up after ``seconds`` if it can."""

    def score(self, run: Run, output: str) -> float:
        """The score in a run's output."""

    def stop(self) -> None:
        """End the runs that are under way."""


class Threads:
    """An `Executor` for calls that only wait for a process."""

    retries = 0

    def __init__(self, jobs: int) -> None:
        self._jobs, self._pool = jobs, ThreadPoolExecutor(jobs)

    def count_jobs(self) -> int:
        return self._jobs

    def submit(self, call: Callable[[], Any]) -> Future[Any]:
        return self._pool.submit(call)

    def result(self, future: Future[Any]) -> Any:
        return future.result()

    def finish(self, *, abandon: bool) -> None:
        self._pool.shutdown()

    def close(self) -> None:
        self._pool.shutdown()


class Inline(Threads):
    """An `Executor` that runs each call in this thread, where Ctrl-C and a debugger reach it."""

    def submit(self, call: Callable[[], Any]) -> Future[Any]:
        future: Future[Any] = Future()
        future.set_result(call())
        return future


def executor_for(jobs: int, scheduler: Any, local: Callable[[int], Executor]) -> Executor:
    """A Dask cluster, or else ``local`` with that many jobs, where -1 is one a core."""
    if scheduler is not None:
        from enoughdata._running._cluster import DaskExecutor

        return DaskExecutor(scheduler)
    if jobs != -1:
        need_count(1, **{option("n_jobs").rstrip("="): jobs})
    return local(jobs if jobs > 0 else os.cpu_count() or 1)


@dataclass
class Measurements:
    """The ``scores`` as they were given, and the runs that gave none."""

    scores: dict[Run, float] = field(default_factory=dict)
    seconds: dict[Run, float] = field(default_factory=dict)
    failed: dict[Run, Outcome] = field(default_factory=dict)
    reused: int = 0
    cut_short: bool = False

    @property
    def failures(self) -> Counter[str]:
        return Counter(str(outcome.failure) for outcome in self.failed.values())

    def warnings(self) -> list[str]:
        """On the runs that failed or were left out."""
        said = []
        for failure, times in self.failures.items():
            sizes = sorted({run.n for run, outcome in self.failed.items() if outcome.failure == failure})
            said.append(
                f"{count(times, 'run')} failed, with {', '.join(map(str, sizes))} items: {failure} The others stand, "
                "and running this again tries only those."
            )
        if self.cut_short:
            said.append(
                f"The time budget allowed {count(len(self.scores), 'run')}, up to "
                f"{max(run.n for run in self.scores):,} items. Run this again to add more."
            )
        return said


@dataclass
class Loop:
    """With ``progress``, a line on standard error tells of each run."""

    plan: Plan
    trainer: Trainer
    metric: Metric
    store: Store | None
    deadline: Deadline
    progress: bool
    done: Measurements = field(default_factory=Measurements)

    def run(self, executor: Executor) -> Measurements:
        """Go on until the plan or the time is used up, and close the ``executor``."""
        running: dict[Future[Outcome], Run] = {}
        with closing(executor):
            try:
                self._recall()
                while True:
                    jobs = executor.count_jobs()
                    while len(running) < jobs and (coming := self._coming(list(running.values()), jobs)):
                        call = self.trainer.prepare(coming[0], self.deadline.remaining)
                        running[executor.submit(call)] = coming[0]
                    if not running:
                        break
                    for future in wait(running, 1.0, FIRST_COMPLETED).done:
                        run = running.pop(future)
                        self._finished(run, executor.result(future))
                        self._tell(run, list(running.values()), jobs)
            finally:
                self.trainer.stop()
                executor.finish(abandon=bool(running))
        if not self.done.scores:
            raise self._nothing_measured()
        tried = self.done.scores | self.done.failed
        self.done.cut_short = self.deadline.remaining is not None and any(
            run not in tried for run in self.plan.runs
        )
        return self.done

    @property
    def _possible(self) -> list[Run]:
        spare = self.plan.spare if self.deadline.remaining is not None else []
        return [*self.plan.runs, *(Run(n, seed) for seed in self.plan.draws for n in spare)]

    def _recall(self) -> None:
        for run in self._possible if self.store else ():
            if self.store and (key := self.trainer.key(run)) and (entry := self.store.get(key)):
                try:
                    self._keep(run, self.trainer.score(run, entry["output"].item()), entry["seconds"].item())
                except NoScoreError:
                    continue
        self.done.reused = len(self.done.scores)
        sizes = ", ".join(f"{n:,}" for n in self.plan.sizes)
        self._say(
            f"Planned {count(len(self.plan.runs), 'run')}: {count(len(self.plan.draws), 'seed')} at the sizes {sizes}."
            + (f" {self.done.reused:,} came from the store." if self.done.reused else "")
        )

    def _coming(self, running: list[Run], jobs: int) -> list[Run]:
        """The runs that are still to be started, as far as can be told now."""
        done = self.done
        if not self.deadline.allows() or (not done.scores and len(done.failed) >= len(self.plan.sizes)):
            return []
        too_slow = min((run.n for run, outcome in done.failed.items() if outcome.timed_out), default=np.inf)
        taken = {*done.scores, *done.failed, *running}
        possible = [run for run in self._possible if run not in taken and run.n < too_slow]
        planned = [run for run in possible if run.n in self.plan.sizes]
        if (left := self.deadline.remaining) is None or not done.seconds:
            return planned
        seconds = expected_seconds(done.seconds)
        spare = left * jobs - sum(seconds(run.n) for run in running)
        if sum(seconds(run.n) for run in planned) <= spare:
            return planned
        possible = [run for run in possible if seconds(run.n) <= left and run.n not in self._failed_sizes]
        measured = [run.n for run in (*done.scores, *running)]
        coming = []
        for n in best_sizes(measured, possible, seconds, spare, self.plan.sizes[-1]):
            coming.append(next(run for run in possible if run.n == n and run not in coming))
        return coming

    @property
    def _failed_sizes(self) -> set[int]:
        return {run.n for run in self.done.failed}

    def _finished(self, run: Run, outcome: Outcome) -> None:
        if outcome.failure is None:
            # The output is kept before it is read, so that naming the right score later repeats nothing.
            if self.store and (key := self.trainer.key(run)):
                self.store.put(key, {"output": outcome.output, "seconds": outcome.seconds})
            try:
                self._keep(run, self.trainer.score(run, outcome.output), outcome.seconds)
            except NoScoreError as error:
                if not self.done.scores:
                    raise
                outcome = outcome._replace(failure=error.cause)
            if run not in self.done.scores:
                self.done.failed[run] = outcome._replace(
                    failure=outcome.failure or "The score was not a number."
                )
        elif not outcome.timed_out or self.deadline.allows():
            self.done.failed[run] = outcome

    def _keep(self, run: Run, score: float, seconds: float) -> None:
        if not np.isfinite(score):
            return
        scale = scale_of(np.array([score]), self.metric)
        if (
            not self.done.scores
            and score > 1.5
            and outside(np.array([score * scale.factor]), scale.metric)[0]
        ):
            raise InputError(f"The first run scored {score:g}, and is kept. {range_advice(self.metric)}")
        self.done.scores[run], self.done.seconds[run] = score, seconds

    def _tell(self, run: Run, running: list[Run], jobs: int) -> None:
        done, where = self.done, f"{run.n:,} items, seed {run.seed}"
        if failed := done.failed.get(run):
            is_new = done.failures[str(failed.failure)] == 1
            self._say(
                f"{where}: failed. {failed.failure}" + (f"\n{failed.log}" if is_new and failed.log else "")
            )
        elif run in done.scores and self.progress:
            said = f"{where}: {self.metric} {done.scores[run]:.4g} in {duration(done.seconds[run])}."
            if coming := [*running, *self._coming(running, jobs)]:
                seconds = expected_seconds(done.seconds)
                left = sum(seconds(other.n) for other in coming) / min(jobs, len(coming))
                total = left + sum(done.seconds.values()) / jobs
                is_guess = len({other.n for other in done.seconds}) == 1
                said += (
                    f" Expected total time: {'up to' if is_guess else 'about'} {duration(total)}, "
                    f"with {count(len(coming), 'run')} and {duration(left)} to go."
                )
            self._say(said)

    def _say(self, text: str) -> None:
        if self.progress:
            print(text, file=sys.stderr, flush=True)

    def _nothing_measured(self) -> InputError:
        if not self.done.failed:
            return InputError(f"The time ran out before the first run ended. Raise {option('budget')}.")
        run, outcome = list(self.done.failed.items())[-1]
        return InputError(
            f"Every run failed. With {run.n:,} items: {outcome.failure} Mend that, and run this again."
            + (f"\n{outcome.log}" if outcome.log else "")
        )


def duration(seconds: float) -> str:
    """``0.4 s``, ``12 min`` or ``3.5 h``."""
    if seconds < 100:
        return f"{seconds:.{seconds < 10:d}f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:,.1f} h"
