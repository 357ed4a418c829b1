"""Setting up an audit of a file."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from enoughdata._audit._setup import Settings, Setup
from enoughdata._audit._subject import Roles
from enoughdata._audit._table._kind import set_up_table
from enoughdata._audit._table._models import DESCRIPTIONS
from enoughdata._errors import InputError, listing
from enoughdata.data._table import ReadOptions, read_table

_TARGET_NAMES = ("target", "label", "class", "y")


def set_up_files(
    path: Path, test_path: Path | None, roles: Roles, reading: dict[str, Any], settings: Settings
) -> Setup:
    """``roles`` names columns, and may leave the target unnamed."""
    labels = _TARGET_NAMES if roles.y is None else [roles.y]
    own_model = (settings.model or "auto").strip().lower() not in DESCRIPTIONS

    def read(file: Path) -> tuple[pd.DataFrame, list[str]]:
        table = read_table(file, ReadOptions(**reading), labels=labels, skip=roles.ignore)
        frame = table.frame
        if own_model:  # It was most likely written for what pandas.read_csv gives.
            frame = frame.astype(
                {name: frame[name].cat.categories.dtype for name in frame.select_dtypes("category")}
            )
        return frame, [
            f"{file.name}: {said}" if test_path else said for said in (*table.warnings, *table.notes)
        ]

    frame, notes = read(path)
    if roles.y is None:
        roles = replace(roles, y=_obvious_target(frame, path))
        notes.append(f"Column {roles.y!r} was taken for the target. Name another with --target.")
    test, test_notes = (None, []) if test_path is None else read(test_path)
    setup = set_up_table(frame, roles, settings, test, (path.name, test_path.name if test_path else ""))
    return setup.read_from(path.name, reading, [*notes, *test_notes])


def _obvious_target(frame: pd.DataFrame, path: Path) -> str:
    if len(named := [name for name in frame if name.casefold() in _TARGET_NAMES]) == 1:
        return named[0]
    raise InputError(
        f"Say which column of {path.name} to predict, as in --target {frame.columns[-1]!r}. "
        f"Its columns are {listing(frame.columns, most=20)}."
    )
