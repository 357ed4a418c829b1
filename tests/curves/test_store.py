import importlib
import os
import sqlite3
import sys
import threading
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from fake_models import OffBy, Spy, noted, numbered, spied

import enoughdata as ed
from enoughdata._running.fingerprint import fingerprint
from enoughdata._running.local import stop_idle_workers
from enoughdata._running.store import Store

X, Y = numbered(100), np.arange(100.0)


@pytest.fixture
def measure(tmp_path):
    def run(model, X=X, y=Y, **options):
        defaults = {
            "sizes": [10, 20],
            "repeats": 2,
            "metric": "mae",
            "n_jobs": 1,
            "store": tmp_path / "store",
        }
        return ed.learning_curve(model, X, y, **defaults | options)

    return run


def test_a_second_run_does_only_what_is_missing(measure, tmp_path):
    model, y = Spy(tmp_path / "log"), np.arange(100) % 2
    first, second = (measure(model, y=y, metric="accuracy") for _ in range(2))
    assert (len(spied(model.log)), second.reused) == (4 + 1, 4)  # One stored fit is checked.
    assert np.array_equal(first.scores, second.scores)
    measure(model, y=y, metric="f1", sizes=[10, 20, 40], repeats=3)
    assert len(spied(model.log)) == 9 + 2


@pytest.mark.parametrize(
    "change",
    [
        {"model": OffBy(50)},
        {"X": np.where(X == 57, 58, X)},
        {"y": np.where(Y == 57, 58, Y)},
        {"random_state": 1},
        {"test": (X, Y)},
        {"groups": np.arange(100) // 2},
    ],
)
def test_a_change_is_never_served_an_old_result(measure, change):
    measure(OffBy())
    assert measure(**{"model": OffBy()} | change).reused == 0


def test_a_closure_counts_by_what_it_holds(measure):
    def maker(scale):
        class Closed(OffBy):
            def fit(self, X, y):
                self.error_ = scale
                return self

        return lambda: Closed()

    curves = [measure(maker(scale)) for scale in (1, 2, 1)]
    assert [(curve.mean[0], curve.reused) for curve in curves] == [(1, 0), (2, 0), (1, 4)]


@pytest.mark.parametrize("use", ["from stored_helper import error", "import stored_helper"])
@pytest.mark.parametrize("local", [False, True])
def test_an_edit_to_a_helper_in_another_file_refits(measure, tmp_path, monkeypatch, use, local):
    call = "error()" if "from" in use else "stored_helper.error()"
    (tmp_path / "stored_model.py").write_text(
        f"{'' if local else use}\nclass Model:\n    def fit(self, X, y): pass\n"
        f"    def predict(self, X):\n        {use if local else ''}\n        return X[:, 0] + {call}\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    results = []
    for error in (1, 1, 2):
        (tmp_path / "stored_helper.py").write_text(f"def error():\n    return {error}\n")
        importlib.invalidate_caches()
        curve = measure(importlib.import_module("stored_model").Model)
        results.append((curve.mean[0], curve.reused))
        del sys.modules["stored_model"], sys.modules["stored_helper"]
    assert results == [(1, 0), (1, 4), (2, 0)]


def test_a_model_that_cannot_be_inspected_is_refitted_unless_it_has_a_key(measure):
    lock = threading.Lock()

    def make(scale=100):
        with lock:
            return OffBy(scale)

    with noted("not_stored"):
        assert [measure(make).reused for _ in range(2)] == [0, 0]
    assert [measure(make, cache_key=key).reused for key in ("v1", "v1", "v2")] == [0, 4, 0]
    assert [measure(OffBy(scale), cache_key="v1").reused for scale in (1, 2)] == [0, 0]


def test_tables_count_by_content():
    table = pd.DataFrame({"a": [1, 2], "b": ["x", None], "c": pd.to_datetime(["2024-01-01"] * 2)})
    others = [
        table.rename(columns={"a": "z"}),
        table.assign(b=["x", "None"]),
        table.astype({"b": "category"}),
        table[::-1],
    ]
    assert fingerprint(table) == fingerprint(table.copy())
    assert len({fingerprint(frame) for frame in (table, *others)}) == 5
    assert fingerprint(np.eye(3)[:, :2]) == fingerprint(np.asfortranarray(np.eye(3)[:, :2]))


def test_fits_before_an_interruption_are_kept(measure, monkeypatch):
    put_all, count = Store.put_all, iter(range(99))

    def interrupted(store, entries):
        if any(key.startswith("fit") for key in entries) and next(count) == 3:
            raise KeyboardInterrupt
        put_all(store, entries)

    monkeypatch.setattr(Store, "put_all", interrupted)
    with pytest.raises(KeyboardInterrupt):
        measure(OffBy())
    assert measure(OffBy()).reused == 3


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("PRAGMA user_version = 99", "Upgrade enoughdata"),
        ("PRAGMA application_id = 7", "another program"),
        (None, "damaged"),
    ],
)
def test_a_file_that_is_not_ours_to_write_is_refused_untouched(measure, tmp_path, statement, message):
    measure(OffBy())
    path = tmp_path / "store" / "fits.sqlite"
    if statement is None:
        path.write_text("my notes " * 100)
    else:
        with closing(sqlite3.connect(path)) as database:
            database.execute(statement)
    before = path.read_bytes()
    with pytest.raises(ed.InputError, match=message):
        measure(OffBy(1))
    assert path.read_bytes() == before


@pytest.mark.parametrize("source", ["file", "variable"])
@pytest.mark.parametrize("n_jobs", [1, 2])
def test_a_change_that_no_inspection_shows_is_noticed(measure, tmp_path, monkeypatch, source, n_jobs):
    class Configured(OffBy):
        def fit(self, X, y):
            setting = (
                os.environ["OFF_BY"] if source == "variable" else (tmp_path / "settings.txt").read_text()
            )
            self.error_ = float(setting) if len(y) > 10 else 0  # It shows only at the larger size.
            return self

    results = []
    for error in ("1", "1", "2", "2", "1"):
        (tmp_path / "settings.txt").write_text(error)
        monkeypatch.setenv("OFF_BY", error)
        curve = measure(Configured(), n_jobs=n_jobs)
        results.append((curve.mean[-1], curve.reused))
    assert results == [(1, 0), (1, 4), (2, 0), (2, 4), (1, 0)]


def test_fits_of_a_changed_model_never_mix_with_the_old_ones(measure, monkeypatch):
    class Configured(OffBy):
        def fit(self, X, y):
            self.error_ = float(os.environ["OFF_BY"])
            return self

    monkeypatch.setenv("OFF_BY", "1")
    measure(Configured(), sizes=[10])
    monkeypatch.setenv("OFF_BY", "2")
    measure(Configured(), sizes=[40])
    assert measure(Configured(), sizes=[10, 40]).mean.tolist() == [2, 2]


def test_the_user_chooses_whether_to_reuse_fits_that_cannot_be_repeated(measure):
    class Unseeded(OffBy):
        def fit(self, X, y):
            self.error_ = np.random.default_rng().random()
            return self

    measure(Unseeded())
    with noted("unrepeatable_model"):
        again = measure(Unseeded())
    vouched = measure(Unseeded(), reuse=True)
    assert (again.reused, vouched.reused) == (0, 4)
    assert np.array_equal(again.scores, vouched.scores)


def test_workers_see_a_global_that_was_set_after_the_import(measure, tmp_path, monkeypatch):
    (tmp_path / "set_later.py").write_text(
        "ERROR = 1\nclass Model:\n    def fit(self, X, y): pass\n    def predict(self, X): return X[:, 0] + ERROR\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    stop_idle_workers()
    module = importlib.import_module("set_later")
    assert measure(module.Model, n_jobs=2).mean[0] == 1
    module.ERROR = 3
    assert measure(module.Model, n_jobs=2).mean[0] == 3
    del sys.modules["set_later"]


def test_a_key_survives_a_move_of_our_code(monkeypatch):
    before = fingerprint(ed.DropUnrelated())
    monkeypatch.setattr(ed.DropUnrelated, "__module__", "enoughdata.elsewhere")
    assert fingerprint(ed.DropUnrelated()) == before
