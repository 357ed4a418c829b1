"""Learning to find an object that moves, by matched filters.

For a template t in a stationary background of covariance Σ, the best linear detector is Σ⁻¹t. In Fourier
space Σ is one small matrix for each frequency, so that both learning and searching are cheap.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft, sparse

from enoughdata._images.crop.basics import (
    FAINT,
    Focus,
    advantage,
    between_classes,
    blurred,
    cell_size,
    edges_of,
    left_out_errors,
    pooled,
    thumbnails,
)

_PENALTY = 0.3
# A filter reaches this much further than its template.
_HALO = 2


def channels_of(cells: np.ndarray) -> np.ndarray:
    """Shape (n, 9 or 11, rows, columns), from the cells' colours. Most are rectified, so ink of any shape adds up."""
    grey = cells.mean(axis=1, keepdims=True)
    detail = grey - blurred(grey, 1.5)
    contrast = np.sqrt(blurred(detail**2, 1.5) + FAINT**2)
    ink = [np.maximum(detail, 0), np.maximum(-detail, 0), contrast, detail / contrast]
    extremes = [np.square(np.square(np.square(tone))) for tone in (grey, 1 - grey)]
    return np.concatenate([cells, *extremes, *ink, edges_of(grey)], axis=1)


class Search:
    """Standardised channels of some images, transformed once so that many filters can be tried on them."""

    def __init__(self, channels: np.ndarray, reach: int) -> None:
        self.channels = channels
        self._size = [
            fft.next_fast_len(max(side + reach, 2 * reach + 1), real=True) for side in channels.shape[2:]
        ]
        self._spectra = fft.rfft2(channels, self._size)

    def scores(self, filters: np.ndarray, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Shape (n, rows, columns): the best of the filters' responses when centred on each cell."""
        spectra, (height, width) = self._spectra[rows], self.channels.shape[2:]
        best = np.full((len(spectra), height, width), -np.inf, np.float32)
        for spectrum in self._spectrum(filters).conj():
            product = spectra[:, 0] * spectrum[0]
            for channel in range(1, len(spectrum)):
                product += spectra[:, channel] * spectrum[channel]
            np.maximum(best, fft.irfft2(product, self._size)[:, :height, :width], out=best)
        return best

    def _spectrum(self, filters: np.ndarray) -> np.ndarray:
        side = filters.shape[-1]
        placed = np.zeros((*filters.shape[:-2], *self._size), np.float32)
        placed[..., :side, :side] = filters
        return fft.rfft2(np.roll(placed, -(side // 2), axis=(-2, -1)))


class Trainer(Search):
    """A search that also knows its images' background, and so can make filters."""

    def __init__(self, channels: np.ndarray, radius: int) -> None:
        super().__init__(channels, radius + _HALO)
        some = self._spectra[:: -(-len(channels) // 150)].transpose(2, 3, 1, 0)
        covariance = some @ some.conj().swapaxes(2, 3) / (some.shape[-1] * channels[0, 0].size)
        self._inverse = np.linalg.inv(covariance + _PENALTY * np.eye(channels.shape[1])).astype(np.complex64)

    def filters(self, templates: np.ndarray) -> np.ndarray:
        """Σ⁻¹t / √(tᵀΣ⁻¹t) for templates of shape (k, channels, side, side): all respond alike to background."""
        side = templates.shape[-1]
        taper = np.sqrt(np.hanning(side + 2)[1:-1]).astype(np.float32)
        templates = templates * taper * taper[:, None]
        whitened = fft.irfft2(
            np.einsum("uvcd,kduv->kcuv", self._inverse, self._spectrum(templates)), self._size
        )
        wider = side + 2 * _HALO
        filters = np.roll(whitened, wider // 2, axis=(-2, -1))[..., :wider, :wider]
        power = (filters[..., _HALO:-_HALO, _HALO:-_HALO] * templates).sum(axis=(1, 2, 3), keepdims=True)
        return filters / np.sqrt(np.maximum(power, 1e-9))


def around(maps: np.ndarray, places: np.ndarray, radius: int, *, repeat_rim: bool = False) -> np.ndarray:
    """From each of (n, channels, rows, columns), the square around its place. Beyond the rim it is 0, or the rim."""
    wanted = places[:, :, None] + np.arange(-radius, radius + 1)
    held = np.clip(wanted, 0, np.array(maps.shape[2:])[:, None] - 1)
    squares = maps[np.arange(len(maps))[:, None, None], :, held[:, 0, :, None], held[:, 1, None, :]]
    if not repeat_rim:
        within = held == wanted
        squares *= (within[:, 0, :, None] & within[:, 1, None, :])[..., None]
    return np.moveaxis(squares, 3, 1)


def peaks(scores: np.ndarray) -> np.ndarray:
    """Shape (n, 2): the row and column of each map's highest cell."""
    return np.column_stack(np.unravel_index(scores.reshape(len(scores), -1).argmax(axis=1), scores.shape[1:]))


def exact_peaks(scores: np.ndarray) -> np.ndarray:
    """`peaks` to a fraction of a cell: the top of the parabola through each and its two neighbours."""
    places = peaks(scores)
    near = around(scores[:, None], places, 1, repeat_rim=True)[:, 0]
    before, top, after = np.stack([near[:, :, 1], near[:, 1, :]], axis=2).swapaxes(0, 1)
    return places + (after - before) / (2 * (2 * top - before - after) + 1e-9)


_SIDE, _STRIDE = 8, 2
_PATTERNS, _EXAMPLES = 256, 10_000
# Patches with less contrast than this stay faint, and are not scaled up to look like the others.
_CONTRAST = 0.2


def guess_places(grey: np.ndarray, classes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """For images of shape (n, rows, columns), the row and column in each where telling patterns gather.

    Patches are clustered into patterns twice: first the contrasty ones, then those near the first guess.
    """
    detail = grey - blurred(grey, 2)
    rim = (_SIDE // 2 - 1, _SIDE // 2)
    padded = np.pad(detail, [(0, 0), rim, rim], mode="reflect")
    patches = sliding_window_view(padded, (_SIDE, _SIDE), (1, 2))[:, ::_STRIDE, ::_STRIDE]
    interest = blurred(detail**2, 2)[:, ::_STRIDE, ::_STRIDE]
    for _ in range(2):
        chances = interest.astype(float).ravel() + 1e-9
        drawn = np.unravel_index(
            rng.choice(len(chances), _EXAMPLES, p=chances / chances.sum()), interest.shape
        )
        patterns = _clustered(_described(patches[drawn]))
        found = np.stack([_nearest(_described(image), patterns) for image in patches])
        telling = blurred(_worth(found, classes)[found].reshape(interest.shape), 3 / _STRIDE)
        interest = (telling / (telling.max(axis=(1, 2), keepdims=True) + 1e-9)) ** 4
    places = np.unravel_index(telling.reshape(len(grey), -1).argmax(axis=1), telling.shape[1:])
    return np.column_stack(places) * _STRIDE


def _described(patches: np.ndarray) -> np.ndarray:
    flat = patches.reshape(-1, _SIDE**2)
    return flat / np.sqrt(np.einsum("pd,pd->p", flat, flat) / _SIDE**2 + _CONTRAST**2)[:, None]


def _nearest(described: np.ndarray, patterns: np.ndarray) -> np.ndarray:
    closeness = described @ patterns.T
    closeness -= np.einsum("kd,kd->k", patterns, patterns) / 2
    return closeness.argmax(axis=1)


def _clustered(described: np.ndarray) -> np.ndarray:
    """A few steps of k-means. scikit-learn's warns of the duplicates that flat backgrounds are full of."""
    patterns, count = described[:_PATTERNS].copy(), len(described)
    for _ in range(5):
        entries = np.ones(count, np.float32), (_nearest(described, patterns), np.arange(count))
        members = sparse.csr_array(entries, shape=(_PATTERNS, count))
        used = (sizes := members.sum(axis=1)) > 0
        patterns[used] = (members @ described)[used] / sizes[used, None]
    return patterns


def _worth(found: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """For each pattern, how strongly its presence depends on the class, shared among its occurrences."""
    present = np.zeros((len(found), _PATTERNS), np.float32)
    present[np.arange(len(found))[:, None], found] = 1
    present -= present.mean(axis=0)
    freedom = classes.max()
    chi_squared = between_classes(present, classes) / (present.var(axis=0, ddof=1) + 1e-6)
    surprise = np.maximum((chi_squared - freedom) / np.sqrt(2 * freedom) - 1, 0)
    occurrences = np.bincount(found.ravel(), minlength=_PATTERNS) / len(found)
    return np.sqrt(surprise / (occurrences + 0.3)).astype(np.float32)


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
