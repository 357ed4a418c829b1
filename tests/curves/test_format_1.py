"""Files that release 0.1.0 wrote. Every later release must open them whole: never make them again.

They came from an audit of table.csv (``--model linear --repeats 2 --goal 0.9``), whose numbers are random, and
from the study label-noise at smoke scale.
"""

import json
import shutil
from collections import Counter
from pathlib import Path

import pytest
from mortal_models import stored_keys
from stored.test_stored_files import holds

import enoughdata as ed
from enoughdata._running.store import Store
from enoughdata.studies._result import earlier_rows, judged, study_page
from enoughdata.studies._run import STUDIES


@pytest.fixture
def old(tmp_path):
    return shutil.copytree(Path(__file__).parent / "format_1", tmp_path / "old")


def entries(folder):
    with Store(folder) as store:
        return {
            key: {name: values.tolist() for name, values in store.get(key).items()}
            for key in stored_keys(folder)
        }


def test_the_store_opens_whole_and_keeps_its_entries_through_a_new_audit(old, run_cli, monkeypatch):
    before = entries(old / "audit")
    assert Counter(key.split()[0] for key in before) == {"fit": 28, "verdicts": 1}
    fits = [entry for key, entry in before.items() if key.startswith("fit")]
    assert {(len(fit["response"]), *sorted(fit)) for fit in fits} == {(24, "response", "seconds", "warnings")}
    assert sum(sum(fit["response"]) for fit in fits) == 302

    monkeypatch.setattr("enoughdata._audit.stages.begin_bottleneck", lambda *_: lambda: None)
    quick = ["--model", "linear", "--repeats", 2, "--jobs", 1]
    status, out, _ = run_cli("audit", old / "table.csv", *quick, "--out", old / "audit")
    assert status == 0
    assert " 0 of them from the store" in out  # Another release might not have made the same fits.
    after = entries(old / "audit")
    assert len(after) > len(before)
    assert {key: after[key] for key in before} == before


def test_the_report_opens_whole(old, run_cli):
    written, report = json.loads((old / "audit" / "report.json").read_text()), ed.Report.load(old / "audit")
    assert holds(report.to_dict(), written)
    for shown in (repr(report), report.to_html()):
        assert "93.8%" in shown
    assert run_cli("trim", old / "table.csv", "--from", old / "audit", "--out", old / "trimmed.csv")[0] == 0
    assert len((old / "trimmed.csv").read_text().splitlines()) == 121


def test_the_result_of_a_study_opens_whole(old):
    path, study = old / "study" / "result.json", STUDIES["label-noise"]
    written, rows = json.loads(path.read_text()), list(earlier_rows(path, study, "smoke")[0].values())
    assert rows == written["rows"]
    result = judged(study, "smoke", rows)
    assert [claim["measured"] for claim in result["claims"]] == [
        claim["measured"] for claim in written["claims"]
    ]
    assert "inconclusive" in study_page(study, result, None)
