"""One view of the files in a folder, a tar archive or a zip archive."""

import os
import re
import tarfile
import threading
import weakref
import zipfile
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import IO, NamedTuple, Protocol

from enoughdata._errors import InputError, listing
from enoughdata._files import PACKINGS, holds_results
from enoughdata._io.bytes import (
    cache_path,
    decompressor,
    open_unpacked,
    reading,
    stamp,
    unzipping,
    write_cached,
)
from enoughdata._io.limits import USUAL, Limits
from enoughdata._notes import Note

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


CVAT_FILE = "annotations.xml"
_PARQUET = (".parquet", ".pq")
_BESIDE_SHARDS = re.compile(r"(?i)_.*|licen[cs]e|.*\.(md|json|ya?ml|crc)")
_CVAT_IMAGE = re.compile(rb'<image\b[^>]*\bname="([^"]*?)[^"/]*"')


def is_bundle(path: Path) -> bool:
    """Whether a folder or a zip archive is to be read as one table."""
    return bool(parquet_shards(path) or cvat_annotations(path) or doccano_parts(path))


def parquet_shards(path: Path) -> list[Path]:
    """The Parquet files below a folder, if it holds no other data."""
    shards = []
    for file in _files(path):
        if file.suffix.lower() in _PARQUET:
            shards.append(file)
        elif not _BESIDE_SHARDS.fullmatch(file.name):
            return []
    return sorted(shards)


def _files(path: Path) -> Iterator[Path]:
    for folder, folders, names in os.walk(path):
        folders[:] = [name for name in folders if not name.startswith(".")]
        yield from (Path(folder, name) for name in names if not name.startswith("."))


def cvat_annotations(path: Path) -> bytes | None:
    """The XML of an export of CVAT, unless it has no tags and the images' folders may be their classes."""
    content = b""
    if (file := path / CVAT_FILE).is_file():
        content = file.read_bytes()
    elif CVAT_FILE in _zipped(path):
        archive = Zip(path.absolute(), stamp(path), USUAL)
        USUAL.allow_in_memory(max(size for _, key, size in archive.entries() if key == CVAT_FILE), path)
        content = archive.read(CVAT_FILE)
    folders = set(_CVAT_IMAGE.findall(content))
    return content if b"<annotations" in content and (len(folders) <= 1 or b"<tag " in content) else None


def doccano_parts(path: Path) -> list[str]:
    """The files in doccano's archive: one for each annotator, and one of the examples that nobody has labelled."""
    names = _zipped(path)
    fits = "unknown.jsonl" in names and all(name.endswith(".jsonl") for name in names)
    return sorted(names, key=lambda name: name == "unknown.jsonl") if fits else []


def _zipped(path: Path) -> list[str]:
    if path.suffix.lower() != ".zip" or not path.is_file():
        return []
    with unzipping(path), zipfile.ZipFile(path) as archive:
        return archive.namelist()


ARCHIVES = tuple(PACKINGS)
_SYSTEM_FILES = frozenset({"__macosx", "thumbs.db", "desktop.ini", "@eadir"})


class Container(Protocol):
    """A folder or an archive. It holds no content, so it is cheap to send to workers."""

    @property
    def path(self) -> Path: ...

    def read(self, key: str) -> bytes: ...


class Member(NamedTuple):
    """A file in a folder or an archive."""

    container: Container
    key: str

    def read_bytes(self) -> bytes:
        return self.container.read(self.key)


@dataclass(frozen=True)
class Directory:
    path: Path
    limits: Limits

    def read(self, key: str) -> bytes:
        with reading(path := self.path / key), path.open("rb") as file:
            self.limits.allow_in_memory(os.fstat(file.fileno()).st_size, path)
            return file.read()


def list_files(path: Path, limits: Limits = USUAL) -> dict[str, Member]:
    """The files under ``path`` by relative name, sorted. Hidden files are left out.

    Archives that lie directly in a folder count as unpacked there. Files are read on demand.
    """
    loose = _list(path, limits)
    found: dict[str, Member] = {}
    for name in _archives_in(path, loose):
        found |= _list(path / name, limits)
    return dict(sorted((found | loose).items()))


def list_loose(folder: Path, limits: Limits) -> list[str]:
    """The names of a folder's files as they are on disk, sorted. Archives stay shut, and hidden files are left out."""
    return sorted(member.key for member in _list(folder, limits).values())


def list_data(
    path: Path, suffixes: tuple[str, ...], limits: Limits = USUAL
) -> tuple[dict[str, Member], list[Note]]:
    """As ``list_files`` for a user's own folder, with notes. An archive there may well be a backup.

    So archives are opened only if no subfolder holds a file with one of ``suffixes``. Several are kept apart,
    each as a folder of its name: ``cats.zip`` and ``dogs.zip`` are two classes.
    """
    found = _list(path, limits)
    if not (archives := _archives_in(path, found)):
        return found, []
    if any("/" in name and name.lower().endswith(suffixes) for name in found):
        return found, [
            Note.info(
                "archives_unopened", f"Read the folders in {path}, and left {listing(archives)} unopened."
            )
        ]
    for archive in archives:
        stem = re.sub(r"(?i)(\.tar)?\.\w+$", "/", archive) if len(archives) > 1 else ""
        found |= {stem + name: member for name, member in _list(path / archive, limits).items()}
    return dict(sorted(found.items())), [Note.info("archives_read", f"Read {listing(archives)} in {path}.")]


def is_collection(path: Path) -> bool:
    """Whether ``path`` is a folder or an archive of files. A zip archive of one file is that file, compressed."""
    if is_bundle(path):
        return False
    if path.suffix.lower() == ".zip" and path.is_file():
        with unzipping(path), zipfile.ZipFile(path) as archive:
            names = [name for name in archive.namelist() if not name.endswith("/")]
        return sum(not any(map(_is_hidden, safe_name(name).split("/"))) for name in names) > 1
    return path.is_dir() or path.name.lower().endswith(ARCHIVES)


def unused_name(name: str, taken: Collection[str]) -> str:
    """``name``, with underscores before its last part until it is not ``taken``."""
    while name in taken:
        folder, slash, last = name.rpartition("/")
        name = f"{folder}{slash}_{last}"
    return name


def safe_name(name: str) -> str:
    """A relative path that stays inside any folder it is joined to: no drive, no root and no ``..``."""
    parts = re.sub(r"^[A-Za-z]:(?=[\\/])", "", name).replace("\\", "/").replace("\0", "").split("/")
    kept = "/".join(part for part in parts if part.strip(". "))
    return kept.replace(":", "_") if os.name == "nt" else re.sub(r"^(.):", r"\1_", kept)


def _archives_in(path: Path, files: dict[str, Member]) -> list[str]:
    return [name for name in files if "/" not in name and name.lower().endswith(ARCHIVES) and path.is_dir()]


def _list(path: Path, limits: Limits) -> dict[str, Member]:
    with reading(path):
        named = dict(_in_folder(path, limits) if path.is_dir() else _in_archive(path, limits))
    found: dict[str, Member] = {}
    for name in sorted(named, key=lambda name: ".." in name):  # ../a.jpg must not displace a.jpg
        if (safe := safe_name(name)) and not any(map(_is_hidden, safe.split("/"))):
            found[unused_name(safe, found)] = named[name]
    return dict(sorted(found.items()))


def _in_folder(path: Path, limits: Limits) -> Iterator[tuple[str, Member]]:
    """Every file below ``path``, following links to folders but never in a circle."""
    container = Directory(path.absolute(), limits)
    seen, waiting = {path.resolve()}, [""]
    for prefix in waiting:  # level by level, so that a folder is met before a link to it from deeper down
        limits.allow_depth(prefix.count("/"), path)
        for entry in sorted(os.scandir(path / prefix), key=lambda entry: (entry.is_symlink(), entry.name)):
            if Path(entry).is_file() if entry.is_symlink() else entry.is_file():
                yield prefix + entry.name, Member(container, prefix + entry.name)
            elif (
                Path(entry).is_dir()
                and not _is_hidden(entry.name)
                and not holds_results(Path(entry))
                and (real := Path(entry).resolve()) not in seen
            ):
                seen.add(real)
                waiting.append(f"{prefix}{entry.name}/")


def _in_archive(path: Path, limits: Limits) -> Iterator[tuple[str, Member]]:
    if path.exists() and not (path.name.lower().endswith(ARCHIVES) and path.is_file()):
        raise InputError(f"{path} is neither a folder nor an archive. Give a folder, a .zip or a .tar file.")
    archive = (Zip if path.suffix.lower() == ".zip" else Tar)(path.absolute(), stamp(path), limits)
    deepest = largest = 0
    for name, key, size in archive.entries():
        deepest, largest = max(deepest, name.count("/")), max(largest, size)
        yield name, Member(archive, key)
    limits.allow_depth(deepest, path)
    limits.allow_in_memory(largest, f"A file in {path}")


def _is_hidden(part: str) -> bool:
    return part.startswith(".") or part.lower() in _SYSTEM_FILES


TEXT_SUFFIXES = (".txt", ".text", ".md", ".eml")


def is_text(name: str) -> bool:
    """Whether a file is called as a text is. Those of 20 Newsgroups, for one, have no suffix."""
    return name.lower().endswith(TEXT_SUFFIXES) or "." not in name.rpartition("/")[2]
