"""Telling a table file's format, by its content before its name."""

import re
import zipfile
from pathlib import Path
from typing import Protocol

from enoughdata._errors import InputError
from enoughdata._reading._streams import COMPRESSED
from enoughdata._reading.table._delimited import Delimited
from enoughdata._reading.table._edit import Edit, Excerpt
from enoughdata._reading.table._grid import Cells
from enoughdata._reading.table._json_lines import JsonLines
from enoughdata._reading.table._source import Source
from enoughdata._reading.table._text import open_text


class TableFile(Protocol):
    """A file in one of the formats. The first of its ``suffixes`` is the usual one."""

    suffixes: tuple[str, ...]
    is_text: bool

    def cells(self) -> Cells: ...

    def write(self, edit: Edit, path: Path, name: Path) -> None:
        """Write the edited file to ``path``, which will be renamed to ``name``."""

    def write_excerpt(self, excerpt: Excerpt, path: Path, name: Path) -> None:
        """The same for an excerpt, without any title or footer. No text becomes a spreadsheet's formula."""


def open_table(source: Source) -> TableFile:
    """Recognise the file, and find its columns."""
    if source.path.exists() and not source.path.is_file():
        kind = "a folder" if source.path.is_dir() else "a pipe or a device"
        raise InputError(f"{source.path} is {kind}. Give a table that is saved as a file.")
    with source.path.open("rb") as file:
        start = file.read(4)
    if start == b"\xd0\xcf\x11\xe0":
        raise InputError(f"{source} is an old or password-protected workbook. Save it as a plain .xlsx file.")
    if start == b"PAR1":
        from enoughdata._reading.table._parquet import Parquet

        return Parquet(source)
    if start == b"PK\x03\x04":
        with zipfile.ZipFile(source.path) as archive:
            if "xl/workbook.xml" in archive.namelist():
                from enoughdata._reading.table._workbook import Workbook

                source.allow(size=sum(entry.file_size for entry in archive.infolist()))
                return Workbook(source)
    text = open_text(source)
    with text.lines() as lines:
        opening = lines.read(1000).lstrip()
    if re.match(r"(?i)<(!doctype|html|\?xml|table)\b", opening):
        raise InputError(f"{source} is a web page or XML, not a table. Save the table as .csv or .xlsx.")
    is_json = format_suffix(source.path) in JsonLines.suffixes or re.match(r'(\[\s*)?\{\s*"', opening)
    return JsonLines(text) if is_json else Delimited(text)


def format_suffix(path: Path) -> str:
    """``.csv`` for both ``a.CSV`` and ``a.csv.gz``."""
    return (path.with_suffix("") if path.suffix.lower() in COMPRESSED else path).suffix.lower()
