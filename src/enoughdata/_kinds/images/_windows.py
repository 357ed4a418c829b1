"""The first step of a cropping model: learning where to look, from one fit's own training images."""

from math import isqrt
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin

from enoughdata._kinds.images._features import joined
from enoughdata._kinds.images.crop import AutoCrop, PatchCrop
from enoughdata._pixels import resized, unit_pixels


class CropPixels(TransformerMixin, BaseEstimator):
    """`AutoCrop`, which with ``keeps_shape`` enlarges each window to the size of the whole image."""

    def __init__(self, task: str, keeps_shape: bool, random_state: int = 0) -> None:
        self.task = task
        self.keeps_shape = keeps_shape
        self.random_state = random_state

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        self.crop_ = AutoCrop(self.random_state, task=self.task).fit(X, y, groups)
        self.focus_ = self.crop_.focus_
        return self

    def transform(self, X: Any) -> Any:
        if self.focus_.decision == "whole":
            return X
        windows = self.crop_.transform(X)
        if not self.keeps_shape:
            return windows
        shape = X[0].shape[:2]
        return np.stack(
            [np.round(255 * resized(unit_pixels(one), *shape)).astype(np.uint8) for one in windows]
        )


class PoolWindow(TransformerMixin, BaseEstimator):
    """From an encoder's tokens to the linear model's inputs, with only the window's patches in the mean.

    Encoding each fit's own crops would take as long as the audit, for each fit. The encoder's summary is of the
    whole image, so it counts for as much as the window covers: a window that is whole changes nothing.
    """

    def __init__(self, task: str, random_state: int = 0) -> None:
        self.task = task
        self.random_state = random_state

    def fit(self, X: np.ndarray, y: Any, groups: Any = None) -> Self:
        self.crop_ = PatchCrop(self.random_state, task=self.task).fit(patches_of(X), y, groups)
        self.focus_ = self.crop_.focus_
        self.covered_ = float(areas(self.focus_.windows(patches_of(X[:100]))).mean())
        return self

    def transform(self, X: np.ndarray) -> np.ndarray:
        inputs = joined(X[:, 0], self.crop_.transform(patches_of(X)))
        inputs[:, : X.shape[2]] *= self.covered_
        return inputs


def patches_of(tokens: np.ndarray) -> np.ndarray:
    """The square grid of patches that follows each image's summary."""
    side = isqrt(tokens.shape[1] - 1)
    return tokens[:, 1:].reshape(len(tokens), side, side, -1)


def areas(windows: np.ndarray) -> np.ndarray:
    """Of rows of left, top, right and bottom."""
    return np.prod(np.maximum(windows[:, 2:] - windows[:, :2], 0), axis=1)


def overlap(windows: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """Each pair's intersection over union."""
    corners = np.maximum(windows[:, :2], boxes[:, :2]), np.minimum(windows[:, 2:], boxes[:, 2:])
    shared = areas(np.hstack(corners))
    return shared / (areas(windows) + areas(boxes) - shared)
