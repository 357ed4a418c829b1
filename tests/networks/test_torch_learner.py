from functools import partial

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.datasets import load_digits
from threadpoolctl import threadpool_limits

import enoughdata as ed
from enoughdata._errors import InputError

torch = pytest.importorskip("torch")

from torch import nn

from enoughdata.networks import (
    MLPClassifier,
    Protocol,
    TorchLearner,
    with_bottleneck,
)
from enoughdata.networks import _learner as _loop
from enoughdata.networks._mlp import glorot_weights

X, y = load_digits(return_X_y=True)
X, y, X_test, y_test = X[:200] / 16, y[:200], X[1500:] / 16, y[1500:]
QUICK = Protocol(learning_rate=0.02, max_epochs=6)
GRID = Protocol(optimizer="sgd", learning_rate=(1e-4, 1e-3, 1e-2, 0.03, 0.5), max_epochs=40, batch_size=80)


@pytest.fixture(autouse=True)
def one_thread():
    with threadpool_limits(1):
        yield


def small(input_shape, n_outputs, dropout=0.1):
    return nn.Sequential(
        nn.Linear(*input_shape, 32), nn.ReLU(inplace=True), nn.Dropout(dropout), nn.Linear(32, n_outputs)
    )


class Counted(torch.utils.data.Dataset):
    def __init__(self, noise=0):
        self.reads, self.noise = np.zeros(len(y), int), noise

    def __len__(self):
        return len(y)

    def __getitem__(self, row):
        self.reads[row] += 1
        return torch.tensor(X[row]) + (self.noise and self.noise * torch.randn(64)), y[row]


def test_classification_with_text_labels():
    names = np.array(list("abcdefghij"))
    model = TorchLearner(small, QUICK).fit(X, names[y])
    assert model.score(X_test, names[y_test]) > 0.6
    np.testing.assert_array_equal(model.classes_[model.predict_proba(X).argmax(1)], model.predict(X))


@pytest.mark.parametrize("columns", [20, [20], [20, 30]])
def test_regression_keeps_the_targets_shape_and_units(columns):
    model = TorchLearner(small, QUICK.replace(max_epochs=20)).fit(X, 500 + 100 * X[:, columns])
    assert model.predict(X_test).shape == X_test[:, columns].shape
    assert model.score(X_test, 500 + 100 * X_test[:, columns]) > 0.7
    assert not hasattr(model, "predict_proba")


def test_one_logit_serves_two_classes():
    model = TorchLearner(lambda: nn.Linear(64, 1), QUICK.replace(learning_rate=0.1)).fit(X, y == 0)
    assert model.score(X, y == 0) > 0.97


@pytest.mark.parametrize("optimizer", ["sgd", "adam", "adadelta"])
def test_it_agrees_with_the_stacked_trainer(optimizer):
    def same_start():
        module = small((64,), 10, dropout=0)
        for layer, weights in zip(module[::3], glorot_weights([64, 32, 10], 0), strict=True):
            layer.load_state_dict({"weight": torch.tensor(weights.T), "bias": torch.zeros(weights.shape[1])})
        return module

    protocol = Protocol(
        optimizer=optimizer,
        learning_rate=(0.01, 0.003),
        batch_size=(25, 70),
        momentum=0.9 * (optimizer == "sgd"),
        weight_decay=0.01,
        max_epochs=4,
        cut_epochs=[2],
        max_norm=1,
    )
    weights = 1 + np.arange(len(y)) % 3
    looped = TorchLearner(same_start, protocol).fit(X, y, weights)
    stacked = MLPClassifier((32,), protocol=protocol).fit(X, y, weights)
    np.testing.assert_allclose(looped.history_, stacked.history_, atol=1e-4)
    np.testing.assert_allclose(looped.search_.score, stacked.search_.score, atol=1e-4)
    np.testing.assert_allclose(looped.activations(X), stacked.activations(X), atol=1e-4)


def test_the_seed_decides_all_and_global_state_is_untouched():
    before = torch.get_rng_state()
    first, again, other = (TorchLearner(small, QUICK, random_state=s).fit(X, y).history_ for s in (0, 0, 1))
    assert torch.equal(torch.get_rng_state(), before)
    assert first.equals(again)
    assert not first.equals(other)


def test_test_error_is_recorded_by_epoch_and_decides_nothing():
    model = TorchLearner(small, QUICK).fit(X, y, X_test=X_test, y_test=y_test)
    assert model.history_.test_error[model.epoch_ - 1] == pytest.approx(1 - model.score(X_test, y_test))
    assert model.history_.iloc[:, :-2].equals(TorchLearner(small, QUICK).fit(X, y).history_)


def test_a_margin_turns_regression_error_into_a_share():
    model = TorchLearner(small, QUICK.replace(margin=0.1)).fit(X, X[:, 20], X_val=X_test, y_val=X_test[:, 20])
    wrong = np.abs(model.predict(X_test) - X_test[:, 20]) > 0.1
    assert model.history_.validation_error[model.epoch_ - 1] == pytest.approx(wrong.mean())


@pytest.mark.parametrize(("cache_bytes", "kept"), [(2**30, 200), (50 * 64 * 4, 50), (0, 0)])
def test_a_data_set_is_cached_within_the_bound(cache_bytes, kept):
    data = Counted()
    model = TorchLearner(small, QUICK, cache_bytes=cache_bytes).fit(data, y)
    assert (data.reads[1:] == 1).sum() in (kept, kept - 1)  # Row 0 is also read to inspect the data set.
    assert model.history_.equals(TorchLearner(small, QUICK).fit(X, y).history_)


def test_a_data_set_that_augments_is_read_anew_and_brings_its_labels():
    data = Counted(noise=0.01)
    model = TorchLearner(small, QUICK).fit(data)
    assert data.reads.min() > QUICK.max_epochs
    assert model.score(data) > 0.8


def test_glorot_replaces_all_but_frozen_weights_and_the_users_module_is_untouched():
    held = nn.Sequential(nn.Linear(64, 200).requires_grad_(False), nn.Linear(200, 10))
    before = held[1].weight.clone()
    module = (
        TorchLearner(lambda: held, Protocol(learning_rate=1e-12, max_epochs=1, glorot=True)).fit(X, y).module_
    )
    assert module[1].weight.abs().max().item() == pytest.approx((6 / 210) ** 0.5, rel=0.01)
    assert module[1].bias.abs().max() < 1e-9
    assert torch.equal(module[0].weight, held[0].weight)
    assert torch.equal(held[1].weight, before)


def test_batch_normalisation_survives_a_last_batch_of_one():
    def normalised():
        return nn.Sequential(nn.BatchNorm1d(64), nn.Linear(64, 10))

    model = TorchLearner(normalised, QUICK.replace(patience=None, max_epochs=1)).fit(X[:65], y[:65])
    assert model.module_[0].num_batches_tracked == 2


def test_activations_of_any_layer():
    model = TorchLearner(small, QUICK).fit(X, y)
    linear = model.module_[0](torch.tensor(X).float()).detach().numpy()
    np.testing.assert_allclose(model.activations(X, "0"), linear, atol=1e-5)
    np.testing.assert_allclose(model.activations(X), np.maximum(linear, 0), atol=1e-5)
    with pytest.raises(InputError, match=r"no layer 'conv'. Choose from '0', '1'"):
        model.activations(X, "conv")


def test_training_on_through_a_bottleneck():
    trained = TorchLearner(small, QUICK).fit(X, y)
    before = trained.predict_proba(X)
    build = partial(with_bottleneck, trained.module_, 3)
    assert torch.equal(build()[0].weight, trained.module_[0].weight)
    narrow = TorchLearner(build, QUICK.replace(max_epochs=30)).fit(X, y)
    assert narrow.activations(X, "bottleneck").shape == (200, 3)
    assert narrow.score(X, y) > 0.6
    assert not torch.equal(narrow.module_[0].weight, trained.module_[0].weight)
    np.testing.assert_array_equal(trained.predict_proba(X), before)


def test_halving_spends_few_epochs_on_losers_and_leaves_the_winner_as_it_was():
    full, halved = (TorchLearner(small, GRID, halving=halving).fit(X, y) for halving in (False, True))
    assert list(halved.search_.epochs[:4]) == [4, 4, 8, 16]
    assert set(halved.search_.outcome[:4]) == {"dropped"}
    np.testing.assert_array_equal(halved.predict_proba(X), full.predict_proba(X))


@pytest.mark.parametrize("halving", [False, True])
def test_when_the_favourite_diverges_late_the_next_best_wins(monkeypatch, halving):
    epoch = _loop.Run._epoch

    def spoilt(run):
        if run.schedule.learning_rate == 0.5 and len(run.schedule.history) == 17:
            run.module[0].weight.data.fill_(np.nan)
        return epoch(run)

    monkeypatch.setattr(_loop.Run, "_epoch", spoilt)
    model = TorchLearner(small, GRID.replace(max_epochs=20), halving=halving).fit(X, y)
    assert model.search_.outcome[4] == "diverged"
    assert (model.learning_rate_, len(model.history_)) == (0.03, 20)
    assert np.isfinite(model.predict_proba(X)).all()


def test_a_thread_limit_reaches_a_pool_that_pytorch_has_pinned():
    seen = set()

    def watched():
        module = nn.Linear(64, 10)
        module.register_forward_hook(lambda *_: seen.update(torch.__config__.parallel_info().splitlines()))
        return module

    threads = torch.get_num_threads()
    torch.set_num_threads(2)
    try:
        with threadpool_limits(1):
            TorchLearner(watched, QUICK.replace(max_epochs=1)).fit(X, y)
        assert torch.get_num_threads() == 2
    finally:
        torch.set_num_threads(threads)
    assert {line[-1] for line in seen if "_max_threads()" in line or "get_num_threads" in line} == {"1"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"make_module": lambda: nn.Linear(64, 7)}, r"gave shape \(3, 7\).*nn.Linear\(..., 10\)"),
        ({"make_module": lambda: nn.LSTM(64, 10)}, "gave a tuple"),
        ({"make_module": lambda: nn.Linear(5, 10)}, r"fails on a batch of shape \(3, 64\)"),
        ({"make_module": lambda: nn.Linear(64, 10).requires_grad_(False)}, "no parameters to train"),
        ({"make_module": lambda: None}, "returned a NoneType"),
        ({"make_module": lambda depth: None}, r"needs the arguments \(depth\)"),
        ({"make_module": nn.Linear(64, 10)}, "Give a function that builds"),
        ({"device": "gpu"}, "Use device='auto' or device='cpu'"),
        ({"task": "regresion"}, "Did you mean 'regression'"),
        ({"protocol": {"max_epochs": 3}}, "Unknown protocol"),
    ],
)
def test_bad_settings(options, message):
    with pytest.raises(InputError, match=message):
        TorchLearner(**{"make_module": small} | options).fit(X, y)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"y": None}, "There are no targets"),
        ({"y": np.eye(10, dtype=int)[y]}, "not one-hot rows"),
        ({"X": X * np.nan}, "Impute them"),
        ({"X": [[1], [1, 2]] * 100}, "pad or resize"),
        ({"X": X[:0], "y": y[:0]}, "no examples"),
        ({"X_val": X[:, :9], "y_val": y}, r"shape \(9,\)"),
        ({"y_test": y}, "Give both"),
    ],
)
def test_bad_data(data, message):
    with pytest.raises(InputError, match=message):
        TorchLearner(small, QUICK).fit(**{"X": X, "y": y} | data)


def test_a_curve_tells_the_learner_its_task():
    quantity = (X[:, 20] * 16).astype(int)
    learner = TorchLearner(lambda: nn.Linear(64, 1), QUICK.replace(max_epochs=30))
    curve = ed.learning_curve(learner, X, quantity, sizes=[150], repeats=1, metric="r2", n_jobs=1)
    assert curve.scores.item() > 0.7


class Greedy(nn.Linear):
    """Asks for an exabyte when a training batch has exactly 30 examples, which are too few to split."""

    def forward(self, x):
        if self.training and len(x) == 30:
            torch.empty(2**58)
        return super().forward(x)


def test_exhausted_memory_gives_the_remedy_and_finished_fits_are_kept(tmp_path):
    learner = TorchLearner(partial(Greedy, 64, 10), QUICK.replace(batch_size=100))
    options = {"repeats": 2, "store": tmp_path, "cache_key": "greedy", "n_jobs": 1}
    with pytest.raises(InputError, match=r"out of memory on device .* smaller batch size"):
        ed.learning_curve(learner, X, y, sizes=[30, 100], **options)
    assert ed.learning_curve(clone(learner), X, y, sizes=[100], **options).reused == 2
