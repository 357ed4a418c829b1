"""Images with their annotations as items: a COCO file, a VOC folder or a YOLO ``data.yaml``."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import yaml

from enoughdata._errors import InputError, count
from enoughdata._measuring._content import (
    Content,
    Signal,
    digest_file,
    find_files,
    grouping_note,
    identifier_to_group_by,
    signals_of,
)
from enoughdata._measuring.items._items import (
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
from enoughdata._measuring.items._rows import suffix_of
from enoughdata._reading._identifiers import names_units
from enoughdata._reading._names import matches
from enoughdata._reading.formats.coco import Coco
from enoughdata._reading.formats.voc import Voc
from enoughdata._reading.formats.yolo import Yolo, splits_in
from enoughdata.curves._given import check_groups


def read_coco(document: dict[str, Any], path: Path, options: ItemOptions) -> Items:
    """A subset is a COCO file with every category."""
    coco = Coco(document, path)
    files = find_files(coco.names, [*options.folders, *coco.image_folders()])
    signals = signals_of(files or [None] * len(coco.names), coco.names)

    def write(rows: np.ndarray, place: Path, tested: Tested | None) -> Path:
        coco.write_subset(rows.tolist(), place)
        return place

    keys = matches(options.group, {key for image in coco.images for key in image}) if options.group else []
    notes = []
    if options.group is None and (key := _repeating_key(coco, options)):
        keys = [key]
        notes.append(grouping_note(key))
    if keys:
        groups: Any = [hashable(image.get(keys[0])) for image in coco.images]
        check_groups(groups, np.ones(len(groups), bool), path.name)
    else:
        groups = groups_by_name(coco.names, options.group)
    if coco.orphans:
        notes.append(
            f"Left out {count(coco.orphans, 'annotation')} of images that {path.name} does not list."
        )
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
    """A subset is a VOC folder of links, which lies as deep in its folder as ``root`` does in ``path``."""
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
        notes.append(f"Left out {count(voc.unlabelled, 'image')} without {lacking}.")
    if 0 < voc.has_mask.sum() < len(voc.stems):
        notes.append(
            f"Only {voc.has_mask.sum():,} of the {len(voc.stems):,} images have a mask, and the sizes count them "
            "all. For segmentation, give --masks."
        )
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
    """A subset is a ``data.yaml`` whose ``train`` is the subset and whose ``val`` is the test set."""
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
