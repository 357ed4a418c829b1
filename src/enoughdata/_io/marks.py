"""The values that stand in a target for "nobody has labelled this", such as -1, ``NA`` and ``unlabelled``."""

import re
import shlex
from collections import Counter
from collections.abc import Collection, Sequence
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from enoughdata._errors import InputError, count, listing, remedy
from enoughdata._io.columns import fold
from enoughdata._notes import Note

Label = str | float

NO_LABEL_WORDS = (
    r"\?*|#(?:value|ref|div/0|num|null|spill|calc|error)!|#name\?"
    r"|(?:n/a|#n/a|n\.a|<na>|nan|null|\\n|tbd|to[ _-]?do"
    r"|(?:un|not(?:[ _-]yet)?[ _-]?)(?:labell?ed|annotated)|no[ _-]?label)\.?"
)
# A word for unfinished work is a class among the states of an order or a claim, and is suspect elsewhere.
_UNFINISHED = (
    r"(?:pending|awaiting|needs)(?:[ _-](?:review|label))?|in[ _-](?:progress|review)|wip|tbc"
    r"|(?:un|not[ _-])(?:reviewed|checked)|to[ _-](?:be[ _-])?(?:label|review|check|annotat)(?:e|l?ed)?"
)
_STATE = re.compile(
    r"(?i).{3,}ed|new|open|(in)?active|(un)?paid|done|complete|success(ful)?|fail(ure)?|pass|won|lost|sent|sold"
    r"|accept|approve|reject|current|late|overdue|draft"
)
_MAY_BE_CLASSES = re.compile(r"(?i)-{1,3}|[–—.]|missing|skip(?:ped)?")
_USUALLY_CLASSES = re.compile(rf"(?i)none|nil|unknown|unsure|not sure|unclear|{_UNFINISHED}")
_REGION = re.compile(r"(?!NO$|OK$)[A-Z]{2}|EMEA|APAC|LATAM")
_NEGATIVE_MARKS = (-99999, -9999, -999, -100, -99, -9, -1)
# The codes of surveys and instruments, and the largest values of one byte and of two.
_HIGH_MARKS = (98, 99, 998, 999, 999.9, 9998, 9999, 9999.9, 99999, 999999, 255, 65535)
_FAR_ABOVE = 4  # Such a code is suspect if it is this many times as large as any other value.
_TAIL_SHARE = 0.02  # A -1 that is rarer may be the low end of a quantity.
_EMPTY_LIST = "[]"
# A last run of empty lists is suspect if it is this long, and this unlikely.
_SHORTEST_RUN = 5
_CHANCE_OF_RUN = 1e-4


class Labels(NamedTuple):
    """The parts of a target with a gap in the place of each mark, and notes on that."""

    parts: list[Any]
    notes: list[Note]


class _Marks(NamedTuple):
    """The values that surely mean no label, and those that may as well be labels."""

    sure: list[Label]
    doubtful: list[Label]


def without_marks(
    parts: Sequence[Any], name: str, given: Collection[str] | None = None, *, is_quantity: bool = False
) -> Labels:
    """Take the marks out of the training targets and any others, which are judged together.

    ``given`` are the user's own marks, which take the place of the usual ones. A value that may as well be a label
    is an error. Parts without marks, and those that hold lists, come back as they are.
    """
    cells = [_as_cells(part) for part in parts]
    if given is None and all(map(_are_plain_numbers, cells)):
        return Labels(list(parts), [])
    if given is None:
        for part in cells:
            _check_empty_lists(part, name)
    elif _EMPTY_LIST in given:
        parts = [
            _with_gaps(part, held, _is_empty_list(held)) for part, held in zip(parts, cells, strict=True)
        ]
        cells = [_as_cells(part) for part in parts]
    rows = _rows_by_value(cells)
    if not rows:
        return Labels(list(parts), [])
    labels = {value: _as_label(value) for value in rows}
    counts: dict[Label, int] = Counter()
    for value, label in labels.items():
        counts[label] += rows[value]

    if given is None:
        marks, doubtful = _find_marks(counts, is_quantity)
        if doubtful:
            raise _cannot_tell(name, marks, doubtful, counts)
        notes = _notes(name, marks, counts)
    else:
        marks = [label for label in dict.fromkeys(map(_as_label, given)) if label in counts]
        notes = []
    if not marks:
        return Labels(list(parts), notes)
    values = [value for value, label in labels.items() if label in marks]
    with_gaps = [
        _with_gaps(part, held, _is_among(held, values)) for part, held in zip(parts, cells, strict=True)
    ]
    return Labels(with_gaps, notes)


def class_key(value: Any) -> Label:
    """What the spellings of one class share: ``1``, ``"1.0"`` and ``True``, or ``"Yes"`` and ``"yes "``."""
    text = fold(str(value))
    return {"true": 1.0, "false": 0.0}.get(text, _as_label(text))


def _as_cells(part: Any) -> np.ndarray:
    if isinstance(part, list | tuple):
        return np.fromiter(part, object, len(part))
    return np.asarray(part)


def _are_plain_numbers(cells: np.ndarray) -> bool:
    return cells.dtype.kind in "biuf" and not np.isin(cells, (*_NEGATIVE_MARKS, *_HIGH_MARKS)).any()


def _rows_by_value(cells: Sequence[np.ndarray]) -> dict[Any, int]:
    """How often each text and each finite number occurs. It is empty if the cells hold anything else."""
    rows: Counter[Any] = Counter()
    for part in cells:
        if part.dtype.kind not in "iufOUT" or not part.ndim:
            return {}
        known = pd.Series(part.ravel(), dtype=None if part.dtype.kind in "iuf" else object).dropna()
        if known.dtype == object and not all(isinstance(value, str | Real) for value in known):
            return {}
        rows.update(dict(known.value_counts().items()))
    return {value: times for value, times in rows.items() if value not in (np.inf, -np.inf)}


def _as_label(value: Any) -> Label:
    """A number, however it is spelled, or else the bare text."""
    if not isinstance(value, str):
        return float(value)
    text = value.strip().replace("\N{MINUS SIGN}", "-")
    if re.fullmatch(r"-?\d+(\.\d*)?", text):
        return float(text)
    return text


def _is_among(cells: np.ndarray, values: list[Any]) -> np.ndarray:
    return pd.Series(cells.ravel(), dtype=object).isin(values).to_numpy().reshape(cells.shape)


def _is_empty_list(cells: np.ndarray) -> np.ndarray:
    def is_empty(cell: Any) -> bool:
        if isinstance(cell, np.ndarray):
            return not cell.size
        if isinstance(cell, list | tuple | set):
            return not cell
        return isinstance(cell, str) and cell == _EMPTY_LIST

    return np.array([is_empty(cell) for cell in cells.ravel()], bool).reshape(cells.shape)


def _check_empty_lists(cells: np.ndarray, name: str) -> None:
    """Refuse lists of several labels that end in more empty ones than chance would give: labelling may have stopped."""
    if cells.ndim != 1 or cells.dtype.kind not in "OU" or not _is_empty_list(cells[-1:]).any():
        return
    is_empty = _is_empty_list(cells)
    has_several = any("," in cell if isinstance(cell, str) else np.size(cell) > 1 for cell in cells)
    if not has_several:  # Then an empty list is no label in any case.
        return
    before = is_empty[: np.flatnonzero(~is_empty)[-1] + 1]
    run = len(cells) - len(before)
    share = (before.sum() + 1) / (len(before) + 2)
    if run >= _SHORTEST_RUN and share**run < _CHANCE_OF_RUN:
        raise InputError(
            f"The target {name!r} ends in {run:,} empty lists, which may mean that no label applies or that nobody "
            f"has labelled those rows. Give {_as_option([_EMPTY_LIST])} if empty lists are unlabelled, or "
            f"{_as_option([])} if no label applies."
        )


def _with_gaps(part: Any, cells: np.ndarray, is_mark: np.ndarray) -> Any:
    if not is_mark.any():
        return part
    if isinstance(part, pd.Series | pd.DataFrame):
        return part.mask(is_mark)
    if cells.dtype.kind in "iuf":
        return np.where(is_mark, np.nan, cells)
    return np.where(is_mark, np.nan, cells.astype(object))


def _find_marks(counts: dict[Label, int], is_quantity: bool) -> _Marks:
    """The marks among a target's distinct values, given with their numbers of rows."""
    words = [label for label in counts if isinstance(label, str)]
    sure: list[Label] = [word for word in words if re.fullmatch(NO_LABEL_WORDS, word, re.IGNORECASE)]
    others = [word for word in words if word not in sure]
    doubtful: list[Label] = [word for word in others if _is_doubtful(word, others)]
    sure += [word for word in others if word in ("NA", "na") and word not in doubtful]

    numbers = {label: rows for label, rows in counts.items() if not isinstance(label, str)}
    classes = [word for word in others if word not in sure and word not in doubtful]
    if len(classes) > len(numbers):  # Among named classes, a negative number is no name.
        sure += [mark for mark in numbers if mark in _NEGATIVE_MARKS]
    elif numbers:
        found = _marks_among_numbers(numbers, is_quantity)
        sure += found.sure
        doubtful += found.doubtful

    if len(counts) - len(sure) == 1:  # As in "spam" and "unlabelled", where a mark may be the second class.
        return _Marks([mark for mark in sure if mark == ""], [mark for mark in sure if mark != ""])
    return _Marks(sure, doubtful)


def _is_doubtful(word: str, words: list[str]) -> bool:
    """Whether a word may as well be a class like the other ``words`` as mean no label."""
    others = [other for other in words if other != word]
    if word == "NA":  # North America, or Namibia.
        return any(map(_REGION.fullmatch, others))
    if word == "None":  # Python's, unless it is written like the other classes.
        return all(other.islower() or other in ("True", "False") for other in others)
    if re.fullmatch(_UNFINISHED, word, re.IGNORECASE):
        classes = [other for other in others if not re.fullmatch(_UNFINISHED, other, re.IGNORECASE)]
        states = [other for other in classes if _STATE.fullmatch(other)]
        return not states or 2 * len(states) < len(classes)
    is_symbol = any(not other[:1].isalnum() for other in others)  # As "-" is beside "+".
    return bool(_MAY_BE_CLASSES.fullmatch(word)) and not is_symbol


def _marks_among_numbers(counts: dict[float, int], is_quantity: bool) -> _Marks:
    """The marks among numbers. A negative one stands alone below the others. Two values are always two classes."""
    sure: list[Label] = []
    rest = np.array(sorted(counts))
    while len(rest) > 2 and rest[0] in _NEGATIVE_MARKS and rest[0] != -1:
        is_far_below = rest[1] - rest[0] > rest[-1] - rest[1]
        if not (is_far_below or rest[1] >= -1):
            break
        sure.append(float(rest[0]))
        rest = rest[1:]
    if len(rest) <= 2:
        return _Marks(sure, [])

    are_whole = not (rest % 1).any()
    doubtful = _codes_far_above(rest)
    if rest[0] != -1 or rest[1] < 0:
        return _Marks(sure, doubtful)
    if rest.tolist() == [-1, 0, 1]:  # Negative, neutral and positive; or no and yes with gaps.
        return _Marks(sure, [*doubtful, -1.0])
    # Whole numbers from -1 up may be a quantity that happens to start there.
    if is_quantity and are_whole and rest[1] == 0:
        if counts[-1] > _TAIL_SHARE * sum(counts.values()):
            doubtful.append(-1.0)
        return _Marks(sure, doubtful)
    return _Marks([*sure, -1.0], doubtful)


def _codes_far_above(values: np.ndarray) -> list[Label]:
    """Codes such as 255 and 9999 that lie far above the other distinct values, of which there must be several."""
    is_code = np.isin(values, _HIGH_MARKS)
    others = values[~is_code]
    if len(others) < 2:
        return []
    return [float(code) for code in values[is_code] if code > _FAR_ABOVE * abs(others).max()]


def _spelled(label: Label) -> str:
    return label if isinstance(label, str) else f"{label:g}"


def _as_option(marks: Sequence[Label]) -> str:
    """The option that makes these, and no others, the marks."""
    texts = [_spelled(mark) for mark in marks if mark != ""] or [""]
    flags = " ".join(f"--no-label {shlex.quote(text)}" for text in texts)
    return remedy(cli=flags, python=f"no_label={texts if len(texts) > 1 else texts[0]!r}")


def _notes(name: str, marks: list[Label], counts: dict[Label, int]) -> list[Note]:
    notes = []
    if shown := [_spelled(mark) for mark in marks if mark != ""]:
        text = f"Read {listing(shown)} as no label in {name!r}; {_as_option([])} turns that off."
        notes.append(Note.info("no_label_marks", text))
    if kept := [label for label in counts if _USUALLY_CLASSES.fullmatch(str(label))]:
        text = f"Took {listing(kept)} for a class in {name!r}. If it means no label, give {_as_option(marks + kept)}."
        notes.append(Note.info("no_label_or_class", text))
    return notes


def _cannot_tell(name: str, sure: list[Label], doubtful: list[Label], counts: dict[Label, int]) -> InputError:
    others = [_spelled(label) for label in counts if label not in sure and label not in doubtful]
    rows = sum(counts[label] for label in doubtful)
    return InputError(
        f"The target {name!r} has {listing(map(_spelled, doubtful))} {count(rows, 'time')}, which may be a label "
        f"like {listing(others, most=3)} or may mean no label. Give {_as_option(sure + doubtful)} if it means no "
        f"label, or {_as_option(sure)} if it is a label."
    )
