"""The XML that CVAT exports for images or a video's frames: a table of each image's name and label, and its boxes."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import PurePosixPath
from typing import Any
from xml.etree.ElementTree import Element, fromstring

from enoughdata._errors import InputError, count
from enoughdata._io.class_folders import split_named
from enoughdata._io.folders import CVAT_FILE, safe_name
from enoughdata._io.formats.detection import XML_DAMAGE, Annotation, Files, canvas, coordinates, image_stem
from enoughdata._io.limits import Limits
from enoughdata._io.tables.grid import Converted, cells_of_records
from enoughdata._io.tables.source import Source

_FRAME_SUFFIX = ".PNG"  # The XML names a video's frames without one.
_CORNERS = ("xtl", "ytl", "xbr", "ybr")


def read_cvat(content: bytes, source: Source) -> Converted:
    """Read the table. The labels are the images' tags, or if none has a tag, the classes of their shapes.

    A mark that a model made and nobody touched is a guess, and no label.
    """
    source.unit = "image"
    try:
        images = _images(content)
    except XML_DAMAGE as error:
        raise InputError(f"{source} has damaged XML ({error}). Export it again.") from None
    if not images:
        raise InputError(
            f"{source} lists no images, as in the format 'CVAT for video', which has tracks and no tags. Export it "
            "in the format 'CVAT for images', with its images."
        )

    if any(image.find("tag") is not None for image in images):
        source.note("export_read", "Read CVAT's tags as the labels.")
        marks = [image.findall("tag[@label]") for image in images]
    else:
        source.note("export_read", "Read CVAT's classes of shapes as the labels.")
        marks = [image.findall("*[@label]") for image in images]
    labels = [sorted({mark.attrib["label"] for mark in own if not _is_guess(mark)}) for own in marks]
    if guesses := sum(_is_guess(mark) for own in marks for mark in own):
        if not any(labels):
            raise InputError(
                f"Every mark in {source} comes from CVAT's automatic annotation, and a model's guesses are no labels. "
                'Label some images by hand. If a person has checked them, replace source="auto" with source="manual".'
            )
        text = f"Took {count(guesses, 'mark')} of CVAT's automatic annotation for no label."
        source.note("no_label_automatic", text)
    return Converted(cells_of_records(list(_rows(images, labels)), source), source)


def read_boxes(files: Files, stems: Collection[str], limits: Limits) -> Iterator[Annotation]:
    """Read the boxes in every such XML file. A box is left, top, right and bottom."""
    for name, member in files.items():
        if name.rpartition("/")[2] != CVAT_FILE:
            continue
        with suppress(*XML_DAMAGE):
            for image in _images(member.read_bytes()):
                path = safe_name(f"{image.get('subset', '')}/{image.attrib['name']}")
                boxes = [coordinates([box.get(key) for key in _CORNERS]) for box in image.iterfind("box")]
                yield Annotation(image_stem(path), boxes, canvas(image.get("width"), image.get("height")))


def _images(content: bytes) -> list[Element]:
    return fromstring(content).findall("image")


def _is_guess(mark: Element) -> bool:
    return mark.get("source") == "auto"


def _rows(images: list[Element], labels: list[list[str]]) -> Iterator[dict[str, Any]]:
    """Each image's row. Its labels are a list only if some image has several."""
    has_splits = all(split_named(image.get("subset", "")) for image in images)
    is_multilabel = any(len(own) > 1 for own in labels)
    for image, own in zip(images, labels, strict=True):
        row: dict[str, Any] = {"image": _file_name(image), "label": None}
        if own:
            row["label"] = own if is_multilabel else own[0]
        if has_splits:
            row["split"] = image.get("subset")
        if "task_id" in image.attrib:
            row["task_id"] = image.get("task_id")
        yield row


def _file_name(image: Element) -> str:
    name = "/".join(part for part in ("images", image.get("subset"), image.get("name")) if part)
    if PurePosixPath(name).suffix:
        return name
    return name + _FRAME_SUFFIX
