"""The seven pairs of a data set and a network that the paper's experiments share."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from enoughdata import networks
from enoughdata._bottleneck._sets import Examples
from enoughdata._pixels import resized
from enoughdata._rows import is_lazy, take
from enoughdata._running._runner import Runner
from enoughdata.curves._splits import Structure, draw_repeats
from enoughdata.data import load_cifar, load_driving, load_imagenet, load_mnist
from enoughdata.data._sources import Folder
from enoughdata.dimensions._add_pixels import MadeImages
from enoughdata.networks import Protocol
from enoughdata.studies._complexity.published import PUBLISHED, Published
from enoughdata.studies._declaration import Loaded, Measured, Row, Scale
from enoughdata.studies._verdicts import Evidence, untested

CREDIT = (
    "MNIST is by Yann LeCun, Corinna Cortes and Christopher Burges. CIFAR is by Alex Krizhevsky, Vinod Nair and "
    "Geoffrey Hinton. ImageNet is by Jia Deng, Wei Dong, Richard Socher, Li-Jia Li, Kai Li and Li Fei-Fei, labelled "
    "by crowd workers, and Tiny ImageNet by Stanford's CS231n staff. The driving data is Udacity's, or was recorded "
    "in its simulator: that of the published results here by Cody Nicholson."
)
_BUILDERS = {
    "LeNet": "lenet",
    "ResNet-18": "resnet18",
    "VGG16": "vgg16",
    "ResNet-50": "resnet50",
    "CNN": "driving_cnn",
}
_MOST_DECODED_BYTES = 2**30


@dataclass(frozen=True, kw_only=True)
class NetworkScale(Scale):
    """A limit of None takes every example. A strided stem is ResNet's opening for ImageNet."""

    data_set: str
    network: str
    image_edge: int
    training: Protocol
    network_width: float = 1.0
    strided_stem: bool = False
    shifts_and_flips: bool = False
    limit_on_training_examples: int | None = None
    limit_on_test_examples: int | None = None

    @property
    def published(self) -> Published:
        return PUBLISHED[self.data_set, self.network]

    def learner(self, runner: Runner, seed: int) -> Any:
        """The untrained network, with its protocol."""
        make = partial(getattr(networks, _BUILDERS[self.network]), width=self.network_width)
        if self.network.startswith("ResNet"):
            make = partial(make, form="imagenet" if self.strided_stem else "cifar")
        if self.shifts_and_flips:
            from enoughdata.networks._augmenting import augmented

            make = partial(augmented, make)
        task = "classification" if self.published.classes else "regression"
        return networks.TorchLearner(
            make, self.training, task=task, device=runner.device or "auto", random_state=seed
        )

    def wrong(self, predicted: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Which predictions are errors: another class, or a steering angle that is off by more than the margin."""
        margin = self.training.margin
        return predicted != y if margin is None else np.abs(predicted.ravel() - y.ravel()) > margin


class Images(NamedTuple):
    """Training and test examples. Driving frames are in time order, and have 0 classes."""

    train: Examples
    test: Examples
    classes: int

    def order(self, seed: int) -> np.ndarray:
        """The training rows at random, such that every prefix keeps the classes' proportions."""
        structure = Structure(len(self.train.y), self.train.y if self.classes else None)
        return draw_repeats(structure, 1, seed, test_rows=0)[0].order


def rows_of(examples: Examples, rows: np.ndarray) -> Examples:
    """Some of the examples."""
    return Examples(take(examples.X, rows), examples.y[rows])


def load(scale: NetworkScale, folder: Folder) -> Loaded:
    """The row's examples, at its image size."""
    loaders: dict[str, Callable[[Folder], Any]] = {
        "MNIST": load_mnist,
        "CIFAR-10": load_cifar,
        "CIFAR-100": partial(load_cifar, classes=100),
        "ImageNet": load_imagenet,
        "Driving": load_driving,
    }
    data = loaders[scale.data_set](folder)
    train, test = Examples(*data.train), Examples(*data.test)
    classes = int(max(train.y.max(), test.y.max())) + 1 if scale.published.classes else 0
    kept = []
    for examples, limit in ((train, scale.limit_on_training_examples), (test, scale.limit_on_test_examples)):
        rows = Images(examples, examples, classes).order(0)[:limit]
        X, y = rows_of(examples, np.random.default_rng(0).permutation(rows) if classes else np.sort(rows))
        kept.append(Examples(_at_edge(X, scale.image_edge, squash=not classes), y))
    train, test = kept
    counted = f"{len(train.y):,} training and {len(test.y):,} test examples were used."
    return Loaded(Images(train, test, classes), [*getattr(data, "notes", ()), counted])


def _at_edge(images: Any, edge: int, *, squash: bool) -> Any:
    """Square images, in memory if they fit. Photos are cut to their central square; driving frames are squashed."""
    if not is_lazy(images) and images.shape[1:3] == (edge, edge):
        return images
    squares = MadeImages(images, _square, (edge, squash))
    return np.stack(list(squares)) if 3 * edge**2 * len(images) <= _MOST_DECODED_BYTES else squares


def _square(image: np.ndarray, _: int, edge: int, squash: bool) -> np.ndarray:
    if not squash:
        side = min(image.shape[:2])
        top, left = ((length - side) // 2 for length in image.shape[:2])
        image = image[top : top + side, left : left + side]
    return np.round(255 * resized(image, edge, edge)).astype(np.uint8)


def other_task(m: Measured) -> Evidence | None:
    """The paper's dimension is for its own classes, so stand-in images cannot test it."""
    here, there = int(m["classes"][0]), m.settings.published.classes
    return None if here == there else untested(f"these images have {here} classes, and the paper's {there:,}")


def shortened(protocol: Protocol, epochs: int) -> Protocol:
    """The protocol for a short training, whose rate is cut once, for the last fifth."""
    return protocol.replace(max_epochs=epochs, cut_epochs=[max(1, round(0.8 * epochs))])


def _paper(data_set: str, network: str, edge: int, preset: str, **more: Any) -> NetworkScale:
    training = Protocol.preset(preset)
    return NetworkScale(
        repeats=1, data_set=data_set, network=network, image_edge=edge, training=training, **more
    )


# For each row: its paper scale, and how its network is made to fit two cores.
_NARROW_RESNET: dict[str, Any] = {"network_width": 0.125, "strided_stem": True}
_ROWS: dict[str, tuple[NetworkScale, dict[str, Any]]] = {
    "mnist": (_paper("MNIST", "LeNet", 28, "mnist-lenet"), {}),
    "cifar10-resnet18": (
        _paper("CIFAR-10", "ResNet-18", 32, "cifar-resnet18", shifts_and_flips=True),
        _NARROW_RESNET,
    ),
    "cifar10-vgg16": (
        _paper("CIFAR-10", "VGG16", 32, "cifar-vgg16", shifts_and_flips=True),
        {"network_width": 0.125},
    ),
    "cifar100-resnet18": (
        _paper("CIFAR-100", "ResNet-18", 32, "cifar-resnet18", shifts_and_flips=True),
        _NARROW_RESNET | {"network_width": 0.25},
    ),
    "cifar100-vgg16": (
        _paper("CIFAR-100", "VGG16", 32, "cifar-vgg16", shifts_and_flips=True),
        {"network_width": 0.125},
    ),
    "imagenet": (
        _paper("ImageNet", "ResNet-50", 224, "imagenet-resnet50", shifts_and_flips=True, strided_stem=True),
        _NARROW_RESNET | {"image_edge": 32},
    ),
    "driving": (_paper("Driving", "CNN", 128, "driving"), {"network_width": 0.25, "image_edge": 64}),
}


def declare_rows(
    laptop: dict[str, tuple[int | None, int]], extend: Callable[[NetworkScale, str], Scale]
) -> Iterator[Row]:
    """Each row, from its laptop limit on training examples and epochs. ``extend`` adds a study's own settings."""
    for name, (paper, narrowed) in _ROWS.items():
        examples, epochs = laptop[name]
        training = paper.training
        if name != "mnist":  # A few hundred steps in all need smaller batches, and a rate that suits them.
            training = training.replace(
                batch_size=64, learning_rate=0.03 if paper.published.classes else 1e-3
            )
        reduced = replace(
            paper,
            **narrowed,
            training=shortened(training, epochs),
            shifts_and_flips=False,
            limit_on_training_examples=examples,
            limit_on_test_examples=None if name == "mnist" else 4000,
        )
        smoke = replace(
            reduced,
            network_width=0.25 if name == "mnist" else 1 / 32,
            image_edge=min(paper.image_edge, 32),
            training=shortened(training, 1),
            shifts_and_flips=paper.shifts_and_flips,
            limit_on_training_examples=128,
            limit_on_test_examples=40,
        )
        scales = {"paper": paper, "laptop": reduced, "smoke": smoke}
        about = f"{paper.data_set} with {paper.network.replace('CNN', 'its CNN')}"
        if name == "imagenet":
            about = "ImageNet, or the Tiny ImageNet dogs in its place, with ResNet-50"
        yield Row(
            name=name, about=about, **{scale: extend(settings, scale) for scale, settings in scales.items()}
        )
