"""COCO: one JSON file that lists images, and annotations that name their image by its id."""

import json
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any

from enoughdata._errors import InputError
from enoughdata._io.bytes import allow_nesting, create_compressed, decode
from enoughdata._io.folders import safe_name
from enoughdata._io.formats.detection import Annotation, Files, canvas, coordinates, image_stem
from enoughdata._io.limits import Limits

Entry = dict[str, Any]

_encode = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


def read_boxes(files: Files, stems: Collection[str], limits: Limits) -> Iterator[Annotation]:
    """Read the boxes in every COCO file. A box is left, top, width and height. Crowds are passed over.

    Of files side by side that list one image, as the official ones do, the first with a box for it counts.
    """
    found: dict[str, Annotation] = {}
    for name in sorted(files, key=lambda name: "instances" not in name):
        listed = _boxes_in_file(name, files, limits)
        counts = Counter(annotation.image for annotation in listed)
        for annotation in listed:
            if counts[annotation.image] > 1:
                yield annotation
            elif annotation.image not in found or not found[annotation.image].boxes:
                found[annotation.image] = annotation
    yield from found.values()


def _boxes_in_file(name: str, files: Files, limits: Limits) -> list[Annotation]:
    if not name.lower().endswith(".json"):
        return []
    text = decode(files[name].read_bytes())
    if '"bbox"' not in text or '"images"' not in text:
        return []
    allow_nesting(text, repr(name), limits)
    try:
        return list(_boxes_in_document(json.loads(text), name[: name.rfind("/") + 1]))
    except (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError):
        return [Annotation(name, None)]


def _boxes_in_document(document: Entry, folder: str) -> Iterator[Annotation]:
    annotations = _by_image(document)
    for image in document["images"]:
        name = folder + image_stem(safe_name(image["file_name"]))
        drawn = [
            one["bbox"] for one in annotations[str(image["id"])] if one.get("bbox") and not one.get("iscrowd")
        ]
        try:
            boxes = [coordinates(box).reshape(2, 2).cumsum(axis=0).ravel() for box in drawn]
            yield Annotation(name, boxes, canvas(image.get("width"), image.get("height")))
        except (ValueError, TypeError):
            yield Annotation(name, None)


class Coco:
    """A COCO file as a data set. Each image is spelt out once, so that writing a subset only joins bytes.

    Attributes
    ----------
    images, names, classes
        Each image's entry, its file's name, and the classes of its annotations.
    entries, annotations, categories
        As JSON: each image's entry and annotations, and the categories of all.
    orphans
        The number of annotations whose image is not listed.
    """

    def __init__(self, document: Entry, path: Path) -> None:
        self._path = path
        try:
            self._read(document)
        except (LookupError, TypeError, AttributeError) as error:
            raise InputError(
                f"{path.name} is neither a list nor a COCO file, whose 'images' have an 'id' and whose 'annotations' "
                f"have an 'image_id' ({type(error).__name__}: {error}). Export it in one of those forms."
            ) from None

    def _read(self, document: Entry) -> None:
        self.images: list[Entry] = document["images"]
        by_image = _by_image(document)
        ids = [str(image["id"]) for image in self.images]
        if len(set(ids)) < len(ids):
            raise InputError(
                f"Two images of {self._path.name} have the same id, so their boxes are mixed up. Renumber them."
            )
        drawn = [by_image.pop(image_id, []) for image_id in ids]
        self.orphans = sum(map(len, by_image.values()))
        class_names = {
            str(category["id"]): category.get("name") for category in document.get("categories", ())
        }
        self.classes = [[class_names.get(number) or number for number in _category_ids(own)] for own in drawn]
        self.names = [str(image.get("file_name", image["id"])) for image in self.images]
        self.entries = [_encode(image).encode() for image in self.images]
        self.annotations = [_encode(own)[1:-1].encode() for own in drawn]
        self.categories = _encode(document.get("categories")).encode()
        rest = {key: value for key, value in document.items() if key not in ("images", "annotations")}
        self._opening = _encode({**rest, "images": []}).removesuffix("]}").encode()

    def image_folders(self) -> list[Path]:
        """Where exports keep the images: beside the file, or for ``annotations/instances_val.json`` in ``val``."""
        here = self._path.absolute().parent
        split = self._path.name.partition(".")[0].rpartition("_")[2]
        inner = ("", "images", "data", split, f"images/{split}")
        return [folder / name for folder in (here, here.parent) for name in inner]

    def write_subset(self, rows: Sequence[int], path: Path) -> None:
        """Write these images with their annotations, and all else that the file has."""
        images = b",".join(self.entries[row] for row in rows)
        annotations = b",".join(self.annotations[row] for row in rows if self.annotations[row])
        with create_compressed(path, path) as file:
            file.writelines([self._opening, images, b'],"annotations":[', annotations, b"]}\n"])


def _by_image(document: Entry) -> dict[str, list[Entry]]:
    annotations = defaultdict(list)
    for annotation in document["annotations"]:
        annotations[str(annotation["image_id"])].append(annotation)
    return annotations


def _category_ids(annotations: list[Entry]) -> list[str]:
    """The distinct categories. A panoptic annotation lists its objects as segments."""
    objects = [segment for one in annotations for segment in one.get("segments_info", [one])]
    return list(dict.fromkeys(str(one["category_id"]) for one in objects if "category_id" in one))
