import numpy as np
import pandas as pd
import pytest
from fake_models import OffBy, Spy, noted, numbered, spied
from sklearn import metrics
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_breast_cancer, load_iris
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_selection import SelectKBest
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC

import enoughdata as ed


def measure(*arguments, **options):
    return ed.learning_curve(*arguments, **{"n_jobs": 1} | options)


def test_a_known_curve_is_measured_exactly():
    curve = measure(OffBy(), numbered(500), np.arange(500.0), sizes=[100, 10, 20], repeats=3, metric="mae")
    assert curve.sizes.tolist() == [10, 20, 100]
    assert curve.scores == pytest.approx(np.repeat([[10], [5], [1]], 3, axis=1))
    assert curve.autc() == pytest.approx((7.5 * 10 + 3 * 80) / 90)
    assert curve.autc(log=True) == pytest.approx(7.5 * np.log10(2) + 3 * np.log10(5))
    assert curve.to_frame().query("n == 20")["score"].tolist() == pytest.approx([5, 5, 5])


def test_default_sizes_run_from_twenty_to_every_training_row():
    sizes = measure(OffBy(), numbered(1000), np.arange(1000.0), repeats=1).sizes
    assert (sizes[0], sizes[-1]) == (20, 800)
    assert np.all(sizes[1:] / sizes[:-1] < 2.1)


@pytest.mark.parametrize("names", [np.array([0, 1]), np.array(["sick", "well"])])
def test_class_metrics_agree_with_scikit_learn(names):
    X, y = load_breast_cancer(return_X_y=True)
    y, weight = names[y], np.random.default_rng(0).uniform(0.5, 2, len(y))
    train, test = slice(0, None, 2), slice(1, None, 2)
    model = GaussianNB().fit(X[train], y[train], sample_weight=weight[train])
    predicted, probabilities, w = (
        model.predict(X[test]),
        model.predict_proba(X[test]),
        {"sample_weight": weight[test]},
    )
    expected = {
        "accuracy": metrics.accuracy_score(y[test], predicted, **w),
        "error": metrics.zero_one_loss(y[test], predicted, **w),
        "balanced_accuracy": metrics.balanced_accuracy_score(y[test], predicted, **w),
        "f1": metrics.f1_score(y[test], predicted, pos_label=1 if names[1] == 1 else "sick", **w),
        "roc_auc": metrics.roc_auc_score(y[test], probabilities[:, 1], **w),
        "log_loss": metrics.log_loss(y[test], probabilities, **w),
    }
    for name, score in expected.items():
        options = {"test": (X[test], y[test], weight[test]), "sample_weight": weight[train], "metric": name}
        curve = measure(GaussianNB(), X[train], y[train], sizes=[285], repeats=1, **options)
        assert curve.scores[0, 0] == pytest.approx(score, rel=1e-4), name


def test_number_metrics_agree_with_scikit_learn():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(80, 3)), rng.normal(size=80)
    predicted = LinearRegression().fit(X[:50], y[:50]).predict(X[50:])
    functions = {
        "rmse": metrics.root_mean_squared_error,
        "mae": metrics.mean_absolute_error,
        None: metrics.r2_score,
    }
    for name, function in functions.items():
        curve = measure(LinearRegression(), X[:50], y[:50], [50], 1, name, test=(X[50:], y[50:]))
        assert curve.scores[0, 0] == pytest.approx(function(y[50:], predicted))


def test_roc_auc_uses_the_decision_function_and_log_loss_refuses_it():
    X, y = load_iris(return_X_y=True)
    assert measure(LinearSVC(), X, y, sizes=[90], metric="roc_auc").mean[0] > 0.9
    with pytest.raises(ed.InputError, match="no predict_proba"):
        measure(LinearSVC(), X, y, metric="log_loss")


def test_a_users_metric_sees_their_own_labels(tmp_path):
    metric = ed.Metric("cats", lambda y, said: np.mean(said == "cat"), greater_is_better=False, range=(0, 1))
    curve = measure(Spy(tmp_path / "log"), numbered(40), ["cat", "dog"] * 20, sizes=[10], metric=metric)
    assert curve.mean.tolist() == [1]


def test_a_data_frame_reaches_a_pipeline_with_its_names():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {"colour": rng.choice(["red", "blue"], 100), "x": rng.normal(size=100)}, index=np.arange(100)[::-1]
    )
    model = make_pipeline(make_column_transformer((OneHotEncoder(), ["colour"])), LogisticRegression())
    assert measure(model, X, X["colour"] == "red", sizes=[40]).mean.tolist() == [1]


def test_selection_inside_the_fit_learns_nothing_from_noise():
    rng = np.random.default_rng(0)
    model = make_pipeline(SelectKBest(k=10), GaussianNB())
    curve = measure(model, rng.normal(size=(200, 2000)), rng.integers(2, size=200), sizes=[100], repeats=10)
    assert curve.mean[0] == pytest.approx(0.5, abs=0.08)


def test_scores_do_not_depend_on_the_number_of_jobs():
    X, y = load_breast_cancer(return_X_y=True)
    one, two, other = (
        measure(
            RandomForestClassifier(5), X, y, sizes=[20, 60], repeats=3, n_jobs=jobs, random_state=seed
        ).scores
        for jobs, seed in ((1, 3), (2, 3), (1, 4))
    )
    assert np.array_equal(one, two)
    assert not np.array_equal(one, other)


def test_a_fitted_warm_starting_model_starts_fresh_and_is_untouched():
    X, y = load_breast_cancer(return_X_y=True)
    fitted = RandomForestClassifier(5, warm_start=True).fit(X, y)
    trees = list(fitted.estimators_)
    fresh = measure(lambda: RandomForestClassifier(5), X, y, sizes=[20], repeats=2)
    assert np.array_equal(measure(fitted, X, y, sizes=[20], repeats=2).scores, fresh.scores)
    assert fitted.estimators_ == trees
    assert fitted.random_state is None


def test_rows_sorted_by_label_give_the_curve_of_shuffled_rows():
    X, y = load_breast_cancer(return_X_y=True)
    model, order = make_pipeline(StandardScaler(), LogisticRegression()), np.argsort(y)
    shuffled, sorted_ = (
        measure(model, X[rows], y[rows], [20, 200], 10).mean for rows in (slice(None), order)
    )
    assert sorted_ == pytest.approx(shuffled, abs=0.035)


def test_failed_fits_are_counted_and_the_rest_stand(tmp_path):
    model, y = Spy(tmp_path / "log", fails_below=20), np.arange(100) % 2
    with pytest.warns(UserWarning, match="6 of 9 fits failed"):
        curve = measure(model, numbered(100), y, sizes=[5, 10, 40], repeats=3)
    assert curve.sizes.tolist() == [40]
    assert curve.failures == {"ValueError: too few rows for this model": 6}
    with pytest.raises(ed.InputError, match=r"All 5 fits failed.*too few rows"):
        measure(model, numbered(100), y, sizes=[5])


def test_rows_without_a_target_are_left_out_and_counted(tmp_path):
    y = ["a", "b", None, np.nan] * 25
    with pytest.warns(UserWarning, match="50 rows have no target"):
        measure(Spy(tmp_path / "log"), numbered(100), y, sizes=[40], repeats=1)
    ((train, test, _),) = spied(tmp_path / "log")
    assert sorted([*train, *test]) == [row for row in range(100) if row % 4 < 2]


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_a_budget_keeps_the_small_sizes_and_says_so(tmp_path, n_jobs):
    model, y = Spy(tmp_path / "log", pause=0.01), np.arange(50_000) % 2
    with noted("curve_cut_short"):
        curve = measure(
            model, numbered(50_000), y, sizes=[4, 8, 16, 40_000], repeats=1, budget=2, n_jobs=n_jobs
        )
    assert curve.sizes.tolist() in ([4], [4, 8], [4, 8, 16])


def test_validation_rows_reach_the_last_step_transformed():
    class Validated(OffBy):
        def fit(self, X, y, X_val, y_val):
            self.error_ = X_val[0, 0]
            return self

        def predict(self, X):
            return np.full(len(X), self.error_)

    X, y = np.array([[0.0], [2.0]]), np.array([0.0, 1.0])
    pairs = {"test": (X, np.zeros(2)), "validation": (np.array([[8.0]]), np.zeros(1))}
    curve = measure(make_pipeline(StandardScaler(), Validated()), X, y, sizes=[2], metric="mae", **pairs)
    assert curve.mean.tolist() == [7]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"y": np.zeros(150)}, "target is constant"),
        ({"y": np.zeros(10)}, "150 rows but y has 10"),
        ({"y": np.linspace(0, 1, 150)}, "too many to be classes"),
        ({"sizes": [500]}, "Use sizes up to 120"),
        ({"sizes": [0.5]}, "whole numbers"),
        ({"metric": "acuracy"}, "Did you mean 'accuracy'"),
        ({"metric": metrics.accuracy_score}, "direction and range"),
        ({"metric": "rmse", "task": "classification"}, "cannot score classification"),
        ({"groups": np.zeros(150)}, "same group"),
        ({"time": ["01/02/2024"] * 150}, "year first"),
        ({"sample_weight": -np.ones(150)}, "none negative"),
        ({"repeats": 0}, "1 or more"),
        ({"n_jobs": 0}, "number of jobs"),
        ({"budget": 0}, "positive number of seconds"),
        ({"model": StandardScaler()}, "fit and predict"),
        ({"validation": load_iris(return_X_y=True)}, "no X_val"),
    ],
)
def test_bad_input_names_its_remedy(options, message):
    X, y = load_iris(return_X_y=True)
    with pytest.raises(ed.InputError, match=message):
        measure(**{"model": GaussianNB(), "X": X, "y": y} | options)


def test_a_fitted_model_that_is_no_estimator_is_reset_or_warned_of():
    class Wrapper:
        def __init__(self):
            self.forest = RandomForestClassifier(5, warm_start=True)

        def fit(self, X, y):
            self.forest.fit(X, y)
            return self

        def predict(self, X):
            return self.forest.predict(X)

    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(200, 3)), rng.integers(2, size=200)
    assert measure(Wrapper().fit(X, y), X, y, sizes=[50]).mean[0] < 0.65
    with noted("already_trained"):
        measure(FrozenEstimator(GaussianNB().fit(X, y)), X, y, sizes=[50])


def test_a_search_that_splits_by_group_gets_the_groups():
    X, y = load_iris(return_X_y=True)
    search = GridSearchCV(GaussianNB(), {"var_smoothing": [1e-9, 1]}, cv=GroupKFold(3))
    assert measure(search, X, y, sizes=[90], repeats=2, groups=np.arange(150) % 25).mean[0] > 0.85


def test_f1_is_of_yes_even_where_yes_is_common(tmp_path):
    y = np.where(np.arange(100) < 80, "yes", "no")  # The spy always says "no".
    assert measure(Spy(tmp_path / "log"), numbered(100), y, sizes=[20], metric="f1").mean.tolist() == [0]
