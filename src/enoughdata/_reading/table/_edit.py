"""What is to differ when a table file is written again."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Edit:
    """The columns to ``drop``, and the ``new`` texts of those cells of ``column`` that change."""

    drop: Collection[str] = ()
    column: str | None = None
    new: Mapping[str, str] = field(default_factory=dict)
