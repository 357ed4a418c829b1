"""Excel workbooks."""

import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import openpyxl
from openpyxl.cell import WriteOnlyCell
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE
from openpyxl.cell.read_only import ReadOnlyCell

from enoughdata._errors import InputError
from enoughdata._reading.table._edit import Edit, Excerpt
from enoughdata._reading.table._grid import Cells, Grid, as_text
from enoughdata._reading.table._layout import find_layout
from enoughdata._reading.table._merged import filled_down, merges_in_xlsx
from enoughdata._reading.table._sheets import choose_sheet
from enoughdata._reading.table._source import Source


class Workbook:
    """Formulas count as the values that were saved with them."""

    suffixes: tuple[str, ...] = (".xlsx",)
    is_text = False

    def __init__(self, source: Source) -> None:
        self.source = source
        source.unit = "row"
        self._unsaved: list[int] = []
        with self._open() as book:
            sheet = self._choose_sheet(book)
            self._title = sheet.title
            with sheet._get_source() as xml:
                merges = merges_in_xlsx(xml)
            grid = Grid(filled_down(map(_texts, self._rows(sheet)), merges), source)
        if self._unsaved:
            source.warnings.append(
                f"Formulas on {source.at(np.unique(self._unsaved).tolist())} have no saved result, and were "
                "read as text. Open the workbook in a spreadsheet and save it to compute them."
            )
        self.layout = find_layout(grid, source)

    def cells(self) -> Cells:
        return self.layout.cells()

    def write(self, edit: Edit, path: Path, name: Path) -> None:
        """Copy values into a new workbook: deleting columns in place would leave formulas pointing amiss."""
        dropped, changed = self.layout.positions(edit.drop), self.layout.positions([edit.column])
        captions, data_lines = self.layout.captions(), self.layout.data_lines()
        copy = openpyxl.Workbook(write_only=True)
        with self._open() as book:
            copy.epoch = book.epoch
            for sheet in book.worksheets:
                target = copy.create_sheet(sheet.title)
                target.sheet_state = sheet.sheet_state
                for line, row in enumerate(self._rows(sheet), 1):
                    cut = dropped if sheet.title == self._title and line not in captions else ()
                    new = (
                        dict.fromkeys(changed, edit.new)
                        if sheet.title == self._title and line in data_lines
                        else {}
                    )
                    kept = (index for index in range(len(row)) if index not in cut)
                    target.append([_copy(row[index], target, new.get(index, {})) for index in kept])
        copy.save(path)

    def write_excerpt(self, excerpt: Excerpt, path: Path, name: Path) -> None:
        kept = {index: title for index, title in self.layout.names.items() if title not in excerpt.added}
        lines = self.cells().lines[list(excerpt.rows)].tolist()
        copy, wanted = openpyxl.Workbook(write_only=True), set(lines)
        target = copy.create_sheet(self._title)
        target.append([_new(title, target) for title in (*kept.values(), *excerpt.added)])
        with self._open() as book:
            copy.epoch = book.epoch
            rows = {line: row for line, row in enumerate(self._rows(book[self._title]), 1) if line in wanted}
            for place, row in enumerate(map(rows.__getitem__, lines)):
                own = [_copy(row[index], target, {}) if index < len(row) else None for index in kept]
                target.append([*own, *(_new(values[place], target) for values in excerpt.added.values())])
        copy.save(path)

    def write_rows(self, rows: np.ndarray, path: Path) -> None:
        """A workbook of one sheet: what stands above the table, and then these of its rows."""
        copy, lines = openpyxl.Workbook(write_only=True), self.layout.grid.lines[self.layout.rows] - 1
        target = copy.create_sheet(self._title)
        with self._open() as book:
            copy.epoch, cells = book.epoch, list(self._rows(book[self._title]))
            for line in (*range(lines[0]), *lines[rows]):
                target.append([_copy(cell, target, {}) for cell in cells[line]])
        copy.save(path)

    @contextmanager
    def _open(self, *, results: bool = False) -> Iterator[Any]:
        with self.source.path.open("rb") as file, warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="openpyxl")  # about styles and extensions it passes over
            try:
                book = openpyxl.load_workbook(file, read_only=True, data_only=results, keep_links=False)
                for sheet in book.worksheets:
                    sheet.reset_dimensions()  # some programs state a size that would cut the sheet short
                yield book
            except InputError:
                raise
            except (KeyError, IndexError, TypeError, ValueError, SyntaxError) as error:
                raise InputError(
                    f"{self.source} is a damaged workbook ({error}). Save it again from a spreadsheet."
                ) from error

    def _choose_sheet(self, book: Any) -> Any:
        shown = {sheet.title: sheet.sheet_state == "visible" for sheet in book.worksheets}
        return book[choose_sheet(shown, lambda title: book[title].iter_rows(values_only=True), self.source)]

    def _rows(self, sheet: Any) -> Iterator[list[Any]]:
        """Every row's cells. Results come from a second reader, which starts at the first formula."""
        rows = enumerate(sheet.iter_rows(), 1)
        for line, row in rows:
            if any(cell.data_type == "f" for cell in row):
                with self._open(results=True) as book:
                    results = book[sheet.title].iter_rows(min_row=line)
                    yield self._computed(line, row, next(results))
                    yield from (self._computed(*numbered, next(results)) for numbered in rows)
                return
            yield row

    def _computed(self, line: int, row: list[Any], results: list[Any]) -> list[Any]:
        cells = list(results)
        for index, (cell, result) in enumerate(zip(row, results, strict=True)):
            if cell.data_type == "f" and result.data_type == "n" and result.value is None:
                self._unsaved.append(line)
                text = str(getattr(cell.value, "text", cell.value))
                cells[index] = ReadOnlyCell(cell.parent, line, index + 1, text, "s")
        return cells


def _texts(row: list[Any]) -> list[str]:
    texts = [as_text(cell.value) for cell in row]
    while texts and not texts[-1]:  # formatting can reach thousands of columns past the values
        texts.pop()
    return texts


def _new(value: str | float | None, sheet: Any) -> Any:
    if not isinstance(value, str):
        return value
    cell = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub(" ", value))
    cell.data_type = "s"
    return cell


def _copy(cell: Any, sheet: Any, new: Mapping[str, str]) -> Any:
    if cell.value is None:
        return None
    # Left to itself, openpyxl rounds numbers to 16 digits and makes a formula of text that starts with "=".
    copy = WriteOnlyCell(
        sheet, repr(cell.value) if cell.data_type == "n" else new.get(cell.value, cell.value)
    )
    copy.data_type, copy.number_format = cell.data_type, cell.number_format
    return copy
