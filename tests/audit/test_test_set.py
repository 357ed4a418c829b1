"""A separate test set is typed together with the training data."""

import json

import numpy as np
import pandas as pd
import pytest
from fake_images import scenes

import enoughdata as ed
from enoughdata._io.tables.files import read_together
from enoughdata._io.tables.source import ReadOptions

QUICK = {"model": "linear", "only": "forecast", "n_jobs": 1, "repeats": 1}


@pytest.fixture
def rows():
    x = np.random.default_rng(0).normal(size=160).round(2)
    return x + np.sign(x), x > 0


def audit_of_files(run_cli, folder, train, test):
    (folder / "train.csv").write_text(train)
    (folder / "test.csv").write_text(test)
    flags = ["--model", "linear", "--only", "forecast", "--jobs", 1, "--repeats", 1, "--out", folder / "out"]
    status, _, err = run_cli("audit", folder / "train.csv", "--test", folder / "test.csv", *flags)
    return json.loads((folder / "out" / "report.json").read_text()) if status == 0 else err


def csv(x, labels):
    return "x,y\n" + "".join(f"{value},{label}\n" for value, label in zip(x, labels, strict=True))


@pytest.mark.parametrize(
    ("here", "there", "positive"),
    [(("No", "Yes"), ("no", "yes "), "Yes"), (("0", "1"), ("0", "1.0"), "1"), (("0", "1"), ("0", "1"), "1")],
)
def test_labels_are_the_same_classes_in_both_files(run_cli, tmp_path, rows, here, there, positive):
    x, sick = rows
    tested = [*np.take(there, sick[120:-1]), ""]
    report = audit_of_files(run_cli, tmp_path, csv(x[:120], np.take(here, sick[:120])), csv(x[120:], tested))
    assert (report["data"]["classes"], report["data"]["positive_class"]) == (2, positive)
    assert report["curve"]["scores"][-1] == [1]
    assert "1 row was left out because the target is missing." in report["warnings"]


def test_classes_that_the_two_files_do_not_share_are_named(run_cli, tmp_path, rows):
    x, sick = rows
    train = csv(x[:120], np.where(sick[:120], "yes", "no"))
    assert "Write both in the same way" in audit_of_files(
        run_cli, tmp_path, train, csv(x[120:], sick[120:] * 1)
    )
    report = audit_of_files(run_cli, tmp_path, train, csv(x[120:], np.where(sick[120:], "yes", "nope")))
    assert any("no training row has" in said and "'nope'" in said for said in report["warnings"])


def test_a_column_has_one_type_in_both_files(tmp_path):
    (tmp_path / "a.csv").write_text(
        "code,day,size,y\n" + "V45,25/01/2024,1.5,1\n250.10,26/01/2024,2,3+\n" * 3
    )
    (tmp_path / "b.csv").write_text(
        "code;day;size;y\n" + "250.10;01/02/2024;1,5;1\n" * 3 + "250.10;;1,250;3+\n"
    )
    paths = [tmp_path / "a.csv", tmp_path / "b.csv"]
    (_, test), _ = read_together(paths, ReadOptions(), labels=["y"], skip=[])
    assert test.frame.code.tolist() == ["250.10"] * 4
    assert test.frame.day[0] == pd.Timestamp("2024-02-01")
    assert test.frame["size"].tolist() == [1.5, 1.5, 1.5, 1.25]
    assert test.frame.y.tolist() == ["1", "1", "1", "3+"]


def test_a_slip_in_a_jointly_typed_column_is_cited_in_its_own_file(tmp_path):
    (tmp_path / "a.csv").write_text("x,y\n" + "".join(f"{k},a\n" for k in range(30)))
    (tmp_path / "b.csv").write_text("x,y\n<5,a\n")
    (_, test), said = read_together(
        [tmp_path / "a.csv", tmp_path / "b.csv"], ReadOptions(), labels=["y"], skip=[]
    )
    assert test.frame.x.isna().all()
    assert any("'<5' on line 2 of b.csv" in sentence for sentence in said)


def test_python_labels_and_inputs_are_typed_together(rows):
    _, sick = rows
    train = pd.DataFrame(
        {"code": np.where(sick[:120], "1", np.take(["2", "x", "y", "z"], np.arange(120) % 4))}
    )
    test = pd.DataFrame({"code": np.where(sick[120:], 1.0, 2.0)})
    labels = np.where(sick[:120], "Yes", "No"), np.where(sick[120:], "yes", "no")
    assert ed.audit(train, labels[0], test=(test, labels[1]), **QUICK).curve.mean[-1] == 1


def test_the_labels_of_images_and_texts_are_typed_together():
    images, y = scenes(90)
    for X in (images[:, 4:12, 18:26], [f"it is one {label}" for label in y]):
        report = ed.audit(
            X[:60],
            y[:60],
            test=(X[60:], np.char.upper(y[60:])),
            **QUICK | {"model": None if isinstance(X, list) else "linear"},
        )
        assert (report.to_dict()["data"]["classes"], report.curve.mean[-1]) == (3, 1)


@pytest.mark.parametrize(("trained", "tested", "warned"), [(400, 22, True), (150, 2000, False)])
def test_the_warning_of_few_rows_counts_the_test_set(trained, tested, warned):
    X = np.random.default_rng(0).normal(size=(trained + tested, 2))
    y = X[:, 0] > 0
    report = ed.audit(X[:trained], y[:trained], test=(X[trained:], y[trained:]), **QUICK)
    few = [note for note in report.warnings if note.code == "few_rows"]
    assert [f" {tested} " in note for note in few] == [True] * warned


def test_the_warning_of_few_rows_counts_only_the_latest_where_rows_are_in_time():
    X = np.random.default_rng(0).normal(size=(500, 2))
    report = ed.audit(X, X[:, 0] > 0, time=np.arange(500), **QUICK)
    (few,) = [note for note in report.warnings if note.code == "few_rows"]
    assert " 100 " in few
