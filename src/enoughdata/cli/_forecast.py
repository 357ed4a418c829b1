"""``enoughdata forecast``."""

from pathlib import Path
from typing import Annotated, Any

import typer

from enoughdata._errors import InputError
from enoughdata.cli import _options as options


@options.reads_files
def forecast(
    reading: dict[str, Any],
    measurements: Annotated[
        Path, typer.Argument(metavar="MEASUREMENTS.csv", help="The columns n and score, one row a fit.")
    ],
    metric: Annotated[
        str, typer.Option(metavar="NAME", help="What the scores are, such as accuracy or rmse.")
    ],
    goal: options.Goal = None,
    at: Annotated[
        list[int] | None,
        typer.Option(metavar="N", help="A size to forecast, in place of 2, 4 and 10 times the largest."),
    ] = None,
    have: Annotated[
        int | None,
        typer.Option(metavar="N", help="The labelled examples in hand, if more than the largest size."),
    ] = None,
    confidence: options.Confidence = 0.8,
    label_cost: options.LabelCost = None,
    penalty: options.Penalty = None,
    rounds: options.Rounds = 3,
    currency: options.Currency = None,
    json: Annotated[bool, typer.Option("--json", help="Print JSON in place of sentences.")] = False,
    plot: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Draw it into a .png, .svg or .pdf file.")
    ] = None,
) -> None:
    """Forecast from scores that you measured elsewhere."""
    from enoughdata._audit._bare_scores import forecast_file
    from enoughdata._files import to_json
    from enoughdata._forecast._options import ForecastOptions
    from enoughdata.report._figures import draw_outlook
    from enoughdata.report._page import save_figure
    from enoughdata.report._terminal import print_results

    if have is not None and have < 1:
        raise InputError(f"--have is a number of examples, from 1 up; got {have}.")
    asked = ForecastOptions(goal, confidence, label_cost, penalty, rounds, at, currency)
    results = forecast_file(measurements, reading, metric, asked, have)
    if plot is not None:
        from enoughdata.plots._style import figure_of, page_axes

        save_figure(figure_of(draw_outlook(results, page_axes())), plot)
    if json:
        print(to_json(results), end="")
    else:
        print_results(results)
