"""Several labels an example, in every kind of input and every way of writing them."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics as sk
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.multiclass import OneVsRestClassifier
from sklearn.svm import LinearSVC

import enoughdata as ed
from enoughdata._curves.targets import read_targets

RNG = np.random.default_rng(0)
X = RNG.normal(size=(120, 4))
NAMES = np.array(["easy", "noise", "sum"])
HAS = np.column_stack([X[:, 0] > 0, RNG.random(120) < 0.3, X[:, 1] + X[:, 2] > 0.5]).astype(int)
LISTS = [NAMES[row > 0].tolist() for row in HAS]
QUICK = {"repeats": 1, "n_jobs": 1, "sizes": [20, 40, 80], "only": "forecast"}


def facts(report):
    data = report.to_dict()["data"]
    return data["task"], data["rows"], data["classes"]


@pytest.mark.parametrize(
    "spell", [list, set, json.dumps, str, lambda labels: str(np.array(labels)), "|".join, ", ".join]
)
def test_every_spelling_gives_the_same_matrix(spell):
    some = HAS.any(axis=1)
    found = read_targets([pd.Series([spell(labels) for labels in LISTS if labels])])
    assert (found.names, found.parts[0].tolist()) == (tuple(NAMES), HAS[some].tolist())


@pytest.mark.parametrize(
    "classes",
    [
        ["Portland, OR", "Salem, OR", "Portland, ME", "Augusta, ME"],
        ["good", "very good", "bad", "very bad"],
        ["[0, 10)", "[10, 20]", "[20, 30)"],
        ["C", "C#", "F", "F#"],
    ],
)
def test_classes_that_only_look_like_lists_stay_whole(classes):
    assert read_targets([classes * 5]).parts == [classes * 5]


@pytest.mark.parametrize(
    "target",
    [
        [[[0, 0, 5, 5]], [[1, 1, 2, 2], [3, 3, 4, 4]]],
        [[{"start": 0, "label": "ORG"}], []],
        [["O", "O", "B-ORG"], ["O", "B-PER", "O", "O"]],
        [f"the words that were said in clip {k}" for k in range(40)],
    ],
)
def test_boxes_spans_and_transcripts_point_to_measure(target):
    with pytest.raises(ed.InputError, match=r"enoughdata\.measure"):
        ed.audit(X[:40], (target * 20)[:40], "linear")


@pytest.mark.parametrize(
    ("metric", "theirs"),
    [
        (None, "f1_micro"),
        ("f1", "f1_macro"),
        ("accuracy", "accuracy"),
        ("mAP", "average_precision"),
        ("roc_auc", "roc_auc"),
        ("jaccard_micro", "jaccard_micro"),
        (sk.make_scorer(sk.hamming_loss), sk.make_scorer(sk.hamming_loss)),
        ("hamming_loss", sk.make_scorer(sk.hamming_loss)),
    ],
)
@pytest.mark.parametrize("model", [LogisticRegression(), LinearSVC()])
def test_the_scores_are_scikit_learns(metric, theirs, model):
    options = {"sizes": [80], "repeats": 1, "n_jobs": 1, "test": (X[80:], LISTS[80:]), "metric": metric}
    with pytest.warns(UserWarning, match="empty list"):
        curve = ed.learning_curve(model, X[:80], LISTS[:80], **options)
    fitted = OneVsRestClassifier(model).fit(X[:80], HAS[:80])
    assert curve.mean[0] == pytest.approx(sk.get_scorer(theirs)(fitted, X[80:], HAS[80:]), abs=1e-3)


def test_a_label_that_a_subset_lacks_fails_no_fit():
    y = np.column_stack([HAS, np.arange(120) == 119])
    for model in (LogisticRegression(), RandomForestClassifier(5)):
        options = {"sizes": [60], "repeats": 1, "n_jobs": 1, "test": (X[60:], y[60:]), "metric": "mAP"}
        assert ed.learning_curve(model, X[:60], y[:60], **options).mean[0] > 0.4


def test_a_table_gets_a_curve_for_each_label(run_cli, tmp_path):
    pd.DataFrame(X).add_prefix("x").join(pd.DataFrame(HAS, columns=NAMES)).to_csv(
        tmp_path / "t.csv", index=False
    )
    flags = f"--target easy,noise,sum --model linear --repeats 1 --jobs 1 --only forecast --out {tmp_path}"
    assert run_cli("audit", tmp_path / "t.csv", *flags.split())[0] == 0
    report = ed.Report.load(tmp_path)
    labels = {part.name: part for part in report.forecast.classes}
    assert (facts(report), report.to_dict()["data"]["columns"]) == (("multilabel", 120, 3), 4)
    assert [labels[name].rows for name in NAMES] == HAS.sum(axis=0).tolist()
    assert labels["easy"].now > 0.9 > 0.4 > labels["noise"].now
    assert "By label" in (tmp_path / "report.html").read_text()


def test_texts_and_images():
    texts = [f"please tell me about {' and '.join(labels)} today {k}" for k, labels in enumerate(LISTS)]
    images = np.uint8(
        np.repeat(HAS, 32, axis=1).reshape(-1, 12, 8) * 150 + RNG.integers(100, size=(120, 12, 8))
    )
    for inputs, model in ((texts, "tfidf"), (images, "linear")):
        report = ed.audit(inputs, LISTS, model, **QUICK)
        assert facts(report) == ("multilabel", 120, 3)
        assert report.curve.now.value > 0.95


def test_one_hot_rows_and_lists_of_one_are_classes_and_several_numbers_stay_numbers():
    hot = pd.get_dummies(NAMES[X[:, :3].argmax(axis=1)])
    report = ed.audit(X, hot, "linear", **QUICK)
    assert facts(report) == ("classification", 120, 3)
    assert {part.name for part in report.forecast.classes} == set(NAMES)
    unfinished = [[NAMES[has]] if row < 100 else [] for row, has in enumerate(HAS[:, 0])]
    assert facts(ed.audit(X, unfinished, "linear", **QUICK | {"sizes": [80]})) == ("classification", 100, 2)
    few = {"sizes": [80], "repeats": 1, "n_jobs": 1}
    assert ed.learning_curve(LogisticRegression(), X, hot, **few).metric.name == "accuracy"
    for y in (hot.astype(int), HAS, X[:, :2].tolist()):
        assert ed.learning_curve(Ridge(), X, y, **few).metric.name == "r2"


def test_lists_of_labels_can_be_kept_exactly_as_typed():
    lists = [["Cat", "dog"], ["cat"], ["cat", "dog"]]
    assert read_targets([lists]).names == ("cat", "dog")
    assert read_targets([lists], exact=True).names == ("Cat", "cat", "dog")
