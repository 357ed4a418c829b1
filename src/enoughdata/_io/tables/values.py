"""Numbers and dates as people write them.

A spreadsheet that has lost a cell's format shows its date as a serial number, the days since 30 December 1899.
"""

import re
import unicodedata
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from enoughdata._io.tables.grid import FEW_VALUES, MISSING_WORDS, Column, Readings, mask, matching
from enoughdata._io.tables.source import Source
from enoughdata._notes import Note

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
    notes: list[tuple[str | None, Note]] = []
    unit = ""
    if not (matching(values, r"[-+]?[\d.,]+") | column.is_marker).all():
        values, unit = _strip_units(values, column.counts, notes)
    if len(unit) == 1 and unit.isalpha() and len(values) <= FEW_VALUES:  # such as 2D and 3D
        return None
    under = {}
    for mark, other in (".,", ",."):
        under[mark] = _parse(values, mark, other) / (100 if unit == "%" else 1)
        if (mask(pc.match_substring_regex(values, f"[{other} '’]")) & ~np.isnan(under[mark])).any():
            notes.append((mark, Note.info("thousands_separators", "Dropped the thousands separators in")))
    if (mask(pc.match_substring(values, ",")) & ~np.isnan(under[","])).any():
        notes.append((",", Note.info("decimal_comma", "Read the comma as the decimal mark in")))
    return Readings("decimal", under, notes)


def _strip_units(
    values: pa.Array, counts: np.ndarray, notes: list[tuple[str | None, Note]]
) -> tuple[pa.Array, str]:
    """Bare signed numbers, and the commonest unit. A number in another unit becomes null."""
    if not pc.all(pc.string_is_ascii(values)).as_py():
        values = pa.array([text and unicodedata.normalize("NFKC", text) for text in values.to_pylist()])
    if matching(values, r"\(.*\d.*\)|.*\d-").any():
        notes.append(
            (
                None,
                Note.info(
                    "accounting_negatives", "Read brackets, or a minus at the end, as a negative number in"
                ),
            )
        )
    for pattern, replacement in _SIGN_AND_CURRENCY:
        values = pc.replace_substring_regex(values, pattern, replacement)
    number = rf"[-+\d.,' ’]*\d\.?(?:[eE][-+]?\d+)?|(?i:{_INFINITY})"
    numbers, units = pc.extract_regex(values, rf"^(?P<n>{number}) ?(?P<u>{_UNIT}|)$").flatten()
    coded = units.dictionary_encode(null_encoding="encode")
    commonest = np.bincount(coded.indices.to_numpy(), counts * mask(units.is_valid())).argmax()
    unit = coded.dictionary[commonest].as_py() or ""
    if unit:
        notes.append(
            (
                None,
                Note.info("percentages", "Read 1% as 0.01 in")
                if unit == "%"
                else Note.info("unit_dropped", f"Dropped the unit {unit!r} in"),
            )
        )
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


_DAY = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?/\d\d?/\d\d|\d\d[-.]\d\d[-.]\d\d"
    r"|\d\d?[- ][a-z]{3,9}[- ]\d\d(?:\d\d)?|[a-z]{3,9}\.? \d\d?,? \d{4}"
)
_MOMENT = (
    rf"(?P<day>{_DAY})(?:(?:T|,? +)(?P<hour>\d\d?)(?P<rest>:\d\d(?::\d\d(?:\.\d+)?)?) ?(?P<half>[ap]m|)"
    r" ?(?:(?P<zone>[-+]\d\d(?::?\d\d)?)|Z|UTC|GMT|))?"
)
_CERTAIN = ("%Y-%m-%d", "%d-%b-%Y", "%d-%B-%Y", "%b-%d-%Y", "%B-%d-%Y")
_BY_ORDER = {"dmy": ("%d-%m-%Y",), "mdy": ("%m-%d-%Y",)}
_SHORT_YEAR = r"^(\d\d?)-(\w+)-(\d\d)$"
_LATEST_SHORT_YEAR = 29  # Spreadsheets read 29 as 2029, and 30 as 1930.
_LONGEST_SPAN, _LATEST_YEAR = 80, 2045
_FEWEST_DAYS_TO_TELL = 8

_SERIAL_ZERO = np.datetime64("1899-12-30", "us")
_SECONDS_A_DAY = 86_400
_SERIAL = r"[1-6]\d{4}(?:[.,]\d+)?"  # from 1927 to 2091
_SERIALS = (10_000, 70_000)
_RECENT_SERIALS = (36_526, 51_136)  # from 2000 to 2039
_NAME_OF_DATES = re.compile(
    r"(?i)(?<![a-z])(dates?|datum|fecha|dob|birth(day|date)|datetime|timestamp)(?![a-z])"
)


def read_dates(column: Column) -> Readings | None:
    """The values with the day first and with the month first, unless the column is not one of dates."""
    if not column.is_mostly(matching(column.values, _MOMENT)):
        return None
    day, hour, rest, half, zone = (
        part.fill_null("").to_pandas()
        for part in pc.extract_regex(column.values, f"(?i)^{_MOMENT}$").flatten()
    )
    codes, days = pd.factorize(day)
    days, of_years = _with_centuries(days.str.replace(r"\W+", "-", regex=True), column.source)
    certain, clock = _dates_parse(days, _CERTAIN), _since_midnight(hour, rest, half, zone)
    under = {}
    notes: list[tuple[str | None, Note]] = [(None, note) for note in of_years]
    for order, formats in _BY_ORDER.items():
        ordered = _dates_parse(days, formats)
        under[order] = np.where(np.isnat(certain), ordered, certain)[codes] + clock
        if not np.isnat(ordered).all():
            notes.append(
                (
                    order,
                    Note.info(
                        "date_order", f"Read dates with the {'day' if order == 'dmy' else 'month'} first in"
                    ),
                )
            )
    if (zone != "").any():
        notes.append((None, Note.info("times_to_utc", "Converted times to UTC in")))
    return Readings("date_order", under, notes)


def _with_centuries(days: pd.Index, source: Source) -> tuple[pd.Index, list[Note]]:
    """The days with four digits in every year, and a note if some had two."""
    parts = days.str.extract(_SHORT_YEAR).dropna()
    if parts.empty:
        return days, []
    first, middle, last = (parts[position] for position in range(3))
    if not source.options.date_order and _starts_with_year(first, middle, last):
        years = _full_years(first.astype(int))
        spelled = years.astype(str) + "-" + middle + "-" + last
    else:
        years = _full_years(last.astype(int))
        spelled = first + "-" + middle + "-" + years.astype(str)
    full = pd.Series(days)
    full[spelled.index] = spelled
    return pd.Index(full), [
        Note.info("two_digit_years", f"Read the two-digit years as {years.min()} to {years.max()} in")
    ]


def _starts_with_year(first: pd.Series, middle: pd.Series, last: pd.Series) -> bool:
    """Whether dates such as ``24-01-31`` end in their day: that runs through the month, and a year hardly changes."""
    if not middle.str.fullmatch(r"0[1-9]|1[0-2]").all() or (first.str.len() < 2).any():
        return False
    if not last.astype(int).between(1, 31).all():
        return False
    is_no_day = not first.astype(int).between(1, 31).all()
    is_steady = last.nunique() >= max(_FEWEST_DAYS_TO_TELL, 3 * first.nunique())
    # Dates that are all the first of a month have a steady day, too.
    return is_no_day or (is_steady and first.astype(int).between(13, _LATEST_SHORT_YEAR - 2).all())


def _full_years(short: pd.Series) -> pd.Series:
    """As a spreadsheet reads them, unless that tears a run of years apart, such as births from 25 to 70."""
    years = short + np.where(short <= _LATEST_SHORT_YEAR, 2000, 1900)
    if years.max() - years.min() <= _LONGEST_SPAN:
        return years
    distinct = np.unique(short)
    gap_before = (distinct - np.roll(distinct, 1)) % 100
    earliest = distinct[gap_before.argmax()]
    years = 2000 + earliest + (short - earliest) % 100
    return years if years.max() <= _LATEST_YEAR else years - 100


def from_serials(serials: np.ndarray) -> np.ndarray:
    """The dates of serial numbers, to the second."""
    return _SERIAL_ZERO + np.round(serials * _SECONDS_A_DAY).astype("timedelta64[s]")


def as_serials(dates: pd.Series) -> np.ndarray:
    """The serial numbers of dates."""
    return ((dates.dt.tz_localize(None) - _SERIAL_ZERO).dt.total_seconds() / _SECONDS_A_DAY).to_numpy()


def are_serials(numbers: np.ndarray, bounds: tuple[int, int] = _SERIALS) -> bool:
    """Whether all numbers that are there could be dates."""
    known = numbers[~np.isnan(numbers)]
    return bool(len(known) and bounds[0] <= known.min() and known.max() <= bounds[1])


def dated_if_serials(name: str, numbers: np.ndarray, source: Source) -> np.ndarray:
    """A column of numbers, as dates if its name and its range both say that they are serial numbers."""
    if numbers.dtype.kind not in "if" or not are_serials(numbers):
        return numbers
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    if _NAME_OF_DATES.search(words) or re.search(r"(?i)ed[ _](at|on)$", words):
        source.note("serial_dates", "Read a spreadsheet's serial numbers as dates in", name)
        return from_serials(numbers)
    if are_serials(numbers, _RECENT_SERIALS):
        source.note(
            "maybe_serial_dates",
            "Read what may be a spreadsheet's serial dates as numbers (if they are dates, put 'date' in the name) in",
            name,
        )
    return numbers


def with_serials_spelled(column: Column) -> Column:
    """Where dates and serial numbers share a column, the numbers as dates too."""
    is_serial = matching(column.values, _SERIAL)
    if not is_serial.any():
        return column
    is_date = matching(column.values, _MOMENT)
    has_other_numbers = (
        matching(column.values, r"-?[\d.,]+") & ~is_serial & ~is_date & ~column.is_marker
    ).any()
    if not is_date.any() or has_other_numbers or not column.is_mostly(is_serial | is_date):
        return column
    serials = pc.replace_substring(column.values.filter(is_serial), ",", ".").cast(pa.float64())
    texts = np.array(column.values.to_pylist(), object)
    texts[is_serial] = np.datetime_as_string(from_serials(serials.to_numpy()), "s")
    column.source.note("serial_dates", "Read a spreadsheet's serial numbers as dates in", column.name)
    return replace(column, values=pa.array(texts.tolist(), pa.large_string()))


def _dates_parse(days: pd.Index, formats: tuple[str, ...]) -> np.ndarray:
    """Each day under the first format that fits it."""
    parsed = np.full(len(days), "NaT", "datetime64[us]")
    for spelling in formats:
        left = np.isnat(parsed)
        parsed[left] = pd.to_datetime(days[left], format=spelling, errors="coerce").to_numpy(parsed.dtype)
    return parsed


def _since_midnight(hour: pd.Series, rest: pd.Series, half: pd.Series, zone: pd.Series) -> np.ndarray:
    """The time from midnight in UTC, which is zero for a bare date."""
    hours = hour.replace("", "0").astype(int)
    hours = hours.where(half == "", hours % 12 + 12 * (half.str.lower() == "pm"))
    codes, clocks = pd.factorize(rest.replace("", ":00") + zone.replace("", "Z"))
    moments = pd.to_datetime("1970-01-01T00" + clocks, format="ISO8601", utc=True, errors="coerce")
    past_the_hour = moments.tz_localize(None).to_numpy("datetime64[us]") - np.datetime64(0, "us")
    clock = hours.to_numpy().astype("timedelta64[h]") + past_the_hour[codes]
    return np.where(hours > 24, np.timedelta64("NaT", "us"), clock)
