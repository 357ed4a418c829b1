"""How a report on images is shown."""

import base64
import io
from functools import partial
from typing import Any

import numpy as np
from matplotlib import colormaps
from PIL import Image

from enoughdata._forecast._results import Scores
from enoughdata._kinds.images._results import ExampleImage, ImageResults
from enoughdata._kinds.images._sentences import options, waste
from enoughdata.report._figures import draw_cost
from enoughdata.report._gains import multiplier
from enoughdata.report._results import Gain
from enoughdata.report._view import Drawing, View

_CASES = {
    "original": "Original",
    "masked": "Masked",
    "centred": "Centred",
    "half": "One scale",
    "cropped": "Cropped",
}
_SHOWN_SIDE, _TINT = 256, 0.6


def _inputs(results: ImageResults) -> str:
    width, height = results.data.image_size
    return f"{'typically ' if results.data.mixed_sizes else ''}{width:,} × {height:,} pixels"


def _drawings(results: ImageResults) -> dict[str, Drawing]:
    cost, boxes = results.findings.cost, results.findings.boxes
    curves: dict[str, dict[str, Scores | Gain]] = {}
    if cost:
        curves["cost"] = {"Whole images": cost.whole, "Cropped inside each fit": cost}
    if boxes:
        cases: dict[str, Scores | Gain] = {"original": boxes.original, **boxes.cases}
        curves["boxes"] = {_CASES[case]: curve for case, curve in cases.items()}
    return {name: partial(draw_cost, paired, results.metric) for name, paired in curves.items()}


def _values(results: ImageResults) -> dict[str, Any]:
    return {"case_names": _CASES, "multiplier": multiplier, "tinted": _tinted, "outline": _outline}


def _tinted(example: ExampleImage) -> str:
    """The picture in grey under its relevance map, as a JPEG file in Base64."""
    picture = Image.open(io.BytesIO(base64.b64decode(example.picture)), formats=["JPEG"]).convert("L")
    size = picture.width * _SHOWN_SIDE // max(picture.size), picture.height * _SHOWN_SIDE // max(picture.size)
    cells = np.array([[int(digit) / 9 for digit in row] for row in example.relevance], np.float32)
    relevance = np.asarray(Image.fromarray(cells).resize(size, Image.Resampling.BILINEAR))
    heat = Image.fromarray(colormaps["inferno"](0.95 * relevance, bytes=True)[..., :3])
    buffer = io.BytesIO()
    Image.blend(picture.resize(size).convert("RGB"), heat, _TINT).save(buffer, "JPEG", quality=80)
    return base64.b64encode(buffer.getvalue()).decode()


def _outline(window: list[float]) -> str:
    """Where a rectangle of shares lies in its picture, as CSS."""
    left, top, right, bottom = window
    return f"inset: {top:.1%} {1 - right:.1%} {1 - bottom:.1%} {left:.1%}"


VIEW = View(
    package=__package__,
    noun="image",
    inputs=_inputs,
    waste=waste,
    options=options,
    drawings=_drawings,
    values=_values,
)
