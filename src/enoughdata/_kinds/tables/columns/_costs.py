"""What each column costs to collect for one row."""

import math
from collections.abc import Iterable
from numbers import Real
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from enoughdata._errors import InputError, listing
from enoughdata._reading._columns import is_numeric
from enoughdata._reading._names import fold, matches
from enoughdata._reading.table import read_table


def costs_of(columns: Iterable[Any], given: Any, name: str) -> tuple[np.ndarray, list[str]]:
    """Each column's cost from a mapping or a file, and the reader's notes. Costs of other things are passed over.

    ``name`` is what messages call a mapping.
    """
    notes: list[str] = []
    if isinstance(given, str | PathLike):
        name, table = str(given), read_table(str(given))
        pairs, notes = (
            _pairs(table.frame, name),
            [f"In {name}: {said}" for said in (*table.warnings, *table.notes)],
        )
    elif hasattr(given, "items"):
        pairs = [(str(column), cost) for column, cost in given.items()]
    else:
        raise InputError(f"{name} takes each column's cost by its name, such as {{'age': 0, 'mri': 400}}.")
    costs, absent, listed = [], [], [column for column, _ in pairs]
    for column in map(str, columns):
        fits = matches(column, listed)
        found = list(dict.fromkeys(cost for other, cost in pairs if other in fits))
        if not found:
            absent.append(column)
        elif len(found) > 1:
            raise InputError(f"{name} gives {column!r} several costs. Keep one.")
        elif not (isinstance(found[0], Real) and 0 <= float(found[0]) < math.inf):
            raise InputError(f"In {name}, the cost of {column!r} is {found[0]}. Give a number, 0 or more.")
        costs += found
    if absent:
        raise InputError(
            f"{name} has no cost for {listing(absent)}. Give every input one; a free one costs 0."
        )
    return np.array(costs, float), notes


def _pairs(frame: pd.DataFrame, path: str) -> list[tuple[str, Any]]:
    """Names are in the first column of text. Costs are in the one column of numbers, or in the one called cost."""
    frame = frame.loc[:, frame.notna().any()]
    texts = [name for name in frame if not is_numeric(frame[name].dtype)]
    names = next(iter(texts or frame), None)
    others = [name for name in frame if name != names]
    costs = (
        [name for name in others if fold(name).startswith(("cost", "price"))]
        or [name for name in others if name not in texts]
        or others
    )
    if len(costs) != 1:
        raise InputError(
            f"{path} must have a row for each input, with its name and its cost, under a header such as "
            f"'column,cost'. It has the columns {listing(frame)}."
        )
    amounts = frame[costs[0]]
    # A total's label or a stray word must not make the other costs text.
    amounts = (
        pd.to_numeric(amounts.astype(object), errors="coerce").astype(object).fillna(amounts.astype(object))
    )
    return list(zip(map(str, frame[names]), amounts, strict=True))
