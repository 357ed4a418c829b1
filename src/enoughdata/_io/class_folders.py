"""Telling classes, and a ready-made test set, from the folders that files lie in."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np

from enoughdata._errors import InputError, listing
from enoughdata._io.columns import case_matters, fold
from enoughdata._notes import Note

_SPLITS = {"train": "train(ing)?", "test": "test(ing)?", "validation": "val|valid|validation|dev|eval"}
_CONTENT = re.compile(r"(?i)(jpeg)?images?|imgs?|photos?")
_BESIDE_CONTENT = re.compile(r"(?i)annotations?|labels?|masks?|segmentation\w*|trimaps?|thumbnails?")
_UNLABELLED = re.compile(r"(?i)unsup|unlabell?ed")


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

    def everything(self) -> list[str]:
        folders = [self]
        for folder in folders:
            folders += folder.folders.values()
        return [name for folder in folders for name in folder.files]


def sort_into_classes(
    names: Iterable[str],
    where: object,
    noun: str = "images",
    listed: Mapping[str, str] | None = None,
    *,
    exact: bool = False,
) -> Classes:
    """Each file's class, from a layout of one folder a class, inside any wrappers and train and test folders.

    ``listed`` has the classes of files that a list labels instead, as Tiny ImageNet's does for ``val``.
    """
    names = list(names)
    notes: list[Note] = []
    warnings: list[Note] = []
    top = _unwrap(_tree(names))
    parts = _splits(top)
    if parts:
        labels, tested = _from_splits(parts, listed or {}, notes, warnings)
    else:
        labels = _labels(top, notes, warnings)
        tested = _tested_within_classes(top, notes)
    if len(set(labels.values())) < 2:
        raise InputError(
            f"{where} needs one subfolder for each class, but its {noun} do not lie in two or more. Sort them "
            "into such folders, or give a table of them with their labels."
        )
    if left_out := [name for name in names if name not in labels]:
        warnings.append(
            Note.warning(
                "outside_class_folders",
                f"Left out {noun} that are in no class's folder: {listing(left_out, most=3)}.",
            )
        )
    kept = sorted(labels)
    spelled = [labels[name] for name in kept]
    classes = np.array(spelled if exact else _merge_spellings(spelled, notes))
    is_test = np.array([name in tested for name in kept]) if tested else None
    if is_test is not None and len(unseen := np.setdiff1d(classes[is_test], classes[~is_test])):
        warnings.append(
            Note.warning(
                "classes_only_in_test_set",
                f"The test set has classes that the training set lacks: {listing(unseen)}.",
            )
        )
    return Classes(tuple(kept), classes, is_test, tuple(notes), tuple(warnings))


def split_named(name: str) -> str | None:
    """``train``, ``test`` or ``validation``, if one of the words of ``name`` says so and no other differs."""
    words = re.findall(r"[a-z]+", re.sub(r"(?i)(set|data)\b", "", name).lower())
    fits = {split for split, pattern in _SPLITS.items() for word in words if re.fullmatch(pattern, word)}
    return fits.pop() if len(fits) == 1 else None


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


def _unwrap(folder: _Folder) -> _Folder:
    """Go down through folders that only wrap others, and into ``images`` beside ``masks`` and the like."""
    while True:
        inner = [name for name in folder.folders if not _BESIDE_CONTENT.fullmatch(name)]
        if len(inner) != 1 or not (len(folder.folders) == 1 or _CONTENT.fullmatch(inner[0])):
            return folder
        folder = folder.folders[inner[0]]


def _splits(folder: _Folder) -> dict[str, list[_Folder]]:
    """The subfolders by split, if they are splits: a class may be called ``train`` too, or ``test tube``."""
    parts: dict[str, list[_Folder]] = {}
    for name, inner in folder.folders.items():
        if split := split_named(name):
            parts.setdefault(split, []).append(inner)
    if "train" not in parts or len(parts) < 2:
        return {}
    are_most = 2 * sum(map(len, parts.values())) > len(folder.folders)
    return parts if are_most or all(len(_unwrap(inner).folders) > 1 for inner in parts["train"]) else {}


def _from_splits(
    parts: dict[str, list[_Folder]], listed: Mapping[str, str], notes: list[Note], warnings: list[Note]
) -> tuple[dict[str, str], set[str]]:
    labels: dict[str, str] = {}
    for folder in parts["train"]:
        labels |= _labels(_unwrap(folder), notes, warnings)
    known = {fold(label) for label in set(labels.values())}
    tested: set[str] = set()
    for split in ("test", "validation"):
        held = {folder.path: _held_out(folder, known, listed) for folder in parts.get(split, [])}
        found = {name: label for part in held.values() for name, label in part.items()}
        paths = listing(path for path in held if held[path])
        if found and tested:
            notes.append(
                Note.info(
                    "validation_set_trained_on",
                    f"Counted {paths} as training data, as there is a test set too.",
                )
            )
        elif found:
            tested = set(found)
            notes.append(Note.info("test_set_found", f"Took {paths} as the test set."))
        labels |= found
    return labels, tested


def _held_out(folder: _Folder, known: set[str], listed: Mapping[str, str]) -> dict[str, str]:
    """The labels in a test folder, whose subfolders are classes only if the training set has one of them."""
    if found := {name: listed[name] for name in folder.everything() if name in listed}:
        return found
    while not known.intersection(map(fold, folder.folders)):
        inner = [name for name in folder.folders if not _BESIDE_CONTENT.fullmatch(name)]
        if len(inner) != 1:
            return {}
        folder = folder.folders[inner[0]]
    return _by_subfolder(folder)


def _labels(folder: _Folder, notes: list[Note], warnings: list[Note]) -> dict[str, str]:
    notes.append(
        Note.info(
            "classes_from_folders",
            f"Took the classes from the folders{f' in {folder.path!r}' if folder.path else ''}.",
        )
    )
    if nested := [
        name for name, inner in folder.folders.items() if len(inner.folders) > 1 and not _splits(inner)
    ]:
        warnings.append(
            Note.warning(
                "nested_class_folders",
                f"Counted all the folders inside {listing(nested, most=3)} as one class. If they are the classes, "
                "give the folder that holds them.",
            )
        )
    return _by_subfolder(folder)


def _by_subfolder(folder: _Folder) -> dict[str, str]:
    classes = {label: inner for label, inner in folder.folders.items() if not _UNLABELLED.fullmatch(label)}
    return {name: label for label, inner in classes.items() for name in inner.everything()}


def _tested_within_classes(top: _Folder, notes: list[Note]) -> set[str]:
    """The test files of the layout ``cat/train``, ``cat/test``, ``dog/train``, ``dog/test``."""
    parts = [_splits(folder) for folder in top.folders.values()]
    for split in ("test", "validation"):
        if parts and all(split in part for part in parts):
            notes.append(Note.info("test_set_found", f"Took each class's {split} folder as the test set."))
            return {name for part in parts for folder in part[split] for name in folder.everything()}
    return set()


def _merge_spellings(labels: list[str], notes: list[Note]) -> list[str]:
    """``Cat`` and ``cat`` are one class. The letters of an alphabet are not."""
    distinct = list(dict.fromkeys(labels))
    if case_matters(distinct):
        return labels
    first: dict[str, str] = {}
    merged = {label: first.setdefault(fold(label), label) for label in distinct}
    notes += [
        Note.info("spellings_merged", f"Counted {label!r} and {other!r} as one class.")
        for other, label in merged.items()
        if label != other
    ]
    return [merged[label] for label in labels]
