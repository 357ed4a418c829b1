"""What every format of items gives, and the links by which a subset refers to the user's files."""

import hashlib
import os
import re
import shutil
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from enoughdata._errors import InputError, listing
from enoughdata._reading._streams import reading
from enoughdata._reading.table._options import ReadOptions

Labels = Sequence[Sequence[Hashable]]


@dataclass(frozen=True, kw_only=True)
class ItemOptions:
    """``group`` is a column, a key, ``folder`` or a pattern for the items' names. ``target`` is a column."""

    group: str | None = None
    target: str | None = None
    reading: ReadOptions = field(default_factory=ReadOptions)
    is_test: bool = False

    def for_test(self) -> "ItemOptions":
        return replace(self, is_test=True)


@dataclass(frozen=True, kw_only=True, eq=False)
class Items:
    """The things that the user labels one by one.

    Attributes
    ----------
    format, noun, suffix
        What messages call the format and one item, and how the name of a subset ends.
    write
        ``write(rows, place, test)`` puts those items at ``place``, and returns the path for the script.
    train_names_test
        Whether a training subset must name the ``test`` path, as YOLO's does.
    digests, shared
        Of each item's content, and the content that every subset has.
    held_out
        The rows that the data itself sets aside for testing.
    referred
        What the items name by relative paths, which a subset needs beside it too.
    """

    format: str
    noun: str
    suffix: str
    write: Callable[[np.ndarray, Path, Path | None], Path]
    digests: np.ndarray
    shared: bytes = b""
    labels: Labels | None = None
    groups: Sequence[Hashable] | None = None
    held_out: np.ndarray | None = None
    train_names_test: bool = False
    referred: Sequence[Path] = ()
    notes: Sequence[str] = ()

    def __len__(self) -> int:
        return len(self.digests)


def digests_of(contents: Iterable[bytes]) -> np.ndarray:
    """One for each content."""
    return np.array([hashlib.sha256(content).digest()[:16] for content in contents], "S16")


def digest_file(path: Path) -> bytes:
    """Of the content, so that copying or touching a file repeats no run."""
    with reading(path), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


def groups_by_name(names: Sequence[str], pattern: str | None) -> list[Hashable] | None:
    """Each name's folder, or what the pattern or its first bracket matches in it."""
    if pattern is None:
        return None
    if pattern == "folder":
        return [str(PurePosixPath(name.replace("\\", "/")).parent) for name in names]
    advice = "Give --group a column or a key, 'folder', or a pattern for the names, such as '^([^_]+)_'."
    try:
        fits = list(map(re.compile(pattern).search, names))
    except re.error as error:
        raise InputError(f"{pattern!r} is no regular expression: {error}. {advice}") from None
    if missed := [name[:60] for name, fit in zip(names, fits, strict=True) if fit is None]:
        raise InputError(f"--group {pattern!r} does not match {listing(missed, most=2)}. {advice}")
    return [fit[min(fit.re.groups, 1)] for fit in fits if fit]


def hashable(value: Any) -> Hashable:
    """A JSON value as a label or a group. A blank is None."""
    if isinstance(value, list | dict):
        return repr(value)
    return (value.strip() or None) if isinstance(value, str) else value


def referred_from(folder: Path, names: Iterable[Any]) -> list[Path]:
    """The files and folders in ``folder`` at which these relative paths start."""
    starts = {re.split(r"[/\\]", name.removeprefix("./"))[0] for name in names if isinstance(name, str)}
    return [folder.absolute() / start for start in sorted(starts.intersection(os.listdir(folder)))]  # noqa: PTH208


def link_referred(referred: Sequence[Path], folder: Path) -> None:
    """Let relative paths lead from ``folder`` where they led from the original."""
    for source in referred:
        if (link := folder / source.name).is_symlink():
            link.unlink()
        if not link.exists():
            link.symlink_to(source, source.is_dir())


def link_all(links: Mapping[str, Path], place: Path) -> None:
    """Make a folder of symbolic links, by their relative names."""
    for folder in {"", *(name.rpartition("/")[0] for name in links)}:
        (place / folder).mkdir(parents=True, exist_ok=True)
    for name, source in links.items():
        os.symlink(source, f"{place}/{name}")  # noqa: PTH211 (a Path for each of many links would double the time)


def clear(place: Path) -> None:
    """Remove an earlier subset, and never what its links lead to."""
    if place.is_dir() and not place.is_symlink():
        shutil.rmtree(place)
    else:
        place.unlink(missing_ok=True)
