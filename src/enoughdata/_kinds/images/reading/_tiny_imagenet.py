"""The lists of classes and boxes that come with Tiny ImageNet."""

from collections.abc import Iterator, Mapping

from enoughdata._reading._encodings import decode
from enoughdata._reading._folders import Member


def tiny_lists(files: Mapping[str, Member], *endings: str) -> Iterator[tuple[str, list[str]]]:
    """Each line of Tiny ImageNet's lists, as the name of its image and its other fields."""
    for name, member in files.items():
        if name.endswith(endings):
            folder = name[: name.rfind("/") + 1]
            for image, *fields in _rows(member):
                yield folder + image if folder + image in files else f"{folder}images/{image}", fields


def listed_classes(files: Mapping[str, Member]) -> dict[str, str]:
    """The classes that ``val_annotations.txt`` gives to images."""
    return {image: fields[0] for image, fields in tiny_lists(files, "val_annotations.txt")}


def class_names(ids: list[str], files: Mapping[str, Member]) -> dict[str, str]:
    """Each class's name from ``words.txt``. Classes that have none, or share theirs, keep their ID."""
    lists = (member for name, member in files.items() if name.rpartition("/")[2] == "words.txt")
    words = {row[0]: row[1].split(",")[0] for member in lists for row in _rows(member)}
    names = [words.get(id_, id_) for id_ in ids]
    return {id_: name if names.count(name) == 1 else id_ for id_, name in zip(ids, names, strict=True)}


def _rows(member: Member) -> Iterator[list[str]]:
    lines = decode(member.read_bytes()).splitlines()
    return (line.strip().split("\t") for line in lines if "\t" in line.strip())
