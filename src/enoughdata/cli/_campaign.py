"""What ``audit``, ``pick`` and ``trim`` share in a campaign: its folder, its settings, and the next command."""

from collections.abc import Iterable
from contextlib import suppress
from itertools import count
from os.path import lexists
from pathlib import Path
from typing import TYPE_CHECKING, Any

from enoughdata._campaign.settings import (
    EVERYTHING,
    MEMORY_FILE,
    NAMES,
    PATHS,
    PRIVATE,
    READING,
    Settings,
    among,
    batches_drawn,
    command_line,
    given,
    path_from,
    peek,
)
from enoughdata._errors import InputError

if TYPE_CHECKING:
    from enoughdata._audit.campaign import Past
    from enoughdata._data.additions import Additions
    from enoughdata._data.options import AuditOptions
    from enoughdata._data.request import FileRequest

USUAL_FOLDER = Path("enoughdata-report")
_SETTINGS = {"target": "y", "group": "groups", "weight": "sample_weight"}  # By the commands' parameters.


def folder_of_campaign(named: Path | None) -> Path:
    """The folder that was named; or else the working folder if it is a report's; or else the usual one."""
    if named is not None:
        return named
    return Path() if Path(PRIVATE).is_dir() else USUAL_FOLDER


def typed_settings(arguments: dict[str, Any]) -> Settings:
    """Those among a command's arguments, with its flags for reading."""
    named = {_SETTINGS.get(name, name): value for name, value in arguments.items()}
    return given(among(named | arguments["reading"], NAMES))


def data_of(typed: Path | None, folder: Path) -> Path:
    """The data that was named, or else that of the last audit in the folder."""
    if typed is not None:
        return typed
    remembered = peek(folder).get("data")
    if remembered is None:
        raise InputError(f"Name the data: {folder} remembers no audit of a file or a folder.")
    return Path(path_from(Path(), remembered))


def past_in(folder: Path, data: Path, forgotten: Iterable[str]) -> "Past | None":
    """The last round in the folder."""
    from enoughdata._audit.campaign import Past
    from enoughdata._audit.report import checked_results, load_results, subject_of_report
    from enoughdata._campaign.memory import load_memory

    if EVERYTHING in forgotten:
        return None
    memory = load_memory(folder)
    saved = None
    with suppress(InputError):
        saved = load_results(folder)
    if memory is None:
        return Past(saved, None, lends_settings=False) if saved else None
    if saved is None or subject_of_report(saved) != memory.subject:
        # The memory has a copy of its own, without the findings.
        saved = checked_results(memory.report, folder / PRIVATE / MEMORY_FILE)
    # Cropped images and trimmed texts are not recognised, so nothing may hang on single examples.
    is_trimmed = memory.trimmed == path_from(folder, data) and not (memory.batches or memory.verdicts)
    return Past(saved, memory, is_assumed=is_trimmed)


def file_request(settings: Settings, options: "AuditOptions", additions: "Additions | None") -> "FileRequest":
    """The request for the files that the settings name."""
    from enoughdata._audit.campaign import roles_of
    from enoughdata._data.request import FileRequest

    paths = among(settings, PATHS)
    return FileRequest(
        path=paths["data"],
        roles=roles_of(settings),
        options=options,
        flags=among(settings, READING),
        test=paths.get("test"),
        text=settings.get("text"),
        image_column=settings.get("image_column"),
        boxes=False if settings.get("no_boxes") else paths.get("boxes"),
        pool=paths.get("pool"),
        additions=additions,
    )


def runnable(words: tuple[str, ...], folder: Path) -> str:
    """A report's command as it runs from the working folder, with the file that it will write."""
    command = words[0]
    if command == "audit":
        return command_line(*words, "--out", folder)
    return command_line(*words, "--from", folder, "--out", new_place(command, folder, peek(folder)))


def new_place(command: str, folder: Path, settings: Settings) -> Path:
    """A free name in the report's folder for a batch or for the trimmed data, in the form that it needs."""
    source = settings["data"]
    stem = "trimmed"
    first = 1
    if command == "pick":
        source = settings.get("pool", source)
        stem = "batch"
        first = batches_drawn(folder) + 1
    if folder.resolve().is_relative_to(source.expanduser().resolve()):  # The input is never written into.
        folder = Path(path_from(Path(), source.expanduser().resolve().parent))
    suffix = _suffix_of_copy(source.expanduser(), command, settings)
    numbers = (number for number in count(first) if not any(map(lexists, folder.glob(f"{stem}-{number}*"))))
    return folder / f"{stem}-{next(numbers)}{suffix}"


def _suffix_of_copy(source: Path, command: str, settings: Settings) -> str:
    """Files go into a folder, and a table keeps its format if that can be written."""
    from enoughdata._io.bytes import reading
    from enoughdata._io.folders import is_collection
    from enoughdata._io.formats.label_studio import Tasks
    from enoughdata._io.images.arrays import holds_arrays
    from enoughdata._io.images.tables import names_images
    from enoughdata._io.tables.files import format_suffix, open_table
    from enoughdata._io.tables.source import ReadOptions, Source

    options = ReadOptions(**among(settings, READING))
    if is_collection(source):
        return ""
    if holds_arrays(source):
        return "" if command == "pick" else ".npz"
    if command == "trim" and names_images(source, options):
        return ""
    with reading(source):
        table = open_table(Source(source, options))
    if command == "pick" and isinstance(table, Tasks):
        return ".json"
    return format_suffix(source) if format_suffix(source) in table.suffixes else table.suffixes[0]
