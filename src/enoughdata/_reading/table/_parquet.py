"""Parquet, whose columns come with their types."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from enoughdata._errors import InputError
from enoughdata._reading.table._edit import Edit
from enoughdata._reading.table._grid import Cells, as_text
from enoughdata._reading.table._names import tidy
from enoughdata._reading.table._numbers import EXACT_IN_FLOATS
from enoughdata._reading.table._source import NESTED, Source

_CODECS = {"UNCOMPRESSED": "NONE", "LZ4_RAW": "LZ4"}  # as a file names them, and as the writer does


class Parquet:
    suffixes: tuple[str, ...] = (".parquet", ".pq")
    is_text = False

    def __init__(self, source: Source) -> None:
        self.source = source
        source.unit = "row"
        with self._reading(), pq.ParquetFile(source.path) as file:
            about = file.metadata
            groups = [about.row_group(index) for index in range(about.num_row_groups)]
            source.allow(
                cells=about.num_rows * about.num_columns, size=sum(group.total_byte_size for group in groups)
            )
            if not about.num_rows or not about.num_columns:
                raise InputError(f"{source} has no rows. Export the table again.")
            self._codec = groups[0].column(0).compression
            self._table = file.read()
            self._table.validate(full=True)
            if len(self._table) != about.num_rows:
                raise OSError(f"it announces {about.num_rows:,} rows, but has {len(self._table):,}")

    def cells(self) -> Cells:
        names = self._table.column_names
        kept = [index for index, name in enumerate(names) if not name.startswith("__index_level_")]
        if len(kept) < len(names):
            self.source.note("Skipped the unnamed index that pandas saved.")
        lines = np.arange(1, len(self._table) + 1)
        return Cells([tidy(names[index]) for index in kept], lambda index: self._column(kept[index]), lines)

    def write(self, edit: Edit, path: Path, name: Path) -> None:
        kept = [
            index for index, column in enumerate(self._table.column_names) if tidy(column) not in edit.drop
        ]
        table = self._table
        for index, field in enumerate(table.schema):
            if edit.new and tidy(field.name) == edit.column:
                texts = [
                    edit.new.get(v, v) if isinstance(v, str) else v for v in table.column(index).to_pylist()
                ]
                table = table.set_column(index, field, pa.array(texts, field.type))
        pq.write_table(table.select(kept), path, compression=_CODECS.get(self._codec, self._codec))

    def write_rows(self, rows: np.ndarray, path: Path) -> None:
        pq.write_table(self._table.take(rows), path, compression=_CODECS.get(self._codec, self._codec))

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (pa.ArrowException, UnicodeDecodeError) as error:
            raise OSError(str(error)) from error

    def _column(self, index: int) -> pa.Array:
        """A column as int64, float64, timestamps without a zone, or text."""
        column, name = self._table.column(index), self._table.column_names[index]
        if pa.types.is_dictionary(column.type):
            column = column.cast(column.type.value_type)
        kind = column.type
        if pa.types.is_floating(kind):
            column = column.cast(pa.float64())
        elif pa.types.is_integer(kind) and _fits_floats(column):
            column = column.cast(pa.int64())
        elif pa.types.is_timestamp(kind) or pa.types.is_date(kind):
            if getattr(kind, "tz", None) not in (None, "UTC"):
                self.source.note("Converted times to UTC in", name)
            column = column.cast(pa.timestamp("us"), safe=False)
        elif pa.types.is_string(kind) or pa.types.is_large_string(kind):
            column = column.cast(pa.large_string()).fill_null("")
        else:
            if pa.types.is_nested(kind):
                self.source.note(NESTED, name)
            if pa.types.is_duration(kind):
                self.source.note("Read durations as seconds in", name)
            return pa.array(map(as_text, column.to_pylist()), pa.large_string())
        return column.combine_chunks()


def _fits_floats(integers: pa.ChunkedArray) -> bool:
    return all(abs(bound or 0) < EXACT_IN_FLOATS for bound in pc.min_max(integers).as_py().values())
