"""Boxes around objects: finding their annotation files, matching them to the images, and placing them."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum
from pathlib import Path

import numpy as np

from enoughdata._errors import count, listing
from enoughdata._io.bytes import reading
from enoughdata._io.folders import Directory, Member, cvat_annotations, is_bundle, is_collection, list_files
from enoughdata._io.formats import coco, cvat, tiny_imagenet, voc, yolo
from enoughdata._io.formats.detection import Annotation, Files
from enoughdata._io.images.files import ImageFiles, without_suffix
from enoughdata._io.images.pixels import swaps_sides
from enoughdata._io.limits import Limits
from enoughdata._notes import Note

FORMATS: dict[str, Callable[[Files, Collection[str], Limits], Iterator[Annotation]]] = {
    "Pascal VOC": voc.read_boxes,
    "COCO": coco.read_boxes,
    "YOLO": yolo.read_boxes,
    "CVAT": cvat.read_boxes,
    "Tiny ImageNet": tiny_imagenet.read_boxes,
}

_ANNOTATIONS_FOLDER = re.compile(r"(?i)annotations?|labels?")
_IMAGES_FOLDER = re.compile(r"(?i)(jpeg)?images?")
_ANNOTATION_SUFFIXES = (".xml", ".txt", ".json", *yolo.SETTINGS_SUFFIXES)
_SLACK = 1  # In pixels: many files in VOC's format count from 0, and so reach one past the edge.


class _Fault(Enum):
    """Why an image has no box: as it is said of the annotation file, and of the image."""

    MISSING = ("is missing", "no annotation that is clearly its own")
    DAMAGED = ("is damaged", "a damaged annotation")
    WITHOUT_BOX = ("has no box", "an annotation without a box")
    OUTSIDE = ("has a box that is empty or outside its photo", "a box that is empty or outside the image")

    def __init__(self, of_annotation: str, of_image: str) -> None:
        self.of_annotation = of_annotation
        self.of_image = of_image


class _Change(Enum):
    """What was done to fit a box to its image."""

    FIRST_TAKEN = "Took the first of several boxes"
    CLIPPED = "Clipped a box that reached past the edge"
    SCALED = "Scaled a box that was drawn on a copy of another size"
    TURNED = "Turned a box with its EXIF-rotated photo, as it was drawn on the stored pixels,"
    NOT_TURNED = "Took a box as drawn on the upright photo, though that is EXIF-rotated,"


@dataclass(frozen=True, eq=False)
class Boxes:
    """``corners`` has shape (n, 4): left, top, right and bottom, or NaN for the images named in ``faults``."""

    corners: np.ndarray
    faults: dict[str, str]
    notes: tuple[Note, ...]
    warnings: tuple[Note, ...]


def find_boxes(images: ImageFiles, files: Files, limits: Limits, others: Iterable[str] = ()) -> Boxes:
    """The boxes that ``files`` give to ``images``, in the format that covers most of them.

    ``others`` names images that are not asked about, whose annotations must not go to their namesakes.
    """
    paths = [without_suffix(name) for name in dict.fromkeys([*images.names, *others])]
    stems = {_stem(path) for path in paths}
    by_format: dict[str, list[Annotation | None]] = {}
    warnings: list[Note] = []
    unmatched: list[Note] = []
    for format_name, read in FORMATS.items():
        drawn = list(read(files, stems, limits))
        rows = match(paths, [annotation.image for annotation in drawn])[: len(images)]
        by_format[format_name] = [None if row is None else drawn[row] for row in rows]
        warnings += _skipped_annotations(format_name, drawn, files)
        if not any(by_format[format_name]) and any(one.boxes and _stem(one.image) in stems for one in drawn):
            text = f"The {format_name} boxes were not used: it is unclear which image each belongs to."
            unmatched.append(Note.warning("boxes_unmatched", text))
    format_name = max(by_format, key=lambda name: _coverage(by_format[name]))

    corners, faults, changes = _place_all(by_format[format_name], images)
    notes = []
    boxed = len(images) - sum(map(len, faults.values()))
    if boxed:
        notes.append(
            Note.info("boxes_found", f"Found {format_name} boxes for {boxed:,} of {len(images):,} images.")
        )
        for change, names in changes.items():
            notes.append(
                Note.info(f"box_{change.name.lower()}", f"{change.value} in {count(len(names), 'image')}.")
            )
    else:
        warnings += unmatched
    # Text files that are no YOLO annotations may be captions.
    if boxed or _Fault.OUTSIDE in faults or (_Fault.DAMAGED in faults and format_name != "YOLO"):
        for fault, names in faults.items():
            text = f"No box for {count(len(names), 'image')} with {fault.of_image}: {listing(names, most=3)}."
            warnings.append(Note.warning(f"annotation_{fault.name.lower()}", text))
    reasons = {name: fault.of_annotation for fault, names in faults.items() for name in names}
    return Boxes(corners, reasons, tuple(notes), tuple(warnings))


def _stem(path: str) -> str:
    return path.rpartition("/")[2]


def _coverage(annotations: list[Annotation | None]) -> tuple[int, int]:
    """How many images have a box, and how many have an annotation."""
    found = [annotation for annotation in annotations if annotation]
    return sum(bool(annotation.boxes) for annotation in found), len(found)


def _skipped_annotations(format_name: str, drawn: list[Annotation], files: Files) -> Iterator[Note]:
    damaged_files = [annotation.image for annotation in drawn if annotation.image in files]
    if format_name == "COCO" and damaged_files:
        yield Note.warning(
            "damaged_coco_files", f"Skipped damaged COCO annotations: {listing(damaged_files)}."
        )
    if misfits := [annotation.image for annotation in drawn if annotation.misfits]:
        yield Note.warning(
            "unknown_yolo_shapes",
            f"YOLO lines that are neither a box, a polygon nor a pose were skipped, in {listing(misfits, most=3)}. "
            "Numbers must be shares of the image, and poses need their kpt_shape in data.yaml.",
        )


# Where annotation files are looked for


def files_at(path: Path, limits: Limits) -> dict[str, Member]:
    """The file that the user names, or the files in that folder or archive."""
    if is_collection(path) or is_bundle(path) or not path.exists():
        return list_files(path, limits) | _settings_above(path, limits)
    return {path.name: Member(Directory(path.absolute().parent, limits), path.name)}


def beside_folder(path: Path, files: Files, limits: Limits) -> dict[str, Member]:
    """A folder's own ``files``, and if it is called ``images``, the annotations next to it."""
    path = path.absolute()
    found = {}
    if _IMAGES_FOLDER.fullmatch(path.name):
        found = _in_annotation_folders(path.parent, limits)
    return found | dict(files) | _settings_above(path, limits)


def beside_table(path: Path, files: Files, limits: Limits) -> dict[str, Member]:
    """The annotations in a table's folder and in those of its image ``files``.

    Not all below them is searched, because a table's folder may be a whole home or drive.
    """
    if cvat_annotations(path):
        return list_files(path, limits)
    prefixes = {path.absolute().parent: ""}
    for name, (container, key) in files.items():
        if isinstance(container, Directory):
            prefixes.setdefault((container.path / key).parent, name[: name.rfind("/") + 1])
    found = _in_annotation_folders(path.absolute().parent, limits)
    for folder, prefix in prefixes.items():
        with reading(folder):
            for file in sorted(folder.iterdir()):
                if file.suffix.lower() in _ANNOTATION_SUFFIXES and file.is_file():
                    found[prefix + file.name] = Member(Directory(folder, limits), file.name)
    return found


def _in_annotation_folders(folder: Path, limits: Limits) -> dict[str, Member]:
    found: dict[str, Member] = {}
    with reading(folder):
        for inner in sorted(folder.iterdir()):
            if _ANNOTATIONS_FOLDER.fullmatch(inner.name) and inner.is_dir():
                found |= {
                    f"{inner.name}/{name}": member for name, member in list_files(inner, limits).items()
                }
    return found


def _settings_above(path: Path, limits: Limits) -> dict[str, Member]:
    """YOLO's YAML files, which lie above a folder such as ``images``, ``labels/train`` or ``train/images``."""
    path = path.absolute()
    if not any(
        _IMAGES_FOLDER.fullmatch(name) or _ANNOTATIONS_FOLDER.fullmatch(name) for name in path.parts[-2:]
    ):
        return {}
    return {
        f"above-{level}-{file.name}": Member(Directory(folder, limits), file.name)
        for level, folder in enumerate(path.parents[:2])
        for suffix in yolo.SETTINGS_SUFFIXES
        for file in sorted(folder.glob(f"*{suffix}"))
        if file.is_file()
    }


# Which annotation belongs to which image


def match(images: Sequence[str], annotations: Sequence[str]) -> list[int | None]:
    """For each image's path, the position of the one annotation that can be meant, or None.

    Paths come without suffixes. Only the folders that both sides know count, so ``Images/cat/1`` has
    ``labels/cat/1``. An annotation that lacks some of those folders fits too, if nothing else has its name.
    """
    shared = _folders(images) & _folders(annotations)

    def key(path: str) -> tuple[str, frozenset[str]]:
        *folders, stem = path.split("/")
        return stem, frozenset(shared.intersection(folders))

    wanted = list(map(key, images))
    offered = list(map(key, annotations))
    by_stem = _unique_pairs(list(map(_stem, images)), list(map(_stem, annotations)))
    found = {row: other for row, other in by_stem.items() if offered[other][1] <= wanted[row][1]}
    found |= _unique_pairs(wanted, offered)
    found |= _unique_pairs(images, annotations)
    return [found.get(row) for row in range(len(images))]


def _folders(paths: Sequence[str]) -> set[str]:
    return {folder for path in paths for folder in path.split("/")[:-1]}


def _unique_pairs(left: Sequence[object], right: Sequence[object]) -> dict[int, int]:
    """The positions of the items that come exactly once on each side."""
    on_left = Counter(left)
    on_right = Counter(right)
    positions = {item: position for position, item in enumerate(right) if on_right[item] == 1}
    return {row: positions[item] for row, item in enumerate(left) if on_left[item] == 1 and item in positions}


# Where a box lies on its image


def _place_all(
    annotations: list[Annotation | None], images: ImageFiles
) -> tuple[np.ndarray, dict[_Fault, list[str]], dict[_Change, list[str]]]:
    """Each image's corners, and the names of the images with each fault and each change."""
    corners = np.full((len(images), 4), np.nan)
    faults: dict[_Fault, list[str]] = defaultdict(list)
    changes: dict[_Change, list[str]] = defaultdict(list)
    facts = zip(images.names, annotations, images.sizes, images.orientations, strict=True)
    for row, (name, annotation, size, orientation) in enumerate(facts):
        placed = _place(annotation, size, int(orientation))
        if isinstance(placed, _Fault):
            faults[placed].append(name)
            continue
        corners[row], own_changes = placed
        for change in own_changes:
            changes[change].append(name)
    return corners, {fault: faults[fault] for fault in _Fault if fault in faults}, changes


def _place(
    drawn: Annotation | None, size: np.ndarray, orientation: int
) -> tuple[np.ndarray, list[_Change]] | _Fault:
    """The first box, in pixels of the upright image of this ``size``, and how it was changed; or why there is none."""
    if drawn is None:
        return _Fault.MISSING
    if drawn.boxes is None:
        return _Fault.DAMAGED
    if not drawn.boxes:
        return _Fault.WITHOUT_BOX
    changes = []
    if len(drawn.boxes) > 1:
        changes.append(_Change.FIRST_TAKEN)

    canvas = size
    if drawn.is_share:
        canvas = np.ones(2)
    elif drawn.size is not None:
        canvas = drawn.size
    share = drawn.boxes[0] / np.tile(canvas, 2)
    if _is_empty(share):
        return _Fault.OUTSIDE
    # Only a canvas that is wide where the upright photo is tall, or the reverse, shows which way it was seen.
    if swaps_sides(orientation) and (canvas[0] - canvas[1]) * (size[0] - size[1]) < 0:
        share = turn(share, orientation)
        canvas = canvas[::-1]
        changes.append(_Change.TURNED)
    elif orientation > 1:
        changes.append(_Change.NOT_TURNED)
    if not drawn.is_share and (canvas != size).any():
        changes.append(_Change.SCALED)

    box = np.round(share * np.tile(size, 2), 6)
    inside = np.clip(box, 0, np.tile(size, 2))
    if _is_empty(inside):
        return _Fault.OUTSIDE
    if abs(inside - box).max() > _SLACK:
        changes.append(_Change.CLIPPED)
    return inside, changes


def _is_empty(box: np.ndarray) -> bool:
    return bool((box[2:] <= box[:2]).any())


def turn(box: np.ndarray, orientation: int) -> np.ndarray:
    """A box in shares of the stored pixels, as shares of the image that the EXIF orientation turns upright."""
    corners = box.reshape(2, 2)
    if swaps_sides(orientation):
        corners = corners[:, ::-1]
    is_mirrored = [orientation in (2, 3, 6, 7), orientation in (3, 4, 7, 8)]
    return np.sort(np.where(is_mirrored, 1 - corners, corners), axis=0).ravel()
