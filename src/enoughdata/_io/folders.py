"""One view of the files in a folder, a tar archive or a zip archive."""

import os
import re
import tarfile
import threading
import weakref
import zipfile
from collections.abc import Collection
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

ARCHIVES = tuple(PACKINGS)
TEXT_SUFFIXES = (".txt", ".text", ".md", ".eml")
CVAT_FILE = "annotations.xml"

_SYSTEM_FILES = frozenset({"__macosx", "thumbs.db", "desktop.ini", "@eadir"})
_PARQUET_SUFFIXES = (".parquet", ".pq")
_BESIDE_SHARDS = re.compile(r"(?i)_.*|licen[cs]e|.*\.(md|json|ya?ml|crc)")
_FOLDER_OF_CVAT_IMAGE = re.compile(rb'<image\b[^>]*\bname="([^"]*?)[^"/]*"')
_DOCCANO_UNLABELLED = "unknown.jsonl"
_UTF8_NAME = 0x800  # The flag of a zip entry whose name is UTF-8.
_BLOCK = 2**20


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


def is_collection(path: Path) -> bool:
    """Whether ``path`` is a folder or an archive of files. A zip archive of one file is that file, compressed."""
    if is_bundle(path):
        return False
    if _is_zip(path):
        files = [name for name in _names_in_zip(path) if not name.endswith("/")]
        return sum(not _is_hidden(safe_name(name)) for name in files) > 1
    return path.is_dir() or path.name.lower().endswith(ARCHIVES)


def list_files(path: Path, limits: Limits = USUAL) -> dict[str, Member]:
    """The files under ``path`` by relative name, sorted. Hidden files are left out.

    Archives that lie directly in a folder count as unpacked there. Files are read on demand.
    """
    loose = _list(path, limits)
    packed: dict[str, Member] = {}
    for name in _archives_in(path, loose):
        packed |= _list(path / name, limits)
    return dict(sorted((packed | loose).items()))


def list_loose(folder: Path, limits: Limits) -> list[str]:
    """The names of a folder's files as they are on disk, sorted. Archives stay shut, and hidden files are left out."""
    return sorted(member.key for member in _list(folder, limits).values())


def list_data(
    path: Path, suffixes: tuple[str, ...], limits: Limits = USUAL
) -> tuple[dict[str, Member], list[Note]]:
    """As `list_files` for a user's own folder, with notes. An archive there may well be a backup.

    So archives are opened only if no subfolder holds a file with one of ``suffixes``. Several are kept apart,
    each as a folder of its name: ``cats.zip`` and ``dogs.zip`` are two classes.
    """
    files = _list(path, limits)
    archives = _archives_in(path, files)
    if not archives:
        return files, []
    if any("/" in name and name.lower().endswith(suffixes) for name in files):
        text = f"Read the folders in {path}, and left {listing(archives)} unopened."
        return files, [Note.info("archives_unopened", text)]
    for archive in archives:
        folder = re.sub(r"(?i)(\.tar)?\.\w+$", "/", archive) if len(archives) > 1 else ""
        files |= {folder + name: member for name, member in _list(path / archive, limits).items()}
    return dict(sorted(files.items())), [Note.info("archives_read", f"Read {listing(archives)} in {path}.")]


def is_text(name: str) -> bool:
    """Whether a file is named like a text. Those of 20 Newsgroups, for one, have no suffix."""
    return name.lower().endswith(TEXT_SUFFIXES) or "." not in name.rpartition("/")[2]


def safe_name(name: str) -> str:
    """A relative path that stays inside any folder it is joined to: no drive, no root and no ``..``."""
    parts = re.sub(r"^[A-Za-z]:(?=[\\/])", "", name).replace("\\", "/").replace("\0", "").split("/")
    kept = "/".join(part for part in parts if part.strip(". "))
    if os.name == "nt":
        return kept.replace(":", "_")
    return re.sub(r"^(.):", r"\1_", kept)


def unused_name(name: str, taken: Collection[str]) -> str:
    """``name``, with underscores before its last part until it is not ``taken``."""
    while name in taken:
        folder, slash, last = name.rpartition("/")
        name = f"{folder}{slash}_{last}"
    return name


def _list(path: Path, limits: Limits) -> dict[str, Member]:
    """The visible files of one folder or archive, sorted by their safe names."""
    with reading(path):
        members = _in_folder(path, limits) if path.is_dir() else _in_archive(path, limits)
    files: dict[str, Member] = {}
    for name in sorted(members, key=lambda name: ".." in name):  # ../a.jpg must not displace a.jpg.
        safe = safe_name(name)
        if safe and not _is_hidden(safe):
            files[unused_name(safe, files)] = members[name]
    return dict(sorted(files.items()))


def _in_folder(path: Path, limits: Limits) -> dict[str, Member]:
    """Every file below ``path``, following links to folders but never in a circle."""
    container = Directory(path.absolute(), limits)
    members = {}
    seen = {path.resolve()}
    waiting = [""]
    for prefix in waiting:  # Level by level, so that a folder is met before a link to it from deeper down.
        limits.allow_depth(prefix.count("/"), path)
        for entry in sorted(os.scandir(path / prefix), key=lambda entry: (entry.is_symlink(), entry.name)):
            name = prefix + entry.name
            # An entry answers without asking the disk, but raises at a link that leads in a circle.
            is_file = Path(entry).is_file() if entry.is_symlink() else entry.is_file()
            if is_file:
                members[name] = Member(container, name)
                continue
            inner = Path(entry)
            if not inner.is_dir() or _is_hidden(entry.name) or holds_results(inner):
                continue
            if inner.resolve() not in seen:
                seen.add(inner.resolve())
                waiting.append(f"{name}/")
    return members


def _in_archive(path: Path, limits: Limits) -> dict[str, Member]:
    if path.exists() and not (path.name.lower().endswith(ARCHIVES) and path.is_file()):
        raise InputError(f"{path} is neither a folder nor an archive. Give a folder, a .zip or a .tar file.")
    kind = Zip if path.suffix.lower() == ".zip" else Tar
    archive = kind(path.absolute(), stamp(path), limits)
    entries = archive.entries()
    limits.allow_depth(max((entry.name.count("/") for entry in entries), default=0), path)
    limits.allow_in_memory(max((entry.size for entry in entries), default=0), f"A file in {path}")
    return {entry.name: Member(archive, entry.key) for entry in entries}


def _archives_in(path: Path, files: dict[str, Member]) -> list[str]:
    return [name for name in files if "/" not in name and name.lower().endswith(ARCHIVES) and path.is_dir()]


def _is_hidden(name: str) -> bool:
    """Whether a file, or a folder on the way to it, is hidden or belongs to the operating system."""
    return any(part.startswith(".") or part.lower() in _SYSTEM_FILES for part in name.split("/"))


# Folders and archives that are one table


def is_bundle(path: Path) -> bool:
    """Whether a folder or a zip archive is to be read as one table."""
    return bool(parquet_shards(path) or cvat_annotations(path) or doccano_parts(path))


def parquet_shards(path: Path) -> list[Path]:
    """The Parquet files below a folder, if it holds no other data."""
    shards = []
    for folder, folders, names in os.walk(path):
        folders[:] = [name for name in folders if not name.startswith(".")]
        for file in (Path(folder, name) for name in names if not name.startswith(".")):
            if file.suffix.lower() in _PARQUET_SUFFIXES:
                shards.append(file)
            elif not _BESIDE_SHARDS.fullmatch(file.name):
                return []
    return sorted(shards)


def cvat_annotations(path: Path) -> bytes | None:
    """The XML of an export of CVAT, unless it has no tags and the images' folders may be their classes."""
    if (path / CVAT_FILE).is_file():
        content = (path / CVAT_FILE).read_bytes()
    elif CVAT_FILE in _names_in_zip(path):
        archive = Zip(path.absolute(), stamp(path), USUAL)
        USUAL.allow_in_memory(max(entry.size for entry in archive.entries() if entry.key == CVAT_FILE), path)
        content = archive.read(CVAT_FILE)
    else:
        return None
    folders = set(_FOLDER_OF_CVAT_IMAGE.findall(content))
    if b"<annotations" in content and (len(folders) <= 1 or b"<tag " in content):
        return content
    return None


def doccano_parts(path: Path) -> list[str]:
    """The files in doccano's archive: one for each annotator, and last that of the examples without a label."""
    names = _names_in_zip(path)
    if _DOCCANO_UNLABELLED not in names or not all(name.endswith(".jsonl") for name in names):
        return []
    return sorted(names, key=lambda name: name == _DOCCANO_UNLABELLED)


def _is_zip(path: Path) -> bool:
    return path.suffix.lower() == ".zip" and path.is_file()


def _names_in_zip(path: Path) -> list[str]:
    if not _is_zip(path):
        return []
    with unzipping(path), zipfile.ZipFile(path) as archive:
        return archive.namelist()


# The containers


class _Entry(NamedTuple):
    """A file in an archive, with the ``key`` to read it by."""

    name: str
    key: str
    size: int


@dataclass(frozen=True)
class Directory:
    """A folder on disk. A key is a path from it."""

    path: Path
    limits: Limits

    def read(self, key: str) -> bytes:
        path = self.path / key
        with reading(path), path.open("rb") as file:
            self.limits.allow_in_memory(os.fstat(file.fileno()).st_size, path)
            return file.read()


@dataclass(frozen=True)
class Zip:
    """A zip archive. ``stamp`` tells this state of the file from an earlier one that may still be open."""

    path: Path
    stamp: tuple[int, ...]
    limits: Limits

    def entries(self) -> list[_Entry]:
        with unzipping(self.path):
            index = _open_zip(self, os.getpid()).infolist()
        files = [entry for entry in index if not entry.filename.endswith(("/", "\\"))]
        self.limits.allow_on_disk(sum(file.file_size for file in files), self.path)
        return [_Entry(_zip_name(file), file.filename, file.file_size) for file in files]

    def read(self, key: str) -> bytes:
        with unzipping(self.path):
            archive = _open_zip(self, os.getpid())
            with archive.open(key) as file:
                # Without a size, Python inflates all there is before it cuts that to what the index promised.
                return file.read(archive.getinfo(key).file_size + 1)


@dataclass(frozen=True)
class Tar:
    """A tar archive. A key is a file's offset and size.

    A compressed archive has no random access, so each machine reads a plain copy in its cache.
    """

    path: Path
    stamp: tuple[int, ...]
    limits: Limits

    @lru_cache(maxsize=2)  # noqa: B019 (a run lists an archive twice, and a Tar holds no content)
    def entries(self) -> list[_Entry]:
        with reading(self.path), tarfile.open(self.uncompressed(), "r:") as tar:
            files = [entry for entry in tar if entry.isfile() and not entry.issparse()]
            # tarfile takes a damaged or missing header for the end, which would drop the later files unseen.
            if self.read(f"{tar.offset} {tarfile.BLOCKSIZE}") != bytes(tarfile.BLOCKSIZE):
                raise tarfile.ReadError("it breaks off before its end")
        return [_Entry(file.name, f"{file.offset_data} {file.size}", file.size) for file in files]

    def read(self, key: str) -> bytes:
        offset, size = map(int, key.split())
        with reading(self.path):
            file, lock = _open_tar(self, os.getpid())
            with lock:
                file.seek(offset)
                return file.read(size)

    def uncompressed(self) -> Path:
        """The archive itself, or its plain copy, which is made if need be."""
        if not decompressor(self.path):
            return self.path
        copy = cache_path([self.path], ".tar")
        if not copy.exists():
            self._unpack(copy)
        return copy

    def _unpack(self, copy: Path) -> None:
        with open_unpacked(self.path) as source:
            # What is no tar archive is refused at its first header, and not after unpacking all of it.
            block = source.read(tarfile.BLOCKSIZE)
            tarfile.TarInfo.frombuf(block, "utf-8", "replace")
            try:
                with write_cached(copy) as file:
                    while block:
                        self.limits.allow_on_disk(file.tell() + len(block), self.path)
                        file.write(block)
                        with reading(self.path):
                            block = source.read(_BLOCK)
            except OSError as error:
                raise InputError(
                    f"{self.path} could not be unpacked into {copy.parent}: {error.strerror}. Make room there, "
                    "set ENOUGHDATA_CACHE to another folder, or unpack it yourself."
                ) from None


def _zip_name(entry: zipfile.ZipInfo) -> str:
    """An entry's name. Some packers write UTF-8 without saying so."""
    if not entry.flag_bits & _UTF8_NAME:
        with suppress(UnicodeError):
            return entry.filename.encode("cp437").decode()
    return entry.filename


# Archives stay open, once in each process, because opening one takes longer than reading a small image.
@lru_cache(maxsize=64)
def _open_zip(archive: Zip, _process: int) -> zipfile.ZipFile:
    return zipfile.ZipFile(archive.path)


@lru_cache(maxsize=64)
def _open_tar(archive: Tar, _process: int) -> "tuple[IO[bytes], threading.Lock]":
    file = archive.uncompressed().open("rb")
    lock = threading.Lock()
    weakref.finalize(lock, file.close)
    return file, lock
