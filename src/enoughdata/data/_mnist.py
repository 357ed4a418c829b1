"""MNIST and its IDX file format."""

import math
import struct
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import numpy as np

from enoughdata._errors import InputError
from enoughdata.data._files import open_unpacked, reading
from enoughdata.data._sources import MNIST, Folder

_TYPES = {0x08: ">u1", 0x09: ">i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}


@dataclass(frozen=True, eq=False)
class Digits:
    """The official splits, each a pair of uint8 images of shape (n, 28, 28) and labels of shape (n,)."""

    train: tuple[np.ndarray, np.ndarray]
    test: tuple[np.ndarray, np.ndarray]


def read_idx(path: str | PathLike[str]) -> np.ndarray:
    """The array in an IDX file, compressed or not."""
    path = Path(path)
    with reading(path), open_unpacked(path) as file:
        content = file.read()
    if len(content) < 4 or content[:2] != b"\0\0" or content[2] not in _TYPES:
        raise InputError(f"{path} is not an IDX file: it starts with {content[:12]!r}. Replace it.")
    dtype, start = np.dtype(_TYPES[content[2]]), 4 + 4 * content[3]
    shape = struct.unpack(f">{content[3]}I", content[4:start].ljust(start - 4, b"\0"))
    if len(content) != (promised := start + math.prod(shape) * dtype.itemsize):
        raise InputError(
            f"{path} is damaged: its header promises {promised:,} bytes, but it has {len(content):,}. "
            "Replace it with a full copy."
        )
    return np.frombuffer(content, dtype, offset=start).astype(dtype.newbyteorder("=")).reshape(shape)


def load_mnist(data: Folder = None) -> Digits:
    """MNIST (LeCun, Cortes and Burges) from ``data/mnist``; without ``data`` it is downloaded once."""
    folder = MNIST.locate(data)
    return Digits(_split(folder, "train"), _split(folder, "t10k"))


def _split(folder: Path, prefix: str) -> tuple[np.ndarray, np.ndarray]:
    paths = _find(folder, f"{prefix}-images-idx3-ubyte"), _find(folder, f"{prefix}-labels-idx1-ubyte")
    images, labels = map(read_idx, paths)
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
