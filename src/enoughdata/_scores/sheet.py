"""A file of measurements: its columns, and sizes as people write them."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np

from enoughdata._curves.curve import Curve
from enoughdata._curves.metrics import Metric
from enoughdata._errors import InputError
from enoughdata._io.bytes import reading
from enoughdata._io.formats.csv import read_plain_numbers
from enoughdata._io.tables.source import ReadOptions, Source
from enoughdata._notes import Note
from enoughdata._report.numbers import SHARE, plural

_COUNTED = "example|sample|row|image|sentence|document|item|utterance|shot|label|token|word|episode|patient"
_TIMES = {"h": "hour", "hr": "hour", "hour": "hour", "min": "minute", "minute": "minute"}
_SHARES = r"(frac(tion)?|share|proportion|ratio|percent(age)?|pct|%)"
_AFFIX = r"(n|num|number|no|of|train|training|data|dataset|set|subset|labell?ed)"
# From the surest name down.
SIZE_NAMES = (
    r"n",
    rf"({_AFFIX}_?)*(samples?_)?sizes?|n_?train(ing)?|train(ing)?_?n",
    rf"({_AFFIX}_?)*(({_COUNTED}|hour|minute)s|{_SHARES})(_{_AFFIX})*",
)
_MULTIPLES = {"": 1, "k": 1e3, "m": 1e6, "b": 1e9}
_DOTTED = re.compile(r"[1-9]\d{0,2}(\.\d{3})+")


@dataclass(frozen=True, eq=False)
class Sheet:
    """A table of measurements. ``columns`` hold floats with NaN for a gap, or else texts with None.

    ``spelt`` holds the cells as they were written, and ``lines`` each row's line in the file.
    """

    path: Path
    columns: dict[str, np.ndarray]
    spelt: dict[str, list[Any]]
    lines: np.ndarray
    notes: list[Note] = field(default_factory=list)

    def numbers(self, name: str) -> np.ndarray:
        """A column as numbers, with NaN for whatever is none."""
        values = self.columns[name]
        return values if values.dtype.kind == "f" else np.array(list(map(_as_number, values)))

    def where(self, wanted: np.ndarray) -> "Sheet":
        """The rows that a mask marks."""
        columns = {name: values[wanted] for name, values in self.columns.items()}
        spelt = {name: list(compress(cells, wanted)) for name, cells in self.spelt.items()}
        return Sheet(self.path, columns, spelt, self.lines[wanted], self.notes)

    def is_blank(self, name: str) -> np.ndarray:
        """Which cells of a column are empty."""
        values = self.columns[name]
        return np.isnan(values) if values.dtype.kind == "f" else np.array([value is None for value in values])


class SheetFile:
    """A file whose ``names`` are known, so that the columns that matter can be chosen before it is typed."""

    def __init__(self, path: Path, flags: dict[str, Any]) -> None:
        self._path = path
        self._flags = flags
        with reading(path):
            self._plain = None if flags else read_plain_numbers(path)
            self._spelt = self._plain or self._cells()
        self.names = list(self._spelt)

    def _cells(self) -> dict[str, list[Any]]:
        from enoughdata._io.tables.files import open_table

        cells = open_table(Source(self._path, ReadOptions(**self._flags))).cells()
        return {name: column.to_pylist() for name, column in cells.items()}

    def read(self, used: Collection[str]) -> Sheet:
        """The typed table. Only the ``used`` columns are remarked on, or can stop the reading."""
        if self._plain:
            columns = {name: np.array(cells, float) for name, cells in self._plain.items()}
            return Sheet(self._path, columns, self._spelt, 2 + np.arange(len(columns[self.names[0]])))
        from enoughdata._io.tables.files import read_table

        table = read_table(self._path, ReadOptions(**self._flags), skip=set(self.names) - set(used))
        columns = {}
        for name, column in table.frame.items():
            if column.dtype.kind in "iuf":
                columns[name] = column.to_numpy(float)
            else:
                columns[name] = np.where(column.isna(), np.array(None), column.astype(str).to_numpy(object))
        # Gaps among the scores are told of later, once a manifest's files have filled what they can.
        notes = [note for note in (*table.warnings, *table.notes) if note.code != "empty_column"]
        return Sheet(self._path, columns, self._spelt, table.lines, notes)


def _as_number(text: str | None) -> float:
    try:
        return float(text or "nan")
    except ValueError:
        return np.nan


@dataclass(frozen=True, eq=False)
class Sizes:
    """Each row's size in ``unit``, the amount in hand if the sizes tell, and ``notes`` on how they were read."""

    values: np.ndarray
    unit: str
    have: float | None
    notes: list[Note]


def words_of(name: str) -> str:
    """A column's name without what a tracker puts before it: ``train_size`` of ``params.Train Size``."""
    return re.sub(r"[^a-z0-9%]+", "_", re.split(r"[./]", name)[-1].lower()).strip("_")


def read_sizes(sheet: Sheet, name: str, unit: str | None, have: float | None, decimal: str | None) -> Sizes:
    """The sizes in a column. With ``have``, shares become amounts; without it they stay, as percentages."""
    texts = [cell.strip() if isinstance(cell, str) else "" for cell in sheet.spelt[name]]
    values = sheet.numbers(name)
    words = words_of(name)
    unit = _singular(unit) if unit else _unit_in(words, texts)
    values, notes = _spelt_out(texts, values, name, unit, decimal)
    given = values[values > 0]
    is_fraction = bool(len(given) and given.max() <= 1 and given.min() < 1)
    is_percent = any(text.endswith("%") for text in texts)
    is_time = unit in _TIMES.values()
    is_named_share = re.search(rf"(^|_){_SHARES}($|_)", words)
    if is_percent or is_named_share or (is_fraction and not is_time):
        if re.search("perc|pct|%", words) and not (is_fraction or is_percent):
            values = values / 100
        return _of_shares(values, unit, have)
    if unit is None and (given % 1).any():
        said = "The sizes are not whole numbers, so they are called units. Name theirs, as in --unit hours."
        return Sizes(values, "unit", have, [*notes, Note.info("sizes_in_units", said)])
    return Sizes(values, unit or "example", have, notes)


def _of_shares(shares: np.ndarray, unit: str | None, have: float | None) -> Sizes:
    if not have:
        said = (
            "The sizes were read as shares of your data, and --at and --label-cost count in percent of it. For "
            "answers in examples, say how many there are in all with --have."
        )
        whole = max(100.0, 100 * np.nanmax(shares))
        return Sizes(np.round(100 * shares, 9), SHARE, whole, [Note.info("sizes_as_shares", said)])
    amounts = shares * have
    if unit not in _TIMES.values():
        amounts = np.ceil(amounts - 1e-6)
    said = f"The sizes were read as shares of {have:,g}."
    return Sizes(amounts, unit or "example", have, [Note.info("sizes_as_shares", said)])


def _singular(unit: str) -> str:
    first, *rest = unit.split() or [""]
    if not first:
        raise InputError("--unit is what the sizes count, such as hours or tokens.")
    for ending, singular in (("ies", "y"), ("s", ""), ("es", "")):
        word = first.removesuffix(ending) + singular
        if first.endswith(ending) and plural(word) == first:
            first = word
            break
    return " ".join([_TIMES.get(first.lower(), first), *rest])


def _unit_in(words: str, texts: list[str]) -> str | None:
    """The unit that follows the numbers, or that the column is named after."""
    if found := re.fullmatch(r"[\d.,]+ ?(h|hr|hour|min|minute)s?", texts[-1].lower()):
        return _TIMES[found[1]]
    found = re.search(r"(hour|minute|token|word|image)s($|_)", words)
    return found[1] if found else None


def _spelt_out(
    texts: list[str], values: np.ndarray, name: str, unit: str | None, decimal: str | None
) -> tuple[np.ndarray, list[Note]]:
    """The sizes, with ``2k`` and ``2.000`` as two thousand."""
    short = [re.fullmatch(r"(\d+(?:\.\d+)?) ?([kmb]?)", text.lower()) for text in texts]
    if any(fit and fit[2] for fit in short) and unit not in _TIMES.values():
        amounts = [round(float(fit[1]) * _MULTIPLES[fit[2]]) if fit else np.nan for fit in short]
        said = f"In {name!r}, k was read as a thousand, M as a million and B as a billion."
        return np.array(amounts, float), [Note.info("sizes_abbreviated", said)]
    given = [text for text in texts if text not in ("", "0")]
    dotted = [text for text in given if _DOTTED.fullmatch(text)]
    could_be_thousands = all(text in dotted or re.fullmatch(r"\d{1,3}", text) for text in given)
    if decimal == "." or not dotted or not could_be_thousands:
        return values, []
    whole = np.array([float(text.replace(".", "") or "nan") for text in texts])
    if np.array_equal(whole, values, equal_nan=True):
        return values, []
    if len(dotted) == len(given) and all(text.count(".") == 1 for text in dotted):
        if unit in _TIMES.values():
            return values, []
        if min(map(float, dotted)) >= 10:
            raise InputError(
                f"Column {name!r} has {dotted[0]!r}, which can be read in two ways. Give --decimal . if it is "
                f"{float(dotted[0]):g}, or write it as {dotted[0].replace('.', '')}."
            )
    said = (
        f"In {name!r}, {dotted[0]} was read as {int(dotted[0].replace('.', '')):,}. If the point is a decimal "
        "mark, give --decimal ."
    )
    return whole, [Note.info("thousands_separators", said)]


def as_curve(sizes: np.ndarray, scores: np.ndarray, metric: Metric) -> Curve:
    """The scores of one size become its repeats, in their order."""
    distinct, row, counts = np.unique(sizes, return_inverse=True, return_counts=True)
    table = np.full((len(distinct), counts.max(initial=0)), np.nan)
    table[np.arange(table.shape[1]) < counts[:, None]] = scores[np.argsort(row, kind="stable")]
    return Curve(distinct, table, metric)
