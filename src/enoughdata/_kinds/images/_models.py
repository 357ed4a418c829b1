"""The models for images, and the size at which each sees them."""

import sys
from functools import partial
from importlib.util import find_spec
from math import sqrt
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer

from enoughdata import networks
from enoughdata._errors import option
from enoughdata._inputs._options import AuditOptions
from enoughdata._inputs._own_models import PrefixedModel, name_of, names_encoder, on_device, resolve_model
from enoughdata._kinds.images._image_set import ImageSet, View
from enoughdata._kinds.images._learners import HELD_VALUES, FromEncoder, FromPixels, Learner
from enoughdata._kinds.images._linear import Centred, linear_steps
from enoughdata._kinds.images._modules import as_learner
from enoughdata.curves._models import fresh_model, is_factory
from enoughdata.curves.tasks import Task
from enoughdata.networks._pretrained import installed_folder
from enoughdata.networks._pretrained_images import ImageEncoder

# Each default encoder, with the side at which it sees an image. benchmarks/image_models.py compares them.
_FOR_PHOTOS, _FOR_SMALL_IMAGES = ("facebook/dinov2-small", 168), ("microsoft/resnet-50", 112)
_SMALL = 64
DESCRIPTIONS = {
    "linear": "A linear model",
    "mlp": "A neural network with one hidden layer",
    "cnn": "A network of three convolutional layers",
}
NAMES = ("auto", "encoder", *DESCRIPTIONS)
_LARGEST_SIDE, _SMALLEST_SIDE = 128, 32
# How many images the curve uses by default, and how many of those are tried in other views.
_MOST_ENCODED, _MOST_CONVOLVED = 5000, 10_000
_ENCODED_AGAIN, _RESIZED_AGAIN = 240, 1000
_NO_EXTRA = (
    "The model learns from raw pixels, which suits small, aligned images and does poorly on photos. For a "
    "pretrained encoder: pip install 'enoughdata[pretrained]'."
)


def choose_learner(options: AuditOptions, images: ImageSet, notes: list[str]) -> tuple[Learner, Any]:
    """The learner that ``options`` asks for, and an unfitted example of the user's own model, if it is one."""
    model, size, device = options.model, options.image_size, options.device
    if isinstance(model, str) and model.strip().lower() not in NAMES and names_encoder(model):
        return _from_encoder(model, images, size, device), None
    model = resolve_model(model, NAMES)
    if not isinstance(model, str):
        return _own(model, _view(images, size, own=True), device)
    if model == "auto":
        model = _default(images, notes)
    if model == "encoder":
        return _from_encoder(None, images, size, device), None
    view = _view(images, size, own=False)
    most = min(HELD_VALUES // view.values, _MOST_CONVOLVED if model == "cnn" else sys.maxsize)
    description = f"{DESCRIPTIONS[model]} on {_pixels(view)} ({model})"
    return FromPixels(view, description, most, _RESIZED_AGAIN, partial(_named, model, device)), None


def _default(images: ImageSet, notes: list[str]) -> str:
    """An encoder, but for small grey images such as digits."""
    if images.sizes.max() <= _SMALLEST_SIDE and images.is_grey():
        return "mlp" if find_spec("torch") else "linear"
    if find_spec("torch") and find_spec("transformers"):
        return "encoder"
    notes.append(_NO_EXTRA)
    return "linear"


def installed_encoder(images: ImageSet, device: str | None) -> Learner | None:
    """The default encoder for these images, if it needs no download."""
    folder = installed_folder(_usual_encoder(images)[0])
    return _from_encoder(str(folder), images, None, device) if folder else None


def _usual_encoder(images: ImageSet) -> tuple[str, int]:
    return _FOR_SMALL_IMAGES if np.median(images.sizes.max(axis=1)) <= _SMALL else _FOR_PHOTOS


def _from_encoder(name: str | None, images: ImageSet, size: int | None, device: str | None) -> Learner:
    usual = _usual_encoder(images)
    is_default = name is None and usual is _FOR_PHOTOS  # No other was checked in bfloat16.
    name, size = name or usual[0], size or usual[1]
    offline = f"Or use {option('model', 'linear')}, which learns from the pixels and needs no download."
    encoder = ImageEncoder(name, size, device or "auto", offline, bfloat16=is_default)
    encoder.key  # noqa: B018 (It fetches the model, so that one that cannot be had is refused at once.)
    description = (
        f"A linear model on the features of {name}, which stays frozen and sees {size} × {size} pixels"
    )
    return FromEncoder(View(size, size, grey=False), description, _MOST_ENCODED, _ENCODED_AGAIN, encoder)


def _view(images: ImageSet, size: int | None, own: bool) -> View:
    """The median shape, shrunk until all images fit in memory. The user's model gets one shared size as it is."""
    (width, height), grey = np.median(images.sizes, axis=0), images.is_grey()
    side = max(width, height)
    if size is None and own and (images.sizes == images.sizes[0]).all():
        size = side
    elif size is None:
        fits = side * sqrt(HELD_VALUES / (len(images) * width * height * (1 if grey else 3)))
        size = min(side, _LARGEST_SIDE, max(fits // 8 * 8, _SMALLEST_SIDE))
    return View(max(round(height * size / side), 1), max(round(width * size / side), 1), grey)


def _pixels(view: View) -> str:
    return f"{view.width} × {view.height} {'grey' if view.grey else 'colour'} pixels"


def _named(name: str, device: str | None, task: type[Task]) -> Any:
    if name == "linear":
        return Pipeline(linear_steps(task))
    if name == "cnn":
        return networks.TorchLearner(networks.three_conv_cnn, task=task.family, device=device or "auto")
    options: dict[str, Any] = {
        "optimizer": "adam",
        "learning_rate": 3e-3,
        "batch_size": 128,
        "device": device or "auto",
    }
    network = task.estimator("mlp", networks.MLPClassifier(**options), networks.MLPRegressor(**options))
    return Pipeline([("centre", Centred()), ("model", network)])


def _own(model: Any, view: View, device: str | None) -> tuple[Learner, Any]:
    """An estimator gets floats from 0 to 1, flat if it is scikit-learn's own. A module gets channels first."""
    if module := as_learner(model, device):
        return _from_own(f"{module[0]}, trained by Adam with early stopping", view, module[1]), None
    example = fresh_model(model, 0)
    return _from_own(name_of(example), view, partial(_given_floats, on_device(model, device))), example


def _from_own(name: str, view: View, make: Any) -> Learner:
    return FromPixels(
        view, f"{name}, on {_pixels(view)}", sys.maxsize, _RESIZED_AGAIN, make, keeps_shape=True
    )


def _given_floats(model: Any, task: type[Task]) -> Any:
    if is_factory(model):
        return lambda: _given_floats(model(), task)
    first = model
    while isinstance(first, Pipeline):
        first = first[0]
    home = type(first).__module__
    if home.startswith("enoughdata.networks"):  # These scale pixels themselves, and stream them.
        return model
    flat = home.startswith(("sklearn.", "xgboost.", "lightgbm.", "catboost.")) and not isinstance(
        first, FunctionTransformer
    )
    return PrefixedModel(
        [
            (
                "scale",
                FunctionTransformer(_as_floats, kw_args={"flat": flat}).set_output(transform="default"),
            ),
            ("model", model),
        ]
    )


def _as_floats(images: Any, flat: bool) -> np.ndarray:
    floats = np.asarray(images) / np.float32(255)
    return floats.reshape(len(floats), -1) if flat else floats
