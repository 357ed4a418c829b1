"""Parquet, whose columns come with their types: one file, or a folder of shards."""

import json
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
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
from enoughdata._io.tables.grid import Cells, as_text
from enoughdata._io.tables.source import NESTED, Edit, Excerpt, Source
from enoughdata._io.tables.values import EXACT_IN_FLOATS

SPLIT = "split"
_SPLIT_ORDER = (None, "train", "validation", "test")
_NO_PARTITION = "__HIVE_DEFAULT_PARTITION__"
_IMAGE_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "TIFF", "WEBP", "PPM")
_CODECS = {"UNCOMPRESSED": "NONE", "LZ4_RAW": "LZ4"}  # as a file names them, and as the writer does


class Parquet:
    suffixes: tuple[str, ...] = (".parquet", ".pq")
    is_text = False

    def __init__(self, source: Source, files: Sequence[Path]) -> None:
        self.source = source
        source.unit = "row"
        # Rows of the test set come last, so that each training row has one position with and without them.
        splits = {file: split_named(str(file.relative_to(source.path))) for file in files}
        files = sorted(files, key=lambda file: _SPLIT_ORDER.index(splits[file]))
        with self._reading():
            abouts = list(map(pq.read_metadata, files))
            groups = [about.row_group(index) for about in abouts for index in range(about.num_row_groups)]
            cells = sum(about.num_rows * about.num_columns for about in abouts)
            source.allow(cells=cells, size=sum(group.total_byte_size for group in groups))
            if not cells:
                raise InputError(f"{source} has no rows. Export the table again.")
            self._codec = groups[0].column(0).compression
            parts = [self._part(file, about.num_rows) for file, about in zip(files, abouts, strict=True)]
        if len(parts) > 1:
            self._check_alike(parts, files)
            source.note("shards_joined", f"Read {len(files):,} Parquet files as one table.")
        if (
            len(set(splits.values())) > 1
            and None not in splits.values()
            and SPLIT not in parts[0].column_names
        ):
            parts = [
                part.append_column(SPLIT, pa.repeat(splits[file], len(part)))
                for part, file in zip(parts, files, strict=True)
            ]
        self._table = pa.concat_tables(parts, promote_options="permissive") if len(parts) > 1 else parts[0]

    def _part(self, path: Path, rows: int) -> pa.Table:
        """One file's rows. A folder called ``name=value`` on the way to it gives a column, as Spark writes them."""
        with pq.ParquetFile(path) as file:
            table = file.read()
        table.validate(full=True)
        if len(table) != rows:
            raise OSError(f"it announces {rows:,} rows, but has {len(table):,}")
        for folder in path.relative_to(self.source.path).parent.parts:
            name, is_partition, value = map(unquote, folder.partition("="))
            if is_partition and name not in table.column_names:
                table = table.append_column(name, pa.repeat(value.replace(_NO_PARTITION, ""), rows))
        return table

    def _check_alike(self, parts: Sequence[pa.Table], files: Sequence[Path]) -> None:
        for part, file in zip(parts, files, strict=True):
            with suppress(pa.ArrowException):
                pa.unify_schemas([parts[0].schema, part.schema], promote_options="permissive")
                if set(part.column_names) == set(parts[0].column_names):
                    continue
            raise InputError(
                f"In {self.source}, {files[0].name} and {file.name} have different columns, so they are not shards "
                "of one table. Give one file."
            )

    def images(self) -> dict[str, bytes]:
        """The image files that cells hold, by the names that `cells` gives them."""
        return {
            name: content
            for index in range(self._table.num_columns)
            if holds_files(self._table.field(index).type)
            for name, content in self._files(index)
            if content
        }

    def _files(self, index: int) -> Iterator[tuple[str, bytes | None]]:
        """Each cell's name and content. Hugging Face stores a file as its ``bytes``, or else only its ``path``."""
        for row, cell in enumerate(self._table.column(index).to_pylist(), 1):
            content, path = (cell["bytes"], cell.get("path")) if isinstance(cell, dict) else (cell, None)
            if not content:
                yield path or "", None
            elif suffix := _image_suffix(content):
                stem = "".join(filter(str.isalnum, PurePosixPath(path or "").stem))[:40]
                yield f"column-{index + 1}/{row}{'-' if stem else ''}{stem}{suffix}", content
            else:
                yield "", None

    def cells(self) -> Cells:
        names = self._table.column_names
        kept = [index for index, name in enumerate(names) if not name.startswith("__index_level_")]
        if len(kept) < len(names):
            self.source.note("skipped_index", "Skipped the unnamed index that pandas saved.")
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

    def write_excerpt(self, excerpt: Excerpt, path: Path, name: Path) -> None:
        kept = [
            index for index, title in enumerate(self._table.column_names) if tidy(title) not in excerpt.added
        ]
        table = self._table.select(kept).take(excerpt.rows)
        for title, values in excerpt.added.items():
            table = table.append_column(title, pa.array(values))
        pq.write_table(table, path, compression=_CODECS.get(self._codec, self._codec))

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
        if pa.types.is_integer(kind) and (classes := self._class_names(name)):
            codes = pc.if_else(
                pc.and_(pc.greater_equal(column, 0), pc.less(column, len(classes))), column, None
            )
            column = pa.array(classes, pa.large_string()).take(codes).fill_null("")
        elif holds_files(kind) and any(names := [name for name, _ in self._files(index)]):
            return pa.array(names, pa.large_string())
        elif pa.types.is_struct(kind) and holds_files(kind):
            self.source.note("skipped_other_files", "Skipped files that are no images in", name)
            return pa.repeat(pa.scalar("", pa.large_string()), len(column))
        elif pa.types.is_floating(getattr(kind, "value_type", kind)) and pa.types.is_nested(kind):
            return column.combine_chunks()  # Perhaps an embedding.
        elif pa.types.is_floating(kind):
            column = column.cast(pa.float64())
        elif pa.types.is_integer(kind) and _fits_floats(column):
            column = column.cast(pa.int64())
        elif pa.types.is_timestamp(kind) or pa.types.is_date(kind):
            if getattr(kind, "tz", None) not in (None, "UTC"):
                self.source.note("times_to_utc", "Converted times to UTC in", name)
            column = column.cast(pa.timestamp("us"), safe=False)
        elif pa.types.is_string(kind) or pa.types.is_large_string(kind):
            column = column.cast(pa.large_string()).fill_null("")
        else:
            if pa.types.is_nested(kind):
                self.source.note("nested_values", NESTED, name)
            if pa.types.is_duration(kind):
                self.source.note("durations_as_seconds", "Read durations as seconds in", name)
            return pa.array(map(as_text, column.to_pylist()), pa.large_string())
        return column.combine_chunks()

    def _class_names(self, column: str) -> list[str]:
        """Those of a ``ClassLabel`` of Hugging Face, whose cells are their positions, and -1 for no label."""
        with suppress(ValueError, LookupError, TypeError):
            feature = json.loads(self._table.schema.metadata[b"huggingface"])["info"]["features"][column]
            return list(map(str, feature["names"]))
        return []


def holds_files(kind: pa.DataType) -> bool:
    """Whether a column of this type may hold files."""
    if pa.types.is_struct(kind) and kind.get_field_index("bytes") >= 0:
        return True
    return pa.types.is_binary(kind) or pa.types.is_large_binary(kind)


def _image_suffix(content: bytes) -> str | None:
    with (
        suppress(Exception),
        warnings.catch_warnings(action="ignore"),
        Image.open(BytesIO(content), formats=_IMAGE_FORMATS) as image,
    ):
        return {"JPEG": ".jpg", "MPO": ".jpg"}.get(str(image.format), f".{image.format}".lower())
    return None


def _fits_floats(integers: pa.ChunkedArray) -> bool:
    return all(abs(bound or 0) < EXACT_IN_FLOATS for bound in pc.min_max(integers).as_py().values())
