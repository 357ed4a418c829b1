"""The size of an external validation: each measure of a prediction model gets a 95% interval of a stated width."""

import math

from enoughdata._errors import option
from enoughdata.size._development import PREVALENCE
from enoughdata.size._result import SampleSize, between, least_size, of_criteria, refuse_unused
from enoughdata.size._risk_model import HIGHEST_CONCORDANCE, RiskModel
from enoughdata.size._variances import concordance_variance, r2_variance

_Z = 1.96
_FOR_VARIANCE = 235  # The rows that give a standard deviation to within a factor of 1.1.
_PURPOSE = "are needed to validate the model on new people"


def for_validation(
    *,
    concordance: float | None = None,
    prevalence: float | None = None,
    event_share: float | None = None,
    r2: float | None = None,
    width: float = 0.1,
    slope_width: float = 0.2,
    mean_width: float = 0.2,
) -> SampleSize:
    """The examples that an external validation needs, if the model is well calibrated there.

    Parameters
    ----------
    concordance, prevalence
        For two classes: the ROC AUC that you expect, and the share of people who have the outcome.
    event_share
        For a time to an event, with ``concordance``: the share of people whose event will be observed.
    r2
        For a number: the R² that you expect.
    width, slope_width, mean_width
        The widths of the 95% intervals: of the concordance or R²; of the calibration slope; and of observed over
        expected events, or for a number of the mean error in standard deviations of the outcome.
    """
    # A concordance or R² lies within a range of 1. A slope, a ratio and a mean error have no bounds.
    score = _precision("width", width, widest=1)
    slope = _precision("slope_width", slope_width, widest=math.inf)
    mean = _precision("mean_width", mean_width, widest=math.inf)
    about_slope = f"the calibration slope known to within {slope_width / 2:g}"
    if r2 is not None:
        refuse_unused("For a number", concordance=concordance, prevalence=prevalence, event_share=event_share)
        r2 = between("r2", r2, 0, 1, "the R² that you expect")
        criteria = {
            f"R² known to within {width / 2:g}": score * r2_variance(r2),
            about_slope: 1 + slope * (1 - r2) / r2,
            f"the mean error known to within {mean_width / 2:g} standard deviations": mean * (1 - r2),
            "the size of the errors known to within 10%": _FOR_VARIANCE,
        }
        return of_criteria(criteria, _PURPOSE, None)

    meaning = f"the concordance that you expect, unless you give {option('r2')} for a number"
    c = between("concordance", concordance, 0.5, HIGHEST_CONCORDANCE, meaning)
    if timed := event_share is not None:
        refuse_unused("For the time to an event", prevalence=prevalence)
        share = between(
            "event_share", event_share, 0, 1 + 1e-12, "the share of people whose event is observed"
        )
    else:
        share = between("prevalence", prevalence, 0, 1, PREVALENCE)
    # The ratio's interval is symmetric in its logarithm, and about 1.
    ratio = (_Z / math.asinh(mean_width / 2)) ** 2
    model, binomial = RiskModel.of(c, share, timed), 1.0 if timed else 1 - share
    ranking = score * model.harrell_variance if timed else _for_concordance(c, share, score)
    criteria = {
        f"the concordance known to within {width / 2:g}": ranking,
        about_slope: slope * model.slope_variance,
        f"observed over expected events known to within {mean_width / 2:g}": ratio * binomial / share,
    }
    return of_criteria(criteria, _PURPOSE, share)


def _precision(name: str, width: float, widest: float) -> float:
    """1 / SE² of an estimate whose 95% interval has this width."""
    return (2 * _Z / between(name, width, 0, widest, "the width of a 95% interval")) ** 2


def _for_concordance(c: float, share: float, precision: float) -> int:
    """SE² = C(1 − C)(1 + (n/2 − 1)((1 − C)/(2 − C) + C/(1 + C))) / (n²φ(1 − φ)), and ``precision`` is 1 / SE²."""
    variance, of_pairs = concordance_variance(c, share), c * (1 - c) / (share * (1 - share))
    return least_size(lambda n: (of_pairs + (n - 2) * variance) / n**2 * precision <= 1, 2)
