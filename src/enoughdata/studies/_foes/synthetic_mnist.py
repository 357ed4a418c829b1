"""Figs. 5 and 10: an MLP and a CNN on digits with a border of noise, more pixels, or both."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from enoughdata import networks
from enoughdata.data import load_mnist
from enoughdata.data._mnist import Digits
from enoughdata.dimensions import add_noise_border, upscale
from enoughdata.networks import Protocol
from enoughdata.plots._panels import draw_lines, gallery, legend_below, panels
from enoughdata.studies._declaration import CaptionedFigure, Claim, Loaded, Measured, Row, Study
from enoughdata.studies._foes import PAPER, digits
from enoughdata.studies._foes.digits import DIGIT, NetworkSettings
from enoughdata.studies._sweep import Parts, Sweep
from enoughdata.studies._verdicts import Evidence, above, within

_CASES = UNRELATED, RELATED, BOTH = "Unrelated", "Related", "Unrelated + related"
_MODELS = ("CNN", "MLP")


@dataclass(frozen=True, kw_only=True)
class BorderSettings(NetworkSettings):
    edges: tuple[int, ...]
    fixed_image_edge: int

    def shapes(self, case: str) -> list[tuple[int, int]]:
        """The edge of the digit and of the image, for each of ``edges``."""
        return [
            (DIGIT if case == UNRELATED else edge, self.fixed_image_edge if case == BOTH else edge)
            for edge in self.edges
        ]


_PAPER = BorderSettings(
    repeats=3,
    sizes=(1, 2, 5, 10, 20, 50, 100, 200, 300, 500, 1000),
    validation_examples=1000,
    test_examples=10_000,
    edges=(28, 36, 40, 56, 80, 120, 160),
    fixed_image_edge=200,
    training=Protocol.preset("synthetic-mnist"),
)
# With fewer examples than these, a CNN at this one learning rate stays at chance.
_LAPTOP = replace(
    _PAPER,
    repeats=10,
    sizes=(10, 40),
    validation_examples=100,
    test_examples=500,
    edges=(28, 40, 56),
    fixed_image_edge=64,
    network_width=0.5,
    training=_PAPER.training.replace(learning_rate=0.1, batch_size=10, max_epochs=30),
)
_SMOKE = replace(
    _LAPTOP,
    repeats=2,
    sizes=(1, 2),
    validation_examples=10,
    test_examples=20,
    edges=(28, 36),
    fixed_image_edge=40,
    training=_LAPTOP.training.replace(max_epochs=1),
)


def _framed(images: Any, shape: tuple[int, int], seed: int) -> Any:
    return add_noise_border(upscale(images, shape[0]), shape[1], random_state=seed)


def _sweeps(settings: BorderSettings, mnist: Digits, seed: int) -> Iterator[Sweep]:
    images, y = digits.draw_digits(mnist, settings, seed)
    variants = {}
    for shape in (shape for case in _CASES for shape in settings.shapes(case)):
        X = Parts(*(_framed(part, shape, 3 * seed + index) for index, part in enumerate(images)))
        variants["CNN", *shape] = settings.cnn(digits.first_layer(shape[0])), X
        variants["MLP", *shape] = networks.MLPClassifier(128, protocol=settings.training), X
    yield Sweep(variants, y, settings.sizes)


def _areas(m: Measured, model: str, case: str) -> np.ndarray:
    """Log AUTC, of shape (edges, repeats)."""
    return np.array([m.autc(model, *shape, log=True) for shape in m.settings.shapes(case)])


def _gain(m: Measured, model: str, case: str) -> np.ndarray:
    """From the smallest edge to the largest."""
    return _areas(m, model, case)[-1] - _areas(m, model, case)[0]


def _cnn_leads(m: Measured) -> Evidence:
    leads = {case.lower(): (_areas(m, "CNN", case) - _areas(m, "MLP", case)).mean(axis=0) for case in _CASES}
    return above("The CNN's lead in log AUTC, averaged over the edges", leads)


def _for_model(model: str) -> Iterator[Claim]:
    yield Claim(
        f"A border of noise lowers the {model}'s data efficiency.",
        "Fig. 5a",
        lambda m: above("Log AUTC lost to the widest border", -_gain(m, model, UNRELATED)),
    )
    yield Claim(
        f"At a fixed image size, a larger digit raises the {model}'s data efficiency.",
        "Fig. 5c",
        lambda m: above("Log AUTC gained from the smallest digit to the largest", _gain(m, model, BOTH)),
    )


def _draw(m: Measured) -> Iterator[CaptionedFigure]:
    figure, axes = panels(_CASES)
    labels = (
        "Image edge",
        "Image and digit edge",
        f"Digit edge, in an image of {m.settings.fixed_image_edge}",
    )
    for ax, case, label in zip(axes, _CASES, labels, strict=True):
        draw_lines(ax, m.settings.edges, {model: _areas(m, model, case) for model in _MODELS}, ordered=False)
        ax.set_xlabel(label)
    axes[0].set_ylabel("Log AUTC")
    legend_below(figure, axes[0])
    sizes = m.settings.sizes
    yield CaptionedFigure(
        figure, f"Log AUTC over {sizes[0]} to {sizes[-1]} examples a class. Edges are in pixels."
    )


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
    method="An MLP and a CNN learn MNIST with a growing border of noise, with the digit upscaled, and with "
    "the digit upscaled inside a fixed square of noise. The CNN's first layer grows with the digit.",
    rows=[Row(paper=_PAPER, laptop=_LAPTOP, smoke=_SMOKE)],
    load=lambda settings, folder: Loaded(
        load_mnist(folder), digits.cut_short(settings.training, "synthetic-mnist")
    ),
    sweeps=_sweeps,
    checks=(),
    claims=(
        Claim("The CNN is more data-efficient than the MLP in all three cases.", "Fig. 5", _cnn_leads),
        *(claim for model in _MODELS for claim in _for_model(model)),
        Claim(
            "The border harms the CNN less than the MLP.",
            "§3.1",
            lambda m: above(
                "The MLP's loss of log AUTC less the CNN's",
                _gain(m, "CNN", UNRELATED) - _gain(m, "MLP", UNRELATED),
            ),
        ),
        Claim(
            "Upscaling the digit does not change the CNN's data efficiency.",
            "Fig. 5b",
            lambda m: within("Log AUTC gained by the largest upscaling", _gain(m, "CNN", RELATED)),
        ),
    ),
    draw=_draw,
    examples=_examples,
    credit=digits.MNIST_CREDIT,
)
