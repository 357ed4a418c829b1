"""The third answer in plain sentences: which columns waste data, and what they cost."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from enoughdata._errors import listing
from enoughdata.plots._style import metric_label
from enoughdata.report import _numbers as show

Summary = Mapping[str, Any]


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
        return f"{found}{link} {subject} you {_multiplier(cost)} the labels."
    return (
        f"{found}, yet the model scores worse without."
        if _hurts(cost)
        else f"{found}, at no measurable cost."
    )


def _hurts(gain: Summary) -> bool:
    return gain["high"] is not None and gain["high"] < 1


def _cost(cost: Summary, summary: Summary) -> list[str]:
    metric, forecast = summary["metric"], summary["forecast"]
    before, after = (show.score(cost[key], metric) for key in ("score_before", "score_after"))
    change = (
        f"At {cost['sizes'][-1]:,} examples, selecting columns inside each fit takes "
        f"the {metric_label(metric)} from {before} to {after}"
    )
    if cost["low"] > 1:
        said = [f"{change}: the same score from 1/{show.times(cost['value'])[:-1]} of the rows."]
        if (trimmed := cost["size_for_goal"]) and (whole := forecast["size_for_goal"]):
            said.append(f"Without them your goal takes {_needed(trimmed)}; with them, {_needed(whole)}.")
        return said
    if _hurts(cost):
        if identifiers := summary["dimensions"]["identifiers"]:
            return [
                f"{change}. The model may be reading the target off {listing(identifiers)}, "
                "which inflates every score here."
            ]
        return [f"{change}, so keep them all."]
    area = cost["log_autc_difference"]
    helps = area["low"] is not None and (
        area["low"] > 0 if summary["greater_is_better"] else area["high"] < 0
    )
    return [f"{change}: a data multiplier of {_multiplier(cost)}.{' At smaller sizes it does help.' * helps}"]


def _multiplier(gain: Summary) -> str:
    if gain["high"] is None:
        return show.times(gain["value"])
    high = show.times(gain["high"]) + " or more" * gain["capped"]
    if gain["capped"] and gain["low"] >= gain["high"] * 0.999:
        return f"at least {show.times(gain['value'])}"
    return f"{show.times(gain['value'])} ({show.times(gain['low'])} to {high})"


def _needed(needed: Summary) -> str:
    size = f"about {show.size(needed['value'])} examples"
    return (
        size
        if needed["chance"] > 0.9
        else f"{size} if it is reached (chance {show.chance(needed['chance'])})"
    )


def _thinning(thinning: Summary | None) -> str:
    if thinning is None:
        return ""
    start = f" At {thinning['sizes'][-1]:,} examples, thinning it"
    if thinning["low"] > 1:
        return f"{start} does help, though: it is worth {_multiplier(thinning)} the labels."
    if _hurts(thinning):
        return f"{start} hurts: it leaves your labels worth {_multiplier(thinning)} as much."
    return f"{start} makes no measurable difference."
