"""The audit's section on planning a study, and ``methods.md``."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

import enoughdata as ed

OPTIONS = {"n_jobs": 1, "repeats": 4, "only": ["forecast", "planning"]}


def patients(rows, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(rows, 8))).add_prefix("x")
    return X, (rng.random(rows) < expit(X.x0 + X.x1 - 1)).astype(int)


@pytest.fixture(scope="module")
def report():
    X, y = patients(400)
    y = y.rename("<b>*died*</b> [x](y)")
    return ed.audit(X, y, LogisticRegression(C=1e4), 0.9, metric="roc_auc", sizes=[60, 150, 320], **OPTIONS)


def test_the_test_set_agrees_with_the_formula_and_the_criteria_with_the_function(report):
    planning, share = report.planning, patients(400)[1].mean()
    formula = ed.size.for_interval(0.05, metric="roc_auc", score=report.curve.mean[-1], prevalence=share)
    assert [size.amount for size in planning.test_sets.widths] == [0.1, 0.05, 0.02]
    assert planning.test_sets.widths[1].examples == pytest.approx(formula.examples, rel=0.25)
    clinical = planning.clinical
    assert clinical.score == pytest.approx(report.curve.mean[-1], abs=0.02)
    assert clinical.development == ed.size.for_development(8, concordance=clinical.score, prevalence=share)
    assert clinical.validation == ed.size.for_validation(concordance=clinical.score, prevalence=share)
    assert clinical.events_per_parameter == pytest.approx(400 * share / 8)
    assert clinical.expected == report.forecast.at(clinical.development.examples)


def test_the_slope_rises_towards_one_and_the_instability_is_that_of_new_samples(report):
    small, middle, large = report.planning.calibration
    assert small.slope.high < 0.8 < large.slope.high
    assert small.slope.value < middle.slope.value < large.slope.value
    assert large.instability is None
    new = patients(500, seed=1)[0]
    risks = [
        LogisticRegression(C=1e4).fit(*patients(150, seed)).predict_proba(new)[:, 1] for seed in range(2, 42)
    ]
    assert middle.instability.value == pytest.approx(np.abs(np.diff(risks, axis=0)).mean(), rel=0.25)


def test_the_page_and_the_paragraph_give_the_figures_and_keep_text_as_text(report, tmp_path):
    page = report.save(tmp_path).read_text(encoding="utf-8")
    paragraph = (tmp_path / "methods.md").read_text(encoding="utf-8")
    assert page.index("What to do next") < page.index("Planning a study") < page.index("calibration slope")
    assert "Riley" not in str(report)
    now = report.curve.now
    for wanted in (
        f"{now.value:.3f} ({now.low:.3f} to {now.high:.3f})",
        ed.__version__,
        "LogisticRegression",
    ):
        assert wanted in paragraph
    assert "Calculating the sample size required" in paragraph
    assert r"\<b\>\*died\*\</b\> \[x\](y)" in paragraph
    assert ed.Report.load(tmp_path).to_methods() == paragraph
    assert ed.Report.load(tmp_path).planning == report.planning


def test_groups_and_the_users_wishes_count():
    X, y = patients(100)
    copies = np.repeat(np.arange(100), 3)
    wishes = {"width": 0.08, "gap": 0.04, "power": 0.9, "parameters": 30, "sizes": [60, 120, 240]}
    report = ed.audit(
        X.iloc[copies], y[copies], "linear", groups=copies, keep_copies=True, **wishes, **OPTIONS
    )
    tests = report.planning.test_sets
    ((width,), (gap,)) = tests.widths, tests.gaps
    assert width.groups == pytest.approx(
        ed.size.for_interval(0.08, score=report.curve.mean[-1]).examples, rel=0.2
    )
    assert (gap.amount, tests.power, report.planning.clinical.parameters) == (0.04, 0.9, 30)
    with pytest.raises(ed.InputError, match=r"write 0\.05"):
        ed.audit(X, y, width=5)


def test_noise_gets_no_clinical_size_and_a_unit_sets_the_widths():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.normal(size=200), "site": rng.choice(list("abcd"), 200)})
    report = ed.audit(X, 1000 * rng.normal(size=200), "linear", metric="rmse", sizes=[40, 80, 160], **OPTIONS)
    assert (report.planning.clinical.parameters, report.planning.clinical.development) == (4, None)
    assert [size.amount for size in report.planning.test_sets.widths] == [100, 50, 20]
    assert "no sample size follows" in report.to_methods()
    assert "too near guessing" in report.to_html()
