"""Running calls in worker processes on this machine."""

import multiprocessing
import os
import signal
import threading
import warnings
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from time import sleep
from typing import Any

import numpy as np
from joblib import Parallel, delayed

from enoughdata._errors import InputError
from enoughdata.curves._deadline import Deadline
from enoughdata.curves._parcels import Packer, unpack

# A worker keeps data whose pickle is this long between the calls of one run. Large arrays are mapped anyway.
_WORTH_KEEPING = 1_000_000
_kept: dict[str, dict[str, Any]] = {}


def in_processes(
    calls: Sequence[Callable[[], Any]], wanted: Callable[[int], bool], jobs: int, deadline: Deadline
) -> Generator[tuple[int, Any], None, None]:
    """Each call's position and result as it ends. After one death of a worker, new workers carry on."""
    left = dict(enumerate(calls))
    for _ in range(2):
        try:
            yield from _attempt(left, wanted, jobs, deadline)
        except BrokenExecutor as error:
            death = error
        else:
            return
    raise InputError(
        "A worker process died twice, which usually means that memory ran out. Run again with fewer jobs "
        "(n_jobs=1, or --jobs 1); fits in the store are kept."
    ) from death


def _attempt(
    left: dict[int, Callable[[], Any]], wanted: Callable[[int], bool], jobs: int, deadline: Deadline
) -> Iterator[tuple[int, Any]]:
    packer, run = Packer(), os.urandom(8).hex()

    def packed() -> Iterator[object]:
        for position, call in list(left.items()):
            if wanted(position):
                parcel = packer.pack(call)
                data = [(part.name, part.pickled, part.parts) for part in parcel.parts]
                yield delayed(_run)(run, position, parcel.pickled, data)

    parallel = Parallel(
        jobs,
        return_as="generator_unordered",
        batch_size=1,
        timeout=deadline.remaining,
        mmap_mode="c",  # A model may write to its inputs, as it may with one job.
        initializer=_follow,
        initargs=(os.getpid(),),
    )
    results = parallel(packed())
    try:
        for position, result in results:
            del left[position]
            yield position, result
            # joblib limits each wait for a result, and reads the limit anew every time.
            parallel.timeout = deadline.remaining
    except (TimeoutError, multiprocessing.TimeoutError):
        if deadline.remaining is None:
            raise
    finally:
        with warnings.catch_warnings(action="ignore"):  # joblib warns of the tasks that it cancels.
            results.close()


def _follow(parent: int) -> None:
    """Leave Ctrl-C to the parent, and end when it does, however it does."""

    def watch() -> None:
        while os.getppid() == parent:
            sleep(0.2)
        os._exit(1)

    if os.getpid() != parent:
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        threading.Thread(target=watch, daemon=True).start()


def _run(run: str, position: int, pickled: np.ndarray, data: list[Any]) -> tuple[int, Any]:
    if run not in _kept:
        _kept.clear()
    kept, parts = _kept.setdefault(run, {}), []
    for name, its_pickle, arrays in data:
        parts.append(kept[name] if name in kept else unpack(its_pickle, arrays))
        if len(its_pickle) >= _WORTH_KEEPING:
            kept[name] = parts[-1]
    return position, unpack(pickled, parts)()
