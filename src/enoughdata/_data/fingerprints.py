"""Finding rows again in a table that has since been reordered, extended, trimmed or saved by a spreadsheet.

A row's fingerprint is a hash of each of its cells, so that it outlives the loss of some columns.
"""

import numpy as np
import pandas as pd

from enoughdata._io.columns import as_levels, as_numbers, column_type, fold, spelled_like

_MOST_COLUMNS = 300  # That are fingerprinted.
_MOST_COMPARED = 100
_BITS = 14  # Of a number: about four digits, which any spreadsheet keeps.
_LONGEST_NUMBER = 15  # In characters. A longer one is a code, and a float would lose its end.
_FLAGS = {"true": "1", "false": "0"}

_LEAST_FOUND = 0.7  # With this share of the known rows, a table holds the same data.
_NEARLY_UNIQUE = 0.9
_FEWEST_UNIQUE = 2  # Nearly unique cells that single a row out. One may be a running number.
_MOST_EDITED = 0.03  # A column with more edited cells is not compared.
_MOST_ALIKE = 0.25  # Columns in which a larger share of rows repeat another do not tell rows apart.


def fingerprints(table: pd.DataFrame) -> pd.DataFrame:
    """The hash of each cell in the first columns, which are named by strings."""
    hashes = {str(name): hashed(column) for name, column in table.iloc[:, :_MOST_COLUMNS].items()}
    return pd.DataFrame(hashes, index=range(len(table)))


def hashed(column: pd.Series) -> np.ndarray:
    """A hash of each value that ignores its type, its case, its spaces and a number's last digits."""
    if column.empty:
        return np.zeros(0, np.uint64)
    kind = column_type(column)
    if kind == "number":
        return _hashed_numbers(as_numbers(column))
    if kind == "date":
        dates = pd.to_datetime(column, errors="coerce", utc=True)
        return _hashed_numbers(as_numbers(dates - pd.Timestamp(0, tz="UTC")))
    codes, levels = as_levels(column)
    texts = pd.Series([fold(level).lstrip("'") for level in levels], dtype=object).replace(_FLAGS)
    numbers = as_numbers(texts.where(texts.map(len) <= _LONGEST_NUMBER))
    is_text = np.isnan(numbers) & (texts != "").to_numpy()
    encoded = np.array([text.encode(errors="replace") for text in texts], object)
    return np.where(is_text, pd.util.hash_array(encoded), _hashed_numbers(numbers))[codes]


def _hashed_numbers(numbers: np.ndarray) -> np.ndarray:
    """Whole numbers stay exact."""
    mantissas, exponents = np.frexp(numbers)
    rounded = np.ldexp(np.round(np.ldexp(mantissas, _BITS)), exponents - _BITS)
    rounded = np.where(exponents > _BITS, np.round(numbers), rounded)
    return pd.util.hash_array(np.nan_to_num(rounded, nan=np.inf) + 0.0)


class RowFinder:
    """Finds fingerprinted rows in a ``table``.

    The ``known`` fingerprints are of rows that it should hold, or of which it ``is_part``. They show which of its
    columns have been renamed, and which have been rewritten and so are not compared.
    """

    def __init__(self, table: pd.DataFrame, known: pd.DataFrame, *, is_part: bool = False) -> None:
        names = spelled_like(list(map(str, table.columns)), list(known.columns))
        self._table = table.set_axis(names, axis=1)
        self._known = known
        self._columns = self._paired_columns()
        self._compared = _most_varied(known[list(self._columns)])
        self._unique = {
            name for name in self._compared if known[name].nunique() >= _NEARLY_UNIQUE * len(known)
        }
        self._rewritten = self._rewritten_columns(0 if is_part else _LEAST_FOUND)

    def find(self, wanted: pd.DataFrame, exact: str | None = None) -> np.ndarray:
        """The position of each fingerprint's row, or -1. Equal fingerprints get different rows.

        A row may have one edited cell, in any column but ``exact``, if the others still single it out.
        """
        columns = {name: name for name in wanted if name in self._table and name not in self._known}
        columns |= {name: own for name, own in self._columns.items() if name in wanted}
        names = [name for name in columns if name not in self._rewritten]
        if not names or not len(wanted):
            return np.full(len(wanted), -1)
        names = _by_variety(wanted[names])[:_MOST_COMPARED]
        wanted = wanted[names if exact in (None, *names) else [*names, exact]]
        table = self._table[[columns[name] for name in wanted]].set_axis(wanted.columns, axis=1)
        found = _equal_rows(table, wanted)
        unique = [name for name in wanted if name in self._unique]
        for anchor in unique[:_FEWEST_UNIQUE]:  # One edit leaves one of these as it was.
            missing = np.flatnonzero(found < 0)
            rows = _equal_rows(table[[anchor]], wanted.iloc[missing][[anchor]])
            is_free = (rows >= 0) & ~np.isin(rows, found)
            missing = missing[is_free]
            rows = rows[is_free]
            is_equal = fingerprints(table.iloc[rows]) == wanted.iloc[missing].reset_index(drop=True)
            is_same = ((~is_equal).sum(axis=1) <= 1) & (is_equal[unique].sum(axis=1) >= _FEWEST_UNIQUE)
            if exact:
                is_same &= is_equal[exact]
            found[missing[is_same]] = rows[is_same]
        return found

    def find_known(self) -> np.ndarray | None:
        """As `find` for the known rows, or None if the table is of other data."""
        steady = [name for name in self._compared if name not in self._rewritten]
        shared = len(self._columns) / min(self._known.shape[1], self._table.shape[1])
        if shared * len(steady) <= len(self._compared) / 2:
            return None
        found = self.find(self._known)
        if (found >= 0).mean() < _LEAST_FOUND:
            return None
        # Any two samples of one source agree on a few coarse columns.
        is_doubtful = bool(self._rewritten) or shared < 1
        if is_doubtful and self._known[steady].duplicated(keep=False).mean() > _MOST_ALIKE:
            return None
        return found

    def _paired_columns(self) -> dict[str, str]:
        """For each known column, the table's: the one of its name, or else the one with its values."""
        known = self._known
        own = list(self._table.columns[: 2 * _MOST_COLUMNS])
        have_shifted = all(map(str.isdecimal, own)) and min(len(own), _MOST_COLUMNS) != known.shape[1]
        by_name = {name: name for name in known if name in self._table}
        pairs = {} if have_shifted else dict(by_name)
        if len(pairs) in (known.shape[1], len(own)):
            return pairs
        values = known.drop(columns=list(pairs)).melt(var_name="column", value_name="hash").drop_duplicates()
        owners = values.drop_duplicates("hash", keep=False).set_index("hash")["column"]
        if owners.empty:
            return by_name
        needed = owners.value_counts() / 2
        for name in own:
            if name in pairs.values():
                continue
            votes = owners[owners.index.isin(hashed(self._table[name]))].value_counts()
            for candidate in votes.index[:1]:
                if candidate not in pairs and votes[candidate] > max(needed[candidate], 1):
                    pairs[candidate] = name
        return pairs

    def _rewritten_columns(self, least_kept: float) -> set[str]:
        """Those that have lost more of their known values than the loss of rows explains."""
        kept = {}
        for name in self._compared:
            kept[name] = self._known[name].isin(hashed(self._table[self._columns[name]])).mean()
        rows_kept = max((kept[name] for name in self._unique), default=0)
        return {name for name in kept if kept[name] < max(least_kept, rows_kept - _MOST_EDITED)}


def _equal_rows(table: pd.DataFrame, wanted: pd.DataFrame) -> np.ndarray:
    """For each fingerprint, the position of a row that has it, or -1. Only rows that may still match are hashed."""
    rows = np.arange(len(table) if len(wanted) else 0)
    keys = np.zeros(len(rows), np.uint64)
    wanted_keys = np.zeros(len(wanted), np.uint64)
    for name in wanted:
        wanted_keys = _joined(wanted_keys, wanted[name].to_numpy())
        keys = _joined(keys, hashed(table[name].iloc[rows]))
        is_candidate = pd.Index(keys).isin(wanted_keys)
        rows = rows[is_candidate]
        keys = keys[is_candidate]
    return np.append(rows, -1)[_numbered(keys).get_indexer(_numbered(wanted_keys))]


def _by_variety(hashes: pd.DataFrame) -> list[str]:
    """The columns, from that whose commonest value is rarest."""
    return sorted(hashes, key=lambda name: np.unique(hashes[name], return_counts=True)[1].max())


def _most_varied(hashes: pd.DataFrame) -> list[str]:
    return [name for name in _by_variety(hashes)[:_MOST_COMPARED] if hashes[name].nunique() > 1]


def _joined(keys: np.ndarray, hashes: np.ndarray) -> np.ndarray:
    return keys * np.uint64(1_000_003) + hashes


def _numbered(keys: np.ndarray) -> pd.Index:
    """The keys, made distinct by the number of equal ones before each."""
    earlier = pd.Series(keys).groupby(keys).cumcount().to_numpy(np.uint64)
    return pd.Index(_joined(keys, earlier))
