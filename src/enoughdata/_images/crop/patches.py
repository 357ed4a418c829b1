"""Windows from a pretrained encoder's patch features.

A classifier of the mean patch is a sum over patches, so it says how much each patch supports the true label.
That needs the label. A second regression learns to predict the support from the patch alone.
"""

import hashlib
from collections import OrderedDict
from dataclasses import dataclass
from threading import Lock
from typing import Any

import numpy as np
from scipy import linalg, ndimage

from enoughdata._errors import InputError
from enoughdata._images.crop.basics import (
    NO_FOCUS,
    WHOLE,
    Focus,
    StillFocus,
    as_classes,
    blind_errors,
    left_out_errors,
    one_hot,
    paired_t,
    read,
    sample_rows,
)
from enoughdata._io.images.pixels import resized
from enoughdata.networks._encoders import ImageEncoder

MOST_IMAGES = 600
_FEWEST_IMAGES = 8
_MOST_NUMBERS = 20_000_000  # In the features that are learned from.
# Chosen on the even-numbered photos of four Stanford Dogs breeds; the benchmark scores the others.
_LABEL_PENALTY = 3
_SUPPORT_PENALTY = 10
_LEVEL = 0.55  # The share of the highest relevance that outlines an island.
_FINE = 32  # The side of the grid on which it is outlined.
_PATCHES_A_SIDE = 8
_MOST_BYTES = 256 * 2**20  # Of remembered features.
_REMEDY = "Or leave encoder out: AutoCrop then learns from the pixels, with no download."

# The features of the images that were used last. The fits of a learning curve share most of their images.
_remembered: OrderedDict[tuple[Any, ...], np.ndarray] = OrderedDict()
_lock = Lock()


@dataclass(frozen=True, eq=False)
class PatchFocus(Focus):
    """A patch's relevance is linear in its direction. The window holds the heaviest island of relevant ones."""

    weights: np.ndarray
    bias: np.ndarray

    def relevance(self, X: Any) -> np.ndarray:
        patches = _checked(X)
        if patches.shape[3] != len(self.weights):
            raise InputError(
                f"The crop was learned on {len(self.weights)} features a patch, but these have "
                f"{patches.shape[3]}. Use the same encoder."
            )
        weights = self.weights.astype(np.float32)
        return np.clip([_directions(grid) @ weights + self.bias for grid in patches], 0, 1).astype(np.float32)

    def windows(self, X: Any) -> np.ndarray:
        return np.array([_around_island(relevance) for relevance in self.relevance(X)])


def learn_from_patches(
    patches: Any, y: Any, task: str | None = None, random_state: int | None = 0, groups: Any = None
) -> Focus:
    """The focus for features of shape (n, rows, columns, D)."""
    patches = _checked(patches)
    most = int(np.clip(_MOST_NUMBERS // patches[0].size, 200, MOST_IMAGES))
    rng = np.random.default_rng(random_state)
    rows, classes = sample_rows(as_classes(y, len(patches), task, groups), most, rng)
    if len(rows) < _FEWEST_IMAGES:
        return NO_FOCUS
    sample = _directions(patches[rows])
    on_whole = left_out_errors(sample.mean(axis=(1, 2)), classes)
    if paired_t(on_whole, blind_errors(classes)) < 2.5:
        return NO_FOCUS
    focus = _foreground(sample, classes)
    relevance = focus.relevance(sample)
    windows = np.array([_around_island(one) for one in relevance])
    harmful = paired_t(on_whole, left_out_errors(pool_windows(sample, windows), classes)) > 2
    covers_nearly_all = np.prod(windows[:, 2:] - windows[:, :2], axis=1).mean() > 0.9
    if harmful or covers_nearly_all:
        return StillFocus(WHOLE, relevance.mean(axis=0))
    usual = np.median(windows, axis=0)
    # The window is fixed if nine in ten lie within half a patch of the usual one.
    if np.quantile(np.abs(windows - usual).max(axis=1), 0.9) <= 0.5 / max(patches.shape[1:3]):
        return StillFocus(usual, relevance.mean(axis=0))
    return focus


def pool_windows(patches: np.ndarray, windows: np.ndarray) -> np.ndarray:
    """Shape (n, D): each image's mean patch, weighted by how much of each lies in its window."""

    def covered(starts: np.ndarray, ends: np.ndarray, cells: int) -> np.ndarray:
        edges = np.arange(cells + 1) / cells
        return np.diff(np.clip(edges, starts[:, None], ends[:, None])) / (ends - starts)[:, None]

    down = covered(windows[:, 1], windows[:, 3], patches.shape[1])
    across = covered(windows[:, 0], windows[:, 2], patches.shape[2])
    weights = (down[:, :, None] * across[:, None, :]).astype(np.float32)
    return np.stack(
        [np.tensordot(w, grid.astype(np.float32)) for w, grid in zip(weights, patches, strict=True)]
    )


def encoder_named(name: Any, device: str) -> ImageEncoder:
    """The encoder at the resolution that gives a grid of 8 × 8 patches."""
    config = ImageEncoder(str(name), device=device, remedy=_REMEDY).load().network.config
    patch = getattr(getattr(config, "vision_config", config), "patch_size", None)
    # Networks that shrink the image in stages all end at a 32nd of its side.
    stride = patch if isinstance(patch, int) and patch >= 8 else 32
    return ImageEncoder(str(name), _PATCHES_A_SIDE * stride, device, _REMEDY)


def encode_patches(encoder: ImageEncoder, images: Any, rows: Any) -> np.ndarray:
    """The features of these rows, of shape (n, 8, 8, D). An image that was seen lately is not encoded again."""
    grids: list[np.ndarray] = []
    model = encoder.key
    for start in range(0, len(rows), 16):
        chunk = [np.ascontiguousarray(read(images, row)) for row in rows[start : start + 16]]
        keys = [(model, image.shape, image.dtype, hashlib.sha256(image.data).digest()) for image in chunk]
        with _lock:
            new = {key: image for key, image in zip(keys, chunk, strict=True) if key not in _remembered}
            if new:
                patches = encoder.encode(list(new.values())).patches
                assert patches is not None
                _remembered.update(zip(new, map(np.copy, patches), strict=True))
            for key in keys:
                _remembered.move_to_end(key)
                grids.append(_remembered[key])
            while len(_remembered) * grids[0].nbytes > _MOST_BYTES:
                _remembered.popitem(last=False)
    return np.stack(grids)


def _foreground(sample: np.ndarray, classes: np.ndarray) -> PatchFocus:
    """A ridge regression of each patch's support on its features, scaled so that the top 1% of them reach 1."""
    centre = sample.mean(axis=(0, 1, 2))
    patches = (sample - centre).reshape(len(sample), -1, len(centre))
    support = _support(patches, classes)
    flat = patches.reshape(-1, len(centre))
    wanted = support.ravel() - support.mean()
    scatter = (flat.T @ flat).astype(float)
    scatter[np.diag_indices(len(centre))] += _SUPPORT_PENALTY * scatter.trace() / len(centre)
    weights = linalg.solve(scatter, flat.T @ wanted, assume_a="pos").astype(np.float32)
    fitted = flat @ weights
    slope = fitted @ wanted / (fitted @ fitted + 1e-12)  # This undoes the penalty's shrinking.
    top = np.quantile(slope * fitted + support.mean(), 0.99) + 1e-12
    return PatchFocus(weights * slope / top, np.array((support.mean() - slope * centre @ weights) / top))


def _support(patches: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """From 0 to 1, each patch's vote for its image's class, in a ridge classifier fitted to the other images.

    With A = (XXᵀ + λI)⁻¹ and α = AY, leaving out image i changes α to α − A_·i α_i / A_ii.
    """
    means = patches.mean(axis=1).astype(float)
    target = one_hot(classes)
    gram = means @ means.T
    inverse = np.linalg.inv(gram + _LABEL_PENALTY * gram.trace() / len(gram) * np.eye(len(gram)))
    duals = inverse @ target @ target.T
    directions = (duals - inverse * (duals.diagonal() / inverse.diagonal())).T @ means
    votes = np.einsum("ipd,id->ip", patches, directions.astype(np.float32))
    return np.maximum(votes, 0) / (np.abs(votes).max(axis=1, keepdims=True) + 1e-12)


def _around_island(relevance: np.ndarray) -> np.ndarray:
    """The window around the connected set of relevant patches that has the most relevance in all."""
    fine = resized(relevance, _FINE, _FINE)
    islands, _ = ndimage.label(fine >= _LEVEL * fine.max())
    heaviest = np.bincount(islands.ravel(), fine.ravel())[1:].argmax()
    rows, columns = ndimage.find_objects(islands)[heaviest]
    return np.array([columns.start, rows.start, columns.stop, rows.stop]) / _FINE


def _directions(patches: np.ndarray) -> np.ndarray:
    """Each patch's features, scaled to length 1."""
    patches = patches.astype(np.float32)
    patches /= np.sqrt(np.einsum("...d,...d->...", patches, patches))[..., None] + 1e-12
    return patches


def _checked(patches: Any) -> np.ndarray:
    patches = np.asarray(patches)
    if patches.ndim != 4 or not patches.size:
        raise InputError(f"Patch features need the shape (n, rows, columns, D), but have {patches.shape}.")
    return patches
