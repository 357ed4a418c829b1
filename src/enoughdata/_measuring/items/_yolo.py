"""A YOLO ``data.yaml``. A subset is another, whose ``train`` is the subset and whose ``val`` is the test set."""

import re
from collections.abc import Hashable
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from enoughdata._errors import InputError
from enoughdata._measuring.items._items import (
    ItemOptions,
    Items,
    digest_file,
    digests_of,
    groups_by_name,
    link_all,
)
from enoughdata._reading._encodings import decode
from enoughdata._reading._folders import list_loose

_IMAGE = re.compile(r"(?i).*\.(jpe?g|png|bmp|webp|tiff?|dng|mpo|pfm|heic|avif)")
_PLACES = ("path", "train", "val", "test", "download")


def read_yolo(path: Path, options: ItemOptions) -> Items:
    """An item is an image with its file of labels. Those of ``val``, or else of ``test``, are held out."""
    try:
        document = yaml.safe_load(decode(path.read_bytes()))
    except (yaml.YAMLError, RecursionError) as error:
        raise InputError(f"{path.name} is not valid YAML: {' '.join(str(error).split())}. Mend it.") from None
    if not isinstance(document, dict) or not (document.get("train") or options.is_test):
        raise InputError(f"{path.name} has no 'train', so it is not a YOLO data.yaml. Give one that has.")
    places = {
        key: _places(document, key, path) for key in ("train", "val" if document.get("val") else "test")
    }
    trained, tested = (_images(found, options) for found in places.values())
    images = list(dict.fromkeys([*trained, *tested]))
    tested_only = set(tested) if set(trained) - set(tested) else set()
    is_listed = any(place.is_file() for place in places["train"])
    rest = {key: value for key, value in document.items() if key not in _PLACES}
    label_files = list(map(_label_file, images))
    texts = [decode(file.read_bytes()) if file.is_file() else "" for file in label_files]
    names = document.get("names") or {}
    classes = {str(k): v for k, v in (names.items() if isinstance(names, dict) else enumerate(names))}
    # Images from several folders may share a name.
    is_unique = len({image.stem for image in images}) == len(images)

    def write(rows: np.ndarray, place: Path, test: Path | None) -> Path:
        links = {}
        for row in () if is_listed else rows:
            folder = "" if is_unique else f"{row}/"
            links[f"images/{folder}{images[row].name}"] = images[row]
            if label_files[row].is_file():
                links[f"labels/{folder}{label_files[row].name}"] = label_files[row]
        link_all(links, place)
        own = place / ("images.txt" if is_listed else "images")
        if is_listed:
            own.write_text("".join(f"{images[row]}\n" for row in rows), "utf-8")
        other = str(own) if test is None else yaml.safe_load(test.read_text("utf-8"))["val"]
        content = {"path": str(place), "train": str(own), "val": other, "test": other, **rest}
        (place / "data.yaml").write_text(yaml.safe_dump(content, sort_keys=False), "utf-8")
        return place / "data.yaml"

    labels: list[list[Hashable]] = [
        [str(classes.get(kind, kind)) for kind in re.findall(r"(?m)^\s*(\S+)", text)] for text in texts
    ]
    return Items(
        format="a YOLO data.yaml",
        noun="image",
        suffix="",
        write=write,
        digests=digests_of(
            digest_file(image) + text.encode() for image, text in zip(images, texts, strict=True)
        ),
        shared=yaml.safe_dump(rest, sort_keys=False).encode(),
        labels=labels,
        groups=groups_by_name(
            [image.as_posix() if options.group == "folder" else image.name for image in images], options.group
        ),
        held_out=np.flatnonzero([image in tested_only for image in images]) if tested_only else None,
        train_names_test=True,
    )


def _places(document: dict[str, Any], key: str, path: Path) -> list[Path]:
    """The folders and lists of a split. Some exports start their paths with a ``../`` that leads nowhere."""
    given, here, base = document.get(key) or [], path.resolve().parent, str(document.get("path") or "")
    found = []
    for entry in map(str, given if isinstance(given, list) else [given]):
        tried = [
            root / name
            for name in (entry, entry.removeprefix("../"))
            for root in (here / base, Path(base).absolute(), here)
        ]
        if (place := next(filter(Path.exists, tried), None)) is None:
            raise InputError(
                f"The {key!r} of {path.name} is {tried[0]}, which does not exist. Mend its 'path'."
            )
        found.append(place.resolve())
    return found


def _images(places: list[Path], options: ItemOptions) -> list[Path]:
    images = []
    for place in places:
        if place.is_dir():
            images += [place / name for name in list_loose(place, options.reading) if _IMAGE.fullmatch(name)]
        else:
            lines = filter(None, map(str.strip, decode(place.read_bytes()).splitlines()))
            images += [
                near if (near := place.parent / line).exists() else Path(line).absolute() for line in lines
            ]
    return images


def _label_file(image: Path) -> Path:
    """The last ``images`` in the path becomes ``labels``."""
    return Path("/labels/".join(image.as_posix().rsplit("/images/", 1))).with_suffix(".txt")
