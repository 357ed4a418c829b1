"""Deciding whether a column holds numbers, dates, words or embeddings, and converting it."""

import json
import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from enoughdata._errors import InputError, listing, remedy
from enoughdata._io.columns import case_matters, fold
from enoughdata._io.marks import NO_LABEL_WORDS
from enoughdata._io.tables.grid import (
    FEW_VALUES,
    MISSING_LABELS,
    MISSING_WORDS,
    Column,
    Readings,
    mask,
    matching,
    note_missing,
)
from enoughdata._io.tables.source import Source, quoted
from enoughdata._io.tables.values import (
    EXACT_IN_FLOATS,
    dated_if_serials,
    read_dates,
    read_numbers,
    read_plain,
    with_serials_spelled,
)
from enoughdata._notes import Note

_MOST_NOTES = 5
_FEW_CATEGORIES = 100


def read_words(column: Column, *, is_label: bool) -> pd.Categorical | np.ndarray:
    """The column's text. In labels and booleans, spellings of one word become its commonest."""
    markers = pa.array(sorted(MISSING_LABELS if is_label else MISSING_WORDS), column.values.type)
    is_missing = mask(pc.is_in(column.values, markers))
    column.note_missing(is_missing)
    if is_missing.all():
        column.source.note("empty_column", "Found no values in", column.name)
        return np.full(len(column.codes), np.nan)
    values = pc.if_else(is_missing, None, column.values)
    if is_label or set(pc.ascii_lower(values.drop_null()[:20]).to_pylist()) <= {"true", "false"}:
        values = _merge_spellings(column, values.to_pylist())
    categories = values.drop_null().unique().sort()
    if not is_label and len(categories) <= _FEW_CATEGORIES:
        _warn_of_lookalikes(column, categories.to_pylist())
    codes = pc.index_in(values, categories).fill_null(-1).to_numpy()
    return pd.Categorical.from_codes(codes[column.codes], pd.Index(categories.to_pandas()))


def read_exactly(column: Column) -> pd.Categorical:
    """A class for each spelling. Only a blank is missing."""
    spellings = pd.Series(column.spellings.to_pandas()).where(~mask(pc.equal(column.values, "")))
    return pd.Categorical(spellings).take(column.codes)


def _class_key(text: str) -> str:
    """What two spellings of one class have in common."""
    return " ".join(map(fold, text.removesuffix(".").split()))


def _warn_of_lookalikes(column: Column, categories: list[str]) -> None:
    """Inputs are not merged, because case can matter in codes."""
    seen: dict[str, str] = {}
    for text in categories:
        if len(text) > 2 and (twin := seen.setdefault(_class_key(text), text)) != text:
            column.warn(
                "lookalike_values", f"has both {quoted(twin)} and {quoted(text)}: read as different values."
            )
            return


def _merge_spellings(column: Column, values: list[str | None]) -> pa.Array:
    keeps_case = case_matters(set(filter(None, values)))
    groups: dict[str, list[int]] = {}
    for index in np.argsort(-column.counts, kind="stable"):
        if value := values[index]:
            groups.setdefault(value if keeps_case else _class_key(value), []).append(index)
    merged = [group for group in groups.values() if len(group) > 1]
    for group in merged:
        for index in group:
            values[index] = values[group[0]]
    for group in merged[:_MOST_NOTES]:
        spellings = listing(column.spellings.take(group).to_pylist())
        column.source.note(
            "spellings_merged", f"Read {spellings} as one class, {values[group[0]]!r}, in", column.name
        )
    if len(merged) > _MOST_NOTES:
        column.source.note(
            "spellings_merged",
            f"Merged the spellings of {len(merged) - _MOST_NOTES:,} more classes in",
            column.name,
        )
    return pa.array(values, pa.large_string())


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
        source.warnings.append(
            Note.warning(
                "infinite_values", f"Column {name!r} is infinite on {place}, which counts as missing."
            )
        )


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
        column.source.note(
            "codes_as_numbers", f"Read {pair} as one number ({flag} keeps them apart) in", column.name
        )
        return False
    column.source.note(
        "numbers_as_codes", f"Read the numbers as codes, with {pair} as different classes, in", column.name
    )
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
                column.warn(
                    "read_as_text",
                    f"is mostly {kind}, but was read as text because of {column.cite(is_stray)}.",
                )
            break
        if kind == "numbers" and _are_identifiers(column, np.fmin(*readings.under.values()), is_read):
            return _read_identifiers(column, is_label=is_label)
        values = _choose_reading(column, readings, conventions)
        column.note_missing(column.is_marker)
        if is_stray.any():
            column.warn("stray_values", f"holds {kind}, but has {column.cite(is_stray)}: read as missing.")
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
    column.source.note(
        "numbers_as_text",
        "Kept whole numbers as text, for their leading zeros or their length, in",
        column.name,
    )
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
            column.warn(
                "values_against_option",
                f"has {column.cite(needs[name])}, which {_flag(readings)} {given} does not fit.",
            )
    for condition, sentence in readings.notes:
        if condition is None or condition in (used | shown or {one}):
            column.source.note(sentence.code, sentence, column.name)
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


_PART = re.compile(r"(?s)(.*)\[\d+\]")


def as_vectors(cells: pa.Array | pd.Series) -> np.ndarray | None:
    """A matrix, if each cell is blank or has as many numbers as the others, and not all of them are whole."""
    is_arrow = isinstance(cells, pa.Array)
    head = cells[:100].to_pylist() if is_arrow else cells.iloc[:100] if cells.dtype.kind in "OU" else ()
    if not any(
        isinstance(cell, list | np.ndarray) or (isinstance(cell, str) and cell[:1] == "[") for cell in head
    ):
        return None
    with suppress(ValueError, TypeError, RecursionError, OverflowError):
        rows = list(map(_vector, cells.to_numpy(zero_copy_only=False) if is_arrow else cells))
        (shape,) = {row.shape for row in rows if row is not None}
        matrix = np.stack([np.full(shape, np.nan) if row is None else row for row in rows])
        if len(shape) == 1 and shape[0] > 1 and (matrix[np.isfinite(matrix)] % 1).any():
            return matrix
    return None


def _vector(cell: Any) -> np.ndarray | None:
    if isinstance(cell, str):  # As JSON, or as NumPy prints it, without commas.
        return (
            np.array(json.loads(cell) if "," in cell else cell.strip("[] ").split(), float) if cell else None
        )
    return None if pd.isna(cell) is True else np.asarray(cell, float)


def parts_of(name: str, matrix: np.ndarray) -> dict[str, np.ndarray]:
    """``name[0]``, ``name[1]`` and so on."""
    return {f"{name}[{position}]": values for position, values in enumerate(matrix.T)}


def whole_of(part: str) -> str:
    """The name of the column that a part came from."""
    return fit[1] if (fit := _PART.fullmatch(part)) else part


def with_vectors_spread(frame: pd.DataFrame, skip: Collection[Any] = ()) -> pd.DataFrame:
    """The frame with its embeddings spread over columns. One that has none comes back as it is."""
    found = {
        name: as_vectors(frame[name])
        for name, kind in frame.dtypes.items()
        if kind.kind == "O" and name not in skip
    }
    if not (spread := {name: matrix for name, matrix in found.items() if matrix is not None}):
        return frame
    parts = [pd.DataFrame(parts_of(str(name), matrix), frame.index) for name, matrix in spread.items()]
    return pd.concat([frame.drop(columns=list(spread)), *parts], axis=1)
