"""Reading single files from zip and tar archives. No name from an archive ever becomes a path on disk."""

import os
import tarfile
import threading
import weakref
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from io import BufferedIOBase
from pathlib import Path

from enoughdata._errors import InputError
from enoughdata._reading._copies import copy_of, making
from enoughdata._reading._limits import Limits
from enoughdata._reading._streams import decompressor, open_unpacked, reading, unzipping

_BLOCK = 2**20

Entry = tuple[str, str, int]  # a file's name, the key to read it by, and its size


@dataclass(frozen=True)
class Zip:
    """``stamp`` tells this state of the file from an earlier one that may still be open."""

    path: Path
    stamp: tuple[int, ...]
    limits: Limits

    def entries(self) -> Iterator[Entry]:
        with unzipping(self.path):
            entries = [
                e for e in _open_zip(self, os.getpid()).infolist() if not e.filename.endswith(("/", "\\"))
            ]
        self.limits.allow_on_disk(sum(entry.file_size for entry in entries), self.path)
        return ((_zip_name(entry), entry.filename, entry.file_size) for entry in entries)

    def read(self, key: str) -> bytes:
        with unzipping(self.path), (archive := _open_zip(self, os.getpid())).open(key) as file:
            # Without a size, Python inflates all there is before it cuts that to what the index promised.
            return file.read(archive.getinfo(key).file_size + 1)


@dataclass(frozen=True)
class Tar:
    """A compressed archive allows no jumping about, so each machine reads a plain copy in its cache."""

    path: Path
    stamp: tuple[int, ...]
    limits: Limits

    def entries(self) -> Iterator[Entry]:
        with reading(self.path):
            return iter(_tar_index(self))

    def read(self, key: str) -> bytes:
        with reading(self.path):
            return _open_tar(self, os.getpid()).read(*map(int, key.split()))

    def plain(self) -> Path:
        """The archive without compression."""
        if not decompressor(self.path):
            return self.path
        if not (plain := copy_of([self.path], ".tar")).exists():
            self._unpack(plain)
        return plain

    def _unpack(self, plain: Path) -> None:
        with open_unpacked(self.path) as source:
            try:
                with making(plain) as copy:
                    while block := self._next_block(source):
                        if not copy.tell():
                            _need_header(block)
                        self.limits.allow_on_disk(copy.tell() + len(block), self.path)
                        copy.write(block)
            except OSError as error:
                raise InputError(
                    f"{self.path} could not be unpacked into {plain.parent}: {error.strerror}. Make room there, "
                    "set ENOUGHDATA_CACHE to another folder, or unpack it yourself."
                ) from None

    def _next_block(self, source: BufferedIOBase) -> bytes:
        with reading(self.path):
            return source.read(_BLOCK)


class _Shared:
    """A file that stays open, as opening it takes longer than reading a small image."""

    def __init__(self, path: Path) -> None:
        self._file, self._lock = path.open("rb"), threading.Lock()
        weakref.finalize(self, self._file.close)

    def read(self, offset: int, size: int) -> bytes:
        with self._lock:
            self._file.seek(offset)
            return self._file.read(size)


def _need_header(block: bytes) -> None:
    """Refuse what is no tar archive at its first block, not after unpacking all of it."""
    tarfile.TarInfo.frombuf(block[: tarfile.BLOCKSIZE], "utf-8", "replace")


def _zip_name(entry: zipfile.ZipInfo) -> str:
    """Some packers write UTF-8 names without saying so."""
    if not entry.flag_bits & 0x800:
        with suppress(UnicodeError):
            return entry.filename.encode("cp437").decode()
    return entry.filename


@lru_cache(maxsize=64)
def _open_zip(archive: Zip, _process: int) -> zipfile.ZipFile:
    """Opening a zip archive reads its whole index, which is too slow to do for each file."""
    return zipfile.ZipFile(archive.path)


@lru_cache(maxsize=64)
def _open_tar(archive: Tar, _process: int) -> _Shared:
    return _Shared(archive.plain())


@lru_cache(maxsize=2)
def _tar_index(archive: Tar) -> list[Entry]:
    """A run asks twice, first for what kind of data this is, and finding the entries takes long."""
    with tarfile.open(archive.plain(), "r:") as tar:
        entries = [
            (e.name, f"{e.offset_data} {e.size}", e.size) for e in tar if e.isfile() and not e.issparse()
        ]
        # tarfile takes a damaged or missing header for the end, which would drop the later files unseen.
        if _open_tar(archive, os.getpid()).read(tar.offset, tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
            raise tarfile.ReadError("it breaks off before its end")
    return entries
