"""Telling a model's name from the user's own model, which may be given as ``module:object``."""

import sys
from collections.abc import Collection
from functools import reduce
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from enoughdata._errors import InputError, option, suggest
from enoughdata.curves._hazard_models import LifelinesFitter, OnResiduals, for_censored_times
from enoughdata.curves._models import describe, final_step, is_factory
from enoughdata.curves._time_to_event import is_time_to_event


class Preceded(Pipeline):
    """Our steps before the user's model. A plain pipeline asks if that is fitted, which it may be unable to say."""

    def __sklearn_is_fitted__(self) -> bool:
        return True


def resolve_model(model: Any, names: Collection[str]) -> Any:
    """A known name stays a name; ``module:object`` is imported; anything else is the user's model already."""
    if model is None:
        return "auto"
    if not isinstance(model, str):
        return model
    if ":" in model:
        return _imported(model)
    if (name := model.strip().lower()) not in names:
        raise InputError(
            f"There is no model {model!r}. {suggest(model, names)} Name your own as module:object."
        )
    return name


def for_target(model: Any, y: np.ndarray) -> Any:
    """A resolved model, wrapped if it cannot take these targets as it is."""
    if isinstance(model, str) or not is_time_to_event(y):
        return model
    return (lambda: for_censored_times(model())) if is_factory(model) else for_censored_times(model)


def name_of(model: Any) -> str:
    """What a report calls the user's model."""
    last = final_step(model)
    name = str(last) if isinstance(last, LifelinesFitter | OnResiduals) else type(last).__name__
    return f"{name} in a pipeline" if isinstance(model, Pipeline) else name


def names_encoder(model: str) -> bool:
    """Whether a model's name is that of a folder, or of a network on Hugging Face."""
    on_hub = "/" in model and ":" not in model and not model.endswith(".py")
    return on_hub or (Path(model) / "config.json").is_file()


def _imported(reference: str) -> Any:
    """The module may be installed, in the working folder, or given as the path of a ``.py`` file."""
    place, _, attribute = reference.rpartition(":")
    folder, name = (Path(place).parent, Path(place).stem) if place.endswith(".py") else (Path(), place)
    if (entry := str(folder.resolve())) not in sys.path:
        sys.path.insert(0, entry)  # Worker processes inherit the path, and import the module themselves.
    try:
        module = import_module(name)
    except Exception as error:
        raise InputError(
            f"The module {place!r} could not be imported ({describe(error)}). Run the command in the folder "
            f"that holds it, or give its path, as in {option('model', 'models/mine.py:make_model')}."
        ) from error
    try:
        return reduce(getattr, attribute.split("."), module)
    except AttributeError as error:
        public = [name for name in vars(module) if not name.startswith("_")]
        raise InputError(f"{place} has no object {attribute!r}. {suggest(attribute, public)}") from error


def on_device(model: Any, device: str | None) -> Any:
    """The model with each of its ``device`` settings replaced."""
    if device is None:
        return model
    if is_factory(model):
        return lambda: on_device(model(), device)
    names = [name for name in getattr(model, "get_params", dict)() if name.rpartition("__")[2] == "device"]
    return clone(model).set_params(**dict.fromkeys(names, device)) if names else model
