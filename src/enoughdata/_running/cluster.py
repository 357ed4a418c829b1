"""The workers of a Dask scheduler. Dask places the calls, copies their data, and retries after a death."""

import asyncio
import json
import warnings
from collections.abc import Callable
from concurrent.futures import CancelledError, Future
from contextlib import suppress
from threading import Lock, Thread
from time import monotonic, sleep
from typing import Any

from enoughdata._errors import ON_COMMAND_LINE, InputError
from enoughdata._running.executor import StoppedError, WorkerLostError, failed
from enoughdata._running.libraries import PYTHON, own_source
from enoughdata._running.shipping import (
    CallPickler,
    Data,
    adopt_settings,
    code_versions,
    find_mismatch,
    load_call,
    module_settings,
)

try:
    from distributed import Client, KilledWorker, Security, get_worker
    from distributed.comm import connect
except ImportError:
    raise InputError("A scheduler needs Dask. Install it with: pip install 'enoughdata[cluster]'") from None

_SECONDS_TO_CONNECT = 5.0
_SECONDS_TO_ANSWER = 120
_SECONDS_BETWEEN_COUNTS = 0.5
_SECONDS_FOR_A_FIRST_WORKER = 10
_SECONDS_FOR_A_NEW_WORKER = 60
_EXAMPLE = "such as tcp://HOST:8786, which 'dask scheduler' prints as it starts"
_KEPT = "Fits in the store are kept: the same command continues."
# A fit seeds the global generators and limits the thread pools, so a process runs one at a time.
_ONE_AT_A_TIME = Lock()


class DaskExecutor:
    """An `Executor` for an address, or for a ``Client``, which stays open."""

    # Dask itself retries a call whose worker dies. These are for scattered data, which it cannot make again.
    retries = 3

    def __init__(self, scheduler: Any) -> None:
        self._client = _client_of(scheduler)
        self._owns_client = isinstance(scheduler, str)
        self._address = self._client.scheduler.address
        self._executor = self._client.get_executor(pure=False)
        self._pickler = CallPickler(self._share)
        self._jobs = 0
        self._counted_at = -float("inf")
        self._entry = _entry_point()
        try:
            threads = self._wait_for_workers(_SECONDS_FOR_A_FIRST_WORKER)
        except BaseException:
            self.close()
            raise
        if sum(threads.values()) > len(threads):
            warnings.warn(
                f"A worker process runs one fit at a time, so {len(threads):,} of the cluster's "
                f"{sum(threads.values()):,} threads are used. Start workers with --nworkers N --nthreads 1.",
                stacklevel=2,
            )

    def count_jobs(self) -> int:
        if monotonic() - self._counted_at > _SECONDS_BETWEEN_COUNTS:
            self._jobs = len(self._wait_for_workers(_SECONDS_FOR_A_NEW_WORKER))
            self._counted_at = monotonic()
        return self._jobs

    def submit(self, call: Callable[[], Any]) -> Future[Any]:
        try:
            payload, scattered, code = self._pickler.dump(call)
            # As bytes, since Dask searches other arguments for keys and tasks.
            versions = code_versions(code)
            context = json.dumps([versions, module_settings(versions), ON_COMMAND_LINE.get()]).encode()
            return self._executor.submit(self._entry, context, payload, *scattered)
        except (OSError, CancelledError) as error:
            return failed(CancelledError(error))

    def result(self, future: Future[Any]) -> Any:
        try:
            refusal, result = future.result()
        except KilledWorker as error:
            raise StoppedError(
                "Several workers died during one fit, which usually means that memory ran out. Start the "
                f"workers with a higher --memory-limit. {_KEPT}"
            ) from error
        except CancelledError as error:
            self._pickler.release()
            self._wait_for_workers(_SECONDS_FOR_A_NEW_WORKER)
            raise WorkerLostError(f"The workers that hold the data keep dying. {_KEPT}") from error
        if refusal:
            raise StoppedError(refusal)
        return result

    def finish(self, *, abandon: bool) -> None:
        if abandon and self._client.status == "running":
            self._executor.shutdown(wait=False)
            self._executor = self._client.get_executor(pure=False)
        self._pickler.release_unused()

    def close(self) -> None:
        self._pickler.release()
        if self._owns_client:
            with suppress(OSError):
                self._client.close(timeout=_SECONDS_TO_CONNECT)

    def _share(self, data: Data) -> Any:
        return self._client.scatter([data], broadcast=True, hash=False, timeout=_SECONDS_FOR_A_NEW_WORKER)[0]

    def _wait_for_workers(self, seconds: float) -> dict[str, int]:
        """The number of threads of each worker, once there is one."""
        end = monotonic() + seconds
        while not (threads := self._count_threads()):
            if monotonic() > end:
                raise StoppedError(
                    f"The scheduler at {self._address} has no workers. Start some with: dask worker "
                    f"{self._address} --nworkers N --nthreads 1"
                )
            sleep(_SECONDS_BETWEEN_COUNTS)
        return threads

    def _count_threads(self) -> dict[str, int]:
        with suppress(OSError):
            if self._client.status == "running":
                return self._client.nthreads(callback_timeout=_SECONDS_TO_ANSWER)
        raise StoppedError(f"The connection to the scheduler at {self._address} was lost. {_KEPT}")


def _entry_point() -> Callable[..., tuple[str | None, Any]]:
    """A function that returns why its worker refuses a call, or else None and the call's result.

    Being local, it is pickled by value, and so runs even where enoughdata is missing or is another release.
    """
    python = PYTHON
    ours = own_source()

    def enoughdata(*arguments: Any) -> tuple[str | None, Any]:
        worker = f"The worker at {get_worker().address}"
        remedy = "Install the same Python and enoughdata on every machine, and restart the workers."
        try:
            from enoughdata._running import libraries as _libraries
        except ImportError as error:
            return f"{worker} cannot import enoughdata ({error}). {remedy}", None
        if _libraries.own_source() != ours:
            return f"{worker} has another release of enoughdata than this machine has. {remedy}", None
        if python != _libraries.PYTHON:
            return f"{worker} runs {_libraries.PYTHON}, and this machine runs {python}. {remedy}", None

        return _run(worker, *arguments)

    return enoughdata  # Dask's dashboard shows the name.


def _run(worker: str, context: bytes, payload: bytes, *data: Data) -> tuple[str | None, Any]:
    """In a worker: why it refuses the call, or else None and the call's result."""
    versions, settings, on_command_line = json.loads(context)
    with _ONE_AT_A_TIME:
        mismatch = find_mismatch(versions)
        if mismatch:
            return f"{worker} {mismatch}", None
        ON_COMMAND_LINE.set(on_command_line)
        adopt_settings(settings)
        return None, load_call(payload, data)()


def _client_of(scheduler: Any) -> Client:
    """The user's own client, or a new one for an address."""
    if isinstance(scheduler, Client):
        if scheduler.asynchronous or scheduler.status != "running":
            raise InputError(
                "The Dask client is closed or asynchronous. Give an open, blocking one, or an address."
            )
        return scheduler
    if not isinstance(scheduler, str) or not scheduler.strip():
        raise InputError(f"A scheduler is a Dask Client or an address, {_EXAMPLE}; got {scheduler!r}.")
    address = scheduler.strip()
    try:
        _shake_hands(address)
        return Client(address, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
    except (OSError, MemoryError) as error:  # Another protocol's reply reads as a message of absurd length.
        raise InputError(
            f"No Dask scheduler answers at {address}. Check that it runs and that no firewall is between, and "
            f"give its address (not the dashboard's), {_EXAMPLE}."
        ) from error
    except Exception as error:
        raise InputError(
            f"The scheduler {address!r} cannot be used: {error}. Give an address {_EXAMPLE}."
        ) from error


def _shake_hands(address: str) -> None:
    """Shake hands within the time limit. A client would wait for ever on a port that accepts and says nothing."""
    answer: Future[None] = Future()

    async def attempt() -> None:
        try:
            async with asyncio.timeout(_SECONDS_TO_CONNECT):
                options = Security().get_connection_args("client")
                await (await connect(address, _SECONDS_TO_CONNECT, **options)).close()
            answer.set_result(None)
        except Exception as error:
            answer.set_exception(error)

    # A notebook's thread already has an event loop, and looking up a name cannot be cancelled.
    Thread(target=asyncio.run, args=[attempt()], daemon=True).start()
    answer.result()
