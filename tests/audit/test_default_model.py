"""The blend that audits a table by default."""

import builtins

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.linear_model import Ridge

from enoughdata._tables import boosting
from enoughdata._tables.blend import BlendClassifier, BlendRegressor, leverages, stacked_weight

RNG = np.random.default_rng(0)
X = RNG.uniform(-1, 1, size=(2500, 10))
CURVED = np.sin(4 * X[:, 0]) * X[:, 1] + (X[:, 2] > 0)
STRAIGHT = X @ RNG.normal(size=10) + RNG.normal(scale=0.3, size=len(X))
BOOSTERS = pytest.mark.parametrize("lightgbm", [boosting.lightgbm_release(), None])


def test_it_has_no_step():
    before, after = (BlendRegressor().fit(X[:n], CURVED[:n]).score(X[600:], CURVED[600:]) for n in (499, 501))
    assert abs(after - before) < 0.03


@BOOSTERS
@pytest.mark.parametrize("classes", [None, 2, 3])
def test_the_weight_goes_to_the_members_that_suit_the_target(classes, lightgbm):
    for target, is_linear in ((STRAIGHT, True), (CURVED + 3 * X[:, 3] ** 2, False)):
        model = BlendRegressor(lightgbm)
        if classes:
            model = BlendClassifier(lightgbm)
            target = np.searchsorted(np.quantile(target, np.arange(1, classes) / classes), target)
        model.fit(X[:800], target[:800])
        assert (model.weights_["linear"] > 0.6) == is_linear
        assert sum(model.weights_.values()) == pytest.approx(1)
        assert model.score(X[800:], target[800:]) > 0.75


@BOOSTERS
@pytest.mark.parametrize("rows", [2, 3, 5, 12])
def test_a_few_rows_with_a_class_of_one_are_enough(rows, lightgbm):
    y = np.array(["a", "b", "c", *"aaaaaaaaa"])[:rows]
    probabilities = BlendClassifier(lightgbm).fit(X[:rows], y).predict_proba(X[:20])
    assert probabilities.shape == (20, len(set(y)))
    assert probabilities.sum(axis=1) == pytest.approx(1)
    assert np.isfinite(BlendRegressor(lightgbm).fit(X[:rows], STRAIGHT[:rows]).predict(X[:20])).all()


@BOOSTERS
def test_rows_without_weight_teach_nothing(lightgbm):
    is_real = np.arange(600) % 2 == 0
    y = np.where(is_real, CURVED[:600], 50)
    model = BlendRegressor(lightgbm).fit(X[:600], y, sample_weight=is_real)
    assert model.score(X[600:], CURVED[600:]) > 0.5


def test_a_target_far_from_zero_is_learned_as_well():
    model = BlendRegressor(boosting.lightgbm_release())
    near, far = (
        clone(model).fit(X[:300], CURVED[:300] + shift).predict(X[300:]) - shift for shift in (0, 1e9)
    )
    assert np.corrcoef(near, far)[0, 1] > 0.97


@pytest.mark.parametrize("rows", [8, 40])
def test_leverages_give_the_residuals_of_refitting_without_each_row(rows):
    inputs = np.column_stack([X[:rows], np.full(rows, 10)])
    y = STRAIGHT[:rows]
    weight = np.linspace(0.5, 2, rows)
    ridge = Ridge(3, fit_intercept=False)
    residuals = y - ridge.fit(inputs, y, weight).predict(inputs)
    refitted = [
        y[row] - ridge.fit(inputs, y, weight * (np.arange(rows) != row)).predict(inputs)[row]
        for row in range(rows)
    ]
    assert residuals / (1 - leverages(X[:rows], weight, 3)) == pytest.approx(refitted)


def test_noise_that_more_trees_would_remove_does_not_count_against_them():
    wanted, new_errors, old_errors, noise = RNG.normal(size=(4, 20_000, 1))
    members = wanted + new_errors, wanted + old_errors + noise
    ones = np.ones(len(wanted))
    assert stacked_weight(*members, ones, wanted, ones, usual=0.1) == pytest.approx(1 / 2, abs=0.02)
    assert stacked_weight(*members, 0 * ones, wanted, ones, usual=0.1) == pytest.approx(2 / 3, abs=0.03)


def test_lightgbm_without_openmp_is_done_without(monkeypatch):
    real = builtins.__import__

    def without_openmp(name, *arguments, **options):
        if name == "lightgbm":
            raise OSError("Library not loaded: @rpath/libomp.dylib")
        return real(name, *arguments, **options)

    monkeypatch.setattr(builtins, "__import__", without_openmp)
    release = boosting.lightgbm_release.__wrapped__()
    assert release is None
    assert BlendRegressor(release).fit(X[:500], CURVED[:500]).score(X[500:], CURVED[500:]) > 0.6
