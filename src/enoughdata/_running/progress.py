"""Progress on standard error: a bar in a terminal, a few plain lines in a log."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import monotonic
from typing import Self

from rich.console import Console
from rich.progress import (
    BarColumn,
    MofNCompleteColumn,
    Progress,
    ProgressColumn,
    TextColumn,
    TimeElapsedColumn,
)

from enoughdata._printable import printable

_SECONDS_BETWEEN_LOG_LINES = 15
_LEAST_SHARE_FOR_A_GUESS = 0.05  # Of the whole run, before its time left is shown.
_TIME_A_COUNT = 0.12  # The usual time of one count of steps, where an audit's curve takes 1.


@contextmanager
def counting(label: str, total: int, *, show: bool | None) -> Iterator[Callable[[int], None]]:
    """Yield a function that counts finished steps. With ``show=None``, only a terminal sees them."""
    if show is False:
        yield lambda steps: None
        return
    console = Console(stderr=True)
    if console.is_terminal:
        with _bar(console, MofNCompleteColumn(), TimeElapsedColumn()) as bar:
            task = bar.add_task(label, total=total)
            yield lambda steps: bar.advance(task, steps)
        return

    done = 0
    logged_at = -float("inf")

    def log(steps: int) -> None:
        nonlocal done, logged_at
        done += steps
        if show and (done == total or monotonic() - logged_at > _SECONDS_BETWEEN_LOG_LINES):
            console.out(f"{label}: {done}/{total}", highlight=False)
            logged_at = monotonic()

    log(0)
    yield log


class WholeRun:
    """One bar for a run of several stages, with the time left.

    ``total_time`` is the sum of the stages' usual times, where an audit's curve takes 1.
    A stage's steps are not all known beforehand. Each count of steps takes up a part of what the stage has left.
    """

    def __init__(self, total_time: float, *, show: bool | None) -> None:
        self._total_time = total_time
        self._console = Console(stderr=True)
        self._started = monotonic()
        self._logged_at = -float("inf")
        self._shown = self._console.is_terminal if show is None else show
        self._done = self._stage_end = 0.0
        self._counts_left = 1
        self._bar = _bar(self._console, TextColumn("{task.fields[left]}"))
        self._task = None
        if self._shown and self._console.is_terminal:
            self._task = self._bar.add_task("Reading", total=1, left="")

    def __enter__(self) -> Self:
        if self._task is not None:
            self._bar.start()
        return self

    def __exit__(self, *exception: object) -> None:
        if self._task is not None:
            self._bar.stop()

    def begin(self, time: float, counts: int | None = None) -> None:
        """End the last stage. The next takes ``time``, in about this many ``counts`` of steps."""
        self._done = self._stage_end
        self._counts_left = counts or max(round(time / _TIME_A_COUNT), 1)
        self._stage_end += time / self._total_time

    @contextmanager
    def counting(self, label: str, total: int) -> Iterator[Callable[[int], None]]:
        """Yield a function that counts finished steps."""
        step = (self._stage_end - self._done) / max(self._counts_left, 1.1) / max(total, 1)
        self._counts_left -= 1

        def advance(steps: int) -> None:
            self._done = min(self._done + steps * step, self._stage_end)
            self._update(label)

        advance(0)
        yield advance

    def say(self, line: str) -> None:
        """Leave a line above the bar."""
        if self._shown:
            self._console.out(printable(line), highlight=False)

    def _update(self, label: str) -> None:
        left = _time_left(monotonic() - self._started, self._done)
        if self._task is not None:
            self._bar.update(self._task, description=label, completed=self._done, left=left)
        elif monotonic() - self._logged_at > _SECONDS_BETWEEN_LOG_LINES:
            self.say(f"{label}: {self._done:.0%}, {left}" if left else label)
            self._logged_at = monotonic()


def _bar(console: Console, *after: ProgressColumn) -> Progress:
    """A label and a bar that disappear at the end, with some columns after them."""
    label = TextColumn("{task.description}", markup=False)
    return Progress(label, BarColumn(), *after, console=console, transient=True, redirect_stdout=False)


def _time_left(taken: float, done: float) -> str:
    if done < _LEAST_SHARE_FOR_A_GUESS:
        return ""
    seconds = taken * (1 - done) / done
    if seconds >= 90:
        return f"about {seconds / 60:,.0f} min left"
    return f"about {max(5 * round(seconds / 5), 5)} s left"
