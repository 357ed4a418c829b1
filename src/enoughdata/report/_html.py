"""A summary as one self-contained page."""

from collections.abc import Callable
from functools import partial

from matplotlib.axes import Axes

from enoughdata.dimensions._verdicts import VERDICTS
from enoughdata.plots._style import figure_of, metric_label, page_axes
from enoughdata.report import _numbers
from enoughdata.report._figures import MOST_PART_LINES, draw_cost, draw_outlook, draw_parts
from enoughdata.report._page import embed, render
from enoughdata.report._sentences import Summary, answers


def page(summary: Summary) -> str:
    """The audit's page."""
    dimensions, forecast = summary["dimensions"], summary["forecast"]
    drawings: dict[str, Callable[[Axes], Axes]] = {"outlook": partial(draw_outlook, summary)}
    if dimensions["cost"] or dimensions["thinning"]:
        drawings["cost"] = partial(draw_cost, summary)
    for kind, metric in (("classes", "recall"), ("slices", summary["metric"])):
        if forecast[kind]:
            drawings[kind] = partial(draw_parts, forecast[kind], metric)
    columns = [
        {"name": name, "verdict": verdict, **dimensions["evidence"][name]}
        for name, verdict in dimensions["verdicts"].items()
    ]
    columns.sort(key=lambda column: -column["explains"] * (column["recovered"] is not None))
    return render(
        "audit.html",
        **summary,
        answers=answers(summary),
        figures={name: _wide_and_narrow(draw) for name, draw in drawings.items()},
        columns={
            verdict: [column for column in columns if column["verdict"] == verdict] for verdict in VERDICTS
        },
        label=metric_label(summary["metric"]),
        show=_numbers,
        coloured_parts=MOST_PART_LINES,
    )


def _wide_and_narrow(draw: Callable[[Axes], Axes]) -> dict[str, str]:
    """A phone gets a drawing of its own, since shrinking the wide one would make its text unreadable."""
    return {
        "wide": _embedded(draw(page_axes(8.4, 4.8)), 3),
        "narrow": _embedded(draw(page_axes(4.2, 4.4)), 1),
    }


def _embedded(ax: Axes, legend_columns: int) -> str:
    """The figure with its legend below it, where it covers nothing."""
    figure = figure_of(ax)
    if legend := ax.get_legend():
        labels = [text.get_text() for text in legend.get_texts()]
        columns = max(legend_columns, 1 + (max(map(len, labels)) < 15))
        figure.legend(
            list(filter(None, legend.legend_handles)),
            labels,
            loc="outside lower center",
            ncols=columns,
            frameon=False,
        )
        legend.remove()
    return embed(figure)
