"""Figs. 6a, 11 and 12: CNNs with several first layers on digits of several sizes in natural scenes."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from enoughdata._curves.curve import area_weights
from enoughdata._plots.drawing import draw_bars, gallery, legend_below, panels
from enoughdata.networks import Protocol
from enoughdata.studies._declaration import (
    CLEAR_LEAD,
    FITS_ARE_ALIVE,
    FRESH_SEED,
    CaptionedFigure,
    Check,
    Claim,
    Measured,
    Row,
    Study,
)
from enoughdata.studies._evidence import Evidence, above, at_most, exceeds, untested
from enoughdata.studies._foes import PAPER, digits
from enoughdata.studies._foes.digits import Natural, NetworkSettings, first_layer
from enoughdata.studies._sweeps import TRAINING_ERROR, Sweep, shortened

FLAT = "flattened"
POOLED = "pooled"
PLENTY = "plenty"
_NEARLY_PERFECT = 0.95


@dataclass(frozen=True, kw_only=True)
class SceneSettings(NetworkSettings):
    """The smallest size has a panel of its own, and the log AUTC is over the others.

    Without ``every_cell``, there is no adapted first layer, and Fig. 11 has just the smallest digit. Global pooling
    slows learning, so a training of fixed length may be replaced by a longer ``pooled_training``.
    """

    image_edge: int
    digit_edges: tuple[int, ...]
    first_layers_suit_edges: tuple[int, ...]
    size_in_fig_11: int = 1000
    every_cell: bool = True
    pooled_training: Protocol

    def layers(self, digit_edge: int) -> dict[str, tuple[int, int]]:
        """Table 1: the adapted first layer, then the fixed ones from the largest down."""
        fixed = {f"FP {edge}": first_layer(edge) for edge in self.first_layers_suit_edges}
        if not self.every_cell:
            return fixed
        return {"Adapt": first_layer(digit_edge), **fixed}

    def edges(self, part: str) -> tuple[int, ...]:
        if part == PLENTY and not self.every_cell:
            return self.digit_edges[:1]
        return self.digit_edges

    def sizes_of(self, part: str) -> tuple[int, ...]:
        return {FLAT: self.sizes, POOLED: self.sizes[1:], PLENTY: (self.size_in_fig_11,)}[part]


_PAPER = SceneSettings(
    repeats=3,
    sizes=(20, 50, 100, 200, 300, 500, 1000),
    validation_examples=1000,
    test_examples=10_000,
    image_edge=256,
    digit_edges=(28, 80, 150, 200),
    first_layers_suit_edges=(256, 128, 64, 28),
    training=Protocol.preset("natural-mnist"),
    pooled_training=Protocol.preset("natural-mnist"),
)
# A quarter of the paper's edge. Like its FP 128, the larger first layer leaves a last map that can be pooled.
_LAPTOP = replace(
    replace(_PAPER, **digits.QUICK_CNN),
    training=digits.QUICK_CNN_LONGER,
    repeats=30,
    sizes=(20, 50),
    validation_examples=0,
    test_examples=1000,
    image_edge=64,
    digit_edges=(16, 50),
    first_layers_suit_edges=(42, 28),
    pooled_training=shortened(digits.QUICK_CNN_LONGER.replace(learning_rate=0.006), 90),
    every_cell=False,
)
_SMOKE = replace(
    _LAPTOP,
    **digits.SMOKE_CNN,
    pooled_training=digits.SMOKE_CNN["training"],
    size_in_fig_11=3,
    image_edge=40,
    digit_edges=(28, 38),
    first_layers_suit_edges=(38, 28),
)


def _sweeps(settings: SceneSettings, data: Natural, seed: int) -> Iterator[Sweep]:
    for part in (FLAT, POOLED, PLENTY):
        training = settings.pooled_training if part == POOLED else settings.training
        own = replace(settings, sizes=settings.sizes_of(part), training=training)
        images, y = digits.draw_digits(data.digits, own, seed)
        variants = {}
        for edge in settings.edges(part):
            X = digits.in_scenes(images, data.scenes, edge, settings.image_edge, seed)
            for layer in settings.layers(edge).values():
                variants[part, edge, *layer] = own.cnn(layer, global_pool=part == POOLED), X
        yield own.sweep(variants, y)


def _accuracy(m: Measured, part: str, *array: str) -> np.ndarray:
    """The accuracy, or the named ``array``, of shape (digit edges, first layers, sizes, repeats)."""
    edges = m.settings.edges(part)
    layers = m.settings.layers
    return np.array([[m[part, edge, *layer, *array] for layer in layers(edge).values()] for edge in edges])


def _areas(m: Measured, part: str) -> np.ndarray:
    """Log AUTC, of shape (digit edges, first layers, repeats)."""
    sizes = m.settings.sizes[1:]
    return area_weights(np.array(sizes), log=True) @ _accuracy(m, part)[:, :, -len(sizes) :]


def _gap(m: Measured, scores: np.ndarray) -> np.ndarray:
    """FP 128, or what stands for it, less FP 28, on the smallest digit. A range would grow with mere noise."""
    return scores[0, 2 if m.settings.every_cell else 0] - scores[0, -1]


def _harm(scores: np.ndarray) -> np.ndarray:
    """The largest digit less the smallest, for each first layer."""
    return scores[-1] - scores[0]


def _every_network_learns(m: Measured) -> Evidence:
    worst = {part: _accuracy(m, part)[-1, :, -1].min(axis=0) for part in (FLAT, POOLED)}
    return exceeds("Accuracy of the worst layer on the largest digit", worst, round(0.1 + CLEAR_LEAD, 3))


def _trained_out(m: Measured) -> Evidence:
    """Check the training error, since a network that is slow to learn would pass for one that needs more data."""
    worst = max(_accuracy(m, part, TRAINING_ERROR).mean(axis=-1).max() for part in (FLAT, POOLED))
    return at_most("Mean training error of the worst cell", worst, 0.1)


def _pooled_is_perfect(m: Measured) -> Evidence:
    if m.settings.sizes != _PAPER.sizes:
        return untested("it needs FP 256 on images of 256 pixels, at every size from 50 to 1000 a class")
    worst = _areas(m, POOLED)[:, 1].min(axis=0)
    return exceeds("Log AUTC, worst digit size", worst, _NEARLY_PERFECT)


def _draw(m: Measured) -> Iterator[CaptionedFigure]:
    settings = m.settings
    area = digits.area_name(m.settings.sizes[1:])
    shown = [
        (area, FLAT, _areas(m, FLAT)),
        (digits.area_name(settings.sizes[:1]), FLAT, _accuracy(m, FLAT)[:, :, 0]),
        (f"{area}, with global pooling (Fig. 12)", POOLED, _areas(m, POOLED)),
        (f"Accuracy at {settings.size_in_fig_11} a class (Fig. 11)", PLENTY, _accuracy(m, PLENTY)[:, :, 0]),
    ]
    figure, axes = panels([title for title, *_ in shown], columns=2)
    for ax, (_, part, scores) in zip(axes, shown, strict=True):
        groups = [
            f"{name}\n3r, 2r" if name == "Adapt" else f"{name}\n{layer[0]}, {layer[1]}"
            for name, layer in settings.layers(settings.digit_edges[0]).items()
        ]
        draw_bars(ax, groups, dict(zip(map(str, settings.edges(part)), scores, strict=True)), ordered=True)
        ax.set_ylim(0, 1)
    legend_below(figure, axes[0], f"Digit edge, in an image of {settings.image_edge} pixels")
    yield CaptionedFigure(
        figure, "Each group is a first layer, with the edges of its filter and its pool. Chance is 0.1."
    )


def _examples(settings: SceneSettings, data: Natural) -> CaptionedFigure:
    images, _ = digits.draw_digits(data.digits, settings, 0)
    row = {
        f"Digit edge {edge}": digits.in_scenes(images, data.scenes, edge, settings.image_edge, 0).train[0]
        for edge in settings.digit_edges
    }
    return CaptionedFigure(gallery({"": row}), "One training example at each size of the digit.")


NATURAL_MNIST = Study(
    name="natural-mnist",
    title="Digits in natural scenes",
    paper=PAPER,
    source="Figs. 6a, 11 and 12, Table 1",
    thesis="The paper claims that a convolutional network (CNN) needs more examples the more of a photo "
    "surrounds the digit, and that its architecture decides how many more.",
    method="A small or a large digit replaces the centre of a grey photo. CNNs learn it with several sizes of "
    "first filter and pool, with and without global average pooling. Test digits get their own scenes.",
    rows=[Row(paper=_PAPER, laptop=_LAPTOP, smoke=_SMOKE, first_seed=FRESH_SEED)],
    load=digits.load_natural,
    sweeps=_sweeps,
    checks=(
        Check("The models clearly beat guessing.", _every_network_learns),
        FITS_ARE_ALIVE,
        Check("Every network fits its training examples.", _trained_out),
    ),
    claims=(
        Claim(
            "More background lowers data efficiency.",
            "Fig. 6a",
            lambda m: above(
                f"{digits.area_name(m.settings.sizes[1:])}, largest digit less smallest, mean of the layers",
                _harm(_areas(m, FLAT)).mean(axis=0),
            ),
        ),
        Claim(
            "With few examples, more background lowers the accuracy of most architectures.",
            "Fig. 6a",
            lambda m: above(
                "Accuracy at the smallest size, largest digit less smallest, median of the layers",
                np.median(_harm(_accuracy(m, FLAT)[:, :, 0]), axis=0),
            ),
        ),
        Claim(
            "On the smallest digit, a large first layer is more data-efficient than the smallest.",
            "§3.1",
            lambda m: above(
                f"{digits.area_name(m.settings.sizes[1:])}, large layer less smallest",
                _gap(m, _areas(m, FLAT)),
            ),
        ),
        Claim(
            "That gap between architectures widens as examples get fewer.",
            "§3.1",
            lambda m: above(
                "The gap in accuracy at the smallest size, less that in Fig. 11",
                _gap(m, _accuracy(m, FLAT)[:, :, 0]) - _gap(m, _accuracy(m, PLENTY)[:, :, 0]),
            ),
        ),
        Claim(
            "With 1000 examples a class, accuracy is almost perfect even on the smallest digit.",
            "Fig. 11",
            lambda m: exceeds(
                "Accuracy",
                dict(zip(m.settings.layers(1), _accuracy(m, PLENTY)[0, :, 0], strict=True)),
                _NEARLY_PERFECT,
            ),
        ),
        Claim(
            "Global pooling widens the gap between architectures.",
            "§3.1, Fig. 12",
            lambda m: above(
                "The gap with pooling, less that without",
                _gap(m, _areas(m, POOLED)) - _gap(m, _areas(m, FLAT)),
            ),
        ),
        Claim(
            "With global pooling, the smallest first layer suffers from the background.",
            "Fig. 12",
            lambda m: above(
                f"{digits.area_name(m.settings.sizes[1:])}, largest digit less smallest",
                _harm(_areas(m, POOLED))[-1],
            ),
        ),
        Claim(
            "With global pooling, the largest first layer is almost perfect at every digit size.",
            "Fig. 12",
            _pooled_is_perfect,
        ),
    ),
    draw=_draw,
    examples=_examples,
    credit=digits.SCENES_CREDIT,
)
