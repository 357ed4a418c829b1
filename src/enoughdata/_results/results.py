"""All that one report holds."""

import math
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Generic, TypeVar

from enoughdata._curves.curve import Curve, Estimate, ScoreAt
from enoughdata._curves.metrics import CHECKED_IN_AUDITS, CHECKED_METRICS
from enoughdata._data.origin import Origin
from enoughdata._forecast.forecast import Forecast
from enoughdata._notes import Level, Note
from enoughdata._results.decision import Decision, Option
from enoughdata._results.findings import (
    Bottleneck,
    Gain,
    InputFindings,
    LabelFindings,
    LawFit,
    LeftOut,
    NoLaw,
    Picking,
    Planning,
)
from enoughdata._results.labellers import Agreement, CheapFindings
from enoughdata._results.rounds import Round

MEASURED = "measured"  # The kind of a report of scores alone, from `measure` or `forecast`.
NO_SKILL = "no_skill"  # The code of the note that the model does not beat guessing.
# A z-score. Cross-validation spreads it, so that shuffled labels pass 2 one time in ten.
_SIGNAL_OF_SKILL = 3.0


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


@dataclass(frozen=True, eq=False)
class ModelForecast:
    """The curve and the forecast of one of several models."""

    name: str
    curve: Curve
    forecast: Forecast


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


Findings = TypeVar("Findings", bound=InputFindings)
Data = TypeVar("Data", bound=DataFacts)


@dataclass(frozen=True, kw_only=True, eq=False)
class Results(Generic[Findings, Data]):
    """What an audit, `measure` or `forecast` found. A stage that did not run, or that failed, leaves None.

    Each kind of input has its own types for ``data`` and ``dimensions``.

    Attributes
    ----------
    unit
        What a size counts, in the singular, such as ``row`` or ``hour``.
    earlier, spent, expected, label_cost
        The campaign's earlier rounds, oldest first; and this round's fields of those names, as in `Round`. They are
        set before the curve is forecast.
    pool
        How many unlabelled examples `pick` could choose from.
    settings
        The goal, prices, model and metric that the user gave, for a next round that has this report alone. The
        page reads them too, and the choices of this run, such as ``repeats``, that are not the usual ones.
    carried_from
        If ``dimensions``, ``rivals`` and ``bottleneck`` are an earlier round's: how many examples that had.
    zero_shot
        The score without any training, if it was given.
    sampling_error
        For scores alone: a standard error of the score now that the repeats cannot show.
    models, crossings
        Of several models in a file of scores, the best today first. The curve, the forecast and the decision are its.
    """

    kind: str
    unit: str
    source: Origin | None = None
    data: Data
    goal: float | None = None
    curve: Curve

    earlier: list[Round] = field(default_factory=list)
    spent: float | None = None
    expected: Estimate | None = None
    label_cost: float | None = None
    pool: int | None = None
    settings: dict[str, Any] = field(default_factory=dict)

    forecast: Forecast | None = None
    dimensions: Findings | None = None
    labels: LabelFindings | LeftOut | None = None
    picking: Picking | None = None
    cheap: CheapFindings | None = None
    agreement: Agreement | None = None
    rivals: dict[str, Gain] = field(default_factory=dict)
    bottleneck: Bottleneck | LeftOut | None = None
    law: LawFit | NoLaw | None = None
    planning: Planning | None = None
    carried_from: int | None = None

    zero_shot: float | None = None
    sampling_error: float = 0.0
    models: list[ModelForecast] = field(default_factory=list)
    crossings: list[Crossing] = field(default_factory=list)

    notes: list[Note] = field(default_factory=list)
    method: Method | None = None
    decision: Decision | None = None

    @property
    def metric(self) -> str:
        """The metric's name."""
        return self.curve.metric.name

    @property
    def sign(self) -> int:
        """+1 or -1, such that ``sign * score`` grows as a model improves."""
        return self.curve.metric.sign

    @property
    def now(self) -> ScoreAt:
        """The score with all examples in hand. An audit's curve ends below them, so there it is a short forecast."""
        assert self.curve.now is not None
        return self.curve.now

    @property
    def today(self) -> ScoreAt:
        """As `now`, but bare scores too are carried on to all examples in hand, where they end below those."""
        if self.forecast is None or self.now.n >= self.have:
            return self.now
        return ScoreAt(**asdict(self.forecast.at(self.have)), n=self.have)

    @property
    def have(self) -> float:
        """The labelled examples in hand. For scores alone that need not be a whole number, as of hours."""
        if self.kind == MEASURED and self.forecast:
            return self.forecast.have
        return self.data.rows

    @property
    def model(self) -> str | None:
        """What the report calls the model, if anything."""
        if self.models:
            return self.models[0].name
        return self.method.model if self.method else None

    @property
    def advised(self) -> Option | None:
        """The option that the decision recommends. A sentence may also speak of one that it advises against."""
        decision = self.decision
        if decision and decision.is_about_first_option and decision.options[0].action is decision.action:
            return decision.options[0]
        return None

    @property
    def rounds(self) -> list[Round]:
        """The ``earlier`` rounds and this one, once it has its decision."""
        decision = self.decision
        assert decision is not None
        this = Round(
            rows=self.have,
            score=Estimate(self.today.value, self.today.low, self.today.high),
            expected=self.expected,
            spent=self.spent,
            action=decision.action,
            amount=self.advised.amount if self.advised else None,
            sentence=decision.sentence,
            metric=self.metric,
            model=self.model,
            label_cost=self.label_cost,
        )
        return [*self.earlier, this]

    @property
    def findings(self) -> Findings:
        """``dimensions``, for code that runs only when there are some."""
        assert self.dimensions is not None
        return self.dimensions

    @property
    def effective_dimension(self) -> int | None:
        """None if it was not measured."""
        return self.bottleneck.dimension if isinstance(self.bottleneck, Bottleneck) else None

    @property
    def alarms(self) -> list[Note]:
        """The notes that may make every figure wrong."""
        return [note for note in self.notes if note.level is Level.ALARM]

    @property
    def other_notes(self) -> list[Note]:
        """The notes that the top of a report has not given already."""
        in_headline = None if self.shows_skill else NO_SKILL
        return [note for note in self.notes if note.level is not Level.ALARM and note.code != in_headline]

    @property
    def is_checked(self) -> bool:
        """Whether the coverage of the intervals was measured for this metric."""
        own = self.curve.metric
        checked = (CHECKED_IN_AUDITS if self.curve.evidence else CHECKED_METRICS).get(own.name)
        return checked is not None and (checked.sign, checked.range) == (own.sign, tuple(own.range))

    @property
    def beats_guessing(self) -> bool:
        """Whether the whole interval of the score now is better than ignoring the inputs, if that is known."""
        if self.curve.trivial is None:
            return True
        now = self.now
        if not math.isfinite(now.high - now.low):
            now = replace(now, low=now.value, high=now.value)
        return now.exceeds(self.curve.trivial.score, self.sign)

    @property
    def shows_skill(self) -> bool:
        """Whether the model has learned anything. One that overfits may have, though it does not yet beat guessing."""
        evidence = self.curve.evidence
        return self.beats_guessing or (evidence is not None and evidence.signal >= _SIGNAL_OF_SKILL)

    def reaches_goal(self, *scores: float) -> bool:
        """Whether there is a goal, and all these scores are as good."""
        return self.goal is not None and all(self.sign * (score - self.goal) >= 0 for score in scores)

    def is_gain(self, change: Estimate) -> bool:
        """Whether the whole interval of a change in the metric is an improvement."""
        return change.exceeds(0, self.sign)

    def is_loss(self, change: Estimate) -> bool:
        """Whether the whole interval of a change in the metric is for the worse."""
        return change.exceeds(0, -self.sign)


AnyResults = Results[Any, Any]
