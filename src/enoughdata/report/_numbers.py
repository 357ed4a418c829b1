"""Numbers as a reader wants them: no more digits than they deserve."""

import math
import unicodedata
from collections.abc import Callable
from functools import partial

from enoughdata._errors import count as count
from enoughdata.curves._statistics import Estimate

_SHARES = ("accuracy", "error", "balanced_accuracy", "recall", "precision", "exact_match")
_UP_TO_ONE = ("r2", "f1", "roc_auc", "concordance", "mcc", "average_precision", "mAP", "IoU", "Dice", "WER", "CER")


def is_share(metric: str) -> bool:
    """Whether the metric reads best as a percentage."""
    return metric in _SHARES or metric.startswith(("top_", "recall_at_"))


def score(value: float | None, metric: str) -> str:
    """``87.3%``, ``0.912`` or ``47,300``."""
    if value is None or not math.isfinite(value):
        return "?"
    if is_share(metric):
        return f"{value:.2%}" if 5e-5 < min(value, 1 - value) < 0.002 else f"{value:.1%}"
    return f"{value:.3f}" if metric.startswith(_UP_TO_ONE) and abs(value) < 10 else rounded(value, 3)


def estimate(found: Estimate, metric: str) -> str:
    """``87.3% (84.0% to 90.1%)``."""
    return _ranged(found, partial(score, metric=metric))


def change(amount: float, metric: str) -> str:
    """``+1.2`` for a share, in points, or else ``−0.031``."""
    if not math.isfinite(amount):
        return "?"
    text = f"{100 * abs(amount):.1f}" if is_share(metric) else score(abs(amount), metric)
    return text if not text.strip("0.") else f"{'−' if amount < 0 else '+'}{text}"


def difference(found: Estimate, metric: str) -> str:
    """``+3.1 points (+0.5 to +6.0)``."""
    return _ranged(found, partial(change, metric=metric), " points" if is_share(metric) else "")


def improvement(found: Estimate, metric: str, sign: int) -> str:
    """A `difference` in which better is always more, and has no sign: ``3.1 points (0.5 to 6.0)``."""
    low, high = sorted([sign * found.low, sign * found.high])
    return difference(Estimate(sign * found.value, low, high), metric).replace("+", "")


def _ranged(found: Estimate, shown: Callable[[float], str], unit: str = "") -> str:
    """One repeat gives no interval."""
    if not (math.isfinite(found.low) and math.isfinite(found.high)):
        return f"{shown(found.value)}{unit}"
    return f"{shown(found.value)}{unit} ({shown(found.low)} to {shown(found.high)})"


def money(amount: float, currency: str | None) -> str:
    """``$1,000``, ``12.50 EUR`` or ``1,000``."""
    number = f"{amount:,.0f}" if amount >= 100 or amount % 1 == 0 else f"{amount:,.2f}"
    if not currency:
        return number
    return f"{currency}{number}" if unicodedata.category(currency[-1]) == "Sc" else f"{number} {currency}"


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


def rounded_up(value: float) -> int:
    """A number of examples to buy, to two digits, so that it still suffices."""
    step = 10 ** max(math.floor(math.log10(max(value, 1))) - 1, 0)
    return math.ceil(value / step) * step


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
