"""The one way to run slow work: here, in local workers or on a cluster, with a store and a deadline."""

import hashlib
import json
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, suppress
from copy import copy
from functools import cache, partial
from os import PathLike
from time import perf_counter
from typing import Any, NamedTuple, Self

import numpy as np
from joblib import effective_n_jobs

from enoughdata._errors import InputError
from enoughdata._files import plain
from enoughdata._running.cleanup import remove_stale_folders
from enoughdata._running.executor import Deadline, Executor, as_completed, is_gpu, on_one_thread
from enoughdata._running.fingerprint import UnprovableError, fingerprint
from enoughdata._running.libraries import environment
from enoughdata._running.local import LocalExecutor, stop_idle_workers
from enoughdata._running.progress import WholeRun, counting
from enoughdata._running.store import Store

Arrays = dict[str, Any]
_FEWEST_SECONDS = 1.0


class Stored(NamedTuple):
    """The arrays of each key, in the order of the calls, and how many of them came from the store."""

    found: dict[str, Arrays]
    reused: int


class Runner:
    """Takes calls, returns their results, and consults the store. Use it in a ``with`` block.

    ``device`` is the one that the user chose, if any, for whoever builds models and encoders. With ``reuse``, the
    user vouches that stored results are still right.
    """

    def __init__(
        self,
        *,
        store: str | PathLike[str] | None = None,
        cache_key: str | None = None,
        reuse: bool = False,
        n_jobs: int | None = -1,
        scheduler: Any = None,
        device: str | None = None,
        deadline: Deadline | None = None,
        progress: bool | None = None,
    ) -> None:
        if n_jobs == 0 or not isinstance(n_jobs, int | np.integer | None):
            raise InputError(
                f"The number of jobs is a whole number from 1 up, or -1 for all cores; got {n_jobs}."
            )
        self.cache_key, self.device, self.progress = cache_key, device, progress
        self.reuse = reuse
        self.checked: dict[str, Any] = {}  # What the check of its stored fits found, by model.
        self.deadline = deadline or Deadline(None)
        self.jobs: int = effective_n_jobs(n_jobs)
        self._executor: Executor | None = None
        self.whole: WholeRun | None = None
        self.reused: Counter[str] = Counter()  # How many results came from the store, by label.
        self._scheduler, self._exits = scheduler, ExitStack()
        self._open_store = cache(lambda: None if store is None else self._exits.enter_context(Store(store)))

    def __enter__(self) -> Self:
        remove_stale_folders()
        if self._scheduler is not None:
            from enoughdata._running.cluster import DaskExecutor

            self._executor = self._exits.enter_context(closing(DaskExecutor(self._scheduler)))
            self.jobs = self._executor.count_jobs()
        elif self.jobs > 1:
            self._executor = self._exits.enter_context(closing(LocalExecutor(self.jobs)))
        return self

    def __exit__(self, *exception: object) -> None:
        self._exits.close()

    @property
    def store(self) -> Store | None:
        """The store, which is opened or created when it is first asked for."""
        return self._open_store()

    @property
    def out_of_time(self) -> bool:
        """Whether it is too late to begin another stage."""
        return not self.deadline.allows(_FEWEST_SECONDS)

    def within(self, share: float) -> "Runner":
        """The same runner, with this share of the time that is left."""
        return self._until(self.deadline.part(share))

    def without_deadline(self) -> "Runner":
        """The same runner, for work that must be done however late it is."""
        return self._until(Deadline(None))

    def _until(self, deadline: Deadline) -> "Runner":
        runner = copy(self)
        runner.deadline = deadline
        return runner

    def in_this_process(self, device: str | None) -> "Runner":
        """The same runner without its workers, unless the calls ask for a ``device`` and there is a cluster."""
        runner = copy(self)
        if self._scheduler is None or device in (None, "cpu"):
            runner._executor, runner.jobs = None, 1
        return runner

    def jobs_on(self, device: str | None) -> int:
        """How many calls that ask for ``device`` run at once."""
        return self.jobs if self._executor_for(device) else 1

    def _executor_for(self, device: str | None) -> Executor | None:
        """Local workers would fight over this machine's GPU. A cluster's workers each find their own."""
        return None if isinstance(self._executor, LocalExecutor) and is_gpu(device) else self._executor

    @property
    def too_late_for_workers(self) -> bool:
        """Whether so little time is left that starting local workers would cost more than they could do."""
        executor, left = self._executor, self.deadline.remaining
        return isinstance(executor, LocalExecutor) and left is not None and not executor.worth_starting(left)

    def stop_workers(self) -> None:
        """End the local workers. The next call starts new ones."""
        if isinstance(self._executor, LocalExecutor):
            stop_idle_workers()

    def counting(self, label: str, total: int) -> AbstractContextManager[Callable[[int], None]]:
        """Show the progress of some steps, as part of the whole run's if it has one."""
        return self.whole.counting(label, total) if self.whole else counting(label, total, show=self.progress)

    def say(self, line: str) -> None:
        """Tell whoever is waiting something that cannot wait for the report."""
        if self.whole:
            self.whole.say(line)

    def key(self, name: str, depends_on: list[Any]) -> str | None:
        """Where a result belongs in the store, or None if it cannot be kept."""
        if self.store is not None:
            with suppress(UnprovableError):
                return f"{name} {fingerprint([environment(), *depends_on])}"
        return None

    def remembered(
        self, name: str, depends_on: list[Any], compute: Callable[[], dict[str, Any]]
    ) -> dict[str, Any]:
        """A result in JSON's types, from the store if it is there. One that is ``cut_short`` is not kept."""
        return self._remembered(self.key(name, depends_on), compute)

    def _remembered(self, key: str | None, compute: Callable[[], dict[str, Any]]) -> dict[str, Any]:
        if self.store and key and (entry := self.store.get(key)):
            return json.loads(entry["json"].item())
        result = plain(compute())
        if self.store and key and not result.get("cut_short"):
            self.store.put(key, {"json": json.dumps(result)})
        return result

    def begin(
        self,
        name: str,
        depends_on: list[Any],
        prepare: Callable[[], Callable[[], dict[str, Any]]],
        label: str,
    ) -> Callable[[], dict[str, Any]]:
        """As `remembered`, for the call that ``prepare`` makes, and the result is asked for later.

        Meanwhile a local worker does the call, in time that it would spend waiting for this process.
        """
        key, executor, future = self.key(name, depends_on), self._executor, None
        is_stored = self.store and key and self.store.get(key)
        if isinstance(executor, LocalExecutor) and self.deadline.remaining is None and not is_stored:
            with suppress(InputError):  # What cannot be sent is done here.
                future = executor.submit_aside(prepare())

        def compute() -> dict[str, Any]:
            with self.counting(label, 1) as advance:
                result = future.result() if future and not future.exception() else prepare()()
                advance(1)
            return result

        return partial(self._remembered, key, compute)

    def run(
        self,
        calls: Mapping[str, Callable[[], Arrays]],
        *,
        label: str,
        device: str | None = None,
        keep: bool = True,
    ) -> Stored:
        """Recall each key, or else run its call on one thread and store its arrays as soon as it ends.

        ``device`` is the one that the calls ask for, if they use one. Without ``keep``, the store is not used.
        A deadline leaves out the calls that do not end in time, but never all of them.
        """
        store = self.store if keep else None
        found = {key: arrays for key in calls if store and (arrays := store.get(key)) is not None}
        reused, missing, taken = len(found), [key for key in calls if key not in found], []
        self.reused[label] += reused

        def finished(position: int, result: tuple[Arrays, float]) -> None:
            key, (arrays, seconds) = missing[position], result
            found[key] = {name: np.asarray(values) for name, values in arrays.items()}
            if store:
                store.put(key, found[key])
            taken.append(seconds)
            advance(1)

        if missing:
            timed = [partial(_timed, calls[key]) for key in missing]
            alone = (len(missing) == 1 and self._scheduler is None) or self.too_late_for_workers
            with self.counting(label, len(missing)) as advance:
                runner = self.in_this_process(device) if alone else self
                runner.execute(timed, finished, device=device, seconds=lambda _: min(taken, default=0.0))
                if not found:
                    finished(0, self.call(timed[0], device=device))
        return Stored({key: found[key] for key in calls if key in found}, reused)

    def call(self, call: Callable[[], Any], *, device: str | None = None) -> Any:
        """The result of one call, however late it is: on one thread, where its ``device`` is, and not stored."""
        results = []
        runner = self.in_this_process(device).without_deadline()
        runner.execute([partial(_timed, call)], lambda _, timed: results.append(timed[0]), device=device)
        return results[0]

    def execute(
        self,
        calls: Sequence[Callable[[], Any]],
        finished: Callable[[int, Any], None],
        *,
        device: str | None = None,
        seconds: Callable[[int], float] = lambda position: 0.0,
    ) -> None:
        """Start the calls in order, without the store, and give ``finished`` each position and result as it ends.

        A call is left out if its expected ``seconds`` would pass the deadline, and is abandoned if it does pass
        it in another process.
        """

        def wanted(position: int) -> bool:
            return self.deadline.allows(seconds(position))

        if executor := self._executor_for(device):
            results = as_completed(executor, calls, wanted, self.deadline)
        else:
            results = ((position, call()) for position, call in enumerate(calls) if wanted(position))
        with closing(results):
            for position, result in results:
                finished(position, result)


def _timed(call: Callable[[], Arrays]) -> tuple[Arrays, float]:
    start = perf_counter()
    with on_one_thread():
        return call(), perf_counter() - start


def for_each_item(
    keys: Sequence[bytes],
    call_for: Callable[[tuple[int, ...]], Callable[[], Arrays]],
    index_key: str | None,
    runner: Runner,
    *,
    together: int,
    label: str,
    device: str | None = None,
) -> dict[bytes, Arrays]:
    """By key, what is made of each item that is done by the deadline. ``call_for`` takes some items' positions.

    Items are made and stored ``together`` at a time, but found again one by one, through the entry ``index_key``.
    So adding items to a data set, removing them or renaming them repeats no work.
    """
    store = runner.store if index_key else None
    listed = store and index_key and store.get(index_key)
    index = dict(zip(listed["items"].tolist(), listed["chunks"].tolist(), strict=True)) if listed else {}
    found, wanted = {}, set(keys)

    def gather(chunk: Arrays | None) -> None:
        for place, key in enumerate([] if chunk is None else chunk["keys"].tolist()):
            if chunk is not None and key in wanted:
                found[key] = {name: values[place] for name, values in chunk.items() if name != "keys"}

    for name in {index[key] for key in keys if key in index}:
        gather(store.get(f"{index_key} {name}") if store else None)
    missing = list({key: row for row, key in enumerate(keys) if key not in found}.items())
    calls = {}
    for start in range(0, len(missing), together):
        chunk_keys, rows = zip(*missing[start : start + together], strict=True)
        name = hashlib.sha256(b"".join(chunk_keys)).hexdigest()[:24]
        index |= dict.fromkeys(chunk_keys, name)
        calls[f"{index_key} {name}"] = partial(_with_keys, call_for(rows), chunk_keys)
    if calls:
        if store and index_key:  # Written first, so that a killed run's finished chunks are found.
            store.put(index_key, {"items": np.array(list(index)), "chunks": np.array(list(index.values()))})
        for chunk in runner.run(calls, label=label, device=device, keep=store is not None).found.values():
            gather(chunk)
    return found


def _with_keys(call: Callable[[], Arrays], keys: tuple[bytes, ...]) -> Arrays:
    return call() | {"keys": np.array(keys)}
