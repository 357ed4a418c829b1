"""The suspects as the page offers them for review. The script writes the verdicts into the file for ``--add``."""

from dataclasses import dataclass
from typing import Any

from enoughdata._io.tables.grid import spelled
from enoughdata._report.sentences import SUSPECT, VERDICT
from enoughdata._results.findings import LabelFindings, Suspect
from enoughdata._results.results import AnyResults

_MOST_LISTED = 500
_MOST_CHOICES = 20  # With more classes, the right one is typed.


@dataclass(frozen=True)
class Case:
    """A ``suspect``, what the file calls it, and its labels as they would be typed."""

    suspect: Suspect
    number: str
    given: str
    suggested: str


@dataclass(frozen=True)
class Review:
    """The ``cases`` that can be judged on the page, worst first, and the ``classes`` to choose from, if few."""

    cases: list[Case]
    classes: list[str]
    file_name: str = "verdicts.csv"
    columns: str = f"{SUSPECT},{VERDICT}"


def review_of(results: AnyResults) -> Review | None:
    """None if there is no suspect."""
    found = results.labels
    if not (isinstance(found, LabelFindings) and found.suspects):
        return None

    def typed(label: Any) -> str:
        return spelled(label) if results.data.classes else f"{label:.6g}"

    cases = [
        Case(suspect, number, typed(suspect.given), typed(suspect.suggested))
        for suspect, number in zip(found.suspects[:_MOST_LISTED], found.numbers, strict=False)
    ]
    if cases[0].suspect.picture:
        cases = [case for case in cases if case.suspect.picture]
    return Review(cases, _classes(results, cases))


def _classes(results: AnyResults, cases: list[Case]) -> list[str]:
    """All classes, if the report names them all."""
    count = results.data.classes or 0
    named = {label for case in cases for label in (case.given, case.suggested)}
    if len(named) < count and results.forecast:
        named |= {part.name for part in results.forecast.classes}
    return sorted(named) if len(named) == count <= _MOST_CHOICES else []
