"""The XML that CVAT exports for images or a video's frames, as a table of each image's name and label."""

from pathlib import PurePosixPath
from typing import Any
from xml.etree import ElementTree

from enoughdata._errors import InputError, count
from enoughdata._io.class_folders import split_named
from enoughdata._io.tables.grid import Converted, from_records
from enoughdata._io.tables.source import Source

_FRAME_SUFFIX = ".PNG"  # The XML names a video's frames without one.


def read_cvat(content: bytes, source: Source) -> Converted:
    """The labels are the images' tags, or if none has a tag, the classes of their shapes.

    A mark that a model made and nobody touched is a guess, and no label.
    """
    source.unit = "image"
    images = _images(content, source)
    is_tagged = any(image.find("tag") is not None for image in images)
    source.note("export_read", f"Read CVAT's {'tags' if is_tagged else 'classes of shapes'} as the labels.")
    has_splits = all(split_named(image.get("subset", "")) for image in images)
    rows = []
    guesses = 0
    for image in images:
        marks = image.findall("tag[@label]" if is_tagged else "*[@label]")
        by_hand = [mark for mark in marks if mark.get("source") != "auto"]
        guesses += len(marks) - len(by_hand)
        labels = sorted({mark.attrib["label"] for mark in by_hand})
        row: dict[str, Any] = {"image": _file_name(image), "label": labels or None}
        if has_splits:
            row["split"] = image.get("subset")
        if "task_id" in image.attrib:
            row["task_id"] = image.get("task_id")
        rows.append(row)
    if guesses and not any(row["label"] for row in rows):
        raise InputError(
            f"Every mark in {source} comes from CVAT's automatic annotation, and a model's guesses are no labels. "
            'Label some images by hand. If a person has checked them, replace source="auto" with source="manual".'
        )
    if all(len(row["label"] or ()) < 2 for row in rows):
        rows = [row | {"label": row["label"] and row["label"][0]} for row in rows]
    if guesses:
        source.note(
            "no_label_automatic",
            f"Took {count(guesses, 'mark')} of CVAT's automatic annotation for no label.",
        )
    return from_records(rows, source)


def _images(content: bytes, source: Source) -> list[ElementTree.Element]:
    try:
        root = ElementTree.fromstring(content)
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise InputError(f"{source} has damaged XML ({error}). Export it again.") from None
    if images := root.findall("image"):
        return images
    raise InputError(
        f"{source} lists no images, as in the format 'CVAT for video', which has tracks and no tags. Export it "
        "in the format 'CVAT for images', with its images."
    )


def _file_name(image: ElementTree.Element) -> str:
    name = "/".join(filter(None, ["images", image.get("subset"), image.get("name")]))
    return name if PurePosixPath(name).suffix else name + _FRAME_SUFFIX
