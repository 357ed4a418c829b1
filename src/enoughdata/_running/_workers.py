"""Where work is done: in this process, in workers on this machine, or on a cluster."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any

import numpy as np
from joblib import effective_n_jobs

from enoughdata._errors import InputError
from enoughdata._running._deadline import Deadline
from enoughdata._running._leftovers import clear_leftovers
from enoughdata._running._local import in_processes, repay_their_start

if TYPE_CHECKING:
    from enoughdata._running._cluster import Cluster

# As a number of jobs: in this process, even if there is a cluster.
HERE = 0
_cluster: ContextVar["Cluster | None"] = ContextVar("cluster", default=None)


@contextmanager
def working_on(scheduler: Any) -> Iterator[None]:
    """Send the block's work to a Dask scheduler, given as an address or a ``Client``. None changes nothing."""
    clear_leftovers()  # A resumed run may need no workers of its own.
    if scheduler is None:
        yield
        return
    from enoughdata._running._connection import connected

    with connected(scheduler) as client:
        from enoughdata._running._cluster import Cluster

        before = _cluster.set(cluster := Cluster(client))
        try:
            yield
        finally:
            _cluster.reset(before)
            cluster.release()


def on_a_cluster() -> bool:
    """Whether work now goes to a cluster."""
    return _cluster.get() is not None


def count_jobs(n_jobs: int | None) -> int:
    """The number of workers that ``n_jobs`` asks for, or that the cluster has."""
    if n_jobs == 0 or not isinstance(n_jobs, int | np.integer | None):
        raise InputError(
            f"The number of jobs is a whole number from 1 up, or -1 for all cores; got {n_jobs}."
        )
    return cluster.size if (cluster := _cluster.get()) else effective_n_jobs(n_jobs)


def too_late_for_workers(jobs: int, deadline: Deadline) -> bool:
    """Whether so little time is left that starting workers would cost more than they could do."""
    left = deadline.remaining
    return left is not None and jobs > 1 and not on_a_cluster() and not repay_their_start(jobs, left)


def run_calls(
    calls: Sequence[Callable[[], Any]],
    finished: Callable[[int, Any], None],
    *,
    jobs: int,
    deadline: Deadline | None = None,
    seconds: Callable[[int], float] = lambda position: 0.0,
) -> None:
    """Start the calls in order, and give ``finished`` each one's position and result here, as it ends.

    A call is left out if its expected ``seconds`` would pass the deadline, and is abandoned if it does pass
    it in another process.
    """
    end = deadline or Deadline(None)

    def wanted(position: int) -> bool:
        return end.allows(seconds(position))

    if not any(map(wanted, range(len(calls)))):
        return
    if jobs != HERE and (cluster := _cluster.get()):
        results = cluster.run(calls, wanted, end)
    elif jobs > 1:
        results = in_processes(calls, wanted, jobs, end)
    else:
        results = ((position, call()) for position, call in enumerate(calls) if wanted(position))
    with closing(results):
        for position, result in results:
            finished(position, result)
