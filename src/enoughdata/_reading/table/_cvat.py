"""The XML that CVAT exports for images, as a table of each image's name and label."""

from xml.etree import ElementTree

from enoughdata._errors import InputError
from enoughdata._reading._class_folders import split_named
from enoughdata._reading.table._converted import Converted, from_records
from enoughdata._reading.table._source import Source


def read_cvat(content: bytes, source: Source) -> Converted:
    """The labels are the images' tags, or if none has a tag, the classes of their shapes."""
    source.unit = "image"
    try:
        images = ElementTree.fromstring(content).findall("image")
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise InputError(f"{source} has damaged XML ({error}). Export it again.") from None
    if not images:
        raise InputError(f"{source} lists no images. Export it in the format 'CVAT for images'.")
    tagged = any(image.find("tag") is not None for image in images)
    source.note(f"Read CVAT's {'tags' if tagged else 'classes of shapes'} as the labels.")
    has_splits = all(split_named(image.get("subset", "")) for image in images)
    rows = []
    for image in images:
        labels = sorted(
            {label for mark in image.iterfind("tag" if tagged else "*") if (label := mark.get("label"))}
        )
        name = "/".join(filter(None, ["images", image.get("subset"), image.get("name")]))
        row = {"image": name, "label": labels[0] if len(labels) == 1 else labels or None}
        rows.append(row | ({"split": image.get("subset")} if has_splits else {}))
    return from_records(rows, source)
