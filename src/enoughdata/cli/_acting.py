"""``enoughdata pick``, ``enoughdata trim`` and ``enoughdata what-if``."""

from pathlib import Path
from typing import Annotated, Any

import typer

from enoughdata._printable import printable
from enoughdata.cli import _options as options
from enoughdata.cli._options import COLUMNS, RUNNING, option

_OUT = (
    "Where to write the batch, in the pool's own format. For a pool of files: a folder, an archive, or a .csv that "
    "lists them. A .json gets Label Studio's tasks."
)


@options.reads_files
def pick(
    reading: dict[str, Any],
    data: Annotated[Path, options.data("The labelled table, images or texts, as for an audit.")],
    n: Annotated[int, option("N", "How many examples to pick.", "--n")],
    out: Annotated[Path, option("FILE", _OUT)],
    pool: Annotated[
        Path | None, option("DATA", "The unlabelled examples. By default, the rows of DATA without a label.")
    ] = None,
    target: options.Target = None,
    model: Annotated[str | None, option("NAME", "The model, as for an audit.")] = None,
    task: options.Task = None,
    random_share: Annotated[
        float, option("SHARE", "How much of the batch is random, for later audits to test on.", default=True)
    ] = 0.1,
    label_studio: Annotated[
        Path | None, option("FILE", "Also write the batch as tasks to import into Label Studio.")
    ] = None,
    sample: Annotated[int | None, option("N", "The most examples of the pool that are scored.")] = None,
    group: Annotated[
        str | None,
        option("COL", "Rows with one value here, such as a patient, are picked together.", under=COLUMNS),
    ] = None,
    ignore: options.Ignore = None,
    text: Annotated[
        str | None, option("COL", "Pick by the texts in this column alone.", under=COLUMNS)
    ] = None,
    image_column: options.ImageColumn = None,
    image_size: options.ImageSize = None,
    store: Annotated[
        Path,
        option("DIR", "Where embeddings are kept. An audit's folder will do.", under=RUNNING, default=True),
    ] = Path("enoughdata-report"),
    seed: options.Seed = 0,
    jobs: options.Jobs = -1,
    device: options.Device = None,
) -> None:
    """Write the unlabelled examples that are most worth labelling next."""
    from enoughdata._data.dataset import Roles
    from enoughdata._data.options import AuditOptions
    from enoughdata._data.request import FileRequest
    from enoughdata._errors import count
    from enoughdata._kinds.door import from_files
    from enoughdata._labels.pick import PICKING, BatchSize, Picker, plan_picking
    from enoughdata._labels.writing import BatchWriter
    from enoughdata._report.terminal import print_lines
    from enoughdata._running.runner import Runner
    from enoughdata._running.store import FILE_NAME

    chosen = AuditOptions(model, task=task, seed=seed, device=device, image_size=image_size)
    roles = Roles(target, group, ignore=tuple(ignore or ()))
    request = FileRequest(data, roles, chosen, reading, text=text, image_column=image_column, pool=pool)
    size = BatchSize(n, random_share, sample)
    experiment, unlabelled = plan_picking(from_files(request, PICKING), chosen, size)
    writer = BatchWriter(request, experiment, unlabelled, out, label_studio)
    kept = store / FILE_NAME if experiment.kind.is_encoded else None
    with Runner(store=kept, n_jobs=jobs, device=device, progress=True) as runner:
        picks = Picker(experiment, unlabelled, runner).pick(size)
    lead = f"Chose {count(len(picks), experiment.kind.noun)} of the pool's {len(unlabelled):,}."
    if drawn := int((~picks.picked).sum()):
        lead += f" Of those, {drawn:,} {'is' if drawn == 1 else 'are'} random and marked so, for audits to test on."
    print_lines([lead, *writer.write(picks), *(f"- {note}" for note in picks.notes)])


@options.reads_files
def trim(
    reading: dict[str, Any],
    data: Annotated[Path, options.data("The audited table, images or texts, or more of the same.")],
    audit: Annotated[Path, option("DIR", "The folder of an earlier audit.", "--from")],
    out: Annotated[
        Path,
        option("PATH", "The new file or folder to write, in the form of DATA."),
    ],
    keep: Annotated[
        int | None, option("K", "Of a table, keep only the K columns that the audit ranks first.")
    ] = None,
    jobs: Annotated[int, option("N", "Processes that crop images. By default, one a core.")] = -1,
    device: Annotated[
        str | None, option("DEV", "cpu, cuda or mps, for the encoder that finds the windows.")
    ] = None,
) -> None:
    """Write the data without its unrelated columns, backgrounds or words."""
    from enoughdata._audit.report import trim_files
    from enoughdata._report.terminal import print_lines
    from enoughdata._running.runner import Runner

    with Runner(n_jobs=jobs, device=device, progress=True) as runner:
        print_lines(trim_files(data, audit, out, reading, runner, keep))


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

    from enoughdata._audit.what_if import ADDED, WHAT_IF, run_what_if
    from enoughdata._data.dataset import Roles
    from enoughdata._data.options import AuditOptions
    from enoughdata._data.request import FileRequest
    from enoughdata._files import locked
    from enoughdata._kinds.door import from_files
    from enoughdata._kinds.kind import plan_experiment
    from enoughdata._report.rendering import save_figure
    from enoughdata._running.runner import Runner
    from enoughdata._running.store import FILE_NAME

    roles = Roles(target, group, time, ignore=tuple(ignore or ()))
    with (
        locked(out),
        Runner(store=out / FILE_NAME, n_jobs=jobs, scheduler=scheduler, progress=True) as runner,
    ):
        request = FileRequest(
            data, roles, AuditOptions(model, metric, task, seed), reading, mixes_splits=True
        )
        experiment = plan_experiment(from_files(request, WHAT_IF), request.options)
        result = run_what_if(experiment, add or ADDED, related_share, runner, request.read_options)
        figure = Figure(figsize=(11.5, 4.4), layout="constrained")
        result.plot(figure.subplots(1, 2))
        save_figure(figure, out / "what-if.png")
    said = [str(result), f"The plot is {out / 'what-if.png'}"]
    print(printable("\n".join(said), lines=True))
