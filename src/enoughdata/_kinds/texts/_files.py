"""Setting up the audit of a folder or an archive of text files."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from enoughdata._audit._setup import Settings, Setup
from enoughdata._audit._subject import Roles
from enoughdata._errors import InputError
from enoughdata._kinds.texts._kind import set_up_text
from enoughdata._kinds.texts._text_files import read_labelled_texts
from enoughdata._reading.table import ReadOptions


def set_up_text_files(
    path: Path, test_path: Path | None, roles: Roles, reading: dict[str, Any], settings: Settings
) -> Setup:
    """A given test set takes the place of a ready-made one."""
    flags = {
        "--target": roles.y,
        "--group": roles.groups,
        "--time": roles.time,
        "--weight": roles.sample_weight,
        "--slice": roles.slice_by,
        "--ignore": roles.ignore,
    }
    if given := [flag for flag, value in flags.items() if value]:
        raise InputError(
            f"{given[0]} names a column, and {path} is text files, whose folders are their classes. "
            "Leave it out, or give a table with a column of texts."
        )
    options = ReadOptions(**reading)
    frame, notes = read_labelled_texts(path, options)
    is_test = frame.pop("is_test")
    frame, test = frame[~is_test], frame[is_test] if is_test.any() else None
    if test_path is not None:
        notes += [f"Tested on {test_path}, and left that ready-made test set out."] * (test is not None)
        test, of_test = read_labelled_texts(test_path, options)
        notes += [f"{test_path.name}: {note}" for note in of_test]
    setup = set_up_text(frame, Roles("label"), settings, test, (str(path), str(test_path or path)))
    unnamed = replace(setup, subject=replace(setup.subject, names={}))
    return unnamed.read_from(path.resolve().name, reading, notes)
