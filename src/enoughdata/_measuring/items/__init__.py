"""The formats that items come in. Each can write any subset of itself, as a training script reads it."""

import hashlib
from pathlib import Path

from enoughdata._errors import InputError
from enoughdata._files import new_folder
from enoughdata._measuring.items._coco import read_json
from enoughdata._measuring.items._folder import read_folder
from enoughdata._measuring.items._items import ItemOptions, Items, digest_file
from enoughdata._measuring.items._rows import TABLE_SUFFIXES, read_json_lines, read_lines, read_rows
from enoughdata._measuring.items._voc import is_voc, read_voc
from enoughdata._measuring.items._yolo import read_yolo
from enoughdata._reading._folders import ARCHIVES, is_collection, list_files
from enoughdata._reading._streams import reading
from enoughdata._reading.table._formats import format_suffix

__all__ = ["ItemOptions", "Items", "read_items"]


def read_items(path: Path, options: ItemOptions, out: Path) -> Items:
    """Tell the format by the path. An archive is unpacked into ``out``, since scripts read folders."""
    with reading(path):
        path.stat()
        if not (path.is_file() or path.is_dir()):
            raise InputError(f"{path} is a pipe or a device. Save the items as a file.")
        items = _read(_unpacked(path, options, out) if is_collection(path) else path, options, out)
    if options.target and items.noun != "row":
        raise InputError(f"--target names a column, and {path.name} is {items.format}. Leave it out.")
    if not len(items):
        raise InputError(f"{path} holds no items. Check that it is the right one.")
    return items


def _read(path: Path, options: ItemOptions, out: Path) -> Items:
    if path.is_dir():
        if (path / "data.yaml").is_file():
            return read_yolo(path / "data.yaml", options)
        return read_voc(path, options) if is_voc(path) else read_folder(path, options, out)
    suffix = format_suffix(path)
    if suffix in (".yaml", ".yml"):
        return read_yolo(path, options)
    if suffix == ".json":
        return read_json(path, options)
    if suffix in (".jsonl", ".ndjson"):
        return read_json_lines(path, options)
    if suffix in TABLE_SUFFIXES or options.reading.delimiter:
        return read_rows(path, options)
    return read_lines(path, options)


def _unpacked(path: Path, options: ItemOptions, out: Path) -> Path:
    """A folder stays, unless it holds nothing but archives."""
    archives = [path] if path.is_file() else [file for file in path.iterdir() if file.name[0] != "."]
    if not archives or not all(file.name.lower().endswith(ARCHIVES) for file in archives):
        return path
    digest = hashlib.sha256(b"".join(map(digest_file, sorted(archives)))).hexdigest()
    if not (place := out / "unpacked" / digest[:12]).is_dir():
        with new_folder(place) as folder:
            members = list_files(path, options.reading)
            for name in sorted(members.keys() - {archive.name for archive in archives}):
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / name).write_bytes(members[name].read_bytes())
    while len(inside := list(place.iterdir())) == 1 and inside[0].is_dir():
        place = inside[0]
    return place
