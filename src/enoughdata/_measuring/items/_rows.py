"""Items that are the lines of a text file, or the rows of a table. Text is copied as it stands."""

import json
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from enoughdata._errors import InputError
from enoughdata._measuring.items._items import (
    ItemOptions,
    Items,
    Labels,
    digests_of,
    groups_by_name,
    hashable,
    referred_from,
)
from enoughdata._reading._json import allow_nesting
from enoughdata._reading._names import find_column, matches
from enoughdata._reading._streams import COMPRESSED
from enoughdata._reading.table._delimited import Delimited
from enoughdata._reading.table._formats import format_suffix, open_table
from enoughdata._reading.table._source import Source
from enoughdata._reading.table._text import Text, open_text

TABLE_SUFFIXES = (".csv", ".tsv", ".tab", ".parquet", ".pq", ".xlsx", ".xlsm", ".xls", ".ods")
_TARGETS = ("label", "labels", "class", "target", "category", "y")
_SAMPLE = 20

Write = Callable[[np.ndarray, Path, Path | None], Path]


def read_lines(path: Path, options: ItemOptions) -> Items:
    """An item a line, such as a sentence or the path of a file."""
    text, numbered = _numbered_lines(path, options)
    lines = list(numbered.values())
    names = [line.strip() for line in lines]
    referred = referred_from(path.parent, [*names, *(name.split()[0] for name in names)])
    return Items(
        format="a text file",
        noun="example",
        suffix=suffix_of(path),
        write=_text_writer(text, "", lines),
        digests=digests_of(name.encode() for name in names),
        groups=groups_by_name(names, options.group),
        referred=referred,
        notes=text.source.notes,
    )


def read_json_lines(path: Path, options: ItemOptions) -> Items:
    """An item a line, whatever is nested in it."""
    text, numbered = _numbered_lines(path, options)
    records = []
    for number, line in numbered.items():
        if line.count("{") + line.count("[") > options.reading.deepest:
            allow_nesting(line, f"Line {number} of {path.name}", options.reading)
        try:
            records.append(json.loads(line))
        except ValueError as error:
            raise InputError(
                f"Line {number} of {path.name} is not JSON: {getattr(error, 'msg', error)}. Write each item on a "
                "line of its own."
            ) from None
    lines = list(numbered.values())
    return from_records(path, options, "JSON Lines", records, lines, _text_writer(text, "", lines))


def from_records(
    path: Path, options: ItemOptions, format: str, records: list[Any], texts: list[str], write: Write
) -> Items:
    """JSON values as rows, whose keys are the columns."""
    objects = [record if isinstance(record, dict) else {} for record in records]
    names = list(dict.fromkeys(key for record in objects for key in record))

    def column(name: str) -> list[Any]:
        return [record.get(name) for record in objects]

    return _rows(path, options, format, names, column, texts, "", write, [])


def read_rows(path: Path, options: ItemOptions) -> Items:
    """An item a row. Every subset has the header, and whatever stands above it."""
    source = Source(path, options.reading)
    table = open_table(source)
    cells = table.cells()

    def column(name: str) -> list[Any]:
        return cells.column(cells.names.index(name)).to_pylist()

    if isinstance(table, Delimited):
        head, texts = _records(table)
        write = _text_writer(table.text, head, texts)
    else:
        head, texts = repr(cells.names), list(map(repr, zip(*map(column, cells.names), strict=True)))

        def write(rows: np.ndarray, place: Path, test: Path | None, /) -> Path:
            _write_typed(table, rows, place)
            return place

    # The script reads the values, so only what decides which lines are rows is worth telling.
    notes = [note for note in source.notes if note.startswith("Skipped")]
    return _rows(path, options, "a table", cells.names, column, texts, head, write, notes)


def _records(table: Delimited) -> tuple[str, list[str]]:
    """What stands above the rows, and each row, as they were written."""
    with table.text.lines() as file:
        lines = list(file)
    starts = [*(table.layout.grid.lines - 1), len(lines)]
    rows = table.layout.rows
    for line in table.layout.grid.empty_lines:
        if line > starts[rows[0]]:
            lines[line - 1] = ""
    return "".join(lines[: starts[rows[0]]]), ["".join(lines[starts[row] : starts[row + 1]]) for row in rows]


def _write_typed(table: Any, rows: np.ndarray, place: Path) -> None:
    if not hasattr(table, "write_rows"):
        raise InputError(
            f"Subsets of {table.source} cannot be written in its format. Save it as CSV or Parquet."
        )
    table.write_rows(rows, place)


def _rows(
    path: Path,
    options: ItemOptions,
    format: str,
    names: list[str],
    column: Callable[[str], list[Any]],
    texts: list[str],
    head: str,
    write: Write,
    notes: list[str],
) -> Items:
    groups = labels = None
    if options.group and (matches(options.group, names) or not options.is_test):
        groups = list(map(hashable, column(find_column(options.group, names, path.name))))
    if options.target and (matches(options.target, names) or not options.is_test):
        labels = _labels(column(find_column(options.target, names, path.name)))
    elif obvious := [name for name in names if name.casefold() in _TARGETS]:
        labels = _labels(column(obvious[0]))
    referred: list[Path] = []
    for values in map(column, names):
        if referred_from(path.parent, values[:_SAMPLE]):
            referred += referred_from(path.parent, values)
    return Items(
        format=format,
        noun="row",
        suffix=suffix_of(path),
        write=write,
        digests=digests_of(text.strip().encode(errors="surrogatepass") for text in texts),
        shared=head.encode(),
        labels=labels,
        groups=groups,
        referred=referred,
        notes=notes,
    )


def _labels(values: Sequence[Any]) -> Labels | None:
    """None for a column of quantities or free text, most of whose values occur once."""
    labels = [_labels_in(value) for value in values]
    return labels if 2 * len({label for own in labels for label in own}) <= len(values) else None


def _labels_in(value: Any) -> list[Hashable]:
    if isinstance(value, str) and value[:1] == "[":
        with suppress(ValueError, RecursionError):
            value = json.loads(value)
    listed = map(hashable, value if isinstance(value, list) else [value])
    return [label for label in listed if label is not None]


def suffix_of(path: Path) -> str:
    """``.csv``, or ``.csv.gz``."""
    return format_suffix(path) + (path.suffix if path.suffix.lower() in COMPRESSED else "")


def _numbered_lines(path: Path, options: ItemOptions) -> tuple[Text, dict[int, str]]:
    text = open_text(Source(path, options.reading))
    with text.lines() as lines:
        return text, {number: line for number, line in enumerate(lines, 1) if line.strip()}


def _text_writer(text: Text, head: str, records: list[str]) -> Write:
    if records and not records[-1].endswith(("\r", "\n")):
        records[-1] += records[0][len(records[0].rstrip("\r\n")) :] or "\n"

    def write(rows: np.ndarray, place: Path, test: Path | None) -> Path:
        text.write([head, *(records[row] for row in rows)], place, place)
        return place

    return write
