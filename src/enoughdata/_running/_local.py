"""Running calls in worker processes on this machine."""

import multiprocessing
import os
import sys
import warnings
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from pickle import PicklingError
from time import monotonic, process_time
from typing import Any
from uuid import uuid4

import numpy as np
from joblib import Parallel, delayed
from joblib.externals.loky import get_reusable_executor

from enoughdata._running._agreement import disagreement, needs
from enoughdata._running._deadline import Deadline
from enoughdata._running._leftovers import follow, scratch_folder
from enoughdata._running._parcels import Data, Packer, unpack_call
from enoughdata._running._stopped import StoppedError

# A new worker must import what this process has imported by now, which took about this long.
_SECONDS_TO_START = min(process_time(), 3.0)
_SECONDS_IDLE = 300
_idle_until: dict[int, float] = {}  # By their number, when the workers that are waiting will leave.
_imported: dict[str, str] = {}  # The code that they have loaded.
_NO_ROOM = (
    "The data that the workers share cannot be written to the temporary folder. Free some space there, name "
    "another in TMPDIR, or use one job (n_jobs=1, or --jobs 1); fits in the store are kept."
)


def repay_their_start(jobs: int, seconds: float) -> bool:
    """Whether workers would do more in this time than this process alone."""
    start = 0.0 if monotonic() < _idle_until.get(jobs, 0.0) else _SECONDS_TO_START
    return jobs * (seconds - start) > seconds


def stop_workers() -> None:
    """End the workers that are waiting for more calls."""
    get_reusable_executor(reuse=True).shutdown()
    _idle_until.clear()
    _imported.clear()


def in_processes(
    calls: Sequence[Callable[[], Any]], wanted: Callable[[int], bool], jobs: int, deadline: Deadline
) -> Generator[tuple[int, Any], None, None]:
    """Each call's position and result as it ends. After one death of a worker, new workers carry on."""
    left = dict(enumerate(calls))
    if disagreement({name: identity for name, identity in _imported.items() if name in sys.modules}):
        stop_workers()  # The user has reloaded a module, and they would store the old one's fits as the new one's.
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
                _imported.update(needs(parcel.code))
                yield delayed(_run)(run, position, parcel.pickled, [part.as_data() for part in parcel.parts])

    parallel = Parallel(
        jobs,
        return_as="generator_unordered",
        batch_size=1,
        timeout=deadline.remaining,
        mmap_mode="c",  # A model may write to its inputs, as it may with one job.
        temp_folder=scratch_folder(os.getpid()),
        idle_worker_timeout=_SECONDS_IDLE,
        initializer=follow,
        initargs=(os.getpid(),),
    )
    _idle_until.clear()  # joblib kills the workers of a run that it does not finish.
    results = parallel(packed())
    try:
        for position, result in results:
            del left[position]
            yield position, result
            # joblib limits each wait for a result, and reads the limit anew every time.
            parallel.timeout = deadline.remaining
        _idle_until[jobs] = monotonic() + _SECONDS_IDLE
    except (TimeoutError, multiprocessing.TimeoutError):
        if deadline.remaining is None:
            raise
    finally:
        with warnings.catch_warnings(action="ignore"):  # joblib warns of the tasks that it cancels.
            results.close()


def _run(run: str, position: int, pickled: np.ndarray, data: list[Data]) -> tuple[int, Any]:
    return position, unpack_call(run, pickled, data)()
