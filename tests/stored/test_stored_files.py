"""Files that the release at commit 2e7ab02 wrote. Every later release must open them whole: never make them again.

The data is made up. Each folder holds what one command wrote: an audit of each kind of input and target,
``measure``, ``forecast``, and the study linear-regression at smoke scale.
"""

import json
import shutil
from pathlib import Path

import pytest
from matplotlib.figure import Figure
from mortal_models import stored_keys

import enoughdata as ed
from enoughdata._running.store import Store
from enoughdata.studies._result import earlier_rows, judged, study_page
from enoughdata.studies._run import STUDIES

STORED = Path(__file__).with_name("2e7ab02")
REPORTS = ["table", "numbers", "survival", "several_labels", "images", "texts", "measure", "forecast"]


def holds(whole, part):
    """Whether ``whole`` has every key and value of ``part``. A later release may add keys and fill gaps."""
    if isinstance(part, dict):
        return all(key in whole and holds(whole[key], value) for key, value in part.items())
    if isinstance(part, list):
        return len(whole) == len(part) and all(map(holds, whole, part))
    if isinstance(part, float):
        return whole == pytest.approx(part, rel=1e-12)
    return part is None or whole == part


@pytest.mark.parametrize("name", REPORTS)
def test_a_report_opens_whole(name, tmp_path):
    written = json.loads((STORED / name / "report.json").read_bytes())
    report = ed.Report.load(STORED / name)

    assert holds(report.to_dict(), written)
    assert report.decision.action == written["decision"]["action"]
    assert report.warnings == written["warnings"]
    assert report.curve.now.value == written["curve"]["now"]["value"]
    for point in written["forecast"]["points"]:
        again = report.forecast.at(point["n"])
        assert [again.value, again.low, again.high] == pytest.approx(
            [point[k] for k in ("value", "low", "high")]
        )

    assert written["decision"]["sentence"] in " ".join(repr(report).split())
    assert report.plot(Figure().subplots()).lines
    report.save(tmp_path)
    assert holds(ed.Report.load(tmp_path).to_dict(), written)


@pytest.mark.parametrize(("name", "rows"), [("table", 260), ("texts", 300)])
def test_trim_follows_a_stored_report(name, rows, run_cli, tmp_path):
    out = tmp_path / "trimmed.csv"
    keep = ["--keep", 2] if name == "table" else []
    assert run_cli("trim", STORED / f"{name}.csv", "--from", STORED / name, *keep, "--out", out)[0] == 0
    assert len(out.read_text().splitlines()) == rows + 1
    assert out.stat().st_size < 0.8 * (STORED / f"{name}.csv").stat().st_size


def test_a_constant_column_is_known_by_the_words_that_were_stored(tmp_path):
    written = json.loads((STORED / "table" / "report.json").read_bytes())
    before = ed.Report.load(STORED / "table").dimensions
    name = before.tested_unrelated[0]
    written["dimensions"]["evidence"][name]["reason"] = "It has the same value in every row."
    (tmp_path / "report.json").write_text(json.dumps(written))

    after = ed.Report.load(tmp_path).dimensions
    assert set(after.constants) == {*before.constants, name}
    assert after.tested_unrelated == before.tested_unrelated[1:]


def entries(folder):
    with Store(folder) as store:
        return {
            key: {name: part.tobytes() for name, part in store.get(key).items()}
            for key in stored_keys(folder)
        }


@pytest.mark.parametrize(("name", "count"), [("table", 137), ("measure", 8)])
def test_a_store_keeps_its_entries_through_a_new_audit(name, count, run_cli, tmp_path):
    folder = shutil.copytree(STORED / name, tmp_path / name)
    before = entries(folder)
    assert len(before) == count

    quick = ["--model", "linear", "--only", "forecast", "--repeats", 1, "--jobs", 1]
    assert run_cli("audit", STORED / "table.csv", *quick, "--out", folder)[0] == 0
    after = entries(folder)
    assert len(after) > count
    assert {key: after[key] for key in before} == before


def test_the_result_of_a_study_opens_whole():
    path, study = STORED / "study" / "result.json", STUDIES["linear-regression"]
    written = json.loads(path.read_bytes())
    rows = list(earlier_rows(path, study, "smoke")[0].values())
    assert rows == written["rows"]

    result = judged(study, "smoke", rows)
    assert [claim["finding"] for claim in result["claims"]] == [
        claim["finding"] for claim in written["claims"]
    ]
    assert study.title in study_page(study, result, None)
