"""Running calls in worker processes on this machine."""

import multiprocessing
import os
import warnings
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from pickle import PicklingError
from typing import Any
from uuid import uuid4

import numpy as np
from joblib import Parallel, delayed

from enoughdata.curves._deadline import Deadline
from enoughdata.curves._leftovers import follow, scratch_folder
from enoughdata.curves._parcels import Data, Packer, unpack_call
from enoughdata.curves._stopped import StoppedError

_NO_ROOM = (
    "The data that the workers share cannot be written to the temporary folder. Free some space there, name "
    "another in TMPDIR, or use one job (n_jobs=1, or --jobs 1); fits in the store are kept."
)


def in_processes(
    calls: Sequence[Callable[[], Any]], wanted: Callable[[int], bool], jobs: int, deadline: Deadline
) -> Generator[tuple[int, Any], None, None]:
    """Each call's position and result as it ends. After one death of a worker, new workers carry on."""
    left = dict(enumerate(calls))
    try:
        scratch_folder(os.getpid())
    except OSError as error:
        raise StoppedError(_NO_ROOM) from error
    for _ in range(2):
        try:
            yield from _attempt(left, wanted, jobs, deadline)
        except BrokenExecutor as error:
            death = error
        except PicklingError as error:  # All that joblib is left to do is to write the shared arrays.
            raise StoppedError(_NO_ROOM) from error
        else:
            return
    raise StoppedError(
        "A worker process died twice, which usually means that memory ran out. Run again with fewer jobs "
        "(n_jobs=1, or --jobs 1); fits in the store are kept."
    ) from death


def _attempt(
    left: dict[int, Callable[[], Any]], wanted: Callable[[int], bool], jobs: int, deadline: Deadline
) -> Iterator[tuple[int, Any]]:
    packer, run = Packer(), uuid4().hex

    def packed() -> Iterator[object]:
        for position, call in list(left.items()):
            if wanted(position):
                parcel = packer.pack(call)
                yield delayed(_run)(run, position, parcel.pickled, [part.as_data() for part in parcel.parts])

    parallel = Parallel(
        jobs,
        return_as="generator_unordered",
        batch_size=1,
        timeout=deadline.remaining,
        mmap_mode="c",  # A model may write to its inputs, as it may with one job.
        temp_folder=scratch_folder(os.getpid()),
        initializer=follow,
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


def _run(run: str, position: int, pickled: np.ndarray, data: list[Data]) -> tuple[int, Any]:
    return position, unpack_call(run, pickled, data)()
