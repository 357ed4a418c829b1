"""A table's cells as text, before they are typed."""

import csv
import json
import re
from array import array
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, time, timedelta
from decimal import Decimal
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from enoughdata._errors import InputError
from enoughdata._io.batches import as_plain_text
from enoughdata._io.columns import BLANKS, tidy
from enoughdata._io.tables.source import Edit, Excerpt, RowCopier, Source

_BLOCK_CELLS = 2**18  # So many cells are held as Python's strings before they are packed.
_EMPTY = pa.scalar("", pa.large_string())
_LIKE_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")


@dataclass(frozen=True, eq=False)
class Cells:
    """What every format gives: the columns' names, a function that gets column i, and each row's line.

    Where a cell sums up several people's answers, ``votes`` has by column each one's row, annotator and answer.
    """

    names: list[str]
    column: Callable[[int], pa.Array]
    lines: np.ndarray
    votes: Mapping[str, Sequence[tuple[int, str, str]]] | None = None

    def items(self) -> Iterator[tuple[str, pa.Array]]:
        """Each column's name and cells."""
        return ((name, self.column(index)) for index, name in enumerate(self.names))

    def row_copier(self, write: Callable[[np.ndarray, Path], None]) -> RowCopier:
        """A copier for a format that is not text, whose rows are spelled out as their values."""
        rows = zip(*(column.to_pylist() for _, column in self.items()), strict=True)
        return RowCopier(list(map(repr, rows)), write, repr(self.names))


class Grid:
    """The non-empty rows of a sheet, packed in Arrow blocks at a tenth of the memory of Python's strings.

    Attributes
    ----------
    lines, widths
        Each row's line in the file, and its number of cells.
    width
        The most cells that any row has.
    empty_lines
        The lines that were left out.
    """

    def __init__(self, rows: Iterable[tuple[int, list[str]]], source: Source) -> None:
        self.width = 0
        self.empty_lines: list[int] = []
        self._source = source
        self._blocks: list[tuple[int, pa.Array]] = []  # The height and the cells of each.
        lines = array("q")
        widths = array("q")
        pending: list[str] = []
        for line, row in rows:
            # The first cell settles it for most rows, which saves joining them.
            if not (row and row[0].strip(BLANKS)) and not "".join(row).strip(BLANKS):
                self.empty_lines.append(line)
                continue
            lines.append(line)
            widths.append(len(row))
            pending += row
            if len(pending) >= _BLOCK_CELLS:
                self._pack(pending, widths)
        if pending:
            self._pack(pending, widths)
        self.lines = np.array(lines)
        self.widths = np.array(widths)

    def __len__(self) -> int:
        return len(self.lines)

    def column(self, index: int) -> pa.Array:
        """Every row's cell at ``index``; empty where a row is too short."""
        parts = []
        for height, cells in self._blocks:
            if index * height < len(cells):
                parts.append(cells.slice(index * height, height))
            else:
                parts.append(pa.repeat(_EMPTY, height))
        return pa.concat_arrays(parts)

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
            if is_unbroken:
                return whole.slice(rows[0], len(rows))
            return whole.take(rows)

        return Cells(names, column, self.lines[rows])

    def all_cells(self, names: list[str]) -> Cells:
        """The whole grid, for a format that has nothing around its table."""
        return self.cells(names, range(len(names)), np.arange(len(self)))

    def _pack(self, pending: list[str], all_widths: Sequence[int]) -> None:
        """Move the cells of the latest rows from ``pending`` into one block, in column-major order."""
        cells = pa.array(pending, pa.large_string())
        pending.clear()
        packed_rows = sum(height for height, _ in self._blocks)
        widths = np.array(all_widths[packed_rows:])
        self.width = max(self.width, int(widths.max()))
        self._source.allow(cells=self.width * len(all_widths))
        columns = np.arange(widths.max())[:, None]
        positions = widths.cumsum() - widths + columns
        if widths.min() < widths.max():  # Short rows are padded from one more cell, which is empty.
            positions[columns >= widths] = len(cells)
            cells = pa.concat_arrays([cells, pa.repeat(_EMPTY, 1)])
        self._blocks.append((len(widths), cells.take(positions.ravel())))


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


def spelled(value: object) -> str:
    """A typed value as a person would write it. One gap makes floats of whole numbers, so 1.0 is ``1``."""
    if isinstance(value, float) and np.isnan(value):
        return ""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return as_text(value)


def as_cells(values: pa.Array) -> pa.Array:
    """A column as text."""
    if pa.types.is_large_string(values.type):
        return values
    return pa.array(map(spelled, values.to_pylist()), pa.large_string())


class Converted:
    """A table in a format that is read but not edited. Its trimmed copies and its batches are written as CSV."""

    suffixes: tuple[str, ...] = (".csv",)
    is_text = False

    def __init__(self, cells: Cells, source: Source) -> None:
        self.source = source
        self.make_copier: Callable[[], RowCopier] | None = None  # Set by a format that can copy its rows.
        self._cells = cells

    def cells(self) -> Cells:
        return self._cells

    def write(self, edit: Edit, path: Path, name: Path) -> None:
        columns = {title: cells.to_pylist() for title, cells in self._cells.items() if title not in edit.drop}
        if edit.column in columns:
            columns[edit.column] = [edit.new.get(text, text) for text in columns[edit.column]]
        _write_csv(columns, path)

    def write_excerpt(self, excerpt: Excerpt, path: Path, name: Path) -> None:
        own = {title: cells.take(excerpt.rows).to_pylist() for title, cells in self._cells.items()}
        _write_csv(own | dict(excerpt.added), path)

    def row_copier(self) -> RowCopier:
        if self.make_copier is None:
            raise InputError(
                f"Subsets of {self.source} cannot be written in its format. Save it as CSV or Parquet."
            )
        return self.make_copier()


def cells_of_records(records: Sequence[Mapping[str, Any]], source: Source) -> Cells:
    """A table with a row for each record, and a column for each key."""
    keys = list(dict.fromkeys(key for record in records for key in record))
    if not keys:
        raise InputError(f"{source} is empty. Export it again.")
    source.allow(cells=len(keys) * len(records))

    def column(index: int) -> pa.Array:
        return pa.array((as_text(record.get(keys[index])) for record in records), pa.large_string())

    return Cells(list(map(tidy, keys)), column, np.arange(1, len(records) + 1))


def _write_csv(columns: Mapping[str, Sequence[Any]], path: Path) -> None:
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file, quoting=csv.QUOTE_ALL)
        for row in [columns, *zip(*columns.values(), strict=True)]:
            writer.writerow(as_plain_text(spelled(cell)) for cell in row)
