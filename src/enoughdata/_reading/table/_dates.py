"""Dates as people write them: ``2024-01-31T09:30Z``, ``31.01.2024``, ``1/31/24 9:30 PM``, ``31 Jan 2024``."""

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from enoughdata._reading.table._column import Column, Readings, matching

_DAY = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?/\d\d?/\d\d|\d\d[-.]\d\d[-.]\d\d"
    r"|\d\d?[- ][a-z]{3,9}[- ]\d\d(?:\d\d)?|[a-z]{3,9}\.? \d\d?,? \d{4}"
)
_MOMENT = (
    rf"(?P<day>{_DAY})(?:(?:T|,? +)(?P<hour>\d\d?)(?P<rest>:\d\d(?::\d\d(?:\.\d+)?)?) ?(?P<half>[ap]m|)"
    r" ?(?:(?P<zone>[-+]\d\d(?::?\d\d)?)|Z|UTC|GMT|))?"
)
_CERTAIN = ("%Y-%m-%d", "%d-%b-%Y", "%d-%B-%Y", "%d-%b-%y", "%b-%d-%Y", "%B-%d-%Y")
_BY_ORDER = {"dmy": ("%d-%m-%Y", "%d-%m-%y"), "mdy": ("%m-%d-%Y", "%m-%d-%y")}


def read_dates(column: Column) -> Readings | None:
    """The values with the day first and with the month first, unless the column is not one of dates."""
    if not column.is_mostly(matching(column.values, _MOMENT)):
        return None
    day, hour, rest, half, zone = (
        part.fill_null("").to_pandas()
        for part in pc.extract_regex(column.values, f"(?i)^{_MOMENT}$").flatten()
    )
    codes, days = pd.factorize(day)
    days = days.str.replace(r"\W+", "-", regex=True)
    certain, clock = _parse(days, _CERTAIN), _since_midnight(hour, rest, half, zone)
    under = {}
    notes: list[tuple[str | None, str]] = []
    for order, formats in _BY_ORDER.items():
        ordered = _parse(days, formats)
        under[order] = np.where(np.isnat(certain), ordered, certain)[codes] + clock
        if not np.isnat(ordered).all():
            notes.append((order, f"Read dates with the {'day' if order == 'dmy' else 'month'} first in"))
    if (zone != "").any():
        notes.append((None, "Converted times to UTC in"))
    return Readings("date_order", under, notes)


def _parse(days: pd.Index, formats: tuple[str, ...]) -> np.ndarray:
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
