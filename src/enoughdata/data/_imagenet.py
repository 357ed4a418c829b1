"""ImageNet and Tiny ImageNet."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from enoughdata._kinds.images.reading._images import ImageFiles, images_among, is_image
from enoughdata._kinds.images.reading._tiny_imagenet import class_names, listed_classes
from enoughdata._reading._class_folders import sort_into_classes
from enoughdata._reading._folders import list_files
from enoughdata._reading._limits import USUAL, Limits
from enoughdata.data._sources import IMAGENET, Folder, cache_folder

_STAND_IN = "tiny-imagenet-dogs"


@dataclass(frozen=True, eq=False)
class ImageNet:
    """Two splits, each a pair of images, decoded on demand, and labels that index ``classes``.

    ``test`` is the validation set. The first of the ``notes`` says which data set this is.
    """

    train: tuple[ImageFiles, np.ndarray]
    test: tuple[ImageFiles, np.ndarray]
    classes: tuple[str, ...]
    is_stand_in: bool
    notes: tuple[str, ...]


def load_imagenet(data: Folder = None, *, limits: Limits = USUAL) -> ImageNet:
    """ImageNet (Deng et al.) from ``data/imagenet``, or else the stand-in ``data/tiny-imagenet-dogs``.

    The folder, or an archive in it, has ``train/<class>/``, and ``val/<class>/`` or Tiny ImageNet's
    ``val/val_annotations.txt``. Nothing is downloaded. To read another folder, use ``read_labelled_images``.
    """
    root = cache_folder() if data is None else Path(data).expanduser()
    is_stand_in = not (root / IMAGENET.folder).is_dir() and (root / _STAND_IN).is_dir()
    folder = root / _STAND_IN if is_stand_in else IMAGENET.locate(data)
    files = list_files(folder, limits)
    if not (names := list(filter(is_image, files))):
        raise IMAGENET.missing("No images were found.", folder)
    found = sort_into_classes(names, folder, listed=listed_classes(files))
    if found.is_test is None:
        raise IMAGENET.missing("No labelled validation images were found.", folder)
    images, skipped = images_among({name: files[name] for name in found.names}, folder, limits)
    readable = np.isin(found.names, images.names)
    ids, labels = np.unique(found.labels[readable], return_inverse=True)
    is_test = found.is_test[readable]
    train, test = ((images[rows], labels[rows]) for rows in (~is_test, is_test))
    what = (
        "This is not ImageNet but a stand-in, the dogs of Tiny ImageNet"
        if is_stand_in
        else "The ImageNet folder"
    )
    note = f"{what}: {len(ids):,} classes, with {len(train[1]):,} training and {len(test[1]):,} test images."
    classes = tuple(class_names(ids.tolist(), files).values())
    return ImageNet(train, test, classes, is_stand_in, (note, *found.warnings, *skipped))
