"""Excel workbooks, which are written again with their links, comments and drop-down lists.

openpyxl's own deletions leave links, drop-down lists and formulas pointing at the old places. So the table's sheet is
built anew, cell by cell, and whatever is not carried over is absent and never wrong.
"""

import os
import re
import warnings
import zipfile
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import copy
from itertools import groupby
from pathlib import Path
from typing import Any
from urllib.parse import unquote
from xml.etree import ElementTree

import numpy as np
import openpyxl
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE
from openpyxl.cell.read_only import ReadOnlyCell
from openpyxl.formula.tokenizer import Token, Tokenizer, TokenizerError
from openpyxl.formula.translate import Translator, TranslatorError
from openpyxl.reader.workbook import WorkbookParser
from openpyxl.utils import column_index_from_string, get_column_letter, quote_sheetname, range_boundaries
from openpyxl.worksheet.cell_range import CellRange
from openpyxl.worksheet.datavalidation import DataValidation
from openpyxl.worksheet.hyperlink import Hyperlink
from openpyxl.xml.constants import MAX_ROW

from enoughdata._errors import InputError
from enoughdata._io.formats.sheets import choose_sheet, filled_down, merges_in_xlsx
from enoughdata._io.tables.grid import Cells, Grid, as_text, spelled
from enoughdata._io.tables.layout import find_layout
from enoughdata._io.tables.source import Edit, Excerpt, RowCopier, Source

_PLACE = r"\$?[A-Z]{1,3}\$?\d+"
_REFERENCE = re.compile(
    rf"(?:'?(?P<sheet>.+?)'?!)?(?P<cells>{_PLACE}(?::{_PLACE})?|\$?[A-Z]{{1,3}}:\$?[A-Z]{{1,3}})"
)
_THIS_ROW = re.compile(r".*\[\[#This Row\],\[(?P<column>.*)\]\]")
_TEXT = r'"(?:[^"]|"")*"'
_CONSTANT = rf"{_TEXT}|-?[\d.]+"
_JOINED = rf"(?:{_CONSTANT})(?:\s*&\s*(?:{_CONSTANT}))*"
_PLAIN_LINK = re.compile(rf"(?i)=\s*HYPERLINK\(\s*({_JOINED})\s*(?:,\s*({_JOINED})\s*)?\)")
_NEWER_RULE = ".//{http://schemas.microsoft.com/office/spreadsheetml/2009/9/main}dataValidation"
_BROKEN = "#REF!"


class Workbook:
    """The table in an ``.xlsx`` file. Formulas count as the values that were saved with them."""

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
            source.warn(
                "unsaved_formulas",
                f"Formulas on {source.at(np.unique(self._unsaved).tolist())} have no saved result, and were "
                "read as text. Open the workbook in a spreadsheet and save it to compute them.",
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
        copy.rearrange(range(1, copy.height + 1), columns, self.layout.captions(), keeps_merges=True)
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

    def row_copier(self) -> RowCopier:
        return self.cells().row_copier(self._write_rows)

    def _write_rows(self, rows: np.ndarray, path: Path) -> None:
        """Write what stands above the table, and then these of its rows."""
        lines = self.cells().lines
        copy = self._copy(path)
        copy.rearrange([*range(1, lines[0]), *lines[rows].tolist()], range(1, copy.width + 1))
        copy.drop_other_sheets()
        copy.save(path)

    def _copy(self, name: Path) -> "WorkbookCopy":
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
        """A row's results. A formula that has none is read as its text."""
        cells = list(results)
        for index, (cell, result) in enumerate(zip(row, results, strict=True)):
            if cell.data_type == "f" and result.data_type == "n" and result.value is None:
                self._unsaved.append(line)
                text = str(getattr(cell.value, "text", cell.value))
                cells[index] = ReadOnlyCell(cell.parent, line, index + 1, text, "s")
        return cells


class WorkbookCopy:
    """The workbook at ``path``, to be saved as ``name``. Its table is on the sheet ``title``.

    Formulas become their results, as a dropped column may have fed them, but a ``HYPERLINK`` stays a link. Rows and
    columns count from 1.
    """

    def __init__(self, path: Path, title: str, name: Path) -> None:
        self._folder = path.absolute().parent
        self._new_folder = name.absolute().parent
        self._title = title
        with path.open("rb") as file:
            has_macros = name.suffix.lower() == ".xlsm"
            self._book = openpyxl.load_workbook(file, data_only=True, keep_links=False, keep_vba=has_macros)
            self._sheet = self._book[title]
            self._restore_formulas(openpyxl.load_workbook(file, read_only=True, keep_links=False))
            for sheet_title, rule in _newer_rules(file):
                self._book[sheet_title].add_data_validation(rule)
        self._drop_dependants()
        self.height: int = self._sheet.max_row
        self.width: int = self._sheet.max_column
        # Where each old row and column goes.
        self._rows: dict[int, int] = {}
        self._columns: dict[int, int] = {}

    def _drop_dependants(self) -> None:
        """Remove charts and pivot tables, which would show the wrong cells, and names in other workbooks."""
        for chart in self._book.chartsheets:
            self._book.remove(chart)
        for sheet in self._book.worksheets:
            sheet._charts.clear()
            sheet._pivots.clear()
        for name, defined in list(self._book.defined_names.items()):
            if re.search(r"\[\d+\]", defined.attr_text):
                del self._book.defined_names[name]

    def change_texts(self, rows: Collection[int], column: int, new: Mapping[str, str]) -> None:
        """In some rows of a column, replace each text that ``new`` has."""
        for row in rows:
            cell = self._sheet.cell(row, column)
            if cell.value in new:
                _put(cell, new[cell.value])

    def fill(self, column: int, values: Sequence[str | float | None]) -> None:
        """Write values from the top of a column. Text stays text."""
        for row, value in enumerate(values, 1):
            _put(self._sheet.cell(row, column), value)

    def rearrange(
        self,
        rows: Sequence[int | None],
        columns: Sequence[int],
        captions: Collection[int] = (),
        *,
        keeps_merges: bool = False,
    ) -> None:
        """Keep these rows and columns in this order. None is an empty row, and the rows of ``captions`` stay whole.

        Merged cells can be kept only if all rows keep their places. Otherwise each of their rows gets the value.
        """
        self._rows = {old: new for new, old in enumerate(rows, 1) if old}
        self._columns = {old: new for new, old in enumerate(columns, 1)}
        self._move_lists_away()
        old = self._sheet
        new = self._book.create_sheet(index=self._book.index(old))
        origins = self._merge(new, keeps_merges)
        for row, new_row in self._rows.items():
            kept = range(1, self.width + 1) if row in captions else columns
            for new_column, column in enumerate(kept, 1):
                _copy_cell(origins.get((row, column)) or old.cell(row, column), new.cell(new_row, new_column))
        self._copy_looks(new)
        for rule in old.data_validations.dataValidation:
            for moved in self._moved_rules(rule):
                new.add_data_validation(moved)
        self._book.remove(old)
        new.title = self._title
        new.sheet_state = old.sheet_state
        self._sheet = new
        self._follow_references()

    def drop_other_sheets(self) -> None:
        """Keep only sheets that links lead to or, hidden, that drop-down lists draw on. The table's comes first."""
        sheet = self._sheet
        links = [cell.hyperlink.location or cell.hyperlink.target for cell in _cells(sheet) if cell.hyperlink]
        formulas = [cell.value for cell in _cells(sheet) if cell.data_type == "f"]
        linked = self._sheets_in([*links, *formulas])
        listed = self._sheets_in([rule.formula1 for rule in sheet.data_validations.dataValidation])
        for title in self._book.sheetnames:
            if title in (self._title, *linked):
                continue
            if title in listed:
                self._book[title].sheet_state = "hidden"
                continue
            self._book.remove(self._book[title])
            for name, defined in list(self._book.defined_names.items()):
                if _mentions(defined.attr_text, title):
                    del self._book.defined_names[name]
        self._book.move_sheet(sheet, -self._book.index(sheet))
        sheet.sheet_state = "visible"

    def save(self, path: Path) -> None:
        """Write the workbook, which opens at the table."""
        if self._sheet.sheet_state == "visible":
            self._book.active = self._sheet
        for sheet in self._book.worksheets:
            sheet.sheet_view.tabSelected = sheet is self._book.active
            for cell in _cells(sheet):
                if cell.data_type == "n" and cell.value is not None:
                    cell.value = repr(cell.value)  # Left to itself, openpyxl rounds to 16 digits.
                    cell.data_type = "n"
                if cell.hyperlink and cell.hyperlink.target:
                    cell.hyperlink.target = self._from_new_folder(cell.hyperlink.target)
        self._book.save(path)

    def _from_new_folder(self, target: str) -> str:
        """A link to a file beside the old workbook still leads to it."""
        path = target.replace("\\", "/")
        is_beside = any(os.path.exists(self._folder / form) for form in (path, unquote(path)))  # noqa: PTH110
        if self._new_folder == self._folder or Path(path).is_absolute() or not is_beside:
            return target
        return Path(os.path.relpath(self._folder / path, self._new_folder)).as_posix()

    # Formulas

    def _restore_formulas(self, with_formulas: Any) -> None:
        """Put back the formulas that make links. Any other without a saved result becomes text, as it was read."""
        for sheet in with_formulas.worksheets:
            sheet.reset_dimensions()
            for row in sheet.iter_rows():
                for given in (cell for cell in row if cell.data_type == "f"):
                    cell = self._book[sheet.title].cell(given.row, given.column)
                    formula = str(getattr(given.value, "text", given.value))
                    if "HYPERLINK(" in formula.upper():
                        self._restore_link(cell, formula)
                    elif cell.value is None and cell.data_type == "n":
                        _put(cell, formula)

    def _restore_link(self, cell: Any, formula: str) -> None:
        """Make a plain link of a ``HYPERLINK`` formula, if that needs only the values of the cells that it names."""
        formula = _rewritten(formula, lambda reference: self._as_constant(reference, cell))
        plain = _PLAIN_LINK.fullmatch(formula)
        if not plain:
            cell.value = formula
            return
        target = _joined(plain[1])
        if cell.value is None:
            _put(cell, _joined(plain[2] or plain[1]))
        if target.startswith("#"):
            cell.hyperlink = Hyperlink(cell.coordinate, location=target[1:])
        else:
            cell.hyperlink = target

    def _as_constant(self, reference: str, holder: Any) -> str:
        """The value of the single cell that the formula in ``holder`` refers to. Any other reference stays."""
        sheet = holder.parent
        found = _REFERENCE.fullmatch(reference)
        if found and ":" not in found["cells"] and (found["sheet"] or sheet.title) in self._book:
            value = self._book[found["sheet"] or sheet.title][found["cells"].replace("$", "")].value
        elif this_row := _THIS_ROW.fullmatch(reference):
            columns = [
                CellRange(table.ref).min_col + table.column_names.index(this_row["column"])
                for table in sheet.tables.values()
                if holder.coordinate in CellRange(table.ref) and this_row["column"] in table.column_names
            ]
            if not columns:
                return reference
            value = sheet.cell(holder.row, columns[0]).value
        else:
            return reference
        if isinstance(value, int | float):
            return spelled(value)
        return '"' + spelled(value).replace('"', '""') + '"'

    def _own_cells(self, reference: str, holder: str | None) -> str | None:
        """The cells that a reference on the sheet ``holder`` names, if they are on the table's sheet."""
        found = _REFERENCE.fullmatch(reference)
        if found and (found["sheet"] or holder or "").replace("''", "'") == self._title:
            return found["cells"]
        return None

    def _moved(self, formula: str, holder: str | None) -> str:
        """A formula with its references to the table at their new places, or broken if those were left out."""

        def moved_part(part: re.Match[str]) -> str:
            if part[0].isdecimal():
                row = int(part[0])
                return str(self._rows.get(row, _BROKEN)) if row <= self.height else part[0]
            column = self._columns.get(column_index_from_string(part[0]))
            return get_column_letter(column) if column else _BROKEN

        def moved(reference: str) -> str:
            cells = self._own_cells(reference, holder)
            if not cells:
                return reference
            new = re.sub(r"[A-Z]+|\d+", moved_part, cells)
            if _BROKEN in new:
                return _BROKEN
            return reference.removesuffix(cells) + new

        return _rewritten(formula, moved)

    def _follow_references(self) -> None:
        """Update the names, links and formulas on any sheet that lead into the table."""
        for defined in self._book.defined_names.values():
            defined.attr_text = self._moved(defined.attr_text, None)
        for sheet in self._book.worksheets:
            for cell in _cells(sheet):
                if cell.data_type == "f":
                    cell.value = self._moved(cell.value, sheet.title)
                if cell.hyperlink and cell.hyperlink.location and not cell.hyperlink.target:
                    cell.hyperlink.location = self._moved(cell.hyperlink.location, sheet.title)

    def _sheets_in(self, formulas: Sequence[str | None]) -> set[str]:
        """The sheets that formulas mention, also through names. ``INDIRECT`` may use any name."""
        text = " ".join({formula for formula in formulas if formula})
        is_indirect = "INDIRECT(" in text.upper()
        for name, defined in self._book.defined_names.items():
            if is_indirect or name.casefold() in _words(text):
                text += f" {defined.attr_text}"
        return {
            sheet.title
            for sheet in self._book.worksheets
            if _mentions(text, sheet.title) or _words(text) & set(map(str.casefold, sheet.tables))
        }

    # Drop-down lists and other rules for what may be typed

    def _move_lists_away(self) -> None:
        """A list whose choices stand on the table's own sheet gets a copy of them on a hidden one."""
        lists = None
        column = 0
        for sheet in self._book.worksheets:
            for rule in sheet.data_validations.dataValidation:
                source = (rule.formula1 or "").removeprefix("=")
                if defined := sheet.defined_names.get(source) or self._book.defined_names.get(source):
                    source = defined.attr_text
                    rule.formula1 = source
                cells = self._own_cells(source, sheet.title)
                if rule.type != "list" or not cells:
                    continue
                if lists is None:
                    lists = self._book.create_sheet("Lists")
                    lists.sheet_state = "hidden"
                left, top, right, bottom = range_boundaries(cells)
                rows = self._sheet.iter_rows(top, min(bottom or MAX_ROW, self.height), left, right, True)
                choices = [value for row in rows for value in row if value is not None] or [None]
                column += 1
                for row, choice in enumerate(choices, 1):
                    _put(lists.cell(row, column), choice)
                letter = get_column_letter(column)
                rule.formula1 = f"{quote_sheetname(lists.title)}!${letter}$1:${letter}${len(choices)}"

    def _moved_rules(self, rule: DataValidation) -> Iterator[DataValidation]:
        """The rule for each column that it covers. One that needs a cell which was left out is dropped."""
        areas = sorted(rule.sqref.ranges, key=lambda area: (area.min_row, area.min_col))
        for column, new_column in self._columns.items():
            covering = [area for area in areas if area.min_col <= column <= area.max_col]
            rows = [
                row for row in self._rows if any(area.min_row <= row <= area.max_row for area in covering)
            ]
            if not rows:
                continue
            runs = _runs([self._rows[row] for row in rows])
            if self.height in rows:  # It may reach on below the table, for rows to come.
                runs[-1][1] += max(area.max_row for area in covering) - self.height
            moved = copy(rule)
            letter = get_column_letter(new_column)
            moved.sqref = " ".join(f"{letter}{first}:{letter}{last}" for first, last in runs)
            # A rule's formulas are written for its first cell.
            origin = f"{get_column_letter(areas[0].min_col)}{areas[0].min_row}"
            first_cell = f"{get_column_letter(column)}{rows[0]}"
            for name in ("formula1", "formula2"):
                if formula := getattr(rule, name):
                    setattr(moved, name, self._moved(_translated(formula, origin, first_cell), self._title))
            if _BROKEN not in f"{moved.formula1}{moved.formula2}":
                yield moved

    # Looks

    def _merge(self, new: Any, keeps_merges: bool) -> dict[tuple[int, int], Any]:
        """Merge what stays together. Return the cell that each place shows, where that is another place's."""
        origins: dict[tuple[int, int], Any] = {}
        for area in self._sheet.merged_cells.ranges:
            rows = [row for row in range(area.min_row, area.max_row + 1) if row in self._rows]
            columns = [column for column in range(area.min_col, area.max_col + 1) if column in self._columns]
            if not (rows and columns):
                continue
            if keeps_merges:
                if len(rows) > 1 or len(columns) > 1:
                    left = self._columns[columns[0]]
                    right = self._columns[columns[-1]]
                    new.merged_cells.add(
                        CellRange(min_col=left, min_row=rows[0], max_col=right, max_row=rows[-1])
                    )
                rows = rows[:1]
            origins |= {(row, columns[0]): self._sheet.cell(area.min_row, area.min_col) for row in rows}
        return origins

    def _copy_looks(self, new: Any) -> None:
        """Carry over widths, heights, frozen titles, and the pictures that sit in cells."""
        old = self._sheet
        for span in list(old.column_dimensions.values()):
            for column in self._columns.keys() & range(span.min or 0, (span.max or 0) + 1):
                dimension = new.column_dimensions[get_column_letter(self._columns[column])]
                dimension.width = span.width
                dimension.hidden = span.hidden
        for row in self._rows.keys() & old.row_dimensions.keys():
            new.row_dimensions[self._rows[row]].height = old.row_dimensions[row].height
        new.sheet_view.rightToLeft = old.sheet_view.rightToLeft
        pane = old.sheet_view.pane
        if pane and pane.state == "frozen":
            rows = sum(row <= (pane.ySplit or 0) for row in self._rows)
            columns = sum(column <= (pane.xSplit or 0) for column in self._columns)
            new.freeze_panes = f"{get_column_letter(columns + 1)}{rows + 1}"
        for picture in old._images:
            start = getattr(picture.anchor, "_from", None)
            if start and start.row + 1 in self._rows and start.col + 1 in self._columns:
                down = self._rows[start.row + 1] - start.row - 1
                right = self._columns[start.col + 1] - start.col - 1
                corners = [
                    getattr(picture.anchor, name) for name in ("_from", "to") if hasattr(picture.anchor, name)
                ]
                for corner in corners:
                    corner.row += down
                    corner.col += right
                new.add_image(picture)


def _newer_rules(file: Any) -> Iterator[tuple[str, DataValidation]]:
    """Each sheet's rules that draw on another sheet. Excel keeps those in an extension, which openpyxl passes over."""
    with zipfile.ZipFile(file) as archive:
        parser = WorkbookParser(archive, "xl/workbook.xml", keep_links=False)
        parser.parse()
        for sheet, part in parser.find_sheets():
            content = archive.read(part.target)
            if b"extLst" not in content:
                continue
            for element in ElementTree.fromstring(content).iterfind(_NEWER_RULE):
                settings = {key: value for key, value in element.attrib.items() if "}" not in key}
                parts = {child.tag.rpartition("}")[2]: "".join(child.itertext()).strip() for child in element}
                yield sheet.name, DataValidation(**settings, **parts)


def _cells(sheet: Any) -> list[Any]:
    """A sheet's cells that exist. Asking for a sheet's rows would make every cell up to its farthest one."""
    return list(sheet._cells.values())


def _words(formula: str) -> set[str]:
    return set(re.findall(r"[\w.]+", formula.casefold()))


def _put(cell: Any, value: Any) -> None:
    """Set a cell's value. Left to itself, openpyxl makes a formula of text that starts with "="."""
    if isinstance(value, str):
        cell.value = ILLEGAL_CHARACTERS_RE.sub(" ", value)
        cell.data_type = "s"
    else:
        cell.value = value


def _copy_cell(old: Any, new: Any) -> None:
    if old.hyperlink:
        new.hyperlink = copy(old.hyperlink)
    new.value = old.value
    new.data_type = old.data_type
    new._style = copy(old._style)
    if old.comment:
        new.comment = copy(old.comment)


def _rewritten(formula: str, change: Callable[[str], str]) -> str:
    """A formula, with or without its "=", in which each reference has gone through ``change``."""
    try:
        tokens = Tokenizer("=" + formula.removeprefix("=")).items
    except (TokenizerError, IndexError):
        return formula
    parts = [change(token.value) if token.subtype == Token.RANGE else token.value for token in tokens]
    if formula.startswith("="):
        parts.insert(0, "=")
    return "".join(parts)


def _translated(formula: str, origin: str, place: str) -> str:
    """A rule's formula, as it would be if it were copied from one cell to another."""
    try:
        return Translator("=" + formula.removeprefix("="), origin).translate_formula(place)[1:]
    except (TokenizerError, TranslatorError):
        return _BROKEN


def _joined(constants: str) -> str:
    """The text that ``"a" & 1`` makes."""
    parts = re.findall(_CONSTANT, constants)
    return "".join(part[1:-1].replace('""', '"') if part.startswith('"') else part for part in parts)


def _mentions(formula: str, sheet: str) -> bool:
    title = re.escape(sheet.replace("'", "''"))
    return bool(re.search(rf"(?i)(?<!\w){title}'?!", formula))


def _runs(numbers: Sequence[int]) -> list[list[int]]:
    """The first and the last of each stretch of consecutive numbers."""
    stretches = (list(run) for _, run in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0]))
    return [[stretch[0][1], stretch[-1][1]] for stretch in stretches]


def _texts(row: list[Any]) -> list[str]:
    texts = [as_text(cell.value) for cell in row]
    while texts and not texts[-1]:  # formatting can reach thousands of columns past the values
        texts.pop()
    return texts
