"""The models for images: on their pixels or on an encoder's features, whole or cropped."""

import inspect
import sys
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from importlib.util import find_spec
from math import isqrt, sqrt
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer

from enoughdata import networks
from enoughdata._curves.models import fresh_model, is_factory, is_module, seeded_globals
from enoughdata._curves.tasks._task import Task
from enoughdata._data.options import (
    AuditOptions,
    PrefixedModel,
    name_of,
    names_encoder,
    on_device,
    resolve_model,
)
from enoughdata._errors import option
from enoughdata._images.crop.patches import learn_from_patches, pool_windows
from enoughdata._images.crop.transformers import AutoCrop
from enoughdata._images.image_set import ImageSet, View, encoded, for_each_image, joined, stacked
from enoughdata._io.images.pixels import resized, unit_pixels
from enoughdata._notes import Note
from enoughdata._running.runner import Arrays, Runner
from enoughdata.networks._encoders import ImageEncoder
from enoughdata.networks._pretrained import installed_folder

DESCRIPTIONS = {
    "linear": "A linear model",
    "mlp": "A neural network with one hidden layer",
    "cnn": "A network of three convolutional layers",
}
_NAMES = ("auto", "encoder", *DESCRIPTIONS)
# Each default encoder, with the side at which it sees an image. benchmarks/images.py compares them.
_FOR_PHOTOS = ("facebook/dinov2-small", 168)
_FOR_SMALL_IMAGES = ("microsoft/resnet-50", 112)
_SMALL = 64  # The longer side of a small image.
# Of the longer side at which a model of pixels sees an image by default.
_LARGEST_SIDE = 128
_SMALLEST_SIDE = 32

CROP_STUDY = 1000  # The most images on which windows are learned.
HELD_VALUES = 2**26  # The most pixel values that are kept in memory.
# How many images the curve uses by default, and how many of those are tried in other views.
_MOST_ENCODED = 5000
_MOST_CONVOLVED = 10_000
_ENCODED_AGAIN = 240
_ENCODED_AGAIN_AT_FIRST = 48
_RESIZED_AGAIN = 1000
# How many images make one call of a worker.
_ENCODED_TOGETHER = 24
_DECODED_TOGETHER = 250

# For rows of mean squared length 1, which makes one penalty suit pixels and features alike.
_INVERSE_PENALTY = 10.0
_RIDGE_PENALTIES = np.geomspace(1e-3, 1e3, 13)
_MOST_ROTATED_ROWS = 2000

_NO_EXTRA = (
    "The model learns from raw pixels, which suits small, aligned images and does poorly on photos. For a "
    "pretrained encoder: pip install 'enoughdata[pretrained]'."
)


@dataclass(frozen=True, eq=False)
class Learner(ABC):
    """A way to learn from images: how they become inputs, the model, and the step that crops them.

    By default the curve uses ``most`` images, and each other view of them is tried on ``most_tried``. Where a look is
    slow, ``first_tried`` are fewer, and may be enough.
    """

    view: View
    description: str
    most: int
    most_tried: int
    first_tried: ClassVar[int] = _RESIZED_AGAIN

    @abstractmethod
    def look(self, images: ImageSet, rows: np.ndarray, view: View, runner: Runner, label: str) -> Arrays:
        """The model's ``inputs`` and the ``seconds`` they took, for as many of the first rows as time allows."""

    def first_look(self, images: ImageSet, rows: np.ndarray, runner: Runner) -> Arrays:
        """`look` in the learner's own view. It adds ``to_crop``: what windows are learned from."""
        seen = self.look(images, rows, self.view, runner, "Reading the images")
        if seen:
            seen["to_crop"] = seen["inputs"]
        return seen

    @abstractmethod
    def model(self, task: type[Task]) -> Any:
        """The model for ``inputs``."""

    @abstractmethod
    def cropper(self, task: type[Task]) -> "CropPixels | PoolWindow":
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
        seen = images.seen(rows, view)
        if len(rows) * view.values > HELD_VALUES:  # Each fit then decodes its own.
            return {"inputs": seen, "seconds": np.zeros(len(rows))}
        held = images.images
        if isinstance(held, np.ndarray) and held.shape[1:] == view.shape and view == self.view:
            return {"inputs": held[rows], "seconds": np.zeros(len(rows))}
        return for_each_image(
            seen, stacked, [version("pillow")], runner, together=_DECODED_TOGETHER, label=label
        )

    def model(self, task: type[Task]) -> Any:
        return self.make(task)

    def cropper(self, task: type[Task]) -> "CropPixels":
        return CropPixels(task.family, self.keeps_shape)


def _behind(crop: "CropPixels | PoolWindow", model: Any) -> Any:
    if is_factory(model):
        return lambda: _behind(crop, model())
    return PrefixedModel([("crop", crop), ("model", model)])


@dataclass(frozen=True, eq=False)
class FromEncoder(Learner):
    """The encoder is frozen, so no label reaches it, and each image is encoded once for all fits."""

    encoder: ImageEncoder
    first_tried: ClassVar[int] = _ENCODED_AGAIN_AT_FIRST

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
        to_crop = first.pop("tokens")
        if len(to_crop) == CROP_STUDY < len(rows) and runner.has_time_for(0):
            rest = self.look(images, rows[CROP_STUDY:], self.view, runner, "Encoding the rest")
            first |= {name: np.concatenate([first[name], rest[name]]) for name in rest}
        return first | {"to_crop": to_crop}

    def model(self, task: type[Task]) -> Any:
        return Pipeline(linear_steps(task))

    def cropper(self, task: type[Task]) -> "PoolWindow":
        return PoolWindow(task.family)

    def for_focus(self, to_crop: Any) -> Any:
        return patches_of(to_crop)


def choose_learner(options: AuditOptions, images: ImageSet, notes: list[Note]) -> tuple[Learner, Any]:
    """The learner that ``options`` asks for, and an unfitted example of the user's own model, if it is one."""
    model = options.model
    size = options.image_size
    device = options.device
    if isinstance(model, str) and model.strip().lower() not in _NAMES and names_encoder(model):
        return _from_encoder(model, images, size, device), None
    model = resolve_model(model, _NAMES)
    if not isinstance(model, str):
        return _own(model, _view(images, size, own=True), device)
    if model == "auto":
        model = _default(images, notes)
    if model == "encoder":
        return _from_encoder(None, images, size, device), None
    view = _view(images, size, own=False)
    most = HELD_VALUES // view.values
    if model == "cnn":
        most = min(most, _MOST_CONVOLVED)
    description = f"{DESCRIPTIONS[model]} on {_pixels(view)} ({model})"
    return FromPixels(view, description, most, _RESIZED_AGAIN, partial(_named, model, device or "auto")), None


def _default(images: ImageSet, notes: list[Note]) -> str:
    """An encoder, but for small grey images such as digits."""
    if images.sizes.max() <= _SMALLEST_SIDE and images.is_grey():
        return "mlp" if find_spec("torch") else "linear"
    if find_spec("torch") and find_spec("transformers"):
        return "encoder"
    notes.append(Note.info("no_encoder_installed", _NO_EXTRA))
    return "linear"


def installed_encoder(images: ImageSet, device: str | None) -> Learner | None:
    """The default encoder for these images, if it needs no download."""
    folder = installed_folder(_usual_encoder(images)[0])
    if not folder:
        return None
    return _from_encoder(str(folder), images, None, device)


def _usual_encoder(images: ImageSet) -> tuple[str, int]:
    if np.median(images.sizes.max(axis=1)) <= _SMALL:
        return _FOR_SMALL_IMAGES
    return _FOR_PHOTOS


def _from_encoder(name: str | None, images: ImageSet, size: int | None, device: str | None) -> Learner:
    usual = _usual_encoder(images)
    is_default = name is None and usual is _FOR_PHOTOS  # No other was checked in bfloat16.
    name = name or usual[0]
    size = size or usual[1]
    offline = f"Or use {option('model', 'linear')}, which learns from the pixels and needs no download."
    encoder = ImageEncoder(name, size, device or "auto", offline, bfloat16=is_default)
    encoder.key  # noqa: B018 (It fetches the model, so that one that cannot be had is refused at once.)
    description = (
        f"A linear model on the features of {name}, which stays frozen and sees {size} × {size} pixels"
    )
    return FromEncoder(View(size, size, grey=False), description, _MOST_ENCODED, _ENCODED_AGAIN, encoder)


def _view(images: ImageSet, size: int | None, own: bool) -> View:
    """The median shape, shrunk until all images fit in memory. The user's model gets one shared size as it is."""
    width, height = np.median(images.sizes, axis=0)
    grey = images.is_grey()
    side = max(width, height)
    if size is None and own and (images.sizes == images.sizes[0]).all():
        size = side
    elif size is None:
        channels = 1 if grey else 3
        fits = side * sqrt(HELD_VALUES / (len(images) * width * height * channels))
        size = min(side, _LARGEST_SIDE, max(fits // 8 * 8, _SMALLEST_SIDE))
    return View(max(round(height * size / side), 1), max(round(width * size / side), 1), grey)


def _pixels(view: View) -> str:
    return f"{view.width} × {view.height} {'grey' if view.grey else 'colour'} pixels"


def _named(name: str, device: str, task: type[Task]) -> Any:
    if name == "linear":
        return Pipeline(linear_steps(task))
    if name == "cnn":
        return networks.TorchLearner(networks.three_conv_cnn, task=task.family, device=device)
    options: dict[str, Any] = {
        "optimizer": "adam",
        "learning_rate": 3e-3,
        "batch_size": 128,
        "device": device,
    }
    network = task.estimator("mlp", networks.MLPClassifier(**options), networks.MLPRegressor(**options))
    return Pipeline([("centre", Centred()), ("model", network)])


def _own(model: Any, view: View, device: str | None) -> tuple[Learner, Any]:
    """An estimator gets floats from 0 to 1, flat if it is scikit-learn's own. A module gets channels first."""
    example = None
    if module := _module_builder(model):
        name, builder = module
        name += ", trained by Adam with early stopping"
        make = partial(_torch_learner, builder, device or "auto")
    else:
        example = fresh_model(model, 0)
        name = name_of(example)
        make = partial(_given_floats, on_device(model, device))
    description = f"{name}, on {_pixels(view)}"
    return FromPixels(view, description, sys.maxsize, _RESIZED_AGAIN, make, keeps_shape=True), example


def _given_floats(model: Any, task: type[Task]) -> Any:
    if is_factory(model):
        return lambda: _given_floats(model(), task)
    first = model
    while isinstance(first, Pipeline):
        first = first[0]
    home = type(first).__module__
    if home.startswith("enoughdata.networks"):  # These scale pixels themselves, and stream them.
        return model
    takes_tables = home.startswith(("sklearn.", "xgboost.", "lightgbm.", "catboost."))
    flat = takes_tables and not isinstance(first, FunctionTransformer)
    scale = FunctionTransformer(_as_floats, kw_args={"flat": flat}).set_output(transform="default")
    return PrefixedModel([("scale", scale), ("model", model)])


def _as_floats(images: Any, flat: bool) -> np.ndarray:
    floats = np.asarray(images) / np.float32(255)
    if flat:
        return floats.reshape(len(floats), -1)
    return floats


def _module_builder(model: Any) -> tuple[str, Callable[..., Any]] | None:
    """A name and a function that builds a PyTorch module, if ``model`` is one or builds one; otherwise None."""
    if _is_module(model):
        return type(model).__name__, partial(_copied, model)
    if not is_factory(model):
        return None
    with suppress(Exception), seeded_globals(0):  # The builder fails again where its failure is explained.
        if _needs_arguments(model) or _is_module(model()):
            return getattr(model, "__name__", "A module"), model
    return None


def _is_module(model: Any) -> bool:
    return is_module(model) and not hasattr(model, "fit")


def _needs_arguments(builder: Any) -> bool:
    parameters = inspect.signature(builder).parameters.values()
    required = [one for one in parameters if one.default is one.empty and "VAR" not in one.kind.name]
    return bool(required) and not hasattr(builder, "fit")


def _copied(module: Any, input_shape: tuple[int, ...], n_outputs: int) -> Any:
    return deepcopy(module)


def _torch_learner(builder: Any, device: str, task: type[Task]) -> Any:
    return networks.TorchLearner(partial(_channels_first, builder), task=task.family, device=device)


def _channels_first(builder: Any, input_shape: tuple[int, ...], n_outputs: int) -> Any:
    """The module, fed batches of shape (n, channels, height, width), as PyTorch's layers expect."""
    from torch import nn

    from enoughdata.networks._learner import call_builder

    height, width, channels = (*input_shape, 1)[:3]
    network = nn.Sequential(call_builder(builder, (channels, height, width), n_outputs))
    network.register_forward_pre_hook(_permuted)
    return network


def _permuted(_: Any, given: tuple[Any, ...]) -> Any:
    (batch,) = given
    if batch.ndim == 3:
        return batch[:, None]
    return batch.permute(0, 3, 1, 2).contiguous()


class Centred(TransformerMixin, BaseEstimator):
    """Flattens each example, takes the mean off, and scales all values alike to rows of mean squared length 1.

    With ``rotate``, rows far longer than they are many are given as coordinates in their own span. A linear
    model with a ridge penalty finds the same answer there, sooner.
    """

    def __init__(self, rotate: bool = False) -> None:
        self.rotate = rotate

    def fit(self, X: Any, y: Any = None) -> Self:
        self.fit_transform(X)
        return self

    def fit_transform(self, X: Any, y: Any = None, **_: Any) -> np.ndarray:
        rows = _flat(X)
        self.mean_ = rows.mean(axis=0, dtype=np.float64).astype(np.float32)
        rows -= self.mean_
        self.length_ = np.sqrt(np.einsum("ij,ij->i", rows, rows).mean()) or np.float32(1)
        rows /= self.length_
        self.span_ = None
        if not (self.rotate and len(rows) <= min(_MOST_ROTATED_ROWS, rows.shape[1] / 4) and rows.any()):
            return rows
        values, vectors = np.linalg.eigh((rows @ rows.T).astype(float))
        kept = values > 1e-6 * values[-1]
        self.span_ = rows, vectors[:, kept] / np.sqrt(values[kept])
        return vectors[:, kept] * np.sqrt(values[kept])

    def transform(self, X: Any) -> np.ndarray:
        rows = _flat(X)
        rows -= self.mean_
        rows /= self.length_
        if self.span_ is None:
            return rows
        training_rows, coordinates = self.span_
        return (rows @ training_rows.T) @ coordinates


def _flat(X: Any) -> np.ndarray:
    return np.array(X, np.float32).reshape(len(X), -1)


class _Logistic(LogisticRegression):
    """Stops at ``max_iter`` without a word: on pixels the last steps change no prediction worth the time."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            return super().fit(X, y, sample_weight)


def linear_steps(task: type[Task]) -> list[tuple[str, Any]]:
    """The last steps of a pipeline: logistic regression, or ridge regression."""
    model = task.estimator("linear", _Logistic(C=_INVERSE_PENALTY), RidgeCV(_RIDGE_PENALTIES))
    return [("centre", Centred(rotate=True)), ("model", model)]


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
        self.focus_ = learn_from_patches(patches_of(X), y, self.task, self.random_state, groups)
        self.covered_ = float(areas(self.focus_.windows(patches_of(X[:100]))).mean())
        return self

    def transform(self, X: np.ndarray) -> np.ndarray:
        patches = patches_of(X)
        inputs = joined(X[:, 0], pool_windows(patches, self.focus_.windows(patches)))
        inputs[:, : X.shape[2]] *= self.covered_
        return inputs


def patches_of(tokens: np.ndarray) -> np.ndarray:
    """The square grid of patches that follows each image's summary."""
    side = isqrt(tokens.shape[1] - 1)
    return tokens[:, 1:].reshape(len(tokens), side, side, -1)


def areas(windows: np.ndarray) -> np.ndarray:
    """The area of each window, given as left, top, right and bottom."""
    return np.prod(np.maximum(windows[:, 2:] - windows[:, :2], 0), axis=1)


def overlap(windows: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """Each pair's intersection over union."""
    corners = np.maximum(windows[:, :2], boxes[:, :2]), np.minimum(windows[:, 2:], boxes[:, 2:])
    shared = areas(np.hstack(corners))
    return shared / (areas(windows) + areas(boxes) - shared)
