"""Scores against the width of a bottleneck."""

from collections.abc import Mapping, Sequence

from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from enoughdata.plots._style import COLOURS, GRID, MUTED, axes_or_new, metric_label, tidy


def draw_widths(
    table: Mapping[str, Sequence[float]], dimension: int, metric: str, ax: Axes | None = None
) -> Axes:
    """Draw the columns of an effective dimension's table, and mark that dimension."""
    ax, widths = axes_or_new(ax), table["width"]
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
