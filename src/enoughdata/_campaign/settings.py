"""The settings that a campaign remembers, by the names of the parameters of :func:`enoughdata.audit`.

This module imports nothing slow, since the command line needs it to see that an audit has not changed.
"""

import hashlib
import json
import os
import shlex
import sys
from collections.abc import Collection
from contextlib import suppress
from numbers import Real
from pathlib import Path
from typing import Any

from enoughdata._errors import InputError, option, remedy, suggest

Settings = dict[str, Any]

PRIVATE = ".campaign"  # The subfolder of a report's folder that is not for sending on.
MEMORY_FILE = "memory.json"
EVERYTHING = "all"  # What `forget` calls the whole campaign.
_UNREADABLE = (OSError, ValueError, KeyError, TypeError, AttributeError)  # What a damaged memory raises.

LOST = object()  # In the place of a setting that was given, and cannot be recalled.

PATHS = ("data", "test", "pool", "boxes", "column_costs")
CODE = ("model", "metric")
TERMS = ("goal", "confidence", "label_cost", "penalty", "rounds", "currency", "spend")
FILE_FORMAT = ("encoding", "delimiter", "decimal", "date_order", "header", "sheet")
LIMITS = ("max_cells", "max_pixels", "max_unpacked", "max_depth")
READING = (*FILE_FORMAT, "exact_labels", "no_label", *LIMITS)
ROLES = ("y", "groups", "time", "event", "sample_weight", "slice_by", "picked", "cheap", "votes")
_OTHERS = ("task", "review_cost", "cheap_cost", "ignore", "trust", "keep_copies", "text", "max_loss")
_OF_IMAGES = ("image_column", "no_boxes", "image_size", "sample")
NAMES = (*PATHS, *ROLES, *CODE, *TERMS, *_OTHERS, *_OF_IMAGES, *READING)

# By setting, those that mean nothing without it, and those that a new value of it outdates.
_NEEDED_BY = {"goal": ("penalty",), "label_cost": ("penalty", "spend"), "cheap": ("cheap_cost",)}
_OUTDATES = {
    "metric": ("goal", "penalty", "max_loss"),
    "task": ("metric", "goal", "penalty", "max_loss"),
    "boxes": ("no_boxes",),
    "no_boxes": ("boxes",),
}


def given(values: Settings) -> Settings:
    """Those that have a value."""
    return {name: value for name, value in values.items() if not _is_unset(value)}


def among(settings: Settings, names: Collection[str]) -> Settings:
    """Those of these names."""
    return {name: value for name, value in settings.items() if name in names}


def _is_unset(value: Any) -> bool:
    return value is None or value is False or (isinstance(value, list | tuple) and not value)


def to_forget(names: Collection[str]) -> set[str]:
    """The settings that the user has named as flags or as parameters, and those that depend on them."""
    known = {option(name).strip("-=").replace("_", "-"): name for name in NAMES} | {EVERYTHING: EVERYTHING}
    found = set()
    for name in names:
        key = str(name).strip("- ").lower().replace("_", "-")
        if key not in known:
            raise InputError(f"There is no setting {name!r} for {option('forget')}. {suggest(name, known)}")
        found |= {known[key], *_NEEDED_BY.get(known[key], ())}
    return found


def still_holding(
    remembered: Settings, typed: Settings, forgotten: Collection[str], as_run: Settings
) -> Settings:
    """The remembered settings that the typed ones neither replace nor outdate.

    ``as_run`` has the last round's metric and task, also where those were chosen by default.
    """
    dropped = {*typed, *forgotten}
    for name, outdated in _OUTDATES.items():
        before = (remembered.get(name), as_run.get(name))
        is_changed = name in typed and getattr(typed[name], "name", typed[name]) not in before
        if (is_changed and before[0] is not LOST) or (name in forgotten and name in remembered):
            dropped.update(outdated)
    return {name: value for name, value in remembered.items() if name not in dropped}


def in_words(settings: Settings) -> list[str]:
    """Each as the user would type it, but without the folders of any path."""
    said = []
    for name, value in settings.items():
        if name == "data":
            continue
        if value is True:
            said.append(remedy(cli=option(name), python=option(name, True)))
        elif isinstance(value, list | tuple):
            said.append(remedy(cli=" ".join(option(name, one) for one in value), python=option(name, value)))
        elif isinstance(value, Path) or (name in CODE and isinstance(value, str)):
            said.append(option(name, Path(value).name))
        elif isinstance(value, str | Real):
            said.append(option(name, int(value) if isinstance(value, float) and value % 1 == 0 else value))
        else:
            said.append(f"the {name.replace('_', ' ')}")
    return said


def as_stored(settings: Settings, folder: Path) -> Settings:
    """The plain values. Paths start from the report's ``folder``, so that a project can be moved whole."""
    stored = {}
    for name, value in settings.items():
        if isinstance(value, Path):
            stored[name] = path_from(folder, value)
        elif is_plain(value):
            stored[name] = value
    return stored


def is_plain(value: Any) -> bool:
    """Whether JSON holds the value as it is."""
    if isinstance(value, list | tuple):
        return all(map(is_plain, value))
    return isinstance(value, str | Real)


def from_stored(stored: Settings, folder: Path) -> Settings:
    """The reverse of `as_stored`."""
    return among(stored, NAMES) | {
        name: (folder / stored[name]).resolve() for name in PATHS if name in stored
    }


def path_from(folder: Path, path: Path) -> str:
    """The way from ``folder`` to ``path``, or all of that if it is on another drive."""
    path = path.expanduser().resolve()
    with suppress(ValueError):
        return os.path.relpath(path, folder.resolve())
    return str(path)


def peek(folder: Path) -> Settings:
    """The settings that a folder remembers, without checking anything. There are none if it cannot be read."""
    try:
        return from_stored(_unchecked(folder)["settings"], folder)
    except _UNREADABLE:
        return {}


def batches_drawn(folder: Path) -> int:
    """How many batches a folder remembers, wherever they were written. There are none if it cannot be read."""
    try:
        return len(_unchecked(folder)["batches"])
    except _UNREADABLE:
        return 0


def _unchecked(folder: Path) -> Any:
    return json.loads((folder / PRIVATE / MEMORY_FILE).read_bytes())


def command_line(*words: object) -> str:
    """A command of ours, quoted for the shell. A path that begins with a dash is no flag."""
    shown = [f"./{word}" if isinstance(word, Path) and str(word)[0] == "-" else str(word) for word in words]
    return shlex.join(["enoughdata", *shown])


# A model or a metric that names code. A folder may have come from somebody else, so naming the code in it is not
# enough to have it run. The user's own cache says which code they have run in which campaign, and from where.


def names_code(value: Any) -> bool:
    """Whether a model or a metric is text other than a built-in one's name."""
    return isinstance(value, str) and not value.strip().replace("_", "").isalnum()


def vouch_for(reference: str, campaign: str) -> None:
    """Record that the user has run this code. If the cache cannot be written, they will have to name it again."""
    from enoughdata._files import write_text

    with suppress(InputError):
        write_text(_voucher(reference, campaign), str(Path.cwd()))


def vouched_for(reference: str, campaign: str) -> str | None:
    """The reference in a form that works from the working folder, or None if the user has never run it."""
    try:
        home = Path(_voucher(reference, campaign).read_text(encoding="utf-8"))
    except OSError:
        return None
    if home == Path.cwd() or not home.is_dir():
        return reference
    place, colon, name = reference.rpartition(":")
    if (home / reference).is_dir():
        return str(home / reference)
    if place and (home / f"{place.removesuffix('.py')}.py").is_file():
        return f"{home / place.removesuffix('.py')}.py:{name}"
    if colon and str(home) not in sys.path:
        sys.path.append(str(home))
    return reference


def _voucher(reference: str, campaign: str) -> Path:
    from enoughdata._io.bytes import cache_folder

    return cache_folder() / "own-code" / hashlib.sha256(ascii([campaign, reference]).encode()).hexdigest()
