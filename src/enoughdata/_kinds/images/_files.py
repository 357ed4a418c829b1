"""Setting up the audit of image files, of a table that lists them, or of arrays in a file."""

from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import numpy as np

from enoughdata._audit._setup import Settings, Setup
from enoughdata._audit._subject import Roles, Subject
from enoughdata._errors import InputError
from enoughdata._kinds.images._image_set import ImageSet
from enoughdata._kinds.images._kind import plan_images, subject_of
from enoughdata._kinds.images.reading import LabelledImages, read_labelled_images
from enoughdata._reading.table import ReadOptions

_FLAGS = {"groups": "--group", "time": "--time", "sample_weight": "--weight", "slice_by": "--slice"}


def set_up_image_files(
    path: Path,
    test_path: Path | None,
    roles: Roles,
    reading: dict[str, Any],
    settings: Settings,
    column: str | None,
    boxes: Path | Literal[False] | None,
) -> Setup:
    """A given test set takes the place of a ready-made one. ``column`` names the column or array of images."""
    options = ReadOptions(**reading)
    found = read_labelled_images(path, target=roles.y, column=column, boxes=boxes, limits=options)
    named = {role: name for role in _FLAGS if (name := getattr(roles, role)) is not None}
    if found.frame is None and (flags := [*map(_FLAGS.get, named), *["--ignore"] * bool(roles.ignore)]):
        raise InputError(
            f"{flags[0]} names a column, and {path} has none. Leave it out, or give a table with a column of "
            "the images' paths, one of their labels and that one."
        )
    images, notes = ImageSet.of(found.images, found.boxes), [*found.warnings, *found.notes]
    subject = _subject(found, 0, Roles(found.labels, **named, ignore=roles.ignore), path)
    subject = replace(
        subject, names=subject.names | ({"y": found.target} if roles.y or found.frame is not None else {})
    )
    held_out = None
    if found.is_test is not None:
        is_test = found.is_test[subject.X]
        subject, held_out = subject.where(~is_test), subject.where(is_test)
    if test_path is not None:
        notes += [f"Tested on {test_path}, and left that ready-made test set out."] * (held_out is not None)
        nearby: Literal[False] | None = False if boxes is False else None
        tested = read_labelled_images(
            test_path,
            target=roles.y,
            column=column,
            boxes=nearby,
            value_range=found.value_range,
            limits=options,
        )
        notes += [f"{test_path.name}: {said}" for said in (*tested.warnings, *tested.notes)]
        columns = () if tested.frame is None else tested.frame.columns
        shared: dict[str, Any] = {
            role: name for role, name in subject.names.items() if role != "y" and name in columns
        }
        held_out = _subject(tested, len(images), Roles(tested.labels, **shared), test_path)
        images = images.followed_by(ImageSet.of(tested.images, tested.boxes))
    setup = plan_images(images, subject, held_out, settings)
    setup = setup.read_from(path.resolve().name, reading, notes)
    return replace(
        setup, source={**(setup.source or {}), "image_column": column, "value_range": found.value_range}
    )


def _subject(found: LabelledImages, start: int, roles: Roles, path: Path) -> Subject:
    return subject_of(start + np.arange(len(found.labels)), found.frame, roles, path.name)
