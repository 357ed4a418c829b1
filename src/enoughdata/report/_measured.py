"""The results of a forecast from scores: those in a user's file, or those of their own command."""

from dataclasses import dataclass, field

from enoughdata._forecast._results import CurveResult, ForecastResult
from enoughdata.curves._statistics import Estimate
from enoughdata.report._results import DataFacts, InputFindings, Results

MEASURED = "measured"


@dataclass(frozen=True, eq=False)
class ModelOutlook:
    """The curve and the forecast of one of several models."""

    name: str
    curve: CurveResult
    forecast: ForecastResult


@dataclass(frozen=True, kw_only=True)
class Crossing:
    """Whether the model that is ``behind`` today overtakes the one that is ``ahead``, by the size ``until``.

    ``size`` is where it does, if it does. ``crossed_at`` is the size below which it was measured to be the better.
    """

    ahead: str
    behind: str
    chance: float
    size: Estimate | None
    until: float
    crossed_at: float | None


@dataclass(frozen=True, kw_only=True, eq=False)
class MeasuredResults(Results[InputFindings, DataFacts]):
    """An audit's results, without the stages that need the data itself.

    Attributes
    ----------
    unit
        What a size counts, in the singular.
    zero_shot
        The score without any training, if it was given.
    sampling_error
        A standard error of the score now that the repeats cannot show.
    models, crossings
        Of several models, the best today first. The curve, the forecast and the decision are its.
    """

    kind: str = MEASURED
    unit: str = "example"
    zero_shot: float | None = None
    sampling_error: float = 0.0
    models: list[ModelOutlook] = field(default_factory=list)
    crossings: list[Crossing] = field(default_factory=list)
