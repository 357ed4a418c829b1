"""The figures of a report: the curve with its forecast, the classes and slices, and the calibration."""

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import cycle

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter

from enoughdata._curves.curve import Curve, Estimate
from enoughdata._forecast.forecast import PartForecast
from enoughdata._plots.drawing import draw_curves, draw_forecast, draw_level, draw_widths
from enoughdata._plots.style import COLOURS, MUTED, literal, metric_heading, size_axis, tidy
from enoughdata._report import numbers as show
from enoughdata._report.view import Drawing
from enoughdata._results.findings import Bottleneck, CalibrationAt, Gain, LawFit
from enoughdata._results.results import MEASURED, AnyResults

COLOURED_PARTS = 6  # Further classes or slices are grey.
_LONGEST_NAME = 30
_HIGHEST_SLOPE_DRAWN = 2.5


def common_drawings(results: AnyResults) -> dict[str, Drawing]:
    """The figures that a report has whatever its kind of input, by their names in the templates."""
    drawings: dict[str, Drawing] = {}
    forecast = results.forecast
    if forecast and forecast.classes:
        metric = "f1" if results.data.task == "multilabel" else "recall"
        drawings["classes"] = partial(_draw_parts, forecast.classes, metric)
    if forecast and forecast.slices:
        drawings["slices"] = partial(_draw_parts, forecast.slices, results.metric)
    if isinstance(results.bottleneck, Bottleneck):
        drawings["widths"] = partial(_draw_bottleneck, results.bottleneck)
    if isinstance(results.law, LawFit) and results.law.reason is None:
        drawings["law"] = partial(draw_outlook, results)
    if results.planning:
        drawings |= _calibration_drawings(results.planning.calibration)
    return drawings


def draw_outlook(results: AnyResults, ax: Axes) -> Axes:
    """The curve, its forecast band, the law, the goal and the score of guessing."""
    metric = results.metric
    draw_curves({"Measured": (results.curve.sizes, results.curve.scores)}, metric, ax)

    band = results.forecast.band if results.forecast else None
    if band and results.shows_skill:
        draw_forecast(ax, band.sizes, band.quantiles, is_checked=results.is_checked)

    law = results.law
    if isinstance(law, LawFit) and law.reason is None:
        label = f"The law, d = {results.effective_dimension}"
        ax.plot(law.sizes, law.scores, "-.", color=COLOURS[3], linewidth=1.2, label=label)
        ax.legend(frameon=False)

    if results.goal is not None:
        draw_level(ax, results.goal, f"Goal, {show.exact(results.goal, metric)}")
    if trivial := results.curve.trivial:
        _draw_guessing(ax, trivial.score, f"Always the {trivial.name}", metric)
    if results.zero_shot is not None:
        draw_level(ax, results.zero_shot, "Without training", MUTED)
    if results.kind == MEASURED:
        size_axis(ax, literal(size_label(results.unit)))
    return score_axis(ax, metric)


def draw_cost(curves: Mapping[str, Curve | Gain | None], metric: str, ax: Axes) -> Axes:
    """Paired curves by name: the report's own, and those of its gains that were measured."""
    lines = {}
    for name, curve in curves.items():
        if isinstance(curve, Gain):
            curve = curve.curve
        if curve is not None:
            lines[name] = (curve.sizes, curve.scores)
    draw_curves(lines, metric, ax)
    return score_axis(ax, metric)


def size_label(unit: str) -> str:
    """The name of the axis of sizes."""
    if unit == show.SHARE:
        return "Percent of the data"
    return f"Training {show.plural(unit)}"


def score_axis(ax: Axes, metric: str) -> Axes:
    """Write the scores on the y axis as the report does."""
    ax.yaxis.set_major_formatter(FuncFormatter(lambda score, _: show.tick(score, metric)))
    return ax


def _draw_guessing(ax: Axes, score: float, label: str, metric: str) -> None:
    """A level far from the curve would squash it, so then only the legend gives the number."""
    bottom, top = ax.get_ylim()
    margin = (top - bottom) / 4
    draw_level(ax, score, label, MUTED)
    if not bottom - margin < score < top + margin:
        ax.lines[-1].set_label(f"{label}: {show.score(score, metric)} (off the plot)")
        ax.set_ylim(bottom, top)
        ax.legend(frameon=False)


def _draw_bottleneck(found: Bottleneck, ax: Axes) -> Axes:
    """The score at each width of the bottleneck."""
    draw_widths(found.table, found.dimension, found.metric, ax)
    return score_axis(ax, found.metric)


def _draw_parts(parts: Sequence[PartForecast], metric: str, ax: Axes) -> Axes:
    """The curve of each class or slice, and a dashed line to its forecast."""
    coloured = parts[:COLOURED_PARTS]
    lines = []
    for part, colour in zip(coloured, cycle(COLOURS)):
        lines += ax.plot(part.sizes, part.means, "o-", color=colour, markersize=3)
        ax.plot([part.sizes[-1], part.ahead.n], [part.means[-1], part.ahead.value], "--", color=colour)
    for part in parts[COLOURED_PARTS:]:
        ax.plot(part.sizes, part.means, color="#c9ced6", linewidth=0.8, zorder=1)
    ax.legend(lines, [literal(_shortened(part.name)) for part in coloured], frameon=False)
    ax.set_ylabel(literal(metric_heading(metric)))
    size_axis(ax)
    tidy(ax)
    return score_axis(ax, metric)


def _shortened(name: str) -> str:
    if len(name) <= _LONGEST_NAME:
        return name
    return f"{name[: _LONGEST_NAME - 1]}…"


def _calibration_drawings(points: Sequence[CalibrationAt]) -> dict[str, Drawing]:
    """The calibration slope and the instability by size, each if it was measured at several sizes."""
    slopes = {point.n: point.slope for point in points}
    instabilities = {point.n: point.instability for point in points if point.instability}
    drawings: dict[str, Drawing] = {}
    if len(slopes) > 1:
        drawings["slope"] = partial(_draw_slope, slopes)
    if len(instabilities) > 1:
        drawings["instability"] = partial(_draw_instability, instabilities)
    return drawings


def _draw_slope(slopes: dict[int, Estimate], ax: Axes) -> Axes:
    _draw_estimates(slopes, "Calibration slope", ax)
    ax.axhline(1, color=MUTED, linestyle="--", label="Well calibrated")
    bottom, top = ax.get_ylim()
    ax.set_ylim(np.clip(bottom, -1, 0), np.clip(top, 1.2, _HIGHEST_SLOPE_DRAWN))
    ax.legend(frameon=False)
    return ax


def _draw_instability(instabilities: dict[int, Estimate], ax: Axes) -> Axes:
    _draw_estimates(instabilities, "Difference in risk, in points", ax)
    ax.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{100 * value:.3g}"))
    ax.set_ylim(bottom=0)
    return ax


def _draw_estimates(by_size: dict[int, Estimate], label: str, ax: Axes) -> None:
    """A line with its interval as a band."""
    sizes = list(by_size)
    estimates = by_size.values()
    ax.plot(sizes, [one.value for one in estimates], "o-", color=COLOURS[0], markersize=4, label="Measured")
    lows = [one.low for one in estimates]
    highs = [one.high for one in estimates]
    ax.fill_between(sizes, lows, highs, color=COLOURS[0], alpha=0.15, linewidth=0)
    ax.set_ylabel(label)
    size_axis(ax)
    tidy(ax)
