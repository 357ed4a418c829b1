"""The demonstration: a real table, spoiled on purpose."""

from dataclasses import replace
from pathlib import Path

from sklearn.datasets import load_breast_cancer

from enoughdata._audit._audit import run_audit
from enoughdata._audit._setup import set_up
from enoughdata._audit._subject import Roles
from enoughdata.curves._runner import Deadline
from enoughdata.curves._store import FILE_NAME
from enoughdata.dimensions import add_columns
from enoughdata.report._report import Report

_NOISE_COLUMNS, _GOAL = 200, 0.95
_NOTE = (
    "This is a demonstration: scikit-learn's breast-cancer table (Wolberg, Street and Mangasarian, University of "
    f"Wisconsin), with {_NOISE_COLUMNS} columns of pure noise added on purpose, noise_1 to noise_{_NOISE_COLUMNS}."
)


def run_demo(out: Path, n_jobs: int) -> Report:
    """Audit a linear model, the case that the theory of unrelated dimensions describes."""
    cancer = load_breast_cancer(as_frame=True)
    table = add_columns(cancer.data, _NOISE_COLUMNS).assign(diagnosis=cancer.target_names[cancer.target])
    setup = set_up(table, Roles("diagnosis"), model="linear", metric=None, task=None, seed=0, repeats=7)
    source = {"name": f"Breast cancer with {_NOISE_COLUMNS} noise columns added", "reading": None}
    setup = replace(setup, warnings=[_NOTE])
    return run_audit(
        setup, _GOAL, {}, Deadline(None), store=out / FILE_NAME, n_jobs=n_jobs, progress=True, source=source
    )
