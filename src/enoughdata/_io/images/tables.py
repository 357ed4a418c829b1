"""A table with a column of images, or of their files, and a column of labels."""

import os
import re
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from enoughdata._errors import InputError, listing, option
from enoughdata._io.batches import ADDED_COLUMNS
from enoughdata._io.bytes import reading, stamp
from enoughdata._io.class_folders import split_column, splits_in, tested_split
from enoughdata._io.columns import find_column, fold, tidy
from enoughdata._io.folders import (
    Directory,
    Member,
    cvat_annotations,
    list_data,
    list_files,
    parquet_shards,
    safe_name,
    unused_name,
)
from enoughdata._io.formats.exports import answer_column, bookkeeping, tool_of
from enoughdata._io.formats.label_studio import as_path
from enoughdata._io.formats.parquet import PARQUET_SIGNATURE, Parquet
from enoughdata._io.images.files import (
    ImageFiles,
    LabelledImages,
    column_option,
    images_among,
    is_image,
    without_suffix,
)
from enoughdata._io.images.pixels import SUFFIXES
from enoughdata._io.tables.files import Table, read_table
from enoughdata._io.tables.frames import with_joint_target
from enoughdata._io.tables.grid import spelled
from enoughdata._io.tables.source import ReadOptions, Source
from enoughdata._notes import Note

_NAMES_OF_LABELS = ("label", "labels", "class", "target", "category")
_SAMPLE = 50  # The values that show whether a column names images.
_FEW_COLUMNS = 3  # A table of no more has little to learn from beside its images.


class Listed(NamedTuple):
    """The images that a table's ``column`` names, each one's entry there, and notes on them."""

    images: ImageFiles
    column: str
    entries: list[str]
    said: list[Note]


class _Found(NamedTuple):
    """An image's file, and a name for it that is safe to write to."""

    name: str
    member: Member


class _Located(NamedTuple):
    """Some images, the position of each among the entries that name them, and all files that were found, by name."""

    images: ImageFiles
    rows: list[int]
    files: dict[str, Member]


def _with_joint_target(table: Table, target: str | None) -> tuple[Table, str]:
    assert target is not None
    return replace(table, frame=with_joint_target(table.frame, target)), target


class OtherLabels(NamedTuple):
    """Labels beside the target. A row with one in the column ``cheap`` is read even if it has no target.

    ``gather`` gives a table and its target's name with one row an image and the target in one column. If its votes
    ``give_target``, no column needs to hold that yet.
    """

    cheap: str | None = None
    give_target: bool = False
    gather: Callable[[Table, str | None], tuple[Table, str]] = _with_joint_target


NO_OTHERS = OtherLabels()


def from_table(
    path: Path, target: str | None, column: str | None, options: ReadOptions, others: OtherLabels = NO_OTHERS
) -> tuple[LabelledImages, dict[str, Member]]:
    """The labelled images, in the table's order, and their files by name."""
    table = read_table(path, options, labels=[target] if target else [])
    notes: list[Note] = []
    column = _choose_images(table.frame, column, path, notes)
    splits = split_column(table.frame)
    if target is None and not others.give_target:
        target = _choose_labels(table.frame, (column, splits, others.cheap), path, notes)
        table = read_table(path, options, labels=[target])
    table, target = others.gather(table, target)
    target = find_column(target, table.frame, path.name)
    if target == column:
        raise InputError(f"Column {target!r} holds the images. Give {option('target')} the column of labels.")
    table = table.without_marks(target, options)

    warnings = list(table.warnings)
    labels = table.frame[target].mask(lacks_label(table.frame[target]))
    has_label = labels.notna()
    if others.cheap is not None:
        has_label |= table.frame[find_column(others.cheap, table.frame, path.name)].notna()
    frame = table.frame[has_label].dropna(subset=[column])
    if not labels[frame.index].count():
        raise InputError(f"No row of {path.name} has both an image and a label in {target!r}. Fill them in.")
    if left_out := len(table.frame) - len(frame):
        text = f"Left out {left_out:,} of {len(table.frame):,} rows, which lack a label or an image."
        warnings.append(Note.warning("unlabelled_left_out", text))
    located = _locate(_entries(frame[column]), path, options, notes, warnings)
    frame = frame.iloc[located.rows]

    is_test = None
    if splits not in (None, target):
        named = splits_in(frame[splits])
        if tested := tested_split(set(named)):
            is_test = named == tested
            text = f"Took the {tested} rows of column {splits!r} as the test set, and trained on the rest."
            notes.append(Note.info("test_set_found", text))
    labels = labels[frame.index]
    found = LabelledImages(
        images=located.images,
        labels=np.array(labels.tolist(), object if labels.hasnans else None),
        is_test=is_test,
        target=target,
        notes=(*table.notes, *notes),
        warnings=tuple(warnings),
        frame=frame.reset_index(drop=True),
        rows=frame.index.to_numpy(),
        lines=table.lines,
    )
    return found, located.files


def listed_images(path: Path, column: str | None, options: ReadOptions) -> Listed:
    """Every image that a table names, with a label or without."""
    notes: list[Note] = []
    frame = read_table(path, options).frame
    column = _choose_images(frame, column, path, notes)
    entries = list(dict.fromkeys(_entries(frame[column].dropna())))
    located = _locate(entries, path, options, notes, notes)
    return Listed(located.images, column, [entries[row] for row in located.rows], notes)


def images_of_rows(
    frame: pd.DataFrame, path: Path, column: str | None, options: ReadOptions, notes: list[Note]
) -> tuple[ImageFiles, np.ndarray, str]:
    """The images that some rows of the table at ``path`` name, the index of each one's row, and their column."""
    column = _choose_images(frame, column, path, [])
    filled = frame[column].dropna()
    if filled.empty:
        raise InputError(f"No unlabelled row of {path.name} names an image in {column!r}. Fill them in.")
    located = _locate(_entries(filled), path, options, notes, notes)
    return located.images, filled.index.to_numpy()[located.rows], column


def names_images(path: Path, options: ReadOptions) -> bool:
    """Whether a table is one of images: it names some that exist, or it holds little else to learn from."""
    try:
        frame = read_table(path, options).frame
    except (
        InputError
    ):  # The fault may be in a column that the audit will ignore, so that is the audit's to say.
        return False
    columns = _image_columns(frame)
    if not columns:
        return False
    if frame.shape[1] <= _FEW_COLUMNS or tool_of(frame) or _bundled_files(path, options):
        return True
    folder = path.absolute().parent
    entries = [entry for name in columns for entry in frame[name].dropna().iloc[:_SAMPLE]]
    places = [folder, *(inner for inner in folder.iterdir() if os.path.isdir(inner))]  # noqa: PTH112
    return any(_existing_file(entry, place) for place in places for entry in entries)


def lacks_label(labels: pd.Series) -> pd.Series:
    """Which labels are blank, or an empty list in an export where no item has more than one label."""
    distinct = [str(value) for value in labels.dropna().unique()]
    if len(distinct) > 2 and not any('", "' in value for value in distinct):
        return labels.isna() | (labels.astype(str) == "[]")
    return labels.isna()


# The roles of the columns


def _image_columns(frame: pd.DataFrame) -> list[str]:
    """The columns in which most values have the suffix of an image."""
    columns = []
    for name in frame.select_dtypes("category"):
        sample = frame[name].dropna().iloc[:_SAMPLE]
        if 2 * sum(is_image(as_path(value)) for value in sample) > len(sample):
            columns.append(name)
    return columns


def _choose_images(frame: pd.DataFrame, given: str | None, path: Path, notes: list[Note]) -> str:
    if given is not None:
        return find_column(given, frame, path.name)
    fits = _image_columns(frame)
    if len(fits) != 1:
        found = f"the columns {listing(fits)} all name image files" if fits else "no column names image files"
        raise InputError(f"In {path.name}, {found}. Choose the column of images with {column_option()}.")
    text = f"Read the images that column {fits[0]!r} names; {column_option()} chooses another."
    notes.append(Note.info("image_column_guessed", text))
    return fits[0]


def _choose_labels(frame: pd.DataFrame, taken: tuple[str | None, ...], path: Path, notes: list[Note]) -> str:
    """An export's answers, or else the only column that is left, or the only one that is named like labels."""
    if answers := answer_column(frame):
        candidates = [answers]
    else:
        others = (*taken, *ADDED_COLUMNS, *bookkeeping(frame))
        candidates = [name for name in frame if name not in others]
    if not candidates:
        raise InputError(f"{path.name} has no obvious column of labels. Add one.")
    fits = [name for name in candidates if len(candidates) == 1 or fold(name) in _NAMES_OF_LABELS]
    if len(fits) != 1:
        raise InputError(
            f"{path.name} has no obvious column of labels. Choose from {listing(candidates, most=12)} with "
            f"{option('target')}."
        )
    text = f"Took column {fits[0]!r} as the labels; {option('target')} chooses another."
    notes.append(Note.info("target_guessed", text))
    return fits[0]


# From a column's entries to files


def _entries(column: pd.Series) -> list[str]:
    return list(map(spelled, column))


def _locate(
    entries: list[str], table: Path, options: ReadOptions, notes: list[Note], warnings: list[Note]
) -> _Located:
    """The images that the entries name. Of several entries for one image, the first counts."""
    found = _find_files(list(dict.fromkeys(entries)), table, options, notes, warnings)
    rows: dict[str, int] = {}
    files: dict[str, Member] = {}
    seen = set()
    repeated = []
    for row, entry in enumerate(entries):
        if entry not in found:
            continue
        name, member = found[entry]
        if member in seen:
            repeated.append(entry)
            continue
        seen.add(member)
        name = unused_name(name, files)
        rows[name] = row
        files[name] = member
    if repeated:
        text = f"Kept only the first row of images that have several: {listing(dict.fromkeys(repeated), most=3)}."
        warnings.append(Note.warning("repeated_images", text))
    images, skipped = images_among(files, table.parent, options)
    warnings += skipped
    return _Located(images, [rows[name] for name in images.names], files)


def _find_files(
    entries: list[str], table: Path, options: ReadOptions, notes: list[Note], warnings: list[Note]
) -> dict[str, _Found]:
    """Each entry's file: in the table's own bundle, at its path from the table's folder, or else by a search."""
    folder = Directory(table.absolute().parent, options)
    bundled = _bundled_files(table, options)
    found = {}
    for entry in entries:
        if entry in bundled:
            found[entry] = _Found(entry, bundled[entry])
        elif key := _existing_file(as_path(entry), folder.path) or _existing_file(entry, folder.path):
            found[entry] = _Found(safe_name(key), Member(folder, key))

    # A few absent files are just absent, unless a Mac spelled their accents in its own way. If most are,
    # the table was written for another place.
    are_most_absent = 2 * len(found) < len(entries)
    if lost := [
        entry for entry in entries if entry not in found and (are_most_absent or not entry.isascii())
    ]:
        files = bundled or list_data(folder.path, SUFFIXES, options)[0]
        if searched := _search(lost, files, taken={file.name for file in found.values()}):
            example = next(iter(searched))
            text = f"Found the images by their names, such as {example!r} at {searched[example].name!r}."
            notes.append(Note.info("images_found_by_name", text))
            found |= searched

    if not found:
        raise InputError(
            f"None of the images in {table.name} was found, such as {entries[0]!r}. Paths count "
            f"from the table's folder, {folder.path}: put the images there, or correct the paths."
        )
    if absent := [entry for entry in entries if entry not in found]:
        text = f"Left out rows whose images were not found: {listing(absent, most=3)}."
        warnings.append(Note.warning("images_not_found", text))
    return found


def _existing_file(entry: str, folder: Path) -> str | None:
    """The file's path, from the ``folder`` if it lies below that; None if there is no such file."""
    path = folder / os.path.normpath(entry.replace("\\", "/"))
    if not os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises at a name that is too long)
        return None
    if path.is_relative_to(folder):
        path = path.relative_to(folder)
    return path.as_posix()


def _search(entries: list[str], files: Mapping[str, Member], taken: set[str]) -> dict[str, _Found]:
    """For each entry, the one image among ``files`` that shares the longest end of its path."""
    by_end: dict[str, list[str]] = {}
    for name in filter(is_image, files):
        for end in _ends(name):
            by_end.setdefault(end, []).append(name)
    only_fits = {}
    for entry in entries:
        names = next((by_end[end] for end in _ends(entry) if end in by_end), [])
        if len(names) == 1 and names[0] not in taken:
            only_fits[entry] = names[0]
    # Of cat/1.jpg and dog/1.jpg, the one that is absent must not get the other's image.
    claims = Counter(only_fits.values())
    return {
        entry: _Found(name, files[name])
        for entry, name in only_fits.items()
        if claims[name] == 1 or _ends(entry)[0] in _ends(name) or _ends(name)[0] in _ends(entry)
    }


def _ends(path: str) -> list[str]:
    """``a/b/c``, ``b/c`` and ``c`` for ``a/b/c.jpg``. Last comes an upload's name without its prefix."""
    parts = without_suffix(tidy(safe_name(as_path(path)))).split("/")
    ends = ["/".join(parts[start:]) for start in range(len(parts))]
    if "upload" in parts[:-1]:
        ends.append(re.sub(r"^[\da-f]{8}-", "", parts[-1]))
    return ends


# Images that come with the table


def parquet_files(path: Path) -> list[Path]:
    """The Parquet files at a path: itself, or its shards."""
    if not path.is_file():
        return parquet_shards(path)
    with reading(path), path.open("rb") as file:
        return [path] if file.read(4) == PARQUET_SIGNATURE else []


@dataclass(frozen=True)
class _InParquet:
    """A `Container` of the images in a table's cells. ``stamps`` tell this state of the files from an earlier one."""

    path: Path
    files: tuple[Path, ...]
    stamps: tuple[tuple[int, ...], ...]
    options: ReadOptions

    @lru_cache(maxsize=2)  # noqa: B019 (each process reads the cells once, for a table and its test set)
    def images(self) -> dict[str, bytes]:
        with reading(self.path):
            return Parquet(Source(self.path, self.options), self.files).images()

    def read(self, key: str) -> bytes:
        return self.images()[key]


def _bundled_files(path: Path, options: ReadOptions) -> dict[str, Member]:
    """The files that the table at ``path`` brings with it, by name."""
    if cvat_annotations(path):
        return list_files(path, options)
    path = path.absolute()
    files = parquet_files(path)
    if not files:
        return {}
    container = _InParquet(path, tuple(files), tuple(map(stamp, files)), options)
    return {name: Member(container, name) for name in container.images()}
