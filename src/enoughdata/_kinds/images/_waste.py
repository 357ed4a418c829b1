"""The third answer for images: the background, the true boxes and the resolution, and what each is worth."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from enoughdata._audit._cautions import trivial_score
from enoughdata._audit._cost import gain
from enoughdata._audit._setup import Waste
from enoughdata._errors import InputError
from enoughdata._forecast._distribution import FEWEST_SIZES
from enoughdata._kinds.images._image_set import View
from enoughdata._kinds.images._learners import CROP_STUDY
from enoughdata._kinds.images._signal import find_signal, strip
from enoughdata._kinds.images._study import OutOfTimeError, Study
from enoughdata._kinds.images._windows import areas
from enoughdata._running._runner import Runner
from enoughdata._running._stopped import StoppedError
from enoughdata.curves._curve import Curve
from enoughdata.dimensions._add_pixels import BOX_CASES

_COARSEST, _USUAL_HALVINGS = 4, 2
_TOLERANCE = 0.02  # A loss is more than this share of the model's lead over guessing.


def image_waste(study: Study, curve: Curve, goal: float | None, runner: Runner) -> Waste:
    """Each stage may fail or come too late, and the report then does without it."""
    study.remember(curve)
    warnings: list[str] = []

    def stage(what: str, run: Callable[[], Any]) -> Any:
        try:
            return run()
        except OutOfTimeError:
            warnings.append(f"The time budget ran out before {what} was measured.")
        except StoppedError:
            raise
        except InputError as error:
            warnings.append(f"{what.capitalize()} could not be measured. {error}")
        return None

    rows = study.rows[:CROP_STUDY]
    signal = stage("the place of the signal", lambda: find_signal(study, rows, runner))
    cost = None
    if signal and signal["window"] != "whole":
        cost = stage("the background's cost", lambda: _background(study, rows, goal, runner))
    boxes = stage("the worth of the boxes", lambda: _boxes(study, runner))
    resolution = stage("the lowest resolution", lambda: _resolution(study, runner))
    if failed := sum(sum(other.failures.values()) for other in study.curves):
        warnings.append(f"On cropped, masked or coarser images {failed:,} fits failed, and the rest stand.")
    dimensions = {"cost": cost, "signal": signal, "boxes": boxes, "resolution": resolution}
    verdicts = _verdicts(signal, cost, resolution, curve.metric.sign)
    return Waste({"verdicts": verdicts, **dimensions}, study.curves, warnings)


def _paired(before: Curve, after: Curve, goal: float | None = None) -> dict[str, Any]:
    if (found := gain(before, after, goal)) is not None:
        return found
    if min(len(before.sizes), len(after.sizes)) < FEWEST_SIZES and not (before.warnings or after.warnings):
        raise InputError(f"That takes {FEWEST_SIZES} sizes or more.")
    raise InputError(" ".join(after.warnings or before.warnings))


def _points(curve: Curve) -> dict[str, Any]:
    return {"sizes": curve.sizes, "scores": curve.scores}


def _background(study: Study, rows: np.ndarray, goal: float | None, runner: Runner) -> dict[str, Any]:
    """The gain from learning a window inside each fit. Only the audit's own curve has a size for the goal."""
    whole = study.baseline(rows, runner, 0.15)
    cropping = study.sample(rows, study.seen["to_crop"], study.learner.cropping_model(study.task))
    cropped = study.measure(
        replace(cropping, design=replace(cropping.design, sizes=whole.sizes)),
        "the cropped images",
        runner,
        0.6,
    )
    return _paired(whole, cropped, goal if len(rows) == len(study.rows) else None) | {"whole": _points(whole)}


def _boxes(study: Study, runner: Runner) -> dict[str, Any] | None:
    """The five cases. Each has its ``worth`` against the original, and its ``step`` from the case before."""
    rows = study.rows[study.images.has_box(study.rows)]
    if not len(rows):
        return None
    if len(rows) < min(study.fewest, len(study.rows)):
        raise InputError(f"Only {len(rows):,} images have a box, and it takes {study.fewest:,}.")
    if study.whole.test is not None and not np.isin(rows, study.whole.test.X).any():
        raise InputError("No test image has a box.")
    rows = study.to_try(rows, len(BOX_CASES) - 1 + _USUAL_HALVINGS, runner)
    views: dict[str, View] = {case: replace(study.learner.view, case=case) for case in BOX_CASES}
    original = previous = study.baseline(rows, runner, 0.1)
    cases = {}
    for left, case in zip(range(6, 0, -1), BOX_CASES[1:], strict=False):
        curve = study.in_view(rows, views[case], f"the case {case!r}", runner, 1 / left)
        step = _paired(previous, curve)
        cases[case] = _paired(original, curve) | {
            "step": {key: step[key] for key in ("value", "low", "high", "capped")}
        }
        previous = curve
    covered = areas(study.images.boxes[rows])
    shown = rows[np.argsort(covered)[len(rows) // 4]]  # Small enough that the cases differ.
    return {
        "images": len(rows),
        "background": 1 - covered.mean(),
        "original": _points(original),
        "cases": cases,
        "pictures": strip(study.images, shown, views),
    }


def _resolution(study: Study, runner: Runner) -> dict[str, Any] | None:
    """Halve the detail until the model loses by it. One that has learned nothing has nothing to lose."""
    view = study.learner.view
    full = int(min(view.side, np.median(study.images.sizes.max(axis=1))))
    if full < 2 * _COARSEST:
        return None
    rows = study.to_try(study.rows, _USUAL_HALVINGS, runner)
    sharp, trivial = study.baseline(rows, runner, 0.2), trivial_score(study.whole.design)
    sign = sharp.metric.sign
    lead = np.ptp(sharp.mean) if trivial is None else sign * (sharp.mean[-1] - trivial["score"])
    if lead <= 2 * np.nanstd(sharp.scores[-1]):
        return None
    tried: list[dict[str, Any]] = []
    side = lowest = full
    while lowest == side and side // 2 >= _COARSEST:
        side //= 2
        try:
            curve = study.in_view(
                rows, replace(view, detail=side), f"the images at {side} pixels", runner, 0.4
            )
            found = _paired(sharp, curve)
        except InputError as error:
            if not tried or isinstance(error, StoppedError):
                raise
            break
        changes = found["log_autc_difference"]["value"], found["score_after"] - found["score_before"]
        loses = min(sign * change for change in changes) < -_TOLERANCE * lead
        tried.append(found | {"side": side, "loses": loses})
        lowest = lowest if loses else side
    views = {str(side): replace(view, detail=side) for side in (full, *(step["side"] for step in tried))}
    return {
        "images": len(rows),
        "full": full,
        "lowest": lowest,
        "tolerance": _TOLERANCE * lead,
        "tried": tried,
        "pictures": strip(study.images, rows[0], views),
    }


def _verdicts(signal: Any, cost: Any, resolution: Any, sign: int) -> dict[str, str]:
    """The background is unrelated if the model clearly does better without it, and necessary if worse."""
    verdicts = dict.fromkeys(["window", "background", "fine detail"], "undecided")
    if signal and signal["window"] != "whole":
        verdicts["window"] = "necessary"
    if cost and cost["high"] < 1:
        verdicts["background"] = "necessary"
    elif cost and (cost["low"] > 1 or _area_clearly(cost, sign)):
        verdicts["background"] = "unrelated"
    if resolution and resolution["lowest"] < resolution["full"]:
        verdicts["fine detail"] = "redundant"
    elif resolution and ((halved := resolution["tried"][0])["high"] < 1 or _area_clearly(halved, -sign)):
        verdicts["fine detail"] = "necessary"
    return verdicts


def _area_clearly(found: dict[str, Any], direction: int) -> bool:
    """Whether the whole interval of the change in log AUTC lies in that direction."""
    return all(direction * found["log_autc_difference"][end] > 0 for end in ("low", "high"))
