"""What a report of scores says and draws beyond an audit's: the score without training, and several models."""

from functools import partial
from typing import TYPE_CHECKING, Any

from enoughdata._plots.style import metric_label
from enoughdata._report import numbers as show
from enoughdata._report.view import Drawing, View
from enoughdata._results.results import AnyResults, Crossing, ModelForecast

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_LIKELY = 0.5
_UNLIKELY = 0.1
_ROUGH = "Such a crossing is a rough guide: how often it comes true was not measured."


class ScoresView(View):
    """For a report of scores alone, whose sizes may be in any unit."""

    def __init__(self, unit: str) -> None:
        self.bought = "label" if unit == "example" else unit

    def remarks(self, results: AnyResults) -> list[str]:
        others = [_of_model(results, model) for model in results.models[1:]]
        return [*untrained(results), *others, *comparison(results)]

    def drawings(self, results: AnyResults) -> dict[str, Drawing]:
        return {"models": partial(draw_models, results)} if results.models else {}

    def template_values(self, results: AnyResults) -> dict[str, Any]:
        return {"untrained": untrained(results), "comparison": comparison(results)}


def untrained(results: AnyResults) -> list[str]:
    """How the score without training stands to the curve and to the goal."""
    score = results.zero_shot
    if score is None:
        return []
    said = (
        f"With no training at all, the {metric_label(results.metric)} is {show.score(score, results.metric)}."
    )
    if results.reaches_goal(score):
        said += " That already meets your goal."
    elif not results.now.exceeds(score, results.sign):
        said += " Training has not clearly improved on that."
    return [said]


def _of_model(results: AnyResults, model: ModelForecast) -> str:
    now = model.curve.now
    assert now is not None
    far = model.forecast.points[-1]
    metric = results.metric
    return (
        f"{model.name!r} has {show.estimate(now, metric)} with {show.amount(now.n, results.unit)}, and should have "
        f"{show.estimate(far, metric)} with {show.amount(far.n, results.unit)}."
    )


def comparison(results: AnyResults) -> list[str]:
    """For each model that is behind, whether and where it overtakes the best."""
    said = [_of_crossing(one, results.unit) for one in results.crossings]
    if any(one.chance >= _UNLIKELY for one in results.crossings):
        said.append(_ROUGH)
    return said


def _of_crossing(found: Crossing, unit: str) -> str:
    odds = f"the chance is {show.chance(found.chance)} by {show.about(found.until, unit)}"
    if found.size is None or found.chance < _UNLIKELY:
        said = f"{found.behind!r} is not expected to overtake {found.ahead!r}: {odds}."
    else:
        low = show.size(found.size.low, unit)
        high = show.size(found.size.high, unit)
        where = f"about {show.about(found.size.value, unit)} ({low} to {high})"
        if found.chance >= _LIKELY:
            said = f"{found.behind!r} will probably overtake {found.ahead!r}: {odds}."
            said += f" Their curves would cross at {where}."
        else:
            said = f"{found.behind!r} may overtake {found.ahead!r}: {odds}. If so, their curves cross at {where}."
    if found.crossed_at is not None:
        said += f" It was the better one until they crossed at about {show.about(found.crossed_at, unit)}."
    return said


def draw_models(results: AnyResults, ax: "Axes") -> "Axes":
    """Each model's curve, and its forecast in the same colour."""
    from itertools import cycle

    from enoughdata._plots.drawing import draw_curves
    from enoughdata._plots.style import COLOURS, literal, size_axis
    from enoughdata._report.figures import score_axis, size_label

    curves: dict[str, Any] = {model.name: (model.curve.sizes, model.curve.scores) for model in results.models}
    draw_curves(curves, results.metric, ax)
    for model, colour in zip(results.models, cycle(COLOURS)):
        if band := model.forecast.band:
            ax.plot(band.sizes, band.quantiles[:, 2], "--", color=colour, linewidth=1.6)
            ax.fill_between(band.sizes, *band.quantiles[:, [0, -1]].T, color=colour, alpha=0.1, linewidth=0)
    size_axis(ax, literal(size_label(results.unit)))
    return score_axis(ax, results.metric)
