"""The one way to run slow work: here, in local workers or on a cluster, with a store and a deadline."""

import json
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, ExitStack, suppress
from copy import copy
from functools import cache
from os import PathLike
from typing import Any, Self

from enoughdata._files import plain
from enoughdata._progress import counting
from enoughdata._running._calls import Arrays, Stored, run_stored
from enoughdata._running._deadline import Deadline
from enoughdata._running._fingerprint import UnprovableError, fingerprint
from enoughdata._running._libraries import environment
from enoughdata._running._store import Store
from enoughdata._running._workers import count_jobs, on_a_cluster, working_on

__all__ = ["Arrays", "Runner", "Stored"]

_FEWEST_SECONDS = 1.0


class Runner:
    """Takes calls, returns their results, and consults the store. Use it in a ``with`` block.

    ``device`` is the one that the user chose, if any, for whoever builds models and encoders.
    """

    def __init__(
        self,
        *,
        store: str | PathLike[str] | None = None,
        cache_key: str | None = None,
        n_jobs: int | None = -1,
        scheduler: Any = None,
        device: str | None = None,
        deadline: Deadline | None = None,
        progress: bool | None = None,
    ) -> None:
        self.cache_key, self.device, self.progress = cache_key, device, progress
        self.deadline = deadline or Deadline(None)
        self.jobs = count_jobs(n_jobs)
        self.reused: Counter[str] = Counter()  # How many results came from the store, by label.
        self._scheduler, self._exits = scheduler, ExitStack()
        self._open_store = cache(lambda: None if store is None else self._exits.enter_context(Store(store)))

    def __enter__(self) -> Self:
        self._exits.enter_context(working_on(self._scheduler))
        self.jobs = count_jobs(self.jobs)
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

    def jobs_on(self, device: str | None) -> int:
        """How many calls that ask for ``device`` run at once: one, if it is this machine's GPU."""
        if device in (None, "cpu") or on_a_cluster():
            return self.jobs
        from enoughdata.networks._hardware import resolve_device

        return self.jobs if resolve_device(device) == "cpu" else 1

    def counting(self, label: str, total: int) -> AbstractContextManager[Callable[[int], None]]:
        """Show a stage's progress."""
        return counting(label, total, show=self.progress)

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
        key = self.key(name, depends_on)
        if self.store and key and (entry := self.store.get(key)):
            return json.loads(entry["json"].item())
        result = plain(compute())
        if self.store and key and not result.get("cut_short"):
            self.store.put(key, {"json": json.dumps(result)})
        return result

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
        store, jobs = self.store if keep else None, self.jobs_on(device)
        done = run_stored(
            calls, store, n_jobs=jobs, deadline=self.deadline, label=label, progress=self.progress
        )
        self.reused[label] += done.reused
        return done
