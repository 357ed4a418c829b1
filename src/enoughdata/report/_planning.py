"""What an audit adds for planning a study: the test set's size, the clinical criteria, and calibration."""

from dataclasses import dataclass

from enoughdata._sample_size import SampleSize
from enoughdata.curves._statistics import Estimate


@dataclass(frozen=True)
class TestSetSize:
    """The test examples for an ``amount``: the width of an interval, or a gap between two models."""

    amount: float
    examples: int
    groups: int | None
    events: int | None


@dataclass(frozen=True, kw_only=True)
class TestSets:
    """Sizes for 95% intervals of some ``widths``, and for ``gaps`` with a ``power`` at the 5% level.

    The two models are the audited one and the ``rival`` of that name, or else itself with fewer labels.
    """

    widths: list[TestSetSize]
    gaps: list[TestSetSize]
    power: float
    rival: str | None


@dataclass(frozen=True, kw_only=True)
class ClinicalCriteria:
    """The criteria of Riley and colleagues, for a regression model that has this cross-validated ``score``.

    There are no sizes if that model is no better than guessing, or nearly perfect. ``expected`` is the forecast of
    the audited model at the size for ``development``.
    """

    parameters: int
    events_per_parameter: float | None
    metric: str
    score: float
    horizon: float | None
    development: SampleSize | None
    validation: SampleSize | None
    expected: Estimate | None


@dataclass(frozen=True)
class CalibrationAt:
    """With ``n`` training examples: the calibration ``slope``, and the ``instability`` where it could be measured.

    That is the mean absolute difference between one example's risks from two fits that share no training row.
    """

    n: int
    slope: Estimate
    instability: Estimate | None


@dataclass(frozen=True, kw_only=True)
class Planning:
    """A part that does not apply, or that failed, is None or empty."""

    test_sets: TestSets | None
    clinical: ClinicalCriteria | None
    calibration: list[CalibrationAt]
