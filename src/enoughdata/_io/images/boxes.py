"""Boxes around objects: finding their annotation files, and matching them to the images."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from enoughdata._errors import count, listing
from enoughdata._io.bytes import decode, reading
from enoughdata._io.folders import (
    CVAT_FILE,
    Directory,
    Member,
    cvat_annotations,
    is_bundle,
    is_collection,
    list_files,
    safe_name,
)
from enoughdata._io.formats import coco, voc, yolo
from enoughdata._io.formats.detection import Annotation, Files, canvas, coordinates
from enoughdata._io.images.files import ImageFiles, without_suffix
from enoughdata._io.limits import Limits
from enoughdata._notes import Note


def tiny_lists(files: Mapping[str, Member], *endings: str) -> Iterator[tuple[str, list[str]]]:
    """Each line of Tiny ImageNet's lists, as the name of its image and its other fields."""
    for name, member in files.items():
        if name.endswith(endings):
            folder = name[: name.rfind("/") + 1]
            for image, *fields in _rows(member):
                yield folder + image if folder + image in files else f"{folder}images/{image}", fields


def listed_classes(files: Mapping[str, Member]) -> dict[str, str]:
    """The classes that ``val_annotations.txt`` gives to images."""
    return {image: fields[0] for image, fields in tiny_lists(files, "val_annotations.txt")}


def class_names(ids: list[str], files: Mapping[str, Member]) -> dict[str, str]:
    """Each class's name from ``words.txt``. Classes that have none, or share theirs, keep their ID."""
    lists = (member for name, member in files.items() if name.rpartition("/")[2] == "words.txt")
    words = {row[0]: row[1].split(",")[0] for member in lists for row in _rows(member)}
    names = [words.get(id_, id_) for id_ in ids]
    return {id_: name if names.count(name) == 1 else id_ for id_, name in zip(ids, names, strict=True)}


def _rows(member: Member) -> Iterator[list[str]]:
    lines = decode(member.read_bytes()).splitlines()
    return (line.strip().split("\t") for line in lines if "\t" in line.strip())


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


_Key = tuple[str, frozenset[str]]


def match(images: Sequence[str], annotations: Sequence[str]) -> list[int | None]:
    """For each image's path, the position of the one annotation that can be meant, or None.

    Paths come without suffixes. Only the folders that both sides know count, so ``Images/cat/1`` has
    ``labels/cat/1``. An annotation that lacks some of those folders fits too, if nothing else has its name.
    """
    shared = _folders(images) & _folders(annotations)

    def key(path: str) -> _Key:
        *folders, stem = path.split("/")
        return stem, frozenset(shared.intersection(folders))

    wanted, offered = list(map(key, images)), list(map(key, annotations))
    by_path, by_key = _pairs(images, annotations), _pairs(wanted, offered)
    by_stem = _pairs([stem for stem, _ in wanted], [stem for stem, _ in offered])
    loose = {row: other for row, other in by_stem.items() if offered[other][1] <= wanted[row][1]}
    found = loose | by_key | by_path
    return [found.get(row) for row in range(len(images))]


def _folders(paths: Sequence[str]) -> set[str]:
    return {folder for path in paths for folder in path.split("/")[:-1]}


def _pairs(left: Sequence[object], right: Sequence[object]) -> dict[int, int]:
    """The positions of the items that come exactly once on each side."""
    on_left, on_right = Counter(left), Counter(right)
    positions = {item: position for position, item in enumerate(right) if on_right[item] == 1}
    return {row: positions[item] for row, item in enumerate(left) if on_left[item] == 1 and item in positions}


_ANNOTATIONS = re.compile(r"(?i)annotations?|labels?")
_IMAGES = re.compile(r"(?i)(jpeg)?images?")
_SETTINGS = (".yaml", ".yml")
_SUFFIXES = (".xml", ".txt", ".json", *_SETTINGS)


def files_at(path: Path, limits: Limits) -> dict[str, Member]:
    """The file that the user names, or the files in that folder or archive."""
    if is_collection(path) or is_bundle(path) or not path.exists():
        return list_files(path, limits) | _settings_above(path, limits)
    return {path.name: Member(Directory(path.absolute().parent, limits), path.name)}


def beside_folder(path: Path, files: Mapping[str, Member], limits: Limits) -> dict[str, Member]:
    """A folder's own ``files``, and if it is called ``images``, the annotations next to it."""
    path = path.absolute()
    return {
        **(_in_subfolders(path.parent, limits) if _IMAGES.fullmatch(path.name) else {}),
        **files,
    } | _settings_above(path, limits)


def beside_table(path: Path, files: Mapping[str, Member], limits: Limits) -> dict[str, Member]:
    """A table's folder may be a whole home or drive, so only it and the image ``files``' folders are tried."""
    if cvat_annotations(path):
        return list_files(path, limits)
    folders = {path.absolute().parent: ""}
    for name, (container, key) in files.items():
        if isinstance(container, Directory):
            folders.setdefault((container.path / key).parent, name[: name.rfind("/") + 1])
    found = _in_subfolders(path.absolute().parent, limits)
    for folder, prefix in folders.items():
        with reading(folder):
            entries = [e for e in sorted(folder.iterdir()) if e.suffix.lower() in _SUFFIXES and e.is_file()]
        found |= {prefix + entry.name: Member(Directory(folder, limits), entry.name) for entry in entries}
    return found


def _in_subfolders(folder: Path, limits: Limits) -> dict[str, Member]:
    with reading(folder):
        inner = [e for e in sorted(folder.iterdir()) if _ANNOTATIONS.fullmatch(e.name) and e.is_dir()]
    return {f"{sub.name}/{name}": member for sub in inner for name, member in list_files(sub, limits).items()}


def _settings_above(path: Path, limits: Limits) -> dict[str, Member]:
    """YOLO's YAML file lies above a folder such as ``images``, ``labels/train`` or ``train/images``."""
    path = path.absolute()
    inside = any(_IMAGES.fullmatch(name) or _ANNOTATIONS.fullmatch(name) for name in path.parts[-2:])
    return {
        f"above-{level}-{entry.name}": Member(Directory(folder, limits), entry.name)
        for level, folder in enumerate(path.parents[: 2 if inside else 0])
        for suffix in _SETTINGS
        for entry in sorted(folder.glob(f"*{suffix}"))
        if entry.is_file()
    }


_SLACK = 1  # in pixels: many files in VOC's format count from 0, and so reach one past the edge

# Why an image has no box: as it is noted of the annotation file, and of the image.
_FAULTS = {
    "is missing": "no annotation that is clearly its own",
    "is damaged": "a damaged annotation",
    "has no box": "an annotation without a box",
    "has a box that is empty or outside its photo": "a box that is empty or outside the image",
}
_MISSING, _DAMAGED, _NO_BOX, _OUTSIDE = _FAULTS
_SEVERAL = "Took the first of several boxes"
_CLIPPED = "Clipped a box that reached past the edge"
_SCALED = "Scaled a box that was drawn on a copy of another size"
_TURNED = "Turned a box with its EXIF-rotated photo, as it was drawn on the stored pixels,"
_UPRIGHT = "Took a box as drawn on the upright photo, though that is EXIF-rotated,"


@dataclass(frozen=True, eq=False)
class Boxes:
    """``corners`` has shape (n, 4): left, top, right and bottom, or NaN for the images named in ``faults``."""

    corners: np.ndarray
    faults: dict[str, str]
    notes: tuple[Note, ...]
    warnings: tuple[Note, ...]


def find_boxes(
    images: ImageFiles, files: Mapping[str, Member], limits: Limits, others: Iterable[str] = ()
) -> Boxes:
    """The boxes that ``files`` give to ``images``, in the format that covers most of them.

    ``others`` names images that are not asked about, whose annotations must not go to their namesakes.
    """
    paths = [without_suffix(name) for name in dict.fromkeys([*images.names, *others])]
    stems = {path.rpartition("/")[2] for path in paths}
    candidates: dict[str, list[Annotation | None]] = {}
    warnings: list[Note] = []
    unclear: list[Note] = []
    for kind, read in FORMATS.items():
        drawn = list(read(files, stems, limits))
        rows = match(paths, [annotation.image for annotation in drawn])[: len(images)]
        candidates[kind] = [None if row is None else drawn[row] for row in rows]
        if kind == "COCO" and (damaged := [entry.image for entry in drawn if entry.image in files]):
            warnings.append(
                Note.warning(
                    "damaged_annotation_files", f"Skipped damaged COCO annotations: {listing(damaged)}."
                )
            )
        if misfits := [entry.image for entry in drawn if entry.misfits]:
            warnings.append(
                Note.warning(
                    "unknown_yolo_shapes",
                    f"YOLO lines that are neither a box, a polygon nor a pose were skipped, "
                    f"in {listing(misfits, most=3)}. "
                    "Numbers must be shares of the image, and poses need their kpt_shape in data.yaml.",
                )
            )
        if not any(candidates[kind]) and any(e.boxes and e.image.rpartition("/")[2] in stems for e in drawn):
            unclear.append(
                Note.warning(
                    "boxes_unmatched",
                    f"The {kind} boxes were not used: it is unclear which image each belongs to.",
                )
            )
    kind = max(candidates, key=lambda kind: _coverage(candidates[kind]))
    corners = np.full((len(images), 4), np.nan)
    noted: dict[str, list[str]] = defaultdict(list)
    facts = zip(images.names, candidates[kind], images.sizes, images.orientations, strict=True)
    for row, (name, annotation, size, orientation) in enumerate(facts):
        corners[row], remarks = _place(annotation, size, int(orientation))
        for remark in remarks:
            noted[remark].append(name)
    faults = {name: fault for fault in _FAULTS for name in noted.get(fault, [])}
    notes = []
    if boxed := len(images) - len(faults):
        notes.append(Note.info("boxes_found", f"Found {kind} boxes for {boxed:,} of {len(images):,} images."))
        notes += [
            Note.info("boxes_adjusted", f"{remark} in {_count(names)}.")
            for remark, names in noted.items()
            if remark not in _FAULTS
        ]
    else:
        warnings += unclear
    if (
        boxed or _OUTSIDE in noted or (_DAMAGED in noted and kind != "YOLO")
    ):  # other text files may be captions
        warnings += [
            Note.warning(
                "boxes_missing",
                f"No box for {_count(noted[fault])} with {words}: {listing(noted[fault], most=3)}.",
            )
            for fault, words in _FAULTS.items()
            if fault in noted
        ]
    return Boxes(corners, faults, tuple(notes), tuple(warnings))


def turn(box: np.ndarray, orientation: int) -> np.ndarray:
    """A box in shares of the stored pixels, as shares of the image that the EXIF orientation turns upright."""
    corners = box.reshape(2, 2)[:, ::-1] if orientation >= 5 else box.reshape(2, 2)
    is_mirrored = [orientation in (2, 3, 6, 7), orientation in (3, 4, 7, 8)]
    return np.sort(np.where(is_mirrored, 1 - corners, corners), axis=0).ravel()


def _coverage(annotations: list[Annotation | None]) -> tuple[int, int]:
    found = [annotation for annotation in annotations if annotation]
    return sum(bool(annotation.boxes) for annotation in found), len(found)


def _place(
    drawn: Annotation | None, size: np.ndarray, orientation: int
) -> tuple[np.ndarray | float, list[str]]:
    """The first box on the upright image of this ``size``, and what there is to say of it."""
    if drawn is None or not drawn.boxes:
        return np.nan, [_MISSING if drawn is None else _DAMAGED if drawn.boxes is None else _NO_BOX]
    remarks = [_SEVERAL] if len(drawn.boxes) > 1 else []
    canvas = np.ones(2) if drawn.is_share else size if drawn.size is None else drawn.size
    share = drawn.boxes[0] / np.tile(canvas, 2)
    if (share[2:] <= share[:2]).any():
        return np.nan, [_OUTSIDE]
    # Only a canvas that is wide where the upright photo is tall, or the reverse, shows which way it was seen.
    if orientation >= 5 and (canvas[0] - canvas[1]) * (size[0] - size[1]) < 0:
        share, canvas = turn(share, orientation), canvas[::-1]
        remarks.append(_TURNED)
    elif orientation > 1:
        remarks.append(_UPRIGHT)
    if not drawn.is_share and (canvas != size).any():
        remarks.append(_SCALED)
    box = np.round(share * np.tile(size, 2), 6)
    inside = np.clip(box, 0, np.tile(size, 2))
    if (inside[2:] <= inside[:2]).any():
        return np.nan, [_OUTSIDE]
    if abs(inside - box).max() > _SLACK:
        remarks.append(_CLIPPED)
    return inside, remarks


def _count(names: list[str]) -> str:
    return count(len(names), "image")
