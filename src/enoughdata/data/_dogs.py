"""Stanford Dogs: photos, boxes and the official split."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path, PurePosixPath

import numpy as np
from scipy.io import loadmat
from scipy.io.matlab import MatReadError

from enoughdata._errors import listing
from enoughdata._kinds.images.reading._images import ImageFiles, images_among, is_image, without_suffix
from enoughdata._kinds.images.reading.boxes import find_boxes
from enoughdata._reading._folders import Member, list_files
from enoughdata._reading._limits import USUAL, Limits
from enoughdata.data._sources import DOGS, Folder


@dataclass(frozen=True, eq=False)
class Dogs:
    """Photos with their breeds and boxes.

    Attributes
    ----------
    images : sequence of n uint8 arrays of shape (H, W, 3), decoded on demand
    breeds : array of n names
    boxes : array of shape (n, 4): left, top, right and bottom of each photo's first box
    is_test : n booleans from the official lists, or None for a copy without them
    """

    images: ImageFiles
    breeds: np.ndarray
    boxes: np.ndarray
    is_test: np.ndarray | None


def load_dogs(data: Folder = None, *, limits: Limits = USUAL) -> Dogs:
    """Stanford Dogs (Khosla et al.) from ``data/stanford-dogs``; without ``data`` it is downloaded once."""
    folder = DOGS.locate(data)
    files = list_files(folder, limits)
    photos, annotations = _below("Images", files), _below("Annotation", files)
    if not photos:
        raise DOGS.missing("No photos were found under Images/.", folder)
    is_test = _official_split(files, photos, folder)
    if is_test is not None:
        photos = {name: photo for name, photo in photos.items() if name in is_test}
    # The boxes were drawn on the pixels as stored, whatever a camera noted about which way is up.
    images, skipped = images_among(
        {name: photos[name] for name in filter(is_image, photos)}, folder, limits, upright=False
    )
    for sentence in skipped:
        warnings.warn(sentence, stacklevel=2)
    boxes = find_boxes(images, annotations, limits)
    for name, fault in boxes.faults.items():
        raise DOGS.missing(f"Annotation/{without_suffix(name)} {fault}.", folder)
    return Dogs(
        images,
        np.array([name.split("/")[0].split("-", 1)[-1] for name in images.names]),
        boxes.corners,
        None if is_test is None else np.array([is_test[name] for name in images.names]),
    )


def _below(top: str, files: Mapping[str, Member]) -> dict[str, Member]:
    """The files in the subfolders of any folder called ``top``, as ``breed/file``."""
    parts = ((name.split("/"), member) for name, member in files.items())
    return {"/".join(path[-2:]): member for path, member in parts if path[-3:-2] == [top]}


def _official_split(
    files: Mapping[str, Member], photos: Mapping[str, Member], folder: Path
) -> dict[str, bool] | None:
    lists = {PurePosixPath(name).name: member for name, member in files.items() if name.endswith("_list.mat")}
    if not lists:
        return None
    is_test: dict[str, bool] = {}
    for name in ("train_list.mat", "test_list.mat"):
        try:
            listed = loadmat(BytesIO(lists[name].read_bytes()), squeeze_me=True)["file_list"]
        except (KeyError, ValueError, TypeError, IndexError, OSError, MatReadError):
            raise DOGS.missing(f"{name} is missing or damaged.", folder) from None
        is_test |= dict.fromkeys(map(str, np.atleast_1d(listed)), name == "test_list.mat")
    breeds = {name.split("/")[0] for name in photos}
    if absent := [name for name in is_test if name.split("/")[0] in breeds and name not in photos]:
        raise DOGS.missing(f"The lists name photos that are missing: {listing(absent, most=3)}.", folder)
    return is_test
