"""Figs. 6 to 11: error by epoch on growing subsets, and the law beside the measured curve."""

from collections.abc import Callable, Iterator
from functools import cache, partial

import numpy as np
from matplotlib import colormaps
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter
from scipy import optimize

from enoughdata.plots._panels import legend_below, panels
from enoughdata.plots._style import COLOURS, INK, size_axis
from enoughdata.studies._complexity import FORM_TITLES, INTERVALS, PAPER
from enoughdata.studies._complexity.rows import CREDIT, NetworkScale, checks, declare_rows, facts, load
from enoughdata.studies._complexity.subsets import DIMENSIONS, SHARES, Subsets, SubsetScale
from enoughdata.studies._declaration import CaptionedFigure, Claim, Measured, Study, Table
from enoughdata.studies._verdicts import NEGLIGIBLE_SHARE, Evidence, above, below, exceeds, jackknife
from enoughdata.theory._law import Law, with_best_radius
from enoughdata.theory._nearest_point import Gaussian

# How many of the sizes a fit sees: all, or as a forecast those up to 1/8.
FIT, FORECAST = len(SHARES), int((SHARES <= 1 / 8).sum())
_HALF = SHARES.tolist().index(1 / 2)
# A relative gap needs an error above 0.
_LEAST_ERROR = 1e-4
_MATCHES = 0.1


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
        self.sizes, self.repeats = m["sizes"][:, 0], m["test"]
        self.errors = np.maximum(self.repeats.mean(axis=1), _LEAST_ERROR)
        self.stated: int = m.settings.published.dimension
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
        logs, errors = np.log(self.sizes[:seen]), self.errors[:seen]
        start = np.polyfit(logs, np.log(errors), 1)
        best = optimize.least_squares(lambda line: np.exp(np.polyval(line, logs)) / errors - 1, start).x
        return lambda sizes: np.exp(np.polyval(best, np.log(sizes)))

    def gap(self, predict: Callable[[np.ndarray], np.ndarray], seen: int) -> float:
        """The mean relative gap at the sizes that were not seen, or at all if all were."""
        return float(np.abs(predict(self.sizes) / self.errors - 1)[seen % FIT :].mean())

    def gaps(self) -> dict[str, tuple[str, str]]:
        """Each method's gap as a fit and as a forecast, in words."""

        def of_law(form: str, seen: int, d: int | None) -> str:
            law = self.law(d, form, seen) if d else self.best_law(form, seen)
            gap = f"{self.gap(law.error, seen):.1%}"
            return f"{gap} (d = {law.dimension})" if d is None else gap

        lines = {
            f"{title}, {'stated' if d else 'best'} d": (of_law(form, FIT, d), of_law(form, FORECAST, d))
            for d in (self.stated, None)
            for form, title in FORM_TITLES.items()
        }
        fit, forecast = (f"{self.gap(self.power_law(seen), seen):.1%}" for seen in (FIT, FORECAST))
        return lines | {"A power law": (fit, forecast)}

    def _law(self, d: int, form: str, network: int) -> Law:
        gaussians = self._gaussians[network]
        train, test = (Gaussian(*pair).first(d) for pair in gaussians)
        return Law(d, 1.0, form, train, test) if np.isfinite(gaussians).all() else Law(d, 1.0, form)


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
    method="A network is trained on 1/32, 1/16, 1/8, 1/4, 1/2, 3/4 and all of the data. The law's radius δ is "
    "fitted to the test errors for d = 1 to 5, with Gaussians from the network that saw half.",
    rows=list(declare_rows(_extend)),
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
