"""How a table's report is shown."""

from functools import partial
from typing import Any

from enoughdata._kinds.tables._sentences import waste
from enoughdata._kinds.tables.columns._verdicts import VERDICTS
from enoughdata.report._figures import draw_cost
from enoughdata.report._kinds import Drawing, Summary, View
from enoughdata.report._numbers import count


def _inputs(summary: Summary) -> str:
    return count(summary["data"]["columns"], "input column")


def _drawings(summary: Summary) -> dict[str, Drawing]:
    cost, thinning = summary["dimensions"]["cost"], summary["dimensions"]["thinning"]
    curves = {
        "All columns": summary["curve"],
        "Unrelated columns dropped": cost,
        "Redundant columns thinned" + " too" * bool(cost): thinning,
    }
    return {"cost": partial(draw_cost, curves, summary["metric"])} if cost or thinning else {}


def _values(summary: Summary) -> dict[str, Any]:
    dimensions = summary["dimensions"]
    columns = [
        {"name": name, "verdict": verdict, **dimensions["evidence"][name]}
        for name, verdict in dimensions["verdicts"].items()
    ]
    columns.sort(key=lambda column: -column["explains"] * (column["recovered"] is not None))
    return {"columns": {verdict: [c for c in columns if c["verdict"] == verdict] for verdict in VERDICTS}}


VIEW = View("row", _inputs, waste, _drawings, _values)
