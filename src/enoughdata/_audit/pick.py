"""Picking a batch as Python code calls it."""

from collections.abc import Sequence
from os import PathLike
from typing import Any

from enoughdata._audit.campaign import NOT_FOR_PICKING, Past, Previous, enter, forgotten_in_python, roles_of
from enoughdata._audit.report import Report
from enoughdata._campaign.examples import with_batch
from enoughdata._campaign.memory import save_memory
from enoughdata._campaign.settings import Settings, among, given
from enoughdata._curves.arguments import check_seed
from enoughdata._curves.metrics import Metric
from enoughdata._data.additions import Additions
from enoughdata._data.dataset import Dataset, as_names
from enoughdata._data.options import AuditOptions
from enoughdata._data.request import PythonRequest
from enoughdata._files import locked
from enoughdata._io.bytes import cache_folder
from enoughdata._kinds.door import Amend, from_arrays
from enoughdata._labels.pick import PICKING, BatchSize, Picker, Picks, plan_picking
from enoughdata._running.runner import Runner

_EMBEDDINGS = "embeddings.sqlite"


def pick(
    X: Any,
    y: Any,
    pool: Any,
    n: int,
    model: Any = None,
    *,
    previous: Previous = None,
    forget: str | Sequence[str] = (),
    random_share: float = 0.0,
    sample: int | None = None,
    metric: str | Metric | None = None,
    task: str | None = None,
    groups: Any = None,
    pool_groups: Any = None,
    ignore: str | Sequence[Any] = (),
    cheap: Any = None,
    votes: Any = None,
    text: str | None = None,
    no_label: Any = None,
    image_size: int | None = None,
    store: str | PathLike[str] | None = None,
    device: str | None = None,
    n_jobs: int | None = -1,
    random_state: int | None = 0,
    progress: bool | None = None,
) -> Picks:
    """Choose the ``n`` unlabelled examples whose labels should teach the model most.

    Parameters
    ----------
    pool
        Unlabelled examples in the form of ``X``. If it is None, they are the rows of ``X`` without a label.
    previous
        The last audit's report, or its folder. Its model and settings apply, and it remembers the batch, so that the
        next audit does not test on those rows.
    random_share
        The share of the batch that is drawn at random, for later audits to test on.
    sample
        The most examples of the pool that are scored. By default 100,000 rows or texts, or 10,000 if they are
        images or need an encoder; and more for a large batch.
    metric
        What the model is judged by. For numbers, and for a metric of scores such as ROC AUC, the batch is random.
    pool_groups
        Each pool example's group, unless ``groups`` names a column that the pool has. A batch is then whole groups.
    store
        Where an encoder's embeddings are kept. By default, in the user's cache.

    The other parameters are those of :func:`audit`.
    """
    typed = given(
        {"y": y, "groups": groups, "ignore": as_names(ignore), "text": text, "no_label": no_label}
        | {"model": model, "metric": metric, "task": task, "image_size": image_size}
        | {"cheap": cheap, "votes": votes}
    )
    seed = check_seed(random_state)
    size = BatchSize(n, random_share, sample)

    def read(settings: Settings, additions: Additions | None, amend: Amend) -> tuple[Dataset, AuditOptions]:
        chosen = among(settings, ("model", "metric", "task", "image_size", "no_label"))
        options = AuditOptions(**chosen, seed=seed, device=device)
        request = PythonRequest(
            X,
            roles_of(settings),
            options,
            text=settings.get("text"),
            pool=pool,
            pool_groups=pool_groups,
            exact_labels=settings.get("exact_labels", False),
            additions=additions,
        )
        return from_arrays(request, PICKING, amend), options

    past = Past.of(previous)
    forgotten = forgotten_in_python(forget) | NOT_FOR_PICKING
    entry = enter(past, typed, forgotten, read, may_lack=("groups", "time", "sample_weight"))
    experiment, unlabelled = plan_picking(entry.dataset, entry.options, size)
    if store is None and experiment.kind.is_encoded:
        store = cache_folder() / _EMBEDDINGS
    with Runner(store=store, n_jobs=n_jobs, device=device, progress=progress) as runner:
        picks = Picker(experiment, unlabelled, runner).pick(size)
    if previous is not None and past and past.memory and entry.progress:
        memory = with_batch(past.memory, experiment, picks)
        if isinstance(previous, Report):
            previous._memory = memory
        elif memory.folder:
            with locked(memory.folder):
                save_memory(memory, memory.folder)
    return picks
