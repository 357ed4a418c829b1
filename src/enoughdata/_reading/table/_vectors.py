"""Columns of embeddings, which become a column for each position."""

import json
import re
from collections.abc import Collection
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

_PART = re.compile(r"(?s)(.*)\[\d+\]")


def as_vectors(cells: pa.Array | pd.Series) -> np.ndarray | None:
    """A matrix, if each cell is blank or has as many numbers as the others, and not all of them are whole."""
    is_arrow = isinstance(cells, pa.Array)
    head = cells[:100].to_pylist() if is_arrow else cells.iloc[:100] if cells.dtype.kind in "OU" else ()
    if not any(
        isinstance(cell, list | np.ndarray) or (isinstance(cell, str) and cell[:1] == "[") for cell in head
    ):
        return None
    with suppress(ValueError, TypeError, RecursionError, OverflowError):
        rows = list(map(_vector, cells.to_numpy(zero_copy_only=False) if is_arrow else cells))
        (shape,) = {row.shape for row in rows if row is not None}
        matrix = np.stack([np.full(shape, np.nan) if row is None else row for row in rows])
        if len(shape) == 1 and shape[0] > 1 and (matrix[np.isfinite(matrix)] % 1).any():
            return matrix
    return None


def _vector(cell: Any) -> np.ndarray | None:
    if isinstance(cell, str):  # As JSON, or as NumPy prints it, without commas.
        return (
            np.array(json.loads(cell) if "," in cell else cell.strip("[] ").split(), float) if cell else None
        )
    return None if pd.isna(cell) is True else np.asarray(cell, float)


def parts_of(name: str, matrix: np.ndarray) -> dict[str, np.ndarray]:
    """``name[0]``, ``name[1]`` and so on."""
    return {f"{name}[{position}]": values for position, values in enumerate(matrix.T)}


def whole_of(part: str) -> str:
    """The name of the column that a part came from."""
    return fit[1] if (fit := _PART.fullmatch(part)) else part


def with_vectors_spread(frame: pd.DataFrame, skip: Collection[Any] = ()) -> pd.DataFrame:
    """The frame with its embeddings spread over columns. One that has none comes back as it is."""
    found = {
        name: as_vectors(frame[name])
        for name, kind in frame.dtypes.items()
        if kind.kind == "O" and name not in skip
    }
    if not (spread := {name: matrix for name, matrix in found.items() if matrix is not None}):
        return frame
    parts = [pd.DataFrame(parts_of(str(name), matrix), frame.index) for name, matrix in spread.items()]
    return pd.concat([frame.drop(columns=list(spread)), *parts], axis=1)
