"""The demonstration: a real table, spoiled on purpose."""

from dataclasses import replace

from sklearn.datasets import load_breast_cancer

from enoughdata._forecast._options import ForecastOptions
from enoughdata._inputs._dataset import Origin
from enoughdata._inputs._options import AuditOptions
from enoughdata._inputs._request import PythonRequest
from enoughdata._inputs._roles import Roles, Tables
from enoughdata.dimensions import add_columns

_NOISE_COLUMNS, _GOAL = 200, 0.95
_NOTE = (
    "This is a demonstration: scikit-learn's breast-cancer table (Wolberg, Street and Mangasarian, University of "
    f"Wisconsin), with {_NOISE_COLUMNS} columns of pure noise added on purpose, noise_1 to noise_{_NOISE_COLUMNS}."
)


class DemoRequest(PythonRequest):
    """The audit of a linear model, the case that the theory of unrelated dimensions describes."""

    def __init__(self) -> None:
        cancer = load_breast_cancer(as_frame=True)
        table = add_columns(cancer.data, _NOISE_COLUMNS).assign(diagnosis=cancer.target_names[cancer.target])
        super().__init__(table, Roles("diagnosis"), AuditOptions("linear", forecast=ForecastOptions(_GOAL)))

    def tables(self, tidy_inputs: bool = False) -> Tables:
        origin = Origin(f"Breast cancer with {_NOISE_COLUMNS} noise columns added")
        return replace(super().tables(), notes=[_NOTE], origin=origin)
