"""One view of the files in a folder, a tar archive or a zip archive."""

import os
import re
import zipfile
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Protocol

from enoughdata._errors import InputError, listing
from enoughdata._files import PACKINGS, holds_results
from enoughdata._reading._archives import Tar, Zip
from enoughdata._reading._bundles import is_bundle
from enoughdata._reading._cache import stamp
from enoughdata._reading._limits import USUAL, Limits
from enoughdata._reading._streams import reading, unzipping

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
) -> tuple[dict[str, Member], list[str]]:
    """As ``list_files`` for a user's own folder, with notes. An archive there may well be a backup.

    So archives are opened only if no subfolder holds a file with one of ``suffixes``. Several are kept apart,
    each as a folder of its name: ``cats.zip`` and ``dogs.zip`` are two classes.
    """
    found = _list(path, limits)
    if not (archives := _archives_in(path, found)):
        return found, []
    if any("/" in name and name.lower().endswith(suffixes) for name in found):
        return found, [f"Read the folders in {path}, and left {listing(archives)} unopened."]
    for archive in archives:
        stem = re.sub(r"(?i)(\.tar)?\.\w+$", "/", archive) if len(archives) > 1 else ""
        found |= {stem + name: member for name, member in _list(path / archive, limits).items()}
    return dict(sorted(found.items())), [f"Read {listing(archives)} in {path}."]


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
