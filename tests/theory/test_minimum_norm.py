"""The closed forms, against gradient descent from zero, the paper's equations and simulation."""

import numpy as np
import pytest
from numpy.linalg import inv, norm
from numpy.testing import assert_allclose
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.utils.estimator_checks import parametrize_with_checks

from enoughdata._errors import InputError
from enoughdata.data import make_teacher
from enoughdata.dimensions import add_columns
from enoughdata.theory import MinimumNormClassifier, MinimumNormRegressor, equivalent_penalty


def descend(X, Y, penalty=0.0, steps=30_000):
    W = np.zeros((X.shape[1], Y.shape[1]))
    rate = 1 / (norm(X, 2) ** 2 + penalty)
    for _ in range(steps):
        W -= rate * (X.T @ (X @ W - Y) + penalty * W)
    return W


def predictions(X, y, n, **settings):
    return MinimumNormRegressor(**settings).fit(X[:n], y[:n]).predict(X[n:])


@parametrize_with_checks([MinimumNormRegressor(), MinimumNormClassifier(fit_intercept=True)])
def test_they_are_scikit_learn_estimators(estimator, check):
    check(estimator)


@pytest.mark.parametrize("penalty", [0.0, 3.0])
@pytest.mark.parametrize("rows", [4, 9, 15, 40])
def test_gradient_descent_from_zero_reaches_it_on_both_sides_of_the_peak(rows, penalty):
    X, y = make_teacher(rows, inputs=12, label_noise=0.5)
    fitted = MinimumNormRegressor(penalty=penalty).fit(X, y)
    assert_allclose(fitted.coef_.T, descend(X, y, penalty), atol=1e-7)


@pytest.mark.parametrize("redundancy", ["tight_frame", "repeated", "random"])
@pytest.mark.parametrize("share", [0.0, 0.5, 1.0])
def test_gradient_descent_reaches_it_with_added_columns(redundancy, share):
    X, y = make_teacher(25, inputs=6, label_noise=0.5)
    wide = add_columns(X, 100, related_share=share, redundancy=redundancy)
    assert_allclose(MinimumNormRegressor().fit(wide, y).coef_.T, descend(wide, y, steps=3000), atol=1e-7)


@pytest.mark.parametrize(("unrelated", "related"), [(0, 0), (0, 9), (20, 0), (20, 9)])
def test_equations_1_2_4_and_14(unrelated, related):
    rng = np.random.default_rng(0)
    # As in the paper, an example is a column.
    X, Y = rng.normal(size=(10, 7)), rng.normal(size=(2, 7))
    N, T = rng.normal(size=(unrelated, 7)), rng.normal(size=(related, 10))
    expected = Y @ inv(X.T @ (np.eye(10) + T.T @ T) @ X + N.T @ N) @ np.hstack([X.T, X.T @ T.T, N.T])
    assert_allclose(MinimumNormRegressor().fit(np.vstack([X, T @ X, N]).T, Y.T).coef_, expected, atol=1e-10)


def test_it_is_accurate_at_the_peak_where_the_normal_equations_are_not():
    rng = np.random.default_rng(0)
    U, V = np.linalg.qr(rng.normal(size=(2, 30, 30))).Q
    X, truth = U * np.logspace(0, -9, 30) @ V, rng.normal(size=30)
    assert norm(X.T @ inv(X @ X.T) @ X @ truth - truth) > 0.1
    assert norm(MinimumNormRegressor().fit(X, X @ truth).coef_ - truth) < 1e-5


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("rows", [10, 30, 80])
def test_a_tight_frame_changes_no_prediction(rows, dtype):
    X, y = make_teacher(200, label_noise=1.0)
    wide = add_columns(X.astype(dtype), 200, related_share=1.0)
    assert_allclose(predictions(wide, y, rows), predictions(X, y, rows), atol=1e-3)


@pytest.mark.parametrize(("rows", "expected"), [(10, 20 * (1 - 10 / 20) + 10 / 9), (40, 20 / 19)])
def test_its_simulated_risk_is_the_known_one(rows, expected):
    # With unit label noise: ‖w‖²(1 − n/p) + n/(p − n − 1), and p/(n − p − 1) past the peak.
    rng = np.random.default_rng(0)
    risks = []
    for X in rng.normal(size=(400, rows, 20)):
        fitted = MinimumNormRegressor().fit(X, X.sum(axis=1) + rng.normal(size=rows))
        risks.append(norm(fitted.coef_ - 1) ** 2)
    assert np.mean(risks) == pytest.approx(expected, rel=0.06)


@pytest.mark.parametrize("share", [0.0, 0.25])
def test_many_noise_columns_approach_the_equivalent_penalty(share):
    X, y = make_teacher(120)
    gaps = []
    for added in (120, 1200, 12_000):
        sigma = np.sqrt(5 / equivalent_penalty(added, sigma=1, related_share=share, minimal=30))
        wide = add_columns(X, added, related_share=share, scale=sigma, redundancy="repeated")
        ridge = Ridge(alpha=5, fit_intercept=False).fit(X[:20], y[:20]).predict(X[20:])
        gaps.append(norm(predictions(wide, y, 20) - ridge) / norm(ridge))
    assert gaps[2] < gaps[1] / 2 < gaps[0] / 4
    assert gaps[2] < 0.025


def test_the_penalty_has_its_two_regimes():
    assert equivalent_penalty(500, sigma=0.1) == pytest.approx(5)
    mix = {"sigma": 0.5, "related_share": 0.2}
    # Eq. 16 with r = 2 copies: d(1 − ν)σ² / (r + 1).
    assert equivalent_penalty(300, minimal=30, **mix) == pytest.approx(240 * 0.25 / 3)
    assert equivalent_penalty(1, minimal=30, regime="many", **mix) == pytest.approx(30)
    assert equivalent_penalty(1e9, minimal=30, **mix) == pytest.approx(30)
    assert equivalent_penalty(10, regime="few", **mix) == pytest.approx(2)
    assert equivalent_penalty(10, minimal=10**9, **mix) == pytest.approx(2)
    assert equivalent_penalty(500, sigma=1, related_share=1, minimal=30) == 0


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"related_share": 40}, "from 0 to 1"),
        ({"related_share": 0.5}, "minimal="),
        ({"regime": "many"}, "no limit"),
        ({"regime": "mani"}, "Did you mean 'many'"),
    ],
)
def test_a_penalty_that_cannot_be_worked_out_is_refused(settings, message):
    with pytest.raises(InputError, match=message):
        equivalent_penalty(10, sigma=1, **settings)


def test_an_intercept_is_free():
    X, y = make_teacher(8, inputs=12)
    ours, theirs = MinimumNormRegressor(fit_intercept=True), LinearRegression()
    assert_allclose(ours.fit(X + 3, y + 50).predict(X), theirs.fit(X + 3, y + 50).predict(X), atol=1e-8)


def test_the_classifier_descends_to_targets_of_plus_and_minus_one():
    X, y = make_teacher(12, task="classification")
    fitted = MinimumNormClassifier().fit(X, np.array(["no", "yes"])[y])
    assert_allclose(fitted.coef_.T, descend(X, 2.0 * y[:, None] - 1, steps=3000), atol=1e-8)
    assert (fitted.predict(X) == "yes").tolist() == (y == 1).tolist()
