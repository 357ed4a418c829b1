"""What every kind of worker shares: the one loop that feeds them, devices, and the limit on threads."""

import sys
from collections import Counter, deque
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager
from functools import lru_cache
from typing import Any, Protocol

from threadpoolctl import ThreadpoolController

from enoughdata._errors import InputError, listing, option
from enoughdata._running.budget import Deadline, Job

_SECONDS_BETWEEN_CHECKS = 1.0


class StoppedError(InputError):
    """The store or the workers failed. No stage should carry on without them: the same command resumes."""


class WorkerLostError(StoppedError):
    """A worker died, and took calls or their data with it. They may succeed if they are submitted again."""


class Executor(Protocol):
    """Workers that run calls. A call that is lost is submitted again, up to ``retries`` times."""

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


class ThreadExecutor:
    """An `Executor` for calls that only wait for another program."""

    retries = 0

    def __init__(self, jobs: int) -> None:
        self._jobs = jobs
        self._pool = ThreadPoolExecutor(jobs)

    def count_jobs(self) -> int:
        return self._jobs

    def submit(self, call: Callable[[], Any]) -> Future[Any]:
        return self._pool.submit(call)

    def result(self, future: Future[Any]) -> Any:
        return future.result()

    def finish(self, *, abandon: bool) -> None:
        """A thread cannot be stopped. Its call ends when its program does."""

    def close(self) -> None:
        self._pool.shutdown()


def feed_workers(
    executor: Executor,
    next_job: Callable[[], Job | None],
    finished: Callable[[Job, Any], None],
    deadline: Deadline,
    jobs_per_worker: int,
) -> None:
    """Ask for a job whenever a worker has room, and give ``finished`` each job and its result as it ends.

    It returns when no job is running and there is no next one, or at the deadline, which abandons the running ones.
    """
    running: dict[Future[Any], Job] = {}
    to_repeat: deque[Job] = deque()
    losses: Counter[Job] = Counter()
    try:
        while deadline.allows():
            room = jobs_per_worker * executor.count_jobs()
            while len(running) < room:
                job = to_repeat.popleft() if to_repeat else next_job()
                if job is None:
                    break
                running[executor.submit(job.call)] = job
            if not running:
                return

            done, _ = wait(running, min(deadline.remaining, _SECONDS_BETWEEN_CHECKS), FIRST_COMPLETED)
            loss = None
            for future in [future for future in running if future in done]:
                try:
                    result = executor.result(future)
                except WorkerLostError as error:
                    loss = error
                else:
                    finished(running.pop(future), result)
            if loss:
                losses.update(running.values())
                if max(losses.values()) > executor.retries:
                    raise loss
                executor.finish(abandon=True)
                to_repeat.extendleft(reversed(running.values()))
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
    name = str(device)
    if name == "cpu":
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
