"""Making a `Dataset` of images. Its ``media`` is an `ImageSet`, and its ``X`` each image's position there."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from enoughdata._batches import REASON, file_was_picked
from enoughdata._checks import need_count
from enoughdata._errors import InputError, option
from enoughdata._inputs._dataset import Dataset, Origin
from enoughdata._inputs._request import FileRequest, PythonRequest, Request
from enoughdata._inputs._roles import Roles, Rows, Tables, make_dataset
from enoughdata._kinds._experiment import FEWEST_ROWS
from enoughdata._kinds.images._image_set import ImageSet
from enoughdata._kinds.images._in_memory import as_images
from enoughdata._kinds.images.reading import LabelledImages, read_labelled_images
from enoughdata._kinds.images.reading._images import ImageFiles
from enoughdata._reading._identifiers import names_units
from enoughdata._reading.table import find_column
from enoughdata._rows import take
from enoughdata.curves._copies import copies_among_images, copies_among_names, joined
from enoughdata.curves._given import check_lengths
from enoughdata.curves._label_sets import read_targets
from enoughdata.curves._target import as_target

_POSITION = "\0position"  # No file's column has this name.
_SMALLEST_SIZE = 8


def read_images(request: Request) -> Dataset:
    """The frame's one column numbers the distinct images, so that copies can be counted."""
    for name, least in (("image_size", _SMALLEST_SIZE), ("sample", 2 * FEWEST_ROWS)):
        if (value := getattr(request.options, name)) is not None:
            need_count(least, **{option(name).removesuffix("="): value})
    images, tables, target = (
        _from_files(request) if isinstance(request, FileRequest) else _from_python(request)
    )
    dataset = make_dataset(tables, "image", request.options.task)
    distinct = np.unique(images.digests, return_inverse=True)[1]
    parts = []
    for part in dataset.parts:
        positions = part.frame[_POSITION].to_numpy()
        numbered = replace(
            part,
            X=positions,
            frame=pd.DataFrame({"image": distinct[positions]}),
            others=part.all_columns().drop(columns=_POSITION),
        )
        parts.append(numbered.where(positions >= 0))
    columns = dataset.columns | ({"y": target} if target else {})
    unlabelled = dataset.pool.frame[_POSITION].to_numpy()
    pool = replace(dataset.pool, X=unlabelled).where(unlabelled >= 0)
    return replace(dataset.with_parts(parts), pool=pool, media=images, columns=columns)


def image_copies(dataset: Dataset) -> np.ndarray:
    """The copies among the training and then the test images, by their content and by their files' names."""
    images: ImageSet = dataset.media
    rows = np.concatenate([part.X for part in dataset.parts])
    by_content = copies_among_images(
        images.digests[rows], images.thumbnails(rows), len(rows) - len(dataset.train)
    )
    # Photos in different classes' folders may well have had one name.
    labels = [str(label) for part in dataset.parts for label in part.y]
    originals = copies_among_names(map(images.name, rows.tolist()))
    by_name = pd.DataFrame({"original": originals, "label": labels}).groupby(["original", "label"]).ngroup()
    return joined(by_content, by_name.to_numpy())


def _from_python(request: PythonRequest) -> tuple[ImageSet, Tables, None]:
    """A damaged file has the position -1."""
    roles, test, boxes = request.roles, request.test, request.boxes
    if roles.ignore or roles.named:
        raise InputError("Images have no columns to name. Give y, groups and the like as one value an image.")
    if test is not None and not (isinstance(test, tuple) and len(test) in (2, 3)):
        raise InputError("test is a pair (images, y) of images and their targets.")
    if test is not None and boxes is not None:
        raise InputError(
            "boxes cannot be used with a separate test set, whose images have none. Leave one out."
        )
    notes: list[str] = []
    given, positions, value_range = as_images(request.X, "X", notes, None)
    check_lengths(_one_a_row(roles.y), X=positions)
    images, held_out = ImageSet.of(given, _of_each_image(boxes, positions)), None
    if test is not None:
        more, further, _ = as_images(test[0], "test", notes, value_range)
        check_lengths(_one_a_row(test[1]), test=further)
        table = pd.DataFrame({_POSITION: np.where(further < 0, -1, len(images) + further)})
        held_out = Rows(table, Roles(test[1], sample_weight=(*test, None)[2]), "test")
        images = images.followed_by(ImageSet.of(more))
    train = Rows(pd.DataFrame({_POSITION: positions}), roles, "X")
    tables = Tables(
        train, held_out, notes, exact_labels=request.exact_labels, no_label=request.options.no_label
    )
    return images, tables, None


def _one_a_row(y: Any) -> np.ndarray:
    return as_target(read_targets([y]).parts[0])


def _of_each_image(boxes: Any, positions: np.ndarray) -> Any:
    """Of the boxes of all rows, those of the files that were read, once each."""
    if boxes is None or not hasattr(boxes, "__len__") or len(boxes) != len(positions):
        return boxes
    distinct, first = np.unique(positions, return_index=True)
    return take(boxes, first[distinct >= 0])


def _from_files(request: FileRequest) -> tuple[ImageSet, Tables, str | None]:
    """A given test set takes the place of a ready-made one."""
    path, roles = request.path, request.roles
    if request.text is not None:
        raise InputError(f"--text names a column, and {path} is no table. Leave it out.")
    how: dict[str, Any] = {"target": roles.y, "column": request.image_column, "limits": request.read_options}
    found = read_labelled_images(path, boxes=request.boxes, **how)
    if found.frame is None and (
        given := [role for role, value in vars(roles).items() if value and role != "y"]
    ):
        raise InputError(
            f"{option(given[0])} names a column, and {path} has none. Leave it out, or give a table with a "
            "column of the images' paths, one of their labels and that one."
        )
    names = [*replace(roles, y=None).named.values(), *roles.ignore]
    used = [find_column(name, () if found.frame is None else found.frame, path.name) for name in names]
    images, notes = ImageSet.of(found.images, found.boxes), [*found.warnings, *found.notes]
    table, is_test = (
        _table(found, used, 0),
        np.zeros(len(images), bool) if found.is_test is None else found.is_test,
    )
    positions = None if found.rows is None else found.rows[~is_test]
    train = Rows(table[~is_test], replace(roles, y=found.labels[~is_test]), path.name, positions)
    test = Rows(table[is_test], Roles(found.labels[is_test]), path.name) if is_test.any() else None
    if request.test is not None:
        if test is not None:
            notes.append(f"Tested on {request.test}, and left that ready-made test set out.")
        boxes: Any = False if request.boxes is False else None
        tested = read_labelled_images(request.test, boxes=boxes, value_range=found.value_range, **how)
        notes += [f"{request.test.name}: {said}" for said in (*tested.warnings, *tested.notes)]
        test = Rows(_table(tested, used, len(images)), Roles(tested.labels), request.test.name)
        images = images.followed_by(ImageSet.of(tested.images, tested.boxes))
    origin = Origin(path.resolve().name, request.reading, request.image_column, found.value_range)
    return (
        images,
        Tables(train, test, notes, origin, lines=found.lines),
        found.target if roles.y or found.frame is not None else None,
    )


def _table(found: LabelledImages, columns: list[str], start: int) -> pd.DataFrame:
    """The images' positions from ``start`` on, and those of ``columns`` and the identifiers that their table has."""
    table = pd.DataFrame({_POSITION: start + np.arange(len(found.labels))})
    if isinstance(found.images, ImageFiles):
        table[REASON] = np.where(file_was_picked(found.images.names), "picked", "")
    if found.frame is None:
        return table
    wanted = dict.fromkeys([*columns, REASON, *filter(names_units, found.frame.columns)])
    return table.assign(**found.frame.reset_index(drop=True).filter(wanted))
