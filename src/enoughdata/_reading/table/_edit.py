"""What is to differ when a table file is written again."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Edit:
    """The columns to ``drop``, and the ``new`` texts of those cells of ``column`` that change."""

    drop: Collection[str] = ()
    column: str | None = None
    new: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Excerpt:
    """Some ``rows`` of a table, by position, with the ``added`` columns at the end in place of any of those names."""

    rows: Sequence[int]
    added: Mapping[str, Sequence[str | float | None]]
