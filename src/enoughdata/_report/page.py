"""A report as one self-contained page."""

import re
from collections.abc import Mapping
from functools import partial

from matplotlib.axes import Axes

from enoughdata._plots.style import figure_of, metric_heading, metric_label, page_axes
from enoughdata._report import commands, labellers, numbers, planning, rounds, sentences
from enoughdata._report.figures import COLOURED_PARTS, common_drawings, size_label
from enoughdata._report.first_screen import first_screen
from enoughdata._report.rendering import embed, render
from enoughdata._report.review import review_of
from enoughdata._report.view import Drawing, View
from enoughdata._results.results import MEASURED, AnyResults
from enoughdata._running.runner import Runner

# A figure's width and height in inches, and the most columns of its legend. A phone gets a drawing of its own,
# since shrinking the wide one would make its text unreadable.
_LAYOUTS = {"wide": (8.4, 4.8, 3), "narrow": (4.2, 4.4, 1)}
_CONTENTS = '<nav id="contents" aria-label="Contents">'
_HEADING = re.compile(r'<h2(?: id="(?P<name>[\w-]+)")?>(?P<words>.*?)</h2>')
# In characters of a legend's labels.
_WIDEST_LEGEND_ROW = 88
_SHORT_LABEL = 15


def page(results: AnyResults, view: View, runner: Runner | None = None) -> str:
    """The page's HTML. Where the ``view`` has a section of its own, its template extends ``audit.html``.

    The workers of a ``runner`` draw the figures, while the first screen is worked out.
    """
    template = "audit.html"
    drawings = common_drawings(results)
    own_values = {}
    if results.dimensions or results.kind == MEASURED:
        template = "inputs.html"
        drawings |= view.drawings(results)
        own_values = view.template_values(results)
    runner = runner or Runner(n_jobs=1)
    drawn = {layout: runner.aside(partial(_in_layout, drawings, layout)) for layout in _LAYOUTS}
    top = first_screen(results, view)
    by_layout = {layout: finish() for layout, finish in drawn.items()}
    html = render(
        template,
        package=view.package,
        **vars(results),
        **own_values,
        results=results,
        top=top,
        review=review_of(results),
        size_label=size_label(results.unit),
        figures={name: {layout: by_layout[layout][name] for layout in _LAYOUTS} for name in drawings},
        coloured_parts=COLOURED_PARTS,
        # The modules that write numbers and sentences.
        show=numbers,
        say=sentences,
        plan=planning,
        campaign=rounds,
        commands=commands,
        labellers=labellers,
        # Short names for what the templates use most.
        noun=results.unit,
        inputs=view.summary(results),
        waste=view.waste(results) if results.dimensions else [],
        about_dimension=sentences.dimension_sentences(results),
        metric=results.metric,
        label=metric_label(results.metric),
        metric_heading=metric_heading(results.metric),
        greater_is_better=results.sign > 0,
        alarms=results.alarms,
        effective_dimension=results.effective_dimension,
        is_multilabel=results.data.task == "multilabel",
    )
    return _with_contents(html)


def _with_contents(html: str) -> str:
    """The page with a link to each section after its empty table of contents. Users' text holds no tag by now."""
    before, after = html.split(_CONTENTS)
    links: list[str] = []

    def linked(heading: re.Match[str]) -> str:
        name = heading["name"] or f"section-{len(links) + 1}"
        links.append(f'<li><a href="#{name}">{heading["words"]}</a></li>')
        return f'<h2 id="{name}" tabindex="-1">{heading["words"]}</h2>'

    after = _HEADING.sub(linked, after)
    return f"{before}{_CONTENTS}<strong>Contents</strong><ul>{''.join(links)}</ul>{after}"


def _in_layout(drawings: Mapping[str, Drawing], layout: str) -> dict[str, str]:
    width, height, legend_columns = _LAYOUTS[layout]
    return {
        name: _embedded(draw(page_axes(width, height)), legend_columns) for name, draw in drawings.items()
    }


def _embedded(ax: Axes, most_columns: int) -> str:
    """The figure with its legend below it, where it covers nothing."""
    figure = figure_of(ax)
    if legend := ax.get_legend():
        handles = [handle for handle in legend.legend_handles if handle is not None]
        labels = [text.get_text() for text in legend.get_texts()]
        columns = _legend_columns(labels, most_columns)
        figure.legend(handles, labels, loc="outside lower center", ncols=columns, frameon=False)
        legend.remove()
    return embed(figure)


def _legend_columns(labels: list[str], most: int) -> int:
    """As many columns as the labels leave room for. Short labels stand two abreast even on a phone."""
    lengths = sorted(map(len, labels))
    if lengths[-1] < _SHORT_LABEL:
        return max(most, 2)
    if sum(lengths[-3:]) > _WIDEST_LEGEND_ROW:
        return min(most, 2)
    return most
