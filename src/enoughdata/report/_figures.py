"""A report's figures."""

from collections.abc import Mapping, Sequence
from itertools import cycle

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter

from enoughdata._forecast._results import PartResult, Scores
from enoughdata.plots._curves import draw_curves, draw_forecast, draw_level
from enoughdata.plots._style import COLOURS, MUTED, literal, metric_heading, size_axis, tidy
from enoughdata.plots._widths import draw_widths
from enoughdata.report._measured import MeasuredResults
from enoughdata.report._numbers import SHARE, exact, is_share, plural, score
from enoughdata.report._results import Bottleneck, Gain, LawFit, Outlook, Results

MOST_PART_LINES = 6


def draw_outlook(results: Outlook, ax: Axes) -> Axes:
    """The curve, its forecast band, the law, the goal and the score of guessing."""
    curve, forecast, metric = results.curve, results.forecast, results.metric
    draw_curves({"Measured": _measured(curve)}, metric, ax)
    if forecast and (band := forecast.band) and results.beats_guessing:
        draw_forecast(ax, band.sizes, band.quantiles, is_checked=results.is_checked)
    if isinstance(results, Results) and isinstance(law := results.law, LawFit) and law.reason is None:
        label = f"The law, d = {results.effective_dimension}"
        ax.plot(law.sizes, law.scores, "-.", color=COLOURS[3], linewidth=1.2, label=label)
        ax.legend(frameon=False)
    if forecast and forecast.goal is not None:
        draw_level(ax, forecast.goal, f"Goal, {exact(forecast.goal, metric)}")
    if trivial := curve.trivial:
        bottom, top = ax.get_ylim()
        draw_level(ax, trivial.score, f"Always the {trivial.name}", MUTED)
        # A level far from the curve would squash it; the legend then gives the number instead.
        if not bottom - (top - bottom) / 4 < trivial.score < top + (top - bottom) / 4:
            ax.lines[-1].set_label(
                f"Always the {trivial.name}: {score(trivial.score, metric)} (off the plot)"
            )
            ax.set_ylim(bottom, top)
            ax.legend(frameon=False)
    if isinstance(results, MeasuredResults):
        if results.zero_shot is not None:
            draw_level(ax, results.zero_shot, "Without training", MUTED)
        size_axis(ax, size_label(results.unit))
    return score_axis(ax, metric)


def size_label(unit: str) -> str:
    """The name of the axis of sizes."""
    return "Percent of the data" if unit == SHARE else literal(f"Training {plural(unit)}")


def draw_bottleneck(found: Bottleneck, ax: Axes) -> Axes:
    """The scores by width."""
    return score_axis(draw_widths(found.table, found.dimension, found.metric, ax), found.metric)


def draw_cost(curves: Mapping[str, Scores | Gain | None], metric: str, ax: Axes) -> Axes:
    """Paired curves by name: the report's own, and those of its gains that were measured."""
    draw_curves({name: _measured(curve) for name, curve in curves.items() if curve}, metric, ax)
    return score_axis(ax, metric)


def draw_parts(parts: Sequence[PartResult], metric: str, ax: Axes) -> Axes:
    """The curve of each class or slice, and a dashed line to its forecast. All but the first few are grey."""
    lines = []
    for position, (part, colour) in enumerate(zip(parts, cycle(COLOURS))):
        if position >= MOST_PART_LINES:
            ax.plot(part.sizes, part.means, color="#c9ced6", linewidth=0.8, zorder=1)
            continue
        lines += ax.plot(part.sizes, part.means, "o-", color=colour, markersize=3)
        ax.plot([part.sizes[-1], part.ahead.n], [part.means[-1], part.ahead.value], "--", color=colour)
    ax.legend(lines, [literal(_shortened(part.name)) for part in parts[: len(lines)]], frameon=False)
    ax.set_ylabel(literal(metric_heading(metric)))
    size_axis(ax)
    tidy(ax)
    return score_axis(ax, metric)


def _measured(curve: Scores | Gain) -> tuple[np.ndarray, np.ndarray]:
    return curve.sizes, curve.scores


def _shortened(name: str) -> str:
    return name if len(name) <= 30 else f"{name[:29]}…"


def score_axis(ax: Axes, metric: str) -> Axes:
    """Write the scores on the y axis as the report does."""
    percent = is_share(metric)
    ax.yaxis.set_major_formatter(FuncFormatter(lambda v, _: f"{100 * v:.4g}%" if percent else f"{v:,.8g}"))
    return ax
