"""From the scores of one or several models to the results that an audit would give."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from enoughdata._forecast._distribution import Forecast, check_forecastable
from enoughdata._forecast._network import shipped_weights
from enoughdata._forecast._options import ForecastOptions
from enoughdata._forecast._outlook import MULTIPLES, describe_curve, describe_forecast
from enoughdata._inputs._origin import Origin
from enoughdata._scores._models import crossing
from enoughdata._scores._view import view_of
from enoughdata.curves._curve import Curve
from enoughdata.curves._statistics import Interval
from enoughdata.report import _numbers as show
from enoughdata.report._decision import decide
from enoughdata.report._measured import MeasuredResults, ModelOutlook
from enoughdata.report._results import DataFacts, Method

_SAMPLE_LUCK = (
    "A forecast from scores alone knows nothing of the luck of your own sample. If your examples, or the ones "
    "that you tested on, happen to be easy or hard, new data will score outside these ranges more often."
)
_TEST_LUCK = (
    "All runs share one test set, and their scores do not show its luck. If it happens to be easy or hard, new "
    "data will score outside these ranges more often."
)
_RIGHT_OR_WRONG = ("accuracy", "error", "exact_match", "top_")


@dataclass(frozen=True, kw_only=True, eq=False)
class Scores:
    """The ``curves`` by model, and what else is known of them. ``tested`` counts the items of a shared test set."""

    curves: Mapping[str, Curve]
    source: Origin
    unit: str
    have: float | None = None
    tested: int | None = None
    groups: int | None = None
    zero_shot: Mapping[str, float] = field(default_factory=dict)
    method: Method | None = None
    notes: list[str] = field(default_factory=list)


def results_of(scores: Scores, options: ForecastOptions, *, only_at: bool = False) -> MeasuredResults:
    """The decision is for the model that is best at the largest size. ``only_at`` leaves out the usual multiples."""
    for curve in scores.curves.values():
        check_forecastable(curve, show.plural(scores.unit))
    largest = max(curve.sizes[-1] for curve in scores.curves.values())
    have = _whole(scores.have or largest)
    usual = [] if only_at and options.sizes else [k * have for k in MULTIPLES]
    sizes = [_whole(n) for n in dict.fromkeys([*usual, *options.sizes])]
    errors = {name: sampling_error(curve, have, scores.tested) for name, curve in scores.curves.items()}
    futures = {
        name: Forecast(curve, shipped_weights(), errors[name]) for name, curve in scores.curves.items()
    }
    models, doubts = [], {}
    for name, future in futures.items():
        outlook, doubts[name] = describe_forecast(future.curve, have, options, sizes, future)
        models.append(ModelOutlook(name, describe_curve(future.curve, errors[name], future), outlook))
    metric = curve.metric
    models.sort(key=lambda model: -metric.sign * futures[model.name].at(largest).value)
    best, future = models[0], futures[models[0].name]
    results = MeasuredResults(
        metric=metric.name,
        greater_is_better=metric.greater_is_better,
        metric_range=Interval(*metric.range),
        source=scores.source,
        data=_facts(have, scores.groups),
        curve=best.curve,
        forecast=best.forecast,
        dimensions=None,
        method=scores.method,
        unit=scores.unit,
        zero_shot=scores.zero_shot.get(best.name),
        sampling_error=errors[best.name],
        models=models if models[1:] else [],
        crossings=[crossing(best.name, other.name, futures, largest) for other in models[1:]],
        warnings=[
            *scores.notes,
            *options.read_goal(metric)[1],
            *doubts[best.name],
            _TEST_LUCK if scores.tested else _SAMPLE_LUCK,
        ],
    )
    decision = decide(results, future, view_of(results), options)
    if results.models:
        lead = f"For {best.name!r}, the best of {len(models)} today: {decision.sentence[0].lower()}"
        decision = replace(decision, sentence=lead + decision.sentence[1:])
    return replace(results, decision=decision)


def sampling_error(curve: Curve, have: float, tested: int | None) -> float:
    """The luck that repeats cannot show when they share their test set, and nearly all their training items.

    Halves of the items vary among themselves about as much as fresh samples of the whole would. Where each test
    item is right or wrong, the binomial error is added.
    """
    if not tested:
        return 0.0
    variance, half = 0.0, curve.scores[np.abs(np.log(2 * curve.sizes / curve.sizes[-1])).argmin()]
    if curve.sizes[-1] > 0.6 * have and np.isfinite(half).sum() > 1:
        variance += np.nanvar(half, ddof=1)
    if curve.metric.name.startswith(_RIGHT_OR_WRONG) and curve.metric.range == (0, 1):
        share = (tested * curve.mean[-1] + 1) / (tested + 2)
        variance += share * (1 - share) / tested
    return math.sqrt(variance)


def _whole(size: Any) -> float:
    return int(size) if size % 1 == 0 else float(size)


def _facts(have: float, groups: int | None) -> DataFacts:
    return DataFacts(
        rows=math.ceil(have),
        columns=0,
        task="own",
        target=None,
        classes=None,
        positive_class=None,
        groups=groups,
        roles={},
        ignored=[],
    )
