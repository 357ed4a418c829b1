"""Matched filters: finding a template in images whose background is described by its spectrum.

For a template t in a stationary background of covariance Σ, the best linear detector is Σ⁻¹t. In Fourier
space Σ is one small matrix for each frequency, so that both learning and searching are cheap.
"""

import numpy as np
from scipy import fft

from enoughdata._kinds.images.crop._cues import FAINT, blurred, edges_of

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
