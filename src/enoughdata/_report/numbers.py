"""Numbers as a reader wants them: no more digits than they deserve."""

import math
import re
import unicodedata
from collections.abc import Callable
from functools import partial

from enoughdata._curves.curve import Estimate
from enoughdata._decision.options import rounded_up as rounded_up
from enoughdata._errors import count as count

SHARE = "percent"  # The unit of sizes that are shares of the data.
_DIVISIBLE = (SHARE, "hour", "minute", "unit")
_SHARES = ("accuracy", "error", "balanced_accuracy", "recall", "precision", "exact_match")
_UP_TO_ONE = (
    "r2",
    "f1",
    "roc_auc",
    "concordance",
    "mcc",
    "average_precision",
    "mAP",
    "IoU",
    "Dice",
    "WER",
    "CER",
)


def is_share(metric: str) -> bool:
    """Whether the metric reads best as a percentage."""
    return metric in _SHARES or metric.startswith(("top_", "recall_at_"))


def score(value: float | None, metric: str) -> str:
    """``87.3%``, ``0.912`` or ``47,300``."""
    if value is None or not math.isfinite(value):
        return "?"
    if is_share(metric):
        is_near_an_end = 5e-5 < min(value, 1 - value) < 0.002
        return f"{value:.2%}" if is_near_an_end else f"{value:.1%}"
    if metric.startswith(_UP_TO_ONE) and abs(value) < 10:
        return f"{value:.3f}"
    return rounded(value, 3)


def estimate(found: Estimate, metric: str) -> str:
    """``87.3% (84.0% to 90.1%)``."""
    return _ranged(found, partial(score, metric=metric))


def percent(share: Estimate) -> str:
    """``8% (5% to 11%)``."""
    return _ranged(share, lambda end: f"{round(100 * end)}%".replace("-", "−"))


def change(by: float, metric: str) -> str:
    """``+1.2`` for a share, in points, or else ``−0.031``."""
    if not math.isfinite(by):
        return "?"
    text = f"{100 * abs(by):.1f}" if is_share(metric) else score(abs(by), metric)
    if not text.strip("0."):
        return text
    if by < 0:
        return f"−{text}"
    return f"+{text}"


def difference(found: Estimate, metric: str) -> str:
    """``+3.1 points (+0.5 to +6.0)``."""
    unit = " points" if is_share(metric) else ""
    return _ranged(found, partial(change, metric=metric), unit)


def improvement(found: Estimate, metric: str, sign: int) -> str:
    """A `difference` in which better is always more, and has no sign: ``3.1 points (0.5 to 6.0)``."""
    low, high = sorted([sign * found.low, sign * found.high])
    return difference(Estimate(sign * found.value, low, high), metric).replace("+", "")


def _ranged(found: Estimate, shown: Callable[[float], str], unit: str = "") -> str:
    """The value, and its interval in brackets if it has one."""
    if not (math.isfinite(found.low) and math.isfinite(found.high)):
        return f"{shown(found.value)}{unit}"
    return f"{shown(found.value)}{unit} ({shown(found.low)} to {shown(found.high)})"


def money(value: float, currency: str | None) -> str:
    """``$1,000``, ``12.50 EUR`` or ``1,000``."""
    shows_cents = value < 100 and value % 1 != 0
    return _with_currency(f"{value:,.2f}" if shows_cents else f"{value:,.0f}", currency)


def exact_money(value: float, currency: str | None) -> str:
    """A sum that the user chose, such as ``$0.002``."""
    has_cents = value % 1 != 0 and round(value, 2) == value
    return _with_currency(f"{value:,.2f}" if has_cents else f"{value:,.12g}", currency)


def _with_currency(shown: str, currency: str | None) -> str:
    if not currency:
        return shown
    if unicodedata.category(currency[-1]) == "Sc":  # A sign, such as $ or €.
        return f"{currency}{shown}"
    return f"{shown} {currency}"


def exact(value: float, metric: str) -> str:
    """A number that the user chose, such as a goal."""
    return f"{100 * value:.10g}%" if is_share(metric) else f"{value:,.10g}"


def tick(value: float, metric: str) -> str:
    """A round score on an axis."""
    return f"{100 * value:.4g}%" if is_share(metric) else f"{value:,.8g}"


def rounded(value: float, digits: int = 2) -> str:
    """To some significant digits, with thousands separated."""
    if not value or not 1e-5 < abs(value) < 1e15:
        return f"{value:.{digits}g}"
    places = digits - 1 - math.floor(math.log10(abs(value)))
    return f"{round(value, places):,.{max(places, 0)}f}"


def size(value: float, unit: str = "example") -> str:
    """An estimated number of examples, or of another unit."""
    if unit in _DIVISIBLE and value < 10:
        return f"{value:.2g}"
    if value < 100:
        return f"{round(value):,}"
    return rounded(value)


def plural(unit: str) -> str:
    """``queries``, or ``hours of speech``."""
    first, space, rest = unit.partition(" of ")
    if first == SHARE:
        return first
    ending = "es" if re.search("(s|x|ch|sh)$", first) else "s"
    stem = re.sub(r"(?<=[^aeiou])y$", "ie", first)
    return f"{stem}{ending}{space}{rest}"


def number(n: float) -> str:
    """A size that was given: ``1,200`` or ``2.5``."""
    return f"{round(n):,}" if n >= 1000 else f"{n:.4g}"


def amount(n: float, unit: str) -> str:
    """A size that was given: ``1,200 rows``, ``2.5 hours`` or ``25% of the data``."""
    return _with_unit(number(n), unit)


def about(n: float, unit: str) -> str:
    """An estimated size, rounded and with its unit: ``1,200 rows``."""
    return _with_unit(size(n, unit), unit)


def span(first: float, last: float, unit: str) -> str:
    """``50 to 800 rows``."""
    return f"{number(first)} to {amount(last, unit)}"


def more(n: float, unit: str) -> str:
    """``300 more rows``."""
    if unit == SHARE:
        return f"{number(n)}% more data"
    return amount(n, unit).replace(" ", " more ", 1)


def _with_unit(shown: str, unit: str) -> str:
    if unit == SHARE:
        return f"{shown}% of the data"
    if shown == "1":
        return f"1 {unit}"
    return f"{shown} {plural(unit)}"


def chance(probability: float) -> str:
    """``72%``. It is rounded down, so that it never seems to meet a confidence that it misses."""
    if probability < 0.01:
        return "under 1%"
    if probability > 0.99:
        return "over 99%"
    return f"{math.floor(100 * probability)}%"


def times(ratio: float) -> str:
    """``1.4×`` or ``14×``."""
    if ratio >= 9.95:
        return f"{ratio:,.0f}×"
    if ratio >= 0.095:
        return f"{ratio:.1f}×"
    return f"{ratio:.2g}×"
