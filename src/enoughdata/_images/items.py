"""Images one by one, and a pool of them."""

import io
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
from PIL import Image

from enoughdata._arrays import take
from enoughdata._data.dataset import Dataset
from enoughdata._data.request import FileRequest, Request
from enoughdata._errors import InputError, listing
from enoughdata._images.image_set import ImageSet, View
from enoughdata._images.models import FromEncoder, Learner
from enoughdata._images.read import are_images, as_images
from enoughdata._images.waste import as_thumbnail
from enoughdata._io.folders import Directory, is_collection, list_data
from enoughdata._io.images.arrays import arrays_at, holds_arrays
from enoughdata._io.images.files import ImageFiles, images_among, is_image
from enoughdata._io.images.pixels import SUFFIXES, as_pixels
from enoughdata._io.images.tables import images_of_rows, lacks_label
from enoughdata._io.tables.files import read_table
from enoughdata._kinds.items import Items, Pool, check_filled, groups_of
from enoughdata._running.runner import Runner

_COMPARED_SIDE, _SHOWN_SIDE = 12, 160


@dataclass(frozen=True, eq=False)
class ImageItems(Items):
    """The ``images`` at these ``positions``. Copies are equal files, or equal pixels."""

    field_name = "image"

    images: ImageSet
    positions: np.ndarray
    learner: Learner

    def __len__(self) -> int:
        return len(self.positions)

    @property
    def is_encoded(self) -> bool:
        return isinstance(self.learner, FromEncoder)

    @property
    def is_light(self) -> bool:
        return False

    def inputs(self, rows: np.ndarray, runner: Runner) -> Any:
        view = self.learner.view
        return self.learner.look(self.images, self.positions[rows], view, runner, "Reading the images")[
            "inputs"
        ]

    def fingerprints(self, rows: np.ndarray) -> list[Any]:
        return self.images.digests[self.positions[rows]].tolist()

    def vectorizer(self, X: Any, y: np.ndarray, family: str) -> Callable[[Any], Any]:
        return np.asarray if self.is_encoded else _shrunk

    def name(self, row: int) -> str | None:
        source, place = self.images.located(int(self.positions[row]))
        return source.names[place] if isinstance(source, ImageFiles) else None

    def path(self, row: int) -> Path | None:
        source, place = self.images.located(int(self.positions[row]))
        if not isinstance(source, ImageFiles):
            return None
        folder, key = source.member(place)
        return Path(os.path.normpath(folder.path.absolute() / key)) if isinstance(folder, Directory) else None

    def picture(self, row: int) -> str:
        size = self.images.sizes[self.positions[row]]
        return as_thumbnail(self._at(row, np.ceil(size * min(_SHOWN_SIDE / size.max(), 1)).astype(int)))

    def as_file(self, row: int) -> tuple[str, bytes]:
        source, place = self.images.located(int(self.positions[row]))
        if isinstance(source, ImageFiles):
            return PurePosixPath(source.names[place]).suffix, source.content(place)
        buffer = io.BytesIO()
        Image.fromarray(self._at(row, self.images.sizes[self.positions[row]])).save(buffer, "PNG")
        return ".png", buffer.getvalue()

    def _at(self, row: int, size: np.ndarray) -> np.ndarray:
        view = View(int(size[1]), int(size[0]), self.learner.view.grey)
        return self.images.seen(self.positions[[row]], view)[0]


def _shrunk(images: Any) -> np.ndarray:
    side = (_COMPARED_SIDE, _COMPARED_SIDE)
    small = (Image.fromarray(images[row]).resize(side, Image.Resampling.BOX) for row in range(len(images)))
    return np.array([np.asarray(image).ravel() for image in small], np.float32)


def image_pool(dataset: Dataset, request: Request, learner: Learner) -> Pool:
    """Files at any depth of a folder or archive, a table that lists files, or arrays."""
    notes: list[str] = []

    def all_of(images: Any) -> ImageItems:
        return ImageItems(ImageSet.of(images), np.arange(len(images)), learner)

    path = (request.pool or request.path).expanduser() if isinstance(request, FileRequest) else None
    if isinstance(request, FileRequest) and path and not (is_collection(path) or holds_arrays(path)):
        target = dataset.columns.get("y", "")
        table = read_table(path, request.read_options, labels=[target])
        frame = table.frame if request.pool else table.without_marks(target, request.read_options).frame
        unlabelled = frame if request.pool else frame[lacks_label(frame[target])]
        if len(unlabelled):
            images, rows, column = images_of_rows(
                unlabelled, path, request.image_column, request.read_options, notes
            )
            return Pool(
                all_of(images), rows, groups_of(frame.iloc[rows], dataset, request), path, True, column, notes
            )
    if request.pool is None:
        own = dataset.pool
        return Pool(ImageItems(dataset.media, own.X, learner), own.rows, own.groups, path)
    if isinstance(request, FileRequest) and path:
        images = _read_pool(path, dataset, request, notes)
        return Pool(all_of(images), np.arange(len(images)), None, path, notes=notes)
    assert not isinstance(request, FileRequest)
    check_filled(request.pool)
    if not are_images(request.pool):
        raise InputError("X holds images, and pool does not. Give the pool in the form of X.")
    given, positions, _ = as_images(request.pool, "pool", notes, _value_range(request.X))
    rows, groups = np.flatnonzero(positions >= 0), groups_of(positions, dataset, request)
    items = ImageItems(ImageSet.of(given), positions[rows], learner)
    return Pool(items, rows, None if groups is None else take(groups, rows), notes=notes)


def _value_range(X: Any) -> tuple[float, float] | None:
    """The values that are black and white in an array of labelled images."""
    return as_images(X, "X", [], None)[2] if len(getattr(X, "shape", ())) > 1 else None


def _read_pool(path: Path, dataset: Dataset, request: FileRequest, notes: list[str]) -> Any:
    limits = request.read_options
    if (arrays := None if is_collection(path) else arrays_at(path, limits)) is None:
        files, said = list_data(path, SUFFIXES, limits)
        images, skipped = images_among({name: files[name] for name in filter(is_image, files)}, path, limits)
        notes += said + skipped
        return images
    fits = [name for name, array in arrays.items() if array.ndim > 2 or name == request.image_column]
    if len(fits := [name for name in fits if name == request.image_column] or fits) != 1:
        raise InputError(
            f"{path.name} has the arrays {listing(arrays)}. Name that of the images with --image-column."
        )
    return as_pixels(
        arrays[fits[0]], path, limits, notes, dataset.origin.value_range if dataset.origin else None
    )[0]
