"""Calls on this machine's workers. They are slow to start, so tests that end them come last."""

import os
import sys
from functools import partial
from importlib import import_module, reload
from threading import Lock

import numpy as np
import pytest
from fake_models import noted
from mortal_models import Mortal, Travelling, notes, stored_fits, stored_keys, total

import enoughdata as ed
from enoughdata._running import budget as _budget
from enoughdata._running import local as _local
from enoughdata._running.runner import Runner

X, Y = np.zeros((100, 1)), np.arange(100.0)


def measure(folder, **options):
    return ed.learning_curve(Mortal(folder), X, Y, [10, 20, 40], 3, **{"n_jobs": 1} | options)


def run(calls, **options):
    with Runner(**options) as runner:
        return runner.run(calls, label="Summing")


def test_the_store_is_made_only_when_it_is_needed(tmp_path):
    with Runner(store=tmp_path / "out", n_jobs=1) as runner:
        runner.run({"sum": partial(total, Y, 1)}, label="Summing", keep=False)
        assert not list(tmp_path.iterdir())
        runner.within(0.5).run({"sum": partial(total, Y, 1)}, label="Summing")
    assert stored_keys(tmp_path / "out") == ["sum"]


def test_other_slow_calls_are_kept_as_they_end(tmp_path):
    calls = {f"sum {row}": partial(total, Y, row, tmp_path) for row in (3, 1, 2, 500)}
    with pytest.raises(IndexError):
        run(calls, store=tmp_path, n_jobs=1)
    calls["sum 500"] = partial(total, Y, 50, tmp_path)
    found, reused = run(calls, store=tmp_path, n_jobs=1)
    assert ([arrays["sum"] for arrays in found.values()], reused) == ([3, 1, 2, 50], 3)
    assert [row for _, row in notes(tmp_path, "called")] == [3, 1, 2, 500, 50]


def test_a_deadline_that_has_passed_still_allows_one_call():
    calls = {f"sum {row}": partial(total, Y, row) for row in range(3)}
    assert list(run(calls, n_jobs=2, budget=1e-9).found) == ["sum 0"]


@pytest.mark.parametrize(("budget", "here"), [(1500, {10, 20, 40}), (5000, {10})])
def test_workers_are_started_only_if_the_budget_repays_it(tmp_path, monkeypatch, budget, here):
    sent = []
    monkeypatch.setattr(_local, "_SECONDS_TO_START", 1000)
    monkeypatch.setattr(_local, "_idle", {})
    monkeypatch.setattr(_budget, "_FIRST_SIZES", 1)
    monkeypatch.setattr(
        "enoughdata._running.runner.feed_workers",
        lambda _, next_job, *rest: sent.extend(iter(next_job, None)),
    )
    with noted("curve_cut_short"):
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
    _local.stop_idle_workers()  # Workers take the path that their parent has as they start.
    answers = []
    for answer in (1, 22):
        (tmp_path / "edited.py").write_text(f"def call():\n    return {{'answer': {answer}}}\n")
        call = reload(import_module("edited")).call
        answers += [arrays["answer"] for arrays in run({"a": call, "b": call}, n_jobs=2).found.values()]
    del sys.modules["edited"]
    assert answers == [1, 1, 22, 22]


def test_data_that_calls_share_is_packed_once(tmp_path):
    data = Travelling(tmp_path, 1000)
    found, _ = run({f"sum {row}": partial(total, data, row) for row in range(8)}, n_jobs=2)
    assert [arrays["sum"] for arrays in found.values()] == data.values[:8].sum(axis=1).tolist()
    assert os.getpid() not in [arrays["process"] for arrays in found.values()]
    assert len(notes(tmp_path, "packed")) == 1


def test_an_array_that_is_on_disk_is_not_copied(tmp_path):
    np.save(tmp_path / "data.npy", values := np.asfortranarray(np.arange(40_000.0).reshape(200, 200)))
    data = np.load(tmp_path / "data.npy", mmap_mode="r")

    def look(data):
        return {"file": str(data.filename), "row": np.array(data[3])}

    whole, part = run(
        {"whole": partial(look, data), "part": partial(look, data[100:])}, n_jobs=2
    ).found.values()
    assert whole["file"] == str(tmp_path / "data.npy")
    assert np.array_equal([whole["row"], part["row"]], values[[3, 103]])


def test_what_cannot_travel_says_so():
    calls = {f"sum {row}": partial(total, [1, 2, Lock()], row) for row in range(2)}
    with pytest.raises(ed.InputError, match=r"cannot be sent .* one job"):
        run(calls, n_jobs=2)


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
    assert len(stored_fits(tmp_path / "out")) >= 3
