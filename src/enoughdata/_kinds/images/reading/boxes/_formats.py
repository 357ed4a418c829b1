"""Pascal VOC, COCO, YOLO, CVAT and Tiny ImageNet annotations, each read into one form."""

import json
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from xml.etree import ElementTree

import numpy as np
import yaml

from enoughdata._kinds.images.reading._images import is_image, without_suffix
from enoughdata._kinds.images.reading._tiny_imagenet import tiny_lists
from enoughdata._reading._bundles import CVAT_FILE
from enoughdata._reading._encodings import decode
from enoughdata._reading._folders import Member, safe_name
from enoughdata._reading._json import allow_nesting
from enoughdata._reading._limits import Limits

# To edges that count from 0, from the first and the last pixel inside the box, counted from 0 or from 1.
_PAST_LAST_PIXEL, _FROM_ONE = np.array([0, 0, 1, 1]), np.array([-1, -1, 0, 0])
_LARGEST_CORNER = 1.5  # A polygon's may overshoot a little. A 2 is a keypoint's mark for "visible".
_LARGEST_SHARE = 2  # YOLO's numbers are shares of the image; larger ones are pixels, of some other format


@dataclass(frozen=True, eq=False)
class Annotation:
    """The boxes of one image. ``image`` is its path without the suffix, as the annotation gives it.

    ``boxes`` are left, top, right and bottom, or None if the annotation is damaged. They are in pixels of
    a canvas of the width and height ``size`` if that is known, or else shares of the image if ``is_share``.
    ``misfits`` says that it has lines of numbers which are no shape that the format knows.
    """

    image: str
    boxes: list[np.ndarray] | None
    size: np.ndarray | None = None
    is_share: bool = False
    misfits: bool = False


Files = Mapping[str, Member]


def read_voc(files: Files, stems: Collection[str], limits: Limits) -> Iterator[Annotation]:
    """One XML file an image, named after it, with ``.xml`` or without any suffix."""
    for image, member in _named_after(files, stems, r"\.xml|"):
        content = member.read_bytes()
        if b"<annotation" not in content.replace(b"\0", b"") and content.strip():
            continue
        try:
            root = ElementTree.fromstring(content)
            tags = ("xmin", "ymin", "xmax", "ymax")
            corners = [[box.findtext(tag, "") for tag in tags] for box in root.iterfind("object/bndbox")]
            size = _size(root.findtext("size/width"), root.findtext("size/height"))
            yield Annotation(image, [_numbers(box) + _FROM_ONE for box in corners], size)
        except (ElementTree.ParseError, ValueError, LookupError):
            yield Annotation(image, None)


def read_yolo(files: Files, stems: Collection[str], limits: Limits) -> Iterator[Annotation]:
    """One text file an image. A line is a class, then a centre, width and height, or a polygon's corners.

    Keypoints follow the box of a pose. Only ``kpt_shape``, in the data set's YAML file, tells them from a polygon.
    """
    keypoints = _keypoint_numbers(files)
    for image, member in _named_after(files, stems, r"\.txt"):
        try:
            lines = [
                _numbers(line.split()[1:])
                for line in decode(member.read_bytes()).splitlines()
                if line.strip()
            ]
        except ValueError:
            yield Annotation(image, None)
            continue
        boxes = [box for line in lines if (box := _yolo_box(line, keypoints)) is not None]
        misfits = len(boxes) < len(lines) and any(len(line) >= 4 for line in lines)
        yield Annotation(image, boxes if len(boxes) == len(lines) else None, is_share=True, misfits=misfits)


def _keypoint_numbers(files: Files) -> int:
    """How many numbers the keypoints of one pose take, or 0 if the data set has no poses."""
    for name, member in files.items():
        if name.lower().endswith((".yaml", ".yml")):
            with suppress(yaml.YAMLError, ValueError, TypeError, LookupError, RecursionError):
                points, values = yaml.safe_load(decode(member.read_bytes()))["kpt_shape"]
                return int(points) * int(values)
    return 0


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
                    size = _size(image.get("width"), image.get("height"))
                    yield Annotation(without_suffix(path), list(map(_numbers, corners)), size)


def read_coco(files: Files, stems: Collection[str], limits: Limits) -> Iterator[Annotation]:
    """One JSON file for many images. A box is left, top, width and height. Crowds are passed over.

    Of files side by side that list one image, as the official ones do, the first with a box for it counts.
    """
    found: dict[str, Annotation] = {}
    for name in sorted(files, key=lambda name: "instances" not in name):
        if not name.lower().endswith(".json"):
            continue
        text = decode(files[name].read_bytes())
        if '"bbox"' not in text or '"images"' not in text:
            continue
        allow_nesting(text, repr(name), limits)
        try:
            listed = list(_coco_images(json.loads(text), name[: name.rfind("/") + 1]))
        except (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError):
            listed = [Annotation(name, None)]
        counts = Counter(one.image for one in listed)
        yield from (one for one in listed if counts[one.image] > 1)
        found |= {
            one.image: one
            for one in listed
            if counts[one.image] == 1 and not (one.image in found and found[one.image].boxes)
        }
    yield from found.values()


def read_tiny_imagenet(files: Files, stems: Collection[str], limits: Limits) -> Iterator[Annotation]:
    """Lists with one line an image, which ends in its box."""
    for image, fields in tiny_lists(files, "_boxes.txt", "val_annotations.txt"):
        try:
            yield Annotation(without_suffix(image), [_numbers(fields[-4:]).reshape(4) + _PAST_LAST_PIXEL])
        except ValueError:
            yield Annotation(without_suffix(image), None)


FORMATS: dict[str, Callable[[Files, Collection[str], Limits], Iterator[Annotation]]] = {
    "Pascal VOC": read_voc,
    "COCO": read_coco,
    "YOLO": read_yolo,
    "CVAT": read_cvat,
    "Tiny ImageNet": read_tiny_imagenet,
}


def _named_after(files: Files, stems: Collection[str], suffix: str) -> Iterator[tuple[str, Member]]:
    """The files named after an image, such as ``a.xml`` or ``a.jpg.xml`` for ``a.jpg``."""
    pattern = re.compile(f"(?is)(.*?)(?:{suffix})")
    for name, member in files.items():
        fit = not is_image(name) and pattern.fullmatch(name)
        if fit and (image := without_suffix(fit[1])).rpartition("/")[2] in stems:
            yield image, member


def _coco_images(document: dict, folder: str) -> Iterator[Annotation]:
    drawn: dict[str, list] = {}
    for annotation in document["annotations"]:
        if annotation.get("bbox") and not annotation.get("iscrowd"):
            drawn.setdefault(str(annotation["image_id"]), []).append(annotation["bbox"])
    for image in document["images"]:
        name = folder + without_suffix(safe_name(image["file_name"]))
        try:
            boxes = [
                _numbers(box).reshape(2, 2).cumsum(axis=0).ravel() for box in drawn.get(str(image["id"]), [])
            ]
            yield Annotation(name, boxes, _size(image.get("width"), image.get("height")))
        except (ValueError, TypeError):
            yield Annotation(name, None)


def _yolo_box(numbers: np.ndarray, keypoints: int) -> np.ndarray | None:
    """A box may be followed by its keypoints, and by a confidence."""
    if len(numbers) < 4 or abs(numbers).max() > _LARGEST_SHARE:
        return None
    if len(numbers) - 4 in (0, 1, keypoints, keypoints + 1):
        return np.r_[numbers[:2] - numbers[2:4] / 2, numbers[:2] + numbers[2:4] / 2]
    if keypoints or len(numbers) % 2 or numbers.max() > _LARGEST_CORNER:
        return None
    corners = numbers.reshape(-1, 2)
    return np.r_[corners.min(axis=0), corners.max(axis=0)]


def _numbers(values: list) -> np.ndarray:
    """Some annotation tools write a decimal comma where the system's language has one."""
    numbers = np.array([float(str(value).replace(",", ".")) for value in values])
    if not (abs(numbers) < 2**31).all():
        raise ValueError
    return numbers


def _size(width: object, height: object) -> np.ndarray | None:
    size = _numbers([width or 0, height or 0])
    return size if (size >= 1).all() else None
