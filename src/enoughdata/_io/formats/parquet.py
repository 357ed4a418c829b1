"""Parquet, whose columns come with their types: one file, or a folder of shards."""

import json
import warnings
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from io import BytesIO
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from PIL import Image

from enoughdata._errors import InputError
from enoughdata._io.class_folders import split_named
from enoughdata._io.columns import tidy
from enoughdata._io.images.pixels import IMAGE_FORMATS
from enoughdata._io.tables.grid import Cells, as_text
from enoughdata._io.tables.source import Edit, Excerpt, RowCopier, Source
from enoughdata._io.tables.values import EXACT_IN_FLOATS

PARQUET_SIGNATURE = b"PAR1"
SPLIT = "split"  # The column that tells which shard a row came from, where shards are named after splits.

# Rows of the test set come last, so that each training row has one position with and without them.
_SPLIT_ORDER = (None, "train", "validation", "test")
_NO_PARTITION = "__HIVE_DEFAULT_PARTITION__"
_CODECS = {"UNCOMPRESSED": "NONE", "LZ4_RAW": "LZ4"}  # As a file names them, and as the writer does.


class Parquet:
    """The table in some Parquet ``files``, which are the source itself or lie below it."""

    suffixes: tuple[str, ...] = (".parquet", ".pq")
    is_text = False

    def __init__(self, source: Source, files: Sequence[Path]) -> None:
        self.source = source
        source.unit = "row"
        splits = {file: split_named(str(file.relative_to(source.path))) for file in files}
        files = sorted(files, key=lambda file: _SPLIT_ORDER.index(splits[file]))
        try:
            self._codec = self._check_size(files)
            shards = {file: self._read_shard(file) for file in files}
        except (pa.ArrowException, UnicodeDecodeError) as error:
            raise OSError(str(error)) from error

        self._table = shards[files[0]]
        if len(shards) > 1:
            self._check_alike(shards)
            source.note("shards_joined", f"Read {len(files):,} Parquet files as one table.")
            names = set(splits.values())
            if len(names) > 1 and None not in names and SPLIT not in self._table.column_names:
                for file, shard in shards.items():
                    shards[file] = shard.append_column(SPLIT, pa.repeat(splits[file], len(shard)))
            self._table = pa.concat_tables(shards.values(), promote_options="permissive")

    def cells(self) -> Cells:
        names = self._table.column_names
        kept = [index for index, name in enumerate(names) if not name.startswith("__index_level_")]
        if len(kept) < len(names):
            self.source.note("skipped_index", "Skipped the unnamed index that pandas saved.")
        lines = np.arange(1, len(self._table) + 1)
        return Cells([tidy(names[index]) for index in kept], lambda index: self._column(kept[index]), lines)

    def images(self) -> dict[str, bytes]:
        """The image files that cells hold, by the names that `cells` gives them."""
        return {
            name: content
            for index, field in enumerate(self._table.schema)
            if holds_files(field.type)
            for name, content in self._files(index)
            if content
        }

    def write(self, edit: Edit, path: Path, name: Path) -> None:
        table = self._table
        for index, field in enumerate(table.schema):
            if edit.new and tidy(field.name) == edit.column:
                old = table.column(index).to_pylist()
                new = [edit.new.get(value, value) if isinstance(value, str) else value for value in old]
                table = table.set_column(index, field, pa.array(new, field.type))
        self._save(_without(table, edit.drop), path)

    def write_excerpt(self, excerpt: Excerpt, path: Path, name: Path) -> None:
        table = _without(self._table, excerpt.added).take(excerpt.rows)
        for title, values in excerpt.added.items():
            table = table.append_column(title, pa.array(values))
        self._save(table, path)

    def row_copier(self) -> RowCopier:
        return self.cells().row_copier(lambda rows, path: self._save(self._table.take(rows), path))

    def _save(self, table: pa.Table, path: Path) -> None:
        pq.write_table(table, path, compression=_CODECS.get(self._codec, self._codec))

    def _check_size(self, files: Sequence[Path]) -> str:
        """Refuse files that are empty or past the limits, from their metadata alone. Return their compression."""
        metadata = list(map(pq.read_metadata, files))
        groups = [one.row_group(index) for one in metadata for index in range(one.num_row_groups)]
        cells = sum(one.num_rows * one.num_columns for one in metadata)
        self.source.allow(cells=cells, size=sum(group.total_byte_size for group in groups))
        if not cells:
            raise InputError(f"{self.source} has no rows. Export the table again.")
        return groups[0].column(0).compression

    def _read_shard(self, path: Path) -> pa.Table:
        """One file's rows. A folder called ``name=value`` on the way to it gives a column, as Spark writes them."""
        with pq.ParquetFile(path) as file:
            rows = file.metadata.num_rows
            table = file.read()
        table.validate(full=True)
        if len(table) != rows:
            raise OSError(f"it announces {rows:,} rows, but has {len(table):,}")
        for folder in path.relative_to(self.source.path).parent.parts:
            name, is_partition, value = map(unquote, folder.partition("="))
            if is_partition and name not in table.column_names:
                table = table.append_column(name, pa.repeat(value.replace(_NO_PARTITION, ""), rows))
        return table

    def _check_alike(self, shards: dict[Path, pa.Table]) -> None:
        first_file, first = next(iter(shards.items()))
        for file, shard in shards.items():
            if not _have_same_columns(first, shard):
                raise InputError(
                    f"In {self.source}, {first_file.name} and {file.name} have different columns, so they are not "
                    "shards of one table. Give one file."
                )

    def _column(self, index: int) -> pa.Array:
        """A column as int64, float64, timestamps without a zone, lists of floats, or text."""
        name = self._table.column_names[index]
        column = self._table.column(index)
        if pa.types.is_dictionary(column.type):
            column = column.cast(column.type.value_type)
        kind = column.type

        if pa.types.is_integer(kind):
            if classes := self._class_names(name):
                is_class = pc.and_(pc.greater_equal(column, 0), pc.less(column, len(classes)))
                codes = pc.if_else(is_class, column, None)
                return pa.array(classes, pa.large_string()).take(codes).fill_null("").combine_chunks()
            if _fits_floats(column):
                return column.cast(pa.int64()).combine_chunks()
        if holds_files(kind):
            file_names = [file_name for file_name, _ in self._files(index)]
            if any(file_names):
                return pa.array(file_names, pa.large_string())
            if pa.types.is_struct(kind):
                self.source.note("skipped_other_files", "Skipped files that are no images in", name)
                return pa.array(file_names, pa.large_string())
        if pa.types.is_nested(kind) and pa.types.is_floating(getattr(kind, "value_type", kind)):
            return column.combine_chunks()  # Perhaps an embedding.
        if pa.types.is_floating(kind):
            return column.cast(pa.float64()).combine_chunks()
        if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
            if getattr(kind, "tz", None) not in (None, "UTC"):
                self.source.note("times_to_utc", "Converted times to UTC in", name)
            return column.cast(pa.timestamp("us"), safe=False).combine_chunks()
        if pa.types.is_string(kind) or pa.types.is_large_string(kind):
            return column.cast(pa.large_string()).fill_null("").combine_chunks()

        if pa.types.is_nested(kind):
            self.source.note_nested(name)
        if pa.types.is_duration(kind):
            self.source.note("durations_as_seconds", "Read durations as seconds in", name)
        return pa.array(map(as_text, column.to_pylist()), pa.large_string())

    def _class_names(self, column: str) -> list[str]:
        """The names of a ``ClassLabel`` of Hugging Face, whose cells are positions among them, or -1 for no label."""
        with suppress(ValueError, LookupError, TypeError):
            feature = json.loads(self._table.schema.metadata[b"huggingface"])["info"]["features"][column]
            return list(map(str, feature["names"]))
        return []

    def _files(self, index: int) -> Iterator[tuple[str, bytes | None]]:
        """Each cell's name and content. Hugging Face stores a file as its ``bytes``, or else only its ``path``."""
        for row, cell in enumerate(self._table.column(index).to_pylist(), 1):
            file = cell if isinstance(cell, dict) else {"bytes": cell}
            path = file.get("path") or ""
            if not file["bytes"]:
                yield path, None
            elif suffix := _image_suffix(file["bytes"]):
                stem = "".join(filter(str.isalnum, PurePosixPath(path).stem))[:40]
                numbered = f"{row}-{stem}".removesuffix("-")
                yield f"column-{index + 1}/{numbered}{suffix}", file["bytes"]
            else:
                yield "", None


def holds_files(kind: pa.DataType) -> bool:
    """Whether a column of this type may hold files."""
    if pa.types.is_struct(kind) and kind.get_field_index("bytes") >= 0:
        return True
    return pa.types.is_binary(kind) or pa.types.is_large_binary(kind)


def _without(table: pa.Table, names: Collection[str]) -> pa.Table:
    return table.select([index for index, name in enumerate(table.column_names) if tidy(name) not in names])


def _have_same_columns(table: pa.Table, other: pa.Table) -> bool:
    try:
        pa.unify_schemas([table.schema, other.schema], promote_options="permissive")
    except pa.ArrowException:
        return False
    return set(table.column_names) == set(other.column_names)


def _image_suffix(content: bytes) -> str | None:
    """The suffix that a file with this content should have, or None if it is no image."""
    with (
        suppress(Exception),
        warnings.catch_warnings(action="ignore"),
        Image.open(BytesIO(content), formats=IMAGE_FORMATS) as image,
    ):
        return {"JPEG": ".jpg", "MPO": ".jpg"}.get(str(image.format), f".{image.format}".lower())
    return None


def _fits_floats(integers: pa.ChunkedArray) -> bool:
    return all(abs(bound or 0) < EXACT_IN_FLOATS for bound in pc.min_max(integers).as_py().values())
