"""``enoughdata what-if``."""

from pathlib import Path
from typing import Annotated

import typer

from enoughdata.cli import _options as options


def what_if(
    context: typer.Context,
    data: options.Data,
    target: options.Target = None,
    add: Annotated[
        list[int] | None,
        typer.Option(metavar="D", help="Columns to add; repeat it for more curves. [default: 30, 300]"),
    ] = None,
    related_share: Annotated[
        float, typer.Option(metavar="SHARE", help="The share of them that is redundant; the rest is noise.")
    ] = 0.0,
    metric: options.Metric = None,
    model: options.Model = None,
    task: options.Task = None,
    group: options.Group = None,
    time: options.Time = None,
    ignore: options.Ignore = None,
    seed: options.Seed = 0,
    jobs: options.Jobs = -1,
    out: options.Out = Path("enoughdata-report"),
    encoding: options.Encoding = None,
    delimiter: options.Delimiter = None,
    decimal: options.Decimal = None,
    date_order: options.DateOrder = None,
    header: options.Header = None,
    sheet: options.Sheet = None,
    max_cells: options.MaxCells = None,
) -> None:
    """Add noise or redundant columns to a table, and plot what they do to the curve."""
    from matplotlib.figure import Figure

    from enoughdata._audit._from_files import set_up_files
    from enoughdata._audit._setup import Settings
    from enoughdata._audit._subject import Roles
    from enoughdata._audit._what_if import ADDED, run_what_if
    from enoughdata.curves._store import FILE_NAME
    from enoughdata.report._page import save_figure

    roles = Roles(target, group, time, ignore=tuple(ignore or ()))
    setup = set_up_files(
        data, None, roles, options.reading_options(context), Settings(model, metric, task, seed)
    )
    result = run_what_if(
        setup, add or ADDED, related_share, store=out / FILE_NAME, n_jobs=jobs, progress=True
    )
    figure = Figure(figsize=(11.5, 4.4), layout="constrained")
    result.plot(figure.subplots(1, 2))
    save_figure(figure, out / "what-if.png")
    print(*setup.warnings, result, f"The plot is {out / 'what-if.png'}", sep="\n")
