"""How the report of texts is shown."""

from collections import Counter
from functools import partial
from typing import Any

from enoughdata._forecast._results import Scores
from enoughdata._kinds.texts._results import TextResults
from enoughdata._kinds.texts._sentences import options, percent, waste
from enoughdata.report._figures import draw_cost
from enoughdata.report._numbers import count
from enoughdata.report._results import Gain
from enoughdata.report._view import Drawing, View


def _inputs(results: TextResults) -> str:
    if (findings := results.dimensions) is None:
        return f"from the column {results.data.text_column!r}"
    words = len(findings.verdicts.keys() - findings.phrases.keys()) + findings.rare
    return f"{'at least ' if findings.rows < results.data.rows else ''}{count(words, 'different word')}"


def _drawings(results: TextResults) -> dict[str, Drawing]:
    cost, stand_in = results.findings.cost, results.findings.stand_in
    model = ", TF-IDF" if stand_in else ""
    curves: dict[str, Scores | Gain | None] = {
        f"Whole texts{model}": stand_in or results.curve,
        f"Filler dropped{model}": cost,
    }
    return {"cost": partial(draw_cost, curves, results.metric)} if cost else {}


def _values(results: TextResults) -> dict[str, Any]:
    findings = results.findings
    verdicts, written = findings.verdicts, findings.phrases
    phrases, words = [], dict[str, dict[str, list[str]]]()
    for term, evidence in findings.evidence.items():
        if term in written:
            phrases.append({"written": written[term], "verdict": verdicts[term], **vars(evidence)})
        else:
            side = evidence.leans or ""
            words.setdefault(verdicts[term], {}).setdefault(side, []).append(term)
    return {
        "phrases": sorted(phrases, key=lambda phrase: -phrase["texts"]),
        "words": words,
        "totals": Counter(verdict for term, verdict in verdicts.items() if term not in written),
        "percent": percent,
    }


VIEW = View(
    package=__package__,
    noun="text",
    inputs=_inputs,
    waste=waste,
    options=options,
    drawings=_drawings,
    values=_values,
)
