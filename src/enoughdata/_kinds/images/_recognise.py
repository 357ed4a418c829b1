"""Whether the user's data is images."""

import re
import zipfile
from pathlib import Path

from enoughdata._inputs._request import FileRequest, PythonRequest, Request
from enoughdata._kinds.images._in_memory import are_images
from enoughdata._kinds.images.reading._bundled import parquet_files
from enoughdata._kinds.images.reading._decoding import SUFFIXES, UNREAD_SUFFIXES
from enoughdata._kinds.images.reading._from_arrays import array_files, holds_arrays
from enoughdata._kinds.images.reading._from_table import names_images
from enoughdata._kinds.images.reading._images import is_image
from enoughdata._reading._bundles import cvat_annotations
from enoughdata._reading._folders import TEXT_SUFFIXES, is_collection, is_text, list_data
from enoughdata._reading._streams import open_unpacked, reading, unzipping
from enoughdata._reading.table import find_column, read_table
from enoughdata._reading.table._parquet import holds_files

_IMAGE_SUFFIX = re.compile(b"(?i)" + b"|".join(re.escape(suffix.encode()) for suffix in SUFFIXES))
_CVAT = re.compile(rb"[^<]{0,9}(<\?xml[^>]*>\s*)?<annotations>")
_SAMPLE = 2**16
_MOST_TEXTS_AN_IMAGE = 4  # annotations and captions look like texts


def holds_images(request: Request) -> bool:
    """Files are judged by their names or their first rows, and no image is read.

    A table holds images if it names image files, or if the user names such a column.
    """
    if isinstance(request, PythonRequest):
        return request.text is None and are_images(request.X)
    path, options = request.path.expanduser(), request.read_options
    if is_collection(path):
        files, _ = list_data(path, SUFFIXES + TEXT_SUFFIXES, options)
        images = sum(name.lower().endswith(SUFFIXES + UNREAD_SUFFIXES) for name in files)
        return bool(array_files(files)) or _MOST_TEXTS_AN_IMAGE * images >= max(sum(map(is_text, files)), 1)
    if request.image_column is not None or holds_arrays(path) or cvat_annotations(path):
        return True
    if request.text is not None or not (tables := parquet_files(path) or [path] * path.is_file()):
        return False
    opening = _opening(tables[0]).replace(b"\0", b"")
    if _CVAT.match(opening):
        return True
    if not _IMAGE_SUFFIX.search(opening):
        return False
    return names_images(path, options) and not _ignores_paths(request)


def _ignores_paths(request: FileRequest) -> bool:
    """Whether a table that lists images is to be audited for its other columns."""
    if not (names := request.roles.ignore):
        return False
    frame = read_table(request.path, request.read_options, skip=names).frame
    ignored = [frame[find_column(name, frame, request.name)].dropna() for name in names]
    return any(len(column) and is_image(str(column.iloc[0])) for column in ignored)


def _opening(path: Path) -> bytes:
    """Some of a table's first values, whatever its format."""
    with reading(path), open_unpacked(path) as file:
        start = file.read(_SAMPLE)
    if start.startswith(b"PAR1"):
        import pyarrow as pa
        import pyarrow.parquet as pq

        try:
            with pq.ParquetFile(path) as parquet:
                if any(map(holds_files, parquet.schema_arrow.types)):
                    return b".png"
                return str(next(parquet.iter_batches(10)).to_pydict()).encode()
        except (pa.ArrowException, OSError, ValueError, OverflowError, StopIteration):
            return b""  # the table's reader has the words for it
    if not start.startswith(b"PK\x03\x04"):
        return start
    with unzipping(path), zipfile.ZipFile(path) as archive:
        return b"".join(archive.open(entry).read(_SAMPLE) for entry in archive.infolist()[:50])
