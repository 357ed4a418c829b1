"""``enoughdata audit`` and ``enoughdata demo``."""

from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING, Annotated, Any

import typer

from enoughdata._errors import InputError
from enoughdata.cli import _options as options
from enoughdata.cli._options import COLUMNS, IMAGES, RUNNING, option

if TYPE_CHECKING:
    from enoughdata.report._report import Report

_SECONDS_TO_WRITE = 2.0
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
    context: typer.Context,
    reading: dict[str, Any],
    data: Annotated[Path, options.data(_DATA)],
    target: options.Target = None,
    goal: options.Goal = None,
    metric: options.Metric = None,
    model: Annotated[str | None, option("NAME", _MODELS)] = None,
    task: options.Task = None,
    test: Annotated[Path | None, option("DATA", "A separate test set, in the same form.")] = None,
    out: options.Out = Path("enoughdata-report"),
    group: options.Group = None,
    time: options.Time = None,
    weight: Annotated[str | None, option("COL", "The rows' sample weights.", under=COLUMNS)] = None,
    ignore: options.Ignore = None,
    slice_by: Annotated[
        str | None,
        option("COL", "Also give a curve for each value of this column.", "--slice", under=COLUMNS),
    ] = None,
    text: Annotated[str | None, option("COL", "Audit the texts in this column alone.", under=COLUMNS)] = None,
    image_column: Annotated[
        str | None,
        option("COL", "The column of the images' paths, or their array in an .npz file.", under=IMAGES),
    ] = None,
    boxes: Annotated[
        Path | None,
        option("PATH", "Pascal VOC, COCO or YOLO boxes, if they are not beside the images.", under=IMAGES),
    ] = None,
    no_boxes: Annotated[
        bool, typer.Option("--no-boxes", help="Do not look for boxes.", rich_help_panel=IMAGES)
    ] = False,
    image_size: Annotated[
        int | None, option("PIXELS", "The longer side that the model sees.", under=IMAGES)
    ] = None,
    sample: Annotated[int | None, option("N", "The most images that the curve uses.", under=IMAGES)] = None,
    confidence: options.Confidence = 0.8,
    label_cost: options.LabelCost = None,
    penalty: options.Penalty = None,
    rounds: options.Rounds = 3,
    repeats: Annotated[
        int, option("N", "How many times each size is drawn.", under=RUNNING, default=True)
    ] = 5,
    budget: Annotated[
        float | None, option("SECONDS", "Stop in time, with the sizes measured so far.", under=RUNNING)
    ] = None,
    seed: options.Seed = 0,
    jobs: options.Jobs = -1,
    device: Annotated[str | None, option("DEV", "cpu, cuda or mps, for a network.", under=RUNNING)] = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Answer all three questions about a table, images or texts."""
    start = monotonic()
    from enoughdata._audit._audit import run_audit
    from enoughdata._audit._from_files import Contents, set_up_files
    from enoughdata._audit._setup import Settings
    from enoughdata._audit._subject import Roles
    from enoughdata._files import locked
    from enoughdata._running._deadline import Deadline
    from enoughdata._running._runner import Runner
    from enoughdata._running._store import FILE_NAME

    if boxes is not None and no_boxes:
        raise InputError("--boxes and --no-boxes contradict each other. Leave one out.")
    deadline = Deadline(budget).earlier(monotonic() - start + _SECONDS_TO_WRITE)
    roles = Roles(target, group, time, weight, slice_by, tuple(ignore or ()))
    settings = Settings(model, metric, task, seed, device, None, repeats, image_size, sample)
    contents, terms = Contents(text, image_column, False if no_boxes else boxes), options.plan_terms(context)
    runner = Runner(
        store=out / FILE_NAME,
        n_jobs=jobs,
        scheduler=scheduler,
        device=device,
        deadline=deadline,
        progress=True,
    )
    with locked(out), runner:
        setup = set_up_files(data, test, roles, reading, settings, contents)
        _deliver(run_audit(setup, goal, terms, runner), out)


def demo(out: options.Out = Path("enoughdata-demo"), jobs: options.Jobs = -1) -> None:
    """Audit a built-in table: breast cancer, with 200 noise columns added."""
    from enoughdata._audit._demo import run_demo
    from enoughdata._files import locked

    with locked(out):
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
