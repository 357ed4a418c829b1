"""The rounds of a campaign: what each one had, spent, advised and found."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from enoughdata._curves.curve import Estimate
from enoughdata._results.decision import Action

if TYPE_CHECKING:
    from enoughdata._results.results import AnyResults


@dataclass(frozen=True, kw_only=True)
class Round:
    """One report of a campaign, in brief.

    Attributes
    ----------
    rows, score
        The labelled examples then, and the score with them.
    expected
        What the round before had forecast for these ``rows``. None in the first round, after a mere review, and
        where the metric or the model has changed since.
    spent
        The money in all since the first round, whose own is 0. None without a price.
    action, amount, sentence
        The advice. ``amount`` is that of the option which it recommends, if there is one.
    metric, model, label_cost
        As they were then. Scores in another metric, or of another model, say nothing of today's curve.
    """

    rows: float
    score: Estimate
    expected: Estimate | None = None
    spent: float | None = None
    action: Action
    amount: int | None = None
    sentence: str = ""
    metric: str = ""
    model: str | None = None
    label_cost: float | None = None


@dataclass(frozen=True)
class Progress:
    """What has happened since the ``previous`` report: how many labels were ``bought``, and what else was paid for.

    That is reviews, further votes and cheap labels. Unless it ``is_new_round``, the same examples are
    reported on again, and that replaces the previous round.
    The data ``only_grew`` if nothing else has changed that a stage depends on: no setting, and no label.
    """

    previous: "AnyResults"
    is_new_round: bool
    bought: float = 0
    spent_besides: float = 0
    only_grew: bool = False


def in_campaign(results: "AnyResults", label_cost: float | None, progress: Progress | None) -> "AnyResults":
    """The results with their earlier rounds, the money spent so far, and the score that was expected."""
    results = replace(results, label_cost=label_cost, spent=None if label_cost is None else 0)
    if progress is None:
        return results
    previous = progress.previous
    is_comparable = previous.metric == results.metric and previous.model == results.model
    if progress.is_new_round:
        earlier = previous.rounds
        expected = previous.forecast.at(results.have) if previous.forecast and progress.bought else None
    else:
        earlier = previous.earlier
        expected = previous.expected
    results = replace(results, earlier=earlier, expected=expected if is_comparable else None)
    return replace(results, spent=_spent(results, progress))


def _spent(results: "AnyResults", progress: Progress) -> float | None:
    """A batch costs what a label did when it was advised. Batches from before any price was given cost today's."""
    previous = progress.previous
    if previous.spent is not None:
        price = previous.label_cost or results.label_cost or 0
        return previous.spent + progress.bought * price + progress.spent_besides
    if results.label_cost is None:
        return None
    at_first = results.earlier[0].rows if results.earlier else results.have
    return max(results.have - at_first, 0) * results.label_cost + progress.spent_besides
