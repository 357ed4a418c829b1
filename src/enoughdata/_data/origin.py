"""Where a report's data came from."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Origin:
    """Which file was read, and how. ``image_column`` and ``value_range`` let `trim` read images alike."""

    name: str
    reading: dict[str, Any] | None = None
    image_column: str | None = None
    value_range: tuple[float, float] | None = None
