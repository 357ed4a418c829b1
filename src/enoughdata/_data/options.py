"""The user's choices, the model among them, checked before any data is read."""

import math
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from enoughdata._curves.metrics import Metric
from enoughdata._curves.models import copy_of, final_step, is_factory
from enoughdata._curves.targets import is_time_to_event
from enoughdata._curves.tasks import get_metric, task_named
from enoughdata._curves.tasks._task import TASKS
from enoughdata._curves.tasks.survival import LifelinesFitter, OnResiduals, for_censored_times
from enoughdata._errors import InputError, need_count, need_number, option, suggest
from enoughdata._forecast.options import ForecastOptions
from enoughdata._running.libraries import import_object
from enoughdata.size._formulas import between
from enoughdata.size._test_set import ALPHA, check_difference


@dataclass(frozen=True)
class PlanningOptions:
    """What the stage for planning a study is asked. None leaves it the usual choice."""

    width: float | None = None
    gap: float | None = None
    power: float | None = None
    parameters: int | None = None
    horizon: float | None = None

    def check(self, metric: Metric) -> None:
        """Refuse what is impossible."""
        for name in ("width", "gap"):
            if (amount := getattr(self, name)) is not None:
                check_difference(name, amount, metric)
        if self.power is not None:
            between("power", self.power, ALPHA, 1, "the chance of finding the gap")
        if self.horizon is not None:
            between("horizon", self.horizon, 0, math.inf, "the time at which risk is predicted")
        if self.parameters is not None:
            need_count(1, parameters=self.parameters)


@dataclass(frozen=True, eq=False)
class AuditOptions:
    """Each field is the parameter of :func:`enoughdata.audit` of that name. ``seed`` is its ``random_state``."""

    model: Any = None
    metric: str | Metric | None = None
    task: str | None = None
    seed: int = 0
    device: str | None = None
    sizes: Any = None
    repeats: int = 5
    image_size: int | None = None
    sample: int | None = None
    only: Any = None
    trust: tuple[str, ...] = ()
    keep_copies: bool = False
    column_costs: Any = None
    max_loss: float | None = None
    review_cost: float | None = None
    cheap_cost: float | None = None
    no_label: Any = None
    forecast: ForecastOptions = field(default_factory=ForecastOptions)
    planning: PlanningOptions = field(default_factory=PlanningOptions)

    def __post_init__(self) -> None:
        need_count(1, repeats=self.repeats)
        for name in ("review_cost", "cheap_cost"):
            if getattr(self, name) is not None:
                need_number(option(name).removesuffix("="), getattr(self, name), zero=True)
        tasks = TASKS.values() if self.task is None else [task_named(self.task)]
        self.forecast.check_goal(
            [self.chosen_metric] if self.chosen_metric else [task.metrics[0] for task in tasks]
        )

    @property
    def chosen_metric(self) -> Metric | None:
        """The metric, if one was chosen."""
        return None if self.metric is None else get_metric(self.metric)

    @property
    def is_thorough(self) -> bool:
        """Whether stages were asked for by name. They then skip nothing, not even what cannot change the decision."""
        return self.only is not None

    @property
    def has_own_model(self) -> bool:
        """Whether the model is the user's code, and not the name of one of ours."""
        return self.model is not None and (not isinstance(self.model, str) or ":" in self.model)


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
