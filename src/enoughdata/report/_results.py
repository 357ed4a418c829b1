"""The results of an audit's stages. The fields are the keys of ``report.json``."""

import math
from dataclasses import dataclass, field, replace
from typing import Generic, TypeVar

import numpy as np

from enoughdata._forecast._distribution import NeededSize
from enoughdata._forecast._results import CurveResult, ForecastResult
from enoughdata._inputs._origin import Origin
from enoughdata.curves._metrics import CHECKED_METRICS, Metric
from enoughdata.curves._statistics import Estimate, Interval
from enoughdata.report._label_results import LabelFindings, Picking
from enoughdata.report._planning import Planning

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
        from enoughdata.curves.tasks import METRICS  # It needs scikit-learn, which is slow to import.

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
