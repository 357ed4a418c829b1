"""``enoughdata audit`` and ``enoughdata demo``."""

from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING, Annotated

import typer

from enoughdata.cli import _options as options

if TYPE_CHECKING:
    from enoughdata.report._report import Report

_SECONDS_TO_WRITE = 2.0


def audit(
    context: typer.Context,
    data: options.Data,
    target: options.Target = None,
    goal: options.Goal = None,
    metric: options.Metric = None,
    model: options.Model = None,
    task: options.Task = None,
    group: options.Group = None,
    time: options.Time = None,
    weight: Annotated[str | None, typer.Option(metavar="COL", help="The rows' sample weights.")] = None,
    ignore: options.Ignore = None,
    slice_by: Annotated[
        str | None,
        typer.Option("--slice", metavar="COL", help="Also give a curve for each value of this column."),
    ] = None,
    test: Annotated[
        Path | None, typer.Option(metavar="DATA", help="A separate test set, with the same columns.")
    ] = None,
    confidence: options.Confidence = 0.8,
    label_cost: options.LabelCost = None,
    penalty: options.Penalty = None,
    rounds: options.Rounds = 3,
    repeats: Annotated[int, typer.Option(metavar="N", help="How many times each size is drawn.")] = 5,
    budget: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="Stop in time, with the sizes measured so far.")
    ] = None,
    seed: options.Seed = 0,
    jobs: options.Jobs = -1,
    device: Annotated[
        str | None, typer.Option(metavar="DEV", help="cpu, cuda or mps, for a network.")
    ] = None,
    out: options.Out = Path("enoughdata-report"),
    encoding: options.Encoding = None,
    delimiter: options.Delimiter = None,
    decimal: options.Decimal = None,
    date_order: options.DateOrder = None,
    header: options.Header = None,
    sheet: options.Sheet = None,
    max_cells: options.MaxCells = None,
) -> None:
    """Answer all three questions about a table."""
    start = monotonic()
    from enoughdata._audit._audit import run_audit
    from enoughdata._audit._from_files import set_up_files
    from enoughdata._audit._setup import Settings
    from enoughdata._audit._subject import Roles
    from enoughdata.curves._deadline import Deadline
    from enoughdata.curves._store import FILE_NAME

    deadline = Deadline(budget).earlier(monotonic() - start + _SECONDS_TO_WRITE)
    roles = Roles(target, group, time, weight, slice_by, tuple(ignore or ()))
    settings = Settings(model, metric, task, seed, device, repeats=repeats)
    setup = set_up_files(data, test, roles, options.reading_options(context), settings)
    terms = options.plan_terms(context)
    _deliver(run_audit(setup, goal, terms, deadline, store=out / FILE_NAME, n_jobs=jobs, progress=True), out)


def demo(out: options.Out = Path("enoughdata-demo"), jobs: options.Jobs = -1) -> None:
    """Audit a built-in table: breast cancer, with 200 noise columns added."""
    from enoughdata._audit._demo import run_demo

    _deliver(run_demo(out, jobs), out)


def _deliver(report: "Report", out: Path) -> None:
    from enoughdata.report._kinds import view_of
    from enoughdata.report._numbers import count
    from enoughdata.report._terminal import print_summary

    summary = report.to_dict()
    data, method, view = summary["data"], summary["method"], view_of(summary)
    page = report.save(out)
    print(
        f"\n{summary['source']['name']}: {count(data['rows'], view.noun)}, {view.inputs(summary)}, {data['task']}"
    )
    print(
        f"Model: {method['model']} ({method['fits']:,} fits, {method['reused']:,} of them from the store)\n"
    )
    print_summary(summary)
    print(f"The full report is {page}")
