"""What local workers and a Dask cluster share: deadlines, devices, and the one loop that feeds either."""

import sys
from collections import Counter, deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import AbstractContextManager
from functools import lru_cache
from time import monotonic
from typing import Any, Protocol

from threadpoolctl import ThreadpoolController

from enoughdata._errors import InputError, listing, option


class StoppedError(InputError):
    """The store or the workers failed. No stage should carry on without them: the same command resumes."""


class Deadline:
    """The end of a time budget, or of none."""

    def __init__(self, budget: float | None) -> None:
        if budget is not None and not budget > 0:
            raise InputError(f"A budget is a positive number of seconds, such as 60; got {budget}.")
        self._end = None if budget is None else monotonic() + budget

    @property
    def remaining(self) -> float | None:
        """Seconds left, or None if there is no limit."""
        return None if self._end is None else max(self._end - monotonic(), 1e-3)

    def part(self, share: float) -> "Deadline":
        """A deadline after this share of the time that is left."""
        return Deadline(self.remaining and share * self.remaining)

    def earlier(self, seconds: float) -> "Deadline":
        """A deadline that keeps some seconds in hand."""
        return Deadline(self.remaining and max(self.remaining - seconds, 1e-3))

    def allows(self, seconds: float = 0.0) -> bool:
        """Whether work of this length would end in time."""
        return self._end is None or monotonic() + seconds < self._end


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


def resolve_device(device: object) -> str:
    """The device of this machine that ``device`` names. ``"auto"`` is CUDA, else MPS, else the CPU."""
    if (name := str(device)) == "cpu":
        return name
    import torch

    present = []
    if torch.cuda.is_available() and torch.cuda.device_count():
        present += ["cuda", *(f"cuda:{index}" for index in range(torch.cuda.device_count()))]
    if torch.backends.mps.is_available():
        present.append("mps")
    present.append("cpu")
    if name == "auto":
        return present[0]
    if name not in present:
        raise InputError(
            f"Device {name!r} is not available to PyTorch {torch.__version__} here, which finds "
            f"{listing(present)}. Use {option('device', 'auto')} or {option('device', 'cpu')}, or install a "
            "PyTorch built for your hardware."
        )
    return name


def is_gpu(device: str | None) -> bool:
    """Whether work that asks for ``device`` would leave the CPU on this machine."""
    if device != "auto":
        return device not in (None, "cpu")
    try:
        return resolve_device(device) != "cpu"
    except ImportError:  # The work itself says what to install.
        return False


def on_one_thread() -> AbstractContextManager[object]:
    """Limit numerical libraries to one thread, since sums that are split over threads round differently."""
    return _thread_pools(len(sys.modules)).limit(limits=1)


@lru_cache(maxsize=1)
def _thread_pools(loaded_modules: int) -> ThreadpoolController:
    """Finding the pools takes longer than a small fit, so it is done again only after an import."""
    return ThreadpoolController()
