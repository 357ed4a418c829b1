"""How a table's report is shown."""

from functools import partial
from typing import Any

from enoughdata._forecast._results import Scores
from enoughdata._kinds.tables._results import TableResults
from enoughdata._kinds.tables._sentences import options, waste
from enoughdata._kinds.tables.columns._verdicts import VERDICTS
from enoughdata.report._figures import draw_cost
from enoughdata.report._numbers import count
from enoughdata.report._results import Gain
from enoughdata.report._view import Drawing, View


def _inputs(results: TableResults) -> str:
    return count(results.data.columns, "input column")


def _drawings(results: TableResults) -> dict[str, Drawing]:
    cost, thinning = results.findings.cost, results.findings.thinning
    curves: dict[str, Scores | Gain | None] = {
        "All columns": results.curve,
        "Unrelated columns dropped": cost,
        "Redundant columns thinned too" if cost else "Redundant columns thinned": thinning,
    }
    return {"cost": partial(draw_cost, curves, results.metric)} if cost or thinning else {}


def _values(results: TableResults) -> dict[str, Any]:
    findings = results.findings
    evidence = findings.evidence

    def strongest_first(name: str) -> float:
        return 0 if evidence[name].recovered is None else -evidence[name].explains

    return {
        "columns": {verdict: sorted(findings.named(verdict), key=strongest_first) for verdict in VERDICTS}
    }


VIEW = View(
    package=__package__,
    noun="row",
    inputs=_inputs,
    waste=waste,
    options=options,
    drawings=_drawings,
    values=_values,
)
