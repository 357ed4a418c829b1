"""What every format of items gives, and the links by which a subset refers to the user's files."""

import hashlib
import os
import re
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

import numpy as np

from enoughdata._errors import InputError, listing
from enoughdata._io.tables.source import ReadOptions
from enoughdata._measure.content import Content
from enoughdata._notes import Note

Labels = Sequence[Sequence[Hashable]]
NO_ROWS = np.zeros(0, int)


@dataclass(frozen=True, kw_only=True)
class ItemOptions:
    """How to read the items.

    Attributes
    ----------
    group
        A column, a key, ``folder`` or a pattern for the items' names.
    target
        A column of classes.
    trust
        Columns that never become the group by themselves.
    needs_masks
        Whether an image of a VOC folder counts only if it has a mask.
    folders
        Further places from which the items' relative paths may start.
    """

    group: str | None = None
    target: str | None = None
    trust: Sequence[str] = ()
    needs_masks: bool = False
    folders: Sequence[Path] = ()
    reading: ReadOptions = field(default_factory=ReadOptions)
    is_test: bool = False


class Tested(NamedTuple):
    """The ``path`` of the test set, and those of its ``rows`` that a training subset must hold too."""

    path: Path | None
    rows: np.ndarray


@dataclass(frozen=True, kw_only=True, eq=False)
class Items:
    """The things that the user labels one by one.

    Attributes
    ----------
    format, noun, suffix
        What messages call the format and one item, and how the name of a subset ends.
    write
        ``write(rows, place, tested)`` puts those items at ``place``, and returns the path for the script.
        ``tested`` is None when they are the test set.
    digests, shared
        Of each item's content with the files that it names, and the content that every subset has.
    content
        What tells copies apart.
    columns
        The values of a table, or the names in a list, by which its rows may refer to files.
    held_out, set_apart
        The rows that the data itself sets aside for testing, and those of its third split.
    takes_target
        Whether the format can have a column of classes.
    train_names_test
        Whether a training subset always comes with the test set, as YOLO's does.
    is_split_fixed
        Whether the files' own names say which are for testing, so that no other split can be written.
    referred
        What the items name by relative paths, which a subset needs beside it too.
    """

    format: str
    noun: str
    suffix: str
    write: Callable[[np.ndarray, Path, Tested | None], Path]
    digests: np.ndarray
    content: Content
    shared: bytes = b""
    columns: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    labels: Labels | None = None
    groups: Sequence[Hashable] | None = None
    held_out: np.ndarray | None = None
    set_apart: np.ndarray = field(default_factory=lambda: NO_ROWS)
    takes_target: bool = False
    train_names_test: bool = False
    is_split_fixed: bool = False
    referred: Sequence[Path] = ()
    notes: Sequence[Note] = ()

    def __len__(self) -> int:
        return len(self.digests)


def digests_of(contents: Iterable[bytes]) -> np.ndarray:
    """A short digest of each content."""
    return np.array([hashlib.sha256(content).digest()[:16] for content in contents], "S16")


def own_splits(splits: Sequence[str | None]) -> tuple[np.ndarray | None, np.ndarray]:
    """Given each row's split, the rows to test on and those of a third split. Validation comes before test."""
    validation = np.flatnonzero([split == "validation" for split in splits])
    test = np.flatnonzero([split == "test" for split in splits])
    if len(validation) + len(test) in (0, len(splits)):
        return None, NO_ROWS
    if len(validation):
        return validation, test
    return test, NO_ROWS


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
    missed = [name[:60] for name, fit in zip(names, fits, strict=True) if fit is None]
    if missed:
        raise InputError(f"--group {pattern!r} does not match {listing(missed, most=2)}. {advice}")
    return [fit[min(fit.re.groups, 1)] for fit in fits if fit]


def hashable(value: Any) -> Hashable:
    """A value as a label or a group. A blank is None."""
    if isinstance(value, list | dict):
        return repr(value)
    if isinstance(value, str):
        return value.strip() or None
    return value


def referred_from(folder: Path, names: Iterable[Any]) -> list[Path]:
    """The files and folders in ``folder`` at which these relative paths start."""
    starts = {re.split(r"[/\\]", name.removeprefix("./"))[0] for name in names if isinstance(name, str)}
    return [folder.absolute() / start for start in sorted(starts.intersection(os.listdir(folder)))]  # noqa: PTH208


def link_referred(referred: Sequence[Path], folder: Path) -> None:
    """Let relative paths lead from ``folder`` where they led from the original."""
    for source in referred:
        link = folder / source.name
        if link.is_symlink():
            link.unlink()
        if not link.exists():
            link.symlink_to(source, source.is_dir())
