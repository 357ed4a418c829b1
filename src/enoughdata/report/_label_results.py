"""What an audit finds about the labels. The fields are keys of ``report.json``."""

from dataclasses import dataclass
from typing import Any

from enoughdata.curves._statistics import Estimate

LEAST_NOISE = 0.01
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
    ``review`` is the change in the score from training without the suspects, if that was measured.
    """

    left_out: None = None
    checked: int
    share: Estimate
    overlap: bool
    suspects: list[Suspect]
    confused: list[Confusion]
    review: Estimate | None = None
    review_cost: float | None = None

    @property
    def is_noisy(self) -> bool:
        """Whether there is clearly more than a stray wrong label."""
        return self.share.low >= LEAST_NOISE


@dataclass(frozen=True, kw_only=True)
class Picking:
    """What picking from a ``pool`` of that size would do.

    ``lead`` is how far picked labels led as many random ones in the replay. ``saving`` is the share of random labels
    that picked ones spare, and is negative where more of those are needed.
    """

    pool: int
    lead: Estimate
    saving: Estimate

    @property
    def helps(self) -> bool:
        """Whether picking should save enough to be worth the trouble."""
        return self.saving.value >= _WORTHWHILE_SAVING
