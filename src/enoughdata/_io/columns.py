"""A table's columns: matching their names, and telling numbers, dates, categories and free text apart."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from typing import Any, Literal

import numpy as np
import pandas as pd
from scipy import sparse

from enoughdata._arrays import on_host
from enoughdata._errors import InputError, listing, suggest

Kind = Literal["number", "date", "category", "text"]

BLANKS = " \t\r\n\v\f\0\N{NO-BREAK SPACE}\N{ZERO WIDTH SPACE}\N{IDEOGRAPHIC SPACE}\N{BYTE ORDER MARK}"

_LETTERS_OF_AN_ALPHABET = 10  # More classes of a single character are an alphabet.
_GENOTYPE = re.compile(r"(?i)(?:([a-z])\1)+")
_NUMERIC_OBJECTS = (
    "integer",
    "floating",
    "mixed-integer-float",
    "decimal",
    "boolean",
)  # As pandas infers them.
_FEWEST_WORDS_IN_TEXT = 3
_MANY_LEVELS = 100
_SAMPLE = 1000  # The rows that tell categories from free text.


class MissingColumnError(InputError):
    """A column that was named is not among those ``present``."""

    present: Sequence[str] = ()


def tidy(text: str) -> str:
    """``text`` without the differences that nobody can see."""
    return unicodedata.normalize("NFC", text.replace("\N{NO-BREAK SPACE}", " ")).strip(BLANKS)


def fold(text: str) -> str:
    """What is left of ``text`` when case and spaces do not count."""
    return "".join(unicodedata.normalize("NFKC", tidy(text)).casefold().split())


def matches(name: str, columns: Iterable[str]) -> list[str]:
    """The column called ``name``, or else all that differ from it only in case and spaces."""
    known = list(dict.fromkeys(columns))
    if name in known:
        return [name]
    return [column for column in known if fold(column) == fold(name)]


def all_matches(names: Iterable[str], columns: Iterable[object]) -> set[str]:
    """The columns, as strings, that `matches` finds for any of the ``names``."""
    known = list(map(str, columns))
    return {match for name in names for match in matches(name, known)}


def find_column(name: str, columns: Iterable[str], source: object) -> str:
    """The one column of the file ``source`` that the user means by ``name``."""
    known = list(columns)
    fits = matches(name, known)
    if len(fits) > 1:
        raise InputError(f"Column {name!r} could be {listing(fits)} in {source}. Type one of them exactly.")
    if not fits:
        error = MissingColumnError(f"Column {name!r} is not in {source}. {suggest(name, known)}")
        error.present = known
        raise error
    return fits[0]


def spelled_like(names: Sequence[str], others: Sequence[str]) -> list[str]:
    """``names``, each spelled as among ``others`` where only case and spaces set the two apart."""
    unmatched = set(others) - set(names)
    own = Counter(map(fold, names))
    theirs = Counter(map(fold, unmatched))
    spelling = {fold(name): name for name in unmatched if own[fold(name)] == theirs[fold(name)] == 1}
    return [spelling.get(fold(name), name) for name in names]


def case_matters(labels: Collection[str]) -> bool:
    """Whether these distinct labels are the letters of an alphabet, or genotypes such as ``AA``, ``Aa`` and ``aa``."""
    if sum(len(label) == 1 for label in labels) > _LETTERS_OF_AN_ALPHABET:
        return True
    genotypes = [label for label in labels if _GENOTYPE.fullmatch(label)]
    has_mixed_case = not all(label.isupper() or label.islower() for label in genotypes)
    return 2 * len(genotypes) > len(labels) and has_mixed_case


def as_frame(X: Any) -> pd.DataFrame:
    """A table as a pandas frame. The columns of an array are named by their positions."""
    if hasattr(X, "to_pandas") and not isinstance(X, pd.DataFrame):
        X = X.to_pandas()
    elif not isinstance(X, pd.DataFrame):
        if sparse.issparse(X):
            X = X.toarray()
        elif not isinstance(X, list):
            X = np.asarray(on_host(X))
        if np.ndim(X) != 2:
            raise InputError(
                f"X must be a table of shape (rows, columns), but has the shape {np.shape(X)}. "
                "Reshape it, or pass a data frame."
            )
        X = pd.DataFrame(X, copy=False)
    if not X.shape[1]:
        raise InputError("There are no input columns. Give at least one column beside the target.")
    names = Counter(map(str, X.columns.tolist()))
    if len(names) < X.shape[1]:
        twice = listing([name for name, times in names.items() if times > 1])
        raise InputError(f"Several columns are called {twice}. Give each column a name of its own.")
    return X


def is_numeric(dtype: Any) -> bool:
    """Whether a column of this type holds numbers or booleans."""
    return getattr(dtype, "kind", "O") in "biuf"


def column_type(column: pd.Series) -> Kind:
    """What a column holds. Strings are free text when most of them differ and they run to several words."""
    if is_numeric(column.dtype) or column.dtype.kind == "m":
        return "number"
    if column.dtype.kind == "M":
        return "date"
    if column.dtype == object:
        held = pd.api.types.infer_dtype(column)
        if held in _NUMERIC_OBJECTS:
            return "number"
        if held in ("date", "datetime", "datetime64"):
            return "date"
    if isinstance(column.dtype, pd.CategoricalDtype):
        filled = (column.array.codes >= 0).sum()
        if len(column.dtype.categories) <= min(filled / 2, _MANY_LEVELS):  # As below, but many times faster.
            return "category"
    if len(column) > _SAMPLE or column.hasnans:
        column = column.dropna().iloc[:_SAMPLE]
    distinct = pd.unique(as_strings(column))
    is_varied = len(distinct) > min(len(column) / 2, _MANY_LEVELS)
    if is_varied and np.mean([len(value.split()) for value in distinct]) >= _FEWEST_WORDS_IN_TEXT:
        return "text"
    return "category"


def as_numbers(column: pd.Series) -> np.ndarray:
    """Floats, with NaN for what is missing or infinite."""
    if column.dtype.kind == "m":
        column = column.dt.total_seconds()
    elif not is_numeric(column.dtype):
        column = pd.to_numeric(column.astype(object), errors="coerce")
    values = column.to_numpy(float, na_value=np.nan)
    return np.where(np.isfinite(values), values, np.nan)


def as_date_parts(column: pd.Series) -> np.ndarray:
    """Shape (rows, 4): days since 1970, month, weekday and hour; NaN where there is no date."""
    dates = column
    if column.dtype.kind != "M":
        dates = pd.to_datetime(column, errors="coerce", utc=True)
    days = (dates.dt.tz_localize(None) - pd.Timestamp(0).as_unit("s")).dt.total_seconds() / 86_400
    parts = (days, dates.dt.month, dates.dt.day_of_week, dates.dt.hour)
    return np.column_stack([as_numbers(part) for part in parts])


def as_levels(column: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """Each row's code, and the distinct values as strings, in order of first appearance. Missing is ``""``."""
    values = column.array
    if isinstance(values, pd.Categorical) and values.categories.dtype.kind == "O":
        codes, used = pd.factorize(values.codes)  # As below, but several times faster.
        names = values.categories.tolist()
        return codes, np.array(["" if code < 0 else str(names[code]) for code in used.tolist()], object)
    try:
        codes, levels = pd.factorize(column, use_na_sentinel=False)
    except TypeError:  # Lists and dicts in cells cannot be hashed.
        codes, levels = pd.factorize(column.map(str))
    return codes, np.array(list(map(_as_string, levels.tolist())), object)


def as_strings(column: pd.Series) -> np.ndarray:
    """Each row's value as a string."""
    codes, levels = as_levels(column)
    return levels[codes]


def _as_string(value: Any) -> str:
    if not isinstance(value, str) and pd.isna(value) is True:
        return ""
    return str(value)
