"""A forecast from a file of scores that were measured elsewhere."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from enoughdata._audit._reopened import with_decision
from enoughdata._errors import InputError
from enoughdata._forecast._distribution import forecast
from enoughdata._forecast._options import ForecastOptions
from enoughdata._forecast._outlook import MULTIPLES, describe_curve, describe_forecast
from enoughdata._reading._columns import as_numbers
from enoughdata._reading.table import ReadOptions, Table, find_column, read_table
from enoughdata.curves._curve import Curve
from enoughdata.curves._metrics import Metric
from enoughdata.curves._statistics import Interval
from enoughdata.curves.tasks import get_metric
from enoughdata.report._results import Outlook

_SAMPLE_LUCK = (
    "A forecast from scores alone knows nothing of the luck of your own sample. If your examples, or the ones "
    "that you tested on, happen to be easy or hard, new data will score outside these ranges more often."
)


def forecast_file(
    path: Path, reading: dict[str, Any], metric_name: str, options: ForecastOptions, have: int | None
) -> Outlook:
    """The curve in the columns ``n`` and ``score``, and its forecast."""
    metric = get_metric(metric_name)
    of_goal = options.read_goal(metric)[1]
    table = read_table(path, ReadOptions(**reading))
    curve, of_rows = _curve(table, path.name, metric)
    forecast(curve)  # Refuses a curve that is too short, and says what to measure next.
    have = have or int(np.ceil(curve.sizes[-1]))
    future, of_forecast = describe_forecast(
        curve, have, options, options.sizes or [k * have for k in MULTIPLES]
    )
    results = Outlook(
        metric=metric.name,
        greater_is_better=metric.greater_is_better,
        metric_range=Interval(*metric.range),
        curve=describe_curve(curve),
        forecast=future,
        warnings=[*table.warnings, *table.notes, *of_rows, *of_goal, *of_forecast, _SAMPLE_LUCK],
    )
    return with_decision(results, None, options)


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
