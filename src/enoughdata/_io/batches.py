"""How a batch that was sent out for labelling is marked, so that a later audit knows its rows."""

import csv
import io
import re
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

GUESS = "enoughdata_guess"
REASON = "enoughdata_reason"
SUMMARY = "enoughdata_summary"
ADDED_COLUMNS = (GUESS, REASON, SUMMARY)
RANDOM = "random"  # The reason of a row that no model chose.
# Files have no columns, so their names begin with these.
PICKED_FILE = "enoughdata-picked-"
RANDOM_FILE = "enoughdata-random-"
LISTING = "batch.csv"  # Beside those files.

FORMULA_SIGNS = r"[=+\-@\t\r]"
_FORMULA = re.compile(rf"\s*{FORMULA_SIGNS}")
_NUMBER = re.compile(r" *[+-][$€£]?[\d.,' ]*([eE][+-]?\d+)? ?[%$€£]? *")


def was_picked(reasons: Iterable[str]) -> np.ndarray:
    """For each value of the column of reasons, whether a model chose the row."""
    return np.array([reason.strip().casefold() not in ("", RANDOM) for reason in reasons], bool)


def file_was_picked(names: Iterable[str]) -> np.ndarray:
    """For each name of a file, whether a model chose the file."""
    return np.array([PICKED_FILE in name for name in names], bool)


def as_key(cell: str) -> str:
    """What is left of an ID or of a file's name after a spreadsheet or a labelling tool has had it."""
    from enoughdata._io.columns import fold  # It needs pandas, which `forecast` does without.

    key = fold(cell).lstrip("'").replace("\\", "/")
    if named := re.search(f"({PICKED_FILE}|{RANDOM_FILE}).*", key):
        return named[0]
    if whole := re.fullmatch(r"(\d+|[1-9]\d{0,2}(?:,\d{3})+)(?:[.,]00?)?", key):
        return whole[1].replace(",", "").lstrip("0") or "0"
    return key


def as_plain_text(cell: str) -> str:
    """The cell, behind an apostrophe if a spreadsheet would take it for a formula. A signed number stays."""
    if _FORMULA.match(cell) and not _NUMBER.fullmatch(cell):
        return f"'{cell}"
    return cell


def safe_csv(columns: Mapping[str, Iterable[Any]]) -> str:
    """A CSV file in which text stays text in a spreadsheet."""
    lines = io.StringIO()
    csv.writer(lines, lineterminator="\n").writerow(map(as_plain_text, columns))
    # Quotes keep a spreadsheet that splits at another delimiter from finding a formula inside a text.
    writer = csv.writer(lines, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
    for row in zip(*columns.values(), strict=True):
        writer.writerow(as_plain_text(cell) if isinstance(cell, str) else cell for cell in row)
    text = lines.getvalue()
    return text if text.isascii() else f"\ufeff{text}"  # Excel reads UTF-8 only after this mark.
