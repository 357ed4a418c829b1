"""A file of predictions, as the arguments of `for_interval` and `for_comparison`."""

from pathlib import Path
from typing import Any

from enoughdata._errors import InputError, count, listing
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
    roles = {"y": target, "groups": group, "event": event}
    roles = {role: find_column(name, frame.columns, path.name) for role, name in roles.items() if name}
    names = [find_column(name, frame.columns, path.name) for name in predictions or []]
    names = names or [name for name in frame if name not in roles.values()]
    if len(names) != models:
        raise InputError(
            f"This needs {count(models, 'column')} of predictions, each named with --predictions. The columns are "
            f"{listing(frame.columns, most=20)}."
        )
    if event is None:
        (frame[roles["y"]],), of_marks = without_marks([frame[roles["y"]]], roles["y"], options.marks)
        notes += of_marks
    if gaps := int(frame[[roles["y"], *names]].isna().any(axis=1).sum()):
        notes.append(
            f"{count(gaps, 'row lacks', 'rows lack')} a true value or a prediction, and went unused."
        )
    columns = [frame[name] for name in names]
    given = {role: frame[name] for role, name in roles.items()}
    return given | {"predictions": columns if models > 1 else columns[0]}, notes
