"""Telling classes from the folders that files lie in, and a ready-made test set from those or from a column."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from posixpath import commonpath, dirname

import numpy as np
import pandas as pd

from enoughdata._errors import InputError, listing
from enoughdata._io.columns import case_matters, fold
from enoughdata._io.marks import without_marks
from enoughdata._notes import Level, Note

_SPLITS = {"train": "train(ing)?", "test": "test(ing)?", "validation": "val|valid|validation|dev|eval"}
_CONTENT = re.compile(r"(?i)(jpeg)?images?|imgs?|photos?")
_BESIDE_CONTENT = re.compile(r"(?i)annotations?|labels?|masks?|segmentation\w*|trimaps?|thumbnails?")
_UNLABELLED = re.compile(r"(?i)_*(unsup|unlabell?ed)([ _-]\w+)?")
_SPLIT_COLUMNS = ("split", "set", "subset", "partition")


@dataclass(frozen=True, eq=False)
class Classes:
    """The files that have a class, sorted by name. ``is_test`` is None without a ready-made test set."""

    names: tuple[str, ...]
    labels: np.ndarray
    is_test: np.ndarray | None
    notes: tuple[Note, ...]
    warnings: tuple[Note, ...]


@dataclass
class _Folder:
    path: str = ""
    files: list[str] = field(default_factory=list)
    folders: dict[str, "_Folder"] = field(default_factory=dict)

    def all_files(self) -> list[str]:
        """The files in this folder and below it."""
        folders = [self]
        for folder in folders:
            folders += folder.folders.values()
        return [name for folder in folders for name in folder.files]

    def content_folders(self) -> list[str]:
        """The names of the subfolders, except those of annotations, masks and the like."""
        return [name for name in self.folders if not _BESIDE_CONTENT.fullmatch(name)]


def sort_into_classes(
    names: Iterable[str],
    where: object,
    noun: str = "images",
    listed: Mapping[str, str] | None = None,
    *,
    exact: bool = False,
) -> Classes:
    """Each file's class, from a layout of one folder a class, inside any wrappers and train and test folders.

    ``listed`` has the classes of files that a list labels instead, as Tiny ImageNet's does for ``val``. With ``exact``,
    ``Cat`` and ``cat`` are two classes.
    """
    names = list(names)
    notes: list[Note] = []
    unlabelled = _in_unlabelled_folders(names)
    names = [name for name in names if name not in unlabelled]
    labels, tested = _labels_and_tested(names, listed or {}, notes)
    if len(set(labels.values())) < 2:
        raise InputError(
            f"{where} needs one subfolder for each class, but its {noun} do not lie in two or more. Sort them "
            "into such folders, or give a table of them with their labels."
        )
    if unlabelled:
        text = f"Left out {noun} that have no label yet: {listing(sorted(unlabelled), most=3)}."
        notes.append(Note.info("unlabelled_folder", text))
    if left_out := [name for name in names if name not in labels]:
        text = f"Left out {noun} that are in no class's folder: {listing(left_out, most=3)}."
        notes.append(Note.warning("outside_class_folders", text))

    kept = sorted(labels)
    spellings = [labels[name] for name in kept]
    if not exact:
        spellings = _merge_spellings(spellings, notes)
    classes = np.array(spellings)
    is_test = None
    if tested:
        is_test = np.array([name in tested for name in kept])
        if unseen := np.setdiff1d(classes[is_test], classes[~is_test]).tolist():
            text = f"The test set has classes that the training set lacks: {listing(unseen)}."
            notes.append(Note.warning("classes_only_in_test_set", text))
    guesses = tuple(note for note in notes if note.level is Level.INFO)
    warnings = tuple(note for note in notes if note.level is Level.WARNING)
    return Classes(tuple(kept), classes, is_test, guesses, warnings)


def unlabelled_files(names: Iterable[str], marks: Collection[str] | None) -> set[str]:
    """The files in a folder such as ``unlabelled``, or in a class's folder whose name is a mark for no label.

    ``marks`` are the user's own, or None for the usual ones.
    """
    names = list(names)
    unlabelled = _in_unlabelled_folders(names)
    labels, _ = _labels_and_tested([name for name in names if name not in unlabelled], {}, [])
    (classes,), _ = without_marks([pd.Series(labels, dtype=object)], "class", marks)
    return unlabelled.union(classes.index[classes.isna()])


def split_named(name: str) -> str | None:
    """``train``, ``test`` or ``validation``, if one of the words of ``name`` says so and no other differs."""
    words = re.findall(r"[a-z]+", re.sub(r"(?i)(set|data)\b", "", name).lower())
    fits = {split for split, pattern in _SPLITS.items() for word in words if re.fullmatch(pattern, word)}
    return fits.pop() if len(fits) == 1 else None


def tested_split(splits: Collection[str | None]) -> str | None:
    """Which of the ready-made splits is the test set: ``test``, or else ``validation``. It needs ``train``."""
    return next((split for split in ("test", "validation") if {split, "train"} <= set(splits)), None)


def split_column(frame: pd.DataFrame) -> str | None:
    """The column that says of each row whether it is for training, validation or testing, if there is one."""
    for name, column in frame.items():
        if isinstance(name, str) and fold(name) in _SPLIT_COLUMNS:
            values = column.dropna().astype(str).unique()
            splits = [value for value in values if value.strip() and not _UNLABELLED.fullmatch(value)]
            if splits and all(map(split_named, splits)):
                return name
    return None


def splits_in(column: pd.Series) -> np.ndarray:
    """The split that each cell of such a column names, or None."""
    named = {value: split_named(str(value)) for value in column.dropna().unique()}
    return np.array([named.get(value) for value in column], object)


def _in_unlabelled_folders(names: list[str]) -> set[str]:
    """The files below a folder such as ``unlabelled``, unless that only wraps all of them."""
    folders = set(map(dirname, names))
    wrappers = commonpath(folders) if folders else ""
    below = {folder: folder.removeprefix(wrappers).split("/") for folder in folders}
    return {name for name in names if any(map(_UNLABELLED.fullmatch, below[dirname(name)]))}


def _labels_and_tested(
    names: list[str], listed: Mapping[str, str], notes: list[Note]
) -> tuple[dict[str, str], set[str]]:
    """The label of each file that lies in a class's folder, and the files of a ready-made test set."""
    top = _unwrapped(_tree(names))
    if splits := _splits(top):
        return _from_splits(splits, listed, notes)
    return _labels(top, notes), _tested_within_classes(top, notes)


def _tree(names: list[str]) -> _Folder:
    root = _Folder()
    for name in names:
        folder = root
        for part in name.split("/")[:-1]:
            if part not in folder.folders:
                folder.folders[part] = _Folder(f"{folder.path}{part}/")
            folder = folder.folders[part]
        folder.files.append(name)
    return root


def _unwrapped(folder: _Folder) -> _Folder:
    """Go down through folders that only wrap others, and into ``images`` beside ``masks`` and the like."""
    while True:
        inner = folder.content_folders()
        if len(inner) != 1 or not (len(folder.folders) == 1 or _CONTENT.fullmatch(inner[0])):
            return folder
        folder = folder.folders[inner[0]]


def _splits(folder: _Folder) -> dict[str, list[_Folder]]:
    """The subfolders by split, if they are splits: a class may be called ``train`` too, or ``test tube``."""
    splits: dict[str, list[_Folder]] = {}
    for name, inner in folder.folders.items():
        if split := split_named(name):
            splits.setdefault(split, []).append(inner)
    if "train" not in splits or len(splits) < 2:
        return {}
    are_most = 2 * sum(map(len, splits.values())) > len(folder.folders)
    if are_most or all(len(_unwrapped(inner).folders) > 1 for inner in splits["train"]):
        return splits
    return {}


def _from_splits(
    splits: dict[str, list[_Folder]], listed: Mapping[str, str], notes: list[Note]
) -> tuple[dict[str, str], set[str]]:
    """Each file's label, and the test files, of the layout ``train/cat``, ``test/cat``."""
    labels: dict[str, str] = {}
    for folder in splits["train"]:
        labels |= _labels(_unwrapped(folder), notes)
    known = {fold(label) for label in set(labels.values())}
    tested: set[str] = set()
    for split in ("test", "validation"):
        by_folder = {folder.path: _held_out_labels(folder, known, listed) for folder in splits.get(split, [])}
        found = {name: label for own in by_folder.values() for name, label in own.items()}
        paths = listing(path for path, own in by_folder.items() if own)
        if found and tested:
            text = f"Counted {paths} as training data, as there is a test set too."
            notes.append(Note.info("validation_set_trained_on", text))
        elif found:
            tested = set(found)
            notes.append(Note.info("test_set_found", f"Took {paths} as the test set."))
        labels |= found
    return labels, tested


def _held_out_labels(folder: _Folder, known: set[str], listed: Mapping[str, str]) -> dict[str, str]:
    """The labels in a test folder, whose subfolders are classes only if the training set has one of them."""
    if found := {name: listed[name] for name in folder.all_files() if name in listed}:
        return found
    while not known.intersection(map(fold, folder.folders)):
        inner = folder.content_folders()
        if len(inner) != 1:
            return {}
        folder = folder.folders[inner[0]]
    return _by_subfolder(folder)


def _labels(folder: _Folder, notes: list[Note]) -> dict[str, str]:
    """Each file's label, where the subfolders are the classes."""
    place = f" in {folder.path!r}" if folder.path else ""
    notes.append(Note.info("classes_from_folders", f"Took the classes from the folders{place}."))
    nested = [name for name, inner in folder.folders.items() if len(inner.folders) > 1 and not _splits(inner)]
    if nested:
        text = (
            f"Counted all the folders inside {listing(nested, most=3)} as one class. If they are the classes, "
            "give the folder that holds them."
        )
        notes.append(Note.warning("nested_class_folders", text))
    return _by_subfolder(folder)


def _by_subfolder(folder: _Folder) -> dict[str, str]:
    return {name: label for label, inner in folder.folders.items() for name in inner.all_files()}


def _tested_within_classes(top: _Folder, notes: list[Note]) -> set[str]:
    """The test files of the layout ``cat/train``, ``cat/test``, ``dog/train``, ``dog/test``."""
    by_class = [_splits(folder) for folder in top.folders.values()]
    for split in ("test", "validation"):
        if by_class and all(split in splits for splits in by_class):
            notes.append(Note.info("test_set_found", f"Took each class's {split} folder as the test set."))
            return {name for splits in by_class for folder in splits[split] for name in folder.all_files()}
    return set()


def _merge_spellings(labels: list[str], notes: list[Note]) -> list[str]:
    """Make one class of ``Cat`` and ``cat``, but not of the letters of an alphabet."""
    distinct = list(dict.fromkeys(labels))
    if case_matters(distinct):
        return labels
    first_spellings: dict[str, str] = {}
    merged = {label: first_spellings.setdefault(fold(label), label) for label in distinct}
    for label, first in merged.items():
        if label != first:
            notes.append(Note.info("spellings_merged", f"Counted {first!r} and {label!r} as one class."))
    return [merged[label] for label in labels]
