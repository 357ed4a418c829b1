"""Tables 4 and 5 and Fig. 5: how narrow a trained network's last layer can be made."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from enoughdata._bottleneck.measure import USUAL_WIDTHS
from enoughdata._bottleneck.result import TOLERANCE, Examples, Predictions, Sets, last_real_gain
from enoughdata._plots.drawing import legend_below, panels
from enoughdata._plots.style import COLOURS
from enoughdata._running.runner import Runner
from enoughdata.networks import Protocol
from enoughdata.studies._complexity import INTERVALS, PAPER
from enoughdata.studies._complexity.experiment import (
    MOST_REREAD,
    Images,
    NetworkScale,
    checks,
    facts,
    load,
    rows_of,
)
from enoughdata.studies._complexity.published import CREDIT
from enoughdata.studies._complexity.rows import PUBLISHED_ROWS, declare_rows
from enoughdata.studies._cost import Cost, time_passes
from enoughdata.studies._declaration import CLEAR_LEAD, CaptionedFigure, Check, Claim, Measured, Study, Table
from enoughdata.studies._evidence import Evidence, below, exceeds, untested, within
from enoughdata.studies._sweeps import shortened

_WIDTHS = np.arange(1, USUAL_WIDTHS + 1)
_KINDS = {"own": "Network (Table 4)", "neighbour": "Nearest neighbour (Table 5)"}
_MOST_VALIDATION_EXAMPLES = 2000
# Below paper scale, the share of the baseline's epochs that a bottleneck trains on for.
_EPOCHS_ON = 0.75


@dataclass(frozen=True, kw_only=True)
class BottleneckScale(NetworkScale):
    restarts: int
    training_on: Protocol


def _extend(base: NetworkScale, scale: str) -> BottleneckScale:
    if scale == "paper":
        return BottleneckScale(**vars(base), restarts=3, training_on=base.training)
    training_on = shortened(base.training, max(1, round(_EPOCHS_ON * base.training.max_epochs)))
    return BottleneckScale(**vars(base), restarts=1, training_on=training_on)


@dataclass(frozen=True, eq=False)
class _Bottlenecks:
    """The paper's mode of :func:`enoughdata.effective_dimension`."""

    scale: BottleneckScale
    images: Images

    def run(self, runner: Runner, seed: int) -> dict[str, np.ndarray]:
        scale = self.scale
        sets = self._sets(runner, seed)
        learner = self.scale.learner(runner, seed)
        from enoughdata._bottleneck.whole import OnWholeNetwork

        trainer = OnWholeNetwork(
            sets, scale.restarts, seed, learner, runner, trained=False, protocol=scale.training_on
        )
        by_width = trainer.bottlenecks(range(1, USUAL_WIDTHS + 1))

        def accuracy(predictions: Predictions, part: str, by: str = "") -> float:
            return 1 - scale.wrong(predictions[part + by], sets.held[part].y).mean()

        validation = np.array([1 - sets.losses("validation", one["validation"]).mean() for one in by_width])
        return {
            "baseline": np.array(accuracy(trainer.baseline, "test")),
            "training error": np.array(1 - accuracy(trainer.baseline, "seen")),
            "own": np.array([accuracy(one, "test") for one in by_width]),
            "neighbour": np.array([accuracy(one, "test", " neighbour") for one in by_width]),
            "dimension": last_real_gain(validation),
        }

    def cost(self, runner: Runner, repeats: int, *, timed: bool) -> Cost:
        scale = self.scale
        train = self.images.train
        epochs = scale.training.max_epochs + USUAL_WIDTHS * scale.training_on.max_epochs * (
            0.9 + scale.restarts / 10
        )
        seconds = (
            time_passes(scale.learner(runner, 0), train.X, train.y, epochs * len(train.y), runner)
            if timed and not scale.frozen_encoder
            else 0
        )
        return Cost(
            repeats * (1 + USUAL_WIDTHS), repeats * (1 + USUAL_WIDTHS * scale.restarts), repeats * seconds
        )

    def _sets(self, runner: Runner, seed: int) -> Sets:
        """An eighth of the training examples validate: for driving, the latest. Some that are seen are scored too."""
        train, test, classes = self.scale.inputs(self.images, runner)
        order = self.images.order(seed) if classes else np.arange(len(train.y))
        rows, aside = np.split(order, [-min(len(order) // 8, _MOST_VALIDATION_EXAMPLES)])
        parts = rows_of(train, rows), rows_of(train, aside), test, rows_of(train, rows[:MOST_REREAD])
        fitted, *held = (Examples(X, y if classes else y[:, None]) for X, y in parts)
        named = dict(zip(("validation", "test", "seen"), held, strict=True))
        return Sets(fitted, named, np.arange(classes) if classes else None)


def _gain(m: Measured, kind: str, width: int) -> np.ndarray:
    """The accuracy at this width, less that of the best narrower one."""
    return m[kind][width - 1] - m[kind][: width - 1].max(axis=0)


def _no_gain_past(m: Measured, kind: str) -> Evidence:
    d = m.settings.task.dimension
    gains = {f"width {width}": _gain(m, kind, width) for width in _WIDTHS[d:]}
    return below(f"Gain in accuracy at a width past {d}", gains, TOLERANCE)


def _needs_them_all(m: Measured) -> Evidence:
    d = m.settings.task.dimension
    if d == 1:
        return untested("the paper's table gives dimension 1, and there is no narrower width")
    return exceeds(f"Gain in accuracy at width {d}", _gain(m, "own", d), TOLERANCE)


def _neighbours_keep_up(m: Measured) -> Evidence:
    gaps = (m["neighbour"] - m["own"])[m.settings.task.dimension - 1 :]
    return within("Accuracy, neighbour less network, mean of those widths", gaps.mean(axis=0), 0.05)


def _matches(m: Measured, widths: range, tolerance: float) -> Evidence:
    if m.settings.network_width < 1 or m.settings.limit_on_training_examples:
        return untested("the network and its data are reduced at this scale")
    gaps = {}
    for kind in _KINDS:
        published = getattr(m.settings.published, kind)
        if published:
            gaps[kind] = np.mean([m[kind][width - 1] - published[width - 1] for width in widths], axis=0)
    return within("Accuracy, ours less the paper's", gaps, tolerance)


def _are_alive(m: Measured) -> Evidence:
    return exceeds(
        "Accuracy of the worst width past 1, less guessing's",
        m["own"][1:].min(axis=0) - m["guessing"],
        CLEAR_LEAD,
    )


def _draw(m: Measured) -> Iterator[CaptionedFigure]:
    figure, axes = panels(list(_KINDS.values()))
    paper = m.settings.published
    for ax, kind in zip(axes, _KINDS, strict=True):
        ax.plot(_WIDTHS, m[kind].mean(axis=1), "o-", color=COLOURS[0], label="Here")
        ax.axhline(m["baseline"].mean(), color=COLOURS[0], linestyle="--", linewidth=1, label="Baseline here")
        published = getattr(paper, kind)
        if published:
            ax.plot(_WIDTHS, published, "s-", color=COLOURS[1], markersize=4, label="In the paper")
            ax.axhline(paper.baseline, color=COLOURS[1], linestyle="--", linewidth=1, label="Its baseline")
        ax.set_xlabel("Width of the bottleneck")
    axes[0].set_ylabel("Test accuracy")
    legend_below(figure, axes[0])
    yield CaptionedFigure(
        figure, "Accuracy at each width, against the baseline without a bottleneck (Fig. 5)."
    )


def _tabulate(m: Measured) -> Iterator[Table]:
    paper = m.settings.published
    lines = []
    for kind, title in _KINDS.items():
        lines.append([title, *(f"{value:.3f}" for value in (m["baseline"].mean(), *m[kind].mean(axis=1)))])
        published = getattr(paper, kind)
        if published:
            lines.append(["in the paper", *(f"{value:.3f}" for value in (paper.baseline, *published))])
    found = zip(*np.unique(m["dimension"], return_counts=True), strict=True)
    dimensions = ", ".join(f"{dimension:.0f} in {count}" for dimension, count in found)
    scored = "Test accuracy" if paper.classes else "The share of test angles predicted to within 0.1,"
    yield Table(
        ["", "Baseline", *map(str, _WIDTHS)],
        lines,
        f"{scored} by width. On validation examples, the effective dimension is {dimensions} "
        f"of the {len(m['dimension'])} repeats. The same rule gives {paper.dimension} for the paper's Table 4.",
    )


BOTTLENECK = Study(
    name="bottleneck",
    title="How narrow can a trained network be made?",
    paper=PAPER,
    source="Tables 4 and 5, Fig. 5",
    thesis="The paper claims that a trained network needs only one to four numbers in its last hidden layer, its"
    " effective dimension, and that nearest neighbours in so few dimensions predict as well as the "
    "network does.",
    method="A trained network's last layer is replaced by a bottleneck of 1 to 6 units, and the whole network "
    "trains on. Each width is scored by its own predictions, and by the nearest training example in the bottleneck. "
    "A width's gain is its accuracy less that of the best narrower one.",
    rows=list(declare_rows(_extend, planned={"mnist": 48, "cifar10-cnn": 4, "cifar10-frozen": 35})),
    load=load,
    sweeps=lambda scale, images, seed: [_Bottlenecks(scale, images), facts(scale, images)],
    checks=(
        *checks(lambda m: m["baseline"], lambda m: m["training error"]),
        Check("The bottlenecks are alive.", _are_alive),
    ),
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
            "Width 2 has the published accuracy.",
            "Tables 4 and 5",
            lambda m: _matches(m, range(2, 3), 0.02),
            rows=PUBLISHED_ROWS,
        ),
        Claim(
            "Widths 3 to 6 have the published accuracy.",
            "Tables 4 and 5",
            lambda m: _matches(m, range(3, 7), 0.01),
            rows=PUBLISHED_ROWS,
        ),
    ),
    draw=_draw,
    tabulate=_tabulate,
    intervals=INTERVALS,
    credit=CREDIT,
)
