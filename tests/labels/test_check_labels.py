"""Which labels look wrong, and how many."""

import numpy as np
import pandas as pd
import pytest
from fake_images import scenes
from reviews import reviews
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

import enoughdata as ed
from enoughdata._labels.noise import error_floor


def check(X, y, model="linear", **options):
    return ed.check_labels(X, y, model, n_jobs=1, **options)


@pytest.mark.parametrize("model", ["linear", LinearSVC()])
def test_flipped_labels_are_found_and_counted(blobs, model):
    X, y = blobs(500)
    given = np.concatenate([np.roll(y, 1)[:40], y[40:]])
    found = check(X, given, model)
    suspects = found.suspects
    assert list(suspects) == ["row", "given", "suggested", "confidence"]
    assert (suspects.row[:40] < 40).sum() >= 39
    assert len(suspects) <= 46
    assert suspects.given.tolist() == given[suspects.row].tolist()
    assert (suspects.suggested[:40] == y[suspects.row[:40]]).mean() > 0.95
    assert suspects.confidence.is_monotonic_decreasing
    assert 0.04 < found.share.low < 0.08 < found.share.high < 0.13


def test_clean_labels_are_left_alone(blobs):
    found = check(*blobs(500))
    assert (len(found.suspects), found.share.value, found.overlap) == (0, 0, False)
    assert str(found).startswith("The labels look sound")


@pytest.mark.parametrize("spread", [2, 4, 100])
def test_classes_that_overlap_are_not_noise(blobs, spread):
    found = check(*blobs(900, spread))
    assert found.confused.mistakes.sum() > 100
    assert found.share.low < 0.01
    assert len(found.suspects) <= 18


def test_the_mistakes_of_a_model_that_is_always_sure_are_not_wrong_labels():
    X = np.random.default_rng(0).normal(size=(2000, 6))
    y = X.sum(axis=1) > 0
    assert check(X, y, DecisionTreeClassifier()).share.low < 0.01
    flipped = check(X, y ^ (np.arange(2000) < 160), DecisionTreeClassifier()).share
    assert flipped.low < 0.08 < flipped.high


def test_a_rare_class_that_nothing_predicts_is_not_flagged_as_a_whole():
    X, y = np.random.default_rng(0).normal(size=(1000, 10)), np.arange(1000) < 40
    assert len(check(X, y).suspects) <= 20


def test_the_floor_is_what_is_left_among_the_surest():
    rng, ranks = np.random.default_rng(0), np.linspace(0, 1, 20_000)
    floor = error_floor(rng.random(len(ranks)) < 0.1 + 0.9 * 0.4 * ranks**3, least_power=1.5)
    assert 0.09 < floor.low <= floor.value <= floor.high < 0.11


def test_rows_keep_their_positions_past_gaps_and_a_lone_class_is_no_trouble(blobs):
    X, y = blobs(120)
    given = y.astype(object)
    given[:10], given[50], given[60] = None, y[51], "lone"
    found = check(X.set_axis(np.arange(120)[::-1]), given)
    assert 50 in found.suspects.row.tolist()
    assert set(found.suspects.row) <= {50, 60}
    assert np.isnan(found.confidence).tolist() == [True] * 10 + [False] * 110


def test_a_number_in_the_wrong_unit_is_found():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 3))
    y = 20 + 3 * X.sum(axis=1) + rng.normal(size=300) / 2
    suspects = check(X, y * np.where(np.isin(np.arange(300), [5, 77]), 2.2, 1)).suspects
    assert sorted(suspects.row) == [5, 77]
    assert suspects.suggested.tolist() == pytest.approx(y[suspects.row], abs=2)


@pytest.mark.parametrize("kind", ["texts", "images"])
def test_texts_and_images(kind):
    X, y = reviews(300) if kind == "texts" else scenes(240)
    given = y.copy()
    given[3] = y[y != y[3]][0]
    assert check(X, given, None if kind == "texts" else "linear").suspects.row[0] == 3


def test_saved_text_is_no_formula(blobs, tmp_path):
    X, y = blobs(90)
    y[0] = "=cow"
    check(X.rename(columns={"a": "@a"}), y).save(tmp_path / "suspects.csv")
    saved = pd.read_csv(tmp_path / "suspects.csv")
    ((row, given, suggested, example),) = saved[["row", "given", "suggested", "example"]].to_numpy()
    assert (row, given, suggested, example[:4]) == (0, "'=cow", "ant", "'@a:")


def test_a_model_without_probabilities_is_refused(blobs, only_predicts):
    with pytest.raises(ed.InputError, match="OnlyPredicts has neither predict_proba nor decision_function"):
        check(*blobs(60), only_predicts)
