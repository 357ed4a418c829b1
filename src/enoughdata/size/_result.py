"""Making a sample size, and the checks of the figures that it is assumed from."""

import math
from collections.abc import Callable
from numbers import Real
from typing import Any

from enoughdata._errors import InputError, option
from enoughdata._sample_size import SampleSize

MOST_EXAMPLES = 10**9


def of_criteria(criteria: dict[str, float], purpose: str, event_share: float | None) -> SampleSize:
    """The largest size that any criterion asks."""
    sizes = {name: whole(size) for name, size in criteria.items()}
    examples = max(sizes.values())
    return SampleSize(examples, purpose, sizes, whole(examples * event_share) if event_share else None)


def whole(size: float) -> int:
    """Rounded up, but not for an error of rounding."""
    if not size <= MOST_EXAMPLES:
        raise InputError(
            f"That would take over {MOST_EXAMPLES:,} examples. Check the figures, or ask for less."
        )
    return max(math.ceil(size - 1e-9), 1)


def least_size(is_enough: Callable[[int], bool], fewest: int = 1) -> int:
    """By doubling and then bisection."""
    low, high = fewest - 1, fewest
    while not is_enough(whole(high)):
        low, high = high, 2 * high
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if is_enough(middle) else (middle, high)
    return high


def between(name: str, value: Any, low: float, high: float, meaning: str) -> float:
    """An assumed figure, which must lie strictly between the bounds."""
    if value is None:
        raise InputError(f"Give {option(name)}: {meaning}.")
    if isinstance(value, bool) or not isinstance(value, Real) or not low < float(value) < high:
        bounds = f"above {low:g}" if high == math.inf else f"between {low:g} and {high:.3g}"
        percent = f" For {value:g}%, write {value / 100:g}." if high <= 1 and _may_be_percent(value) else ""
        raise InputError(f"{option(name)} is {meaning}. It must be {bounds}, but is {value!r}.{percent}")
    return float(value)


def refuse_unused(context: str, **figures: Any) -> None:
    """A figure that would have no effect is a sign of a misunderstanding."""
    if unused := [option(name) for name, value in figures.items() if value is not None]:
        raise InputError(f"{context}, {' and '.join(unused)} would have no effect. Leave it out.")


def _may_be_percent(value: Any) -> bool:
    return isinstance(value, int | float) and 1 < value < 100
