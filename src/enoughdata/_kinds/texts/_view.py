"""How the report of texts is shown."""

from collections import Counter
from functools import partial
from typing import Any

from enoughdata._kinds.texts._sentences import percent, waste
from enoughdata.report._figures import draw_cost
from enoughdata.report._kinds import Drawing, Summary, View
from enoughdata.report._numbers import count


def _inputs(summary: Summary) -> str:
    dimensions = summary["dimensions"]
    words = len(dimensions["verdicts"].keys() - dimensions["phrases"].keys()) + dimensions["rare"]
    return "at least " * (dimensions["rows"] < summary["data"]["rows"]) + count(words, "different word")


def _drawings(summary: Summary) -> dict[str, Drawing]:
    cost, stand_in = summary["dimensions"]["cost"], summary["dimensions"]["stand_in"]
    model = ", TF-IDF" * bool(stand_in)
    curves = {f"Whole texts{model}": stand_in or summary["curve"], f"Filler dropped{model}": cost}
    return {"cost": partial(draw_cost, curves, summary["metric"])} if cost else {}


def _values(summary: Summary) -> dict[str, Any]:
    dimensions = summary["dimensions"]
    verdicts, written = dimensions["verdicts"], dimensions["phrases"]
    phrases, words = [], dict[str, dict[str, list[str]]]()
    for term, evidence in dimensions["evidence"].items():
        if term in written:
            phrases.append({"written": written[term], "verdict": verdicts[term], **evidence})
        else:
            side = evidence["leans"] or ""
            words.setdefault(verdicts[term], {}).setdefault(side, []).append(term)
    return {
        "phrases": sorted(phrases, key=lambda phrase: -phrase["texts"]),
        "words": words,
        "totals": Counter(verdict for term, verdict in verdicts.items() if term not in written),
        "percent": percent,
    }


VIEW = View("text", _inputs, waste, _drawings, _values)
