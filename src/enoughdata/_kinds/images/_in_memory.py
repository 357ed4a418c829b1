"""Recognising images among what Python code gives, and making them a sequence that can be audited."""

from dataclasses import dataclass
from os import PathLike, fspath
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from enoughdata._arrays import on_host
from enoughdata._kinds.images.reading._images import ImageFiles, images_among, is_image
from enoughdata._kinds.images.reading._pixels import Range, as_pixels
from enoughdata._pixels import unit_pixels
from enoughdata._reading._folders import Directory, Member
from enoughdata._reading._limits import USUAL
from enoughdata._rows import is_lazy


def are_images(X: Any) -> bool:
    """Whether ``X`` is an array of images, or a sequence of images or of their files' paths."""
    if len(getattr(X, "shape", ())) > 1:
        return len(X.shape) > 2
    if isinstance(X, str | dict) or not (hasattr(X, "__getitem__") and hasattr(X, "__len__") and len(X)):
        return False
    first = X.iloc[0] if isinstance(X, pd.Series) else _input(X, 0)
    if isinstance(first, str | PathLike):
        return is_image(fspath(first)) and (Path(first).is_file() or " " not in fspath(first))
    return isinstance(first, Image.Image) or len(getattr(first, "shape", ())) > 1


def as_images(
    X: Any, name: str, notes: list[str], like: Range | None
) -> tuple[Any, np.ndarray, Range | None]:
    """The images; for each row of ``X`` its place among them, or -1 for a damaged file; and an array's range."""
    if isinstance(X, ImageFiles):
        return X, np.arange(len(X)), None
    if len(getattr(X, "shape", ())) > 1:
        pixels, scale = as_pixels(np.asarray(on_host(X)), Path(name), USUAL, notes, like)
        return pixels, np.arange(len(X)), scale
    X = X if is_lazy(X) else list(X)
    if not isinstance(X[0], str | PathLike):
        return _Pictures(X), np.arange(len(X)), None
    here, paths = Directory(Path.cwd(), USUAL), [str(path) for path in X]
    images, skipped = images_among({path: Member(here, path) for path in paths}, Path(name), USUAL)
    notes += skipped
    return images, pd.Index(images.names).get_indexer(pd.Index(paths)), None


def _input(X: Any, row: int) -> Any:
    """A PyTorch data set gives each image with its label."""
    item = X[row]
    return item[0] if is_lazy(X) and isinstance(item, tuple) else item


@dataclass(frozen=True, eq=False)
class _Pictures:
    """Arrays, tensors or PIL images of any sizes, as arrays with their channels last."""

    source: Any

    def __len__(self) -> int:
        return len(self.source)

    def __getitem__(self, row: int) -> np.ndarray:
        image = on_host(_input(self.source, row))
        shape: Any = getattr(image, "shape", ())
        channels_first = len(shape) == 3 and shape[0] <= 4 < shape[2]
        return unit_pixels(np.moveaxis(np.asarray(image), 0, 2) if channels_first else image)
