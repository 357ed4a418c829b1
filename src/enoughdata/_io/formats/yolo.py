"""YOLO, as Ultralytics reads it: a YAML file that names the splits, and a text file or a mask for each image."""

import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from enoughdata._errors import InputError
from enoughdata._io.bytes import decode
from enoughdata._io.class_folders import split_named
from enoughdata._io.folders import list_loose, safe_name
from enoughdata._io.formats.detection import (
    Annotation,
    Files,
    coordinates,
    has_image_suffix,
    link_all,
    named_after,
)
from enoughdata._io.limits import Limits

SETTINGS_SUFFIXES = (".yaml", ".yml")
_LARGEST_CORNER = 1.5  # A polygon's may overshoot a little. A 2 is a keypoint's mark for "visible".
_LARGEST_SHARE = 2  # YOLO's numbers are shares of the image; larger ones are pixels, of some other format


def read_boxes(files: Files, stems: Collection[str], limits: Limits) -> Iterator[Annotation]:
    """Read each image's boxes. A line is a class, then a centre, width and height, or a polygon's corners.

    Keypoints follow the box of a pose. Only ``kpt_shape``, in the data set's YAML file, tells them from a polygon.
    """
    keypoints = _keypoint_numbers(files)
    for image, member in named_after(files, stems, r"\.txt"):
        try:
            lines = [coordinates(words[1:]) for words in _objects(member.read_bytes())]
        except ValueError:
            yield Annotation(image, None)
            continue
        shapes = (_box(line, keypoints) for line in lines)
        boxes = [box for box in shapes if box is not None]
        if len(boxes) == len(lines):
            yield Annotation(image, boxes, is_share=True)
        else:
            yield Annotation(image, None, is_share=True, misfits=any(len(line) >= 4 for line in lines))


def _keypoint_numbers(files: Files) -> int:
    """How many numbers the keypoints of one pose take, or 0 if the data set has no poses."""
    for name, member in files.items():
        if name.lower().endswith(SETTINGS_SUFFIXES):
            with suppress(yaml.YAMLError, ValueError, TypeError, LookupError, RecursionError):
                points, values = _settings(member.read_bytes())["kpt_shape"]
                return int(points) * int(values)
    return 0


def _box(numbers: np.ndarray, keypoints: int) -> np.ndarray | None:
    """The corners of one line's box, or None. Keypoints and a confidence may follow the box."""
    if len(numbers) < 4 or abs(numbers).max() > _LARGEST_SHARE:
        return None
    if len(numbers) - 4 in (0, 1, keypoints, keypoints + 1):
        return np.r_[numbers[:2] - numbers[2:4] / 2, numbers[:2] + numbers[2:4] / 2]
    if keypoints or len(numbers) % 2 or numbers.max() > _LARGEST_CORNER:
        return None
    corners = numbers.reshape(-1, 2)
    return np.r_[corners.min(axis=0), corners.max(axis=0)]


def find_settings(folder: Path) -> Path | None:
    """The folder's ``data.yaml``, or its only YAML file that names classes and training images."""
    if (folder / "data.yaml").is_file():
        return folder / "data.yaml"
    found = []
    for file in (file for suffix in SETTINGS_SUFFIXES for file in folder.glob(f"*{suffix}")):
        with suppress(yaml.YAMLError, RecursionError, OSError):
            document = _settings(file.read_bytes())
            if "train" in _split_keys(document).values() and document.keys() & {"names", "nc"}:
                found.append(file)
    return found[0] if len(found) == 1 else None


def _split_keys(document: Mapping[Any, Any]) -> dict[str, str]:
    """The split that each key names. CVAT writes a subset's name as it was typed, such as ``Validation``."""
    splits = {}
    for key, value in document.items():
        split = "validation" if key == "minival" else split_named(str(key))
        if split and value and isinstance(value, str | list) and str(key).isalpha():
            splits[key] = split
    return splits


class Yolo:
    """A YOLO data set.

    Attributes
    ----------
    images, annotations
        Each image's path, and its label file, mask or depth map by the folder in which that is looked for.
    splits
        The rows of ``train``, ``validation`` and ``test``.
    settings
        All that the YAML file says beside its paths.
    """

    def __init__(self, path: Path, limits: Limits) -> None:
        self._path = path
        self._limits = limits
        try:
            document = _settings(path.read_bytes())
        except (yaml.YAMLError, RecursionError) as error:
            raise InputError(
                f"{path.name} is not valid YAML: {' '.join(str(error).split())}. Mend it."
            ) from None
        self._keys = _split_keys(document)
        if not self._keys:
            raise InputError(f"{path.name} has no 'train', so it is not a YOLO data.yaml. Give one that has.")
        here = path.absolute().parent
        base = str(document.get("path") or "").replace("\\", "/")
        self._roots = [here / base, Path(base).absolute(), here]
        dropped = ("path", "download", "train", "val", "test", *self._keys)
        self.settings = {key: value for key, value in document.items() if key not in dropped}
        self._is_listed = False
        self._read_splits(document)
        self.annotations = list(map(self._annotations_of, self.images))
        if self.images and not any(self.annotations):
            raise InputError(
                f"No image of {path.name} has labels. Those of {self.images[0]} would be in "
                f"{_beside(self.images[0], 'labels', '.txt')}. Put them there."
            )

    def _read_splits(self, document: Mapping[str, Any]) -> None:
        rows: dict[Path, int] = {}
        self.splits: dict[str, list[int]] = {"train": [], "validation": [], "test": []}
        for key, split in sorted(self._keys.items(), key=lambda pair: list(self.splits).index(pair[1])):
            entries = document[key] if isinstance(document[key], list) else [document[key]]
            for entry in map(str, entries):
                place = self._find(entry, self._roots)
                # Exports name a test folder whether or not they have one.
                if place is None and split == "test":
                    continue
                if place is None:
                    raise InputError(
                        f"The {key!r} of {self._path.name} is {self._roots[0] / entry}, which does not exist. "
                        "Mend its 'path'."
                    )
                self._is_listed |= split == "train" and place.is_file()
                self.splits[split] += [rows.setdefault(image, len(rows)) for image in self._images_at(place)]
        self.images = list(rows)

    def _find(self, entry: str, folders: Sequence[Path]) -> Path | None:
        """Find a path in one of the folders. Roboflow starts it with a stray ``../``, and CVAT with ``data/``."""
        entry = entry.replace("\\", "/")
        for name in (entry, entry.removeprefix("../"), entry.removeprefix("data/")):
            for folder in folders:
                # Links are not resolved, since labels lie beside the link rather than beside its target.
                place = os.path.normpath(folder / name)
                if os.path.exists(place):  # noqa: PTH110 (it takes any text)
                    return Path(place)
        return None

    def _images_at(self, place: Path) -> list[Path]:
        if place.is_dir():
            return [place / name for name in list_loose(place, self._limits) if has_image_suffix(name)]
        images = []
        for line in filter(has_image_suffix, map(str.strip, decode(place.read_bytes()).splitlines())):
            image = self._find(line, [place.parent, *self._roots, Path.cwd()])
            if image is None:
                raise InputError(f"{place.name} lists {line}, which does not exist. Mend the list.")
            images.append(image)
        return images

    def _annotations_of(self, image: Path) -> dict[str, Path]:
        masks = safe_name(str(self.settings.get("masks_dir") or "masks"))
        kinds = [("labels", ".txt"), (masks, ".png"), ("depth", ".npy"), ("depth", ".png")]
        for path in (image, image.parent.resolve() / image.name):
            files = [(folder, _beside(path, folder, suffix)) for folder, suffix in kinds]
            found = {folder: file for folder, file in files if file != path and file.is_file()}
            if found:
                return found
        return {}

    def classes(self, row: int) -> list[str]:
        """The classes of an image's objects."""
        if "labels" not in self.annotations[row]:
            return []
        names = self.settings.get("names") or {}
        by_number = names if isinstance(names, dict) else dict(enumerate(names))
        numbers = [words[0] for words in _objects(self.annotations[row]["labels"].read_bytes())]
        return [
            str(by_number.get(int(number), number)) if number.isdecimal() else number for number in numbers
        ]

    def write_images(self, rows: Sequence[int], place: Path) -> str:
        """Link these images and their annotations, and return the folder or the list for a YAML file to name."""
        # Images from several folders may share a name.
        is_unique = len({self.images[row].stem for row in rows}) == len(rows)
        links = {}
        listed = []
        for row in rows:
            subfolder = "" if is_unique else f"{row}/"
            for folder, file in {"images": self.images[row], **self.annotations[row]}.items():
                links[f"{folder}/{subfolder}{file.name}"] = file
            listed.append(f"{place}/images/{subfolder}{self.images[row].name}\n")
        link_all(links, place)
        if not self._is_listed:
            return str(place / "images")
        (place / "images.txt").write_text("".join(listed), "utf-8")
        return str(place / "images.txt")

    def write_settings(self, splits: Mapping[str, str], place: Path) -> Path:
        """Write a ``data.yaml`` with Ultralytics' names for the splits, and with the original's."""
        keys = {"train": "train", "val": "validation", "test": "test"} | self._keys
        content = {"path": str(place), **{key: splits[split] for key, split in keys.items()}, **self.settings}
        (place / "data.yaml").write_text(yaml.safe_dump(content, sort_keys=False), "utf-8")
        return place / "data.yaml"


def splits_in(settings: Path) -> dict[str, str]:
    """The folder or list of each split, in a file that `Yolo.write_settings` wrote."""
    document = _settings(settings.read_bytes())
    return {split: document[key] for key, split in _split_keys(document).items()}


def _settings(content: bytes) -> dict[Any, Any]:
    document = yaml.safe_load(decode(content))
    return document if isinstance(document, dict) else {}


def _objects(content: bytes) -> list[list[str]]:
    """The words of each line: a class, and then numbers."""
    return [line.split() for line in decode(content).splitlines() if line.strip()]


def _beside(image: Path, folder: str, suffix: str) -> Path:
    """Where an image's annotation belongs: the last ``images`` in its path becomes ``folder``."""
    return Path(f"/{folder}/".join(image.as_posix().rsplit("/images/", 1))).with_suffix(suffix)
