"""Curves and forecasts for each class and each slice, from the responses of the fits already made."""

from dataclasses import asdict, astuple, replace
from typing import Any

import numpy as np
import pandas as pd

from enoughdata._forecast._distribution import FEWEST_SIZES
from enoughdata._forecast._pilot import forecast_pilot
from enoughdata._forecast._results import PartResult, ScoreAt
from enoughdata._forecast._trend import Evidence, scale_of
from enoughdata._inputs._dataset import Examples
from enoughdata._kinds._experiment import Experiment
from enoughdata.curves._metrics import Metric
from enoughdata.curves._pilot_curve import PilotCurve, Responses
from enoughdata.curves._pooling import Scorer
from enoughdata.curves._statistics import Interval
from enoughdata.curves.tasks.multilabel import MultiLabel, f1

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
