"""Local work that asks for a GPU runs one call at a time. The GPU is pretended."""

import os
from functools import partial

import numpy as np
import pytest
from mortal_models import Mortal, OnDevice, notes, total
from sklearn.ensemble import VotingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import enoughdata as ed
from enoughdata import AutoCrop, Foveate
from enoughdata._curves.models import requested_device
from enoughdata._running.runner import Runner
from enoughdata.networks import MLPClassifier


@pytest.fixture
def gpu(monkeypatch):
    monkeypatch.setattr("enoughdata._running.executor.resolve_device", lambda device: "cuda")


@pytest.mark.parametrize(
    ("model", "device"),
    [
        (make_pipeline(AutoCrop(encoder="some/encoder"), LogisticRegression()), "auto"),
        (GridSearchCV(make_pipeline(Foveate(encoder="a/b", device="mps"), MLPClassifier()), {}), "mps"),
        (
            GridSearchCV(make_pipeline(LogisticRegression()), {"logisticregression": [MLPClassifier()]}),
            "auto",
        ),
        (VotingClassifier([("a", MLPClassifier(device="cuda:1")), ("b", LogisticRegression())]), "cuda:1"),
        (OnDevice("", "cuda"), "cuda"),
        (make_pipeline(AutoCrop(), MLPClassifier(device="cpu")), None),
    ],
)
def test_every_step_and_nested_estimator_is_asked(model, device):
    assert requested_device(model) == device


@pytest.mark.parametrize("step", [AutoCrop, Foveate])
def test_an_encoder_early_in_a_pipeline_keeps_the_fits_in_one_process(step, gpu, tmp_path, monkeypatch):
    monkeypatch.setattr(step, "fit", lambda self, X, y: self)
    monkeypatch.setattr(step, "transform", lambda self, X: X)
    model = make_pipeline(step(encoder="some/encoder"), Mortal(tmp_path))
    ed.learning_curve(model, np.zeros((50, 1)), np.arange(50.0), [10, 20], 2, n_jobs=2)
    assert [process for process, _ in notes(tmp_path, "fitted")] == [os.getpid()] * 4


def test_other_calls_on_a_gpu_run_in_this_process(gpu):
    calls = {str(row): partial(total, [1, 2], row) for row in range(2)}
    with Runner(n_jobs=2) as runner:
        assert [runner.jobs_on(device) for device in (None, "cpu", "auto", "cuda")] == [2, 2, 1, 1]
        found = runner.run(calls, label="Summing", device="auto").found
    assert [arrays["process"] for arrays in found.values()] == [os.getpid()] * 2


def test_without_a_gpu_auto_uses_every_job(monkeypatch):
    monkeypatch.setattr("enoughdata._running.executor.resolve_device", lambda device: "cpu")
    with Runner(n_jobs=2) as runner:
        assert runner.jobs_on("auto") == 2
