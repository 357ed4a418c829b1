"""Tiny ImageNet's lists: ``words.txt`` names the classes, and the others have a line for each image."""

from collections import Counter
from collections.abc import Collection, Iterator

import numpy as np

from enoughdata._io.bytes import decode
from enoughdata._io.folders import Member
from enoughdata._io.formats.detection import Annotation, Files, coordinates, image_stem
from enoughdata._io.limits import Limits

_VALIDATION_LIST = "val_annotations.txt"
# To edges that count from 0, from the first and the last pixel inside the box.
_PAST_LAST_PIXEL = np.array([0, 0, 1, 1])


def listed_classes(files: Files) -> dict[str, str]:
    """The class of each validation image. Those lie in one folder."""
    return {image: fields[0] for image, fields in _listed_images(files, _VALIDATION_LIST)}


def class_names(ids: list[str], files: Files) -> dict[str, str]:
    """Each class's name from ``words.txt``. Classes that have none, or share theirs, keep their ID."""
    lists = (member for name, member in files.items() if name.rpartition("/")[2] == "words.txt")
    words = {row[0]: row[1].split(",")[0] for member in lists for row in _rows(member)}
    names = {class_id: words.get(class_id, class_id) for class_id in ids}
    uses = Counter(names.values())
    return {class_id: name if uses[name] == 1 else class_id for class_id, name in names.items()}


def read_boxes(files: Files, stems: Collection[str], limits: Limits) -> Iterator[Annotation]:
    """Read the box that ends each image's line."""
    for image, fields in _listed_images(files, "_boxes.txt", _VALIDATION_LIST):
        try:
            yield Annotation(image_stem(image), [coordinates(fields[-4:]).reshape(4) + _PAST_LAST_PIXEL])
        except ValueError:
            yield Annotation(image_stem(image), None)


def _listed_images(files: Files, *endings: str) -> Iterator[tuple[str, list[str]]]:
    """Each line of the lists whose names end so, as the path of its image and its other fields."""
    for name, member in files.items():
        if not name.endswith(endings):
            continue
        folder = name[: name.rfind("/") + 1]
        for image, *fields in _rows(member):
            if folder + image in files:
                yield folder + image, fields
            else:
                yield f"{folder}images/{image}", fields


def _rows(member: Member) -> Iterator[list[str]]:
    lines = decode(member.read_bytes()).splitlines()
    return (line.strip().split("\t") for line in lines if "\t" in line.strip())
