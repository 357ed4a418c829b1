"""Learning curves."""

from collections.abc import Mapping
from itertools import cycle

import numpy as np
from matplotlib.axes import Axes

from enoughdata.plots._style import COLOURS, axes_or_new, literal, metric_heading, size_axis, tidy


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
