"""What wastes the labels of images: the background, the true boxes' surroundings, and the fine detail."""

import base64
import io
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain
from typing import Any, Self, TypeVar

import numpy as np
import pandas as pd
from PIL import Image

from enoughdata._arrays import take
from enoughdata._curves.curve import Curve
from enoughdata._curves.splits import group_codes
from enoughdata._curves.targets import is_time_to_event
from enoughdata._data.dataset import Examples
from enoughdata._errors import InputError
from enoughdata._files import plain
from enoughdata._forecast.distribution import FEWEST_SIZES
from enoughdata._images.image_set import ImageSet, View
from enoughdata._images.models import CROP_STUDY, Learner, areas, overlap
from enoughdata._images.results import (
    Boxes,
    BoxGain,
    CropGain,
    ExampleImage,
    ImageFindings,
    Overlap,
    Resolution,
    ShrinkGain,
    Signal,
)
from enoughdata._io.images.pixels import resized
from enoughdata._kinds.experiment import Experiment, OutOfTimeError, StageLog, design_of
from enoughdata._kinds.gain import measure_gain
from enoughdata._notes import Note
from enoughdata._results.findings import Gain, Multiplier
from enoughdata._results.json import typed
from enoughdata._running.executor import StoppedError, on_one_thread
from enoughdata._running.runner import Arrays, Runner
from enoughdata.dimensions._pixels import BOX_CASES

Found = TypeVar("Found")

_TRAINED_A_TESTED = 4  # In a sample of images with a test set.
_LOOKING_SHARE = 0.6  # Of a view's time; its fits get the rest.
_EXAMPLES = 6  # Images on the page.
_PICTURE_SIDE = 256
_MAP_SIDE = 32
_COARSEST = 4  # Pixels a side.
_USUAL_HALVINGS = 2  # Of the resolution, for predicting the time.
_PROMISING = 1.5  # A treatment that seems worth this many times the labels earns a look at more images.
_TOLERANCE = 0.02  # A loss is more than this share of the model's lead over guessing.


def fair_order(whole: Experiment) -> np.ndarray:
    """The positions of the audited images, with the classes in proportion.

    It follows the images' digests and no seed, so another seed or a few more images leave a sample much the
    same, and its stored features useful. Every fifth image is of the test set, while there are some.
    """

    def ordered(part: Examples) -> np.ndarray:
        by_digest = np.argsort(whole.dataset.media.digests[part.X], kind="stable")
        return part.X[by_digest[np.argsort(turns(whole, part.y[by_digest], as_shares=True), kind="stable")]]

    train, *tests = map(ordered, whole.dataset.parts)
    places = [np.arange(len(train)), *(_TRAINED_A_TESTED * np.arange(len(test)) for test in tests)]
    return np.concatenate([train, *tests])[np.argsort(np.concatenate(places), kind="stable")]


def turns(experiment: Experiment, y: np.ndarray, as_shares: bool = False) -> np.ndarray:
    """For each row, how many earlier rows have its class; ``as_shares``, out of all that have it."""
    strata = experiment.task.strata(y)
    grouped = pd.Series(np.zeros(len(y))).groupby(np.zeros(len(y)) if strata is None else strata)
    return (grouped.cumcount() / (grouped.transform("size") if as_shares else 1)).to_numpy()


def on_sample(whole: Experiment, rows: np.ndarray, inputs: Any, model: Any) -> Experiment:
    """The experiment on the images at the positions ``rows``, of which the model gets the first ``inputs``.

    Equal rows get equal subsets and test rows, so that their curves pair. Chosen sizes are kept if they fit.
    """
    positions = pd.Index(rows)

    def sampled(part: Examples) -> Examples:
        found = positions.get_indexer(part.X)
        return replace(part.where(found >= 0), X=take(inputs, found[found >= 0]))

    dataset = whole.dataset.with_parts([sampled(part) for part in whole.dataset.parts])
    chosen = whole.options.sizes is not None
    design = design_of(dataset, replace(whole.options, sizes=1 if chosen else None), type(whole.task), model)
    if chosen:
        largest = min(draw.largest(per_class=False) for draw in chain(design.draws, *design.rotations))
        design = replace(design, sizes=np.unique(np.minimum(whole.design.sizes, largest)))
    return replace(whole, dataset=dataset, design=design)


@dataclass(frozen=True, eq=False)
class Variations:
    """Curves of samples of the images, and of other views of them, that pair with each other.

    ``rows`` are the positions of the curve's images, in a fair order, and ``seen`` is the learner's look at them.
    A sample needs ``fewest`` images.
    """

    whole: Experiment
    learner: Learner
    rows: np.ndarray
    seen: Arrays
    fewest: int
    log: StageLog = field(default_factory=StageLog)
    _baselines: dict[bytes, Curve] = field(default_factory=dict)

    @property
    def images(self) -> ImageSet:
        """All the images."""
        return self.whole.dataset.media

    def beside(self, curve: Curve, log: StageLog) -> Self:
        """With the audit's own curve as the baseline of all its images."""
        return replace(self, log=log, _baselines={self.rows.tobytes(): curve})

    def sample(self, rows: np.ndarray, inputs: Any, model: Any = None) -> Experiment:
        """The experiment on some images; by default with the audit's model."""
        return on_sample(self.whole, rows, inputs, self.whole.model if model is None else model)

    def baseline(self, rows: np.ndarray, runner: Runner, share: float) -> Curve:
        """The curve of some images as the audit's model saw them."""
        key = rows.tobytes()
        if key not in self._baselines:
            order = np.argsort(self.rows)
            inputs = take(self.seen["inputs"], order[np.searchsorted(self.rows, rows, sorter=order)])
            self._baselines[key] = self.log.measure(
                self.sample(rows, inputs).design, "the sample", runner, share
            )
        return self._baselines[key]

    def in_view(self, rows: np.ndarray, view: View, what: str, runner: Runner, share: float) -> Curve:
        """The curve of some images in another view."""
        if runner.out_of_time:
            raise OutOfTimeError
        seen = self.learner.look(self.images, rows, view, runner.within(0.9), f"Preparing {what}")
        if len(seen.get("inputs", ())) < len(rows):
            raise OutOfTimeError
        return self.log.measure(self.sample(rows, seen["inputs"]).design, what, runner, share)

    def to_try(self, rows: np.ndarray, views: int, runner: Runner) -> np.ndarray:
        """As many of the first ``rows`` as there is time to try in this many views."""
        count = min(len(rows), max(self.learner.most_tried, 2 * self.fewest))
        affordable = runner.within(_LOOKING_SHARE).how_many_fit(count, views * self.seen["seconds"].mean())
        if affordable < min(count, self.fewest):
            raise OutOfTimeError
        return rows[:affordable]

    def until_plain(
        self,
        rows: np.ndarray,
        measure: Callable[[np.ndarray], Found],
        is_plain: Callable[[Found], bool],
        few: int = 0,
    ) -> Found:
        """What ``measure`` finds on the first few ``rows``, if that is plain; and else on them all."""
        few = max(few, self.learner.first_tried, self.fewest)
        if 2 * few <= len(rows) and not self.whole.options.is_thorough:
            with suppress(InputError):  # So few may be too few for it. Any other fault will come again.
                found = measure(rows[:few])
                if is_plain(found):
                    return found
        return measure(rows)


def find_signal(variations: Variations, rows: np.ndarray, runner: Runner) -> Signal:
    """Learn where in the images the label comes from. No score rests on this: each fit that crops learns its own."""
    whole = variations.whole
    images = variations.images
    learner = variations.learner
    train = variations.sample(rows, variations.seen["to_crop"]).dataset.train
    positions = whole.dataset.train.X[np.isin(whole.dataset.train.X, rows)]
    groups = None if train.groups is None else group_codes(train.groups)
    seed = whole.options.seed % 2**31
    digests = images.digests[positions]
    boxes = images.boxes[positions]
    boxed = images.has_box(positions)

    def find() -> Signal:
        if runner.out_of_time:
            raise OutOfTimeError
        # The examples are of as many classes as there is room for, and chosen without a look at their windows.
        shown = np.argsort(digests, kind="stable")
        shown = shown[np.argsort(turns(whole, train.y[shown]), kind="stable")][:_EXAMPLES]
        with runner.counting("Finding the signal", 1) as advance, on_one_thread():
            cropper = learner.cropper(type(whole.task)).set_params(random_state=seed)
            focus = cropper.fit(train.X, train.y, groups).focus_
            windows = focus.windows(learner.for_focus(train.X))
            maps = focus.relevance(learner.for_focus(take(train.X, shown)))
            advance(1)
        with_boxes = None
        if boxed.any():
            with_boxes = Overlap(overlap(windows[boxed], boxes[boxed]).mean(), areas(boxes[boxed]).mean())
        return Signal(
            window=focus.decision,
            images=len(positions),
            background=1 - areas(windows).mean(),
            overlap=with_boxes,
            examples=[
                ExampleImage(
                    label=_caption(train.y, row, whole.task.class_names),
                    picture=_picture(images, positions[row]),
                    relevance=_coarse(relevance),
                    window=windows[row].tolist(),
                    box=boxes[row].tolist() if boxed[row] else None,
                )
                for row, relevance in zip(shown, maps, strict=True)
            ],
            focus=focus.to_dict(),
            view=learner.view,
        )

    depends_on = [train.X, train.y, groups, digests, boxes, whole.task.name, whole.task.class_names, seed]
    return typed(runner.remembered("signal", depends_on, lambda: plain(find())), Signal)


def _caption(y: np.ndarray, row: int, names: list[str]) -> str:
    if y.ndim > 1 and names:
        return ", ".join(name for name, has in zip(names, y[row], strict=True) if has) or "no label"
    if is_time_to_event(y):
        return f"{'Event' if y['event'][row] else 'No event'} by {y['time'][row]:.4g}"
    return f"{y[row]:.4g}" if y.dtype.kind == "f" and y.ndim == 1 else str(y[row])


def _coarse(relevance: np.ndarray) -> list[str]:
    """A map's rows, each a string with a digit from 0 to 9 for each cell."""
    cells = resized(np.array(relevance, np.float32), *np.minimum(relevance.shape, _MAP_SIDE).tolist())
    return ["".join(map(str, row)) for row in np.round(9 * cells).astype(int)]


def _picture(images: ImageSet, place: int) -> str:
    width, height = np.maximum(images.sizes[place] * min(_PICTURE_SIDE / images.sizes[place].max(), 1), 1)
    return as_thumbnail(images.seen(np.array([place]), View(round(height), round(width), grey=False))[0])


def strip(images: ImageSet, place: int, views: Mapping[str, View]) -> dict[str, str]:
    """One image in several views."""
    return {name: as_thumbnail(images.seen(np.array([place]), view)[0]) for name, view in views.items()}


def as_thumbnail(pixels: np.ndarray) -> str:
    """A small JPEG file in Base64."""
    buffer = io.BytesIO()
    picture = Image.fromarray(pixels)
    picture.thumbnail((_PICTURE_SIDE, _PICTURE_SIDE))
    picture.save(buffer, "JPEG", quality=95 if max(picture.size) <= 64 else 80)
    return base64.b64encode(buffer.getvalue()).decode()


def image_waste(variations: Variations, runner: Runner) -> ImageFindings:
    """Judge the background, the boxes and the detail. The report does without any step that fails or is too late."""
    log = variations.log
    rows = variations.rows[:CROP_STUDY]
    cost = None
    before = len(log.curves)
    signal = log.attempt("the place of the signal", lambda: find_signal(variations, rows, runner))
    if signal and signal.window != "whole":
        cost = log.attempt("the background's cost", lambda: _background(variations, rows, runner))
    boxes = log.attempt("the worth of the boxes", lambda: _boxes(variations, runner))
    resolution = log.attempt("the lowest resolution", lambda: _resolution(variations, runner))
    if failed := sum(sum(other.failures.values()) for other in log.curves[before:]):
        said = f"On cropped, masked or coarser images {failed:,} fits failed, and the rest stand."
        log.notes.append(Note.warning("fits_failed", said))
    verdicts = _verdicts(signal, cost, resolution, variations.whole.design.metric.sign)
    return ImageFindings(verdicts=verdicts, cost=cost, signal=signal, boxes=boxes, resolution=resolution)


def _paired(before: Curve, after: Curve, goal: float | None = None) -> Gain:
    found = measure_gain(before, after, goal)
    if found is not None:
        return found
    if min(len(before.sizes), len(after.sizes)) < FEWEST_SIZES and not (before.warnings or after.warnings):
        raise InputError(f"That takes {FEWEST_SIZES} sizes or more.")
    raise InputError(" ".join(after.warnings or before.warnings))


def _background(variations: Variations, rows: np.ndarray, runner: Runner) -> CropGain:
    """The gain from learning a window inside each fit. If a sample shows no sign of one, that is the answer."""
    sign = variations.whole.design.metric.sign

    def shows_none(gain: CropGain) -> bool:
        return (
            not (gain.helps or gain.moves_area(sign) or gain.change.exceeds(0, sign))
            and gain.value < _PROMISING
        )

    measure = partial(_background_of, variations, runner)
    return variations.until_plain(rows, measure, shows_none, variations.learner.most_tried)


def _background_of(variations: Variations, runner: Runner, rows: np.ndarray) -> CropGain:
    """Only the audit's own curve has a size for the goal."""
    whole = variations.baseline(rows, runner, 0.15)
    model = variations.learner.cropping_model(type(variations.whole.task))
    design = replace(variations.sample(rows, variations.seen["to_crop"], model).design, sizes=whole.sizes)
    cropped = variations.log.measure(design, "the cropped images", runner, 0.6)
    gain = _paired(whole, cropped, variations.whole.goal if len(rows) == len(variations.rows) else None)
    return CropGain(**vars(gain), whole=Curve(whole.sizes, whole.scores, whole.metric))


def _boxes(variations: Variations, runner: Runner) -> Boxes | None:
    """The five cases of `treat_boxes`, for the images that have a box."""
    images = variations.images
    test = variations.whole.dataset.test
    rows = variations.rows[images.has_box(variations.rows)]
    if not len(rows):
        return None
    if len(rows) < min(variations.fewest, len(variations.rows)):
        raise InputError(f"Only {len(rows):,} images have a box, and it takes {variations.fewest:,}.")
    if test is not None and not np.isin(rows, test.X).any():
        raise InputError("No test image has a box.")
    rows = variations.to_try(rows, len(BOX_CASES) - 1 + _USUAL_HALVINGS, runner)
    return variations.until_plain(rows, partial(_boxes_of, variations, runner), _are_boxes_plain)


def _are_boxes_plain(boxes: Boxes) -> bool:
    """Whether cropping to them clearly saves labels, or does not even seem to save many."""
    cropped = boxes.cases["cropped"]
    return cropped.helps or cropped.value < _PROMISING


def _boxes_of(variations: Variations, runner: Runner, rows: np.ndarray) -> Boxes:
    images = variations.images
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
        original=Curve(original.sizes, original.scores, original.metric),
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
    sign = sharp.metric.sign
    trivial = sharp.responses.facts.trivial
    lead = np.ptp(sharp.mean) if trivial is None else sign * (sharp.mean[-1] - trivial)
    if lead <= 3 * sharp.responses.sampling_error:
        return None
    tolerance = _TOLERANCE * lead
    seen: dict[int, int] = {}  # By side, how many images it was judged on.

    def shrunk(side: int, rows: np.ndarray) -> ShrinkGain:
        seen[side] = len(rows)
        curve = variations.in_view(
            rows, replace(view, detail=side), f"the images at {side} pixels", runner, 0.4
        )
        gain = _paired(variations.baseline(rows, runner, 0.2), curve)
        changes = gain.log_autc_difference.value, gain.score_after - gain.score_before
        return ShrinkGain(**vars(gain), side=side, loses=min(sign * one for one in changes) < -tolerance)

    def is_plain(step: ShrinkGain) -> bool:
        return step.log_autc_difference.exceeds(-sign * tolerance, -sign if step.loses else sign)

    tried: list[ShrinkGain] = []
    side = lowest = full
    while lowest == side and side // 2 >= _COARSEST:
        side //= 2
        try:
            tried.append(variations.until_plain(rows, partial(shrunk, side), is_plain))
        except InputError as error:
            if not tried or isinstance(error, StoppedError):
                raise
            break
        if not tried[-1].loses:
            lowest = side
    views = {str(side): replace(view, detail=side) for side in (full, *(step.side for step in tried))}
    return Resolution(
        images=seen.get(lowest, seen[tried[0].side]),
        full=full,
        lowest=lowest,
        tolerance=tolerance,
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
    elif resolution and (resolution.tried[0].hurts or resolution.tried[0].moves_area(-sign)):
        verdicts["fine detail"] = "necessary"
    return verdicts
