"""``enoughdata.measure``, and the choice of runs under a budget."""

import os

import numpy as np
import pandas as pd
import pytest

import enoughdata as ed
from enoughdata._measure.plan import forecast_variance
from enoughdata._running.budget import Deadline, RunTimes, largest_that_fits


def law(train, test, seed):
    return len(train) ** -0.5


@pytest.mark.parametrize(
    "items", [list(range(200)), tuple(range(200)), np.arange(200), pd.DataFrame({"x": range(200)})], ids=type
)
def test_the_function_gets_nested_subsets_of_its_own_container(items):
    seen = {}

    def train_and_score(train, test, seed):
        assert isinstance(train, list | tuple if isinstance(items, tuple) else type(items))
        own, tested = set(np.ravel(train)), set(np.ravel(test))
        assert seen.get(seed, set()) < own
        assert not {k // 4 for k in own} & {k // 4 for k in tested}
        seen[seed] = own
        return {"eval_wer": np.float32(8 / len(train)), "name": "x"}

    curve = ed.measure(train_and_score, items, "WER", groups=np.arange(200) // 4, progress=False)
    assert (curve.failures, list(seen), curve.sizes[-1]) == ({}, [0, 1, 2], 160)
    assert curve.mean == pytest.approx(8 / curve.sizes)
    assert ed.forecast(curve).at(320).value < 0.05


def test_a_store_keeps_runs_until_the_items_or_the_key_change(tmp_path):
    def reused(items, **options):
        return ed.measure(law, items, "loss", test=[-1], sizes=[5, 10], store=tmp_path, **options).reused

    items = list(range(20))
    assert [reused(items), reused(items), reused(items, cache_key="2"), reused([*items[1:], 99])] == [
        0,
        6,
        0,
        0,
    ]


def test_a_failed_run_is_counted_and_the_others_stand():
    def fragile(train, test, seed):
        return 1 / (len(train) - 10) if seed else float("nan") if len(train) == 20 else 1.0

    mine = ed.Metric("mine", greater_is_better=False, range=(0, 9))
    curve = ed.measure(fragile, range(50), mine, sizes=[10, 20, 30], repeats=2, progress=False)
    assert np.isfinite(curve.scores).sum(axis=1).tolist() == [1, 1, 2]
    assert curve.failures == {"ZeroDivisionError: division by zero.": 1, "The score was not a number.": 1}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((law, "data.txt", "loss"), "items is a sequence"),
        ((law, range(50), "mine"), "enoughdata.Metric"),
        ((lambda *_: None, range(50), "loss"), "Return a number"),
        ((lambda train: 1, range(50), "loss"), "Every run failed.*TypeError"),
    ],
)
def test_mistakes_get_a_remedy(arguments, message):
    with pytest.raises(ed.InputError, match=message):
        ed.measure(*arguments, progress=False)


def test_a_budget_buys_a_tighter_forecast_than_the_plan_in_its_order(monkeypatch):
    clock, sizes = [0.0], []
    for module in ("_running.budget", "_measure.function"):
        monkeypatch.setattr(f"enoughdata.{module}.monotonic", lambda: clock[0])

    def timed(train, test, seed):
        clock[0] += 5 + len(train) / 10
        sizes.append(len(train))
        return law(train, test, seed)

    curve = ed.measure(timed, range(4000), "loss", budget=600, progress=False)
    assert clock[0] <= 600
    assert sizes[0] == 100
    assert [note.code for note in curve.warnings] == ["curve_cut_short"]
    plan = np.array([100, 200, 400, 800, 1600, 3200] * 3)
    in_order = plan[np.cumsum(5 + plan / 10) <= 600]
    assert forecast_variance(sizes, 12800) < 0.8 * forecast_variance(in_order, 12800)


@pytest.mark.parametrize(
    ("taken", "expected"),
    [
        ([(10, 6)], 60),  # In proportion.
        ([(10, 6), (20, 7)], 15),  # With a fixed part.
        ([(10, 1), (20, 4)], 100),  # With the square.
        ([(10, 1), (20, 50)], 1250),  # No faster than the square.
        ([(10, 9), (20, 2)], 2),  # The first run paid for the imports.
        ([(50, 2), (150, 4), (150, 4), (150, 90)], 3),  # One slow run counts little.
    ],
)
def test_the_time_of_a_run_is_predicted_from_earlier_ones(taken, expected):
    times = RunTimes()
    for size, seconds in taken:
        times.record(size, seconds)
    assert times.expected(100) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("budget", "least", "most"), [(1, 10, 10), (25, 10, 10), (510, 450, 500), (2000, 1000, 1000)]
)
def test_work_is_cut_to_what_a_budget_allows(monkeypatch, budget, least, most):
    clock = [0.0]
    monkeypatch.setattr("enoughdata._running.budget.monotonic", lambda: clock[0])

    def work(size):
        clock[0] += size
        return size

    assert least <= largest_that_fits(work, 1000, 10, Deadline(budget)) <= most


def test_a_store_does_not_answer_for_a_training_that_has_changed(tmp_path, monkeypatch):
    def train_and_score(train, test, seed):
        return float(os.environ["FLOOR"]) + 1 / len(train)

    for floor in (1, 2):
        monkeypatch.setenv("FLOOR", str(floor))
        curve = ed.measure(train_and_score, range(50), "loss", sizes=[10, 20], store=tmp_path)
        assert (curve.mean.tolist(), curve.reused) == (pytest.approx([floor + 0.1, floor + 0.05]), 0)


@pytest.mark.parametrize(
    ("seconds_an_item", "budget", "checked"), [(0.1, None, 160), (60, None, 80), (0.1, 50, 40)]
)
def test_a_note_tells_up_to_which_size_stored_runs_were_checked(
    seconds_an_item, budget, checked, tmp_path, monkeypatch
):
    for module in ("_running.budget", "_measure.function"):
        monkeypatch.setattr(f"enoughdata.{module}.monotonic", lambda: seconds_an_item * sum(trained()))
    log = tmp_path / "trained"
    log.touch()

    def trained():
        return [int(n) for n in log.read_text().split()]

    def logged(train, test, seed):
        log.write_text(f"{log.read_text()} {len(train)}")
        return law(train, test, seed) + seed / 1000

    options = {"sizes": [20, 40, 80, 160], "store": tmp_path / "store", "progress": False}
    ed.measure(logged, range(200), "loss", **options)
    curve = ed.measure(logged, range(200), "loss", budget=budget, **options)
    notes = [str(note) for note in curve.warnings if note.code == "reused_partly_checked"]
    assert (curve.reused, trained()[12:14]) == (12, [20, checked])
    assert len(notes) == (checked < 160)
    assert all(f"up to {checked} items" in note and "reuse=False" in note for note in notes)


@pytest.mark.parametrize(
    "form", [pd.DataFrame, np.asarray, lambda rows: [(row.reshape(8, 8), 1) for row in rows]]
)
def test_copies_stay_on_one_side_and_count_once(form):
    def overlap(train, test, seed):
        own, tested = ({np.sum(row[0]) for row in getattr(part, "values", part)} for part in (train, test))
        return len(own & tested)

    rows = np.random.default_rng(0).random((50, 64))
    curve = ed.measure(overlap, form(np.vstack([rows] * 3)), "loss", repeats=1, progress=False)
    assert (curve.sizes[-1], curve.scores.max()) == (40, 0)
