"""From an image file's bytes to the pixels that a person sees."""

import struct
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from io import BytesIO

import numpy as np
from PIL import ExifTags, Image

from enoughdata._errors import InputError
from enoughdata._reading._limits import Limits

SUFFIXES = (".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".pgm", ".ppm")
UNREAD_SUFFIXES = (".heic", ".heif", ".avif", ".jxl", ".dcm", ".dng", ".cr2", ".nef", ".arw")
_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "TIFF", "WEBP", "PPM")
_DAMAGE = (OSError, SyntaxError, ValueError, EOFError, TypeError, KeyError, IndexError, struct.error)

# For each EXIF orientation, what turns the stored pixels upright. From 5 on, width and height change places.
_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


def inspect(content: bytes, name: str, limits: Limits) -> tuple[int, int, int, int] | None:
    """An image's width and height as stored, its EXIF orientation and, if it has 16 bits, its brightest value.

    None if it does not decode.
    """
    try:
        with _unguarded(), Image.open(BytesIO(content), formats=_FORMATS) as image:
            limits.allow_pixels(*(size := image.size), name)
            is_drafted = image.draft(
                None, (1, 1)
            )  # a JPEG is still read to its end, at an eighth of its size
            image.load()
            brightest = int(np.asarray(image).max()) if image.mode.startswith("I") else 0
            return *(size if is_drafted else image.size), _orientation(image), brightest
    except InputError:
        raise
    except _DAMAGE:
        return None


def decode(content: bytes, size: tuple[int, int], orientation: int, *, is_huge: bool) -> np.ndarray:
    """An inspected image, turned as ``orientation`` asks, at the width and height ``size``."""
    stored = size[::-1] if orientation >= 5 else size
    with _unguarded() if is_huge else nullcontext(), Image.open(BytesIO(content), formats=_FORMATS) as opened:
        drafted = opened.draft(None, stored)
        image = _as_rgb(opened)
        # A draft is rounded up to whole pixels, and says which part of it is the picture.
        image = image.resize(stored, Image.Resampling.BILINEAR, drafted and drafted[1], reducing_gap=3)
    return np.asarray(image.transpose(_TURNS[orientation]) if orientation in _TURNS else image)


def as_seen(image: Image.Image) -> np.ndarray:
    """An image of any mode as upright uint8 RGB, or as grey if it is 8-bit grey."""
    seen, orientation = image if image.mode == "L" else _as_rgb(image), _orientation(image)
    return np.asarray(seen.transpose(_TURNS[orientation]) if orientation in _TURNS else seen)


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
    return int(orientation) if orientation in _TURNS else 1


@contextmanager
def _unguarded() -> Iterator[None]:
    """Without Pillow's own limit on pixels, which ours replaces, and its warnings of faulty metadata."""
    usual, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield
    finally:
        Image.MAX_IMAGE_PIXELS = usual
