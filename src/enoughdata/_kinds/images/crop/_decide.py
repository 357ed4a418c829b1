"""Choosing, from pixels and labels, between one window, a window for each image, and none."""

from dataclasses import replace
from typing import Any

import numpy as np

from enoughdata._kinds.images.crop._cues import cell_size, measure_cues, pooled
from enoughdata._kinds.images.crop._fixed import Evidence, find_window, weigh_evidence
from enoughdata._kinds.images.crop._focus import NO_FOCUS, WHOLE, Focus, StillFocus
from enoughdata._kinds.images.crop._frame import find_frame
from enoughdata._kinds.images.crop._images import as_images, thumbnails, typical_shape
from enoughdata._kinds.images.crop._labels import (
    advantage,
    as_classes,
    blind_errors,
    left_out_errors,
    sample_rows,
)
from enoughdata._kinds.images.crop._matching import around
from enoughdata._kinds.images.crop._moving import CORE, RADII, TemplateFocus, learn_finders
from enoughdata._kinds.images.crop._rectangles import Box, area, heaviest, inside, intersection

_LONGEST_SIDE, _SHORTEST_SIDE = 128, 8
_MOST_IMAGES, _MOST_TO_FOLLOW, _FEWEST_TO_FOLLOW = 1000, 640, 40
# In standard errors or deviations: what counts as a sign, and what as clear.
_SIGN, _CLEAR = 2.0, 3.0


def learn_from_pixels(
    images: Any, y: Any, task: str | None = None, random_state: int | None = 0, groups: Any = None
) -> Focus:
    """The focus for an array or sequence of images."""
    images, rng = as_images(images), np.random.default_rng(random_state)
    height, width, channels = typical_shape(images)
    rows, classes = sample_rows(as_classes(y, len(images), task, groups), _MOST_IMAGES, rng)
    shrink = min(1, _LONGEST_SIDE / max(height, width))
    shape = max(1, round(height * shrink)), max(1, round(width * shrink)), channels
    small = thumbnails(images, rows, shape)
    if not len(rows) or min(shape[:2]) < _SHORTEST_SIDE or small.min() == small.max():
        return NO_FOCUS
    span = np.array([small.min(), small.max()])
    small -= span[0]
    small /= span[1] - span[0]

    evidence = weigh_evidence(measure_cues(small), classes, rng)
    box, errors = _still_window(small, classes, evidence)
    window = WHOLE if box is None else np.array(box) / np.tile(shape[1::-1], 2)
    # Pixels that explain a quarter of the labels' variance where they stand belong to an object that stays.
    stays = errors.sum() < 0.75 * blind_errors(classes).sum()
    if not stays and (moving := _following(small, classes, errors, rng)):
        return replace(moving, span=span)
    return StillFocus(window, evidence.relevance())


def _still_window(
    small: np.ndarray, classes: np.ndarray, evidence: Evidence
) -> tuple[Box | None, np.ndarray]:
    """The window in pixels, if cropping to one is safe and worth it, and the errors of what is kept."""
    cell = cell_size(*small.shape[1:3])
    on_whole = _errors(small, classes, cell)
    if (box := _proposal(small, classes, evidence)) is None:
        return None, on_whole
    on_window = _errors(small[:, *inside(box)], classes, cell)
    variance = small[:200].var(axis=0).sum(axis=2)
    kept = max(area(box) / variance.size, variance[inside(box)].sum() / (variance.sum() + 1e-12))
    outside = evidence.of(~evidence.mask(_scaled(box, 1 / cell)))
    # A small window with nothing outside it is taken unless it clearly harms. Any other has to prove itself.
    needed = -_SIGN if kept <= 0.3 and outside < _CLEAR else _CLEAR
    return (box, on_window) if advantage(on_window, on_whole) > needed else (None, on_whole)


def _proposal(small: np.ndarray, classes: np.ndarray, evidence: Evidence) -> Box | None:
    """The window that the labels point to, or the frame that all images share if the labels agree with it."""
    cell, frame = cell_size(*small.shape[1:3]), find_frame(small)
    found = find_window(evidence)
    box = None if found is None else _scaled(found, cell)
    if frame is None:
        return box
    cells = evidence.mask(_scaled(frame, 1 / cell))
    within, outside = evidence.of(cells), evidence.of(~cells)
    if within < max(_SIGN, outside) or (box is not None and outside > _CLEAR):
        return box
    if box is None or area(intersection(box, frame)) >= max(area(frame) / 4, area(box) / 2):
        return frame
    return min(frame, box, key=lambda one: _errors(small[:, *inside(one)], classes, cell).sum())


def _following(
    small: np.ndarray, classes: np.ndarray, rival: np.ndarray, rng: np.random.Generator
) -> TemplateFocus | None:
    """A focus that follows the object, if it clearly beats ``rival`` on images that it was not learned from."""
    if len(classes) < _FEWEST_TO_FOLLOW:
        return None
    rows, labels = sample_rows(classes, min(_MOST_TO_FOLLOW, len(classes) * 3 // 4), rng)
    finders = learn_finders(small[rows], labels, rival[rows], rng) if len(rows) else []
    if not finders:
        return None
    unseen, cell = np.setdiff1d(np.arange(len(classes)), rows), int(finders[0].cell)
    radius = min(max(RADII) * cell, (min(small.shape[1:3]) - 1) // 2)
    core = slice(max(radius - CORE * cell, 0), radius + CORE * cell + 1)
    finder, aligned = min(
        ((finder, _aligned(small, finder, radius)) for finder in finders),
        key=lambda pair: _errors(pair[1][:, core, core], classes, cell)[unseen].sum(),
    )
    boxes = _windows_around_peak(aligned[rows], labels, rng)
    tried = [(box, _errors(aligned[:, *inside(box)], classes, cell)) for box in boxes]
    if not tried:
        return None
    box, errors = min(tried, key=lambda pair: pair[1][unseen].sum())
    # Two views that both show nothing differ by little, however steadily.
    if advantage(errors[unseen], rival[unseen]) < _SIGN or errors[unseen].sum() > 0.98 * rival[unseen].sum():
        return None
    return replace(finder, offsets=np.array(box) - radius)


def _aligned(small: np.ndarray, finder: TemplateFocus, radius: int) -> np.ndarray:
    centres = np.concatenate(
        [finder.centres(small[start : start + 32]) for start in range(0, len(small), 32)]
    )
    return np.moveaxis(around(np.moveaxis(small, 3, 1), centres, radius, repeat_rim=True), 1, 3)


def _windows_around_peak(aligned: np.ndarray, classes: np.ndarray, rng: np.random.Generator) -> list[Box]:
    """Once aligned, the object stays in place, and its window is found as a fixed one is; tighter ones follow."""
    halved = np.moveaxis(pooled(np.moveaxis(aligned, 3, 1), step := 1 + (aligned.shape[1] > 40)), 1, 3)
    evidence = weigh_evidence(measure_cues(halved), classes, rng)
    if (found := find_window(evidence)) is None:
        return []
    relevance = evidence.relevance()
    boxes = [found, *(heaviest(relevance - level * relevance.max()) for level in (0.1, 0.2, 0.3, 0.45))]
    return [_scaled(box, step * cell_size(*halved.shape[1:3])) for box in dict.fromkeys(boxes)]


def _errors(small: np.ndarray, classes: np.ndarray, cell: int) -> np.ndarray:
    return left_out_errors(pooled(np.moveaxis(small, 3, 1), min(cell, *small.shape[1:3])), classes)


def _scaled(box: Box, factor: float) -> Box:
    left, top, right, bottom = (round(side * factor) for side in box)
    return left, top, right, bottom
