"""In plain sentences, what the background, the boxes and the detail are worth."""

from enoughdata._kinds.images._results import Boxes, ImageFindings, ImageResults, Resolution
from enoughdata.report._gains import as_option, effect
from enoughdata.report._results import Gain, Option

_PLACES = {
    "fixed": "What matters is always in the same place, so one crop suits every image.",
    "moving": "What matters moves about, so each image gets its own crop.",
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
                f"The crops were found from the labels alone, and overlap your boxes by {overlap.windows:.0%} on "
                f"average. Whole images do by {overlap.whole:.0%}."
            )
    if cost:
        said += _cost(cost, results)
    if findings.boxes:
        said += _boxes(findings.boxes, results)
    if findings.resolution:
        said.append(_resolution(findings.resolution, results))
    return said


def options(results: ImageResults) -> list[Option]:
    """Cropping, which needs no boxes."""
    if (cost := results.findings.cost) is None:
        return []
    return [
        as_option(
            cost, "trim", None, "Crop away the background", "'enoughdata trim' writes the cropped images."
        )
    ]


def _lead(findings: ImageFindings) -> str:
    if (signal := findings.signal) is None:
        return "Which part of the images matters was not measured."
    if signal.window == "whole":
        return "The labels show no part of the images to be useless."
    share = f"About {min(signal.background, 0.99):.0%} of each image"
    if findings.verdicts["background"] == "unrelated":
        return f"{share} is background that says nothing about the label."
    if findings.verdicts["background"] == "necessary":
        return f"{share} looks like background, yet the model does worse without it."
    return f"{share} looks like background."


def _cost(cost: Gain, results: ImageResults) -> list[str]:
    said = [effect(cost, results, "Cropping it away", "keep the images whole")]
    if results.data.encoder:
        said.append(
            "That is an estimate, from the part of the encoder's view that falls inside the crop. To measure real "
            "crops, run 'enoughdata trim' and audit what it writes."
        )
    return said


def _boxes(boxes: Boxes, results: ImageResults) -> list[str]:
    doing = f"On {boxes.images:,} of the images, cropping to your boxes"
    return [
        f"On average {boxes.background:.0%} of an image lies outside the box that you drew.",
        effect(boxes.cases["cropped"], results, doing, "do not crop to them"),
    ]


def _resolution(resolution: Resolution, results: ImageResults) -> str:
    full, lowest, last = resolution.full, resolution.lowest, resolution.tried[-1]
    if lowest < full:
        ending = f"; at {last.side} the model does worse" if last.loses else ". No smaller size was tried"
        return (
            f"Shrinking from {full} to {lowest} pixels a side loses nothing that {resolution.images:,} images "
            f"can show, so finer detail seems not to be needed{ending}."
        )
    halving = f"Shrinking from {full} to {last.side} pixels a side lowers the score"
    if results.findings.verdicts["fine detail"] == "undecided":
        return f"{halving}, though perhaps by luck."
    unseen = max(results.data.image_size) >= 1.25 * full
    advice = " Your images have more than the model sees, so a larger image size may help."
    return f"{halving}, so the detail is needed.{advice if unseen else ''}"
