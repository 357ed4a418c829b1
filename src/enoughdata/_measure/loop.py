"""Doing the runs of a plan: recalling stored ones, choosing the next, and keeping each as it ends."""

import math
from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from enoughdata._curves.metrics import Metric
from enoughdata._errors import InputError, count, option
from enoughdata._measure.plan import Plan, Run, best_sizes
from enoughdata._measure.reuse import StoredRuns
from enoughdata._measure.trainer import NoScoreError, Outcome, Trainer, duration
from enoughdata._notes import Note
from enoughdata._running.budget import Job, RunTimes
from enoughdata._running.runner import Runner
from enoughdata._scores.metric import outside, range_advice, scale_of

_SURELY_ABOVE_ONE = 1.5  # A first score beyond this and beyond its metric's range is no slip of rounding.


@dataclass
class Measurements:
    """The ``scores`` as they were given, each run's ``seconds`` and folder, and the runs that ``failed``."""

    scores: dict[Run, float] = field(default_factory=dict)
    seconds: dict[Run, float] = field(default_factory=dict)
    folders: dict[Run, str] = field(default_factory=dict)
    failed: dict[Run, Outcome] = field(default_factory=dict)
    notes: list[Note] = field(default_factory=list)
    reused: int = 0

    @property
    def failures(self) -> Counter[str]:
        """How many runs failed for each reason."""
        return Counter(str(outcome.failure) for outcome in self.failed.values())


class Loop:
    """Runs a plan through the runner, until the plan or the time is used up. It tells of each run as it ends."""

    def __init__(self, plan: Plan, trainer: Trainer, metric: Metric, runner: Runner) -> None:
        self._plan = plan
        self._trainer = trainer
        self._metric = metric
        self._runner = runner
        self._done = Measurements()
        self._times = RunTimes()
        self._running: list[Run] = []
        self._stored = StoredRuns(runner, trainer) if trainer.can_be_stored else None

    def run(self) -> Measurements:
        """The scores of all runs, stored or new. There is at least one."""
        try:
            self._recall()
            self._runner.execute_adaptively(self._next_job, self._finished)
        finally:
            self._trainer.stop()
        if not self._done.scores:
            raise self._nothing_measured()
        if self._stored:
            self._done.notes += self._stored.notes()
        self._done.notes += self._notes_on_missing_runs()
        return self._done

    def _recall(self) -> None:
        said = (
            f"Planned {count(len(self._plan.runs), 'run')}: {count(len(self._plan.draws), 'seed')} at the sizes "
            f"{', '.join(f'{n:,}' for n in self._plan.sizes)}."
        )
        if self._stored:
            for run, outcome in self._stored.recall(self._possible_runs()).items():
                self._keep(run, outcome)
            self._done.reused = self._stored.reused
        if self._done.reused:
            said += f" {self._done.reused:,} came from the store."
        self._runner.say(said)

    def _possible_runs(self) -> list[Run]:
        """The planned runs. A budget may also use the spare sizes."""
        runs = self._plan.runs
        if self._runner.has_budget:
            runs += [Run(n, seed) for seed in self._plan.draws for n in self._plan.spare]
        return runs

    def _next_job(self) -> Job | None:
        coming = self._coming_runs()
        if not coming:
            return None
        run = coming[0]
        self._running.append(run)
        return Job(self._trainer.prepare(run, self._runner.seconds_left), run)

    def _coming_runs(self) -> list[Run]:
        """The runs that are still to be started, in order, as far as can be told now."""
        done = self._done
        is_broken = not done.scores and len(done.failed) >= len(self._plan.sizes)
        if is_broken or not self._runner.has_time_for(0):
            return []
        too_slow = min((run.n for run, outcome in done.failed.items() if outcome.timed_out), default=math.inf)
        taken = {*done.scores, *done.failed, *self._running}
        possible = [run for run in self._possible_runs() if run not in taken and run.n < too_slow]
        planned = [run for run in possible if run.n in self._plan.sizes]
        if not done.scores or self._seconds_for(planned) <= self._spare_seconds():
            return planned
        return self._best_for_the_time_left(possible)

    def _best_for_the_time_left(self, possible: list[Run]) -> list[Run]:
        """Those of the runs that tighten the forecast most."""
        expected = self._times.expected
        failed_sizes = {run.n for run in self._done.failed}
        possible = [
            run
            for run in possible
            if run.n not in failed_sizes and self._runner.has_time_for(expected(run.n))
        ]
        measured = [run.n for run in (*self._done.scores, *self._running)]
        chosen: list[Run] = []
        for n in best_sizes(measured, possible, expected, self._spare_seconds(), self._plan.sizes[-1]):
            chosen.append(next(run for run in possible if run.n == n and run not in chosen))
        return chosen

    def _seconds_for(self, runs: list[Run]) -> float:
        return sum(self._times.expected(run.n) for run in runs)

    def _spare_seconds(self) -> float:
        """The time that all workers together have left for runs that have not begun."""
        return self._runner.seconds_left * self._runner.jobs_on(None) - self._seconds_for(self._running)

    def _finished(self, run: Run, outcome: Outcome) -> None:
        self._running.remove(run)
        if outcome.timed_out and not self._runner.has_time_for(0):
            return  # The budget ended it, which is no failure of the training.
        if outcome.failure is None:
            outcome = self._stored_and_scored(run, outcome)
        if outcome.failure is None:
            self._tell_score(run)
        else:
            self._done.failed[run] = outcome
            self._tell_failure(run, outcome)

    def _stored_and_scored(self, run: Run, outcome: Outcome) -> Outcome:
        """Keep a run that ended well. The outcome comes back with a failure if it holds no score."""
        # The output is stored before it is read, so that naming the right score later repeats nothing.
        if self._stored:
            self._stored.put(run, outcome)
            self._stored.note_surroundings()
        try:
            self._keep(run, outcome)
        except NoScoreError as error:
            if not self._done.scores:
                raise
            # The cause quotes the output, which may hold a secret, so it stays out of the report.
            return outcome._replace(failure="It gave no score.", log=str(error))
        if run not in self._done.scores:
            return outcome._replace(failure="The score was not a number.")
        return outcome

    def _keep(self, run: Run, outcome: Outcome) -> None:
        """Count the run's score, if it is a number."""
        score = self._trainer.score(outcome)
        if not math.isfinite(score):
            return
        if not self._done.scores and score > _SURELY_ABOVE_ONE:
            scale = scale_of(np.array([score]), self._metric)
            if outside(np.array([score * scale.factor]), scale.metric).any():
                raise InputError(f"The first run scored {score:g}, and is kept. {range_advice(self._metric)}")
        self._done.scores[run] = score
        self._done.seconds[run] = outcome.seconds
        self._done.folders[run] = outcome.folder
        self._times.record(run.n, outcome.seconds)

    def _tell_failure(self, run: Run, outcome: Outcome) -> None:
        said = f"{run.n:,} items, seed {run.seed}: failed. {outcome.failure}"
        is_new_reason = self._done.failures[str(outcome.failure)] == 1
        if is_new_reason and outcome.log:
            said += f"\n{outcome.log}"
        self._runner.say(said)

    def _tell_score(self, run: Run) -> None:
        if not self._runner.progress:
            return
        done = self._done
        score = f"{self._metric} {done.scores[run]:.4g}"
        said = f"{run.n:,} items, seed {run.seed}: {score} in {duration(done.seconds[run])}."
        coming = [*self._running, *self._coming_runs()]
        if coming:
            workers = self._runner.jobs_on(None)
            left = self._seconds_for(coming) / min(workers, len(coming))
            total = left + sum(done.seconds.values()) / workers
            roughly = "about" if self._times.knows_growth else "up to"
            said += (
                f" Expected total time: {roughly} {duration(total)}, "
                f"with {count(len(coming), 'run')} and {duration(left)} to go."
            )
        self._runner.say(said)

    def _notes_on_missing_runs(self) -> list[Note]:
        """On the runs that failed, and on those that the budget left out."""
        done = self._done
        notes = []
        for failure, times in done.failures.items():
            sizes = sorted({run.n for run, outcome in done.failed.items() if outcome.failure == failure})
            said = (
                f"{count(times, 'run')} failed, with {', '.join(map(str, sizes))} items: {failure} The others stand, "
                "and running this again tries only those."
            )
            notes.append(Note.warning("runs_failed", said))
        untried = set(self._plan.runs) - {*done.scores, *done.failed}
        if untried and self._runner.has_budget:
            said = (
                f"The time budget allowed {count(len(done.scores), 'run')}, up to "
                f"{max(run.n for run in done.scores):,} items. Run this again to add more."
            )
            notes.append(Note.warning("curve_cut_short", said))
        return notes

    def _nothing_measured(self) -> InputError:
        if not self._done.failed:
            return InputError(f"The time ran out before the first run ended. Raise {option('budget')}.")
        run, outcome = list(self._done.failed.items())[-1]
        said = f"Every run failed. With {run.n:,} items: {outcome.failure} Mend that, and run this again."
        return InputError(f"{said}\n{outcome.log}".rstrip())
