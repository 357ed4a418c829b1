"""The audit of a table, whose dimensions are its columns."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from enoughdata._curves.copies import copies_among_rows
from enoughdata._curves.curve import Curve
from enoughdata._curves.design import Design
from enoughdata._curves.models import fresh_model
from enoughdata._data.dataset import Dataset, make_dataset
from enoughdata._data.options import AuditOptions, for_target, resolve_model
from enoughdata._data.request import Request
from enoughdata._errors import InputError, count, listing, option
from enoughdata._io.columns import spelled_like
from enoughdata._io.tables.files import read_table, write_without
from enoughdata._io.tables.types import whole_of
from enoughdata._kinds.experiment import Analysis, Experiment, Rival, StageLog, plan
from enoughdata._kinds.gain import measure_gain
from enoughdata._kinds.kind import Kind, TrimRequest
from enoughdata._notes import Note
from enoughdata._plots.style import metric_label
from enoughdata._report.numbers import difference
from enoughdata._running.runner import Runner
from enoughdata._tables.columns.keep_enough import check_max_loss, costs_of, default_loss
from enoughdata._tables.encoder import TableEncoder, count_parameters
from enoughdata._tables.leaks import give_aways
from enoughdata._tables.models import DESCRIPTIONS, build_model, named_model
from enoughdata._tables.results import ColumnFindings, TableResults
from enoughdata._tables.view import VIEW
from enoughdata._tables.waste import Subsets, begin_verdicts, cost_designs, identifier_warnings

_VERDICT_SHARE, _COST_SHARE, _SMALLEST_SHARE = 0.5, 0.7, 0.7
_KEPT = "No test links it to the target, but your model scored worse without it and the others like it."


def plan_table(dataset: Dataset, options: AuditOptions) -> Experiment:
    """Choose the model, and draw the fits."""
    model = for_target(resolve_model(options.model, DESCRIPTIONS), dataset.train.y)
    costs = None
    if options.column_costs is not None:
        costs, notes = costs_of(dataset.train.frame.columns, options.column_costs, option("column_costs"))
        dataset = dataset.noting(*notes)
    experiment = plan(
        dataset,
        options,
        TableAnalysis(costs),
        lambda task: build_model(model, task, dataset.train.frame, options.device),
        None if isinstance(model, str) else fresh_model(model, 0),
    )
    check_max_loss(option("max_loss"), options.max_loss, experiment.design.metric)
    return experiment


class TableAnalysis(Analysis):
    """The cost of columns comes from paired curves, with the selection inside each fit."""

    def __init__(self, costs: np.ndarray | None) -> None:
        self._costs = costs
        self._verdicts: Callable[[], ColumnFindings] | None = None

    def begin_inputs(self, experiment: Experiment, runner: Runner) -> None:
        if not runner.has_budget:
            self._verdicts = begin_verdicts(experiment, runner)

    def give_aways(self, experiment: Experiment) -> list[Note]:
        options = experiment.options
        return give_aways(experiment.dataset, experiment.task, options.trust, options.seed)

    def judge_inputs(
        self, experiment: Experiment, curve: Curve, runner: Runner, log: StageLog
    ) -> ColumnFindings:
        findings = (self._verdicts or begin_verdicts(experiment, runner.within(_VERDICT_SHARE)))()
        if findings.cut_short:
            log.notes.append(f"The time budget allowed the verdicts only {findings.rows:,} rows.")
        subsets = Subsets(experiment, curve, runner, log)
        if _hurts_to_drop(findings, subsets, experiment, curve, log):
            findings = _with_unrelated_kept(findings)
        ranking = log.attempt("the ranking of the columns", lambda: subsets.ranking(self._costs)) or []
        selected = {
            name: found
            for name, design in cost_designs(experiment.design, findings, curve.sizes).items()
            if (found := log.try_to_measure(design, f"the {name} table", runner, _COST_SHARE))
        }
        for other in selected.values():
            log.notes.extend(
                f"With columns dropped: {said}" for said in other.warnings if said not in curve.warnings
            )
        findings = replace(
            findings,
            cost=measure_gain(curve, selected.get("trimmed"), experiment.goal),
            thinning=measure_gain(selected.get("trimmed", curve), selected.get("thinned"), experiment.goal),
        )
        if findings.harmful(curve.metric.sign):
            findings = _with_unrelated_kept(findings)
        log.notes.extend(identifier_warnings(findings))
        ranking.sort(key=lambda name: findings.verdicts[name] == "unrelated")
        smallest = None
        if len(ranking) > 1:
            subsets = Subsets(experiment, curve, runner.within(_SMALLEST_SHARE), log)
            smallest = log.attempt(
                "the smallest set of columns", lambda: subsets.smallest(ranking, self._costs, findings.cost)
            )
        return replace(findings, ranking=ranking, smallest=smallest)

    def rivals(self, experiment: Experiment) -> dict[str, Rival]:
        def design(name: str, runner: Runner) -> Design:
            return experiment.with_model(named_model(name, type(experiment.task)), lambda part: part.frame)

        audited = resolve_model(experiment.options.model, DESCRIPTIONS)
        names = [name for name in ("linear", "auto") if not (isinstance(audited, str) and name == audited)]
        return {name: partial(design, name) for name in names}

    def regression(self, experiment: Experiment) -> tuple[Design, int] | None:
        parameters = count_parameters(experiment.dataset.train.frame)
        model = named_model("linear", type(experiment.task))
        return (experiment.with_model(model, lambda part: part.frame), parameters) if parameters else None

    def features(self, experiment: Experiment, train: np.ndarray, held: np.ndarray) -> tuple[Any, Any]:
        encoder, rows = TableEncoder(experiment.task.family), experiment.dataset.train
        return encoder.fit_transform(rows.frame.iloc[train], rows.y[train]), encoder.transform(
            rows.frame.iloc[held]
        )


def _hurts_to_drop(
    findings: ColumnFindings, subsets: Subsets, experiment: Experiment, curve: Curve, log: StageLog
) -> bool:
    """Whether the model is surely worse without the unrelated columns, or seems worse by more than a trifle."""
    if not (dropped := findings.tested_unrelated):
        return False
    change = log.attempt("the score without the unrelated columns", lambda: subsets.change_without(dropped))
    if change is None:
        return False
    sign, tolerance = curve.metric.sign, default_loss(curve.metric, curve.mean[-1])
    if experiment.options.max_loss is not None:
        tolerance = min(tolerance, experiment.options.max_loss)
    return change.exceeds(0, -sign) or sign * change.value < -tolerance


def _with_unrelated_kept(findings: ColumnFindings) -> ColumnFindings:
    """The findings, with the columns that the tests cleared taken back."""
    kept = findings.tested_unrelated
    return replace(
        findings,
        kept=[*findings.kept, *kept],
        verdicts=findings.verdicts | dict.fromkeys(kept, "undecided"),
        evidence=findings.evidence | {name: replace(findings.evidence[name], reason=_KEPT) for name in kept},
    )


def trim_table(request: TrimRequest, results: TableResults, runner: Runner) -> list[str]:
    """The file need not be the audited one, so long as it has the same inputs."""
    findings, data, out = results.findings, results.data, request.out
    # No value is interpreted here, so none can be ambiguous.
    named = [*findings.verdicts, *data.ignored, *data.roles.values(), data.target]
    table = read_table(request.path, request.options, skip=[name for name in named if name])
    columns = spelled_like(list(table.frame), list(findings.verdicts))
    if absent := [name for name in findings.verdicts if name not in columns]:
        raise InputError(
            f"The audit in {request.audit} is of another table: {request.path.name} has no {listing(absent)}. "
            "Give the audited file, or audit this one first."
        )
    dropped, said = (
        _unrelated(request, results) if request.keep is None else _all_but(request.keep, request, results)
    )
    own_names = spelled_like(table.names, list(findings.verdicts))
    parts = [name for name in findings.verdicts if name not in own_names]
    if needed := {whole_of(name) for name in parts if name not in dropped} & set(map(whole_of, dropped)):
        said.append(f"Lists of numbers are kept or dropped whole, so all of {listing(sorted(needed))} stays.")
    whole = {whole_of(name) if name in parts else name for name in dropped}
    write_without(request.path, out, whole - needed, request.options)
    return [*table.notes, *said]


def _unrelated(request: TrimRequest, results: TableResults) -> tuple[list[str], list[str]]:
    """The columns to drop, and what to say."""
    findings, out = results.findings, request.out
    kept = findings.kept
    dropped = [name for name in findings.named("unrelated") if name not in kept]
    if dropped:
        said = [f"Wrote {out} without {count(len(dropped), 'unrelated column')}: {listing(dropped)}."]
    else:
        said = [
            f"The audit found no {'column safe to drop' if kept else 'unrelated column'}, so {out} has them all."
        ]
    if kept:
        said.append(
            f"Kept {count(len(kept), 'column')} that no test links to the target, because the model scored worse "
            f"without: {listing(kept, most=20)}."
        )
    return dropped, said


def _all_but(keep: int, request: TrimRequest, results: TableResults) -> tuple[list[str], list[str]]:
    """The same, for keeping the first columns of the ranking."""
    ranking, smallest = results.findings.ranking, results.findings.smallest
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
        if keep < len(smallest.columns):
            said.append(f"That is too few: the audit found that the model needs {len(smallest.columns):,}.")
    return ranking[keep:], said


def _read(request: Request) -> Dataset:
    """The user's own model gets a frame as it came."""
    return make_dataset(
        request.tables(tidy_inputs=not request.options.has_own_model), task=request.options.task
    )


def _copies(dataset: Dataset) -> np.ndarray:
    frame = dataset.frame
    return copies_among_rows(frame, len(frame) - len(dataset.train))


KIND = Kind(
    name="table",
    recognises=lambda request: True,
    read=_read,
    copies=_copies,
    plan=plan_table,
    trim=trim_table,
    results=TableResults,
    view=VIEW,
    own_options=("column_costs", "max_loss"),
)
