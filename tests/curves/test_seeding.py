"""Users' models that draw from PyTorch's global generator."""

import json
import subprocess
import sys

import numpy as np
import pytest
import torch
from sklearn.base import BaseEstimator, RegressorMixin

import enoughdata as ed

X, Y = np.zeros((40, 1)), np.arange(40.0)
SCRIPT = """
import json, sys, numpy as np, enoughdata as ed
from sklearn.dummy import DummyRegressor

class Late:
    def fit(self, X, y):
        import torch
        self.guess = torch.rand(1).item()
    def predict(self, X):
        return np.full(len(X), self.guess)

def scores(model, n_jobs):
    return ed.learning_curve(model, np.zeros((40, 1)), np.arange(40.0), [10], 3, "mae", n_jobs=n_jobs).scores.tolist()

scores(DummyRegressor(), 1)
in_workers = scores(Late(), 2)
assert "torch" not in sys.modules
print(json.dumps([in_workers, scores(Late(), 1), scores(Late(), 1)]))
"""


class Drawing(RegressorMixin, BaseEstimator):
    """Predicts the sum of draws made as it is built, fitted and used."""

    def __init__(self, module=None):
        self.module, self.built = module, torch.rand(1).item()

    def fit(self, X, y):
        self.guess_ = self.built + torch.rand(1).item() + (self.module.bias.item() if self.module else 0)
        return self

    def predict(self, X):
        return np.full(len(X), self.guess_ + torch.rand(1).item())


@pytest.mark.parametrize(
    "model", [Drawing(), lambda: Drawing(torch.nn.Linear(1, 1))], ids=["estimator", "factory"]
)
def test_scores_follow_the_seed_and_the_callers_generator_is_left_alone(model):
    def scores(callers_seed, random_state):
        before = torch.manual_seed(callers_seed).get_state()
        options = {"test": (X, Y), "n_jobs": 1, "random_state": random_state}
        curve = ed.learning_curve(model, X, Y, [10], 3, "mae", **options)
        assert torch.equal(torch.get_rng_state(), before)
        return curve.scores.ravel().tolist()

    assert scores(1, 0) == scores(2, 0)
    assert len({*scores(1, 0), *scores(1, 5)}) == 6


def test_pytorch_is_seeded_when_a_fit_imports_it_and_is_otherwise_not_imported():
    printed = subprocess.run([sys.executable, "-c", SCRIPT], stdout=subprocess.PIPE, check=True).stdout
    in_workers, importing, imported = json.loads(printed)
    assert in_workers == importing == imported
