"""Searching maps for rectangles. A box is left, top, right and bottom; the last two lie just outside it."""

from collections.abc import Iterator

import numpy as np

Box = tuple[int, int, int, int]


def inside(box: Box) -> tuple[slice, slice]:
    """The rows and columns of a box."""
    return slice(box[1], box[3]), slice(box[0], box[2])


def area(box: Box) -> int:
    """The number of cells in a box."""
    return max(box[2] - box[0], 0) * max(box[3] - box[1], 0)


def union(a: Box, b: Box) -> Box:
    """The smallest box around both."""
    return min(a[0], b[0]), min(a[1], b[1]), max(a[2], b[2]), max(a[3], b[3])


def intersection(a: Box, b: Box) -> Box:
    """The box that both cover, which has no `area` if they are apart."""
    return max(a[0], b[0]), max(a[1], b[1]), min(a[2], b[2]), min(a[3], b[3])


def window_sums(maps: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For windows of each of many shapes: their boxes, (w, 4), and their sums over the last two axes, (…, w)."""
    table = np.pad(maps.cumsum(axis=-1).cumsum(axis=-2), [(0, 0)] * (maps.ndim - 2) + [(1, 0), (1, 0)])
    table = np.ascontiguousarray(np.moveaxis(table, (-2, -1), (0, 1)))
    heights, widths = (_sides(length) for length in maps.shape[-2:])
    for height in heights:
        for width in (width for width in widths if 1 / 2.5 <= width / height <= 2.5 or width == widths[-1]):
            top, left = np.meshgrid(_starts(maps.shape[-2], height), _starts(maps.shape[-1], width))
            top, left = top.ravel(), left.ravel()
            bottom, right = top + height, left + width
            sums = table[bottom, right] - table[top, right] - table[bottom, left] + table[top, left]
            yield np.column_stack([left, top, right, bottom]), np.moveaxis(sums, 0, -1)


def heaviest(weights: np.ndarray) -> Box:
    """The rectangle with the largest sum, found exactly: Kadane's scan of every band of rows."""
    table = np.pad(weights.cumsum(axis=0).cumsum(axis=1), [(1, 0), (1, 0)])
    tops, bottoms = np.triu_indices(len(table), 1)
    bands = table[bottoms] - table[tops]
    gains = bands[:, 1:] - np.minimum.accumulate(bands, axis=1)[:, :-1]
    band, last = np.unravel_index(gains.argmax(), gains.shape)
    return int(bands[band, : last + 1].argmin()), int(tops[band]), int(last) + 1, int(bottoms[band])


def _sides(length: int) -> list[int]:
    return sorted({min(length, round(4 * 1.5**step)) for step in range(12)})


def _starts(length: int, side: int) -> np.ndarray:
    return np.unique([*range(0, length - side, max(2, side // 4)), length - side])
