"""Where a forecast is on weaker ground than the curves that it was checked on."""

import json
from functools import cache
from importlib.resources import files
from typing import Any

from enoughdata._forecast._bins import pool
from enoughdata._forecast._distribution import as_size
from enoughdata._forecast._future import CHECKED_SPAN, never_moves, span_of
from enoughdata.curves._curve import Curve

COVERAGE_FILE = files("enoughdata._forecast") / "coverage.json"

_LEARNED_METRICS = ("accuracy", "error")
_TESTED_SIZES, _TESTED_REACH = 5, 64
_WEAK_COVERAGE = 0.87


@cache
def _coverage() -> dict[str, Any]:
    """What ``benchmarks/forecast_metrics.py`` measured for each metric."""
    return json.loads(COVERAGE_FILE.read_text(encoding="utf-8"))


def calibration_warnings(curve: Curve, furthest: float, held: list[bool]) -> list[str]:
    """Warnings for a forecast of this curve out to the size ``furthest``. ``held`` is its backtest."""
    warnings, name = [], curve.metric.name
    if name not in _LEARNED_METRICS:
        learned = "The forecast was learned from error rates"
        if (checked := _coverage().get(name)) is None:
            warnings.append(f"{learned}, and its intervals have not been checked for {name}.")
        else:
            verdict = ", so read them as somewhat too narrow" if checked["coverage"] < _WEAK_COVERAGE else ""
            warnings.append(
                f"{learned}. For {name} its 90% intervals held in {checked['coverage']:.0%} of a smaller "
                f"check, of {checked['cases']} forecasts{verdict}."
            )
    if len(curve.sizes) < _TESTED_SIZES:
        warnings.append(
            f"The forecast rests on {len(curve.sizes)} sizes, and was checked on curves of five or more. "
            "Measure a few smaller sizes to firm it up."
        )
    if span_of(curve) < CHECKED_SPAN:
        warnings.append(
            f"The sizes run only from {as_size(curve.sizes[0])} to {as_size(curve.sizes[-1])}, which shows "
            "little of the trend, so the forecast's ranges were widened. "
            f"Measure at {as_size(curve.sizes[-1] / 8)} too."
        )
    elif never_moves(pool(curve)):
        warnings.append(
            "The score is the same at every size, as when a model always gives one answer. Check the model: "
            "few such curves rise later, and nothing here shows whether this one will."
        )
    if furthest > _TESTED_REACH * curve.sizes[-1]:
        warnings.append(
            f"The forecast reaches {furthest / curve.sizes[-1]:,.0f} times past the largest measured size, "
            f"which is further than it was tested ({_TESTED_REACH} times)."
        )
    if furthest < curve.sizes[0]:
        warnings.append("Sizes below the smallest measured one are a rough guess, which was never tested.")
    if missed := sum(not hit for hit in held):
        warnings.append(
            f"In a backtest on this curve, {missed} of {len(held)} hidden sizes fell outside the forecast's "
            "90% interval. Treat the forecast with more caution than its interval suggests."
        )
    return warnings
