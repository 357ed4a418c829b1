"""Comparing curves: differences in area, and what they are worth in data."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import reduce
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from enoughdata._curves.curve import Curve, Estimate, area_weights, deviations, half_width, log_size_ratio
from enoughdata._errors import InputError, suggest

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_DRAWS = 4000  # Plausible mean curves behind the interval of a multiplier.


@dataclass(frozen=True, eq=False)
class Comparison:
    """Curves on their common sizes, each set against the one named ``reference``.

    Attributes
    ----------
    autc_difference, log_autc_difference
        By name: that curve's area minus the reference's.
    multiplier
        By name: how many times as many examples the reference needs for the best score that both reach.
        Above 1, that curve is the more data-efficient. It cannot exceed the ratio of the measured sizes.
    """

    curves: Mapping[str, Curve]
    reference: str
    autc_difference: Mapping[str, Estimate]
    log_autc_difference: Mapping[str, Estimate]
    multiplier: Mapping[str, Estimate]

    def to_frame(self) -> pd.DataFrame:
        """One row a curve, with its areas, and each comparison followed by its interval."""
        rows = {}
        for name, curve in self.curves.items():
            rows[name] = row = {"autc": curve.autc(), "log_autc": curve.autc(log=True)}
            for measure in ("autc_difference", "log_autc_difference", "multiplier"):
                estimate = getattr(self, measure)[name]
                row |= {
                    measure: estimate.value,
                    f"{measure}_low": estimate.low,
                    f"{measure}_high": estimate.high,
                }
        return pd.DataFrame.from_dict(rows, orient="index")

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw all the curves on one axis."""
        from enoughdata._plots.drawing import draw_curves

        lines = {str(name): (curve.sizes, curve.scores) for name, curve in self.curves.items()}
        return draw_curves(lines, self.curves[self.reference].metric.name, ax)

    def __repr__(self) -> str:
        return f"Compared with {self.reference!r}:\n{self.to_frame().T.round(4).to_string()}"


def compare(curves: Mapping[str, Curve], *, reference: str | None = None, level: float = 0.9) -> Comparison:
    """Compare curves with the first, or with ``reference``.

    Repeats are paired by position when the curves have equally many. Curves of one data set and one seed
    share their subsets, so pairing removes the luck of the draw from the differences.
    """
    if not isinstance(curves, Mapping) or len(curves) < 2:
        raise InputError("compare needs two or more curves by name, such as {'all': a, 'trimmed': b}.")
    if reference is None:
        reference = next(iter(curves))
    if reference not in curves:
        raise InputError(f"There is no curve {reference!r}. {suggest(reference, curves)}")
    metrics = {curve.metric.name for curve in curves.values()}
    if len(metrics) > 1:
        raise InputError(
            f"The curves use different metrics ({', '.join(sorted(metrics))}). Measure all with one."
        )
    sizes = reduce(np.intersect1d, (curve.sizes for curve in curves.values()))
    if not len(sizes):
        raise InputError("The curves have no size in common. Measure them with the same sizes.")
    scores = {name: curve.scores[np.isin(curve.sizes, sizes)] for name, curve in curves.items()}
    if len({values.shape for values in scores.values()}) == 1:
        # A repeat that one curve lacks would leave its luck in the others' means alone.
        lacking = np.isnan(np.sum(list(scores.values()), axis=0))
        lacking[lacking.all(axis=1)] = False
        scores = {name: np.where(lacking, np.nan, values) for name, values in scores.items()}
    common = {name: Curve(sizes, scores[name], curve.metric) for name, curve in curves.items()}
    base = common[reference]
    return Comparison(
        common,
        reference,
        {name: _difference(base, curve, area_weights(sizes, False), level) for name, curve in common.items()},
        {name: _difference(base, curve, area_weights(sizes, True), level) for name, curve in common.items()},
        {name: _multiplier(base, curve, level) for name, curve in common.items()},
    )


def _difference(base: Curve, other: Curve, weights: np.ndarray, level: float) -> Estimate:
    """The weighted mean over sizes of ``other`` minus that of ``base``. Equally many repeats are paired."""
    of_base = weights @ deviations(base.scores)
    of_other = weights @ deviations(other.scores)
    if len(of_base) == len(of_other):
        half = float(half_width(of_other - of_base, level))
    else:
        half = float(np.hypot(half_width(of_base, level), half_width(of_other, level)))
    difference = float(weights @ (other.mean - base.mean))
    return Estimate(difference, difference - half, difference + half)


def _multiplier(base: Curve, other: Curve, level: float) -> Estimate:
    """How many times as many examples ``base`` needs as ``other``.

    The interval comes from plausible mean curves: Student's multivariate t around the measured means.
    """
    sign = base.metric.sign
    largest_size_alone = np.eye(len(base.sizes))[-1]
    at_end = _difference(base, other, largest_size_alone, level)
    apart = at_end.low > 0 or at_end.high < 0
    value = float(np.exp(log_size_ratio(base.sizes, sign * base.mean, sign * other.mean, apart)))
    if min(deviations(curve.scores).shape[1] for curve in (base, other)) < 2:
        return Estimate(value, 0.0, np.inf)

    def plausible(curve: Curve) -> np.ndarray:
        repeats = curve.scores.shape[1]
        rng = np.random.default_rng(repeats)  # Curves with equally many repeats get the same, paired, draws.
        normal = rng.standard_normal((_DRAWS, repeats))
        mixes = normal / np.sqrt(repeats * rng.chisquare(repeats - 1, (_DRAWS, 1)))
        return sign * (curve.mean + mixes @ deviations(curve.scores).T)

    ratios = np.exp(log_size_ratio(base.sizes, plausible(base), plausible(other), apart))
    low, high = np.quantile(ratios, [(1 - level) / 2, (1 + level) / 2]).tolist()
    return Estimate(value, min(low, value), max(high, value))
