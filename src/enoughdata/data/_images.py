"""Image files, decoded when they are asked for."""

import hashlib
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from io import BytesIO
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from enoughdata._errors import InputError, listing
from enoughdata.data._files import Member, list_files

_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".pgm", ".ppm")


@dataclass(frozen=True, eq=False)
class ImageFiles:
    """A sequence of images, each a uint8 array of shape (H, W, 3). A slice or an index array selects."""

    names: tuple[str, ...]
    _members: tuple[Member, ...]
    _upright: bool = True

    @cached_property
    def cache_key(self) -> tuple[str, bool]:
        """A digest of the files' content, so that stored fits are found without decoding any."""
        digest = hashlib.sha256()
        for member in self._members:
            digest.update(hashlib.sha256(member.read_bytes()).digest())
        return digest.hexdigest(), self._upright

    def __len__(self) -> int:
        return len(self.names)

    def __getitem__(self, index: Any) -> Any:
        if not isinstance(index, int | np.integer):
            rows = np.arange(len(self))[index]
            members = tuple(self._members[row] for row in rows)
            return ImageFiles(tuple(self.names[row] for row in rows), members, self._upright)
        with Image.open(BytesIO(self._members[index].read_bytes())) as image:
            return as_seen(ImageOps.exif_transpose(image) if self._upright else image)

    def __iter__(self) -> Iterator[np.ndarray]:
        return (self[index] for index in range(len(self)))

    def __repr__(self) -> str:
        return f"<{len(self):,} image files>"


def read_images(path: str | PathLike[str]) -> ImageFiles:
    """The images in a folder, a zip archive or a tar archive, at any depth, in the order of their names.

    Each is decoded on demand as a person sees it: upright, in 8-bit RGB, on white where transparent.
    ``.names`` has their paths. Other files are ignored; damaged images are skipped, and named in a warning.
    """
    return images_among(list_files(Path(path)), Path(path))


def images_among(files: Mapping[str, Member], where: Path, *, upright: bool = True) -> ImageFiles:
    """The readable images among ``files``, which came from ``where``."""
    candidates = [name for name in files if name.lower().endswith(_SUFFIXES)]
    damaged = [name for name in candidates if not _decodes(files[name])]
    names = tuple(sorted(set(candidates).difference(damaged)))
    if not names:
        found = f"only damaged images ({listing(damaged)})" if damaged else "no images"
        raise InputError(f"{where} holds {found}. Put JPEG or PNG files there.")
    if damaged:
        warnings.warn(f"Skipped damaged images in {where}: {listing(damaged, most=20)}.", stacklevel=3)
    return ImageFiles(names, tuple(files[name] for name in names), upright)


def as_seen(image: Image.Image) -> np.ndarray:
    """An image of any mode as uint8 RGB."""
    if image.mode.startswith("I"):  # Pillow would clip 16-bit grey instead of scaling it
        image = Image.fromarray(np.round(np.clip(np.asarray(image), 0, 65535) / 257).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return np.asarray(image.convert("RGB"))


def _decodes(member: Member) -> bool:
    try:
        with Image.open(BytesIO(member.read_bytes())) as image:
            image.draft(None, (1, 1))  # a JPEG is still read to its end, but at an eighth of its size
            image.load()
    except InputError:
        raise
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError):
        return False
    return True
