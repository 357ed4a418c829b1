import numpy as np
import pytest
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.datasets import load_digits
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator
from threadpoolctl import threadpool_limits

import enoughdata as ed
from enoughdata._errors import InputError

torch = pytest.importorskip("torch")

from enoughdata.networks import (
    MLPClassifier,
    MLPRegressor,
    Protocol,
)
from enoughdata.networks._problem import hold_out

X, y = load_digits(return_X_y=True)
X = X / 16


@pytest.fixture(autouse=True)
def one_thread():
    with threadpool_limits(1):
        yield


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("kind", [MLPClassifier, MLPRegressor])
def test_scikit_learn_conventions(kind):
    reason = "Repeating rows changes the batches and the validation split. The next test has neither."
    excused = {f"check_sample_weight_equivalence_on_{form}_data": reason for form in ("dense", "sparse")}
    results = check_estimator(kind(max_epochs=20), expected_failed_checks=excused)
    assert sum(result["status"] == "passed" for result in results) > 45


@pytest.mark.parametrize("kind", [MLPClassifier, MLPRegressor])
def test_in_one_batch_a_weight_counts_as_copies(kind):
    weights = np.arange(60) % 4
    options = {"learning_rate": 0.05, "batch_size": 1000, "patience": None, "max_epochs": 20}
    weighted = kind(**options).fit(X[:60], y[:60], weights)
    copied = kind(**options).fit(X[:60].repeat(weights, axis=0), y[:60].repeat(weights))
    np.testing.assert_allclose(weighted.coefs_[0], copied.coefs_[0], atol=1e-5)


def test_it_learns_digits_and_keeps_the_best_grid_point():
    model = MLPClassifier(learning_rate=[1e-5, 0.2], batch_size=[10, 32], max_epochs=15).fit(X[:600], y[:600])
    assert model.score(X[1000:], y[1000:]) > 0.87
    assert model.learning_rate_ == 0.2
    assert len(model.search_) == 4
    assert model.search_.score.min() == model.history_.validation_loss[model.epoch_ - 1]


def test_regression_is_in_the_targets_own_units():
    target = 1e6 + 1e4 * X[:, 20]
    model = MLPRegressor().fit(X[:300], target[:300], X_val=X[300:400], y_val=target[300:400])
    assert model.score(X[1000:], target[1000:]) > 0.85
    rmse = np.sqrt(np.mean((model.predict(X[300:400]) - target[300:400]) ** 2))
    assert model.history_.validation_error[model.epoch_ - 1] == pytest.approx(rmse, rel=1e-3)


@pytest.mark.parametrize("n", [10, 11, 20, 30, 50])
def test_very_few_examples_a_class(n):
    model = MLPClassifier().fit(X[:n], y[:n])
    assert list(model.classes_) == list(range(10))
    assert model.score(X[1000:], y[1000:]) > 0.5


def test_held_out_rows_are_in_proportion_and_leave_every_class_a_row():
    labels = np.repeat([0, 1, 2], [80, 19, 1])
    assert list(np.bincount(labels[hold_out(labels, 0.2, np.random.default_rng(0))])) == [16, 4]
    assert list(np.bincount(labels[~hold_out(labels, 0.99, np.random.default_rng(0))])) == [1, 1, 1]


def test_nothing_is_set_aside_when_there_is_no_choice_to_make():
    model = MLPClassifier(learning_rate=0.1, patience=None, max_epochs=3).fit(X[:50], y[:50])
    assert list(model.history_) == ["epoch", "learning_rate", "train_loss", "train_error"]
    assert model.epoch_ == 3


@pytest.mark.parametrize("n", [40, 400], ids=["gram", "direct"])
def test_sparse_lazy_and_image_inputs_give_the_same_fit(n):
    pixels = (X[:n] * 255).astype(np.uint8)
    images = pixels.reshape(n, 8, 8)
    lazy = torch.utils.data.TensorDataset(torch.tensor(images), torch.tensor(y[:n]))
    expected, *others = (
        MLPClassifier(max_epochs=3).fit(inputs, y[:n]).predict_proba(inputs)
        for inputs in (pixels / 255, sparse.csr_array(pixels / 255), images, lazy)
    )
    np.testing.assert_allclose(others, [expected] * 3, atol=1e-4)


def test_activations():
    model = MLPClassifier((12, 5), max_epochs=2).fit(X[:50], y[:50])
    first = np.maximum(X @ model.coefs_[0] + model.intercepts_[0], 0)
    np.testing.assert_allclose(model.activations(X, 0), first)
    np.testing.assert_allclose(
        model.activations(X) @ model.coefs_[2] + model.intercepts_[2], model.decision_function(X)
    )
    with pytest.raises(InputError, match="layers 0 to 2"):
        model.activations(X, 3)


def test_the_square_loss_offers_scores_but_no_probabilities():
    model = MLPClassifier(loss="squared")
    assert hasattr(model, "decision_function")
    assert not hasattr(model, "predict_proba")


def test_learning_curve_stacks_unasked_with_the_scores_of_single_fits(monkeypatch):
    class Unstacked(ClassifierMixin, BaseEstimator):
        def __init__(self, random_state=0):
            self.random_state = random_state

        def fit(self, X, y):
            self.model_ = MLPClassifier(max_epochs=5, random_state=self.random_state).fit(X, y)

        def predict(self, X):
            return self.model_.predict(X)

    def scores(model):
        pipeline = make_pipeline(StandardScaler(), model)
        return ed.learning_curve(pipeline, X, y, sizes=[30, 60], repeats=3, n_jobs=1).scores

    singly = scores(Unstacked())
    counts, fit_many = [], MLPClassifier.fit_many
    monkeypatch.setattr(
        MLPClassifier, "fit_many", lambda self, many: counts.append(len(many)) or fit_many(self, many)
    )
    np.testing.assert_array_equal(scores(MLPClassifier(max_epochs=5)), singly)
    assert counts == [3, 3]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"hidden": (8, 0)}, "Each width in hidden must be a whole number"),
        ({"activation": "tanh"}, "Choose from 'relu' and 'linear'"),
        ({"loss": "square"}, "Did you mean 'squared'"),
        ({"device": "cuda:99"}, "Use device='auto' or device='cpu'"),
        ({"random_state": -1}, "random_state must be"),
        ({"protocol": Protocol(), "max_epochs": 3}, r"protocol.replace\(max_epochs=3\)"),
    ],
)
def test_bad_settings(options, message):
    with pytest.raises(InputError, match=message):
        MLPClassifier(**options).fit(X, y)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"y": y[:5]}, "one target each"),
        ({"y": y + 0.5}, "Use MLPRegressor"),
        ({"X": np.full(X.shape, "a")}, "encode and impute"),
        ({"sample_weight": -y}, "negative"),
        ({"X_val": X}, "Give both"),
        ({"X_val": X[:, :5], "y_val": y}, "5 features"),
        ({"X_val": X, "y_val": y.astype(str)}, "same way"),
    ],
)
def test_bad_data(data, message):
    with pytest.raises(InputError, match=message):
        MLPClassifier().fit(**{"X": X, "y": y} | data)
