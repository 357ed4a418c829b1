"""The page of findings, the results behind it and the studies as declared all agree."""

import runpy
from pathlib import Path

import pytest

from enoughdata.studies._catalogue import STUDIES
from enoughdata.studies._result import earlier_rows, judged

DOCS = Path(__file__).parents[2] / "docs"


@pytest.mark.parametrize("path", sorted((DOCS / "results").glob("*.json")), ids=lambda path: path.stem)
def test_a_kept_result_opens_and_gives_its_verdicts_again(path, script):
    name, scale = path.stem.rsplit("-", 1)
    kept = script["read_results"]()[name][scale]
    again = judged(STUDIES[name], scale, list(earlier_rows(path, STUDIES[name], scale).values()))
    for new, old in zip(again["claims"], kept["claims"], strict=True):
        assert (new["claim"], new["verdict"]) == (old["claim"], old["verdict"])
        assert new["effect"] == pytest.approx(old["effect"])


def test_the_page_is_what_the_results_give(script):
    assert script["page"](script["read_results"]()) == (DOCS / "findings.md").read_text(encoding="utf-8")


@pytest.fixture(scope="module")
def script():
    return runpy.run_path(str(DOCS / "write_findings.py"))
