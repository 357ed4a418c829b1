"""A forecast from a file of scores that were measured elsewhere."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from enoughdata._errors import InputError
from enoughdata._files import plain
from enoughdata._forecast._distribution import forecast
from enoughdata._forecast._outlook import Wishes, curve_summary, outlook, read_goal
from enoughdata._reading._columns import as_numbers
from enoughdata._reading.table import ReadOptions, Table, find_column, read_table
from enoughdata.curves._curve import Curve
from enoughdata.curves._metrics import Metric, get_metric
from enoughdata.report._report import FORMAT_VERSION


def forecast_file(
    path: Path,
    reading: dict[str, Any],
    metric_name: str,
    goal: str | None,
    terms: dict[str, Any],
    at: list[int] | None,
    have: int | None,
) -> dict[str, Any]:
    """The ``curve``, ``forecast`` and ``warnings`` of a report, from the columns ``n`` and ``score``."""
    metric = get_metric(metric_name)
    score, warnings = read_goal(goal, metric)
    table = read_table(path, ReadOptions(**reading))
    curve, of_rows = _curve(table, path.name, metric)
    forecast(curve)  # Refuses a curve that is too short, and says what to measure next.
    future, of_forecast = outlook(curve, have or int(np.ceil(curve.sizes[-1])), Wishes(score, **terms), at)
    return plain(
        {
            "format_version": FORMAT_VERSION,
            "metric": metric.name,
            "greater_is_better": metric.greater_is_better,
            "curve": curve_summary(curve),
            "forecast": future,
            "warnings": [*table.warnings, *table.notes, *of_rows, *warnings, *of_forecast],
        }
    )


def _curve(table: Table, source: str, metric: Metric) -> tuple[Curve, list[str]]:
    given = {name: table.frame[find_column(name, table.frame.columns, source)] for name in ("n", "score")}
    sizes, scores = as_numbers(given["n"]), as_numbers(given["score"])
    lowest, highest = metric.range
    blank = given["score"].isna().to_numpy()
    faults = {
        "n": (~(sizes > 0), "A size is a positive number of training examples."),
        "score": (
            ~blank & ~((lowest <= scores) & (scores <= highest)),
            f"The range of {metric} is {lowest:g} to {highest:g}. Check --metric, and write percentages as fractions.",
        ),
    }
    for name, (wrong, remedy) in faults.items():
        if wrong.any():
            row = int(wrong.argmax())
            value = given[name].iloc[row]
            shown = (
                "missing"
                if pd.isna(value)
                else f"{value:g}"
                if isinstance(value, np.number)
                else repr(str(value))
            )
            raise InputError(
                f"Line {table.lines[row]} of {source} (data row {row + 1}): {name} is {shown}. {remedy}"
            )
    fits = pd.DataFrame({"n": sizes, "score": scores})
    by_size = fits.assign(repeat=fits.groupby("n").cumcount()).pivot(
        index="n", columns="repeat", values="score"
    )
    skipped = (
        [f"Rows without a score were left out: {blank.sum():,}, from line {table.lines[blank.argmax()]}."]
        if blank.any()
        else []
    )
    return Curve(by_size.index, by_size, metric), skipped
