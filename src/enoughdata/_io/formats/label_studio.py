"""Label Studio: reading its exports, and making tasks that import into the project they came from.

Its full JSON has one task an item, with the task's ``data`` and its ``annotations``. The flat exports (JSON-MIN,
CSV and TSV) have one row an annotation, in which each control, such as a ``Choices`` tag, is a column beside the data.
"""

import json
import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

import pandas as pd

from enoughdata._errors import count
from enoughdata._io.batches import ADDED_COLUMNS, REASON
from enoughdata._io.columns import fold, tidy
from enoughdata._io.tables.grid import Converted, as_text, cells_of_records, spelled
from enoughdata._io.tables.source import Source

Record = dict[str, Any]

LOCAL_FILES = "/data/local-files/?d="
DATA_PREFIX = "_data_"  # What its CSV export puts before a key of the data that a control's name hides.

_OWN = re.compile(
    r"id|_data_id|inner_id|annotation_id|annotator|completed_by|updated_by|(draft_)?created_at|updated_at|lead_time"
    r"|agreement|was_cancelled|ground_truth|last_action|file_upload|model_version|parent_(prediction|annotation)"
    r"|(total|cancelled)_(annotations|predictions)|(unresolved_)?comment_count|comment_authors|reviewed_by"
    r"|last_comment_updated_at|reviews_(accepted|rejected)|(annotations|predictions)_(results|ids|score)"
)
# A project's data may use these names too, so they are the tool's only where they hold lists of objects.
_LOGS = ("history", "reviews", "comments", "predictions", "drafts", "annotations")
_ANSWER_TYPES = ("choices", "rating", "number", "taxonomy", "text", "datetime")
_WRAPPED = re.compile(rf'\[?\{{"(?:{"|".join(_ANSWER_TYPES)})":')
_NO_ANSWER = ("skipped", "rejected", "prediction")  # The last is an annotation that was copied from a model.
_MENDED = ("updated", "accepted", "fixed_and_accepted")
_RARE = 0.01  # Blanks that are less likely than this are not there by chance.


# The full JSON


class Tasks(Converted):
    """The table of a full export, with the ``tasks`` behind its rows. A model's predictions are no labels."""

    def __init__(self, tasks: Sequence[Record], source: Source) -> None:
        self.tasks = tasks
        controls = list(dict.fromkeys(str(result.get("from_name")) for result in _results_of(tasks)))
        hidden = {"id", "annotation_id", "lead_time", *controls}
        keys = dict.fromkeys(key for task in tasks for key in task["data"])
        columns = {key: DATA_PREFIX + key if key in hidden else key for key in keys}
        rows = []
        disputed = 0
        every_vote: dict[str, list[tuple[int, str, str]]] = {}
        for position, task in enumerate(tasks):
            annotations = _standing(task)
            for annotation in reversed(annotations):
                for name, (answer,) in _votes([annotation]).items():
                    every_vote.setdefault(tidy(name), []).append((position, _annotator(annotation), answer))
            votes = _votes(annotations)
            disputed += any(len(answers) > 1 for answers in votes.values())
            row = {column: task["data"].get(key) for key, column in columns.items()}
            row["id"] = task.get("id")
            row |= dict.fromkeys(controls)
            row |= {name: answers.most_common(1)[0][0] for name, answers in votes.items()}
            row |= {"annotation_id": None, "lead_time": None}
            if annotations:
                row["annotation_id"] = annotations[-1].get("id") or 0
                row["lead_time"] = annotations[-1].get("lead_time")
            rows.append(row)
        source.note(
            "export_read",
            "Read Label Studio's tasks, without skipped or rejected annotations, drafts and predictions.",
        )
        if disputed:
            source.note(
                "annotators_disagree",
                f"Annotators disagree on {disputed:,} of the tasks. Took the commonest answer, or else the last.",
            )
        super().__init__(replace(cells_of_records(rows, source), votes=every_vote), source)


def is_task(record: Record) -> bool:
    """Whether an object is a task, as Label Studio exports or imports it."""
    has_answers = bool(record.keys() & {"annotations", "completions", "predictions"})
    is_bare = record.keys() <= {"data", "id", "meta"}
    return isinstance(record.get("data"), dict) and (has_answers or is_bare)


def _objects(values: Any) -> list[Record]:
    if not isinstance(values, list):
        return []
    return [value for value in values if isinstance(value, dict)]


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _annotations(task: Record) -> list[Record]:
    return _objects(task.get("annotations") or task.get("completions"))


def _results(annotations: Iterable[Record]) -> list[Record]:
    """What the controls say. A relation between regions has no value, and is left out."""
    results = (result for annotation in annotations for result in _objects(annotation.get("result")))
    return [result for result in results if isinstance(result.get("value"), dict)]


def _results_of(tasks: Iterable[Record]) -> list[Record]:
    return _results(annotation for task in tasks for annotation in _annotations(task))


def _standing(task: Record) -> list[Record]:
    """The annotations that count, oldest first. The ground truth silences the others."""
    annotations = sorted(filter(_stands, _annotations(task)), key=_time)
    return [annotation for annotation in annotations if annotation.get("ground_truth")] or annotations


def _annotator(annotation: Record) -> str:
    """Who made it: a user's number, or in some exports an object with their address."""
    person = annotation.get("completed_by")
    if isinstance(person, dict):
        person = person.get("email") or person.get("id")
    return "" if person is None else str(person)


def _time(event: Record) -> str:
    return str(event.get("created_at") or "")


def _stands(annotation: Record) -> bool:
    """Whether a person submitted the annotation, and no reviewer's rejection is the last word on it."""
    action = annotation.get("last_action")
    if annotation.get("was_cancelled") or annotation.get("skipped") or action in _NO_ANSWER:
        return False
    events = sorted([*_objects(annotation.get("history")), *_objects(annotation.get("reviews"))], key=_time)
    if action in _MENDED or not events:
        return True
    return events[-1].get("accepted") is not False and events[-1].get("action") not in _NO_ANSWER


def _votes(annotations: Sequence[Record]) -> dict[str, Counter[str]]:
    """For each control, how often each answer was given. Later answers come first, and so win a tie."""
    votes: dict[str, Counter[str]] = {}
    for annotation in reversed(annotations):
        values: dict[str, list[Record]] = {}
        for result in _results([annotation]):
            values.setdefault(str(result.get("from_name")), []).append(result["value"])
        for name, given in values.items():
            if answer := _answer(given):
                votes.setdefault(name, Counter())[answer] += 1
    return votes


def _answer(values: Iterable[Record]) -> str:
    """One control's values as a cell: a choice, a number, a list of choices, or a list of regions."""
    parts = [part for value in values for part in _parts(value)]
    if len(parts) == 1 and not isinstance(parts[0], dict):
        return as_text(parts[0])
    if not parts:
        return ""
    return as_text(sorted(parts, key=str))


def _parts(value: Record) -> list[Any]:
    """The choices, numbers or regions in one value. A path in a taxonomy becomes ``animal/cat``."""
    if len(value) != 1:
        return [value]
    (given,) = value.values()
    if not isinstance(given, list):
        return [given]
    return ["/".join(map(str, part)) if isinstance(part, list) else part for part in given]


# The flat exports


def own_columns(frame: pd.DataFrame) -> list[str]:
    """The columns in which Label Studio keeps its books."""
    return [name for name in frame if _OWN.fullmatch(name) or (name in _LOGS and _is_log(frame[name]))]


def _is_log(column: pd.Series) -> bool:
    return bool(column.dropna().astype(str).str.match(r"\[\s*[{\]]").all())


def _waiting(frame: pd.DataFrame) -> pd.Series:
    """Which rows are tasks without an annotation."""
    if not {"id", "annotation_id"} <= set(frame.columns):
        return pd.Series(False, frame.index)
    return frame["id"].notna() & frame["annotation_id"].isna()


def answer_columns(frame: pd.DataFrame) -> list[str]:
    """The columns that annotators filled in, as far as the table shows.

    They are blank for every waiting task. Besides, JSON-MIN puts them between ``id`` and its other own columns.
    """
    names = list(frame.columns)
    not_answers = [*own_columns(frame), *ADDED_COLUMNS]
    between = []
    if "id" in names[1:] and "annotation_id" in names:
        between = names[names.index("id") : names.index("annotation_id")]
    waiting = _waiting(frame)
    answers = []
    for name in names:
        is_filled = frame[name].notna()
        if name in not_answers or is_filled[waiting].any() or not is_filled.any():
            continue
        chance_of_the_blanks = (1 - is_filled[~waiting].mean()) ** waiting.sum()
        if name in between or chance_of_the_blanks < _RARE:
            answers.append(name)
    return answers


def answered(frame: pd.DataFrame, targets: Collection[str], source: Source) -> dict[str, pd.Series]:
    """The columns that change when answers are unwrapped, and what nobody answered is blanked."""
    own = own_columns(frame)
    changed = {}
    for name in frame.columns.difference(own):
        if frame[name].str.match(_WRAPPED.pattern, na=False).any():
            changed[name] = frame[name].map(_unwrapped, na_action="ignore")
    waiting = _waiting(frame)
    # A batch that was filled in outside Label Studio has no annotations either.
    is_untouched = waiting
    if REASON in frame:
        is_untouched = waiting & frame[REASON].isna()
    for name in targets:
        if frame[name][is_untouched].notna().any():
            changed[name] = changed.get(name, frame[name]).mask(waiting)
            source.note(
                "no_label_unannotated",
                "Tasks without an annotation have no label, whatever was imported with them in",
                name,
            )
    is_void = pd.Series([not _stands(annotation) for annotation in _bookkeeping(frame, own)], frame.index)
    if is_void.any():
        source.note(
            "no_label_rejected",
            f"Took {count(is_void.sum(), 'skipped or rejected annotation')} for no label.",
        )
    for name in {*targets, *answer_columns(frame)}:
        changed[name] = _all_lists(changed.get(name, frame[name]).mask(is_void))
    return changed


def _all_lists(answers: pd.Series) -> pd.Series:
    """A single choice is exported bare. Where some tasks have several, it is a list of one."""
    lists = {cell for cell in answers.dropna().unique() if isinstance(parsed(cell), list)}
    if not any(cell.startswith('["') for cell in lists):
        return answers
    return answers.map(lambda cell: cell if cell in lists else as_text([cell]), na_action="ignore")


def _bookkeeping(frame: pd.DataFrame, own: Collection[str]) -> list[Record]:
    """For each row, what the full JSON would say of its annotation's fate."""
    annotations: list[Record] = [{} for _ in range(len(frame))]
    for name in {"was_cancelled", "last_action", "history", "reviews"}.intersection(own):
        for annotation, cell in zip(annotations, frame[name].fillna(""), strict=True):
            annotation[name] = cell.lower() in ("true", "1") if name == "was_cancelled" else parsed(cell)
    return annotations


def _unwrapped(cell: str) -> str:
    """``[{"rating": 4}]`` is 4, and ``{"choices": ["a", "b"]}`` is the list."""
    if not _WRAPPED.match(cell):
        return cell
    if values := _objects(_as_list(parsed(cell))):
        return _answer(values)
    return cell


def parsed(cell: Any) -> Any:
    """The list or object that a cell spells as JSON, or else the cell."""
    if isinstance(cell, str) and cell.startswith(("[", "{")):
        with suppress(ValueError, RecursionError):
            return json.loads(cell)
    return cell


# The way back


@dataclass(frozen=True)
class Control:
    """A tag that annotators answer, and the tag that it labels.

    ``values`` has each choice or number that the project is known to take, by its text. Without any, all are taken.
    """

    from_name: str
    to_name: str
    type: str
    values: Mapping[str, Record] = field(default_factory=dict)

    def predictions(self, guess: str | float | list[str]) -> list[Record]:
        """A task's predictions. Label Studio refuses a whole import for one value that the tag does not offer."""
        value: Record = {}
        for part in _as_list(guess):
            for key, given in self._value(part).items():
                if isinstance(given, list):
                    value.setdefault(key, []).extend(given)
                else:
                    value[key] = given
        if not value:
            return []
        result = {"from_name": self.from_name, "to_name": self.to_name, "type": self.type, "value": value}
        return [{"model_version": "enoughdata", "result": [result]}]

    def _value(self, guess: str | float) -> Record:
        """The known value that is spelled most like the guess, or for a number the nearest."""
        if not self.values:
            return {self.type: [guess] if self.type == "choices" else guess}
        if guess in self.values:
            return self.values[str(guess)]
        for text, value in self.values.items():
            if fold(text) == fold(spelled(guess)):
                return value
        numbers = pd.to_numeric(pd.Series([guess, *self.values]), errors="coerce")
        distances = (numbers[1:] - numbers[0]).abs().dropna()
        if distances.empty:
            return {}
        return list(self.values.values())[int(distances.idxmin()) - 1]


@dataclass(frozen=True)
class Project:
    """What an export tells of its project: each row's ``data`` as it was imported, and the target's ``control``."""

    data: Sequence[Record]
    control: Control | None

    @classmethod
    def of_tasks(cls, tasks: Sequence[Record], target: str) -> "Project":
        predictions = _results(one for task in tasks for one in _objects(task.get("predictions")))
        control = _control(_results_of(tasks), target) or _control(predictions, target)
        return cls([task["data"] for task in tasks], control)

    @classmethod
    def of_rows(cls, frame: pd.DataFrame, records: Sequence[Record], target: str) -> "Project":
        """A flat export, as texts and as ``records``. It names the tags only if it has the annotations' history."""
        own = own_columns(frame)
        not_data = {*own, *answer_columns(frame)} - {f"{DATA_PREFIX}id"}
        data = []
        for record, is_waiting in zip(records, _waiting(frame), strict=True):
            kept = {key: value for key, value in record.items() if tidy(key) not in not_data}
            if not (is_waiting and kept.get(target)):
                kept.pop(target, None)
            data.append({key.removeprefix(DATA_PREFIX): value for key, value in kept.items()})
        history = (event for row in _bookkeeping(frame, own) for event in _objects(row.get("history")))
        return cls(data, _control(_results(history), target))

    @property
    def keys(self) -> list[str]:
        """The keys that every task has. Label Studio refuses a task without one that its interface shows."""
        first, *others = self.data
        return [key for key in first if key not in ADDED_COLUMNS and all(key in data for data in others)]


def _control(results: Iterable[Record], target: str) -> Control | None:
    """The tag called ``target``, with the values that these results show it to take."""
    own = [result for result in results if tidy(str(result.get("from_name"))) == target]
    values = {}
    for value in (result["value"] for result in own if len(result["value"]) == 1):
        ((key, given),) = value.items()
        for part in _as_list(given):
            single = {key: [part] if isinstance(given, list) else part}
            values[_answer([single])] = single
    if not values or not own[-1].keys() >= {"to_name", "type"}:
        return None
    return Control(own[-1]["from_name"], own[-1]["to_name"], own[-1]["type"], values)


# The addresses of files


def is_address(value: str) -> bool:
    """Whether Label Studio can load the value as it stands."""
    return bool(re.match(r"[\w-]+://|/data/(upload/|local-files/?\?d=)", value))


def as_path(value: str) -> str:
    """The path in an address: in local storage, an upload, or in a bucket. Any other value stays."""
    if local := re.search(r"/data/local-files/?\?d=(.*)", value):
        return unquote(local[1])
    if is_address(value):
        return unquote(re.sub(r"^[\w-]+://|\?.*", "", value))
    return value


@dataclass(frozen=True)
class Storage:
    """A ``folder`` on this computer whose files Label Studio knows by addresses that begin with ``prefix``."""

    folder: Path
    prefix: str

    @classmethod
    def holding(cls, file: Path, addresses: Iterable[str]) -> "Storage | None":
        """The storage of the address that ends most like the path of ``file``. Uploads and signed links are in none."""
        best = None
        longest = 0
        for address in filter(is_address, addresses):
            start, marker, path = address.partition("?d=")
            if not marker:
                start = ""
                path = address
            if "/data/upload/" in address or "?" in path:
                continue
            parts = re.split(r"/|%2F|%5C", path, flags=re.IGNORECASE)
            shared = 0
            for part, name in zip(reversed(parts), reversed(file.parts), strict=False):
                if unquote(part) != name:
                    break
                shared += 1
            if shared > longest:
                longest = shared
                best = cls(file.parents[shared - 1], start + marker + "/".join([*parts[:-shared], ""]))
        return best

    def address(self, file: Path) -> str | None:
        """A file's address, or None if it is outside the folder. A bucket's key is no URL, and is not escaped."""
        if not file.is_relative_to(self.folder):
            return None
        path = file.relative_to(self.folder).as_posix()
        if self.prefix.startswith(("/", "http")):
            path = quote(path, errors="surrogateescape")
        return self.prefix + path
