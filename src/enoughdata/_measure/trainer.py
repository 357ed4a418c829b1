"""What trains on a subset, what a run gives, and one run of the user's command."""

import os
import re
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from time import monotonic
from typing import Any, NamedTuple, Protocol

from enoughdata._errors import InputError, need_count, option
from enoughdata._measure.plan import Run
from enoughdata._running.executor import Executor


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
        from enoughdata._running.cluster import DaskExecutor

        return DaskExecutor(scheduler)
    if jobs != -1:
        need_count(1, **{option("n_jobs").rstrip("="): jobs})
    return local(jobs if jobs > 0 else os.cpu_count() or 1)


def duration(seconds: float) -> str:
    """``0.4 s``, ``12 min`` or ``3.5 h``."""
    if seconds < 100:
        return f"{seconds:.{seconds < 10:d}f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:,.1f} h"


SCORE_FILE = "score"
_GUARD = Path(__file__).with_name("guard.py")
_TAIL_BYTES, _TAIL_LINES, _LINE_WIDTH = 2**20, 12, 300
_ESCAPES = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]")
_KILLED = 137
_KEPT_LINES = 1500  # A trainer's last table may have a row for each of a thousand classes.


def run_process(words: list[str], start: Path, folder: Path, seconds: float, wanted: Path) -> Outcome:
    """Run ``words`` in ``start``, with the logs in ``folder``, for as long as the file ``wanted`` exists."""
    begun = monotonic()
    guarded = [sys.executable, "-P", str(_GUARD), *words]
    with (
        (folder / "stdout.log").open("wb") as out,
        (folder / "stderr.log").open("wb") as err,
        subprocess.Popen(
            guarded, stdin=subprocess.PIPE, stdout=out, stderr=err, cwd=start, start_new_session=True
        ) as process,
    ):
        while process.poll() is None and wanted.exists() and monotonic() - begun < seconds:
            with suppress(subprocess.TimeoutExpired):
                process.wait(0.05)
        status = process.poll()
    taken = monotonic() - begun
    if status == 0:
        lines = tail(folder / SCORE_FILE) or tail(folder / "stdout.log")[-_KEPT_LINES:]
        return Outcome(taken, "\n".join(lines), log=log_of(folder), folder=folder.name)
    if status is None:
        failure = (
            f"It was stopped after {duration(seconds)}, and larger sizes were left out. Raise --timeout."
        )
    elif status == _KILLED:
        failure = "The command was killed, which usually means that memory ran out."
    else:
        failure = f"The command ended with status {status}."
    return Outcome(taken, failure=failure, log=log_of(folder), timed_out=status is None)


def tail(path: Path) -> list[str]:
    """The last lines that are not blank, without a terminal's codes."""
    if not path.is_file():
        return []
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - _TAIL_BYTES, 0))
        text = _ESCAPES.sub("", file.read().decode("utf-8-sig", "replace"))
    return [line.rstrip() for line in text.splitlines() if line.strip()]


def log_of(folder: Path) -> str:
    """The end of both logs, to show."""
    said = []
    for path in (folder / "stdout.log", folder / "stderr.log"):
        if lines := tail(path)[-_TAIL_LINES:]:
            said += [f"  The end of {path}:", *(f"    {line[:_LINE_WIDTH]}" for line in lines)]
    return "\n".join(said)
