"""A rectangle whose outline is in every image: an inset, a label's edge, a tray, a screen.

It is found without labels and only ever proposed. Testing one rectangle takes far fewer labels than
searching thousands, and its sides are exact.
"""

from itertools import combinations

import numpy as np

from enoughdata._kinds.images.crop._rectangles import Box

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
