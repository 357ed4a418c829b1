"""Protocols and schedules, none of which needs PyTorch."""

import subprocess
import sys

import numpy as np
import pytest

from enoughdata._errors import InputError
from enoughdata.networks import Protocol
from enoughdata.networks._protocol import Schedule, best_run


def follow(losses, errors=None, **settings):
    """A run whose validation scores are given, up to where it ends."""
    schedule = Schedule(Protocol(**settings), 1.0, 10)
    for loss, error in zip(losses, errors or losses, strict=True):
        schedule.end_epoch({"train_loss": 0, "validation_loss": loss, "validation_error": error})
        if schedule.outcome:
            break
    return schedule


def rates(schedule):
    return pytest.approx([epoch["learning_rate"] for epoch in schedule.history])


def test_small_gains_do_not_delay_stopping_but_their_weights_are_kept():
    schedule = follow([1, 0.5, 0.48, 0.46, 0.47, 0.1], patience=3, tolerance=0.05)
    assert (len(schedule.history), schedule.kept_epoch, schedule.outcome) == (5, 4, "stopped early")


def test_small_gains_add_up_against_the_best_so_far():
    assert follow([1, 0.97, 0.94, 0.91, 0.88], patience=2, tolerance=0.05).outcome is None


def test_a_plateau_cuts_the_rate_until_the_last_cut_allowed():
    schedule = follow([1] * 20, patience=None, plateau_patience=2, max_cuts=2)
    assert rates(schedule) == [1, 1, 1, 0.1, 0.1, 0.01, 0.01]


def test_cuts_at_set_epochs_and_last_weights():
    schedule = follow(range(9), patience=None, cut_epochs=[1, 3], max_epochs=4, keep_best=False)
    assert rates(schedule) == [1, 0.1, 0.1, 0.01]
    assert (schedule.kept_epoch, schedule.outcome) == (4, "ran every epoch")


def test_equal_errors_are_ranked_by_loss():
    assert follow([1, 4, 3, 5], errors=[0.5, 0.2, 0.2, 0.2], monitor="error").kept_epoch == 3


def test_a_run_that_diverges_loses_however_well_it_began():
    steady, diverging = follow([5, 4], max_epochs=2), follow([0.1, np.nan])
    assert best_run([diverging, steady]) is steady
    with pytest.raises(FloatingPointError, match="Add lower rates"):
        best_run([diverging])


@pytest.mark.parametrize(
    ("name", "n", "batch_sizes", "points"),
    [
        ("teacher", 10, {2}, 4),
        ("teacher", 2, {2}, 4),
        ("teacher", 200, {2, 10, 32, 50}, 16),
        ("synthetic-mnist", 50, {10, 32, 50}, 33),
        ("synthetic-mnist", 4, {4}, 11),
        ("natural-mnist", 200, {10, 32, 50, 100}, 24),
        ("sst2-cnn", 50, {5}, 7),
        ("sst2-mlp", 51, {5, 50}, 14),
    ],
)
def test_the_papers_grids(name, n, batch_sizes, points):
    grid = Protocol.preset(name).grid(n)
    assert ({size for _, size in grid}, len(grid)) == (batch_sizes, points)


def test_equal_protocols_are_equal_however_spelt():
    spellings = [1, [1.0], np.ones(2)]
    assert len({Protocol(learning_rate=rate) for rate in spellings}) == 1


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"learning_rate": []}, "at least one value"),
        ({"learning_rate": [0.1, np.nan]}, "above 0, not nan"),
        ({"learning_rate": "0.1"}, "must be a number"),
        ({"batch_size": 2.5}, "whole number"),
        ({"optimizer": "SGD"}, "Did you mean 'sgd'"),
        ({"optimizer": "adam", "momentum": 0.9}, "set momentum=0"),
        ({"validation_fraction": 1}, "below 1"),
        ({"patience": 0}, "1 or more"),
    ],
)
def test_bad_settings(settings, message):
    with pytest.raises(InputError, match=message):
        Protocol(**settings)


def test_an_unknown_preset():
    with pytest.raises(InputError, match="Did you mean 'natural-mnist'"):
        Protocol.preset("natural_mnist")


def test_without_pytorch_a_network_names_the_extra():
    script = """
import sys

class NoTorch:
    def find_spec(self, name, *_):
        if name == "torch":
            raise ModuleNotFoundError("No module named 'torch'")

sys.meta_path.insert(0, NoTorch())
from enoughdata.networks import Protocol
print(Protocol.preset("dogs").learning_rate)
try:
    from enoughdata.networks import MLPClassifier
except ImportError as error:
    print(error)
"""
    said = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert "0.128" in said
    assert "pip install 'enoughdata[torch]'" in said
