"""What trains on a subset, what a run gives, and where runs are carried out."""

import os
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from enoughdata._checks import need_count
from enoughdata._errors import InputError, option
from enoughdata._measuring._plan import Run
from enoughdata._running._executor import Executor


class Outcome(NamedTuple):
    """A run's ``output``, which holds its score; or else why it failed, with the end of its ``log``.

    ``folder`` is the name of the folder that a command's run wrote into.
    """

    seconds: float
    output: str = ""
    failure: str | None = None
    log: str = ""
    timed_out: bool = False
    folder: str = ""


class NoScoreError(InputError):
    """A run ended well, but its output holds no score. The other runs' would not either."""

    def __init__(self, cause: str, log: str = "") -> None:
        super().__init__(f"{cause}\n{log}".strip())


class Trainer(Protocol):
    """The user's command or function."""

    def key(self, run: Run) -> str:
        """A digest of the training's name, and of the run's items and seed."""

    def sources(self) -> list[Path]:
        """The files that are known to hold the training's code or settings."""

    def prepare(self, run: Run, seconds: float | None) -> Callable[[], Outcome]:
        """The call that does the run, and gives up after ``seconds`` if it can."""

    def score(self, run: Run, outcome: Outcome) -> float:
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


def duration(seconds: float) -> str:
    """``0.4 s``, ``12 min`` or ``3.5 h``."""
    if seconds < 100:
        return f"{seconds:.{seconds < 10:d}f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:,.1f} h"
