"""The audit of a table, whose dimensions are its columns."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from enoughdata._errors import option
from enoughdata._inputs._dataset import Dataset
from enoughdata._inputs._options import AuditOptions
from enoughdata._inputs._own_models import for_target, resolve_model
from enoughdata._kinds._experiment import Analysis, Experiment, Rival, plan
from enoughdata._kinds._gain import measure_gain
from enoughdata._kinds._log import StageLog
from enoughdata._kinds.tables._columns import begin_verdicts, identifier_warnings
from enoughdata._kinds.tables._encoder import TableEncoder, count_parameters
from enoughdata._kinds.tables._leaks import give_aways
from enoughdata._kinds.tables._models import DESCRIPTIONS, build_model, named_model
from enoughdata._kinds.tables._results import ColumnFindings
from enoughdata._kinds.tables._selection import cost_designs
from enoughdata._kinds.tables._subsets import Subsets
from enoughdata._kinds.tables.columns._costs import costs_of
from enoughdata._kinds.tables.columns._search import check_max_loss, default_loss
from enoughdata._running._runner import Runner
from enoughdata.curves._design import Design
from enoughdata.curves._models import fresh_model
from enoughdata.curves._pilot_curve import PilotCurve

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
        self._verdicts = begin_verdicts(experiment, runner)

    def give_aways(self, experiment: Experiment) -> list[str]:
        options = experiment.options
        return give_aways(experiment.dataset, experiment.task, options.trust, options.seed)

    def judge_inputs(
        self, experiment: Experiment, curve: PilotCurve, runner: Runner, log: StageLog
    ) -> ColumnFindings:
        findings = (self._verdicts or begin_verdicts(experiment, runner.within(_VERDICT_SHARE)))()
        if findings.cut_short:
            log.warnings.append(f"The time budget allowed the verdicts only {findings.rows:,} rows.")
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
            log.warnings.extend(
                f"With columns dropped: {said}" for said in other.warnings if said not in curve.warnings
            )
        findings = replace(
            findings,
            cost=measure_gain(curve, selected.get("trimmed"), experiment.goal),
            thinning=measure_gain(selected.get("trimmed", curve), selected.get("thinned"), experiment.goal),
        )
        if findings.harmful(curve.metric.sign):
            findings = _with_unrelated_kept(findings)
        log.warnings.extend(identifier_warnings(findings))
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
    findings: ColumnFindings, subsets: Subsets, experiment: Experiment, curve: PilotCurve, log: StageLog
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
