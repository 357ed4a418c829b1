"""From an image file's bytes to the pixels that a person sees."""

import struct
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from io import BytesIO
from typing import NamedTuple

import numpy as np
from PIL import ExifTags, Image, ImageOps

from enoughdata._errors import InputError
from enoughdata._reading._limits import Limits

SUFFIXES = (".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".pgm", ".ppm")
UNREAD_SUFFIXES = (".heic", ".heif", ".avif", ".jxl", ".dcm", ".dng", ".cr2", ".nef", ".arw")
_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "TIFF", "WEBP", "PPM")
_DAMAGE = (OSError, SyntaxError, ValueError, EOFError, TypeError, KeyError, IndexError, struct.error)


class ImageInfo(NamedTuple):
    """The width and height as stored, the EXIF orientation, and for 16 bits the brightest value."""

    size: tuple[int, int]
    orientation: int
    brightest: int


def inspect(content: bytes, name: str, limits: Limits) -> ImageInfo | None:
    """Decode an image to check it. None if it is damaged."""
    try:
        with _unchecked(), Image.open(BytesIO(content), formats=_FORMATS) as image:
            limits.allow_pixels(*(size := image.size), name)
            # A JPEG is still read to its end, at an eighth of its size.
            is_drafted = image.draft(None, (1, 1))
            image.load()
            brightest = int(np.asarray(image).max()) if image.mode.startswith("I") else 0
            return ImageInfo(size if is_drafted else image.size, _orientation(image), brightest)
    except InputError:
        raise
    except _DAMAGE:
        return None


def decode(content: bytes, size: tuple[int, int], orientation: int, *, is_huge: bool) -> np.ndarray:
    """An inspected image, turned as ``orientation`` asks, at the width and height ``size``."""
    stored = size[::-1] if orientation >= 5 else size  # from 5 on, width and height change places
    with (
        _unchecked() if is_huge else nullcontext(),
        Image.open(BytesIO(content), formats=_FORMATS) as opened,
    ):
        drafted = opened.draft(None, stored)
        image = _as_rgb(opened)
        # A draft is rounded up to whole pixels, and says which part of it is the picture.
        image = image.resize(stored, Image.Resampling.BILINEAR, drafted and drafted[1], reducing_gap=3)
    return _upright(image, orientation)


def as_seen(image: Image.Image) -> np.ndarray:
    """An image of any mode as upright uint8 RGB, or as grey if it is 8-bit grey."""
    return _upright(image.copy() if image.mode == "L" else _as_rgb(image), _orientation(image))


def _upright(image: Image.Image, orientation: int) -> np.ndarray:
    image.info.clear()  # Pillow would write the other metadata anew, and fails where that is damaged
    image.getexif()[ExifTags.Base.Orientation] = orientation
    ImageOps.exif_transpose(image, in_place=True)
    return np.asarray(image)


def _as_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F")):  # Pillow would clip these instead of scaling them
        values = np.nan_to_num(np.asarray(image))
        white = 65535 if image.mode != "F" or values.max() > 255 else 255 if values.max() > 1 else 1
        image = Image.fromarray(np.round(np.clip(values, 0, white) * (255 / white)).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")


def _orientation(image: Image.Image) -> int:
    try:
        orientation = image.getexif().get(ExifTags.Base.Orientation)
    except _DAMAGE:
        return 1
    return int(orientation or 1) if orientation in range(2, 9) else 1


@contextmanager
def _unchecked() -> Iterator[None]:
    """Without Pillow's own limit on pixels, which ours replaces, and its warnings of faulty metadata."""
    usual, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield
    finally:
        Image.MAX_IMAGE_PIXELS = usual
