"""Tensors that NumPy cannot read where they are."""

import numpy as np
import pytest

import enoughdata as ed
from enoughdata import networks

torch = pytest.importorskip("torch")
QUICK = {"repeats": 1, "n_jobs": 1}


class Emulated(torch.Tensor):
    """Like a tensor on a GPU, it becomes an array only by way of ``cpu``."""

    def __array__(self, *_, **__):
        raise TypeError("can't convert cuda:0 device type tensor to numpy")

    numpy = __array__

    def cpu(self):
        return self.as_subclass(torch.Tensor)


def on_device(values):
    return (
        torch.as_tensor(values).cuda()
        if torch.cuda.is_available()
        else torch.as_tensor(values).as_subclass(Emulated)
    )


def examples(*shape):
    y = np.arange(40) % 2
    X = np.random.default_rng(0).random((*shape, 40)) / 2 + y / 2
    return on_device(np.moveaxis(X, -1, 0).astype(np.float32)), on_device(y)


@pytest.mark.parametrize("form", ["table", "images", "list of images", "pairs"])
def test_an_audit_takes_them(form):
    X, y = examples(4) if form == "table" else examples(12, 12)
    given = (list(X), list(y)) if form == "list of images" else (X, y)
    given = (torch.utils.data.TensorDataset(X, y), None) if form == "pairs" else given
    weights = on_device(np.ones(40))
    assert (
        ed.audit(*given, model="linear", sample_weight=weights, only="forecast", **QUICK).curve.mean[-1] == 1
    )


@pytest.mark.parametrize("paired", [False, True])
@pytest.mark.parametrize(
    "make",
    [
        networks.MLPClassifier,
        lambda **options: networks.TorchLearner(lambda: torch.nn.Linear(4, 2), **options),
    ],
)
def test_a_network_takes_them(make, paired):
    X, y = examples(4)
    model = make(protocol=networks.Protocol(max_epochs=2), random_state=0)
    expected = model.fit(X.cpu().numpy(), y.cpu().numpy()).predict_proba(X.cpu().numpy())
    given = (
        (torch.utils.data.TensorDataset(X, y), None if isinstance(model, networks.TorchLearner) else y)
        if paired
        else (X, y)
    )
    np.testing.assert_array_equal(model.fit(*given).predict_proba(X), expected)


def test_a_model_may_return_them():
    class Threshold:
        def fit(self, X, y):
            return self

        def predict(self, X):
            return (X[:, 0] > 0.5).long()

    assert ed.learning_curve(Threshold(), *examples(4), **QUICK).scores.min() == 1


def test_a_module_is_tried_on_its_own_device(monkeypatch):
    class Stop(Exception):
        pass

    class Recording(torch.nn.Linear):
        def forward(self, batch):
            raise Stop(batch.device.type, self.weight.device.type)

    monkeypatch.setattr(networks.TorchLearner, "resolve_device", lambda self: "meta")
    with pytest.raises(Stop, match="'meta', 'meta'"):
        networks.TorchLearner(lambda: Recording(4, 2)).fit(*examples(4))
