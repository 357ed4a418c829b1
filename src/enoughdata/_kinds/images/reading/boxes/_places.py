"""Where annotation files are looked for."""

import re
from collections.abc import Mapping
from pathlib import Path

from enoughdata._reading._bundles import cvat_annotations, is_bundle
from enoughdata._reading._folders import Directory, Member, is_collection, list_files
from enoughdata._reading._limits import Limits
from enoughdata._reading._streams import reading

_ANNOTATIONS = re.compile(r"(?i)annotations?|labels?")
_IMAGES = re.compile(r"(?i)(jpeg)?images?")
_SETTINGS = (".yaml", ".yml")
_SUFFIXES = (".xml", ".txt", ".json", *_SETTINGS)


def files_at(path: Path, limits: Limits) -> dict[str, Member]:
    """The file that the user names, or the files in that folder or archive."""
    if is_collection(path) or is_bundle(path) or not path.exists():
        return list_files(path, limits) | _settings_above(path, limits)
    return {path.name: Member(Directory(path.absolute().parent, limits), path.name)}


def beside_folder(path: Path, files: Mapping[str, Member], limits: Limits) -> dict[str, Member]:
    """A folder's own ``files``, and if it is called ``images``, the annotations next to it."""
    path = path.absolute()
    return {
        **(_in_subfolders(path.parent, limits) if _IMAGES.fullmatch(path.name) else {}),
        **files,
    } | _settings_above(path, limits)


def beside_table(path: Path, files: Mapping[str, Member], limits: Limits) -> dict[str, Member]:
    """A table's folder may be a whole home or drive, so only it and the image ``files``' folders are tried."""
    if cvat_annotations(path):
        return list_files(path, limits)
    folders = {path.absolute().parent: ""}
    for name, (container, key) in files.items():
        if isinstance(container, Directory):
            folders.setdefault((container.path / key).parent, name[: name.rfind("/") + 1])
    found = _in_subfolders(path.absolute().parent, limits)
    for folder, prefix in folders.items():
        with reading(folder):
            entries = [e for e in sorted(folder.iterdir()) if e.suffix.lower() in _SUFFIXES and e.is_file()]
        found |= {prefix + entry.name: Member(Directory(folder, limits), entry.name) for entry in entries}
    return found


def _in_subfolders(folder: Path, limits: Limits) -> dict[str, Member]:
    with reading(folder):
        inner = [e for e in sorted(folder.iterdir()) if _ANNOTATIONS.fullmatch(e.name) and e.is_dir()]
    return {f"{sub.name}/{name}": member for sub in inner for name, member in list_files(sub, limits).items()}


def _settings_above(path: Path, limits: Limits) -> dict[str, Member]:
    """YOLO's YAML file lies above a folder such as ``images``, ``labels/train`` or ``train/images``."""
    path = path.absolute()
    inside = any(_IMAGES.fullmatch(name) or _ANNOTATIONS.fullmatch(name) for name in path.parts[-2:])
    return {
        f"above-{level}-{entry.name}": Member(Directory(folder, limits), entry.name)
        for level, folder in enumerate(path.parents[: 2 if inside else 0])
        for suffix in _SETTINGS
        for entry in sorted(folder.glob(f"*{suffix}"))
        if entry.is_file()
    }
