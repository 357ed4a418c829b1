"""A file that is being read: its bytes, its limits, and what there is to tell the user about it."""

import zipfile
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from io import BytesIO
from pathlib import Path, PurePosixPath
from typing import IO, Self, cast

from enoughdata._errors import InputError, listing
from enoughdata._reading._streams import open_unpacked
from enoughdata._reading.table._options import ReadOptions


@dataclass
class Source:
    """``unit`` is what a position in the file is called. ``implies_point``: ``1.234`` is no thousand here.

    ``content`` is for a file that has been read already, as from an archive; ``path`` then only names it.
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
        if self.content is not None:
            return BytesIO(self.content)
        with self.path.open("rb") as file:
            if file.read(4) != b"PK\x03\x04":
                return cast(IO[bytes], open_unpacked(self.path))
        with zipfile.ZipFile(self.path) as archive:
            names = [
                entry.filename
                for entry in archive.infolist()
                if not entry.is_dir() and not PurePosixPath(entry.filename).name.startswith(".")
            ]
            if len(names) != 1:
                raise InputError(
                    f"{self} must hold one table, but holds {listing(names) or 'no file'}. Unpack it, or "
                    "save the table as .csv or .xlsx."
                )
            try:
                return archive.open(names[0])
            except RuntimeError as error:  # a password, or a compression that Python lacks
                raise InputError(f"{self} cannot be read: {error}. Unpack it first.") from None

    def allow(self, *, cells: int = 0, size: int = 0) -> None:
        """Refuse a number of cells, or an unpacked size in bytes, that is past the limit."""
        self.options.allow_cells(cells, self)
        self.options.allow_table(size, self)

    def note(self, sentence: str, column: str | None = None) -> None:
        """Record a guess. With ``column``, all columns that share the sentence are listed at its end."""
        self._notes.setdefault(sentence, []).extend([] if column is None else [column])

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
        shown = [str(line) for line in lines[:3]] + [f"{len(lines) - 3:,} more"] * (len(lines) > 3)
        if len(shown) == 1:
            return f"{self.unit} {shown[0]}"
        return f"{self.unit}s {', '.join(shown[:-1])} and {shown[-1]}"


def quoted(text: str) -> str:
    """A value from the file, short enough for a message."""
    return repr(text if len(text) <= 40 else text[:37] + "...")
