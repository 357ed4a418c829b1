"""Curves and forecasts for each class and each slice, from the responses of the fits already made."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from enoughdata._forecast._distribution import FEWEST_SIZES, forecast
from enoughdata._forecast._results import PartResult, ScoreAt
from enoughdata._forecast._shape import shape_of
from enoughdata.curves._curve import Curve
from enoughdata.curves._design import Design
from enoughdata.curves._fitting import Fit
from enoughdata.curves._metrics import Metric

RECALL = Metric("recall", greater_is_better=True, range=(0, 1))
AHEAD = 4  # Each part is forecast at this many times the data.
_MOST_PARTS, _FEWEST_TEST_ROWS = 100, 10
_WORTHWHILE = 0.1  # A part still climbs if it is likelier than not to close this share of its gap to perfect.


class Parts:
    """Scores each fit's response on the parts of its test set. ``slices`` names the slice of each tested row."""

    def __init__(self, design: Design, slices: np.ndarray | None) -> None:
        self._design, self._slices = design, slices
        problem = design.problem
        test = next(iter(problem.variants.values())).test
        self._y: np.ndarray = test[1] if test else problem.y
        self._weight: np.ndarray | None = test[2] if test else problem.sample_weight
        shape = len(design.sizes), len(design.draws)
        self._strata = problem.task.strata(self._y) if problem.task.class_names else None
        self._by_class = {code: np.full(shape, np.nan) for code in _commonest(self._strata)}
        self._by_slice = {name: np.full(shape, np.nan) for name in _commonest(slices)}

    def observe(self, fit: Fit, response: np.ndarray) -> None:
        """Record one fit."""
        design, task = self._design, self._design.problem.task
        rows = np.arange(len(self._y)) if fit.test is None else fit.test
        y, weight = self._y[rows], np.ones(len(rows)) if self._weight is None else self._weight[rows]
        place = np.searchsorted(design.sizes, fit.size), fit.repeat
        recalls = task.recalls(y, response, weight)
        for code, scores in self._by_class.items():
            scores[place] = recalls[code]
        for name, scores in self._by_slice.items():
            assert self._slices is not None
            if (inside := self._slices[rows] == name).sum() > 1:
                with suppress(Exception):  # A slice may lack what the metric needs, such as a second class.
                    part_weight = None if self._weight is None else weight[inside]
                    scores[place] = task.score(design.metric, y[inside], response[inside], part_weight)

    def results(self, have: int) -> tuple[list[PartResult], list[PartResult]]:
        """The classes and the slices, each with the greatest expected gain first."""
        design = self._design
        tested = 1 if design.draws[0].test is None else len(design.draws[0].test) / len(self._y)

        def listed(
            scores: dict[Any, np.ndarray], values: Any, metric: Metric, name: Callable[[Any], str]
        ) -> list[PartResult]:
            counts = pd.Series(values).value_counts()
            parts = [
                _outlook(name(key), counts[key], Curve(design.sizes, part, metric), have, tested)
                for key, part in scores.items()
                if np.isfinite(part).any(axis=1).sum() >= FEWEST_SIZES
            ]
            return sorted(
                parts, key=lambda part: (part.climbing is None, -metric.sign * (part.ahead.value - part.now))
            )

        return (
            listed(self._by_class, self._strata, RECALL, design.problem.task.class_names.__getitem__),
            listed(self._by_slice, self._slices, design.metric, str),
        )


def _commonest(values: np.ndarray | None) -> list[Any]:
    return [] if values is None else pd.Series(values).value_counts().index[:_MOST_PARTS].tolist()


def _outlook(name: str, rows: int, curve: Curve, have: int, tested: float) -> PartResult:
    """``tested`` is the share of the rows that a fit is scored on."""
    future, now, n = forecast(curve), curve.mean[-1], AHEAD * have
    gap = (
        curve.metric.best - now if np.isfinite(curve.metric.best) else curve.metric.sign * np.ptp(curve.mean)
    )
    has_gained = (
        gap != 0
        and shape_of(curve) not in ("flat", "worsening")
        and curve.metric.sign * (now - curve.mean[0]) > 0
    )
    climbing = bool(has_gained and future.chance(now + _WORTHWHILE * gap, n) >= 0.5)
    ahead = ScoreAt(**vars(future.at(n)), n=n)
    return PartResult(
        name,
        rows,
        curve.sizes,
        curve.mean,
        now,
        ahead,
        climbing if rows * tested >= _FEWEST_TEST_ROWS else None,
    )
