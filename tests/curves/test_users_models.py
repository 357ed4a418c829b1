"""The libraries that users bring, and models that misbehave."""

import sys
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from openmp import need_openmp
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import enoughdata as ed
from enoughdata._curves.models import ALREADY_TRAINED
from enoughdata._running.libraries import PYTHON, release_of

RNG = np.random.default_rng(0)
X = RNG.normal(size=(150, 4)).astype(np.float32)
Y = (X[:, 0] + X[:, 1] > 0).astype(int)
WORDS = np.where(Y, "yes", "no")
FRAME = pd.DataFrame(X, columns=list("abcd"))
QUICK = {"sizes": [30, 60, 120], "repeats": 2, "n_jobs": 1}


def xgboost():
    need_openmp()
    from xgboost import XGBClassifier

    return XGBClassifier(n_estimators=8), FRAME


def lightgbm():
    need_openmp()
    from lightgbm import LGBMClassifier

    return LGBMClassifier(n_estimators=8, min_child_samples=3, verbose=-1, n_jobs=1), FRAME


def catboost():
    from catboost import CatBoostClassifier

    quiet = {"verbose": 0, "allow_writing_files": False, "thread_count": 1}
    model = CatBoostClassifier(iterations=8, depth=3, learning_rate=0.5, cat_features=["site"], **quiet)
    return model, FRAME.assign(site=np.resize(["north", "south", "east"], len(X)))


def skorch():
    import torch
    from skorch import NeuralNetClassifier

    layer = {"module__in_features": 4, "module__out_features": 2}
    loss = torch.nn.CrossEntropyLoss
    return NeuralNetClassifier(torch.nn.Linear, criterion=loss, lr=1, train_split=None, verbose=0, **layer), X


def imbalanced_learn():
    from imblearn.over_sampling import SMOTE
    from imblearn.pipeline import make_pipeline

    return make_pipeline(SMOTE(k_neighbors=2), LogisticRegression()), FRAME


@pytest.mark.parametrize("library", [xgboost, lightgbm, catboost, skorch, imbalanced_learn])
def test_a_librarys_model_goes_through_the_audit_two_workers_and_the_store(library, tmp_path):
    model, inputs = library()
    options = QUICK | {
        "repeats": 1,
        "n_jobs": 2,
        "store": tmp_path,
        "only": "forecast" if library is skorch else "forecast,inputs",
        "metric": "roc_auc",
    }

    first, second = (ed.audit(inputs, WORDS, model, **options).to_dict() for _ in range(2))

    assert first["curve"]["now"]["value"] > 0.85
    assert not [said for said in first["warnings"] if "fail" in said or "stored" in said or "trained" in said]
    assert second["method"]["reused"] == second["method"]["fits"] > 0
    assert second["curve"] == first["curve"]


def test_lifelines_fitters_take_times_to_an_event():
    from lifelines import CoxPHFitter

    times = np.random.default_rng(1).exponential(np.exp(-1.5 * X[:, 0]))
    report = ed.audit(
        FRAME, times, CoxPHFitter(penalizer=0.1), event=np.arange(150) % 4 > 0, only="forecast", **QUICK
    )
    assert report.to_dict()["curve"]["now"]["value"] > 0.7


@pytest.mark.parametrize("labels", [WORDS, Y + 1, 2 * Y - 1])
@pytest.mark.parametrize("metric", ["accuracy", "log_loss"])
def test_xgboost_scores_any_labels_as_it_scores_their_codes(labels, metric):
    coded, labelled = (ed.learning_curve(xgboost()[0], X, y, metric=metric, **QUICK) for y in (Y, labels))
    np.testing.assert_array_equal(labelled.scores, coded.scores)


def test_xgboost_is_fitted_on_a_subset_that_lacks_a_class():
    y = np.where(np.arange(len(Y)) < 3, 1, 2 * Y)
    assert not ed.learning_curve(xgboost()[0], X, y, **QUICK | {"sizes": [4, 60]}).failures


def test_settings_that_name_the_labels_still_get_them():
    model = LogisticRegression(class_weight={"yes": 1000, "no": 1})
    assert ed.learning_curve(model, X, WORDS, **QUICK).scores.mean() < 0.8


@pytest.mark.parametrize("state", ["fitted", "fitted in a factory", "loaded", "new"])
def test_a_trained_network_is_an_alarm_and_a_new_one_is_not(state):
    import torch
    from skorch import NeuralNetClassifier

    def wrapped(module):
        return NeuralNetClassifier(
            module, criterion=torch.nn.CrossEntropyLoss, lr=1, train_split=None, verbose=0
        )

    net, loaded = wrapped(torch.nn.Linear(4, 2)).fit(X, Y), torch.nn.Linear(4, 2)
    loaded.load_state_dict(net.module_.state_dict())
    new = wrapped(torch.nn.Linear(4, 2))
    model = {"fitted": net, "fitted in a factory": lambda: net, "loaded": wrapped(loaded), "new": new}[state]

    report = ed.audit(X, Y, model, only="forecast", **QUICK).to_dict()

    assert (ALREADY_TRAINED in report["alarms"]) == (state != "new")


@pytest.mark.filterwarnings("ignore:.*no target")
@pytest.mark.parametrize("with_test_set", [False, True])
def test_a_precomputed_kernel_gives_the_curve_of_the_kernel(with_test_set):
    y, rows = np.where(np.arange(len(Y)) == 5, np.nan, Y), X.astype(float)
    tests = ((rows[:40], Y[:40]), (rows[:40] @ rows.T, Y[:40])) if with_test_set else (None, None)
    options = QUICK | {"sizes": [30, 100]}

    plain = ed.learning_curve(SVC(kernel="linear"), rows, y, test=tests[0], **options)
    precomputed = ed.learning_curve(SVC(kernel="precomputed"), rows @ rows.T, y, test=tests[1], **options)

    np.testing.assert_array_equal(precomputed.scores, plain.scores)


def test_an_audit_of_a_kernel_judges_no_columns_and_a_table_is_no_kernel():
    report = ed.audit(X @ X.T, Y, SVC(kernel="precomputed"), **QUICK)
    assert report.dimensions is None
    assert report.curve.mean[-1] > 0.9
    with pytest.raises(ed.InputError, match="a column for each of the 150"):
        ed.learning_curve(SVC(kernel="precomputed"), X, Y, **QUICK)


def test_the_setting_for_frames_changes_no_result_of_ours():
    words = [" ".join(f"w{n}" for n in RNG.integers(200, size=6)) for _ in Y]
    table = FRAME.assign(twice=2 * FRAME["a"], town=[f"t{row % 40}" for row in range(len(Y))], note=words)
    options = QUICK | {"repeats": 1, "only": "inputs"}
    plain = ed.audit(table, Y, "linear", **options).to_dict()
    with sklearn.config_context(transform_output="pandas"):
        assert ed.audit(table, Y, "linear", **options).to_dict() == plain


def test_the_setting_for_frames_reaches_the_users_pipeline_in_a_worker():
    model = make_pipeline(
        StandardScaler(), make_column_transformer(("passthrough", ["a", "b"])), LogisticRegression()
    )
    with sklearn.config_context(transform_output="pandas"):
        assert ed.learning_curve(model, FRAME, Y, **QUICK | {"n_jobs": 2}).mean[-1] > 0.9


@pytest.mark.parametrize("selector", [ed.DropUnrelated(), ed.KeepEnough(model=LogisticRegression())])
@pytest.mark.parametrize("library", [pd, pl])
def test_a_selector_returns_a_frame_of_the_same_library(selector, library):
    table = library.DataFrame({"a": X[:, 0], "constant": np.ones(len(X)), "b": X[:, 1]})
    kept = sklearn.clone(selector).fit_transform(table, Y)
    assert (type(kept), list(kept.columns)) == (library.DataFrame, ["a", "b"])


class Stub:
    def __init__(self, fit=None, predict=None, predict_proba=None):
        self.acts = {"fit": fit, "predict": predict, "predict_proba": predict_proba}

    def fit(self, X, y):
        if self.acts["fit"]:
            self.acts["fit"]()

    def predict(self, X):
        return self.acts["predict"](X)

    def predict_proba(self, X):
        return self.acts["predict_proba"](X)


@pytest.mark.parametrize(
    ("model", "metric", "said"),
    [
        (Stub(fit=lambda: sys.exit(0)), None, r"The model called sys.exit\(0\)"),
        (Stub(predict=lambda X: sys.exit()), None, "The model called sys.exit"),
        (lambda: sys.exit(0), None, "Calling the model.*SystemExit"),
        (Stub(predict=lambda X: None), None, "predict gave None. Mend what the model returns"),
        (Stub(predict=lambda X: None), "r2", "predict gave None. Mend what the model returns"),
        (Stub(predict=lambda X: {"label": 1}), None, "predict gave a dict. Mend"),
        (Stub(predict=lambda X: (X[:, 0], X[:, 1])), None, "predict gave a tuple. Mend"),
        (Stub(predict=lambda X: np.zeros(0)), None, r"predict gave the shape \(0,\). Mend"),
        (Stub(predict=lambda X: X[:, :2]), None, "not among the target's classes.*Mend"),
        (Stub(predict_proba=lambda X: X[:, 0]), "roc_auc", "a column for each class. Mend"),
        (Stub(predict_proba=lambda X: 3 * X[:, :2]), "log_loss", "logits"),
    ],
)
def test_an_error_blames_the_model_that_caused_it(model, metric, said):
    with pytest.raises(ed.InputError, match=said):
        ed.learning_curve(model, X, Y, metric=metric, **QUICK)


def test_probabilities_that_do_not_add_up_are_noticed():
    with pytest.warns(UserWarning, match="do not add up to 1"):
        ed.learning_curve(
            Stub(predict_proba=lambda X: np.full((len(X), 2), 0.9)), X, Y, metric="log_loss", **QUICK
        )


def test_a_file_that_a_librarys_setting_names_is_part_of_the_key(tmp_path):
    splits = tmp_path / "splits.json"
    model = lightgbm()[0].set_params(forcedsplits_filename=str(splits))

    def reused(feature):
        splits.write_text(f'{{"feature": {feature}, "threshold": 0}}')
        with warnings.catch_warnings(action="ignore"):
            return ed.learning_curve(model, FRAME, Y, store=tmp_path / "store", **QUICK).reused

    assert [reused(0), reused(0), reused(1)] == [0, 6, 0]


def test_a_library_on_the_path_counts_by_its_version_and_the_users_file_beside_it_does_not(
    tmp_path, monkeypatch
):
    for name in ("shared_library/__init__.py", "beside_it.py", "shared_library-2.0.dist-info/RECORD"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(
            "shared_library/__init__.py,," if "RECORD" in name else "__version__ = '2.0'"
        )
    monkeypatch.syspath_prepend(tmp_path)
    # As on Windows, where the first of these is the folder that holds all of Python.
    monkeypatch.setattr("site.getsitepackages", lambda: [sys.base_prefix, str(tmp_path)])
    for name in ("shared_library", "beside_it", "colorsys"):
        __import__(name)

    assert release_of("shared_library") == "shared_library 2.0"
    assert release_of("beside_it") is None
    assert release_of("colorsys") == PYTHON


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("AalenAdditiveFitter", {"coef_penalizer": 0.1}),
        ("WeibullAFTFitter", {}),
        ("CoxPHFitter", {"baseline_estimation_method": "spline", "n_baseline_knots": 2}),
        ("CoxPHFitter", {"strata": ["high"]}),
    ],
)
def test_lifelines_fitters_rank_people_whose_median_is_never_reached(name, settings):
    import lifelines
    from lifelines.utils import concordance_index

    from enoughdata._curves.targets import time_to_event
    from enoughdata._curves.tasks.survival import LifelinesFitter

    rng = np.random.default_rng(0)
    dose = rng.uniform(size=500)
    frame = pd.DataFrame({"dose": dose, "high": (dose > 0.6).astype(int)}, index=rng.permutation(500))
    time = rng.exponential(1 / (0.02 + 0.6 * dose**3))
    y = time_to_event(np.minimum(time, 1), time < 1)
    risk = LifelinesFitter(getattr(lifelines, name)(**settings)).fit(frame, y).predict(frame)
    best = concordance_index(y["time"], -dose, y["event"])
    assert concordance_index(y["time"], -risk, y["event"]) == pytest.approx(best, abs=0.03)
