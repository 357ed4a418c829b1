"""Recognising identifiers: columns that name a row, or the patient or customer that it belongs to."""

import re
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd

from enoughdata._errors import InputError, option
from enoughdata._io.columns import Kind, all_matches, as_levels, as_numbers, as_strings, column_type

_FEWEST_ROWS = 20  # In fewer rows, values may all differ by chance.
_UNIQUE_SHARE = 0.95  # With this share of distinct values, a column names rows.
_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid|guid|unnamed)($|[\W_\d])|^(key|index|idx|row)$)|[a-z]I[Dd]$")

_ID_WORD = r"(id|no|nr|num|number|code|key)"
_SURELY_A_PERSON = re.compile(rf"(patient|u?subj|subject|participant|speaker) ?({_ID_WORD}|name)?")
_MAYBE_A_PERSON = re.compile(
    rf"(pat|pt|person|customer|client|user|member|animal|household|hh|mrn|pid|e ?mail) ?({_ID_WORD}|name)?"
    rf"|(case|study|record|account|hospital|nhs) ?(no|nr|num|number)|(case|study|record)id|eid|rid|seqn"
)
# These name who labelled a row, or its label, and not what the row is about.
_NO_UNIT = re.compile(r"annotat|labell?er|rater|worker|reviewer|label|class|^session id$|^view id$")
# The fewest distinct values of a column that is surely of units, is named like an ID, or has neither sign.
_FEWEST_SURE_UNITS = 5
_FEWEST_NAMED_UNITS = 10
_FEWEST_UNITS = 20
_FEWEST_REPEATS = 0.3  # The share of rows that repeat an earlier label, where the name is no sign.
_MOST_ROWS_A_UNIT = 50
_MOST_ROWS_A_SMALL_UNIT = 10  # On average. A category with more rows may well decide the target.
_MOST_UNKNOWN = 0.05  # The share of rows whose unit may be unknown.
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


@dataclass(frozen=True, eq=False)
class UnitColumn:
    """A column that names a patient, customer or other unit with several rows.

    It ``is_telling`` if it names people or fixes the target, so that a unit on both sides of a split flatters a score.
    """

    name: object
    column: pd.Series
    is_telling: bool

    def groups(self) -> np.ndarray:
        """Each row's unit. Blank cells are refused, unless they are few or plainly continue the row above."""
        groups = as_strings(filled_down(self.column))
        runs = 1 + (groups[1:] != groups[:-1]).sum()
        is_blank = self.column.isna()
        if runs > len(set(groups)) and is_blank.mean() > _MOST_UNKNOWN:
            raise InputError(
                f"Column {str(self.name)!r} looks like the ID of a patient, customer or other unit, but is blank in "
                f"{is_blank.sum():,} rows. Those cannot be kept with the rest of their unit. Fill them in, or pass "
                f"{option('trust', self.name)} if the rows are independent."
            )
        return groups


def filled_down(column: pd.Series) -> pd.Series:
    """The column with each blank taken from the row above. People often write an ID on the first of its rows alone."""
    return column.ffill().bfill()


def unit_columns(
    frame: pd.DataFrame,
    target: np.ndarray | None = None,
    trusted: Collection[str] = (),
    no_inputs: Collection[object] = (),
) -> list[UnitColumn]:
    """The columns that name a unit with several rows, but for the ``trusted`` ones. The best group comes first.

    Such a column holds labels that recur, and shows one of three signs. It is named like an ID. Or it fixes the
    ``target``. Or it is an input that fixes two others, as a person fixes their sex and their year of birth.
    """
    vouched_for = all_matches(trusted, frame.columns)
    classes = None if target is None else _class_codes(target)
    is_narrow = frame.shape[1] <= _MOST_COMPARED_COLUMNS
    codes = {name: as_levels(frame[name])[0] for name in frame if is_narrow and name not in no_inputs}
    ranked = []
    for name, given in frame.loc[:, ~_has_fractions(frame)].items():
        fewest = _fewest_units(name)
        if str(name) in vouched_for or _NO_UNIT.search(name_in_words(name)) or not (fewest or is_narrow):
            continue
        column = filled_down(given) if fewest else given
        if not _holds_labels(column):
            continue
        count = len(as_levels(column.dropna())[1])
        if not (fewest or _FEWEST_UNITS) <= count < _UNIQUE_SHARE * column.count():
            continue
        if classes is not None and _is_the_target(column, classes):
            continue
        fixes_target = target is not None and _fixes_target(given, target)
        if fixes_target and len(_fixed_by(as_levels(given)[0], codes)) == len(codes):
            fixes_target = False  # The rows are copies.
        if fewest or fixes_target or (name in codes and _fixes_traits(frame, name, codes)):
            unit = UnitColumn(name, given, is_telling=fixes_target or names_a_person(name))
            ranked.append(((not unit.is_telling, count), unit))
    return [unit for _, unit in sorted(ranked, key=lambda pair: pair[0])]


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
    if _SURELY_A_PERSON.fullmatch(name_in_words(name)):
        return _FEWEST_SURE_UNITS
    if named_as_identifier(name):
        return _FEWEST_NAMED_UNITS
    if _MAYBE_A_PERSON.fullmatch(name_in_words(name)):
        return _FEWEST_UNITS
    return None


def names_a_person(name: object) -> bool:
    """Whether a column's name says that it tells patients, customers or the like apart."""
    words = name_in_words(name)
    return bool(_SURELY_A_PERSON.fullmatch(words) or _MAYBE_A_PERSON.fullmatch(words))


def _holds_labels(column: pd.Series) -> bool:
    kind = column_type(column)
    return kind == "category" or (kind == "number" and not np.any(as_numbers(column) % 1 > 0))


def target_codes(target: np.ndarray) -> np.ndarray:
    """One number for each distinct target, whatever its shape. Single numbers keep their order."""
    if target.ndim == 1 and target.dtype.kind in "iufb":
        return np.unique(target, return_inverse=True)[1]
    table = pd.DataFrame(target if target.dtype.names else target.reshape(len(target), -1))
    return pd.factorize(pd.util.hash_pandas_object(table, index=False))[0]


def chance_to_differ(codes: np.ndarray) -> float:
    """The probability that two rows drawn at random have different codes."""
    return float(1 - np.square(np.bincount(codes) / len(codes)).sum())


def _class_codes(target: np.ndarray) -> np.ndarray | None:
    """A number for each row's class, or None if the target is no single class."""
    if target.ndim > 1 or target.dtype.names:
        return None
    codes = target_codes(target)
    is_quantity = target.dtype.kind in "iuf" and codes.max(initial=0) >= _FEWEST_UNITS
    return None if is_quantity else codes


def _is_the_target(column: pd.Series, classes: np.ndarray) -> bool:
    """Whether the column has one value for each class. As a group, it would hide each tested class from the model."""
    return pd.DataFrame({"unit": as_strings(column), "class": classes}).drop_duplicates()["class"].is_unique


def _fixes_target(column: pd.Series, target: np.ndarray) -> bool:
    """Whether the column has many small units, whose rows share their target far more often than strangers do."""
    is_known = column.notna().to_numpy()
    column = column[is_known]
    own = as_levels(column)[0]
    first = np.unique(own, return_index=True)[1]
    repeats = len(own) - len(first)
    if repeats < _FEWEST_REPEATS * len(own) or len(own) > _MOST_ROWS_A_SMALL_UNIT * len(first):
        return False
    codes = target_codes(target[is_known])
    expected = repeats * chance_to_differ(codes)
    differing = (codes != codes[first][own]).sum()
    if expected < 10 or differing > expected / 10:
        return False
    if column_type(column) != "number":
        return True
    # A measurement may decide the target too. Then, unlike with IDs, neighbouring values have like targets.
    by_value = codes[first][np.argsort(as_numbers(column)[first])]
    return bool(np.square(np.diff(by_value)).mean() > by_value.var())


def _fixes_traits(frame: pd.DataFrame, name: object, codes: dict[object, np.ndarray]) -> bool:
    """Whether rows with one label agree on two other columns that the label does not simply rise or fall with."""
    own = codes[name]
    units = own.max() + 1
    if len(own) - units < _FEWEST_REPEATS * len(own) or len(own) > _MOST_ROWS_A_UNIT * units:
        return False
    fixed = _fixed_by(own, codes)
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


def _fixed_by(own: np.ndarray, codes: dict[object, np.ndarray]) -> list[object]:
    """The columns, given by their ``codes``, on which rows with the same code in ``own`` agree."""
    first = np.unique(own, return_index=True)[1][own]  # For each row, the first that has its code.
    is_later = first != np.arange(len(own))
    return [name for name, values in codes.items() if np.mean((values == values[first])[is_later]) > 0.99]


def _in_step(column: pd.Series, other: pd.Series) -> bool:
    """Whether two columns of numbers rise and fall together, or against each other."""
    if column_type(column) != "number" or column_type(other) != "number":
        return False
    return abs(pd.Series(as_numbers(column)).corr(pd.Series(as_numbers(other)), method="spearman")) > 0.7
