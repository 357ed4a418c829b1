"""From the scores of one or several models to the results that an audit would give."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from enoughdata._curves.curve import Curve, Estimate, ScoreAt
from enoughdata._data.origin import Origin
from enoughdata._files import moved_note, to_json, write_outputs
from enoughdata._forecast.answers import (
    answered,
    backtest,
    doubts_of_bare_scores,
    shape_of,
)
from enoughdata._forecast.distribution import FEWEST_SIZES, REACH
from enoughdata._forecast.forecast import MULTIPLES, Forecast, check_forecastable
from enoughdata._forecast.options import ForecastOptions
from enoughdata._forecast.pooling import score_now
from enoughdata._forecast.quantiles import QuantileDistribution
from enoughdata._notes import Note, as_note
from enoughdata._report import numbers as show
from enoughdata._report.advice import with_decision
from enoughdata._results.json import to_document
from enoughdata._results.results import (
    MEASURED,
    AnyResults,
    Crossing,
    DataFacts,
    Method,
    ModelForecast,
    Results,
)
from enoughdata._scores.sheet import words_of
from enoughdata._scores.view import view_of

_REPEATS = re.compile(
    r"(\w+_)?(seeds?|random_state|rep|repeat|repetition|replicate|fold)(_?(id|no|index|idx))?"
)
_NUMBERED = re.compile(r"(?i)(run|trial|seed|rep|repeat|fold|split)[ _-]?\d+")
_CROSSING_REACH = 32
_LEVELS = ((np.arange(40) + 0.5) / 40).tolist()


def model_columns(
    columns: Mapping[str, np.ndarray], sizes: np.ndarray, named: Sequence[np.ndarray]
) -> tuple[list[str], list[str]]:
    """The columns, beyond the ``named``, whose values each have a curve; and a note on each that was pooled."""
    found = []
    notes = []
    known = list(named)
    for name, values in columns.items():
        texts = labels_of([values])
        spans = {text: set(sizes[texts == text]) for text in dict.fromkeys(texts)}
        is_repeat = _REPEATS.fullmatch(words_of(name)) or all(map(_NUMBERED.fullmatch, spans))
        recurs = sum(len(spans[text]) > 1 for text in texts) > len(texts) / 2
        if len(spans) < 2 or is_repeat or not recurs or words_of(name) in ("seconds", "time"):
            continue
        if known and len(set(labels_of([*known, values]))) == len(set(labels_of(known))):
            continue  # It only describes the models that are already told apart.
        counts_up = set(spans) in ({str(k + start) for k in range(len(spans))} for start in (0, 1))
        # A setting that follows the size, or a coarse measurement, fills few of the pairs of a value and a size.
        is_side_by_side = sum(map(len, spans.values())) > len(set(sizes))
        has_curves = sum(len(spans[text]) >= FEWEST_SIZES for text in texts) >= 0.75 * len(texts)
        if is_side_by_side and has_curves and not counts_up:
            found.append(name)
            known.append(values)
        else:
            notes.append(
                f"Column {name!r} has {len(spans):,} values, and all were taken for one model. If they are "
                f"different ones, give --by {name!r}."
            )
    return found, notes


def labels_of(columns: Sequence[np.ndarray]) -> np.ndarray:
    """Each row's values as one text."""

    def text(value: object) -> str:
        if value is None or value != value:
            return "(blank)"
        return f"{value:.12g}" if isinstance(value, float) else str(value)

    return np.array([", ".join(map(text, row)) for row in zip(*columns, strict=True)], object)


def crossing(ahead: ModelForecast, behind: ModelForecast, today: float) -> Crossing:
    """Pair every quantile curve of one forecast with every one of the other, as if their errors were independent."""
    first = ahead.forecast
    second = behind.forecast
    sign = first.curve.metric.sign
    sizes = np.geomspace(today, _CROSSING_REACH * today, 121)
    lead, chase = (
        sign * future.distribution.scores(future.distribution.doublings(sizes), _LEVELS)
        for future in (first, second)
    )
    is_past = (chase[:, :, None] > lead[:, None, :]).reshape(len(sizes), -1)
    # Curves that cross and cross back have not changed places.
    stays_past = np.logical_and.accumulate(is_past[::-1])[::-1]
    where = sizes[stays_past.argmax(axis=0)][stays_past[-1]]
    return Crossing(
        ahead=ahead.name,
        behind=behind.name,
        chance=float(stays_past[-1].mean()),
        size=Estimate(*np.quantile(where, [0.5, 0.05, 0.95]).tolist()) if len(where) else None,
        until=float(sizes[-1]),
        crossed_at=_crossed_at(first, second),
    )


def _crossed_at(first: Forecast, second: Forecast) -> float | None:
    """The last size at which the measured means change places, interpolated in log n."""
    one = first.curve
    other = second.curve
    sizes = np.union1d(one.sizes, other.sizes)
    sizes = sizes[
        (sizes >= max(one.sizes[0], other.sizes[0])) & (sizes <= min(one.sizes[-1], other.sizes[-1]))
    ]
    means = [np.interp(np.log(sizes), np.log(curve.sizes), curve.mean) for curve in (one, other)]
    lead = one.metric.sign * (means[0] - means[1])
    if not len(trailing := np.flatnonzero(lead < 0)) or trailing[-1] == len(sizes) - 1:
        return None
    around = slice(trailing[-1], trailing[-1] + 2)
    return float(np.exp(np.interp(0, lead[around], np.log(sizes[around]))))


_SAMPLE_LUCK = Note.info(
    "sample_luck",
    "A forecast from scores alone knows nothing of the luck of your own sample. If your examples, or the ones "
    "that you tested on, happen to be easy or hard, new data will score outside these ranges more often.",
)
_TEST_LUCK = Note.info(
    "test_set_luck",
    "All runs share one test set, and their scores do not show its luck. If it happens to be easy or hard, new "
    "data will score outside these ranges more often.",
)
_RIGHT_OR_WRONG = ("accuracy", "error", "exact_match", "top_")


@dataclass(frozen=True, kw_only=True, eq=False)
class GivenScores:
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


def results_of(scores: GivenScores, options: ForecastOptions, *, only_at: bool = False) -> AnyResults:
    """The decision is for the model that is best at the largest size. ``only_at`` leaves out the usual multiples."""
    for curve in scores.curves.values():
        check_forecastable(curve, show.plural(scores.unit))
    largest = max(curve.sizes[-1] for curve in scores.curves.values())
    have = _whole(scores.have or largest)
    usual = [] if only_at and options.sizes else [multiple * have for multiple in MULTIPLES]
    sizes = [_whole(n) for n in dict.fromkeys([*usual, *options.sizes])]

    errors = {name: sampling_error(curve, have, scores.tested) for name, curve in scores.curves.items()}
    models = []
    for name, curve in scores.curves.items():
        future = QuantileDistribution.of(curve, errors[name])
        now = ScoreAt(**asdict(score_now(curve, errors[name])), n=curve.sizes[-1].item())
        described = curve._with(now=now, shape=shape_of(curve, errors[name], future))
        forecast = answered(future, have, options, sizes)
        forecast = replace(forecast, reach=REACH * now.n, backtest=backtest(curve))
        models.append(ModelForecast(name, described, forecast))
    models.sort(key=lambda model: -model.curve.metric.sign * model.forecast.at(largest).value)

    best, *others = models
    goal, of_goal = options.read_goal(best.curve.metric)
    luck = _TEST_LUCK if scores.tested else _SAMPLE_LUCK
    results: AnyResults = Results(
        kind=MEASURED,
        unit=scores.unit,
        source=scores.source,
        data=_facts(have, scores.groups),
        goal=goal,
        curve=best.curve,
        forecast=best.forecast,
        zero_shot=scores.zero_shot.get(best.name),
        sampling_error=errors[best.name],
        models=models if others else [],
        crossings=[crossing(best, other, largest) for other in others],
        notes=[*map(as_note, scores.notes), *of_goal, *doubts_of_bare_scores(best.forecast), luck],
        method=scores.method,
    )
    return with_decision(results, view_of(results), options)


def sampling_error(curve: Curve, have: float, tested: int | None) -> float:
    """The luck that repeats cannot show when they share their test set, and nearly all their training items.

    Halves of the items vary among themselves about as much as fresh samples of the whole would. Where each test
    item is right or wrong, the binomial error is added.
    """
    if not tested:
        return 0.0
    variance = 0.0
    half = curve.scores[np.abs(np.log(2 * curve.sizes / curve.sizes[-1])).argmin()]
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


def save(
    results: AnyResults, folder: Path, inputs: Sequence[Path] = (), subject: str | None = None
) -> list[str]:
    """Write ``report.json`` and ``report.html`` as `write_outputs` does, and return the lines that tell of it."""
    from enoughdata._report.page import page  # It needs Matplotlib, which is slow to import.

    texts = {"report.json": to_json(to_document(results)), "report.html": page(results, view_of(results))}
    moved = write_outputs(folder, texts, subject=subject, inputs=inputs)
    return [f"The full report is {folder / 'report.html'}", *moved_note(moved)]
