"""``methods.md``: a paragraph for a grant, or for the sample-size item of TRIPOD+AI."""

import re

from enoughdata import __version__
from enoughdata._plots.style import metric_label
from enoughdata._printable import printable
from enoughdata._report import numbers as show
from enoughdata._report import planning as plan
from enoughdata._report.sentences import log_autc
from enoughdata._report.view import View
from enoughdata._results.findings import Planning
from enoughdata._results.results import AnyResults

_RILEY = (
    "Riley and colleagues, “Calculating the sample size required for developing a clinical prediction model”, "
    "BMJ, 2020."
)
_PAPERS = (
    "“The Foes of Neural Network's Data Efficiency Among Unnecessary Input Dimensions”, for the area under the "
    "learning curve."
)
_TESTING = {
    "given": "on a separate test set of {tested}",
    "latest": "on the latest {tested}, which came after every training {noun}",
    "random": "on {tested}, each predicted only by fits that had not seen it",
}
_ASSUMPTIONS = (
    "These figures assume that further {noun}s come from the same source as the present ones and are labelled "
    "alike, and that the model and its inputs stay the same."
)


def methods(results: AnyResults, view: View) -> str:
    """The paragraph, what to check before using it, and its references, as Markdown."""
    version = results.method.enoughdata if results.method else __version__
    noun = view.noun
    sentences = [
        *_data_and_method(results, view, version),
        *_scores(results, noun),
        *(_planning(results, results.planning, noun) if results.planning else []),
        _ASSUMPTIONS.format(noun=noun),
    ]
    references = [f"enoughdata, version {version} (software).", _PAPERS]
    if results.planning and results.planning.clinical and results.planning.clinical.development:
        references.append(_RILEY)
    blocks = ["# Sample size", _as_text(" ".join(sentences)), "## References"]
    blocks.append("\n".join(f"{n}. {_as_text(text)}" for n, text in enumerate(references, 1)))
    if results.notes:
        blocks += [
            "## Check before you use it",
            "\n".join(f"- {_as_text(text)}" for text in results.notes),
        ]
    return "\n\n".join(blocks) + "\n"


def _data_and_method(results: AnyResults, view: View, version: str) -> list[str]:
    data = results.data
    method = results.method
    sizes = results.curve.sizes
    noun = view.noun
    about = [view.inputs(results)]
    about += [show.count(data.groups, "group")] if data.groups else []
    about += [show.count(data.classes, "class", "classes")] if data.classes else []
    about += (
        [f"{data.events:,} in the rarer one" if data.classes else show.count(data.events, "event")]
        if data.events
        else []
    )
    said = [
        f"We estimated the sample size from a learning curve, measured with enoughdata {version} (reference 1) on "
        f"{show.count(data.rows, f'labelled {noun}')} ({'; '.join(about)})"
        + (f", with “{data.target}” as the outcome." if data.target else ".")
    ]
    if method:
        testing = _TESTING[method.test].format(tested=show.count(method.test_rows, noun), noun=noun)
        # "A random forest (forest)" goes inside the sentence; the name of a class keeps its capitals.
        model = re.sub(
            r"^[A-Z](?=[a-z-]* )", lambda first: first[0].lower(), re.sub(r" \(\w+\)$", "", method.model)
        )
        said.append(
            f"The model, {model}, was fitted afresh, preprocessing included, on nested subsets of "
            f"{sizes[0]:,} to {sizes[-1]:,} {noun}s, with {show.count(method.repeats, 'repeat')} of the largest "
            f"(seed {method.seed}), and scored {testing}."
        )
        said += ["No group was on both sides of a split."] if method.groups_apart else []
    return said


def _scores(results: AnyResults, noun: str) -> list[str]:
    curve = results.curve
    forecast = results.forecast
    metric = results.metric
    luck = ", which include the sampling error of these data" if curve.evidence else ""
    area = show.estimate(log_autc(curve), metric)
    said = [
        f"With {show.count(round(results.now.n), noun)} the {metric_label(metric)} is estimated at "
        f"{show.estimate(results.now, metric)}; ranges in brackets are 90% intervals{luck}.",
        f"The area under the learning curve (reference 2), on a logarithmic scale of sizes, was {area}.",
    ]
    if not results.beats_guessing:
        return [*said, "That is not clearly better than guessing, so no sample size follows from the curve."]
    if forecast is None:
        return said
    ahead = [f"{show.estimate(point, metric)} with {round(point.n):,}" for point in forecast.points]
    said.append(f"Extrapolating the curve gives {', '.join(ahead[:-1])} and {ahead[-1]} {noun}s.")
    if forecast.goal is None or forecast.reach is None or forecast.size_for_goal is None:
        return said
    goal = f"The target of {show.exact(forecast.goal, metric)}"
    needed = forecast.size_for_goal
    if forecast.reached_at is not None:
        return [*said, f"{goal} is met by the present data: the whole interval is past it."]
    reach = f"{show.size(forecast.reach)} {noun}s"
    reached = f"{goal} has a probability of {show.chance(needed.chance)} of being reached within {reach}"
    if needed.value <= forecast.have:
        return [*said, f"{reached}, and may be met already."]
    takes = f"{show.size(needed.value)} ({show.size(needed.low)} to {show.size(needed.high)})"
    return [*said, f"{reached}; if it is, that takes {takes}."]


def _planning(results: AnyResults, planning: Planning, noun: str) -> list[str]:
    said = []
    metric = results.metric
    clinical = planning.clinical
    tests = planning.test_sets
    if clinical and clinical.development and clinical.validation:
        per = clinical.events_per_parameter
        said.append(
            f"For a {plan.REGRESSIONS[clinical.metric]} with {show.count(clinical.parameters, 'candidate parameter')}"
            f"{f' ({show.rounded(per)} events each at present)' if per else ''} and the cross-validated "
            f"{metric_label(clinical.metric)} of {clinical.score:.2f}, the criteria of Riley and colleagues "
            f"(reference 3) ask for {plan.examples(clinical.development, noun)}; an external validation would need "
            f"{plan.examples(clinical.validation, noun)}."
        )
    if planning.calibration:
        last = planning.calibration[-1]
        said.append(
            f"The calibration slope with {show.count(last.n, noun)} was {plan.slope_text(last.slope)}."
        )
    if tests:
        width = tests.widths[len(tests.widths) // 2]
        said.append(
            f"By a bootstrap of the held-out predictions, a test set of {plan.examples(width, noun)} would give a 95% "
            f"confidence interval with a width of {plan.amount(width.amount, metric)}."
        )
    if tests and tests.gaps:
        gap = tests.gaps[len(tests.gaps) // 2]
        said.append(
            f"Detecting a difference of {plan.amount(gap.amount, metric)} from another model, with a power of "
            f"{tests.power:.0%} in a paired two-sided test at the 5% level, would take {plan.examples(gap, noun)}."
        )
    return said


def _as_text(text: str) -> str:
    """Users' names stay text: not Markdown, HTML or control codes."""
    return re.sub(r"([\\`*_\[\]<>&~$|#])", r"\\\1", printable(text))
