"""Workbooks other than ``.xlsx``, and what all workbooks need: choosing a sheet, and filling its merged cells."""

import re
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import IO, Any, NamedTuple
from xml.parsers import expat
from xml.parsers.expat import ExpatError

from python_calamine import CalamineError, CalamineWorkbook, PasswordError, SheetVisibleEnum

from enoughdata._errors import InputError, listing, remedy, suggest
from enoughdata._io.columns import matches
from enoughdata._io.tables.grid import Converted, Grid, spelled
from enoughdata._io.tables.layout import find_layout
from enoughdata._io.tables.source import Source

_MERGE_CELL = re.compile(rb"""<(?:\w+:)?mergeCell\s+ref=["']([A-Z]{1,3})(\d{1,7}):[A-Z]{1,3}(\d{1,7})["']""")
_BLOCK = 2**20
_LONGEST_TAG = 100  # Blocks overlap by so many bytes, so that no tag is cut in two.
_PEEK_ROWS = 100  # The rows that show whether a sheet holds a table.


class Merge(NamedTuple):
    """Rows count from 1, as in the sheet. The column is the leftmost, and counts from 0."""

    column: int
    first_row: int
    last_row: int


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
        is_panic = type(error).__name__ == "PanicException"
        if not (is_panic or isinstance(error, CalamineError | ExpatError | ValueError)):
            raise
        raise InputError(
            f"{source} is a damaged or password-protected workbook ({error}). Save it again as a plain .xlsx file."
        ) from None
    grid = Grid(filled_down((list(map(spelled, row)) for row in rows), merges), source)
    return Converted(find_layout(grid, source).cells(), source)


def choose_sheet(
    is_visible: dict[str, bool], rows_of: Callable[[str], Iterable[Sequence[Any]]], source: Source
) -> str:
    """The title that the user gave, or else that of the only visible table."""
    titles = list(is_visible)
    given = source.options.sheet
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
    source.note("sheet_guessed", f"Read the sheet {tables[0]!r}, the only visible table{advice}.")
    return tables[0]


def _holds_table(rows: Iterable[Sequence[Any]]) -> bool:
    """Whether more than two of the first rows hold several values."""
    widths = (sum(value not in (None, "") for value in row) for row in islice(rows, _PEEK_ROWS))
    return sum(width > 1 for width in widths) > 2


def filled_down(rows: Iterable[list[str]], merges: Iterable[Merge]) -> Iterator[tuple[int, list[str]]]:
    """A sheet's numbered rows, with a merged cell's value in each row that it spans. Empty rows stay empty."""
    starting: dict[int, list[Merge]] = {}
    for merge in merges:
        starting.setdefault(merge.first_row, []).append(merge)
    spanning: dict[Merge, str] = {}
    for number, row in enumerate(rows, 1):
        spanning = {merge: value for merge, value in spanning.items() if number <= merge.last_row}
        if any(row):
            for merge, value in spanning.items():
                row += [""] * (merge.column + 1 - len(row))
                row[merge.column] = value
        for merge in starting.get(number, ()):
            if merge.column < len(row):
                spanning[merge] = row[merge.column]
        yield number, row


def merges_in_xlsx(sheet: IO[bytes]) -> set[Merge]:
    """The merged cells in a sheet's XML. openpyxl tells of them only if it holds the whole workbook in memory."""
    from openpyxl.utils import column_index_from_string

    merges = set()
    text = b""
    while block := sheet.read(_BLOCK):
        text = text[-_LONGEST_TAG:] + block
        for letters, first, last in _MERGE_CELL.findall(text):
            merges.add(Merge(column_index_from_string(letters.decode()) - 1, int(first), int(last)))
    return merges


def merges_in_ods(content: IO[bytes], title: str) -> list[Merge]:
    """The merged cells of one sheet in the workbook's ``content.xml``. calamine does not tell of them."""
    merges = []
    is_wanted = False
    row = next_row = 1
    column = 0

    def visit(tag: str, attributes: dict[str, str]) -> None:
        nonlocal is_wanted, row, next_row, column
        if tag == "table:table":
            is_wanted = attributes.get("table:name") == title
        elif is_wanted and tag == "table:table-row":
            row = next_row
            next_row += int(attributes.get("table:number-rows-repeated", 1))
            column = 0
        elif is_wanted and tag in ("table:table-cell", "table:covered-table-cell"):
            height = int(attributes.get("table:number-rows-spanned", 1))
            if height > 1:
                merges.append(Merge(column, row, row + height - 1))
            column += int(attributes.get("table:number-columns-repeated", 1))

    parser = expat.ParserCreate()
    parser.StartElementHandler = visit
    parser.ParseFile(content)
    return merges


def _merges(book: CalamineWorkbook, title: str, source: Source) -> list[Merge]:
    if zipfile.is_zipfile(source.path):
        with zipfile.ZipFile(source.path) as archive:
            if "content.xml" in archive.namelist():
                with archive.open("content.xml") as content:
                    return merges_in_ods(content, title)
    corners = book.get_sheet_by_name(title).merged_cell_ranges or []
    return [Merge(left, top + 1, bottom + 1) for (top, left), (bottom, _) in corners]
