"""Telling a model's name from the user's own model, which may be given as ``module:object``."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from enoughdata._errors import InputError, option, suggest
from enoughdata._importing import import_object
from enoughdata.curves._hazard_models import LifelinesFitter, OnResiduals, for_censored_times
from enoughdata.curves._models import copy_of, final_step, is_factory
from enoughdata.curves._time_to_event import is_time_to_event


class PrefixedModel(Pipeline):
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
        return import_object(model, option("model", "models/mine.py:make_model"))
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


def on_device(model: Any, device: str | None) -> Any:
    """The model with each of its ``device`` settings replaced."""
    if device is None:
        return model
    if is_factory(model):
        return lambda: on_device(model(), device)
    names = [name for name in getattr(model, "get_params", dict)() if name.rpartition("__")[2] == "device"]
    return copy_of(model).set_params(**dict.fromkeys(names, device)) if names else model
