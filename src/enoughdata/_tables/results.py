"""What a report holds of a table's columns."""

from dataclasses import dataclass, field

from enoughdata._curves.curve import Estimate
from enoughdata._results.findings import Gain, InputFindings
from enoughdata._results.results import DataFacts, Results


@dataclass(frozen=True)
class ColumnEvidence:
    """As in `Dimensions.evidence`. ``recovered`` is None for a column that no test links to the target."""

    reason: str
    explains: float
    recovered: float | None
    recovered_from: list[str]

    @property
    def is_linked(self) -> bool:
        """Whether a test links the column to the target."""
        return self.recovered is not None


@dataclass(frozen=True)
class KeptColumns:
    """The model's ``score`` with the first ``count`` columns of a ranking, and its ``change`` from that with all.

    ``cost`` is what those columns cost a row, if costs were given.
    """

    count: int
    score: float
    change: Estimate
    cost: float | None = None


@dataclass(frozen=True, kw_only=True, eq=False)
class SmallestSet:
    """The fewest ``columns``, or with costs the cheapest, whose interval rules out a loss of over ``tolerance``.

    They are all the columns if no smaller set is shown to be enough.

    Attributes
    ----------
    baseline
        The score that the loss is counted from: that with all columns, plus what dropping the unrelated ones
        surely gains.
    change
        In the metric, against all columns, with the columns ranked inside each fit.
    saving
        The cost a row of the other columns, if costs were given.
    steps
        Every number of columns that was tried, from the fewest to all.
    """

    columns: list[str]
    tolerance: float
    baseline: float
    change: Estimate
    saving: float | None
    steps: list[KeptColumns]

    def is_too_few(self, step: KeptColumns, sign: int) -> bool:
        """Whether the step surely loses more than the tolerance. ``sign`` is the metric's."""
        least_change = self.baseline - self.steps[-1].score - sign * self.tolerance
        return step.change.exceeds(least_change, -sign)


@dataclass(frozen=True, kw_only=True, eq=False)
class ColumnFindings(InputFindings):
    """As in `Dimensions`. ``thinning`` is the gain from also dropping redundant columns.

    ``cut_short`` says that a budget allowed the tests only these ``rows``. The columns in ``kept`` showed no link
    to the target, but the model clearly scored worse without them, so they are undecided. ``ranking`` has every column,
    the most useful first.
    """

    evidence: dict[str, ColumnEvidence]
    groups: list[list[str]]
    identifiers: list[str]
    constants: list[str]
    leaks: list[str]
    rows: int
    cut_short: bool
    thinning: Gain | None = None
    kept: list[str] = field(default_factory=list)
    ranking: list[str] = field(default_factory=list)
    smallest: SmallestSet | None = None

    @property
    def tested_unrelated(self) -> list[str]:
        """The unrelated columns but for identifiers and constants, which no model can need for new rows."""
        exempt = {*self.identifiers, *self.constants}
        return [name for name in self.named("unrelated") if name not in exempt]


TableResults = Results[ColumnFindings, DataFacts]
