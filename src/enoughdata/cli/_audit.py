"""``enoughdata audit`` and ``enoughdata demo``."""

from collections.abc import Callable, Sequence
from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING, Annotated, Any

import typer

from enoughdata._errors import InputError
from enoughdata._printable import printable
from enoughdata.cli import _options as options
from enoughdata.cli._options import COLUMNS, IMAGES, PLAN, RUNNING, option

if TYPE_CHECKING:
    from enoughdata._audit.report import Report
    from enoughdata._running.runner import Runner
    from enoughdata.cli._last_audit import LastAudit

_SECONDS_TO_WRITE = 2.0
_STUDY = "Planning a study"
_DATA = (
    "A table (CSV, TSV, Excel, Parquet or JSON Lines), which may hold texts or list images; a folder or archive "
    "with one subfolder of images or text files a class; or images in .npz or IDX files."
)
_MODELS = (
    "auto (the default), or your own as module:object. Tables: linear, forest, boosting, knn, mlp. Images: linear, "
    "mlp, cnn. Texts: tfidf. Images and texts: encoder, or a pretrained one by its Hugging Face name or folder."
)


@options.reads_files
def audit(
    reading: dict[str, Any],
    data: Annotated[Path, options.data(_DATA)],
    target: options.Target = None,
    goal: options.Goal = None,
    metric: options.Metric = None,
    model: Annotated[str | None, option("NAME", _MODELS)] = None,
    task: options.Task = None,
    test: Annotated[Path | None, option("DATA", "A separate test set, in the same form.")] = None,
    pool: Annotated[
        Path | None, option("DATA", "Unlabelled examples, to learn what picking among them would save.")
    ] = None,
    out: options.Out = Path("enoughdata-report"),
    only: Annotated[
        list[str] | None,
        option(
            "STAGE",
            "Run only forecast, inputs, labels, models, dimension or planning; repeat it for more. The curve always "
            "runs.",
        ),
    ] = None,
    at: Annotated[
        list[int] | None, option("N", "Also forecast the score with this many examples. Repeat it for more.")
    ] = None,
    group: options.Group = None,
    time: options.Time = None,
    event: Annotated[
        str | None,
        option("COL", "Whether an event was observed (1 or 0). The target is then its time.", under=COLUMNS),
    ] = None,
    weight: Annotated[str | None, option("COL", "The rows' sample weights.", under=COLUMNS)] = None,
    ignore: options.Ignore = None,
    trust: options.Trust = None,
    keep_copies: options.KeepCopies = False,
    slice_by: Annotated[
        str | None,
        option("COL", "Also give a curve for each value of this column.", "--slice", under=COLUMNS),
    ] = None,
    text: Annotated[str | None, option("COL", "Audit the texts in this column alone.", under=COLUMNS)] = None,
    max_loss: Annotated[
        float | None,
        option(
            "LOSS", "How much of the score fewer columns may lose, such as 0.01 (the default).", under=COLUMNS
        ),
    ] = None,
    column_costs: Annotated[
        Path | None,
        option(
            "FILE",
            "A table of columns and their costs, to find the cheapest set that is enough.",
            under=COLUMNS,
        ),
    ] = None,
    image_column: options.ImageColumn = None,
    boxes: Annotated[
        Path | None,
        option("PATH", "Pascal VOC, COCO or YOLO boxes, if they are not beside the images.", under=IMAGES),
    ] = None,
    no_boxes: Annotated[
        bool, typer.Option("--no-boxes", help="Do not look for boxes.", rich_help_panel=IMAGES)
    ] = False,
    image_size: options.ImageSize = None,
    sample: Annotated[int | None, option("N", "The most images that the curve uses.", under=IMAGES)] = None,
    confidence: options.Confidence = 0.8,
    label_cost: options.LabelCost = None,
    review_cost: Annotated[
        float | None, option("AMOUNT", "The price of a second look at one suspect label.", under=PLAN)
    ] = None,
    penalty: options.Penalty = None,
    spend: options.Spend = None,
    rounds: options.Rounds = 3,
    currency: options.Currency = None,
    width: Annotated[
        float | None, option("W", "The width of the 95% interval that a test set should give.", under=_STUDY)
    ] = None,
    gap: Annotated[
        float | None, option("D", "The gap between two models that it should show.", under=_STUDY)
    ] = None,
    power: Annotated[
        float | None, option("P", "The chance of showing it. By default 0.8.", under=_STUDY)
    ] = None,
    parameters: Annotated[
        int | None, option("N", "The candidate parameters, if more than the table has.", under=_STUDY)
    ] = None,
    horizon: Annotated[
        float | None, option("TIME", "With --event: when risk is predicted for.", under=_STUDY)
    ] = None,
    repeats: Annotated[
        int, option("N", "How many times each size is drawn.", under=RUNNING, default=True)
    ] = 5,
    budget: Annotated[
        float | None, option("SECONDS", "Stop in time, with the sizes measured so far.", under=RUNNING)
    ] = None,
    seed: options.Seed = 0,
    jobs: options.Jobs = -1,
    device: options.Device = None,
    scheduler: options.Scheduler = None,
    cache_key: Annotated[
        str | None,
        option(
            "NAME",
            "Your name for this version of your model, in place of inspecting its code.",
            under=RUNNING,
        ),
    ] = None,
    reuse: Annotated[
        bool,
        typer.Option(
            "--reuse",
            help="Your model has not changed: use its stored fits unchecked.",
            rich_help_panel=RUNNING,
        ),
    ] = False,
) -> None:
    """Say what to do next about the labels of a table, images or texts."""
    arguments = dict(locals())
    start = monotonic()
    from enoughdata._files import REPORT_FILES, check_not_input, locked
    from enoughdata.cli._last_audit import LastAudit

    last = LastAudit(arguments)
    if out.is_dir():
        with locked(out):
            if last.reprint_if_unchanged():
                return
    if budget is None and scheduler is None:
        _start_workers(jobs)
    from enoughdata._audit.stages import audit_purpose, run_audit
    from enoughdata._data.dataset import Roles
    from enoughdata._data.options import AuditOptions, PlanningOptions
    from enoughdata._data.request import FileRequest
    from enoughdata._forecast.options import ForecastOptions
    from enoughdata._kinds.door import from_files

    if boxes is not None and no_boxes:
        raise InputError("--boxes and --no-boxes contradict each other. Leave one out.")
    inputs = [path for path in (data, test, pool, boxes, column_costs) if path]
    check_not_input([out / name for name in REPORT_FILES], inputs)
    runner = _runner(
        out,
        n_jobs=jobs,
        scheduler=scheduler,
        device=device,
        budget=budget,
        reserve=monotonic() - start + _SECONDS_TO_WRITE,
        cache_key=cache_key,
        reuse=reuse,
    )
    chosen = AuditOptions(
        model=model,
        metric=metric,
        task=task,
        seed=seed,
        device=device,
        repeats=repeats,
        image_size=image_size,
        sample=sample,
        max_loss=max_loss,
        column_costs=column_costs,
        review_cost=review_cost,
        only=only or None,
        trust=tuple(trust or ()),
        keep_copies=keep_copies,
        forecast=ForecastOptions(goal, confidence, label_cost, penalty, rounds, at, currency, spend),
        planning=PlanningOptions(width, gap, power, parameters, horizon),
    )
    roles = Roles(target, group, time, weight, slice_by, tuple(ignore or ()), event)
    request = FileRequest(
        data, roles, chosen, reading, test, text, image_column, False if no_boxes else boxes, pool
    )
    purpose = audit_purpose(chosen)
    _run(lambda runner: run_audit(from_files(request, purpose), chosen, runner), out, runner, last, inputs)


def demo(out: options.Out = Path("enoughdata-demo"), jobs: options.Jobs = -1) -> None:
    """Audit a built-in table: breast cancer, with 200 noise columns added."""
    _start_workers(jobs)
    from enoughdata._audit.audit import run_demo

    _run(run_demo, out, _runner(out, n_jobs=jobs))


def _start_workers(jobs: int) -> None:
    from enoughdata._running.local import start_workers

    start_workers(jobs, "enoughdata._tables.models")


def _runner(out: Path, **options: Any) -> "Runner":
    from enoughdata._running.runner import Runner
    from enoughdata._running.store import FILE_NAME

    return Runner(store=out / FILE_NAME, progress=True, **options)


def _run(
    make_report: Callable[["Runner"], "Report"],
    out: Path,
    runner: "Runner",
    last: "LastAudit | None" = None,
    inputs: Sequence[Path] = (),
) -> None:
    """Make the report while the folder is locked, write it there, and print it."""
    from enoughdata._audit.report import for_terminal, write_report
    from enoughdata._files import locked, moved_note

    with locked(out), runner:
        report = make_report(runner)
        moved = write_report(report, out, inputs)
        print(for_terminal(report, out), end="")
        for line in moved_note(moved):
            print(printable(line))
        if last:
            last.keep(report.to_dict(), for_terminal(report, out, all_reused=True))
