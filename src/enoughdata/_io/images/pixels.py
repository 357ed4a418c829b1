"""From an image file, or an array in any order of axes and range of values, to the pixels that a person sees."""

import math
import struct
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from io import BytesIO
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import ExifTags, Image, ImageOps

from enoughdata._arrays import on_host
from enoughdata._errors import InputError
from enoughdata._io.limits import Limits
from enoughdata._notes import Note

Range = tuple[float, float]  # The values that are black and white.

SUFFIXES = (".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".pgm", ".ppm")
UNREAD_SUFFIXES = (".heic", ".heif", ".avif", ".jxl", ".dcm", ".dng", ".cr2", ".nef", ".arw")
IMAGE_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "TIFF", "WEBP", "PPM")  # As Pillow names them.
LUMA = np.array([0.299, 0.587, 0.114], np.float32)  # The weights of red, green and blue in ITU-R BT.601.

_DAMAGE = (OSError, SyntaxError, ValueError, EOFError, TypeError, KeyError, IndexError, struct.error)
_CHANNELS = (1, 3, 4)
_USUAL_RANGES = {(0, 1), (0, 255)}
_BLOCK_VALUES = 2**22  # So many are held as floats at once.


# Files


class ImageInfo(NamedTuple):
    """The width and height as stored, the EXIF orientation, and for 16 bits the brightest value."""

    size: tuple[int, int]
    orientation: int
    brightest: int


def inspect(content: bytes, name: str, limits: Limits) -> ImageInfo | None:
    """Decode an image to check it. None if it is damaged."""
    try:
        with _unchecked(), Image.open(BytesIO(content), formats=IMAGE_FORMATS) as image:
            size = image.size
            limits.allow_pixels(*size, name)
            is_drafted = image.draft(
                None, (1, 1)
            )  # A JPEG is still read to its end, at an eighth of its size.
            image.load()
            if not is_drafted:
                size = image.size  # Loading may have turned it.
            brightest = int(np.asarray(image).max()) if image.mode.startswith("I") else 0
            return ImageInfo(size, _orientation(image), brightest)
    except InputError:
        raise
    except _DAMAGE:
        return None


def decode(content: bytes, size: tuple[int, int], orientation: int, *, is_huge: bool) -> np.ndarray:
    """An inspected image, turned as ``orientation`` asks, at the width and height ``size``."""
    if swaps_sides(orientation):
        size = size[::-1]
    checks = _unchecked() if is_huge else nullcontext()
    with checks, Image.open(BytesIO(content), formats=IMAGE_FORMATS) as opened:
        # A draft is rounded up to whole pixels, and says which part of it is the picture.
        draft = opened.draft(None, size)
        picture = draft[1] if draft else None
        image = _as_rgb(opened).resize(size, Image.Resampling.BILINEAR, picture, reducing_gap=3)
    return _upright(image, orientation)


def as_seen(image: Image.Image) -> np.ndarray:
    """An image of any mode as upright uint8 RGB, or as grey if it is 8-bit grey."""
    plain = image.copy() if image.mode == "L" else _as_rgb(image)
    return _upright(plain, _orientation(image))


def swaps_sides(orientation: int) -> bool:
    """Whether width and height change places when an image of this EXIF orientation is turned upright."""
    return orientation >= 5


def _upright(image: Image.Image, orientation: int) -> np.ndarray:
    image.info.clear()  # Pillow would write the other metadata anew, and fails where that is damaged.
    image.getexif()[ExifTags.Base.Orientation] = orientation
    ImageOps.exif_transpose(image, in_place=True)
    return np.asarray(image)


def _as_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F")):  # Pillow would clip these instead of scaling them.
        values = np.nan_to_num(np.asarray(image))
        if image.mode != "F" or values.max() > 255:
            white = 65535
        elif values.max() > 1:
            white = 255
        else:
            white = 1
        image = Image.fromarray(np.round(np.clip(values, 0, white) * (255 / white)).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")


def _orientation(image: Image.Image) -> int:
    try:
        orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
    except _DAMAGE:
        return 1
    return int(orientation) if orientation in range(2, 9) else 1


@contextmanager
def _unchecked() -> Iterator[None]:
    """Turn off Pillow's own limit on pixels, which ours replaces, and its warnings of faulty metadata."""
    usual = Image.MAX_IMAGE_PIXELS
    Image.MAX_IMAGE_PIXELS = None
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        Image.MAX_IMAGE_PIXELS = usual


# Arrays of many images


def as_pixels(
    images: np.ndarray, path: Path, limits: Limits, notes: list[Note], like: Range | None = None
) -> tuple[np.ndarray, Range]:
    """The images as uint8 of shape (n, H, W) or (n, H, W, 3), and the values taken for black and white.

    ``like`` is the range of a set whose scale this one must share. Guesses are added to ``notes``.
    """
    if images.dtype.kind not in "biuf" or not images.size:
        raise InputError(
            f"The images in {path} are {images.dtype} of shape {images.shape}. Save pixel values."
        )
    images = _channels_last(images, path, notes)
    limits.allow_pixels(images.shape[2], images.shape[1], f"Each image in {path}")
    value_range = _black_and_white(images, path)
    if like is not None and not {like, value_range} <= _USUAL_RANGES:
        value_range = like
    black, white = value_range
    is_scaled = (black, white) != (0, 255)
    if is_scaled:
        text = f"Scaled the pixel values from between {black:g} and {white:g} to whole numbers from 0 to 255."
        notes.append(Note.info("pixels_scaled", text))

    shape = images.shape
    has_alpha = shape[3:] == (4,)
    if has_alpha:
        notes.append(
            Note.info("opacity_channel", "Took the fourth channel as opacity, and put the images on white.")
        )
        shape = (*shape[:3], 3)
    elif images.dtype == np.uint8 and not is_scaled:
        return np.ascontiguousarray(images), (black, white)
    pixels = np.empty(shape, np.uint8)
    step = max(_BLOCK_VALUES // images[0].size, 1)
    for start in range(0, len(images), step):
        block = np.clip((images[start : start + step].astype(float) - black) / (white - black), 0, 1)
        if has_alpha:
            block = 1 - block[..., 3:] * (1 - block[..., :3])
        pixels[start : start + step] = np.round(255 * block)
    return pixels, (black, white)


def _channels_last(images: np.ndarray, path: Path, notes: list[Note]) -> np.ndarray:
    if images.ndim == 2:
        side = math.isqrt(images.shape[1])
        if side * side == images.shape[1]:
            text = f"Read each row of {side * side:,} values as a grey image of {side} x {side}."
            notes.append(Note.info("flattened_images", text))
            return images.reshape(-1, side, side)
    if images.ndim == 4 and images.shape[3] not in _CHANNELS and images.shape[1] in _CHANNELS:
        text = f"Read the shape {images.shape} as images, channels, height and width."
        notes.append(Note.info("channels_first", text))
        images = images.transpose(0, 2, 3, 1)
    if images.ndim != 3 and not (images.ndim == 4 and images.shape[3] in _CHANNELS):
        raise InputError(
            f"The images in {path} have the shape {images.shape}. Reshape them to (n, height, width) or "
            "(n, height, width, 3), or save a table as .csv or .parquet."
        )
    if images.shape[3:] == (1,):
        return images[..., 0]
    return images


def _black_and_white(images: np.ndarray, path: Path) -> Range:
    low = float(images.min())
    high = float(images.max())
    if not math.isfinite(high - low):
        raise InputError(f"The images in {path} have missing or infinite values. Fill them in.")
    if low >= 0 and 0 < high <= 1:
        return 0, 1
    if low >= 0 and high <= 255:
        return 0, 255
    if low == high:
        return min(low, 0), max(high, 0)
    return low, high


# One image as floats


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
    if image.dtype.kind in "bf":
        white = 1
    elif image.dtype == np.uint16:
        white = 65535
    else:
        white = 255
    if not 0 <= image.min() <= image.max() <= white:
        raise InputError(
            f"Pixels of type {image.dtype} must be from 0 to {white}, but run from {image.min():g} to "
            f"{image.max():g}. Rescale them, and standardise only after adding pixels."
        )
    return image.astype(np.float32) / np.float32(white)


def without_alpha(image: np.ndarray) -> np.ndarray:
    """A view of an image's colours as (H, W, 1) or (H, W, 3)."""
    image = np.atleast_3d(image)
    return image[..., : 3 if image.shape[2] >= 3 else 1]


def resized(image: np.ndarray, height: int, width: int) -> np.ndarray:
    """An image of `unit_pixels` at another size, by bicubic interpolation."""
    if image.shape[:2] == (height, width):
        return image
    if image.ndim == 3:
        return np.stack([resized(plane, height, width) for plane in np.moveaxis(image, 2, 0)], axis=2)
    made = Image.fromarray(image).resize((width, height), Image.Resampling.BICUBIC)
    return np.clip(np.asarray(made), 0, 1)  # The cubic overshoots at sharp edges.
