"""Items that are files. A subset is a folder of links in the same layout."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np

from enoughdata._errors import InputError, listing
from enoughdata._measuring.items._items import (
    ItemOptions,
    Items,
    digest_file,
    digests_of,
    groups_by_name,
    link_all,
)
from enoughdata._reading._folders import list_loose

# Folders and endings that tell the parts of one example apart, where other names tell classes apart.
_PARTS = (
    "images?|imgs?|photos|frames|rgb|depth|masks?|labels?|annotations?|anns?|gt|ground_?truths?|seg|segmentations?"
    "|trimaps|audio|wavs?|clips|txts?|texts?|transcripts?|captions?|inputs?|targets?|outputs?"
)
_PART_FOLDER = re.compile(rf"(?i)(?<![^/])(?:{_PARTS})(?:tr)?/")
_PART_ENDING = re.compile(rf"(?i)[_.-](?:{_PARTS})$")
_ABOUT_ALL = re.compile(
    r"(?i)(readme|licen[cs]e|classes|labels|metadata|_annotations)(\.[\w.]+)?|.*\.(ya?ml|names)"
)
_SPLITS = {"train", "val", "valid", "validation", "test"}


def read_folder(path: Path, options: ItemOptions, out: Path) -> Items:
    """Files of one name, such as ``a.wav`` and ``a.txt``, or ``images/a.jpg`` and ``masks/a.png``, are one item."""
    root = path.resolve()
    if out.is_relative_to(root) and not root.is_relative_to(out):
        raise InputError(f"{out} lies among the items. Give --out a folder outside {path}.")
    files = list_loose(root, options.reading)
    tops = {name.partition("/")[0] for name in files if "/" in name}
    if "train" in tops and (others := sorted(tops & _SPLITS - {"train"})):
        raise InputError(f"{path} is split already. Give {path / 'train'} with --test {path / others[0]}.")
    suffixes = Counter(Path(name).suffix for name in files)
    shared = [
        name
        for name in files
        if "/" not in name
        and (_ABOUT_ALL.fullmatch(name) or (tops and 10 * suffixes[Path(name).suffix] < len(files)))
    ]
    parts = by_item(sorted(set(files) - set(shared)))
    classes = [name.partition("/")[0] if "/" in name else None for name in parts]
    members = list(parts.values())

    def write(rows: np.ndarray, place: Path, test: Path | None) -> Path:
        link_all({name: root / name for name in (*shared, *(n for row in rows for n in members[row]))}, place)
        return place

    note = (
        f"Every subset gets {listing(shared)} whole. If your script takes its list of examples from there, "
        "give that file as ITEMS."
    )
    has_classes = 1 < len(set(classes)) <= len(classes) / 2 and options.group != "folder"
    return Items(
        format="a folder",
        noun="example",
        suffix="",
        write=write,
        digests=digest_members(root, members),
        shared=b"".join(digest_file(root / name) for name in shared),
        labels=[[name] if name else [] for name in classes] if has_classes else None,
        groups=groups_by_name(list(parts), options.group),
        notes=[note] if shared else [],
    )


def by_item(names: Iterable[str]) -> Mapping[str, list[str]]:
    """The files of each item, under the name that they share."""
    parts = defaultdict(list)
    for name in names:
        stem = re.sub(r"\.[A-Za-z]\w*(\.gz)?$", "", name)
        parts[_PART_ENDING.sub("", _PART_FOLDER.sub("", stem))].append(name)
    return parts


def digest_members(root: Path, members: Iterable[Iterable[str]]) -> np.ndarray:
    """Of each item's files and their folders, which may be its class. A copy under another name has the same."""
    return digests_of(
        b"".join(name.rpartition("/")[0].encode(errors="replace") + digest_file(root / name) for name in own)
        for own in members
    )
