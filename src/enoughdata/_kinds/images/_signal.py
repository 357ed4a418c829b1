"""Where the signal is: the windows learned from all training labels, and pictures of them for the page."""

import base64
import io
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from enoughdata._kinds.images._image_set import ImageSet, View
from enoughdata._kinds.images._study import OutOfTimeError, Study
from enoughdata._kinds.images._windows import areas, overlap
from enoughdata._pixels import resized
from enoughdata._rows import take
from enoughdata._running._runner import Runner
from enoughdata.curves._fitting import on_one_thread
from enoughdata.curves._splits import group_codes

_EXAMPLES, _PICTURE_SIDE, _MAP_SIDE = 6, 256, 32


def find_signal(study: Study, rows: np.ndarray, runner: Runner) -> dict[str, Any]:
    """The report's ``signal``. No score rests on it: every fit that crops learns its own windows."""
    subject = study.sample(rows, study.seen["to_crop"]).subject
    places = study.whole.subject.X[np.isin(study.whole.subject.X, rows)]
    groups = None if subject.groups is None else group_codes(subject.groups)
    images, learner, seed = study.images, study.learner, study.whole.seed % 2**31

    def find() -> dict[str, Any]:
        if runner.out_of_time:
            raise OutOfTimeError
        with runner.counting("Finding the signal", 1) as advance, on_one_thread():
            focus = (
                learner.cropper(study.task)
                .set_params(random_state=seed)
                .fit(subject.X, subject.y, groups)
                .focus_
            )
            windows = focus.windows(learner.for_focus(subject.X))
            shown = _varied(subject.y, images.digests[places], study.task == "classification")
            maps = focus.relevance(learner.for_focus(take(subject.X, shown)))
            advance(1)
        boxes, boxed = images.boxes[places], images.has_box(places)
        return {
            "window": focus.decision,
            "images": len(places),
            "background": 1 - areas(windows).mean(),
            "overlap": {
                "windows": overlap(windows[boxed], boxes[boxed]).mean(),
                "whole": areas(boxes[boxed]).mean(),
            }
            if boxed.any()
            else None,
            "examples": [
                {
                    "label": f"{subject.y[row]:.4g}"
                    if subject.y[row].dtype.kind == "f" and subject.y.ndim == 1
                    else str(subject.y[row]),
                    "picture": _picture(images, places[row]),
                    "relevance": _coarse(relevance),
                    "window": windows[row],
                    "box": boxes[row] if boxed[row] else None,
                }
                for row, relevance in zip(shown, maps, strict=True)
            ],
            "focus": focus.to_dict(),
            "view": asdict(learner.view),
        }

    given = [subject.X, subject.y, groups, images.digests[places], images.boxes[places]]
    return runner.remembered("signal", [*given, study.task, seed], find)


def _varied(y: np.ndarray, digests: np.ndarray, classes: bool) -> np.ndarray:
    """A few rows, of as many classes as there is room for. They are chosen without a look at their windows."""
    rows = np.argsort(digests, kind="stable")
    if classes:
        turns = pd.Series(y[rows]).groupby(y[rows]).cumcount().to_numpy()
        rows = rows[np.argsort(turns, kind="stable")]
    return rows[:_EXAMPLES]


def _coarse(relevance: np.ndarray) -> list[str]:
    """A map's rows, each a string with a digit from 0 to 9 for each cell."""
    cells = resized(np.array(relevance, np.float32), *np.minimum(relevance.shape, _MAP_SIDE).tolist())
    return ["".join(map(str, row)) for row in np.round(9 * cells).astype(int)]


def _picture(images: ImageSet, place: int) -> str:
    width, height = np.maximum(images.sizes[place] * min(_PICTURE_SIDE / images.sizes[place].max(), 1), 1)
    return _packed(images.seen(np.array([place]), View(round(height), round(width), grey=False))[0])


def strip(images: ImageSet, place: int, views: Mapping[str, View]) -> dict[str, str]:
    """One image in several views."""
    return {name: _packed(images.seen(np.array([place]), view)[0]) for name, view in views.items()}


def _packed(pixels: np.ndarray) -> str:
    """A small JPEG file in Base64."""
    buffer, picture = io.BytesIO(), Image.fromarray(pixels)
    picture.thumbnail((_PICTURE_SIDE, _PICTURE_SIDE))
    picture.save(buffer, "JPEG", quality=95 if max(picture.size) <= 64 else 80)
    return base64.b64encode(buffer.getvalue()).decode()
