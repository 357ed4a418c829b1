"""The one way to run slow work: here, in local workers or on a cluster, with a store and a time budget."""

import hashlib
import json
import sys
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, suppress
from copy import copy
from dataclasses import replace
from functools import cache, partial
from os import PathLike
from time import perf_counter
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np
from joblib import effective_n_jobs

from enoughdata._errors import InputError
from enoughdata._files import plain
from enoughdata._running.budget import Deadline, Job, Schedule, largest_that_fits
from enoughdata._running.cleanup import remove_stale_folders
from enoughdata._running.executor import Executor, ThreadExecutor, feed_workers, is_gpu, on_one_thread
from enoughdata._running.fingerprint import UnprovableError, fingerprint
from enoughdata._running.libraries import environment
from enoughdata._running.local import LocalExecutor, stop_idle_workers
from enoughdata._running.progress import WholeRun, counting
from enoughdata._running.store import Store

Arrays = dict[str, Any]
Json = dict[str, Any]
Result = TypeVar("Result")

_SECONDS_FOR_A_STAGE = 1.0  # With less time left, no stage begins.
# One job runs and the next waits beside it. Any more would be chosen too long before they start.
_JOBS_PER_WORKER = 2


class Stored(NamedTuple):
    """The arrays of each key, in the order of the calls, and how many of them came from the store."""

    found: dict[str, Arrays]
    reused: int


class Runner:
    """Runs calls, keeps their results in the store, and watches the time. Use it in a ``with`` block.

    Parameters
    ----------
    store
        A file or folder for finished work.
    cache_key, reuse
        The user's name for this version of their code, and whether they vouch that stored results still hold.
    n_jobs, scheduler
        The number of local workers, or else a Dask client or address.
    threads
        Whether local workers are threads, which is enough for calls that only wait for another program.
    device
        The one that the user chose, if any, for whoever builds models and encoders.
    budget, reserve
        The seconds that the user allows, and how many of those are spent already or are kept for writing the report.
    progress
        Whether to show progress. By default, only in a terminal.
    """

    def __init__(
        self,
        *,
        store: str | PathLike[str] | None = None,
        cache_key: str | None = None,
        reuse: bool | None = None,
        n_jobs: int | None = -1,
        scheduler: Any = None,
        threads: bool = False,
        device: str | None = None,
        budget: float | None = None,
        reserve: float = 0.0,
        progress: bool | None = None,
    ) -> None:
        self._deadline = Deadline(budget, reserve)
        if n_jobs == 0 or not isinstance(n_jobs, int | np.integer | None):
            raise InputError(
                f"The number of jobs is a whole number from 1 up, or -1 for all cores; got {n_jobs}."
            )
        self.cache_key = cache_key
        self.reuse = reuse
        self.device = device
        self.progress = progress
        self.jobs: int = effective_n_jobs(n_jobs)
        self.progress_bar: WholeRun | None = None  # The one bar of a run that has several stages.
        self.checked: dict[str, Any] = {}  # What the check of its stored fits found, by model.
        self.reused: Counter[str] = Counter()  # How many results came from the store, by label.
        self._scheduler = scheduler
        self._threads = threads
        self._executor: Executor | None = None
        self._exits = ExitStack()
        # Copies of the runner share this function, and so share one open store.
        self._open_store = cache(lambda: None if store is None else self._exits.enter_context(Store(store)))

    def __enter__(self) -> Self:
        remove_stale_folders()
        if self._scheduler is not None:
            from enoughdata._running.cluster import DaskExecutor

            self._executor = self._exits.enter_context(closing(DaskExecutor(self._scheduler)))
            self.jobs = self._executor.count_jobs()
        elif self._threads:
            self._executor = self._exits.enter_context(closing(ThreadExecutor(self.jobs)))
        elif self.jobs > 1:
            self._executor = self._exits.enter_context(closing(LocalExecutor(self.jobs)))
        return self

    def __exit__(self, *exception: object) -> None:
        self._exits.close()

    # Running

    def execute(
        self, jobs: Sequence[Job], finished: Callable[[Any, Any], None], *, device: str | None = None
    ) -> None:
        """Run each job on one thread, and give ``finished`` its tag and its result as it ends.

        ``device`` is the one that the jobs ask for, if they use one. Under a budget, a job is left out if it is
        expected to end too late, and is abandoned if it does so in another process.
        """
        schedule = Schedule([replace(job, call=partial(_timed, job.call)) for job in jobs], self._deadline)

        def deliver(job: Job, timed: tuple[Any, float]) -> None:
            result, seconds = timed
            schedule.record(job, seconds)
            finished(job.tag, result)

        here = self._in_this_process(device)
        if self.has_budget:
            here.without_budget()._feed(schedule.next_urgent, deliver, device)
        if self._is_too_late_for_workers():
            here._feed(partial(schedule.next_in_time, only_foreseen=True), deliver, device)
        if self._executor_for(device) is None:
            self._feed(schedule.next_in_time, deliver, device)
            return

        def next_bundle() -> Job | None:
            bundle = schedule.next_bundle(self.jobs)
            return Job(partial(_in_turn, [job.call for job in bundle]), bundle) if bundle else None

        def deliver_each(bundle: Job, results: list[tuple[Any, float]]) -> None:
            for job, timed in zip(bundle.tag, results, strict=True):
                deliver(job, timed)

        self._feed(next_bundle, deliver_each, device)

    def execute_adaptively(
        self, next_job: Callable[[], Job | None], finished: Callable[[Any, Any], None]
    ) -> None:
        """As `execute`, for jobs that depend on earlier results: ``next_job`` is asked whenever a worker is free.

        A job that has begun is never abandoned, and in this process it may use every thread.
        """
        self.without_budget()._feed(next_job, lambda job, result: finished(job.tag, result), None, 1)

    def call(self, call: Callable[[], Result], *, device: str | None = None) -> Result:
        """The result of one call, however late it is. It runs in this process, unless it needs a cluster's GPU."""
        results = []
        runner = self._in_this_process(device).without_budget()
        runner.execute([Job(call)], lambda _, result: results.append(result), device=device)
        return results[0]

    def aside(self, call: Callable[[], Result]) -> Callable[[], Result]:
        """A function that gives the call's result. Without a budget, a local worker begins the call at once."""
        if not self._has_workers_to_spare:
            return call
        assert isinstance(self._executor, LocalExecutor)
        try:
            future = self._executor.submit_aside(call)
        except InputError:  # What cannot be sent is done here.
            return call
        return lambda: call() if future.exception() else future.result()

    @property
    def _has_workers_to_spare(self) -> bool:
        return isinstance(self._executor, LocalExecutor) and not self.has_budget

    def jobs_on(self, device: str | None) -> int:
        """How many calls that ask for ``device`` run at once."""
        executor = self._executor_for(device)
        return executor.count_jobs() if executor else 1

    def stop_workers(self) -> None:
        """End the local workers. The next call starts new ones."""
        if isinstance(self._executor, LocalExecutor):
            stop_idle_workers()

    # Running with the store

    @property
    def store(self) -> Store | None:
        """The store, which is opened or created when it is first asked for."""
        return self._open_store()

    def key(self, name: str, depends_on: list[Any]) -> str | None:
        """Where a result belongs in the store, or None if it cannot be kept."""
        if self.store is not None:
            with suppress(UnprovableError):
                return f"{name} {fingerprint([environment(), *depends_on])}"
        return None

    def run(
        self,
        calls: Mapping[str, Callable[[], Arrays]],
        *,
        label: str,
        device: str | None = None,
        keep: bool = True,
    ) -> Stored:
        """Recall each key, or else `execute` its call and store its arrays as soon as it ends.

        Without ``keep``, the store is not used. A budget may leave out calls, but never all of them.
        """
        store = self.store if keep else None
        found: dict[str, Arrays] = {}
        missing = []
        for key, call in calls.items():
            arrays = store.get(key) if store else None
            if arrays is None:
                missing.append(Job(call, key))
            else:
                found[key] = arrays
        reused = len(found)
        self.reused[label] += reused

        def finished(key: str, arrays: Arrays) -> None:
            found[key] = {name: np.asarray(values) for name, values in arrays.items()}
            if store:
                store.put(key, found[key])
            advance(1)

        if missing:
            runner = self
            if len(missing) == 1 and self._scheduler is None:
                runner = self._in_this_process(device)
            with self.counting(label, len(missing)) as advance:
                runner.execute(missing, finished, device=device)
                if not found:
                    finished(missing[0].tag, self.call(missing[0].call, device=device))
        return Stored({key: found[key] for key in calls if key in found}, reused)

    def remembered(self, name: str, depends_on: list[Any], compute: Callable[[], Json]) -> Json:
        """A result in JSON's types, from the store or else computed here. One that is ``cut_short`` is not kept."""
        return self._remembered(self.key(name, depends_on), compute)

    def begin(
        self, name: str, depends_on: list[Any], prepare: Callable[[], Callable[[], Json]], label: str
    ) -> Callable[[], Json]:
        """As `remembered` and `aside` together, for the call that ``prepare`` makes."""
        key = self.key(name, depends_on)
        finish = None
        if self._has_workers_to_spare and self._recalled(key) is None:
            with suppress(InputError):  # It will come again.
                finish = self.aside(prepare())

        def compute() -> Json:
            with self.counting(label, 1) as advance:
                result = finish() if finish else prepare()()
                advance(1)
            return result

        return partial(self._remembered, key, compute)

    # Time

    @property
    def has_budget(self) -> bool:
        """Whether the time is limited."""
        return self._deadline.is_set

    @property
    def seconds_left(self) -> float:
        """What is left of the budget. It is infinite without one."""
        return self._deadline.remaining

    @property
    def out_of_time(self) -> bool:
        """Whether it is too late to begin another stage."""
        return not self.has_time_for(_SECONDS_FOR_A_STAGE)

    def has_time_for(self, seconds: float) -> bool:
        """Whether work of this length would end in time."""
        return self._deadline.allows(seconds)

    def within(self, share: float) -> Self:
        """The same runner, with this share of the time that is left."""
        runner = copy(self)
        runner._deadline = Deadline(share * self.seconds_left)
        return runner

    def without_budget(self) -> Self:
        """The same runner, for work that must be done however late it is."""
        runner = copy(self)
        runner._deadline = Deadline()
        return runner

    def how_many_fit(self, most: int, seconds_each: float) -> int:
        """How many calls of a known length the workers can do in time, up to ``most``."""
        if not seconds_each:
            return most
        return int(min(most, self.seconds_left * self.jobs / seconds_each))

    def as_much_as_fits(self, work: Callable[[int], Result], most: int, trial: int) -> Callable[[], Result]:
        """A call that gives ``work(most)``. Under a budget, ``work(trial)`` first shows what size there is time for."""
        if not self.has_budget:
            return partial(work, most)
        return partial(largest_that_fits, work, most, trial, self._deadline)

    # Progress

    def counting(self, label: str, total: int) -> AbstractContextManager[Callable[[int], None]]:
        """Show the progress of some steps, as part of the whole run's if it has one."""
        if self.progress_bar:
            return self.progress_bar.counting(label, total)
        return counting(label, total, show=self.progress)

    def say(self, text: str) -> None:
        """Tell whoever is waiting something that cannot wait for the report."""
        if self.progress_bar:
            self.progress_bar.say(text)
        elif self.progress:
            print(text, file=sys.stderr, flush=True)

    def silent(self) -> Self:
        """The same runner, showing no progress."""
        runner = copy(self)
        runner.progress = False
        runner.progress_bar = None
        return runner

    def _feed(
        self,
        next_job: Callable[[], Job | None],
        finished: Callable[[Job, Any], None],
        device: str | None,
        jobs_per_worker: int = _JOBS_PER_WORKER,
    ) -> None:
        """Run jobs until there is no next one: in the workers if there are any, and else here."""
        executor = self._executor_for(device)
        if executor:
            feed_workers(executor, next_job, finished, self._deadline, jobs_per_worker)
            return
        while job := next_job():
            finished(job, job.call())

    def _executor_for(self, device: str | None) -> Executor | None:
        """Local workers would fight over this machine's GPU. A cluster's workers each find their own."""
        if isinstance(self._executor, LocalExecutor) and is_gpu(device):
            return None
        return self._executor

    def _in_this_process(self, device: str | None) -> Self:
        """The same runner without its workers, unless the calls ask for a ``device`` and there is a cluster."""
        runner = copy(self)
        if self._scheduler is None or device in (None, "cpu"):
            runner._executor = None
        return runner

    def _is_too_late_for_workers(self) -> bool:
        """Whether so little time is left that starting local workers would cost more than they could do."""
        if not self.has_budget or not isinstance(self._executor, LocalExecutor):
            return False
        return not self._executor.worth_starting(self.seconds_left)

    def _remembered(self, key: str | None, compute: Callable[[], Json]) -> Json:
        result = self._recalled(key)
        if result is None:
            result = plain(compute())
            if self.store and key and not result.get("cut_short"):
                self.store.put(key, {"json": json.dumps(result)})
        return result

    def _recalled(self, key: str | None) -> Json | None:
        if self.store is None or key is None:
            return None
        entry = self.store.get(key)
        return json.loads(entry["json"].item()) if entry else None


def _in_turn(calls: Sequence[Callable[[], Any]]) -> list[Any]:
    return [call() for call in calls]


def _timed(call: Callable[[], Any]) -> tuple[Any, float]:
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
    """By key, what is made of each item that there is time for. ``call_for`` takes some items' positions.

    Items are made and stored in chunks of ``together``, but found again one by one, through the entry ``index_key``.
    So adding items to a data set, removing them or renaming them repeats no work.
    """
    store = runner.store if index_key else None
    wanted = set(keys)
    found: dict[bytes, Arrays] = {}
    chunk_of: dict[bytes, str] = {}

    def gather(chunk: Arrays) -> None:
        for place, key in enumerate(chunk["keys"].tolist()):
            if key in wanted:
                found[key] = {name: values[place] for name, values in chunk.items() if name != "keys"}

    if store and index_key:
        if index := store.get(index_key):
            chunk_of = dict(zip(index["items"].tolist(), index["chunks"].tolist(), strict=True))
        for name in {chunk_of[key] for key in keys if key in chunk_of}:
            if chunk := store.get(f"{index_key} {name}"):
                gather(chunk)

    missing = list({key: row for row, key in enumerate(keys) if key not in found}.items())
    if not missing:
        return found
    calls = {}
    for start in range(0, len(missing), together):
        chunk_keys, rows = zip(*missing[start : start + together], strict=True)
        name = hashlib.sha256(b"".join(chunk_keys)).hexdigest()[:24]
        chunk_of |= dict.fromkeys(chunk_keys, name)
        calls[f"{index_key} {name}"] = partial(_with_keys, call_for(rows), chunk_keys)
    if store and index_key:  # Written first, so that a killed run's finished chunks are found.
        store.put(index_key, {"items": np.array(list(chunk_of)), "chunks": np.array(list(chunk_of.values()))})
    for chunk in runner.run(calls, label=label, device=device, keep=store is not None).found.values():
        gather(chunk)
    return found


def _with_keys(call: Callable[[], Arrays], keys: tuple[bytes, ...]) -> Arrays:
    return call() | {"keys": np.array(keys)}
