"""Finding the table among a sheet's rows: below any title, above any footer."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from itertools import pairwise, takewhile
from statistics import median_high

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from enoughdata._errors import InputError, remedy
from enoughdata._io.tables.grid import Cells, Grid
from enoughdata._io.tables.source import Source, quoted
from enoughdata._io.tables.values import MARKERS

_HEAD_ROWS = 100  # The header is looked for among so many rows.
_HEAD_ROWS_IF_WIDE = 30
_WIDE = 500  # columns
_FOOTER_ROWS = 20  # A longer run of odd rows is data.
_SUMMED_COLUMNS = 20  # So many columns are tried for a last row of sums.
_FEWEST_SUMMED = 5  # Among fewer numbers, one may be the sum of the others by chance.
_NUMERIC = re.compile(r"\W*(\d[\W\deETZ]*|(?i:inf|infinity))")  # A number, a date or a time, however spelled.
_SUMMARY = re.compile(r"(?i)((grand |sub)?totals?|totale|totaal|sum|summe|gesamt|mean|average|合计|合計)\W*")

Row = list[str]


@dataclass(frozen=True, eq=False)
class Layout:
    """Where the table lies in its grid: the ``header``'s row, the ``rows`` of data, and the columns' ``names``."""

    grid: Grid
    header: int | None
    rows: np.ndarray
    names: dict[int, str]

    def cells(self) -> Cells:
        return self.grid.cells(list(self.names.values()), list(self.names), self.rows)

    def positions(self, names: Collection[str | None]) -> set[int]:
        """Where in the grid the columns of these names are."""
        return {index for index, name in self.names.items() if name in names}

    def data_lines(self) -> set[int]:
        """The lines on which the table's rows start."""
        return set(self.grid.lines[self.rows].tolist())

    def captions(self) -> set[int]:
        """The lines above and below the table that hold a single text, which belongs to no column."""
        first = self.rows[0] if self.header is None else self.header
        outside = [*range(first), *range(self.rows[-1] + 1, len(self.grid))]
        return {int(self.grid.lines[index]) for index in outside if len(_filled(self.grid.row(index))) == 1}


def find_layout(grid: Grid, source: Source) -> Layout:
    """Tell the header and the data from what surrounds them, and note all that is skipped."""
    if not len(grid):
        raise InputError(f"{source} is empty. Export the table again.")
    given = source.options.header
    top = _row_at(given, grid, source) if given else 0
    head = _Head(grid, top)
    if given is None:
        header: int | None = _find_header(head, grid, source)
    elif given == 0:
        header = None
    else:
        header = top

    titles = [""] * grid.width
    start = 0
    if header is not None:
        titles = grid.row(header)
        start = header + 1
        _note_skipped(range(header), "skipped_title", "above the header", grid, source)
        if head.is_units(start - top):
            _note_skipped(range(start, start + 1), "skipped_units", "as a row of units", grid, source)
            start += 1
    end = _find_end(head, grid, start)
    if _ends_in_totals(head, grid, start, end):
        end -= 1
    _note_skipped(range(end, len(grid)), "skipped_footer", "below the table", grid, source)

    rows = np.arange(start, end)
    if repeats := _repeats_of(titles, grid, rows):
        place = source.at(grid.lines[repeats].tolist())
        source.note("skipped_repeated_header", f"Skipped {place}, where the header is repeated.")
        rows = np.setdiff1d(rows, repeats)
    if not len(rows):
        raise InputError(f"{source} has a header but no rows. Export the table again.")
    first_line = grid.lines[header or 0]
    last_line = grid.lines[end - 1]
    if gaps := [line for line in grid.empty_lines if first_line < line < last_line]:
        source.note("skipped_empty_rows", f"Skipped the empty {source.at(gaps)}.")
    return Layout(grid, header, rows, _name_columns(titles, grid, rows, source))


class _Head:
    """The first rows of a grid, from ``top`` on. Their later half is taken to show what a row of data looks like."""

    def __init__(self, grid: Grid, top: int) -> None:
        height = _HEAD_ROWS if grid.width < _WIDE else _HEAD_ROWS_IF_WIDE
        self.rows = [grid.row(index) for index in range(top, min(top + height, len(grid)))]
        later_half = self.rows[len(self.rows) // 2 :]
        self.usual_fill = median_high(len(_filled(row)) for row in later_half)
        self.value_counts = [Counter(column) for column in zip(*later_half, strict=True)]
        self.numeric_columns = [
            index for index, counts in enumerate(self.value_counts) if _is_mostly_numeric(counts)
        ]

    def is_wide(self, row: Row) -> bool:
        """Whether a row fills more than half as many cells as usual, and is no comment."""
        filled = _filled(row)
        is_comment = filled[0].startswith(("# ", "//", "sep=")) and len(filled) < self.usual_fill
        return 2 * len(filled) > self.usual_fill and not is_comment

    def words_in_numeric_columns(self, row: Row) -> int:
        return sum(_is_word(row[index]) for index in self.numeric_columns)

    def recurring_words(self, index: int) -> int:
        """How many of a row's words come again in their columns."""
        counts_itself = index >= len(self.rows) // 2
        cells = zip(self.rows[index], self.value_counts, strict=True)
        return sum(_is_word(cell) and counts[cell] > counts_itself for cell, counts in cells)

    def is_header_of_words(self, index: int) -> bool:
        """Whether a row names the columns of a table without numbers: its words are not among their values."""
        repetitive_columns = sum(max(counts.values()) > 1 for counts in self.value_counts)
        return 2 * self.recurring_words(index) < max(repetitive_columns, 1) or self._is_repeated_header(index)

    def has_gaps_like(self, row: Row) -> bool:
        """Whether rows amid the data fill the same cells, as unlabelled rows do."""
        full = [index for index, other in enumerate(self.rows) if self.is_wide(other) and all(other)]
        if len(full) <= 2:
            return False
        return any(list(map(bool, other)) == list(map(bool, row)) for other in self.rows[full[1] : full[-1]])

    def is_units(self, index: int) -> bool:
        """Whether a row gives units: it has words in the numeric columns, and no value that recurs."""
        if index >= len(self.rows) or not self.numeric_columns:
            return False
        row = self.rows[index]
        if any(map(_NUMERIC.fullmatch, row)) or self.recurring_words(index):
            return False
        words = self.words_in_numeric_columns(row)
        return words > 1 or words == sum(map(_is_word, row))

    def _is_repeated_header(self, index: int) -> bool:
        """Whether a row comes again only as a whole, and rarely, as the header does in files that were joined.

        Where other rows do the same, the columns determine each other, and this row may be data like them.
        """
        copies = Counter(map(tuple, self.rows))
        distinct_rows_with = [Counter(column) for column in zip(*copies, strict=True)]

        def shares_no_value(row: tuple[str, ...]) -> bool:
            return all(rows[cell] == 1 for cell, rows in zip(row, distinct_rows_with, strict=True) if cell)

        candidate = tuple(self.rows[index])
        about_as_rare = [row for row, times in copies.items() if 1 < times <= 4 * copies[candidate]]
        is_alone = list(filter(shares_no_value, about_as_rare)) == [candidate]
        return is_alone and 3 * copies[candidate] <= len(self.rows)


def _filled(row: Row) -> Row:
    return [cell for cell in row if cell]


def _is_word(cell: str) -> bool:
    return not _NUMERIC.fullmatch(cell) and cell.lower() not in MARKERS


def _is_mostly_numeric(counts: Counter[str]) -> bool:
    numbers = sum(times for cell, times in counts.items() if _NUMERIC.fullmatch(cell))
    words = sum(times for cell, times in counts.items() if _is_word(cell))
    return numbers > words


def _row_at(line: int, grid: Grid, source: Source) -> int:
    if line not in grid.lines:
        raise InputError(
            f"{source} has no names on {source.at([line])}. Give --header the {source.unit} that holds them."
        )
    return int(np.searchsorted(grid.lines, line))


def _find_header(head: _Head, grid: Grid, source: Source) -> int:
    """The header's row: of the wide rows above the first numbers, the one with the most words."""

    def likeness_to_header(index: int) -> tuple[int, int, bool]:
        row = head.rows[index]
        new_words = sum(map(_is_word, row)) - head.recurring_words(index)
        follows_gap = grid.lines[index] - 1 in grid.empty_lines
        return head.words_in_numeric_columns(row), new_words, follows_gap

    wide = [index for index, row in enumerate(head.rows) if head.is_wide(row)] or [0]
    if above_numbers := list(takewhile(lambda index: head.words_in_numeric_columns(head.rows[index]), wide)):
        return max(above_numbers, key=likeness_to_header)

    first = wide[0]
    if not head.numeric_columns and head.is_header_of_words(first):
        return first
    row = head.rows[first]
    line = int(grid.lines[first])
    if _counts_up(_filled([row[index] for index in head.numeric_columns])):
        advice = remedy(cli="; --header 0 says they are data", python="")
        source.note("numbers_as_names", f"Took the numbers on {source.at([line])} for names{advice}.")
        return first
    advice = remedy(
        cli=f"Give --header 0 if it is, or else the {source.unit} of the names, as in --header {line}",
        python="Put the columns' names above it",
    )
    raise InputError(
        f"{source} seems to have no header: {source.at([line])}, {quoted(', '.join(row))}, looks like "
        f"data. {advice}."
    )


def _counts_up(cells: Row) -> bool:
    """Whether the cells are 0, 1, 2, ..., as pandas names columns, or a run of years."""
    if len(cells) < 3 or not all(re.fullmatch(r"\d{1,9}", cell) for cell in cells):
        return False
    is_run = all(int(after) == int(before) + 1 for before, after in pairwise(cells))
    return is_run and bool(re.fullmatch(r"0|(19|20)\d\d", cells[0]))


def _find_end(head: _Head, grid: Grid, start: int) -> int:
    """The row after the last one of data."""
    for end in range(len(grid), max(start, len(grid) - _FOOTER_ROWS), -1):
        if not _is_footer(grid.row(end - 1), head):
            return end
    return len(grid)


def _is_footer(row: Row, head: _Head) -> bool:
    """Whether a row is a summary such as ``Total, 12, 34``, or a remark such as ``Source: our shop``."""
    label, *rest = _filled(row)
    if any(label in other for other in head.rows if other != row):
        return False
    if _SUMMARY.fullmatch(label) and rest and not any(map(_is_word, rest)):
        return True
    is_remark = not head.is_wide(row) and _is_word(label) and (not rest or label.endswith(":"))
    return is_remark and not head.has_gaps_like(row)


def _ends_in_totals(head: _Head, grid: Grid, start: int, end: int) -> bool:
    """Whether the last row, whatever it is called, is the sum of the others in two columns, or in the only one."""
    columns = head.numeric_columns[:_SUMMED_COLUMNS]
    if end - start <= _FEWEST_SUMMED or not columns:
        return False
    sums = sum(_ends_in_sum(grid.column(index)[start:end]) for index in columns)
    return sums >= min(2, len(columns))


def _ends_in_sum(cells: pa.Array) -> bool:
    """Whether the last cell is the sum of the others, with either decimal mark."""
    first_and_last = pa.concat_arrays([cells[:-1][:_HEAD_ROWS], cells[-1:]])
    for mark in ".,":
        sample = _rough_numbers(first_and_last, mark)
        if not sample[-1] > sample[:-1].max():  # This rules out nearly every column, so few are parsed twice.
            continue
        numbers = _rough_numbers(cells, mark)
        above = numbers[:-1]
        if (above > 0).sum() >= _FEWEST_SUMMED and np.isclose(above.sum(), numbers[-1], rtol=1e-6, atol=0):
            return True
    return False


def _rough_numbers(cells: pa.Array, decimal_mark: str) -> np.ndarray:
    """Numbers without their units and thousands separators, and 0 for anything else."""
    bare = pc.replace_substring_regex(cells, rf"[^-\d{decimal_mark}]", "")
    with_points = pc.replace_substring(bare, decimal_mark, ".").to_pandas()
    return pd.to_numeric(with_points, errors="coerce").astype(float).fillna(0).to_numpy()


def _repeats_of(titles: Row, grid: Grid, rows: np.ndarray) -> list[int]:
    """The rows that equal the header, as in files that were joined end to end."""
    if not any(titles):
        return []
    last = max(index for index, title in enumerate(titles) if title)
    ends_alike = pc.equal(grid.column(last), titles[last]).to_numpy(zero_copy_only=False)
    return [row for row in rows[ends_alike[rows]] if _is_word(titles[last]) and grid.row(row) == titles]


def _name_columns(titles: Row, grid: Grid, rows: np.ndarray, source: Source) -> dict[int, str]:
    """The name of each column that has a name or a value."""
    names = {}
    for index, title in enumerate(titles):
        if title:
            names[index] = title
        elif pc.any(pc.not_equal(pc.utf8_trim_whitespace(grid.column(index).take(rows)), "")).as_py():
            names[index] = f"column {index + 1}"
            source.note("unnamed_columns", "Made up a name for each column without one:", names[index])
        else:
            source.note("skipped_empty_columns", "Skipped columns that have neither a name nor a value.")
    return names


def _note_skipped(rows: range, code: str, where: str, grid: Grid, source: Source) -> None:
    if rows:
        text = ", ".join(_filled(grid.row(rows[0])))
        source.note(code, f"Skipped {source.at(grid.lines[rows].tolist())} {where}: {quoted(text)}.")
