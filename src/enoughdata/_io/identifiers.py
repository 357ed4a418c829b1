"""Recognising identifiers: columns that name a row, or the patient or customer that it belongs to."""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd

from enoughdata._io.columns import Kind, as_levels, as_numbers, column_type

_FEWEST_ROWS = 20  # In fewer rows, values may all differ by chance.
_UNIQUE_SHARE = 0.95  # With this share of distinct values, a column names rows.
_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid|guid|unnamed)($|[\W_\d])|^(key|index|idx|row)$)|[a-z]I[Dd]$")

_ID_WORD = r"(id|no|nr|num|number|code|key)"
_SURELY_A_UNIT = re.compile(rf"(patient|subj|subject|participant|speaker) ?{_ID_WORD}?")
_MAYBE_A_UNIT = re.compile(
    rf"(pat|pt|person|customer|client|user|member|animal|household|mrn|pid|e ?mail) ?{_ID_WORD}?"
)
# These name who labelled a row, or its label, and not what the row is about.
_NO_UNIT = re.compile(r"annotat|labell?er|rater|worker|reviewer|label|class|^session id$|^view id$")
# The fewest distinct values of a column that is surely of units, is named like an ID, or has neither sign.
_FEWEST_SURE_UNITS = 5
_FEWEST_NAMED_UNITS = 10
_FEWEST_UNITS = 20
_MOST_ROWS_A_UNIT = 50
_MOST_COMPARED_COLUMNS = 200  # Each is set against each, so a wider table is judged by its names alone.

_PERSONAL_NAME = re.compile(
    r"name\b|mail|phone|mobile|address|street|post ?code|zip|birth|dob|ssn|iban|passport"
)
_FEWEST_SHARING = 5  # A category that fewer rows share may point to a person.
_LONG_NUMBER = 100_000  # Whole numbers from here on may be those of accounts or telephones.


def is_identifier(column: pd.Series, kind: Kind) -> bool:
    """Whether nearly every row has a value of its own that is a label and not a quantity."""
    if kind not in ("number", "category") or column.count() < _FEWEST_ROWS:
        return False
    if kind == "category":
        return len(as_levels(column.dropna())[1]) >= _UNIQUE_SHARE * column.count()
    values = as_numbers(column.dropna())
    if not np.all(values % 1 == 0) or len(np.unique(values)) < _UNIQUE_SHARE * len(values):
        return False
    return named_as_identifier(column.name) or bool(np.ptp(values) < 1.1 * len(values))


def identifiers_in(frame: pd.DataFrame) -> list[object]:
    """The columns for which `is_identifier` holds."""
    return [
        name
        for name, column in frame.loc[:, ~_has_fractions(frame)].items()
        if is_identifier(column, column_type(column))
    ]


def named_as_identifier(name: object) -> bool:
    """``id``, ``patient_id``, ``PassengerId``, ``Unnamed: 0`` and the like."""
    return bool(_ID_NAME.search(str(name)))


def name_in_words(name: object) -> str:
    """``followUp_Days`` as ``follow up days``."""
    return " ".join(re.split(r"[\W_]+|(?<=[a-z])(?=[A-Z])", str(name))).strip().lower()


def repeating_identifiers(frame: pd.DataFrame, by_name_only: Collection[object] = ()) -> list[object]:
    """The columns that name a patient, customer or other unit with several rows. The best group comes first.

    Such a column holds labels that recur. It is named like an ID, or it fixes other columns, as a person fixes
    their sex and their year of birth. For the columns in ``by_name_only``, only the first sign counts.
    """
    is_narrow = frame.shape[1] <= _MOST_COMPARED_COLUMNS
    compared = [name for name in frame if is_narrow and name not in by_name_only]
    codes = {name: as_levels(frame[name])[0] for name in compared}
    units = {}
    for name, column in frame.loc[:, ~_has_fractions(frame)].items():
        fewest = _fewest_units(name)
        if not (fewest or name in codes) or _NO_UNIT.search(name_in_words(name)) or not _holds_labels(column):
            continue
        count = len(as_levels(column.dropna())[1])
        if not (fewest or _FEWEST_UNITS) <= count < _UNIQUE_SHARE * column.count():
            continue
        if fewest or _fixes_traits(frame, name, codes):
            units[name] = count
    return sorted(units, key=lambda name: (not _names_a_person(name), units[name]))


def names_units(name: object) -> bool:
    """Whether a column's name says that it identifies rows, patients or the like."""
    return _fewest_units(name) is not None


def may_identify(column: pd.Series) -> bool:
    """Whether a value of this column could tell who a row is about, and so must stay out of a shared report.

    That leaves measurements, and categories that many rows share.
    """
    if names_units(column.name) or _PERSONAL_NAME.search(name_in_words(column.name)):
        return True
    kind = column_type(column)
    if kind == "number":
        values = np.abs(as_numbers(column.dropna()))
        is_long = len(values) > 0 and bool(np.all(values % 1 == 0) and np.median(values) >= _LONG_NUMBER)
        return is_long or is_identifier(column, kind)
    if kind != "category":
        return True
    levels = as_levels(column.dropna())[1]
    return column.count() < _FEWEST_SHARING * len(levels) or any("@" in level for level in levels)


def _has_fractions(frame: pd.DataFrame) -> np.ndarray:
    """For each column, whether its first rows show it to be a measurement. This is quick for a wide table."""
    is_float = np.array([dtype.kind == "f" for dtype in frame.dtypes], bool)
    first_rows = frame.iloc[:_FEWEST_ROWS, is_float].to_numpy(float, na_value=0)
    found = np.zeros(frame.shape[1], bool)
    found[is_float] = (np.nan_to_num(first_rows) % 1 > 0).any(axis=0)
    return found


def _fewest_units(name: object) -> int | None:
    """How many distinct values a column of this name needs to count as an identifier. None if the name is no sign."""
    if _SURELY_A_UNIT.fullmatch(name_in_words(name)):
        return _FEWEST_SURE_UNITS
    if named_as_identifier(name):
        return _FEWEST_NAMED_UNITS
    if _MAYBE_A_UNIT.fullmatch(name_in_words(name)):
        return _FEWEST_UNITS
    return None


def _names_a_person(name: object) -> bool:
    words = name_in_words(name)
    return bool(_SURELY_A_UNIT.fullmatch(words) or _MAYBE_A_UNIT.fullmatch(words))


def _holds_labels(column: pd.Series) -> bool:
    kind = column_type(column)
    return kind == "category" or (kind == "number" and not np.any(as_numbers(column) % 1 > 0))


def _fixes_traits(frame: pd.DataFrame, name: object, codes: dict[object, np.ndarray]) -> bool:
    """Whether rows with one label agree on two other columns that the label does not simply rise or fall with."""
    own = codes[name]
    first = np.unique(own, return_index=True)[1][own]  # For each row, the first that has its label.
    is_later = first != np.arange(len(own))
    if is_later.mean() < 0.3 or len(own) > _MOST_ROWS_A_UNIT * (own.max() + 1):
        return False
    fixed = [other for other, values in codes.items() if np.mean((values == values[first])[is_later]) > 0.99]
    if len(fixed) == len(codes):  # The rows are copies.
        return False
    traits = [
        other
        for other in fixed
        if other != name
        and np.bincount(codes[other]).max() < 0.9 * len(own)
        and not _in_step(frame[name], frame[other])
    ]
    return len(traits) >= 2


def _in_step(column: pd.Series, other: pd.Series) -> bool:
    """Whether two columns of numbers rise and fall together, or against each other."""
    if column_type(column) != "number" or column_type(other) != "number":
        return False
    return abs(pd.Series(as_numbers(column)).corr(pd.Series(as_numbers(other)), method="spearman")) > 0.7
