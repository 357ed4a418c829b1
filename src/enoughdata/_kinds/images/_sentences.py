"""The third answer for images in plain sentences: what the background, the boxes and the detail are worth."""

from enoughdata.report._gains import goal_with_and_without, helps_when_small, hurts, multiplier, scores_at_end
from enoughdata.report._kinds import Summary

_PLACES = {
    "fixed": "The signal stays in one place, so one window suits every image.",
    "moving": "The signal moves about, so each image gets its own window.",
}
_CASES = {
    "masked": "masking the background",
    "centred": "also centring the object",
    "cropped": "cropping to it",
}


def waste(summary: Summary) -> list[str]:
    """The lead, and then the details."""
    dimensions = summary["dimensions"]
    signal, cost = dimensions["signal"], dimensions["cost"]
    said = [_lead(dimensions)]
    if signal and signal["window"] != "whole":
        said.append(_PLACES[signal["window"]])
        if overlap := signal["overlap"]:
            said.append(
                f"The windows were learned from the labels alone, and overlap your boxes by {overlap['windows']:.2f} "
                f"(mean IoU); whole images do by {overlap['whole']:.2f}."
            )
    if cost:
        said += _cost(cost, summary)
    if dimensions["boxes"]:
        said.append(_boxes(dimensions["boxes"]))
    if dimensions["resolution"]:
        said.append(_resolution(dimensions["resolution"], summary))
    return said


def _lead(dimensions: Summary) -> str:
    signal, cost, boxes = dimensions["signal"], dimensions["cost"], dimensions["boxes"]
    if boxes and (cropped := boxes["cases"]["cropped"])["low"] > 1 and not (cost and cost["low"] > 1):
        return f"Cropping to your boxes is worth {multiplier(cropped)} the labels."
    if signal is None:
        return "Where the signal is was not measured."
    if signal["window"] == "whole":
        return "The labels show no part of the images to be background, so they stay whole and no cost was measured."
    share = f"About {min(signal['background'], 0.99):.0%} of each image"
    if cost is None:
        return f"{share} looks like background; its cost was not measured."
    if cost["low"] > 1:
        return f"{share} is background, and it costs you {multiplier(cost)} the labels."
    if hurts(cost):
        return f"{share} looks like background, yet the model scores worse without it."
    if dimensions["verdicts"]["background"] == "unrelated":
        return f"{share} is background, which has a cost only while labels are few."
    return f"{share} looks like background, at no measurable cost."


def _cost(cost: Summary, summary: Summary) -> list[str]:
    change = scores_at_end(cost, summary, "cropping inside each fit")
    if cost["low"] > 1:
        said = [f"{change}.", *goal_with_and_without(cost, summary, "the background")]
    elif hurts(cost):
        said = [f"{change}, so keep the images whole."]
    else:
        helps = " At smaller sizes it does help." * helps_when_small(cost, summary)
        said = [f"{change}: a data multiplier of {multiplier(cost)}.{helps}"]
    if summary["data"]["encoder"]:
        said.append(
            "That is an estimate: the encoder saw whole images, and each fit used its features of the window. "
            "To measure real crops, run trim and audit what it writes."
        )
    return said


def _boxes(boxes: Summary) -> str:
    worths = [f"{change} is worth {multiplier(boxes['cases'][case])}" for case, change in _CASES.items()]
    return (
        f"On average {boxes['background']:.0%} of an image lies outside your boxes. Counted in labels, against the "
        f"originals, {worths[0]}, {worths[1]}, and {worths[2]}."
    )


def _resolution(resolution: Summary, summary: Summary) -> str:
    full, lowest, last = resolution["full"], resolution["lowest"], resolution["tried"][-1]
    if lowest < full:
        ending = (
            f"; at {last['side']} the model does worse" if last["loses"] else ". No smaller size was tried"
        )
        return (
            f"Shrinking from {full} to {lowest} pixels a side loses nothing that {resolution['images']:,} images "
            f"can show, so finer detail looks redundant{ending}."
        )
    halving = f"Shrinking from {full} to {last['side']} pixels a side lowers the score"
    if summary["dimensions"]["verdicts"]["fine detail"] == "undecided":
        return f"{halving}, though perhaps by luck."
    unseen = max(summary["data"]["image_size"]) >= 1.25 * full
    advice = " Your images have more than the model sees, so a larger --image-size may help."
    return f"{halving}, so the detail is needed.{advice * unseen}"
