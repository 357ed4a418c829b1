"""Checking labels, as Python code calls it."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from enoughdata._errors import InputError
from enoughdata._files import write_outputs
from enoughdata._inputs._options import AuditOptions
from enoughdata._inputs._request import PythonRequest
from enoughdata._inputs._roles import Roles, as_names
from enoughdata._kinds._kind import kind_of
from enoughdata._labels._findings import Identifiers, as_csv, as_table, findings_of, identifiers_of
from enoughdata._labels._fits import Refitter, unsupported
from enoughdata._labels._suspects import out_of_fold, second_look, suspect
from enoughdata._running._runner import Runner
from enoughdata.curves._folds import FOLDS, LARGE_ROWS
from enoughdata.curves._given import check_seed
from enoughdata.curves._statistics import Estimate
from enoughdata.report._label_results import LabelFindings
from enoughdata.report._label_sentences import wrong_labels

_SMALL_ROTATIONS = 2


class LabelCheck:
    """The result of :func:`check_labels`, and of an audit's ``labels`` stage.

    Attributes
    ----------
    suspects
        The flagged examples, worst first: the ``row`` (a position from 0), the ``given`` and the ``suggested`` label,
        the ``confidence`` that the given one is wrong, for files the ``file``, and for a table file the ``line``.
    share
        The estimated share of wrong labels, with its interval.
    overlap
        Whether right labels overlap too much to tell them from wrong ones. Then only ``share.high`` means much.
    confused
        The pairs of classes that the model mixes up most, with its ``mistakes`` and the ``suspects`` among them.
    confidence
        From :func:`check_labels` only: that of every row, flagged or not. It is NaN where there is no label.
    """

    def __init__(
        self,
        findings: LabelFindings,
        confidence: np.ndarray | None = None,
        identifiers: Identifiers | None = None,
    ) -> None:
        self._identifiers = identifiers or {}
        self._findings = findings
        self.suspects: pd.DataFrame = as_table(findings)
        self.share: Estimate = findings.share
        self.overlap: bool = findings.overlap
        self.confused = pd.DataFrame(
            map(vars, findings.confused), columns=["first", "second", "mistakes", "suspects"]
        )
        self.confidence = confidence

    def save(self, path: str | PathLike[str]) -> None:
        """Write the suspects as a CSV file, in which no text is a spreadsheet's formula.

        A file of that name that was edited since moves to a subfolder of ``earlier``.
        """
        write_outputs(Path(path).parent, {Path(path).name: as_csv(self._findings, self._identifiers)})

    def __repr__(self) -> str:
        return wrong_labels(self._findings)


def check_labels(
    X: Any,
    y: Any,
    model: Any = None,
    *,
    task: str | None = None,
    groups: Any = None,
    ignore: str | Sequence[Any] = (),
    text: str | None = None,
    no_label: Any = None,
    image_size: int | None = None,
    store: str | PathLike[str] | None = None,
    device: str | None = None,
    n_jobs: int | None = -1,
    random_state: int | None = 0,
    progress: bool | None = None,
) -> LabelCheck:
    """Find the labels that look wrong to models that were trained on the others, and estimate their share.

    The parameters are those of :func:`audit`. A classifier needs ``predict_proba`` or ``decision_function``.
    """
    options = AuditOptions(
        model,
        task=task,
        seed=check_seed(random_state),
        device=device,
        image_size=image_size,
        no_label=no_label,
    )
    request = PythonRequest(X, Roles(y, groups, ignore=as_names(ignore)), options, text=text)
    experiment = kind_of(request).set_up(request, doing="Checking labels")
    if reason := unsupported(experiment, "Checking labels", needs_probabilities=True):
        raise InputError(reason)
    train, rows = experiment.dataset.train, np.arange(len(experiment.dataset.train))
    with Runner(store=store, n_jobs=n_jobs, device=device, progress=progress) as runner:
        refitter = Refitter(experiment, experiment.analysis.items(experiment).inputs(rows, runner), runner)
        said = out_of_fold(refitter, rows, FOLDS, _SMALL_ROTATIONS if len(rows) < LARGE_ROWS else 1)
        found = second_look(refitter, suspect(refitter, said))
    confidence = np.full(1 + np.append(train.rows, experiment.dataset.pool.rows).max(), np.nan)
    confidence[train.rows[found.rows]] = found.chance
    findings = findings_of(found, experiment, found.rows)
    return LabelCheck(findings, confidence, identifiers_of(findings, experiment))
