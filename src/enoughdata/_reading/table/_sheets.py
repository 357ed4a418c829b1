"""Choosing the sheet of a workbook, and reading the workbooks that cannot be written back."""

import zipfile
from collections.abc import Callable, Iterable, Sequence
from itertools import islice
from typing import Any
from xml.parsers.expat import ExpatError

from python_calamine import CalamineError, CalamineWorkbook, PasswordError, SheetVisibleEnum

from enoughdata._errors import InputError, listing, remedy, suggest
from enoughdata._reading._names import matches
from enoughdata._reading.table._converted import Converted
from enoughdata._reading.table._grid import Grid
from enoughdata._reading.table._joint import spelled
from enoughdata._reading.table._layout import find_layout
from enoughdata._reading.table._merged import Merge, filled_down, merges_in_ods
from enoughdata._reading.table._source import Source

_PEEK_ROWS = 100


def choose_sheet(
    is_visible: dict[str, bool], rows_of: Callable[[str], Iterable[Sequence[Any]]], source: Source
) -> str:
    """The title that the user gave, or else that of the only visible table."""
    titles, given = list(is_visible), source.options.sheet
    if given is not None:
        if fits := matches(given, titles):
            return fits[0]
        raise InputError(f"Sheet {given!r} is not in {source}. {suggest(given, titles)}")
    if len(titles) == 1:
        return titles[0]
    visible = [title for title in titles if is_visible[title]]
    tables = [title for title in visible if _holds_table(rows_of(title))] or visible
    if len(tables) != 1:
        advice = remedy(cli="Choose one with --sheet", python="Save the one to read as a file of its own")
        raise InputError(f"{source} has the sheets {listing(titles, most=12)}. {advice}.")
    advice = remedy(cli="; --sheet chooses another", python="")
    source.note(f"Read the sheet {tables[0]!r}, the only visible table{advice}.")
    return tables[0]


def _holds_table(rows: Iterable[Sequence[Any]]) -> bool:
    return sum(sum(value not in (None, "") for value in row) > 1 for row in islice(rows, _PEEK_ROWS)) > 2


def read_other_workbook(source: Source) -> Converted:
    """An ``.xls``, ``.xlsb`` or ``.ods`` file. Formulas count as the values that were saved with them."""
    source.unit = "row"
    try:
        with source.path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:

            def rows_of(title: str) -> list[list[Any]]:
                sheet = book.get_sheet_by_name(title)
                source.allow(cells=sheet.height * sheet.width)
                return sheet.to_python(skip_empty_area=False)

            shown = {sheet.name: sheet.visible == SheetVisibleEnum.Visible for sheet in book.sheets_metadata}
            title = choose_sheet(shown, rows_of, source)
            rows = rows_of(title)
            merges = _merges(book, title, source)
    except InputError:
        raise
    except PasswordError:
        raise InputError(f"{source} has a password. Save it without one.") from None
    except BaseException as error:
        # Some damage makes the library's Rust panic, which is no Exception and has no class to import.
        if (
            not isinstance(error, CalamineError | ExpatError | ValueError)
            and type(error).__name__ != "PanicException"
        ):
            raise
        raise InputError(
            f"{source} is a damaged or password-protected workbook ({error}). Save it again as a plain .xlsx file."
        ) from None
    grid = Grid(filled_down((list(map(spelled, row)) for row in rows), merges), source)
    return Converted(find_layout(grid, source).cells(), source)


def _merges(book: CalamineWorkbook, title: str, source: Source) -> list[Merge]:
    if zipfile.is_zipfile(source.path):
        with zipfile.ZipFile(source.path) as archive:
            if "content.xml" in archive.namelist():
                with archive.open("content.xml") as content:
                    return merges_in_ods(content, title)
    corners = book.get_sheet_by_name(title).merged_cell_ranges or []
    return [Merge(left, top + 1, bottom + 1) for (top, left), (bottom, _) in corners]
