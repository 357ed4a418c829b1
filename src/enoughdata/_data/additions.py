"""The labels that a campaign has been given, joined to the user's own examples as those are read."""

import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from enoughdata._curves.targets import as_target, has_target
from enoughdata._data.dataset import Reading, targets_of
from enoughdata._data.fingerprints import RowFinder, fingerprints
from enoughdata._errors import InputError
from enoughdata._io.columns import as_numbers, find_column, fold, is_numeric, spelled_like
from enoughdata._io.tables.grid import spelled

# The columns that stand for an example which is a file: its name, and the digest of an image.
FILE = "enoughdata_file"
IMAGE = "enoughdata_image"


@dataclass(frozen=True, eq=False)
class Additions:
    """Examples of a pool that came back with labels.

    Attributes
    ----------
    table, labels, picked
        Their columns, their labels as text, and whether a model chose each.
    known
        Fingerprints of the user's own examples, for the `RowFinder`.
    folder
        Where their image files are kept.
    """

    table: pd.DataFrame
    labels: np.ndarray
    picked: np.ndarray
    known: pd.DataFrame
    folder: Path

    def find_in(self, examples: pd.DataFrame) -> np.ndarray:
        """The position of each among the user's own examples, or -1."""
        return RowFinder(examples, self.known).find(fingerprints(self.table))

    def joined_to(self, reading: Reading, found: np.ndarray | None = None) -> Reading:
        """The reading with these examples, which were ``found`` at those positions of its table.

        One that the user has without a label gets it there. One that the user has labelled stays as it is. The
        others are appended.
        """
        train = reading.train
        roles = train.roles
        per_row = [roles.groups, roles.time, roles.sample_weight, roles.slice_by, roles.event]
        has_arrays = not all(isinstance(role, str | None) for role in per_row)
        if has_arrays or not isinstance(train.X, pd.DataFrame) or np.ndim(train.target()) > 1:
            raise cannot_add()
        if found is None:
            found = self.find_in(train.X)
        given = pd.Series(train.target())
        labels = _typed_like(self.labels, given)
        own = given.to_numpy(object, copy=True)
        is_absent = found < 0
        fills_gap = ~is_absent & ~has_target(as_target(targets_of(reading).parts[0]))[found]
        own[found[fills_gap]] = labels[fills_gap]
        y = pd.Series(np.concatenate([own, labels[is_absent]])).infer_objects()

        positions = np.arange(len(own)) if train.positions is None else train.positions
        first_new = max(positions.max() + 1, 0 if reading.lines is None else len(reading.lines))
        new = first_new + np.arange(is_absent.sum())
        X = _appended(train.X, self.table[is_absent], new, train.roles.named.get("sample_weight"))
        if isinstance(roles.y, str):
            X[find_column(roles.y, X, train.name)] = y.to_numpy()
        else:
            roles = replace(roles, y=y.to_numpy())
        if not isinstance(roles.picked, str | None):
            roles = replace(roles, picked=np.append(roles.picked, np.zeros(len(new), bool)))

        lines = reading.lines
        if lines is not None:
            lines = np.append(lines, np.zeros(len(new), int))
        added = dict(zip(positions[found[fills_gap]].tolist(), self.picked[fills_gap].tolist(), strict=True))
        added |= dict(zip(new.tolist(), self.picked[is_absent].tolist(), strict=True))
        train = replace(train, X=X, roles=roles, positions=np.append(positions, new))
        return replace(reading, train=train, lines=lines, added=added)


def cannot_add() -> InputError:
    """The error for data in a form that no example can be appended to."""
    return InputError(
        "The campaign holds labels from returned batches, which can be added to files, or to a pandas frame whose "
        "roles are named columns, with one column of labels. Give the data in such a form."
    )


def _typed_like(texts: np.ndarray, given: pd.Series) -> np.ndarray:
    """Labels in the type and the spelling of the ``given`` ones."""
    if is_numeric(given.dtype) and given.dtype.kind != "b":
        numbers = as_numbers(pd.Series(texts))
        if given.dtype.kind != "f" and not (numbers % 1).any():
            numbers = numbers.astype(given.dtype)
        return numbers.astype(object)
    if any(isinstance(cell, dict) for cell in given):  # Several columns of labels.
        return np.array([json.loads(text) for text in texts], object)
    spellings: dict[str, Any] = {}
    for value in given.dropna().unique():
        spellings[spelled(value)] = value
        spellings.setdefault(fold(spelled(value)), value)
    are_lists = given.dropna().astype(str).str.startswith("[").all()
    if are_lists:
        texts = np.array([text if text.startswith("[") else json.dumps([text]) for text in texts], object)
    return np.array([spellings.get(text, spellings.get(fold(text), text)) for text in texts], object)


def _appended(
    table: pd.DataFrame, more: pd.DataFrame, positions: np.ndarray, weight: str | None
) -> pd.DataFrame:
    """``table`` with ``more`` rows, in its own columns and types. A row without a ``weight`` gets the mean one."""
    index = pd.Index(positions)
    if table.index.dtype == object:  # The names of text files.
        index = pd.Index(more.reindex(columns=[FILE])[FILE].fillna(""), dtype=object)
    more = more.set_axis(spelled_like(list(more.columns), list(table.columns)), axis=1)
    more = more.reindex(columns=table.columns)
    columns = {name: _continued(table[name], more[name]) for name in table}
    if weight is not None:
        name = find_column(weight, table, "the table")
        columns[name].iloc[len(table) :] = columns[name].iloc[len(table) :].fillna(table[name].mean())
    return pd.DataFrame(columns).set_axis(table.index.append(index))


def _continued(column: pd.Series, more: pd.Series) -> pd.Series:
    if more.empty:
        return column.reset_index(drop=True)
    if column.dtype.kind == "M":
        more = pd.to_datetime(more.astype(object), errors="coerce")
    elif is_numeric(column.dtype):
        more = pd.to_numeric(more.astype(object), errors="coerce")
    else:
        texts = more.astype(object).map(spelled, na_action="ignore")
        both = pd.concat([column.astype(object), texts.astype(object)], ignore_index=True)
        return both.astype("category" if isinstance(column.dtype, pd.CategoricalDtype) else column.dtype)
    return pd.concat([column, more], ignore_index=True)
