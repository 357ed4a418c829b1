"""What is learned: where to look in any image."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, fields
from typing import Any, Literal

import numpy as np

from enoughdata._errors import InputError

Decision = Literal["fixed", "moving", "whole"]
WHOLE = np.array([0.0, 0.0, 1.0, 1.0])


@dataclass(frozen=True, eq=False)
class Focus(ABC):
    """A rule for windows. ``X`` is images, or patch features if it was learned from those. Fields are arrays."""

    @property
    def decision(self) -> Decision:
        """Whether the window is the same in every image, differs between them, or is the whole image."""
        return "moving"

    @abstractmethod
    def windows(self, X: Any) -> np.ndarray:
        """Shape (n, 4): left, top, right and bottom, as shares of the width and height."""

    @abstractmethod
    def relevance(self, X: Any) -> np.ndarray:
        """Shape (n, rows, columns), from 0 to 1, on a grid that covers the whole image."""

    def to_dict(self) -> dict[str, Any]:
        """Plain lists and numbers, for JSON."""
        arrays = {field.name: np.asarray(getattr(self, field.name)).tolist() for field in fields(self)}
        return {"kind": type(self).__name__, **arrays}

    @staticmethod
    def from_dict(stored: dict[str, Any]) -> "Focus":
        """The inverse of `to_dict`."""
        kinds: dict[str, Any] = {kind.__name__: kind for kind in Focus.__subclasses__()}
        try:
            kind = kinds[stored["kind"]]
            return kind(**{field.name: np.array(stored[field.name], float) for field in fields(kind)})
        except (KeyError, TypeError, ValueError):
            raise InputError("The stored crop is damaged, or from a later release. Learn it again.") from None


@dataclass(frozen=True, eq=False)
class StillFocus(Focus):
    """One window and one map for all images."""

    window: np.ndarray
    map: np.ndarray

    @property
    def decision(self) -> Decision:
        return "whole" if np.array_equal(self.window, WHOLE) else "fixed"

    def windows(self, X: Any) -> np.ndarray:
        return np.tile(self.window, (len(X), 1))

    def relevance(self, X: Any) -> np.ndarray:
        return np.broadcast_to(self.map.astype(np.float32), (len(X), *self.map.shape))


NO_FOCUS = StillFocus(WHOLE, np.zeros((1, 1)))
