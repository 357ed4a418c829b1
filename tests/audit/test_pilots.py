"""What an audit says of a small pilot, against worlds whose truth is known."""

from dataclasses import astuple

import numpy as np
import pytest
from scipy.special import ndtr
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.neighbors import KNeighborsClassifier, NearestCentroid

import enoughdata as ed


def audit(X, y, model, **options):
    return ed.audit(X, y, model, **{"only": "forecast", "repeats": 2, "n_jobs": 1} | options)


def two_clouds(rows, seed=0, columns=8, apart=1.0):
    """The best possible accuracy is Φ(apart)."""
    rng = np.random.default_rng(seed)
    y = rng.integers(2, size=rows)
    return rng.normal(size=(rows, columns)) + (2 * y[:, None] - 1) * apart / np.sqrt(columns), y


@pytest.fixture(scope="module")
def report():
    return audit(*two_clouds(200), NearestCentroid(), goal=0.88, repeats=5, slice_by=np.arange(200) % 2)


def test_intervals_hold_the_score_of_the_model_trained_on_that_many_rows():
    held, met = [], []
    for seed in range(25):
        X, y = two_clouds(4600, seed, columns=20)
        truths = [NearestCentroid().fit(X[:n], y[:n]).score(X[600:], y[600:]) for n in (60, 600)]
        said = audit(X[:60], y[:60], NearestCentroid(), goal=truths[0] + 0.02, sizes=[12, 24, 48]).forecast
        held.append(
            [said.at(n).low <= truth <= said.at(n).high for n, truth in zip((60, 600), truths, strict=True)]
        )
        met.append(said.reached_at is not None)
    assert np.mean(held, axis=0).min() >= 0.8
    assert sum(met) <= 2


def test_the_score_now_is_the_forecast_at_all_the_rows_and_every_row_was_tested(report):
    summary, now = report.to_dict(), report.curve.now
    assert (now.n, summary["method"]["test_rows"], report.curve.sizes[-1]) == (200, 200, 160)
    assert astuple(report.forecast.at(200)) == (now.value, now.low, now.high)
    assert now.low < ndtr(1) < now.high
    binomial = 2 * 1.645 * np.sqrt(now.value * (1 - now.value) / 200)
    assert 0.9 * binomial < now.high - now.low < 1.6 * binomial
    assert summary["curve"]["evidence"]["training"] > report.curve.mean[-1]
    assert summary["data"]["events"] == np.bincount(two_clouds(200)[1]).min()


def test_areas_classes_and_slices_count_the_luck_of_their_rows(report):
    assert np.ptp(report.to_dict()["curve"]["autc_interval"]) > 0.06
    for part in report.forecast.classes + report.forecast.slices:
        assert np.ptp(part.now_interval) > 2 * 1.4 * np.sqrt(part.now * (1 - part.now) / part.rows)


def test_every_answer_is_read_off_one_distribution_which_a_saved_report_rebuilds(report, tmp_path):
    future, loaded = report.forecast, ed.Report.load(report.save(tmp_path).parent).forecast
    for n in (5, 50, 200, 777, 20_000):
        said = future.at(n)
        assert loaded.at(n) == said
        assert [future.chance(goal, n) for goal in astuple(said)] == pytest.approx([0.5, 0.95, 0.05])
    assert [future.at(point.n).low for point in future.points] == [point.low for point in future.points]
    goal = future.at(900, level=0.6).low
    assert future.plan(goal, confidence=0.8).more == pytest.approx(700, rel=0.02)
    needed = future.size_for(future.at(20_000).value)
    assert future.chance(future.at(20_000).value, needed.high) == pytest.approx(
        0.95 * needed.chance, abs=0.01
    )


def test_a_goal_is_met_only_when_the_whole_interval_is_past_it(report):
    X, y, low = *two_clouds(200), report.curve.now.low
    missed, met = (
        audit(X, y, NearestCentroid(), goal=low + step, repeats=5).forecast for step in (1e-3, -1e-3)
    )
    assert missed.reached_at is None
    assert missed.size_for_goal.value >= 200
    assert met.size_for_goal.value < met.reached_at <= 200


def test_seeds_agree_on_the_chance_of_a_goal_that_is_in_doubt(report):
    goal = report.forecast.at(800).value
    others = [
        audit(*two_clouds(200), NearestCentroid(), repeats=5, random_state=seed) for seed in range(1, 6)
    ]
    assert np.std([one.forecast.chance(goal, 800) for one in (report, *others)], ddof=1) < 0.1


def test_an_unsteady_model_is_repeated_more_often_whatever_the_goal(report):
    unsteady = [audit(*two_clouds(200), Erratic(), goal=goal, repeats=5) for goal in (None, 0.7)]
    assert unsteady[0].to_dict()["method"]["repeats"] > report.to_dict()["method"]["repeats"]
    assert unsteady[0].to_dict()["curve"] == unsteady[1].to_dict()["curve"]


def test_jobs_change_nothing(report):
    parallel = audit(*two_clouds(200), NearestCentroid(), repeats=5, n_jobs=2)
    assert parallel.to_dict()["curve"] == report.to_dict()["curve"]


class Erratic(NearestCentroid):
    """Is right or wrong throughout, as its training rows happen to fall."""

    def fit(self, X, y):
        return super().fit(X, y if np.sum(X > 0) % 2 else 1 - y)


def test_an_answer_that_has_not_settled_says_so(report):
    assert "another seed" in " ".join(audit(*two_clouds(200), Erratic(), sizes=[40, 80, 160]).warnings)
    assert "another seed" not in " ".join(report.warnings)


def test_a_perfect_score_on_few_rows_is_not_certain():
    said = audit(*two_clouds(38, apart=9), LogisticRegression())
    assert said.curve.mean[-1] == said.curve.now.high == 1
    assert 0.88 < said.curve.now.low < 0.96  # Jeffreys' interval for 38 of 38 starts at 0.951.
    assert said.to_dict()["curve"]["autc_interval"][0] < 0.97


@pytest.mark.parametrize("model", [LogisticRegression(), KNeighborsClassifier(1)])
@pytest.mark.parametrize("metric", ["accuracy", "roc_auc"])
def test_coin_flips_are_promised_nothing(model, metric):
    said = audit(*two_clouds(300, apart=0), model, goal=0.6, metric=metric)
    assert said.forecast.points[-1].value < said.curve.now.value + 0.02
    assert said.forecast.size_for_goal.chance < 0.5
    assert said.forecast.plan(0.6).more is None


@pytest.mark.parametrize("metric", ["rmse", "mae", "r2"])
def test_least_squares_is_forecast_to_close_its_gap_in_every_unit(metric):
    """With p columns and n rows, its squared error is 1 + p / (n − p − 1) times the noise's variance."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(150, 40))
    said = audit(X, 1000 * (X[:, 0] + rng.normal(size=150)), LinearRegression(), metric=metric)
    before, after = said.curve.mean[-1], said.forecast.at(1500).value
    shrinks = np.sqrt((1 - after) / (1 - before)) if metric == "r2" else after / before
    assert shrinks == pytest.approx(np.sqrt((1 + 40 / 1459) / (1 + 40 / 79)), abs=0.08)


def test_a_metric_without_bounds_is_forecast_and_rebuilt(tmp_path):
    profit = ed.Metric(
        "profit",
        lambda y, said: np.mean(np.where(y == said, 30, -70)),
        greater_is_better=True,
        range=(-np.inf, np.inf),
    )
    said = audit(*two_clouds(200), NearestCentroid(), metric=profit, goal=500)
    assert said.curve.now.low < 100 * ndtr(1) - 70 < said.curve.now.high < 30
    assert said.forecast.size_for_goal.chance < 0.01
    assert ed.Report.load(said.save(tmp_path).parent).forecast.at(999) == said.forecast.at(999)


def test_few_events_and_single_examples_are_named():
    X, y = two_clouds(300)
    said = audit(X, np.where(np.argsort(-y) < 25, "died", "lived"), NearestCentroid())
    assert said.to_dict()["data"]["events"] == 25
    assert "Only 25 of the 300 rows are 'died'" in " ".join(said.warnings)
    said = audit(X, np.r_[y[1:], 7], NearestCentroid())
    assert "A class with a single row cannot be both learned and tested: '7'" in " ".join(said.warnings)
