"""A measured learning curve."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from enoughdata._errors import InputError
from enoughdata.curves._metrics import Metric
from enoughdata.curves._statistics import Interval, area_weights, deviations, half_width

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, init=False)
class Curve:
    """Test scores by training size and repeat.

    Attributes
    ----------
    sizes
        Shape (sizes,), increasing.
    scores
        Shape (sizes, repeats), or (sizes,) when given for one repeat. NaN marks a missing repeat, and a size
        with no score at all is dropped.
    metric
        What was scored; given as a name or a :class:`Metric`.
    failures
        How many fits failed, by message.
    warnings
        What a reader of the curve should know.
    reused
        How many fits came from the store.
    """

    sizes: np.ndarray
    scores: np.ndarray
    metric: Metric
    failures: Mapping[str, int]
    warnings: tuple[str, ...]
    reused: int

    def __init__(
        self,
        sizes: Any,
        scores: Any,
        metric: str | Metric,
        *,
        failures: Mapping[str, int] | None = None,
        warnings: tuple[str, ...] = (),
        reused: int = 0,
    ) -> None:
        if not isinstance(metric, Metric):
            from enoughdata.curves.tasks import get_metric  # It needs scikit-learn, which is slow to import.

            metric = get_metric(metric)
        sizes, scores = _checked(sizes, scores, metric)
        sizes.flags.writeable = scores.flags.writeable = False
        vars(self).update(
            sizes=sizes,
            scores=scores,
            metric=metric,
            failures=failures or {},
            warnings=warnings,
            reused=reused,
        )

    @property
    def mean(self) -> np.ndarray:
        """The mean score at each size."""
        return np.nanmean(self.scores, axis=1)

    def autc(self, log: bool = False) -> float:
        """The area under the mean curve, as a mean score; with ``log``, every doubling counts alike."""
        return float(area_weights(self.sizes, log) @ self.mean)

    def autc_interval(self, log: bool = False, level: float = 0.9) -> Interval:
        """Student's interval for the AUTC, from the spread between repeats. One repeat rules nothing out."""
        half = half_width(area_weights(self.sizes, log) @ deviations(self.scores), level)
        return Interval(*np.clip(self.autc(log) + np.array([-half, half]), *self.metric.range).tolist())

    def to_frame(self) -> "pd.DataFrame":
        """One row a fit, with the columns ``n``, ``repeat`` and ``score``."""
        import pandas as pd

        size, repeat = np.nonzero(np.isfinite(self.scores))
        return pd.DataFrame({"n": self.sizes[size], "repeat": repeat, "score": self.scores[size, repeat]})

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the repeats and their mean against the size, on a log axis."""
        from enoughdata.plots._curves import draw_curves

        return draw_curves({"": (self.sizes, self.scores)}, self.metric.name, ax)


def _checked(given_sizes: Any, given_scores: Any, metric: Metric) -> tuple[np.ndarray, np.ndarray]:
    try:
        sizes, scores = np.array(given_sizes, float), np.array(given_scores, float)
    except (TypeError, ValueError) as error:
        raise InputError(
            "Sizes and scores must be numbers, with equally many scores for each size. "
            "Mark a missing repeat with NaN."
        ) from error
    scores = scores[:, None] if scores.ndim == 1 else scores
    if sizes.ndim != 1 or scores.ndim != 2 or len(scores) != len(sizes):
        raise InputError(
            f"Sizes of shape {sizes.shape} do not fit scores of shape {scores.shape}. "
            "Give one row of scores for each size, and one column for each repeat."
        )
    if (bad := ~(np.isfinite(sizes) & (sizes > 0))).any():
        raise InputError(
            f"A size is a positive number of examples, but size {bad.argmax() + 1} is {sizes[bad][0]:g}."
        )
    if len(np.unique(sizes)) < len(sizes):
        raise InputError(
            "A size occurs twice. Put the repeats of one size side by side, in one row of scores."
        )
    lowest, highest = metric.range
    if (bad := np.isinf(scores) | (scores < lowest) | (scores > highest)).any():
        raise InputError(
            f"The score {scores[bad][0]:g} at size {sizes[bad.any(axis=1)][0]:g} is outside the range of "
            f"{metric}, {lowest:g} to {highest:g}. Check the metric, and write percentages as fractions."
        )
    keep = [index for index in np.argsort(sizes) if np.isfinite(scores[index]).any()]
    if not keep:
        raise InputError("A curve needs at least one score, and there is none. Measure a size first.")
    whole = np.all(sizes % 1 == 0) and sizes.max() < 2**63
    return sizes[keep].astype(int if whole else float), scores[keep]
