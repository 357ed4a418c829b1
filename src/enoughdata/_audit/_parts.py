"""Curves and forecasts for each class and each slice, from the responses of the fits already made."""

from contextlib import suppress
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd

from enoughdata._forecast._distribution import FEWEST_SIZES, forecast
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
        classes = [] if problem.target.classes is None else _commonest(self._y)
        self._by_class = {name: np.full(shape, np.nan) for name in classes}
        self._by_slice = {
            name: np.full(shape, np.nan) for name in ([] if slices is None else _commonest(slices))
        }

    def observe(self, fit: Fit, response: np.ndarray) -> None:
        """Record one fit."""
        design, target = self._design, self._design.problem.target
        rows = np.arange(len(self._y)) if fit.test is None else fit.test
        y, weight = self._y[rows], np.ones(len(rows)) if self._weight is None else self._weight[rows]
        place = np.searchsorted(design.sizes, fit.size), fit.repeat
        if target.classes is not None:
            truth, count = target.codes(y), len(target.classes)
            right = truth == (response if response.ndim == 1 else response.argmax(axis=1))
            hits, totals = np.bincount(truth, weight * right, count), np.bincount(truth, weight, count)
            for name, scores in self._by_class.items():
                code = np.searchsorted(target.classes, name)
                scores[place] = hits[code] / totals[code] if totals[code] else np.nan
        for name, scores in self._by_slice.items():
            assert self._slices is not None
            if (inside := self._slices[rows] == name).sum() > 1:
                with suppress(Exception):  # A slice may lack what the metric needs, such as a second class.
                    part_weight = None if self._weight is None else weight[inside]
                    scores[place] = target.score(design.metric, y[inside], response[inside], part_weight)

    def summaries(self, have: int) -> dict[str, list[dict[str, Any]]]:
        """The ``classes`` and ``slices`` of a report, each with the greatest expected gain first."""
        tested = self._design.draws[0].test
        share = 1 if tested is None else len(tested) / len(self._y)

        def listed(scores: dict[Any, np.ndarray], values: Any, metric: Metric) -> list[dict[str, Any]]:
            counts = pd.Series(values).value_counts() if scores else pd.Series()
            parts = [
                {"name": str(name), "rows": counts[name]}
                | _outlook(
                    Curve(self._design.sizes, part, metric), have, counts[name] * share >= _FEWEST_TEST_ROWS
                )
                for name, part in scores.items()
                if np.isfinite(part).any(axis=1).sum() >= FEWEST_SIZES
            ]
            return sorted(
                parts,
                key=lambda part: (
                    part["climbing"] is None,
                    -metric.sign * (part["ahead"]["value"] - part["now"]),
                ),
            )

        return {
            "classes": listed(self._by_class, self._y, RECALL),
            "slices": listed(self._by_slice, self._slices, self._design.metric),
        }


def _commonest(values: np.ndarray) -> list[Any]:
    return pd.Series(values).value_counts().index[:_MOST_PARTS].tolist()


def _outlook(curve: Curve, have: int, enough_rows: bool) -> dict[str, Any]:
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
    return {
        "sizes": curve.sizes,
        "means": curve.mean,
        "now": now,
        "ahead": {"n": n, **asdict(future.at(n))},
        "climbing": climbing if enough_rows else None,
    }
