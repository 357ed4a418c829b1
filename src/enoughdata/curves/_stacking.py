"""What a model may offer, beyond ``fit`` and ``predict``, to make a curve cheaper.

Nothing here is required of a model, and nothing here knows how the model is trained.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, runtime_checkable

import numpy as np


@dataclass(frozen=True, eq=False)
class Training:
    """One fresh, seeded model and the data to fit it on. ``X`` may be lazy."""

    model: Any
    X: Any
    y: np.ndarray
    sample_weight: np.ndarray | None = None
    validation: tuple[Any, np.ndarray] | None = None


@runtime_checkable
class FitsMany(Protocol):
    """A model that fits several models of its own class faster together than one by one."""

    def fit_many(self, trainings: Sequence[Training]) -> Iterator[tuple[int, Exception | None]]:
        """Fit each training's model in place, and yield its position with the error it met, if any.

        The trainings may differ in seed, settings, rows and input width. Each model must end exactly as
        its own ``fit`` would leave it, whatever it was fitted beside: that is what lets a run be split
        over any number of jobs, or resumed, with the same scores.
        """


@runtime_checkable
class UsesDevice(Protocol):
    """An estimator of ours that may run on a GPU."""

    def _requested_device(self) -> str | None:
        """Its ``device`` setting, which is resolved only where it runs. None if it will use no device."""
