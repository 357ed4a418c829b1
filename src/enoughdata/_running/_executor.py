"""The interface that local workers and a Dask cluster share, and the one loop that feeds either."""

from collections import Counter, deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import Any, Protocol

from enoughdata._running._deadline import Deadline
from enoughdata._running._stopped import StoppedError

# One call runs and the next waits beside it. Any more would be chosen too long before they start.
_CALLS_PER_JOB = 2
_SECONDS_BETWEEN_CHECKS = 1.0


class WorkerLostError(StoppedError):
    """A worker died, and took calls or their data with it. They may succeed if they are submitted again."""


class Executor(Protocol):
    """Other processes that run calls. A call that is lost is submitted again, up to ``retries`` times."""

    retries: int

    def count_jobs(self) -> int:
        """How many calls can run at once now."""

    def submit(self, call: Callable[[], Any]) -> Future[Any]:
        """Send a call, and whatever data of it has not been sent yet."""

    def result(self, future: Future[Any]) -> Any:
        """A finished call's result. Failures of the workers are raised as `StoppedError`."""

    def finish(self, *, abandon: bool) -> None:
        """End a round of calls. With ``abandon``, some are unfinished and are not wanted any more."""

    def close(self) -> None:
        """Release the shared data."""


def as_completed(
    executor: Executor, calls: Sequence[Callable[[], Any]], wanted: Callable[[int], bool], deadline: Deadline
) -> Generator[tuple[int, Any], None, None]:
    """Submit in order the calls that are still ``wanted``, and yield each position and result as it ends."""
    waiting = deque(range(len(calls)))
    running: dict[Future[Any], int] = {}
    losses: Counter[int] = Counter()
    try:
        while (waiting or running) and deadline.allows():
            room, lost = _CALLS_PER_JOB * executor.count_jobs(), None
            while waiting and len(running) < room:
                if wanted(position := waiting.popleft()):
                    running[executor.submit(calls[position])] = position
            timeout = min(deadline.remaining or _SECONDS_BETWEEN_CHECKS, _SECONDS_BETWEEN_CHECKS)
            for future in sorted(wait(running, timeout, FIRST_COMPLETED).done, key=running.__getitem__):
                try:
                    result = executor.result(future)
                except WorkerLostError as error:
                    lost = error
                else:
                    yield running.pop(future), result
            if lost:
                losses.update(running.values())
                if max(losses.values()) > executor.retries:
                    raise lost
                executor.finish(abandon=True)
                waiting.extendleft(reversed(running.values()))
                running.clear()
    finally:
        executor.finish(abandon=bool(running))


def failed(error: Exception) -> Future[Any]:
    """The future of a call that could not be submitted."""
    future: Future[Any] = Future()
    future.set_exception(error)
    return future
