"""Reading the user's images, and sampling them on other grids."""

from typing import Any

import numpy as np
from PIL import Image
from scipy import sparse

from enoughdata._errors import InputError
from enoughdata._kinds.images.reading._images import as_seen
from enoughdata._pixels import LUMA

_SHAPES = (
    "Give an array of shape (n, H, W) or (n, H, W, channels), with up to 4 channels, or a sequence of images."
)


def as_images(images: Any) -> Any:
    """``images`` as something that gives one image for each position."""
    if isinstance(images, str | bytes) or not (hasattr(images, "__len__") and hasattr(images, "__getitem__")):
        raise InputError(f"Images are needed, but this is a {type(images).__name__}. {_SHAPES}")
    if hasattr(images, "iloc"):
        images = images.to_numpy()
    if len(images) == 0:
        raise InputError("There are no images. Give at least one.")
    return images


def read(images: Any, row: int) -> np.ndarray:
    """One image, with the values and type that it came with."""
    image = images[int(row)]
    image = image[0] if isinstance(image, tuple) else image  # A data set's pair of input and label.
    if isinstance(image, Image.Image):
        image = as_seen(image)
    image = np.asarray(image)
    if image.dtype.kind not in "biuf":
        raise InputError(
            f"Image {row} holds {image.dtype} where pixels are needed. Read files with read_images."
        )
    if image.ndim not in (2, 3) or image.shape[2:] > (4,) or image.size == 0:
        raise InputError(f"Image {row} has the shape {image.shape}. {_SHAPES}")
    if image.dtype.kind == "f" and not np.isfinite(image).all():
        raise InputError(f"Image {row} has missing or infinite pixels. Fill them, or leave that image out.")
    return image


def full_scale(dtype: np.dtype) -> int:
    """The value of white, for the types that have one."""
    return np.iinfo(dtype).max if dtype in (np.uint8, np.uint16) else 1


def with_channels(image: np.ndarray, count: int) -> np.ndarray:
    """An image as (H, W, count): grey is repeated, colour is mixed to grey, and an added alpha is opaque."""
    image = np.atleast_3d(image)
    if image.shape[2] == count:
        return image
    seen = image[..., : 3 if image.shape[2] >= 3 else 1]
    if count < 3 and seen.shape[2] == 3:
        seen = as_type(seen @ LUMA, image.dtype)[..., None]
    made = np.full((*image.shape[:2], count), full_scale(image.dtype), image.dtype)
    made[..., : 3 if count >= 3 else 1] = seen
    return made


def as_type(values: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """Resampled values in the type of their source."""
    return (values if dtype.kind == "f" else np.rint(values)).astype(dtype)


def resampled(image: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """An (H, W, C) image on the grid whose cells have these edges, in pixels. Cells that are pixels are copied."""
    for edges in rows, columns:
        if edges[0] % 1 == 0 and (np.diff(edges) == 1).all():
            image = image[int(edges[0]) : int(edges[-1])]
        else:
            flat = _weights(edges, len(image)) @ image.reshape(len(image), -1).astype(
                np.result_type(image, "f4")
            )
            image = flat.reshape(-1, *image.shape[1:])
        image = image.swapaxes(0, 1)
    return image


def thumbnails(images: Any, rows: Any, shape: tuple[int, ...]) -> np.ndarray:
    """These rows as one float32 array of shape (n, *shape), with white at 1 where the type has a white."""
    made = np.empty((len(rows), *shape), np.float32)
    for place, row in enumerate(rows):
        image = read(images, row)
        edges = (
            np.linspace(0, length, cells + 1) for length, cells in zip(image.shape, shape[:2], strict=False)
        )
        made[place] = resampled(with_channels(image, shape[2]), *edges) / np.float32(full_scale(image.dtype))
    return made


def typical_shape(images: Any) -> tuple[int, int, int]:
    """The median height and width of some images spread over the set, and the most channels among them."""
    rows = np.unique(np.linspace(0, len(images) - 1, 15).astype(int))
    shapes = np.array([np.atleast_3d(read(images, row)).shape for row in rows])
    height, width = np.median(shapes[:, :2], axis=0).astype(int).tolist()
    return height, width, int(shapes[:, 2].max())


def _weights(edges: np.ndarray, length: int) -> sparse.csr_array:
    """Each cell's share of each pixel. A cell smaller than a pixel is widened to one, which interpolates."""
    half = np.maximum(np.diff(edges), 1)[:, None] / 2
    centres = np.clip((edges[:-1] + edges[1:])[:, None] / 2, half, length - half)
    pixels = np.floor(centres - half) + np.arange(int(2 * half.max()) + 2)
    shares = np.maximum(np.minimum(pixels + 1, centres + half) - np.maximum(pixels, centres - half), 0)
    columns = np.clip(pixels, 0, length - 1).astype(int)
    starts = np.arange(len(pixels) + 1) * pixels.shape[1]
    weights = (shares / shares.sum(axis=1, keepdims=True)).astype(np.float32)
    return sparse.csr_array((weights.ravel(), columns.ravel(), starts), shape=(len(pixels), length))
