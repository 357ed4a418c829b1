"""One image, of whatever type, as numbers from 0 to 1."""

from typing import Any

import numpy as np
from PIL import Image

from enoughdata._arrays import on_host
from enoughdata._errors import InputError
from enoughdata._kinds.images.reading._images import as_seen

LUMA = np.array([0.299, 0.587, 0.114], np.float32)  # The weights of red, green and blue in ITU-R BT.601.


def unit_pixels(image: Any) -> np.ndarray:
    """One image as float32 from 0 to 1."""
    if isinstance(image, Image.Image):
        image = as_seen(image)
    image = np.asarray(on_host(image))
    if image.ndim not in (2, 3) or (image.ndim == 3 and image.shape[2] > 4) or image.size == 0:
        raise InputError(
            f"An image must have the shape (H, W) or (H, W, channels), but one has {image.shape}. "
            "Give a sequence of images, with any channels last."
        )
    top = 1 if image.dtype.kind in "bf" else 65535 if image.dtype == np.uint16 else 255
    if not 0 <= image.min() <= image.max() <= top:
        raise InputError(
            f"Pixels of type {image.dtype} must be from 0 to {top}, but run from {image.min():g} to "
            f"{image.max():g}. Rescale them, and standardise only after adding pixels."
        )
    return image.astype(np.float32) / np.float32(top)


def resized(image: np.ndarray, height: int, width: int) -> np.ndarray:
    """An image of `unit_pixels` at another size, by bicubic interpolation."""
    if image.shape[:2] == (height, width):
        return image
    if image.ndim == 3:
        return np.stack([resized(plane, height, width) for plane in np.moveaxis(image, 2, 0)], axis=2)
    made = Image.fromarray(image).resize((width, height), Image.Resampling.BICUBIC)
    return np.clip(np.asarray(made), 0, 1)  # the cubic overshoots at sharp edges
