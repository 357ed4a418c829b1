"""One view of the files in a folder, a tar archive or a zip archive. Nothing is ever extracted."""

import bz2
import gzip
import lzma
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from io import BufferedIOBase, BytesIO
from os import getpid
from pathlib import Path, PurePosixPath
from typing import Protocol

import numpy as np

from enoughdata._errors import InputError

ARCHIVES = (".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz", ".zip")
_DECOMPRESSORS: dict[bytes, Callable[[Path], BufferedIOBase]] = {
    b"\x1f\x8b\x08": gzip.GzipFile,
    b"BZh": bz2.BZ2File,
    b"\xfd7zXZ": lzma.LZMAFile,
}
_DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError, tarfile.TarError, zipfile.BadZipFile)


class Member(Protocol):
    """A file's content, wherever it lies. A ``Path`` is one."""

    def read_bytes(self) -> bytes: ...


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn a failure to read ``path`` into a message with the remedy."""
    try:
        yield
    except FileNotFoundError:
        raise InputError(f"{path} does not exist. Check the path.") from None
    except (PermissionError, IsADirectoryError) as error:
        raise InputError(f"{path} cannot be read: {error.strerror}. Give a file you may read.") from None
    except _DAMAGE as error:
        reason = str(error).partition("\n")[0].rstrip(":")
        raise InputError(f"{path} is damaged or cut short ({reason}). Replace it with a full copy.") from None


def open_unpacked(path: Path) -> BufferedIOBase:
    """Open a file for reading, through gzip, bzip2 or xz if its first bytes ask for that."""
    decompress = _decompressor(path)
    return decompress(path) if decompress else path.open("rb")


def list_files(path: Path) -> dict[str, Member]:
    """The files under ``path`` by relative name, sorted. Hidden files are left out.

    Archives that lie directly in a folder count as unpacked there. A compressed tar archive allows no
    jumping about, so its files are held in memory as they are stored; all others are read on demand.
    """
    with reading(path):
        if not path.is_dir():
            found = _list_archive(path)
        else:
            found = {}
            for file in sorted(path.iterdir()):
                if file.name.lower().endswith(ARCHIVES) and not file.name.startswith("."):
                    found |= list_files(file)
            found |= {file.relative_to(path).as_posix(): file for file in _walk(path, set())}
    return {name: found[name] for name in sorted(found) if not _is_hidden(name)}


def _walk(folder: Path, seen: set[Path]) -> Iterator[Path]:
    """Every file below ``folder``, following links to folders but never in a circle."""
    seen.add(folder.resolve())
    for entry in sorted(folder.iterdir()):
        if entry.is_file():
            yield entry
        elif entry.is_dir() and entry.resolve() not in seen and not _is_hidden(entry.name):
            yield from _walk(entry, seen)


def _is_hidden(name: str) -> bool:
    return any(part.startswith(".") or part == "__MACOSX" for part in PurePosixPath(name).parts)


def _decompressor(path: Path) -> Callable[[Path], BufferedIOBase] | None:
    with path.open("rb") as file:
        start = file.read(8)
    return next((opener for magic, opener in _DECOMPRESSORS.items() if start.startswith(magic)), None)


def _list_archive(path: Path) -> dict[str, Member]:
    path = path.absolute()
    if path.suffix.lower() == ".zip":
        with zipfile.ZipFile(path) as archive:
            names = [entry.filename for entry in archive.infolist() if not entry.is_dir()]
        return {_tidy(name): _InZip(path, name) for name in names}
    if not path.name.lower().endswith(ARCHIVES) and path.exists():
        raise InputError(f"{path} is neither a folder nor an archive. Give a folder, a .zip or a .tar file.")
    source: Path | np.ndarray = path
    with open_unpacked(path) as file:
        if _decompressor(path):
            content = file.read()
            # As an array, joblib shares it between worker processes instead of copying it.
            source, file = np.frombuffer(content, np.uint8), BytesIO(content)
        with tarfile.open(fileobj=file, mode="r:") as tar:
            return {_tidy(e.name): _InTar(source, e.offset_data, e.size) for e in tar if e.isfile()}


def _tidy(name: str) -> str:
    return PurePosixPath(name.replace("\\", "/")).as_posix().lstrip("/")


@dataclass(frozen=True, eq=False)
class _InTar:
    source: Path | np.ndarray
    offset: int
    size: int

    def read_bytes(self) -> bytes:
        if isinstance(self.source, np.ndarray):
            return self.source[self.offset : self.offset + self.size].tobytes()
        with reading(self.source), self.source.open("rb") as file:
            file.seek(self.offset)
            return file.read(self.size)


@dataclass(frozen=True)
class _InZip:
    archive: Path
    name: str

    def read_bytes(self) -> bytes:
        with reading(self.archive):
            opened = _open_zip(self.archive, self.archive.stat().st_mtime_ns, getpid())
            try:
                return opened.read(self.name)
            except RuntimeError as error:  # a password, or a compression that Python lacks
                raise InputError(f"{self.archive} cannot be read: {error}. Unpack it first.") from None


@lru_cache(maxsize=4)
def _open_zip(path: Path, _modified: int, _process: int) -> zipfile.ZipFile:
    """Opening a zip archive reads its whole index, which is too slow to do for each file."""
    return zipfile.ZipFile(path)
