"""What a report holds of words and phrases."""

from dataclasses import dataclass

from enoughdata._forecast._results import Scores
from enoughdata._kinds.texts.words._cutting import Filler
from enoughdata.report._results import DataFacts, InputFindings, Results


@dataclass(frozen=True, kw_only=True, eq=False)
class TextFacts(DataFacts):
    """With the name of the column that held the texts."""

    text_column: str


@dataclass(frozen=True)
class TermEvidence:
    """How many ``texts`` have a term, its ``shift`` of the target with an upper ``bound``, and where it ``leans``."""

    texts: int
    shift: float
    bound: float
    leans: str | None


@dataclass(frozen=True)
class FillerShares:
    """Of all words: the unrelated ones, those in unrelated phrases, and those in passages that a text repeats."""

    words: float
    boilerplate: float
    repeats: float


@dataclass(frozen=True)
class MarkedText:
    """A text in ``pieces``, of which every second is filler."""

    label: str
    pieces: list[str]


@dataclass(frozen=True, kw_only=True, eq=False)
class TermFindings(InputFindings):
    """Verdicts on the terms of these many ``rows``, which a budget may have ``cut_short``.

    ``phrases`` gives each phrase as it was written, and ``rare`` counts the words that were too rare to test.
    ``stand_in`` is the curve of TF-IDF, where the cost was measured for that and not for an encoder.
    """

    evidence: dict[str, TermEvidence]
    phrases: dict[str, str]
    leaks: list[str]
    shares: FillerShares
    rare: int
    rows: int
    examples: list[MarkedText]
    cut_short: bool
    stand_in: Scores | None = None

    def filler(self) -> Filler:
        """The terms that are proven unrelated."""
        return Filler(self.named("unrelated"), list(self.phrases))


TextResults = Results[TermFindings, TextFacts]
