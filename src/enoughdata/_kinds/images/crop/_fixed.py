"""The one window that holds what the labels depend on, if shuffled labels would not have shown it too."""

from dataclasses import dataclass

import numpy as np

from enoughdata._kinds.images.crop._cues import Cues, blurred
from enoughdata._kinds.images.crop._labels import between_classes
from enoughdata._kinds.images.crop._rectangles import Box, area, heaviest, inside, union, window_sums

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
