"""Numbers as people write them: ``1,234.5``, ``1.234,5``, ``(12)``, ``$7``, ``95%``, ``12 kg``."""

import re
import unicodedata
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from enoughdata._reading.table._column import FEW_VALUES, MISSING_WORDS, Column, Readings, mask, matching

EXACT_IN_FLOATS = 2**53

_MISSING = pa.array(sorted(MISSING_WORDS), pa.large_string())
_LONGEST_MISSING = pa.scalar(max(map(len, MISSING_WORDS)))
_PLAIN = re.compile(r"-?[\d.]+(e[-+]?\d+)?")
_SURELY_A_POINT = re.compile(r"\.(\d\d?\b|\d{4})|\b0\.")  # and not a thousands separator
_CURRENCY = "[$€£¥₹₩₽]"
_LETTER = "a-zA-Z°µμа-я一-龥"  # \pL would take 10 ms to compile, for every column
_UNIT = f"{_CURRENCY}|%|[{_LETTER}][{_LETTER}/]{{0,5}}[23]?"
_SIGN_AND_CURRENCY = (
    ("[−–]", "-"),
    (r"^\((.+)\)$", r"-\1"),
    (r"^(.+)-$", r"-\1"),
    (rf"^(-?)({_CURRENCY}) ?(.+)$", r"\1\3\2"),
)
_INFINITY = "[-+]?inf(?:inity)?"


def read_plain(cells: pa.Array) -> tuple[np.ndarray, set[str], list[str]] | None:
    """The fast path, for a column of unambiguous numbers as programs write them. None for any other.

    Returns the rows' values, the decimal marks seen, and the markers of missing values that were met.
    """
    first = [text for text in cells[:20].to_pylist() if text not in MISSING_WORDS]
    if not first or not all(map(_PLAIN.fullmatch, first)):
        return None
    is_missing = pc.less_equal(pc.binary_length(cells), _LONGEST_MISSING)
    if is_missing.true_count:  # long numbers are spared the look-up, which takes as long as reading them
        is_missing = pc.is_in(cells, _MISSING)
    markers = cells.filter(is_missing).unique().to_pylist()
    try:
        numbers = (pc.if_else(is_missing, None, cells) if markers else cells).cast(pa.float64())
    except pa.ArrowInvalid:
        return None
    values = numbers.to_numpy(zero_copy_only=False)
    if (abs(values) >= EXACT_IN_FLOATS).any():
        return None
    if any(map(_SURELY_A_POINT.search, first)):
        return values, {"."}, markers
    digits = cells.filter(pc.invert(is_missing)) if markers else cells
    with suppress(pa.ArrowInvalid):
        if digits.cast(pa.int64()).cast(cells.type).equals(digits):  # so there are no leading zeros
            return values, set(), markers
    return None


def read_numbers(column: Column) -> Readings | None:
    """The values under each decimal mark, unless the column is plainly not one of numbers."""
    values = pc.if_else(column.is_marker, None, column.values)
    if not column.is_mostly(matching(values, rf"\W*[\d０-９].{{0,40}}|{_INFINITY}")):
        return None
    notes: list[tuple[str | None, str]] = []
    unit = ""
    if not (matching(values, r"[-+]?[\d.,]+") | column.is_marker).all():
        values, unit = _strip_units(values, column.counts, notes)
    if len(unit) == 1 and unit.isalpha() and len(values) <= FEW_VALUES:  # such as 2D and 3D
        return None
    under = {}
    for mark, other in (".,", ",."):
        under[mark] = _parse(values, mark, other) / (100 if unit == "%" else 1)
        if (mask(pc.match_substring_regex(values, f"[{other} '’]")) & ~np.isnan(under[mark])).any():
            notes.append((mark, "Dropped the thousands separators in"))
    if (mask(pc.match_substring(values, ",")) & ~np.isnan(under[","])).any():
        notes.append((",", "Read the comma as the decimal mark in"))
    return Readings("decimal", under, notes)


def _strip_units(
    values: pa.Array, counts: np.ndarray, notes: list[tuple[str | None, str]]
) -> tuple[pa.Array, str]:
    """Bare signed numbers, and the commonest unit. A number in another unit becomes null."""
    if not pc.all(pc.string_is_ascii(values)).as_py():
        values = pa.array([text and unicodedata.normalize("NFKC", text) for text in values.to_pylist()])
    if matching(values, r"\(.*\d.*\)|.*\d-").any():
        notes.append((None, "Read brackets, or a minus at the end, as a negative number in"))
    for pattern, replacement in _SIGN_AND_CURRENCY:
        values = pc.replace_substring_regex(values, pattern, replacement)
    number = rf"[-+\d.,' ’]*\d\.?(?:[eE][-+]?\d+)?|(?i:{_INFINITY})"
    numbers, units = pc.extract_regex(values, rf"^(?P<n>{number}) ?(?P<u>{_UNIT}|)$").flatten()
    coded = units.dictionary_encode(null_encoding="encode")
    commonest = np.bincount(coded.indices.to_numpy(), counts * mask(units.is_valid())).argmax()
    unit = coded.dictionary[commonest].as_py() or ""
    if unit:
        notes.append((None, "Read 1% as 0.01 in" if unit == "%" else f"Dropped the unit {unit!r} in"))
    return pc.if_else(pc.equal(units, unit), numbers, None), unit


def _parse(values: pa.Array, mark: str, other: str) -> np.ndarray:
    separator = f"[{other} '’]"
    grouped = rf"[1-9]\d{{0,2}}(?:{separator}\d{{3}})+|[1-9]\d?(?:,\d\d)+,\d{{3}}"  # the second is India's
    if mark == ",":
        grouped = grouped.partition("|")[0]
    digits = rf"(?:\d+|{grouped})(?:[{mark}]\d*)?|[{mark}]\d+"
    fits = matching(values, rf"[-+]?(?:{digits})(?:e[-+]?\d+)?|{_INFINITY}")
    bare = pc.replace_substring_regex(pc.if_else(fits, values, None), separator, "")
    return pc.replace_substring(bare, mark, ".").cast(pa.float64()).to_numpy(zero_copy_only=False)
