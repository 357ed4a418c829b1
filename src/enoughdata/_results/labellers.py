"""What an audit finds about cheap labels, and about several people's votes. The fields are keys of ``report.json``."""

from dataclasses import dataclass

from enoughdata._curves.curve import Estimate
from enoughdata._forecast.distribution import NeededSize

LESS_WEIGHT = 0.2  # Of a cheap label, where a trusted one has 1.
MORE_CHEAP = 4  # `CheapFindings.more` is for this many times the cheap labels.


@dataclass(frozen=True, kw_only=True)
class LabellerClass:
    """Of the ``rows`` whose trusted label is this class, the share that the cheap labeller ``finds``.

    ``given`` counts all the rows that it gave this class.
    """

    name: str
    rows: int
    given: int
    finds: Estimate


@dataclass(frozen=True, kw_only=True)
class Labeller:
    """The cheap labeller's own ``score`` against the trusted labels of the examples that have both.

    Attributes
    ----------
    metric
        The audit's, unless that needs probabilities.
    lead
        How far it is ahead of the best model that was trained here, if it is ahead.
    catch_up
        Where it is ahead, the trusted labels with which the model would score as well.
    """

    checked: int
    metric: str
    score: Estimate
    classes: list[LabellerClass]
    lead: Estimate | None = None
    catch_up: NeededSize | None = None


@dataclass(frozen=True, kw_only=True)
class CheapFindings:
    """What training on the cheap labels does.

    Attributes
    ----------
    rows, used
        The examples with a cheap label alone, and how many of them a fit was given on average.
    gain
        The score with their labels as they are, less that with the trusted labels alone.
    worth
        How many more trusted labels would gain as much. It is negative for a loss.
    lighter
        The gain where a cheap label has the weight `LESS_WEIGHT`, if that is clearly better than both.
    more, more_worth
        What `MORE_CHEAP` times as many cheap labels would add to the ``gain``, and the trusted labels that would add
        as much.
    replayed
        Where no example has a cheap label alone: the gain if only one in `MORE_CHEAP` had a trusted label.
    price
        Of one cheap label.
    """

    rows: int
    used: int
    gain: Estimate
    worth: Estimate | None = None
    lighter: Estimate | None = None
    more: Estimate | None = None
    more_worth: float | None = None
    replayed: Estimate | None = None
    labeller: Labeller | None = None
    price: float | None = None

    @property
    def break_even(self) -> float | None:
        """More cheap labels are the better buy if a trusted label costs more than this many of them."""
        if not self.more_worth:
            return None
        return (MORE_CHEAP - 1) * self.rows / self.more_worth


@dataclass(frozen=True, kw_only=True)
class Annotator:
    """How far one person's ``votes`` are from the others' on the same examples.

    For classes it is the share that ``differs``, and for numbers the mean distance. No file holds the ``name``,
    unless it ``is_column``: the name of a column of votes.
    """

    votes: int
    differs: Estimate
    name: str = ""
    is_column: bool = False


@dataclass(frozen=True, kw_only=True)
class FurtherVotes:
    """The ``gain`` from so many more ``votes`` on the same examples."""

    votes: int
    gain: Estimate


@dataclass(frozen=True, kw_only=True)
class Agreement(Estimate):
    """Krippendorff's alpha, with its 90% interval.

    Attributes
    ----------
    level
        ``nominal`` for classes, and ``interval`` for numbers.
    examples, votes
        The examples that have two votes or more, and their votes.
    differs
        As in `Annotator`, for all votes.
    annotators
        If they are named, those who differ most from the rest.
    votes_each
        The mean number of votes of a labelled example, if the labels are the votes' consensus.
    ceiling
        The score, against those labels, of a model that knew what endless votes would say.
    further
        What further votes would add, for rising numbers of them.
    """

    level: str
    examples: int
    votes: int
    differs: float
    annotators: list[Annotator]
    votes_each: float | None = None
    ceiling: Estimate | None = None
    further: list[FurtherVotes] | None = None
