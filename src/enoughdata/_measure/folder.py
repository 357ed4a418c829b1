"""Items that are files. A subset is a folder of links in the same layout, with its lists cut down to them."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from enoughdata._errors import InputError, count
from enoughdata._io.bytes import decode
from enoughdata._io.class_folders import split_named, unlabelled_files
from enoughdata._io.columns import matches
from enoughdata._io.folders import TEXT_SUFFIXES, is_text, list_loose
from enoughdata._io.formats.detection import link_all
from enoughdata._measure.content import Content, Signal, digest_file, signals_of
from enoughdata._measure.items import (
    NO_ROWS,
    ItemOptions,
    Items,
    Tested,
    digests_of,
    groups_by_name,
    own_splits,
)
from enoughdata._notes import Note

# Folders and endings that tell the parts of one example apart, where other names tell classes apart.
_INPUTS = "images?|imgs?|photos|frames|rgb|audio|wavs?|clips|inputs?"
_ANSWERS = (
    "depth|masks?|labels?|annotations?|anns?|gt|ground_?truths?|seg|segmentations?|trimaps|txts?|texts?"
    "|transcripts?|captions?|targets?|outputs?"
)
_PART_FOLDER = re.compile(rf"(?i)(?<![^/])(?:{_INPUTS}|{_ANSWERS})(?:tr)?/")
_PART_ENDING = re.compile(rf"(?i)[_.-](?:{_INPUTS}|{_ANSWERS})$")
_ANSWER = re.compile(rf"(?i)(?<![a-z])(?:{_ANSWERS})(?:tr)?[/.]")
_ABOUT_ALL = re.compile(
    r"(?i)(readme|licen[cs]e|_?classes|labels|metadata|_annotations)(\.[\w.]+)?|.*\.(ya?ml|names)"
)
_TABLES = (".csv", ".tsv", ".json", ".jsonl", ".parquet")
_LISTS = (*_TABLES, ".txt")

ReadFile = Callable[[Path, ItemOptions], Items]


@dataclass(frozen=True, eq=False)
class _Index:
    """A file that lists the folder's examples, such as ``metadata.csv``. ``examples`` has that of each row, or -1."""

    name: str
    items: Items
    examples: np.ndarray


def read_folder(path: Path, options: ItemOptions, out: Path, read_file: ReadFile) -> Items:
    """Files of one name, such as ``a.wav`` and ``a.txt``, or ``images/a.jpg`` and ``masks/a.png``, are one item."""
    root = path.resolve()
    if out.is_relative_to(root) and not root.is_relative_to(out):
        raise InputError(f"{out} lies among the items. Give --out a folder outside {path}.")
    files = list_loose(root, options.reading)
    about_all = _about_all(files)
    parts = _by_item(sorted(set(files) - set(about_all)))
    listings = _read_listings(root, about_all, options, read_file)
    parts, notes = _as_listed(parts, listings)
    if unlabelled := _unlabelled(parts, listings, options):
        parts = {key: files for key, files in parts.items() if key not in unlabelled}
        said = f"Left out {count(len(unlabelled), 'example')} without a label, such as {min(unlabelled)!r}."
        notes.append(Note.info("unlabelled_folder", said))
    members = list(parts.values())
    indexes = [_Index(name, items, _examples_of(name, items, members)) for name, items in listings.items()]
    indexes = [index for index in indexes if (index.examples >= 0).any()]
    whole = sorted(set(about_all) - {index.name for index in indexes})
    if whole:
        said = f"Every subset gets {count(len(whole), 'file')} whole, as they are of no one example."
        notes.append(Note.info("shared_files", said))
    splits = _splits(list(parts), indexes, path)
    held_out, set_apart = own_splits(splits)

    def write(rows: np.ndarray, place: Path, tested: Tested | None) -> Path:
        rows = np.concatenate([rows, tested.rows if tested else NO_ROWS])
        names = [*whole, *(name for row in rows for name in members[row])]
        link_all({name: root / name for name in names}, place)
        for index in indexes:
            own = np.flatnonzero(np.isin(index.examples, rows))
            if len(own):
                (place / index.name).parent.mkdir(parents=True, exist_ok=True)
                index.items.write(own, place / index.name, None)
        return place

    if options.target and not any(_if_column(options.target, index.items) for index in indexes):
        raise InputError(f"--target names a column, and no list in {path.name} has it. Leave it out.")
    groups = _from_indexes(indexes, len(members), lambda items: items.groups)
    if options.group and not any(_if_column(options.group, index.items) for index in indexes):
        groups = groups_by_name(list(parts), options.group)
    labels = _from_indexes(indexes, len(members), lambda items: items.labels)
    if labels is None and options.group != "folder":
        labels = _classes(list(parts), is_split=held_out is not None)
    inputs = list(map(_input_among, members))
    signals = dict(zip(inputs, signals_of([root / name for name in inputs]), strict=True))
    return Items(
        format="a folder",
        noun="example",
        takes_target=True,
        suffix="",
        write=write,
        digests=_digests(root, members, signals, indexes),
        content=_content(root, inputs, signals),
        shared=b"".join(digest_file(root / name) for name in whole),
        labels=None if labels is None else [own or [] for own in labels],
        groups=groups,
        held_out=held_out,
        set_apart=set_apart,
        train_names_test=held_out is not None,
        is_split_fixed=held_out is not None,
        notes=[*notes, *dict.fromkeys(note for index in indexes for note in index.items.notes)],
    )


def _about_all(files: Sequence[str]) -> list[str]:
    """The files that are no part of one example, by their names or since few others are of their kind."""
    suffixes = Counter(Path(name).suffix for name in files)
    suffixes_on_top = Counter(Path(name).suffix for name in files if "/" not in name)
    has_folders = suffixes_on_top.total() < len(files)
    found = []
    for name in files:
        path = PurePosixPath(name)
        is_on_top = "/" not in name
        is_rare = 10 * (suffixes_on_top if is_on_top else suffixes)[path.suffix] < len(files)
        is_list = path.suffix.lower() in _TABLES or (path.suffix == ".txt" and split_named(path.stem))
        if _ABOUT_ALL.fullmatch(path.name):
            is_about_all = is_on_top or is_rare
        else:
            is_about_all = is_rare and bool(is_list or (is_on_top and has_folders))
        if is_about_all:
            found.append(name)
    return found


def _by_item(names: Iterable[str]) -> dict[str, list[str]]:
    """The files of each item, under the name that they share."""
    parts = defaultdict(list)
    for name in names:
        stem = re.sub(r"\.[A-Za-z]\w*(\.gz)?$", "", name)
        parts[_PART_ENDING.sub("", _PART_FOLDER.sub("", stem))].append(name)
    return parts


def _read_listings(
    root: Path, names: list[str], options: ItemOptions, read_file: ReadFile
) -> dict[str, Items]:
    """The files that may list the examples. One that is no table or list is passed over, unless it must be one."""
    listings = {}
    for name in names:
        if not name.lower().endswith(_LISTS):
            continue
        try:
            items = read_file(root / name, replace(options, group=None, target=None, folders=[root]))
        except InputError:
            if PurePosixPath(name).stem == "metadata" and not name.endswith(".json"):
                raise
            continue
        group = _if_column(options.group, items)
        target = _if_column(options.target, items)
        if group or target:
            items = read_file(root / name, replace(options, group=group, target=target, folders=[root]))
        listings[name] = items
    return listings


def _if_column(name: str | None, items: Items) -> str | None:
    """The name, if the items have such a column."""
    return name if name and matches(name, items.columns) else None


def _as_listed(
    parts: dict[str, list[str]], listings: Mapping[str, Items]
) -> tuple[dict[str, list[str]], list[Note]]:
    """Beside a ``metadata`` file, only the files that it names are loaded, and those of one row are one example."""
    keys = list(parts)
    members = list(parts.values())
    listed: dict[str, list[str]] = {}
    covered = []
    for name, items in listings.items():
        columns = [values for title, values in items.columns.items() if re.search(r"file_names?$", title)]
        if PurePosixPath(name).stem != "metadata" or not columns:
            continue
        covered.append(name.removesuffix(PurePosixPath(name).name))
        for examples in zip(*map(_namer(name, members), columns), strict=True):
            if examples[0] >= 0:
                files = listed.setdefault(keys[examples[0]], [])
                files += [file for row in examples if row >= 0 for file in members[row] if file not in files]
    if not listed:
        return parts, []
    used = {file for files in listed.values() for file in files}
    others = {key: files for key, files in parts.items() if not used.intersection(files)}
    elsewhere = {key: files for key, files in others.items() if not files[0].startswith(tuple(covered))}
    unlisted = len(others) - len(elsewhere)
    notes = []
    if unlisted:
        said = f"Left out {count(unlisted, 'example')} without a labelled row in the metadata."
        notes.append(Note.info("unlabelled_left_out", said))
    return dict(sorted((listed | elsewhere).items())), notes


def _unlabelled(parts: dict[str, list[str]], listings: Mapping[str, Items], options: ItemOptions) -> set[str]:
    """The examples in a folder such as ``unlabelled``, except those that a list names and so may label."""
    are_classes = options.group != "folder" and not options.target
    unlabelled = unlabelled_files(parts, options.reading.marks if are_classes else ())
    if not unlabelled:
        return unlabelled
    keys = list(parts)
    for name, items in listings.items():
        examples = _examples_of(name, items, list(parts.values()))
        unlabelled -= {keys[example] for example in examples if example >= 0}
    return unlabelled


def _examples_of(name: str, items: Items, members: Sequence[list[str]]) -> np.ndarray:
    """The example of each row of a list, or -1. It goes by the column that names the most examples."""
    best = np.full(len(items), -1)
    named = _namer(name, members)
    for values in items.columns.values():
        examples = named(values)
        distinct = len(np.unique(examples[examples >= 0]))
        # A column of classes may name a few files by chance, as 0 and 1 do.
        names_many = distinct > max(len(np.unique(best)) - 1, len(values) / 100)
        if names_many and 2 * (examples >= 0).sum() > len(values):
            best = examples
    return best


def _namer(index: str, members: Sequence[list[str]]) -> Callable[[Sequence[Any]], np.ndarray]:
    """A function that gives the example that each value of a column names, or -1.

    A value names one by a path from the index's folder, or by an ending that only one has.
    """
    endings: dict[str, set[int]] = defaultdict(set)
    paths = {}
    for row, files in enumerate(members):
        for file in files:
            paths[file] = row
            for start in [0, *(slash.end() for slash in re.finditer("/", file))]:
                endings[file[start:]].add(row)
                endings[file[start:].rpartition(".")[0]].add(row)

    def example(value: Any) -> int:
        if not isinstance(value, str) or not value.strip():
            return -1
        words = PurePosixPath(value.strip().replace("\\", "/")).parts
        beside = str(PurePosixPath(index).parent.joinpath(*words))
        if beside in paths:
            return paths[beside]
        for start in range(len(words)):
            rows = endings.get("/".join(words[start:]), set())
            if len(rows) == 1:
                return min(rows)
        return -1

    return lambda values: np.array(list(map(example, values)), int)


def _from_indexes(indexes: Sequence[_Index], total: int, of: Callable[[Items], Any]) -> list[Any] | None:
    """For each example, the value of a row that names it."""
    found: list[Any] = [None] * total
    for index in indexes:
        for example, value in zip(index.examples, of(index.items) or (), strict=False):
            if example >= 0 and not found[example]:
                found[example] = value
    return found if any(value is not None for value in found) else None


def _splits(names: Sequence[str], indexes: Sequence[_Index], path: Path) -> list[str | None]:
    """Each example's split: by its folder, or else by the list that names it."""
    tops = {name: name.partition("/")[0] if "/" in name else "" for name in names}
    by_top = {top: split_named(top) for top in set(tops.values())}
    if "train" in by_top.values() and {"validation", "test"} & set(by_top.values()):
        if None not in by_top.values():
            return [by_top[top] for top in tops.values()]
        if "train" in by_top:
            other = min(top for top, split in by_top.items() if split in ("validation", "test"))
            raise InputError(f"{path} is split already. Give {path / 'train'} with --test {path / other}.")
    splits: list[str | None] = [None] * len(names)
    for index in indexes:
        own = [split_named(PurePosixPath(index.name).stem)] * len(index.items)
        if index.items.held_out is not None:
            own = ["train"] * len(index.items)
            for name, rows in {"validation": index.items.held_out, "test": index.items.set_apart}.items():
                for row in rows:
                    own[row] = name
        for example, split in zip(index.examples, own, strict=True):
            if example >= 0 and splits[example] in (None, "train"):
                splits[example] = split or splits[example]
    return splits


def _classes(names: Sequence[str], *, is_split: bool) -> list[list[Hashable]] | None:
    """Each example's first folder, or that within its split's, if there are few enough of those to be classes."""
    classes = []
    for name in names:
        folders = name.split("/")[:-1]
        if is_split and folders and split_named(folders[0]):
            folders = folders[1:]
        classes.append(tuple(folders[:1]))
    if not 1 < len(set(classes)) <= len(classes) / 2:
        return None
    return [list(own) for own in classes]


def _digests(
    root: Path, members: Sequence[list[str]], signals: Mapping[str, Signal], indexes: Sequence[_Index]
) -> np.ndarray:
    """A digest of each item's files, their folders and its rows in the lists. Any of these may hold its class."""

    def digest_of(name: str) -> bytes:
        known = signals.get(name, Signal()).digest
        return name.rpartition("/")[0].encode(errors="replace") + (known or digest_file(root / name))

    contents = [b"".join(map(digest_of, files)) for files in members]
    for index in indexes:
        for example, digest in zip(index.examples, index.items.digests, strict=True):
            if example >= 0:
                contents[example] += digest
    return digests_of(contents)


def _input_among(files: Sequence[str]) -> str:
    """The file that is an item's input. Copies are told by that, and not by its mask or its transcript."""
    return min(files, key=lambda name: (_ANSWER.search(name) is not None, is_text(name)))


def _content(root: Path, inputs: Sequence[str], signals: Mapping[str, Signal]) -> Content:
    if inputs and all(name.lower().endswith(TEXT_SUFFIXES) for name in inputs):
        return Content.of_texts([decode((root / name).read_bytes()) for name in inputs])
    return Content([signals[name] for name in inputs])
