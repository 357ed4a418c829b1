"""Targets as plain arrays: classes, numbers, several labels an example, and times to an event."""

import ast
import json
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from enoughdata._arrays import on_host
from enoughdata._errors import InputError, listing, option, remedy
from enoughdata._io.columns import case_matters
from enoughdata._notes import Note

_DTYPE = np.dtype([("event", bool), ("time", float)])
_OBSERVED = {
    **dict.fromkeys(("1", "1.0", "true", "t", "yes", "y"), True),
    **dict.fromkeys(("0", "0.0", "false", "f", "no", "n"), False),
}

MOST_GUESSED_CLASSES = 20

_SEPARATORS = "|;,#"
_BOX_KEYS = {"x", "y", "w", "h", "width", "height", "xmin", "ymin", "xmax", "ymax", "x1", "y1", "x2", "y2"}
_NO_LABEL = "(none)"


def is_time_to_event(y: np.ndarray) -> bool:
    """Whether each target is a pair of an event and a time."""
    return y.dtype.names is not None


def time_to_event(time: Any, event: Any) -> np.ndarray:
    """The checked pairs. A row that lacks its time or its event has the time NaN, and so no target."""
    if np.ndim(time) != 1 or np.shape(event) != np.shape(time):
        raise InputError(f"{option('event')} needs one value for each row, beside one time in the target.")
    given = pd.Series(np.asarray(time, object))
    times = pd.to_numeric(given, errors="coerce").to_numpy(float, na_value=np.nan, copy=True)
    are_dates = np.asarray(time).dtype.kind in "mM"
    wrong = (np.isnan(times) | are_dates) & given.notna().to_numpy()
    if wrong.any():
        raise InputError(
            f"With {option('event')} the target is the time until the event or the end of follow-up, as a number "
            f"such as days. This one holds {str(np.asarray(time)[wrong][0])!r}."
        )
    negative = times < 0
    if negative.any():
        raise InputError(
            f"A time to an event cannot be negative, but data row {negative.argmax() + 1:,} has "
            f"{times[negative][0]:g} ({negative.sum():,} such in all). Correct those times, or leave them blank."
        )
    events = pd.Series(np.asarray(event, object))
    words = events.astype(str).str.strip().str.lower()
    known = (events.notna() & (words != "")).to_numpy()
    other = events[known & ~words.isin(_OBSERVED)].unique()
    if len(other):
        raise InputError(
            f"{option('event')} says whether the event was observed: 1, yes or true if so, and 0, no or false if "
            f"follow-up ended first. This one also holds {listing(other)}. Recode those values."
        )
    y = np.empty(len(times), _DTYPE)
    y["event"] = words.isin([word for word, observed in _OBSERVED.items() if observed])
    y["time"] = np.where(known, times, np.nan)
    return y


def from_fields(y: np.ndarray) -> np.ndarray:
    """A structured array whose two fields, under any names, are the event and then the time."""
    if y.dtype == _DTYPE and not (y["time"] < 0).any():
        return y
    names = y.dtype.names or ()
    if len(names) != 2 or y.dtype[0].kind != "b":
        raise InputError(
            "A structured y has two fields: true or false for the event, and then the time. "
            f"This one has {listing(names)}."
        )
    return time_to_event(y[names[1]], y[names[0]])


def cumulative_hazard(y: np.ndarray, weight: np.ndarray | None = None) -> np.ndarray:
    """The Nelson-Aalen estimate at each row's own time: Σ events / rows at risk, over the times up to it."""
    weight = np.ones(len(y)) if weight is None else weight
    step = np.unique(y["time"], return_inverse=True)[1]
    at_risk = np.cumsum(np.bincount(step, weight)[::-1])[::-1]
    return np.cumsum(np.bincount(step, weight * y["event"]) / at_risk.clip(1e-300))[step]


def as_plain_numbers(y: np.ndarray) -> np.ndarray:
    """``y`` for a method that knows nothing of censoring: times to an event become their martingale residuals.

    A residual is the observed minus the expected events. Its mean is zero whatever the censoring depends on, and
    its covariance with an input is the score of a Cox model.
    """
    return y["event"] - cumulative_hazard(y) if is_time_to_event(y) else y


def as_target(y: Any) -> np.ndarray:
    """``y`` as an array of shape (rows,), or (rows, outputs) for several numeric outputs."""
    y = on_host(y)
    if isinstance(y, list | tuple) and np.ndim(y) == 1:
        y = pd.Series(y)  # NumPy would turn a NaN among strings into the class "nan".
    y = np.asarray(y)
    if y.ndim == 2 and y.shape[1] == 1:
        y = y[:, 0]
    if y.ndim not in (1, 2) or not len(y):
        raise InputError(f"y needs one target for each row of X, but its shape is {y.shape}.")
    return from_fields(y) if is_time_to_event(y) else y


def has_target(y: np.ndarray) -> np.ndarray:
    """For each row, whether its target is there and finite."""
    if is_time_to_event(y):
        return np.isfinite(y["time"])
    missing = pd.isna(y)
    if y.dtype.kind in "fO":
        missing |= pd.DataFrame(y).isin([np.inf, -np.inf]).to_numpy().reshape(y.shape)
    return ~missing.reshape(len(y), -1).any(axis=1)


def plain_target(y: np.ndarray) -> np.ndarray:
    """A complete target as numbers, booleans or strings, never as Python objects."""
    if y.dtype.kind in "biufU" or is_time_to_event(y):
        return y
    kind = pd.api.types.infer_dtype(y.ravel())
    types = {
        "boolean": bool,
        "integer": int,
        "floating": float,
        "mixed-integer-float": float,
        "decimal": float,
    }
    return y.astype(types.get(kind, str))


def looks_like_classes(y: np.ndarray) -> bool:
    """Text, two values, or a few whole numbers that recur are classes; other numbers are quantities."""
    if y.ndim == 2 or y.dtype.kind in "bU":
        return y.ndim == 1
    values = np.unique(y)
    few = len(values) <= min(MOST_GUESSED_CLASSES, len(y) / 3) and np.all(values == np.round(values))
    return bool(few or len(values) <= 2)


@dataclass(frozen=True, eq=False)
class Targets:
    """For each part of a data set, one class a row, or a matrix whose columns have ``names``. A gap is None or NaN."""

    parts: list[Any]
    names: tuple[str, ...] = ()
    notes: list[Note] = field(default_factory=list)


def pointer_to_measure() -> str:
    """Where to go with a target that no built-in model predicts."""
    return remedy(
        cli='measure your own training script: enoughdata measure ITEMS --command "python train.py {train} {test}" '
        "--metric NAME.",
        python="measure your own training function with enoughdata.measure.",
    )


def is_indicator(y: np.ndarray) -> bool:
    """Whether ``y`` is a matrix of 0 and 1."""
    return y.ndim == 2 and y.dtype.kind in "biuf" and bool(((y == 0) | (y == 1)).all())


def is_one_hot(y: np.ndarray) -> bool:
    """Whether each row of a matrix has exactly one 1."""
    return is_indicator(y) and bool((y.sum(axis=1) == 1).all())


def rarest_label(has: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The column of each row's rarest label, or the number of columns for a row without any."""
    rarity = np.where(has > 0, counts, np.inf)
    return np.where(has.any(axis=1), rarity.argmin(axis=1), has.shape[1])


def read_targets(
    parts: Sequence[Any], name: str = "y", task: str | None = None, exact: bool = False
) -> Targets:
    """The training targets and any others, read alike. Plain ones come back as they are.

    Where the user has stated the ``task``, nothing needs to be guessed. With ``exact``, no two spellings are one label.
    """
    parts = list(map(on_host, parts))
    if len(getattr(parts[0], "shape", ())) == 2:
        names = tuple(map(str, getattr(parts[0], "columns", ())))
        return Targets([part.toarray() if hasattr(part, "toarray") else part for part in parts], names)
    plain = Targets(list(parts))
    if getattr(getattr(parts[0], "dtype", None), "kind", "O") not in "OUT" or isinstance(parts[0], str):
        return plain
    if not all(hasattr(part, "__len__") and getattr(part, "shape", True) for part in parts):
        return plain
    values = list(chain(*(np.asarray(part, object) if hasattr(part, "dtype") else part for part in parts)))
    # Plain classes are told from their distinct values alone, which is quicker. Lists cannot be hashed.
    with suppress(TypeError):
        if _as_collections(list(set(values)), name, task)[0] is None:
            return plain
    cells, notes = _as_collections(values, name, task)
    if cells is None or all(cell is None for cell in cells):
        return plain
    if isinstance(next(cell for cell in cells if cell is not None), Mapping):
        y, names, said = _from_mappings(cells, name)
    else:
        y, names, said = _from_lists(cells, name, task == "multilabel", exact)
    ends = np.cumsum([len(part) for part in parts])
    return Targets(np.split(y, ends[:-1]), names, notes + said)


def _as_collections(values: list[Any], name: str, task: str | None) -> tuple[list[Any] | None, list[Note]]:
    """Each value as a list or a mapping, or None if it is missing; or None in place of all if they are plain."""
    parsed = {text: _parsed(text) for text in {value for value in values if isinstance(value, str)}}
    cells = [parsed[value] if isinstance(value, str) else _collection(value) for value in values]
    is_collection = [isinstance(cell, list | Mapping) for cell in cells if cell is not None]
    are_most_collections = 2 * sum(is_collection) > len(is_collection)
    if are_most_collections or any(isinstance(value, list | Mapping) for value in values):
        return [_listed(cell) for cell in cells], []

    as_sets = task == "multilabel"
    if task is not None and not as_sets:
        return None, []
    separator = _separator(list(parsed), as_sets)
    if separator:
        said = (
            f"Split the values of {name!r} into labels at each {separator!r}. If they are single classes, pass "
            f"{option('task', 'classification')}."
        )
        split = [None if cell is None else _split(str(cell), separator) for cell in cells]
        return split, [Note.info("labels_split", said)]
    if as_sets:
        return [None if cell is None else [cell] for cell in cells], []
    return None, []


def _listed(cell: Any) -> Any:
    """A single label as a list of one."""
    return cell if isinstance(cell, list | Mapping | None) else [cell]


def _collection(value: Any) -> Any:
    """Any array, tuple or set as a list, and a missing value as None."""
    if isinstance(value, np.ndarray) or hasattr(value, "to_list"):
        return np.asarray(value).tolist()
    if isinstance(value, list | tuple | set | frozenset):
        return list(value)
    return None if pd.isna(value) is True else value


def _parsed(text: str) -> Any:
    """A list or a mapping as JSON or pandas writes it; any other text stays."""
    if text[:1] + text[-1:] in ("[]", "{}"):
        for parse in (json.loads, ast.literal_eval):
            with suppress(ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
                return _collection(parse(text.replace("' '", "', '")))  # NumPy prints no commas.
    return text


def _split(text: str, separator: str) -> list[str]:
    return [part.strip() for part in text.split(separator) if part.strip()]


def _separator(texts: list[str], as_sets: bool) -> str | None:
    """The character that joins several labels in one text, if any does.

    Its parts must recur alone or in other company, which those of a class such as "Portland, OR" do not.
    """
    for separator in _SEPARATORS + " ":
        split = [_split(text, separator) for text in texts if separator in text.strip(separator)]
        joined = set(chain(*split))
        alone = {text for text in texts if separator not in text}
        if as_sets and joined:
            return separator
        fewest = 5 if separator == " " else 2  # "very good" is one class, whatever else there is.
        if len(split) >= fewest and len(joined) < len(texts):
            recurring = joined & alone
            if separator != " ":
                first = {parts[0] for parts in split if parts}
                last = {parts[-1] for parts in split if parts}
                recurring |= first & last
            if 2 * len(recurring) >= len(joined) > 0:
                return separator
    return None


def _refuse(name: str, cell: Any) -> InputError:
    """The error for a target that no built-in model predicts."""
    shown = str(cell)
    if len(shown) > 60:
        shown = f"{shown[:57]}..."
    return InputError(
        f"The target {name!r} holds boxes, spans or sequences, such as {shown!r}. An audit predicts classes, labels "
        f"and numbers. For anything else, {pointer_to_measure()}"
    )


def _from_mappings(cells: list[Any], name: str) -> tuple[np.ndarray, tuple[str, ...], list[Note]]:
    """Each key is a column. Where all values are 0 or 1, a key that a row lacks is 0."""
    given = [cell for cell in cells if cell is not None]
    for cell in given:
        is_flat = isinstance(cell, Mapping) and all(isinstance(v, Real | None) for v in cell.values())
        if not is_flat or (len(cell) == 4 and cell.keys() <= _BOX_KEYS):
            raise _refuse(name, cell)
    keys = list(dict.fromkeys(chain(*given)))
    absent = 0 if {value for cell in given for value in cell.values()} <= {0, 1} else None
    rows = [[None if cell is None else cell.get(key, absent) for key in keys] for cell in cells]
    return np.array(rows, float), tuple(map(str, keys)), []


def _from_lists(
    cells: list[Any], name: str, as_sets: bool, exact: bool
) -> tuple[np.ndarray, tuple[str, ...], list[Note]]:
    """Lists as a matrix of numbers, as one class a row, or as a column of 0 and 1 for each label."""
    given = [cell for cell in cells if cell]
    for cell in given:
        if isinstance(cell, Mapping) or not all(isinstance(value, str | Real | None) for value in cell):
            raise _refuse(name, cell)
    values = set(chain(*given))
    lengths = set(map(len, given))
    if len(lengths) == 1 and not any(isinstance(value, str) for value in values):
        (length,) = lengths
        if length == 4 and "box" in name.lower():
            raise _refuse(name, given[0])
        if length > 1 and (values <= {0, 1} or not as_sets):
            return np.array([cell or [None] * length for cell in cells], float), (), []
    repeating = [cell for cell in given if len(set(cell)) < len(cell)]
    if 4 * len(repeating) > len(given):  # Such as a tag for each token.
        raise _refuse(name, repeating[0])
    has_fractions = any(isinstance(value, float) and value % 1 for value in values)
    if has_fractions and lengths - {1}:
        raise _refuse(name, (repeating or given)[0])
    if lengths - {1} or (as_sets and len(values) > 1):
        return _indicator(cells, exact)
    # A labelling tool exports an empty list for what nobody has labelled yet. Beside a single class, it is the other.
    classes = np.full(len(cells), None, object)
    for row, cell in enumerate(cells):
        if cell:
            classes[row] = cell[0]
        elif cell is not None and len(values) == 1:
            classes[row] = _NO_LABEL
    return classes, (), []


def _indicator(cells: list[Any], exact: bool) -> tuple[np.ndarray, tuple[str, ...], list[Note]]:
    """A column of 0 and 1 for each label. Spellings that differ only in case and spaces become the commonest."""
    rows = [[str(value) for value in cell or () if value is not None] for cell in cells]
    if not exact:
        rows = [[text.strip() for text in texts] for texts in rows]
    counts = Counter(chain(*rows))
    key = str if exact or case_matters(counts) else str.casefold
    names = tuple(sorted({key(text): text for text, _ in reversed(counts.most_common()) if text}.values()))
    column = {key(text): position for position, text in enumerate(names)}
    y = np.zeros((len(cells), len(names)), np.float32)
    for row, texts in enumerate(rows):
        y[row, [column[key(text)] for text in texts if text]] = 1
    y[[cell is None for cell in cells]] = np.nan
    empty = sum(cell == [] for cell in cells)
    if not empty:
        return y, names, []
    said = (
        f"An empty list, of which there are {empty:,}, was taken to mean that no label applies. If it means "
        "that nobody has labelled the example yet, remove those."
    )
    return y, names, [Note.info("empty_label_lists", said)]


def as_classes(parts: Sequence[np.ndarray], names: Sequence[str]) -> list[np.ndarray]:
    """One-hot rows as the names of their columns, or else as their positions."""
    if not all(map(is_one_hot, parts)):
        raise InputError(
            "Each training example has one label, but some held-out ones have none or several. If that is "
            f"right, pass {option('task', 'multilabel')}."
        )
    positions = [y.argmax(axis=1) for y in parts]
    if not names:
        return positions
    return [np.array(names)[own] for own in positions]
