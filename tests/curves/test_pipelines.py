"""Pipelines, with and without resamplers, and what reaches their steps."""

from typing import ClassVar

import numpy as np
import pandas as pd
import pytest
from imblearn.over_sampling import SMOTE, SMOTEN, RandomOverSampler
from imblearn.pipeline import make_pipeline as make_resampling_pipeline
from imblearn.under_sampling import RandomUnderSampler
from sklearn import config_context
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

import enoughdata as ed
from enoughdata.networks import MLPClassifier

ROWS = np.arange(200)
Y = (ROWS % 4 == 0).astype(int)
# The first column is the row's number, from which its weight, group and time follow.
X = np.column_stack([ROWS, 2 * Y + np.random.default_rng(0).normal(size=200)])
STRUCTURE = {"sample_weight": ROWS + 1.0, "groups": ROWS // 5, "time": ROWS}


def measure(model, X=X, **options):
    return ed.learning_curve(model, X, Y, **{"sizes": [80], "repeats": 1, "n_jobs": 1} | options)


class Witness(DummyClassifier):
    seen: ClassVar[dict] = {}

    def fit(self, X, y, sample_weight=None, groups=None, X_val=None, y_val=None):
        self.seen.update(X=X, y=y, sample_weight=sample_weight, groups=groups, X_val=X_val)
        return super().fit(X, y)


class Timed(FunctionTransformer):
    def fit(self, X, y=None, time=None):
        assert np.array_equal(time, X[:, 0])
        return super().fit(X, y)


@pytest.mark.parametrize("sampler", [RandomOverSampler, RandomUnderSampler])
@pytest.mark.parametrize("nested", [False, True])
def test_weights_groups_and_time_follow_the_resampled_rows(sampler, nested):
    model = make_resampling_pipeline(Timed(), sampler(), Timed(), Witness())
    measure(make_pipeline(Timed(), model) if nested else model, **STRUCTURE)
    rows = Witness.seen["X"][:, 0]
    assert Witness.seen["y"].mean() == 0.5
    assert np.array_equal(Witness.seen["sample_weight"], rows + 1)
    assert np.array_equal(Witness.seen["groups"], rows // 5)


def test_a_synthetic_row_has_the_weight_of_the_nearest_row_of_its_class():
    measure(make_resampling_pipeline(SMOTE(), Witness()), sample_weight=STRUCTURE["sample_weight"])
    seen, weight = Witness.seen["X"], Witness.seen["sample_weight"]
    rare = seen[:80][Witness.seen["y"][:80] == 1]
    nearest = [min(rare, key=lambda row: np.linalg.norm(row - made))[0] for made in seen[80:]]
    assert len(nearest) == 40
    assert np.array_equal(weight - 1, [*seen[:80, 0], *nearest])


def test_synthetic_rows_of_words_are_refused_only_with_weights():
    words = pd.DataFrame({"word": np.array(list("abcde"))[ROWS % 5]})
    model = make_resampling_pipeline(SMOTEN(), DummyClassifier())
    assert not measure(model, words, groups=STRUCTURE["groups"]).failures
    with pytest.raises(ed.InputError, match=r"SMOTEN makes cannot be traced .* RandomOverSampler"):
        measure(model, words, sample_weight=STRUCTURE["sample_weight"])


def test_a_validation_set_is_transformed_and_not_resampled(tmp_path):
    steps = FunctionTransformer(np.negative), RandomOverSampler(), StandardScaler(with_std=False), Witness()
    with config_context(enable_metadata_routing=True):
        measure(make_resampling_pipeline(*steps, memory=str(tmp_path)), validation=(X[:7], Y[:7]))
    assert np.allclose(np.diff(Witness.seen["X_val"], axis=0), -np.diff(X[:7], axis=0))
    assert Witness.seen["X_val"][0, 0] > 0  # Row 0, less the mean of the negated rows.


@pytest.mark.parametrize("last", [LogisticRegression(), MLPClassifier((4,), max_epochs=5, device="cpu")])
def test_a_pipeline_scores_as_under_its_own_fit(last):
    class Opaque:
        def __init__(self, pipeline):
            self.pipeline = pipeline

        def get_params(self, deep=True):
            return {"pipeline": self.pipeline} | (self.pipeline.get_params() if deep else {})

        def set_params(self, **settings):
            self.pipeline.set_params(**settings)

        def fit(self, X, y):
            self.pipeline.fit(X, y)

        def predict(self, X):
            return self.pipeline.predict(X)

    model = make_resampling_pipeline(StandardScaler(), SMOTE(), last)
    ours, own = (measure(one, repeats=3, groups=STRUCTURE["groups"]) for one in (model, Opaque(model)))
    assert np.array_equal(ours.scores, own.scores)


@pytest.mark.parametrize("role", STRUCTURE)
def test_an_audit_measures_the_cost_of_columns_with_a_resampler(role):
    table = np.column_stack([X[:, 1], np.random.default_rng(1).normal(size=(200, 8))])
    model = make_resampling_pipeline(SMOTE(k_neighbors=2), LogisticRegression())
    options = {"sizes": [40, 70, 120], "repeats": 2, "n_jobs": 1, "only": "inputs", role: STRUCTURE[role]}
    report = ed.audit(table, Y, model, **options).to_dict()
    assert None not in [scores[0] for scores in report["dimensions"]["cost"]["scores"]]
    assert not [warning for warning in report["warnings"] if "failed" in warning]
