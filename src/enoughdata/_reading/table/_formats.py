"""Telling a table file's format, by its content before its name."""

import json
import re
import zipfile
from pathlib import Path
from typing import Protocol

from enoughdata._errors import InputError
from enoughdata._reading._bundles import cvat_annotations, doccano_parts, parquet_shards
from enoughdata._reading._streams import COMPRESSED, decompressor, unzipping
from enoughdata._reading.table._arff import is_arff, read_arff
from enoughdata._reading.table._cvat import read_cvat
from enoughdata._reading.table._delimited import Delimited
from enoughdata._reading.table._edit import Edit, Excerpt
from enoughdata._reading.table._exports import may_be_nested, read_nested
from enoughdata._reading.table._grid import Cells
from enoughdata._reading.table._json_array import read_json_array
from enoughdata._reading.table._json_lines import JsonLines
from enoughdata._reading.table._parquet import Parquet
from enoughdata._reading.table._sheets import read_other_workbook
from enoughdata._reading.table._source import NESTED, Source
from enoughdata._reading.table._text import Text, open_text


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
    path = source.path
    if shards := parquet_shards(path):
        return Parquet(source, shards)
    if annotations := cvat_annotations(path):
        return read_cvat(annotations, source)
    if path.exists() and not path.is_file():
        kind = "a folder" if path.is_dir() else "a pipe or a device"
        raise InputError(f"{path} is {kind}. Give a table that is saved as a file.")
    with path.open("rb") as file:
        start = file.read(4)
    if start == b"PAR1":
        return Parquet(source, [path])
    if start == b"\xd0\xcf\x11\xe0":
        source.allow(size=path.stat().st_size)
        return read_other_workbook(source)
    if start == b"PK\x03\x04":
        with unzipping(path), zipfile.ZipFile(path) as archive:
            names = set(archive.namelist())
            source.allow(size=sum(entry.file_size for entry in archive.infolist()))
            if parts := doccano_parts(path):
                source.content = b"\n".join(archive.read(part).strip() for part in parts)
        if "xl/workbook.xml" in names:
            from enoughdata._reading.table._workbook import Workbook

            return Workbook(source)
        if "xl/workbook.bin" in names or {"content.xml", "mimetype"} <= names:
            return read_other_workbook(source)
    elif not decompressor(path):
        source.allow(size=path.stat().st_size)
    return _text_table(open_text(source))


def _text_table(text: Text) -> TableFile:
    source = text.source
    with text.lines() as lines:
        opening = lines.read(1000).lstrip()
    if re.match(r"(<\?xml[^>]*>\s*)?<annotations>", opening):
        with source.open() as file:
            return read_cvat(file.read(), source)
    if re.match(r"(?i)<(!doctype|html|\?xml|table)\b", opening):
        raise InputError(f"{source} is a web page or XML, not a table. Save the table as .csv or .xlsx.")
    if opening[:1] in "%@" and is_arff(text):
        return read_arff(text)
    is_json = format_suffix(source.path) in JsonLines.suffixes or re.match(r'(\[\s*)?\{\s*"', opening)
    if not is_json:
        return Delimited(text)
    return read_json_array(text) if opening.startswith("[") else _json_lines(text)


def _json_lines(text: Text) -> TableFile:
    """A table, or the nested export of a labelling tool."""
    table = JsonLines(text)
    names = table.cells().names
    if not may_be_nested(names):
        return table
    with text.lines() as lines:
        export = read_nested([json.loads(line) for line in lines if line.strip()], text.source)
    if export:
        text.source.forget(NESTED, names)
        text.source.unit = "item"
    return export or table


def format_suffix(path: Path) -> str:
    """``.csv`` for both ``a.CSV`` and ``a.csv.gz``."""
    return (path.with_suffix("") if path.suffix.lower() in COMPRESSED else path).suffix.lower()
