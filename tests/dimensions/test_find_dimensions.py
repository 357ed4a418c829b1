import numpy as np
import pandas as pd
import pytest
from scipy import stats

import enoughdata as ed
from enoughdata._tables.columns import statistics

RELATED = ["necessary", "redundant"]


def noise(rows, columns, seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(rng.normal(size=(rows, columns))).add_prefix("x"), rng


def related(found):
    return set(found.verdicts.index[found.verdicts.isin(RELATED)])


def test_each_kind_of_column_gets_its_verdict():
    X, rng = noise(1000, 20)
    X = X.assign(copy=X.x1, total=X.x2 + X.x3, product=X.x4 * X.x5, constant=1.0, noise_copy=X.x9)
    y = X.x0 + X.x1 + X.x2 + X.x3 + X.x4 + X.x5 + X["product"] + rng.normal(size=1000) / 2
    found = ed.find_dimensions(X, y)
    assert found.verdicts.index.tolist() == X.columns.tolist()
    assert found.verdicts["x0"] == "necessary"
    assert set(found.verdicts[["x1", "copy", "x2", "x3", "total", "product"]]) == {"redundant"}
    assert set(found.verdicts[["constant", "noise_copy", *X.columns[6:20]]]) == {"unrelated"}
    assert found.evidence.loc["copy", "recovered_from"] == ["x1"]
    assert found.constants == ["constant"]
    assert found.groups[:2] == [["x1", "copy"], ["x2", "x3", "total"]]


@pytest.mark.parametrize(
    ("target", "expected", "columns"),
    [
        (lambda X: X.x0 * X.x1 > 0, {"x0", "x1"}, 150),
        (lambda X: np.cos(3 * X.x0) + X.x1**2, {"x0", "x1"}, 50),
        (lambda X: X.x0 * X.x1 * X.x2 > 0, {"x0", "x1", "x2"}, 6),
    ],
)
def test_interactions_and_curves_are_seen(target, expected, columns):
    X, _ = noise(1500, columns)
    found = ed.find_dimensions(X, target(X))
    assert set(found.verdicts.index[found.verdicts == "necessary"]) == related(found) == expected


def test_correlated_noise_is_not_signal():
    X, rng = noise(400, 30)
    X.iloc[:, 10:] = X.iloc[:, 10:] / 4 + rng.normal(size=(400, 1))
    X.iloc[:, 1:4] = X.iloc[:, 1:4] / 4 + X[["x0"]].to_numpy()
    assert related(ed.find_dimensions(X, X.x0 + rng.normal(size=400) > 0)) == {"x0", "x1", "x2", "x3"}


def test_false_alarms_are_rare_across_many_columns():
    alarms = 0
    for seed in range(30):
        X, rng = noise(80, 100, seed)
        alarms += bool(related(ed.find_dimensions(X, rng.random(80) < 0.2, random_state=seed)))
    assert alarms <= 4


def test_few_rows_and_many_columns_are_undecided():
    X, _ = noise(30, 500)
    verdicts = ed.find_dimensions(X.to_numpy(), X.x0 > 0).verdicts
    assert verdicts[0] == "necessary"
    assert set(verdicts[1:]) == {"undecided"}


def test_many_faint_columns_are_not_called_unrelated():
    X, rng = noise(1200, 150)
    verdicts = ed.find_dimensions(X, 3 * X.x0 + X.sum(axis=1) + 8 * rng.normal(size=1200)).verdicts
    assert (verdicts == "unrelated").mean() < 0.4


def test_mixed_columns_identifiers_and_leaks():
    rng, rows = np.random.default_rng(0), 800
    town, y = rng.integers(80, size=rows), np.sort(rng.integers(2, size=rows))
    hint = np.where(rng.random(rows) < 0.8, y, 1 - y)
    X = pd.DataFrame(
        {
            "patient_id": np.arange(rows),
            "code": [f"c{row}" for row in rng.permutation(rows)],
            "random_town": town.astype(str),
            "town": (2 * (town // 2) + hint).astype(str),
            "gap": np.where(rng.random(rows) < 0.1 + 0.4 * y, np.nan, rng.normal(size=rows)),
            "note": [
                f"seen by {a} on day {b}, {'poorly' if c else 'fine'}"
                for a, b, c in zip(town, rng.integers(99, size=rows), hint, strict=True)
            ],
            "when": pd.to_datetime(rng.integers(9000, size=rows), unit="D"),
            "outcome": np.array(["home", "ward"])[y],
        }
    )
    found = ed.find_dimensions(X.drop(columns="outcome"), y)
    assert related(found) - {"random_town"} == {"town", "gap", "note"}
    assert found.verdicts[["patient_id", "code", "when"]].tolist() == ["unrelated"] * 3
    assert (found.identifiers, found.leaks) == (["patient_id", "code"], [])
    assert ed.find_dimensions(X, y).leaks == ["outcome"]


def test_traits_of_a_group_are_not_signal_once_groups_are_named():
    traits, rng = noise(60, 20)
    groups = np.repeat(np.arange(60), rng.integers(5, 15, 60))
    y = rng.integers(2, size=60)[groups]
    X = traits.iloc[groups].assign(real=y + rng.normal(size=len(y)))
    assert len(related(ed.find_dimensions(X, y))) > 5
    found = ed.find_dimensions(X, y, groups=groups)
    assert related(found) == {"real"}
    assert "unrelated" not in set(found.verdicts)


def test_drifting_columns_are_not_signal_once_time_is_named():
    steps, rng = noise(600, 15)
    X = steps.cumsum().assign(real=rng.normal(size=600))
    y = rng.normal(size=600).cumsum() / 5 + 2 * X.real
    assert len(related(ed.find_dimensions(X, y))) > 3
    assert related(ed.find_dimensions(X, y, time=np.arange(600))) == {"real"}
    followed = ed.find_dimensions(X, X.x0 + steps.x1 / 3, time=np.arange(600)).verdicts
    assert followed["x0"] != "unrelated"


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        (np.eye(20), np.ones(20), "constant"),
        (np.eye(5), np.arange(5), "need 10 labelled rows"),
        (np.zeros((20, 4, 4)), np.arange(20), "must be a table"),
        (pd.DataFrame(np.ones((20, 2)), columns=["a", "a"]), np.arange(20), "name of its own"),
    ],
)
def test_bad_input_names_its_remedy(X, y, message):
    with pytest.raises(ed.InputError, match=message):
        ed.find_dimensions(X, y)


@pytest.mark.parametrize("scale", [10, 1000])
def test_a_difference_of_two_columns_that_say_nothing_alone(scale):
    X, rng = noise(600, 10)
    X = X.assign(start=scale * X.x1, end=scale * X.x1 + X.x2).drop(columns=["x1", "x2"])
    y = X.x0 + X.end - X.start + rng.normal(size=600) / 5
    found = ed.find_dimensions(X, y)
    assert (
        set(found.verdicts.index[found.verdicts == "necessary"]) == related(found) == {"x0", "start", "end"}
    )
    assert ed.DropUnrelated().fit(X, y).get_feature_names_out().tolist() == ["x0", "start", "end"]


def test_a_three_way_interaction_beside_a_main_effect():
    X, _ = noise(1000, 30)
    X["twin"] = X.x9 + X.x10 / 5
    assert related(ed.find_dimensions(X, X.x0 + 1.5 * np.sign(X.x1 * X.x2 * X.x3))) == {
        "x0",
        "x1",
        "x2",
        "x3",
    }


def test_a_quantity_named_index_is_no_identifier():
    X, rng = noise(300, 3)
    X["price_index"] = rng.integers(10_000, 90_000, 300)
    found = ed.find_dimensions(X, X.price_index / 5000 + X.x0)
    assert (found.verdicts["price_index"], found.identifiers) == ("necessary", [])


@pytest.mark.parametrize("seed", range(3))
def test_a_leak_of_a_skewed_target(seed):
    X, _ = noise(500, 3, seed)
    y = np.exp(2 * X.pop("x0"))
    assert ed.find_dimensions(X.assign(with_tax=1.2 * y), y).leaks == ["with_tax"]


def test_a_risk_factor_of_a_rare_outcome_is_not_called_unrelated():
    verdicts = []
    for seed in range(10):
        X, rng = noise(1000, 2, seed)
        X["smoker"] = rng.random(1000) < 0.2
        odds = np.exp(X.x0 - 3.8) * 2.5**X.smoker
        verdicts.append(ed.find_dimensions(X, rng.random(1000) < odds / (1 + odds)).verdicts["smoker"])
    assert set(verdicts) == {"necessary", "undecided"}


def test_a_rare_class_needs_events_only_if_the_metric_counts_classes_equally():
    X, rng = noise(1500, 12)
    y = np.where(rng.random(1500) < 0.008, "rare", np.where(X.x0 > 0, "high", "low"))
    assert (ed.find_dimensions(X, y, metric="accuracy").verdicts == "unrelated").sum() >= 9
    balanced = ed.find_dimensions(X, y, metric="balanced_accuracy")
    assert "unrelated" not in set(balanced.verdicts)
    assert f"{(y == 'rare').sum()} rows of the rarest class" in balanced.evidence.reason["x5"]


@pytest.mark.parametrize("seed", range(3))
def test_the_column_that_sets_the_size_of_a_heavy_tail_is_not_unrelated(seed):
    X, rng = noise(1000, 4, seed)
    y = X.x0 + np.where(rng.random(1000) < 0.03, np.exp(6 + X.x1), 0) + rng.normal(size=1000) / 2
    assert ed.find_dimensions(X, y).verdicts["x1"] != "unrelated"


def test_a_column_that_matters_only_in_a_corner_of_the_others_is_not_unrelated():
    X, rng = noise(1000, 20)
    corner = (X.x0 > 0.3) & (X.x1 > 0.3)
    y = np.where(corner & (X.x2 > 0) == (X.x0 > 1), X.x0 > 1, corner & (X.x0 <= 1)) ^ (
        rng.random(1000) < 0.03
    )
    verdicts = ed.find_dimensions(X, y).verdicts
    assert verdicts["x2"] != "unrelated"
    assert (verdicts[3:] == "unrelated").mean() > 0.7


def test_weak_columns_beside_a_strong_one_do_not_add_up_to_a_loss():
    X, rng = noise(1000, 41)
    y = X.x0 + 0.035 * X.iloc[:, 1:31].sum(axis=1) + 0.5 * rng.normal(size=1000)
    dropped = (ed.find_dimensions(X, y).verdicts[1:31] == "unrelated").sum()
    assert dropped * 0.035**2 / y.var() < 0.01 < 30 * 0.035**2 / y.var()


def test_a_column_that_moves_with_a_related_one_is_undecided():
    X, rng = noise(1000, 6)
    X["x1"] += X.x0 / 5
    evidence = ed.find_dimensions(X, X.x0 + 4 * X.x2 + rng.normal(size=1000)).evidence
    assert evidence.verdict[["x1", "x3"]].tolist() == ["undecided", "unrelated"]
    assert "moves with 'x0'" in evidence.reason["x1"]


@pytest.mark.parametrize(("rows", "columns"), [(100, 100), (80, 200)])
def test_interchangeable_columns_are_redundant_at_any_width(rows, columns):
    X, rng = noise(rows, columns)
    cause, own = rng.normal(size=(2, rows))
    X = X.div(2).add(cause, axis=0)
    assert set(ed.find_dimensions(X, cause + rng.normal(size=rows) / 3).verdicts) == {"redundant"}
    verdicts = ed.find_dimensions(X.assign(own=own), cause + own).verdicts
    assert verdicts.index[verdicts == "necessary"].tolist() == ["own"]


def test_the_shares_and_f_tests_are_scipys():
    rng = np.random.default_rng(0)
    cells = rng.integers(3, size=(60, 1))
    x = stats.zscore(cells + rng.normal(size=(60, 1)))
    y = stats.zscore(x / 3 + rng.normal(size=(60, 1)))

    line = stats.linregress(x[:, 0], y[:, 0])
    r_squared = statistics.r_squared(x, y[:, None])
    assert r_squared.item() == pytest.approx(line.rvalue**2)
    assert statistics.f_test(r_squared, 1, 60).item() == pytest.approx(line.pvalue)

    anova = stats.f_oneway(*(y[cells == cell] for cell in range(3)))
    explained, p = statistics.analysis_of_variance(cells, y)
    assert p.item() == pytest.approx(anova.pvalue)
    assert statistics.eta_squared(cells, y[:, None]).item() == pytest.approx(explained.item())


def test_the_mann_whitney_share_and_its_error_are_scipys():
    values = np.random.default_rng(0).normal(size=50)
    marked = np.arange(50) < 20
    test = stats.mannwhitneyu(values[marked], values[~marked], use_continuity=False, method="asymptotic")
    share, error = statistics.mann_whitney(values, marked)
    assert share == pytest.approx(test.statistic / (20 * 30))
    assert 2 * stats.norm.sf(abs(share - 0.5) / error) == pytest.approx(test.pvalue)


@pytest.mark.parametrize("freedom", [5, 50])
def test_wilson_and_hilferty_turn_chi_squared_into_normal_scores(freedom):
    levels = np.array([0.1, 0.5, 0.9, 0.99])
    z = (stats.chi2.ppf(levels, freedom) - freedom) / np.sqrt(2 * freedom)
    assert statistics.wilson_hilferty(z, 2 / (9 * freedom)) == pytest.approx(stats.norm.ppf(levels), abs=0.02)


def test_westfall_and_young_hold_each_test_to_itself_and_the_weaker_ones():
    scores = np.array([[1, 2, 0, 0], [3, 0, 4, 0], [2, 0, 0, 5]])
    # The weakest is matched in two versions by itself, but no test's p-value is below a stronger one's.
    assert statistics.westfall_young(scores).tolist() == [0.75, 0.75, 0.75]
    scores[1, 0] = 9
    assert statistics.westfall_young(scores).tolist() == [0.75, 0.25, 0.75]
    scores[2, 0] = 8
    assert statistics.westfall_young(scores).tolist() == [0.5, 0.25, 0.25]
