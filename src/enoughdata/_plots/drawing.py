"""The plots that reports and studies share: curves, forecasts, bottlenecks and panels.

Samples have their repeats on the last axis, and are drawn as a mean with one standard deviation each way.
"""

from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from enoughdata._plots.style import (
    COLOURS,
    GRID,
    MUTED,
    axes_or_new,
    literal,
    metric_heading,
    metric_label,
    size_axis,
    tidy,
)

_WIDTH = 10.5  # Of a study's figure, in inches.


def draw_curves(
    curves: Mapping[str, tuple[np.ndarray, np.ndarray]], metric: str, ax: Axes | None = None
) -> Axes:
    """Draw each named ``(sizes, scores)``: a line through the means, and a faint dot for every repeat."""
    ax = axes_or_new(ax)
    lines = []
    for (name, (sizes, scores)), colour in zip(curves.items(), cycle(COLOURS)):
        mean = np.nanmean(scores, axis=1)
        lines += ax.plot(sizes, mean, "o-", color=colour, markersize=4, linewidth=1.8, label=literal(name))
        repeated = np.repeat(sizes, scores.shape[1])
        ax.scatter(repeated, scores.ravel(), s=9, color=colour, alpha=0.3, linewidths=0)
    if len(lines) > 1:
        ax.legend(lines, map(literal, curves), frameon=False)
    ax.set_ylabel(literal(metric_heading(metric)))
    size_axis(ax)
    tidy(ax)
    return ax


def draw_forecast(ax: Axes, sizes: np.ndarray, quantiles: np.ndarray, *, is_checked: bool = True) -> None:
    """Continue the first curve on ``ax`` with the 5, 25, 50, 75 and 95% quantiles, of shape (sizes, 5)."""
    low, lower, median, upper, high = np.transpose(quantiles)
    colour = COLOURS[0]
    ax.lines[0].set_label("Measured")
    ax.plot(sizes, median, "--", color=colour, linewidth=1.8, label="Forecast")
    label = f"Range, {'' if is_checked else 'aiming at '}9 times in 10 (dark: 5 in 10)"
    ax.fill_between(sizes, low, high, color=colour, alpha=0.13, linewidth=0, label=label)
    ax.fill_between(sizes, lower, upper, color=colour, alpha=0.17, linewidth=0)
    ax.legend(frameon=False)
    size_axis(ax)


def draw_level(ax: Axes, score: float, label: str, colour: str = COLOURS[2]) -> None:
    """A horizontal line, such as a goal, which joins the legend."""
    ax.axhline(score, color=colour, linestyle=":", linewidth=1.6, label=literal(label))
    ax.legend(frameon=False)


def draw_widths(
    table: Mapping[str, Sequence[float]], dimension: int, metric: str, ax: Axes | None = None
) -> Axes:
    """Draw the columns of an effective dimension's table, and mark that dimension."""
    ax = axes_or_new(ax)
    widths = table["width"]
    ax.plot(widths, table["score"], "o-", color=COLOURS[0], markersize=5, label="With the bottleneck")
    ax.plot(
        widths,
        table["nearest_neighbour"],
        "s-",
        color=COLOURS[1],
        markersize=4,
        label="Nearest neighbour in it",
    )
    ax.axhline(table["baseline"][0], color=MUTED, linestyle="--", linewidth=1.3, label="Without a bottleneck")
    ax.axvspan(
        dimension - 0.15, dimension + 0.15, color=GRID, zorder=0, label=f"Effective dimension, {dimension}"
    )
    label = metric_label(metric)
    ax.set(xlabel="Width of the bottleneck", ylabel=label[:1].upper() + label[1:])
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.legend(frameon=False)
    tidy(ax)
    return ax


def panels(titles: Sequence[str], *, columns: int | None = None, same_y: bool = True) -> tuple[Figure, Any]:
    """A figure with one lettered panel for each title, and the panels in reading order."""
    if columns is None:
        columns = len(titles)
    rows = -(-len(titles) // columns)
    figure = Figure(figsize=(_WIDTH, 0.9 + 2.9 * rows), layout="constrained")
    axes = figure.subplots(rows, columns, sharey=same_y, squeeze=False).ravel()
    for index, (ax, title) in enumerate(zip(axes, titles, strict=True)):
        ax.set_title(literal(f"({chr(ord('a') + index)}) {title}"), loc="left", fontsize=11)
        tidy(ax)
    return figure, axes


def legend_below(figure: Figure, ax: Axes, title: str | None = None, columns: int = 6) -> None:
    """One legend for the whole figure, from the labels in ``ax``."""
    handles, labels = ax.get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside lower center", ncols=columns, frameon=False, title=title)


def draw_lines(ax: Axes, x: Sequence[float], series: Mapping[str, np.ndarray], *, ordered: bool) -> None:
    """One line for each array of shape (x, repeats). ``ordered`` series go from dark to light."""
    for (label, samples), colour in zip(series.items(), _colours(len(series), ordered), strict=False):
        mean, spread = _mean_and_spread(samples)
        ax.plot(x, mean, "o-", color=colour, markersize=3.5, linewidth=1.6, label=literal(label))
        ax.fill_between(x, mean - spread, mean + spread, color=colour, alpha=0.12, linewidth=0)


def draw_bars(
    ax: Axes, groups: Sequence[object], series: Mapping[str, np.ndarray], *, ordered: bool = False
) -> None:
    """A cluster of bars for each group, with one bar from each array of shape (groups, repeats)."""
    width = 0.8 / len(series)
    colours = _colours(len(series), ordered)
    for index, ((label, samples), colour) in enumerate(zip(series.items(), colours, strict=False)):
        mean, spread = _mean_and_spread(samples)
        places = np.arange(len(groups)) - 0.4 + (index + 0.5) * width
        ax.bar(places, mean, width, yerr=spread, color=colour, label=literal(label), error_kw={"lw": 0.8})
    ax.set_xticks(range(len(groups)), map(literal, groups))
    ax.grid(visible=False, axis="x")


def draw_violins(ax: Axes, groups: Sequence[object], series: Mapping[str, np.ndarray]) -> None:
    """Violins side by side, from histograms of shape (groups, bins) whose bins divide 0 to 1 evenly."""
    width = 0.9 / len(series)
    colours = _colours(len(series), ordered=True)
    for index, ((label, histograms), colour) in enumerate(zip(series.items(), colours, strict=False)):
        for group, counts in enumerate(histograms):
            middle = group - 0.45 + (index + 0.5) * width
            edges = np.linspace(0, 1, len(counts) + 1)
            half = np.repeat(counts, 2) / max(counts.max(), 1e-12) * width / 2
            name = None if group else literal(label)
            heights = np.repeat(edges, 2)[1:-1]
            ax.fill_betweenx(heights, middle - half, middle + half, color=colour, linewidth=0, label=name)
    ax.set_xticks(range(len(groups)), map(literal, groups))
    ax.grid(visible=False, axis="x")


def gallery(rows: Mapping[str, Mapping[str, np.ndarray]]) -> Figure:
    """Named rows of captioned images with values from 0 to 1, all at one scale."""
    columns = max(map(len, rows.values()))
    edge = max(len(image) for row in rows.values() for image in row.values())
    side = min(_WIDTH / columns, 2.0)
    figure = Figure(figsize=(_WIDTH, (side + 0.3) * len(rows)), layout="compressed")
    axes = figure.subplots(len(rows), columns, squeeze=False)
    for line, (name, row) in zip(axes, rows.items(), strict=True):
        for ax in line:
            ax.set(xticks=[], yticks=[], frame_on=False)
        line[0].set_ylabel(literal(name))
        for ax, (caption, image) in zip(line, row.items(), strict=False):
            half = len(image) / 2
            ax.imshow(image, cmap="gray", vmin=0, vmax=1, extent=(-half, half, -half, half))
            ax.set(xlim=(-edge / 2, edge / 2), ylim=(-edge / 2, edge / 2))
            ax.set_title(literal(caption), fontsize=10)
    return figure


def _colours(count: int, ordered: bool) -> Any:
    if ordered:
        return colormaps["viridis"](np.linspace(0.05, 0.85, count))
    return cycle(COLOURS)


def _mean_and_spread(samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    samples = np.asarray(samples)
    return samples.mean(axis=-1), samples.std(axis=-1, ddof=int(samples.shape[-1] > 1))
