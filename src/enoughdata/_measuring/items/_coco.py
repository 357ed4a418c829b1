"""Items in one JSON document: COCO's images with their annotations, or the members of a list."""

import json
from collections import defaultdict
from collections.abc import Hashable
from pathlib import Path
from typing import Any

import numpy as np

from enoughdata._errors import InputError, count
from enoughdata._measuring.items._items import (
    ItemOptions,
    Items,
    digests_of,
    groups_by_name,
    hashable,
    referred_from,
)
from enoughdata._measuring.items._rows import from_records, read_json_lines, suffix_of
from enoughdata._reading._encodings import decode
from enoughdata._reading._json import allow_nesting
from enoughdata._reading._streams import create_compressed, open_single

_encode = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


def read_json(path: Path, options: ItemOptions) -> Items:
    """Each item is spelt out once, so that writing a subset only joins bytes."""
    document = _load(path, options)
    if document is None:
        return read_json_lines(path, options)
    if isinstance(document, list):
        texts = list(map(_encode, document))

        def write(rows: np.ndarray, place: Path, test: Path | None) -> Path:
            return _save(place, b"[", ",\n".join(texts[row] for row in rows).encode(), b"]\n")

        return from_records(path, options, "a JSON list", document, texts, write)
    try:
        return _coco(document, path, options)
    except (LookupError, TypeError, AttributeError) as error:
        raise InputError(
            f"{path.name} is neither a list nor a COCO file, whose 'images' have an 'id' and whose 'annotations' "
            f"have an 'image_id' ({type(error).__name__}: {error}). Export it in one of those forms."
        ) from None


def _load(path: Path, options: ItemOptions) -> Any:
    """None for JSON Lines under the name of JSON."""
    blocks, size = [], 0
    with open_single(path) as file:
        while block := file.read(2**24):
            options.reading.allow_in_memory(size := size + len(block), path.name)
            blocks.append(block)
    text = decode(b"".join(blocks))
    blocks.clear()
    try:
        return json.loads(text)
    except RecursionError:
        allow_nesting(text, path.name, options.reading)
        raise InputError(f"{path.name} is nested too deeply to read. Flatten it.") from None
    except ValueError as error:
        if getattr(error, "msg", "") == "Extra data":
            return None
        raise InputError(f"{path.name} is not valid JSON: {error}. Export it again.") from None


def _coco(document: dict[str, Any], path: Path, options: ItemOptions) -> Items:
    images, notes = document.pop("images"), []
    drawn: dict[str, list[dict[str, Any]]] = defaultdict(list)
    for annotation in document.pop("annotations"):
        drawn[str(annotation["image_id"])].append(annotation)
    if len({str(image["id"]) for image in images}) < len(images):
        raise InputError(
            f"Two images of {path.name} have the same id, so their boxes are mixed up. Renumber them."
        )
    classes = {str(category["id"]): category.get("name") for category in document.get("categories", ())}
    labels: list[list[Hashable]] = []
    entries, annotations = [_encode(image).encode() for image in images], []
    for image in images:
        own = drawn.pop(str(image["id"]), [])
        kinds = dict.fromkeys(str(one["category_id"]) for one in own if "category_id" in one)
        labels.append([classes.get(kind) or kind for kind in kinds])
        annotations.append(_encode(own)[1:-1].encode())
    if orphans := sum(map(len, drawn.values())):
        notes.append(f"Left out {count(orphans, 'annotation')} of images that {path.name} does not list.")
    start = _encode({**document, "images": []})[:-2].encode()

    def write(rows: np.ndarray, place: Path, test: Path | None) -> Path:
        listed, boxes = (
            b",".join(filter(None, (part[row] for row in rows))) for part in (entries, annotations)
        )
        return _save(place, start, listed, b'],"annotations":[', boxes, b"]}\n")

    names = [str(image.get("file_name", image["id"])) for image in images]
    has_key = any(options.group in image for image in images)
    return Items(
        format="a COCO file",
        noun="image",
        suffix=suffix_of(path),
        write=write,
        digests=digests_of(map(bytes.__add__, entries, annotations)),
        shared=_encode(document.get("categories")).encode(),
        labels=labels,
        groups=[hashable(image.get(options.group)) for image in images]
        if has_key
        else groups_by_name(names, options.group),
        referred=referred_from(path.parent, ["images", *names]),
        notes=notes,
    )


def _save(place: Path, *parts: bytes) -> Path:
    with create_compressed(place, place) as file:
        file.writelines(parts)
    return place
