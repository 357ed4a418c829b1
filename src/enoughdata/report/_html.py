"""A summary as one self-contained page."""

from functools import partial

from matplotlib.axes import Axes

from enoughdata.plots._style import figure_of, metric_label, page_axes
from enoughdata.report import _numbers
from enoughdata.report._figures import MOST_PART_LINES, draw_bottleneck, draw_outlook, draw_parts
from enoughdata.report._kinds import Drawing, Summary, kind_of, view_of
from enoughdata.report._page import embed, render
from enoughdata.report._sentences import answers


def page(summary: Summary) -> str:
    """The audit's page."""
    view, forecast = view_of(summary), summary["forecast"]
    drawings: dict[str, Drawing] = {"outlook": partial(draw_outlook, summary), **view.drawings(summary)}
    for kind, metric in (("classes", "recall"), ("slices", summary["metric"])):
        if forecast[kind]:
            drawings[kind] = partial(draw_parts, forecast[kind], metric)
    if summary.get("effective_dimension"):
        drawings["widths"] = partial(draw_bottleneck, summary["bottleneck"])
    return render(
        f"{kind_of(summary)}.html",
        **summary,
        answers=answers(summary),
        figures={name: _wide_and_narrow(draw) for name, draw in drawings.items()},
        noun=view.noun,
        inputs=view.inputs(summary),
        **view.values(summary),
        label=metric_label(summary["metric"]),
        show=_numbers,
        coloured_parts=MOST_PART_LINES,
    )


def _wide_and_narrow(draw: Drawing) -> dict[str, str]:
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
