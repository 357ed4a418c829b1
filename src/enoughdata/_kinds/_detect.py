"""What a path holds: a table, images or texts."""

import re
import zipfile
from pathlib import Path
from typing import Literal

from enoughdata._errors import InputError, listing
from enoughdata._kinds.images.reading._decoding import SUFFIXES, UNREAD_SUFFIXES
from enoughdata._kinds.images.reading._from_arrays import array_files, holds_arrays
from enoughdata._kinds.images.reading._from_table import names_images
from enoughdata._reading._folders import is_collection, list_data
from enoughdata._reading._streams import open_unpacked, reading, unzipping
from enoughdata._reading.table import ReadOptions
from enoughdata._reading.table._options import AUTOMATIC

TEXT_SUFFIXES = (".txt", ".text", ".md", ".eml")
_IMAGE_SUFFIX = re.compile(b"(?i)" + b"|".join(re.escape(suffix.encode()) for suffix in SUFFIXES))
_SAMPLE = 2**16
_MOST_TEXTS_AN_IMAGE = 4  # annotations and captions look like texts


def kind_of(
    path: str | Path, options: ReadOptions = AUTOMATIC, *, column: str | None = None
) -> Literal["table", "images", "texts"]:
    """What ``path`` holds, by its files' names or its first rows. No image or text is read.

    A table counts as images if it names image files, or if the user names such a ``column``.
    """
    path = Path(path).expanduser()
    if is_collection(path):
        files, _ = list_data(path, SUFFIXES + TEXT_SUFFIXES, options)
        images = sum(name.lower().endswith(SUFFIXES + UNREAD_SUFFIXES) for name in files)
        texts = sum(map(is_text, files))
        if array_files(files) or _MOST_TEXTS_AN_IMAGE * images >= max(texts, 1):
            return "images"
        if not any("/" in name for name in filter(is_text, files)):
            raise InputError(
                f"{path} has no subfolders of images or text files, only {listing(files, most=3) or 'empty ones'}. "
                "Give a table file, or a folder with one subfolder a class."
            )
        return "texts"
    if column is not None or holds_arrays(path):
        return "images"
    if path.is_file() and _IMAGE_SUFFIX.search(_opening(path).replace(b"\0", b"")):
        return "images" if names_images(path, options) else "table"
    return "table"


def is_text(name: str) -> bool:
    """Whether a file is called as a text is. Those of 20 Newsgroups, for one, have no suffix."""
    return name.lower().endswith(TEXT_SUFFIXES) or "." not in name.rpartition("/")[2]


def _opening(path: Path) -> bytes:
    """Some of a table's first values, whatever its format."""
    with reading(path), open_unpacked(path) as file:
        start = file.read(_SAMPLE)
    if start.startswith(b"PAR1"):
        import pyarrow as pa
        import pyarrow.parquet as pq

        try:
            with pq.ParquetFile(path) as parquet:
                return str(next(parquet.iter_batches(10)).to_pydict()).encode()
        except (pa.ArrowException, OSError, ValueError, OverflowError, StopIteration):
            return b""  # the table's reader has the words for it
    if not start.startswith(b"PK\x03\x04"):
        return start
    with unzipping(path), zipfile.ZipFile(path) as archive:
        return b"".join(archive.open(entry).read(_SAMPLE) for entry in archive.infolist()[:50])
