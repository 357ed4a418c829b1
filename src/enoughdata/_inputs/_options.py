"""The user's choices, checked before any data is read."""

import math
from dataclasses import dataclass, field
from typing import Any

from enoughdata._checks import need_count, need_number
from enoughdata._errors import InputError, option, suggest
from enoughdata._forecast._options import ForecastOptions
from enoughdata.curves._metrics import Metric
from enoughdata.curves.tasks import TASKS, get_metric, task_named
from enoughdata.size._result import between
from enoughdata.size._test_set import ALPHA, check_difference

STAGES = ("forecast", "inputs", "labels", "models", "dimension", "planning")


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
    no_label: Any = None
    forecast: ForecastOptions = field(default_factory=ForecastOptions)
    planning: PlanningOptions = field(default_factory=PlanningOptions)

    def __post_init__(self) -> None:
        need_count(1, repeats=self.repeats)
        if self.review_cost is not None:
            need_number(option("review_cost").removesuffix("="), self.review_cost, zero=True)
        for stage in self.stages:
            if stage not in STAGES:
                raise InputError(
                    f"There is no stage {stage!r} for {option('only')}. {suggest(stage, STAGES)}"
                )
        if not self.stages:
            raise InputError(f"{option('only')} names no stage. {suggest('', STAGES)}")
        tasks = TASKS.values() if self.task is None else [task_named(self.task)]
        self.forecast.check_goal([self.scorer] if self.scorer else [task.metrics[0] for task in tasks])

    @property
    def scorer(self) -> Metric | None:
        """The metric, if one was chosen."""
        return None if self.metric is None else get_metric(self.metric)

    @property
    def stages(self) -> list[str]:
        """The stages to run."""
        if self.only is None:
            return list(STAGES)
        given = self.only if isinstance(self.only, list | tuple | set | frozenset) else [self.only]
        return [name.strip().lower() for names in given for name in str(names).split(",")]

    @property
    def has_own_model(self) -> bool:
        """Whether the model is the user's code, and not the name of one of ours."""
        return self.model is not None and (not isinstance(self.model, str) or ":" in self.model)
