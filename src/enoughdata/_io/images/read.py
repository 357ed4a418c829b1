"""Choosing the reader for a path, and adding the boxes."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Literal

import numpy as np

from enoughdata._errors import InputError, listing, option
from enoughdata._io.class_folders import sort_into_classes
from enoughdata._io.folders import Member, is_collection, list_data
from enoughdata._io.formats.tiny_imagenet import class_names, listed_classes
from enoughdata._io.images.arrays import arrays_among, arrays_at, from_arrays
from enoughdata._io.images.boxes import beside_folder, beside_table, files_at, find_boxes
from enoughdata._io.images.files import ImageFiles, LabelledImages, images_among, is_image
from enoughdata._io.images.pixels import SUFFIXES, UNREAD_SUFFIXES
from enoughdata._io.images.tables import from_table
from enoughdata._io.limits import USUAL, Limits
from enoughdata._io.tables.source import ReadOptions
from enoughdata._notes import Note


def read_labelled_images(
    path: str | PathLike[str],
    *,
    target: str | None = None,
    column: str | None = None,
    boxes: str | PathLike[str] | Literal[False] | None = None,
    value_range: tuple[float, float] | None = None,
    limits: Limits = USUAL,
) -> LabelledImages:
    """Images with their labels, a ready-made test set if there is one, and boxes if there are any.

    Parameters
    ----------
    path
        A folder or archive with one subfolder a class, perhaps inside ``train`` and ``test`` or ``val``;
        a table of paths and labels; an ``.npz`` file; or IDX files: their folder, or one of a pair.
    target, column
        The columns of a table, or the arrays of an ``.npz`` file, that hold the labels and the images.
        They are needed only where there is a choice.
    boxes
        A file, folder or archive of Pascal VOC, COCO or YOLO annotations. None looks beside the images,
        and False does not look.
    value_range
        For arrays, the ``value_range`` of another set, so that both are scaled alike.
    """
    path = Path(path).expanduser()
    files, notes = list_data(path, SUFFIXES, limits) if is_collection(path) else (None, [])
    if (arrays := arrays_at(path, limits) if files is None else arrays_among(files, limits)) is not None:
        if boxes:
            raise InputError(
                f"The images in {path} have no names to match boxes by. Leave out {option('boxes')}."
            )
        return from_arrays(arrays, path, target, column, limits, value_range)
    if files is None:
        found, files = from_table(path, target, column, ReadOptions.within(limits))
        nearby = beside_table
    else:
        found, nearby = _from_folders(files, path, target, limits), beside_folder
    found = replace(found, notes=(*notes, *found.notes))
    if boxes is False:
        return found
    annotations = nearby(path, files, limits) if boxes is None else files_at(Path(boxes).expanduser(), limits)
    return _with_boxes(found, annotations, filter(is_image, files), boxes, limits)


def _from_folders(
    files: Mapping[str, Member], path: Path, target: str | None, limits: Limits
) -> LabelledImages:
    """The images in a layout of one folder a class."""
    warnings = []
    if unread := [name for name in files if name.lower().endswith(UNREAD_SUFFIXES)]:
        warnings.append(
            Note.warning(
                "unread_image_formats",
                f"Skipped images of kinds that are not read: {listing(unread, most=3)}. Convert them to JPEG or PNG.",
            )
        )
    if not (names := list(filter(is_image, files))):
        raise InputError(f"{path} holds no images. {' '.join(warnings) or 'Put JPEG or PNG files there.'}")
    found = sort_into_classes(
        names, path, listed=listed_classes(files), exact=ReadOptions.within(limits).exact_labels
    )
    images, skipped = images_among({name: files[name] for name in found.names}, path, limits)
    kept = np.isin(found.names, images.names)
    ids, codes = np.unique(found.labels[kept], return_inverse=True)
    classes = list(class_names(ids.tolist(), files).values())
    notes = list(found.notes)
    if classes != ids.tolist():
        notes.append(Note.info("class_names_found", "Took the classes' names from 'words.txt'."))
    if target is not None:
        notes.append(
            Note.info(
                "target_only_a_name",
                f"The folders give the labels, so {target!r} is only what they are called.",
            )
        )
    is_test = None if found.is_test is None or not found.is_test[kept].any() else found.is_test[kept]
    said = (*found.warnings, *skipped, *warnings)
    return LabelledImages(images, np.array(classes)[codes], is_test, target or "class", tuple(notes), said)


def _with_boxes(
    found: LabelledImages,
    annotations: Mapping[str, Member],
    others: Iterable[str],
    source: object,
    limits: Limits,
) -> LabelledImages:
    assert isinstance(found.images, ImageFiles)
    boxes = find_boxes(found.images, annotations, limits, others)
    has_boxes = len(boxes.faults) < len(found.images)
    if source is not None and not has_boxes:
        cause = (
            " ".join(boxes.warnings) or f"Annotations are matched by name, as to {found.images.names[0]!r}."
        )
        raise InputError(
            f"{source} has no box for any of the images. {cause} Give {option('boxes')} Pascal VOC, COCO or YOLO "
            "annotations of these images."
        )
    notes, warnings = found.notes + boxes.notes, found.warnings + boxes.warnings
    return replace(found, boxes=boxes.corners if has_boxes else None, notes=notes, warnings=warnings)
