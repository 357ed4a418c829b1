"""Predictions that the user made elsewhere, ready to be resampled."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from enoughdata._errors import InputError, listing, option
from enoughdata._reading.table import typed_together
from enoughdata.curves._given import check_lengths, rows_where
from enoughdata.curves._metrics import Metric
from enoughdata.curves._pooling import Predictions, Scorer, scorer_of
from enoughdata.curves._splits import group_codes
from enoughdata.curves._target import as_target, has_target, plain_target
from enoughdata.curves._time_to_event import time_to_event
from enoughdata.curves.tasks import Task, are_class_codes, choose_task, get_metric
from enoughdata.curves.tasks.classification import Classification

_FEWEST_ROWS, _FEWEST_GROUPS = 20, 10


@dataclass(frozen=True, eq=False)
class Tested:
    """The predictions of one or two models on the rows that have a target and a prediction from each."""

    scorer: Scorer
    models: list[Predictions]
    event_share: float | None
    rows_a_group: float | None


def tested(y: Any, models: list[Any], metric: str | Metric | None, groups: Any, event: Any) -> Tested:
    """Check the targets and the predictions against each other and against the metric."""
    if y is None:
        raise InputError(f"Predictions need their true values. Give {option('y')}.")
    y, models = as_target(y if event is None else time_to_event(y, event)), list(map(as_target, models))
    for predictions in models:
        check_lengths(y, predictions=predictions, groups=groups)
    known = np.all([has_target(values) for values in (y, *models)], axis=0)
    if known.sum() < _FEWEST_ROWS:
        raise InputError(
            f"Only {known.sum()} rows have both a true value and a prediction, and it takes {_FEWEST_ROWS}. "
            "Give more, or assume the figures."
        )
    y, models = plain_target(y[known]), [plain_target(predictions[known]) for predictions in models]
    scorer = None if metric is None else get_metric(metric)
    kind, guessed = choose_task(y, None, scorer)
    if guessed and _predict_codes(y, models):
        kind = Classification
    scorer = scorer or kind.metrics[0]
    if kind is Classification and scorer.response == "predict":
        task, y, models = _as_classes(y, models, scorer)
    else:
        task = kind.of(y)
        models = [_as_scores(task, predictions, scorer) for predictions in models]
    units = None if groups is None else group_codes(rows_where(groups, known))
    if units is not None and units.max() + 1 < _FEWEST_GROUPS:
        raise InputError(
            f"{units.max() + 1} groups are too few to tell how groups differ: it takes {_FEWEST_GROUPS}. "
            f"Give more, or assume {option('group_size')} and {option('icc')}."
        )
    events = task.events(y)
    return Tested(
        scorer_of(task, scorer, y, None, units),
        [Predictions(0, np.arange(len(y)), predictions) for predictions in models],
        events and events / len(y),
        None if units is None else len(y) / (units.max() + 1),
    )


def _predict_codes(y: np.ndarray, models: list[np.ndarray]) -> bool:
    """Whether ``y`` numbers classes, and each prediction is one of them."""
    return are_class_codes(y) and all(np.isin(predictions, y).all() for predictions in models)


def _as_classes(
    y: np.ndarray, models: list[np.ndarray], metric: Metric
) -> tuple[Task, np.ndarray, list[np.ndarray]]:
    """Predicted classes, typed together with the true ones, as codes."""
    if any(predictions.ndim > 1 for predictions in models) or (
        not (y.dtype.kind == "f" and (y % 1).any())
        and any(predictions.dtype.kind == "f" and (predictions % 1).any() for predictions in models)
    ):
        raise InputError(
            f"The metric {metric} needs predicted classes, and these look like probabilities or quantities. Choose "
            f"another, such as {option('metric', 'roc_auc')} or r2."
        )
    y, joined, _ = typed_together(y, np.concatenate([p.astype(np.result_type(*models)) for p in models]), "y")
    if not np.isin(joined, y).any():
        raise InputError(
            f"The true classes are {listing(np.unique(y))}, but the predicted ones are "
            f"{listing(np.unique(joined))}. Write both in the same way."
        )
    y, joined = Classification.for_models(y, joined)
    task = Classification.of(y, joined)
    return task, y, np.split(task.strata(joined), len(models))


def _as_scores(task: Task, predictions: np.ndarray, metric: Metric) -> np.ndarray:
    """Numbers as they are; for classes, a column for each. One column of two classes is the positive one's."""
    if predictions.dtype.kind == "U":
        raise InputError(
            f"The metric {metric} needs numbers as predictions, and these hold {predictions.flat[0].item()!r}. "
            "Give the scores, or choose a metric of classes such as accuracy."
        )
    scores, classes = predictions.astype(float), task.class_names
    if classes and metric.response == "probabilities" and (scores.min() < 0 or scores.max() > 1):
        raise InputError(f"The metric {metric} needs probabilities, from 0 to 1. Convert the predictions.")
    if classes and scores.ndim == 1 and task.positive_class is not None:
        return np.column_stack([scores if name == task.positive_class else 1 - scores for name in classes])
    if classes and scores.shape[1:] != (len(classes),):
        raise InputError(
            f"With {len(classes)} classes, the metric {metric} needs a score for each, in sorted order. Give "
            "those, or predicted classes and a metric such as accuracy."
        )
    return scores
