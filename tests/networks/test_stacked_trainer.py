"""The stacked trainer against a plain autograd loop, and against itself in other company."""

import copy

import numpy as np
import pytest
from sklearn.base import clone
from threadpoolctl import threadpool_limits

torch = pytest.importorskip("torch")

from torch import nn

from enoughdata._curves.models import Training
from enoughdata.networks import (
    MLPClassifier,
    MLPRegressor,
    Protocol,
    _mlp,
    _stack,
)
from enoughdata.networks import _mlp as _sweep
from enoughdata.networks._problem import (
    Stream,
    stream,
)
from enoughdata.networks._stack import (
    Direct,
    Gram,
    TorchArrays,
    cheapest_form,
)

# 47 training examples leave a last batch of 7.
SGD = Protocol(optimizer="sgd", learning_rate=(0.3, 0.03), batch_size=10, max_epochs=12, patience=None)
EVERYTHING = SGD.replace(
    momentum=0.9,
    weight_decay=0.01,
    max_epochs=60,
    patience=6,
    plateau_patience=3,
    tolerance=0.01,
    cut_epochs=[2],
)


@pytest.fixture(autouse=True)
def one_thread():
    with threadpool_limits(1):
        yield


def examples(n=47, width=70, classes=3, seed=0):
    rng = np.random.default_rng(seed)
    X = (rng.normal(size=(n + 30, width)) * 2 / width**0.5).astype(np.float32)
    y = X[:, :classes].argmax(1) if classes else 5 + 3 * X[:, :2].astype(float)
    return X[:n], y[:n], X[n:], y[n:]


def autograd_run(model, rate, X, y, X_val, y_val, weights):
    """One grid point, written as anyone would with torch.optim. Gives its layers and validation losses."""
    protocol, layers = model.protocol, []
    if isinstance(model, MLPRegressor):
        mean = np.average(y, axis=0, weights=weights)
        spread = np.sqrt(np.average((y - mean) ** 2, axis=0, weights=weights))
        y, y_val = (y - mean) / spread, (y_val - mean) / spread
    else:
        y, y_val = np.eye(3)[y], np.eye(3)[y_val]
    X, y, X_val, y_val, weights = (
        torch.tensor(a).float() for a in (X, y, X_val, y_val, weights / weights.mean())
    )
    for start in _sweep.glorot_weights([X.shape[1], *model.hidden, y.shape[1]], model.random_state):
        layers += [nn.Linear(*start.shape), nn.ReLU() if model.activation == "relu" else nn.Identity()]
        layers[-2].load_state_dict({"weight": torch.tensor(start.T), "bias": torch.zeros(start.shape[1])})
    net = nn.Sequential(*layers[:-1])

    def losses(X, y):
        if isinstance(model, MLPRegressor) or model.loss == "squared":
            return nn.functional.mse_loss(net(X), y, reduction="none").mean(1)
        return nn.functional.cross_entropy(net(X), y.argmax(1), reduction="none")

    kind, options = {
        "sgd": (torch.optim.SGD, {"momentum": protocol.momentum}),
        "adam": (torch.optim.Adam, {}),
        "adadelta": (torch.optim.Adadelta, {"rho": 0.95, "eps": 1e-7}),
    }[protocol.optimizer]
    optimizer = kind(net.parameters(), lr=rate, weight_decay=protocol.weight_decay, **options)
    at_epochs = torch.optim.lr_scheduler.MultiStepLR(optimizer, protocol.cut_epochs)
    on_plateau = torch.optim.lr_scheduler.ReduceLROnPlateau(
        optimizer, patience=(protocol.plateau_patience or 999) - 1, threshold_mode="abs", eps=0
    )
    shuffler, history, bar, waited = stream(model.random_state, Stream.BATCHES), [], np.inf, 0
    while len(history) < protocol.max_epochs and waited != protocol.patience:
        for batch in torch.tensor(shuffler.permutation(len(X))).split(protocol.batch_size[0]):
            optimizer.zero_grad()
            (losses(X[batch], y[batch]) * weights[batch]).mean().backward()
            optimizer.step()
            if protocol.max_norm:
                net[-1].weight.data.renorm_(2, 0, protocol.max_norm)
        history.append(loss := losses(X_val, y_val).mean().item())
        if loss == min(history) or not protocol.keep_best:
            kept, score = copy.deepcopy(net), loss
        bar, waited = (loss, 0) if loss < bar - protocol.tolerance else (bar, waited + 1)
        at_epochs.step()
        on_plateau.step(loss)
    return kept[::2], score, history


def assert_follows_autograd(model, weights=None):
    X, y, X_val, y_val = examples(classes=0 if isinstance(model, MLPRegressor) else 3)
    model.fit(X, y, weights, X_val=X_val, y_val=y_val)
    weights = np.ones(len(y)) if weights is None else weights
    runs = [autograd_run(model, rate, X, y, X_val, y_val, weights) for rate in model.protocol.learning_rate]
    assert list(model.search_.epochs) == [len(history) for *_, history in runs]
    np.testing.assert_allclose(model.search_.score, [score for _, score, _ in runs], atol=1e-4)
    layers, _, history = min(runs, key=lambda run: run[1])
    np.testing.assert_allclose(model.history_.validation_loss, history, atol=1e-4)
    for layer, coefficients, intercepts in zip(layers, model.coefs_, model.intercepts_, strict=True):
        np.testing.assert_allclose(coefficients, layer.weight.detach().T, rtol=0, atol=1e-4)
        np.testing.assert_allclose(intercepts, layer.bias.detach(), rtol=0, atol=1e-4)


@pytest.fixture(params=[Direct, Gram])
def form(request, monkeypatch):
    monkeypatch.setattr(_sweep, "cheapest_form", lambda *_: request.param)


@pytest.fixture(params=["numpy", "torch"])
def library(request, monkeypatch):
    """The second is the code that an accelerator runs, here on the CPU."""
    if request.param == "torch":
        monkeypatch.setattr(_stack, "arrays_on", TorchArrays)


@pytest.mark.usefixtures("form", "library")
@pytest.mark.parametrize(
    "model",
    [
        MLPClassifier((128,), protocol=SGD.replace(keep_best=False)),
        MLPClassifier((16,), protocol=SGD.replace(weight_decay=0.05)),
        MLPClassifier((16, 9), protocol=SGD.replace(momentum=0.5, max_norm=0.7)),
        MLPClassifier((16,), activation="linear", loss="squared", protocol=SGD.replace(learning_rate=0.1)),
        MLPClassifier((), protocol=SGD),
        MLPRegressor((16,), protocol=EVERYTHING.replace(learning_rate=(0.05, 0.02))),
    ],
    ids=["plain", "decay", "deep-bounded", "linear-squared", "no-hidden", "regression"],
)
def test_both_forms_follow_autograd(model):
    assert_follows_autograd(clone(model))


@pytest.mark.usefixtures("form", "library")
def test_both_forms_follow_autograd_through_cuts_and_early_stopping():
    model = MLPClassifier((16,), protocol=EVERYTHING.replace(learning_rate=(1, 0.3, 0.003)))
    assert_follows_autograd(model, weights=np.linspace(0.2, 3, 47))
    assert set(model.search_.outcome) == {"stopped early"}
    assert model.search_.epochs.nunique() == 3
    assert model.history_.learning_rate.nunique() >= 3
    assert model.epoch_ < len(model.history_)


@pytest.mark.usefixtures("library")
@pytest.mark.parametrize("hidden", [(128,), ()])
@pytest.mark.parametrize(("optimizer", "rates"), [("adam", (0.003, 0.001)), ("adadelta", (1, 0.3))])
def test_adaptive_optimizers_follow_autograd(optimizer, rates, hidden):
    protocol = EVERYTHING.replace(optimizer=optimizer, momentum=0, learning_rate=rates, max_norm=0.9)
    assert_follows_autograd(MLPClassifier(hidden, protocol=protocol))


def test_the_gram_form_is_used_only_where_it_is_cheaper_and_exact():
    assert cheapest_form(100, 80, [20_000, 128, 2], EVERYTHING) is Gram
    assert cheapest_form(1000, 800, [30, 128, 2], SGD) is Direct
    assert cheapest_form(100, 80, [20_000, 128, 2], SGD.replace(optimizer="adam")) is Direct
    assert cheapest_form(100, 80, [20_000, 2], SGD.replace(max_norm=3)) is Direct
    assert cheapest_form(20_000, 16_000, [10**6, 128, 2], SGD) is Direct


def mixed_trainings(model, classes):
    """Repeats, input widths in both forms, and two sizes."""
    shapes = [(41, 5), (41, 5), (41, 131), (41, 530), (41, 531), (23, 131)]
    return [
        Training(clone(model).set_params(random_state=seed), *examples(n, width, classes, seed)[:2])
        for seed, (n, width) in enumerate(shapes)
    ]


def assert_as_if_alone(training):
    alone = clone(training.model).fit(training.X, training.y)
    together = training.model
    for a, b in zip(alone.coefs_ + alone.intercepts_, together.coefs_ + together.intercepts_, strict=True):
        np.testing.assert_array_equal(a, b)
    assert alone.search_.equals(together.search_)


@pytest.mark.parametrize(
    "model",
    [
        MLPClassifier((33, 7), protocol=EVERYTHING.replace(batch_size=(5, 32), max_norm=1)),
        MLPClassifier((128,), protocol=SGD.replace(learning_rate=0.1, batch_size=1, max_epochs=2)),
        MLPRegressor(
            (7,), protocol=Protocol(learning_rate=(0.1, 0.001), batch_size=5, max_epochs=8, patience=2)
        ),
    ],
)
def test_a_fit_is_the_same_to_the_bit_in_any_company(model):
    trainings = mixed_trainings(model, 0 if isinstance(model, MLPRegressor) else 3)
    assert dict(model.fit_many(trainings)) == dict.fromkeys(range(6))
    for training in trainings:
        assert_as_if_alone(training)


@pytest.fixture
def stack_sizes(monkeypatch):
    """How many runs took part in each epoch of each stack."""
    sizes, epoch = [], _stack.Stack._epoch
    monkeypatch.setattr(_stack.Stack, "_epoch", lambda self: sizes.append(len(self._runs)) or epoch(self))
    return sizes


def test_rates_repeats_and_widths_share_a_stack_that_shrinks_as_runs_end(stack_sizes):
    model = MLPClassifier(protocol=EVERYTHING)
    trainings = mixed_trainings(model, 3)[2:5]
    list(model.fit_many(trainings))
    assert stack_sizes[0] == 6
    assert stack_sizes[-1] < 6
    assert sum(stack_sizes) == sum(training.model.search_.epochs.sum() for training in trainings)


@pytest.mark.parametrize(
    ("module", "limit", "most"), [(_sweep, "_CPU_STACK_BYTES", 1), (_mlp, "_WAITING_BYTES", 2)]
)
def test_memory_limits_split_the_work_and_change_nothing(monkeypatch, stack_sizes, module, limit, most):
    model = MLPClassifier(protocol=SGD)
    trainings = mixed_trainings(model, 3)
    with monkeypatch.context() as patch:
        patch.setattr(module, limit, 1)
        list(model.fit_many(trainings))
    assert max(stack_sizes) == most
    for training in trainings:
        assert_as_if_alone(training)


def test_fits_that_exhaust_memory_together_are_tried_alone(monkeypatch):
    epoch = _stack.Stack._epoch

    def epoch_on_a_small_device(self):
        if len(self._runs) > 2:
            raise torch.OutOfMemoryError("CUDA out of memory")
        return epoch(self)

    monkeypatch.setattr(_stack.Stack, "_epoch", epoch_on_a_small_device)
    model = MLPClassifier(protocol=SGD)
    trainings = mixed_trainings(model, 3)
    trainings[2].model.set_params(protocol=SGD.replace(learning_rate=(0.1, 0.2, 0.3)))
    errors = dict(model.fit_many(trainings))
    assert "Use a smaller batch size" in str(errors.pop(2))
    assert errors == dict.fromkeys([0, 1, 3, 4, 5])
    assert_as_if_alone(trainings[3])


@pytest.mark.usefixtures("form")
@pytest.mark.filterwarnings("error")
def test_a_diverging_run_loses_and_harms_no_other():
    X, y, *_ = examples(classes=0)
    alone = MLPRegressor(learning_rate=0.01, batch_size=10).fit(X, y)
    beside = MLPRegressor(learning_rate=[1e9, 0.01], batch_size=10).fit(X, y)
    assert beside.search_.outcome[0] == "diverged"
    np.testing.assert_array_equal(alone.predict(X), beside.predict(X))


def test_a_failed_fit_leaves_its_neighbours_standing():
    model = MLPRegressor(protocol=SGD.replace(learning_rate=0.01))
    trainings = mixed_trainings(model, 0)
    trainings[0].X[0, 0] = np.nan
    trainings[3].X[:] *= 1e6
    errors = dict(model.fit_many(trainings))
    assert "NaN" in str(errors.pop(0))
    assert "diverged at every learning rate" in str(errors.pop(3))
    assert errors == dict.fromkeys([1, 2, 4, 5])
    assert_as_if_alone(trainings[4])
