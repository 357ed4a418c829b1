"""A first guess at where a moving object is: among the small patterns whose presence depends on the label."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import sparse

from enoughdata._kinds.images.crop._cues import blurred
from enoughdata._kinds.images.crop._labels import between_classes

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
