import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import auc

import enoughdata as ed

SIZES = 2 ** np.arange(4, 12)


def errors(worth=1.0, noise=0.0, seed=0, repeats=5):
    scatter = np.random.default_rng(seed).normal(0, noise, (len(SIZES), repeats))
    return ed.Curve(SIZES, (worth * SIZES[:, None]) ** -0.3 + scatter, metric="error")


def test_autc_and_its_interval_follow_their_definitions():
    curve = errors(noise=0.01)
    areas = [auc(np.log10(SIZES), repeat) / np.log10(128) for repeat in curve.scores.T]
    assert curve.autc() == pytest.approx(auc(SIZES, curve.mean) / (2048 - 16))
    assert curve.autc(log=True) == pytest.approx(np.mean(areas))
    assert curve.autc_interval(log=True) == pytest.approx(
        stats.t.interval(0.9, 4, np.mean(areas), stats.sem(areas))
    )


def test_missing_repeats_and_unsorted_sizes():
    curve = ed.Curve([30, 10, 20], [[0.9, np.nan], [0.5, 0.7], [np.nan, np.nan]], metric="accuracy")
    assert curve.sizes.tolist() == [10, 30]
    assert curve.autc() == pytest.approx(0.75)
    assert len(curve.to_frame()) == 3
    assert ed.Curve([10, 30], [0.5, 0.7], metric="accuracy").autc_interval() == (0, 1)


@pytest.mark.parametrize("worth", [0.25, 1, 8])
def test_the_multiplier_is_the_horizontal_gap(worth):
    comparison = ed.compare({"all": errors(), "trimmed": errors(worth)})
    assert comparison.multiplier["trimmed"].value == pytest.approx(worth)
    assert comparison.autc_difference["trimmed"].value == pytest.approx(
        errors(worth).autc() - errors().autc()
    )


def test_the_multipliers_interval_holds_about_as_often_as_it_says():
    gaps = [
        ed.compare({"a": errors(1, 0.01, k), "b": errors(4, 0.01, 999 - k)}).multiplier["b"]
        for k in range(150)
    ]
    assert 0.84 <= np.mean([gap.low <= 4 <= gap.high for gap in gaps]) <= 0.98


def test_pairing_removes_the_luck_that_curves_share():
    base = errors(noise=0.02)
    difference = ed.compare({"a": base, "b": ed.Curve(SIZES, base.scores + 0.001, "error")}).autc_difference[
        "b"
    ]
    assert (difference.low, difference.high) == pytest.approx((0.001, 0.001))
    unpaired = ed.compare({"a": base, "b": errors(noise=0.02, repeats=4)}).autc_difference["b"]
    assert unpaired.high - unpaired.low > 0.005


def test_one_plot_shows_names_as_text():
    ax = ed.compare({"$x^$": errors(), "_b": errors(2)}).plot()
    ax.figure.canvas.draw()
    assert [text.get_text() for text in ax.get_legend().get_texts()] == [r"\$x^\$", "_b"]


@pytest.mark.parametrize(
    ("sizes", "scores", "message"),
    [
        ([10, 0], [0.5, 0.6], "size 2 is 0"),
        ([10, 20], [0.5, 87], "score 87 at size 20"),
        ([10, 10], [0.5, 0.6], "occurs twice"),
        ([10, 20], [0.5], "one row of scores for each size"),
    ],
)
def test_a_bad_curve_is_refused(sizes, scores, message):
    with pytest.raises(ed.InputError, match=message):
        ed.Curve(sizes, scores, metric="accuracy")


def test_curves_of_different_metrics_are_not_compared():
    with pytest.raises(ed.InputError, match="different metrics"):
        ed.compare({"a": errors(), "b": ed.Curve(SIZES, errors().scores, "accuracy")})


def test_repeats_that_one_curve_lacks_do_not_make_a_difference():
    whole = errors(noise=0.01)
    scores = whole.scores.copy()
    scores[-1, 1:] = np.nan
    cut = ed.Curve(SIZES, scores, "error")
    assert ed.compare({"whole": whole, "cut": cut}).multiplier["cut"].value == 1
    assert np.ptp(cut.autc_interval()) > np.ptp(whole.autc_interval())
    assert ed.Curve([10, 20], [[0.5, np.nan], [np.nan, 0.7]], "accuracy").autc_interval() == (0, 1)


def test_a_curve_that_never_learns_is_charged_its_last_size_only_beside_one_that_does():
    flat = ed.Curve(SIZES, np.full((8, 3), 0.5), "error")
    assert ed.compare({"flat": flat, "learning": errors(repeats=3)}).multiplier[
        "learning"
    ].low == pytest.approx(128)
    assert ed.compare({"flat": flat, "same": flat}).multiplier["same"].value == 1
