"""``enoughdata pick``."""

from pathlib import Path
from typing import Annotated, Any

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
    from enoughdata._errors import count
    from enoughdata._inputs._options import AuditOptions
    from enoughdata._inputs._request import FileRequest
    from enoughdata._inputs._roles import Roles
    from enoughdata._labels._pick import PickJob
    from enoughdata._labels._writing import BatchWriter
    from enoughdata._running._runner import Runner
    from enoughdata._running._store import FILE_NAME
    from enoughdata.report._terminal import print_lines

    chosen = AuditOptions(model, task=task, seed=seed, device=device, image_size=image_size)
    roles = Roles(target, group, ignore=tuple(ignore or ()))
    request = FileRequest(data, roles, chosen, reading, text=text, image_column=image_column, pool=pool)
    job = PickJob(request, n, random_share, sample)
    writer = BatchWriter(request, job.experiment, job.pool, out, label_studio)
    kept = store / FILE_NAME if job.pool.items.is_encoded else None
    with Runner(store=kept, n_jobs=jobs, device=device, progress=True) as runner:
        picks = job.run(runner)
    lead = f"Chose {count(len(picks), job.noun)} of the pool's {len(job.pool.items):,}."
    if drawn := int((~picks.picked).sum()):
        lead += f" Of those, {drawn:,} {'is' if drawn == 1 else 'are'} random and marked so, for audits to test on."
    print_lines([lead, *writer.write(picks), *(f"- {note}" for note in picks.notes)])
