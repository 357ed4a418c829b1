"""CSV, TSV and their kin."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from enoughdata._errors import InputError, remedy
from enoughdata._io.batches import FORMULA_SIGNS, REASON, as_plain_text
from enoughdata._io.tables.grid import Cells, Grid
from enoughdata._io.tables.layout import find_layout
from enoughdata._io.tables.source import DELIMITERS, Edit, Excerpt, Text
from enoughdata._notes import Note

_SAMPLE_LINES = 200
_SAMPLE_SIZE = 2**20
_FEW_LINES = 0.2
_NAMES = {delimiter: name for name, delimiter in DELIMITERS.items()}


class _BrokenQuotes(InputError):
    """A quoted value that does not end where it should."""


class Delimited:
    """A delimited text file, split by the standard ``csv``, which is strict about quotes and counts lines."""

    is_text = True

    def __init__(self, text: Text) -> None:
        self.text, self.source = text, text.source
        csv.field_size_limit(2**31 - 1)
        self.delimiter, self.has_quotes = self._find_delimiter(), True
        self.suffixes: tuple[str, ...] = (".tsv" if self.delimiter == "\t" else ".csv", ".txt", "")
        self.source.implies_point = self.delimiter == ","
        with text.lines() as lines:
            try:
                grid = Grid(self._records(lines), self.source)
            except _BrokenQuotes:
                if self.delimiter != "\t":
                    raise
                self.has_quotes = False
        if not self.has_quotes:
            self.source.note(
                "loose_quotes", "Read quotation marks as part of the text, because they do not pair up."
            )
            with text.lines() as lines:
                grid = Grid(self._records(lines), self.source)
        self.layout = find_layout(grid, self.source)
        self._check_widths()

    def cells(self) -> Cells:
        cells = self.layout.cells()
        if REASON not in cells.names:
            return cells
        # A batch that comes back has the apostrophes that `write_excerpt` gave it.
        guarded = rf"^'(\s*{FORMULA_SIGNS})"
        return replace(
            cells, column=lambda index: pc.replace_substring_regex(cells.column(index), guarded, r"\1")
        )

    def write_excerpt(self, excerpt: Excerpt, path: Path, name: Path) -> None:
        cells, lines = self.cells(), io.StringIO()
        columns = [
            [title, *cells.column(index).take(excerpt.rows).to_pylist()]
            for index, title in enumerate(cells.names)
            if title not in excerpt.added
        ]
        mark = self.source.options.decimal or ("," if self.delimiter == ";" else ".")
        for title, values in excerpt.added.items():
            numbers = (
                f"{value:.6g}".replace(".", mark) if isinstance(value, float) else value for value in values
            )
            columns.append([title, *(text or "" for text in numbers)])
        # Quotes keep a spreadsheet that splits at another delimiter from finding a formula inside a text.
        risky = any(re.search(rf"[,;\t]\s*{FORMULA_SIGNS}", cell) for column in columns for cell in column)
        writer = csv.writer(
            lines, delimiter=self.delimiter, quoting=csv.QUOTE_ALL if risky else csv.QUOTE_MINIMAL
        )
        writer.writerows(map(as_plain_text, row) for row in zip(*columns, strict=True))
        encoding = self.text.encoding
        self.text.write([lines.getvalue().encode(encoding, "replace").decode(encoding)], path, name)

    def write(self, edit: Edit, path: Path, name: Path) -> None:
        with self.text.lines() as lines:
            self.text.write(self._cut(lines, edit), path, name)

    def _find_delimiter(self) -> str:
        """The one that splits most lines alike. In a tie the comma loses: it may be a decimal mark."""
        with self.text.lines() as lines:
            sample = lines.readlines(_SAMPLE_SIZE)[:_SAMPLE_LINES]
        declared = re.fullmatch(r'"?sep=([^"\r\n])"?\s*', "".join(sample[:1]))
        given = self.source.options.delimiter
        candidates = given or (declared[1] if declared else "\t;|,")
        fits = {delimiter: _fit(sample, delimiter) for delimiter in candidates}
        delimiter = max(fits, key=lambda delimiter: fits[delimiter].lines)
        if not fits[delimiter].lines:
            if not given and _fit(sample, " ").lines == len(sample) > 1:
                advice = remedy(cli="Give --delimiter space", python="Save it with commas")
                raise InputError(f"{self.source} has spaces but no other separator. {advice}.")
            return given or ","
        if len(candidates) > 1 and fits[delimiter].lines < _FEW_LINES * sum(
            map(bool, map(str.strip, sample))
        ):
            return ","  # One column, such as texts of which a few have a semicolon.
        if not given and delimiter != ",":
            self.source.note(
                "delimiter_guessed", f"Split the columns at each {_NAMES.get(delimiter, repr(delimiter))}."
            )
        self.source.allow(cells=fits[delimiter].cells * self.text.line_count // len(sample))
        return delimiter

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
        """A row with too many or too few values has them under the wrong names, or was cut short."""
        grid, rows, header = self.layout.grid, self.layout.rows, self.layout.header
        widths = grid.widths[rows]
        usual = int(np.bincount(widths).argmax())
        named = usual if header is None else int(grid.widths[header])
        for index in (index for index in self.layout.names if index >= named):
            row = next(row for row in rows[widths > index] if grid.row(row)[index])
            raise InputError(
                f"Line {grid.lines[row]} of {self.source} has {grid.widths[row]} values, but there "
                f"{'is 1 column' if named == 1 else f'are {named} columns'}. "
                f"Put quotes around values that hold {self.delimiter!r}, "
                + remedy(
                    cli="name every column, or give --delimiter or --header.", python="or name every column."
                )
            )
        last_named = max(self.layout.names) + 1
        for is_odd, fault in (
            (
                widths < last_named,
                Note.warning(
                    "too_few_values", "Too few values on {}: the last columns were read as missing."
                ),
            ),
            (
                widths > max(usual, named),
                Note.warning(
                    "too_many_separators", "More separators on {} than elsewhere: values may have shifted."
                ),
            ),
        ):
            if is_odd.any():
                self.source.warnings.append(
                    fault.reworded(fault.format(self.source.at(grid.lines[rows[is_odd]].tolist())))
                )

    def _cut(self, lines: Iterable[str], edit: Edit) -> Iterator[str]:
        """The records with the edit applied, and every other character as it was."""
        dropped, changed = self.layout.positions(edit.drop), self.layout.positions([edit.column])
        data_lines = self.layout.data_lines() if changed else set()
        delimiter = re.escape(self.delimiter)
        value = re.compile(rf'( *"(?:[^"]|"")*+"| *[^{delimiter}]*){delimiter}')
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
            if self.delimiter == " " or (self.has_quotes and '"' in body):
                values = value.findall(body + self.delimiter)
            else:
                values = body.split(self.delimiter)
            for index in changed if line in data_lines else ():
                if index < len(row) and row[index] in edit.new:
                    values[index] = self._quote_like(edit.new[row[index]], values[index])
            kept = self.delimiter.join(text for index, text in enumerate(values) if index not in dropped)
            if not kept and self.has_quotes:
                kept = '""'  # an empty line would not be a row
            yield kept + record[len(body) :]

    def _quote_like(self, text: str, old: str) -> str:
        """A new value, in quotes if the old one was or if it needs them."""
        breaks = f"[{re.escape(self.delimiter)}\r\n]"
        if not self.has_quotes:
            return re.sub(breaks, " ", text)
        if (
            old.lstrip(" ").startswith('"')
            or re.search(f'{breaks}|"|^ ', text)
            or (self.delimiter == " " and not text)
        ):
            return '"' + text.replace('"', '""') + '"'
        return text


class _Fit(NamedTuple):
    """How much of a sample lies in rows of the commonest width above one."""

    lines: int
    cells: int


def _fit(sample: list[str], delimiter: str) -> _Fit:
    reader = csv.reader(sample, delimiter=delimiter, skipinitialspace=True)
    lines, cells, done = Counter[int](), Counter[int](), 0
    for width in map(len, reader):
        if width > 1:
            lines[width] += reader.line_num - done
            cells[width] += width
        done = reader.line_num
    return next((_Fit(count, cells[width]) for width, count in lines.most_common()), _Fit(0, 0))


def _spans_rows(value: str) -> bool:
    """Whether two stray quotes in a tab-separated file have made one value of several rows."""
    return "\n" in value and all("\t" in line for line in value.split("\n")[1:])
