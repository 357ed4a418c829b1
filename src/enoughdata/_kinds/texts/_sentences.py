"""The third answer for texts in plain sentences: which words waste data, and what they cost."""

from collections import Counter

from enoughdata._errors import listing
from enoughdata.report import _numbers as show
from enoughdata.report._gains import goal_with_and_without, helps_when_small, hurts, multiplier, scores_at_end
from enoughdata.report._kinds import Summary

_LONGEST_QUOTE = 60
_MANY_REPEATS = 0.02


def waste(summary: Summary) -> list[str]:
    """The lead, and then the details."""
    dimensions = summary["dimensions"]
    verdicts, phrases, cost = dimensions["verdicts"], dimensions["phrases"], dimensions["cost"]
    said = [_lead(dimensions)]
    if boilerplate := _quoted(dimensions, "unrelated"):
        said.append(f"Boilerplate: {listing(boilerplate, most=3)}.")
    if words := [term for term in verdicts if verdicts[term] == "unrelated" and term not in phrases]:
        said.append(f"Words that say nothing about the target: {listing(words, most=8)}.")
    if (repeats := dimensions["shares"]["repeats"]) >= _MANY_REPEATS:
        said.append(
            f"Passages that a text has said before, such as quoted replies, are {percent(repeats)} of the words."
        )
    if cost:
        said += _cost(cost, summary)
    if telling := _quoted(dimensions, "necessary"):
        said.append(f"Shared phrases that are related to the target, and stay: {listing(telling, most=3)}.")
    if undecided := Counter(verdicts.values())["undecided"] + dimensions["rare"]:
        said.append(
            f"There is too little evidence on {show.count(undecided, 'word')}, most often for being rare."
        )
    return said


def unrelated_counts(dimensions: Summary) -> str:
    """``2 boilerplate phrases and 40 unrelated words``, or nothing if there are none."""
    terms = [term for term, verdict in dimensions["verdicts"].items() if verdict == "unrelated"]
    phrases = sum(term in dimensions["phrases"] for term in terms)
    counts = {"boilerplate phrase": phrases, "unrelated word": len(terms) - phrases}
    return " and ".join(show.count(count, noun) for noun, count in counts.items() if count)


def percent(share: float) -> str:
    """A share, which is never rounded to none."""
    return "under 1%" if share < 0.01 else f"{share:.0%}"


def _quoted(dimensions: Summary, verdict: str) -> list[str]:
    return [
        written if len(written) <= _LONGEST_QUOTE else f"{written[: _LONGEST_QUOTE - 1]}…"
        for term, found in dimensions["verdicts"].items()
        if found == verdict and (written := dimensions["phrases"].get(term))
    ]


def _lead(dimensions: Summary) -> str:
    shares, cost = dimensions["shares"], dimensions["cost"]
    if counts := unrelated_counts(dimensions):
        found = f"Filler is {percent(shares['words'] + shares['boilerplate'])} of your text ({counts})"
    else:
        found = "No word or phrase is proven unrelated to the target"
    if cost is None:
        return f"{found}."
    if cost["low"] > 1:
        link = ", and it costs" if counts else ", but likely filler costs"
        return f"{found}{link} {'TF-IDF' if dimensions['stand_in'] else 'you'} {multiplier(cost)} the labels."
    if not counts:
        return f"{found}." if hurts(cost) else f"{found}, and no cost is measurable."
    model = "TF-IDF" if dimensions["stand_in"] else "the model"
    if hurts(cost):
        return f"{found}, yet {model} scores worse without."
    return f"{found}, at no measurable cost to {model} with {cost['sizes'][-1]:,} examples."


def _cost(cost: Summary, summary: Summary) -> list[str]:
    change = scores_at_end(cost, summary, "dropping filler inside each fit")
    if cost["low"] > 1:
        said = [
            f"{change}: the same score from 1/{show.times(cost['value'])[:-1]} of the texts.",
            *goal_with_and_without(cost, summary, "it"),
            "For that gain, put DropFiller before your model: trim removes only the proven words and phrases.",
        ]
    elif hurts(cost):
        said = [f"{change}, so keep the texts whole."]
    else:
        said = [f"{change}: a data multiplier of {multiplier(cost)}."]
        if helps_when_small(cost, summary):
            area = abs(cost["log_autc_difference"]["value"])
            by = f"{100 * area:.1f} points" if show.is_share(summary["metric"]) else show.rounded(area)
            said.append(f"With fewer examples it does help, and improves the log AUTC by {by}.")
    if summary["dimensions"]["stand_in"]:
        said.append(
            "That is for TF-IDF: with the encoder, each fit would have to embed every text anew. An encoder reads "
            "whole sentences and may miss their small words, so audit the trimmed texts before you use them."
        )
    return said
