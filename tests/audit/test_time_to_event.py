"""Time to event as a task."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from sklearn.linear_model import LogisticRegression, Ridge

import enoughdata as ed
from enoughdata._curves.arguments import design
from enoughdata._curves.targets import time_to_event
from enoughdata._curves.tasks._task import METRICS, TASKS
from enoughdata._curves.tasks.survival import CoxRegression
from enoughdata._tables.models import named_model

concordance = METRICS["concordance"].function


def cohort(rows, effect=lambda frame: frame.age, seed=0):
    """``entry`` decides only how long a person is followed."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(rows, 4)), columns=["age", "entry", "noise", "more noise"])
    until, followed = rng.exponential(np.exp(-effect(frame))), 0.5 * np.exp(frame.entry / 2)
    return frame.assign(days=np.minimum(until, followed), died=(until < followed).astype(int))


def audit(*arguments, **options):
    return ed.audit(
        *arguments, **{"n_jobs": 1, "repeats": 2, "only": "forecast", "sizes": [40, 80, 160]} | options
    )


@pytest.mark.parametrize("seed", range(5))
def test_concordance_counts_the_pairs_with_ties_and_weights(seed):
    rng = np.random.default_rng(seed)
    time, event, risk, weight = (
        rng.integers(8, size=60),
        rng.random(60) < 0.5,
        rng.integers(9, size=60),
        rng.random(60),
    )
    known = event[:, None] & ((time[:, None] < time) | ((time[:, None] == time) & ~event))
    right = (np.sign(risk[:, None] - risk) + 1) / 2
    expected = np.average(right, weights=known * np.outer(weight, weight))
    assert concordance(time_to_event(time, event), risk, weight) == pytest.approx(expected)


def test_cox_regression_maximises_the_partial_likelihood():
    frame = cohort(80).round(1)
    X, y = frame[["age", "noise"]].to_numpy(), time_to_event(frame.days, frame.died)

    def loss(b):
        terms = [
            X[i] @ b - np.log(np.exp(X[y["time"] >= y["time"][i]] @ b).sum())
            for i in np.flatnonzero(y["event"])
        ]
        return b @ b / 2 - sum(terms)

    assert CoxRegression().fit(X, y).coef_ == pytest.approx(minimize(loss, [0, 0]).x, abs=1e-3)


@pytest.mark.parametrize(
    ("name", "sees_it"), [("linear", False), ("forest", True), ("boosting", True), ("auto", True)]
)
def test_trees_see_a_risk_that_is_not_linear(name, sees_it):
    frame = cohort(900, lambda frame: 2 * frame.age.abs() - 1.5)
    X, y = frame.iloc[:, :4], time_to_event(frame.days, frame.died)
    score = concordance(y[500:], named_model(name, TASKS["survival"]).fit(X[:500], y[:500]).predict(X[500:]))
    assert score > 0.66 if sees_it else score < 0.56


def test_subsets_keep_the_share_of_events():
    frame = cohort(400)
    planned = design(
        {"": ed.Variant(CoxRegression(), frame)}, time_to_event(frame.days, frame.died), sizes=[40, 100]
    )
    assert (
        max(abs(frame.died[fit.train].sum() - fit.size * frame.died.mean()) for fit in planned.fits()) <= 1.5
    )


def test_a_column_that_decides_only_the_follow_up_is_not_related():
    frame = cohort(3000)
    verdicts = ed.find_dimensions(frame.iloc[:, :4], frame.days, event=frame.died).verdicts
    assert verdicts[verdicts.isin(["necessary", "redundant"])].index.tolist() == ["age"]
    assert verdicts["noise"] == "unrelated"
    y = time_to_event(frame.days, frame.died)[:300]
    enough = ed.KeepEnough(max_loss=0.05).fit(frame.iloc[:300, :4].to_numpy(), y)
    assert enough.support_.tolist() == [True, False, False, False]


def test_the_command_counts_in_events_and_trim_keeps_the_event(run_cli, tmp_path):
    frame = cohort(200).assign(ward="A")
    frame.assign(died=frame.died.map({1: "Yes", 0: "no"})).to_csv(
        file := tmp_path / "cohort.csv", index=False
    )
    flags = "--target days --event died --model linear --repeats 2 --jobs 1 --only forecast,inputs,planning"
    status, printed, _ = run_cli("audit", file, *flags.split(), "--out", tmp_path)
    report, events = ed.Report.load(tmp_path), frame.died.sum()
    assert status == 0
    assert f"200 rows and {events} events" in printed
    assert f"400 rows and about {2 * events} events" in printed
    assert "A Cox model" in printed
    assert (
        report.curve.now.low
        < concordance(time_to_event(frame.days, frame.died), frame.age)
        < report.curve.now.high
    )
    assert report.dimensions.verdicts["age"] == "necessary"
    assert report.planning.clinical.events_per_parameter == events / 4
    assert not [warning for warning in report.warnings if "could not" in warning]
    run_cli("trim", file, "--from", tmp_path, "--keep", 1, "--out", tmp_path / "less.csv")
    assert list(pd.read_csv(tmp_path / "less.csv")) == ["age", "days", "died"]


class ByAge:
    """Fits as scikit-survival's models do."""

    def fit(self, X, y):
        assert (y.dtype[0].kind, y.dtype[1].kind) == ("b", "f")
        return self

    def predict(self, X):
        return X["age"]


def test_the_users_own_models_and_forms_of_the_target():
    frame = cohort(240)
    X, best = frame.iloc[:, :4], concordance(time_to_event(frame.days, frame.died)[200:], frame.age[200:])
    given = audit(frame[:200], "days", ByAge(), event="died", test=frame[200:])
    assert given.curve.mean == pytest.approx([best] * 3)
    pairs = np.rec.fromarrays([frame.died == 1, frame.days], names="status,months")
    plain = audit(X, pairs, Ridge())
    assert plain.to_dict()["method"]["model"] == "Ridge of the martingale residuals"
    assert plain.curve.now.value > 0.68
    assert audit(X, frame.days, Ridge, event=frame.died).curve.mean == pytest.approx(plain.curve.mean)


def test_a_row_without_its_event_has_no_label():
    frame = cohort(220)
    report = audit(frame.assign(died=frame.died.where(frame.index > 4)), "days", "linear", event="died")
    assert report.curve.now.n == 215


@pytest.mark.parametrize(
    ("change", "options", "cause"),
    [
        ({"days": lambda f: f.days.where(f.index != 6, -2)}, {}, "negative, but data row 7 has -2"),
        ({"died": 0}, {}, "no events"),
        ({"died": lambda f: (f.index == 3) * 1}, {}, "only one event"),
        ({"died": lambda f: f.died + 1}, {}, "also holds '2'"),
        ({"days": lambda f: np.where(f.age > 0, "long", "short")}, {}, "as a number"),
        ({"days": pd.Timestamp("2020-01-01")}, {}, "as a number"),
        ({"days": 5}, {}, "Every row has the time 5"),
        ({}, {"metric": "roc_auc"}, "Choose from concordance"),
        ({}, {"task": "regression"}, "the task is survival"),
        ({}, {"model": LogisticRegression()}, "predicts classes"),
        ({}, {"event": None, "metric": "concordance"}, "whether the event was observed"),
        ({}, {"event": "days"}, "is the target"),
    ],
)
def test_bad_input_names_its_cause(change, options, cause):
    with pytest.raises(ed.InputError, match=cause):
        audit(cohort(220).assign(**change), "days", **{"event": "died"} | options)


def test_texts_have_a_time_to_event_too():
    frame = cohort(220, lambda frame: 2.0 * (frame.age > 0))
    notes = [
        f"the patient is {'frail' if age > 0 else 'well'} today, note {n}" for n, age in enumerate(frame.age)
    ]
    report = audit(notes, frame.days, event=frame.died, only=["forecast", "inputs"])
    assert report.curve.now.value > 0.62
    assert report.dimensions is not None


def test_images_have_a_time_to_event_too():
    frame = cohort(220, lambda frame: 2 * frame.age)
    images = np.random.default_rng(0).random((220, 8, 8)) / 4
    images[:, 2:6, 2:6] += (frame.age.to_numpy()[:, None, None] + 4) / 12
    report = audit(images, frame.days, "linear", event=frame.died, only=["forecast", "inputs"])
    assert report.curve.now.value > 0.72
    assert not [warning for warning in report.warnings if "could not" in warning]
