"""A Pascal VOC folder. A subset is one too, with links to its images and annotations."""

from collections.abc import Hashable
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from enoughdata._errors import InputError, count
from enoughdata._measuring.items._folder import digest_members
from enoughdata._measuring.items._items import ItemOptions, Items, groups_by_name, link_all
from enoughdata._reading._encodings import decode
from enoughdata._reading._folders import list_loose

_LABELLED = ("Annotations/", "SegmentationClass/")
_LISTS = ("train", "val", "trainval", "test")


def is_voc(path: Path) -> bool:
    """Whether the folder has VOC's layout."""
    return (path / "JPEGImages").is_dir() and any((path / folder).is_dir() for folder in _LABELLED)


def read_voc(path: Path, options: ItemOptions) -> Items:
    """An item is an image with its annotation and masks. The list ``test.txt``, or else ``val.txt``, is held out."""
    root = path.resolve()
    files = [name for name in list_loose(root, options.reading) if "/" in name]
    tasks = sorted(
        {name.rpartition("/")[0] for name in files if name.startswith("ImageSets/")} or {"ImageSets/Main"}
    )
    parts: dict[str, list[str]] = {}
    for name in files:
        if not name.startswith("ImageSets/"):
            parts.setdefault(name.partition("/")[2].rpartition(".")[0], []).append(name)
    pictured = {stem: own for stem, own in parts.items() if any(n.startswith("JPEGImages/") for n in own)}
    parts = {stem: own for stem, own in pictured.items() if any(n.startswith(_LABELLED) for n in own)}
    stems, members = list(parts), list(parts.values())
    shared = [file for file in root.iterdir() if file.is_file()]

    def write(rows: np.ndarray, place: Path, test: Path | None) -> Path:
        links = {name: root / name for row in rows for name in members[row]}
        link_all(links | {file.name: file for file in shared}, place)
        for task in tasks:
            (place / task).mkdir(parents=True)
            for name in _LISTS:  # Whichever list the script opens, it finds this subset.
                (place / task / f"{name}.txt").write_text("".join(f"{stems[row]}\n" for row in rows), "utf-8")
        return place

    bare = len(pictured) - len(parts)
    return Items(
        format="a VOC folder",
        noun="image",
        suffix="",
        write=write,
        digests=digest_members(root, members),
        labels=[_classes(root / "Annotations" / f"{stem}.xml") for stem in stems],
        groups=groups_by_name(stems, options.group),
        held_out=_held_out(root, tasks, stems),
        notes=[f"Left out {count(bare, 'image')} without an annotation."] if bare else [],
    )


def _classes(file: Path) -> list[Hashable]:
    if not file.is_file():
        return []
    try:
        return [name.text for name in ElementTree.parse(file).iterfind("object/name")]
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise InputError(f"{file} is damaged ({error}). Mend or remove it.") from None


def _held_out(root: Path, tasks: list[str], stems: list[str]) -> np.ndarray | None:
    task = "ImageSets/Main" if "ImageSets/Main" in tasks else tasks[0]
    for name in ("test", "val"):
        if (file := root / task / f"{name}.txt").is_file():
            listed = {line.strip() for line in decode(file.read_bytes()).splitlines()}
            if 0 < len(rows := np.flatnonzero([stem in listed for stem in stems])) < len(stems):
                return rows
    return None
