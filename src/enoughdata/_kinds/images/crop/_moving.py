"""Learning to find an object that moves: guess its places, average them into templates, search again."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from enoughdata._kinds.images.crop._codebook import guess_places
from enoughdata._kinds.images.crop._cues import blurred, cell_size, pooled
from enoughdata._kinds.images.crop._focus import Focus
from enoughdata._kinds.images.crop._images import thumbnails
from enoughdata._kinds.images.crop._labels import advantage, left_out_errors
from enoughdata._kinds.images.crop._matching import Search, Trainer, around, channels_of, exact_peaks, peaks

# In cells: the radii of the templates tried, and of the part of an object that is scored to choose among them.
RADII, CORE = (10, 14), 6
_FEWEST_CELLS = 24
_FOLDS, _ROUNDS = 4, 3
# In cells. A sharp filter for all classes settles on one stroke, and then on the background's likest stroke.
_SHARED_BLUR, _CLASS_BLUR = 1.5, 0.7
_MOST_TEMPLATES, _FEWEST_A_TEMPLATE = 20, 12


@dataclass(frozen=True, eq=False)
class TemplateFocus(Focus):
    """The window lies where a filter responds most.

    ``shape`` is the thumbnails', ``span`` their darkest and lightest value, and ``cell`` the pixels a cell.
    ``filters`` apply to channels less ``mean`` and over ``spread``. ``offsets`` are the window's sides, in the
    thumbnail's pixels from the peak.
    """

    shape: np.ndarray
    span: np.ndarray
    cell: np.ndarray
    mean: np.ndarray
    spread: np.ndarray
    filters: np.ndarray
    offsets: np.ndarray

    def windows(self, X: Any) -> np.ndarray:
        centres = np.concatenate([self.centres(chunk) for chunk in self._chunks(X)])
        extent, size = self.shape[1::-1], self.offsets[2:] - self.offsets[:2]
        corners = np.clip(centres[:, ::-1] + self.offsets[:2], 0, extent - size)
        return np.hstack([corners, corners + size]) / np.tile(extent, 2)

    def relevance(self, X: Any) -> np.ndarray:
        """The chance that the object is centred on each cell, spread over the window's size."""
        scores = np.concatenate([self._scores(chunk) for chunk in self._chunks(X)])
        chances = np.exp(2 * (scores - scores.max(axis=(1, 2), keepdims=True)))
        shift = np.rint((self.offsets[:2] + self.offsets[2:])[::-1] / 2 / self.cell).astype(int)
        rows, columns = (
            np.clip(np.arange(n) - by, 0, n - 1) for n, by in zip(scores.shape[1:], shift, strict=True)
        )
        size = (self.offsets[2:] - self.offsets[:2]).mean() / self.cell
        spread = blurred(chances[:, rows][:, :, columns], float(size / 3))
        return spread / (spread.max(axis=(1, 2), keepdims=True) + 1e-12)

    def centres(self, small: np.ndarray) -> np.ndarray:
        """The row and column of the pixel at each peak, for thumbnails from 0 to 1."""
        return np.floor((exact_peaks(self._scores(small)) + 0.5) * self.cell).astype(int)

    def _chunks(self, images: Any) -> Iterator[np.ndarray]:
        shape, (low, high) = tuple(self.shape.astype(int)), self.span.astype(np.float32)
        for start in range(0, len(images), 32):
            small = thumbnails(images, range(len(images))[start : start + 32], shape)
            yield np.clip((small - low) / (high - low), 0, 1)

    def _scores(self, small: np.ndarray) -> np.ndarray:
        channels = (channels_of(_cells(small, int(self.cell))) - self.mean) / self.spread
        return Search(channels.astype(np.float32), self.filters.shape[-1] // 2).scores(self.filters)


class _Trial(NamedTuple):
    """One filter for all classes, where it finds the objects, and the errors in predicting labels from there."""

    focus: TemplateFocus
    trainer: Trainer
    radius: int
    places: np.ndarray
    errors: np.ndarray


def learn_finders(
    small: np.ndarray, classes: np.ndarray, rival: np.ndarray, rng: np.random.Generator
) -> list[TemplateFocus]:
    """Focuses with no window yet: one filter for all classes and, given enough examples, one for each.

    The list is empty if they fail to beat the errors ``rival`` even on the labels that they were fitted to.
    """
    finest, best = cell_size(*small.shape[1:3]), None
    for cell in finest, 2 * finest:
        if max(small.shape[1:3]) // cell < _FEWEST_CELLS or min(small.shape[1:3]) // cell < 8:
            break
        trial = _at_scale(small, cell, classes, rng)
        best = trial if best is None or trial.errors.sum() < best.errors.sum() else best
    if best is None or advantage(best.errors, rival) < 1:
        return []
    if classes.max() >= _MOST_TEMPLATES or len(classes) < _FEWEST_A_TEMPLATE * (classes.max() + 1):
        return [best.focus]
    return [
        best.focus,
        replace(best.focus, filters=_by_class(best.trainer, best.places, best.radius, classes)),
    ]


def _at_scale(small: np.ndarray, cell: int, classes: np.ndarray, rng: np.random.Generator) -> _Trial:
    cells = _cells(small, cell)
    channels = np.concatenate([channels_of(cells[start : start + 32]) for start in range(0, len(cells), 32)])
    mean = channels.mean(axis=(0, 2, 3))[:, None, None]
    channels -= mean
    spread = (
        np.sqrt(np.einsum("ncij,ncij->c", channels, channels) / channels[:, 0].size)[:, None, None] + 1e-3
    )
    channels /= spread
    trainer, guesses = Trainer(channels, max(RADII)), guess_places(cells.mean(axis=1), classes, rng)
    settings = np.array(small.shape[1:]), np.array([0, 1]), np.array(cell), mean, spread
    trials = []
    for radius in RADII:
        places = guesses
        # The last round is sharp, which pays where the objects share an outline.
        for step, blur in enumerate([_SHARED_BLUR] * _ROUNDS + [0], start=1):
            filters = trainer.filters(around(channels, places, radius).mean(axis=0, keepdims=True))
            filters = blurred(filters, blur) if blur else filters
            places = peaks(trainer.scores(filters))
            if step >= _ROUNDS:
                errors = left_out_errors(around(cells, places, CORE, repeat_rim=True), classes)
                focus = TemplateFocus(*settings, filters, np.zeros(4))
                trials.append(_Trial(focus, trainer, radius, places, errors))
    return min(trials, key=lambda trial: trial.errors.sum())


def _by_class(trainer: Trainer, places: np.ndarray, radius: int, classes: np.ndarray) -> np.ndarray:
    """One filter for each class. An image is searched with a template made of others, or it would find itself."""
    members = [np.flatnonzero(classes == label) for label in range(classes.max() + 1)]
    places = places.copy()

    def filters(squares: np.ndarray, sets: list[np.ndarray]) -> np.ndarray:
        shared = squares.mean(axis=0)
        templates = np.stack([0.7 * squares[rows].mean(axis=0) + 0.3 * shared for rows in sets])
        return blurred(trainer.filters(templates), _CLASS_BLUR)

    folds = [(rows[fold::_FOLDS], rows) for rows in members for fold in range(min(_FOLDS, len(rows)))]
    for _ in range(_ROUNDS):
        made = filters(
            around(trainer.channels, places, radius), [np.setdiff1d(rows, held) for held, rows in folds]
        )
        for (held, _rows), one in zip(folds, made, strict=True):
            places[held] = peaks(trainer.scores(one[None], held))
    return filters(around(trainer.channels, places, radius), members)


def _cells(small: np.ndarray, cell: int) -> np.ndarray:
    return pooled(np.moveaxis(small, 3, 1), cell)
