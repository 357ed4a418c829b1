"""Finding how many columns are enough, with few tries."""

import math
from collections.abc import Callable
from itertools import pairwise

from enoughdata._checks import need_number
from enoughdata.curves._metrics import Metric

_DEFAULT_LOSS = 0.01


def check_max_loss(name: str, max_loss: float | None, metric: Metric | None) -> None:
    """Refuse a loss that is negative, or as large as the metric's whole range."""
    if max_loss is not None:
        need_number(
            name, max_loss, zero=True, below=metric.range[1] - metric.range[0] if metric else math.inf
        )


def default_loss(metric: Metric, score: float) -> float:
    """0.01 in a metric that ends at 1 or is a share; in one with a unit, such as RMSE, 1% of the ``score``."""
    return _DEFAULT_LOSS if 1 in metric.range else float(f"{_DEFAULT_LOSS * abs(score):.2g}")


def fewest_enough(columns: int, is_enough: Callable[[int], bool | None], tries: int) -> int:
    """Bisect, on a log scale, for the fewest columns that are enough. ``is_enough`` gives None to stop.

    Tries that are left over go to the widest gaps between those made, so that the whole curve can be drawn.
    """
    tried = {0: False, columns: True}
    for _ in range(tries):
        fewest = min(count for count, enough in tried.items() if enough)
        gaps = [(low, high) for low, high in pairwise(sorted(tried)) if high - low > 1]
        if not gaps:
            break
        low, high = max(gaps, key=lambda gap: (gap[1] == fewest, gap[1] / max(gap[0], 0.5)))
        count = min(max(round(math.sqrt(max(low, 0.5) * high)), low + 1), high - 1)
        if (enough := is_enough(count)) is None:
            break
        tried[count] = enough
    return min(count for count, enough in tried.items() if enough)
