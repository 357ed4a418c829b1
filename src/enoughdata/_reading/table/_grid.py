"""A file's cells as text, taken in row by row and handed out column by column."""

import json
import re
from array import array
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import date, time, timedelta
from decimal import Decimal

import numpy as np
import pyarrow as pa

from enoughdata._reading._names import BLANKS, tidy
from enoughdata._reading.table._source import Source

_BLOCK_CELLS = 2**18
_EMPTY = pa.scalar("", pa.large_string())
_LIKE_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")


@dataclass(frozen=True, eq=False)
class Cells:
    """What every format gives: the columns' names, a way to get column i, and each row's line."""

    names: list[str]
    column: Callable[[int], pa.Array]
    lines: np.ndarray


class Grid:
    """The non-empty rows, packed in Arrow blocks at a tenth of the memory of Python's strings."""

    def __init__(self, rows: Iterable[tuple[int, list[str]]], source: Source) -> None:
        self.width = 0
        self.empty_lines: list[int] = []
        self._source = source
        self._blocks: list[tuple[int, pa.Array]] = []
        self._lines, self._widths = array("q"), array("q")
        pending: list[str] = []
        for line, row in rows:
            if not (row and row[0].strip(BLANKS)) and not "".join(row).strip(BLANKS):
                self.empty_lines.append(line)
                continue
            self._lines.append(line)
            self._widths.append(len(row))
            pending += row
            if len(pending) >= _BLOCK_CELLS:
                self._pack(pending)
        self._pack(pending)
        self.lines, self.widths = np.array(self._lines), np.array(self._widths)

    def __len__(self) -> int:
        return len(self.lines)

    def _pack(self, pending: list[str]) -> None:
        """Move the cells of the latest rows from ``pending`` into one block, in column-major order."""
        cells = pa.array(pending, pa.large_string())
        pending.clear()
        widths = np.array(self._widths[sum(height for height, _ in self._blocks) :])
        if not len(widths):
            return
        self.width = max(self.width, int(widths.max()))
        self._source.allow(cells=self.width * len(self._widths))
        columns = np.arange(widths.max())[:, None]
        positions = widths.cumsum() - widths + columns
        if widths.min() < widths.max():
            positions[columns >= widths] = len(cells)
            cells = pa.concat_arrays([cells, pa.repeat(_EMPTY, 1)])
        self._blocks.append((len(widths), cells.take(positions.ravel())))

    def column(self, index: int) -> pa.Array:
        """Every row's cell at ``index``; empty where a row is too short."""
        return pa.concat_arrays(
            cells.slice(index * height, height) if index * height < len(cells) else pa.repeat(_EMPTY, height)
            for height, cells in self._blocks
        )

    def row(self, index: int) -> list[str]:
        """One row's tidied cells, padded to the grid's width."""
        for height, cells in self._blocks:
            if index < height:
                row = [tidy(cell) for cell in cells[index::height].to_pylist()]
                return row + [""] * (self.width - len(row))
            index -= height
        raise IndexError(index)

    def cells(self, names: list[str], columns: Sequence[int], rows: np.ndarray) -> Cells:
        """The part of the grid that is the table."""
        is_unbroken = rows[-1] - rows[0] < len(rows)

        def column(index: int) -> pa.Array:
            whole = self.column(columns[index])
            return whole.slice(rows[0], len(rows)) if is_unbroken else whole.take(rows)

        return Cells(names, column, self.lines[rows])


def as_text(value: object) -> str:
    """A typed cell, spelled so that it has one reading whatever the conventions of the file."""
    match value:
        case str():
            return value
        case None:
            return ""
        case float() | Decimal():
            text = str(value)
            return text + "0" if _LIKE_THOUSANDS.fullmatch(text) else text
        case date() | time():
            return value.isoformat()
        case timedelta():
            return as_text(value.total_seconds())
        case list() | dict():
            return json.dumps(value, ensure_ascii=False, default=str)
    return str(value)
