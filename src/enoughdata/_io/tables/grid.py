"""A table's cells as text, before they are typed."""

import csv
import json
import re
from array import array
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, time, timedelta
from decimal import Decimal
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from enoughdata._errors import InputError
from enoughdata._io.batches import as_plain_text
from enoughdata._io.columns import BLANKS, tidy
from enoughdata._io.tables.source import Edit, Excerpt, Source, quoted
from enoughdata._notes import Note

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


_TEST_LINES = 2**40  # Added to the test set's line numbers, to tell them from the table's.


@dataclass(kw_only=True)
class JointSource(Source):
    """A table and its ``test`` set."""

    test: Source

    @classmethod
    def of(cls, train: Source, test: Source) -> "JointSource":
        return cls(
            train.path, train.options, train.unit, train.implies_point and test.implies_point, test=test
        )

    def __str__(self) -> str:
        return f"{self.path.name} and {self.test}"

    def at(self, lines: Sequence[int]) -> str:
        own = [line for line in lines if line < _TEST_LINES]
        tested = [line - _TEST_LINES for line in lines if line >= _TEST_LINES]
        places = [f"{super().at(own)} of {self.path.name}"] if own else []
        if tested:
            places.append(f"{self.test.at(tested)} of {self.test}")
        return ", and ".join(places)


def joint_lines(lines: Sequence[np.ndarray]) -> np.ndarray:
    """The line numbers of a table and of any test set, as a `JointSource` takes them."""
    return np.concatenate([part.astype(np.int64) + k * _TEST_LINES for k, part in enumerate(lines)])


def as_cells(values: pa.Array) -> pa.Array:
    """A column as text."""
    if pa.types.is_large_string(values.type):
        return values
    return pa.array(map(spelled, values.to_pylist()), pa.large_string())


def spelled(value: object) -> str:
    """A typed value as a person would write it. One gap makes floats of whole numbers, so 1.0 is ``1``."""
    if isinstance(value, float) and (value.is_integer() or np.isnan(value)):
        return "" if np.isnan(value) else str(int(value))
    return as_text(value)


# Fewer spellings mean "missing" among words than among numbers: "None" and "-" can be real answers.
MISSING_LABELS = frozenset({"", "?"})
MISSING_WORDS = MISSING_LABELS | {"NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", r"\N"}
MARKERS = frozenset(word.lower() for word in MISSING_WORDS) | {
    *("none", "nil", "missing", "nat", "-nan", "n.a.", "-", "--", "---", "–", "—", "."),
}
FEW_VALUES = 10  # a column with no more than these may well be one of classes
_MARKERS = pa.array(sorted(MARKERS), pa.large_string())


@dataclass(frozen=True, eq=False)
class Column:
    """Row i holds ``values[codes[i]]``. Masks and ``counts`` run along ``values``."""

    name: str
    source: Source
    lines: np.ndarray
    spellings: pa.Array
    values: pa.Array
    codes: np.ndarray
    counts: np.ndarray
    is_marker: np.ndarray

    @classmethod
    def of(cls, name: str, cells: pa.Array, lines: np.ndarray, source: Source) -> "Column":
        encoded = cells.dictionary_encode()
        spellings, codes = encoded.dictionary, encoded.indices.to_numpy().astype(np.intp)
        if pc.all(pc.string_is_ascii(spellings)).as_py():
            values = pc.ascii_trim(spellings, BLANKS.encode("ascii", "ignore").decode())
        else:
            values = pa.array([tidy(text) for text in spellings.to_pylist()], pa.large_string())
        is_marker = mask(pc.is_in(pc.ascii_lower(values), _MARKERS))
        return cls(name, source, lines, spellings, values, codes, np.bincount(codes), is_marker)

    def rows(self, chosen: np.ndarray) -> int:
        """How many rows hold one of the chosen values."""
        return int(self.counts[chosen].sum())

    def is_mostly(self, chosen: np.ndarray) -> bool:
        """Whether the chosen values fill over half of the rows that hold anything."""
        return 2 * self.rows(chosen) > self.rows(~self.is_marker)

    def cite(self, chosen: np.ndarray) -> str:
        """``'<5' on line 7``, or ``values such as '<5' on lines 7 and 9``."""
        rows = np.flatnonzero(chosen[self.codes])
        example = quoted(self.values[self.codes[rows[0]]].as_py())
        place = self.source.at(self.lines[rows].tolist())
        return f"values such as {example} on {place}" if chosen.sum() > 1 else f"{example} on {place}"

    def warn(self, code: str, predicate: str) -> None:
        self.source.warnings.append(Note.warning(code, f"Column {self.name!r} {predicate}"))

    def note_missing(self, chosen: np.ndarray) -> None:
        note_missing(self.values.filter(chosen).to_pylist(), self.name, self.source)


@dataclass(frozen=True, eq=False)
class Readings:
    """A column's values under each of the two conventions that ``option`` chooses from; NaN where one fails.

    ``notes`` says what to tell the user if the column is read under a convention, or under any (``None``).
    """

    option: str
    under: dict[str, np.ndarray]
    notes: list[tuple[str | None, Note]]


def note_missing(markers: list[str], column: str, source: Source) -> None:
    for marker in sorted(set(markers) - {""}):
        source.note("missing_marker", f"Read {marker!r} as missing in", column)


def mask(answers: pa.Array) -> np.ndarray:
    """Arrow's booleans as NumPy's, with null as false."""
    return answers.fill_null(False).to_numpy(zero_copy_only=False)


def matching(values: pa.Array, pattern: str) -> np.ndarray:
    """Which values match the whole of ``pattern``, in any case."""
    return mask(pc.match_substring_regex(values, f"(?i)^(?:{pattern})$"))


class Converted:
    """A `TableFile` of these cells."""

    suffixes: tuple[str, ...] = (".csv",)
    is_text = False

    def __init__(self, cells: Cells, source: Source) -> None:
        self._cells, self.source = cells, source

    def cells(self) -> Cells:
        return self._cells

    def write(self, edit: Edit, path: Path, name: Path) -> None:
        columns = {title: values.to_pylist() for title, values in self._columns() if title not in edit.drop}
        if edit.column in columns:
            columns[edit.column] = [edit.new.get(text, text) for text in columns[edit.column]]
        _write(columns, path)

    def write_excerpt(self, excerpt: Excerpt, path: Path, name: Path) -> None:
        own = {title: values.take(excerpt.rows).to_pylist() for title, values in self._columns()}
        _write(own | dict(excerpt.added), path)

    def _columns(self) -> Iterable[tuple[str, pa.Array]]:
        return ((title, self._cells.column(index)) for index, title in enumerate(self._cells.names))


def from_records(records: Sequence[Mapping[str, Any]], source: Source) -> Converted:
    """A table with a row for each record, and a column for each key."""
    keys = list(dict.fromkeys(key for record in records for key in record))
    if not keys:
        raise InputError(f"{source} is empty. Export it again.")
    source.allow(cells=len(keys) * len(records))

    def column(index: int) -> pa.Array:
        return pa.array((as_text(record.get(keys[index])) for record in records), pa.large_string())

    return Converted(Cells(list(map(tidy, keys)), column, np.arange(1, len(records) + 1)), source)


def _write(columns: Mapping[str, Sequence[Any]], path: Path) -> None:
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        rows = [columns, *zip(*columns.values(), strict=True)]
        csv.writer(file, quoting=csv.QUOTE_ALL).writerows(
            [as_plain_text(spelled(cell)) for cell in row] for row in rows
        )
