"""The user's own object, named as ``module:object``."""

import sys
from functools import reduce
from importlib import import_module
from pathlib import Path
from typing import Any

from enoughdata._errors import InputError, describe, suggest


def import_object(reference: str, example: str) -> Any:
    """The module may be installed, in the working folder, or given as the path of a ``.py`` file, as in ``example``."""
    place, _, attribute = reference.rpartition(":")
    folder, name = (Path(place).parent, Path(place).stem) if place.endswith(".py") else (Path(), place)
    if (entry := str(folder.resolve())) not in sys.path:
        sys.path.insert(0, entry)  # Worker processes inherit the path, and import the module themselves.
    try:
        module = import_module(name)
    except (Exception, SystemExit) as error:
        raise InputError(
            f"The module {place!r} could not be imported ({describe(error)}). Run the command in the folder "
            f"that holds it, or give its path, as in {example}."
        ) from error
    try:
        return reduce(getattr, attribute.split("."), module)
    except AttributeError as error:
        public = [name for name in vars(module) if not name.startswith("_")]
        raise InputError(f"{place} has no object {attribute!r}. {suggest(attribute, public)}") from error
