"""Setting up the audit of what Python code gives: a table, images or texts."""

from dataclasses import replace
from itertools import islice
from os import PathLike
from typing import Any

from enoughdata._audit._own_models import names_encoder
from enoughdata._audit._setup import Settings, Setup
from enoughdata._audit._subject import Roles
from enoughdata._errors import InputError
from enoughdata._kinds.images._given import are_images
from enoughdata._kinds.tables._kind import set_up_table
from enoughdata._reading._columns import as_frame, kind_of
from enoughdata._reading.table import tidy_frame
from enoughdata._reading.table._names import matches


def set_up_given(X: Any, roles: Roles, settings: Settings, test: Any, text: str | None, boxes: Any) -> Setup:
    """Each kind's code is imported when it is met."""
    if isinstance(X, str | PathLike):
        raise InputError(
            f"X is the data itself, not its path. Read {str(X)!r} first, with pandas or enoughdata.data, or use "
            "the command line."
        )
    if text is None and are_images(X):
        from enoughdata._kinds.images._kind import set_up_images

        return set_up_images(X, roles, settings, test, boxes)
    refuse_image_options(settings, boxes, "X")
    of_text = (
        text is not None
        or _are_strings(X)
        or (hasattr(X, "columns") and wants_text(X, roles, settings.model))
    )
    tidy_inputs = not of_text and (
        settings.model is None or (isinstance(settings.model, str) and ":" not in settings.model)
    )
    skip = [*roles.ignore, *[roles.groups] * isinstance(roles.groups, str)]
    X, y, notes = tidy_frame(X, roles.y, inputs=tidy_inputs, skip=skip)
    if isinstance(test, tuple) and len(test) > 1:
        *pair, of_test = tidy_frame(*test[:2], inputs=tidy_inputs, skip=skip)
        test = (*pair, *test[2:])
    elif test is not None and isinstance(y, str):
        test, _, of_test = tidy_frame(test, y, inputs=tidy_inputs, skip=skip)
    else:
        of_test = []
    if of_text:
        from enoughdata._kinds.texts._kind import set_up_text

        setup = set_up_text(X, replace(roles, y=y), settings, test, column=text)
    else:
        setup = set_up_table(X, replace(roles, y=y), settings, test)
    return replace(setup, warnings=[*notes, *(f"Test set: {note}" for note in of_test), *setup.warnings])


def wants_text(table: Any, roles: Roles, model: Any) -> bool:
    """Whether a table is audited as texts: for a model of texts, or by default if its one input is text."""
    name = "auto" if model is None else model.strip().lower() if isinstance(model, str) else None
    if name != "auto":
        return name is not None and (name in ("tfidf", "encoder") or names_encoder(model))
    frame = as_frame(table)
    columns = dict(zip(frame.columns.map(str), frame.columns, strict=True))
    named = [
        role for role in (roles.y, roles.groups, roles.time, roles.sample_weight) if isinstance(role, str)
    ]
    others = {column for given in (*named, *roles.ignore) for column in matches(str(given), columns)}
    inputs = [column for name, column in columns.items() if name not in others]
    return len(inputs) == 1 and kind_of(frame[inputs[0]]) == "text"


def refuse_image_options(settings: Settings, boxes: Any, source: str) -> None:
    """Refuse an option that would otherwise be ignored."""
    given = {"--boxes": boxes, "--image-size": settings.image_size, "--sample": settings.sample}
    if flags := [flag for flag, value in given.items() if value is not None]:
        raise InputError(f"{flags[0]} is for images, and {source} holds none. Leave it out.")


def _are_strings(X: Any) -> bool:
    flat = isinstance(X, list | tuple) or len(getattr(X, "shape", ())) == 1
    return flat and any(isinstance(value, str) for value in islice(X, 100))
