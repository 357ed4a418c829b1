"""The door: files or arrays come in, and a `Dataset` with its pool comes out.

`from_files` and `from_arrays` differ only in which of a kind's readers they call. Nothing behind them knows in
which form the data came.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

from enoughdata._data.dataset import Dataset, Items
from enoughdata._data.independence import copies_counted_once, grouped_by_identifier, with_kin
from enoughdata._data.request import FileRequest, PythonRequest, Request
from enoughdata._errors import InputError, option, remedy
from enoughdata._kinds import KINDS
from enoughdata._kinds.experiment import FEWEST_ROWS
from enoughdata._kinds.kind import kind_named


@dataclass(frozen=True)
class Purpose:
    """What the data is read for.

    Attributes
    ----------
    name, fewest
        What messages call it, and the fewest labelled examples that it needs.
    kind
        The kind that the data must be read as. By default it is recognised.
    picks
        Whether a batch will be picked. That needs a pool, and gives no score that copies could flatter.
    wants_pool
        Whether the data's own unlabelled examples are of use, if they can be read.
    """

    name: str = "An audit"
    fewest: int = FEWEST_ROWS
    kind: str | None = None
    picks: bool = False
    wants_pool: bool = False


def _as_it_is(dataset: Dataset) -> Dataset:
    return dataset


@dataclass(frozen=True)
class Amend:
    """What a campaign does to the ``labelled`` examples as soon as they are read, and later to the ``pool``."""

    labelled: Callable[[Dataset], Dataset] = _as_it_is
    pool: Callable[[Dataset], Dataset] = _as_it_is


_NOTHING = Amend()


def from_files(request: FileRequest, purpose: Purpose, amend: Amend = _NOTHING) -> Dataset:
    """Read the files that a command names."""
    name = purpose.kind or next(name for name in KINDS if kind_named(name).recognises_files(request))
    kind = kind_named(name)
    _refuse_options_of_others(name, request)
    dataset = amend.labelled(replace(kind.read_files(request), kind=name))
    dataset = _checked_and_independent(purpose, dataset, request)
    return amend.pool(_with_pool(dataset, lambda: kind.pool_from_files(request, dataset), request, purpose))


def from_arrays(request: PythonRequest, purpose: Purpose, amend: Amend = _NOTHING) -> Dataset:
    """Read the arrays, frames or data sets that Python code gives."""
    name = purpose.kind or next(name for name in KINDS if kind_named(name).recognises_arrays(request))
    kind = kind_named(name)
    _refuse_options_of_others(name, request)
    dataset = amend.labelled(replace(kind.read_arrays(request), kind=name))
    dataset = _checked_and_independent(purpose, dataset, request)
    return amend.pool(_with_pool(dataset, lambda: kind.pool_from_arrays(request, dataset), request, purpose))


def _refuse_options_of_others(own: str, request: Request) -> None:
    given = vars(request) | vars(request.options)
    others = [kind_named(name) for name in KINDS if name != own]
    for other in others:
        for name in other.own_options:
            if given[name] is not None and given[name] is not False:
                raise InputError(
                    f"{option(name)} does not apply to {request.name}: it is for "
                    f"{type(other).__name__.lower()}. Leave it out."
                )


def _checked_and_independent(purpose: Purpose, dataset: Dataset, request: Request) -> Dataset:
    """Refuse too few examples. Where there will be scores, make the examples independent."""
    kind = kind_named(dataset.kind)
    options = request.options
    rows = len(dataset.train)
    if rows < purpose.fewest:
        raise InputError(
            f"{purpose.name} needs at least {purpose.fewest} labelled {kind.noun}s, and there "
            f"{'is 1' if rows == 1 else f'are {rows}'}. Label {purpose.fewest - rows} more, or better a hundred."
        )
    if purpose.picks:
        return dataset
    dataset = grouped_by_identifier(dataset, options.trust, keep_input=options.has_own_model)
    dataset = with_kin(dataset, options.trust, None if options.keep_copies else kind.copies)
    if not options.keep_copies:
        dataset = copies_counted_once(dataset, kind.copies(dataset), kind.noun)
    if len(dataset.train) < purpose.fewest:
        raise InputError(
            f"{dataset.notes[-1]} That leaves {len(dataset.train)}, and {purpose.name.lower()} needs {purpose.fewest}."
        )
    return dataset


def _with_pool(dataset: Dataset, read: Callable[[], Items], request: Request, purpose: Purpose) -> Dataset:
    """Add the unlabelled examples. If those were not asked for and cannot be read, go on without them."""
    is_given = request.pool is not None
    if not (is_given or purpose.picks):
        try:
            return replace(dataset, pool=read()) if purpose.wants_pool else dataset
        except InputError:
            return dataset

    pool = replace(read(), is_given=is_given)
    noun = kind_named(dataset.kind).noun
    if not len(pool) and is_given:
        raise InputError(f"The pool is empty. Give it unlabelled {noun}s.")
    if not len(pool):
        raise InputError(
            f"Every {noun} of {request.name} has a label, so the pool is empty. Give unlabelled ones with "
            f"{option('pool')}."
        )
    if purpose.picks and request.roles.groups is not None and pool.groups is None:
        give = remedy(cli="their column", python="their column, or pool_groups=")
        raise InputError(f"The labelled examples have groups, and the pool has none. Give the pool {give}.")
    return replace(dataset, pool=pool)
