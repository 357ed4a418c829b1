"""An array of images, in whatever order of axes and range of values, as 8-bit pixels."""

import math
from pathlib import Path

import numpy as np

from enoughdata._errors import InputError
from enoughdata._reading._limits import Limits

_CHANNELS = (1, 3, 4)
_BLOCK_VALUES = 2**22
_USUAL_RANGES = {(0, 1), (0, 255)}

Range = tuple[float, float]


def as_pixels(
    images: np.ndarray, path: Path, limits: Limits, notes: list[str], like: Range | None = None
) -> tuple[np.ndarray, Range]:
    """Shape (n, H, W) or (n, H, W, 3) and uint8, and the values taken for black and white.

    ``like`` is the range of a set whose scale this one must share. Guesses are added to ``notes``.
    """
    if images.dtype.kind not in "biuf" or not images.size:
        raise InputError(
            f"The images in {path} are {images.dtype} of shape {images.shape}. Save pixel values."
        )
    images = _channels_last(images, path, notes)
    limits.allow_pixels(images.shape[2], images.shape[1], f"Each image in {path}")
    low, high = _black_and_white(images, path)
    if like is not None and not {like, (low, high)} <= _USUAL_RANGES:
        low, high = like
    if (low, high) != (0, 255):
        notes.append(
            f"Scaled the pixel values from between {low:g} and {high:g} to whole numbers from 0 to 255."
        )
    has_alpha = images.ndim == 4 and images.shape[3] == 4
    if has_alpha:
        notes.append("Took the fourth channel as opacity, and put the images on white.")
    elif images.dtype == np.uint8 and (low, high) == (0, 255):
        return np.ascontiguousarray(images), (low, high)
    pixels = np.empty((*images.shape[:3], 3) if has_alpha else images.shape, np.uint8)
    step = max(_BLOCK_VALUES // images[0].size, 1)
    for start in range(0, len(images), step):
        block = np.clip((images[start : start + step].astype(float) - low) / (high - low), 0, 1)
        pixels[start : start + step] = np.round(
            255 * (1 - block[..., 3:] * (1 - block[..., :3]) if has_alpha else block)
        )
    return pixels, (low, high)


def _channels_last(images: np.ndarray, path: Path, notes: list[str]) -> np.ndarray:
    if images.ndim == 2 and (side := math.isqrt(images.shape[1])) ** 2 == images.shape[1]:
        notes.append(f"Read each row of {side * side:,} values as a grey image of {side} x {side}.")
        return images.reshape(-1, side, side)
    if images.ndim == 4 and images.shape[3] not in _CHANNELS and images.shape[1] in _CHANNELS:
        notes.append(f"Read the shape {images.shape} as images, channels, height and width.")
        images = images.transpose(0, 2, 3, 1)
    if images.ndim != 3 and not (images.ndim == 4 and images.shape[3] in _CHANNELS):
        raise InputError(
            f"The images in {path} have the shape {images.shape}. Reshape them to (n, height, width) or "
            "(n, height, width, 3), or save a table as .csv or .parquet."
        )
    return images[..., 0] if images.shape[3:] == (1,) else images


def _black_and_white(images: np.ndarray, path: Path) -> Range:
    low, high = float(images.min()), float(images.max())
    if not math.isfinite(high - low):
        raise InputError(f"The images in {path} have missing or infinite values. Fill them in.")
    if low >= 0 and high <= 255:
        return (0, 1) if 0 < high <= 1 else (0, 255)
    return (low, high) if high > low else (min(low, 0), max(high, 0))
