"""CIFAR-10 and CIFAR-100, from the official binary files or from a copy as images or arrays."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path

import numpy as np
from PIL import Image

from enoughdata._errors import InputError
from enoughdata._kinds.images.reading._cifar import Split, from_binary
from enoughdata._kinds.images.reading._images import is_image
from enoughdata._reading._arrays import read_npz
from enoughdata._reading._cache import cache_path, write_cached
from enoughdata._reading._class_folders import sort_into_classes
from enoughdata._reading._folders import Member, list_files
from enoughdata._reading._limits import USUAL, Limits, PastLimit
from enoughdata.data._sources import CIFAR, Folder

_SHAPE = (32, 32, 3)
_OFFICIAL_ROWS = (50_000, 10_000)


@dataclass(frozen=True, eq=False)
class Cifar:
    """Two splits, each a pair of uint8 images of shape (n, 32, 32, 3) and labels that index ``classes``.

    ``notes`` tell how this copy differs from the official one.
    """

    train: Split
    test: Split
    classes: tuple[str, ...]
    notes: tuple[str, ...]


def load_cifar(data: Folder = None, classes: int = 10, *, limits: Limits = USUAL) -> Cifar:
    """CIFAR (Krizhevsky) from ``data/cifar10`` or ``data/cifar100``; without ``data`` it is downloaded once.

    The folder holds the official binary files, packed or not; or ``train/<class>/`` and ``test/<class>/``
    with images; or an ``.npz`` file with ``x_train``, ``y_train``, ``x_test`` and ``y_test``.
    """
    if classes not in CIFAR:
        raise InputError(f"CIFAR has 10 or 100 classes, not {classes!r}.")
    folder = CIFAR[classes].locate(data)
    try:
        train, test, names, is_lossy = _read(folder, classes, limits)
        _check(train, test, names, classes)
    except PastLimit:
        raise
    except InputError as error:
        raise CIFAR[classes].missing(str(error), folder) from None
    notes = []
    if is_lossy:
        notes.append("This copy is lossy JPEG, so scores are not directly comparable with published ones.")
    if (rows := (len(train[1]), len(test[1]))) != _OFFICIAL_ROWS:
        notes.append("This copy has {:,} training and {:,} test images, not 50,000 and 10,000.".format(*rows))
    return Cifar(train, test, names, tuple(notes))


def _read(folder: Path, classes: int, limits: Limits) -> tuple[Split, Split, tuple[str, ...], bool]:
    """The splits, the classes' names, and whether the copy is lossy. A packed JPEG copy is decoded only once."""
    entries = sorted(folder.glob("[!.]*"))
    decoded = cache_path(entries, ".npz") if all(entry.is_file() for entry in entries) else None
    if decoded and decoded.exists():
        return *_from_arrays(decoded, classes, limits), True
    files = list_files(folder, limits)
    if any(name.endswith(".bin") for name in files):
        return *from_binary(files, classes), False
    if arrays := [entry for entry in entries if entry.suffix == ".npz"]:
        return *_from_arrays(arrays[0], classes, limits), False
    if not (images := {name: files[name] for name in filter(is_image, files)}):
        raise InputError("No binary files were found. The files for Python are pickles, which are not read.")
    train, test, names = _from_images(images, folder)
    is_lossy = any(name.lower().endswith((".jpg", ".jpeg")) for name in images)
    if decoded and is_lossy:
        with suppress(OSError), write_cached(decoded) as file:
            np.savez(file, x_train=train[0], y_train=train[1], x_test=test[0], y_test=test[1], classes=names)
    return train, test, names, is_lossy


def _from_arrays(path: Path, classes: int, limits: Limits) -> tuple[Split, Split, tuple[str, ...]]:
    arrays = read_npz(path, limits)
    if absent := [key for key in ("x_train", "y_train", "x_test", "y_test") if key not in arrays]:
        raise InputError(f"{path.name} has no array {absent[0]!r}.")
    if any(arrays[key].dtype.kind not in "iu" for key in ("y_train", "y_test")):
        raise InputError(f"The labels in {path.name} are not whole numbers.")
    train, test = (
        (arrays[f"x_{key}"], arrays[f"y_{key}"].ravel().astype(np.int64)) for key in ("train", "test")
    )
    return train, test, tuple(map(str, np.ravel(arrays.get("classes", range(classes)))))


def _from_images(files: Mapping[str, Member], folder: Path) -> tuple[Split, Split, tuple[str, ...]]:
    found = sort_into_classes(files, folder)
    if found.is_test is None:
        raise InputError("The images are not in the folders train and test.")
    images = np.empty((len(found.names), *_SHAPE), np.uint8)
    for row, name in enumerate(found.names):
        content = files[name].read_bytes()
        try:
            with Image.open(BytesIO(content), formats=("JPEG", "PNG")) as image:
                if image.size != _SHAPE[:2]:
                    raise ValueError
                images[row] = np.asarray(image if image.mode == "RGB" else image.convert("RGB"))
        except (OSError, SyntaxError, ValueError, Image.DecompressionBombError):
            raise InputError(f"{name!r} is damaged, or not a JPEG or PNG of 32 x 32 pixels.") from None
    names, labels = np.unique(found.labels, return_inverse=True)
    train, test = ((images[rows], labels[rows]) for rows in (~found.is_test, found.is_test))
    return train, test, tuple(names.tolist())


def _check(train: Split, test: Split, names: tuple[str, ...], classes: int) -> None:
    if len(names) != classes:
        raise InputError(f"This copy has {len(names)} classes, not {classes}.")
    for images, labels in (train, test):
        if images.shape != (len(labels), *_SHAPE) or images.dtype != np.uint8:
            raise InputError(
                f"{len(labels):,} labels come with {images.dtype} images of shape {images.shape}."
            )
        if ((labels < 0) | (labels >= classes)).any():
            raise InputError(f"This copy has labels outside 0 to {classes - 1}.")
