"""Learning to find an object that moves, by matched filters.

Small patterns that depend on the class give a first guess at each object's place. The mean of the squares around
those places is a template, whose filter finds better places, and so on for a few rounds.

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
    between_classes,
    blurred,
    cell_means,
    cell_size,
    edges_of,
    in_chunks,
    left_out_errors,
    paired_t,
    sample_rows,
    thumbnails,
)
from enoughdata._images.crop.fixed import (
    SIGN,
    Box,
    errors_on,
    find_window,
    heaviest,
    inside,
    scaled,
    weigh_evidence,
)

_FEWEST_IMAGES = 40
_MOST_IMAGES = 640
_MOST_TEMPLATES = 20  # One for each class.
_FEWEST_A_TEMPLATE = 12  # Images.
_FOLDS = 4
_ROUNDS = 3
_PENALTY = 0.3  # Added to the background's covariance.

# These are in cells.
_FEWEST_CELLS = 24  # Along the longer side.
_RADII = (10, 14)  # Of the templates that are tried.
_CORE = 6  # The radius of the part of an object that is scored to choose among them.
_HALO = 2  # A filter reaches this much further than its template.
_SHARED_BLUR = (
    1.5  # A sharp filter for all classes settles on one stroke, and then on the background's likest.
)
_CLASS_BLUR = 0.7

# The first guess clusters small square patches into patterns.
_PATCH_SIDE = 8
_STRIDE = 2
_PATTERNS = 256
_CLUSTERED_PATCHES = 10_000
_CONTRAST = 0.2  # Patches with less stay faint, and are not scaled up to look like the others.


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
        centres = np.concatenate([self.centres(small) for small in self._thumbnails(X)])
        extent = self.shape[1::-1]
        size = self.offsets[2:] - self.offsets[:2]
        corners = np.clip(centres[:, ::-1] + self.offsets[:2], 0, extent - size)
        return np.hstack([corners, corners + size]) / np.tile(extent, 2)

    def relevance(self, X: Any) -> np.ndarray:
        """The chance that the object is centred on each cell, spread over the window's size."""
        scores = np.concatenate([self._scores(small) for small in self._thumbnails(X)])
        chances = np.exp(2 * (scores - scores.max(axis=(1, 2), keepdims=True)))
        # The window's middle need not lie on the peak.
        across, down = np.rint((self.offsets[:2] + self.offsets[2:]) / 2 / self.cell).astype(int)
        chances = chances.take(np.arange(scores.shape[1]) - down, axis=1, mode="clip")
        chances = chances.take(np.arange(scores.shape[2]) - across, axis=2, mode="clip")
        size = (self.offsets[2:] - self.offsets[:2]).mean() / self.cell
        spread = blurred(chances, float(size / 3))
        return spread / (spread.max(axis=(1, 2), keepdims=True) + 1e-12)

    def centres(self, small: np.ndarray) -> np.ndarray:
        """The row and column of the pixel at each peak, for thumbnails from 0 to 1."""
        return np.floor((exact_peaks(self._scores(small)) + 0.5) * self.cell).astype(int)

    def _thumbnails(self, images: Any) -> Iterator[np.ndarray]:
        low, high = self.span.astype(np.float32)
        for rows in in_chunks(range(len(images))):
            small = thumbnails(images, rows, tuple(self.shape.astype(int)))
            yield np.clip((small - low) / (high - low), 0, 1)

    def _scores(self, small: np.ndarray) -> np.ndarray:
        channels = (_channels(cell_means(small, int(self.cell))) - self.mean) / self.spread
        return Search(channels.astype(np.float32), self.filters.shape[-1] // 2).scores(self.filters)


def moving_focus(
    small: np.ndarray, classes: np.ndarray, rival: np.ndarray, rng: np.random.Generator
) -> TemplateFocus | None:
    """A focus that follows the object, if it clearly beats the errors ``rival`` on images that it did not learn."""
    if len(classes) < _FEWEST_IMAGES:
        return None
    rows, labels = sample_rows(classes, min(_MOST_IMAGES, len(classes) * 3 // 4), rng)
    if not len(rows):
        return None
    finders = _learn_finders(small[rows], labels, rival[rows], rng)
    if not finders:
        return None

    unseen = np.setdiff1d(np.arange(len(classes)), rows)
    cell = int(finders[0].cell)
    radius = min(max(_RADII) * cell, (min(small.shape[1:3]) - 1) // 2)
    core = slice(max(radius - _CORE * cell, 0), radius + _CORE * cell + 1)
    finder, aligned = min(
        ((finder, _aligned(small, finder, radius)) for finder in finders),
        key=lambda pair: errors_on(pair[1][:, core, core], classes, cell)[unseen].sum(),
    )
    boxes = _windows_around_peak(aligned[rows], labels, rng)
    if not boxes:
        return None
    errors = {box: errors_on(aligned[:, *inside(box)], classes, cell)[unseen] for box in boxes}
    best = min(boxes, key=lambda box: errors[box].sum())
    # Two views that both show nothing differ by little, however steadily.
    if paired_t(errors[best], rival[unseen]) < SIGN or errors[best].sum() > 0.98 * rival[unseen].sum():
        return None
    return replace(finder, offsets=np.array(best) - radius)


def _aligned(small: np.ndarray, finder: TemplateFocus, radius: int) -> np.ndarray:
    """From each image, the square around the place where the object is found."""
    centres = np.concatenate([finder.centres(chunk) for chunk in in_chunks(small)])
    return np.moveaxis(_around(np.moveaxis(small, 3, 1), centres, radius, repeat_rim=True), 1, 3)


def _windows_around_peak(aligned: np.ndarray, classes: np.ndarray, rng: np.random.Generator) -> list[Box]:
    """Once aligned, the object stays in place, and its window is found as a fixed one is; tighter ones follow."""
    step = 2 if aligned.shape[1] > 40 else 1
    coarse = np.moveaxis(cell_means(aligned, step), 1, 3)
    evidence = weigh_evidence(coarse, classes, rng)
    found = find_window(evidence)
    if found is None:
        return []
    relevance = evidence.relevance()
    boxes = [found, *(heaviest(relevance - level * relevance.max()) for level in (0.1, 0.2, 0.3, 0.45))]
    return [scaled(box, step * cell_size(*coarse.shape[1:3])) for box in dict.fromkeys(boxes)]


class _Trial(NamedTuple):
    """One filter for all classes, where it finds the objects, and the errors in predicting labels from there."""

    focus: TemplateFocus
    trainer: "_Trainer"
    radius: int
    places: np.ndarray
    errors: np.ndarray


def _learn_finders(
    small: np.ndarray, classes: np.ndarray, rival: np.ndarray, rng: np.random.Generator
) -> list[TemplateFocus]:
    """Focuses with no window yet: one filter for all classes and, given enough examples, one for each.

    The list is empty if they fail to beat the errors ``rival`` even on the labels that they were fitted to.
    """
    shorter, longer = sorted(small.shape[1:3])
    finest = cell_size(shorter, longer)
    cells = [
        cell for cell in (finest, 2 * finest) if longer // cell >= _FEWEST_CELLS and shorter // cell >= 8
    ]
    trials = [trial for cell in cells for trial in _trials(small, cell, classes, rng)]
    best = min(trials, key=lambda trial: trial.errors.sum(), default=None)
    if best is None or paired_t(best.errors, rival) < 1:
        return []
    count = classes.max() + 1
    if count > _MOST_TEMPLATES or len(classes) < _FEWEST_A_TEMPLATE * count:
        return [best.focus]
    return [best.focus, replace(best.focus, filters=_filters_by_class(best, classes))]


def _trials(small: np.ndarray, cell: int, classes: np.ndarray, rng: np.random.Generator) -> Iterator[_Trial]:
    """At one size of cell, a blurred and a sharp filter of each radius."""
    cells = cell_means(small, cell)
    channels = np.concatenate([_channels(chunk) for chunk in in_chunks(cells)])
    mean = channels.mean(axis=(0, 2, 3))[:, None, None]
    channels -= mean
    variance = np.einsum("ncij,ncij->c", channels, channels) / channels[:, 0].size
    spread = np.sqrt(variance)[:, None, None] + 1e-3
    channels /= spread
    trainer = _Trainer(channels, max(_RADII))
    guesses = _guess_places(cells.mean(axis=1), classes, rng)
    settings = np.array(small.shape[1:]), np.array([0, 1]), np.array(cell), mean, spread
    for radius in _RADII:
        places = guesses
        for step in range(1, _ROUNDS + 2):
            filters = trainer.filters(_around(channels, places, radius).mean(axis=0, keepdims=True))
            if step <= _ROUNDS:  # One more round is sharp, which pays where the objects share an outline.
                filters = blurred(filters, _SHARED_BLUR)
            places = _peaks(trainer.scores(filters))
            if step >= _ROUNDS:
                errors = left_out_errors(_around(cells, places, _CORE, repeat_rim=True), classes)
                yield _Trial(TemplateFocus(*settings, filters, np.zeros(4)), trainer, radius, places, errors)


def _filters_by_class(trial: _Trial, classes: np.ndarray) -> np.ndarray:
    """One filter for each class. An image is searched with a template made of others, or it would find itself."""
    trainer = trial.trainer
    places = trial.places.copy()

    def filters_of(sets: list[np.ndarray]) -> np.ndarray:
        squares = _around(trainer.channels, places, trial.radius)
        shared = squares.mean(axis=0)
        templates = np.stack([0.7 * squares[rows].mean(axis=0) + 0.3 * shared for rows in sets])
        return blurred(trainer.filters(templates), _CLASS_BLUR)

    members = [np.flatnonzero(classes == label) for label in range(classes.max() + 1)]
    folds = [(rows[fold::_FOLDS], rows) for rows in members for fold in range(min(_FOLDS, len(rows)))]
    for _ in range(_ROUNDS):
        filters = filters_of([np.setdiff1d(rows, held_out) for held_out, rows in folds])
        for (held_out, _rows), one in zip(folds, filters, strict=True):
            places[held_out] = _peaks(trainer.scores(one[None], held_out))
    return filters_of(members)


def _guess_places(grey: np.ndarray, classes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """For images of shape (n, rows, columns), the row and column in each where telling patterns gather.

    This is a bag of visual words. Patches are clustered twice: first the contrasty ones, then those near the first
    guess.
    """
    detail = grey - blurred(grey, 2)
    rim = (_PATCH_SIDE // 2 - 1, _PATCH_SIDE // 2)
    padded = np.pad(detail, [(0, 0), rim, rim], mode="reflect")
    patches = sliding_window_view(padded, (_PATCH_SIDE, _PATCH_SIDE), (1, 2))[:, ::_STRIDE, ::_STRIDE]
    interest = blurred(detail**2, 2)[:, ::_STRIDE, ::_STRIDE]
    for _ in range(2):
        chances = interest.astype(float).ravel() + 1e-9
        drawn = rng.choice(len(chances), _CLUSTERED_PATCHES, p=chances / chances.sum())
        patterns = _k_means(_normalised(patches[np.unravel_index(drawn, interest.shape)]))
        found = np.stack([_nearest(_normalised(image), patterns) for image in patches])
        telling = blurred(_worth(found, classes)[found].reshape(interest.shape), 3 / _STRIDE)
        interest = (telling / (telling.max(axis=(1, 2), keepdims=True) + 1e-9)) ** 4
    return _peaks(telling) * _STRIDE


def _normalised(patches: np.ndarray) -> np.ndarray:
    """Each patch as one row, divided by its contrast."""
    flat = patches.reshape(-1, _PATCH_SIDE**2)
    return flat / np.sqrt(np.einsum("pd,pd->p", flat, flat) / _PATCH_SIDE**2 + _CONTRAST**2)[:, None]


def _nearest(patches: np.ndarray, patterns: np.ndarray) -> np.ndarray:
    closeness = patches @ patterns.T
    closeness -= np.einsum("kd,kd->k", patterns, patterns) / 2
    return closeness.argmax(axis=1)


def _k_means(patches: np.ndarray) -> np.ndarray:
    """A few of Lloyd's steps. scikit-learn's warns of the duplicates that flat backgrounds are full of."""
    patterns = patches[:_PATTERNS].copy()
    count = len(patches)
    for _ in range(5):
        entries = np.ones(count, np.float32), (_nearest(patches, patterns), np.arange(count))
        members = sparse.csr_array(entries, shape=(_PATTERNS, count))
        sizes = members.sum(axis=1)
        used = sizes > 0
        patterns[used] = (members @ patches)[used] / sizes[used, None]
    return patterns


def _worth(found: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """For each pattern, how strongly its presence depends on the class by a χ² test, shared among its occurrences."""
    present = np.zeros((len(found), _PATTERNS), np.float32)
    present[np.arange(len(found))[:, None], found] = 1
    present -= present.mean(axis=0)
    freedom = classes.max()
    chi_squared = between_classes(present, classes) / (present.var(axis=0, ddof=1) + 1e-6)
    surprise = np.maximum((chi_squared - freedom) / np.sqrt(2 * freedom) - 1, 0)
    occurrences = np.bincount(found.ravel(), minlength=_PATTERNS) / len(found)
    return np.sqrt(surprise / (occurrences + 0.3)).astype(np.float32)


def _channels(cells: np.ndarray) -> np.ndarray:
    """Shape (n, 9 or 11, rows, columns), from the cells' colours. Most are rectified, so ink of any shape adds up."""
    grey = cells.mean(axis=1, keepdims=True)
    detail = grey - blurred(grey, 1.5)
    contrast = np.sqrt(blurred(detail**2, 1.5) + FAINT**2)
    ink = [np.maximum(detail, 0), np.maximum(-detail, 0), contrast, detail / contrast]
    extremes = [np.square(np.square(np.square(tone))) for tone in (grey, 1 - grey)]
    return np.concatenate([cells, *extremes, *ink, edges_of(grey)], axis=1)


class Search:
    """Cross-correlation by FFT. The images' channels are transformed once, so that many filters can be tried."""

    def __init__(self, channels: np.ndarray, reach: int) -> None:
        self.channels = channels
        padded = [max(side + reach, 2 * reach + 1) for side in channels.shape[2:]]
        self._size = [fft.next_fast_len(side, real=True) for side in padded]
        self._spectra = fft.rfft2(channels, self._size)

    def scores(self, filters: np.ndarray, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Shape (n, rows, columns): the best of the filters' responses when centred on each cell."""
        spectra = self._spectra[rows]
        height, width = self.channels.shape[2:]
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


class _Trainer(Search):
    """A search that also knows its images' background, and so can make matched filters."""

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
        whitened = np.einsum("uvcd,kduv->kcuv", self._inverse, self._spectrum(templates))
        wider = side + 2 * _HALO
        filters = np.roll(fft.irfft2(whitened, self._size), wider // 2, axis=(-2, -1))[..., :wider, :wider]
        power = (filters[..., _HALO:-_HALO, _HALO:-_HALO] * templates).sum(axis=(1, 2, 3), keepdims=True)
        return filters / np.sqrt(np.maximum(power, 1e-9))


def _around(maps: np.ndarray, places: np.ndarray, radius: int, *, repeat_rim: bool = False) -> np.ndarray:
    """From each of (n, channels, rows, columns), the square around its place. Beyond the rim it is 0, or the rim."""
    wanted = places[:, :, None] + np.arange(-radius, radius + 1)
    held = np.clip(wanted, 0, np.array(maps.shape[2:])[:, None] - 1)
    squares = maps[np.arange(len(maps))[:, None, None], :, held[:, 0, :, None], held[:, 1, None, :]]
    if not repeat_rim:
        within = held == wanted
        squares *= (within[:, 0, :, None] & within[:, 1, None, :])[..., None]
    return np.moveaxis(squares, 3, 1)


def _peaks(scores: np.ndarray) -> np.ndarray:
    """Shape (n, 2): the row and column of each map's highest cell."""
    return np.column_stack(np.unravel_index(scores.reshape(len(scores), -1).argmax(axis=1), scores.shape[1:]))


def exact_peaks(scores: np.ndarray) -> np.ndarray:
    """`_peaks` to a fraction of a cell: the top of the parabola through each and its two neighbours."""
    places = _peaks(scores)
    near = _around(scores[:, None], places, 1, repeat_rim=True)[:, 0]
    before, top, after = np.stack([near[:, :, 1], near[:, 1, :]], axis=2).swapaxes(0, 1)
    return places + (after - before) / (2 * (2 * top - before - after) + 1e-9)
