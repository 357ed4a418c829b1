"""The pages of findings, the results behind them and the studies as declared all agree."""

import re
import runpy
from pathlib import Path

import pytest

from enoughdata.studies._result import earlier_rows, judged, tally
from enoughdata.studies._run import STUDIES

DOCS = Path(__file__).parents[2] / "docs"


@pytest.fixture(scope="module")
def script():
    return runpy.run_path(str(DOCS / "write_findings.py"))


@pytest.mark.parametrize("name", STUDIES)
def test_a_kept_result_gives_its_findings_and_its_page_again(name, script):
    kept, path = script["read_results"]()[name], DOCS / "results" / f"{name}-laptop.json"
    again = judged(STUDIES[name], "laptop", list(earlier_rows(path, STUDIES[name], "laptop")[0].values()))
    for new, old in zip(again["claims"], kept["claims"], strict=True):
        assert (new["claim"], new["finding"]) == (old["claim"], old["finding"])
        assert new["effect"] == pytest.approx(old["effect"], abs=1e-6)
    assert script["page"](kept) == (DOCS / "findings" / f"{name}.md").read_text(encoding="utf-8")


def test_the_conclusions_are_short_and_quote_what_was_measured(script):
    text = (DOCS / "findings.md").read_text(encoding="utf-8")
    assert len(text.splitlines()) <= 150
    assert (
        tally([claim for result in script["read_results"]().values() for claim in result["claims"]]) in text
    )
    lines = [
        (line, re.findall(r"\(findings/([\w-]+\.md)\)", line))
        for line in text.splitlines()
        if line[:1] == "|"
    ]
    assert {page for _, pages in lines for page in pages} == {f"{name}.md" for name in STUDIES}
    for line, pages in lines:
        details = "".join((DOCS / "findings" / page).read_text(encoding="utf-8") for page in pages)
        effects = re.findall(r"[+−][\d.]+ \([+−][\d.]+ to [+−][\d.]+\)", line) if pages else []
        assert [effect for effect in effects if effect not in details] == []
