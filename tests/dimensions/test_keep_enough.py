import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

import enoughdata as ed
from enoughdata._tables.columns.keep_enough import fewest_enough


@pytest.fixture(scope="module")
def problem():
    """``a`` and ``b`` explain 75% and 19% of the target, and ``c`` 3%. ``twin`` repeats ``a``."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(400, 7)), columns=["n0", "a", "n1", "b", "n2", "c", "n3"])
    y = 2 * X.a + X.b + 0.4 * (X.c + rng.normal(size=400))
    return X.assign(twin=X.a + rng.normal(size=400) / 50), y


def kept(selector, X, y):
    return set(selector.fit(X, y).get_feature_names_out())


def test_it_passes_scikit_learns_checks():
    results = check_estimator(ed.KeepEnough(2), on_fail=None, on_skip=None)
    assert [(r["check_name"], r["exception"]) for r in results if r["status"] == "failed"] == []
    assert len(results) > 30


def test_a_copy_does_not_take_the_place_of_a_weaker_column(problem):
    selector = ed.KeepEnough(3)
    assert kept(selector, *problem) in ({"a", "b", "c"}, {"twin", "b", "c"})
    assert sorted(selector.ranking_) == list(range(1, 9))
    assert selector.ranking_[[3, 5]].tolist() == [2, 3]
    assert len(kept(ed.KeepEnough(99), *problem)) == 8


@pytest.mark.parametrize("seed", range(4))
def test_exact_copies_do_not_all_go_at_once(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(300, 14))
    y = 3 * X[:, 0] + X[:, 1:].sum(axis=1) / 2
    assert kept(ed.KeepEnough(1), np.column_stack([X, X[:, 0], X[:, 0]]), y) < {"x0", "x14", "x15"}


@pytest.mark.parametrize(("max_loss", "count"), [(None, 3), (0.1, 2), (0.4, 1)])
def test_a_larger_loss_needs_fewer_columns(problem, max_loss, count):
    selector = ed.KeepEnough(max_loss=max_loss, model=LinearRegression())
    assert len(kept(selector, *problem)) == count
    assert selector.scores_[8] == pytest.approx(0.97, abs=0.01)


@pytest.mark.parametrize(("dear", "cheap"), [("a", "twin"), ("twin", "a")])
def test_with_costs_the_cheaper_of_two_copies_stays(problem, dear, cheap):
    costs = dict.fromkeys(problem[0], 0) | {dear: 100, cheap: 5, "b": 500, "c": 1}
    assert kept(ed.KeepEnough(costs=costs, model=LinearRegression()), *problem) == {cheap, "b", "c"}


def test_an_interaction_a_category_and_gaps_count_and_an_identifier_comes_last():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(600, 8))).add_prefix("x").assign(ward=rng.choice(list("abc"), 600))
    y = (X.x0 * X.x1 > 0) + (X.ward == "b") * 1.0 + rng.normal(size=600) / 10
    X = X.assign(x0=X.x0.mask(rng.random(600) < 0.05), patient_id=np.argsort(np.argsort(y)))
    selector = ed.KeepEnough(3)
    assert kept(selector, X, y) == {"x0", "x1", "ward"}
    assert selector.ranking_[-1] == 10


def test_a_few_of_many_interchangeable_columns_cover_every_class():
    rng, y = np.random.default_rng(0), np.arange(120) % 4
    marks = np.repeat([0, 1, 2, 9], [100, 10, 5, 85])  # The class in which each column is high.
    X = rng.normal(size=(120, 200)) + 3 * (y[:, None] == marks)
    assert cross_val_score(make_pipeline(ed.KeepEnough(10), LogisticRegression()), X, y, cv=3).mean() > 0.95


@pytest.mark.parametrize("needed", [1, 2, 7, 29, 30])
def test_the_search_finds_the_first_count_that_is_enough(needed):
    assert fewest_enough(30, lambda count: count >= needed, 8) == needed


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"k": 0}, "k must be a whole number"),
        ({"k": 2, "max_loss": 0.1}, "Leave one out"),
        ({"max_loss": -1}, "max_loss must be a number from 0"),
        ({"costs": {"a": 1}}, "no cost for 'n0'"),
        ({"costs": [1, 2]}, "by its name"),
        ({"costs": {"n0": -1}}, "the cost of 'n0' is -1"),
    ],
)
def test_bad_options_name_their_remedy(problem, options, message):
    with pytest.raises(ed.InputError, match=message):
        ed.KeepEnough(**options).fit(*problem)
