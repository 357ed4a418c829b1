"""Setting up the audit of a table, and its third answer."""

from typing import Any

import numpy as np

from enoughdata._audit._cost import gain
from enoughdata._audit._own_models import resolve_model
from enoughdata._audit._setup import Kind, Settings, Setup, Waste, plan
from enoughdata._audit._subject import Roles, make_subject, make_test
from enoughdata._kinds.tables._columns import column_warnings, judge_columns
from enoughdata._kinds.tables._encoder import TableEncoder
from enoughdata._kinds.tables._models import DESCRIPTIONS, build_model
from enoughdata._kinds.tables._selection import cost_designs
from enoughdata._running._runner import Runner
from enoughdata.curves._curve import Curve
from enoughdata.curves._experiment import try_to_measure
from enoughdata.curves._models import fresh_model

_VERDICT_SHARE, _COST_SHARE = 0.5, 0.9


def set_up_table(
    X: Any,
    roles: Roles,
    settings: Settings,
    test: Any = None,
    sources: tuple[str, str] = ("the table", "the test set"),
) -> Setup:
    """``sources`` are what messages call the table and the test set."""
    model = resolve_model(settings.model, DESCRIPTIONS)
    subject = make_subject(X, roles, sources[0])
    return plan(
        Table(),
        subject,
        None if test is None else make_test(test, subject, roles, sources[1]),
        settings,
        lambda task: build_model(model, task, subject.frame, settings.device),
        None if isinstance(model, str) else fresh_model(model, 0),
    )


class Table(Kind):
    """The dimensions are the columns."""

    name = "table"

    def waste(self, setup: Setup, curve: Curve, goal: float | None, runner: Runner) -> Waste:
        task = setup.design.problem.target.task
        with runner.counting("Judging the columns", 1) as advance:
            dimensions = judge_columns(setup.subject, task, setup.seed, runner, _VERDICT_SHARE)
            advance(1)
        selected: dict[str, Curve] = {}
        warnings: list[str] = []
        for paired in cost_designs(setup.design, dimensions, curve.sizes):
            (name,) = paired.models
            selected |= try_to_measure(paired, runner, f"the {name} table", _COST_SHARE, warnings)
        dimensions["cost"] = gain(curve, selected.get("trimmed"), goal)
        dimensions["thinning"] = gain(selected.get("trimmed", curve), selected.get("thinned"), goal)
        warnings += [
            f"With columns dropped: {said}"
            for other in selected.values()
            for said in other.warnings
            if said not in curve.warnings
        ]
        return Waste(dimensions, list(selected.values()), warnings, column_warnings(dimensions))

    def features(self, setup: Setup, train: np.ndarray, held: np.ndarray) -> tuple[Any, Any]:
        encoder, frame = TableEncoder(setup.design.problem.target.task), setup.subject.frame
        return encoder.fit_transform(frame.iloc[train], setup.subject.y[train]), encoder.transform(
            frame.iloc[held]
        )
