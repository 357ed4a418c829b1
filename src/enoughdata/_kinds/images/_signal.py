"""Where the signal is: the windows learned from all training labels, and pictures of them for the page."""

import base64
import io
from collections.abc import Mapping

import numpy as np
from PIL import Image

from enoughdata._files import plain
from enoughdata._kinds._log import OutOfTimeError
from enoughdata._kinds.images._image_set import ImageSet, View
from enoughdata._kinds.images._results import ExampleImage, Overlap, Signal
from enoughdata._kinds.images._sample import turns
from enoughdata._kinds.images._variations import Variations
from enoughdata._kinds.images._windows import areas, overlap
from enoughdata._pixels import resized
from enoughdata._rows import take
from enoughdata._running._runner import Runner
from enoughdata.curves._fitting import on_one_thread
from enoughdata.curves._splits import group_codes
from enoughdata.curves._time_to_event import is_time_to_event
from enoughdata.report._json import typed

_EXAMPLES, _PICTURE_SIDE, _MAP_SIDE = 6, 256, 32


def find_signal(variations: Variations, rows: np.ndarray, runner: Runner) -> Signal:
    """No score rests on these windows: every fit that crops learns its own."""
    whole, images, learner = variations.whole, variations.images, variations.learner
    train = variations.sample(rows, variations.seen["to_crop"]).dataset.train
    positions = whole.dataset.train.X[np.isin(whole.dataset.train.X, rows)]
    groups, seed = None if train.groups is None else group_codes(train.groups), whole.options.seed % 2**31
    digests, boxes, boxed = images.digests[positions], images.boxes[positions], images.has_box(positions)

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
        return Signal(
            window=focus.decision,
            images=len(positions),
            background=1 - areas(windows).mean(),
            overlap=Overlap(overlap(windows[boxed], boxes[boxed]).mean(), areas(boxes[boxed]).mean())
            if boxed.any()
            else None,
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
    buffer, picture = io.BytesIO(), Image.fromarray(pixels)
    picture.thumbnail((_PICTURE_SIDE, _PICTURE_SIDE))
    picture.save(buffer, "JPEG", quality=95 if max(picture.size) <= 64 else 80)
    return base64.b64encode(buffer.getvalue()).decode()
