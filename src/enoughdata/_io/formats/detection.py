"""Formats of detection data. Each module reads one format's boxes, reads it as a data set, and writes its subsets.

This module has what they share.
"""

import os
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from xml.etree.ElementTree import ParseError

import numpy as np

from enoughdata._io.folders import Member

Files = Mapping[str, Member]

XML_DAMAGE = (ParseError, ValueError, LookupError)  # The last two are for an encoding that is not known.
_IMAGE = re.compile(r"(?i)\.(jpe?g|jfif|jp2|png|bmp|gif|webp|tiff?|p[gpf]m|dng|mpo|hei[cf]|avif)$")


@dataclass(frozen=True, eq=False)
class Annotation:
    """The boxes of one image. ``image`` is its path without the suffix, as the annotation gives it.

    ``boxes`` are left, top, right and bottom, or None if the annotation is damaged. They are in pixels of
    a canvas of the width and height ``size`` if that is known, or else shares of the image if ``is_share``.
    ``misfits`` says that it has lines of numbers which are no shape that the format knows.
    """

    image: str
    boxes: list[np.ndarray] | None
    size: np.ndarray | None = None
    is_share: bool = False
    misfits: bool = False


def has_image_suffix(name: str) -> bool:
    """Whether a trainer would take the file for an image."""
    return _IMAGE.search(name) is not None


def image_stem(name: str) -> str:
    """An image's name without its suffix. Any other name stays as it is."""
    return _IMAGE.sub("", name)


def named_after(files: Files, stems: Collection[str], suffix: str) -> Iterator[tuple[str, Member]]:
    """The files named after an image, such as ``a.xml`` or ``a.jpg.xml`` for ``a.jpg``."""
    pattern = re.compile(f"(?is)(.*?)(?:{suffix})")
    for name, member in files.items():
        found = pattern.fullmatch(name)
        if found and not has_image_suffix(name):
            image = image_stem(found[1])
            if image.rpartition("/")[2] in stems:
                yield image, member


def coordinates(values: Sequence[object]) -> np.ndarray:
    """Read a shape's numbers, or raise ValueError. Some tools write a decimal comma where the language has one."""
    numbers = np.array([float(str(value).replace(",", ".")) for value in values])
    if not (abs(numbers) < 2**31).all():
        raise ValueError
    return numbers


def canvas(width: object, height: object) -> np.ndarray | None:
    """The size that an annotation states, if it states one."""
    size = coordinates([width or 0, height or 0])
    return size if (size >= 1).all() else None


def link_all(links: Mapping[str, Path], place: Path) -> None:
    """Make a folder of symbolic links, by their relative names."""
    for folder in {"", *(name.rpartition("/")[0] for name in links)}:
        (place / folder).mkdir(parents=True, exist_ok=True)
    for name, source in links.items():
        os.symlink(source, f"{place}/{name}")  # noqa: PTH211 (a Path for each of many links would double the time)
