"""The third answer in plain sentences: which columns waste data, and what they cost."""

from collections import Counter

from enoughdata._errors import listing
from enoughdata.report import _numbers as show
from enoughdata.report._gains import goal_with_and_without, helps_when_small, hurts, multiplier, scores_at_end
from enoughdata.report._kinds import Summary


def waste(summary: Summary) -> list[str]:
    """The lead, and then the details."""
    dimensions = summary["dimensions"]
    verdicts, cost = dimensions["verdicts"], dimensions["cost"]
    counts = Counter(verdicts.values())
    unrelated = [name for name, verdict in verdicts.items() if verdict == "unrelated"]
    # The selector also drops undecided columns, so the cost is theirs too.
    doubtful = sum(
        verdict == "undecided" and dimensions["evidence"][name]["recovered"] is None
        for name, verdict in verdicts.items()
    )
    said = [_lead(len(unrelated), doubtful, len(verdicts), cost)]
    if unrelated:
        said.append(f"Not earning their place: {listing(unrelated)}.")
    if cost:
        said += _cost(cost, summary)
    if cost and doubtful and cost["low"] > 1:
        said.append(
            "For that gain, put DropUnrelated before your model: trim removes only the proven columns."
        )
    if counts["redundant"]:
        said.append(
            f"{show.count(counts['redundant'], 'column is', 'columns are')} redundant: others say much the same. "
            f"Redundancy is kept by default.{_thinning(dimensions['thinning'])}"
        )
    if counts["undecided"]:
        said.append(f"There is too little evidence on {show.count(counts['undecided'], 'column')}.")
    return said


def _lead(unrelated: int, doubtful: int, columns: int, cost: Summary | None) -> str:
    total = show.count(columns, "column")
    if not (unrelated or doubtful):
        return "No column is unrelated to the target, so there is no measurable cost."
    found = f"{unrelated:,} of your {total} {'is' if unrelated == 1 else 'are'} unrelated to the target"
    found = found if unrelated else f"None of your {total} is proven unrelated to the target"
    if doubtful:
        found += f"{' and' if unrelated else ', but'} {doubtful:,} may be"
    if cost is None:
        return f"{found}."
    if cost["low"] > 1:
        subject = "it costs" if unrelated + doubtful == 1 else "they cost"
        link = "; together" if unrelated and doubtful else ", and"
        return f"{found}{link} {subject} you {multiplier(cost)} the labels."
    return (
        f"{found}, yet the model scores worse without." if hurts(cost) else f"{found}, at no measurable cost."
    )


def _cost(cost: Summary, summary: Summary) -> list[str]:
    change = scores_at_end(cost, summary, "selecting columns inside each fit")
    if cost["low"] > 1:
        return [
            f"{change}: the same score from 1/{show.times(cost['value'])[:-1]} of the rows.",
            *goal_with_and_without(cost, summary, "them"),
        ]
    if hurts(cost):
        if identifiers := summary["dimensions"]["identifiers"]:
            return [
                f"{change}. The model may be reading the target off {listing(identifiers)}, "
                "which inflates every score here."
            ]
        return [f"{change}, so keep them all."]
    helps = helps_when_small(cost, summary)
    return [f"{change}: a data multiplier of {multiplier(cost)}.{' At smaller sizes it does help.' * helps}"]


def _thinning(thinning: Summary | None) -> str:
    if thinning is None:
        return ""
    start = f" At {thinning['sizes'][-1]:,} examples, thinning it"
    if thinning["low"] > 1:
        return f"{start} does help, though: it is worth {multiplier(thinning)} the labels."
    if hurts(thinning):
        return f"{start} hurts: it leaves your labels worth {multiplier(thinning)} as much."
    return f"{start} makes no measurable difference."
