"""What to do next, as a report holds it. The package ``_decision`` makes it, and ``_report.advice`` words it."""

from dataclasses import dataclass
from enum import StrEnum, auto

from enoughdata._curves.curve import Estimate


class Action(StrEnum):
    """What to do next. Each is equal to its name in lower case."""

    LABEL = auto()
    PICK = auto()
    RELABEL = auto()
    USE_CHEAP = auto()
    LABEL_AGAIN = auto()
    TRIM = auto()
    CHANGE_MODEL = auto()
    ENOUGH = auto()
    CANNOT_TELL = auto()

    def __repr__(self) -> str:
        return repr(self.value)


class Reason(StrEnum):
    """Which rule gave the action."""

    # The scores cannot be trusted, or there is too little to go on.
    NO_SKILL = auto()
    NO_SKILL_BUT_A_CHANGE = auto()
    TOO_GOOD = auto()
    NO_FORECAST = auto()
    CURVE_TOO_SHORT = auto()
    # The goal is met, or nearly.
    MET = auto()
    PROBABLY_MET = auto()
    LABELS_UNUSED = auto()
    # Something other than labels comes first.
    CHANGE_MEETS_GOAL = auto()
    CHANGE_MAY_MEET_GOAL = auto()
    CHANGE_HELPS = auto()
    REVIEW_FIRST = auto()
    WORSENING = auto()
    # Cheap labels help, and these say where the next money goes.
    CHEAP_HELPS = auto()
    CHEAP_THEN_CHEAP = auto()
    CHEAP_THEN_TRUSTED = auto()
    # The votes disagree.
    VOTES_FIRST = auto()
    ABOVE_CEILING = auto()
    # There is no goal.
    WORTHWHILE_GAIN = auto()
    UNCLEAR_GAIN = auto()
    LITTLE_GAIN = auto()
    MONEY_SPENT = auto()
    # Labels are worth their price.
    BATCH = auto()
    TO_BE_SAFER = auto()
    LONG_SHOT = auto()
    # They are not.
    NOT_WORTH_IT = auto()
    OUT_OF_REACH = auto()
    OUT_OF_MONEY = auto()


@dataclass(frozen=True, kw_only=True)
class Option:
    """One thing that could be done, and that was measured.

    Attributes
    ----------
    action, amount
        ``label`` or ``pick`` and the examples to add; ``relabel`` and the labels to review; ``trim`` and the columns
        or terms to drop; ``use_cheap`` and the cheap labels to train on; ``label_again`` and the votes to buy; or
        ``change_model``.
    gain, score
        The change in the metric, and the score after it where that is known.
    cost
        Of the labels, if their price was given.
    what, how
        The option in words, and how to carry it out.
    chance, groups, events
        For labels: the probability of meeting the goal, and the amount in groups and in observed events.
    saved
        For picked labels: how many fewer they are than random ones with the same gain.
    model
        For ``change_model``: the name that chooses the rival.
    model_gain
        For ``relabel``: the part of the ``gain`` that is a better model. The rest is right answers that wrong labels
        had counted as mistakes.
    """

    action: Action
    amount: int | None
    gain: Estimate
    cost: float | None = None
    what: str = ""
    how: str | None = None
    score: Estimate | None = None
    chance: float | None = None
    groups: int | None = None
    events: int | None = None
    saved: Estimate | None = None
    model: str | None = None
    model_gain: Estimate | None = None


@dataclass(frozen=True, kw_only=True)
class Stakes:
    """What labels for a goal were weighed against, and what to expect of following the advice to the end.

    Attributes
    ----------
    worth, is_assumed
        What reaching the goal is worth, in labels; and whether that was assumed, for lack of a penalty.
    later_batches
        The likeliest ones after the first, if it falls short.
    expected_labels, miss_chance
        The labels that will be bought from now on, on average; and the probability of missing the goal in the end.
    """

    worth: float
    is_assumed: bool
    later_batches: list[int]
    expected_labels: float
    miss_chance: float


@dataclass(frozen=True, kw_only=True)
class Decision:
    """The recommendation.

    Attributes
    ----------
    action, sentence
        What to do, and the same in words.
    reason
        The rule that led to it. A report that was stored without one has None.
    options
        All that was measured. If ``is_about_first_option``, the sentence speaks of the first.
    chance_now
        Where the goal lies inside the interval of the score now, the probability that it is met.
    proof
        Where the goal is probably met, the random test labels that would show it, if the score is what it seems.
    stakes
        Where labels were weighed against a goal, on what terms.
    money_left
        Of ``spend``, if that was given.
    then
        Where cheap labels are advised, what to buy next: trusted labels, or with ``use_cheap`` more cheap ones.
    """

    action: Action
    sentence: str = ""
    reason: Reason | None
    options: list[Option]
    is_about_first_option: bool
    currency: str | None = None
    chance_now: float | None = None
    proof: int | None = None
    stakes: Stakes | None = None
    money_left: float | None = None
    then: Option | None = None
