"""In plain sentences, which words waste data, and what they cost."""

from enoughdata._errors import listing
from enoughdata._kinds.texts._results import TermFindings, TextResults
from enoughdata.report import _numbers as show
from enoughdata.report._gains import goal_with_and_without, multiplier, scores_at_end
from enoughdata.report._results import Gain

_LONGEST_QUOTE = 60
_MANY_REPEATS = 0.02


def waste(results: TextResults) -> list[str]:
    """The lead, and then the details."""
    findings = results.findings
    verdicts, phrases, cost = findings.verdicts, findings.phrases, findings.cost
    said = [_lead(findings)]
    if boilerplate := _quoted(findings, "unrelated"):
        said.append(f"Boilerplate: {listing(boilerplate, most=3)}.")
    if words := [term for term in verdicts if verdicts[term] == "unrelated" and term not in phrases]:
        said.append(f"Words that say nothing about the target: {listing(words, most=8)}.")
    if (repeats := findings.shares.repeats) >= _MANY_REPEATS:
        said.append(
            f"Passages that a text has said before, such as quoted replies, are {percent(repeats)} of the words."
        )
    if cost:
        said += _cost(cost, results)
    if telling := _quoted(findings, "necessary"):
        said.append(f"Shared phrases that are related to the target, and stay: {listing(telling, most=3)}.")
    if undecided := len(findings.named("undecided")) + findings.rare:
        said.append(
            f"There is too little evidence on {show.count(undecided, 'word')}, most often for being rare."
        )
    return said


def unrelated_counts(findings: TermFindings) -> str:
    """``2 boilerplate phrases and 40 unrelated words``, or nothing if there are none."""
    terms = findings.named("unrelated")
    phrases = sum(term in findings.phrases for term in terms)
    counts = {"boilerplate phrase": phrases, "unrelated word": len(terms) - phrases}
    return " and ".join(show.count(count, noun) for noun, count in counts.items() if count)


def percent(share: float) -> str:
    """A share, which is never rounded to none."""
    return "under 1%" if share < 0.01 else f"{share:.0%}"


def _quoted(findings: TermFindings, verdict: str) -> list[str]:
    return [
        written if len(written) <= _LONGEST_QUOTE else f"{written[: _LONGEST_QUOTE - 1]}…"
        for term, found in findings.verdicts.items()
        if found == verdict and (written := findings.phrases.get(term))
    ]


def _lead(findings: TermFindings) -> str:
    shares, cost = findings.shares, findings.cost
    if counts := unrelated_counts(findings):
        found = f"Filler is {percent(shares.words + shares.boilerplate)} of your text ({counts})"
    else:
        found = "No word or phrase is proven unrelated to the target"
    if cost is None:
        return f"{found}."
    if cost.helps:
        link = ", and it costs" if counts else ", but likely filler costs"
        return f"{found}{link} {'TF-IDF' if findings.stand_in else 'you'} {multiplier(cost)} the labels."
    if not counts:
        return f"{found}." if cost.hurts else f"{found}, and no cost is measurable."
    model = "TF-IDF" if findings.stand_in else "the model"
    if cost.hurts:
        return f"{found}, yet {model} scores worse without."
    return f"{found}, at no measurable cost to {model} with {cost.sizes[-1]:,} examples."


def _cost(cost: Gain, results: TextResults) -> list[str]:
    change = scores_at_end(cost, results, "dropping filler inside each fit")
    if cost.helps:
        said = [
            f"{change}: the same score from 1/{show.times(cost.value)[:-1]} of the texts.",
            *goal_with_and_without(cost, results, "it"),
            "For that gain, put DropFiller before your model: trim removes only the proven words and phrases.",
        ]
    elif cost.hurts:
        said = [f"{change}, so keep the texts whole."]
    else:
        said = [f"{change}: a data multiplier of {multiplier(cost)}."]
        if cost.moves_area(results.sign):
            area = abs(cost.log_autc_difference.value)
            by = f"{100 * area:.1f} points" if show.is_share(results.metric) else show.rounded(area)
            said.append(f"With fewer examples it does help, and improves the log AUTC by {by}.")
    if results.findings.stand_in:
        said.append(
            "That is for TF-IDF: with the encoder, each fit would have to embed every text anew. An encoder reads "
            "whole sentences and may miss their small words, so audit the trimmed texts before you use them."
        )
    return said
