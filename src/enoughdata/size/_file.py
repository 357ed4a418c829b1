"""A file of predictions, as the arguments of `for_interval` and `for_comparison`."""

import math
from pathlib import Path
from typing import Any

import pandas as pd

from enoughdata._errors import InputError, count, listing
from enoughdata._reading._columns import is_numeric
from enoughdata._reading._identifiers import names_units, repeating_identifiers
from enoughdata._reading._marks import without_marks
from enoughdata._reading.table import ReadOptions, find_column, read_tables
from enoughdata.size._result import refuse_unused


def read_predictions(
    path: Path | None,
    reading: dict[str, Any],
    models: int,
    target: str | None,
    predictions: list[str] | None,
    group: str | None,
    event: str | None,
) -> tuple[dict[str, Any], list[str]]:
    """The arguments and the reader's notes. Unless they are named, the predictions are the columns left over."""
    if path is None:
        refuse_unused(
            "Without a file", y=target, predictions=predictions or None, groups=group, event=event, **reading
        )
        return {}, []
    options = ReadOptions(**reading)
    (frame,), notes = read_tables(
        [path], options, labels=[*filter(None, [target]), *(predictions or [])], skip=()
    )
    if target is None:
        raise InputError(
            f"Name the true values with --target. The columns are {listing(frame.columns, most=20)}."
        )
    named = {"y": target, "groups": group, "event": event}
    roles = {role: find_column(name, frame.columns, path.name) for role, name in named.items() if name}
    names = [find_column(name, frame.columns, path.name) for name in predictions or []]
    others = [name for name in frame if name not in (*roles.values(), *names)]
    if group is None and (units := repeating_identifiers(frame[others], by_name_only=others)):
        roles["groups"] = str(units[0])
        notes.append(
            f"Rows with one value of {units[0]!r} were taken to belong together; --group names another."
        )
    if event is None:
        labels = without_marks([frame[roles["y"]]], roles["y"], options.marks)
        frame[roles["y"]] = labels.parts[0]
        notes += labels.notes
    if not names:
        left_over = [name for name in others if name not in roles.values()]
        names = left_over if len(left_over) <= models else _may_predict(frame[left_over], frame[roles["y"]])
        if len(names) == models < len(left_over):
            notes.append(f"Took {listing(names)} for the predictions; --predictions names others.")
    if len(names) != models:
        raise InputError(
            f"This needs {count(models, 'column')} of predictions, each named with --predictions. The columns are "
            f"{listing(frame.columns, most=20)}."
        )
    is_gap = frame[[roles["y"], *names]].isna() | frame[[roles["y"], *names]].isin([math.inf, -math.inf])
    if len(empty := is_gap.columns[is_gap.all()]):
        raise InputError(f"Column {empty[0]!r} of {path.name} has no values. Fill it in, or name another.")
    if gaps := int(is_gap.any(axis=1).sum()):
        notes.append(
            f"{count(gaps, 'row lacks', 'rows lack')} a true value or a prediction, and went unused."
        )
    if "groups" in roles and (blanks := int(frame[roles["groups"]].isna().sum())):
        raise InputError(
            f"Column {roles['groups']!r} is blank in {count(blanks, 'row')}, so their group is unknown. Write the "
            "group on every row."
        )
    columns = [frame[name] for name in names]
    given = {role: frame[name] for role, name in roles.items()}
    return given | {"predictions": columns if models > 1 else columns[0]}, notes


def _may_predict(frame: pd.DataFrame, y: pd.Series) -> list[str]:
    """The columns that hold numbers or the true classes, and so are neither identifiers nor remarks."""
    return [
        name
        for name, column in frame.items()
        if not names_units(name)
        and column.count()
        and (is_numeric(column.dtype) or column.isin(y.dropna()).any())
    ]
