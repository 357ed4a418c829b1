"""Images and labels in arrays: ``.npz`` and IDX files, and the binary files of CIFAR."""

import gzip
import re
from collections.abc import Iterable, Mapping
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np

from enoughdata._errors import InputError, listing, option
from enoughdata._io.arrays import idx_from, is_idx, read_idx, read_npz
from enoughdata._io.bytes import decode, open_unpacked, reading
from enoughdata._io.class_folders import split_named
from enoughdata._io.folders import Directory, Member
from enoughdata._io.images.files import LabelledImages, column_option, is_image, tested_split
from enoughdata._io.images.pixels import Range, as_pixels
from enoughdata._io.limits import Limits
from enoughdata._notes import Note

Split = tuple[np.ndarray, np.ndarray]

_BINARY = {  # the training files, the test file and the classes' names
    10: ([f"data_batch_{number}.bin" for number in range(1, 6)], "test_batch.bin", "batches.meta.txt"),
    100: (["train.bin"], "test.bin", "fine_label_names.txt"),
}
_FILE = re.compile(r"(.*/)?(data_batch_\d(\.bin|\.mat)?|fine_label_names\.txt|cifar-100-python/meta)")


def cifar_files(names: Iterable[str]) -> list[str]:
    """The files that only CIFAR has."""
    names = list(names)
    is_pickled_100 = {"meta", "train", "test"} <= set(names)
    return list(filter(_FILE.fullmatch, names)) or ["meta"] * is_pickled_100


def cifar_arrays(files: Mapping[str, Member]) -> dict[str, np.ndarray]:
    """The images, labels and classes, named as in an ``.npz`` file."""
    if not any(name.endswith(".bin") for name in files):
        raise InputError(
            "This is CIFAR's version for Python or MATLAB. Its pickles can run code, and are not read. Download "
            "the binary version, or save the images and labels as .npz."
        )
    try:
        train, test, names = from_binary(files, 10 if any("data_batch" in name for name in files) else 100)
    except InputError as error:
        raise InputError(f"This is a part of CIFAR: {error} Give a whole copy.") from None
    return {
        "x_train": train[0],
        "y_train": train[1],
        "x_test": test[0],
        "y_test": test[1],
        "classes": np.array(names),
    }


def from_binary(files: Mapping[str, Member], classes: int) -> tuple[Split, Split, tuple[str, ...]]:
    """The training and the test split, and the classes' names."""
    files = {name.rpartition("/")[2]: member for name, member in files.items()}
    train, test, names = _BINARY[classes]
    if absent := [name for name in (*train, test, names) if name not in files]:
        raise InputError(f"{absent[0]} is missing.")
    labels = 1 if classes == 10 else 2  # a coarse label comes before the fine one

    def records(name: str) -> np.ndarray:
        content = np.frombuffer(files[name].read_bytes(), np.uint8)
        if not len(content) or len(content) % (labels + 3072):
            raise InputError(f"{name} is damaged or cut short.")
        return content.reshape(-1, labels + 3072)

    def split(names: list[str]) -> Split:
        table = np.concatenate([records(name) for name in names])
        images = table[:, labels:].reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1)
        return np.ascontiguousarray(images), table[:, labels - 1].astype(np.int64)

    return split(train), split([test]), tuple(decode(files[names].read_bytes()).split())


Arrays = Mapping[str, np.ndarray]

_IDX_NAME = re.compile(r"(?i)([-._]idx\d(-\w+)?|\.idx|-ubyte)(\.gz)?$")
_IMAGES = frozenset({"x", "image", "images", "img", "imgs", "data", "inputs"})
_LABELS = frozenset({"y", "label", "labels", "target", "targets"})
_NAMES = ("classes", "class_names", "label_names", "target_names")
_SMALLEST_FLATTENED = 64


def holds_arrays(path: Path) -> bool:
    """Whether the file is an ``.npz`` or an IDX file."""
    if not path.is_file() or path.suffix.lower() == ".npz":
        return path.suffix.lower() == ".npz"
    with reading(path), open_unpacked(path) as file:
        return is_idx(file.read(4))


def array_files(files: Mapping[str, Member]) -> list[str]:
    """The files of CIFAR or IDX in a folder or an archive, or else a folder's ``.npz`` files.

    Beside class folders there are none.
    """
    if any("/" in name for name in filter(is_image, files)):
        return []
    loose = (name for name, member in files.items() if isinstance(member.container, Directory))
    return (
        cifar_files(files)
        or list(filter(_IDX_NAME.search, files))
        or [name for name in loose if name.lower().endswith(".npz")]
    )


def arrays_at(path: Path, limits: Limits) -> Arrays | None:
    """The arrays of an ``.npz`` file, or of an IDX file and its partner. None for any other file."""
    if not holds_arrays(path):
        return None
    if path.suffix.lower() == ".npz":
        return read_npz(path, limits)

    def family(file: Path) -> str:
        return re.sub(r"(?i)images?|labels?|idx\d|\.gz$|[-._]", "", file.name)

    pair = {
        _role(file.name): file
        for file in [*sorted(path.parent.iterdir()), path]
        if family(file) == family(path) and file.is_file()
    }
    if len(pair) < 2:
        raise InputError(
            f"{path} needs its partner beside it, as train-images-idx3-ubyte has train-labels-idx1-ubyte. "
            "Put it there, with a name that differs in that way."
        )
    return {file.name: read_idx(file, limits=limits) for file in pair.values()}


def arrays_among(files: Mapping[str, Member], limits: Limits) -> Arrays | None:
    """The arrays in ``array_files``, or None if there are none."""
    if not (names := array_files(files)):
        return None
    if cifar_files(files):
        return cifar_arrays(files)
    if names[0].lower().endswith(".npz"):
        if len(names) > 1:
            raise InputError(f"There are several .npz files: {listing(names)}. Give one of them.")
        container, key = files[names[0]]
        return read_npz(container.path / key, limits)
    arrays = {}
    # A file that is there both packed and unpacked counts once.
    for key, name in {_IDX_NAME.sub("", name.rpartition("/")[2]): name for name in names}.items():
        content = BytesIO(files[name].read_bytes())
        with reading(path := files[name].container.path / name):
            file: Any = gzip.GzipFile(fileobj=content) if name.endswith(".gz") else content
            arrays[key] = idx_from(file, path, limits)
    return arrays


def from_arrays(
    arrays: Arrays, path: Path, target: str | None, column: str | None, limits: Limits, like: Range | None
) -> LabelledImages:
    """The images and labels among ``arrays``, told by their shapes and names."""
    pairs = _pairs(arrays, path, target, column)
    notes = [
        Note.info("arrays_guessed", f"Took {x!r} as the images and {y!r} as their labels.")
        for x, y in pairs.values()
    ]
    if len({arrays[x].shape[1:] for x, _ in pairs.values()}) > 1:
        raise InputError(f"The images in {path} differ in shape between the splits. Bring them to one size.")
    parts = [arrays[x] for x, _ in pairs.values()]
    images, scale = as_pixels(
        np.concatenate(parts) if len(parts) > 1 else parts[0], path, limits, notes, like
    )
    labels = np.concatenate([_as_labels(arrays[y], y, path, notes) for _, y in pairs.values()])
    is_test = None
    if tested := tested_split(set(pairs)):
        is_test = np.repeat([split == tested for split in pairs], list(map(len, parts)))
        notes.append(
            Note.info(
                "test_set_found", f"Took {pairs[tested][0]!r} as the test set, and trained on the rest."
            )
        )
    warnings = []
    if (unlabelled := labels == "" if labels.dtype.kind == "U" else np.isnan(labels)).any():
        warnings.append(
            Note.warning(
                "unlabelled_left_out",
                f"Left out {unlabelled.sum():,} of {len(labels):,} images, which lack a label.",
            )
        )
        images, labels = images[~unlabelled], labels[~unlabelled]
        is_test = None if is_test is None else is_test[~unlabelled]
    labels = _named(labels, arrays, notes)
    return LabelledImages(
        images,
        labels,
        is_test,
        target or "label",
        tuple(dict.fromkeys(notes)),
        tuple(warnings),
        value_range=scale,
    )


def _role(name: str) -> str:
    return "labels" if re.search(r"(?i)label|idx1", name) else "images"


def _words(key: str) -> list[str]:
    """``x`` and ``train`` for each of ``x_train``, ``Xtrain`` and ``trainX``."""
    spaced = re.sub(
        r"^([xy])(?=train|test|val)|((?<=train)|(?<=test)|(?<=val))(?=[xy]$)", r"\1 ", key.lower()
    )
    return re.findall(r"[^\W_]+", spaced.replace("t10k", "test"))


def _pairs(
    arrays: Arrays, path: Path, target: str | None, column: str | None
) -> dict[str | None, tuple[str, str]]:
    """The keys of each split's images and labels. Without splits, the one pair is under None."""
    groups: dict[str | None, list[str]] = {}
    for key in arrays:
        if key not in _NAMES:
            groups.setdefault(split_named(" ".join(_words(key))), []).append(key)
    pairs = {}
    for split, keys in groups.items():
        stacks = [
            key
            for key in keys
            if arrays[key].ndim >= 3
            or (arrays[key].ndim == 2 and arrays[key].shape[1] >= _SMALLEST_FLATTENED)
        ]
        if x := _choose(stacks, column, _IMAGES, column_option(), path):
            columns = [
                key
                for key in keys
                if key != x and arrays[key].shape[:1] == arrays[x].shape[:1] and arrays[key].ndim <= 2
            ]
            if y := _choose(columns, target, _LABELS, option("target"), path):
                pairs[split] = x, y
    if not pairs:
        held = (
            ", ".join(f"{key!r} {array.shape}" for key, array in list(arrays.items())[:12])
            or "no plain array"
        )
        raise InputError(
            f"{path} needs images of shape (n, height, width) or (n, height, width, 3), and n labels"
            f"{f' called {target!r}' if target else ''}, but holds {held}. Arrays of Python objects are pickles, "
            "which are not read. Save plain ones, as in np.savez(path, images=..., labels=...)."
        )
    # Beside a test set, a pair that names no split is the training set; beside a training set, it is the whole.
    if None in pairs and len(pairs) > 1:
        pairs.setdefault("train", pairs.pop(None))
    return {split: pairs[split] for split in (None, "train", "validation", "test") if split in pairs}


def _choose(keys: list[str], given: str | None, usual: frozenset[str], flag: str, path: Path) -> str | None:
    """The key that the user names, in any split; or else the only one, or the only one with a usual name."""

    def without_split(key: str) -> list[str]:
        return [word for word in _words(key) if not split_named(word)]

    if given is not None:
        return next((key for key in keys if without_split(key) == without_split(given)), None)
    fits = keys if len(keys) < 2 else [key for key in keys if usual.intersection(_words(key))]
    if keys and len(fits) != 1:
        raise InputError(f"In {path}, {listing(fits or keys)} all fit. Choose one with {flag}.")
    return fits[0] if fits else None


def _as_labels(labels: np.ndarray, key: str, path: Path, notes: list[Note]) -> np.ndarray:
    if labels.dtype.kind not in "biufSU":
        raise InputError(f"The labels {key!r} in {path} are of type {labels.dtype}. Save numbers or strings.")
    if labels.ndim == 2 and labels.shape[1] != 1:
        if labels.dtype.kind in "SU" or not (
            np.isin(labels, (0, 1)).all() and (labels.sum(axis=1) == 1).all()
        ):
            raise InputError(
                f"{key!r} in {path} has {labels.shape[1]} labels an image. Save one label an image."
            )
        notes.append(Note.info("one_hot_labels", "Read the labels as one-hot."))
        return labels.argmax(axis=1)
    if labels.dtype.kind == "S":
        return np.array([decode(label) for label in labels.ravel()])
    return labels.ravel().astype(np.int64) if labels.dtype.kind in "biu" else labels.ravel()


def _named(labels: np.ndarray, arrays: Arrays, notes: list[Note]) -> np.ndarray:
    """Whole numbers as integers, and as their classes' names if the file has those."""
    if labels.dtype.kind == "f" and (abs(labels) < 2**31).all() and (labels == np.round(labels)).all():
        labels = labels.astype(np.int64)
    for key in _NAMES:
        names = arrays.get(key, np.empty(0))
        is_list = names.dtype.kind == "U" and names.ndim == 1 and len(set(names)) == len(names)
        if is_list and labels.dtype.kind == "i" and np.isin(labels, np.arange(len(names))).all():
            notes.append(Note.info("class_names_found", f"Took the classes' names from {key!r}."))
            return names[labels]
    return labels
