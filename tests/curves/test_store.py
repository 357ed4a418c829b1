import importlib
import sqlite3
import sys
import threading
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from fake_models import OffBy, Spy, numbered, spied

import enoughdata as ed
from enoughdata._running._fingerprint import fingerprint
from enoughdata._running._store import Store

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
    assert (len(spied(model.log)), second.reused) == (4, 4)
    assert np.array_equal(first.scores, second.scores)
    measure(model, y=y, metric="f1", sizes=[10, 20, 40], repeats=3)
    assert len(spied(model.log)) == 9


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

    with pytest.warns(UserWarning, match="cache_key"):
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
    put, count = Store.put, iter(range(99))

    def interrupted(store, key, arrays):
        if next(count) == 3:
            raise KeyboardInterrupt
        put(store, key, arrays)

    monkeypatch.setattr(Store, "put", interrupted)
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


def test_a_model_that_loads_a_file_is_refitted(measure, tmp_path):
    class Configured(OffBy):
        def fit(self, X, y):
            self.error_ = np.loadtxt(tmp_path / "settings.txt")
            return self

    for error in (1, 2):
        (tmp_path / "settings.txt").write_text(str(error))
        with pytest.warns(UserWarning, match="the file that it reads may change"):
            assert measure(Configured()).mean[0] == error
