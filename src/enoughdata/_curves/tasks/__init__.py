"""What is predicted. Each public module here defines one `Task`, which registers itself and its metrics."""

import re
from importlib import import_module
from pkgutil import iter_modules
from typing import Any

import numpy as np
from sklearn.metrics import get_scorer, get_scorer_names

from enoughdata._curves.metrics import Metric, reported_metric
from enoughdata._curves.scorers import from_scorer, is_scorer
from enoughdata._curves.targets import is_indicator, is_one_hot, is_time_to_event
from enoughdata._curves.tasks._task import METRICS, TASKS, Task, are_class_codes
from enoughdata._curves.tasks.classification import takes_codes, with_parameter
from enoughdata._errors import InputError, option, suggest
from enoughdata._running.libraries import import_object

for _module in iter_modules(__path__):
    import_module(f"{__name__}.{_module.name}")

__all__ = [
    "METRICS",
    "TASKS",
    "Task",
    "are_class_codes",
    "choose_task",
    "find_metric",
    "get_metric",
    "holds_classes",
    "task_named",
]


def task_named(name: str) -> type[Task]:
    """The task of that name."""
    if name not in TASKS:
        raise InputError(f"There is no task {name!r}. {suggest(name, TASKS)}")
    return TASKS[name]


def choose_task(
    y: np.ndarray, name: str | None, metric: Metric | None = None, model: Any = None
) -> tuple[type[Task], bool]:
    """The task, and whether it had to be guessed from ``y`` because no name, metric or model settles it."""
    if is_time_to_event(y):
        if name not in (None, "survival"):
            raise InputError(
                f"With {option('event')} the task is survival, not {name}. Leave out one of them."
            )
        name = "survival"
    stated = _stated_task(name, metric, model)
    task = task_named(stated) if stated else next(task for task in TASKS.values() if task.suits(y))
    if name is None and task.name == "classification" and is_indicator(y):
        task = TASKS["multilabel"]
    if metric and not _can_score(metric, task):
        fitting = ", ".join(other.name for other in task.metrics)
        raise InputError(f"The metric {metric} cannot score {task.name}. Choose from {fitting}.")
    return task, stated is None


def _can_score(metric: Metric, task: type[Task]) -> bool:
    """Most of scikit-learn's metrics of classes take several labels too. Ours need a counterpart."""
    if task.name == "multilabel" and metric.task == "classification":
        return metric.name in task.aliases or not (metric in METRICS.values() or takes_codes(metric))
    return metric.task in (None, task.name)


def holds_classes(y: np.ndarray, name: str | None, metric: Metric | None, model: Any) -> bool:
    """Whether ``y`` is one-hot, and nothing says that its columns are labels or numbers of their own."""
    return _stated_task(name, metric, model) in (None, "classification") and is_one_hot(y)


def _stated_task(name: str | None, metric: Metric | None, model: Any) -> str | None:
    """The task that the user names, or else that the metric needs, or else that a scikit-learn estimator declares."""
    if name:
        return name
    if metric and metric.task:
        return metric.task
    try:
        declared = model.__sklearn_tags__().estimator_type
    except AttributeError:
        return None
    return next((name for name, task in TASKS.items() if task.estimator_type == declared), None)


def get_metric(metric: Any, task: type[Task] | None = None) -> Metric:
    """The metric of a name, however it is capitalised, of a scorer or of ``module:object``; or the user's own.

    A name such as ``f1`` means what it does for the ``task``, if that is known.
    """
    if isinstance(metric, str) and re.fullmatch(r".+:[^\W\d][\w.]*", metric):
        metric = import_object(metric, option("metric", "metrics/mine.py:cost"))
    if isinstance(metric, Metric):
        return metric
    if is_scorer(metric):
        return from_scorer(metric)
    if not isinstance(metric, str):
        raise InputError(
            "A metric is a name, a scorer from scikit-learn's make_scorer, or states its direction and range: "
            "enoughdata.Metric('mine', function, greater_is_better=True, range=(0, 1))."
        )
    found = find_metric(metric, task)
    if found is None:
        known = [*METRICS, "top_5_accuracy", "recall_at_precision_90", *get_scorer_names()]
        raise InputError(f"There is no metric {metric!r}. {suggest(metric, known, most=15)}")
    return found


def find_metric(spelling: str, task: type[Task] | None = None) -> Metric | None:
    """The metric of a name, if it is known. scikit-learn's ``neg_`` is dropped: metrics keep their natural sign."""
    name = spelling.strip().lower().replace("-", "_").replace(" ", "_").replace("²", "2").removeprefix("neg_")
    name = {"mse": "mean_squared_error", "mape": "mean_absolute_percentage_error"}.get(name, name)
    name = re.sub("^(micro|macro|weighted)_f1$", r"f1_\1", name)
    reported = reported_metric(name)
    if task is not None:
        own = task.aliases.get(name, reported.name if reported else name)
        for metric in task.metrics:
            if metric.name == own:
                return metric
    for known in (name, *(other.aliases.get(name) for other in TASKS.values())):
        if known in METRICS:
            return METRICS[known]
    for scorer in {name, f"neg_{name}"}.intersection(get_scorer_names()):
        return from_scorer(get_scorer(scorer), name)
    unsettled = (metric for other in TASKS.values() for metric in other.metrics if metric.name == name)
    return with_parameter(name) or reported or next(unsettled, None)
