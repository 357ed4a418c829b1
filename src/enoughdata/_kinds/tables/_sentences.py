"""In plain sentences, which columns waste data, and what they cost."""

from collections import Counter

from enoughdata._errors import listing
from enoughdata._kinds.tables._results import TableResults
from enoughdata.report import _numbers as show
from enoughdata.report._gains import goal_with_and_without, multiplier, scores_at_end
from enoughdata.report._results import Gain


def waste(results: TableResults) -> list[str]:
    """The lead, and then the details."""
    findings = results.findings
    verdicts, cost = findings.verdicts, findings.cost
    counts = Counter(verdicts.values())
    unrelated = findings.named("unrelated")
    # The selector also drops undecided columns, so the cost is theirs too.
    doubtful = sum(
        verdict == "undecided" and findings.evidence[name].recovered is None
        for name, verdict in verdicts.items()
    )
    said = [_lead(len(unrelated), doubtful, len(verdicts), cost)]
    if unrelated:
        said.append(f"Not earning their place: {listing(unrelated)}.")
    if cost:
        said += _cost(cost, results)
    if cost and doubtful and cost.helps:
        said.append(
            "For that gain, put DropUnrelated before your model: trim removes only the proven columns."
        )
    if counts["redundant"]:
        said.append(
            f"{show.count(counts['redundant'], 'column is', 'columns are')} redundant: others say much the same. "
            f"Redundancy is kept by default.{_thinning(findings.thinning)}"
        )
    if counts["undecided"]:
        said.append(f"There is too little evidence on {show.count(counts['undecided'], 'column')}.")
    return said


def _lead(unrelated: int, doubtful: int, columns: int, cost: Gain | None) -> str:
    total = show.count(columns, "column")
    if not (unrelated or doubtful):
        return "No column is unrelated to the target, so there is no measurable cost."
    found = f"{unrelated:,} of your {total} {'is' if unrelated == 1 else 'are'} unrelated to the target"
    found = found if unrelated else f"None of your {total} is proven unrelated to the target"
    if doubtful:
        found += f"{' and' if unrelated else ', but'} {doubtful:,} may be"
    if cost is None:
        return f"{found}."
    if cost.helps:
        subject = "it costs" if unrelated + doubtful == 1 else "they cost"
        link = "; together" if unrelated and doubtful else ", and"
        return f"{found}{link} {subject} you {multiplier(cost)} the labels."
    return (
        f"{found}, yet the model scores worse without." if cost.hurts else f"{found}, at no measurable cost."
    )


def _cost(cost: Gain, results: TableResults) -> list[str]:
    change = scores_at_end(cost, results, "selecting columns inside each fit")
    if cost.helps:
        return [
            f"{change}: the same score from 1/{show.times(cost.value)[:-1]} of the rows.",
            *goal_with_and_without(cost, results, "them"),
        ]
    if cost.hurts:
        if identifiers := results.findings.identifiers:
            return [
                f"{change}. The model may be reading the target off {listing(identifiers)}, "
                "which inflates every score here."
            ]
        return [f"{change}, so keep them all."]
    helps = cost.moves_area(results.sign)
    return [
        f"{change}: a data multiplier of {multiplier(cost)}.{' At smaller sizes it does help.' if helps else ''}"
    ]


def _thinning(thinning: Gain | None) -> str:
    if thinning is None:
        return ""
    start = f" At {thinning.sizes[-1]:,} examples, thinning it"
    if thinning.helps:
        return f"{start} does help, though: it is worth {multiplier(thinning)} the labels."
    if thinning.hurts:
        return f"{start} hurts: it leaves your labels worth {multiplier(thinning)} as much."
    return f"{start} makes no measurable difference."
