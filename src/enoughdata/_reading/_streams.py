"""Opening one file, compressed or not, with a clear error if that fails."""

import bz2
import gzip
import lzma
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import IO, Any

from enoughdata._errors import InputError, listing

_OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_SIGNATURES: dict[bytes, Callable[..., Any]] = {
    b"\x1f\x8b\x08": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
}
COMPRESSED = (*_OPENERS, ".zip")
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


def decompressor(path: Path) -> Callable[..., Any] | None:
    """The ``open`` of gzip, bzip2 or xz if the file's first bytes ask for that, or else None."""
    with path.open("rb") as file:
        start = file.read(8)
    return next((opener for signature, opener in _SIGNATURES.items() if start.startswith(signature)), None)


def open_unpacked(path: Path) -> IO[bytes]:
    """Open a file for reading, through gzip, bzip2 or xz if need be."""
    return (decompressor(path) or open)(path, "rb")


def open_single(path: Path) -> IO[bytes]:
    """As ``open_unpacked``, and for a zip archive the one file in it."""
    with path.open("rb") as file:
        if file.read(2) != b"PK" or file.read(2) not in (b"\3\4", b"\5\6"):
            return open_unpacked(path)
    with unzipping(path), zipfile.ZipFile(path) as archive:
        files = (entry.filename for entry in archive.infolist() if not entry.is_dir())
        if len(names := [name for name in files if not PurePosixPath(name).name.startswith(".")]) != 1:
            raise InputError(f"{path.name} holds {listing(names) or 'no file'}. Unpack the one file to use.")
        return archive.open(names[0])


@contextmanager
def create_compressed(path: Path, name: Path) -> Iterator[IO[bytes]]:
    """Open ``path`` for writing, compressed as the suffix of ``name`` asks."""
    if name.suffix.lower() == ".zip":
        archive = zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED)
        with archive, archive.open(name.stem, "w", force_zip64=True) as file:
            yield file
    else:
        with _OPENERS.get(name.suffix.lower(), open)(path, "wb") as file:
            yield file
