"""Running calls on the workers of a Dask scheduler.

Each call is pinned to an idle worker, where Dask would otherwise place it. That way a worker is sent each
piece of data once, and a budget decides about a call at the moment when it would start.
"""

import json
import warnings
from collections import Counter, deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import CancelledError
from contextlib import suppress
from dataclasses import dataclass, field
from time import monotonic, sleep
from typing import Any
from uuid import uuid4

from distributed import Client, KilledWorker

from enoughdata._errors import InputError
from enoughdata._running._agreement import needs
from enoughdata._running._deadline import Deadline
from enoughdata._running._parcels import Packer, Parcel
from enoughdata._running._remote import entrance
from enoughdata._running._stopped import StoppedError

_SECONDS_FOR_A_FIRST_WORKER, _SECONDS_FOR_A_NEW_WORKER = 10, 60
_SECONDS_BETWEEN_ROLL_CALLS, _SECONDS_BETWEEN_LOOKS, _SECONDS_TO_ANSWER = 0.5, 0.005, 120
_MOST_DEATHS = 3
_KEPT = "Fits in the store are kept: the same command continues."


@dataclass
class _Worker:
    """The data that a worker holds, and its last call, which may be one that a deadline has abandoned."""

    address: str
    data: dict[str, Any] = field(default_factory=dict)
    future: Any = None
    position: int | None = None

    @property
    def idle(self) -> bool:
        return self.position is None and (self.future is None or self.future.done())


class Cluster:
    """The workers of one scheduler, as they come and go."""

    def __init__(self, client: Client) -> None:
        self._client, self._address = client, client.scheduler.address
        self._workers: dict[str, _Worker] = {}
        self._packer, self._enter = Packer(), entrance()
        self._counted_at = 0.0
        waiting = Deadline(_SECONDS_FOR_A_FIRST_WORKER)
        while not (threads := self._count_threads()):
            if not waiting.allows():
                raise InputError(
                    f"The scheduler at {self._address} has no workers. Start some with: dask worker "
                    f"{self._address} --nworkers N --nthreads 1"
                )
            sleep(_SECONDS_BETWEEN_ROLL_CALLS)
        if sum(threads.values()) > len(threads):
            warnings.warn(
                f"A worker process runs one fit at a time, so {len(threads):,} of the cluster's "
                f"{sum(threads.values()):,} threads are used. Start workers with --nworkers N --nthreads 1.",
                stacklevel=2,
            )
        self._roll_call()

    @property
    def size(self) -> int:
        """The number of calls that can run at once."""
        return max(len(self._workers), 1)

    def run(
        self, calls: Sequence[Callable[[], Any]], wanted: Callable[[int], bool], deadline: Deadline
    ) -> Generator[tuple[int, Any], None, None]:
        """Each call's position and result as it ends. A call whose worker dies goes to another."""
        waiting, run, staffed_at = deque(range(len(calls))), uuid4().hex, monotonic()
        deaths: Counter[int] = Counter()
        ended: dict[int, Any] = {}
        try:
            while ended or (deadline.allows() and (waiting or self._busy())):
                lost = self._roll_call()
                for worker in [worker for worker in self._workers.values() if worker.idle]:
                    while waiting and not wanted(waiting[0]):
                        waiting.popleft()
                    if waiting:
                        lost += self._start(worker, run, waiting[0], calls[waiting.popleft()])
                yield from ended.items()
                ended, failed = self._collect()
                for position in lost + failed:
                    waiting.appendleft(position)
                    deaths[position] += 1
                staffed_at = monotonic() if self._workers else staffed_at
                self._check(max(deaths.values(), default=0), monotonic() - staffed_at)
                if lost or failed:  # Its neighbours may be dying too: let the scheduler find out.
                    sleep(_SECONDS_BETWEEN_ROLL_CALLS)
                elif not ended:
                    sleep(_SECONDS_BETWEEN_LOOKS)
        finally:
            kept = self._packer.keep_recent()
            for worker in self._workers.values():
                worker.position = None
                worker.data = {name: future for name, future in worker.data.items() if name in kept}

    def release(self) -> None:
        """Let the cluster forget this run's data and calls."""
        self._workers.clear()

    def _busy(self) -> list[_Worker]:
        return [worker for worker in self._workers.values() if worker.position is not None]

    def _count_threads(self) -> dict[str, int]:
        with suppress(OSError):
            if self._client.status == "running":
                return self._client.nthreads(callback_timeout=_SECONDS_TO_ANSWER)
        raise StoppedError(f"The connection to the scheduler at {self._address} was lost. {_KEPT}")

    def _roll_call(self) -> list[int]:
        """Now and then, see who has come and gone. Return the calls that went with them."""
        if monotonic() - self._counted_at < _SECONDS_BETWEEN_ROLL_CALLS and self._client.status == "running":
            return []
        present, self._counted_at = self._count_threads(), monotonic()
        gone = [worker for worker in self._busy() if worker.address not in present]
        self._workers = {address: self._workers.get(address) or _Worker(address) for address in present}
        return [position for worker in gone for position in self._dismiss(worker)]

    def _dismiss(self, worker: _Worker) -> list[int]:
        """Forget a worker and what it held. If it is still there, the next roll call finds it anew."""
        self._workers.pop(worker.address, None)
        return [] if worker.position is None else [worker.position]

    def _start(self, worker: _Worker, run: str, position: int, call: Callable[[], Any]) -> list[int]:
        """Send the call, and the data that the worker lacks. Return its position if that fails."""
        parcel, worker.position = self._packer.pack(call), position
        try:
            self._supply(worker, parcel.parts)
            worker.future = self._client.submit(
                self._enter,
                json.dumps(needs(parcel.code)).encode(),
                run,
                parcel.pickled.tobytes(),
                *(worker.data[part.name] for part in parcel.parts),
                key=f"enoughdata-{uuid4().hex}",
                workers=[worker.address],
            )
        except (OSError, CancelledError):
            return self._dismiss(worker)
        return []

    def _supply(self, worker: _Worker, data: list[Parcel]) -> None:
        if new := [part for part in data if part.name not in worker.data]:
            sent = [part.as_data() for part in new]
            futures = self._client.scatter(sent, workers=[worker.address], hash=False, timeout=1)
            worker.data |= {part.name: future for part, future in zip(new, futures, strict=True)}

    def _collect(self) -> tuple[dict[int, Any], list[int]]:
        """The results of the calls that have ended, and the calls that were lost."""
        results, lost = {}, []
        for worker in self._busy():
            if not worker.future.done():
                continue
            try:
                objection, result = worker.future.result(timeout=_SECONDS_TO_ANSWER)
            except (KilledWorker, CancelledError, OSError) as error:
                if isinstance(error, OSError) and worker.future.status == "error":  # The call's own.
                    raise
                lost += self._dismiss(worker)
                continue
            if objection:
                raise StoppedError(f"The worker at {worker.address} {objection}")
            assert worker.position is not None
            results[worker.position], worker.position, worker.future = result, None, None
        return results, lost

    def _check(self, deaths: int, seconds_without_workers: float) -> None:
        if deaths >= _MOST_DEATHS:
            raise StoppedError(
                f"{deaths} workers died during one fit, which usually means that memory ran out. Start the "
                f"workers with a higher --memory-limit. {_KEPT}"
            )
        if seconds_without_workers > _SECONDS_FOR_A_NEW_WORKER:
            raise StoppedError(
                f"The scheduler at {self._address} has lost all its workers. Start others. {_KEPT}"
            )
