"""The look that every figure shares. It is applied to axes, never to Matplotlib's global settings."""

import re
from typing import TYPE_CHECKING, Literal

from enoughdata._printable import printable

# Sentences use the metrics' labels too, and must not wait for Matplotlib.
if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# Okabe and Ito's palette, which readers with any common colour blindness can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#555555", "#B8A800")
INK = "#1c2430"
MUTED = "#5b6675"
GRID = "#e4e8ee"

_METRIC_LABELS = {
    "roc_auc": "ROC AUC",
    "rmse": "RMSE",
    "mae": "MAE",
    "r2": "R²",
    "f1": "F1",
    "brier": "Brier score",
    "mcc": "MCC",
    "f1_micro": "micro F1",
    "f1_macro": "macro F1",
    "roc_auc_macro": "mean ROC AUC",
    "hamming_loss": "Hamming loss",
}


def literal(text: object) -> str:
    """Text that Matplotlib shows as it is: ``$`` would start mathematics, and a control code breaks SVG."""
    return printable(text, lines=True).replace("$", r"\$")


def metric_label(name: str) -> str:
    """A metric's name as it is written in a sentence."""
    name = re.sub(r"^recall_at_precision_([\d.]+)$", r"recall at \1% precision", name)
    return _METRIC_LABELS.get(name, re.sub(r"^top_(\d)", r"top-\1", name).replace("_", " "))


def metric_heading(name: str) -> str:
    """The same at the start of a line. A name such as mAP keeps its own capitals."""
    label = metric_label(name)
    if label[1:2].isupper():
        return label
    return label[:1].upper() + label[1:]


def axes_or_new(ax: "Axes | None") -> "Axes":
    """The given axes, or new ones in a pyplot figure, which a notebook or ``plt.show()`` displays."""
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(figsize=(7, 4.2), layout="constrained")[1]


def page_axes(width: float = 7.6, height: float = 4.2) -> "Axes":
    """Axes in a figure that pyplot does not know of, for a page."""
    from matplotlib.figure import Figure

    return Figure(figsize=(width, height), layout="constrained").add_subplot()


def figure_of(ax: "Axes") -> "Figure":
    """The whole figure that holds the axes."""
    from matplotlib.figure import Figure

    figure = ax.figure.figure
    assert isinstance(figure, Figure)
    return figure


def tidy(ax: "Axes") -> None:
    """A light grid, and no frame."""
    ax.grid(color=GRID, linewidth=0.8)
    ax.set_axisbelow(True)
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(MUTED)
    ax.tick_params(which="both", colors=MUTED)


def size_axis(ax: "Axes", label: str = "Training examples") -> None:
    """Make x a log axis of counts, written out as 20, 500, 10k, 1M. Call it after drawing."""
    from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

    ax.set_xscale("log")
    left, right = ax.get_xlim()
    ax.xaxis.set_major_locator(LogLocator(subs=tick_steps(right / left), numticks=20))
    ax.xaxis.set_major_formatter(FuncFormatter(lambda value, _: short_count(value)))
    ax.xaxis.set_minor_formatter(NullFormatter())
    ax.set_xlabel(label)


def tick_steps(span: float) -> tuple[float, ...] | Literal["all"]:
    """Where each decade has its ticks, on an axis whose ends differ by the factor ``span``."""
    if span > 2000:
        return (1.0,)
    if span > 100:
        return (1.0, 3.0)
    if span > 6:
        return (1.0, 2.0, 5.0)
    return "all"


def short_count(value: float) -> str:
    """``500``, ``10k`` or ``1M``."""
    for unit, suffix in ((1e9, "B"), (1e6, "M"), (1e3, "k")):
        if value >= unit:
            return f"{value / unit:g}{suffix}"
    return f"{value:g}"
