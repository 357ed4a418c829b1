"""What is predicted. Each public module here defines one `Task`, which registers itself and its metrics."""

from importlib import import_module
from pkgutil import iter_modules
from typing import Any

import numpy as np

from enoughdata._errors import InputError, option, suggest
from enoughdata.curves._metrics import Metric
from enoughdata.curves._time_to_event import is_time_to_event
from enoughdata.curves.tasks._task import METRICS, TASKS, Task

for _module in iter_modules(__path__):
    import_module(f"{__name__}.{_module.name}")

__all__ = ["METRICS", "TASKS", "Task", "choose_task", "get_metric", "task_named"]


def task_named(name: str) -> type[Task]:
    """The task of that name."""
    if name not in TASKS:
        raise InputError(f"There is no task {name!r}. {suggest(name, TASKS)}")
    return TASKS[name]


def choose_task(
    y: np.ndarray, name: str | None, metric: Metric | None = None, model: Any = None
) -> tuple[type[Task], bool]:
    """The task, and whether it had to be guessed from ``y`` because no name, metric or model settles it."""
    of_metric = metric.task if metric else None
    if is_time_to_event(y):
        if name not in (None, "survival"):
            raise InputError(
                f"With {option('event')} the task is survival, not {name}. Leave out one of them."
            )
        name = "survival"
    stated = name or of_metric or _task_of_model(model)
    task = task_named(stated) if stated else next(task for task in TASKS.values() if task.suits(y))
    if of_metric not in (None, task.name):
        fitting = ", ".join(other.name for other in task.metrics)
        raise InputError(f"The metric {metric} cannot score {task.name}. Choose from {fitting}.")
    return task, stated is None


def _task_of_model(model: Any) -> str | None:
    """The task that a scikit-learn estimator declares, if it does."""
    try:
        declared = model.__sklearn_tags__().estimator_type
    except AttributeError:
        return None
    return next((name for name, task in TASKS.items() if task.estimator_type == declared), None)


def get_metric(metric: str | Metric) -> Metric:
    """The metric of that name, however it is capitalised, or the user's own."""
    if isinstance(metric, Metric):
        return metric
    if not isinstance(metric, str):
        raise InputError(
            "A metric is a name, or states its direction and range: "
            "enoughdata.Metric('mine', function, greater_is_better=True, range=(0, 1))."
        )
    name = metric.strip().lower().replace("-", "_").replace(" ", "_").replace("²", "2")
    if name not in METRICS:
        raise InputError(f"There is no metric {metric!r}. {suggest(metric, METRICS)}")
    return METRICS[name]
