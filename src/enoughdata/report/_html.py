"""A report as one self-contained page."""

from functools import partial
from typing import Any

from matplotlib.axes import Axes

from enoughdata.plots._style import figure_of, metric_heading, metric_label, page_axes
from enoughdata.report import _label_sentences, _numbers, _planning_view, _sentences
from enoughdata.report._figures import MOST_PART_LINES, draw_bottleneck, draw_outlook, draw_parts
from enoughdata.report._gains import change_of, price
from enoughdata.report._law_sentences import dimension_sentences
from enoughdata.report._measured import MeasuredResults
from enoughdata.report._page import embed, render
from enoughdata.report._results import Bottleneck, Results
from enoughdata.report._view import Drawing, View


def page(results: Results[Any, Any], view: View) -> str:
    """The audit's page."""
    drawings: dict[str, Drawing] = {"outlook": partial(draw_outlook, results)}
    is_multilabel = results.data.task == "multilabel"
    has_own_part = bool(results.dimensions) or isinstance(results, MeasuredResults)
    if has_own_part:
        drawings |= view.drawings(results)
    if results.forecast and results.forecast.classes:
        drawings["classes"] = partial(
            draw_parts, results.forecast.classes, "f1" if is_multilabel else "recall"
        )
    if results.forecast and results.forecast.slices:
        drawings["slices"] = partial(draw_parts, results.forecast.slices, results.metric)
    if isinstance(results.bottleneck, Bottleneck):
        drawings["widths"] = partial(draw_bottleneck, results.bottleneck)
    if results.planning:
        drawings |= _planning_view.drawings(results.planning.calibration)
    return render(
        "inputs.html" if has_own_part else "audit.html",
        package=view.package,
        **vars(results),
        results=results,
        say=_sentences,
        say_labels=_label_sentences,
        plan=_planning_view,
        price=partial(price, unit=view.bought),
        change_of=change_of,
        waste=view.waste(results) if results.dimensions else [],
        about_dimension=dimension_sentences(results),
        figures={name: _wide_and_narrow(draw) for name, draw in drawings.items()},
        is_multilabel=is_multilabel,
        noun=view.noun,
        inputs=view.inputs(results),
        **(view.values(results) if has_own_part else {}),
        label=metric_label(results.metric),
        metric_heading=metric_heading(results.metric),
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
        lengths = sorted(map(len, labels))
        columns = max(min(legend_columns, 2 if sum(lengths[-3:]) > 88 else 3), 1 + (lengths[-1] < 15))
        figure.legend(
            list(filter(None, legend.legend_handles)),
            labels,
            loc="outside lower center",
            ncols=columns,
            frameon=False,
        )
        legend.remove()
    return embed(figure)
