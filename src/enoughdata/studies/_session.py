"""Where and how a study's work is done."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from joblib import Parallel, delayed
from sklearn.base import clone

from enoughdata._progress import counting
from enoughdata.curves._store import Store

Arrays = dict[str, Any]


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
            found = {key: arrays for key in calls if (arrays := store.get(key)) is not None}
            reused = len(found)
            if missing := [delayed(_keyed)(key, call) for key, call in calls.items() if key not in found]:
                with counting(label, len(missing), show=self.progress) as advance:
                    for key, arrays in Parallel(jobs, return_as="generator_unordered", batch_size=1)(missing):
                        store.put(key, arrays)
                        found[key] = arrays
                        advance(1)
        return [found[key] for key in calls], reused


def _keyed(key: str, call: Callable[[], Arrays]) -> tuple[str, Arrays]:
    return key, call()
