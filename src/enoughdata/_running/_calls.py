"""Slow work other than fits: keyed calls, recalled from the store or run by the workers and stored."""

from collections.abc import Callable, Mapping
from functools import partial
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np

from enoughdata._progress import counting
from enoughdata._running._deadline import Deadline
from enoughdata._running._store import Store
from enoughdata._running._workers import HERE, count_jobs, run_calls, too_late_for_workers
from enoughdata.curves._fitting import on_one_thread

Arrays = dict[str, Any]


class Stored(NamedTuple):
    """The arrays of each key, in the order of the calls, and how many of them came from the store."""

    found: dict[str, Arrays]
    reused: int


def run_stored(
    calls: Mapping[str, Callable[[], Arrays]],
    store: Store | None,
    *,
    n_jobs: int | None = -1,
    deadline: Deadline | None = None,
    label: str = "Working",
    progress: bool | None = None,
) -> Stored:
    """Recall each key, or else run its call on one thread and store the arrays as soon as it ends.

    A deadline leaves out the calls that do not end in time, but never all of them. Data that is the same
    object in several calls goes to a worker once.
    """
    jobs = count_jobs(n_jobs)
    found = {key: arrays for key in calls if store and (arrays := store.get(key)) is not None}
    reused, missing, taken = len(found), [key for key in calls if key not in found], []

    def run(keys: list[str], jobs: int, deadline: Deadline | None) -> None:
        def finished(position: int, result: tuple[Arrays, float]) -> None:
            found[keys[position]] = {name: np.asarray(values) for name, values in result[0].items()}
            if store:
                store.put(keys[position], found[keys[position]])
            taken.append(result[1])
            advance(1)

        timed = [partial(_timed, calls[key]) for key in keys]
        jobs = jobs if len(keys) > 1 else 1
        run_calls(timed, finished, jobs=jobs, deadline=deadline, seconds=lambda _: min(taken, default=0.0))

    if missing:
        with counting(label, len(missing), show=progress) as advance:
            run(missing, HERE if deadline and too_late_for_workers(jobs, deadline) else jobs, deadline)
            if not found:
                run(missing[:1], HERE, None)
    return Stored({key: found[key] for key in calls if key in found}, reused)


def _timed(call: Callable[[], Arrays]) -> tuple[Arrays, float]:
    start = perf_counter()
    with on_one_thread():
        return call(), perf_counter() - start
