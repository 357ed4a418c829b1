"""What reaches a fit, seen from inside the model."""

from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from fake_models import Spy, numbered, spied
from hypothesis import given, settings
from hypothesis import strategies as st

import enoughdata as ed
from enoughdata._curves.splits import Structure, draw_repeats

ROWS = 400
LABELS = (np.arange(ROWS) < 40).astype(int)  # Sorted, and one in ten.


@pytest.fixture
def fits(tmp_path):
    def measure(y=LABELS, **options):
        (log := tmp_path / "log").unlink(missing_ok=True)
        ed.learning_curve(Spy(log), numbered(len(y)), y, **{"sizes": [20, 50, 200], "n_jobs": 1} | options)
        return spied(log)

    return measure


def test_no_test_row_reaches_a_fit_and_none_is_drawn_twice(fits):
    seen = fits()
    assert len(seen) == 15
    for train, test, _ in seen:
        assert len({*train, *test}) == len(train) + len(test)


def test_subsets_are_nested_stratified_and_shuffled(fits):
    by_test = {}
    for train, test, _ in fits():
        by_test.setdefault(tuple(test), []).append(train)
        assert LABELS[train].mean() == LABELS[test].mean() == 0.1
        assert np.any(np.diff(train) < 0)
    assert len(by_test) == 5
    for subsets in by_test.values():
        assert all(set(small) < set(large) for small, large in pairwise(sorted(subsets, key=len)))


def test_the_test_set_can_be_fixed(fits):
    seen = fits(redraw_test=False, test_fraction=0.25, sizes=[20])
    assert {len(test) for _, test, _ in seen} == {100}
    assert len({tuple(test) for _, test, _ in seen}) == 1
    assert len({frozenset(train) for train, _, _ in seen}) == 5


def test_no_group_is_on_both_sides_and_repeats_draw_other_groups(fits):
    groups = np.array([f"patient {row % 50}" for row in range(ROWS)])
    seen = fits(groups=groups)
    for train, test, _ in seen:
        assert not set(groups[train]) & set(groups[test])
        assert len(set(groups[train])) == -(-len(train) // 8)
    assert len({frozenset(groups[train]) for train, _, _ in seen if len(train) == 20}) == 5


@pytest.mark.parametrize("as_given", [np.array, lambda days: pd.to_datetime(days, unit="D").astype(str)])
def test_test_rows_come_after_training_rows_and_sizes_reach_the_whole_history(fits, as_given):
    days = np.random.default_rng(0).permutation(ROWS) // 16
    seen = fits(time=as_given(days), sizes=None)
    for train, test, _ in seen:
        assert days[train].max() < days[test].min()
        assert np.all(np.diff(days[train]) >= 0)
    assert max(len(train) + len(test) for train, test, _ in seen) == ROWS


def test_groups_that_last_through_time_are_still_kept_apart(fits):
    groups, time = np.arange(ROWS) % 20, np.arange(ROWS) // 20
    for train, test, _ in fits(np.arange(ROWS) % 3, groups=groups, time=time):
        assert time[train].max() < time[test].min()
        assert not set(groups[train]) & set(groups[test])


def test_weights_go_with_their_rows(tmp_path):
    weight = np.arange(ROWS) + 1
    curve = ed.learning_curve(
        Spy(tmp_path / "log"), numbered(ROWS), LABELS, [50], 1, sample_weight=weight, n_jobs=1
    )
    ((train, test, given),) = spied(tmp_path / "log")
    assert np.array_equal(given, train + 1)
    assert curve.scores[0, 0] == pytest.approx(np.average(LABELS[test] == 0, weights=test + 1))


def test_per_class_counts_each_class(fits):
    assert {tuple(np.bincount(LABELS[train])) for train, _, _ in fits(per_class=True, sizes=[1, 7])} == {
        (1, 1),
        (7, 7),
    }


def test_variants_share_their_subsets(tmp_path):
    variants = {
        name: ed.Variant(Spy(tmp_path / name), np.tile(numbered(ROWS), width))
        for name, width in (("a", 1), ("b", 3))
    }
    ed.learning_curves(variants, LABELS, sizes=[20, 40], n_jobs=1)
    assert len(spied(tmp_path / "a")) == 10
    assert (tmp_path / "a").read_text() == (tmp_path / "b").read_text()


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.integers(6, 80), st.integers(0, 10**6), st.booleans(), st.booleans(), st.booleans())
def test_any_split_keeps_rows_groups_and_times_apart(rows, seed, classes, grouped, timed):
    rng = np.random.default_rng(seed)
    columns = [
        rng.permutation(np.arange(rows) % rng.integers(3, 7)) if used else None
        for used in (classes, grouped, timed)
    ]
    _, groups, time = columns
    try:
        (draw,) = draw_repeats(Structure(rows, *columns), 1, seed, test_rows=rows // 4)
    except ed.InputError:
        assert grouped
        assert timed
        return
    assert min(len(draw.order), len(draw.test)) > 0
    assert len({*draw.order, *draw.test}) == len(draw.order) + len(draw.test)
    assert not grouped or not set(groups[draw.order]) & set(groups[draw.test])
    assert not timed or time[draw.order].max() < time[draw.test].min()
