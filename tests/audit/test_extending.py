"""A new task is one file, a new stage is one function and one line, and a new kind of input is one folder."""

import numpy as np
import pytest

import enoughdata as ed
from enoughdata._audit import stages
from enoughdata._curves.tasks._task import METRICS, TASKS
from enoughdata._kinds import KINDS
from enoughdata._notes import Note

COUNTS = """
import math

from sklearn.linear_model import PoissonRegressor
from sklearn.metrics import mean_poisson_deviance

from enoughdata._curves.metrics import Metric
from enoughdata._curves.tasks.regression import Regression


class Counts(Regression):
    name = "counts"
    metrics = (Metric("deviance", mean_poisson_deviance, greater_is_better=False, range=(0, math.inf), task=name),)

    @classmethod
    def estimator(cls, name, classifier, regressor):
        return PoissonRegressor(alpha=0.01) if name == "linear" else regressor
"""

WAVES = """
import numpy as np
from sklearn.linear_model import LogisticRegression

from enoughdata._data.dataset import Rows, make_dataset
from enoughdata._kinds.experiment import plan_fits
from enoughdata._kinds.kind import Kind
from enoughdata._results.findings import InputFindings
from enoughdata._results.results import DataFacts, Results


class Waves(Kind):
    noun = "wave"
    results = Results[InputFindings, DataFacts]

    # An audit from Python that checks no labels calls none of these.
    recognises_files = read_files = pool_from_files = pool_from_arrays = None
    features = trim = inputs = fingerprints = None

    def recognises_arrays(self, request):
        return np.iscomplexobj(request.X)

    def read_arrays(self, request):
        return make_dataset(request.reading(Rows(np.abs(request.X), request.roles, "X"), None, []), self.noun)

    def copies(self, dataset):
        return np.arange(len(dataset.train))

    def plan(self, dataset, options):
        return plan_fits(self, dataset, options, lambda task: (LogisticRegression(), "Logit"))

    def judge_inputs(self, experiment, curve, runner, log):
        return InputFindings(verdicts={"phase": "unrelated"})

    def waste(self, results):
        return [f"The phase is {results.findings.verdicts['phase']}."]
"""


@pytest.fixture
def registries():
    before = [(registry, dict(registry)) for registry in (TASKS, METRICS, KINDS)]
    yield
    for registry, content in before:
        registry.clear()
        registry.update(content)


def test_a_new_task_is_audited(registries):
    exec(COUNTS, {"__name__": __name__})
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 3))
    report = ed.audit(
        X,
        rng.poisson(np.exp(X[:, 0])),
        "linear",
        task="counts",
        only=["forecast", "inputs"],
        n_jobs=1,
        repeats=2,
    )
    assert (report.to_dict()["data"]["task"], report.curve.metric.name) == ("counts", "deviance")
    assert report.curve.now.value == pytest.approx(1, abs=0.25)  # A right Poisson model's deviance is near 1.
    assert report.dimensions.named("necessary") == ["0"]


def test_a_new_stage_is_chosen_by_its_name_and_may_fail_alone(monkeypatch):
    def count_fits(audit, results):
        audit.log.notes.append(
            Note.info("fits_counted", f"The curve took {results.curve.responses.fits} fits.")
        )
        return results

    added = [
        stages.Stage("counting", "the fits", count_fits),
        stages.Stage("counting", "zero", lambda *_: 1 / 0),
    ]
    monkeypatch.setattr(stages, "STAGES", [*stages.STAGES, *added])
    X = np.random.default_rng(0).normal(size=(200, 3))
    report = ed.audit(X, X.sum(axis=1) > 0, "linear", only="counting", n_jobs=1, repeats=1)
    assert [note.code for note in report.warnings] == ["fits_counted", "stage_failed"]
    assert report.forecast is None


def test_a_new_kind_is_audited_saved_and_shown(registries, tmp_path, monkeypatch):
    (tmp_path / "waves" / "templates").mkdir(parents=True)
    (tmp_path / "waves" / "__init__.py").touch()
    (tmp_path / "waves" / "kind.py").write_text(WAVES)
    page = '{% extends "audit.html" %}{% block inputs %}<h2>The phases</h2>{% endblock %}'
    (tmp_path / "waves" / "templates" / "inputs.html").write_text(page)
    monkeypatch.syspath_prepend(tmp_path)
    others = dict(KINDS)
    KINDS.clear()
    KINDS.update(waves="waves.kind:Waves", **others)

    y = np.arange(100) % 2
    X = (1 + y[:, None] + np.linspace(0, 0.1, 100)[:, None]) * np.exp(1j * np.arange(400).reshape(100, 4))
    ed.audit(X, y, only=["forecast", "inputs"], n_jobs=1, repeats=2).save(tmp_path)
    report = ed.Report.load(tmp_path)
    assert (report.curve.mean[-1], report.dimensions.verdicts) == (1, {"phase": "unrelated"})
    assert "The phase is unrelated." in report.to_html()
    assert "The phases" in report.to_html()
