"""Formats that are read, but written as CSV."""

import csv
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from enoughdata._batches import as_plain_text
from enoughdata._errors import InputError
from enoughdata._reading._names import tidy
from enoughdata._reading.table._edit import Edit, Excerpt
from enoughdata._reading.table._grid import Cells, as_text
from enoughdata._reading.table._joint import spelled
from enoughdata._reading.table._source import Source


class Converted:
    """A `TableFile` of these cells."""

    suffixes: tuple[str, ...] = (".csv",)
    is_text = False

    def __init__(self, cells: Cells, source: Source) -> None:
        self._cells, self.source = cells, source

    def cells(self) -> Cells:
        return self._cells

    def write(self, edit: Edit, path: Path, name: Path) -> None:
        columns = {title: values.to_pylist() for title, values in self._columns() if title not in edit.drop}
        if edit.column in columns:
            columns[edit.column] = [edit.new.get(text, text) for text in columns[edit.column]]
        _write(columns, path)

    def write_excerpt(self, excerpt: Excerpt, path: Path, name: Path) -> None:
        own = {title: values.take(excerpt.rows).to_pylist() for title, values in self._columns()}
        _write(own | dict(excerpt.added), path)

    def _columns(self) -> Iterable[tuple[str, pa.Array]]:
        return ((title, self._cells.column(index)) for index, title in enumerate(self._cells.names))


def from_records(records: Sequence[Mapping[str, Any]], source: Source) -> Converted:
    """A table with a row for each record, and a column for each key."""
    keys = list(dict.fromkeys(key for record in records for key in record))
    if not keys:
        raise InputError(f"{source} is empty. Export it again.")
    source.allow(cells=len(keys) * len(records))

    def column(index: int) -> pa.Array:
        return pa.array((as_text(record.get(keys[index])) for record in records), pa.large_string())

    return Converted(Cells(list(map(tidy, keys)), column, np.arange(1, len(records) + 1)), source)


def _write(columns: Mapping[str, Sequence[Any]], path: Path) -> None:
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        rows = [columns, *zip(*columns.values(), strict=True)]
        csv.writer(file, quoting=csv.QUOTE_ALL).writerows(
            [as_plain_text(spelled(cell)) for cell in row] for row in rows
        )
