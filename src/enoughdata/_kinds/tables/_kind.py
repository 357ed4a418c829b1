"""Tables, which take whatever no other kind recognises."""

import numpy as np

from enoughdata._inputs._dataset import Dataset
from enoughdata._inputs._request import Request
from enoughdata._inputs._roles import make_dataset
from enoughdata._kinds._kind import Kind
from enoughdata._kinds.tables._analysis import plan_table
from enoughdata._kinds.tables._results import TableResults
from enoughdata._kinds.tables._trim import trim_table
from enoughdata._kinds.tables._view import VIEW
from enoughdata.curves._copies import copies_among_rows


def _read(request: Request) -> Dataset:
    """The user's own model gets a frame as it came."""
    return make_dataset(
        request.tables(tidy_inputs=not request.options.has_own_model), task=request.options.task
    )


def _copies(dataset: Dataset) -> np.ndarray:
    frame = dataset.frame
    return copies_among_rows(frame, len(frame) - len(dataset.train))


KIND = Kind(
    name="table",
    recognises=lambda request: True,
    read=_read,
    copies=_copies,
    plan=plan_table,
    trim=trim_table,
    results=TableResults,
    view=VIEW,
    own_options=("column_costs", "max_loss"),
)
