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
from enoughdata._io.tables.source import Source, quoted
from enoughdata._io.tables.values import (
    EXACT_IN_FLOATS,
    FEW_VALUES,
    MISSING_LABELS,
    MISSING_WORDS,
    Column,
    Readings,
    dated_if_serials,
    mask,
    note_missing,
    read_dates,
    read_numbers,
    read_plain,
    with_serials_spelled,
)

Values: TypeAlias = np.ndarray | pd.Categorical

_STRAY_SHARE = 0.1  # With more values that are no numbers, a column is text.
_BOUND_OR_ERROR = r"[<>≤≥]=? ?-?[\d.,]+|#[a-z/0]+[!?]"  # <5 and #DIV/0! belong among numbers, however many.
_NUMBERED_FILE = r"\d+\.[a-z]{2,4}\d?"  # 12.png is no amount of a unit.
_ROWS_A_CODE = 5  # Numbers that are codes of classes recur at least so often.
_MOST_CODES = 50
_MOST_NOTES = 5  # On the merged spellings of one column.
_FEW_CATEGORIES = 100  # Only so many are searched for two spellings of one word.
_PART = re.compile(r"(?s)(.*)\[\d+\]")


class Ambiguity(InputError):
    """A column has two readings, and nothing seen so far tells which is meant."""

    def __init__(self, cause: str, advice: str = "") -> None:
        super().__init__(f"{cause} {advice}".strip())
        self.cause = cause


@dataclass
class Conventions:
    """The decimal marks and date orders that a file's columns have ``shown``, by the option that sets them.

    It ``is_complete`` once every column has been seen.
    """

    shown: dict[str, set[str]] = field(default_factory=lambda: {"decimal": set(), "date_order": set()})
    is_complete: bool = False


def convert(
    name: str, cells: pa.Array, lines: np.ndarray, source: Source, conventions: Conventions, *, is_label: bool
) -> Values:
    """A column's rows in the type that nearly all of them fit. Raises `Ambiguity` if they have two readings."""
    values = _convert(name, cells, lines, source, conventions, is_label=is_label)
    if is_label or isinstance(values, pd.Categorical):
        return values
    return dated_if_serials(name, values, source)


def warn_of_infinities(name: str, values: Values, lines: np.ndarray, source: Source) -> None:
    """Say where a column of numbers has an infinite value."""
    if values.dtype.kind == "f" and np.isinf(values).any():
        place = source.at(lines[np.isinf(values)].tolist())
        source.warn("infinite_values", f"Column {name!r} is infinite on {place}, which counts as missing.")


def _convert(
    name: str, cells: pa.Array, lines: np.ndarray, source: Source, conventions: Conventions, *, is_label: bool
) -> Values:
    if not pa.types.is_large_string(cells.type):
        return _whole_if_possible(cells.to_numpy(zero_copy_only=False))
    if is_label and source.options.exact_labels:
        return _read_exactly(Column.of(name, cells, lines, source))
    plain = None if source.options.decimal == "," else read_plain(cells)
    if plain is None:
        return _convert_text(Column.of(name, cells, lines, source), conventions, is_label=is_label)

    if is_label:
        column = Column.of(name, cells, lines, source)
        if _are_codes(column, plain.values):
            return read_words(column, is_label=True)
    if plain.has_decimal_point:
        conventions.shown["decimal"].add(".")
    note_missing(plain.markers, name, source)
    return _whole_if_possible(plain.values)


def _convert_text(column: Column, conventions: Conventions, *, is_label: bool) -> Values:
    """Try numbers, then dates, and else keep the words."""
    column = _with_label_markers(column) if is_label else with_serials_spelled(column)
    if column.is_marker.all() or column.is_mostly(column.matching(_NUMBERED_FILE)):
        return read_words(column, is_label=is_label)
    for kind, read in (("numbers", read_numbers), ("dates", read_dates)):
        readings = read(column)
        if readings is None:
            continue
        first, second = readings.under.values()
        is_read = ~np.isnan(first) | ~np.isnan(second)
        if not column.is_mostly(is_read):
            continue
        is_stray = ~is_read & ~column.is_marker
        if not _are_typos(column, is_stray, is_read):
            if is_read.sum() > FEW_VALUES:
                strays = column.cite(is_stray)
                column.warn("read_as_text", f"is mostly {kind}, but was read as text because of {strays}.")
            break
        if kind == "numbers" and _are_identifiers(column, np.fmin(first, second), is_read):
            return _read_identifiers(column, is_label=is_label)
        values = _choose_reading(column, readings, conventions)
        column.note_missing(column.is_marker)
        if is_stray.any():
            column.warn("stray_values", f"holds {kind}, but has {column.cite(is_stray)}: read as missing.")
        return _whole_if_possible(values)[column.codes]
    return read_words(column, is_label=is_label)


def _with_label_markers(column: Column) -> Column:
    """Count words such as ``unlabelled`` as markers, so that the numbers beside them stay numbers."""
    given = pa.array(column.source.options.no_label or (), pa.large_string())
    is_given = mask(pc.is_in(column.values, given))
    return replace(column, is_marker=column.is_marker | is_given | column.matching(NO_LABEL_WORDS))


def _whole_if_possible(values: np.ndarray) -> np.ndarray:
    """Floats as integers if all are whole, so that ``12.0`` in one format equals ``12`` in another."""
    if values.dtype.kind == "f" and ((abs(values) < EXACT_IN_FLOATS) & (values == np.floor(values))).all():
        return values.astype(np.int64)
    return values


# Numbers that are no quantities


def _are_codes(column: Column, numbers: np.ndarray) -> bool:
    """Whether labels such as ``250.1`` and ``250.10`` are different classes. Either way, the user is told."""
    distinct = np.empty(len(column.values))
    distinct[column.codes] = numbers
    spellings = pd.DataFrame({"number": distinct, "text": column.values.to_pandas(), "rows": column.counts})
    spellings = spellings[~np.isnan(distinct)].groupby(["number", "text"], as_index=False).sum()
    twins = spellings[spellings.duplicated("number", keep=False)]
    fractions = twins[twins["number"] % 1 > 0]
    if len(spellings) > len(numbers) / _ROWS_A_CODE or fractions.empty:
        return False
    # Two exports that round differently spell nearly every number twice.
    is_rounding = twins["number"].nunique() > max(2, spellings["number"].nunique() / 2)
    pair = listing(fractions["text"].iloc[:2])
    if is_rounding or len(spellings) > _MOST_CODES or (fractions["rows"] < 2).all():
        flag = remedy(cli="--exact-labels", python="exact_labels=True")
        column.note("codes_as_numbers", f"Read {pair} as one number ({flag} keeps them apart) in")
        return False
    column.note("numbers_as_codes", f"Read the numbers as codes, with {pair} as different classes, in")
    return True


def _are_typos(column: Column, is_stray: np.ndarray, is_read: np.ndarray) -> bool:
    """Whether the values that do not fit are typos, rather than classes such as ``1, 2, 3, 4+``."""
    if column.rows(is_stray) <= 1:
        return True
    if is_read.sum() <= FEW_VALUES:
        return False
    is_unexpected = is_stray & ~column.matching(_BOUND_OR_ERROR)
    return column.rows(is_unexpected) <= _STRAY_SHARE * column.rows(~column.is_marker)


def _are_identifiers(column: Column, numbers: np.ndarray, is_read: np.ndarray) -> bool:
    """Whether these are whole numbers that floats would merge or round."""
    if (np.floor(numbers) < numbers).any() or not column.matching(r"[-+]?[\d., ]+")[is_read].all():
        return False
    return bool((abs(numbers) >= EXACT_IN_FLOATS).any() or column.matching(r"0\d+").any())


def _read_identifiers(column: Column, *, is_label: bool) -> Values:
    if column.matching(r"-?[1-9]\d*|0").all():
        with suppress(pa.ArrowInvalid):
            return column.values.cast(pa.int64()).to_numpy()[column.codes]
    column.note("numbers_as_text", "Kept whole numbers as text, for their leading zeros or their length, in")
    return read_words(column, is_label=is_label)


# Values with two readings


def _choose_reading(column: Column, readings: Readings, conventions: Conventions) -> np.ndarray:
    """The parsed values. Ambiguous ones follow the user's option, or else their column, or else the file."""
    (one, first), (other, second) = readings.under.items()
    fits_only = {one: ~np.isnan(first) & np.isnan(second), other: np.isnan(first) & ~np.isnan(second)}
    shown = {convention for convention, where in fits_only.items() if where.any()}
    conventions.shown[readings.option] |= shown

    chosen = shown
    is_ambiguous = ~np.isnan(first) & ~np.isnan(second) & (first != second)
    if is_ambiguous.any():
        given = getattr(column.source.options, readings.option)
        chosen = {given} if given else _evidence(column, readings.option, shown, conventions, is_ambiguous)
        if len(chosen) != 1:
            raise _ambiguity(column, readings, is_ambiguous)
        for convention in shown - chosen:
            misfits = column.cite(fits_only[convention])
            column.warn(
                "values_against_option", f"has {misfits}, which {_flag(readings)} {given} does not fit."
            )

    used = (chosen | shown) or {one}
    for remark in readings.remarks:
        if remark.convention is None or remark.convention in used:
            column.note(remark.code, remark.text)
    return np.where(fits_only[other] | (is_ambiguous & (chosen == {other})), second, first)


def _evidence(
    column: Column, option: str, shown: set[str], conventions: Conventions, is_ambiguous: np.ndarray
) -> set[str]:
    """The conventions that the column speaks for, or else the rest of the file."""
    if not shown and not conventions.is_complete:
        return set()
    evidence = shown or conventions.shown[option]
    if option == "decimal" and column.source.implies_point and column.matching(r".*\..*")[is_ambiguous].all():
        return evidence | {"."}
    return evidence


def _ambiguity(column: Column, readings: Readings, is_ambiguous: np.ndarray) -> Ambiguity:
    example = is_ambiguous.argmax()
    choices = []
    for convention, values in readings.under.items():
        value = values[example]
        meaning = f"{value:g}" if values.dtype.kind == "f" else f"{pd.Timestamp(value):%d %B %Y}"
        choices.append(f"{_flag(readings)} {convention} if it is {meaning}")
    plain = {"decimal": "numbers as 1234.5", "date_order": "dates as 2024-01-31"}[readings.option]
    advice = remedy(cli=", or ".join(choices), python=f"the file's {plain}")
    cited = column.cite(np.arange(len(is_ambiguous)) == example)
    cause = f"Column {column.name!r} of {column.source} has {cited}, which can be read in two ways."
    return Ambiguity(cause, f"Give {advice}.")


def _flag(readings: Readings) -> str:
    return "--" + readings.option.replace("_", "-")


# Words


def read_words(column: Column, *, is_label: bool) -> Values:
    """The column as categories. In labels and booleans, spellings of one word become its commonest."""
    missing = MISSING_LABELS if is_label else MISSING_WORDS
    is_missing = mask(pc.is_in(column.values, pa.array(sorted(missing), column.values.type)))
    column.note_missing(is_missing)
    if is_missing.all():
        column.note("empty_column", "Found no values in")
        return np.full(len(column.codes), np.nan)
    values = pc.if_else(is_missing, None, column.values)
    is_boolean = set(pc.ascii_lower(values.drop_null()[:20]).to_pylist()) <= {"true", "false"}
    if is_label or is_boolean:
        values = _merge_spellings(column, values.to_pylist())
    categories = values.drop_null().unique().sort()
    if not is_label and len(categories) <= _FEW_CATEGORIES:
        _warn_of_lookalikes(column, categories.to_pylist())
    codes = pc.index_in(values, categories).fill_null(-1).to_numpy()
    return pd.Categorical.from_codes(codes[column.codes], pd.Index(categories.to_pandas()))


def _read_exactly(column: Column) -> pd.Categorical:
    """A class for each spelling. Only a blank is missing."""
    spellings = pd.Series(column.spellings.to_pandas()).where(~mask(pc.equal(column.values, "")))
    return pd.Categorical(spellings).take(column.codes)


def _class_key(text: str) -> str:
    """What two spellings of one class have in common."""
    return " ".join(map(fold, text.removesuffix(".").split()))


def _warn_of_lookalikes(column: Column, categories: list[str]) -> None:
    """Warn of two spellings of one word in an input. They are not merged, because case can matter in codes."""
    seen: dict[str, str] = {}
    for text in categories:
        if len(text) <= 2:
            continue
        twin = seen.setdefault(_class_key(text), text)
        if twin != text:
            pair = f"{quoted(twin)} and {quoted(text)}"
            column.warn("lookalike_values", f"has both {pair}: read as different values.")
            return


def _merge_spellings(column: Column, values: list[str | None]) -> pa.Array:
    """The distinct values, each in the commonest spelling of its class."""
    keeps_case = case_matters({value for value in values if value})
    classes: dict[str, list[int]] = {}
    for index in np.argsort(-column.counts, kind="stable"):
        if value := values[index]:
            key = value if keeps_case else _class_key(value)
            classes.setdefault(key, []).append(index)

    merged = [indices for indices in classes.values() if len(indices) > 1]
    for commonest, *others in merged:
        for index in others:
            values[index] = values[commonest]
    for indices in merged[:_MOST_NOTES]:
        spellings = listing(column.spellings.take(indices).to_pylist())
        column.note("spellings_merged", f"Read {spellings} as one class, {values[indices[0]]!r}, in")
    if more := len(merged[_MOST_NOTES:]):
        column.note("spellings_merged", f"Merged the spellings of {more:,} more classes in")
    return pa.array(values, pa.large_string())


# Embeddings


def as_vectors(cells: pa.Array | pd.Series) -> np.ndarray | None:
    """A matrix, if each cell is blank or has as many numbers as the others, and not all of them are whole."""
    if isinstance(cells, pa.Array):
        if not any(map(_is_list, cells[:100].to_pylist())):
            return None
        cells = cells.to_numpy(zero_copy_only=False)
    elif cells.dtype.kind not in "OU" or not any(map(_is_list, cells.iloc[:100])):
        return None
    with suppress(ValueError, TypeError, RecursionError, OverflowError):
        rows = list(map(_as_vector, cells))
        (shape,) = {row.shape for row in rows if row is not None}
        matrix = np.stack([np.full(shape, np.nan) if row is None else row for row in rows])
        if len(shape) == 1 and shape[0] > 1 and (matrix[np.isfinite(matrix)] % 1).any():
            return matrix
    return None


def with_vectors_spread(frame: pd.DataFrame, skip: Collection[Any] = ()) -> pd.DataFrame:
    """The frame with its embeddings spread over columns. One that has none comes back as it is."""
    spread = {}
    for name, dtype in frame.dtypes.items():
        if dtype.kind == "O" and name not in skip:
            matrix = as_vectors(frame[name])
            if matrix is not None:
                spread[name] = pd.DataFrame(parts_of(str(name), matrix), frame.index)
    if not spread:
        return frame
    return pd.concat([frame.drop(columns=list(spread)), *spread.values()], axis=1)


def parts_of(name: str, matrix: np.ndarray) -> dict[str, np.ndarray]:
    """An embedding's columns: ``name[0]``, ``name[1]`` and so on."""
    return {f"{name}[{position}]": values for position, values in enumerate(matrix.T)}


def whole_of(part: str) -> str:
    """The name of the embedding that a column came from, or else the column's own."""
    if found := _PART.fullmatch(part):
        return found[1]
    return part


def _is_list(cell: Any) -> bool:
    return isinstance(cell, list | np.ndarray) or (isinstance(cell, str) and cell.startswith("["))


def _as_vector(cell: Any) -> np.ndarray | None:
    """A cell's numbers, or None for a blank. Text is JSON, or has no commas, as NumPy prints an array."""
    if not isinstance(cell, str):
        return None if pd.isna(cell) is True else np.asarray(cell, float)
    if not cell:
        return None
    if "," in cell:
        return np.array(json.loads(cell), float)
    return np.array(cell.strip("[] ").split(), float)
