"""The formats that items come in. Each can write any subset of itself, as a training script reads it."""

import hashlib
import json
from pathlib import Path
from typing import Any

from enoughdata._errors import InputError
from enoughdata._files import new_folder
from enoughdata._measuring._content import digest_file
from enoughdata._measuring.items._detection import read_coco, read_voc, read_yolo
from enoughdata._measuring.items._folder import read_folder
from enoughdata._measuring.items._items import ItemOptions, Items
from enoughdata._measuring.items._rows import TABLE_SUFFIXES, read_lines, read_rows, read_values
from enoughdata._reading._encodings import decode
from enoughdata._reading._folders import ARCHIVES, is_collection, list_files
from enoughdata._reading._json import allow_nesting
from enoughdata._reading._streams import open_single, reading
from enoughdata._reading.formats import voc, yolo
from enoughdata._reading.table._formats import format_suffix

__all__ = ["ItemOptions", "Items", "read_items"]


def read_items(path: Path, options: ItemOptions, out: Path) -> Items:
    """Tell the format by the path. An archive is unpacked into ``out``, since scripts read folders."""
    with reading(path):
        path.stat()
        if not (path.is_file() or path.is_dir()):
            raise InputError(f"{path} is a pipe or a device. Save the items as a file.")
        items = _read(_unpacked(path, options, out) if is_collection(path) else path, options, out)
    if options.target and items.noun != "row" and items.format != "a folder":
        raise InputError(f"--target names a column, and {path.name} is {items.format}. Leave it out.")
    if not len(items):
        raise InputError(f"{path} holds no items. Check that it is the right one.")
    return items


def _read(path: Path, options: ItemOptions, out: Path) -> Items:
    if path.is_file():
        return _read_file(path, options)
    if settings := yolo.find_settings(path):
        return read_yolo(settings, options)
    if root := voc.find_root(path):
        return read_voc(path, root, options)
    return read_folder(path, options, out, _read_file)


def _read_file(path: Path, options: ItemOptions) -> Items:
    suffix = format_suffix(path)
    if suffix in yolo.SETTINGS_SUFFIXES:
        return read_yolo(path, options)
    document = _json_document(path, options) if suffix == ".json" else None
    if isinstance(document, list) and all(isinstance(value, dict) for value in document):
        return read_rows(path, options, document)
    if isinstance(document, list):
        return read_values(document, path, options)
    if document is not None:
        return read_coco(document, path, options)
    if suffix in (".json", ".jsonl", ".ndjson") and not _starts_with_object(path):
        return read_lines(path, options)
    if suffix in (".json", *TABLE_SUFFIXES) or options.reading.delimiter:
        return read_rows(path, options)
    return read_lines(path, options)


def _starts_with_object(path: Path) -> bool:
    with open_single(path) as file:
        return decode(file.read(1024)).lstrip().startswith("{")


def _json_document(path: Path, options: ItemOptions) -> Any:
    """None for JSON Lines under the name of JSON."""
    content = bytearray()
    with open_single(path) as file:
        while block := file.read(2**24):
            content += block
            options.reading.allow_in_memory(len(content), path.name)
    text = decode(bytes(content))
    content.clear()
    try:
        return json.loads(text)
    except RecursionError:
        allow_nesting(text, path.name, options.reading)
        raise InputError(f"{path.name} is nested too deeply to read. Flatten it.") from None
    except ValueError as error:
        if getattr(error, "msg", "") == "Extra data":
            return None
        raise InputError(f"{path.name} is not valid JSON: {error}. Export it again.") from None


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
