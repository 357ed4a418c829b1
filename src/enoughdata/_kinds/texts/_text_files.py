"""Reading and writing folders of text files, each of which is one text."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from io import BytesIO
from pathlib import Path
from typing import IO, NamedTuple

import pandas as pd

from enoughdata._errors import InputError, listing
from enoughdata._files import check_new_place, new_folder
from enoughdata._reading._class_folders import sort_into_classes
from enoughdata._reading._folders import TEXT_SUFFIXES, Member, is_text, list_data
from enoughdata._reading.table._options import AUTOMATIC, ReadOptions
from enoughdata._reading.table._source import Source
from enoughdata._reading.table._text import Text, survey

_POOLED_FILES = _POOLED_BYTES = 1000


class TextFile(NamedTuple):
    """A file's text, with its line ends as they are, and how it was encoded."""

    text: str
    encoding: str
    has_bom: bool


@dataclass
class _InMemory(Source):
    content: bytes = b""

    def open(self) -> IO[bytes]:
        return BytesIO(self.content)


def read_text_files(path: Path, options: ReadOptions = AUTOMATIC) -> tuple[dict[str, TextFile], list[str]]:
    """The text files of a folder or an archive by name, and notes on what was guessed or skipped."""
    files, notes = list_data(path, TEXT_SUFFIXES, options)
    surveyed = _survey_all({name: files[name] for name in filter(is_text, files)}, path, options)
    read: dict[str, TextFile] = {}
    guessed: dict[str, list[str]] = {}
    for name, text in surveyed.items():
        try:
            with text.lines() as lines:
                read[name] = TextFile(lines.read(), text.encoding, text.has_bom)
        except InputError:
            continue
        if text.source.notes and not text.has_bom:
            guessed.setdefault(text.encoding, []).append(name)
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
        notes.append(f"Read {listing(names, most=3)} as {encoding}; --encoding overrides that.")
    return read, notes


def read_labelled_texts(path: Path, options: ReadOptions = AUTOMATIC) -> tuple[pd.DataFrame, list[str]]:
    """The ``text``, ``label`` and ``is_test`` of each file in a layout of one folder a class, and the notes."""
    files, notes = read_text_files(path, options)
    classes = sort_into_classes(files, path, noun="text files")
    texts = pd.Series([files[name].text for name in classes.names], dtype=object)
    is_test = False if classes.is_test is None else classes.is_test
    frame = pd.DataFrame({"text": texts, "label": classes.labels, "is_test": is_test})
    return frame, [*classes.warnings, *notes, *classes.notes]


def _survey_all(files: Mapping[str, Member], path: Path, options: ReadOptions) -> dict[str, Text]:
    """The encoding of each file that is text, found as for a table."""
    surveyed, size = {}, 0
    for name, member in files.items():
        content = member.read_bytes()
        options.allow_table(size := size + len(content), path)
        try:
            surveyed[name] = survey(_InMemory(Path(name), options, content=content))
        except InputError:
            continue
    # One short file says little about a legacy encoding, and the files of one set mostly share theirs.
    if legacy := [
        name for name, text in surveyed.items() if text.source.notes and "utf" not in text.encoding
    ]:
        pooled = b"\n".join(files[name].read_bytes()[:_POOLED_BYTES] for name in legacy[:_POOLED_FILES])
        if "utf" not in (shared := survey(_InMemory(path, options, content=pooled)).encoding):
            surveyed |= {name: replace(surveyed[name], encoding=shared) for name in legacy}
    return surveyed


def write_text_files(files: Mapping[str, TextFile], out: Path, source: Path) -> None:
    """Write a new folder or archive, which appears whole or not at all. ``source`` is where they were read."""
    check_new_place(out, source)
    with new_folder(out) as folder:
        for name, file in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            marked = "\N{BYTE ORDER MARK}" * file.has_bom + file.text
            (folder / name).write_bytes(marked.encode(file.encoding))
