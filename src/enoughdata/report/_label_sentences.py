"""Wrong labels and picked labels, in plain sentences and as rows of the decision's table."""

from dataclasses import replace
from typing import Any

from enoughdata._errors import remedy
from enoughdata.curves._statistics import Estimate
from enoughdata.plots._style import metric_label
from enoughdata.report import _numbers as show
from enoughdata.report._label_results import LabelFindings, Picking
from enoughdata.report._results import Option, Outlook, Results

SUSPECTS_FILE, SHOWN_SUSPECTS = "suspects.csv", 12


def percent(share: Estimate) -> str:
    """``8% (5% to 11%)``."""
    value, low, high = (
        f"{round(100 * end)}%".replace("-", "−") for end in (share.value, share.low, share.high)
    )
    return f"{value} ({low} to {high})"


def wrong_labels(found: LabelFindings) -> str:
    """How many labels are wrong, and how many to look at."""
    most, flagged = f"{max(found.share.high, 0.01):.0%}", len(found.suspects)
    if found.is_noisy:
        said = f"About {percent(found.share)} of the labels look wrong."
    elif found.overlap:
        said = (
            "The inputs leave much open about the right answer, so the model cannot tell wrong labels from hard "
            "cases."
        )
    else:
        said = f"The labels look sound: at most about {most} are wrong."
    if not flagged:
        return f"{said} None of the {found.checked:,} that were checked stands out."
    verb = "is" if flagged == 1 else "are"
    return f"{said} Of the {found.checked:,} that were checked, {flagged:,} {verb} worth a second look."


def noise_warning(found: LabelFindings) -> str:
    """Why wrong labels make the rest of a report too gloomy."""
    return (
        f"About {percent(found.share)} of the labels look wrong. They mislead the model, and count against it even "
        "where it is right. So with sound labels the score would be better, and the goal nearer, than this says."
    )


def review_option(found: LabelFindings) -> Option | None:
    """Reviewing the suspects, if its gain was measured."""
    if not (found.review and (amount := len(found.suspects))):
        return None
    return Option(
        action="relabel",
        amount=amount,
        gain=found.review,
        cost=None if found.review_cost is None else amount * found.review_cost,
        what=f"Review {show.count(amount, 'suspect label')}",
        how=f"The suspects are in {SUSPECTS_FILE}, worst first. Judge each yourself: a suggestion is only a guess.",
    )


def pick_option(picking: Picking, labels: Option | None, noun: str) -> Option:
    """Picked labels that gain as much as the random ``labels``; or without those, what picking gained in the replay."""
    if labels is None or not labels.amount:
        what = f"Pick new {noun}s instead of drawing as many at random"
        return Option(action="pick", amount=None, gain=picking.lead, cost=None, what=what)
    # Labels beyond the pool's size cannot be picked, and save nothing.
    chosen_from = min(labels.amount, picking.pool)
    value, low, high = (round(chosen_from * end) for end in vars(picking.saving).values())
    amount = max(show.rounded_up(labels.amount - value), 1)
    saved = labels.amount - amount
    command = remedy(
        cli=f"enoughdata pick DATA --n {amount} --out FILE", python=f"pick(X, y, pool, {amount})"
    )
    return replace(
        labels,
        action="pick",
        amount=amount,
        cost=labels.cost and labels.cost * amount / labels.amount,
        what=f"Pick {show.count(amount, noun)} to label",
        how=f"To pick them, use: {command}. Several smaller batches save more than one."
        if picking.helps and amount <= picking.pool
        else None,
        groups=labels.groups and show.rounded_up(labels.groups * amount / labels.amount),
        events=None,  # Picked examples hold more of a rare class than random ones do.
        saved=Estimate(saved, min(low, saved), max(high, saved)),
    )


def labels_saved(saved: Estimate) -> str:
    """``170 labels (−20 to 340)``."""
    return f"{show.count(round(saved.value), 'label')} ({saved.low:,.0f} to {saved.high:,.0f})".replace(
        "-", "−"
    )


def about_picking(picking: Picking, results: Outlook, noun: str) -> list[str]:
    """The verdict on picking, and what it rests on."""
    assert results.decision is not None
    verdict = (
        f"Picking which {noun}s to label should save about {percent(picking.saving)} of the new labels."
        if picking.helps
        else f"Picking does not clearly help here, so label {noun}s at random: it would save "
        f"{percent(picking.saving)} of the new labels."
    )
    if any(one.action == "label" and (one.amount or 0) > picking.pool for one in results.decision.options):
        verdict += f" That goes only for the {picking.pool:,} in your pool."
    if picking.saving.low < 0:
        verdict += " A saving below zero means that it takes more."
    return [
        verdict,
        f"In a replay inside your labelled {noun}s, picking instead of drawing as many at random changed the "
        f"{metric_label(results.metric)} by {show.difference(picking.lead, results.metric)}. So small a replay "
        "is rough, and the saving rests mostly on what picking really saved on other data sets.",
    ]


def label_lines(results: Results[Any, Any], noun: str) -> list[str]:
    """What a terminal has room for. Many wrong labels have their warning, and a stray one waits on the page."""
    said = (
        about_picking(results.picking, results, noun)[:1]
        if results.picking and results.beats_guessing
        else []
    )
    found = results.labels
    if isinstance(found, LabelFindings) and not found.is_noisy and (found.review or not results.dimensions):
        said.append(wrong_labels(found))
    return said
