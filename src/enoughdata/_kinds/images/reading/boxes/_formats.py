"""The formats of boxes, with the readers of those that have no subsets to write: CVAT and Tiny ImageNet."""

from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from xml.etree import ElementTree

import numpy as np

from enoughdata._kinds.images.reading._images import without_suffix
from enoughdata._kinds.images.reading._tiny_imagenet import tiny_lists
from enoughdata._reading._bundles import CVAT_FILE
from enoughdata._reading._folders import safe_name
from enoughdata._reading._limits import Limits
from enoughdata._reading.formats import Annotation, Files, canvas, coco, coordinates, voc, yolo

# To edges that count from 0, from the first and the last pixel inside the box.
_PAST_LAST_PIXEL = np.array([0, 0, 1, 1])


def read_cvat(files: Files, stems: Collection[str], limits: Limits) -> Iterator[Annotation]:
    """One XML file for many images. A box is left, top, right and bottom."""
    for name, member in files.items():
        if name.rpartition("/")[2] == CVAT_FILE:
            with suppress(ElementTree.ParseError, ValueError, LookupError):
                for image in ElementTree.fromstring(member.read_bytes()).iterfind("image"):
                    path = safe_name(f"{image.get('subset', '')}/{image.attrib['name']}")
                    corners = [
                        [box.get(key) for key in ("xtl", "ytl", "xbr", "ybr")]
                        for box in image.iterfind("box")
                    ]
                    size = canvas(image.get("width"), image.get("height"))
                    yield Annotation(without_suffix(path), list(map(coordinates, corners)), size)


def read_tiny_imagenet(files: Files, stems: Collection[str], limits: Limits) -> Iterator[Annotation]:
    """Lists with one line an image, which ends in its box."""
    for image, fields in tiny_lists(files, "_boxes.txt", "val_annotations.txt"):
        try:
            yield Annotation(without_suffix(image), [coordinates(fields[-4:]).reshape(4) + _PAST_LAST_PIXEL])
        except ValueError:
            yield Annotation(without_suffix(image), None)


FORMATS: dict[str, Callable[[Files, Collection[str], Limits], Iterator[Annotation]]] = {
    "Pascal VOC": voc.read_boxes,
    "COCO": coco.read_boxes,
    "YOLO": yolo.read_boxes,
    "CVAT": read_cvat,
    "Tiny ImageNet": read_tiny_imagenet,
}
