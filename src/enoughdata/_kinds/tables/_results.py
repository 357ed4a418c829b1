"""What a report holds of a table's columns."""

from dataclasses import dataclass

from enoughdata.report._results import DataFacts, Gain, InputFindings, Results


@dataclass(frozen=True)
class ColumnEvidence:
    """As in `Dimensions.evidence`. ``recovered`` is None for a column that no test links to the target."""

    reason: str
    explains: float
    recovered: float | None
    recovered_from: list[str]


@dataclass(frozen=True, kw_only=True, eq=False)
class ColumnFindings(InputFindings):
    """As in `Dimensions`. ``thinning`` is the gain from also dropping redundant columns.

    ``cut_short`` says that a budget allowed the tests only these ``rows``.
    """

    evidence: dict[str, ColumnEvidence]
    groups: list[list[str]]
    identifiers: list[str]
    leaks: list[str]
    rows: int
    cut_short: bool
    thinning: Gain | None = None


TableResults = Results[ColumnFindings, DataFacts]
