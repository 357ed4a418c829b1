"""What is measured at each place of an image, on a grid of at most 64 × 64 cells."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

MOST_CELLS = 64
# Differences below about this share of the pixels' range are noise, and are not amplified.
FAINT = 0.02


class Cues(NamedTuple):
    """Three views of n images, each of shape (n, channels, rows, columns).

    A scene's ``colour`` is alike over large areas, which therefore agree with the labels by chance all at
    once. ``detail`` and ``edges`` differ from place to place, so that chance averages out over a window.
    """

    colour: np.ndarray
    detail: np.ndarray
    edges: np.ndarray


def cell_size(height: int, width: int) -> int:
    """The side of one cell, in pixels."""
    return min(-(-max(height, width) // MOST_CELLS), height, width)


def measure_cues(thumbnails: np.ndarray) -> Cues:
    """The cues of images of shape (n, H, W, C)."""
    chunks = [_cues(thumbnails[start : start + 32]) for start in range(0, len(thumbnails), 32)]
    return Cues(*map(np.concatenate, zip(*chunks, strict=True)))


def pooled(maps: np.ndarray, factor: int) -> np.ndarray:
    """The means of squares of ``factor`` × ``factor`` along the last two axes, without a ragged rim."""
    rows, columns = (length // factor * factor for length in maps.shape[-2:])
    offsets = [(down, across) for down in range(factor) for across in range(factor)]
    total = sum(maps[..., down:rows:factor, across:columns:factor] for down, across in offsets)
    return np.ascontiguousarray(total, np.float32) / np.float32(factor**2)


def blurred(maps: np.ndarray, sigma: float) -> np.ndarray:
    """A Gaussian blur of the last two axes, as two matrix products: several times faster than a filter."""
    down, across = (
        ndimage.gaussian_filter1d(np.eye(length, dtype=np.float32), sigma) for length in maps.shape[-2:]
    )
    return down.T @ maps @ across


def edges_of(grey: np.ndarray) -> np.ndarray:
    """The direction of the edges in (n, 1, rows, columns), whatever their contrast, as two channels."""
    rim = np.pad(grey, [(0, 0), (0, 0), (1, 1), (1, 1)], mode="edge")
    down, across = rim[..., 2:, 1:-1] - rim[..., :-2, 1:-1], rim[..., 1:-1, 2:] - rim[..., 1:-1, :-2]
    # The squared gradient as a complex number: its angle is doubled, so a line's two sides agree.
    edges = np.concatenate([across**2 - down**2, 2 * across * down], axis=1)
    return blurred(edges, 0.8) / (blurred(across**2 + down**2, 1.2) + FAINT**2)


def _cues(thumbnails: np.ndarray) -> Cues:
    colour = pooled(np.moveaxis(thumbnails, 3, 1), cell_size(*thumbnails.shape[1:3]))
    grey = colour.mean(axis=1, keepdims=True)
    detail = grey - blurred(grey, 2)
    return Cues(colour, detail / np.sqrt(blurred(detail**2, 2) + FAINT**2), edges_of(grey))
