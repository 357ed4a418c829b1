"""Picking, as Python code and the command line call it."""

from collections.abc import Sequence
from os import PathLike
from typing import Any

from enoughdata._checks import need_count, need_number, need_share
from enoughdata._errors import InputError, count, option
from enoughdata._inputs._options import AuditOptions
from enoughdata._inputs._request import PythonRequest, Request
from enoughdata._inputs._roles import Roles, as_names
from enoughdata._kinds._kind import kind_of
from enoughdata._labels._fits import unsupported
from enoughdata._labels._picker import Picker, Picks
from enoughdata._reading._cache import cache_folder
from enoughdata._running._runner import Runner
from enoughdata.curves._given import check_seed
from enoughdata.curves.tasks.multilabel import MultiLabel

_FEWEST_LABELS = 10
_EMBEDDINGS = "embeddings.sqlite"


class PickJob:
    """A request to pick ``n`` examples that has been read and checked, before any slow work."""

    def __init__(self, request: Request, n: int, random_share: float, sample: int | None) -> None:
        share = option("random_share").removesuffix("=")
        need_count(1, **{option("n").removesuffix("="): n, "sample": 1 if sample is None else sample})
        need_number(share, random_share, zero=True)
        need_share(**{share: random_share})
        self._amounts, kind = (n, random_share, sample), kind_of(request)
        self.noun = kind.view.noun
        self.experiment = kind.set_up(request, _FEWEST_LABELS, "Picking", scores=False)
        reason = unsupported(self.experiment, "Picking")
        if reason and not isinstance(self.experiment.task, MultiLabel):
            raise InputError(reason)
        self.pool = self.experiment.analysis.pool(self.experiment, request)
        if not (size := len(self.pool.items)):
            raise InputError(
                f"Every {self.noun} of {request.name} has a label, so the pool is empty. Give unlabelled ones with "
                f"{option('pool')}."
                if request.pool is None
                else f"The pool is empty. Give it unlabelled {self.noun}s."
            )
        if n > size:
            raise InputError(
                f"The pool has only {count(size, self.noun)}, and {n:,} were asked for. Label them all, or pick "
                f"fewer with {option('n')}."
            )
        if request.roles.groups is not None and self.pool.groups is None:
            raise InputError(
                "The labelled examples have groups, and the pool has none. Give the pool their column"
                + (f", or {option('pool_groups')}." if isinstance(request, PythonRequest) else ".")
            )

    def run(self, runner: Runner) -> Picks:
        """Fit the model, and pick."""
        return Picker(self.experiment, self.pool, runner, self.noun).pick(*self._amounts)


def pick(
    X: Any,
    y: Any,
    pool: Any,
    n: int,
    model: Any = None,
    *,
    random_share: float = 0.0,
    sample: int | None = None,
    task: str | None = None,
    groups: Any = None,
    pool_groups: Any = None,
    ignore: str | Sequence[Any] = (),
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
    random_share
        The share of the batch that is drawn at random, for later audits to test on.
    sample
        The most examples of the pool that are scored. By default 100,000 rows or texts, or 10,000 if they are
        images or need an encoder; and more for a large batch.
    pool_groups
        Each pool example's group, unless ``groups`` names a column that the pool has. A batch is then whole groups.
    store
        Where an encoder's embeddings are kept. By default, in the user's cache.

    The other parameters are those of :func:`audit`.
    """
    options = AuditOptions(
        model,
        task=task,
        seed=check_seed(random_state),
        device=device,
        image_size=image_size,
        no_label=no_label,
    )
    roles = Roles(y, groups, ignore=as_names(ignore))
    job = PickJob(
        PythonRequest(X, roles, options, text=text, pool=pool, pool_groups=pool_groups),
        n,
        random_share,
        sample,
    )
    if store is None and job.pool.items.is_encoded:
        store = cache_folder() / _EMBEDDINGS
    with Runner(store=store, n_jobs=n_jobs, device=device, progress=progress) as runner:
        return job.run(runner)
