"""CSV, TSV and their kin.

Importing this module loads neither pandas nor pyarrow, so that `read_plain_numbers` is instant.
"""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from enoughdata._errors import InputError, remedy
from enoughdata._io.batches import FORMULA_SIGNS, REASON, as_plain_text
from enoughdata._io.tables.source import DELIMITERS, Edit, Excerpt, RowCopier, Text

if TYPE_CHECKING:
    from enoughdata._io.tables.grid import Cells, Grid

_SAMPLE_LINES = 200  # The delimiter is found from so many lines,
_SAMPLE_SIZE = 2**20  # or from so many characters.
_USUAL_DELIMITERS = "\t;|,"
_FEW_LINES = 0.2  # A delimiter that splits a smaller share of the lines is part of the text.
_DELIMITER_NAMES = {delimiter: name for name, delimiter in DELIMITERS.items()}

_LARGEST_PLAIN_FILE = 2**16
_NUMBER = r"-?(?:0|[1-9]\d{0,14})(?:\.\d+)?(?:e-\d\d?)?"  # Without leading zeros: 007 may be a name.
_PLAIN = re.compile(rf"[A-Za-z]\w*(?:,[A-Za-z]\w*)+(?:\r?\n{_NUMBER}(?:,{_NUMBER})+)+(?:\r?\n)?".encode())


def read_plain_numbers(path: Path) -> dict[str, list[str]] | None:
    """The columns of a small file of numbers, as a program writes it, with nothing to guess. None for any other."""
    if not path.is_file() or path.stat().st_size >= _LARGEST_PLAIN_FILE:
        return None
    content = path.read_bytes()
    if not _PLAIN.fullmatch(content):
        return None
    names, *rows = csv.reader(content.decode().splitlines())
    if len(set(names)) < len(names) or any(len(row) != len(names) for row in rows):
        return None
    return {name: [row[index] for row in rows] for index, name in enumerate(names)}


def top_of_table(text: Text) -> "Cells | None":
    """The first rows of a text that may be no table, or None if it has no header. Broken rows do no harm."""
    from enoughdata._io.tables.grid import Grid
    from enoughdata._io.tables.layout import find_layout

    source = text.source.silent()
    sample = _sample(text)
    delimiter = max(_USUAL_DELIMITERS, key=lambda delimiter: _fit(sample, delimiter).lines)
    if not _fit(sample, delimiter).lines and _is_spaced(sample):
        delimiter = " "
    rows = csv.reader(sample, delimiter=delimiter, skipinitialspace=True)
    grid = Grid(enumerate(rows, start=1), source)
    try:
        return find_layout(grid, source).cells()
    except InputError:
        return None


class _BrokenQuotes(InputError):
    """A quoted value that does not end where it should."""


class Delimited:
    """A delimited text file, split by the standard ``csv``, which is strict about quotes and counts lines."""

    is_text = True

    def __init__(self, text: Text) -> None:
        from enoughdata._io.tables.layout import find_layout

        self.text = text
        self.source = text.source
        self.delimiter = _find_delimiter(text)
        self.suffixes: tuple[str, ...] = (".tsv" if self.delimiter == "\t" else ".csv", ".txt", "")
        self.source.implies_point = self.delimiter == ","
        self.has_quotes = True
        try:
            grid = self._read_grid()
        except _BrokenQuotes:
            if self.delimiter != "\t":
                raise
            self.has_quotes = False
            self.source.note(
                "loose_quotes", "Read quotation marks as part of the text, because they do not pair up."
            )
            grid = self._read_grid()
        self.layout = find_layout(grid, self.source)
        self._check_widths()

    def cells(self) -> "Cells":
        import pyarrow.compute as pc

        cells = self.layout.cells()
        if REASON not in cells.names:
            return cells
        # A batch that comes back has the apostrophes that `write_excerpt` gave it.
        guarded = rf"^'(\s*{FORMULA_SIGNS})"
        return replace(
            cells, column=lambda index: pc.replace_substring_regex(cells.column(index), guarded, r"\1")
        )

    def write(self, edit: Edit, path: Path, name: Path) -> None:
        with self.text.lines() as lines:
            self.text.write(self._edited(lines, edit), path, name)

    def write_excerpt(self, excerpt: Excerpt, path: Path, name: Path) -> None:
        columns = [
            [title, *cells.take(excerpt.rows).to_pylist()]
            for title, cells in self.cells().items()
            if title not in excerpt.added
        ]
        columns += [[title, *map(self._spelled, values)] for title, values in excerpt.added.items()]
        # Quotes keep a spreadsheet that splits at another delimiter from finding a formula inside a text.
        quoting: int = csv.QUOTE_MINIMAL
        if any(re.search(rf"[,;\t]\s*{FORMULA_SIGNS}", cell) for column in columns for cell in column):
            quoting = csv.QUOTE_ALL
        lines = io.StringIO()
        writer = csv.writer(lines, delimiter=self.delimiter, quoting=quoting)  # type: ignore[arg-type]
        writer.writerows(map(as_plain_text, row) for row in zip(*columns, strict=True))
        encodable = lines.getvalue().encode(self.text.encoding, "replace").decode(self.text.encoding)
        self.text.write([encodable], path, name)

    def row_copier(self) -> RowCopier:
        """Every copy has the header, and whatever stands above it."""
        lines = self.text.all_lines()
        starts = [*(self.layout.grid.lines - 1), len(lines)]
        head_height = starts[self.layout.rows[0]]
        for line in self.layout.grid.empty_lines:
            if line > head_height:
                lines[line - 1] = ""
        records = ["".join(lines[starts[row] : starts[row + 1]]) for row in self.layout.rows]
        return self.text.row_copier(records, head="".join(lines[:head_height]))

    def _read_grid(self) -> "Grid":
        from enoughdata._io.tables.grid import Grid

        with self.text.lines() as lines:
            return Grid(self._records(lines), self.source)

    def _records(self, lines: Iterable[str]) -> Iterator[tuple[int, list[str]]]:
        """Each record's first line number and its values."""
        reader = csv.reader(
            lines,
            delimiter=self.delimiter,
            quoting=csv.QUOTE_MINIMAL if self.has_quotes else csv.QUOTE_NONE,
            skipinitialspace=True,
            strict=True,
        )
        line = 1
        try:
            for row in reader:
                if reader.line_num > line and self.delimiter == "\t" and any(map(_spans_rows, row)):
                    raise csv.Error
                yield line, row
                line = reader.line_num + 1
        except csv.Error:
            raise _BrokenQuotes(
                f"A quoted value on line {line} of {self.source} does not end where it should. Close the "
                'quote, and write a quotation mark inside it as "".'
            ) from None

    def _check_widths(self) -> None:
        """Refuse values past the last named column, and warn of rows that are shorter or longer than usual."""
        layout = self.layout
        grid = layout.grid
        widths = grid.widths[layout.rows]
        usual = int(np.bincount(widths).argmax())
        named = usual if layout.header is None else int(grid.widths[layout.header])
        if unnamed := [index for index in layout.names if index >= named]:
            row = next(row for row in layout.rows[widths > unnamed[0]] if grid.row(row)[unnamed[0]])
            columns = "is 1 column" if named == 1 else f"are {named} columns"
            advice = remedy(
                cli="name every column, or give --delimiter or --header", python="or name every column"
            )
            raise InputError(
                f"Line {grid.lines[row]} of {self.source} has {grid.widths[row]} values, but there {columns}. "
                f"Put quotes around values that hold {self.delimiter!r}, {advice}."
            )

        lines = grid.lines[layout.rows]
        if short := lines[widths <= max(layout.names)].tolist():
            text = f"Too few values on {self.source.at(short)}: the last columns were read as missing."
            self.source.warn("too_few_values", text)
        if long := lines[widths > max(usual, named)].tolist():
            text = f"More separators on {self.source.at(long)} than elsewhere: values may have shifted."
            self.source.warn("too_many_separators", text)

    def _edited(self, lines: Iterable[str], edit: Edit) -> Iterator[str]:
        """The records with the edit applied, and every other character as it was."""
        dropped = self.layout.positions(edit.drop)
        changed = self.layout.positions([edit.column])
        data_lines = self.layout.data_lines()
        captions = self.layout.captions()
        consumed: list[str] = []

        def remembered() -> Iterator[str]:
            for line in lines:
                consumed.append(line)
                yield line

        for line, row in self._records(remembered()):
            record = "".join(consumed)
            consumed.clear()
            body = record.rstrip("\r\n")
            if line in captions or not body.strip(" "):
                yield record
                continue
            values = self._split_as_written(body)
            for index in changed:
                if line in data_lines and index < len(row) and row[index] in edit.new:
                    values[index] = self._quoted_like(edit.new[row[index]], values[index])
            kept = self.delimiter.join(text for index, text in enumerate(values) if index not in dropped)
            if not kept and self.has_quotes:
                kept = '""'  # An empty line would not be a row.
            yield kept + record[len(body) :]

    def _split_as_written(self, record: str) -> list[str]:
        """A record's values, with their quotes and the spaces before them."""
        if self.delimiter == " " or (self.has_quotes and '"' in record):
            delimiter = re.escape(self.delimiter)
            return re.findall(rf'( *"(?:[^"]|"")*+"| *[^{delimiter}]*){delimiter}', record + self.delimiter)
        return record.split(self.delimiter)

    def _quoted_like(self, text: str, old: str) -> str:
        """A new value, in quotes if the old one was or if it needs them."""
        breaks = f"[{re.escape(self.delimiter)}\r\n]"
        if not self.has_quotes:
            return re.sub(breaks, " ", text)
        needs_quotes = re.search(f'{breaks}|"|^ ', text) or (self.delimiter == " " and not text)
        if needs_quotes or old.lstrip(" ").startswith('"'):
            return '"' + text.replace('"', '""') + '"'
        return text

    def _spelled(self, value: str | float | None) -> str:
        """An added value, with the file's decimal mark."""
        if not isinstance(value, float):
            return value or ""
        usual_mark = "," if self.delimiter == ";" else "."
        return f"{value:.6g}".replace(".", self.source.options.decimal or usual_mark)


class _Fit(NamedTuple):
    """How many lines and cells of a sample lie in rows of the commonest width above one."""

    lines: int
    cells: int


def _find_delimiter(text: Text) -> str:
    """The delimiter that splits most lines alike. In a tie the comma loses: it may be a decimal mark."""
    source = text.source
    sample = _sample(text)
    given = source.options.delimiter
    if given:
        candidates = given
    elif declared := re.fullmatch(r'"?sep=([^"\r\n])"?\s*', "".join(sample[:1])):
        candidates = declared[1]
    else:
        candidates = _USUAL_DELIMITERS
    fits = {delimiter: _fit(sample, delimiter) for delimiter in candidates}
    delimiter = max(fits, key=lambda delimiter: fits[delimiter].lines)
    best = fits[delimiter]

    if not best.lines:
        if not given and _is_spaced(sample):
            advice = remedy(cli="Give --delimiter space", python="Save it with commas")
            raise InputError(f"{source} has spaces but no other separator. {advice}.")
        return given or ","
    filled_lines = sum(1 for line in sample if line.strip())
    if len(candidates) > 1 and best.lines < _FEW_LINES * filled_lines:
        return ","  # One column, such as texts of which a few have a semicolon.
    if not given and delimiter != ",":
        name = _DELIMITER_NAMES.get(delimiter, repr(delimiter))
        source.note("delimiter_guessed", f"Split the columns at each {name}.")
    source.allow(cells=best.cells * text.line_count // len(sample))
    return delimiter


def _sample(text: Text) -> list[str]:
    """The first lines. From here on, ``csv`` reads values of any length."""
    csv.field_size_limit(2**31 - 1)
    with text.lines() as lines:
        return lines.readlines(_SAMPLE_SIZE)[:_SAMPLE_LINES]


def _fit(sample: list[str], delimiter: str) -> _Fit:
    reader = csv.reader(sample, delimiter=delimiter, skipinitialspace=True)
    lines_by_width = Counter[int]()
    cells_by_width = Counter[int]()
    lines_read = 0
    for width in map(len, reader):
        if width > 1:
            lines_by_width[width] += reader.line_num - lines_read
            cells_by_width[width] += width
        lines_read = reader.line_num
    if not lines_by_width:
        return _Fit(0, 0)
    [(width, lines)] = lines_by_width.most_common(1)
    return _Fit(lines, cells_by_width[width])


def _is_spaced(sample: list[str]) -> bool:
    """Whether spaces split all the lines alike."""
    return _fit(sample, " ").lines == len(sample) > 1


def _spans_rows(value: str) -> bool:
    """Whether two stray quotes in a tab-separated file have made one value of several rows."""
    return "\n" in value and all("\t" in line for line in value.split("\n")[1:])
