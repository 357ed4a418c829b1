"""What wastes the labels of images: the background, the true boxes and the resolution, and what each is worth."""

from dataclasses import replace

import numpy as np

from enoughdata._errors import InputError
from enoughdata._forecast._distribution import FEWEST_SIZES
from enoughdata._forecast._results import Scores
from enoughdata._kinds._gain import measure_gain
from enoughdata._kinds.images._image_set import View
from enoughdata._kinds.images._learners import CROP_STUDY
from enoughdata._kinds.images._results import (
    Boxes,
    BoxGain,
    CropGain,
    ImageFindings,
    Resolution,
    ShrinkGain,
    Signal,
)
from enoughdata._kinds.images._signal import find_signal, strip
from enoughdata._kinds.images._variations import Variations
from enoughdata._kinds.images._windows import areas
from enoughdata._running._runner import Runner
from enoughdata._running._stopped import StoppedError
from enoughdata.curves._pilot_curve import PilotCurve
from enoughdata.dimensions._add_pixels import BOX_CASES
from enoughdata.report._results import Gain, Multiplier

_COARSEST, _USUAL_HALVINGS = 4, 2
_TOLERANCE = 0.02  # A loss is more than this share of the model's lead over guessing.


def image_waste(variations: Variations, runner: Runner) -> ImageFindings:
    """Each step may fail or come too late, and the report then does without it."""
    log, rows, cost = variations.log, variations.rows[:CROP_STUDY], None
    before = len(log.curves)
    signal = log.attempt("the place of the signal", lambda: find_signal(variations, rows, runner))
    if signal and signal.window != "whole":
        cost = log.attempt("the background's cost", lambda: _background(variations, rows, runner))
    boxes = log.attempt("the worth of the boxes", lambda: _boxes(variations, runner))
    resolution = log.attempt("the lowest resolution", lambda: _resolution(variations, runner))
    if failed := sum(sum(other.failures.values()) for other in log.curves[before:]):
        log.warnings.append(
            f"On cropped, masked or coarser images {failed:,} fits failed, and the rest stand."
        )
    verdicts = _verdicts(signal, cost, resolution, variations.whole.design.metric.sign)
    return ImageFindings(verdicts=verdicts, cost=cost, signal=signal, boxes=boxes, resolution=resolution)


def _paired(before: PilotCurve, after: PilotCurve, goal: float | None = None) -> Gain:
    if (found := measure_gain(before, after, goal)) is not None:
        return found
    if min(len(before.sizes), len(after.sizes)) < FEWEST_SIZES and not (before.warnings or after.warnings):
        raise InputError(f"That takes {FEWEST_SIZES} sizes or more.")
    raise InputError(" ".join(after.warnings or before.warnings))


def _background(variations: Variations, rows: np.ndarray, runner: Runner) -> CropGain:
    """The gain from learning a window inside each fit. Only the audit's own curve has a size for the goal."""
    whole, model = (
        variations.baseline(rows, runner, 0.15),
        variations.learner.cropping_model(type(variations.whole.task)),
    )
    design = replace(variations.sample(rows, variations.seen["to_crop"], model).design, sizes=whole.sizes)
    cropped = variations.log.measure(design, "the cropped images", runner, 0.6)
    gain = _paired(whole, cropped, variations.whole.goal if len(rows) == len(variations.rows) else None)
    return CropGain(**vars(gain), whole=Scores(whole.sizes, whole.scores))


def _boxes(variations: Variations, runner: Runner) -> Boxes | None:
    """The five cases of `treat_boxes`, for the images that have a box."""
    images, test = variations.images, variations.whole.dataset.test
    if not len(rows := variations.rows[images.has_box(variations.rows)]):
        return None
    if len(rows) < min(variations.fewest, len(variations.rows)):
        raise InputError(f"Only {len(rows):,} images have a box, and it takes {variations.fewest:,}.")
    if test is not None and not np.isin(rows, test.X).any():
        raise InputError("No test image has a box.")
    rows = variations.to_try(rows, len(BOX_CASES) - 1 + _USUAL_HALVINGS, runner)
    views: dict[str, View] = {case: replace(variations.learner.view, case=case) for case in BOX_CASES}
    original = previous = variations.baseline(rows, runner, 0.1)
    cases: dict[str, BoxGain] = {}
    for left, case in zip(range(6, 0, -1), BOX_CASES[1:], strict=False):
        curve = variations.in_view(rows, views[case], f"the case {case!r}", runner, 1 / left)
        step = _paired(previous, curve)
        cases[case] = BoxGain(
            **vars(_paired(original, curve)), step=Multiplier(step.value, step.low, step.high, step.capped)
        )
        previous = curve
    covered = areas(images.boxes[rows])
    shown = rows[np.argsort(covered)[len(rows) // 4]]  # Small enough that the cases differ.
    return Boxes(
        images=len(rows),
        background=1 - covered.mean(),
        original=Scores(original.sizes, original.scores),
        cases=cases,
        pictures=strip(images, shown, views),
    )


def _resolution(variations: Variations, runner: Runner) -> Resolution | None:
    """Halve the detail until the model loses by it. One that has learned nothing has nothing to lose."""
    view = variations.learner.view
    full = int(min(view.side, np.median(variations.images.sizes.max(axis=1))))
    if full < 2 * _COARSEST:
        return None
    rows = variations.to_try(variations.rows, _USUAL_HALVINGS, runner)
    sharp = variations.baseline(rows, runner, 0.2)
    sign, trivial = sharp.metric.sign, sharp.facts.trivial
    lead = np.ptp(sharp.mean) if trivial is None else sign * (sharp.mean[-1] - trivial)
    if lead <= 3 * sharp.sampling_error:
        return None
    tried: list[ShrinkGain] = []
    side = lowest = full
    while lowest == side and side // 2 >= _COARSEST:
        side //= 2
        try:
            curve = variations.in_view(
                rows, replace(view, detail=side), f"the images at {side} pixels", runner, 0.4
            )
            gain = _paired(sharp, curve)
        except InputError as error:
            if not tried or isinstance(error, StoppedError):
                raise
            break
        changes = gain.log_autc_difference.value, gain.score_after - gain.score_before
        loses = min(sign * change for change in changes) < -_TOLERANCE * lead
        tried.append(ShrinkGain(**vars(gain), side=side, loses=loses))
        lowest = lowest if loses else side
    views = {str(side): replace(view, detail=side) for side in (full, *(step.side for step in tried))}
    return Resolution(
        images=len(rows),
        full=full,
        lowest=lowest,
        tolerance=_TOLERANCE * lead,
        tried=tried,
        pictures=strip(variations.images, rows[0], views),
    )


def _verdicts(
    signal: Signal | None, cost: Gain | None, resolution: Resolution | None, sign: int
) -> dict[str, str]:
    """The background is unrelated if the model clearly does better without it, and necessary if worse."""
    verdicts = dict.fromkeys(["window", "background", "fine detail"], "undecided")
    if signal and signal.window != "whole":
        verdicts["window"] = "necessary"
    if cost and cost.hurts:
        verdicts["background"] = "necessary"
    elif cost and (cost.helps or cost.moves_area(sign)):
        verdicts["background"] = "unrelated"
    if resolution and resolution.lowest < resolution.full:
        verdicts["fine detail"] = "redundant"
    elif resolution and ((halved := resolution.tried[0]).hurts or halved.moves_area(-sign)):
        verdicts["fine detail"] = "necessary"
    return verdicts
