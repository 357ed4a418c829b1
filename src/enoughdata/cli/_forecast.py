"""``enoughdata forecast``."""

import math
from pathlib import Path
from typing import Annotated, Any

import typer

from enoughdata._errors import InputError
from enoughdata.cli import _options as options
from enoughdata.cli._options import COLUMNS, option


@options.reads_files
def forecast(
    reading: dict[str, Any],
    measurements: Annotated[
        Path,
        typer.Argument(
            metavar="MEASUREMENTS.csv",
            help="A size and a score a row, or the manifest that subsets wrote.",
            show_default=False,
        ),
    ],
    metric: Annotated[str | None, option("NAME", f"{options.SCORES} By default, the column's name.")] = None,
    goal: options.Goal = None,
    direction: options.Direction = None,
    bounds: options.Range = None,
    unit: Annotated[str | None, option("NAME", "What the sizes count, such as hours or tokens.")] = None,
    at: Annotated[
        list[float] | None, option("N", "A size to forecast, in place of 2, 4 and 10 times the largest.")
    ] = None,
    have: Annotated[
        float | None,
        option("N", "The labelled examples in hand, if more than the largest size. Shares are of these."),
    ] = None,
    size_column: Annotated[str | None, option("COL", "The sizes.", under=COLUMNS)] = None,
    score_column: Annotated[
        list[str] | None, option("COL", "The scores. Repeat it to compare several.", under=COLUMNS)
    ] = None,
    by: Annotated[
        list[str] | None, option("COL", "Compare the models that this column tells apart.", under=COLUMNS)
    ] = None,
    ignore: Annotated[
        list[str] | None, option("COL", "Pool rows that differ in this column, as repeats.", under=COLUMNS)
    ] = None,
    score_key: options.ScoreKey = None,
    confidence: options.Confidence = 0.8,
    label_cost: options.LabelCost = None,
    penalty: options.Penalty = None,
    rounds: options.Rounds = 3,
    currency: options.Currency = None,
    json: Annotated[bool, typer.Option("--json", help="Print JSON in place of sentences.")] = False,
    plot: Annotated[Path | None, option("FILE", "Draw it into a .png, .svg or .pdf file.")] = None,
    out: Annotated[Path | None, option("DIR", "Write report.html and report.json into this folder.")] = None,
) -> None:
    """Forecast from scores that you measured elsewhere."""
    from enoughdata._forecast._options import ForecastOptions
    from enoughdata._scores._file import FileOptions, forecast_file
    from enoughdata._scores._view import draw_models, view_of
    from enoughdata.report._terminal import print_lines, print_results

    if have is not None and not 0 < have < math.inf:
        raise InputError(f"--have is a positive number of examples; got {have:g}.")
    given = FileOptions(
        metric=metric,
        direction=direction,
        range=bounds,
        size_column=size_column,
        score_columns=score_column or (),
        score_key=score_key,
        unit=unit,
        by=by or (),
        ignore=ignore or (),
        have=have,
        reading=reading,
    )
    asked = ForecastOptions(goal, confidence, label_cost, penalty, rounds, at, currency)
    results = forecast_file(measurements, given, asked)
    saved = []
    if out is not None:
        from enoughdata._files import locked, subject_of
        from enoughdata._scores._manifest import file_in
        from enoughdata._scores._save import save

        subject = subject_of(results.curve.sizes, results.curve.scores)
        with locked(out):
            saved += save(results, out, [file_in(measurements)], subject)
    if plot is not None:
        from enoughdata._files import check_not_input, moved_note
        from enoughdata.plots._style import figure_of, page_axes
        from enoughdata.report._figures import draw_outlook
        from enoughdata.report._page import save_figure

        check_not_input([plot], [measurements])
        draw = draw_models if results.models else draw_outlook
        saved += moved_note(save_figure(figure_of(draw(results, page_axes())), plot))
    if json:
        from enoughdata._files import to_json

        print(to_json(results), end="")
    else:
        print_results(results, view_of(results))
        print_lines(saved)
