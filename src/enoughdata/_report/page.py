"""A report as one self-contained page, with its figures."""

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import cycle

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter

from enoughdata._curves.curve import Curve
from enoughdata._forecast.forecast import PartForecast
from enoughdata._plots.drawing import draw_curves, draw_forecast, draw_level, draw_widths
from enoughdata._plots.style import (
    COLOURS,
    MUTED,
    figure_of,
    literal,
    metric_heading,
    metric_label,
    page_axes,
    size_axis,
    tidy,
)
from enoughdata._report import numbers as _numbers
from enoughdata._report import planning as _planning_view
from enoughdata._report import sentences as _label_sentences
from enoughdata._report import sentences as _sentences
from enoughdata._report.numbers import SHARE, exact, is_share, plural, score
from enoughdata._report.rendering import embed, render
from enoughdata._report.sentences import dimension_sentences, price
from enoughdata._report.view import Drawing, View
from enoughdata._results.findings import Bottleneck, Gain, LawFit
from enoughdata._results.results import MEASURED, AnyResults

MOST_PART_LINES = 6


def draw_outlook(results: AnyResults, ax: Axes) -> Axes:
    """The curve, its forecast band, the law, the goal and the score of guessing."""
    curve = results.curve
    forecast = results.forecast
    metric = results.metric
    draw_curves({"Measured": _measured(curve)}, metric, ax)
    if forecast and (band := forecast.band) and results.beats_guessing:
        draw_forecast(ax, band.sizes, band.quantiles, is_checked=results.is_checked)
    if isinstance(law := results.law, LawFit) and law.reason is None:
        label = f"The law, d = {results.effective_dimension}"
        ax.plot(law.sizes, law.scores, "-.", color=COLOURS[3], linewidth=1.2, label=label)
        ax.legend(frameon=False)
    if results.goal is not None:
        draw_level(ax, results.goal, f"Goal, {exact(results.goal, metric)}")
    if trivial := curve.trivial:
        bottom, top = ax.get_ylim()
        draw_level(ax, trivial.score, f"Always the {trivial.name}", MUTED)
        # A level far from the curve would squash it; the legend then gives the number instead.
        if not bottom - (top - bottom) / 4 < trivial.score < top + (top - bottom) / 4:
            ax.lines[-1].set_label(
                f"Always the {trivial.name}: {score(trivial.score, metric)} (off the plot)"
            )
            ax.set_ylim(bottom, top)
            ax.legend(frameon=False)
    if results.kind == MEASURED:
        if results.zero_shot is not None:
            draw_level(ax, results.zero_shot, "Without training", MUTED)
        size_axis(ax, size_label(results.unit))
    return score_axis(ax, metric)


def size_label(unit: str) -> str:
    """The name of the axis of sizes."""
    return "Percent of the data" if unit == SHARE else literal(f"Training {plural(unit)}")


def draw_bottleneck(found: Bottleneck, ax: Axes) -> Axes:
    """The scores by width."""
    return score_axis(draw_widths(found.table, found.dimension, found.metric, ax), found.metric)


def draw_cost(curves: Mapping[str, Curve | Gain | None], metric: str, ax: Axes) -> Axes:
    """Paired curves by name: the report's own, and those of its gains that were measured."""
    draw_curves({name: _measured(curve) for name, curve in curves.items() if curve}, metric, ax)
    return score_axis(ax, metric)


def draw_parts(parts: Sequence[PartForecast], metric: str, ax: Axes) -> Axes:
    """The curve of each class or slice, and a dashed line to its forecast. All but the first few are grey."""
    lines = []
    for position, (part, colour) in enumerate(zip(parts, cycle(COLOURS))):
        if position >= MOST_PART_LINES:
            ax.plot(part.sizes, part.means, color="#c9ced6", linewidth=0.8, zorder=1)
            continue
        lines += ax.plot(part.sizes, part.means, "o-", color=colour, markersize=3)
        ax.plot([part.sizes[-1], part.ahead.n], [part.means[-1], part.ahead.value], "--", color=colour)
    ax.legend(lines, [literal(_shortened(part.name)) for part in parts[: len(lines)]], frameon=False)
    ax.set_ylabel(literal(metric_heading(metric)))
    size_axis(ax)
    tidy(ax)
    return score_axis(ax, metric)


def _measured(curve: Curve | Gain) -> tuple[np.ndarray, np.ndarray]:
    if isinstance(curve, Gain):
        curve = curve.curve
    return curve.sizes, curve.scores


def _shortened(name: str) -> str:
    return name if len(name) <= 30 else f"{name[:29]}…"


def score_axis(ax: Axes, metric: str) -> Axes:
    """Write the scores on the y axis as the report does."""
    percent = is_share(metric)
    ax.yaxis.set_major_formatter(FuncFormatter(lambda v, _: f"{100 * v:.4g}%" if percent else f"{v:,.8g}"))
    return ax


def page(results: AnyResults, view: View) -> str:
    """The audit's page."""
    drawings: dict[str, Drawing] = {"outlook": partial(draw_outlook, results)}
    is_multilabel = results.data.task == "multilabel"
    has_own_part = bool(results.dimensions) or results.kind == MEASURED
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
        metric=results.metric,
        greater_is_better=results.sign > 0,
        alarms=results.alarms,
        effective_dimension=results.effective_dimension,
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
