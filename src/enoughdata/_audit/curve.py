"""The stages of the learning curve and its forecast, also for each class and slice."""

from dataclasses import asdict, astuple, replace
from typing import Any

import numpy as np
import pandas as pd

from enoughdata._curves.curve import Interval
from enoughdata._curves.metrics import CHECKED_METRICS, Metric
from enoughdata._curves.pilot import guess_scores, measure_pilot
from enoughdata._curves.predictions import PilotCurve, Responses, Scorer
from enoughdata._curves.tasks._task import METRICS
from enoughdata._curves.tasks.multilabel import MultiLabel, f1
from enoughdata._data.dataset import Examples
from enoughdata._forecast.answers import (
    MULTIPLES,
    checked_against,
    describe_curve,
    hidden_sizes,
    read_forecast,
)
from enoughdata._forecast.forecast import REACH
from enoughdata._forecast.pilot import evidence_of, forecast_pilot
from enoughdata._forecast.pooling import FEWEST_SIZES
from enoughdata._forecast.results import (
    BacktestPoint,
    CurveResult,
    ForecastResult,
    PartResult,
    ScoreAt,
    Trivial,
)
from enoughdata._forecast.trend import Evidence, scale_of
from enoughdata._kinds.experiment import Experiment
from enoughdata._plots.style import metric_label
from enoughdata._report.numbers import estimate, plural
from enoughdata._report.results import Gain
from enoughdata._running.runner import Runner

RECALL = Metric("recall", greater_is_better=True, range=(0, 1))
LABEL_F1 = Metric("f1", greater_is_better=True, range=(0, 1))
AHEAD = 4  # Each part is forecast at this many times the data.
_MOST_PARTS, _FEWEST_TEST_ROWS = 100, 10
_WORTHWHILE = 0.1  # A part still climbs if it is expected to close this share of its gap to perfect.


def class_results(experiment: Experiment, curve: PilotCurve, known: Evidence) -> list[PartResult]:
    """The recall of each class, with the greatest expected gain first."""
    task, tested = experiment.task, experiment.dataset.parts[-1]
    if isinstance(task, MultiLabel):
        return _label_results(task, tested, curve, known)
    strata = task.strata(tested.y) if task.class_names else None

    def scorer(code: int) -> Scorer:
        def recall(rows: np.ndarray, response: np.ndarray) -> float:
            weight = None if tested.sample_weight is None else np.asarray(tested.sample_weight, float)[rows]
            return task.recalls(tested.y[rows], response, weight)[code]

        return replace(curve.responses.scorer, metric=RECALL, score=recall)

    parts = [
        _part(task.class_names[code], curve, known, strata == code, scorer(code))
        for code in _commonest(strata)
    ]
    return _ranked(parts, RECALL)


def _label_results(
    task: MultiLabel, tested: Examples, curve: PilotCurve, known: Evidence
) -> list[PartResult]:
    """The F1 of each label, which unlike its recall also counts the rows that were wrongly given it."""
    weight = np.ones(len(tested)) if tested.sample_weight is None else np.asarray(tested.sample_weight, float)

    def part(label: int) -> PartResult | None:
        has = tested.y[:, [label]]
        scorer = replace(
            curve.responses.scorer,
            metric=LABEL_F1,
            score=lambda rows, said: f1(has[rows], said, weight[rows]),
            rarest=int(has.sum()),
        )
        held_out = {
            cell: [fit._replace(response=fit.response[:, [label]] >= 0.5) for fit in fits]
            for cell, fits in curve.responses.held_out.items()
        }
        responses = replace(curve.responses, scorer=scorer, held_out=held_out)
        return _forecast_part(task.labels[label], curve, known, responses, int(has.sum()))

    commonest = np.argsort(-tested.y.sum(axis=0), kind="stable")[:_MOST_PARTS]
    return _ranked([part(label) for label in commonest.tolist()], LABEL_F1)


def slice_results(experiment: Experiment, curve: PilotCurve, known: Evidence) -> list[PartResult]:
    """The score of each slice, with the greatest expected gain first."""
    slices = experiment.dataset.parts[-1].slices
    parts = [
        _part(str(name), curve, known, slices == name, curve.responses.scorer) for name in _commonest(slices)
    ]
    return _ranked(parts, curve.metric)


def _commonest(values: np.ndarray | None) -> list[Any]:
    return [] if values is None else pd.Series(values).value_counts().index[:_MOST_PARTS].tolist()


def _ranked(parts: list[PartResult | None], metric: Metric) -> list[PartResult]:
    return sorted(
        filter(None, parts),
        key=lambda part: (part.climbing is None, -metric.sign * (part.ahead.value - part.now)),
    )


def _part(
    name: str, whole: PilotCurve, known: Evidence, inside: np.ndarray, scorer: Scorer
) -> PartResult | None:
    return _forecast_part(name, whole, known, whole.responses.on_rows(inside, scorer), int(inside.sum()))


def _forecast_part(
    name: str, whole: PilotCurve, known: Evidence, responses: Responses, rows: int
) -> PartResult | None:
    """None if too few sizes have a score: a slice may lack what the metric needs, such as a second class."""
    if rows < 2 or np.isfinite(responses.table()[1]).any(axis=1).sum() < FEWEST_SIZES:
        return None
    curve, have = PilotCurve(responses, whole.facts), whole.facts.have
    future = forecast_pilot(curve, _evidence(whole, known, curve, min(rows, curve.tested)))
    now, ahead = future.at(have), future.at(AHEAD * have)
    gap = abs(future.distribution.scale.perfect - now.value)
    risen = curve.metric.sign * (curve.mean[-1] - curve.mean[0]) > curve.sampling_error
    climbing = bool(risen and abs(ahead.value - now.value) >= _WORTHWHILE * gap)
    return PartResult(
        name,
        rows,
        curve.sizes,
        curve.mean,
        now.value,
        ScoreAt(**asdict(ahead), n=AHEAD * have),
        climbing if min(rows, curve.tested) >= _FEWEST_TEST_ROWS else None,
        Interval(*astuple(now)[1:]),
    )


def _evidence(whole: PilotCurve, known: Evidence, part: PilotCurve, tested: int) -> Evidence:
    """A part is taken to share the model's signal, how closely it fits its training rows, and what trimming gains."""
    is_class = part.metric in (RECALL, LABEL_F1)
    share = tested / whole.tested
    evidence = replace(
        known,
        trivial=None if is_class else known.trivial,
        minority=tested if is_class else known.minority and max(round(share * known.minority), 1),
        training=None,
        trimmed=None,
        standard_error=float(np.hypot(part.sampling_error, part.seed_error)),
    )
    perfect, own = scale_of(whole, known).perfect, scale_of(part, evidence).perfect
    if whole.mean[-1] == perfect:
        return evidence

    def scaled(score: float | None) -> float | None:
        return (
            None
            if score is None
            else own - (perfect - score) / (perfect - whole.mean[-1]) * (own - part.mean[-1])
        )

    return replace(evidence, training=scaled(known.training), trimmed=scaled(known.trimmed))


_TESTED_REACH = 30
_USUAL_GUESS_IS_BEST = ("accuracy", "error", "balanced_accuracy", "r2", "rmse")


def measure_curve(experiment: Experiment, have: int, runner: Runner) -> tuple[PilotCurve, CurveResult]:
    """Fit the model at every size. ``have`` counts the labelled examples, of which the experiment may hold a sample."""
    runner = runner.within(experiment.analysis.curve_share)
    curve = measure_pilot(experiment.design, runner, "Measuring the curve", have)
    evidence = evidence_of(curve)
    # Too short a curve gives no forecast, not even to the examples in hand.
    n = have if len(curve.sizes) >= FEWEST_SIZES else curve.sizes[-1]
    future = forecast_pilot(curve, evidence)
    now = ScoreAt(**asdict(future.at(n)), n=n)
    # The sizes share their tested rows, so only the luck of their differences can hide a shape.
    luck = np.std(curve.deviations[-1] - curve.deviations[-FEWEST_SIZES:][0]) / 2
    guesses = [Trivial(*guess) for guess in guess_scores(experiment.design).items()]
    # The usual guess is not always the best: F1 favours the rarer class, and MAE the median.
    trivial = guesses[0] if guesses else None
    if curve.metric.name not in _USUAL_GUESS_IS_BEST:
        trivial = max(guesses, key=lambda guess: curve.metric.sign * guess.score, default=None)
    return curve, replace(describe_curve(curve, luck, future), now=now, trivial=trivial)


def first_answer(curve: PilotCurve, measured: CurveResult, noun: str) -> str:
    """The score and a first forecast, for whoever waits for the later stages."""
    metric, now, trivial = curve.metric, measured.now, measured.trivial
    said = f"So far: the {metric_label(metric.name)} is {estimate(now, metric.name)}."
    if len(curve.sizes) >= FEWEST_SIZES and (trivial is None or now.exceeds(trivial.score, metric.sign)):
        ahead = forecast_pilot(curve, evidence_of(curve)).at(2 * now.n)
        said += f" A first forecast for twice the {plural(noun)} is {estimate(ahead, metric.name)}."
    return said


def with_trimming(curve: PilotCurve, trimming: Gain | None) -> Evidence:
    """The curve's evidence, with the trimmed score if it is clearly better: more examples gain that in time."""
    evidence = evidence_of(curve)
    if not (trimming and trimming.now and trimming.change and trimming.change.exceeds(0, curve.metric.sign)):
        return evidence
    trimmed = curve.mean[-1] + trimming.score_after - trimming.score_before
    return replace(evidence, trimmed=float(np.clip(trimmed, *curve.metric.range)))


def forecast_curve(
    experiment: Experiment, curve: PilotCurve, evidence: Evidence
) -> tuple[ForecastResult, list[str]]:
    """The forecast and its warnings."""
    options, have = experiment.options.forecast, evidence.have
    if len(curve.sizes) < FEWEST_SIZES:
        return ForecastResult(experiment.goal, have, REACH * have), [
            "Fewer than three sizes were measured, so there is no forecast. Give it more time or rows."
        ]
    future = forecast_pilot(curve, evidence)
    sizes = list(dict.fromkeys([*(multiple * have for multiple in MULTIPLES), *options.sizes]))
    result = replace(
        read_forecast(future, have, options, sizes),
        reach=REACH * have,
        reached_at=None if experiment.goal is None else future._met_from(experiment.goal),
        distribution=future.distribution,
        backtest=_backtest(curve),
        classes=class_results(experiment, curve, evidence),
        slices=slice_results(experiment, curve, evidence),
    )
    warnings = []
    if experiment.dataset.train.slices is not None and not result.slices:
        warnings.append("No slice has enough test rows to be scored. Slice by a column with fewer values.")
    if curve.metric.name not in CHECKED_METRICS or METRICS[curve.metric.name] != curve.metric:
        warnings.append(
            f"The forecast was checked on other metrics, and not on {metric_label(curve.metric.name)}."
        )
    if (times := max(sizes) / curve.sizes[-1]) > _TESTED_REACH:
        warnings.append(
            f"The forecast reaches {times:,.0f} times past the largest measured size, and was seldom checked "
            f"past {_TESTED_REACH} times. Measure again on the way."
        )
    if missed := sum(not point.held for point in result.backtest):
        warnings.append(
            f"Tried on this data's own smaller sizes, the forecast missed {missed} of {len(result.backtest)} "
            "larger ones. Trust it less than its ranges suggest."
        )
    return result, warnings


def _backtest(curve: PilotCurve) -> list[BacktestPoint]:
    """Hide the largest sizes, forecast them from the rest, and set the two side by side."""
    shown, hidden = hidden_sizes(curve)
    if not len(hidden):
        return []
    last = curve.sizes[shown - 1]
    start = curve.in_cells({cell for cell in curve.cells if cell[0] <= last})
    # A smaller size is fitted less often, so the luck of its fits counts too.
    evidence = replace(evidence_of(start), standard_error=float(curve.deviations[shown - 1].std()))
    return checked_against(forecast_pilot(start, evidence), curve)
