"""Columns that hold other labels of the target: a model's guesses, or the votes that the target was made from."""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd

from enoughdata._curves.targets import looks_like_classes
from enoughdata._errors import listing, option, remedy
from enoughdata._io.columns import all_matches, as_numbers, is_numeric
from enoughdata._io.identifiers import name_in_words
from enoughdata._io.marks import class_key
from enoughdata._notes import Note

_GUESS = re.compile(
    r"\b(preds?|predict(ed|ions?)|guess(ed)?|suggest(ed|ion)|y ?hat|(model|llm|auto|pre) ?label)\b"
)
_LABELLER = re.compile(
    r"\b(llm|(chat)?gpt|claude|gemini|llama|mistral|annotator|annotation|rater|labell?er|label|crowd|gold|silver|weak"
    r"|cheap|noisy|opinion|judge|coder|human|expert)(\b|\d)"
)
_COMMON_WORDS = {"yes", "no", "y", "n", "t", "f"}  # Like numbers, they may be the values of any input.
_MOST_ROWS = 2000
_FEWEST_ROWS = 20
_MOST_VALUES = 1000  # Of a column of classes.
_NEARLY_ALL = 0.95
_LEAST_KAPPA = 0.15
_LEAST_CORRELATION = 0.4


def labelling_alarms(
    frame: pd.DataFrame, y: np.ndarray, trusted: Collection[str], *, are_inputs: bool = True
) -> list[Note]:
    """An alarm if any of these columns looks like another labelling of ``y``."""
    vouched_for = all_matches(trusted, frame.columns)
    found = other_labellings(frame.loc[:, [str(name) not in vouched_for for name in frame]], y)
    if not found:
        return []
    risk = "As an input, such a column gives the target away, and the scores are that labeller's."
    if not are_inputs:
        risk = "Such a column is no input here, but any labels that were taken from it flatter the scores."
    votes = remedy(cli="--votes COL,COL", python="votes=")
    if len(found) == 1:
        lead = f"{listing(found)} looks like another labelling of the target."
        cheap = option("cheap", found[0])
    else:
        lead = f"{listing(found)} look like other labellings of the target."
        cheap = option("cheap")
    own = (
        f"Name a model's labels with {cheap}, and people's with {votes}. Or leave a column out with "
        f"{option('ignore', found[0])}."
    )
    if are_inputs:
        own += f" If new examples will come with it, pass {option('trust', found[0])}."
    return [Note.alarm("other_labelling", f"{lead} {risk} {own}")]


def other_labellings(frame: pd.DataFrame, y: np.ndarray) -> list[object]:
    """The columns that have the target's values and agree with it, where that is unlikely for a real input.

    It is unlikely if the column is named like a labeller, if the classes are words of their own, or if the target is
    the majority or the mean of several such columns.
    """
    if y.ndim != 1 or y.dtype.names or not frame.shape[1]:
        return []
    rows = np.random.default_rng(0).permutation(len(y))[:_MOST_ROWS]
    frame = frame.iloc[rows].reset_index(drop=True)
    found = []
    if looks_like_classes(y):
        found += _labellings_of_classes(frame, pd.Series(y[rows]).map(class_key))
    if y.dtype.kind in "iuf" and len(np.unique(y)) > 2:
        found += _labellings_of_numbers(frame, pd.Series(y[rows], dtype=float))
    return [name for name in frame if name in found]


def _labellings_of_classes(frame: pd.DataFrame, y: pd.Series) -> list[object]:
    classes = set(y)
    are_own_words = any(isinstance(name, str) and name not in _COMMON_WORDS for name in classes)
    alike = {}
    found = []
    for name, column in frame.items():
        labels = _as_classes(column, classes)
        if labels is None:
            continue
        if _GUESS.search(name_in_words(name)):
            found.append(name)
        if _kappa(labels, y) >= _LEAST_KAPPA:
            alike[name] = labels
            if are_own_words or _is_named_like_labeller(name):
                found.append(name)
    for votes in _panels(alike, fewest=3):
        support = pd.DataFrame({label: (votes == label).sum(axis=1) for label in classes})
        own = support.to_numpy()[np.arange(len(y)), support.columns.get_indexer(pd.Index(y))]
        is_disputed = votes.nunique(axis=1) > 1
        is_majority = own == support.max(axis=1)
        if is_majority.mean() >= _NEARLY_ALL and not (~is_majority[is_disputed]).mean() > 1 - _NEARLY_ALL:
            found += list(votes)
    return found


def _as_classes(column: pd.Series, classes: set[object]) -> pd.Series | None:
    """The column, if it holds several of the classes and hardly anything else."""
    if column.dtype.kind == "f" and (column.dropna() % 1).any() and not set(column.dropna()) <= classes:
        return None
    try:
        values = column.dropna().unique()
    except TypeError:  # Lists in its cells.
        return None
    if len(values) > _MOST_VALUES or column.count() < _FEWEST_ROWS:
        return None
    labels = column.astype(object).map({value: class_key(value) for value in values})
    known = labels.where(labels.isin(classes))
    if known.nunique() < 2 or known.count() < _NEARLY_ALL * column.count():
        return None
    return known


def _kappa(labels: pd.Series, y: pd.Series) -> float:
    """Cohen's kappa, where the ``labels`` are filled in."""
    y = y[labels.notna()]
    labels = labels.dropna()
    shares = labels.value_counts(normalize=True).to_dict()
    by_chance = np.mean([shares.get(label, 0) for label in y])
    return float(((labels == y).mean() - by_chance) / (1 - by_chance))


def _labellings_of_numbers(frame: pd.DataFrame, y: pd.Series) -> list[object]:
    alike = {}
    for name, column in frame.items():
        if not is_numeric(column.dtype):
            continue
        numbers = pd.Series(as_numbers(column))
        beside = y[numbers.notna()]
        if len(beside) < _FEWEST_ROWS or not (numbers.std() > 0 and beside.std() > 0):
            continue
        is_same_scale = (
            abs(numbers.mean() - beside.mean()) < beside.std() and 1 / 3 < numbers.std() / beside.std() < 3
        )
        if is_same_scale and numbers.corr(y) >= _LEAST_CORRELATION:
            alike[name] = numbers
    found = [name for name in alike if _is_named_like_labeller(name)]
    for votes in _panels(alike, fewest=2):
        is_mean = (votes.mean(axis=1) - y).abs() <= y.std() / 10
        is_median = votes.median(axis=1) == y
        if max(is_mean.mean(), is_median.mean()) >= _NEARLY_ALL:
            found += list(votes)
    return found


def _is_named_like_labeller(name: object) -> bool:
    words = name_in_words(name)
    return bool(_GUESS.search(words) or _LABELLER.search(words))


def _panels(columns: dict[object, pd.Series], fewest: int) -> list[pd.DataFrame]:
    """The sets of columns that might be one target's votes: all of them, and those that differ only in a number."""
    by_stem: dict[str, list[object]] = {}
    for name in columns:
        by_stem.setdefault(re.sub(r"\d+", "", str(name)), []).append(name)
    panels = [list(columns), *by_stem.values()]
    return [pd.DataFrame({name: columns[name] for name in panel}) for panel in panels if len(panel) >= fewest]
