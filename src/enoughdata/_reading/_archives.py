"""Reading single files from zip and tar archives. No name from an archive ever becomes a path on disk."""

import os
import tarfile
import threading
import weakref
import zipfile
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import IO

from enoughdata._errors import InputError
from enoughdata._reading._cache import cache_path, write_cached
from enoughdata._reading._limits import Limits
from enoughdata._reading._streams import decompressor, open_unpacked, reading, unzipping

_BLOCK = 2**20

Entry = tuple[str, str, int]  # a file's name, the key to read it by, and its size


@dataclass(frozen=True)
class Zip:
    """A zip archive. ``stamp`` tells this state of the file from an earlier one that may still be open."""

    path: Path
    stamp: tuple[int, ...]
    limits: Limits

    def entries(self) -> list[Entry]:
        with unzipping(self.path):
            files = [
                e for e in _open_zip(self, os.getpid()).infolist() if not e.filename.endswith(("/", "\\"))
            ]
        self.limits.allow_on_disk(sum(file.file_size for file in files), self.path)
        return [(_zip_name(file), file.filename, file.file_size) for file in files]

    def read(self, key: str) -> bytes:
        with unzipping(self.path), (archive := _open_zip(self, os.getpid())).open(key) as file:
            # Without a size, Python inflates all there is before it cuts that to what the index promised.
            return file.read(archive.getinfo(key).file_size + 1)


@dataclass(frozen=True)
class Tar:
    """A tar archive. A compressed one has no random access, so each machine reads a plain copy in its cache."""

    path: Path
    stamp: tuple[int, ...]
    limits: Limits

    @lru_cache(maxsize=2)  # noqa: B019 (a run lists an archive twice, and a Tar holds no content)
    def entries(self) -> list[Entry]:
        with reading(self.path), tarfile.open(self.uncompressed(), "r:") as tar:
            files = [entry for entry in tar if entry.isfile() and not entry.issparse()]
            # tarfile takes a damaged or missing header for the end, which would drop the later files unseen.
            if self.read(f"{tar.offset} {tarfile.BLOCKSIZE}") != bytes(tarfile.BLOCKSIZE):
                raise tarfile.ReadError("it breaks off before its end")
        return [(file.name, f"{file.offset_data} {file.size}", file.size) for file in files]

    def read(self, key: str) -> bytes:
        offset, size = map(int, key.split())
        with reading(self.path):
            file, lock = _open_tar(self, os.getpid())
            with lock:
                file.seek(offset)
                return file.read(size)

    def uncompressed(self) -> Path:
        if not decompressor(self.path):
            return self.path
        if (path := cache_path([self.path], ".tar")).exists():
            return path
        with open_unpacked(self.path) as source:
            # What is no tar archive is refused at its first header, and not after unpacking all of it.
            tarfile.TarInfo.frombuf(block := source.read(tarfile.BLOCKSIZE), "utf-8", "replace")
            try:
                with write_cached(path) as copy:
                    while block:
                        self.limits.allow_on_disk(copy.tell() + len(block), self.path)
                        copy.write(block)
                        with reading(self.path):
                            block = source.read(_BLOCK)
            except OSError as error:
                raise InputError(
                    f"{self.path} could not be unpacked into {path.parent}: {error.strerror}. Make room there, "
                    "set ENOUGHDATA_CACHE to another folder, or unpack it yourself."
                ) from None
        return path


def _zip_name(entry: zipfile.ZipInfo) -> str:
    """Some packers write UTF-8 names without saying so."""
    if not entry.flag_bits & 0x800:
        with suppress(UnicodeError):
            return entry.filename.encode("cp437").decode()
    return entry.filename


# Archives stay open, once in each process, because opening one takes longer than reading a small image.
@lru_cache(maxsize=64)
def _open_zip(archive: Zip, _process: int) -> zipfile.ZipFile:
    return zipfile.ZipFile(archive.path)


@lru_cache(maxsize=64)
def _open_tar(archive: Tar, _process: int) -> "tuple[IO[bytes], threading.Lock]":
    file, lock = archive.uncompressed().open("rb"), threading.Lock()
    weakref.finalize(lock, file.close)
    return file, lock
