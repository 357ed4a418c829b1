"""One run of the user's command, here or on a cluster's worker."""

import re
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from time import monotonic

from enoughdata._measuring._trainer import Outcome, duration

SCORE_FILE = "score"
_GUARD = Path(__file__).with_name("_guard.py")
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
