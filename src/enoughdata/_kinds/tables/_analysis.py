"""The audit of a table, whose dimensions are its columns."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from enoughdata._inputs._dataset import Dataset
from enoughdata._inputs._options import AuditOptions
from enoughdata._inputs._own_models import resolve_model
from enoughdata._kinds._experiment import Analysis, Experiment, Rival, plan
from enoughdata._kinds._gain import measure_gain
from enoughdata._kinds._log import StageLog
from enoughdata._kinds.tables._columns import column_warnings, judge_columns
from enoughdata._kinds.tables._encoder import TableEncoder
from enoughdata._kinds.tables._models import DESCRIPTIONS, build_model, named_model
from enoughdata._kinds.tables._results import ColumnFindings
from enoughdata._kinds.tables._selection import cost_designs
from enoughdata._running._runner import Runner
from enoughdata.curves._design import Design
from enoughdata.curves._models import fresh_model
from enoughdata.curves._pilot_curve import PilotCurve

_VERDICT_SHARE, _COST_SHARE = 0.5, 0.9


def plan_table(dataset: Dataset, options: AuditOptions) -> Experiment:
    """Choose the model, and draw the fits."""
    model = resolve_model(options.model, DESCRIPTIONS)
    return plan(
        dataset,
        options,
        TableAnalysis(),
        lambda task: build_model(model, task, dataset.train.frame, options.device),
        None if isinstance(model, str) else fresh_model(model, 0),
    )


class TableAnalysis(Analysis):
    """The cost of columns comes from paired curves, with the selection inside each fit."""

    def judge_inputs(
        self, experiment: Experiment, curve: PilotCurve, runner: Runner, log: StageLog
    ) -> ColumnFindings:
        with runner.counting("Judging the columns", 1) as advance:
            findings = judge_columns(experiment, runner.within(_VERDICT_SHARE))
            advance(1)
        log.alarms.extend(column_warnings(findings))
        selected = {
            name: found
            for name, design in cost_designs(experiment.design, findings, curve.sizes).items()
            if (found := log.try_to_measure(design, f"the {name} table", runner, _COST_SHARE))
        }
        for other in selected.values():
            log.warnings.extend(
                f"With columns dropped: {said}" for said in other.warnings if said not in curve.warnings
            )
        return replace(
            findings,
            cost=measure_gain(curve, selected.get("trimmed"), experiment.goal),
            thinning=measure_gain(selected.get("trimmed", curve), selected.get("thinned"), experiment.goal),
        )

    def rivals(self, experiment: Experiment) -> dict[str, Rival]:
        def design(name: str, runner: Runner) -> Design:
            return experiment.with_model(named_model(name, type(experiment.task)), lambda part: part.frame)

        audited = resolve_model(experiment.options.model, DESCRIPTIONS)
        names = [name for name in ("linear", "auto") if not (isinstance(audited, str) and name == audited)]
        return {name: partial(design, name) for name in names}

    def features(self, experiment: Experiment, train: np.ndarray, held: np.ndarray) -> tuple[Any, Any]:
        encoder, rows = TableEncoder(experiment.task.family), experiment.dataset.train
        return encoder.fit_transform(rows.frame.iloc[train], rows.y[train]), encoder.transform(
            rows.frame.iloc[held]
        )
