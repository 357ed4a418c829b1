"""What makes an audit quick must change none of its answers."""

import io
import json
import os
import subprocess
import sys
from functools import partial

import pandas as pd
import pytest
from rich.console import Console

import enoughdata as ed
from enoughdata._io.columns import as_levels
from enoughdata._running import libraries as _libraries
from enoughdata._running import progress as _progress
from enoughdata._running.budget import Deadline, Job, Schedule
from enoughdata._running.runner import Runner

AUDIT = ["audit", "data.csv", "--target", "sick", "--model", "linear", "--repeats", "1", "--jobs", "1"]
AUDIT += ["--only", "forecast", "--out", "out"]


@pytest.fixture
def first_run(table, tmp_path, monkeypatch, run_cli):
    monkeypatch.chdir(tmp_path)
    table[["a", "b", "sick"]][:100].to_csv("data.csv", index=False)
    return run_cli(*AUDIT)[1]


def test_an_unchanged_audit_is_repeated_without_scikit_learn(first_run, tmp_path):
    code = "import sys; from enoughdata.__main__ import run\ntry: run()\nfinally: print('sklearn' in sys.modules)"
    for _ in range(2):
        printed = subprocess.check_output([sys.executable, "-c", code, *AUDIT], text=True)
    method = json.loads((tmp_path / "out" / "report.json").read_bytes())["method"]
    assert method["reused"] == method["fits"]
    assert printed == first_run.replace(" 0 of them", f" {method['fits']} of them") + "False\n"


@pytest.mark.parametrize("change", ["data", "flag", "page", "store"])
def test_any_change_makes_a_new_report(change, first_run, tmp_path, run_cli, table):
    page = tmp_path / "out" / "report.html"
    if change == "data":
        table[["a", "b", "sick"]][:90].to_csv("data.csv", index=False)
    elif change != "flag":
        (page if change == "page" else page.with_name("fits.sqlite")).unlink()
    printed = run_cli(*AUDIT, *(["--goal", "0.999"] if change == "flag" else []))[1]
    assert page.exists()
    assert {"data": "90 rows", "flag": "99.9%", "page": "100 rows", "store": " 0 of them"}[change] in printed


def test_fits_outlive_a_release_unless_it_changes_results(table, tmp_path, monkeypatch):
    audit = partial(ed.audit, table[["a", "b"]], table.sick, "linear", only="forecast", repeats=1, n_jobs=1)
    fits = audit(store=tmp_path).to_dict()["method"]["fits"]
    monkeypatch.setattr(_libraries, "own_source", lambda: "another release")
    assert audit(store=tmp_path).to_dict()["method"]["reused"] == fits
    monkeypatch.setattr(_libraries, "RESULTS_VERSION", -1)
    assert audit(store=tmp_path).to_dict()["method"]["reused"] == 0


def test_categories_have_the_levels_of_their_strings():
    column = pd.Series(["b", None, "a", "b"])
    found = as_levels(column.astype(pd.CategoricalDtype(["a", "b", "unused"])))
    assert [part.tolist() for part in found] == [[0, 1, 2, 0], ["b", "", "a"]]


def test_work_that_is_begun_runs_in_a_worker_or_else_here_and_is_stored(tmp_path):
    parent = os.getpid()

    def only_here():
        assert os.getpid() == parent
        return {"process": parent}

    with Runner(store=tmp_path, n_jobs=2) as runner:
        found = runner.begin("aside", [], lambda: lambda: {"process": os.getpid()}, "")()
        assert found["process"] != parent
        assert runner.begin("aside", [], pytest.fail, "")() == found
        assert runner.begin("failing", [], lambda: only_here, "")() == {"process": parent}


def test_the_score_is_shown_before_the_later_stages(table, capsys):
    options = {"only": "forecast,models", "repeats": 1, "n_jobs": 1, "progress": True}
    now = ed.audit(table[["a", "b"]][:80], table.sick[:80], "knn", **options).curve.now
    assert f"So far: the accuracy is {now.value:.1%}" in capsys.readouterr().err


def test_the_time_left_is_of_the_whole_run(monkeypatch):
    clock, log = [0], io.StringIO()
    monkeypatch.setattr(_progress, "monotonic", lambda: clock[0])
    monkeypatch.setattr(_progress, "Console", lambda stderr: Console(file=log, force_terminal=False))
    with _progress.WholeRun(2, show=True) as run:
        run.begin(1, counts=2)
        with run.counting("Fitting", 10) as advance:
            clock[0] = 20
            advance(10)
    assert log.getvalue() == "Fitting\nFitting: 25%, about 60 s left\n"


def test_an_audit_of_a_table_forks_its_workers_and_imports_no_pytorch(table, tmp_path):
    table[["a", "b", "sick"]][:100].to_csv(tmp_path / "data.csv", index=False)
    (tmp_path / "mine.py").write_text(
        "import sys\nfrom sklearn.naive_bayes import GaussianNB\n"
        "class Model(GaussianNB):\n"
        "    def fit(self, X, y):\n"
        "        print('forked' if 'enoughdata.cli' in sys.modules else 'started anew', flush=True)\n"
        "        return super().fit(X, y)\n"
    )
    code = (
        "import sys; from enoughdata.__main__ import run\ntry: run()\nfinally: print('torch' in sys.modules)"
    )
    flags = [
        "--target",
        "sick",
        "--model",
        "mine:Model",
        "--repeats",
        "1",
        "--only",
        "dimension",
        "--jobs",
        "2",
    ]
    # As for the installed command, -P keeps the working folder off the import path.
    printed = subprocess.check_output(
        [sys.executable, "-P", "-c", code, "audit", "data.csv", *flags], text=True, cwd=tmp_path
    )
    assert ("started anew" in printed) == (sys.platform != "linux")
    assert printed.endswith("False\n")
    assert json.loads((tmp_path / "enoughdata-report" / "report.json").read_bytes())["effective_dimension"]


def test_only_jobs_that_are_known_to_be_quick_are_sent_together():
    schedule = Schedule(
        [Job(print, size=size, may_be_bundled=True) for size in [100] * 40 + [10] * 40], Deadline()
    )
    (first,) = schedule.next_bundle(workers=2)
    schedule.record(first, 0.06)
    assert len(schedule.next_bundle(workers=2)) == 3
    schedule.record(first, 5)
    assert len(schedule.next_bundle(workers=2)) == 1
