"""Reading and writing folders of text files, each of which is one text."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from enoughdata._errors import InputError, listing
from enoughdata._files import check_new_place, new_folder
from enoughdata._reading._class_folders import sort_into_classes
from enoughdata._reading._encodings import BOM
from enoughdata._reading._folders import TEXT_SUFFIXES, is_text, list_data
from enoughdata._reading.table._options import AUTOMATIC, ReadOptions
from enoughdata._reading.table._source import Source
from enoughdata._reading.table._text import example, open_text


class TextFile(NamedTuple):
    """A file's text, with its line ends as they are, and how it was encoded."""

    text: str
    encoding: str
    has_bom: bool


def read_text_files(path: Path, options: ReadOptions = AUTOMATIC) -> tuple[dict[str, TextFile], list[str]]:
    """The text files of a folder or an archive by name, and notes on what was guessed or skipped."""
    files, notes = list_data(path, TEXT_SUFFIXES, options)
    read: dict[str, TextFile] = {}
    guessed: dict[str, dict[str, str]] = {}  # by encoding, each file's name and a word from it
    size = 0
    for name in filter(is_text, files):
        content = files[name].read_bytes()
        options.allow_table(size := size + len(content), path)
        with suppress(InputError):
            text = open_text(Source(Path(name), options, content=content))
            with text.lines() as lines:
                read[name] = TextFile(lines.read(), text.encoding, text.has_bom)
            if text.source.notes and not text.has_bom:
                guessed.setdefault(text.encoding, {})[name] = example(text)
    if not read:
        raise InputError(
            f"No file in {path} could be read as text. Give files that end in .txt, and if need be name "
            "their encoding with --encoding."
        )
    if others := [name for name in files if not is_text(name)]:
        notes.append(f"Skipped files of other kinds: {listing(others, most=3)}.")
    if unreadable := [name for name in files if is_text(name) and name not in read]:
        notes.append(
            f"Skipped files that could not be read as text: {listing(unreadable, most=3)}. If they are text, "
            "name their encoding with --encoding."
        )
    for encoding, names in guessed.items():
        notes.append(
            f"Read {listing(names, most=3)} as {encoding}; --encoding overrides that, if "
            f"{next(iter(names.values()))} is misspelt."
        )
    return read, notes


def read_labelled_texts(path: Path, options: ReadOptions = AUTOMATIC) -> tuple[pd.DataFrame, list[str]]:
    """By name, the ``text``, ``label`` and ``is_test`` of each file in one folder a class; and the notes."""
    files, notes = read_text_files(path, options)
    classes = sort_into_classes(files, path, noun="text files", exact=options.exact_labels)
    texts = pd.Series([files[name].text for name in classes.names], dtype=object)
    is_test = False if classes.is_test is None else classes.is_test
    frame = pd.DataFrame({"text": texts, "label": classes.labels, "is_test": is_test})
    frame.index = pd.Index(classes.names, dtype=object)
    return frame, [*classes.warnings, *notes, *classes.notes]


def write_text_files(files: Mapping[str, TextFile], out: Path, source: Path) -> None:
    """Write a new folder or archive, which appears whole or not at all. ``source`` is where they were read."""
    check_new_place(out, source)
    with new_folder(out) as folder:
        for name, file in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            marked = BOM + file.text if file.has_bom else file.text
            (folder / name).write_bytes(marked.encode(file.encoding))
