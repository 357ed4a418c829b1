"""What a reader should know about the data before believing its curve."""

from typing import Any

import numpy as np
import pandas as pd

from enoughdata._audit._setup import Setup
from enoughdata._errors import count, listing
from enoughdata._reading._columns import as_levels, is_numeric
from enoughdata.curves._design import Design
from enoughdata.curves._fitting import Fit
from enoughdata.curves._metrics import Metric
from enoughdata.curves._target import MOST_GUESSED_CLASSES

_FEW_ROWS, _FEW_GROUPS, _RARE_CLASS = 200, 20, 5
_UNBALANCED = 0.7


def data_warnings(setup: Setup) -> list[str]:
    """Warnings that need no fit."""
    subject, test, design, noun = setup.subject, setup.test, setup.design, setup.kind.noun
    warnings, rows, classes = [], len(subject.y), design.problem.target.classes
    if unlabelled := subject.unlabelled + (test.unlabelled if test else 0):
        warnings.append(
            f"{count(unlabelled, f'{noun} was', f'{noun}s were')} left out because the target is missing."
        )
    values = len(np.unique(subject.y))
    if setup.guessed and subject.y.dtype.kind in "iuf" and 2 < values <= 5 * MOST_GUESSED_CLASSES:
        task, other = ("classification", "regression")[:: 1 if classes is not None else -1]
        warnings.append(
            f"The target is numeric with {values} different values, and was taken for {task}. "
            f"If that is wrong, pass --task {other}."
        )
    if copies := _duplicates(subject.frame):
        other, whole = ("another row's inputs", "the table") if noun == "row" else ("another", "all")
        warnings.append(
            f"{count(copies, f'{noun} is a duplicate', f'{noun}s are duplicates')} of {other} "
            f"({copies / rows:.1%} of {whole}). A copy on both sides of a split flatters the curve; if they "
            "are the same example twice, remove them."
        )
    if test and (
        seen := _duplicates(pd.concat([subject.frame, test.frame])) - copies - _duplicates(test.frame)
    ):
        warnings.append(
            f"{count(seen, f'test {noun} duplicates', f'test {noun}s duplicate')} a training {noun}, "
            "which flatters the curve."
        )
    if rows < _FEW_ROWS:
        warnings.append(f"With only {rows} {noun}s the test sets are small, so every figure here is rough.")
    if (groups := design.draws[0].structure.groups) is not None and groups.max() < _FEW_GROUPS:
        warnings.append(f"With only {groups.max() + 1} groups, the scores depend on which few are held out.")
    if classes is not None:
        names, counts = np.unique(subject.y, return_counts=True)
        if counts.max() >= _UNBALANCED * rows and design.metric.name in ("accuracy", "error"):
            warnings.append(
                f"The classes are unbalanced: {counts.max() / rows:.0%} of the {noun}s are "
                f"{str(names[counts.argmax()])!r}. If the rest matter more, use --metric balanced_accuracy or f1."
            )
        if len(rare := names[counts < _RARE_CLASS]):
            warnings.append(
                f"Classes with fewer than {_RARE_CLASS} {noun}s can hardly be learned or tested: {listing(rare)}."
            )
    if test or subject.time is not None:
        warnings.append(
            f"Every repeat is scored on the same test {noun}s, and the forecast's intervals leave out their luck."
        )
    return warnings


def trivial_score(design: Design) -> dict[str, Any] | None:
    """The score of ignoring the inputs: always the majority class, the classes' shares, or the mean."""
    problem, scores = design.problem, []
    name = next(iter(problem.variants))
    for draw in design.draws:
        y = problem.y[draw.order]
        weight = None if problem.sample_weight is None else problem.sample_weight[draw.order]
        if (classes := problem.target.classes) is None:
            guess = np.average(y, axis=0, weights=weight)
        else:
            shares = np.bincount(problem.target.codes(y), weight, len(classes))
            guess = np.array(shares.argmax()) if problem.response == "predict" else shares / shares.sum()
        fit = Fit(name, len(y), 0, draw.order, draw.test, draw.seed)
        rows = len(design.truth(fit)[0])
        try:
            scores.append(design.score(fit, np.broadcast_to(guess, (rows, *np.shape(guess)))))
        except Exception:  # The user's own metric may be undefined for a constant.
            return None
    return {"name": "mean" if classes is None else "majority class", "score": np.mean(scores)}


def skill_warnings(measured: dict[str, Any], metric: Metric) -> list[str]:
    """A warning if the ``curve`` of a report is not clearly better than ignoring the inputs."""
    now, trivial = measured["now"], measured["trivial"]
    repeated = np.isfinite(measured["scores"][-1]).sum() > 1
    worst = now[("low" if metric.greater_is_better else "high") if repeated else "value"]
    if trivial is None or metric.sign * (worst - trivial["score"]) > 1e-9:
        return []
    return [f"The model is not clearly better than always guessing the {trivial['name']}."]


def _duplicates(frame: pd.DataFrame) -> int:
    codes = {
        position: column.to_numpy() if is_numeric(column.dtype) else as_levels(column)[0]
        for position, (_, column) in enumerate(frame.items())
    }
    return int(pd.util.hash_pandas_object(pd.DataFrame(codes, copy=False), index=False).duplicated().sum())
