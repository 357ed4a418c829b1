"""What labelling tools export: which columns are answers, which are bookkeeping, and which rows were answered."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd
import pyarrow as pa

from enoughdata._errors import InputError, count, listing
from enoughdata._io.columns import matches
from enoughdata._io.formats import label_studio
from enoughdata._io.formats.label_studio import DATA_PREFIX, Record, parsed
from enoughdata._io.tables.grid import Cells, Converted, as_cells, as_text, cells_of_records
from enoughdata._io.tables.source import Source

_RESPONSES = ".responses"  # Argilla's columns of answers end so.
_PRODIGY_OWN = r"_.*|answer|options|config|meta|score|priority|flagged|spans|tokens|versions|sessions"
_GUESS = re.compile(r"(?i)(^|[^a-z])(labels?|pred(icted|ictions?)?|guess|suggest(ed|ion)|llm|gpt)($|[^a-z])")
_CERTAINTY = re.compile(r"(?i)((model|label|pred[a-z]*|guess|llm)[ _.-])?(score|confidence|prob(a|ability)?)")


@dataclass(frozen=True)
class Tool:
    """How to read one tool's export as a table.

    Attributes
    ----------
    signatures, confirms
        An export has all the columns of one signature, and values that this function confirms.
    item
        The column whose value the annotations of one item share.
    own, answers
        The columns in which the tool keeps its books, and those that annotators filled in.
    answered
        Given the cells as text and the target's columns, those columns that change when each answer is made plain
        and all that is no answer is blanked.
    """

    signatures: tuple[set[str], ...]
    item: str
    own: Callable[[pd.DataFrame], list[str]]
    answers: Callable[[pd.DataFrame], list[str]]
    answered: Callable[[pd.DataFrame, Collection[str], Source], dict[str, pd.Series]]
    confirms: Callable[[pd.DataFrame], bool] = lambda frame: True

    def fits(self, names: Collection[str]) -> bool:
        """Whether these columns bear one of the signatures."""
        return any(signature.issubset(names) for signature in self.signatures)


def tool_of(frame: pd.DataFrame) -> Tool | None:
    """The tool that exported the table, if any did."""
    return next((tool for tool in _TOOLS if tool.fits(frame.columns) and tool.confirms(frame)), None)


def with_answers(cells: Cells, source: Source, labels: Collection[str]) -> Cells:
    """The cells with an export's answers in plain form, and blanks where nobody answered. Every row keeps its place."""
    if not any(tool.fits(cells.names) for tool in _TOOLS):
        return cells
    frame = as_texts(cells)
    tool = tool_of(frame)
    if tool is None:
        return cells
    # Several labels are only candidates for the target.
    targets = _target_columns(next(iter(labels)), frame) if len(labels) == 1 else []
    if guesses := [name for name in _guesses(frame, tool.answers(frame)) if name in targets]:
        raise InputError(
            f"Column {guesses[0]!r} of {source} holds imported guesses, and the annotators' answers are in "
            f"{listing(tool.answers(frame))}. Make that the target. If {guesses[0]!r} holds the true labels, rename it."
        )
    changed = tool.answered(frame, targets, source)
    source.forget_nested([*tool.own(frame), *changed])
    names = [*cells.names, *(name for name in changed if name not in cells.names)]

    def column(index: int) -> pa.Array:
        if names[index] not in changed:
            return cells.column(index)
        return pa.array(changed[names[index]].fillna("").tolist(), pa.large_string())

    return replace(cells, names=names, column=column)


def _target_columns(target: str, frame: pd.DataFrame) -> list[str]:
    """The column of that name, or those that it lists as ``a,b,c``."""
    listed = [fit for name in target.split(",") for fit in matches(name, frame.columns)]
    return matches(target, frame.columns) or listed


def as_texts(cells: Cells) -> pd.DataFrame:
    """The cells as strings, of which the empty ones are missing."""
    columns = {name: as_cells(column).to_pandas() for name, column in cells.items()}
    frame = pd.DataFrame(columns, dtype="string")
    return frame.mask(frame.fillna("") == "")


def answer_column(frame: pd.DataFrame) -> str | None:
    """The column of answers, if the table is an export that has exactly one."""
    tool = tool_of(frame)
    answers = tool.answers(frame) if tool else []
    return answers[0] if len(answers) == 1 else None


def item_column(frame: pd.DataFrame) -> str | None:
    """The column that tells an export's items apart, if some item has several rows."""
    tool = tool_of(frame)
    if tool and tool.item in frame and frame[tool.item].dropna().duplicated().any():
        return tool.item
    return None


def bookkeeping(frame: pd.DataFrame, target: str | None = None) -> list[str]:
    """An export's columns that say nothing of a new example: the tool's own, and guesses that were imported.

    Once the ``target`` is known, the answers to other questions are among them.
    """
    tool = tool_of(frame)
    if tool is None:
        return []
    targets = matches(target, frame.columns) if target else []
    answers = [*targets, *tool.answers(frame)]
    guesses = _guesses(frame, answers)
    if guesses:
        guesses += [name for name in frame if name not in answers and _CERTAINTY.fullmatch(name)]
    found = [*tool.own(frame), *guesses]
    if target:
        found += answers
    return [name for name in dict.fromkeys(found) if name not in targets]


def _guesses(frame: pd.DataFrame, answers: Collection[str]) -> list[str]:
    others = [name for name in frame if name not in answers]
    return [name for name in others if any(_is_guess(frame[name], frame[answer]) for answer in answers)]


def _is_guess(column: pd.Series, answers: pd.Series) -> bool:
    """Whether a column is named like a guess at the answers, and holds values like theirs."""
    namesakes = [f"{prefix}{answers.name}" for prefix in (DATA_PREFIX, "model_", "auto_", "weak_")]
    if column.name not in namesakes and not _GUESS.search(str(column.name)):
        return False
    if column.dtype.kind in "iuf" and answers.dtype.kind in "iuf":
        return True
    words = _words(column)
    return 2 * len(words & _words(answers)) > len(words)


def _words(column: pd.Series) -> set[str]:
    return set(re.findall(r"\w+", " ".join(column.dropna().astype(str).unique()).casefold()))


def _named(pattern: str) -> Callable[[pd.DataFrame], list[str]]:
    """A function that finds the columns whose names match the pattern."""
    return lambda frame: [name for name in frame if re.fullmatch(pattern, name)]


def may_be_nested(names: Collection[str]) -> bool:
    """Whether objects with these keys are worth showing to `read_nested`."""
    return {"data", "annotations"}.issubset(names) or {"fields", "responses"}.issubset(names)


def read_nested(records: Sequence[Record], source: Source) -> Converted | None:
    """The table of JSON objects that keep an item's data and its answers in objects of their own."""
    if records and all(map(label_studio.is_task, records)):
        return label_studio.Tasks(records, source)
    if records and all(map(_is_argilla_record, records)):
        return Converted(cells_of_records(list(map(_flat_argilla_record, records)), source), source)
    return None


# doccano


def _is_doccano(frame: pd.DataFrame) -> bool:
    labels = frame["label"].dropna().iloc[:100].astype(str)
    return "Comments" in frame or bool(len(labels) and labels.str.startswith("[").all())


def _doccano_answered(frame: pd.DataFrame, targets: Collection[str], source: Source) -> dict[str, pd.Series]:
    """An item that nobody has opened has an empty list. With a single label on offer, that is also its "no"."""
    labels = frame["label"]
    is_empty = labels.isin(["[]"])
    if "Comments" not in frame or source.options.no_label is not None:
        return {}
    if not is_empty.any() or labels[~is_empty].nunique() < 2:
        return {}
    source.note("no_label_empty_lists", f"Took {count(is_empty.sum(), 'empty list')} for no label.")
    return {"label": labels.mask(is_empty)}


# Prodigy


def _is_prodigy(frame: pd.DataFrame) -> bool:
    return bool(frame["answer"].dropna().isin(["accept", "reject", "ignore"]).all())


def _prodigy_answers(frame: pd.DataFrame) -> list[str]:
    """The chosen options, or else the suggested label, or else the verdict itself."""
    return [next(name for name in ("accept", "label", "answer") if name in frame)]


def _prodigy_own(frame: pd.DataFrame) -> list[str]:
    answers = _prodigy_answers(frame)
    return [name for name in frame if re.fullmatch(_PRODIGY_OWN, name) and name not in answers]


def _prodigy_answered(frame: pd.DataFrame, targets: Collection[str], source: Source) -> dict[str, pd.Series]:
    """What was accepted is a label. A rejection is one only if every question was about the same label."""
    verdicts = frame["answer"]
    changed = {"answer": verdicts.mask(verdicts.isin(["ignore"]))}
    (name,) = _prodigy_answers(frame)
    if name == "answer" or "answer" in targets:
        return changed
    is_accepted = verdicts.isin(["accept"])
    changed |= {column: frame[column].where(is_accepted) for column in (name, *targets)}
    if name == "label" and frame[name].nunique() == 1:
        changed[name] = changed[name].mask(verdicts.isin(["reject"]), "not " + frame[name])
        source.note(
            "rejections_as_class",
            "Every question was about one label, so Prodigy's rejected answers are the other class.",
        )
        return changed
    if name == "label" and "_input_hash" in frame:
        changed[name] = _all_accepted(changed[name], frame.filter(["_input_hash", "_annotator_id"]))
    if not is_accepted.all():
        source.note(
            "no_label_rejected",
            f"Took {count((~is_accepted).sum(), 'rejected or ignored answer')} for no label.",
        )
    return changed


def _all_accepted(labels: pd.Series, keys: pd.DataFrame) -> pd.Series:
    """Each label is asked about by itself. If a person accepted several for one item, its rows list them all."""
    items = list(keys.fillna("").itertuples(index=False))
    accepted: dict[Any, set[str]] = {}
    for item, label in zip(items, labels.fillna(""), strict=True):
        if label:
            accepted.setdefault(item, set()).add(label)
    if all(len(found) == 1 for found in accepted.values()):
        return labels
    lists = [as_text(sorted(accepted.get(item, ()))) for item in items]
    return pd.Series(lists, labels.index).where(labels.notna())


# Argilla


def _is_argilla_record(record: Record) -> bool:
    return isinstance(record.get("fields"), dict) and isinstance(record.get("responses"), dict)


def _flat_argilla_record(record: Record) -> Record:
    """As Argilla itself flattens it, but without the suggestions."""
    row = dict(record["fields"])
    if isinstance(record.get("metadata"), dict):
        row |= record["metadata"]
    row |= {key: record.get(key) for key in ("id", "_server_id", "status")}
    for question, responses in record["responses"].items():
        given = responses if isinstance(responses, list) else []
        row[question + _RESPONSES] = [one.get("value") for one in given if isinstance(one, dict)]
    return row


def _argilla_questions(frame: pd.DataFrame) -> list[str]:
    return [name.removesuffix(_RESPONSES) for name in frame if name.endswith(_RESPONSES)]


def _argilla_answered(frame: pd.DataFrame, targets: Collection[str], source: Source) -> dict[str, pd.Series]:
    """Each question gets a column with its commonest submitted response.

    Where the responses' own status is not given, only those of a completed record are sure to be no drafts.
    """
    changed = {}
    for question in _argilla_questions(frame):
        name = question + _RESPONSES
        columns = frame.reindex(columns=[name, f"{name}.status", "status"]).astype("string").fillna("")
        answers = [_submitted(*map(parsed, row)) for row in columns.itertuples(index=False)]
        changed[question] = pd.Series(answers, frame.index)
        changed[name] = changed[question]
    source.note(
        "export_read", "Read Argilla's submitted responses, without drafts, discarded ones and suggestions."
    )
    return changed


def _submitted(values: Any, statuses: Any, record_status: str) -> str:
    """The commonest of the submitted values, or the last of those that tie."""
    if not isinstance(values, list):
        return ""
    if not isinstance(statuses, list) or not any(statuses):
        if record_status != "completed":
            return ""
        statuses = ["submitted"] * len(values)
    votes = Counter(
        as_text(sorted(value, key=str) if isinstance(value, list) else value)
        for value, status in reversed(list(zip(values, statuses, strict=False)))
        if status == "submitted"
    )
    return votes.most_common(1)[0][0] if votes else ""


def _argilla_1_answered(
    frame: pd.DataFrame, targets: Collection[str], source: Source
) -> dict[str, pd.Series]:
    source.note(
        "export_read", "Read Argilla's validated annotations, without drafts, discarded ones and predictions."
    )
    return {"annotation": frame["annotation"].where(frame["status"].isin(["Validated"]))}


# The tools

LABEL_STUDIO = Tool(
    signatures=({"id", "annotator"}, {"annotation_id", "annotator"}, {"annotation_id", "lead_time"}),
    item="id",
    own=label_studio.own_columns,
    answers=label_studio.answer_columns,
    answered=label_studio.answered,
)
_DOCCANO = Tool(
    signatures=tuple({"id", "label", data} for data in ("text", "data", "filename")),
    confirms=_is_doccano,
    item="id",
    own=_named("id|Comments"),
    answers=_named("label"),
    answered=_doccano_answered,
)
_PRODIGY = Tool(
    signatures=tuple(
        {"answer", *others}
        for others in (["_input_hash"], ["_task_hash"], ["_view_id"], ["accept"], ["text", "label"])
    ),
    confirms=_is_prodigy,
    item="_input_hash",
    own=_prodigy_own,
    answers=_prodigy_answers,
    answered=_prodigy_answered,
)
_ARGILLA = Tool(
    signatures=({"_server_id", "status"},),
    item="id",
    own=_named(r"id|_server_id|status|inserted_at|updated_at|.*\.(responses|suggestion)(\.\w+)?"),
    answers=lambda frame: [name for name in _argilla_questions(frame) if name in frame],
    answered=_argilla_answered,
)
_ARGILLA_1 = Tool(
    signatures=({"annotation", "annotation_agent", "status"},),
    item="id",
    own=_named(
        r"id|status|inputs|prediction(_agent)?|annotation_agent|multi_label|explanation|event_timestamp|metrics"
        r"|metadata|vectors|search_keywords"
    ),
    answers=_named("annotation"),
    answered=_argilla_1_answered,
)
_TOOLS = (_PRODIGY, _ARGILLA, _ARGILLA_1, LABEL_STUDIO, _DOCCANO)
