"""Columns that stay text, as categories."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from enoughdata._errors import listing
from enoughdata._reading._names import fold
from enoughdata._reading._spellings import case_matters
from enoughdata._reading.table._column import MISSING_LABELS, MISSING_WORDS, Column, mask
from enoughdata._reading.table._source import quoted

_MOST_NOTES = 5
_FEW_CATEGORIES = 100


def read_words(column: Column, *, is_label: bool) -> pd.Categorical | np.ndarray:
    """The column's text. In labels and booleans, spellings of one word become its commonest."""
    markers = pa.array(sorted(MISSING_LABELS if is_label else MISSING_WORDS), column.values.type)
    is_missing = mask(pc.is_in(column.values, markers))
    column.note_missing(is_missing)
    if is_missing.all():
        column.source.note("Found no values in", column.name)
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
            column.warn(f"has both {quoted(twin)} and {quoted(text)}: read as different values.")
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
        column.source.note(f"Read {spellings} as one class, {values[group[0]]!r}, in", column.name)
    if len(merged) > _MOST_NOTES:
        column.source.note(
            f"Merged the spellings of {len(merged) - _MOST_NOTES:,} more classes in", column.name
        )
    return pa.array(values, pa.large_string())
