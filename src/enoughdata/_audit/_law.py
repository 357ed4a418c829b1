"""Whether the sample-complexity law describes an audit's curve, and what it then predicts."""

from typing import Any

import numpy as np

from enoughdata._forecast._results import ForecastResult
from enoughdata.curves._curve import Curve
from enoughdata.curves._statistics import half_width
from enoughdata.report._results import Bottleneck, LawFit, NoLaw, Slope
from enoughdata.theory._law import Law, with_best_radius

_SHARES_OF_ERRORS = ("accuracy", "balanced_accuracy", "error")
# The paper fits from 1/32 of the data up.
_SPAN, _FEWEST_SIZES = 32, 4


def fit_law_to_curve(
    curve: Curve, bottleneck: Bottleneck, goal: float | None, forecast: ForecastResult | None
) -> LawFit | NoLaw:
    """The law is drawn as far as the forecast is."""
    if curve.metric.name not in _SHARES_OF_ERRORS:
        return NoLaw("metric")

    def flipped(values: Any) -> Any:
        """From scores to errors, or back."""
        return 1 - values if curve.metric.greater_is_better else values

    used = curve.sizes >= curve.sizes[-1] / _SPAN
    sizes, errors = curve.sizes[used], flipped(curve.scores[used])
    mean = np.nanmean(errors, axis=1)
    if len(sizes) < _FEWEST_SIZES or not mean.all():
        return NoLaw("sizes" if mean.all() else "no errors")

    d, (train, test) = (
        bottleneck.dimension,
        (None, None) if bottleneck.gaussians is None else bottleneck.gaussians,
    )
    law = with_best_radius(Law(d, 1.0, train=train, test=test), sizes, mean)
    slope, half = _slope(sizes, errors)
    lately = _slope(sizes[len(sizes) // 2 - 1 :], errors[len(sizes) // 2 - 1 :])[0]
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


def _slope(sizes: np.ndarray, errors: np.ndarray) -> tuple[float, float]:
    """The slope of log mean error on log size, and half its 90% interval, from the repeats by the delta method."""
    mean, centred = np.nanmean(errors, axis=1), np.log(sizes) - np.log(sizes).mean()
    weights = centred / (centred @ centred)
    return float(weights @ np.log(mean)), float(
        half_width(weights @ np.nan_to_num(errors / mean[:, None], nan=1), 0.9)
    )


def _means_dimension(slope: float, d: int, slack: float) -> bool:
    """Whether an error that falls as ``N^slope`` has dimension d, to within ``slack``, or twice that from d = 4 up."""
    return slope < 0 and abs(-1 / slope - d) <= slack * np.clip(d / 2, 1, 2)
