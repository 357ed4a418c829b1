"""A file of measurements as named columns."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np

from enoughdata._reading._streams import reading

_SMALL = 2**16
# Between commas a point is a decimal mark, though `read_sizes` may doubt it. 007 may be a name.
_NUMBER = r"-?(?:0|[1-9]\d{0,14})(?:\.\d+)?(?:e-\d\d?)?"
_PLAIN = re.compile(rf"[A-Za-z]\w*(?:,[A-Za-z]\w*)+(?:\r?\n{_NUMBER}(?:,{_NUMBER})+)+(?:\r?\n)?".encode())


@dataclass(frozen=True, eq=False)
class Sheet:
    """``columns`` hold floats with NaN for a gap, or else texts with None. ``spelt`` are the cells as written."""

    path: Path
    columns: dict[str, np.ndarray]
    spelt: dict[str, list[Any]]
    lines: np.ndarray
    notes: list[str] = field(default_factory=list)

    def numbers(self, name: str) -> np.ndarray:
        """NaN for whatever is no number."""
        values = self.columns[name]
        return values if values.dtype.kind == "f" else np.array(list(map(_as_number, values)))

    def where(self, wanted: np.ndarray) -> "Sheet":
        """The rows that a mask marks."""
        columns = {name: values[wanted] for name, values in self.columns.items()}
        spelt = {name: list(compress(cells, wanted)) for name, cells in self.spelt.items()}
        return Sheet(self.path, columns, spelt, self.lines[wanted], self.notes)

    def is_blank(self, name: str) -> np.ndarray:
        values = self.columns[name]
        return np.isnan(values) if values.dtype.kind == "f" else np.array([value is None for value in values])


class SheetFile:
    """A file whose ``names`` are known, so that the columns that matter can be chosen before it is typed."""

    def __init__(self, path: Path, flags: dict[str, Any]) -> None:
        self._path, self._flags = path, flags
        with reading(path):
            self._plain = None if flags else _plain_cells(path)
            self._spelt = self._plain or self._cells()
        self.names = list(self._spelt)

    def _cells(self) -> dict[str, list[Any]]:
        from enoughdata._reading.table import ReadOptions
        from enoughdata._reading.table._formats import open_table
        from enoughdata._reading.table._source import Source

        cells = open_table(Source(self._path, ReadOptions(**self._flags))).cells()
        return {name: cells.column(index).to_pylist() for index, name in enumerate(cells.names)}

    def read(self, used: Collection[str]) -> Sheet:
        """Only the ``used`` columns are remarked on, or can stop the reading."""
        if self._plain:
            columns = {name: np.array(cells, float) for name, cells in self._plain.items()}
            return Sheet(self._path, columns, self._spelt, 2 + np.arange(len(columns[self.names[0]])))
        from enoughdata._reading.table import ReadOptions, read_table

        table = read_table(self._path, ReadOptions(**self._flags), skip=set(self.names) - set(used))
        columns = {
            name: column.to_numpy(float)
            if column.dtype.kind in "iuf"
            else np.where(column.isna(), np.array(None), column.astype(str).to_numpy(object))
            for name, column in table.frame.items()
        }
        # Gaps among the scores are told of later, once a manifest's files have filled what they can.
        notes = [note for note in (*table.warnings, *table.notes) if not note.startswith("Found no values")]
        return Sheet(self._path, columns, self._spelt, table.lines, notes)


def _plain_cells(path: Path) -> dict[str, list[Any]] | None:
    """Of a small file of numbers as a program writes it. Importing the reader of tables outlasts a whole forecast."""
    if not (
        path.is_file() and path.stat().st_size < _SMALL and _PLAIN.fullmatch(content := path.read_bytes())
    ):
        return None
    names, *rows = (line.split(",") for line in content.decode().splitlines())
    if {len(set(names)), *map(len, rows)} != {len(names)}:
        return None
    return dict(zip(names, map(list, zip(*rows, strict=True)), strict=True))


def _as_number(text: str | None) -> float:
    try:
        return float(text or "nan")
    except ValueError:
        return np.nan
