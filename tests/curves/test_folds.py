"""Rotating folds, pooled scores and their bootstrap."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression

import enoughdata as ed
from enoughdata._curves.predictions import Predictions, Scorer
from enoughdata._curves.splits import Structure, count_test_rows, draw_repeats, plan_folds
from enoughdata._curves.tasks._task import METRICS, TASKS

quick = settings(derandomize=True, deadline=None, database=None, max_examples=40)
class_sizes = st.lists(st.integers(2, 40), min_size=2, max_size=5).filter(lambda sizes: sum(sizes) >= 25)
seeds = st.integers(0, 10**6)


def folds_of(structure, repeats=2, seed=0):
    return plan_folds(structure, repeats, seed, count_test_rows(structure.rows, None))


@quick
@given(class_sizes, seeds)
def test_a_rotation_tests_every_row_once_and_trains_on_every_class(sizes, seed):
    classes = np.repeat(np.arange(len(sizes)), sizes)
    for rotation in folds_of(Structure(len(classes), classes), seed=seed)[1]:
        assert sorted(np.concatenate([draw.test for draw in rotation])) == list(range(len(classes)))
        for draw in rotation:
            assert sorted([*draw.order, *draw.test]) == list(range(len(classes)))
            assert len(set(classes[draw.order])) == len(sizes)
            assert abs(np.bincount(classes[draw.test], minlength=len(sizes)) - np.divide(sizes, 5)).max() < 2


@quick
@given(st.integers(2, 30), seeds)
def test_no_group_is_tested_by_a_fit_that_trained_on_it(count, seed):
    groups = np.random.default_rng(seed).permutation(np.arange(90) % count)
    rotation = folds_of(Structure(90, np.arange(90) % 2, groups), seed=seed)[1][0]
    assert sorted(np.concatenate([draw.test for draw in rotation])) == list(range(90))
    for draw in rotation:
        for size in (5, 20, len(draw.order)):
            tested = draw.spare_folds(size)
            assert set(draw.test) <= set(tested)
            assert not set(groups[tested]) & set(groups[draw.subset(size)])


@pytest.mark.parametrize(
    ("rows", "repeats", "rotations"), [(300, 5, 15), (300, 2, 2), (300, 20, 20), (1000, 5, 5), (2000, 5, 0)]
)
def test_only_small_data_may_be_repeated_more(rows, repeats, rotations):
    draws, pooled = folds_of(Structure(rows), repeats)
    assert (len(draws), len(pooled)) == (repeats, rotations)


def test_large_data_keeps_its_test_sets_small_and_apart():
    draws, _ = folds_of(Structure(70_000), 5)
    assert {len(draw.test) for draw in draws} == {10_000}
    assert len(np.unique([draw.test for draw in draws])) == 50_000


@pytest.mark.parametrize("grouped", [False, True])
def test_a_rare_class_is_on_both_sides_of_a_random_split(grouped):
    classes = np.isin(np.arange(500), [3, 400]).astype(int)
    structure = Structure(500, classes, np.arange(500) // 5 if grouped else None)
    for draw in draw_repeats(structure, 20, 0, test_rows=100):
        assert (classes[draw.test].sum(), classes[draw.order].sum(), len(draw.test)) == (1, 1, 100)


def test_a_constant_guess_is_not_perfect_and_a_single_example_is_named():
    X, y = np.random.default_rng(0).normal(size=(200, 2)), np.where(np.arange(200) < 2, "sick", "well")
    curve = ed.learning_curve(DummyClassifier(), X, y, metric="balanced_accuracy", repeats=2, n_jobs=1)
    assert curve.mean[-1] == 0.5
    with pytest.raises(ed.InputError, match="Only one example is of the class 'sick'"):
        ed.learning_curve(LogisticRegression(), X[1:], y[1:], metric="roc_auc", n_jobs=1)


def scorer_of(name, y, units=None):
    metric = METRICS[name]
    task = TASKS[metric.task].of(y)
    units = np.arange(len(y)) if units is None else units
    return Scorer(metric, lambda rows, response: task.score(metric, y[rows], response, None), units)


def test_the_pooled_area_is_not_biased_by_each_folds_prior():
    y = np.r_[np.arange(10) < 2, np.arange(10) < 1].astype(int)
    priors = [np.tile([1 - share, share], (10, 1)) for share in (0.1, 0.2)]
    fits = [Predictions(fold, np.arange(10) + 10 * fold, priors[fold]) for fold in (0, 1)]
    assert metrics.roc_auc_score(y, np.vstack(priors)[:, 1]) < 0.45
    assert scorer_of("roc_auc", y).pooled(fits) == 0.5


@pytest.mark.parametrize(("rows", "copies"), [(400, 1), (400, 4), (20_000, 1)])
def test_the_bootstrap_gives_the_binomial_error_of_the_independent_rows(rows, copies):
    units = np.arange(rows) // copies
    y, predicted = units % 2, np.where(units % 5 == 0, 1 - units % 2, units % 2)
    error = scorer_of("accuracy", y, units).row_deviations([Predictions(0, np.arange(rows), predicted)]).std()
    assert error == pytest.approx(np.sqrt(0.8 * 0.2 * copies / rows), rel=0.15)


def test_the_signal_of_a_correlation_is_its_z_score_however_poor_the_score():
    rng = np.random.default_rng(0)
    y = rng.normal(size=400)
    fit = Predictions(0, np.arange(400), y + 3 * rng.normal(size=400))
    assert scorer_of("r2", y).pooled([fit]) < 0
    assert scorer_of("r2", y).signal([fit]) == pytest.approx(
        np.corrcoef(y, fit.response)[0, 1] * 20, rel=0.25
    )


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("width", [2, 4])
def test_the_built_in_metrics_are_scikit_learns(width, weighted):
    rng = np.random.default_rng(width)
    options = {"sample_weight": rng.random(60) if weighted else None}
    y, scores = rng.integers(width, size=60), rng.random((60, width)).round(1)
    guess, numbers = scores.argmax(axis=1), rng.normal(size=(60, width))
    areas = [metrics.roc_auc_score(y == code, scores[:, code], **options) for code in range(width)]
    expected = [
        ("balanced_accuracy", y, guess, metrics.balanced_accuracy_score(y, guess, **options)),
        ("f1", y, guess, metrics.f1_score(y, guess, average="macro" if width > 2 else "binary", **options)),
        ("roc_auc", y, scores, np.mean(areas) if width > 2 else areas[1]),
        ("r2", numbers, scores, metrics.r2_score(numbers, scores, **options)),
        ("mae", numbers, scores, metrics.mean_absolute_error(numbers, scores, **options)),
        ("rmse", numbers, scores, metrics.mean_squared_error(numbers, scores, **options) ** 0.5),
    ]
    for name, truth, response, score in expected:
        task = TASKS[METRICS[name].task].of(truth)
        assert task.score(METRICS[name], truth, response, *options.values()) == pytest.approx(score), name
