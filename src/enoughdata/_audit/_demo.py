"""The demonstration: a real table, spoiled on purpose."""

from pathlib import Path

from sklearn.datasets import load_breast_cancer

from enoughdata._audit._audit import run_audit
from enoughdata._audit._setup import Settings
from enoughdata._audit._subject import Roles
from enoughdata._kinds.tables._kind import set_up_table
from enoughdata._running._runner import Runner
from enoughdata._running._store import FILE_NAME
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
    setup = set_up_table(table, Roles("diagnosis"), Settings("linear"))
    setup = setup.read_from(f"Breast cancer with {_NOISE_COLUMNS} noise columns added", None, [_NOTE])
    with Runner(store=out / FILE_NAME, n_jobs=n_jobs, progress=True) as runner:
        return run_audit(setup, _GOAL, {}, runner)
