"""Choosing the reader for any items, and images with their annotations as items."""

import hashlib
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import yaml

from enoughdata._curves.arguments import check_groups
from enoughdata._errors import InputError, count
from enoughdata._files import new_folder
from enoughdata._io.bytes import allow_nesting, decode, open_single, reading
from enoughdata._io.columns import matches
from enoughdata._io.folders import ARCHIVES, is_collection, list_files
from enoughdata._io.formats import voc, yolo
from enoughdata._io.formats.coco import Coco
from enoughdata._io.formats.voc import Voc
from enoughdata._io.formats.yolo import Yolo, splits_in
from enoughdata._io.identifiers import names_units
from enoughdata._io.tables.files import format_suffix
from enoughdata._io.tables.source import Source, open_text
from enoughdata._measure.content import (
    Content,
    Signal,
    digest_file,
    find_files,
    grouping_note,
    identifier_to_group_by,
    signals_of,
)
from enoughdata._measure.folder import read_folder
from enoughdata._measure.items import (
    NO_ROWS,
    ItemOptions,
    Items,
    Tested,
    digests_of,
    groups_by_name,
    hashable,
    own_splits,
    referred_from,
)
from enoughdata._measure.rows import TABLE_SUFFIXES, read_lines, read_rows, read_text, read_values, suffix_of
from enoughdata._notes import Note


def read_items(path: Path, options: ItemOptions, out: Path) -> Items:
    """The items at a path, in any format. An archive is unpacked into ``out``, since scripts read folders."""
    with reading(path):
        path.stat()
        if not (path.is_file() or path.is_dir()):
            raise InputError(f"{path} is a pipe or a device. Save the items as a file.")
        place = _unpacked(path, options, out) if is_collection(path) else path
        items = _read(place, options, out)
    if options.target and not items.takes_target:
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
        return read_rows(path, options)
    if isinstance(document, list):
        return read_values(document, path, options)
    if document is not None:
        return read_coco(document, path, options)
    if suffix in (".json", ".jsonl", ".ndjson") and not _starts_with_object(path):
        return read_lines(open_text(Source(path, options.reading)), options)
    if suffix in (".json", *TABLE_SUFFIXES) or options.reading.delimiter or options.reading.header:
        return read_rows(path, options)
    return read_text(path, options)


def read_coco(document: dict[str, Any], path: Path, options: ItemOptions) -> Items:
    """The images of a COCO file. A subset is such a file, with every category."""
    coco = Coco(document, path)
    files = find_files(coco.names, [*options.folders, *coco.image_folders()])
    signals = signals_of(files or [None] * len(coco.names), coco.names)

    def write(rows: np.ndarray, place: Path, tested: Tested | None) -> Path:
        coco.write_subset(rows.tolist(), place)
        return place

    keys = []
    notes = []
    if options.group:
        keys = matches(options.group, {key for image in coco.images for key in image})
    elif options.group is None:
        key = _repeating_key(coco, options)
        if key:
            keys = [key]
            notes.append(grouping_note(key))
    if keys:
        groups: Any = [hashable(image.get(keys[0])) for image in coco.images]
        check_groups(groups, np.ones(len(groups), bool), path.name)
    else:
        groups = groups_by_name(coco.names, options.group)
    if coco.orphans:
        said = f"Left out {count(coco.orphans, 'annotation')} of images that {path.name} does not list."
        notes.append(Note.info("orphan_annotations", said))
    return Items(
        format="a COCO file",
        noun="image",
        suffix=suffix_of(path),
        write=write,
        digests=_digests(signals, map(bytes.__add__, coco.entries, coco.annotations)),
        content=Content(signals),
        shared=coco.categories,
        columns={"file_name": coco.names},
        labels=coco.classes,
        groups=groups,
        referred=referred_from(path.parent, ["images", *coco.names]),
        notes=notes,
    )


def _repeating_key(coco: Coco, options: ItemOptions) -> str | None:
    """A key of every image, such as ``video_id``, that names a unit with several of them."""
    shared = set.intersection(*map(set, coco.images)) if coco.images else set()
    columns = {
        key: [hashable(image[key]) for image in coco.images] for key in sorted(filter(names_units, shared))
    }
    return identifier_to_group_by(pd.DataFrame(columns).dropna(axis="columns"), options.trust)


def read_voc(path: Path, root: Path, options: ItemOptions) -> Items:
    """The images of a VOC folder. A subset is one of links, as deep in its place as ``root`` is in ``path``."""
    voc = Voc(root.absolute(), options.reading, needs_masks=options.needs_masks)
    signals = signals_of([voc.root / files[0] for files in voc.files])
    annotations = [b"".join(digest_file(voc.root / name) for name in files[1:]) for files in voc.files]

    def write(rows: np.ndarray, place: Path, tested: Tested | None) -> Path:
        # In the test set, whichever list the script opens names its images.
        test_rows = rows if tested is None else tested.rows
        voc.write_subset(rows.tolist(), test_rows.tolist(), place / root.relative_to(path))
        return place

    labels = [voc.classes(row) for row in range(len(voc.stems))]
    notes = []
    if voc.unlabelled:
        lacking = "a mask" if options.needs_masks else "an annotation"
        said = f"Left out {count(voc.unlabelled, 'image')} without {lacking}."
        notes.append(Note.info("unlabelled_left_out", said))
    if 0 < voc.has_mask.sum() < len(voc.stems):
        said = (
            f"Only {voc.has_mask.sum():,} of the {len(voc.stems):,} images have a mask, and the sizes count them "
            "all. For segmentation, give --masks."
        )
        notes.append(Note.warning("few_masks", said))
        for row in np.flatnonzero(voc.has_mask):
            labels[row].append("a mask")
    return Items(
        format="a VOC folder",
        noun="image",
        suffix="",
        write=write,
        digests=_digests(signals, annotations),
        content=Content(signals),
        labels=labels,
        groups=groups_by_name(voc.stems, options.group),
        held_out=voc.held_out(),
        notes=notes,
    )


def read_yolo(path: Path, options: ItemOptions) -> Items:
    """The images of a YOLO ``data.yaml``. In that of a subset, ``train`` is the subset and ``val`` the test set."""
    yolo = Yolo(path, options.reading)
    if not yolo.splits["train"] and not options.is_test:
        raise InputError(
            f"{path.name} has no 'train' with images, as a YOLO data.yaml needs. Give one that has."
        )
    splits = ["train"] * len(yolo.images)
    for split in ("test", "validation"):
        if options.is_test or set(yolo.splits["train"]) - set(yolo.splits[split]):
            for row in yolo.splits[split]:
                splits[row] = split
    held_out, set_apart = own_splits(splits)
    if options.is_test:
        set_apart = NO_ROWS
    signals = signals_of(yolo.images)
    annotations = [b"".join(map(digest_file, files.values())) for files in yolo.annotations]

    def write(rows: np.ndarray, place: Path, tested: Tested | None) -> Path:
        own = yolo.write_images(rows.tolist(), place)
        if tested and tested.path:
            return yolo.write_settings(splits_in(tested.path) | {"train": own}, place)
        third = yolo.write_images(set_apart.tolist(), place / "test") if len(set_apart) else own
        return yolo.write_settings({"train": own, "validation": own, "test": third}, place)

    names = [image.as_posix() if options.group == "folder" else image.name for image in yolo.images]
    return Items(
        format="a YOLO data.yaml",
        noun="image",
        suffix="",
        write=write,
        digests=_digests(signals, annotations),
        content=Content(signals),
        shared=yaml.safe_dump(yolo.settings, sort_keys=False).encode(),
        labels=[yolo.classes(row) for row in range(len(yolo.images))],
        groups=groups_by_name(names, options.group),
        held_out=held_out,
        set_apart=set_apart,
        train_names_test=True,
    )


def _digests(images: Iterable[Signal], annotations: Iterable[bytes]) -> np.ndarray:
    return digests_of((image.digest or b"") + own for image, own in zip(images, annotations, strict=True))


def _starts_with_object(path: Path) -> bool:
    with open_single(path) as file:
        return decode(file.read(1024)).lstrip().startswith("{")


def _json_document(path: Path, options: ItemOptions) -> Any:
    """The parsed file, or None if it is JSON Lines under the name of JSON."""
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
    """The folder that an archive, or a folder of nothing but archives, is unpacked into. Any other stays."""
    archives = [path] if path.is_file() else [file for file in path.iterdir() if file.name[0] != "."]
    if not archives or not all(file.name.lower().endswith(ARCHIVES) for file in archives):
        return path
    digest = hashlib.sha256(b"".join(map(digest_file, sorted(archives)))).hexdigest()
    place = out / "unpacked" / digest[:12]
    if not place.is_dir():
        with new_folder(place) as folder:
            members = list_files(path, options.reading)
            for name in sorted(members.keys() - {archive.name for archive in archives}):
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / name).write_bytes(members[name].read_bytes())
    return _innermost(place)


def _innermost(folder: Path) -> Path:
    """Go down for as long as a folder holds nothing but another."""
    inside = list(folder.iterdir())
    if len(inside) == 1 and inside[0].is_dir():
        return _innermost(inside[0])
    return folder
