"""Each image's first box, in the pixels of the image as it is read."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from enoughdata._errors import count, listing
from enoughdata._kinds.images.reading._images import ImageFiles, without_suffix
from enoughdata._kinds.images.reading.boxes._formats import FORMATS
from enoughdata._kinds.images.reading.boxes._matching import match
from enoughdata._reading._folders import Member
from enoughdata._reading._limits import Limits
from enoughdata._reading.formats import Annotation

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
    notes: tuple[str, ...]
    warnings: tuple[str, ...]


def find_boxes(
    images: ImageFiles, files: Mapping[str, Member], limits: Limits, others: Iterable[str] = ()
) -> Boxes:
    """The boxes that ``files`` give to ``images``, in the format that covers most of them.

    ``others`` names images that are not asked about, whose annotations must not go to their namesakes.
    """
    paths = [without_suffix(name) for name in dict.fromkeys([*images.names, *others])]
    stems = {path.rpartition("/")[2] for path in paths}
    candidates: dict[str, list[Annotation | None]] = {}
    warnings: list[str] = []
    unclear: list[str] = []
    for kind, read in FORMATS.items():
        drawn = list(read(files, stems, limits))
        rows = match(paths, [annotation.image for annotation in drawn])[: len(images)]
        candidates[kind] = [None if row is None else drawn[row] for row in rows]
        if kind == "COCO" and (damaged := [entry.image for entry in drawn if entry.image in files]):
            warnings.append(f"Skipped damaged COCO annotations: {listing(damaged)}.")
        if misfits := [entry.image for entry in drawn if entry.misfits]:
            warnings.append(
                f"YOLO lines that are neither a box, a polygon nor a pose were skipped, in {listing(misfits, most=3)}. "
                "Numbers must be shares of the image, and poses need their kpt_shape in data.yaml."
            )
        if not any(candidates[kind]) and any(e.boxes and e.image.rpartition("/")[2] in stems for e in drawn):
            unclear.append(f"The {kind} boxes were not used: it is unclear which image each belongs to.")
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
        notes.append(f"Found {kind} boxes for {boxed:,} of {len(images):,} images.")
        notes += [f"{remark} in {_count(names)}." for remark, names in noted.items() if remark not in _FAULTS]
    else:
        warnings += unclear
    if (
        boxed or _OUTSIDE in noted or (_DAMAGED in noted and kind != "YOLO")
    ):  # other text files may be captions
        warnings += [
            f"No box for {_count(noted[fault])} with {words}: {listing(noted[fault], most=3)}."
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
