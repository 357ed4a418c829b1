"""Doing the runs of a plan: recalling stored ones, choosing the next, and keeping each as it ends."""

import sys
from collections import Counter
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from enoughdata._curves.metrics import Metric
from enoughdata._errors import InputError, count, option
from enoughdata._measure.plan import Plan, Run, best_sizes, expected_seconds
from enoughdata._measure.reuse import StoredRuns
from enoughdata._measure.trainer import NoScoreError, Outcome, Trainer, duration
from enoughdata._running.executor import Deadline, Executor
from enoughdata._running.store import Store
from enoughdata._scores.metric import outside, range_advice, scale_of


@dataclass
class Measurements:
    """The ``scores`` as they were given, and the runs that gave none."""

    scores: dict[Run, float] = field(default_factory=dict)
    seconds: dict[Run, float] = field(default_factory=dict)
    failed: dict[Run, Outcome] = field(default_factory=dict)
    folders: dict[Run, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    reused: int = 0
    cut_short: bool = False

    @property
    def failures(self) -> Counter[str]:
        return Counter(str(outcome.failure) for outcome in self.failed.values())

    def warnings(self) -> list[str]:
        """On the runs that failed or were left out."""
        said = list(self.notes)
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
    """With ``progress``, a line on standard error tells of each run. ``reuse`` is as for `StoredRuns`."""

    plan: Plan
    trainer: Trainer
    metric: Metric
    store: Store | None
    deadline: Deadline
    progress: bool
    reuse: bool | None = None
    done: Measurements = field(default_factory=Measurements)

    def __post_init__(self) -> None:
        self._running: dict[Future[Outcome], Run] = {}
        self._stored = None
        if self.store:
            self._stored = StoredRuns(self.store, self.trainer, self.reuse, self._say)

    def run(self, executor: Executor) -> Measurements:
        """Go on until the plan or the time is used up, and close the ``executor``."""
        with closing(executor):
            try:
                self._recall(executor)
                self._run_the_rest(executor)
            finally:
                self.trainer.stop()
                executor.finish(abandon=bool(self._running))
        if self._stored:
            self.done.notes += self._stored.warnings()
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

    def _run_the_rest(self, executor: Executor) -> None:
        running = self._running
        while True:
            jobs = executor.count_jobs()
            while len(running) < jobs and (coming := self._coming(list(running.values()), jobs)):
                self._start(executor, coming[0])
            if not running:
                return
            for future in wait(running, 1.0, FIRST_COMPLETED).done:
                run = running.pop(future)
                self._finished(run, executor.result(future))
                self._tell(run, list(running.values()), jobs)

    def _start(self, executor: Executor, run: Run) -> Future[Outcome]:
        future = executor.submit(self.trainer.prepare(run, self.deadline.remaining))
        self._running[future] = run
        return future

    def _repeat(self, executor: Executor, run: Run) -> Outcome:
        """Make one run and wait for it."""
        future = self._start(executor, run)
        while not wait([future], 1.0).done:
            executor.count_jobs()  # It notices a cluster that has lost its workers.
        del self._running[future]
        return executor.result(future)

    def _recall(self, executor: Executor) -> None:
        if self._stored:
            for run, outcome in self._stored.recall(self._possible, partial(self._repeat, executor)).items():
                self._keep(run, outcome)
            self.done.reused = self._stored.reused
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
            if self._stored:
                self._stored.put(run, outcome)
                self._stored.note_surroundings()
            try:
                self._keep(run, outcome)
            except NoScoreError as error:
                if not self.done.scores:
                    raise
                # The cause quotes the output, which may hold a secret, so it stays out of the report.
                outcome = outcome._replace(failure="It gave no score.", log=str(error))
            if run not in self.done.scores:
                self.done.failed[run] = outcome._replace(
                    failure=outcome.failure or "The score was not a number."
                )
        elif not outcome.timed_out or self.deadline.allows():
            self.done.failed[run] = outcome

    def _keep(self, run: Run, outcome: Outcome) -> None:
        score = self.trainer.score(run, outcome)
        if not np.isfinite(score):
            return
        scale = scale_of(np.array([score]), self.metric)
        if (
            not self.done.scores
            and score > 1.5
            and outside(np.array([score * scale.factor]), scale.metric)[0]
        ):
            raise InputError(f"The first run scored {score:g}, and is kept. {range_advice(self.metric)}")
        self.done.scores[run] = score
        self.done.seconds[run] = outcome.seconds
        self.done.folders[run] = outcome.folder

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
