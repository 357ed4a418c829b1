"""The audit's verdicts on columns: kept in the store, and sized to the time that is left."""

from time import monotonic
from typing import Any

from enoughdata._audit._subject import Subject
from enoughdata._errors import listing
from enoughdata._files import plain
from enoughdata._kinds.tables.columns._verdicts import MOST_ROWS, Dimensions, find_dimensions
from enoughdata._running._deadline import Deadline
from enoughdata._running._runner import Runner
from enoughdata.curves._metrics import Task

_TRIAL_ROWS = 300


def judge_columns(subject: Subject, task: Task, seed: int, runner: Runner, share: float) -> dict[str, Any]:
    """The ``dimensions`` of a report, but for the cost."""
    given, deadline = [subject.frame, subject.y, subject.groups, subject.time], runner.deadline.part(share)
    return runner.remembered("verdicts", [*given, task, seed], lambda: _judge(subject, task, seed, deadline))


def _judge(subject: Subject, task: Task, seed: int, deadline: Deadline) -> dict[str, Any]:
    wanted = min(len(subject.y), MOST_ROWS)

    def judged(rows: int) -> Dimensions:
        options = {"groups": subject.groups, "time": subject.time, "task": task, "max_rows": rows}
        return find_dimensions(subject.frame, subject.y, seed, **options)

    if deadline.remaining is None or wanted <= _TRIAL_ROWS:
        found = judged(wanted)
    else:
        start, found = monotonic(), judged(_TRIAL_ROWS)
        affordable = int(_TRIAL_ROWS * deadline.remaining / (monotonic() - start))
        if affordable >= min(2 * _TRIAL_ROWS, wanted):
            found = judged(min(affordable, wanted))
    return _summary(found, cut_short=found.rows < wanted)


def _summary(found: Dimensions, cut_short: bool) -> dict[str, Any]:
    def names(columns: list[Any]) -> list[str]:
        return [str(column) for column in columns]

    evidence = found.evidence.assign(recovered_from=found.evidence["recovered_from"].map(names))
    return plain(
        {
            "verdicts": found.verdicts.to_dict(),
            "evidence": evidence.drop(columns="verdict").to_dict("index"),
            "groups": [names(group) for group in found.groups],
            "identifiers": names(found.identifiers),
            "leaks": names(found.leaks),
            "rows": found.rows,
            "cut_short": cut_short,
        }
    )


def column_warnings(dimensions: dict[str, Any]) -> list[str]:
    """Name the columns that may make the curve a lie."""
    warnings = []
    if identifiers := dimensions["identifiers"]:
        warnings.append(
            f"{listing(identifiers, most=20)} {'looks' if len(identifiers) == 1 else 'look'} like an identifier (ID): "
            "nearly every row has its own value. A model can learn the rows' order from one, so leave it out "
            "with --ignore."
        )
    if leaks := dimensions["leaks"]:
        warnings.append(
            f"{listing(leaks, most=20)} alone {'predicts' if len(leaks) == 1 else 'each predict'} the target almost "
            "perfectly, which suggests a leak. If it would not be known at prediction time, leave it out "
            "with --ignore."
        )
    if dimensions["cut_short"]:
        warnings.append(f"The time budget allowed the verdicts only {dimensions['rows']:,} rows.")
    return warnings
