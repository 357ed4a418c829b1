"""Finding the images and the labels among named arrays: those of an ``.npz`` file, of IDX files, or of CIFAR."""

import gzip
import re
from collections.abc import Mapping
from io import BytesIO
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from enoughdata._errors import InputError, listing, option
from enoughdata._io.bytes import decode, open_unpacked, reading
from enoughdata._io.class_folders import split_named, tested_split
from enoughdata._io.folders import Directory, Member
from enoughdata._io.formats.arrays import cifar_arrays, cifar_files, idx_from, is_idx, read_idx, read_npz
from enoughdata._io.images.files import LabelledImages, column_option, is_image
from enoughdata._io.images.pixels import Range, as_pixels
from enoughdata._io.limits import Limits
from enoughdata._notes import Note

Arrays = Mapping[str, np.ndarray]

_IDX_NAME = re.compile(r"(?i)([-._]idx\d(-\w+)?|\.idx|-ubyte)(\.gz)?$")
_WORDS_FOR_IMAGES = frozenset({"x", "image", "images", "img", "imgs", "data", "inputs"})
_WORDS_FOR_LABELS = frozenset({"y", "label", "labels", "target", "targets"})
_KEYS_OF_CLASS_NAMES = ("classes", "class_names", "label_names", "target_names")
_SMALLEST_FLATTENED = 64  # The values in a row that may be an image: 8 x 8.


class _Pair(NamedTuple):
    """The keys of one split's arrays."""

    images: str
    labels: str


def holds_arrays(path: Path) -> bool:
    """Whether the file is an ``.npz`` or an IDX file."""
    if path.suffix.lower() == ".npz":
        return True
    if not path.is_file():
        return False
    with reading(path), open_unpacked(path) as file:
        return is_idx(file.read(4))


def array_files(files: Mapping[str, Member]) -> list[str]:
    """The files of CIFAR or IDX in a folder or an archive, or else a folder's ``.npz`` files.

    Beside class folders there are none.
    """
    if any("/" in name for name in filter(is_image, files)):
        return []
    if cifar := cifar_files(files):
        return cifar
    if idx := list(filter(_IDX_NAME.search, files)):
        return idx
    loose = (name for name, member in files.items() if isinstance(member.container, Directory))
    return [name for name in loose if name.lower().endswith(".npz")]


def arrays_at(path: Path, limits: Limits) -> Arrays | None:
    """The arrays of an ``.npz`` file, or of an IDX file and its partner. None for any other file."""
    if not holds_arrays(path):
        return None
    if path.suffix.lower() == ".npz":
        return read_npz(path, limits)

    def family(file: Path) -> str:
        return re.sub(r"(?i)images?|labels?|idx\d|\.gz$|[-._]", "", file.name)

    pair = {}
    for file in [*sorted(path.parent.iterdir()), path]:
        if family(file) == family(path) and file.is_file():
            holds_labels = bool(re.search(r"(?i)label|idx1", file.name))
            pair[holds_labels] = file
    if len(pair) < 2:
        raise InputError(
            f"{path} needs its partner beside it, as train-images-idx3-ubyte has train-labels-idx1-ubyte. "
            "Put it there, with a name that differs in that way."
        )
    return {file.name: read_idx(file, limits=limits) for file in pair.values()}


def arrays_among(files: Mapping[str, Member], limits: Limits) -> Arrays | None:
    """The arrays in the `array_files`, or None if there are none."""
    names = array_files(files)
    if not names:
        return None
    if cifar_files(files):
        return cifar_arrays(files)
    if names[0].lower().endswith(".npz"):
        if len(names) > 1:
            raise InputError(f"There are several .npz files: {listing(names)}. Give one of them.")
        container, key = files[names[0]]
        return read_npz(container.path / key, limits)

    # A file that is there both packed and unpacked counts once.
    names_by_key = {_IDX_NAME.sub("", name.rpartition("/")[2]): name for name in names}
    arrays = {}
    for key, name in names_by_key.items():
        file: Any = BytesIO(files[name].read_bytes())
        if name.endswith(".gz"):
            file = gzip.GzipFile(fileobj=file)
        path = files[name].container.path / name
        with reading(path):
            arrays[key] = idx_from(file, path, limits)
    return arrays


def from_arrays(
    arrays: Arrays, path: Path, target: str | None, column: str | None, limits: Limits, like: Range | None
) -> LabelledImages:
    """The images and labels among ``arrays``, told by their shapes and names."""
    pairs = _find_pairs(arrays, path, target, column)
    notes = [
        Note.info(
            "arrays_guessed", f"Took {pair.images!r} as the images and {pair.labels!r} as their labels."
        )
        for pair in pairs.values()
    ]
    stacks = [arrays[pair.images] for pair in pairs.values()]
    if len({stack.shape[1:] for stack in stacks}) > 1:
        raise InputError(f"The images in {path} differ in shape between the splits. Bring them to one size.")
    whole = np.concatenate(stacks) if len(stacks) > 1 else stacks[0]
    images, value_range = as_pixels(whole, path, limits, notes, like)
    labels = np.concatenate([_as_labels(arrays, pair.labels, path, notes) for pair in pairs.values()])

    is_test = None
    if tested := tested_split(set(pairs)):
        is_test = np.repeat([split == tested for split in pairs], list(map(len, stacks)))
        text = f"Took {pairs[tested].images!r} as the test set, and trained on the rest."
        notes.append(Note.info("test_set_found", text))

    warnings = []
    is_unlabelled = labels == "" if labels.dtype.kind == "U" else np.isnan(labels)
    if is_unlabelled.any():
        text = f"Left out {is_unlabelled.sum():,} of {len(labels):,} images, which lack a label."
        warnings.append(Note.warning("unlabelled_left_out", text))
        images = images[~is_unlabelled]
        labels = labels[~is_unlabelled]
        if is_test is not None:
            is_test = is_test[~is_unlabelled]
    labels = _with_class_names(labels, arrays, notes)
    return LabelledImages(
        images=images,
        labels=labels,
        is_test=is_test,
        target=target or "label",
        notes=tuple(dict.fromkeys(notes)),
        warnings=tuple(warnings),
        value_range=value_range,
    )


def _find_pairs(
    arrays: Arrays, path: Path, target: str | None, column: str | None
) -> dict[str | None, _Pair]:
    """The keys of each split's images and labels. Without splits, the one pair is under None."""
    by_split: dict[str | None, dict[str, np.ndarray]] = {}
    for key, array in arrays.items():
        if key not in _KEYS_OF_CLASS_NAMES:
            by_split.setdefault(split_named(" ".join(_words(key))), {})[key] = array

    pairs = {}
    for split, own in by_split.items():
        stacks = [key for key, array in own.items() if _may_be_images(array)]
        images = _choose(stacks, column, _WORDS_FOR_IMAGES, column_option(), path)
        if not images:
            continue
        length = own.pop(images).shape[:1]
        columns = [key for key, array in own.items() if array.shape[:1] == length and array.ndim <= 2]
        if labels := _choose(columns, target, _WORDS_FOR_LABELS, option("target"), path):
            pairs[split] = _Pair(images, labels)
    if not pairs:
        called = f" called {target!r}" if target else ""
        held = ", ".join(f"{key!r} {array.shape}" for key, array in list(arrays.items())[:12])
        raise InputError(
            f"{path} needs images of shape (n, height, width) or (n, height, width, 3), and n labels{called}, "
            f"but holds {held or 'no plain array'}. Arrays of Python objects are pickles, which are not read. "
            "Save plain ones, as in np.savez(path, images=..., labels=...)."
        )
    # Beside a test set, a pair that names no split is the training set; beside a training set, it is the whole.
    if None in pairs and len(pairs) > 1:
        pairs.setdefault("train", pairs.pop(None))
    return {split: pairs[split] for split in (None, "train", "validation", "test") if split in pairs}


def _may_be_images(array: np.ndarray) -> bool:
    return array.ndim >= 3 or (array.ndim == 2 and array.shape[1] >= _SMALLEST_FLATTENED)


def _words(key: str) -> list[str]:
    """``x`` and ``train`` for each of ``x_train``, ``Xtrain`` and ``trainX``."""
    joint = r"^([xy])(?=train|test|val)|((?<=train)|(?<=test)|(?<=val))(?=[xy]$)"
    spaced = re.sub(joint, r"\1 ", key.lower())
    return re.findall(r"[^\W_]+", spaced.replace("t10k", "test"))


def _choose(keys: list[str], given: str | None, usual: frozenset[str], flag: str, path: Path) -> str | None:
    """The key that the user names, in any split; or else the only one, or the only one with a usual name."""

    def without_split(key: str) -> list[str]:
        return [word for word in _words(key) if not split_named(word)]

    if given is not None:
        return next((key for key in keys if without_split(key) == without_split(given)), None)
    if len(keys) < 2:
        return next(iter(keys), None)
    fits = [key for key in keys if usual.intersection(_words(key))]
    if len(fits) != 1:
        raise InputError(f"In {path}, {listing(fits or keys)} all fit. Choose one with {flag}.")
    return fits[0]


def _as_labels(arrays: Arrays, key: str, path: Path, notes: list[Note]) -> np.ndarray:
    """One number or string for each image."""
    labels = arrays[key]
    kind = labels.dtype.kind
    if kind not in "biufSU":
        raise InputError(f"The labels {key!r} in {path} are of type {labels.dtype}. Save numbers or strings.")
    if labels.ndim == 2 and labels.shape[1] != 1:
        is_one_hot = kind not in "SU" and np.isin(labels, (0, 1)).all() and (labels.sum(axis=1) == 1).all()
        if not is_one_hot:
            raise InputError(
                f"{key!r} in {path} has {labels.shape[1]} labels an image. Save one label an image."
            )
        notes.append(Note.info("one_hot_labels", "Read the labels as one-hot."))
        return labels.argmax(axis=1)
    if kind == "S":
        return np.array([decode(label) for label in labels.ravel()])
    if kind in "biu":
        return labels.ravel().astype(np.int64)
    return labels.ravel()


def _with_class_names(labels: np.ndarray, arrays: Arrays, notes: list[Note]) -> np.ndarray:
    """Whole numbers as integers, and as their classes' names if the file has those."""
    if labels.dtype.kind == "f" and (abs(labels) < 2**31).all() and (labels == np.round(labels)).all():
        labels = labels.astype(np.int64)
    for key in _KEYS_OF_CLASS_NAMES:
        names = arrays.get(key, np.empty(0))
        is_list = names.dtype.kind == "U" and names.ndim == 1 and len(set(names)) == len(names)
        if is_list and labels.dtype.kind == "i" and np.isin(labels, np.arange(len(names))).all():
            notes.append(Note.info("class_names_found", f"Took the classes' names from {key!r}."))
            return names[labels]
    return labels
