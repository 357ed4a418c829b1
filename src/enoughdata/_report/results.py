"""The results of an audit's stages."""

import math
from dataclasses import dataclass, field, replace
from typing import Any, Generic, TypeVar

import numpy as np

from enoughdata._curves.curve import Estimate, Interval
from enoughdata._curves.metrics import CHECKED_METRICS, Metric
from enoughdata._data.origin import Origin
from enoughdata._forecast.forecast import NeededSize
from enoughdata._forecast.results import CurveResult, ForecastResult
from enoughdata._sample_size import SampleSize

LEAST_NOISE = 0.01
_WORTHWHILE_SAVING = 0.15


@dataclass(frozen=True)
class Suspect:
    """A label that looks wrong, and the ``confidence`` that it is. ``row`` is a position from 0.

    ``file`` names the example if it is one. ``text`` is its beginning, and ``picture`` a JPEG file in Base64.
    ``line`` is its line in a table file, or its row in a sheet.
    """

    row: int
    given: Any
    suggested: Any
    confidence: float
    file: str | None = None
    text: str = ""
    picture: str | None = None
    line: int | None = None


@dataclass(frozen=True)
class Confusion:
    """How many examples of either class the model took for the other, and how many of those are ``suspects``."""

    first: str
    second: str
    mistakes: int
    suspects: int


@dataclass(frozen=True, kw_only=True, eq=False)
class LabelFindings:
    """The ``share`` of wrong labels among those ``checked``, and the ``suspects``, worst first.

    Where right labels ``overlap`` too much to tell them from wrong ones, only the share's high end means much.
    ``review`` is the change in the score from training without the suspects, if that was measured.
    """

    left_out: None = None
    checked: int
    share: Estimate
    overlap: bool
    suspects: list[Suspect]
    confused: list[Confusion]
    review: Estimate | None = None
    review_cost: float | None = None

    @property
    def is_noisy(self) -> bool:
        """Whether there is clearly more than a stray wrong label."""
        return self.share.low >= LEAST_NOISE


@dataclass(frozen=True, kw_only=True)
class Picking:
    """What picking from a ``pool`` of that size would do.

    ``lead`` is how far picked labels led as many random ones in the replay. ``saving`` is the share of random labels
    that picked ones spare, and is negative where more of those are needed.
    """

    pool: int
    lead: Estimate
    saving: Estimate

    @property
    def helps(self) -> bool:
        """Whether picking should save enough to be worth the trouble."""
        return self.saving.value >= _WORTHWHILE_SAVING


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


FORMAT_VERSION = 1
NO_SKILL = "The model is not clearly better than always guessing the"


@dataclass(frozen=True)
class Multiplier(Estimate):
    """How many times as many labels it takes to match a change. If ``capped``, it may be more than ``high``."""

    capped: bool


@dataclass(frozen=True, kw_only=True)
class Gain(Multiplier):
    """What a change, such as dropping columns, does to the labels needed and to the score.

    Attributes
    ----------
    sizes, scores
        The curve with the change, on the subsets of the curve without it.
    score_before, score_after
        The mean scores at the largest of those sizes.
    change, now
        The difference that it makes to the score now, and the score now with it. Reports of release 0.1 lack them.
    size_for_goal
        With the change, if there is a goal.
    """

    log_autc_difference: Estimate
    sizes: np.ndarray
    scores: np.ndarray
    score_before: float
    score_after: float
    size_for_goal: NeededSize | None
    change: Estimate | None = None
    now: Estimate | None = None

    @property
    def helps(self) -> bool:
        """Whether the change clearly saves labels."""
        return self.low > 1

    @property
    def hurts(self) -> bool:
        """Whether the change clearly wastes labels."""
        return self.high < 1

    def moves_area(self, direction: int) -> bool:
        """Whether the whole interval of the change in log AUTC lies in that direction, +1 or -1."""
        return self.log_autc_difference.exceeds(0, direction)


@dataclass(frozen=True, kw_only=True, eq=False)
class InputFindings:
    """The ``verdicts`` on the inputs by name, and the ``cost`` of the wasteful ones. Each kind adds its evidence."""

    verdicts: dict[str, str]
    cost: Gain | None = None

    def named(self, verdict: str) -> list[str]:
        """The inputs that got this verdict."""
        return [name for name, found in self.verdicts.items() if found == verdict]


@dataclass(frozen=True, kw_only=True, eq=False)
class DataFacts:
    """What was audited. ``roles`` names the columns of groups and the like. A kind may add fields.

    ``events`` counts the rows of the rarer of two classes, or the observed events of a time to an event.
    """

    rows: int
    columns: int
    task: str
    target: str | None
    classes: int | None
    positive_class: str | None
    groups: int | None
    roles: dict[str, str]
    ignored: list[str]
    events: int | None = None

    def events_among(self, rows: float) -> int | None:
        """The observed events to expect among so many rows, of a time to an event."""
        return round(rows * self.events / self.rows) if self.events and not self.classes else None


@dataclass(frozen=True, kw_only=True)
class Method:
    """How the scores were measured. ``test`` is ``given``, ``latest`` or ``random``."""

    enoughdata: str
    model: str
    repeats: int
    seed: int
    test: str
    test_rows: int
    groups_apart: bool
    weighted: bool
    fits: int
    reused: int


@dataclass(frozen=True)
class LeftOut:
    """Why a stage does not suit the data or the model."""

    left_out: str


@dataclass(frozen=True, kw_only=True, eq=False)
class Bottleneck:
    """The effective dimension, of the ``features`` of the ``model`` itself or of an ``mlp``.

    ``gaussians`` are the spreads of the training and the validation features along their main directions.
    """

    left_out: None = None
    features: str
    rows: dict[str, int]
    dimension: int
    low: int
    high: int
    doubts: list[str]
    metric: str
    table: dict[str, list[float]]
    gaussians: np.ndarray | None


@dataclass(frozen=True)
class Slope(Estimate):
    """Of log error on log size, over the sizes from ``from_`` up, and over the larger half of them (``lately``)."""

    lately: float
    from_: float


@dataclass(frozen=True)
class NoLaw:
    """Why the law could not be fitted."""

    reason: str


@dataclass(frozen=True, kw_only=True, eq=False)
class LawFit:
    """The sample-complexity law on the curve. ``reason`` says why it does not apply, and is None if it does."""

    reason: str | None
    radius: float
    gap: float | None
    slope: Slope
    sizes: np.ndarray
    scores: np.ndarray
    size_for_goal: float | None


@dataclass(frozen=True, kw_only=True)
class Option:
    """One thing that could be done, and that was measured.

    Attributes
    ----------
    action, amount
        ``label`` or ``pick`` and the examples to add; ``relabel`` and the labels to review; ``trim`` and the columns
        or terms to drop; or ``change_model``.
    gain, score
        The change in the metric, and the score after it where that is known.
    cost
        Of the labels, if their price was given.
    what, how
        The option in words, and how to carry it out.
    chance, groups, events
        For labels: the probability of meeting the goal, and the amount in groups and in observed events.
    saved
        For picked labels: how many fewer they are than random ones with the same gain.
    """

    action: str
    amount: int | None
    gain: Estimate
    cost: float | None
    what: str
    how: str | None = None
    score: Estimate | None = None
    chance: float | None = None
    groups: int | None = None
    events: int | None = None
    saved: Estimate | None = None


@dataclass(frozen=True)
class Decision:
    """The recommendation as an ``action`` and as a ``sentence``, and the ``options`` that were measured.

    The action is ``enough``, ``cannot_tell``, or that of an `Option`. Where the goal lies inside the
    interval of the score now, ``chance_now`` is the probability that it is met.
    """

    action: str
    sentence: str
    options: list[Option]
    currency: str | None = None
    chance_now: float | None = None


@dataclass(frozen=True, kw_only=True, eq=False)
class Outlook:
    """A curve, its forecast and the decision, which is all that bare scores give.

    ``alarms`` are those of the ``warnings`` that may make every figure wrong.
    """

    format_version: int = FORMAT_VERSION
    metric: str
    greater_is_better: bool
    metric_range: Interval | None = None
    curve: CurveResult
    forecast: ForecastResult | None
    warnings: list[str]
    alarms: list[str] = field(default_factory=list)
    decision: Decision | None = None

    @property
    def sign(self) -> int:
        """+1 or -1, such that ``sign * score`` grows as a model improves."""
        return 1 if self.greater_is_better else -1

    @property
    def scorer(self) -> Metric:
        """The built-in metric, or else the user's own without its function. Release 0.1 did not save its range."""
        from enoughdata._curves.tasks._task import METRICS  # It needs scikit-learn, which is slow to import.

        known = METRICS.get(self.metric)
        low, high = self.metric_range or (known.range if known else (-math.inf, math.inf))
        if known and (known.greater_is_better, known.range) == (self.greater_is_better, (low, high)):
            return known
        return Metric(self.metric, greater_is_better=self.greater_is_better, range=(low, high))

    @property
    def scale(self) -> Metric:
        """The metric's name, direction and range alone."""
        low, high = self.metric_range or self.scorer.range
        return Metric(self.metric, greater_is_better=self.greater_is_better, range=(low, high))

    @property
    def is_checked(self) -> bool:
        """Whether the coverage of the intervals was measured for this metric."""
        return CHECKED_METRICS.get(self.metric) == self.scale

    @property
    def other_warnings(self) -> list[str]:
        """Those that the top of a report has not given already."""
        return [said for said in self.warnings if said not in self.alarms and not said.startswith(NO_SKILL)]

    def reaches(self, goal: float | None, *scores: float) -> bool:
        """Whether there is a goal, and all these scores are as good."""
        return goal is not None and all(self.sign * (score - goal) >= 0 for score in scores)

    def is_gain(self, change: Estimate) -> bool:
        """Whether the whole interval of a change in the metric is an improvement."""
        return change.exceeds(0, self.sign)

    def is_loss(self, change: Estimate) -> bool:
        """Whether the whole interval of a change in the metric is for the worse."""
        return change.exceeds(0, -self.sign)

    @property
    def beats_guessing(self) -> bool:
        """Whether the whole interval of the score now is better than ignoring the inputs, if that is known."""
        now, trivial = self.curve.now, self.curve.trivial
        if not math.isfinite(now.high - now.low):
            now = replace(now, low=now.value, high=now.value)
        return trivial is None or now.exceeds(trivial.score, self.sign)


Findings = TypeVar("Findings", bound=InputFindings)
Data = TypeVar("Data", bound=DataFacts)


@dataclass(frozen=True, kw_only=True, eq=False)
class Results(Outlook, Generic[Findings, Data]):
    """All that an audit found. The result of a stage that did not run, or that failed, is None."""

    kind: str = "table"
    source: Origin | None = None
    data: Data
    dimensions: Findings | None
    effective_dimension: int | None = None
    bottleneck: Bottleneck | LeftOut | None = None
    law: LawFit | NoLaw | None = None
    rivals: dict[str, Gain] = field(default_factory=dict)
    labels: LabelFindings | LeftOut | None = None
    picking: Picking | None = None
    planning: Planning | None = None
    method: Method | None = None

    @property
    def findings(self) -> Findings:
        """``dimensions``, for code that runs only when there are some."""
        assert self.dimensions is not None
        return self.dimensions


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
