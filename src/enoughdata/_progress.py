"""Progress on standard error: a bar in a terminal, a few plain lines in a log."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import monotonic

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

_SECONDS_BETWEEN_LOG_LINES = 15


@contextmanager
def counting(label: str, total: int, *, show: bool | None) -> Iterator[Callable[[int], None]]:
    """Yield a function that counts finished steps. With ``show=None``, only a terminal sees them."""
    if show is False:
        yield lambda steps: None
        return
    console = Console(stderr=True)
    if console.is_terminal:
        columns = (
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            MofNCompleteColumn(),
            TimeElapsedColumn(),
        )
        with Progress(*columns, console=console, transient=True, redirect_stdout=False) as bar:
            task = bar.add_task(label, total=total)
            yield lambda steps: bar.advance(task, steps)
        return

    done, logged_at = 0, -float("inf")

    def log(steps: int) -> None:
        nonlocal done, logged_at
        done += steps
        if show and (done == total or monotonic() - logged_at > _SECONDS_BETWEEN_LOG_LINES):
            console.out(f"{label}: {done}/{total}", highlight=False)
            logged_at = monotonic()

    log(0)
    yield log
