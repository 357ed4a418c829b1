"""Learning curves."""

from collections.abc import Mapping
from itertools import cycle

import numpy as np
from matplotlib.axes import Axes

from enoughdata.plots._style import COLOURS, axes_or_new, literal, metric_label, size_axis, tidy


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
    label = metric_label(metric)
    ax.set_ylabel(literal(label[:1].upper() + label[1:]))
    size_axis(ax)
    tidy(ax)
    return ax
