"""Calls on this machine's workers. They are slow to start, so tests that end them come last."""

import os
import sys
from functools import partial
from importlib import import_module, reload
from threading import Lock

import numpy as np
import pytest
from mortal_models import Mortal, Travelling, notes, stored_keys, total

import enoughdata as ed
from enoughdata._running import _local
from enoughdata._running._calls import run_stored
from enoughdata._running._deadline import Deadline
from enoughdata._running._store import Store
from enoughdata.curves import _runner

X, Y = np.zeros((100, 1)), np.arange(100.0)


def measure(folder, **options):
    return ed.learning_curve(Mortal(folder), X, Y, [10, 20, 40], 3, **{"n_jobs": 1} | options)


def test_other_slow_calls_are_kept_as_they_end(tmp_path):
    calls = {f"sum {row}": partial(total, Y, row, tmp_path) for row in (3, 1, 2, 500)}
    with Store(tmp_path) as store:
        with pytest.raises(IndexError):
            run_stored(calls, store, n_jobs=1)
        calls["sum 500"] = partial(total, Y, 50, tmp_path)
        found, reused = run_stored(calls, store, n_jobs=1)
    assert ([arrays["sum"] for arrays in found.values()], reused) == ([3, 1, 2, 50], 3)
    assert [row for _, row in notes(tmp_path, "called")] == [3, 1, 2, 500, 50]


def test_a_deadline_that_has_passed_still_allows_one_call():
    calls = {f"sum {row}": partial(total, Y, row) for row in range(3)}
    deadline = Deadline(1e-9)
    assert list(run_stored(calls, None, n_jobs=2, deadline=deadline).found) == ["sum 0"]


@pytest.mark.parametrize(("budget", "here"), [(1500, {10, 20, 40}), (5000, {10})])
def test_workers_are_started_only_if_the_budget_repays_it(tmp_path, monkeypatch, budget, here):
    sent = []
    monkeypatch.setattr(_local, "_SECONDS_TO_START", 1000)
    monkeypatch.setattr(_local, "_idle_until", {})
    monkeypatch.setattr(_runner, "_FIRST_SIZES", 1)
    monkeypatch.setattr(_local, "_attempt", lambda left, *_: sent.extend(left) or [])
    with pytest.warns(UserWarning, match="time budget left"):
        ed.learning_curve(
            Mortal(tmp_path),
            np.zeros((500, 1)),
            np.arange(500.0),
            [10, 20, 40, 400],
            1,
            budget=budget,
            n_jobs=2,
        )
    assert {size for _, size in notes(tmp_path, "fitted")} == here
    assert len(sent) == 4 - len(here)


def test_workers_do_not_outlive_the_module_that_they_loaded(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    _local.stop_workers()  # Workers take the path that their parent has as they start.
    answers = []
    for answer in (1, 22):
        (tmp_path / "edited.py").write_text(f"def call():\n    return {{'answer': {answer}}}\n")
        call = reload(import_module("edited")).call
        answers += [
            arrays["answer"] for arrays in run_stored({"a": call, "b": call}, None, n_jobs=2).found.values()
        ]
    del sys.modules["edited"]
    assert answers == [1, 1, 22, 22]


def test_data_that_calls_share_is_packed_once(tmp_path):
    data = Travelling(tmp_path, 1000)
    found, _ = run_stored({f"sum {row}": partial(total, data, row) for row in range(8)}, None, n_jobs=2)
    assert [arrays["sum"] for arrays in found.values()] == data.values[:8].sum(axis=1).tolist()
    assert os.getpid() not in [arrays["process"] for arrays in found.values()]
    assert len(notes(tmp_path, "packed")) == 1


def test_what_cannot_travel_says_so():
    calls = {f"sum {row}": partial(total, [1, 2, Lock()], row) for row in range(2)}
    with pytest.raises(ed.InputError, match=r"cannot be sent .* one job"):
        run_stored(calls, None, n_jobs=2)


def test_a_dead_worker_is_replaced_once(tmp_path):
    whole = measure(tmp_path).scores
    (tmp_path / "die 20 once").touch()
    assert np.array_equal(measure(tmp_path, n_jobs=2).scores, whole)
    assert not (tmp_path / "die 20 once").exists()


def test_workers_that_keep_dying_end_the_run_with_its_fits_kept(tmp_path):
    for number in range(9):
        (tmp_path / f"die 10 {number}").touch()
    with pytest.raises(ed.InputError, match=r"died twice.* fewer jobs"):
        measure(tmp_path, n_jobs=2, store=tmp_path / "out")
    assert len(stored_keys(tmp_path / "out")) >= 3
