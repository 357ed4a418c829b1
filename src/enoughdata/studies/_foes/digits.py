"""What the studies on MNIST share: drawing digits and scenes, and the CNN's first layer."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from enoughdata import networks
from enoughdata._arrays import take
from enoughdata._errors import InputError
from enoughdata._notes import Note
from enoughdata.data import load_mnist, read_images
from enoughdata.data._images import Digits
from enoughdata.data._sources import SCENES, Folder
from enoughdata.dimensions import add_background, upscale
from enoughdata.dimensions._pixels import middle_square
from enoughdata.networks import Protocol
from enoughdata.studies._declaration import Loaded, Settings
from enoughdata.studies._sweeps import Inspection, Parts, draw_balanced, shortened

DIGIT = 28
MNIST_CREDIT = "MNIST is by Yann LeCun, Corinna Cortes and Christopher Burges."
SCENES_CREDIT = f"{MNIST_CREDIT} The scenes belong to those who made the collection that was given."
# Scenes are decoded beforehand if that takes no more memory than this.
_HELD_SCENE_BYTES = 2**28


@dataclass(frozen=True, kw_only=True)
class NetworkSettings(Settings):
    """With ``epochs_suit_size``, a size k times that one trains for 1/√k times the epochs."""

    training: Protocol
    network_width: float = 1.0
    epochs_suit_size: int | None = None
    bfloat16: bool = False

    def learner(self, build: Callable[..., Any]) -> Any:
        build = partial(build, width=self.network_width)
        if self.bfloat16:
            from enoughdata.networks._images import in_bfloat16

            build = partial(in_bfloat16, build)
        return networks.TorchLearner(build, self.training)

    def cnn(self, layer: tuple[int, int], *, global_pool: bool = False) -> Any:
        """The network of Table 2, with the given first filter and pool."""
        return self.learner(
            partial(
                networks.three_conv_cnn, first_filter=layer[0], first_pool=layer[1], global_pool=global_pool
            )
        )

    def sweep(self, variants: Mapping[Any, Any], y: Parts, **options: Any) -> Inspection:
        return Inspection(variants, y, self.sizes, epochs_suit_size=self.epochs_suit_size, **options)


# Adam learns in a few hundred steps what takes the paper's plain SGD thousands, and a search of its rate.
QUICK_CNN: dict[str, Any] = {
    "training": shortened(Protocol(learning_rate=0.002, batch_size=20, glorot=True), 15),
    "epochs_suit_size": 20,
    "network_width": 0.5,
    "bfloat16": True,
}
# A scene takes longer to see past than a border does.
QUICK_CNN_LONGER = shortened(QUICK_CNN["training"], 20)
SMOKE_CNN: dict[str, Any] = {
    "repeats": 2,
    "sizes": (1, 2),
    "test_examples": 20,
    "training": shortened(QUICK_CNN["training"], 1),
    "epochs_suit_size": 1,
    "network_width": 0.125,
}


class Natural(NamedTuple):
    digits: Digits
    scenes: Any


def first_layer(edge: int) -> tuple[int, int]:
    """The filter and pool that suit a digit of this edge, ``3r`` and ``2r``. Table 1 calls them FP edge."""
    return round(3 * edge / DIGIT), round(2 * edge / DIGIT)


def area_name(sizes: tuple[int, ...]) -> str:
    """What the log AUTC over these sizes is. Over one, it is that size's accuracy."""
    if len(sizes) == 1:
        return f"Accuracy at {sizes[0]} a class"
    return f"Log AUTC, {sizes[0]} to {sizes[-1]} a class"


def cut_short(training: Protocol, preset: str) -> list[Note]:
    """A caution for a scale that trains for less time than the paper does."""
    if training.max_epochs >= Protocol.preset(preset).max_epochs:
        return []
    text = (
        "Training is shorter than the paper allows. A network that is slow to learn then "
        "looks like one that needs more data."
    )
    return [Note.warning("short_training", text)]


def draw_digits(digits: Digits, settings: Settings, seed: int) -> tuple[Parts, Parts]:
    """One repeat's images and labels. Test digits come from the official test set, and no others do."""
    images, y = (np.concatenate(both) for both in zip(digits.train, digits.test, strict=True))
    is_test = np.arange(len(y)) >= len(digits.train[1])
    counts = max(settings.sizes), settings.validation_examples, settings.test_examples
    rows = draw_balanced(y, *counts, seed, is_test)
    return rows.of(images), rows.of(y)


def load_natural(settings: Any, folder: Folder) -> Loaded:
    digits = load_mnist(folder)
    place = SCENES.locate(folder)
    scenes: Any = read_images(place)
    if len(scenes) < 2:
        raise InputError(f"Training and test digits need different scenes, and {place} has one. Add more.")
    if 4 * len(scenes) * settings.image_edge**2 <= _HELD_SCENE_BYTES:
        scenes = np.array([middle_square(scene, settings.image_edge, grey=True) for scene in scenes])
    text = f"The backgrounds are the {len(scenes):,} scenes that were given; the paper drew on Places."
    note = Note.info("own_scenes", text)
    return Loaded(Natural(digits, scenes), [note, *cut_short(settings.training, "natural-mnist")])


def in_scenes(images: Parts, scenes: Any, digit_edge: int, image_edge: int, seed: int) -> Parts:
    """Natural MNIST. A digit has the same scene at every size, and a quarter of the scenes are for tests."""
    order = np.random.default_rng(seed).permutation(len(scenes))
    unseen, seen = (take(scenes, rows) for rows in np.split(order, [max(1, len(scenes) // 4)]))
    parts = []
    for part, (digits, behind) in enumerate(zip(images, (seen, seen, unseen), strict=True)):
        if len(digits):
            large = upscale(digits, digit_edge)
            digits = add_background(large, behind, size=image_edge, random_state=3 * seed + part)
        parts.append(digits)
    return Parts(*parts)
