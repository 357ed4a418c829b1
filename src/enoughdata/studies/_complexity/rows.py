"""The pairs of a data set and a network that the studies run: the paper's own, and ours for two cores."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from enoughdata.networks import Protocol
from enoughdata.studies._complexity.experiment import STAND_IN_NETWORKS, NetworkScale
from enoughdata.studies._complexity.published import (
    DOGS,
    SMOOTH_DRIVING,
)
from enoughdata.studies._declaration import FRESH_SEED, Row, Scale
from enoughdata.studies._sweeps import shortened


def _paper(data_set: str, network: str, edge: int, preset: str, **more: Any) -> NetworkScale:
    training = Protocol.preset(preset)
    return NetworkScale(
        repeats=3, data_set=data_set, network=network, image_edge=edge, training=training, **more
    )


def _stand_in(network: str, data_set: str = "CIFAR-10", edge: int = 32, **more: Any) -> NetworkScale:
    margin = Protocol.preset("driving").margin if data_set == SMOOTH_DRIVING else None
    training = shortened(Protocol(learning_rate=0.002, batch_size=64, margin=margin), 30)
    return NetworkScale(
        repeats=3, data_set=data_set, network=network, image_edge=edge, training=training, **more
    )


class _Pair(NamedTuple):
    """A row's paper scale, what changes to make it fit two cores, and the rest of its `Row`."""

    paper: NetworkScale
    reduced: dict[str, Any]
    described: dict[str, Any]


def _cifar(classes: int, network: str, reduced: dict[str, Any]) -> _Pair:
    preset = f"cifar-{network.lower().replace('-', '')}"
    paper = _paper(f"CIFAR-{classes}", network, 32, preset, shifts_and_flips=True)
    return _Pair(paper, reduced, {"takes": f"a GPU, for 350 epochs on all 50,000 images of CIFAR-{classes}"})


def _frozen(data_set: str, edge: int, reduced: dict[str, Any], **described: Any) -> _Pair:
    """An MLP on the features of DINOv2, which was trained without labels."""
    paper = _stand_in("MLP", data_set, edge, frozen_encoder="facebook/dinov2-small", encoder_edge=224)
    # On much smaller images the encoder's features are no better than the small CNN's.
    return _Pair(paper, {"encoder_edge": 140} | reduced, described)


_NARROW_RESNET: dict[str, Any] = {"network_width": 0.125, "strided_stem": True}
# The rows that train quickly have time for more repeats at laptop scale.
_ROWS = {
    "mnist": _Pair(_paper("MNIST", "LeNet", 28, "mnist-lenet"), {"repeats": 6}, {}),
    "cifar10-cnn": _Pair(
        _stand_in("four-layer CNN"),
        {"bfloat16": True},
        {"condition": "with a four-layer CNN in place of ResNet-18 and VGG16"},
    ),
    "cifar10-frozen": _frozen(
        "CIFAR-10",
        32,
        {"repeats": 6},
        about="CIFAR-10 with an MLP on frozen DINOv2 features (not in the paper)",
        extension=True,
    ),
    "cifar100-frozen": _frozen(
        "CIFAR-100",
        32,
        {"repeats": 10, "bfloat16": True},
        about="CIFAR-100 with an MLP on frozen DINOv2 features",
        condition="with an MLP on frozen features in place of ResNet-18 and VGG16",
    ),
    "imagenet-frozen": _frozen(
        DOGS,
        64,
        {"repeats": 20, "bfloat16": True},
        about="Six of ImageNet's classes with an MLP on frozen DINOv2 features",
        condition="with an MLP on frozen features in place of ResNet-50, on six breeds of dog at 64 pixels in place "
        "of 1,000 classes, and so at their own dimension of 2 in place of the paper's 4",
    ),
    "driving-frozen": _frozen(
        SMOOTH_DRIVING,
        140,
        {"repeats": 20, "bfloat16": True},
        about="Simulated driving with an MLP on frozen DINOv2 features",
        condition="with an MLP on frozen features in place of the CNN, on a simulator's frames in place of real "
        "roads, and with each steering angle averaged over nine frames",
    ),
    "cifar10-resnet18": _cifar(10, "ResNet-18", _NARROW_RESNET),
    "cifar10-vgg16": _cifar(10, "VGG16", {"network_width": 0.125}),
    "cifar100-resnet18": _cifar(100, "ResNet-18", _NARROW_RESNET | {"network_width": 0.25}),
    "cifar100-vgg16": _cifar(100, "VGG16", {"network_width": 0.125}),
    "imagenet": _Pair(
        _paper("ImageNet", "ResNet-50", 224, "imagenet-resnet50", shifts_and_flips=True, strided_stem=True),
        _NARROW_RESNET | {"image_edge": 32},
        {
            "about": "ImageNet, or the Tiny ImageNet dogs in its place, with ResNet-50",
            "takes": "ImageNet itself and several GPUs, for 100 epochs on 1.3 million images",
        },
    ),
    "driving": _Pair(
        _paper("Driving", "CNN", 128, "driving"),
        {"network_width": 0.25, "image_edge": 64},
        {
            "about": "Driving with its CNN",
            "takes": "Udacity's recordings of real roads and a GPU, for 200 epochs",
        },
    ),
}
# The rows that have figures in the paper's tables.
PUBLISHED_ROWS = tuple(name for name, pair in _ROWS.items() if pair.paper.network not in STAND_IN_NETWORKS)
# At laptop scale: the limits on training and on test examples, and the epochs on all of them.
_LAPTOP = {
    "mnist": (None, None, 4),
    "cifar10-cnn": (4_000, 2_000, 12),
    "cifar10-frozen": (6_000, 2_000, 15),
    "cifar100-frozen": (4_000, 1_000, 40),
    "imagenet-frozen": (3_000, 1_000, 30),
    "driving-frozen": (3_000, 1_000, 30),
    "cifar10-resnet18": (12_000, 4_000, 10),
    "cifar10-vgg16": (7_000, 4_000, 8),
    "cifar100-resnet18": (4_000, 4_000, 14),
    "cifar100-vgg16": (4_000, 4_000, 14),
    "imagenet": (3_000, 4_000, 12),
    "driving": (3_000, 4_000, 12),
}


def declare_rows(extend: Callable[[NetworkScale, str], Scale], planned: Mapping[str, int]) -> Iterator[Row]:
    """Each row. ``extend`` adds a study's own settings to a scale.

    ``planned`` gives the repeats at laptop scale of the rows that were run again, on fresh seeds.
    """
    for name, (paper, narrowed, described) in _ROWS.items():
        examples, tested, epochs = _LAPTOP[name]
        # Adam learns in a few epochs what takes the paper's SGD a hundred.
        training = paper.training.replace(
            optimizer="adam",
            momentum=0,
            weight_decay=0,
            learning_rate=0.002,
            batch_size=128 if name == "mnist" else 64,
        )
        reduced = replace(
            paper,
            **narrowed,
            training=shortened(training, epochs),
            shifts_and_flips=False,
            limit_on_training_examples=examples,
            limit_on_test_examples=tested,
        )
        smoke = replace(
            reduced,
            repeats=2,
            network_width=0.25 if name == "mnist" or paper.network in STAND_IN_NETWORKS else 1 / 32,
            image_edge=min(paper.image_edge, 32),
            encoder_edge=56 if paper.frozen_encoder else None,
            # Until batch normalisation has seen some batches, a stand-in gives every image the same features.
            training=shortened(training, 10 if paper.network in STAND_IN_NETWORKS else 1),
            shifts_and_flips=paper.shifts_and_flips,
            limit_on_training_examples=128,
            limit_on_test_examples=40,
        )
        described = {"about": f"{paper.data_set} with {paper.network.replace('four', 'a four')}"} | described
        if name in planned:
            reduced = replace(reduced, repeats=planned[name])
            described["first_seed"] = FRESH_SEED
        yield Row(
            name=name,
            paper=extend(paper, "paper"),
            laptop=extend(reduced, "laptop"),
            smoke=extend(smoke, "smoke"),
            **described,
        )
