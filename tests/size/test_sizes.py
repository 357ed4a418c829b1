"""Sample sizes give the published values, and what they promise comes true in simulation."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from scipy.stats import binomtest
from sklearn import metrics

import enoughdata as ed
from enoughdata._audit.planning import calibration_slope
from enoughdata._curves.targets import time_to_event
from enoughdata._curves.tasks._task import METRICS
from enoughdata._curves.tasks.survival import CoxRegression
from enoughdata.size import for_comparison, for_development, for_interval, for_validation
from enoughdata.size._formulas import RiskModel


def test_the_published_sizes_for_development():
    classes = for_development(24, r2=0.288, prevalence=0.174)
    assert (list(classes.criteria.values()), classes.examples, classes.events) == ([623, 662, 221], 662, 116)
    assert ed.size.for_development(25, r2=0.2, mean=1.9, sd=0.6).examples == 918
    assert for_development(25, r2=0.051, rate=0.065, follow_up=2.07, horizon=2).examples == 4286


def test_the_published_size_for_a_concordance():
    assert 4252 in for_validation(concordance=0.8, prevalence=0.018).criteria.values()


@pytest.mark.parametrize(("examples", "power"), [(500, 0.25), (2000, 0.79)])
def test_the_power_of_mcnemars_test(examples, power):
    assert for_comparison(0.02, agreement=0.9, examples=examples).power == pytest.approx(power, abs=0.005)


def test_the_size_for_a_power_has_it_by_scipys_exact_test():
    size = for_comparison(0.1, agreement=0.8, power=0.7)
    counts = np.random.default_rng(0).multinomial(size.examples, [0.15, 0.05, 0.8], 1000)
    found = np.mean([binomtest(wins, wins + losses).pvalue <= 0.05 for wins, losses, _ in counts.tolist()])
    assert found == pytest.approx(0.7, abs=0.04)
    assert for_comparison(0.1, agreement=0.8, examples=size.examples - 1).power < 0.7 <= size.power


def test_a_share_gets_wilsons_interval_and_groups_the_design_effect():
    alone = for_interval(0.04, score=0.9)
    interval = binomtest(round(0.9 * alone.examples), alone.examples).proportion_ci(method="wilson")
    assert interval.high - interval.low == pytest.approx(0.04, rel=0.005)
    grouped = for_interval(0.04, score=0.9, group_size=5, icc=0.25)
    assert (grouped.examples, grouped.groups) == (2 * alone.examples, np.ceil(2 * alone.examples / 5))


def draw(metric, rows, rng):
    """True values and predictions, from a population that suits the assumed formulas."""
    signal = rng.normal(size=rows)
    if metric in ("r2", "rmse", "mae"):
        return signal + rng.normal(size=rows), signal
    y = (rng.random(rows) < 0.3).astype(int)
    if metric == "roc_auc":
        return y, signal + y
    flipped = rng.random(rows) < np.where(y | (metric != "f1"), 0.2, 0.2 * 3 / 7)
    return y, y ^ flipped


SCORES = {
    "accuracy": metrics.accuracy_score,
    "balanced_accuracy": metrics.balanced_accuracy_score,
    "f1": metrics.f1_score,
    "roc_auc": metrics.roc_auc_score,
    "r2": metrics.r2_score,
    "rmse": metrics.root_mean_squared_error,
    "mae": metrics.mean_absolute_error,
}


@pytest.mark.parametrize("metric", SCORES)
def test_the_promised_width_comes_true_from_assumed_figures_and_from_predictions(metric):
    rng = np.random.default_rng(1)
    y, predicted = draw(metric, 2000, rng)
    share = {"prevalence": 0.3} if metric in ("balanced_accuracy", "f1", "roc_auc") else {}
    assumed = for_interval(0.1, metric=metric, score=SCORES[metric](*draw(metric, 50_000, rng)), **share)
    measured = for_interval(0.1, metric=metric, y=y, predictions=predicted)
    scores = [SCORES[metric](*draw(metric, assumed.examples, rng)) for _ in range(250)]
    assert 2 * 1.96 * np.std(scores) == pytest.approx(0.1, rel=0.13)
    assert measured.examples == pytest.approx(assumed.examples, rel=0.25)


def test_two_models_predictions_give_their_agreement_and_groups_count():
    rng = np.random.default_rng(0)
    y = rng.choice(["cat", "dog"], 1000)
    other = np.where(y == "cat", "Dog", "Cat")
    pair = [np.where(np.arange(1000) % 20 == k, other, y) for k in (0, 1)]
    alone = for_comparison(0.02, y=y, predictions=pair)
    assert alone.examples == for_comparison(0.02, agreement=0.9).examples
    # Each row three times over is no more evidence, if the copies are one group.
    thrice = {"y": np.repeat(y, 3), "predictions": [np.repeat(p, 3) for p in pair]}
    grouped = for_comparison(0.02, **thrice, groups=np.arange(3000) // 3)
    assert grouped.groups == pytest.approx(alone.examples, rel=0.2)


def test_a_paired_comparison_of_scores_has_its_power():
    rng = np.random.default_rng(0)

    def errors(rows):
        shared = rng.normal(size=rows)
        return [shared + rng.normal(size=rows) * spread for spread in (0.5, 0.7)]

    gap = np.sqrt(2 / np.pi) * (np.sqrt(1.49) - np.sqrt(1.25))
    y = rng.normal(size=2000)
    size = for_comparison(gap, metric="mae", y=y, predictions=[y + error for error in errors(2000)])
    differences = np.array([np.subtract(*np.abs(errors(size.examples))) for _ in range(1000)])
    z = differences.mean(axis=1) / differences.std(axis=1) * np.sqrt(size.examples)
    assert np.mean(np.abs(z) > 1.96) == pytest.approx(0.8, abs=0.07)


def test_a_validation_of_two_classes_knows_its_slope_and_a_concordance_gives_the_r2():
    rng, model = np.random.default_rng(0), RiskModel.of(0.75, 0.2, timed=False)
    rows = list(for_validation(concordance=0.75, prevalence=0.2, slope_width=0.4).criteria.values())[1]
    risk = expit(rng.normal(model.predictor[120], np.ptp(model.predictor) / 12, (300, rows)))
    y = rng.random(risk.shape) < risk
    assert (y.mean(), metrics.roc_auc_score(y.ravel(), risk.ravel())) == pytest.approx((0.2, 0.75), abs=0.005)
    slopes = [calibration_slope(*pair)[0] for pair in zip(y, risk, strict=True)]
    assert (np.mean(slopes), 2 * 1.96 * np.std(slopes)) == pytest.approx((1, 0.4), abs=0.04)
    gain = metrics.log_loss(y.ravel(), np.full(y.size, 0.2)) - metrics.log_loss(y.ravel(), risk.ravel())
    assert model.cox_snell == pytest.approx(1 - np.exp(-2 * gain), abs=0.005)


def test_a_validation_of_times_to_an_event_knows_its_slope_and_concordance():
    rng, model = np.random.default_rng(0), RiskModel.of(0.7, 0.3, timed=True)
    sizes = list(for_validation(concordance=0.7, event_share=0.3, slope_width=0.4).criteria.values())

    def cohort(rows):
        predictor = rng.normal(model.predictor[120], np.ptp(model.predictor) / 12, rows)
        time = rng.exponential(np.exp(-predictor))
        return np.rec.fromarrays([time < 1, time.clip(max=1)], names="event,time"), predictor

    areas = [METRICS["concordance"].function(*cohort(sizes[0])) for _ in range(300)]
    slopes = [CoxRegression(0).fit(x[:, None], y).coef_[0] for y, x in (cohort(sizes[1]) for _ in range(300))]
    assert np.mean(areas) == pytest.approx(0.7, abs=0.005)
    assert 2 * 1.96 * np.std(areas) == pytest.approx(0.1, abs=0.01)
    assert 2 * 1.96 * np.std(slopes) == pytest.approx(0.4, abs=0.04)


def test_predicted_risks_of_a_time_to_an_event():
    rng = np.random.default_rng(0)
    risk = rng.normal(size=500)
    time = rng.exponential(np.exp(-risk))
    size = for_interval(0.1, y=time.clip(max=0.4), event=time < 0.4, predictions=risk)
    score = METRICS["concordance"].function(time_to_event(time.clip(max=0.4), time < 0.4), risk)
    assumed = for_interval(0.1, metric="concordance", score=score, prevalence=np.mean(time < 0.4))
    assert size.examples == pytest.approx(assumed.examples, rel=0.3)


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("development --parameters 10 --r2 0.5 --prevalence 0.05", "stays under 0.328"),
        ("development --parameters 10 --r2 0.1 --prevalence 17", "For 17%, write 0.17"),
        ("development --parameters 10 --r2 0.1 --rate 6.5 --follow-up 2 --horizon 2", "13 events a person"),
        ("development --parameters 10 --r2 0.1 --rate 0.1 --horizon 2", "Give --follow-up"),
        ("development --parameters 10 --concordance 0.4 --prevalence 0.1", "between 0.5 and"),
        ("development --parameters 10 --concordance 0.8", "Without --prevalence or --rate"),
        ("development --parameters 0 --r2 0.1", "1 or more"),
        ("validation --concordance 0.8", "Give --prevalence"),
        ("comparison --gap 0.2 --agreement 0.9", "a gap of 0.2 is impossible"),
        ("comparison --gap 0.02", "Give --agreement"),
        ("comparison --gap 0.02 --agreement 0.9 --power 80", "write 0.8"),
        ("comparison --gap 0.02 --metric roc_auc --score 0.8 --prevalence 0.1", "Give --correlation"),
        ("interval --width 4 --score 0.9", "write 0.04"),
        ("interval --width 1e-7 --score 0.9", "over 1,000,000,000"),
        ("interval --width 0.1 --score 0.9 --group-size 4", "Give --icc"),
        ("interval --width 0.1 --metric log_loss --score 0.3", "no formula"),
        ("interval --width 0.1 --score 0.9 --target y", "Without a file"),
    ],
)
def test_impossible_assumptions_are_named(command, cause, run_cli):
    status, _, error = run_cli("size", *command.split())
    assert status == 2
    assert cause in error


def test_the_commands_read_a_file_and_print_json(run_cli, tmp_path):
    y = np.tile(["no", "yes"], 200)
    wrong = [np.where(np.arange(400) % 20 == k, y[::-1], y) for k in (0, 1)]
    frame = pd.DataFrame({"y": y, "old": wrong[0], "new": wrong[1]})
    frame.to_csv(file := tmp_path / "two.csv", index=False)
    found = json.loads(run_cli("size", "comparison", file, "--target", "y", "--gap", 0.02, "--json")[1])
    assert found["examples"] == for_comparison(0.02, agreement=0.9).examples
    printed = run_cli("size", "interval", file, "--target", "y", "--predictions", "new", "--width", 0.05)[1]
    assert printed.startswith(f"{for_interval(0.05, score=0.95).examples} examples")
    assert "--predictions" in run_cli("size", "interval", file, "--target", "y", "--width", 0.05)[2]
    frame.assign(new=np.linspace(0, 1, 400)).drop(columns="old").to_csv(file, index=False)
    assert "look like probabilities" in run_cli("size", "interval", file, "--target", "y", "--width", 0.05)[2]


def test_a_ratio_or_a_slope_may_have_an_interval_of_width_one_or_more():
    sizes = ed.size.for_validation(concordance=0.8, prevalence=0.018, mean_width=1, slope_width=1.5).criteria
    # (1.96 / asinh(1/2))² · (1 − 0.018) / 0.018
    assert sizes["observed over expected events known to within 0.5"] == 906
