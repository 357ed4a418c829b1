"""Opening one file, compressed or not, and saying what went wrong."""

import bz2
import gzip
import lzma
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from io import BufferedIOBase
from pathlib import Path

from enoughdata._errors import InputError

_DECOMPRESSORS: dict[bytes, Callable[[Path], BufferedIOBase]] = {
    b"\x1f\x8b\x08": gzip.GzipFile,
    b"BZh": bz2.BZ2File,
    b"\xfd7zXZ": lzma.LZMAFile,
}
_DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError, tarfile.TarError, zipfile.BadZipFile)


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn a failure to read ``path`` into a message with the remedy."""
    try:
        yield
    except FileNotFoundError:
        raise InputError(f"{path} does not exist. Check the path.") from None
    except (PermissionError, IsADirectoryError, NotADirectoryError) as error:
        where = error.filename or path
        raise InputError(f"{where} cannot be read: {error.strerror}. Give a file you may read.") from None
    except _DAMAGE as error:
        reason = str(error).partition("\n")[0].rstrip(":")
        raise InputError(f"{path} is damaged or cut short ({reason}). Replace it with a full copy.") from None


@contextmanager
def unzipping(path: Path) -> Iterator[None]:
    """As ``reading``, for calls into ``zipfile``, which has more ways to fail."""
    with reading(path):
        try:
            yield
        except (RuntimeError, UnicodeDecodeError) as error:  # a password, or a compression that Python lacks
            raise InputError(f"{path} cannot be read: {error}. Unpack it first.") from None


def open_unpacked(path: Path) -> BufferedIOBase:
    """Open a file for reading, through gzip, bzip2 or xz if its first bytes ask for that."""
    decompress = decompressor(path)
    return decompress(path) if decompress else path.open("rb")


def decompressor(path: Path) -> Callable[[Path], BufferedIOBase] | None:
    """What opens ``path``, or None if it is not compressed."""
    with path.open("rb") as file:
        start = file.read(8)
    return next((opener for magic, opener in _DECOMPRESSORS.items() if start.startswith(magic)), None)
