"""In plain sentences, what the background, the boxes and the detail are worth."""

from enoughdata._kinds.images._results import Boxes, ImageFindings, ImageResults, Resolution
from enoughdata.report._gains import goal_with_and_without, multiplier, scores_at_end
from enoughdata.report._results import Gain

_PLACES = {
    "fixed": "The signal stays in one place, so one window suits every image.",
    "moving": "The signal moves about, so each image gets its own window.",
}
_CASES = {
    "masked": "masking the background",
    "centred": "also centring the object",
    "cropped": "cropping to it",
}


def waste(results: ImageResults) -> list[str]:
    """The lead, and then the details."""
    findings = results.findings
    signal, cost = findings.signal, findings.cost
    said = [_lead(findings)]
    if signal and signal.window != "whole":
        said.append(_PLACES[signal.window])
        if overlap := signal.overlap:
            said.append(
                f"The windows were learned from the labels alone, and overlap your boxes by {overlap.windows:.2f} "
                f"(mean IoU); whole images do by {overlap.whole:.2f}."
            )
    if cost:
        said += _cost(cost, results)
    if findings.boxes:
        said.append(_boxes(findings.boxes))
    if findings.resolution:
        said.append(_resolution(findings.resolution, results))
    return said


def _lead(findings: ImageFindings) -> str:
    signal, cost, boxes = findings.signal, findings.cost, findings.boxes
    if boxes and (cropped := boxes.cases["cropped"]).helps and not (cost and cost.helps):
        return f"Cropping to your boxes is worth {multiplier(cropped)} the labels."
    if signal is None:
        return "Where the signal is was not measured."
    if signal.window == "whole":
        return "The labels show no part of the images to be background, so they stay whole and no cost was measured."
    share = f"About {min(signal.background, 0.99):.0%} of each image"
    if cost is None:
        return f"{share} looks like background; its cost was not measured."
    if cost.helps:
        return f"{share} is background, and it costs you {multiplier(cost)} the labels."
    if cost.hurts:
        return f"{share} looks like background, yet the model scores worse without it."
    if findings.verdicts["background"] == "unrelated":
        return f"{share} is background, which has a cost only while labels are few."
    return f"{share} looks like background, at no measurable cost."


def _cost(cost: Gain, results: ImageResults) -> list[str]:
    change = scores_at_end(cost, results, "cropping inside each fit")
    if cost.helps:
        said = [f"{change}.", *goal_with_and_without(cost, results, "the background")]
    elif cost.hurts:
        said = [f"{change}, so keep the images whole."]
    else:
        helps = " At smaller sizes it does help." if cost.moves_area(results.sign) else ""
        said = [f"{change}: a data multiplier of {multiplier(cost)}.{helps}"]
    if results.data.encoder:
        said.append(
            "That is an estimate: the encoder saw whole images, and each fit used its features of the window. "
            "To measure real crops, run trim and audit what it writes."
        )
    return said


def _boxes(boxes: Boxes) -> str:
    worths = [f"{change} is worth {multiplier(boxes.cases[case])}" for case, change in _CASES.items()]
    return (
        f"On average {boxes.background:.0%} of an image lies outside your boxes. Counted in labels, against the "
        f"originals, {worths[0]}, {worths[1]}, and {worths[2]}."
    )


def _resolution(resolution: Resolution, results: ImageResults) -> str:
    full, lowest, last = resolution.full, resolution.lowest, resolution.tried[-1]
    if lowest < full:
        ending = f"; at {last.side} the model does worse" if last.loses else ". No smaller size was tried"
        return (
            f"Shrinking from {full} to {lowest} pixels a side loses nothing that {resolution.images:,} images "
            f"can show, so finer detail looks redundant{ending}."
        )
    halving = f"Shrinking from {full} to {last.side} pixels a side lowers the score"
    if results.findings.verdicts["fine detail"] == "undecided":
        return f"{halving}, though perhaps by luck."
    unseen = max(results.data.image_size) >= 1.25 * full
    advice = " Your images have more than the model sees, so a larger image size may help."
    return f"{halving}, so the detail is needed.{advice if unseen else ''}"
