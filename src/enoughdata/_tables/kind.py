"""Tables, whose dimensions are their columns."""

from collections.abc import Callable
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from enoughdata._arrays import take
from enoughdata._curves.copies import copies_among_rows
from enoughdata._curves.curve import Curve
from enoughdata._curves.design import Design
from enoughdata._curves.models import fresh_model
from enoughdata._data.dataset import Dataset, Examples, Items
from enoughdata._data.options import AuditOptions, for_target, resolve_model
from enoughdata._data.request import Request
from enoughdata._errors import InputError, count, listing, option
from enoughdata._io.columns import as_numbers, as_strings, is_numeric, spelled_like
from enoughdata._io.identifiers import may_identify
from enoughdata._io.tables.files import read_table, write_without
from enoughdata._io.tables.types import whole_of
from enoughdata._kinds.experiment import Experiment, StageLog, plan_fits
from enoughdata._kinds.kind import Kind, Rival, TrimRequest
from enoughdata._notes import Note
from enoughdata._plots.style import metric_label
from enoughdata._report.numbers import difference
from enoughdata._running.runner import Runner
from enoughdata._tables import read
from enoughdata._tables.columns.keep_enough import check_max_loss, costs_of
from enoughdata._tables.encoder import TableEncoder, count_parameters
from enoughdata._tables.leaks import give_aways
from enoughdata._tables.models import DESCRIPTIONS, build_model, named_model
from enoughdata._tables.results import ColumnFindings, TableResults
from enoughdata._tables.view import TableView
from enoughdata._tables.waste import begin_verdicts, with_gains

_VERDICT_SHARE = 0.5  # Of the time that a budget has left.
_SHOWN_COLUMNS = 8  # When a row is put in words.


class Tables(TableView, Kind):
    """The last kind to be asked, which takes whatever the others leave."""

    noun = "row"
    results = TableResults
    own_options = ("column_costs", "max_loss")

    _train: Examples  # A pool's rows are typed like these.
    _costs: np.ndarray | None = None
    _verdicts: Callable[[], ColumnFindings] | None = None

    read_files = staticmethod(read.read_files)
    read_arrays = staticmethod(read.read_arrays)
    pool_from_files = staticmethod(read.pool_from_files)
    pool_from_arrays = staticmethod(read.pool_from_arrays)

    @staticmethod
    def recognises_files(request: Request) -> bool:
        return True

    recognises_arrays = recognises_files

    def copies(self, dataset: Dataset) -> np.ndarray:
        frame = dataset.frame
        return copies_among_rows(frame, len(frame) - len(dataset.train))

    def plan(self, dataset: Dataset, options: AuditOptions) -> Experiment:
        self._train = dataset.train
        frame = dataset.train.frame
        model = for_target(resolve_model(options.model, DESCRIPTIONS), dataset.train.y)
        if options.column_costs is not None:
            self._costs, notes = costs_of(frame.columns, options.column_costs, option("column_costs"))
            dataset = dataset.noting(*notes)
        own_model = None if isinstance(model, str) else fresh_model(model, 0)
        experiment = plan_fits(
            self, dataset, options, lambda task: build_model(model, task, frame, options.device), own_model
        )
        check_max_loss(option("max_loss"), options.max_loss, experiment.design.metric)
        return experiment

    def leak_alarms(self, experiment: Experiment) -> list[Note]:
        options = experiment.options
        return give_aways(experiment.dataset, experiment.task, options.trust, options.seed)

    def begin_inputs(self, experiment: Experiment, runner: Runner) -> None:
        if not runner.has_budget:
            self._verdicts = begin_verdicts(experiment, runner)

    def judge_inputs(
        self, experiment: Experiment, curve: Curve, runner: Runner, log: StageLog
    ) -> ColumnFindings:
        if self._verdicts is None:
            self._verdicts = begin_verdicts(experiment, runner.within(_VERDICT_SHARE))
        return with_gains(self._verdicts(), experiment, curve, runner, log, self._costs)

    def can_carry(self, findings: Any, experiment: Experiment) -> bool:
        """An identifier among the inputs is to be warned of again."""
        if not isinstance(findings, ColumnFindings) or findings.identifiers:
            return False
        return set(findings.verdicts) == set(map(str, experiment.dataset.train.frame))

    def rivals(self, experiment: Experiment) -> dict[str, Rival]:
        def design(name: str, runner: Runner) -> Design:
            return _with_named_model(experiment, name)

        audited = resolve_model(experiment.options.model, DESCRIPTIONS)
        names = [name for name in ("linear", "auto") if not (isinstance(audited, str) and name == audited)]
        return {name: partial(design, name) for name in names}

    def regression(self, experiment: Experiment) -> tuple[Design, int] | None:
        parameters = count_parameters(experiment.dataset.train.frame)
        if not parameters:
            return None
        return _with_named_model(experiment, "linear"), parameters

    def features(self, experiment: Experiment, train: np.ndarray, held: np.ndarray) -> tuple[Any, Any]:
        rows = experiment.dataset.train
        encoder = TableEncoder(experiment.task.family)
        trained = encoder.fit_transform(rows.frame.iloc[train], rows.y[train])
        return trained, encoder.transform(rows.frame.iloc[held])

    def trim(self, request: TrimRequest, results: TableResults, runner: Runner) -> list[str]:
        """The file need not be the audited one, so long as it has the same inputs."""
        inputs = list(results.findings.verdicts)
        data = results.data
        # No value is interpreted here, so none can be ambiguous.
        named = [*inputs, *data.ignored, *data.roles.values(), data.target]
        table = read_table(request.path, request.options, skip=[name for name in named if name])
        columns = spelled_like(list(table.frame), inputs)
        absent = [name for name in inputs if name not in columns]
        if absent:
            raise InputError(
                f"The audit in {request.audit} is of another table: {request.path.name} has no {listing(absent)}. "
                "Give the audited file, or audit this one first."
            )
        if request.keep is None:
            dropped, said = _unrelated(request, results)
        else:
            dropped, said = _all_but(request.keep, request, results)

        own_names = spelled_like(table.names, inputs)
        parts = [name for name in inputs if name not in own_names]  # Of columns that hold lists of numbers.
        needed = {whole_of(name) for name in parts if name not in dropped} & set(map(whole_of, dropped))
        if needed:
            said.append(
                f"Lists of numbers are kept or dropped whole, so all of {listing(sorted(needed))} stays."
            )
        whole = {whole_of(name) if name in parts else name for name in dropped}
        write_without(request.path, request.out, whole - needed, request.options)
        return [*table.notes, *said]

    def inputs(self, items: Items, places: np.ndarray, runner: Runner) -> Any:
        like = self._train.X
        if items.X is like or not (hasattr(like, "columns") or hasattr(items.X, "columns")):
            return take(items.X, places)
        frame = self._frame(items, places)
        if hasattr(like, "columns"):
            return frame
        if sparse.issparse(like):
            return sparse.csr_matrix(frame.to_numpy())
        return frame.to_numpy()

    def fingerprints(self, items: Items, places: np.ndarray) -> list[Any]:
        hashes = np.zeros(len(places), np.uint64)
        frame = self._frame(items, places)
        for (_, column), dtype in zip(frame.items(), self._train.frame.dtypes, strict=True):
            values = as_numbers(column) + 0.0 if is_numeric(dtype) else as_strings(column)
            hashes = hashes * np.uint64(1_000_003) + pd.util.hash_array(values)
        return hashes.tolist()

    def vectorizer(self, X: Any, y: np.ndarray, family: str) -> Callable[[Any], Any]:
        return TableEncoder(family).fit(X, y).transform

    def texts(self, items: Items, places: np.ndarray) -> list[str]:
        return _in_words(self._frame(items, places).iloc[:, :_SHOWN_COLUMNS])

    def quotes(self, items: Items, places: np.ndarray) -> list[str]:
        harmless = (name for name, column in self._train.frame.items() if not may_identify(column))
        return _in_words(self._frame(items, places)[list(islice(harmless, _SHOWN_COLUMNS))])

    def _frame(self, items: Items, places: np.ndarray) -> pd.DataFrame:
        return read.typed_like(take(items.X, places), self._train.frame)


def _with_named_model(experiment: Experiment, name: str) -> Design:
    return experiment.with_model(named_model(name, type(experiment.task)), lambda part: part.frame)


def _unrelated(request: TrimRequest, results: TableResults) -> tuple[list[str], list[str]]:
    """The columns to drop, and what to say."""
    kept = results.findings.kept
    dropped = [name for name in results.findings.named("unrelated") if name not in kept]
    if dropped:
        said = [f"Wrote {request.out} without {count(len(dropped), 'unrelated column')}: {listing(dropped)}."]
    elif kept:
        said = [f"The audit found no column safe to drop, so {request.out} has them all."]
    else:
        said = [f"The audit found no unrelated column, so {request.out} has them all."]
    if kept:
        said.append(
            f"Kept {count(len(kept), 'column')} that no test links to the target, because the model scored worse "
            f"without: {listing(kept, most=20)}."
        )
    return dropped, said


def _all_but(keep: int, request: TrimRequest, results: TableResults) -> tuple[list[str], list[str]]:
    """The columns to drop so that the first of the ranking are kept, and what to say."""
    ranking = results.findings.ranking
    smallest = results.findings.smallest
    if not ranking:
        raise InputError(
            f"The audit in {request.audit} has no ranking of the columns, which {option('keep')} needs. "
            "Run the audit again."
        )
    if not 1 <= keep <= len(ranking):
        raise InputError(
            f"{option('keep')} must be from 1 to {len(ranking):,}, the number of inputs, but is {keep}."
        )
    kept = listing(ranking[:keep], most=20)
    said = [f"Wrote {request.out} with {keep:,} of the {count(len(ranking), 'input')}: {kept}."]
    if smallest and keep < len(ranking):
        for step in smallest.steps:
            if step.count == keep:
                change = difference(step.change, results.metric)
                said.append(
                    f"In the audit, keeping so many changed the {metric_label(results.metric)} by {change}."
                )
        enough = len(smallest.columns)
        too_few = [step.count for step in smallest.steps if smallest.is_too_few(step, results.sign)]
        if keep < enough and keep <= max(too_few, default=0):
            said.append(f"That is too few: the audit found {enough:,} to be enough.")
        elif keep < enough:
            said.append(f"That may be too few: the audit could not show fewer than {enough:,} to be enough.")
    return ranking[keep:], said


def _in_words(frame: pd.DataFrame) -> list[str]:
    shown = {name: as_strings(column) for name, column in frame.items()}
    return ["; ".join(f"{name}: {_short(shown[name][row])}" for name in shown) for row in range(len(frame))]


def _short(value: str) -> str:
    """A long number, to five digits."""
    if "." in value and value.lstrip("-").replace(".", "", 1).isdecimal():
        return f"{float(value):.5g}"
    return value
