"""A round with a few more rows keeps the last one's findings, unless they might have changed."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression

import enoughdata as ed

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(200, 2)), columns=["a", "b"])
Y = X.a + X.b + RNG.normal(scale=0.5, size=200)
QUICK = {"repeats": 1, "sizes": [20, 40, 80], "n_jobs": 1}


def audit(rows, inputs=X, **options):
    return ed.audit(inputs[:rows], Y[:rows], **QUICK | options)


def carried_from(report):
    return report.to_dict()["carried_from"]


@pytest.fixture(scope="module")
def first():
    return audit(120, model="linear")


def test_findings_are_carried_until_the_rows_have_grown_by_half(first, tmp_path):
    second = audit(144, previous=first, goal=0.95)
    found, before = second.to_dict(), first.to_dict()
    assert carried_from(second) == 120
    assert found["dimensions"]["verdicts"] == before["dimensions"]["verdicts"]
    assert found["bottleneck"] == before["bottleneck"]
    assert found["method"]["fits"] < before["method"]["fits"]
    assert "measured on 120 rows" in " ".join(second.warnings)
    assert second.planning.test_sets.gaps

    second.save(tmp_path)
    assert "tried on the 120 rows" in (tmp_path / "report.html").read_text(encoding="utf-8")
    assert carried_from(audit(144, previous=tmp_path, goal=0.9)) == 120
    third = audit(170, previous=second)
    assert carried_from(third) == 120
    assert carried_from(audit(180, previous=third)) is None


@pytest.mark.parametrize(
    "change",
    [
        {"inputs": X.rename(columns={"b": "c"})},
        {"metric": "mae"},
        {"max_loss": 0.2},
        {"only": ["forecast", "inputs"]},
    ],
)
def test_any_other_change_has_them_measured_anew(first, change):
    report = audit(144, previous=first, **change)
    assert (carried_from(report), report.to_dict()["dimensions"]["rows"]) == (None, 144)


def test_an_own_model_might_have_changed():
    first = audit(120, model=LinearRegression())
    assert carried_from(audit(144, previous=first)) is None


def test_advice_that_was_not_taken_is_measured_anew():
    bent = X.assign(a=np.where(X.a > 0, X.a - 3, X.a + 3))
    first = audit(150, bent, model="linear")
    assert first.decision.action == "change_model"
    assert carried_from(audit(170, bent, previous=first)) is None


def test_the_command_line_carries_them_too(run_cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for rows in (60, 70):
        X.assign(y=Y)[:rows].to_csv("data.csv", index=False)
        run_cli("audit", "data.csv", "--target", "y", "--model", "linear", "--repeats", "1", "--jobs", "1")
    assert json.loads((tmp_path / "enoughdata-report" / "report.json").read_bytes())["carried_from"] == 60
