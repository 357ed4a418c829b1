"""MNIST, from its four IDX files."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from enoughdata._reading._arrays import read_idx
from enoughdata._reading._limits import USUAL, Limits
from enoughdata.data._sources import MNIST, Folder


@dataclass(frozen=True, eq=False)
class Digits:
    """The official splits, each a pair of uint8 images of shape (n, 28, 28) and labels of shape (n,)."""

    train: tuple[np.ndarray, np.ndarray]
    test: tuple[np.ndarray, np.ndarray]


def load_mnist(data: Folder = None, *, limits: Limits = USUAL) -> Digits:
    """MNIST (LeCun, Cortes and Burges) from ``data/mnist``; without ``data`` it is downloaded once."""
    folder = MNIST.locate(data)
    return Digits(_split(folder, "train", limits), _split(folder, "t10k", limits))


def _split(folder: Path, prefix: str, limits: Limits) -> tuple[np.ndarray, np.ndarray]:
    paths = _find(folder, f"{prefix}-images-idx3-ubyte"), _find(folder, f"{prefix}-labels-idx1-ubyte")
    images, labels = (read_idx(path, limits=limits) for path in paths)
    if images.ndim != 3 or labels.shape != images.shape[:1]:
        problem = (
            f"{paths[0].name} and {paths[1].name} do not belong together: their shapes are "
            f"{images.shape} and {labels.shape}."
        )
        raise MNIST.missing(problem, folder)
    return images, labels.astype(np.int64)


def _find(folder: Path, stem: str) -> Path:
    # Some unpackers give the name that is stored inside the official files, which has a dot.
    for name in (f"{stem}.gz", stem, stem.replace("-idx", ".idx")):
        if (folder / name).is_file():
            return folder / name
    raise MNIST.missing(f"{stem}.gz is missing.", folder)
