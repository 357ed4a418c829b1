"""The forecasts of classes and slices. They need no new fit: they score the curve's predictions on some of the rows."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from enoughdata._curves.curve import Curve, Evidence, Interval, ScoreAt
from enoughdata._curves.metrics import Metric
from enoughdata._curves.predictions import Responses
from enoughdata._curves.tasks._task import Task, Weight, weights_or_ones
from enoughdata._curves.tasks.multilabel import MultiLabel, f1
from enoughdata._forecast.clues import scale_of
from enoughdata._forecast.distribution import FEWEST_SIZES
from enoughdata._forecast.forecast import PartForecast
from enoughdata._forecast.trend import TrendDistribution
from enoughdata._printable import without_contact_details

RECALL = Metric("recall", greater_is_better=True, range=(0, 1))
LABEL_F1 = Metric("f1", greater_is_better=True, range=(0, 1))
_AHEAD = 4  # Each part is forecast at this many times the data.
_MOST_PARTS = 100
_FEWEST_TEST_ROWS = 10
_CLIMBING = 0.1  # A part still climbs if it is expected to close this share of its gap to a perfect score.


@dataclass(frozen=True, eq=False)
class Part:
    """A class, a label or a slice: how many ``rows`` it has, and the predictions for them."""

    name: str
    rows: int
    responses: Responses

    @property
    def tested(self) -> int:
        """How many of its rows were tested."""
        return min(self.rows, self.responses.tested)

    @property
    def has_curve(self) -> bool:
        """Whether enough sizes have a score. A slice may lack what the metric needs, such as a second class."""
        return self.rows >= 2 and len(self.responses.sizes) >= FEWEST_SIZES


def classes_of(whole: Responses, task: Task, y: np.ndarray, weight: Weight) -> Iterator[Part]:
    """Each class, scored by its recall. ``y`` and ``weight`` are those of the examples that were tested."""
    if isinstance(task, MultiLabel):
        commonest = np.argsort(-y.sum(axis=0), kind="stable")[:_MOST_PARTS]
        return (_label(whole, task.labels[label], label, y, weight) for label in commonest.tolist())
    codes = task.strata(y) if task.class_names else None
    return (_class(whole, task, code, y, weight) for code in _commonest(codes))


def _class(whole: Responses, task: Task, code: int, y: np.ndarray, weight: Weight) -> Part:
    def recall(rows: np.ndarray, response: np.ndarray) -> float:
        return task.recalls(y[rows], response, None if weight is None else weight[rows])[code]

    is_inside = np.asarray(task.strata(y)) == code
    scorer = replace(whole.scorer, metric=RECALL, score=recall)
    return Part(task.class_names[code], int(is_inside.sum()), whole.on_rows(is_inside, scorer))


def _label(whole: Responses, name: str, label: int, y: np.ndarray, weight: Weight) -> Part:
    """One of several labels is scored by F1, which unlike its recall also counts the rows wrongly given it."""
    has_label = y[:, [label]]
    weights = weights_or_ones(weight, len(y))
    scorer = replace(
        whole.scorer,
        metric=LABEL_F1,
        score=lambda rows, predicted: f1(has_label[rows], predicted, weights[rows]),
        rarest=int(has_label.sum()),
    )
    held_out = {
        cell: [fit._replace(response=fit.response[:, [label]] >= 0.5) for fit in fits]
        for cell, fits in whole.held_out.items()
    }
    return Part(name, int(has_label.sum()), replace(whole, scorer=scorer, held_out=held_out))


def slices_of(whole: Responses, slices: np.ndarray | None, are_people: bool = False) -> Iterator[Part]:
    """Each slice, scored by the audit's metric. The report gets sent on, so no slice is named after a person."""
    for rank, name in enumerate(_commonest(slices), 1):
        is_inside = np.asarray(slices == name)
        if are_people or without_contact_details(str(name)) != str(name):
            name = f"Unnamed {rank}"
        yield Part(str(name), int(is_inside.sum()), whole.on_rows(is_inside, whole.scorer))


def _commonest(values: np.ndarray | None) -> list[Any]:
    if values is None:
        return []
    return pd.Series(values).value_counts().index[:_MOST_PARTS].tolist()


def forecast_parts(parts: Iterable[Part], whole: Curve, evidence: Evidence) -> list[PartForecast]:
    """The greatest expected gain first, and last those whose rows are too few to tell."""
    forecasts = []
    for part in parts:
        if part.has_curve:
            forecast = _forecast(part, whole, evidence)
            gain = part.responses.scorer.metric.sign * (forecast.ahead.value - forecast.now)
            forecasts.append(((forecast.climbing is None, -gain), forecast))
    return [forecast for _, forecast in sorted(forecasts, key=lambda ranked: ranked[0])]


def _forecast(part: Part, whole: Curve, evidence: Evidence) -> PartForecast:
    curve = part.responses.curve()
    future = TrendDistribution.of(curve, evidence_of_part(part, whole, evidence))
    size_ahead = _AHEAD * evidence.have
    now = future.at(evidence.have)
    ahead = future.at(size_ahead)

    has_risen = curve.metric.sign * (curve.mean[-1] - curve.mean[0]) > part.responses.sampling_error
    will_rise = abs(ahead.value - now.value) >= _CLIMBING * abs(future.scale.perfect - now.value)
    return PartForecast(
        name=part.name,
        rows=part.rows,
        sizes=curve.sizes,
        means=curve.mean,
        now=now.value,
        now_interval=Interval(now.low, now.high),
        ahead=ScoreAt(**asdict(ahead), n=size_ahead),
        climbing=bool(has_risen and will_rise) if part.tested >= _FEWEST_TEST_ROWS else None,
    )


def evidence_of_part(part: Part, whole: Curve, known: Evidence) -> Evidence:
    """A part is taken to share the model's signal, how closely it fits its training rows, and what trimming gains."""
    curve = part.responses.curve()
    evidence = replace(
        known,
        training=None,
        training_at_half=None,
        trimmed=None,
        earlier=None,
        standard_error=float(np.hypot(part.responses.sampling_error, part.responses.seed_error)),
        is_part=True,
    )
    if curve.metric in (RECALL, LABEL_F1):
        evidence = replace(evidence, trivial=None, minority=part.tested)
    elif known.minority:
        share = part.tested / whole.responses.tested
        evidence = replace(evidence, minority=max(round(share * known.minority), 1))

    whole_perfect = scale_of(whole, known).perfect
    part_perfect = scale_of(curve, evidence).perfect
    if whole.mean[-1] == whole_perfect:
        return evidence

    def for_part(score: float | None) -> float | None:
        """The part's score with the same share of its gap to a perfect score left."""
        if score is None:
            return None
        share_left = (whole_perfect - score) / (whole_perfect - whole.mean[-1])
        return part_perfect - share_left * (part_perfect - curve.mean[-1])

    return replace(
        evidence,
        training=for_part(known.training),
        training_at_half=for_part(known.training_at_half),
        trimmed=for_part(known.trimmed),
    )
