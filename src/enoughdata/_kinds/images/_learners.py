"""The two ways of learning from images: from their pixels, or from a frozen encoder's features."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from enoughdata._inputs._own_models import PrefixedModel
from enoughdata._kinds.images._features import encoded, for_each_image, thumbnails
from enoughdata._kinds.images._image_set import ImageSet, View
from enoughdata._kinds.images._linear import linear_steps
from enoughdata._kinds.images._windows import CropPixels, PoolWindow, patches_of
from enoughdata._running._runner import Arrays, Runner
from enoughdata.curves._models import is_factory
from enoughdata.curves.tasks import Task
from enoughdata.networks._pretrained_images import ImageEncoder

HELD_VALUES = 2**26  # The most pixel values that are kept in memory.
CROP_STUDY = 1000  # The most images on which windows are learned.
_ENCODED_TOGETHER, _DECODED_TOGETHER = 24, 250


@dataclass(frozen=True, eq=False)
class Learner(ABC):
    """By default the curve uses ``most`` images, and each other view of them is tried on ``most_tried``."""

    view: View
    description: str
    most: int
    most_tried: int

    @abstractmethod
    def look(self, images: ImageSet, rows: np.ndarray, view: View, runner: Runner, label: str) -> Arrays:
        """The model's ``inputs`` and the ``seconds`` they took, for as many of the first rows as time allows."""

    def first_look(self, images: ImageSet, rows: np.ndarray, runner: Runner) -> Arrays:
        """`look` in the learner's own view. It adds ``to_crop``: what windows are learned from."""
        seen = self.look(images, rows, self.view, runner, "Reading the images")
        return seen and seen | {"to_crop": seen["inputs"]}

    @abstractmethod
    def model(self, task: type[Task]) -> Any:
        """The model for ``inputs``."""

    @abstractmethod
    def cropper(self, task: type[Task]) -> CropPixels | PoolWindow:
        """The step that learns where to look, and turns ``to_crop`` into ``inputs``."""

    def cropping_model(self, task: type[Task]) -> Any:
        """The model for ``to_crop``."""
        return _behind(self.cropper(task), self.model(task))

    def for_focus(self, to_crop: Any) -> Any:
        """``to_crop`` as a `Focus` takes it."""
        return to_crop


@dataclass(frozen=True, eq=False)
class FromPixels(Learner):
    """``keeps_shape`` says that the model may take only one size, so a crop must be enlarged again."""

    make: Callable[[type[Task]], Any]
    keeps_shape: bool = False

    def look(self, images: ImageSet, rows: np.ndarray, view: View, runner: Runner, label: str) -> Arrays:
        seen, held = images.seen(rows, view), images.images
        if len(rows) * view.values > HELD_VALUES:
            return {"inputs": seen, "seconds": np.zeros(len(rows))}
        shape = (view.height, view.width, *[3] * (not view.grey))
        if isinstance(held, np.ndarray) and held.shape[1:] == shape and view == self.view:
            return {"inputs": held[rows], "seconds": np.zeros(len(rows))}
        return for_each_image(
            seen,
            thumbnails,
            [version("pillow")],
            runner,
            together=_DECODED_TOGETHER,
            label=label,
        )

    def model(self, task: type[Task]) -> Any:
        return self.make(task)

    def cropper(self, task: type[Task]) -> CropPixels:
        return CropPixels(task.family, self.keeps_shape)


def _behind(crop: CropPixels | PoolWindow, model: Any) -> Any:
    if is_factory(model):
        return lambda: _behind(crop, model())
    return PrefixedModel([("crop", crop), ("model", model)])


@dataclass(frozen=True, eq=False)
class FromEncoder(Learner):
    """The encoder is frozen, so no label reaches it, and each image is encoded once for all fits."""

    encoder: ImageEncoder

    def look(
        self,
        images: ImageSet,
        rows: np.ndarray,
        view: View,
        runner: Runner,
        label: str,
        keep_tokens: bool = False,
    ) -> Arrays:
        return for_each_image(
            images.seen(rows, view),
            partial(encoded, self.encoder, keep_tokens),
            [*map(version, ("pillow", "torch", "transformers")), self.encoder.key, keep_tokens],
            runner,
            together=_ENCODED_TOGETHER,
            device=self.encoder.device,
            label=label,
        )

    def first_look(self, images: ImageSet, rows: np.ndarray, runner: Runner) -> Arrays:
        label = "Encoding the images"
        first = self.look(images, rows[:CROP_STUDY], self.view, runner, label, keep_tokens=True)
        if not first:
            return {}
        to_crop, rest = first.pop("tokens"), {}
        if len(to_crop) == CROP_STUDY < len(rows) and runner.deadline.allows():
            rest = self.look(images, rows[CROP_STUDY:], self.view, runner, "Encoding the rest")
        return (
            first | {name: np.concatenate([first[name], rest[name]]) for name in rest} | {"to_crop": to_crop}
        )

    def model(self, task: type[Task]) -> Any:
        return Pipeline(linear_steps(task))

    def cropper(self, task: type[Task]) -> PoolWindow:
        return PoolWindow(task.family)

    def for_focus(self, to_crop: Any) -> Any:
        return patches_of(to_crop)
