"""What a kind of input provides, and how one is chosen."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

import numpy as np

from enoughdata._data.dataset import Dataset
from enoughdata._data.independence import copies_counted_once, grouped_by_identifier
from enoughdata._data.options import AuditOptions
from enoughdata._data.request import Request
from enoughdata._errors import InputError, option
from enoughdata._io.tables.source import ReadOptions
from enoughdata._kinds import PACKAGES
from enoughdata._kinds.experiment import FEWEST_ROWS, Experiment
from enoughdata._report.view import View
from enoughdata._results.results import AnyResults
from enoughdata._running.runner import Runner


@dataclass(frozen=True)
class TrimRequest:
    """Write the data at ``path`` to ``out`` without the waste that the audit in the folder ``audit`` found."""

    path: Path
    audit: Path
    out: Path
    options: ReadOptions
    keep: int | None = None  # For a table: keep only this many of its best columns.


@dataclass(frozen=True, kw_only=True)
class Kind:
    """Tables, images or texts.

    Attributes
    ----------
    recognises, read
        Whether the user's data is of this kind, and that data as a `Dataset`.
    copies
        Numbers the training and then the test examples, such that copies share a number.
    plan
        Chooses the model, and draws the fits.
    trim
        Writes data without its waste, and returns the lines to print.
    results
        The type of its audits' results.
    own_options
        The options that no other kind takes.
    """

    name: str
    recognises: Callable[[Request], bool]
    read: Callable[[Request], Dataset]
    copies: Callable[[Dataset], np.ndarray]
    plan: Callable[[Dataset, AuditOptions], Experiment]
    trim: Callable[[TrimRequest, AnyResults, Runner], list[str]]
    results: type[AnyResults]
    view: View
    own_options: tuple[str, ...] = ()

    def set_up(
        self, request: Request, fewest: int = FEWEST_ROWS, doing: str = "An audit", *, scores: bool = True
    ) -> Experiment:
        """Read the data and plan the fits, so that most faults in the input show before any slow work.

        Where the fits will give ``scores``, the examples are first made independent.
        """
        given = vars(request) | vars(request.options)
        for other in map(kind_named, PACKAGES):
            for name in () if other is self else other.own_options:
                if given[name] is not None and given[name] is not False:
                    raise InputError(
                        f"{option(name)} does not apply to {request.name}: it is for "
                        f"{PACKAGES[other.name].rpartition('.')[2]}. Leave it out."
                    )
        dataset = self.read(request)
        given_rows = len(dataset.train)
        if scores and given_rows >= fewest:
            dataset = self._independent(dataset, request.options)
        if (rows := len(dataset.train)) < min(fewest, given_rows):
            raise InputError(f"{dataset.notes[-1]} That leaves {rows}, and {doing.lower()} needs {fewest}.")
        if rows < fewest:
            raise InputError(
                f"{doing} needs at least {fewest} labelled {self.view.noun}s, and there "
                f"{'is 1' if rows == 1 else f'are {rows}'}. Label {fewest - rows} more, or better a hundred."
            )
        return self.plan(dataset, request.options)

    def _independent(self, dataset: Dataset, options: AuditOptions) -> Dataset:
        dataset = grouped_by_identifier(dataset, options.trust, keep_input=options.has_own_model)
        if options.keep_copies:
            return dataset
        return copies_counted_once(dataset, self.copies(dataset), self.view.noun)


def kind_named(name: str) -> Kind:
    """The kind that reports call ``name``."""
    return import_module(f"{PACKAGES[name]}.kind").KIND


def kind_of(request: Request) -> Kind:
    """The kind of the user's data."""
    return next(kind for kind in map(kind_named, PACKAGES) if kind.recognises(request))
