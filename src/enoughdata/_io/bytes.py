"""From a file to its bytes and its text: compression, encodings, and the cache of unpacked copies."""

import bz2
import codecs
import gzip
import hashlib
import lzma
import os
import re
import shutil
import tarfile
import tempfile
import time
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath
from typing import IO, Any

import numpy as np

from enoughdata._errors import InputError, listing
from enoughdata._io.limits import Limits

_OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_SIGNATURES: dict[bytes, Callable[..., Any]] = {
    b"\x1f\x8b\x08": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
}
COMPRESSED = (*_OPENERS, ".zip")
_SECONDS_KEPT = 24 * 3600  # How long an unused copy stays in the cache.
_JSON_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)
_NO_BRACKET = re.compile(r"[^][{}]++")
_DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError, tarfile.TarError, zipfile.BadZipFile)

BOM = "\N{BYTE ORDER MARK}"
UNICODE = (
    "ascii",
    "utf-8",
    "utf-8-sig",
    "utf-16",
    "utf-16-le",
    "utf-16-be",
    "utf-32",
    "utf-32-le",
    "utf-32-be",
)
# Among all that chardet knows, a table with a few accents is often taken for cp1250, and ASCII with "~{" for HZ.
COMMON = (*UNICODE, "cp1252", "cp1251", "cp1253", "cp932", "cp949", "gb18030")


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
    opener = decompressor(path) or open
    return opener(path, "rb")


def open_single(path: Path) -> IO[bytes]:
    """As ``open_unpacked``, and for a zip archive the one file in it."""
    with path.open("rb") as file:
        is_zip = file.read(4) in (b"PK\3\4", b"PK\5\6")
    if not is_zip:
        return open_unpacked(path)
    with unzipping(path), zipfile.ZipFile(path) as archive:
        files = (entry.filename for entry in archive.infolist() if not entry.is_dir())
        names = [name for name in files if not PurePosixPath(name).name.startswith(".")]
        if len(names) != 1:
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


def find_encoding(content: bytes, candidates: Sequence[str] = COMMON) -> str:
    """The name of the codec that fits the content best. It is UTF-8 for ASCII, and if none fits."""
    import chardet

    found = chardet.detect(
        content, max_bytes=max(len(content), 1), include_encodings=candidates, no_match_encoding="utf-8"
    )
    return codecs.lookup(found["encoding"] or "utf-8").name.replace("ascii", "utf-8")


def decode(content: bytes) -> str:
    """The text of an annotation file or a list of names, with U+FFFD for bytes that are not Unicode."""
    return content.decode(find_encoding(content, UNICODE), "replace").removeprefix(BOM)


def allow_nesting(text: str, what: object, limits: Limits) -> None:
    """Refuse JSON that is nested past the limit on depth."""
    brackets = np.frombuffer(_NO_BRACKET.sub("", _JSON_STRING.sub("", text)).encode(), np.uint8)
    steps = np.where((brackets == ord("[")) | (brackets == ord("{")), np.int8(1), np.int8(-1))
    limits.allow_depth(int(steps.cumsum(dtype=np.int32).max(initial=0)), what)


# The cache of unpacked copies


def stamp(path: Path) -> tuple[int, int, int]:
    """The size and times of a file, which change when it does."""
    status = path.stat()
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


def cache_path(originals: Iterable[Path], suffix: str) -> Path:
    """Where the copy of these files, as they now are, belongs. It may not exist yet."""
    key = repr([(path.resolve(), stamp(path)) for path in originals])
    copy = cache_folder() / "unpacked" / (hashlib.sha256(key.encode()).hexdigest()[:32] + suffix)
    with suppress(OSError):
        os.utime(copy)  # in use, so not to be cleared away
    return copy


@contextmanager
def write_cached(copy: Path) -> Iterator[IO[bytes]]:
    """Write a cached copy atomically, so that several processes may make it at once."""
    copy.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    _remove_stale(copy.parent)
    with tempfile.TemporaryDirectory(dir=copy.parent) as scratch:
        partial = Path(scratch, "copy")
        with partial.open("wb") as file:
            yield file
        partial.replace(copy)


def _remove_stale(folder: Path) -> None:
    """Remove the copies that no run has opened lately."""
    for entry in folder.iterdir():
        with suppress(OSError):
            if entry.stat().st_mtime >= time.time() - _SECONDS_KEPT:
                continue
            if entry.is_dir():
                shutil.rmtree(entry)
            else:
                entry.unlink()


def cache_folder() -> Path:
    """``$ENOUGHDATA_CACHE``, or else the system's usual place for caches."""
    import pooch

    return Path(os.environ.get("ENOUGHDATA_CACHE") or pooch.os_cache("enoughdata")).expanduser()
