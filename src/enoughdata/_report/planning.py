"""The sentences and figures of the page's section on planning a study."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter

from enoughdata._curves.curve import Estimate
from enoughdata._plots.style import COLOURS, MUTED, metric_label, size_axis, tidy
from enoughdata._report import numbers as show
from enoughdata._report.view import Drawing
from enoughdata._results.findings import CalibrationAt, ClinicalCriteria, TestSetSize
from enoughdata._results.results import AnyResults
from enoughdata._sample_size import SampleSize

_CALIBRATED = (0.9, 1.1)
_HIGHEST_SLOPE_DRAWN = 2.5
REGRESSIONS = {"roc_auc": "logistic regression", "concordance": "Cox model", "r2": "linear regression"}


def amount(value: float, metric: str) -> str:
    """``5 points`` or ``0.02``."""
    return (
        f"{100 * value:g} {'point' if value == 0.01 else 'points'}"
        if show.is_share(metric)
        else f"{value:,.10g}"
    )


def examples(size: TestSetSize | SampleSize, noun: str) -> str:
    """``1,300 rows (about 220 events)``. The pilot's luck leaves no more digits."""
    among = [
        show.count(show.rounded_up(n), what)
        for n, what in ((size.events, "event"), (size.groups, "group"))
        if n
    ]
    about = f" (about {' and '.join(among)})" if among else ""
    return f"{show.count(show.rounded_up(size.examples), noun)}{about}"


def clinical_sentences(results: AnyResults, found: ClinicalCriteria, noun: str) -> list[str]:
    """What the criteria assume and ask, beside what the audited model would score."""
    rows = results.data.rows
    events = results.data.events
    said = f"Your inputs make {show.count(found.parameters, 'parameter')}"
    if found.events_per_parameter and events:
        said += f", so your {show.count(events, 'event')} are {show.rounded(found.events_per_parameter)} a parameter"
    model = REGRESSIONS[found.metric]
    scores = f"On held-out {noun}s, a {model} has the {metric_label(found.metric)} {found.score:.2f}."
    if not (found.development and found.validation):
        extreme = "perfection" if found.score > 0.9 else "guessing"
        return [f"{said}. {scores} That is too near {extreme} for the criteria to give a size."]
    needed = found.development.examples
    lead = f"By these criteria, developing such a model takes {examples(found.development, noun)}"
    lead += f", and you have {rows:,}." if needed > rows else f", so your {rows:,} are enough."
    if found.expected and needed > rows and results.beats_guessing:
        label = metric_label(results.metric)
        lead += f" With that many, your own model's {label} should be {show.estimate(found.expected, results.metric)}."
    validating = f"Validating it on people from elsewhere takes another {examples(found.validation, noun)}."
    return [f"{said}. {scores}", f"{lead} {validating}"]


def calibration_sentences(points: Sequence[CalibrationAt], noun: str) -> list[str]:
    """At the largest sizes where each was measured."""
    n = points[-1].n
    slope = points[-1].slope
    if slope.high < 1:
        verdict = "the risks are too extreme, so recalibrate them before anyone acts on one"
    elif slope.low > 1:
        verdict = "the risks are too timid: high ones are really higher, and low ones lower"
    elif _CALIBRATED[0] <= slope.low and slope.high <= _CALIBRATED[1]:
        verdict = "the risks are about as spread out as they should be"
    else:
        verdict = "that is too unsure to tell whether the risks can be taken at face value"
    said = [
        f"With {show.count(n, noun)}, the calibration slope is {slope_text(slope)}, where 1 is right: {verdict}."
    ]
    for point in [point for point in points if point.instability][-1:]:
        assert point.instability is not None
        said.append(
            f"Two models, each trained on {show.count(point.n, noun)} of its own, give one person risks that differ "
            f"by {show.improvement(point.instability, 'accuracy', 1)} on average."
        )
    return said


def slope_text(slope: Estimate) -> str:
    """``0.81 (0.66 to 0.96)``."""
    return f"{slope.value:.2f} ({slope.low:.2f} to {slope.high:.2f})".replace("-", "−")


def drawings(points: Sequence[CalibrationAt]) -> dict[str, Drawing]:
    """By name, for the template."""
    curves = {
        "slope": (_draw_slope, {point.n: point.slope for point in points}),
        "instability": (
            _draw_instability,
            {point.n: point.instability for point in points if point.instability},
        ),
    }
    return {name: partial(draw, curve) for name, (draw, curve) in curves.items() if len(curve) > 1}


def _draw_slope(curve: dict[int, Estimate], ax: Axes) -> Axes:
    _draw(curve, "Calibration slope", ax)
    ax.axhline(1, color=MUTED, linestyle="--", label="Well calibrated")
    ax.set_ylim(max(min(ax.get_ylim()[0], 0), -1), min(max(ax.get_ylim()[1], 1.2), _HIGHEST_SLOPE_DRAWN))
    ax.legend(frameon=False)
    return ax


def _draw_instability(curve: dict[int, Estimate], ax: Axes) -> Axes:
    _draw(curve, "Difference in risk, in points", ax)
    ax.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{100 * value:.3g}"))
    ax.set_ylim(bottom=0)
    return ax


def _draw(curve: dict[int, Estimate], label: str, ax: Axes) -> None:
    value, low, high = np.transpose([(found.value, found.low, found.high) for found in curve.values()])
    ax.plot(list(curve), value, "o-", color=COLOURS[0], markersize=4, label="Measured")
    ax.fill_between(list(curve), low, high, color=COLOURS[0], alpha=0.15, linewidth=0)
    ax.set_ylabel(label)
    size_axis(ax)
    tidy(ax)
