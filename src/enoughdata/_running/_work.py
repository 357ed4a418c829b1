"""What the stages of an audit share: the store, the cores and the time that is left."""

import json
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from typing import Any

from enoughdata._errors import InputError
from enoughdata._files import plain
from enoughdata._progress import counting
from enoughdata._running._deadline import Deadline
from enoughdata._running._fingerprint import UnprovableError, fingerprint
from enoughdata._running._libraries import environment
from enoughdata._running._stopped import StoppedError
from enoughdata._running._store import Store
from enoughdata.curves._curve import Curve
from enoughdata.curves._design import Design
from enoughdata.curves._experiment import Observer, run_experiment

_FEWEST_SECONDS = 1.0


@dataclass(frozen=True, eq=False)
class Work:
    """A ``share`` is of the time that is left when a stage begins."""

    store: Store | None
    deadline: Deadline
    jobs: int
    progress: bool | None
    cache_key: str | None = None

    @property
    def out_of_time(self) -> bool:
        """Whether it is too late to begin another stage."""
        return self.deadline.remaining is not None and self.deadline.remaining < _FEWEST_SECONDS

    def counting(self, label: str, total: int) -> AbstractContextManager[Callable[[int], None]]:
        """Show a stage's progress."""
        return counting(label, total, show=self.progress)

    def measure(
        self, design: Design, label: str, share: float, observe: Observer | None = None
    ) -> dict[str, Curve]:
        """The curve of each variant."""
        return run_experiment(
            design,
            store=self.store,
            cache_key=self.cache_key,
            n_jobs=self.jobs,
            deadline=self.deadline.part(share),
            progress=self.progress,
            label=label,
            observe=observe,
        )

    def try_to_measure(
        self, design: Design, what: str, share: float, warnings: list[str]
    ) -> dict[str, Curve]:
        """Curves that the report can do without. If they fail or come too late, ``warnings`` gets the reason."""
        if self.out_of_time:
            warnings.append(f"The time budget ran out before {what} was measured.")
            return {}
        try:
            return self.measure(design, f"Measuring {what}", share)
        except StoppedError:
            raise
        except InputError as error:
            warnings.append(f"{what[:1].upper()}{what[1:]} could not be measured. {error}")
            return {}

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
