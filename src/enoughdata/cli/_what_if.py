"""``enoughdata what-if``."""

from pathlib import Path
from typing import Annotated, Any

import typer

from enoughdata._printable import printable
from enoughdata.cli import _options as options


@options.reads_files
def what_if(
    reading: dict[str, Any],
    data: Annotated[Path, options.data("A CSV, TSV, Excel, Parquet or JSON Lines file.")],
    target: options.Target = None,
    add: Annotated[
        list[int] | None,
        typer.Option(metavar="D", help="Columns to add; repeat it for more curves. [default: 30, 300]"),
    ] = None,
    related_share: Annotated[
        float, typer.Option(metavar="SHARE", help="The share of them that is redundant; the rest is noise.")
    ] = 0.0,
    metric: options.Metric = None,
    model: Annotated[
        str | None,
        options.option("NAME", "auto (the default), linear, forest, boosting, knn, mlp, or module:object."),
    ] = None,
    task: options.Task = None,
    group: options.Group = None,
    time: options.Time = None,
    ignore: options.Ignore = None,
    seed: options.Seed = 0,
    jobs: options.Jobs = -1,
    scheduler: options.Scheduler = None,
    out: options.Out = Path("enoughdata-report"),
) -> None:
    """Add noise or redundant columns to a table, and plot what they do to the curve."""
    from matplotlib.figure import Figure

    from enoughdata._audit._what_if import ADDED, run_what_if
    from enoughdata._files import locked
    from enoughdata._inputs._options import AuditOptions
    from enoughdata._inputs._request import FileRequest
    from enoughdata._inputs._roles import Roles
    from enoughdata._kinds.tables._kind import KIND as TABLES
    from enoughdata._running._runner import Runner
    from enoughdata._running._store import FILE_NAME
    from enoughdata.report._page import save_figure

    roles = Roles(target, group, time, ignore=tuple(ignore or ()))
    with (
        locked(out),
        Runner(store=out / FILE_NAME, n_jobs=jobs, scheduler=scheduler, progress=True) as runner,
    ):
        request = FileRequest(data, roles, AuditOptions(model, metric, task, seed), reading)
        experiment = TABLES.set_up(request)
        result = run_what_if(experiment, add or ADDED, related_share, runner, request.read_options)
        figure = Figure(figsize=(11.5, 4.4), layout="constrained")
        result.plot(figure.subplots(1, 2))
        save_figure(figure, out / "what-if.png")
    said = [str(result), f"The plot is {out / 'what-if.png'}"]
    print(printable("\n".join(said), lines=True))
