"""The scikit-learn transformers that cut images down, and their choice of a fixed, a moving or no window."""

from collections.abc import Callable
from dataclasses import replace
from os import PathLike
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from enoughdata._errors import InputError, need_at_least, need_count
from enoughdata._images.crop.basics import (
    NO_FOCUS,
    WHOLE,
    Focus,
    StillFocus,
    advantage,
    as_classes,
    as_images,
    as_type,
    blind_errors,
    cell_size,
    full_scale,
    left_out_errors,
    measure_cues,
    pooled,
    read,
    resampled,
    sample_rows,
    thumbnails,
    typical_shape,
    with_channels,
)
from enoughdata._images.crop.fixed import (
    Box,
    Evidence,
    area,
    find_frame,
    find_window,
    heaviest,
    inside,
    intersection,
    weigh_evidence,
)
from enoughdata._images.crop.moving import CORE, RADII, TemplateFocus, around, learn_finders
from enoughdata._images.crop.patches import (
    MOST_IMAGES,
    PatchFocus,
    encoder_named,
    learn_from_patches,
    patches_of,
)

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


class AutoCrop(TransformerMixin, BaseEstimator):
    """Crop images to the part that their labels depend on, learned from the training labels alone.

    An object that stays in place gets one window, and one that moves gets a window in each image. When the
    evidence is weak, images stay whole. It takes arrays of shape (n, H, W) or (n, H, W, C) and sequences of
    images of mixed sizes, and gives an array of one shape, in the images' own type.

    Parameters
    ----------
    random_state
        The seed of the samples and shuffles.
    encoder
        A pretrained vision model, by its Hugging Face name or its folder, such as ``"facebook/dinov2-small"``.
        Objects that vary in size and pose, as in photos, need one. Without it only pixels are used.
    size
        The side of the square that every window is resized to. By default a typical window keeps its pixels.
    task
        ``"classification"`` or ``"regression"``; by default it is guessed from ``y``.
    device
        Where the encoder runs.

    Attributes
    ----------
    decision_
        ``"fixed"``, ``"moving"`` or ``"whole"``.
    shape_
        The shape of one transformed image.
    """

    def __init__(
        self,
        random_state: int | None = 0,
        *,
        encoder: str | PathLike[str] | None = None,
        size: int | None = None,
        task: str | None = None,
        device: str = "auto",
    ) -> None:
        self.random_state = random_state
        self.encoder = encoder
        self.size = size
        self.task = task
        self.device = device

    def fit(self, X: Any, y: Any = None, groups: Any = None) -> Self:
        """Learn where to look. Images that share a value of ``groups`` and a class count as one."""
        if self.size is not None:
            need_count(1, size=self.size)
        images = as_images(X)
        height, width, channels = typical_shape(images)
        first = read(images, 0)
        self.focus_, windows = self._learn(images, y, groups)
        self.decision_ = self.focus_.decision
        self._extent = np.array([height, width])
        self._window = np.median(windows, axis=0)
        sides = np.rint(np.median(windows[:, 2:] - windows[:, :2], axis=0)[::-1] * self._extent)
        self._sides = np.full(2, self.size) if self.size else np.maximum(sides, 1).astype(int)
        grid = [len(edges) - 1 for edges in self._grid(self._window, (height, width))]
        self.shape_ = (*grid, channels) if first.ndim == 3 or channels > 1 else tuple(grid)
        return self

    def transform(self, X: Any) -> np.ndarray:
        """The images, each cut down to its window."""
        check_is_fitted(self)
        images = as_images(X)
        shares, dtype = self._apply(self.focus_.windows, images), read(images, 0).dtype
        made = np.empty((len(images), *self.shape_[:2], (*self.shape_, 1)[2]), dtype)
        for row, window in enumerate(shares):
            image = with_channels(read(images, row), made.shape[3])
            kept = resampled(image, *self._grid(window, image.shape[:2]))
            if full_scale(image.dtype) != full_scale(dtype):
                kept = kept * (full_scale(dtype) / full_scale(image.dtype))
            made[row] = kept if kept.dtype == dtype else as_type(kept, dtype)
        return made.reshape(len(images), *self.shape_)

    def windows(self, X: Any) -> np.ndarray:
        """Each image's window as (n, 4): left, top, right and bottom in its pixels, the last two just outside."""
        check_is_fitted(self)
        images = as_images(X)
        shares = self._apply(self.focus_.windows, images)
        return np.array([in_pixels(window, read(images, row).shape) for row, window in enumerate(shares)])

    def relevance(self, X: Any) -> np.ndarray:
        """For each image a coarse map from 0 to 1 of where the label comes from, as (n, rows, columns)."""
        check_is_fitted(self)
        return self._apply(self.focus_.relevance, as_images(X))

    def _requested_device(self) -> str | None:
        return None if self.encoder is None else str(self.device)

    def _learn(self, images: Any, y: Any, groups: Any) -> tuple[Focus, np.ndarray]:
        """The focus, and its windows for some of the images."""
        if self.encoder is None:
            focus = learn_from_pixels(images, y, self.task, self.random_state, groups)
            return focus, focus.windows([read(images, 0)])
        classes = as_classes(y, len(images), self.task, groups)
        rows, classes = sample_rows(classes, MOST_IMAGES, np.random.default_rng(self.random_state))
        self._encoder = encoder_named(self.encoder, self.device)
        if not len(rows):
            return NO_FOCUS, NO_FOCUS.window[None]
        patches = patches_of(self._encoder, images, rows)
        focus = learn_from_patches(patches, classes, "classification", self.random_state)
        return focus, focus.windows(patches)

    def _apply(self, method: Callable[[Any], np.ndarray], images: Any) -> np.ndarray:
        if not isinstance(self.focus_, PatchFocus):
            return method(images)
        chunks = (range(len(images))[start : start + 256] for start in range(0, len(images), 256))
        return np.concatenate([method(patches_of(self._encoder, images, rows)) for rows in chunks])

    def _grid(self, window: np.ndarray, shape: tuple[int, ...]) -> list[np.ndarray]:
        """The edges of the output's rows and of its columns, in the pixels of an image of this shape."""
        left, top, right, bottom = in_pixels(window, shape)
        return [np.linspace(top, bottom, self._sides[0] + 1), np.linspace(left, right, self._sides[1] + 1)]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = tags.input_tags.three_d_array = True
        tags.input_tags.two_d_array = False
        return tags


class Foveate(AutoCrop):
    """Keep a window sharp and sample its surroundings coarsely, for labels that also depend on the context.

    The result is a smaller image. Rows and columns that cross the window are kept, and the others are averaged
    in bands. A window that moves always lands in the middle. It has the methods and attributes of `AutoCrop`.

    Parameters
    ----------
    window
        Left, top, right and bottom in pixels, the last two just outside; for mixed sizes, in an image of the
        median size. By default it is learned as `AutoCrop` learns it. With a window, ``fit`` needs no labels.
    coarseness
        How many rows or columns of the surroundings become one.
    random_state, encoder, size, task, device
        As in `AutoCrop`; ``size`` is that of the sharp part.
    """

    def __init__(
        self,
        random_state: int | None = 0,
        *,
        window: tuple[int, int, int, int] | None = None,
        coarseness: float = 8,
        encoder: str | PathLike[str] | None = None,
        size: int | None = None,
        task: str | None = None,
        device: str = "auto",
    ) -> None:
        super().__init__(random_state, encoder=encoder, size=size, task=task, device=device)
        self.window = window
        self.coarseness = coarseness

    def _learn(self, images: Any, y: Any, groups: Any) -> tuple[Focus, np.ndarray]:
        need_at_least(1, coarseness=self.coarseness)
        if self.window is None:
            return super()._learn(images, y, groups)
        height, width, _ = typical_shape(images)
        box, extent = np.asarray(self.window), np.array([width, height] * 2)
        proper = box.shape == (4,) and box.dtype.kind in "iuf" and (box[2:] - box[:2] >= 1).all()
        if not (proper and (box >= 0).all() and (box <= extent).all() and (box[2:] > box[:2]).all()):
            raise InputError(
                f"window={self.window!r} is no box in images {width} wide and {height} high. "
                "Give left, top, right and bottom in pixels."
            )
        left, top, right, bottom = in_pixels(box / extent, (height, width))
        marked = np.zeros((height, width), np.float32)
        marked[top:bottom, left:right] = 1
        return StillFocus(box / extent, marked), (box / extent)[None]

    def _grid(self, window: np.ndarray, shape: tuple[int, ...]) -> list[np.ndarray]:
        margins = np.array([self._window[1::-1], 1 - self._window[:1:-1]]) * self._extent
        if self.decision_ == "moving":
            margins[:] = margins.mean(axis=0)
        bands = np.ceil(margins.round() / self.coarseness).astype(int).T
        return [
            np.r_[
                np.linspace(0, sharp[0], before + 1)[:-1],
                sharp,
                np.linspace(sharp[-1], length, after + 1)[1:],
            ]
            for sharp, length, (before, after) in zip(
                super()._grid(window, shape), shape, bands, strict=False
            )
        ]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = self.window is None
        return tags


def in_pixels(window: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """A window of shares as whole pixels, at least one each way."""
    extent = np.array(shape[1::-1])
    corner = np.minimum(np.rint(window[:2] * extent), extent - 1)
    return np.r_[corner, np.maximum(np.rint(window[2:] * extent), corner + 1)].astype(int)
