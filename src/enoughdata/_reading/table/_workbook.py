"""Excel workbooks."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import openpyxl
from openpyxl.cell.read_only import ReadOnlyCell

from enoughdata._errors import InputError
from enoughdata._reading.table._edit import Edit, Excerpt
from enoughdata._reading.table._grid import Cells, Grid, as_text
from enoughdata._reading.table._layout import find_layout
from enoughdata._reading.table._merged import filled_down, merges_in_xlsx
from enoughdata._reading.table._sheets import choose_sheet
from enoughdata._reading.table._source import Source
from enoughdata._reading.table._workbook_copy import WorkbookCopy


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
        dropped = self.layout.positions(edit.drop)
        copy = self._copy(name)
        for index in self.layout.positions([edit.column]):
            copy.change_texts(self.layout.data_lines(), index + 1, edit.new)
        columns = [number for number in range(1, copy.width + 1) if number - 1 not in dropped]
        copy.rearrange(range(1, copy.height + 1), columns, self.layout.captions())
        copy.save(path)

    def write_excerpt(self, excerpt: Excerpt, path: Path, name: Path) -> None:
        kept = {index + 1: title for index, title in self.layout.names.items() if title not in excerpt.added}
        header = None if self.layout.header is None else int(self.layout.grid.lines[self.layout.header])
        copy = self._copy(name)
        copy.rearrange([header, *self.cells().lines[list(excerpt.rows)].tolist()], list(kept))
        for column, title in enumerate(kept.values(), 1):
            copy.fill(column, [title])
        for column, (title, values) in enumerate(excerpt.added.items(), len(kept) + 1):
            copy.fill(column, [title, *values])
        copy.drop_other_sheets()
        copy.save(path)

    def write_rows(self, rows: np.ndarray, path: Path) -> None:
        """What stands above the table, and then these of its rows."""
        lines = self.cells().lines
        copy = self._copy(path)
        copy.rearrange([*range(1, lines[0]), *lines[rows].tolist()], range(1, copy.width + 1))
        copy.drop_other_sheets()
        copy.save(path)

    def _copy(self, name: Path) -> WorkbookCopy:
        with self._reading():
            return WorkbookCopy(self.source.path, self._title, name)

    @contextmanager
    def _open(self, *, results: bool = False) -> Iterator[Any]:
        with self.source.path.open("rb") as file, self._reading():
            book = openpyxl.load_workbook(file, read_only=True, data_only=results, keep_links=False)
            for sheet in book.worksheets:
                sheet.reset_dimensions()  # some programs state a size that would cut the sheet short
            yield book

    @contextmanager
    def _reading(self) -> Iterator[None]:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="openpyxl")  # about styles and extensions it passes over
            try:
                yield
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
