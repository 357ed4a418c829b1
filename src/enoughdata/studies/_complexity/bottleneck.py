"""Tables 4 and 5 and Fig. 5: how narrow a trained network's last layer can be made."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from enoughdata._bottleneck._measure import USUAL_WIDTHS, measure
from enoughdata._bottleneck._result import TOLERANCE
from enoughdata._bottleneck._sets import Examples, Sets
from enoughdata._running._runner import Runner
from enoughdata.networks import Protocol
from enoughdata.plots._panels import legend_below, panels
from enoughdata.plots._style import COLOURS
from enoughdata.studies._complexity import PAPER
from enoughdata.studies._complexity.block_intervals import INTERVALS, block_means
from enoughdata.studies._complexity.rows import (
    CREDIT,
    Images,
    NetworkScale,
    declare_rows,
    load,
    other_task,
    rows_of,
    shortened,
)
from enoughdata.studies._cost import Cost, time_passes
from enoughdata.studies._declaration import CaptionedFigure, Claim, Measured, Study, Table
from enoughdata.studies._verdicts import Evidence, above, untested, within

_WIDTHS = np.arange(1, USUAL_WIDTHS + 1)
_KINDS = {"own": "Network (Table 4)", "neighbour": "Nearest neighbour (Table 5)"}
_MOST_VALIDATION_EXAMPLES = 5000
# The limit on training examples, and the baseline's epochs.
_LAPTOP = {
    "mnist": (None, 20),
    "cifar10-resnet18": (12_000, 10),
    "cifar10-vgg16": (7_000, 8),
    "cifar100-resnet18": (4_000, 14),
    "cifar100-vgg16": (4_000, 14),
    "imagenet": (3_000, 12),
    "driving": (3_000, 12),
}


@dataclass(frozen=True, kw_only=True)
class BottleneckScale(NetworkScale):
    restarts: int
    training_on: Protocol


def _extend(base: NetworkScale, scale: str) -> BottleneckScale:
    if scale == "paper":
        return BottleneckScale(**vars(base), restarts=3, training_on=base.training)
    training_on = shortened(base.training, max(1, base.training.max_epochs // 2))
    return BottleneckScale(**vars(base), restarts=2 if scale == "laptop" else 1, training_on=training_on)


@dataclass(frozen=True, eq=False)
class _Bottlenecks:
    """The paper's mode of :func:`enoughdata.effective_dimension`, scored on each tenth of the test set."""

    scale: BottleneckScale
    images: Images

    def run(self, runner: Runner, seed: int) -> dict[str, np.ndarray]:
        scale, sets, learner = self.scale, self._sets(seed), self.scale.learner(runner, seed)
        from enoughdata._bottleneck._whole import OnWholeNetwork

        trainer = OnWholeNetwork(
            sets, scale.restarts, seed, learner, runner, trained=False, protocol=scale.training_on
        )
        found, by_width = measure(sets, trainer, USUAL_WIDTHS, [], seed)

        def accuracy(predicted: np.ndarray) -> np.ndarray:
            return block_means(~scale.wrong(predicted, self.images.test.y))

        return {
            "baseline": accuracy(trainer.baseline["test"]),
            "own": np.array([accuracy(predicted["test"]) for predicted in by_width]),
            "neighbour": np.array([accuracy(predicted["test neighbour"]) for predicted in by_width]),
            "validation": found.table["score"].to_numpy(),
            "dimension": np.array([found.dimension, found.low, found.high, found.clear]),
            "classes": np.array(self.images.classes),
        }

    def cost(self, runner: Runner, repeats: int, *, timed: bool) -> Cost:
        scale, train = self.scale, self.images.train
        epochs = scale.training.max_epochs + USUAL_WIDTHS * scale.training_on.max_epochs * (
            0.9 + scale.restarts / 10
        )
        seconds = (
            time_passes(scale.learner(runner, 0), train.X, train.y, epochs * len(train.y), runner)
            if timed
            else 0
        )
        return Cost(
            repeats * (1 + USUAL_WIDTHS), repeats * (1 + USUAL_WIDTHS * scale.restarts), repeats * seconds
        )

    def _sets(self, seed: int) -> Sets:
        """An eighth of the training examples validate: for driving, the latest."""
        train, test, classes = self.images
        order = self.images.order(seed) if classes else np.arange(len(train.y))
        aside = min(len(order) // 8, _MOST_VALIDATION_EXAMPLES)
        parts = rows_of(train, order[:-aside]), rows_of(train, order[-aside:]), test
        fitted, validation, tested = (Examples(X, y if classes else y[:, None]) for X, y in parts)
        return Sets(
            fitted, {"validation": validation, "test": tested}, np.arange(classes) if classes else None
        )


def _block_scores(m: Measured, kind: str) -> np.ndarray:
    return m[kind].mean(axis=-1)


def _why_untested(m: Measured, kind: str = "own") -> Evidence | None:
    """Why the run says nothing about the paper's dimension, if so."""
    classes = m.settings.published.classes
    if not getattr(m.settings.published, kind):
        return untested("the paper has no nearest-neighbour scores for this row")
    if m["validation"].max() <= (1 / classes if classes else 0) + TOLERANCE:
        return untested("no width clearly beats guessing on validation examples")
    return other_task(m)


def _gain(m: Measured, kind: str, width: int) -> np.ndarray:
    """Over the best of the narrower widths."""
    scores = _block_scores(m, kind)
    return scores[width - 1] - scores[scores[: width - 1].mean(axis=1).argmax()]


def _no_gain_past(m: Measured, kind: str) -> Evidence:
    d = m.settings.published.dimension
    slack = {f"width {width}": TOLERANCE - _gain(m, kind, width) for width in _WIDTHS[d:]}
    return _why_untested(m, kind) or above(f"{TOLERANCE} less the gain of a width past {d}", slack)


def _needs_them_all(m: Measured) -> Evidence:
    if (d := m.settings.published.dimension) == 1:
        return untested("the paper's table gives dimension 1, and there is no narrower width")
    return _why_untested(m) or above(f"Gain in accuracy at width {d}", _gain(m, "own", d), TOLERANCE)


def _neighbours_keep_up(m: Measured) -> Evidence:
    gaps = _block_scores(m, "neighbour") - _block_scores(m, "own")
    wide = _WIDTHS[m.settings.published.dimension - 1 :]
    return _why_untested(m, "neighbour") or within(
        "Accuracy, neighbour less network", {f"width {w}": gaps[w - 1] for w in wide}, 0.05
    )


def _matches(m: Measured, widths: range, tolerance: float) -> Evidence:
    if m.settings.network_width < 1 or m.settings.limit_on_training_examples:
        return untested("the network and its data are reduced at this scale")
    gaps = {
        f"{kind}, width {width}": _block_scores(m, kind)[width - 1] - published[width - 1]
        for kind in _KINDS
        if (published := getattr(m.settings.published, kind))
        for width in widths
    }
    return _why_untested(m) or within("Accuracy, ours less the paper's", gaps, tolerance)


def _draw(m: Measured) -> Iterator[CaptionedFigure]:
    figure, axes = panels(list(_KINDS.values()))
    paper = m.settings.published
    for ax, kind in zip(axes, _KINDS, strict=True):
        ax.plot(_WIDTHS, _block_scores(m, kind).mean(axis=1), "o-", color=COLOURS[0], label="Here")
        ax.axhline(m["baseline"].mean(), color=COLOURS[0], linestyle="--", linewidth=1, label="Baseline here")
        if published := getattr(paper, kind):
            ax.plot(_WIDTHS, published, "s-", color=COLOURS[1], markersize=4, label="In the paper")
            ax.axhline(paper.baseline, color=COLOURS[1], linestyle="--", linewidth=1, label="Its baseline")
        ax.set_xlabel("Width of the bottleneck")
    axes[0].set_ylabel("Test accuracy")
    legend_below(figure, axes[0])
    yield CaptionedFigure(
        figure, "Accuracy at each width, against the baseline without a bottleneck (Fig. 5)."
    )


def _tabulate(m: Measured) -> Iterator[Table]:
    paper, lines = m.settings.published, []
    for kind, title in _KINDS.items():
        lines.append(
            [
                title,
                *(f"{value:.3f}" for value in (m["baseline"].mean(), *_block_scores(m, kind).mean(axis=1))),
            ]
        )
        if published := getattr(paper, kind):
            lines.append(["in the paper", *(f"{value:.3f}" for value in (paper.baseline, *published))])
    dimension, low, high, clear = m["dimension"][:, 0].astype(int)
    doubt = "" if clear else f" (unclear: from {low} to {high})" if low < high else " (unclear)"
    scored = "Test accuracy" if paper.classes else "The share of test angles predicted to within 0.1,"
    yield Table(
        ["", "Baseline", *map(str, _WIDTHS)],
        lines,
        f"{scored} by width. On validation examples the effective dimension is {dimension}{doubt}; "
        f"the same rule gives {paper.dimension} for the paper's Table 4.",
    )


BOTTLENECK = Study(
    name="bottleneck",
    title="How narrow can a trained network be made?",
    paper=PAPER,
    source="Tables 4 and 5, Fig. 5",
    method="A trained network's last layer is replaced by a bottleneck of 1 to 6 units, and the whole network "
    "trains on. Each width is scored by its own predictions, and by the nearest training example in the bottleneck.",
    rows=list(declare_rows(_LAPTOP, _extend)),
    load=load,
    sweeps=lambda scale, images, seed: [_Bottlenecks(scale, images)],
    checks=(),
    claims=(
        Claim(
            "No width past the paper's effective dimension gains much.",
            "Table 4",
            lambda m: _no_gain_past(m, "own"),
        ),
        Claim("Narrower widths lose accuracy.", "Table 4", _needs_them_all),
        Claim(
            "Nearest neighbours need no more dimensions either.",
            "Table 5",
            lambda m: _no_gain_past(m, "neighbour"),
        ),
        Claim("From that width on, they do about as well as the network.", "Fig. 5", _neighbours_keep_up),
        Claim(
            "Width 2 has the published accuracy.", "Tables 4 and 5", lambda m: _matches(m, range(2, 3), 0.02)
        ),
        Claim(
            "Widths 3 to 6 have the published accuracy.",
            "Tables 4 and 5",
            lambda m: _matches(m, range(3, 7), 0.01),
        ),
    ),
    draw=_draw,
    tabulate=_tabulate,
    intervals=INTERVALS,
    credit=CREDIT,
)
