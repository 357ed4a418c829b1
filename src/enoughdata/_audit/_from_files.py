"""Setting up the audit of what a path holds: a table, images or texts."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from enoughdata._audit._from_python import refuse_image_options, wants_text
from enoughdata._audit._setup import Settings, Setup
from enoughdata._audit._subject import Roles
from enoughdata._errors import InputError, listing
from enoughdata._kinds._detect import kind_of
from enoughdata._kinds.images.reading._from_arrays import holds_arrays
from enoughdata._kinds.images.reading._images import is_image
from enoughdata._kinds.tables._kind import set_up_table
from enoughdata._kinds.tables._models import DESCRIPTIONS
from enoughdata._reading._folders import is_collection
from enoughdata._reading.table import ReadOptions, find_column, read_table

_TARGET_NAMES = ("target", "label", "class", "y")


@dataclass(frozen=True)
class Contents:
    """What the user says of the data: its column of texts or of images, and where boxes are, or False for none."""

    text: str | None = None
    image_column: str | None = None
    boxes: Path | Literal[False] | None = None


def set_up_files(
    path: Path,
    test_path: Path | None,
    roles: Roles,
    reading: dict[str, Any],
    settings: Settings,
    contents: Contents,
) -> Setup:
    """``roles`` names columns, and may leave the target unnamed. Each kind's code is imported when it is met."""
    if contents.text is not None and contents.image_column is not None:
        raise InputError("An audit is of texts or of images. Give --text or --image-column, not both.")
    if contents.text is not None and (is_collection(path) or holds_arrays(path)):
        raise InputError(f"--text names a column, and {path} is no table. Leave it out.")
    kind = kind_of(path, ReadOptions(**reading), column=contents.image_column)
    if kind == "images" and contents.text is None and not _wants_table(path, roles, reading, contents):
        from enoughdata._kinds.images._files import set_up_image_files

        return set_up_image_files(
            path, test_path, roles, reading, settings, contents.image_column, contents.boxes
        )
    refuse_image_options(settings, contents.boxes or None, path.name)
    if kind == "texts":
        from enoughdata._kinds.texts._files import set_up_text_files

        return set_up_text_files(path, test_path, roles, reading, settings)
    frame, test, roles, notes = _read_tables(path, test_path, roles, reading, settings, contents.text)
    sources = path.name, test_path.name if test_path else ""
    if contents.text is not None or wants_text(frame, roles, settings.model):
        from enoughdata._kinds.texts._kind import set_up_text

        setup = set_up_text(frame, roles, settings, test, sources, contents.text)
    else:
        setup = set_up_table(frame, roles, settings, test, sources)
    return setup.read_from(path.name, reading, notes)


def set_up_table_file(path: Path, roles: Roles, reading: dict[str, Any], settings: Settings) -> Setup:
    """The file as a table, whatever its columns hold."""
    frame, _, roles, notes = _read_tables(path, None, roles, reading, settings, None)
    return set_up_table(frame, roles, settings, sources=(path.name, "")).read_from(path.name, reading, notes)


def _wants_table(path: Path, roles: Roles, reading: dict[str, Any], contents: Contents) -> bool:
    """Whether a table that lists images is audited for its other columns, as it is once the paths are ignored."""
    if not roles.ignore or contents.image_column is not None or is_collection(path) or holds_arrays(path):
        return False
    frame = read_table(path, ReadOptions(**reading), skip=roles.ignore).frame
    ignored = [frame[find_column(name, frame, path.name)].dropna() for name in roles.ignore]
    return any(len(column) and is_image(str(column.iloc[0])) for column in ignored)


def _read_tables(
    path: Path,
    test_path: Path | None,
    roles: Roles,
    reading: dict[str, Any],
    settings: Settings,
    text: str | None,
) -> tuple[pd.DataFrame, pd.DataFrame | None, Roles, list[str]]:
    """The table, the test set, the roles with the target named, and the notes on how they were read."""
    labels = _TARGET_NAMES if roles.y is None else [roles.y]
    own_model = (settings.model or "auto").strip().lower() not in DESCRIPTIONS

    def read(file: Path) -> tuple[pd.DataFrame, list[str]]:
        table = read_table(
            file, ReadOptions(**reading), labels=labels, skip=[*roles.ignore, *filter(None, [text])]
        )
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
    return frame, test, roles, [*notes, *test_notes]


def _obvious_target(frame: pd.DataFrame, path: Path) -> str:
    if len(named := [name for name in frame if name.casefold() in _TARGET_NAMES]) == 1:
        return named[0]
    raise InputError(
        f"Say which column of {path.name} to predict, as in --target {frame.columns[-1]!r}. "
        f"Its columns are {listing(frame.columns, most=20)}."
    )
