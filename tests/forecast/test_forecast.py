from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import ndtr, ndtri

import enoughdata as ed
from enoughdata._forecast.answers import answered, backtest, doubts_of_bare_scores, shape_of
from enoughdata._forecast.extrapolator import WEIGHTS_FILE
from enoughdata._forecast.options import ForecastOptions
from enoughdata._forecast.plan import solve

SIZES = 25 * 2 ** np.arange(7)
LAST = SIZES[-1]


def law(n):
    return 0.05 + 1.5 * np.asarray(n, float) ** -0.4


def measured(errors, noise=0.0, repeats=5, sizes=SIZES):
    scatter = np.random.default_rng(0).normal(0, noise, (len(sizes), repeats))
    return ed.Curve(sizes, (np.asarray(errors)[:, None] + scatter).clip(0, 1), "error")


@pytest.mark.parametrize(("noise", "repeats"), [(0, 1), (0.0005, 5)])
@pytest.mark.parametrize("sizes", [SIZES, np.array([30, 45, 200, 260, 900, LAST])])
def test_a_clean_power_law_is_recognised_and_trusted(noise, repeats, sizes):
    future = ed.forecast(measured(law(sizes), noise, repeats, sizes))
    ahead = future.at(16 * LAST)
    assert ahead.value == pytest.approx(law(16 * LAST), abs=0.007)  # The error falls by 0.053.
    assert ahead.low < law(16 * LAST) < ahead.high < ahead.low + 0.03
    assert future.size_for(law(4 * LAST)).value == pytest.approx(4 * LAST, rel=0.2)


def test_spread_between_repeats_widens_the_interval():
    tight, loose = (
        ed.forecast(ed.Curve(SIZES, law(SIZES)[:, None] + spread * np.arange(-2, 3), "error")).at(4 * LAST)
        for spread in (0.0002, 0.02)
    )
    assert loose.high - loose.low > 1.5 * (tight.high - tight.low)


def test_accuracy_mirrors_error_and_a_loss_is_free_of_its_unit():
    errors = measured(law(SIZES), 0.01)

    def ahead(scores, metric):
        return ed.forecast(ed.Curve(SIZES, scores, metric)).at(9000)

    assert ahead(1 - errors.scores, "accuracy").low == pytest.approx(1 - ahead(errors.scores, "error").high)
    assert ahead(1e6 * errors.scores, "rmse").high == pytest.approx(1e6 * ahead(errors.scores, "rmse").high)


def test_the_three_answers_agree():
    future = ed.forecast(measured(law(SIZES), 0.01))
    for n in (1.2 * LAST, 5 * LAST, 70 * LAST, 1000 * LAST):
        said = future.at(n, level=0.8)
        assert [future.chance(goal, n) for goal in (said.low, said.value, said.high)] == pytest.approx(
            [0.1, 0.5, 0.9]
        )
    needed = future.size_for(0.09)
    shares = [future.chance(0.09, n) / needed.chance for n in (needed.low, needed.value, needed.high)]
    assert shares == pytest.approx([0.095, 0.65, 0.995], abs=0.01)


def test_a_goal_met_a_goal_out_of_reach_and_a_goal_that_cannot_be():
    future = ed.forecast(measured(law(SIZES), 0.002))
    met, far = future.size_for(law(300)), future.size_for(0.001)
    assert (met.value, met.chance) == (pytest.approx(300, rel=0.1), 1)
    assert far.chance < 0.05
    assert LAST <= far.low <= far.value <= far.high <= 100 * LAST * (1 + 1e-9)
    with pytest.raises(ed.InputError, match="outside the range of error"):
        future.size_for(1.2)


def test_a_flat_curve_promises_nothing():
    future = ed.forecast(measured(np.full(7, 0.3), 0.003))
    assert future.at(10 * LAST).value == pytest.approx(0.3, abs=0.01)
    assert future.size_for(0.2).chance < 0.2


def test_too_few_sizes_say_what_to_measure():
    with pytest.raises(ed.InputError, match=r"at least three sizes.*Measure at 50 examples"):
        ed.forecast(ed.Curve([100, 200], [0.3, 0.2], "error"))


@settings(derandomize=True, deadline=None, max_examples=120)
@given(
    st.dictionaries(
        st.integers(1, 10**7), st.sampled_from([0.0, 1.0]) | st.floats(0, 1), min_size=3, max_size=9
    ),
    st.sampled_from(["accuracy", "error", "rmse", "r2"]),
    st.floats(0, 1),
    st.floats(0.01, 5000),
)
def test_any_curve_gives_ordered_answers_inside_the_range(points, metric, goal, ahead):
    curve = ed.Curve(list(points), list(points.values()), metric)
    future, n = ed.forecast(curve), ahead * curve.sizes[-1]
    said, needed = future.at(n), future.size_for(goal)
    assert curve.metric.range[0] <= said.low <= said.value <= said.high <= curve.metric.range[1]
    assert 0 <= future.chance(goal, n) <= 1
    assert 0 < needed.low <= needed.value <= needed.high < np.inf
    assert not 1 <= ahead <= 100 or future.chance(goal, n) <= needed.chance + 0.01


@pytest.mark.parametrize(
    ("errors", "shape"),
    [
        (law(SIZES), "improving"),
        ([0.5, 0.3, 0.2, 0.2, 0.2, 0.2, 0.2], "levelling"),
        ([0.3] * 7, "flat"),
        (law(SIZES)[::-1], "worsening"),
        ([0.3, 0.25, 0.45, 0.3, 0.2, 0.15, 0.12], "peaking"),
    ],
)
def test_shapes_are_named(errors, shape):
    assert shape_of(measured(errors, 0.003)) == shape


def doubts(curve, size):
    forecast = answered(ed.forecast(curve).distribution, curve.sizes[-1], ForecastOptions(), [size])
    return {note.code for note in doubts_of_bare_scores(replace(forecast, backtest=backtest(curve)))}


def test_a_backtest_notices_a_curve_that_breaks_its_trend():
    assert [(row.n, row.held) for row in backtest(measured(law(SIZES), 0.002))] == [
        (800, True),
        (1600, True),
    ]
    broken = measured([*law(SIZES[:-1]), 0.01], 0.002)
    assert "backtest_missed" in doubts(broken, 2 * LAST)


def test_weaker_ground_is_named():
    short = ed.Curve(SIZES[:3], law(SIZES[:3]), "rmse")
    assert doubts(short, 10**6) == {"other_metric", "few_sizes", "far_forecast"}


def test_a_plan_buys_the_wanted_confidence():
    future = ed.forecast(measured(law(SIZES), 0.005))
    plan = future.plan(0.11, confidence=0.7, have=2000)
    assert future.chance(0.11, 2000 + plan.more) == pytest.approx(0.7, abs=0.015)
    assert future.plan(0.001).more is None
    assert future.plan(0.3, label_cost=1, penalty=1e6).batches == ()


def test_a_higher_penalty_buys_more_and_more_rounds_cost_less():
    future = ed.forecast(measured(law(SIZES), 0.005))
    low, high, once = (
        future.plan(0.11, label_cost=1, penalty=p, rounds=r) for p, r in ((10, 3), (1e5, 3), (1e5, 1))
    )
    assert low.batches == ()
    assert high.miss_chance < 0.2 < low.miss_chance
    assert high.expected_cost < once.expected_cost
    assert high.batches[0] < once.batches[0]


def test_a_plan_that_learns_nothing_is_the_best_single_purchase():
    totals = np.geomspace(100, 3200, 11).round()
    chances = np.sort(np.random.default_rng(0).random(11))
    best = np.argmin(totals + 3000 * (1 - chances))
    plan = solve(totals, chances, known=np.zeros(11), worth=3000, rounds=3)
    assert plan.amounts == (totals[best] - 100,)
    assert plan.miss_chance == pytest.approx(1 - chances[best])


def test_a_plan_of_two_rounds_has_the_loss_of_a_simulation():
    totals = np.array([100, 200, 800])
    chances = np.array([0.1, 0.4, 0.7])
    known = np.array([0, 0.7, 0.95])
    plan = solve(totals, chances, known, worth=3000, rounds=2)

    # Buy 100, see the score, and buy the other 600 only if they pay for themselves and their round.
    rng = np.random.default_rng(0)
    seen = np.sqrt(0.7) * rng.normal(size=200_000)
    true = seen + np.sqrt(0.3) * rng.normal(size=len(seen))
    believed = ndtr((ndtri(chances)[:, None] - seen) / np.sqrt(0.3))
    goes_on = 3000 * (believed[2] - believed[1]) > 600 + 9
    missed = true > ndtri(np.where(goes_on, chances[2], chances[1]))
    assert plan.amounts == (100, 600)
    assert plan.miss_chance == pytest.approx(missed.mean(), abs=0.01)
    assert plan.expected_labels == pytest.approx(100 + 600 * goes_on.mean(), rel=0.05)


def test_the_learned_file_is_small_free_of_pickles_and_credits_its_sources():
    assert len(WEIGHTS_FILE.read_bytes()) < 2_000_000
    with np.load(str(WEIGHTS_FILE), allow_pickle=False) as archive:
        assert "Felix Mohr" in dict(archive)["credit"].item()


@pytest.mark.parametrize(
    ("scores", "shape"), [([0.6, 0.85, 0.92], "improving"), ([0.6, 0.8, 0.9, 0.8, 0.6], "peaking")]
)
def test_the_bends_of_a_single_repeat_are_not_all_noise(scores, shape):
    assert shape_of(ed.Curve(100 * 10 ** np.arange(len(scores)), scores, "accuracy")) == shape


def test_a_goal_that_was_met_and_lost_is_still_to_be_bought():
    future = ed.forecast(
        ed.Curve(SIZES[:5], np.add.outer([0.7, 0.8, 0.86, 0.8, 0.76], [-0.001, 0.001]), "accuracy")
    )
    assert future.size_for(0.85).chance == 1
    assert future.plan(0.85).chance < 0.9
    assert future.plan(0.85).more != 0
