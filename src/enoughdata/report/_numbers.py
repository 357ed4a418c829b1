"""Numbers as a reader wants them: no more digits than they deserve."""

import math

from enoughdata._errors import count as count

_SHARES = ("accuracy", "error", "balanced_accuracy", "recall")


def is_share(metric: str) -> bool:
    """Whether the metric reads best as a percentage."""
    return metric in _SHARES


def score(value: float | None, metric: str) -> str:
    """``87.3%``, ``0.912`` or ``47,300``."""
    if value is None or not math.isfinite(value):
        return "?"
    if is_share(metric):
        return f"{value:.2%}" if 5e-5 < min(value, 1 - value) < 0.002 else f"{value:.1%}"
    return f"{value:.3f}" if metric in ("r2", "f1", "roc_auc") and abs(value) < 10 else rounded(value, 3)


def change(difference: float, metric: str) -> str:
    """``+1.2%`` or ``−0.031``."""
    return "?" if not math.isfinite(difference) else "+−"[difference < 0] + score(abs(difference), metric)


def exact(value: float, metric: str) -> str:
    """A number that the user chose, such as a goal."""
    return f"{100 * value:.10g}%" if is_share(metric) else f"{value:,.10g}"


def rounded(value: float, digits: int = 2) -> str:
    """To some significant digits, with thousands separated."""
    if not value or not 1e-5 < abs(value) < 1e15:
        return f"{value:.{digits}g}"
    places = digits - 1 - math.floor(math.log10(abs(value)))
    return f"{round(value, places):,.{max(places, 0)}f}"


def size(value: float) -> str:
    """An estimated number of examples."""
    return f"{round(value):,}" if value < 100 else rounded(value)


def at_least(value: float) -> str:
    """A number of examples to buy, rounded up so that it still suffices."""
    step = 10 ** max(math.floor(math.log10(max(value, 1))) - 1, 0)
    return f"{math.ceil(value / step) * step:,}"


def chance(probability: float) -> str:
    """Rounded down, so that it never seems to meet a confidence that it misses; and never certain."""
    return (
        "under 1%"
        if probability < 0.01
        else "over 99%"
        if probability > 0.99
        else f"{math.floor(100 * probability)}%"
    )


def times(ratio: float) -> str:
    """``1.4×`` or ``14×``."""
    return f"{ratio:,.0f}×" if ratio >= 9.95 else f"{ratio:.1f}×" if ratio >= 0.095 else f"{ratio:.2g}×"
