"""A column of text as its distinct values, so that each is looked at only once."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from enoughdata._reading._names import BLANKS, tidy
from enoughdata._reading.table._source import Source, quoted

# Fewer spellings mean "missing" among words than among numbers: "None" and "-" can be real answers.
MISSING_LABELS = frozenset({"", "?"})
MISSING_WORDS = MISSING_LABELS | {"NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", r"\N"}
MARKERS = frozenset(word.lower() for word in MISSING_WORDS) | {
    *("none", "nil", "missing", "nat", "-nan", "n.a.", "-", "--", "---", "–", "—", "."),
}
FEW_VALUES = 10  # a column with no more than these may well be one of classes
_MARKERS = pa.array(sorted(MARKERS), pa.large_string())


@dataclass(frozen=True, eq=False)
class Column:
    """Row i holds ``values[codes[i]]``. Masks and ``counts`` run along ``values``."""

    name: str
    source: Source
    lines: np.ndarray
    spellings: pa.Array
    values: pa.Array
    codes: np.ndarray
    counts: np.ndarray
    is_marker: np.ndarray

    @classmethod
    def of(cls, name: str, cells: pa.Array, lines: np.ndarray, source: Source) -> "Column":
        encoded = cells.dictionary_encode()
        spellings, codes = encoded.dictionary, encoded.indices.to_numpy().astype(np.intp)
        if pc.all(pc.string_is_ascii(spellings)).as_py():
            values = pc.ascii_trim(spellings, BLANKS.encode("ascii", "ignore").decode())
        else:
            values = pa.array([tidy(text) for text in spellings.to_pylist()], pa.large_string())
        is_marker = mask(pc.is_in(pc.ascii_lower(values), _MARKERS))
        return cls(name, source, lines, spellings, values, codes, np.bincount(codes), is_marker)

    def rows(self, chosen: np.ndarray) -> int:
        """How many rows hold one of the chosen values."""
        return int(self.counts[chosen].sum())

    def is_mostly(self, chosen: np.ndarray) -> bool:
        """Whether the chosen values fill over half of the rows that hold anything."""
        return 2 * self.rows(chosen) > self.rows(~self.is_marker)

    def cite(self, chosen: np.ndarray) -> str:
        """``'<5' on line 7``, or ``values such as '<5' on lines 7 and 9``."""
        rows = np.flatnonzero(chosen[self.codes])
        example = quoted(self.values[self.codes[rows[0]]].as_py())
        place = self.source.at(self.lines[rows].tolist())
        return f"values such as {example} on {place}" if chosen.sum() > 1 else f"{example} on {place}"

    def warn(self, predicate: str) -> None:
        self.source.warnings.append(f"Column {self.name!r} {predicate}")

    def note_missing(self, chosen: np.ndarray) -> None:
        note_missing(self.values.filter(chosen).to_pylist(), self.name, self.source)


@dataclass(frozen=True, eq=False)
class Readings:
    """A column's values under each of the two conventions that ``option`` chooses from; NaN where one fails.

    ``notes`` says what to tell the user if the column is read under a convention, or under any (``None``).
    """

    option: str
    under: dict[str, np.ndarray]
    notes: list[tuple[str | None, str]]


def note_missing(markers: list[str], column: str, source: Source) -> None:
    for marker in sorted(set(markers) - {""}):
        source.note(f"Read {marker!r} as missing in", column)


def mask(answers: pa.Array) -> np.ndarray:
    """Arrow's booleans as NumPy's, with null as false."""
    return answers.fill_null(False).to_numpy(zero_copy_only=False)


def matching(values: pa.Array, pattern: str) -> np.ndarray:
    """Which values match the whole of ``pattern``, in any case."""
    return mask(pc.match_substring_regex(values, f"(?i)^(?:{pattern})$"))
