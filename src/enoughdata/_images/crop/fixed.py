"""Finding the one window that holds what the labels depend on.

It is found without labels and only ever proposed. Testing one rectangle takes far fewer labels than
searching thousands, and its sides are exact.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from enoughdata._images.crop.basics import Cues, between_classes, blurred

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


_LINES, _SHORTEST = 8, 6
_FAINT, _STRONG = 0.01, 0.25
# The log of how much sharper than its inside a side must be. JPEG's block edges stay well below.
_SHARPER = 0.45


def find_frame(thumbnails: np.ndarray) -> Box | None:
    """The outline, in pixels, with the most length of persistent edge. Two sides may be the image's own."""
    images = thumbnails[:: -(-len(thumbnails) // 100)]
    if min(images.shape[1:3]) < 2 * _SHORTEST:
        return None
    (lefts, rights), (tops, bottoms) = _sharpness(images), _sharpness(images.transpose(0, 2, 1, 3))
    best, most = None, 0.0
    for left, right in _pairs(lefts, rights):
        for top, bottom in _pairs(tops, bottoms):
            rows, columns = slice(top, bottom), slice(left, right)
            sides = [lefts[left, rows], rights[right, rows], tops[top, columns], bottoms[bottom, columns]]
            excess = [side.sum() - _SHARPER * len(side) for side in sides if not np.isnan(side[0])]
            if len(excess) >= 2 and min(excess) > 0 and sum(excess) > most:
                best, most = (left, top, right, bottom), sum(excess)
    return best


def _sharpness(images: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How much sharper each upright line is than the two to its right, and than the two to its left.

    Both have the shape (W + 1, H). They are NaN on the image's own side.
    """
    steps = np.minimum(np.abs(np.diff(images, axis=2)), _STRONG).mean(axis=(0, 3)).T + _FAINT
    lefts, rights = np.zeros((2, len(steps) + 2, steps.shape[1]))
    lefts[1:-3] = np.log(2 * steps[:-2] / (steps[1:-1] + steps[2:]))
    rights[3:-1] = np.log(2 * steps[2:] / (steps[1:-1] + steps[:-2]))
    lefts[0] = rights[-1] = np.nan
    return lefts, rights


def _pairs(starts: np.ndarray, ends: np.ndarray) -> list[tuple[int, int]]:
    strength = np.nansum(np.maximum(np.maximum(starts, ends) - _SHARPER, 0), axis=1)
    lines = {0, len(starts) - 1, *(int(line) for line in np.argsort(-strength)[:_LINES] if strength[line])}
    return [(start, end) for start, end in combinations(sorted(lines), 2) if end - start >= _SHORTEST]


_SHUFFLES = 40
# Standard deviations above the shuffles' best windows. Maxima follow Gumbel's law, which passes this in
# 0.2% of cases for each cue.
_SURE = 4.5
# A window takes in what has this share of the evidence at its core.
_FRINGE = 0.2


@dataclass(frozen=True, eq=False)
class Evidence:
    """``maps``, of shape (1 + shuffles, cues, rows, columns): how much each cell differs between the classes.

    The first is for the true labels. Under shuffled labels each cell has the mean 0.
    """

    maps: np.ndarray

    def of(self, cells: np.ndarray) -> float:
        """The evidence in the marked cells, all cues together, in standard deviations of the shuffles."""
        return float(_standardised(_standardised(self.maps[..., cells].sum(axis=-1)).sum(axis=1))[0])

    def mask(self, box: Box) -> np.ndarray:
        """The cells of a box, marked."""
        cells = np.zeros(self.maps.shape[-2:], bool)
        cells[inside(box)] = True
        return cells

    def relevance(self) -> np.ndarray:
        """A map from 0 to 1, which stays pale where nothing stands out from the shuffles."""
        smooth = blurred(self.maps, 1.2)
        smooth = (smooth / (smooth[1:].std(axis=(0, 2, 3), keepdims=True) + 1e-9)).sum(axis=1)
        by_chance = smooth[1:].max(axis=(1, 2)).mean()
        return np.clip(smooth[0] / max(smooth[0].max(), 3 * by_chance, 1e-9), 0, 1)


def weigh_evidence(cues: Cues, classes: np.ndarray, rng: np.random.Generator) -> Evidence:
    """A one-way analysis of variance at every cell, for the true labels and for shuffled ones."""
    labellings = [classes, *(rng.permutation(classes) for _ in range(_SHUFFLES))]
    maps = []
    for cue in cues:
        flat = cue.reshape(len(cue), -1)
        flat = flat - flat.mean(axis=0)
        variance = np.einsum("ic,ic->c", flat, flat) / (len(flat) - 1)
        between = np.stack([between_classes(flat, labels) for labels in labellings])
        # A cell that hardly varies counts for little, whatever its ratio.
        excess = (between - classes.max() * variance) / (variance + 0.05 * variance.mean() + 1e-9)
        maps.append(excess.reshape(-1, *cue.shape[1:]).mean(axis=1))
    return Evidence(np.stack(maps, axis=1).astype(np.float32))


def find_window(evidence: Evidence) -> Box | None:
    """The box of cells around every place whose evidence is sure, or None if there is none."""
    maps, window = evidence.maps.copy(), None
    while found := _surest(maps):
        core, cue = found
        level = maps[0, cue][inside(core)].mean()
        box = union(core, heaviest(np.minimum(blurred(maps[0, cue], 0.7), level) - _FRINGE * level))
        window = box if window is None else union(window, box)
        maps[(..., *inside(window))] = 0
        if area(window) == maps[0, 0].size:
            break
    return window


def _surest(maps: np.ndarray) -> tuple[Box, int] | None:
    """The window and cue that stand out most, each labelling being allowed its own best window."""
    boxes, scores = [], []
    for of_shape, sums in window_sums(maps):
        boxes.append(of_shape)
        scores.append(sums / (np.sqrt(np.mean(sums[1:] ** 2, axis=(0, 2), keepdims=True)) + 1e-3))
    score = np.concatenate(scores, axis=2)
    surprise = _standardised(score.max(axis=2))[0]
    if surprise[cue := int(surprise.argmax())] < _SURE:
        return None
    left, top, right, bottom = np.concatenate(boxes)[score[0, cue].argmax()].tolist()
    return (left, top, right, bottom), cue


def _standardised(values: np.ndarray) -> np.ndarray:
    return (values - values[1:].mean(axis=0)) / (values[1:].std(axis=0) + 1e-3)
