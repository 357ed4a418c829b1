"""What holds for the subsets and repeats of any split."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from enoughdata._curves.splits import Structure, count_test_rows, draw_repeats, group_codes, time_ranks

quick = settings(derandomize=True, deadline=None, database=None, max_examples=60)
class_sizes = st.lists(st.integers(1, 30), min_size=2, max_size=5)
seeds = st.integers(0, 10**6)


def classes_of(sizes):
    return Structure(sum(sizes), np.repeat(np.arange(len(sizes)), sizes))


@quick
@given(class_sizes, seeds)
def test_subsets_are_nested_and_keep_every_class_near_its_share(sizes, seed):
    structure = classes_of(sizes)
    (draw,) = draw_repeats(structure, 1, seed, test_rows=0)
    smaller = set()
    for size in range(len(sizes), structure.rows + 1):
        rows = set(draw.subset(size))
        assert len(rows) == size
        assert smaller < rows
        counts = np.bincount(structure.classes[list(smaller := rows)], minlength=len(sizes))
        assert counts.min() >= 1
        assert abs(counts - size * np.divide(sizes, structure.rows)).max() < len(sizes)


@quick
@given(class_sizes, seeds)
def test_a_size_by_class_is_met_in_every_class(sizes, seed):
    (draw,) = draw_repeats(structure := classes_of(sizes), 1, seed, test_rows=0)
    assert draw.largest(per_class=True) == min(sizes)
    assert set(np.bincount(structure.classes[draw.subset(min(sizes), per_class=True)])) == {min(sizes)}


@quick
@given(class_sizes, seeds, st.floats(0.01, 0.99), st.booleans())
def test_every_row_is_on_one_side_and_more_repeats_keep_the_earlier_ones(sizes, seed, share, redraw):
    tested = count_test_rows(sum(sizes), share)
    few, more = (
        draw_repeats(classes_of(sizes), n, seed, test_rows=tested, redraw_test=redraw) for n in (2, 3)
    )
    for draw, again in zip(few, more, strict=False):
        assert_array_equal(
            np.r_[draw.order, draw.test, draw.seed], np.r_[again.order, again.test, again.seed]
        )
        assert sorted([*draw.order, *draw.test]) == list(range(sum(sizes)))
        assert 0 < len(draw.test) == tested < sum(sizes)
    assert redraw or np.array_equal(more[0].test, more[2].test)


@quick
@given(st.lists(st.sampled_from(["a", "b", "c", None]), min_size=1, max_size=12))
def test_rows_share_a_code_only_if_they_share_a_group(groups):
    codes = group_codes(groups)
    alike = [
        [i == j or (a is not None and a == b) for j, b in enumerate(groups)] for i, a in enumerate(groups)
    ]
    assert_array_equal(np.equal.outer(codes, codes), alike)


@quick
@given(st.lists(st.integers(0, 400), min_size=1, max_size=12))
def test_ranks_keep_the_order_of_times(days):
    ranks = time_ranks((np.datetime64("2023-12-01") + np.array(days)).astype(str))
    assert_array_equal(np.sign(np.subtract.outer(ranks, ranks)), np.sign(np.subtract.outer(days, days)))
