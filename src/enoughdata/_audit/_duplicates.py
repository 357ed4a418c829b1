"""Warnings of copies, which flatter a curve when one is trained on and another tested."""

import numpy as np
import pandas as pd

from enoughdata._errors import count, option
from enoughdata._inputs._dataset import Dataset
from enoughdata._kinds._experiment import Experiment
from enoughdata._reading._columns import as_levels, is_numeric
from enoughdata.curves._splits import group_codes

# Fewer near-duplicates move no score by much, and real data has a few by chance.
_FEWEST, _LEAST_SHARE = 3, 0.03


def is_worth_a_warning(copies: int, checked: int) -> bool:
    """Whether so many near-duplicates matter."""
    return copies >= max(_FEWEST, _LEAST_SHARE * checked)


def repeated_rows(pairs: np.ndarray) -> np.ndarray:
    """The rows that are copies of an earlier one."""
    return np.unique(pairs.max(axis=1))


def duplicate_warnings(dataset: Dataset, noun: str) -> list[str]:
    """Exact copies, in all the data."""
    train, test, warnings = dataset.train, dataset.test, []
    if copies := _is_repeat(train.frame).sum():
        other, whole = ("another row's inputs", "the table") if noun == "row" else ("another", "all")
        warnings.append(
            f"{count(copies, f'{noun} is a duplicate', f'{noun}s are duplicates')} of {other} "
            f"({copies / len(train):.1%} of {whole}). A copy on both sides of a split flatters the curve; if they "
            "are the same example twice, remove them."
        )
    if test and (seen := _is_repeat(dataset.frame).sum() - copies - _is_repeat(test.frame).sum()):
        warnings.append(
            f"{count(seen, f'test {noun} duplicates', f'test {noun}s duplicate')} a training {noun}, "
            "which flatters the curve."
        )
    return warnings


def near_duplicate_warnings(experiment: Experiment, noun: str) -> list[str]:
    """Near copies, among the examples that are measured."""
    dataset, found = experiment.dataset, experiment.analysis.near_duplicates(experiment)
    rows, pairs = len(dataset.train), np.sort(found.pairs, axis=1)
    checked = dataset.frame.iloc[found.checked]
    pairs = pairs[~np.isin(pairs[:, 1], found.checked[_is_repeat(checked)])]
    if dataset.test:
        copies = len(repeated_rows(pairs[(pairs[:, 0] < rows) & (pairs[:, 1] >= rows)]))
        among, total = int((found.checked >= rows).sum()), len(dataset.test)
        said = f"test {noun}s{{}} are near-duplicates of training {noun}s"
        remedy = f"Remove them from one of the two sets, or split one file with {option('groups')}."
    else:
        if dataset.train.groups is not None:
            groups = group_codes(dataset.train.groups)[pairs]
            pairs = pairs[groups[:, 0] != groups[:, 1]]
        copies, among, total = len(repeated_rows(pairs)), len(found.checked), rows
        said = f"{noun}s{{}} are near-duplicates of others"
        remedy = f"Remove them, or put each with its copies in one group and pass {option('groups')}."
    if not is_worth_a_warning(copies, among):
        return []
    return [
        f"{copies:,} of the {among:,} {said.format(' that were checked' if among < total else '')}: almost the "
        "same, but not exactly. A model that is tested on a copy of what it learned from scores better than it "
        f"will on new {noun}s. {remedy}"
    ]


def _is_repeat(frame: pd.DataFrame) -> np.ndarray:
    codes = {
        position: column.to_numpy() if is_numeric(column.dtype) else as_levels(column)[0]
        for position, (_, column) in enumerate(frame.items())
    }
    return pd.util.hash_pandas_object(pd.DataFrame(codes, copy=False), index=False).duplicated().to_numpy()
