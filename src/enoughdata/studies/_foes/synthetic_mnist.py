"""Figs. 5 and 10: an MLP and a CNN on digits with a border of noise, more pixels, or both."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from enoughdata import networks
from enoughdata._plots.drawing import draw_lines, gallery, legend_below, panels
from enoughdata.data import load_mnist
from enoughdata.data._images import Digits
from enoughdata.dimensions import add_noise_border, upscale
from enoughdata.networks import Protocol
from enoughdata.studies._declaration import (
    FITS_ARE_ALIVE,
    FRESH_SEED,
    CaptionedFigure,
    Claim,
    Loaded,
    Measured,
    Row,
    Study,
    beats_guessing,
)
from enoughdata.studies._evidence import Evidence, above, within
from enoughdata.studies._foes import PAPER, digits
from enoughdata.studies._foes.digits import DIGIT, NetworkSettings
from enoughdata.studies._sweeps import Parts, Sweep

_CASES = UNRELATED, RELATED, BOTH = "Unrelated", "Related", "Unrelated + related"
_MODELS = ("CNN", "MLP")
NOISE = "noise"
BLACK = "black"
_SIGMAS = {NOISE: 0.2, BLACK: 0.0}


@dataclass(frozen=True, kw_only=True)
class BorderSettings(NetworkSettings):
    mlp_training: Protocol
    edges: tuple[int, ...]
    fixed_image_edge: int
    digit_edges_in_it: tuple[int, ...]

    def shapes(self, case: str) -> list[tuple[int, int]]:
        """The edge of the digit and of the image, as they grow."""
        if case == BOTH:
            return [(edge, self.fixed_image_edge) for edge in self.digit_edges_in_it]
        return [(DIGIT if case == UNRELATED else edge, edge) for edge in self.edges]


_EDGES = (28, 36, 40, 56, 80, 120, 160)
_PAPER = BorderSettings(
    repeats=3,
    sizes=(1, 2, 5, 10, 20, 50, 100, 200, 300, 500, 1000),
    validation_examples=1000,
    test_examples=10_000,
    edges=_EDGES,
    fixed_image_edge=200,
    digit_edges_in_it=_EDGES,
    training=Protocol.preset("synthetic-mnist"),
    mlp_training=Protocol.preset("synthetic-mnist"),
)
_LAPTOP = replace(
    _PAPER,
    **digits.QUICK_CNN,
    repeats=74,
    sizes=(20,),
    validation_examples=200,
    test_examples=600,
    edges=(28, 160),
    fixed_image_edge=160,
    digit_edges_in_it=(28, 80),
    mlp_training=_PAPER.training.replace(learning_rate=(0.1, 0.01, 0.001), batch_size=10, max_epochs=100),
)
_SMOKE = replace(
    _LAPTOP,
    **digits.SMOKE_CNN,
    validation_examples=10,
    edges=(28, 40),
    fixed_image_edge=40,
    digit_edges_in_it=(28, 36),
    mlp_training=_LAPTOP.mlp_training.replace(learning_rate=0.1, max_epochs=1),
)


def _framed(images: Any, shape: tuple[int, int], seed: int, border: str = NOISE) -> Any:
    return add_noise_border(upscale(images, shape[0]), shape[1], sigma=_SIGMAS[border], random_state=seed)


def _key(shape: tuple[int, int], border: str) -> tuple[int, int, str]:
    """A digit that fills its image has no border, and is its own control."""
    return *shape, NOISE if shape[0] == shape[1] else border


def _sweeps(settings: BorderSettings, mnist: Digits, seed: int) -> Iterator[Sweep]:
    images, y = digits.draw_digits(mnist, settings, seed)
    keys = [_key(shape, NOISE) for case in _CASES for shape in settings.shapes(case)]
    keys += [_key(shape, BLACK) for shape in settings.shapes(UNRELATED)]
    inputs = {
        key: Parts(*(_framed(part, key[:2], 3 * seed + index, key[2]) for index, part in enumerate(images)))
        for key in keys
    }
    mlp = networks.MLPClassifier(128, protocol=settings.mlp_training)
    yield Sweep({("MLP", *key): (mlp, X) for key, X in inputs.items()}, y, settings.sizes)
    yield settings.sweep(
        {("CNN", *key): (settings.cnn(digits.first_layer(key[0])), X) for key, X in inputs.items()}, y
    )


def _areas(m: Measured, model: str, case: str, border: str = NOISE) -> np.ndarray:
    """Log AUTC, of shape (edges, repeats)."""
    return np.array([m.autc(model, *_key(shape, border), log=True) for shape in m.settings.shapes(case)])


def _area(m: Measured) -> str:
    return digits.area_name(m.settings.sizes)


def _gain(m: Measured, model: str, case: str) -> np.ndarray:
    """From the smallest edge to the largest."""
    return _areas(m, model, case)[-1] - _areas(m, model, case)[0]


def _harm(m: Measured, model: str) -> np.ndarray:
    """A border is padding too, which helps a CNN without any. So noise is compared with black of the same size."""
    return _areas(m, model, UNRELATED, BLACK)[-1] - _areas(m, model, UNRELATED)[-1]


def _controls(m: Measured) -> dict[str, np.ndarray]:
    return {model: m[model, DIGIT, m.settings.edges[-1], BLACK][-1] for model in _MODELS}


def _cnn_leads(m: Measured) -> Evidence:
    leads = {case.lower(): (_areas(m, "CNN", case) - _areas(m, "MLP", case)).mean(axis=0) for case in _CASES}
    return above(f"{_area(m)}, the CNN's lead averaged over the edges", leads)


def _for_model(model: str) -> Iterator[Claim]:
    yield Claim(
        f"A border of noise lowers the {model}'s data efficiency.",
        "Fig. 5a",
        lambda m: above(f"{_area(m)}, lost when the widest border is noise and not black", _harm(m, model)),
    )
    yield Claim(
        f"At a fixed image size, a larger digit raises the {model}'s data efficiency.",
        "Fig. 5c",
        lambda m: above(f"{_area(m)}, the largest digit less the smallest", _gain(m, model, BOTH)),
    )


def _draw(m: Measured) -> Iterator[CaptionedFigure]:
    figure, axes = panels(_CASES)
    labels = (
        "Image edge",
        "Image and digit edge",
        f"Digit edge, in an image of {m.settings.fixed_image_edge}",
    )
    for ax, case, label in zip(axes, _CASES, labels, strict=True):
        series = {model: _areas(m, model, case) for model in _MODELS}
        if case == UNRELATED:
            series |= {f"{model}, black border": _areas(m, model, case, BLACK) for model in _MODELS}
        draw_lines(ax, [shape[case == UNRELATED] for shape in m.settings.shapes(case)], series, ordered=False)
        ax.set_xlabel(label)
    axes[0].set_ylabel(_area(m))
    legend_below(figure, axes[0])
    yield CaptionedFigure(figure, "Noise around the digit, more pixels in it, and both. Edges are in pixels.")


def _examples(settings: BorderSettings, mnist: Digits) -> CaptionedFigure:
    rows = {
        case: {
            f"{shape[0]} in {shape[1]}": _framed(mnist.train[0], shape, 0)[0]
            for shape in settings.shapes(case)
        }
        for case in _CASES
    }
    return CaptionedFigure(
        gallery(rows), "One digit in every version (Fig. 10), with its edge and the image's."
    )


SYNTHETIC_MNIST = Study(
    name="synthetic-mnist",
    title="Digits with a border of noise",
    paper=PAPER,
    source="Figs. 5 and 10",
    thesis="The paper claims that a border of noise around a digit makes networks need more examples, and that a"
    " convolutional network (CNN) suffers less than a multilayer perceptron (MLP).",
    method="An MLP and a CNN learn MNIST with a growing border of noise, with the digit upscaled, and with "
    "the digit upscaled inside a fixed square of noise. The CNN's first layer grows with the digit. A black "
    "border of the same size is the control for noise.",
    rows=[Row(paper=_PAPER, laptop=_LAPTOP, smoke=_SMOKE, first_seed=FRESH_SEED)],
    load=lambda settings, folder: Loaded(
        load_mnist(folder), digits.cut_short(settings.training, "synthetic-mnist")
    ),
    sweeps=_sweeps,
    checks=(beats_guessing(_controls, 0.1), FITS_ARE_ALIVE),
    claims=(
        Claim("The CNN is more data-efficient than the MLP in all three cases.", "Fig. 5", _cnn_leads),
        *(claim for model in _MODELS for claim in _for_model(model)),
        Claim(
            "The border harms the CNN less than the MLP.",
            "§3.1",
            lambda m: above(
                f"{_area(m)}, the MLP's loss less the CNN's",
                _harm(m, "MLP") - _harm(m, "CNN"),
            ),
        ),
        Claim(
            "Upscaling the digit does not change the CNN's data efficiency.",
            "Fig. 5b",
            lambda m: within(f"{_area(m)}, gained by the largest upscaling", _gain(m, "CNN", RELATED)),
        ),
    ),
    draw=_draw,
    examples=_examples,
    credit=digits.MNIST_CREDIT,
)
