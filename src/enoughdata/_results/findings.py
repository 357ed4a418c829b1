"""What each of an audit's stages finds. The fields are keys of ``report.json``."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from enoughdata._curves.curve import Curve, Estimate
from enoughdata._forecast.distribution import NeededSize
from enoughdata._sample_size import SampleSize

LEAST_NOISE = 0.01
_CONSONANTS = "bcdfghjklmnpqrstvwxz"  # No spreadsheet takes a word of these for a number or a date.
_WORTHWHILE_SAVING = 0.15


@dataclass(frozen=True)
class Suspect:
    """A label that looks wrong, and the ``confidence`` that it is. ``row`` is a position from 0.

    ``file`` names the example if it is one. ``text`` is its beginning, and ``picture`` a JPEG file in Base64.
    ``line`` is its line in a table file, or its row in a sheet.
    """

    row: int
    given: Any
    suggested: Any
    confidence: float
    file: str | None = None
    text: str = ""
    picture: str | None = None
    line: int | None = None


@dataclass(frozen=True)
class Confusion:
    """How many examples of either class the model took for the other, and how many of those are ``suspects``."""

    first: str
    second: str
    mistakes: int
    suspects: int


@dataclass(frozen=True, kw_only=True, eq=False)
class LabelFindings:
    """The ``share`` of wrong labels among those ``checked``, and the ``suspects``, worst first.

    Where right labels ``overlap`` too much to tell them from wrong ones, only the share's high end means much.
    ``review`` is the change in the measured score once the suspects are reviewed, if that was priced, and
    ``model_gain`` is the part of it that is a better model.
    """

    left_out: None = None
    checked: int
    share: Estimate
    overlap: bool
    suspects: list[Suspect]
    confused: list[Confusion]
    review: Estimate | None = None
    model_gain: Estimate | None = None
    review_cost: float | None = None

    @property
    def is_noisy(self) -> bool:
        """Whether there is clearly more than a stray wrong label."""
        return self.share.low >= LEAST_NOISE

    def with_files(self, files: Sequence[str | None]) -> "LabelFindings":
        """With these as the suspects' files."""
        suspects = [replace(suspect, file=file) for suspect, file in zip(self.suspects, files, strict=True)]
        return replace(self, suspects=suspects)

    @property
    def token(self) -> str:
        """A word for this list of suspects. It is made from the report alone, so a page may hold it."""
        listed = [
            (suspect.row, str(suspect.given), round(suspect.confidence, 6)) for suspect in self.suspects
        ]
        digest = hashlib.sha256(ascii(listed).encode()).digest()
        return "".join(_CONSONANTS[byte % len(_CONSONANTS)] for byte in digest[:6])

    @property
    def numbers(self) -> list[str]:
        """What a review calls each suspect, such as ``kqztwb-1``."""
        token = self.token
        return [f"{token}-{rank}" for rank in range(1, len(self.suspects) + 1)]


@dataclass(frozen=True, kw_only=True)
class Picking:
    """What picking from a ``pool`` of that size would do.

    ``lead`` is how far picked labels led as many random ones in the replay. ``saving`` is the share of random labels
    that picked ones spare, and is negative where more of those are needed. Under a metric that picking does not
    help, a batch is random: there is no replay, and nothing is saved.
    """

    pool: int
    lead: Estimate | None
    saving: Estimate

    @property
    def helps(self) -> bool:
        """Whether picking should save enough to be worth the trouble."""
        return self.saving.value >= _WORTHWHILE_SAVING


@dataclass(frozen=True)
class TestSetSize:
    """The test examples for an ``amount``: the width of an interval, or a gap between two models."""

    amount: float
    examples: int
    groups: int | None
    events: int | None


@dataclass(frozen=True, kw_only=True)
class TestSets:
    """Sizes for 95% intervals of some ``widths``, and for ``gaps`` with a ``power`` at the 5% level.

    The two models are the audited one and the ``rival`` of that name, or else itself with fewer labels.
    """

    widths: list[TestSetSize]
    gaps: list[TestSetSize]
    power: float
    rival: str | None


@dataclass(frozen=True, kw_only=True)
class ClinicalCriteria:
    """The criteria of Riley and colleagues, for a regression model that has this cross-validated ``score``.

    There are no sizes if that model is no better than guessing, or nearly perfect. ``expected`` is the forecast of
    the audited model at the size for ``development``.
    """

    parameters: int
    events_per_parameter: float | None
    metric: str
    score: float
    horizon: float | None
    development: SampleSize | None
    validation: SampleSize | None
    expected: Estimate | None


@dataclass(frozen=True)
class CalibrationAt:
    """With ``n`` training examples: the calibration ``slope``, and the ``instability`` where it could be measured.

    That is the mean absolute difference between one example's risks from two fits that share no training row.
    """

    n: int
    slope: Estimate
    instability: Estimate | None


@dataclass(frozen=True, kw_only=True)
class Planning:
    """A part that does not apply, or that failed, is None or empty."""

    test_sets: TestSets | None
    clinical: ClinicalCriteria | None
    calibration: list[CalibrationAt]


@dataclass(frozen=True)
class Multiplier(Estimate):
    """How many times as many labels it takes to match a change. If ``capped``, it may be more than ``high``."""

    capped: bool


@dataclass(frozen=True, kw_only=True)
class Gain(Multiplier):
    """What a change, such as dropping columns, does to the labels needed and to the score.

    Attributes
    ----------
    curve
        The curve with the change, on the subsets of the curve without it.
    score_before, score_after
        The mean scores at the largest of those sizes.
    change, now
        The difference that it makes to the score now, and the score now with it. There is no ``now`` if the curve
        with the change ends early.
    size_for_goal
        With the change, if there is a goal.
    """

    log_autc_difference: Estimate
    curve: Curve
    score_before: float
    score_after: float
    change: Estimate
    size_for_goal: NeededSize | None = None
    now: Estimate | None = None

    @property
    def helps(self) -> bool:
        """Whether the change clearly saves labels."""
        return self.low > 1

    @property
    def hurts(self) -> bool:
        """Whether the change clearly wastes labels."""
        return self.high < 1

    def without_forecast(self) -> "Gain":
        """Without what depends on the examples in hand, or on the goal."""
        return replace(self, now=None, size_for_goal=None)

    def moves_area(self, direction: int) -> bool:
        """Whether the whole interval of the change in log AUTC lies in that direction, +1 or -1."""
        return self.log_autc_difference.exceeds(0, direction)


@dataclass(frozen=True, kw_only=True, eq=False)
class InputFindings:
    """The ``verdicts`` on the inputs by name, and the ``cost`` of the wasteful ones. Each kind adds its evidence."""

    verdicts: dict[str, str]
    cost: Gain | None = None

    def named(self, verdict: str) -> list[str]:
        """The inputs that got this verdict."""
        return [name for name, found in self.verdicts.items() if found == verdict]


@dataclass(frozen=True)
class LeftOut:
    """Why a stage does not suit the data or the model."""

    left_out: str


@dataclass(frozen=True, kw_only=True, eq=False)
class Bottleneck:
    """The effective dimension, of the ``features`` of the ``model`` itself or of an ``mlp``.

    ``gaussians`` are the spreads of the training and the validation features along their main directions.
    """

    left_out: None = None
    features: str
    rows: dict[str, int]
    dimension: int
    low: int
    high: int
    doubts: list[str]
    metric: str
    table: dict[str, list[float]]
    gaussians: np.ndarray | None


@dataclass(frozen=True)
class Slope(Estimate):
    """Of log error on log size, over the sizes from ``from_`` up, and over the larger half of them (``lately``)."""

    lately: float
    from_: float


@dataclass(frozen=True)
class NoLaw:
    """Why the law could not be fitted."""

    reason: str


@dataclass(frozen=True, kw_only=True, eq=False)
class LawFit:
    """The sample-complexity law on the curve. ``reason`` says why it does not apply, and is None if it does."""

    reason: str | None
    radius: float
    gap: float | None
    slope: Slope
    sizes: np.ndarray
    scores: np.ndarray
    size_for_goal: float | None
