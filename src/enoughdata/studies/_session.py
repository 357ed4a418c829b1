"""Where and how a study's work is done."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sklearn.base import clone

from enoughdata._running._calls import Arrays, run_stored
from enoughdata._running._store import Store


@dataclass
class Session:
    """Where and how a run works, and how many fits it has found in the store so far."""

    store: Path
    jobs: int = -1
    device: str = "auto"
    progress: bool = False
    reused: int = 0

    def placed(self, model: Any) -> Any:
        """``model`` on this session's device, if it is a network."""
        return clone(model).set_params(device=self.device) if hasattr(model, "device") else model

    def stored(
        self, calls: Mapping[str, Callable[[], Arrays]], label: str, jobs: int
    ) -> tuple[list[Arrays], int]:
        """Each call's arrays, and how many were in the store. The others are stored as they finish."""
        with Store(self.store) as store:
            found, reused = run_stored(calls, store, n_jobs=jobs, label=label, progress=self.progress)
        return list(found.values()), reused
