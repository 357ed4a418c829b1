"""An audit's learning curve, which every later stage is judged against, and the forecasts from it.

The forecasts of classes and slices need no new fit: they score the same predictions on some of the rows.
"""

from dataclasses import asdict, replace
from typing import Any

import numpy as np
import pandas as pd

from enoughdata._curves.curve import Curve, Evidence, Interval, ScoreAt, Trivial
from enoughdata._curves.metrics import CHECKED_METRICS, Metric
from enoughdata._curves.pilot import guess_scores, measure_design
from enoughdata._curves.predictions import Responses
from enoughdata._curves.tasks import METRICS
from enoughdata._curves.tasks.multilabel import MultiLabel, f1
from enoughdata._data.dataset import Examples
from enoughdata._forecast.answers import answered, backtest, shape_of, shown_in_backtest
from enoughdata._forecast.distribution import FEWEST_SIZES, REACH
from enoughdata._forecast.forecast import MULTIPLES, Forecast, PartForecast
from enoughdata._forecast.trend import TrendDistribution, scale_of
from enoughdata._io.identifiers import names_a_person
from enoughdata._kinds.experiment import Experiment, StageLog
from enoughdata._notes import Note
from enoughdata._plots.style import metric_label
from enoughdata._printable import without_contact_details
from enoughdata._report import numbers as show
from enoughdata._results.findings import Gain
from enoughdata._results.results import AnyResults
from enoughdata._running.runner import Runner

_TESTED_REACH = 30  # The forecast was seldom checked further than this many times the largest size.
# For other metrics the usual guess is not always the best: F1 favours the rarer class, and MAE the median.
_USUAL_GUESS_IS_BEST = ("accuracy", "error", "balanced_accuracy", "r2", "rmse")

RECALL = Metric("recall", greater_is_better=True, range=(0, 1))
LABEL_F1 = Metric("f1", greater_is_better=True, range=(0, 1))
_PART_AHEAD = 4  # Each class and slice is forecast at this many times the data.
_MOST_PARTS = 100
_FEWEST_TEST_ROWS = 10
_CLIMBING = 0.1  # A part still climbs if it is expected to close this share of its gap to a perfect score.


def measure_curve(experiment: Experiment, have: int, runner: Runner) -> Curve:
    """Fit the model at every size. ``have`` counts the labelled examples, of which the experiment may hold a sample."""
    curve = measure_design(
        experiment.design, runner.within(experiment.kind.curve_share), "Measuring the curve", have
    )
    responses = curve.responses
    future = TrendDistribution.of(curve, responses.evidence)
    # Too short a curve gives no forecast, not even to the examples in hand.
    size_now = have if len(curve.sizes) >= FEWEST_SIZES else responses.sizes[-1]
    # The sizes share their tested rows, so only the luck of their differences can hide a shape.
    luck = np.std(responses.deviations[-1] - responses.deviations[-FEWEST_SIZES:][0]) / 2
    return curve._with(
        now=ScoreAt(**asdict(future.at(size_now)), n=size_now),
        shape=shape_of(curve, luck, future),
        trivial=_best_guess(experiment),
        evidence=responses.evidence,
        _autc_intervals=(responses.autc_interval(log=False), responses.autc_interval(log=True)),
    )


def _best_guess(experiment: Experiment) -> Trivial | None:
    """The best way of ignoring the inputs, or None if the metric is undefined for that."""
    metric = experiment.design.metric
    guesses = [Trivial(name, score) for name, score in guess_scores(experiment.design).items()]
    if metric.name in _USUAL_GUESS_IS_BEST:
        guesses = guesses[:1]
    return max(guesses, key=lambda guess: metric.sign * guess.score, default=None)


def first_answer(results: AnyResults) -> str:
    """The score and a first forecast, for whoever waits for the later stages."""
    curve = results.curve
    said = f"So far: the {metric_label(results.metric)} is {show.estimate(results.now, results.metric)}."
    if len(curve.sizes) >= FEWEST_SIZES and results.beats_guessing:
        ahead = TrendDistribution.of(curve, curve.responses.evidence).at(2 * results.now.n)
        examples = show.plural(results.unit)
        said += f" A first forecast for twice the {examples} is {show.estimate(ahead, results.metric)}."
    return said


def with_trimming(curve: Curve, trimming: Gain | None) -> Curve:
    """Add the score without wasteful inputs to the curve's evidence, if it is clearly better.

    With more examples, the model on all inputs is expected to approach that score.
    """
    if not (trimming and trimming.now and trimming.change.exceeds(0, curve.metric.sign)):
        return curve
    trimmed = np.clip(curve.mean[-1] + trimming.score_after - trimming.score_before, *curve.metric.range)
    return curve._with(evidence=replace(curve.responses.evidence, trimmed=float(trimmed)))


def forecast_curve(experiment: Experiment, curve: Curve, log: StageLog) -> Forecast | None:
    """The forecast with all its answers, or None if too few sizes were measured."""
    if len(curve.sizes) < FEWEST_SIZES:
        said = "Fewer than three sizes were measured, so there is no forecast. Give it more time or rows."
        log.notes.append(Note.warning("no_forecast", said))
        return None
    assert curve.evidence is not None
    evidence = curve.evidence
    options = experiment.options.forecast
    usual_sizes = [multiple * evidence.have for multiple in MULTIPLES]
    sizes = list(dict.fromkeys([*usual_sizes, *options.sizes]))
    forecast = replace(
        answered(TrendDistribution.of(curve, evidence), evidence.have, options, sizes),
        reach=REACH * evidence.have,
        backtest=backtest(curve, _early_forecast(curve)),
        classes=_class_forecasts(experiment, curve, evidence),
        slices=_slice_forecasts(experiment, curve, evidence),
    )
    log.notes.extend(_doubts(forecast, has_slices=experiment.dataset.train.slices is not None))
    return forecast


def _early_forecast(curve: Curve) -> TrendDistribution:
    """The forecast from only the sizes that a backtest shows."""
    shown = shown_in_backtest(curve)
    responses = curve.responses
    early = responses.in_cells({cell for cell in responses.cells if cell[0] <= curve.sizes[shown - 1]})
    # A smaller size is fitted less often, so the luck of its fits counts too.
    evidence = replace(early.evidence, standard_error=float(responses.deviations[shown - 1].std()))
    return TrendDistribution.of(early.curve(), evidence)


def _doubts(forecast: Forecast, *, has_slices: bool) -> list[Note]:
    metric = forecast.curve.metric
    times = max(point.n for point in forecast.points) / forecast.curve.sizes[-1]
    missed = sum(not point.held for point in forecast.backtest)
    doubts = {}
    if has_slices and not forecast.slices:
        doubts["no_slices"] = (
            "No slice has enough test rows to be scored. Slice by a column with fewer values."
        )
    if metric.name not in CHECKED_METRICS or METRICS[metric.name] != metric:
        doubts["other_metric"] = (
            f"The forecast was checked on other metrics, and not on {metric_label(metric.name)}."
        )
    if times > _TESTED_REACH:
        doubts["far_forecast"] = (
            f"The forecast reaches {times:,.0f} times past the largest measured size, and was seldom checked "
            f"past {_TESTED_REACH} times. Measure again on the way."
        )
    if missed:
        doubts["backtest_missed"] = (
            f"Tried on this data's own smaller sizes, the forecast missed {missed} of {len(forecast.backtest)} "
            "larger ones. Trust it less than its ranges suggest."
        )
    return [Note.warning(code, text) for code, text in doubts.items()]


def _class_forecasts(experiment: Experiment, curve: Curve, evidence: Evidence) -> list[PartForecast]:
    """Of each class's recall."""
    task = experiment.task
    tested = experiment.dataset.parts[-1]
    if isinstance(task, MultiLabel):
        return _label_forecasts(task, tested, curve, evidence)
    if not task.class_names:
        return []
    codes = task.strata(tested.y)

    def of_class(code: int) -> PartForecast | None:
        def recall(rows: np.ndarray, response: np.ndarray) -> float:
            weight = None if tested.sample_weight is None else np.asarray(tested.sample_weight, float)[rows]
            return task.recalls(tested.y[rows], response, weight)[code]

        is_inside = np.asarray(codes) == code
        scorer = replace(curve.responses.scorer, metric=RECALL, score=recall)
        responses = curve.responses.on_rows(is_inside, scorer)
        return _part_forecast(task.class_names[code], responses, int(is_inside.sum()), curve, evidence)

    return _by_expected_gain([of_class(code) for code in _commonest(codes)], RECALL)


def _label_forecasts(
    task: MultiLabel, tested: Examples, curve: Curve, evidence: Evidence
) -> list[PartForecast]:
    """Of each label's F1, which unlike its recall also counts the rows that were wrongly given it."""
    weight = np.ones(len(tested)) if tested.sample_weight is None else np.asarray(tested.sample_weight, float)

    def of_label(label: int) -> PartForecast | None:
        has_label = tested.y[:, [label]]
        scorer = replace(
            curve.responses.scorer,
            metric=LABEL_F1,
            score=lambda rows, predicted: f1(has_label[rows], predicted, weight[rows]),
            rarest=int(has_label.sum()),
        )
        held_out = {
            cell: [fit._replace(response=fit.response[:, [label]] >= 0.5) for fit in fits]
            for cell, fits in curve.responses.held_out.items()
        }
        responses = replace(curve.responses, scorer=scorer, held_out=held_out)
        return _part_forecast(task.labels[label], responses, int(has_label.sum()), curve, evidence)

    commonest = np.argsort(-tested.y.sum(axis=0), kind="stable")[:_MOST_PARTS]
    return _by_expected_gain([of_label(label) for label in commonest.tolist()], LABEL_F1)


def _slice_forecasts(experiment: Experiment, curve: Curve, evidence: Evidence) -> list[PartForecast]:
    """Of each slice's score."""
    slices = experiment.dataset.parts[-1].slices
    are_people = names_a_person(experiment.dataset.columns.get("slice_by", ""))
    parts = []
    for rank, name in enumerate(_commonest(slices), 1):
        is_inside = slices == name
        if are_people or without_contact_details(str(name)) != str(name):  # The report gets sent on.
            name = f"Unnamed {rank}"
        responses = curve.responses.on_rows(is_inside, curve.responses.scorer)
        parts.append(_part_forecast(str(name), responses, int(is_inside.sum()), curve, evidence))
    return _by_expected_gain(parts, curve.metric)


def _commonest(values: np.ndarray | None) -> list[Any]:
    if values is None:
        return []
    return pd.Series(values).value_counts().index[:_MOST_PARTS].tolist()


def _by_expected_gain(parts: list[PartForecast | None], metric: Metric) -> list[PartForecast]:
    """The greatest gain first, and last those whose rows are too few to tell."""
    return sorted(
        filter(None, parts),
        key=lambda part: (part.climbing is None, -metric.sign * (part.ahead.value - part.now)),
    )


def _part_forecast(
    name: str, responses: Responses, rows: int, whole: Curve, evidence: Evidence
) -> PartForecast | None:
    """None if too few sizes have a score: a slice may lack what the metric needs, such as a second class."""
    if rows < 2 or len(responses.sizes) < FEWEST_SIZES:
        return None
    curve = responses.curve()
    tested = min(rows, responses.tested)
    future = TrendDistribution.of(curve, _part_evidence(curve, tested, whole, evidence))
    size_ahead = _PART_AHEAD * evidence.have
    now = future.at(evidence.have)
    ahead = future.at(size_ahead)

    has_risen = curve.metric.sign * (curve.mean[-1] - curve.mean[0]) > responses.sampling_error
    will_rise = abs(ahead.value - now.value) >= _CLIMBING * abs(future.scale.perfect - now.value)
    return PartForecast(
        name=name,
        rows=rows,
        sizes=curve.sizes,
        means=curve.mean,
        now=now.value,
        now_interval=Interval(now.low, now.high),
        ahead=ScoreAt(**asdict(ahead), n=size_ahead),
        climbing=bool(has_risen and will_rise) if tested >= _FEWEST_TEST_ROWS else None,
    )


def _part_evidence(part: Curve, tested: int, whole: Curve, known: Evidence) -> Evidence:
    """A part is taken to share the model's signal, how closely it fits its training rows, and what trimming gains."""
    error = float(np.hypot(part.responses.sampling_error, part.responses.seed_error))
    evidence = replace(known, training=None, trimmed=None, standard_error=error)
    if part.metric in (RECALL, LABEL_F1):
        evidence = replace(evidence, trivial=None, minority=tested)
    elif known.minority:
        share = tested / whole.responses.tested
        evidence = replace(evidence, minority=max(round(share * known.minority), 1))

    whole_perfect = scale_of(whole, known).perfect
    part_perfect = scale_of(part, evidence).perfect
    if whole.mean[-1] == whole_perfect:
        return evidence

    def for_part(score: float | None) -> float | None:
        """The part's score with the same share of its gap to a perfect score left."""
        if score is None:
            return None
        share_left = (whole_perfect - score) / (whole_perfect - whole.mean[-1])
        return part_perfect - share_left * (part_perfect - part.mean[-1])

    return replace(evidence, training=for_part(known.training), trimmed=for_part(known.trimmed))
