"""The metric of scores that come from elsewhere: its name as people write it, and its sign and scale."""

import math
import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from enoughdata._errors import InputError, remedy
from enoughdata._scores._names import common_metric
from enoughdata.curves._metrics import Metric
from enoughdata.curves._reported_metrics import is_rate

_HELD_OUT = r"^((metrics?|mean|best|final|eval|val|valid|validation|dev|test|neg)_)+"
_DIRECTIONS = dict.fromkeys(("higher", "up", "max", "maximize"), True) | dict.fromkeys(
    ("lower", "down", "min", "minimize"), False
)


def resolve_metric(metric: Any, direction: str | None = None, bounds: str | None = None) -> Metric:
    """A known metric, or any other name with the ``direction`` that is better and its ``bounds``."""
    from_name = isinstance(metric, str) and ":" not in re.sub(r"[\d.]:[\d.]", "", metric)
    if not from_name:
        from enoughdata.curves.tasks import get_metric

        known: Metric | None = get_metric(metric)
    else:
        known = known_metric(metric)
    if direction is not None and direction.lower() not in _DIRECTIONS:
        raise InputError(f"--direction is higher or lower, whichever is better; got {direction!r}.")
    greater = _DIRECTIONS[direction.lower()] if direction else known.greater_is_better if known else None
    if greater is None:
        raise InputError(
            f"The metric {metric!r} is not known here. If it is spelt right, say which way is better and what "
            + remedy(
                cli="it can be, as in --direction higher --range 0,1.",
                python=f"it can be: enoughdata.Metric({metric!r}, greater_is_better=True, range=(0, 1)).",
            )
        )
    if known and known.greater_is_better == greater:
        return known if bounds is None else replace(known, range=_bounds(bounds))
    usual = (-math.inf if greater else 0, math.inf)
    return Metric(str(metric), greater_is_better=greater, range=_bounds(bounds) if bounds else usual)


def _bounds(text: str) -> tuple[float, float]:
    try:
        low, high = map(float, re.split(r"\s*(?:,|:|\.\.|to)\s*|\s+", text.strip("()[] ")))
    except ValueError:
        raise InputError(
            f"--range is the lowest and the highest score, such as 0,1 or 0,inf; got {text!r}."
        ) from None
    return low, high


def known_metric(name: str) -> Metric | None:
    """The metric of a name such as ``eval_loss``, ``metrics/mAP50(B)`` or ``run-a - val_acc``."""
    if found := common_metric(name):
        return found
    from enoughdata.curves.tasks import find_metric  # It needs scikit-learn, which is slow to import.

    return find_metric(_core(name))


def _core(name: str) -> str:
    name = re.sub(r"\([a-z%]\)$", "", name.rpartition(" - ")[2].strip().lower()).strip()
    return re.sub(_HELD_OUT, "", re.sub(r"[\s/-]+|\.(?!\d)", "_", name))


@dataclass(frozen=True)
class Scale:
    """The ``factor`` that turns scores as they were given into those of the ``metric``, and ``notes`` on that."""

    metric: Metric
    factor: float
    notes: list[str]

    def goal(self, typed: str | None, scores: np.ndarray) -> str | None:
        """A bare goal may be on either scale. The reading that lies nearer to the ``scores`` is meant."""
        if typed is None or self.factor == 1 or not re.fullmatch(r"-?\d*\.?\d+", typed.strip()):
            return typed
        value, usual = abs(float(typed)), float(np.nanmedian(scores))
        if not (value and usual):
            return typed
        nearer = min(value, value * abs(self.factor), key=lambda goal: abs(math.log(goal / usual)))
        return f"{nearer:.12g}"


def scale_of(scores: np.ndarray, metric: Metric) -> Scale:
    """Undo a minus sign that makes a score one to maximise or minimise, and percentages."""
    scores, factor, notes = scores[np.isfinite(scores)], 1.0, list[str]()
    if not len(scores):
        return Scale(metric, factor, notes)
    if metric.range[0] >= 0 and scores.max() <= 0 and scores.min() < 0:
        scores, factor = -scores, -1.0
        notes.append(f"The scores are negative, which {metric} never is, so their sign was dropped.")
    if metric.name == "BLEU" and metric.range[1] == 100 and scores.max() <= 1:
        return Scale(replace(metric, range=(0, 1)), factor, [*notes, "BLEU was taken to run from 0 to 1."])
    is_percent = scores.max() <= 100 if metric.range[1] == 1 else is_rate(metric)
    if is_percent and np.median(scores) > (1.5 if metric.range[1] == 1 else 2):
        factor /= 100
        notes.append(f"The scores were read as percentages: {scores[-1]:g} is {scores[-1] / 100:g}.")
    return Scale(metric, factor, notes)


def outside(scores: np.ndarray, metric: Metric) -> np.ndarray:
    """Which scores the metric cannot take. A missing one is not among them."""
    return np.isinf(scores) | (scores < metric.range[0]) | (scores > metric.range[1])


def range_advice(metric: Metric) -> str:
    """What to do about such a score."""
    return f"The range of {metric} is {metric.range[0]:g} to {metric.range[1]:g}. " + remedy(
        cli="Check --metric, give another --range, or write all scores on one scale.",
        python="Check the metric, and give all scores on one scale.",
    )
