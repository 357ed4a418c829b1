"""Deciding whether a column holds numbers, dates or words, and under which convention."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from enoughdata._errors import InputError, listing, remedy
from enoughdata._reading._marks import NO_LABEL_WORDS
from enoughdata._reading.table._column import FEW_VALUES, Column, Readings, mask, matching, note_missing
from enoughdata._reading.table._dates import dated_if_serials, read_dates, with_serials_spelled
from enoughdata._reading.table._numbers import EXACT_IN_FLOATS, read_numbers, read_plain
from enoughdata._reading.table._source import Source
from enoughdata._reading.table._words import read_exactly, read_words

Values: TypeAlias = np.ndarray | pd.Categorical

_STRAY_SHARE = 0.1
_NUMBERED_FILE = r"\d+\.[a-z]{2,4}\d?"  # 12.png is no amount of a unit.
_ROWS_A_CLASS, _MOST_CODES = 5, 50


class Ambiguity(InputError):
    """A column has two readings, and nothing seen so far tells which is meant."""

    @property
    def cause(self) -> str:
        """The message without its last sentence, which gives the remedy."""
        return str(self).rpartition(" Give ")[0]


@dataclass
class Conventions:
    """The decimal marks and date orders that a file's columns have shown, by the option that sets them."""

    shown: dict[str, set[str]] = field(default_factory=lambda: {"decimal": set(), "date_order": set()})
    is_complete: bool = False


def convert(
    name: str, cells: pa.Array, lines: np.ndarray, source: Source, conventions: Conventions, *, is_label: bool
) -> Values:
    """A column's rows in the type that nearly all of them fit."""
    values = _convert(name, cells, lines, source, conventions, is_label=is_label)
    if is_label or isinstance(values, pd.Categorical):
        return values
    return dated_if_serials(name, values, source)


def _convert(
    name: str, cells: pa.Array, lines: np.ndarray, source: Source, conventions: Conventions, *, is_label: bool
) -> Values:
    if not pa.types.is_large_string(cells.type):
        return _whole_if_possible(cells.to_numpy(zero_copy_only=False))
    if is_label and source.options.exact_labels:
        return read_exactly(Column.of(name, cells, lines, source))
    if source.options.decimal != "," and (plain := read_plain(cells)):
        values, marks, markers = plain
        if is_label and _are_codes(column := Column.of(name, cells, lines, source), values):
            return read_words(column, is_label=True)
        conventions.shown["decimal"] |= marks
        note_missing(markers, name, source)
        return _whole_if_possible(values)
    return _convert_text(Column.of(name, cells, lines, source), conventions, is_label=is_label)


def warn_of_infinities(name: str, values: Values, lines: np.ndarray, source: Source) -> None:
    """Say where a column of numbers has an infinite value."""
    if values.dtype.kind == "f" and (is_infinite := np.isinf(values)).any():
        place = source.at(lines[is_infinite].tolist())
        source.warnings.append(f"Column {name!r} is infinite on {place}, which counts as missing.")


def _are_codes(column: Column, numbers: np.ndarray) -> bool:
    """Whether labels such as ``250.1`` and ``250.10`` are different classes. Either way, the user is told."""
    distinct = np.empty(len(column.values))
    distinct[column.codes] = numbers
    rows = pd.DataFrame({"number": distinct, "text": column.values.to_pandas(), "rows": column.counts})
    rows = rows[~np.isnan(distinct)].groupby(["number", "text"], as_index=False).sum()
    twins = rows[rows.duplicated("number", keep=False)]
    if len(rows) > len(numbers) / _ROWS_A_CLASS or not len(fractions := twins[twins["number"] % 1 > 0]):
        return False
    # Two exports that round differently spell nearly every number twice.
    is_rounding = twins["number"].nunique() > max(2, rows["number"].nunique() / 2) or len(rows) > _MOST_CODES
    pair = listing(fractions["text"].iloc[:2])
    if is_rounding or (fractions["rows"] < 2).all():
        flag = remedy(cli="--exact-labels", python="exact_labels=True")
        column.source.note(f"Read {pair} as one number ({flag} keeps them apart) in", column.name)
        return False
    column.source.note(f"Read the numbers as codes, with {pair} as different classes, in", column.name)
    return True


def _convert_text(column: Column, conventions: Conventions, *, is_label: bool) -> Values:
    column = _with_label_markers(column) if is_label else with_serials_spelled(column)
    if column.is_marker.all() or column.is_mostly(matching(column.values, _NUMBERED_FILE)):
        return read_words(column, is_label=is_label)
    for kind, read in (("numbers", read_numbers), ("dates", read_dates)):
        if (readings := read(column)) is None:
            continue
        is_read = ~np.logical_and(*map(np.isnan, readings.under.values()))
        is_stray = ~is_read & ~column.is_marker
        if not column.is_mostly(is_read):
            continue
        if not _are_typos(column, is_stray, is_read):
            if is_read.sum() > FEW_VALUES:
                column.warn(f"is mostly {kind}, but was read as text because of {column.cite(is_stray)}.")
            break
        if kind == "numbers" and _are_identifiers(column, np.fmin(*readings.under.values()), is_read):
            return _read_identifiers(column, is_label=is_label)
        values = _choose_reading(column, readings, conventions)
        column.note_missing(column.is_marker)
        if is_stray.any():
            column.warn(f"holds {kind}, but has {column.cite(is_stray)}: read as missing.")
        return _whole_if_possible(values)[column.codes]
    return read_words(column, is_label=is_label)


def _with_label_markers(column: Column) -> Column:
    """Words such as ``unlabelled`` count as markers, so that the numbers beside them stay numbers."""
    given = pa.array(column.source.options.no_label or (), pa.large_string())
    is_given = mask(pc.is_in(column.values, given))
    return replace(column, is_marker=column.is_marker | is_given | matching(column.values, NO_LABEL_WORDS))


def _whole_if_possible(values: np.ndarray) -> np.ndarray:
    """Floats as integers if all are whole, so that ``12.0`` in one format equals ``12`` in another."""
    if values.dtype.kind == "f" and ((abs(values) < EXACT_IN_FLOATS) & (values == np.floor(values))).all():
        return values.astype(np.int64)
    return values


def _are_typos(column: Column, is_stray: np.ndarray, is_read: np.ndarray) -> bool:
    """Whether the values that do not fit are typos, rather than classes such as ``1, 2, 3, 4+``."""
    if column.rows(is_stray) <= 1:
        return True
    if is_read.sum() <= FEW_VALUES:
        return False
    is_expected = matching(
        column.values, r"[<>≤≥]=? ?-?[\d.,]+|#[a-z/0]+[!?]"
    )  # bounds, and formulas' errors
    return column.rows(is_stray & ~is_expected) <= _STRAY_SHARE * column.rows(~column.is_marker)


def _are_identifiers(column: Column, numbers: np.ndarray, is_read: np.ndarray) -> bool:
    """Whether these are whole numbers that floats would merge or round."""
    if (np.floor(numbers) < numbers).any() or not matching(column.values, r"[-+]?[\d., ]+")[is_read].all():
        return False
    return bool((abs(numbers) >= EXACT_IN_FLOATS).any() or matching(column.values, r"0\d+").any())


def _read_identifiers(column: Column, *, is_label: bool) -> Values:
    if matching(column.values, r"-?[1-9]\d*|0").all():
        with suppress(pa.ArrowInvalid):
            return column.values.cast(pa.int64()).to_numpy()[column.codes]
    column.source.note("Kept whole numbers as text, for their leading zeros or their length, in", column.name)
    return read_words(column, is_label=is_label)


def _choose_reading(column: Column, readings: Readings, conventions: Conventions) -> np.ndarray:
    """The parsed values. Ambiguous ones follow the user's option, or else their column, or else the file."""
    (one, first), (other, second) = readings.under.items()
    needs = {one: ~np.isnan(first) & np.isnan(second), other: np.isnan(first) & ~np.isnan(second)}
    shown = {name for name, where in needs.items() if where.any()}
    conventions.shown[readings.option] |= shown
    is_open = ~np.isnan(first) & ~np.isnan(second) & (first != second)
    used = set(shown)
    if is_open.any():
        given = getattr(column.source.options, readings.option)
        used = {given} if given else _evidence(column, readings.option, shown, conventions, is_open)
        if len(used) != 1:
            raise _ambiguity(column, readings, is_open)
        for name in shown - used:
            column.warn(f"has {column.cite(needs[name])}, which {_flag(readings)} {given} does not fit.")
    for condition, sentence in readings.notes:
        if condition is None or condition in (used | shown or {one}):
            column.source.note(sentence, column.name)
    return np.where(needs[other] | (is_open & (used == {other})), second, first)


def _evidence(
    column: Column, option: str, shown: set[str], conventions: Conventions, is_open: np.ndarray
) -> set[str]:
    """The conventions that the column speaks for, or else the rest of the file."""
    if not shown and not conventions.is_complete:
        return set()
    evidence = shown or conventions.shown[option]
    if (
        option == "decimal"
        and column.source.implies_point
        and matching(column.values, r".*\..*")[is_open].all()
    ):
        return evidence | {"."}
    return evidence


def _ambiguity(column: Column, readings: Readings, is_open: np.ndarray) -> Ambiguity:
    is_first = np.arange(len(is_open)) == is_open.argmax()
    choices = []
    for name, values in readings.under.items():
        value = values[is_first][0]
        meaning = f"{value:g}" if values.dtype.kind == "f" else f"{pd.Timestamp(value):%d %B %Y}"
        choices.append(f"{_flag(readings)} {name} if it is {meaning}")
    plain = "numbers as 1234.5" if readings.option == "decimal" else "dates as 2024-01-31"
    advice = remedy(cli=", or ".join(choices), python=f"the file's {plain}")
    return Ambiguity(
        f"Column {column.name!r} of {column.source} has {column.cite(is_first)}, which can be read in two "
        f"ways. Give {advice}."
    )


def _flag(readings: Readings) -> str:
    return "--" + readings.option.replace("_", "-")
