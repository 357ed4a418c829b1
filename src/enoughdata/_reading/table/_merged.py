"""Cells of a sheet that are merged over several rows, such as a patient's ID beside their visits."""

import re
from collections.abc import Iterable, Iterator
from typing import IO, NamedTuple
from xml.parsers import expat

_MERGE_CELL = re.compile(rb"""<(?:\w+:)?mergeCell\s+ref=["']([A-Z]{1,3})(\d{1,7}):[A-Z]{1,3}(\d{1,7})["']""")
_BLOCK, _LONGEST_TAG = 2**20, 100


class Merge(NamedTuple):
    """Rows count from 1, as in the sheet. The column is the leftmost, and counts from 0."""

    column: int
    first_row: int
    last_row: int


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
    """From a sheet's XML. openpyxl tells of them only if it holds the whole workbook in memory."""
    from openpyxl.utils import column_index_from_string

    merges = set()
    text = b""
    while block := sheet.read(_BLOCK):
        text = text[-_LONGEST_TAG:] + block
        for letters, first, last in _MERGE_CELL.findall(text):
            merges.add(Merge(column_index_from_string(letters.decode()) - 1, int(first), int(last)))
    return merges


def merges_in_ods(content: IO[bytes], title: str) -> list[Merge]:
    """From the workbook's ``content.xml``, for the sheet of this title. calamine does not tell of them."""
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
