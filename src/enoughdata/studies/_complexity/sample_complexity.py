"""Figs. 6 to 11: error by epoch on growing subsets, and the law fitted to it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter
from scipy import optimize
from sklearn.base import clone

from enoughdata._errors import InputError
from enoughdata._plots.drawing import legend_below, panels
from enoughdata._plots.style import COLOURS, INK, size_axis
from enoughdata._running.fingerprint import fingerprint
from enoughdata._running.libraries import environment, release_of
from enoughdata._running.runner import Arrays, Runner
from enoughdata.networks import Protocol
from enoughdata.studies._complexity import FORM_TITLES, INTERVALS, PAPER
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
from enoughdata.studies._complexity.rows import declare_rows
from enoughdata.studies._cost import Cost, time_passes
from enoughdata.studies._declaration import CaptionedFigure, Claim, Measured, Study, Table
from enoughdata.studies._evidence import NEGLIGIBLE_SHARE, Evidence, above, below, exceeds, jackknife
from enoughdata.studies._sweeps import stretched
from enoughdata.theory._law import Gaussian, Law, principal_gaussians, with_best_radius

# The shares of the training examples that get a network each.
SHARES = np.array([1 / 32, 1 / 16, 1 / 8, 1 / 4, 1 / 2, 3 / 4, 1])
# The dimensions at which the law is fitted.
DIMENSIONS = range(1, 6)
# How many of the sizes a fit sees: all, or as a forecast those up to 1/8.
FIT = len(SHARES)
FORECAST = int((SHARES <= 1 / 8).sum())
_HALF = SHARES.tolist().index(1 / 2)
# A relative gap needs an error above 0.
_LEAST_ERROR = 1e-4
# The law matches a curve if the mean relative gap is below this.
_MATCHES = 0.1


@dataclass(frozen=True, kw_only=True)
class SubsetScale(NetworkScale):
    """With few epochs a small subset would get too few steps to be learned, so a share s may get 1/√s as many."""

    more_epochs_for_small_subsets: bool
    limit_on_test_examples_each_epoch: int | None

    def protocol_for(self, share: float) -> Protocol:
        return stretched(self.training, share) if self.more_epochs_for_small_subsets else self.training


@dataclass(frozen=True, eq=False)
class Subsets:
    """One network for each share of the training examples. Each subset contains the smaller ones."""

    scale: SubsetScale
    images: Images

    def run(self, runner: Runner, seed: int) -> dict[str, np.ndarray]:
        learner = self.scale.learner(runner, seed)
        order = self.images.order(seed)
        images = self.scale.inputs(self.images, runner)
        identity = fingerprint([environment(), release_of("torch"), self.scale, self.images, learner])
        sizes = np.maximum(np.round(SHARES * len(order)).astype(int), 2)
        calls = {
            f"subset {identity} {share}": partial(_train, learner, self.scale, images, share, order[:size])
            for share, size in zip(SHARES[::-1], sizes[::-1], strict=True)
        }
        found = list(runner.run(calls, label="Training", device=learner.device).found.values())
        arrays = {name: np.stack([one[name] for one in reversed(found)]) for name in found[0]}
        return {"sizes": sizes, **arrays}

    def cost(self, runner: Runner, repeats: int, *, timed: bool) -> Cost:
        scale = self.scale
        train = self.images.train
        timed = timed and not scale.frozen_encoder
        passes = sum(share * len(train.y) * scale.protocol_for(share).max_epochs for share in SHARES)
        seconds = time_passes(scale.learner(runner, 0), train.X, train.y, passes, runner) if timed else 0
        return Cost(repeats * len(SHARES), repeats * len(SHARES), repeats * seconds)


def _train(learner: Any, scale: SubsetScale, images: Images, share: float, rows: np.ndarray) -> Arrays:
    """Train on one subset. Gives the errors by epoch and at the end, and the Gaussians of the last hidden layer."""
    test = images.test
    count = len(images.test.y)
    watched_count = min(count, scale.limit_on_test_examples_each_epoch or count)
    watched = rows_of(test, np.linspace(0, count - 1, watched_count, dtype=int))
    network = clone(learner).set_params(protocol=scale.protocol_for(share))
    try:
        network.fit(*rows_of(images.train, rows), X_test=watched.X, y_test=watched.y)
    except FloatingPointError as error:
        raise InputError(f"The network for {len(rows):,} examples could not be trained. {error}") from error

    course = np.full((2, scale.protocol_for(SHARES[0]).max_epochs), np.nan)
    course[:, : len(network.history_)] = network.history_[["train_error", "test_error"]].to_numpy().T
    seen = rows_of(images.train, np.resize(rows, np.clip(len(rows), 10, MOST_REREAD)))
    sample = rows_of(test, np.arange(min(count, MOST_REREAD)))
    try:
        gaussians = np.array(
            principal_gaussians(network.activations(seen.X), network.activations(sample.X), DIMENSIONS[-1])
        )
    except InputError:  # The features span too few dimensions, as those of a network that learned nothing do.
        gaussians = np.full((2, 2, DIMENSIONS[-1]), np.nan)
    return {
        "course": course.round(4),
        "train": scale.wrong(network.predict(seen.X), seen.y).mean(),
        "test": scale.wrong(network.predict(test.X), test.y).mean(),
        "gaussians": gaussians,
    }


def _extend(base: NetworkScale, scale: str) -> SubsetScale:
    watched = None if scale == "paper" else 100
    return SubsetScale(
        **vars(base),
        more_epochs_for_small_subsets=scale == "laptop",
        limit_on_test_examples_each_epoch=watched,
    )


class Curves:
    """A row's measured errors, and fits of the law and of a power law to them or to a jackknife sample."""

    def __init__(self, m: Measured) -> None:
        self.sizes = m["sizes"][:, 0]
        self.repeats = m["test"]
        self.errors = np.maximum(self.repeats.mean(axis=1), _LEAST_ERROR)
        self.stated: int = m.settings.task.dimension
        self._gaussians = m["gaussians"][..., 0]
        self._unfitted = cache(self._law)

    def law(self, d: int, form: str, seen: int = FIT, errors: np.ndarray | None = None) -> Law:
        """Fitted to the first sizes, on the features of the network for half the data, or for the largest seen."""
        errors = self.errors if errors is None else np.maximum(errors, _LEAST_ERROR)
        return with_best_radius(
            self._unfitted(d, form, min(_HALF, seen - 1)), self.sizes[:seen], errors[:seen]
        )

    def best_law(self, form: str, seen: int) -> Law:
        """At the dimension that fits the sizes seen best."""
        return min((self.law(d, form, seen) for d in DIMENSIONS), key=lambda law: law.gap or 0)

    def power_law(self, seen: int) -> Callable[[np.ndarray], np.ndarray]:
        """``a N^b``, by the same least squares on the relative gap."""
        logs = np.log(self.sizes[:seen])
        errors = self.errors[:seen]
        start = np.polyfit(logs, np.log(errors), 1)
        best = optimize.least_squares(lambda line: np.exp(np.polyval(line, logs)) / errors - 1, start).x
        return lambda sizes: np.exp(np.polyval(best, np.log(sizes)))

    def gap(self, predict: Callable[[np.ndarray], np.ndarray], seen: int) -> float:
        """The mean relative gap at the sizes that were not seen, or at all if all were."""
        gaps = np.abs(predict(self.sizes) / self.errors - 1)
        if seen < FIT:
            gaps = gaps[seen:]
        return float(gaps.mean())

    def gaps(self) -> dict[str, tuple[str, str]]:
        """Each method's gap as a fit and as a forecast, in words."""

        def at_stated_d(form: str, seen: int) -> str:
            return f"{self.gap(self.law(self.stated, form, seen).error, seen):.1%}"

        def at_best_d(form: str, seen: int) -> str:
            law = self.best_law(form, seen)
            return f"{self.gap(law.error, seen):.1%} (d = {law.dimension})"

        lines = {
            f"{title}, {which} d": (gap(form, FIT), gap(form, FORECAST))
            for which, gap in (("stated", at_stated_d), ("best", at_best_d))
            for form, title in FORM_TITLES.items()
        }
        fit, forecast = (f"{self.gap(self.power_law(seen), seen):.1%}" for seen in (FIT, FORECAST))
        return lines | {"A power law": (fit, forecast)}

    def _law(self, d: int, form: str, network: int) -> Law:
        gaussians = self._gaussians[network]
        if not np.isfinite(gaussians).all():
            return Law(d, 1.0, form)
        train, test = (Gaussian(*pair).first(d) for pair in gaussians)
        return Law(d, 1.0, form, train, test)


def _falls(m: Measured) -> Evidence:
    errors = m["test"]
    falls = {"1/32 to 1/8": 1 - errors[2] / errors[0], "1/8 to all": 1 - errors[-1] / errors[2]}
    return above("Relative fall in test error", falls, NEGLIGIBLE_SHARE)


def _matches(m: Measured) -> Evidence:
    curves = Curves(m)
    gaps = jackknife(lambda errors: curves.law(curves.stated, "cube", errors=errors).gap or 0, curves.repeats)
    return below(f"Mean relative gap at d = {curves.stated}", gaps, _MATCHES)


def _matches_best(m: Measured) -> Evidence:
    curves = Curves(m)
    leads = jackknife(partial(_lead, curves), curves.repeats)
    return exceeds(f"The least gap at another d, less that at d = {curves.stated}", leads, 0)


def _lead(curves: Curves, errors: np.ndarray) -> float:
    gaps = {d: curves.law(d, "cube", errors=errors).gap or 0 for d in DIMENSIONS}
    stated = gaps.pop(curves.stated)
    return min(gaps.values()) - stated


def _draw(m: Measured) -> Iterator[CaptionedFigure]:
    curves = Curves(m)
    figure, axes = panels(["Training error", "Test error"])
    colours = colormaps["viridis"](np.linspace(0.85, 0.05, len(SHARES)))
    for size, course, colour in zip(curves.sizes, m["course"].mean(axis=-1), colours, strict=True):
        for ax, errors in zip(axes, course, strict=True):
            ax.plot(1 + np.arange(len(errors)), errors, color=colour, linewidth=1.4, label=f"{size:,.0f}")
            ax.set_xlabel("Epoch")
    legend_below(figure, axes[0], "Training examples", columns=len(SHARES))
    yield CaptionedFigure(figure, "Error by epoch, on growing subsets (Figs. 6 to 10).")

    figure, axes = panels(list(FORM_TITLES.values()))
    sizes = np.geomspace(curves.sizes[0], curves.sizes[-1], 40)
    for ax, form in zip(axes, FORM_TITLES, strict=True):
        for d, colour in zip(DIMENSIONS, COLOURS, strict=False):
            ax.plot(sizes, curves.law(d, form).error(sizes), color=colour, linewidth=1.3, label=f"d = {d}")
        ax.plot(curves.sizes, curves.errors, "o", color=INK, markersize=5, label="Measured")
        if curves.errors.max() > 3 * curves.errors.min():
            ax.set_yscale("log")
            ax.yaxis.set_major_locator(LogLocator(subs=(1, 2, 3, 5, 7)))
            ax.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
            ax.yaxis.set_minor_formatter(NullFormatter())
        size_axis(ax)
    axes[0].set_ylabel("Test error")
    legend_below(figure, axes[0])
    yield CaptionedFigure(
        figure, "The measured curve, and the law at each dimension with its best δ (Fig. 11)."
    )


def _tabulate(m: Measured) -> Iterator[Table]:
    curves = Curves(m)
    yield Table(
        ["", "As a fit", "As a forecast"],
        [[method, *gaps] for method, gaps in curves.gaps().items()],
        f"The mean relative gap to the measured errors; the stated d, from the paper's Table 4, is "
        f"{curves.stated}. A fit sees all seven sizes. A forecast sees those up to 1/8, features included, and is "
        "scored on the other four.",
    )


SAMPLE_COMPLEXITY = Study(
    name="sample-complexity",
    title="Does the law describe a network's learning curve?",
    paper=PAPER,
    source="Figs. 6 to 11",
    thesis="The paper claims that a network's test error follows a law: with N training examples and an "
    "effective dimension of d, it falls as N to the power −1/d.",
    method="A network is trained on 1/32, 1/16, 1/8, 1/4, 1/2, 3/4 and all of the data. The law's radius δ is "
    "fitted to the test errors for d = 1 to 5, with Gaussians from the network that saw half.",
    rows=list(declare_rows(_extend, planned={"mnist": 69, "cifar10-frozen": 6})),
    load=load,
    sweeps=lambda scale, images, seed: [Subsets(scale, images), facts(scale, images)],
    checks=checks(lambda m: 1 - m["test"][-1], lambda m: m["train"]),
    claims=(
        Claim("Test error falls as the subset grows.", "Figs. 6 to 10", _falls),
        Claim("At the paper's effective dimension, its law matches the measured curve.", "Fig. 11", _matches),
        Claim("No other dimension matches it better.", "Fig. 11", _matches_best),
    ),
    draw=_draw,
    tabulate=_tabulate,
    intervals=INTERVALS,
    credit=CREDIT,
)
