"""The metrics agree with scikit-learn's, and a function gets the response that it was written for."""

import sys
from functools import partial

import numpy as np
import pytest
from fake_models import noted
from sklearn import metrics as sk
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression, Ridge

import enoughdata as ed
from enoughdata._curves.tasks import get_metric
from enoughdata._curves.tasks._task import TASKS

X, Y = make_classification(300, weights=[0.75], flip_y=0.1, random_state=0)
WORDS = np.array(["well", "ill"])[Y]  # The rarer class is the positive one, and sorts first.


def scored(metric, y=Y, model=None):
    options = {"sizes": [200], "repeats": 1, "n_jobs": 1, "test": (X[200:], y[200:])}
    return ed.learning_curve(model or LogisticRegression(), X[:200], y[:200], metric=metric, **options)


def by_scikit_learn(scorer, y=Y, model=None):
    return sk.get_scorer(scorer)((model or LogisticRegression()).fit(X[:200], y[:200]), X[200:], y[200:])


@pytest.mark.parametrize("classes", [2, 5])
@pytest.mark.parametrize("weighted", [False, True])
def test_the_new_metrics_equal_scikit_learns(classes, weighted):
    rng = np.random.default_rng(classes)
    y, weight = rng.integers(classes, size=200), rng.random(200) if weighted else None
    p = rng.dirichlet(np.ones(classes), 200) + 0.3 * np.eye(classes)[y]
    p /= p.sum(axis=1, keepdims=True)
    tied = p.round(1)
    one, tied_one = (p[:, 1], tied[:, 1]) if classes == 2 else (p, tied)
    expected = {
        "average_precision": (tied, sk.average_precision_score(y, tied_one, sample_weight=weight)),
        "brier": (p, sk.brier_score_loss(y, one, sample_weight=weight)),
        "MCC": (p.argmax(axis=1), sk.matthews_corrcoef(y, p.argmax(axis=1), sample_weight=weight)),
    }
    if classes == 2:
        precision, recall, _ = sk.precision_recall_curve(y, tied_one, sample_weight=weight)
        expected["recall_at_precision_80"] = expected["recall@p0.8"] = tied, recall[precision >= 0.8].max()
    else:
        expected["top_3_accuracy"] = p, sk.top_k_accuracy_score(y, p, k=3, sample_weight=weight)
    task = TASKS["classification"].of(y)
    for name, (response, score) in expected.items():
        assert task.score(get_metric(name), y, response, weight) == pytest.approx(score), name


def test_guessing_gets_no_credit_for_ties_in_the_top_k():
    y = np.arange(10)
    score = TASKS["classification"].of(y).score(get_metric("top-3 accuracy"), y, np.ones((10, 10)), None)
    assert score == pytest.approx(0.3)
    with pytest.raises(ed.InputError, match="With 2 classes"):
        scored("top_2_accuracy")


@pytest.mark.parametrize("y", [Y, WORDS], ids=["numbers", "words"])
@pytest.mark.parametrize(
    "name",
    ["average_precision", "neg_brier_score", "neg_log_loss", "precision", "recall", "f1_macro", "jaccard"],
)
def test_a_scorers_name_gives_its_score_with_the_natural_sign(name, y):
    curve = scored(name, y)
    assert curve.metric.sign * curve.mean[0] == pytest.approx(by_scikit_learn(name), abs=1e-4)


def test_scorers_of_numbers_and_scorer_objects():
    curve = scored("neg_median_absolute_error", X[:, 0] ** 2, Ridge())
    assert curve.mean[0] == pytest.approx(
        -by_scikit_learn("neg_median_absolute_error", X[:, 0] ** 2, Ridge())
    )
    for scorer in (
        sk.make_scorer(sk.fbeta_score, beta=2, pos_label="well"),
        sk.make_scorer(sk.average_precision_score, response_method="predict_proba", pos_label="well"),
        sk.make_scorer(lambda y, said: np.sum((y == "ill") & (said != y)), greater_is_better=False),
    ):
        curve = scored(scorer, WORDS)
        assert curve.metric.sign * curve.mean[0] == pytest.approx(by_scikit_learn(scorer, WORDS), abs=1e-4)


@pytest.mark.parametrize(
    ("function", "y"),
    [
        (sk.average_precision_score, Y),
        (sk.average_precision_score, WORDS),
        (partial(sk.average_precision_score, pos_label="ill"), WORDS),
        (lambda a, b: sk.average_precision_score(a, b), Y),
        (lambda a, b: sk.average_precision_score(a == "ill", b), WORDS),
    ],
)
def test_a_function_that_ranks_gets_scores(function, y):
    with noted("metric_response_chosen"):
        curve = scored(ed.Metric("AP", function, greater_is_better=True, range=(0, 1)), y)
    assert curve.mean[0] == pytest.approx(by_scikit_learn("average_precision"), abs=1e-4)


def test_a_function_that_may_want_probabilities_is_asked_about_unless_the_response_is_stated(recwarn):
    metric = partial(
        ed.Metric, "mine", lambda y, p: np.mean((y - p) ** 2), greater_is_better=False, range=(0, 1)
    )
    assert scored(metric()).warnings[0].code == "metric_response_unclear"
    stated = scored(metric(response="predict"))
    assert (stated.warnings, stated.mean[0]) == ((), pytest.approx(1 - by_scikit_learn("accuracy")))


def test_a_function_that_asks_for_scores_still_gets_a_column_a_class():
    def area(y, y_score):
        return sk.roc_auc_score(y, y_score[:, 1])

    metric = ed.Metric("area", area, greater_is_better=True, range=(0, 1), response="scores")
    assert scored(metric).mean[0] == pytest.approx(by_scikit_learn("roc_auc"), abs=1e-4)


def test_a_metric_is_imported_and_a_scripts_metric_points_to_measure(tmp_path, monkeypatch):
    monkeypatch.setattr("sys.path", [*sys.path])
    code = "from sklearn.metrics import *\nkappa = make_scorer(cohen_kappa_score)"
    (tmp_path / "own_metrics.py").write_text(code)
    curve = scored(f"{tmp_path / 'own_metrics.py'}:kappa")
    assert (curve.metric.name, curve.metric.range) == ("cohen_kappa", (-1, 1))
    assert curve.mean[0] == pytest.approx(by_scikit_learn(sk.make_scorer(sk.cohen_kappa_score)))
    with pytest.raises(ed.InputError, match=r"enoughdata\.measure"):
        scored("WER")
