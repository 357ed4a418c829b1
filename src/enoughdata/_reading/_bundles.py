"""Folders and archives that hold one table, and not one file an example."""

import os
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path

from enoughdata._reading._archives import Zip
from enoughdata._reading._cache import stamp
from enoughdata._reading._limits import USUAL
from enoughdata._reading._streams import unzipping

CVAT_FILE = "annotations.xml"
_PARQUET = (".parquet", ".pq")
_BESIDE_SHARDS = re.compile(r"(?i)_.*|licen[cs]e|.*\.(md|json|ya?ml|crc)")
_CVAT_IMAGE = re.compile(rb'<image\b[^>]*\bname="([^"]*?)[^"/]*"')


def is_bundle(path: Path) -> bool:
    """Whether a folder or a zip archive is to be read as one table."""
    return bool(parquet_shards(path) or cvat_annotations(path) or doccano_parts(path))


def parquet_shards(path: Path) -> list[Path]:
    """The Parquet files below a folder, if it holds no other data."""
    shards = []
    for file in _files(path):
        if file.suffix.lower() in _PARQUET:
            shards.append(file)
        elif not _BESIDE_SHARDS.fullmatch(file.name):
            return []
    return sorted(shards)


def _files(path: Path) -> Iterator[Path]:
    for folder, folders, names in os.walk(path):
        folders[:] = [name for name in folders if not name.startswith(".")]
        yield from (Path(folder, name) for name in names if not name.startswith("."))


def cvat_annotations(path: Path) -> bytes | None:
    """The XML of an export of CVAT, unless it has no tags and the images' folders may be their classes."""
    content = b""
    if (file := path / CVAT_FILE).is_file():
        content = file.read_bytes()
    elif CVAT_FILE in _zipped(path):
        archive = Zip(path.absolute(), stamp(path), USUAL)
        USUAL.allow_in_memory(max(size for _, key, size in archive.entries() if key == CVAT_FILE), path)
        content = archive.read(CVAT_FILE)
    folders = set(_CVAT_IMAGE.findall(content))
    return content if b"<annotations" in content and (len(folders) <= 1 or b"<tag " in content) else None


def doccano_parts(path: Path) -> list[str]:
    """The files in doccano's archive: one for each annotator, and one of the examples that nobody has labelled."""
    names = _zipped(path)
    fits = "unknown.jsonl" in names and all(name.endswith(".jsonl") for name in names)
    return sorted(names, key=lambda name: name == "unknown.jsonl") if fits else []


def _zipped(path: Path) -> list[str]:
    if path.suffix.lower() != ".zip" or not path.is_file():
        return []
    with unzipping(path), zipfile.ZipFile(path) as archive:
        return archive.namelist()
