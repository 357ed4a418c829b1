"""Whether the sample-complexity law describes an audit's curve, and what it then predicts."""

from typing import Any

import numpy as np
from scipy.special import ndtri

from enoughdata._forecast._results import ForecastResult
from enoughdata.curves._pilot_curve import PilotCurve
from enoughdata.report._results import Bottleneck, LawFit, NoLaw, Slope
from enoughdata.theory._law import Law, with_best_radius

_SHARES_OF_ERRORS = ("accuracy", "balanced_accuracy", "error")
# The paper fits from 1/32 of the data up.
_SPAN, _FEWEST_SIZES = 32, 4


def fit_law_to_curve(
    curve: PilotCurve, bottleneck: Bottleneck, goal: float | None, forecast: ForecastResult | None
) -> LawFit | NoLaw:
    """The law is drawn as far as the forecast is."""
    if curve.metric.name not in _SHARES_OF_ERRORS:
        return NoLaw("metric")

    def flipped(values: Any) -> Any:
        """From scores to errors, or back."""
        return 1 - values if curve.metric.greater_is_better else values

    used = curve.sizes >= curve.sizes[-1] / _SPAN
    sizes, mean = curve.sizes[used], flipped(curve.mean[used])
    if len(sizes) < _FEWEST_SIZES or not mean.all():
        return NoLaw("sizes" if mean.all() else "no errors")

    d, (train, test) = (
        bottleneck.dimension,
        (None, None) if bottleneck.gaussians is None else bottleneck.gaussians,
    )
    law = with_best_radius(Law(d, 1.0, train=train, test=test), sizes, mean)
    slope, later = float(_slope(sizes, np.log(mean))), len(sizes) // 2 - 1
    half = float(
        ndtri(0.95) * _slope(sizes, curve.deviations[used] / mean[:, None]).std()
    )  # The delta method.
    lately = float(_slope(sizes[later:], np.log(mean[later:])))
    faults = {
        "slope": not _means_dimension(slope, d, 0.5),
        "flattening": not _means_dimension(lately, d, 1),
        "noise": not half < -slope / 2,
        "unclear": bool(bottleneck.doubts),
    }
    until = forecast.band.sizes[-1] if forecast and forecast.band else 10 * sizes[-1]
    drawn = np.geomspace(sizes[0], until, 40)
    return LawFit(
        reason=next((name for name, applies in faults.items() if applies), None),
        radius=law.radius,
        gap=law.gap,
        slope=Slope(slope, slope - half, slope + half, lately=lately, from_=sizes[0]),
        sizes=drawn,
        scores=flipped(law.error(drawn)),
        size_for_goal=law.size_for(flipped(goal)) if goal is not None and 0 < goal < 1 else None,
    )


def _slope(sizes: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The least-squares slope of each column of values on log size."""
    return np.polyfit(np.log(sizes), values, 1)[0]


def _means_dimension(slope: float, d: int, slack: float) -> bool:
    """Whether an error that falls as ``N^slope`` has dimension d, to within ``slack``, or twice that from d = 4 up."""
    return slope < 0 and abs(-1 / slope - d) <= slack * np.clip(d / 2, 1, 2)
