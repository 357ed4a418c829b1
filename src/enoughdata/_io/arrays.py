"""Arrays in IDX and ``.npz`` files. Sizes are checked from the headers, and nothing is unpickled."""

import math
import struct
import zipfile
from os import PathLike
from pathlib import Path
from tokenize import TokenError
from typing import IO

import numpy as np

from enoughdata._errors import InputError
from enoughdata._io.bytes import open_unpacked, reading, unzipping
from enoughdata._io.limits import USUAL, Limits

_IDX_TYPES = {0x08: ">u1", 0x09: ">i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}
_MOST_AXES = 8
_BLOCK = 2**24


def is_idx(start: bytes) -> bool:
    """Whether a file that starts so is an IDX file."""
    return len(start) >= 4 and start[:2] == b"\0\0" and start[2] in _IDX_TYPES and 0 < start[3] <= _MOST_AXES


def read_idx(path: str | PathLike[str], *, limits: Limits = USUAL) -> np.ndarray:
    """The array in an IDX file, compressed or not."""
    with reading(path := Path(path)), open_unpacked(path) as file:
        return idx_from(file, path, limits)


def idx_from(file: IO[bytes], path: Path, limits: Limits) -> np.ndarray:
    """The array in the open, unpacked IDX file that came from ``path``."""
    if not is_idx(start := file.read(4)):
        raise InputError(f"{path} is not an IDX file: it starts with {start + file.read(8)!r}. Replace it.")
    dtype, axes = np.dtype(_IDX_TYPES[start[2]]), file.read(4 * start[3])
    shape = struct.unpack(f">{start[3]}I", axes.ljust(4 * start[3], b"\0"))
    limits.allow_in_memory(math.prod(max(length, 1) for length in shape) * dtype.itemsize, path)
    size = math.prod(shape) * dtype.itemsize
    content = bytearray()
    while len(content) <= size and (block := file.read(_BLOCK)):
        content += block
    if (found := 4 + len(axes) + len(content)) != (promised := 4 + 4 * len(shape) + size):
        raise InputError(
            f"{path} is damaged: its header promises {promised:,} bytes, but it has "
            f"{'more' if found > promised else f'{found:,}'}. Replace it with a full copy."
        )
    return np.frombuffer(content, dtype).astype(dtype.newbyteorder("="), copy=False).reshape(shape)


def read_npz(path: Path, limits: Limits = USUAL) -> dict[str, np.ndarray]:
    """The arrays in an ``.npz`` file by name, but for those of Python objects, which are pickles."""
    with unzipping(path), zipfile.ZipFile(path) as archive:
        entries = [entry for entry in archive.infolist() if entry.filename.endswith(".npy")]
        limits.allow_in_memory(sum(entry.file_size for entry in entries), path)
        arrays = {}
        for entry in entries:
            with archive.open(entry) as file:
                try:
                    array = _read_npy(file, entry.file_size)
                except (ValueError, SyntaxError, TypeError, TokenError) as error:
                    raise zipfile.BadZipFile(f"{entry.filename!r}: {error}") from None
            if array is not None:
                arrays[entry.filename.removesuffix(".npy")] = array
    return arrays


def _read_npy(file: IO[bytes], size: int) -> np.ndarray | None:
    npy = np.lib.format
    read_header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
    shape, _, dtype = read_header(file)
    if dtype.hasobject:
        return None
    if file.tell() + math.prod(shape) * dtype.itemsize != size:
        raise ValueError("its header promises another size")
    file.seek(0)
    return npy.read_array(file, allow_pickle=False)
