"""What trains on a subset, what a run gives, and one run of the user's command."""

import re
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from time import monotonic
from typing import NamedTuple, Protocol

from enoughdata._errors import InputError
from enoughdata._measure.plan import Run

SCORE_FILE = "score"
_GUARD = Path(__file__).with_name("guard.py")
_KILLED = 137  # A shell's status for a process that got SIGKILL.
_TAIL_BYTES = 2**20
_KEPT_LINES = 1500  # A trainer's last table may have a row for each of a thousand classes.
_SHOWN_LINES = 12
_SHOWN_WIDTH = 300
_ESCAPES = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]")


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
    """The user's command or function: a model that trains and scores itself."""

    @property
    def can_be_stored(self) -> bool:
        """Whether its runs can be recognised again."""

    def key(self, run: Run) -> str:
        """A digest of the training's name, and of the run's items and seed."""

    def sources(self) -> list[Path]:
        """The files that are known to hold the training's code or settings."""

    def prepare(self, run: Run, seconds: float) -> Callable[[], Outcome]:
        """The call that does the run, and gives up after ``seconds`` if it can."""

    def score(self, outcome: Outcome) -> float:
        """The score in a run's output."""

    def stop(self) -> None:
        """End the runs that are under way."""


def duration(seconds: float) -> str:
    """``0.4 s``, ``12 min`` or ``3.5 h``."""
    if seconds < 10:
        return f"{seconds:.1f} s"
    if seconds < 100:
        return f"{seconds:.0f} s"
    if seconds < 6000:
        return f"{seconds / 60:.0f} min"
    return f"{seconds / 3600:,.1f} h"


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
        if lines := tail(path)[-_SHOWN_LINES:]:
            said += [f"  The end of {path}:", *(f"    {line[:_SHOWN_WIDTH]}" for line in lines)]
    return "\n".join(said)
