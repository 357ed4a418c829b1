"""Figs. 6a, 11 and 12: CNNs with five first layers on digits of four sizes in natural scenes."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from enoughdata.curves._statistics import area_weights
from enoughdata.networks import Protocol
from enoughdata.plots._panels import draw_bars, gallery, legend_below, panels
from enoughdata.studies._declaration import CaptionedFigure, Claim, Measured, Row, Study
from enoughdata.studies._foes import PAPER, digits
from enoughdata.studies._foes.digits import Natural, NetworkSettings, first_layer
from enoughdata.studies._sweep import Sweep
from enoughdata.studies._verdicts import Evidence, above, untested

FLAT, POOLED = "flattened", "pooled"
_NEARLY_PERFECT = 0.95


@dataclass(frozen=True, kw_only=True)
class SceneSettings(NetworkSettings):
    """The smallest size has a panel of its own, and the log AUTC is over the others."""

    image_edge: int
    digit_edges: tuple[int, ...]
    first_layers_suit_edges: tuple[int, ...]

    def layers(self, digit_edge: int) -> dict[str, tuple[int, int]]:
        """Table 1: the adapted first layer, then the fixed ones from the largest down."""
        fixed = {f"FP {edge}": first_layer(edge) for edge in self.first_layers_suit_edges}
        return {"Adapt": first_layer(digit_edge), **fixed}


_PAPER = SceneSettings(
    repeats=3,
    sizes=(20, 50, 100, 200, 300, 500, 1000),
    validation_examples=1000,
    test_examples=10_000,
    image_edge=256,
    digit_edges=(28, 80, 150, 200),
    first_layers_suit_edges=(256, 128, 64, 28),
    training=Protocol.preset("natural-mnist"),
)
# In so few epochs, plain SGD leaves the networks with global pooling at chance.
_LAPTOP = replace(
    _PAPER,
    sizes=(20, 50),
    validation_examples=100,
    test_examples=500,
    image_edge=64,
    digit_edges=(21, 28, 38, 50),
    first_layers_suit_edges=(64, 50, 38, 28),
    network_width=0.25,
    training=_PAPER.training.replace(optimizer="adam", learning_rate=0.005, batch_size=10, max_epochs=20),
)
_SMOKE = replace(
    _LAPTOP,
    repeats=2,
    sizes=(1, 2),
    validation_examples=10,
    test_examples=20,
    image_edge=40,
    digit_edges=(28, 38),
    first_layers_suit_edges=(38, 28),
    training=_LAPTOP.training.replace(max_epochs=1),
)


def _sweeps(settings: SceneSettings, data: Natural, seed: int) -> Iterator[Sweep]:
    images, y = digits.draw_digits(data.digits, settings, seed)
    variants = {}
    for edge in settings.digit_edges:
        X = digits.in_scenes(images, data.scenes, edge, settings.image_edge, seed)
        for layer in settings.layers(edge).values():
            for head in (FLAT, POOLED):
                variants[head, edge, *layer] = settings.cnn(layer, global_pool=head == POOLED), X
    yield Sweep(variants, y, settings.sizes)


def _accuracy(m: Measured, head: str) -> np.ndarray:
    """Shape (digit edges, first layers, sizes, repeats). The smallest digit and Adapt come first."""
    edges = m.settings.digit_edges
    return np.array([[m[head, edge, *layer] for layer in m.settings.layers(edge).values()] for edge in edges])


def _areas(m: Measured, head: str) -> np.ndarray:
    """Log AUTC, of shape (digit edges, first layers, repeats)."""
    return area_weights(np.array(m.settings.sizes[1:]), log=True) @ _accuracy(m, head)[:, :, 1:]


def _gap(scores: np.ndarray) -> np.ndarray:
    """The best first layer less the worst, averaged over the digit sizes."""
    return np.ptp(scores, axis=1).mean(axis=0)


def _harm(scores: np.ndarray) -> np.ndarray:
    """The largest digit less the smallest, for each first layer."""
    return scores[-1] - scores[0]


def _on_the_full_range(test: Callable[[Measured], Evidence]) -> Callable[[Measured], Evidence]:
    reason = f"it needs {_PAPER.sizes[-1]} examples a class"
    return lambda m: test(m) if m.settings.sizes[-1] == _PAPER.sizes[-1] else untested(reason)


def _draw(m: Measured) -> Iterator[CaptionedFigure]:
    sizes, edges = m.settings.sizes, m.settings.digit_edges
    area = f"Log AUTC over {sizes[1]} to {sizes[-1]}" if len(sizes) > 2 else f"Accuracy at {sizes[1]}"
    shown = {
        f"{area} a class": _areas(m, FLAT),
        f"Accuracy at {sizes[0]} a class": _accuracy(m, FLAT)[:, :, 0],
        f"{area}, with global pooling": _areas(m, POOLED),
    }
    if len(sizes) > 2:
        shown[f"Accuracy at {sizes[-1]} a class"] = _accuracy(m, FLAT)[:, :, -1]
    else:
        shown[f"Accuracy at {sizes[0]}, with global pooling"] = _accuracy(m, POOLED)[:, :, 0]
    figure, axes = panels(list(shown), columns=2)
    fixed = list(m.settings.layers(edges[0]).items())[1:]
    groups = ["Adapt\n3r, 2r", *(f"{name}\n{layer[0]}, {layer[1]}" for name, layer in fixed)]
    for ax, scores in zip(axes, shown.values(), strict=True):
        draw_bars(ax, groups, dict(zip(map(str, edges), scores, strict=True)), ordered=True)
        ax.set_ylim(0, 1)
    legend_below(figure, axes[0], f"Digit edge, in an image of {m.settings.image_edge} pixels")
    stuck = np.concatenate([scores.ravel() < 0.2 for scores in m.arrays.values()])
    yield CaptionedFigure(
        figure,
        "Each group is a first layer, with the edges of its filter and its pool. Chance is 0.1, and "
        f"{stuck.sum()} of the {len(stuck)} fits ended below 0.2.",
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
    method="A digit of four sizes replaces the centre of a grey photo. CNNs learn it with five sizes of "
    "first filter and pool, with and without global average pooling. Test digits get their own scenes.",
    rows=[Row(paper=_PAPER, laptop=_LAPTOP, smoke=_SMOKE)],
    load=digits.load_natural,
    sweeps=_sweeps,
    checks=(),
    claims=(
        Claim(
            "More background lowers data efficiency.",
            "Fig. 6a",
            lambda m: above(
                "Log AUTC, largest digit less smallest, mean of the layers",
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
            "The gap between architectures widens as examples get fewer.",
            "§3.1",
            lambda m: above(
                "Range of accuracy over the layers, at the smallest size less at the largest",
                _gap(_accuracy(m, FLAT)[:, :, 0]) - _gap(_accuracy(m, FLAT)[:, :, -1]),
            ),
        ),
        Claim(
            "On the smallest digit, a large first layer is more data-efficient than the smallest.",
            "§3.1",
            lambda m: above(
                "Log AUTC, second largest layer less smallest", _areas(m, FLAT)[0, 2] - _areas(m, FLAT)[0, -1]
            ),
        ),
        Claim(
            "With 1000 examples a class, accuracy is almost perfect even on the smallest digit.",
            "Fig. 11",
            _on_the_full_range(
                lambda m: above(
                    "Accuracy, worst layer", _accuracy(m, FLAT)[0, :, -1].min(axis=0), _NEARLY_PERFECT
                )
            ),
        ),
        Claim(
            "Global pooling widens the gap between architectures.",
            "§3.1, Fig. 12",
            lambda m: above(
                "Range of log AUTC over the layers, pooled less not",
                _gap(_areas(m, POOLED)) - _gap(_areas(m, FLAT)),
            ),
        ),
        Claim(
            "With global pooling, the smallest first layer suffers from the background.",
            "Fig. 12",
            lambda m: above("Log AUTC, largest digit less smallest", _harm(_areas(m, POOLED))[-1]),
        ),
        Claim(
            "With global pooling, the largest first layer is almost perfect at every digit size.",
            "Fig. 12",
            _on_the_full_range(
                lambda m: above(
                    "Log AUTC, worst digit size", _areas(m, POOLED)[:, 1].min(axis=0), _NEARLY_PERFECT
                )
            ),
        ),
    ),
    draw=_draw,
    examples=_examples,
    credit=digits.SCENES_CREDIT,
)
