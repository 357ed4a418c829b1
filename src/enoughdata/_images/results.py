"""What a report holds of images. A rectangle is its left, top, right and bottom, in shares of the image."""

from dataclasses import dataclass
from typing import Any

from enoughdata._curves.curve import Curve
from enoughdata._images.image_set import View
from enoughdata._results.findings import Gain, InputFindings, Multiplier
from enoughdata._results.results import DataFacts, Results


@dataclass(frozen=True, kw_only=True, eq=False)
class ImageFacts(DataFacts):
    """The median width and height, those at which the model saw the images, and how many have ``boxes``."""

    image_size: list[int]
    mixed_sizes: bool
    seen_size: list[int]
    encoder: str | None
    boxes: int


@dataclass(frozen=True)
class Overlap:
    """The mean IoU with the user's boxes, of the learned ``windows`` and of ``whole`` images."""

    windows: float
    whole: float


@dataclass(frozen=True)
class ExampleImage:
    """A JPEG ``picture`` in Base64, and the rows of its ``relevance`` map, with a digit from 0 to 9 a cell."""

    label: str
    picture: str
    relevance: list[str]
    window: list[float]
    box: list[float] | None


@dataclass(frozen=True, kw_only=True)
class Signal:
    """Where the label comes from. The ``window`` is ``fixed``, ``moving`` or ``whole``.

    ``background`` is the mean share outside it. ``focus`` is the rule for windows, of images in this ``view``.
    """

    window: str
    images: int
    background: float
    overlap: Overlap | None
    examples: list[ExampleImage]
    focus: dict[str, Any]
    view: View


@dataclass(frozen=True, kw_only=True)
class CropGain(Gain):
    """Against the curve of the same images left ``whole``."""

    whole: Curve


@dataclass(frozen=True, kw_only=True)
class BoxGain(Gain):
    """Of one case against the original, with its ``step`` from the case before."""

    step: Multiplier


@dataclass(frozen=True, kw_only=True)
class ShrinkGain(Gain):
    """Of images shrunk to this ``side``, and whether the model ``loses`` by it."""

    side: int
    loses: bool


@dataclass(frozen=True, kw_only=True)
class Boxes:
    """What the user's boxes are worth, in each of the cases of `treat_boxes`."""

    images: int
    background: float
    original: Curve
    cases: dict[str, BoxGain]
    pictures: dict[str, str]


@dataclass(frozen=True, kw_only=True)
class Resolution:
    """The ``lowest`` side, from ``full`` down, that loses no more than ``tolerance`` of the score."""

    images: int
    full: int
    lowest: int
    tolerance: float
    tried: list[ShrinkGain]
    pictures: dict[str, str]


@dataclass(frozen=True, kw_only=True, eq=False)
class ImageFindings(InputFindings):
    """The verdicts are on the ``window``, the ``background`` and the ``fine detail``."""

    cost: CropGain | None = None
    signal: Signal | None
    boxes: Boxes | None
    resolution: Resolution | None


ImageResults = Results[ImageFindings, ImageFacts]
