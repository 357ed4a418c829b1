"""The audited images, the views that a model gets of them, and the work that is stored for each."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from math import ceil, prod
from time import process_time
from typing import Any, Self

import numpy as np
from PIL import Image
from sklearn.preprocessing import normalize
from threadpoolctl import threadpool_limits

from enoughdata._errors import InputError
from enoughdata._io.images.files import ImageFiles, digests_of
from enoughdata._io.images.pixels import resized, unit_pixels, without_alpha
from enoughdata._running.runner import Arrays, Runner, for_each_item
from enoughdata.dimensions._pixels import BoxCase, treat_boxes
from enoughdata.networks._encoders import ImageEncoder

_ZOOM = 4  # A box may be enlarged to fill a view, so its photo is decoded this much larger.
_SAMPLED_FOR_COLOUR = 64  # Images that show whether the set is grey.
_THUMBNAIL_SIDE = 12

Make = Callable[[list[np.ndarray]], Arrays]  # From some images to arrays with one entry for each.


@dataclass(frozen=True)
class View:
    """Images at ``height`` × ``width``, in one of the cases of `treat_boxes`.

    With ``detail``, each is first shrunk to that longer side, so that it keeps its size and loses its detail.
    """

    height: int
    width: int
    grey: bool
    case: BoxCase = "original"
    detail: int | None = None

    @property
    def side(self) -> int:
        """The longer side."""
        return max(self.height, self.width)

    @property
    def values(self) -> int:
        """The numbers in one image."""
        return prod(self.shape)

    @property
    def shape(self) -> tuple[int, ...]:
        """Of one image."""
        if self.grey:
            return self.height, self.width
        return self.height, self.width, 3

    def of(self, image: Any, box: np.ndarray) -> np.ndarray:
        """One image in this view, as uint8."""
        pixels = without_alpha(unit_pixels(image))
        if self.case != "original":
            in_pixels = box * np.tile(pixels.shape[1::-1], 2)
            pixels = treat_boxes([pixels], [in_pixels], self.case, size=self.side)[0]
        if self.detail is not None:
            shrunk = [ceil(edge * self.detail / self.side) for edge in (self.height, self.width)]
            pixels = resized(pixels, *shrunk)
        pixels = np.round(255 * resized(pixels, self.height, self.width))
        if self.grey:
            pixels = pixels.mean(axis=2)
        return np.broadcast_to(pixels, self.shape).astype(np.uint8)


@dataclass(frozen=True, eq=False)
class ViewedImages:
    """The ``rows`` of ``source`` in a view, each made when it is asked for."""

    source: Any
    rows: np.ndarray
    digests: np.ndarray
    boxes: np.ndarray
    view: View

    @property
    def keys(self) -> list[bytes]:
        """What determines each image, beside the view."""
        if self.view.case == "original":
            return self.digests.tolist()
        return [
            digest + box.tobytes().hex().encode()
            for digest, box in zip(self.digests.tolist(), self.boxes, strict=True)
        ]

    @property
    def cache_key(self) -> tuple[View, bytes]:
        """What determines every image, so that stored fits are found without making any."""
        return self.view, b"".join(self.keys)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, row: int) -> np.ndarray:
        return self.view.of(self.source[int(self.rows[row])], self.boxes[row])

    def __iter__(self) -> Iterator[np.ndarray]:
        return (self[row] for row in range(len(self)))


@dataclass(frozen=True, eq=False)
class _Chained:
    """Two sequences of images as one."""

    first: Any
    second: Any

    def __len__(self) -> int:
        return len(self.first) + len(self.second)

    def __getitem__(self, row: int) -> Any:
        images, row = self.located(row)
        return images[row]

    def located(self, row: int) -> tuple[Any, int]:
        if row < len(self.first):
            return self.first, row
        return self.second, row - len(self.first)


@dataclass(frozen=True, eq=False)
class ImageSet:
    """``sizes`` are widths and heights. ``boxes`` are in shares of them, and NaN where an image has none.

    ``identities`` are the digests of the images as they were given, which no scaling of an array's values changes.
    """

    images: Any
    digests: np.ndarray
    sizes: np.ndarray
    boxes: np.ndarray
    identities: np.ndarray

    @classmethod
    def of(cls, images: Any, boxes: Any = None, unscaled: Any = None) -> Self:
        """``boxes`` are left, top, right and bottom in pixels. ``unscaled`` is an array that they were made from."""
        if isinstance(images, ImageFiles):
            sizes = images.sizes
        elif isinstance(images, np.ndarray):
            sizes = np.tile(images.shape[2:0:-1], (len(images), 1))
        else:
            sizes = np.array([unit_pixels(images[row]).shape[1::-1] for row in range(len(images))])
        digests = np.array(digests_of(images), "S")
        identities = digests if unscaled is None else np.array(digests_of(unscaled), "S")
        return cls(images, digests, sizes, _as_shares(boxes, sizes), identities)

    def __len__(self) -> int:
        return len(self.digests)

    def followed_by(self, other: "ImageSet") -> "ImageSet":
        """Both sets as one."""
        return ImageSet(
            _Chained(self.images, other.images),
            np.concatenate([self.digests, other.digests]),
            np.concatenate([self.sizes, other.sizes]),
            np.concatenate([self.boxes, other.boxes]),
            np.concatenate([self.identities, other.identities]),
        )

    def located(self, row: int) -> tuple[Any, int]:
        """The sequence that an image came from, and its place there."""
        images = self.images
        while isinstance(images, _Chained):
            images, row = images.located(row)
        return images, row

    def has_box(self, rows: np.ndarray) -> np.ndarray:
        """For each of these images, whether it has one."""
        return np.isfinite(self.boxes[rows]).all(axis=1)

    def is_grey(self) -> bool:
        """Whether no image of a sample has any colour."""
        small = _reduced(self.images, 32)
        rows = np.argsort(self.digests)[:_SAMPLED_FOR_COLOUR].tolist()
        return not any(np.ptp(without_alpha(unit_pixels(small[row])), axis=2).any() for row in rows)

    def thumbnails(self, rows: np.ndarray) -> np.ndarray:
        """Tiny square versions in colour, in which resizing and saving again leave little trace."""
        small = _reduced(self.images, 2 * _THUMBNAIL_SIDE)
        found = np.empty((len(rows), _THUMBNAIL_SIDE, _THUMBNAIL_SIDE, 3), np.uint8)
        for place, row in enumerate(rows.tolist()):
            pixels = without_alpha(np.round(255 * unit_pixels(small[row])).astype(np.uint8))
            if pixels.shape[2] == 1:
                pixels = pixels[..., 0]
            image = Image.fromarray(pixels)
            thumbnail = image.resize((_THUMBNAIL_SIDE, _THUMBNAIL_SIDE), Image.Resampling.BOX)
            found[place] = np.atleast_3d(np.asarray(thumbnail))
        return found

    def name(self, row: int) -> str:
        """The name of an image's file, or an empty string if it has none."""
        images, row = self.located(row)
        return images.names[row] if isinstance(images, ImageFiles) else ""

    def seen(self, rows: np.ndarray, view: View) -> ViewedImages:
        """Some of the images. A JPEG is decoded no larger than the view needs."""
        side = view.side
        if view.case != "original":
            side *= _ZOOM
        return ViewedImages(_reduced(self.images, side), rows, self.digests[rows], self.boxes[rows], view)


def _reduced(images: Any, side: int) -> Any:
    """The images, with files decoded at a shorter side of ``side``."""
    if isinstance(images, _Chained):
        return _Chained(_reduced(images.first, side), _reduced(images.second, side))
    if isinstance(images, ImageFiles):
        return images.reduced(side)
    return images


def _as_shares(boxes: Any, sizes: np.ndarray) -> np.ndarray:
    if boxes is None:
        return np.full((len(sizes), 4), np.nan)
    wanted = (
        f"boxes needs the shape ({len(sizes)}, 4): left, top, right and bottom in pixels, or NaN for no box."
    )
    try:
        shares = np.clip(np.asarray(boxes, float).reshape(len(sizes), 4) / np.tile(sizes, 2), 0, 1)
    except (TypeError, ValueError) as error:
        raise InputError(wanted) from error
    empty = (shares[:, 2:] <= shares[:, :2]).any(axis=1)
    if empty.any():
        raise InputError(f"Box {empty.argmax()} is empty or outside its image. {wanted}")
    return shares


def stacked(images: list[np.ndarray]) -> Arrays:
    """The pixels themselves as ``inputs``."""
    return {"inputs": np.stack(images)}


def encoded(encoder: ImageEncoder, keep_tokens: bool, images: list[np.ndarray]) -> Arrays:
    """``inputs`` for the linear model, and perhaps the ``tokens``: the encoder's summary, then its patches."""
    encoder.load()  # This imports PyTorch, whose threads can only then be limited.
    with threadpool_limits(1):
        start = process_time()
        pooled, patches = encoder.encode(images)
    assert patches is not None
    patches = patches.reshape(len(images), -1, patches.shape[-1])
    tokens = np.concatenate([pooled[:, None], patches], axis=1, dtype=np.float16)
    made = {
        "inputs": joined(tokens[:, 0], tokens[:, 1:].mean(axis=1, dtype=np.float32)),
        "seconds": np.full(len(images), (process_time() - start) / len(images)),
    }
    if keep_tokens:
        made["tokens"] = tokens
    return made


def joined(summary: np.ndarray, mean_patch: np.ndarray) -> np.ndarray:
    """An image's features: the encoder's summary and its mean patch, each scaled to length 1."""
    return np.hstack([normalize(part.astype(np.float32)) for part in (summary, mean_patch)])


def for_each_image(
    seen: ViewedImages,
    make: Make,
    depends_on: list[Any],
    runner: Runner,
    *,
    together: int,
    label: str,
    device: str | None = None,
) -> Arrays:
    """What ``make`` gives for each image, or for as many of the first as are done by the deadline."""
    keys = seen.keys
    found = for_each_item(
        keys,
        lambda rows: partial(_chunk, make, seen, rows),
        runner.key("images", [seen.view, *depends_on]),
        runner,
        together=together,
        label=label,
        device=device,
    )
    count = next((row for row, key in enumerate(keys) if key not in found), len(keys))
    return {name: np.stack([found[key][name] for key in keys[:count]]) for name in found.get(keys[0], ())}


def _chunk(make: Make, seen: ViewedImages, rows: tuple[int, ...]) -> Arrays:
    start = process_time()
    images = [seen[row] for row in rows]
    decoding = np.full(len(rows), (process_time() - start) / len(rows))
    made = make(images)
    return made | {"seconds": decoding + made.get("seconds", 0)}
