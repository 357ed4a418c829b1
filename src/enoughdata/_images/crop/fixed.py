"""Finding the one window that holds what the labels depend on, for an object that stays in place.

A permutation test of every cell proposes a window. So does a frame that all images share, such as an inset's: it
is found without labels, its sides are exact, and testing one rectangle takes far fewer labels than searching
thousands. Leave-one-out errors then decide between the proposal and the whole image.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations, product

import numpy as np

from enoughdata._images.crop.basics import (
    FAINT,
    between_classes,
    blurred,
    cell_means,
    cell_size,
    edges_of,
    in_chunks,
    left_out_errors,
    paired_t,
)

Box = tuple[int, int, int, int]  # Left, top, right and bottom, the last two just outside.

# In standard errors or deviations: what counts as a sign, and what as clear.
SIGN = 2.0
_CLEAR = 3.0
# Standard deviations above the shuffles' best windows. Maxima follow Gumbel's law, which passes this in
# 0.2% of cases for each cue.
_SURE = 4.5
_SHUFFLES = 40
_FRINGE = 0.2  # A window takes in what has this share of the evidence at its core.
_LINES = 8  # Tried each way as a frame's sides.
_SHORTEST_FRAME = 6  # In pixels.
_FAINT_STEP = 0.01  # Between two pixels, as a share of their range.
_STRONG_STEP = 0.25
_SHARPER = (
    0.45  # The log of how much sharper than its inside a side must be. JPEG's block edges stay well below.
)


@dataclass(frozen=True, eq=False)
class Evidence:
    """``maps``, of shape (1 + shuffles, cues, rows, columns): how much each cell differs between the classes.

    The first is for the true labels. Under shuffled labels each cell has the mean 0.
    """

    maps: np.ndarray

    def within_and_outside(self, box: Box) -> tuple[float, float]:
        """The evidence in a box of cells and around it, all cues together, in standard deviations of the shuffles."""
        cells = np.zeros(self.maps.shape[-2:], bool)
        cells[inside(box)] = True
        return self._of(cells), self._of(~cells)

    def relevance(self) -> np.ndarray:
        """A map from 0 to 1, which stays pale where nothing stands out from the shuffles."""
        smooth = blurred(self.maps, 1.2)
        smooth = (smooth / (smooth[1:].std(axis=(0, 2, 3), keepdims=True) + 1e-9)).sum(axis=1)
        by_chance = smooth[1:].max(axis=(1, 2)).mean()
        return np.clip(smooth[0] / max(smooth[0].max(), 3 * by_chance, 1e-9), 0, 1)

    def _of(self, cells: np.ndarray) -> float:
        by_cue = _against_shuffles(self.maps[..., cells].sum(axis=-1))
        return float(_against_shuffles(by_cue.sum(axis=1))[0])


def weigh_evidence(small: np.ndarray, classes: np.ndarray, rng: np.random.Generator) -> Evidence:
    """A one-way analysis of variance at every cell of some thumbnails, for the true labels and for shuffled ones."""
    labellings = [classes, *(rng.permutation(classes) for _ in range(_SHUFFLES))]
    maps = []
    for chunks in zip(*map(_cues, in_chunks(small)), strict=True):
        cue = np.concatenate(chunks)
        flat = cue.reshape(len(cue), -1)
        flat = flat - flat.mean(axis=0)
        variance = np.einsum("ic,ic->c", flat, flat) / (len(flat) - 1)
        between = np.stack([between_classes(flat, labels) for labels in labellings])
        # A cell that hardly varies counts for little, whatever its ratio.
        excess = (between - classes.max() * variance) / (variance + 0.05 * variance.mean() + 1e-9)
        maps.append(excess.reshape(-1, *cue.shape[1:]).mean(axis=1))
    return Evidence(np.stack(maps, axis=1).astype(np.float32))


def _cues(small: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The colour, the detail and the edges of some images, each of shape (n, channels, rows, columns).

    A scene's colour is alike over large areas, which therefore agree with the labels by chance all at
    once. Detail and edges differ from place to place, so that chance averages out over a window.
    """
    colour = cell_means(small, cell_size(*small.shape[1:3]))
    grey = colour.mean(axis=1, keepdims=True)
    detail = grey - blurred(grey, 2)
    return colour, detail / np.sqrt(blurred(detail**2, 2) + FAINT**2), edges_of(grey)


def _against_shuffles(values: np.ndarray) -> np.ndarray:
    """Standard scores, by the mean and the spread under shuffled labels."""
    return (values - values[1:].mean(axis=0)) / (values[1:].std(axis=0) + 1e-3)


def fixed_window(small: np.ndarray, classes: np.ndarray, evidence: Evidence) -> tuple[Box | None, np.ndarray]:
    """The window in pixels, if cropping to one is safe and worth it, and the errors of what is kept."""
    cell = cell_size(*small.shape[1:3])
    on_whole = errors_on(small, classes, cell)
    box = _proposal(small, classes, evidence)
    if box is None:
        return None, on_whole
    on_window = errors_on(small[:, *inside(box)], classes, cell)
    variance = small[:200].var(axis=0).sum(axis=2)
    kept = max(_area(box) / variance.size, variance[inside(box)].sum() / (variance.sum() + 1e-12))
    _, outside = evidence.within_and_outside(scaled(box, 1 / cell))
    # A small window with nothing outside it is taken unless it clearly harms. Any other has to prove itself.
    needed = -SIGN if kept <= 0.3 and outside < _CLEAR else _CLEAR
    if paired_t(on_window, on_whole) > needed:
        return box, on_window
    return None, on_whole


def errors_on(small: np.ndarray, classes: np.ndarray, cell: int) -> np.ndarray:
    """Each image's leave-one-out error, when its label is predicted from these pixels."""
    return left_out_errors(cell_means(small, min(cell, *small.shape[1:3])), classes)


def _proposal(small: np.ndarray, classes: np.ndarray, evidence: Evidence) -> Box | None:
    """The window that the labels point to, or the frame that all images share if the labels agree with it."""
    cell = cell_size(*small.shape[1:3])
    frame = _shared_frame(small)
    box = find_window(evidence)
    if box is not None:
        box = scaled(box, cell)
    if frame is None:
        return box
    within, outside = evidence.within_and_outside(scaled(frame, 1 / cell))
    if within < max(SIGN, outside) or (box is not None and outside > _CLEAR):
        return box
    if box is None or _area(_intersection(box, frame)) >= max(_area(frame) / 4, _area(box) / 2):
        return frame
    return min(frame, box, key=lambda one: errors_on(small[:, *inside(one)], classes, cell).sum())


def find_window(evidence: Evidence) -> Box | None:
    """The box of cells around every place whose evidence is sure, or None if there is none."""
    maps = evidence.maps.copy()
    window = None
    while found := _scan(maps):
        core, cue = found
        level = maps[0, cue][inside(core)].mean()
        box = _union(core, heaviest(np.minimum(blurred(maps[0, cue], 0.7), level) - _FRINGE * level))
        window = _union(window or box, box)
        maps[(..., *inside(window))] = 0
        if _area(window) == maps[0, 0].size:
            break
    return window


def _scan(maps: np.ndarray) -> tuple[Box, int] | None:
    """A scan statistic: the window and cue that stand out most, each labelling being allowed its own best window."""
    boxes = []
    scores = []
    for of_shape, sums in _window_sums(maps):
        boxes.append(of_shape)
        scores.append(sums / (np.sqrt(np.mean(sums[1:] ** 2, axis=(0, 2), keepdims=True)) + 1e-3))
    score = np.concatenate(scores, axis=2)
    surprise = _against_shuffles(score.max(axis=2))[0]
    cue = int(surprise.argmax())
    if surprise[cue] < _SURE:
        return None
    left, top, right, bottom = np.concatenate(boxes)[score[0, cue].argmax()].tolist()
    return (left, top, right, bottom), cue


def _window_sums(maps: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For windows of each of many shapes: their boxes, (w, 4), and their sums over the last two axes, (…, w).

    The sums come from a summed-area table.
    """
    rows, columns = maps.shape[-2:]
    table = np.pad(maps.cumsum(axis=-1).cumsum(axis=-2), [(0, 0)] * (maps.ndim - 2) + [(1, 0), (1, 0)])
    table = np.ascontiguousarray(np.moveaxis(table, (-2, -1), (0, 1)))
    widths = _sides(columns)
    for height, width in product(_sides(rows), widths):
        if 1 / 2.5 <= width / height <= 2.5 or width == widths[-1]:
            top, left = map(np.ravel, np.meshgrid(_starts(rows, height), _starts(columns, width)))
            bottom = top + height
            right = left + width
            sums = table[bottom, right] - table[top, right] - table[bottom, left] + table[top, left]
            yield np.column_stack([left, top, right, bottom]), np.moveaxis(sums, 0, -1)


def _sides(length: int) -> list[int]:
    return sorted({min(length, round(4 * 1.5**step)) for step in range(12)})


def _starts(length: int, side: int) -> np.ndarray:
    return np.unique([*range(0, length - side, max(2, side // 4)), length - side])


def heaviest(weights: np.ndarray) -> Box:
    """The rectangle with the largest sum, found exactly: Kadane's scan of every band of rows."""
    table = np.pad(weights.cumsum(axis=0).cumsum(axis=1), [(1, 0), (1, 0)])
    tops, bottoms = np.triu_indices(len(table), 1)
    bands = table[bottoms] - table[tops]
    gains = bands[:, 1:] - np.minimum.accumulate(bands, axis=1)[:, :-1]
    band, last = np.unravel_index(gains.argmax(), gains.shape)
    return int(bands[band, : last + 1].argmin()), int(tops[band]), int(last) + 1, int(bottoms[band])


def _shared_frame(small: np.ndarray) -> Box | None:
    """The outline, in pixels, with the most length of persistent edge. Two sides may be the image's own."""
    images = small[:: -(-len(small) // 100)]
    if min(images.shape[1:3]) < 2 * _SHORTEST_FRAME:
        return None
    lefts, rights = _sharpness(images)
    tops, bottoms = _sharpness(images.transpose(0, 2, 1, 3))
    best = None
    most = 0.0
    for (left, right), (top, bottom) in product(_line_pairs(lefts, rights), _line_pairs(tops, bottoms)):
        rows, columns = inside((left, top, right, bottom))
        sides = [lefts[left, rows], rights[right, rows], tops[top, columns], bottoms[bottom, columns]]
        excess = [side.sum() - _SHARPER * len(side) for side in sides if not np.isnan(side[0])]
        if len(excess) >= 2 and min(excess) > 0 and sum(excess) > most:
            best = left, top, right, bottom
            most = sum(excess)
    return best


def _sharpness(images: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How much sharper each upright line is than the two to its right, and than the two to its left.

    Both have the shape (W + 1, H). They are NaN on the image's own side.
    """
    steps = np.minimum(np.abs(np.diff(images, axis=2)), _STRONG_STEP).mean(axis=(0, 3)).T + _FAINT_STEP
    lefts, rights = np.zeros((2, len(steps) + 2, steps.shape[1]))
    lefts[1:-3] = np.log(2 * steps[:-2] / (steps[1:-1] + steps[2:]))
    rights[3:-1] = np.log(2 * steps[2:] / (steps[1:-1] + steps[:-2]))
    lefts[0] = rights[-1] = np.nan
    return lefts, rights


def _line_pairs(starts: np.ndarray, ends: np.ndarray) -> list[tuple[int, int]]:
    """The pairs, among the sharpest lines and the image's own sides, that could be opposite sides of a frame."""
    strength = np.nansum(np.maximum(np.maximum(starts, ends) - _SHARPER, 0), axis=1)
    lines = {0, len(starts) - 1, *(int(line) for line in np.argsort(-strength)[:_LINES] if strength[line])}
    return [(start, end) for start, end in combinations(sorted(lines), 2) if end - start >= _SHORTEST_FRAME]


def inside(box: Box) -> tuple[slice, slice]:
    """The rows and columns of a box."""
    return slice(box[1], box[3]), slice(box[0], box[2])


def scaled(box: Box, factor: float) -> Box:
    """A box of cells in pixels, or the reverse."""
    left, top, right, bottom = (round(side * factor) for side in box)
    return left, top, right, bottom


def _area(box: Box) -> int:
    return max(box[2] - box[0], 0) * max(box[3] - box[1], 0)


def _union(a: Box, b: Box) -> Box:
    return min(a[0], b[0]), min(a[1], b[1]), max(a[2], b[2]), max(a[3], b[3])


def _intersection(a: Box, b: Box) -> Box:
    return max(a[0], b[0]), max(a[1], b[1]), min(a[2], b[2]), min(a[3], b[3])
