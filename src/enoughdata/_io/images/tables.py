"""A table with a column of images, or of their files, and a column of labels."""

import os
import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from enoughdata._errors import InputError, listing, option
from enoughdata._io.batches import ADDED_COLUMNS
from enoughdata._io.bytes import reading, stamp
from enoughdata._io.class_folders import split_named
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
from enoughdata._io.formats.parquet import Parquet
from enoughdata._io.images.files import (
    ImageFiles,
    LabelledImages,
    column_option,
    images_among,
    is_image,
    tested_split,
    without_suffix,
)
from enoughdata._io.images.pixels import SUFFIXES
from enoughdata._io.tables.files import read_table
from enoughdata._io.tables.frames import with_joint_target
from enoughdata._io.tables.source import ReadOptions, Source
from enoughdata._notes import Note


@dataclass(frozen=True)
class _InParquet:
    """A `Container`. ``stamps`` tell this state of the files from an earlier one."""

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


def parquet_files(path: Path) -> list[Path]:
    """The Parquet files at a path: itself, or its shards."""
    if not path.is_file():
        return parquet_shards(path)
    with reading(path), path.open("rb") as file:
        return [path] if file.read(4) == b"PAR1" else []


def bundled_files(path: Path, options: ReadOptions) -> dict[str, Member]:
    """The files that the table at ``path`` brings with it, by name."""
    if cvat_annotations(path):
        return list_files(path, options)
    if not (files := parquet_files(path := path.absolute())):
        return {}
    container = _InParquet(path, tuple(files), tuple(map(stamp, files)), options)
    return {name: Member(container, name) for name in container.images()}


_LABELS = ("label", "labels", "class", "target", "category")
_SPLITS = ("split", "set", "subset", "partition")
_SAMPLE = 50
_FEW_COLUMNS = 3


def from_table(
    path: Path, target: str | None, column: str | None, options: ReadOptions
) -> tuple[LabelledImages, dict[str, Member]]:
    """The labelled images, in the table's order, and their files by name."""
    table = read_table(path, options, labels=[target] if target else [])
    notes: list[Note] = []
    column = _choose_paths(table.frame, column, path, notes)
    splits = _split_column(table.frame)
    if target is None:
        others = (column, splits, *ADDED_COLUMNS, *bookkeeping(table.frame))
        answers = answer_column(table.frame)
        candidates = [answers] if answers else [name for name in table.frame if name not in others]
        target = _choose_labels(candidates, path, notes)
        table = read_table(path, options, labels=[target])
    table = replace(table, frame=with_joint_target(table.frame, target))
    if (target := find_column(target, table.frame, path.name)) == column:
        raise InputError(f"Column {target!r} holds the images. Give {option('target')} the column of labels.")
    table = table.without_marks(target, options)
    warnings = list(table.warnings)
    frame = table.frame[~lacks_label(table.frame[target])].dropna(subset=[column])
    if not len(frame):
        raise InputError(f"No row of {path.name} has both an image and a label in {target!r}. Fill them in.")
    if left_out := len(table.frame) - len(frame):
        warnings.append(
            Note.warning(
                "unlabelled_left_out",
                f"Left out {left_out:,} of {len(table.frame):,} rows, which lack a label or an image.",
            )
        )
    rows, files = _locate(_as_paths(frame[column]), path, options, notes, warnings)
    images, skipped = images_among(files, path.parent, options)
    frame = frame.iloc[[rows[name] for name in images.names]]
    positions = frame.index.to_numpy()
    frame = frame.reset_index(drop=True)
    is_test = None
    if splits not in (None, target):
        named = np.array([split_named(str(value)) for value in frame[splits]])
        if tested := tested_split(set(named)):
            is_test = named == tested
            notes.append(
                Note.info(
                    "test_set_found",
                    f"Took the {tested} rows of column {splits!r} as the test set, and trained on the rest.",
                )
            )
    labels = np.array(frame[target].tolist())
    said = (*table.notes, *notes), (*warnings, *skipped)
    found = LabelledImages(
        images, labels, is_test, target, *said, frame=frame, rows=positions, lines=table.lines
    )
    return found, files


def lacks_label(labels: pd.Series) -> pd.Series:
    """Blanks, and the empty lists that a labelling tool exports where no item has more than one label."""
    lists = [str(value) for value in labels.dropna().unique()]
    is_single = len(lists) > 2 and not any('", "' in value for value in lists)
    return labels.isna() | (labels.astype(str) == "[]" if is_single else False)


class Listed(NamedTuple):
    """The images that a table's ``column`` names, each one's entry there, and sentences about them."""

    images: ImageFiles
    column: str
    entries: list[str]
    said: list[Note]


def listed_images(path: Path, column: str | None, options: ReadOptions) -> Listed:
    """Every image that a table names, with a label or without."""
    said: list[Note] = []
    frame = read_table(path, options).frame
    column = _choose_paths(frame, column, path, said)
    entries = list(dict.fromkeys(_as_paths(frame[column].dropna())))
    rows, files = _locate(entries, path, options, said, said)
    images, skipped = images_among(files, path.parent, options)
    return Listed(images, column, [entries[rows[name]] for name in images.names], said + skipped)


def images_of_rows(
    frame: pd.DataFrame, path: Path, column: str | None, options: ReadOptions, said: list[Note]
) -> tuple[ImageFiles, np.ndarray, str]:
    """The images that some rows of the table at ``path`` name, the index of each one's row, and their column."""
    column = _choose_paths(frame, column, path, [])
    if not len(paths := frame[column].dropna()):
        raise InputError(f"No unlabelled row of {path.name} names an image in {column!r}. Fill them in.")
    rows, files = _locate(_as_paths(paths), path, options, said, said)
    images, skipped = images_among(files, path.parent, options)
    said += skipped
    return images, paths.index.to_numpy()[[rows[name] for name in images.names]], column


def _as_paths(values: pd.Series) -> list[str]:
    return [str(int(value) if isinstance(value, float) and value.is_integer() else value) for value in values]


def names_images(path: Path, options: ReadOptions) -> bool:
    """Whether a table is one of images: it names some that exist, or it holds little else to learn from."""
    try:
        frame = read_table(path, options).frame
    except InputError:  # perhaps in a column that the audit will ignore; it is the audit's to say
        return False
    if not (columns := _path_columns(frame)):
        return False
    if frame.shape[1] <= _FEW_COLUMNS or tool_of(frame) or bundled_files(path, options):
        return True
    folder = path.absolute().parent
    values = [value for name in columns for value in frame[name].dropna().iloc[:_SAMPLE]]
    places = [folder, *(entry for entry in folder.iterdir() if os.path.isdir(entry))]  # noqa: PTH112
    return any(_key(value, place) for place in places for value in values)


def _path_columns(frame: pd.DataFrame) -> list[str]:
    """The columns in which most values have the suffix of an image."""
    samples = {name: frame[name].dropna().iloc[:_SAMPLE] for name in frame.select_dtypes("category")}
    return [
        name
        for name, values in samples.items()
        if 2 * sum(is_image(as_path(value)) for value in values) > len(values)
    ]


def _choose_paths(frame: pd.DataFrame, given: str | None, path: Path, notes: list[Note]) -> str:
    if given is not None:
        return find_column(given, frame, path.name)
    if len(fits := _path_columns(frame)) != 1:
        found = f"the columns {listing(fits)} all name image files" if fits else "no column names image files"
        raise InputError(f"In {path.name}, {found}. Choose the column of images with {column_option()}.")
    notes.append(
        Note.info(
            "image_column_guessed",
            f"Read the images that column {fits[0]!r} names; {column_option()} chooses another.",
        )
    )
    return fits[0]


def _choose_labels(names: list[str], path: Path, notes: list[Note]) -> str:
    fits = names if len(names) == 1 else [name for name in names if fold(name) in _LABELS]
    if len(fits) != 1:
        choice = f"Choose from {listing(names, most=12)} with {option('target')}." if names else "Add one."
        raise InputError(f"{path.name} has no obvious column of labels. {choice}")
    notes.append(
        Note.info(
            "target_guessed", f"Took column {fits[0]!r} as the labels; {option('target')} chooses another."
        )
    )
    return fits[0]


def _split_column(frame: pd.DataFrame) -> str | None:
    named = (name for name in frame.select_dtypes("category") if fold(name) in _SPLITS)
    return next((name for name in named if all(map(split_named, frame[name].cat.categories))), None)


def _locate(
    values: list[str], table: Path, options: ReadOptions, notes: list[Note], warnings: list[Note]
) -> tuple[dict[str, int], dict[str, Member]]:
    """Each image's first row and its file, by a name that is safe to write to."""
    folder = Directory(table.absolute().parent, options)
    bundled = bundled_files(table, options)
    keys = {
        value: None if value in bundled else _key(as_path(value), folder.path) or _key(value, folder.path)
        for value in values
    }
    found = {value: (safe_name(key), Member(folder, key)) for value, key in keys.items() if key}
    found |= {value: (value, bundled[value]) for value in keys if value in bundled}
    # A few absent files are just absent, unless a Mac spelled their accents in its own way. If most are,
    # the table was written for another place.
    lost = [
        value for value in keys if value not in found and (2 * len(found) < len(keys) or not value.isascii())
    ]
    taken = {name for name, _ in found.values()}
    if lost and (searched := _search(lost, bundled or list_data(folder.path, SUFFIXES, options)[0], taken)):
        example = next(iter(searched))
        notes.append(
            Note.info(
                "images_found_by_name",
                f"Found the images by their names, such as {example!r} at {searched[example][0]!r}.",
            )
        )
        found |= searched
    if not found:
        raise InputError(
            f"None of the images in {table.name} was found, such as {values[0]!r}. Paths count "
            f"from the table's folder, {folder.path}: put the images there, or correct the paths."
        )
    if absent := [value for value in keys if value not in found]:
        warnings.append(
            Note.warning(
                "images_not_found", f"Left out rows whose images were not found: {listing(absent, most=3)}."
            )
        )
    rows: dict[str, int] = {}
    files: dict[str, Member] = {}
    seen, repeated = set(), []
    for row, value in enumerate(values):
        if value in found and found[value][1] in seen:
            repeated.append(value)
        elif value in found:
            name = unused_name(found[value][0], files)
            rows[name], files[name] = row, found[value][1]
            seen.add(files[name])
    if repeated:
        warnings.append(
            Note.warning(
                "repeated_images",
                f"Kept only the first row of images that have several: {listing(dict.fromkeys(repeated), most=3)}.",
            )
        )
    return rows, files


def _key(value: str, folder: Path) -> str | None:
    """The file's path, from the table's folder if it lies below that; None if there is no such file."""
    path = folder / os.path.normpath(value.replace("\\", "/"))
    if not os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises at a name that is too long)
        return None
    return (path.relative_to(folder) if path.is_relative_to(folder) else path).as_posix()


def _search(values: list[str], files: Mapping[str, Member], taken: set[str]) -> dict[str, tuple[str, Member]]:
    """For each value, the one image among ``files`` that shares the longest end of its path."""
    by_end: dict[str, list[str]] = {}
    for name in filter(is_image, files):
        for end in _ends(name):
            by_end.setdefault(end, []).append(name)
    fits = {value: next((by_end[end] for end in _ends(value) if end in by_end), []) for value in values}
    # Of cat/1.jpg and dog/1.jpg, the one that is absent must not get the other's image.
    claims = Counter(names[0] for names in fits.values() if len(names) == 1)
    sure = {value: names[0] for value, names in fits.items() if len(names) == 1 and names[0] not in taken}
    return {
        value: (name, files[name])
        for value, name in sure.items()
        if claims[name] == 1 or _ends(value)[0] in _ends(name) or _ends(name)[0] in _ends(value)
    }


def _ends(path: str) -> list[str]:
    """``a/b/c``, ``b/c`` and ``c`` for ``a/b/c.jpg``. Last comes an upload's name without its prefix."""
    parts = without_suffix(tidy(safe_name(as_path(path)))).split("/")
    original = [re.sub(r"^[\da-f]{8}-", "", parts[-1])] if "upload" in parts[:-1] else []
    return ["/".join(parts[start:]) for start in range(len(parts))] + original
