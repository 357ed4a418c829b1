"""Choosing stages, the typed report, and what happens when a stage or an option is at fault."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from fake_images import scenes
from PIL import Image

import enoughdata as ed

QUICK = {"model": "linear", "n_jobs": 1, "repeats": 2, "sizes": [20, 40, 80]}
FLAGS = ["--target", "sick", "--model", "linear", "--repeats", 2, "--jobs", 1]


@pytest.fixture
def small(table):
    return table[["a", "b", "noise0", "sick"]][:300]


def test_the_typed_results_are_those_of_the_json_also_after_loading(small, tmp_path):
    report = ed.audit(small, "sick", goal=0.97, only=["forecast", "inputs"], at=[6000], **QUICK)
    report.save(tmp_path)
    summary = report.to_dict()
    assert [point["n"] for point in summary["forecast"]["points"]] == [600, 1200, 3000, 6000]
    for opened in (report, ed.Report.load(tmp_path), pickle.loads(pickle.dumps(report))):
        assert (opened.to_dict(), str(opened)) == (summary, str(report))
        assert isinstance(opened.curve, ed.Curve)
        assert isinstance(opened.forecast, ed.Forecast)
        assert (opened.curve.now.value, opened.curve.autc()) == (
            summary["curve"]["now"]["value"],
            summary["curve"]["autc"],
        )
        assert vars(opened.forecast.at(6000)).items() <= summary["forecast"]["points"][-1].items()
        assert opened.forecast.chance(0.97, 6000) == opened.forecast.points[-1].chance
        assert opened.dimensions.verdicts == summary["dimensions"]["verdicts"]
        assert opened.dimensions.named("necessary") == ["a", "b"]


def test_a_users_own_metric_is_forecast_after_loading(small, tmp_path):
    metric = ed.Metric(
        "points", lambda y, said: 100 * np.mean(y == said), greater_is_better=True, range=(0, 100)
    )
    (report := ed.audit(small, "sick", metric=metric, only="forecast", **QUICK)).save(tmp_path)
    assert ed.Report.load(tmp_path).forecast.at(600).high == report.forecast.points[0].high <= 100


@pytest.mark.parametrize("only", ["forecast", "inputs", "dimension"])
def test_only_the_chosen_stage_runs_and_the_report_keeps_every_key(small, tmp_path, only):
    pytest.importorskip("torch")
    ed.audit(small, "sick", goal=0.9, only=only, **QUICK).save(tmp_path)
    report = ed.Report.load(tmp_path)
    summary = report.to_dict()
    found = {
        "forecast": report.forecast,
        "inputs": report.dimensions,
        "dimension": summary["effective_dimension"],
    }
    assert [name for name, result in found.items() if result is not None] == [only]
    assert summary.keys() >= {"curve", "forecast", "dimensions", "bottleneck", "law", "method"}
    assert "accuracy" in str(report)


def test_the_command_takes_only_and_at_and_trim_needs_the_inputs_judged(run_cli, small, tmp_path):
    small.to_csv(data := tmp_path / "data.csv", index=False)
    assert run_cli("audit", data, *FLAGS, "--only", "forecast", "--at", 750, "--out", tmp_path)[0] == 0
    assert ed.Report.load(tmp_path).forecast.points[-1].n == 750
    status, _, err = run_cli("trim", data, "--from", tmp_path, "--out", tmp_path / "less.csv")
    assert (status, "did not judge the inputs" in err) == (2, True)


def test_trim_replaces_no_file_and_needs_no_source(run_cli, small, tmp_path):
    small.to_csv(data := tmp_path / "data.csv", index=False)
    summary = ed.audit(small, "sick", only="inputs", **QUICK).to_dict()
    del summary["source"]
    (tmp_path / "report.json").write_text(json.dumps(summary))
    first, second = (
        run_cli("trim", data, "--from", tmp_path, "--out", tmp_path / "less.csv", "--device", "cpu")
        for _ in range(2)
    )
    assert (first[0], second[0], "exists already" in second[2]) == (0, 2, True)
    del summary["dimensions"]["evidence"]
    (tmp_path / "report.json").write_text(json.dumps(summary))
    assert "damaged" in run_cli("trim", data, "--from", tmp_path, "--out", tmp_path / "less.csv")[2]


def test_a_confidence_of_90_is_90_percent_in_python_too(small):
    report = ed.audit(small, "sick", goal=0.9, confidence=90, only="forecast", **QUICK)
    assert report.to_dict()["forecast"]["plan"]["confidence"] == 0.9
    assert report.forecast.plan(0.9, confidence=90).confidence == 0.9


def test_python_callers_are_told_of_parameters_and_not_of_flags(small):
    frame = small.assign(case_id=np.arange(300), sick=(small.a > 1) * (1 + (small.b > 0)))
    report = ed.audit(frame, "sick", only=["forecast", "inputs"], **QUICK)
    assert all(
        words in str(report) for words in ("ignore=", "task='regression'", "metric='balanced_accuracy'")
    )
    assert "--" not in str(report)
    faults = [
        {"image_size": 64},
        {"only": "labls"},
        {"at": -1},
        {"model": "tfidf"},
        {"model": "nowhere:model"},
    ]
    for options in faults:
        with pytest.raises(ed.InputError, match=f"{next(iter(options))}=|text=") as caught:
            ed.audit(small, "sick", **QUICK | options)
        assert "--" not in str(caught.value)


@pytest.mark.parametrize("fault", [{"goal": "hgih"}, {"goal": 1.2}, {"metric": "acuracy"}, {"confidence": 7}])
def test_a_mistyped_option_is_found_before_any_image_is_opened(run_cli, tmp_path, monkeypatch, fault):
    images, y = scenes(30)
    for row, image in enumerate(images):
        (folder := tmp_path / "photos" / str(row % 2)).mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(folder / f"{row}.png")
    monkeypatch.setattr(Image, "open", pytest.fail)
    with pytest.raises(ed.InputError):
        ed.audit(sorted(tmp_path.rglob("*.png")), y, **fault)
    ((name, value),) = fault.items()
    assert run_cli("audit", tmp_path / "photos", f"--{name}", value, "--out", tmp_path / "out")[0] == 2


def test_a_stage_that_fails_leaves_the_others_standing(small, monkeypatch):
    monkeypatch.setattr("enoughdata._tables.waste.find_dimensions", lambda *_, **__: 1 / 0)
    report = ed.audit(small, "sick", only=["forecast", "inputs"], **QUICK)
    assert (report.dimensions, len(report.forecast.points)) == (None, 3)
    assert any("could not be measured" in said and "ZeroDivisionError" in said for said in report.warnings)
    assert "ZeroDivisionError" in report.to_html()


def test_a_sample_of_many_classes_is_judged():
    x = np.random.default_rng(0).normal(size=2000)
    y = [f"c{k}" for k in pd.qcut(x, 400, labels=False)]
    assert ed.find_dimensions(x[:, None], y, max_rows=300).rows == 300


def test_a_table_of_nothing_but_an_identifier_gets_a_report():
    pytest.importorskip("torch")
    frame = pd.DataFrame({"id": [f"p{k}" for k in range(80)], "y": np.arange(80) % 2})
    report = ed.audit(frame, "y", n_jobs=1, repeats=2, model="linear")
    assert report.dimensions.identifiers == ["id"]
    assert not any("It failed with" in said for said in report.warnings)
