"""A file that is being read: its bytes, its limits, and what there is to tell the user about it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from io import BytesIO
from pathlib import Path
from typing import IO, Self

from enoughdata._errors import listing
from enoughdata._reading._streams import open_single
from enoughdata._reading.table._options import ReadOptions

NESTED = "Read nested values as text in"


@dataclass
class Source:
    """A table file, the options to read it with, and the notes and warnings so far.

    ``unit`` is what messages call a position: a line or a row. With ``implies_point``, the point in ``1.234``
    is a decimal mark. If ``content`` is given, as for a file in an archive, ``path`` is only its name.
    """

    path: Path
    options: ReadOptions
    unit: str = "line"
    implies_point: bool = True
    warnings: list[str] = field(default_factory=list)
    content: bytes | None = None
    _notes: dict[str, list[str]] = field(default_factory=dict)

    def __str__(self) -> str:
        return self.path.name

    def open(self) -> IO[bytes]:
        """The content from its start, unpacked if it is compressed."""
        return open_single(self.path) if self.content is None else BytesIO(self.content)

    def allow(self, *, cells: int = 0, size: int = 0) -> None:
        """Refuse a number of cells, or an unpacked size in bytes, that is past the limit."""
        self.options.allow_cells(cells, self)
        self.options.allow_table(size, self)

    def note(self, sentence: str, column: str | None = None) -> None:
        """Record a guess. With ``column``, all columns that share the sentence are listed at its end."""
        self._notes.setdefault(sentence, []).extend([] if column is None else [column])

    def forget(self, sentence: str, columns: Collection[str]) -> None:
        """Take some columns out of a note."""
        if kept := [name for name in self._notes.get(sentence, ()) if name not in columns]:
            self._notes[sentence] = kept
        else:
            self._notes.pop(sentence, None)

    def silent(self) -> Self:
        """The same file, for a reading whose notes and warnings may be thrown away."""
        return replace(self, warnings=[], _notes={})

    def take_notes(self, other: "Source") -> None:
        """Record the guesses of ``other`` too."""
        for sentence, columns in other._notes.items():
            self._notes.setdefault(sentence, []).extend(columns)

    @property
    def notes(self) -> list[str]:
        return [f"{text} {listing(names)}." if names else text for text, names in self._notes.items()]

    def at(self, lines: Sequence[int]) -> str:
        """``line 3``, or ``lines 3, 4, 9 and 20 more``."""
        shown = [str(line) for line in lines[:3]]
        if len(lines) > 3:
            shown.append(f"{len(lines) - 3:,} more")
        if len(shown) == 1:
            return f"{self.unit} {shown[0]}"
        return f"{self.unit}s {', '.join(shown[:-1])} and {shown[-1]}"


def quoted(text: str) -> str:
    """A value from the file, short enough for a message."""
    return repr(text if len(text) <= 40 else text[:37] + "...")
