"""Figs. 6b and 6c: where in the image a trained CNN is active."""

from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from enoughdata._arrays import take
from enoughdata._plots.drawing import draw_violins, gallery, legend_below, panels
from enoughdata.networks import Protocol
from enoughdata.studies._declaration import (
    FITS_ARE_ALIVE,
    FRESH_SEED,
    CaptionedFigure,
    Claim,
    Measured,
    Row,
    Study,
    Table,
    beats_guessing,
)
from enoughdata.studies._evidence import Evidence, above, within
from enoughdata.studies._foes import PAPER, digits
from enoughdata.studies._foes.digits import DIGIT, Natural, NetworkSettings
from enoughdata.studies._sweeps import Inspection

LAYERS = ("conv1", "conv2", "conv3")
RINGS = 5
_NETWORKS = SMALL, LARGE = "small first layer", "large first layer"
_BINS = 20
_IMAGES_AT_ONCE = 50
# Selectivity runs from −1 to 1. These are no change in it, and a small one.
_MARGIN = 0.05
_LITTLE = 0.1


@dataclass(frozen=True, kw_only=True)
class RingSettings(NetworkSettings):
    image_edge: int
    first_layers_suit_edges: tuple[int, int]


_PAPER = RingSettings(
    repeats=3,
    sizes=(20, 1000),
    validation_examples=1000,
    test_examples=1000,
    image_edge=256,
    first_layers_suit_edges=(28, 128),
    training=Protocol.preset("natural-mnist"),
)
# 112 pixels leave the last layer 5 × 5 places, as the paper's sizes do: the fewest that make five rings.
_LAPTOP = replace(
    _PAPER,
    **digits.QUICK_CNN,
    repeats=86,
    sizes=(20, 200),
    validation_examples=0,
    test_examples=200,
    image_edge=112,
    first_layers_suit_edges=(28, 56),
)
_SMOKE = replace(_LAPTOP, **digits.SMOKE_CNN)


def ring_maxima(maps: np.ndarray) -> np.ndarray:
    """The strongest activity in each ring, edge first, as a share of the image's strongest (App. C.5).

    The rings are equal bands of distance from the centre. Shape (n, filters, H, W) to (n, rings). An image
    that leaves the layer silent gets zeros.
    """
    strongest = maps.max(axis=1)
    distance = np.hypot(
        *np.meshgrid(*(np.arange(n) - (n - 1) / 2 for n in strongest.shape[1:]), indexing="ij")
    )
    ring = np.minimum((distance.max() - distance) / np.ptp(distance) * RINGS, RINGS - 1).astype(int)
    maxima = np.stack([strongest[:, ring == index].max(axis=1) for index in range(RINGS)], axis=1)
    return maxima / np.maximum(maxima.max(axis=1, keepdims=True), np.finfo(np.float32).tiny)


def _rings(model: Any, chunks: list[np.ndarray]) -> np.ndarray:
    """Shape (layers, rings, images)."""
    return np.array(
        [
            np.concatenate([ring_maxima(model.activations(chunk, layer)) for chunk in chunks]).T
            for layer in LAYERS
        ]
    )


def _untrained(model: Any) -> Any:
    """The same network, with weights as they are drawn before a training."""
    from enoughdata.networks._layers import initialise_glorot
    from enoughdata.networks._problem import seeded

    model = deepcopy(model)
    with seeded(model.random_state, "cpu"):
        initialise_glorot(model.module_)
    return model


def _read(model: Any, X: Any, y: np.ndarray) -> dict[str, Any]:
    chunks = [
        np.asarray(take(X, rows)) for rows in np.array_split(np.arange(len(y)), -(-len(y) // _IMAGES_AT_ONCE))
    ]
    rings = _rings(model, chunks)
    control = _rings(_untrained(model), chunks)
    counts, control_counts = (
        np.apply_along_axis(lambda values: np.histogram(values, _BINS, (0, 1))[0], -1, one)
        for one in (rings, control)
    )
    return {
        "mean": rings.mean(axis=-1),
        "histogram": counts,
        "untrained mean": control.mean(axis=-1),
        "untrained histogram": control_counts,
    }


def _sweeps(settings: RingSettings, data: Natural, seed: int) -> Iterator[Inspection]:
    images, y = digits.draw_digits(data.digits, settings, seed)
    X = digits.in_scenes(images, data.scenes, DIGIT, settings.image_edge, seed)
    edges = dict(zip(_NETWORKS, settings.first_layers_suit_edges, strict=True))
    variants = {name: (settings.cnn(digits.first_layer(edge)), X) for name, edge in edges.items()}
    yield settings.sweep(variants, y, read=_read)


def _selectivity(m: Measured, network: str, array: str = "mean") -> np.ndarray:
    """The centre's activity less the mean of the two outer rings'. Shape (sizes, layers, repeats)."""
    activity = m[network, array]
    return activity[:, :, -1] - activity[:, :, :2].mean(axis=2)


def _learned(m: Measured, network: str) -> np.ndarray:
    """A digit's contrast makes any network selective for it, so that of untrained ones is subtracted."""
    return _selectivity(m, network) - _selectivity(m, network, "untrained mean").mean(axis=0)


def _growth(m: Measured, network: str) -> np.ndarray:
    few, many = _selectivity(m, network).mean(axis=1)
    return many - few


def _for_network(network: str) -> Iterator[Claim]:
    def every_layer(m: Measured) -> Evidence:
        learned = dict(zip(LAYERS, _learned(m, network)[-1], strict=True))
        return above("Selectivity beyond an untrained network's", learned, _MARGIN)

    text = f"With many examples and a {network}, every layer learns to favour the digit over the background."
    yield Claim(text, "§1, Figs. 6b and 6c", every_layer)
    yield Claim(
        f"With few examples and a {network}, the network learns little of that.",
        "Figs. 6b and 6c",
        lambda m: within(
            "Selectivity beyond an untrained network's, mean of the layers",
            _learned(m, network)[0].mean(0),
            _LITTLE,
        ),
    )
    yield Claim(
        f"More examples make the network with a {network} more selective for the digit.",
        "Figs. 6b and 6c",
        lambda m: above("Growth of selectivity, mean of the layers", _growth(m, network), _MARGIN),
    )


def _tabulate(m: Measured) -> Iterator[Table]:
    lines = []
    for network in _NETWORKS:
        untrained = _selectivity(m, network, "untrained mean").mean(axis=(0, -1))
        for layer, before, after in zip(
            LAYERS, untrained, _selectivity(m, network).mean(axis=-1).T, strict=True
        ):
            lines.append([f"{network}, {layer}", *(f"{value:.2f}" for value in (before, *after))])
    header = ["", "Untrained", *(f"{size} a class" for size in m.settings.sizes)]
    yield Table(
        header,
        lines,
        "Selectivity: the centre's share of the strongest activity, less that of the two outer rings.",
    )


def _draw(m: Measured) -> Iterator[CaptionedFigure]:
    names = [f"FP {edge}" for edge in m.settings.first_layers_suit_edges]
    figure, axes = panels([f"{name}, layer {layer + 1}" for name in names for layer in range(3)], columns=3)
    sizes = [f"{size} a class" for size in m.settings.sizes]
    for line, network in zip(axes.reshape(2, 3), _NETWORKS, strict=True):
        line[0].set_ylabel("Share of the strongest activity")
        for layer, ax in enumerate(line):
            histograms = m[network, "histogram"][:, layer].sum(axis=-1)
            series = {"untrained": m[network, "untrained histogram"][:, layer].sum(axis=(0, -1))}
            draw_violins(ax, ["edge", 2, 3, 4, "centre"], series | dict(zip(sizes, histograms, strict=True)))
    legend_below(figure, axes[0])
    accuracies = "; ".join(
        f"{name}, " + " and ".join(f"{score:.2f}" for score in m[network].mean(axis=-1))
        for name, network in zip(names, _NETWORKS, strict=True)
    )
    caption = "The strongest activity in five rings, over the test images of all repeats."
    yield CaptionedFigure(figure, f"{caption} Test accuracy with few and many examples: {accuracies}.")


def _examples(settings: RingSettings, data: Natural) -> CaptionedFigure:
    images, _ = digits.draw_digits(data.digits, settings, 0)
    X = digits.in_scenes(images, data.scenes, DIGIT, settings.image_edge, 0)
    row = {f"Test image {index + 1}": X.test[index] for index in range(5)}
    return CaptionedFigure(
        gallery({"": row}), "The digit keeps MNIST's own size, so most of each image is background."
    )


ACTIVATIONS = Study(
    name="activations",
    title="How a CNN learns to ignore the background",
    paper=PAPER,
    source="Figs. 6b and 6c, App. C.5",
    thesis="The paper claims that a convolutional network (CNN) learns to ignore the background in all of its "
    "layers, but only once it has many examples.",
    method="CNNs with a small and a large first layer learn small digits in scenes, from few and from many "
    "examples. Each layer's strongest response to a test image is taken in five rings from edge to centre. "
    "Untrained networks are the control.",
    rows=[Row(paper=_PAPER, laptop=_LAPTOP, smoke=_SMOKE, first_seed=FRESH_SEED)],
    load=digits.load_natural,
    sweeps=_sweeps,
    checks=(
        beats_guessing(lambda m: {network: m[network][-1] for network in _NETWORKS}, 0.1),
        FITS_ARE_ALIVE,
    ),
    claims=(
        *(claim for network in _NETWORKS for claim in _for_network(network)),
        Claim(
            "Selectivity grows more with the large first layer than with the small one.",
            "§3.1",
            lambda m: above("Difference in that growth", _growth(m, LARGE) - _growth(m, SMALL), _MARGIN),
        ),
    ),
    draw=_draw,
    tabulate=_tabulate,
    examples=_examples,
    credit=digits.SCENES_CREDIT,
)
