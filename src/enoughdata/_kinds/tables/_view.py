"""How a table's report is shown."""

from functools import partial
from typing import TYPE_CHECKING, Any

from enoughdata._forecast._results import Scores
from enoughdata._kinds.tables._results import SmallestSet, TableResults
from enoughdata._kinds.tables._sentences import options, waste
from enoughdata._kinds.tables.columns._verdicts import VERDICTS
from enoughdata.plots._style import COLOURS, MUTED, literal, metric_label, size_axis, tidy
from enoughdata.report._figures import draw_cost, score_axis
from enoughdata.report._numbers import count, exact, is_share
from enoughdata.report._results import Gain
from enoughdata.report._view import Drawing, View

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_EVEN_COLUMNS = 25  # More go on a log axis.


def _inputs(results: TableResults) -> str:
    return count(results.data.columns, "input column")


def _drawings(results: TableResults) -> dict[str, Drawing]:
    cost, thinning = results.findings.cost, results.findings.thinning
    curves: dict[str, Scores | Gain | None] = {
        "All columns": results.curve,
        "Unrelated columns dropped": cost,
        "Redundant columns thinned too" if cost else "Redundant columns thinned": thinning,
    }
    drawings: dict[str, Drawing] = {}
    if cost or thinning:
        drawings["cost"] = partial(draw_cost, curves, results.metric)
    if smallest := results.findings.smallest:
        drawings["smallest"] = partial(_draw_smallest, smallest, results)
    return drawings


def _draw_smallest(smallest: SmallestSet, results: TableResults, ax: "Axes") -> "Axes":
    """The score against the number of columns kept, with the interval of its change from that with all."""
    steps, with_all, label = smallest.steps, smallest.steps[-1].score, metric_label(results.metric)
    counts = [step.count for step in steps]
    ax.plot(counts, [step.score for step in steps], "o-", color=COLOURS[0], markersize=4, label="Measured")
    low, high = ([with_all + getattr(step.change, end) for step in steps] for end in ("low", "high"))
    ax.fill_between(counts, low, high, color=COLOURS[0], alpha=0.15, linewidth=0)
    ax.axhline(
        smallest.baseline - results.sign * smallest.tolerance,
        color=MUTED,
        linestyle="--",
        label="Close enough",
    )
    chosen = steps[counts.index(len(smallest.columns))]
    enough = count(chosen.count, "column is", "columns are")
    ax.plot(chosen.count, chosen.score, "o", color=COLOURS[1], markersize=9, label=f"{enough} enough")
    ax.legend(frameon=False)
    ax.set_ylabel(literal(label[:1].upper() + label[1:]))
    size_axis(ax, "Columns kept")
    if counts[-1] <= _MOST_EVEN_COLUMNS:
        ax.set_xscale("linear")
        ax.locator_params(axis="x", integer=True)
    tidy(ax)
    return score_axis(ax, results.metric)


def _values(results: TableResults) -> dict[str, Any]:
    findings = results.findings
    evidence = findings.evidence

    def strongest_first(name: str) -> float:
        return 0 if evidence[name].recovered is None else -evidence[name].explains

    loss = findings.smallest.tolerance if findings.smallest else 0
    return {
        "columns": {verdict: sorted(findings.named(verdict), key=strongest_first) for verdict in VERDICTS},
        "allowed_loss": f"{100 * loss:g} in 100" if is_share(results.metric) else exact(loss, results.metric),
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
