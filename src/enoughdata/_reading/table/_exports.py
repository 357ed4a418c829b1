"""What the labelling tools Label Studio and doccano export."""

import json
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd
import pyarrow.compute as pc

from enoughdata._reading.table._grid import Cells
from enoughdata._reading.table._source import Source

_LABEL_STUDIO = ("id", "annotation_id", "annotator", "created_at", "updated_at", "lead_time", "agreement")
_DOCCANO = ("id", "Comments")
_DOCCANO_DATA = {"text", "data", "filename"}


def bookkeeping(frame: pd.DataFrame) -> list[str]:
    """The columns that a labelling tool added, if the table is its export. They say nothing of a new example."""
    names = set(frame.columns)
    if {"id", "annotation_id"} <= names and names & {"annotator", "lead_time"}:
        return [name for name in _LABEL_STUDIO if name in names]
    if {"id", "label"} <= names and names & _DOCCANO_DATA:
        labels = frame["label"].dropna().iloc[:100].astype(str)
        if "Comments" in names or (len(labels) and labels.str.startswith("[").all()):
            return [name for name in _DOCCANO if name in names]
    return []


def with_plain_choices(cells: Cells) -> Cells:
    """Label Studio's flat exports write several choices as ``{"choices": [...]}``, which become the list."""
    if "annotation_id" not in cells.names:
        return cells

    def column(index: int) -> Any:
        values = cells.column(index)
        is_text = values.type == "large_string"
        return pc.replace_substring_regex(values, r'^\{"choices": ?(\[.*\])\}$', r"\1") if is_text else values

    return replace(cells, column=column)


def are_tasks(records: Sequence[dict[str, Any]]) -> bool:
    """Whether the objects are Label Studio's tasks, in its full JSON."""
    return bool(records) and all(
        isinstance(task.get("data"), dict) and task.keys() & {"annotations", "completions", "predictions"}
        for task in records
    )


def from_tasks(tasks: Sequence[dict[str, Any]], source: Source) -> list[dict[str, Any]]:
    """Each task's data beside its answers, as in the flat exports. A model's predictions are no labels."""
    rows, disputed = [], 0
    for task in tasks:
        made = [
            one
            for one in _objects(task.get("annotations") or task.get("completions"))
            if not one.get("was_cancelled")
        ]
        made = [one for one in made if one.get("ground_truth")] or made
        answers = Counter(
            json.dumps(found, sort_keys=True) for one in reversed(made) if (found := _answers(one))
        )
        disputed += len(answers) > 1
        chosen = json.loads(answers.most_common(1)[0][0]) if answers else {}
        last = made[-1] if made else {}
        kept = {"id": task.get("id"), "annotation_id": last.get("id"), "lead_time": last.get("lead_time")}
        rows.append(task["data"] | chosen | kept)
    source.note("Read Label Studio's tasks, without skipped annotations and without predictions.")
    if disputed:
        source.note(
            f"Annotators disagree on {disputed:,} of the tasks. Took the commonest answer, or else the last."
        )
    return rows


def _objects(values: Any) -> Iterable[dict[str, Any]]:
    return (value for value in (values if isinstance(values, list) else ()) if isinstance(value, dict))


def _answers(annotation: dict[str, Any]) -> dict[str, Any]:
    """By the name of the control: a choice, a number, a list of choices, or a list of regions."""
    found: dict[str, list[Any]] = {}
    for result in _objects(annotation.get("result")):
        if isinstance(value := result.get("value"), dict):
            given = next(iter(value.values())) if len(value) == 1 else value
            if result.get("type") == "taxonomy" and isinstance(given, list):
                given = ["/".join(map(str, path)) if isinstance(path, list) else path for path in given]
            found.setdefault(str(result.get("from_name")), []).extend(
                given if isinstance(given, list) else [given]
            )
    return {
        name: values[0] if len(values) == 1 and not isinstance(values[0], dict) else sorted(values, key=str)
        for name, values in found.items()
        if values
    }
