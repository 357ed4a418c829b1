"""A scikit-learn selector that keeps the k best columns, or as few as are enough."""

from typing import Any

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor
from sklearn.pipeline import make_pipeline
from threadpoolctl import threadpool_limits

from enoughdata._checks import need_count
from enoughdata._errors import InputError
from enoughdata._kinds.tables._encoder import TableEncoder
from enoughdata._kinds.tables.columns._costs import costs_of
from enoughdata._kinds.tables.columns._ranking import rank_columns
from enoughdata._kinds.tables.columns._sample import Sample
from enoughdata._kinds.tables.columns._search import check_max_loss, default_loss, fewest_enough
from enoughdata._kinds.tables.columns._selector import ColumnSelector
from enoughdata.curves._fitting import fit_once
from enoughdata.curves._metrics import Metric
from enoughdata.curves._models import check_abilities, fresh_model
from enoughdata.curves._time_to_event import is_time_to_event
from enoughdata.curves.tasks import choose_task, get_metric

_FOLDS, _TRIES = 4, 8
_FOREST = {"n_estimators": 30, "min_samples_leaf": 2, "max_features": 0.5}


class KeepEnough(ColumnSelector):
    """Keep the ``k`` columns that predict best together, or the fewest that lose at most ``max_loss``.

    Everything is judged from the training rows alone. It takes arrays, and data frames of mixed columns with
    missing values; a frame stays a frame.

    Parameters
    ----------
    k
        How many columns to keep. Without it, cross-validation finds the fewest that are enough, and ranks the
        columns anew in each fold.
    max_loss
        How much worse than with all columns the score may be: by default 0.01, or 1% in a metric with a unit.
    costs
        Each column's cost, by its name or, in an array, its position. The set is then chosen to be cheap.
    metric
        What the loss is measured in. By default it is ROC AUC for two classes, accuracy for more, and R² for
        numbers.
    model
        The estimator whose loss is measured, which must take any subset of the columns. By default, extra trees.
    task
        ``"classification"`` or ``"regression"``; by default it is guessed from ``y``.
    max_rows
        A larger table is sampled down to this many rows.
    random_state
        The seed of the trees and the folds.

    Attributes
    ----------
    support_
        For each column, whether it stays.
    ranking_
        For each column, its rank: 1 is the most useful.
    scores_
        Without ``k``: the cross-validated score by the number of columns kept, for each number that was tried.
    """

    def __init__(
        self,
        k: int | None = None,
        *,
        max_loss: float | None = None,
        costs: Any = None,
        metric: str | Metric | None = None,
        model: Any = None,
        task: str | None = None,
        max_rows: int = 4000,
        random_state: int | None = 0,
    ) -> None:
        self.k = k
        self.max_loss = max_loss
        self.costs = costs
        self.metric = metric
        self.model = model
        self.task = task
        self.max_rows = max_rows
        self.random_state = random_state

    def _task(self) -> str | None:
        return self.task or (None if self.metric is None else get_metric(self.metric).task)

    def _select(self, sample: Sample) -> np.ndarray:
        if self.k is not None:
            need_count(1, k=self.k)
            if self.max_loss is not None:
                raise InputError("k and max_loss each settle how many columns stay. Leave one out.")
        costs = None if self.costs is None else costs_of(sample.frame.columns, self.costs, "costs")[0]
        self.scores_: dict[int, float] = {}
        with threadpool_limits(1):  # Sums that are split over threads round differently.
            self.ranking_ = np.argsort(rank_columns(sample, costs)) + 1
            return self.ranking_ <= (self.k or self._fewest(sample, costs))

    def _fewest(self, sample: Sample, costs: np.ndarray | None) -> int:
        frame, columns = sample.frame, sample.frame.shape[1]
        folds = sample.dependence.folds(_FOLDS, sample.rng)
        if not (sample.can_be_judged and np.ptp(folds)):
            return columns
        family = "classification" if sample.classes else "regression"
        kind = choose_task(sample.y, None if is_time_to_event(sample.y) else family)[0]
        (y,) = kind.for_models(sample.y)
        task = kind.of(y)
        metric = get_metric(self.metric or ("roc_auc" if task.positive_class else task.metrics[0]))
        metric = task.adapt_metric(metric)[0]
        check_max_loss("max_loss", self.max_loss, metric)
        forest = task.estimator("forest", ExtraTreesClassifier(**_FOREST), ExtraTreesRegressor(**_FOREST))
        model = make_pipeline(TableEncoder(task.family), forest) if self.model is None else self.model
        seed = int(sample.rng.integers(2**31))
        check_abilities(fresh_model(model, seed), metric, weighted=False, validated=False)
        tests = [folds == fold for fold in np.unique(folds)]
        orders = [rank_columns(sample.of_rows(np.flatnonzero(~test)), costs) for test in tests]

        def score(count: int) -> float:
            responses = []
            for test, order in zip(tests, orders, strict=True):
                kept = frame.iloc[:, np.sort(order[:count])]
                fitted = fit_once(model, seed, kept[~test], y[~test], task)
                responses.append(task.respond(fitted, kept[test], metric.response, y[~test]))
            truth = np.concatenate([y[test] for test in tests])
            self.scores_[count] = task.score(metric, truth, np.concatenate(responses), None)
            return self.scores_[count]

        with_all = score(columns)
        loss = default_loss(metric, with_all) if self.max_loss is None else self.max_loss
        fewest = fewest_enough(columns, lambda count: metric.sign * (with_all - score(count)) <= loss, _TRIES)
        self.scores_ = dict(sorted(self.scores_.items()))
        return fewest
