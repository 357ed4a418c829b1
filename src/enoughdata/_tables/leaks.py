"""Columns that let a model cheat: those that give the target away, row numbers, and the time of follow-up."""

import re
from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd
from scipy.stats import rankdata
from sklearn.tree import DecisionTreeRegressor

from enoughdata._curves.encoding import standardised
from enoughdata._curves.targets import is_time_to_event
from enoughdata._curves.tasks._task import Task
from enoughdata._data.dataset import Dataset
from enoughdata._errors import listing, option
from enoughdata._io.columns import all_matches, as_numbers, column_type
from enoughdata._io.identifiers import name_in_words
from enoughdata._notes import Note
from enoughdata._tables.columns.sample import Encoded, Sample, draw_sample
from enoughdata._tables.columns.statistics import analysis_of_variance, mann_whitney
from enoughdata._tables.labellings import labelling_alarms

_MOST_ROWS = 2000
_FEWEST_ROWS = 20
_LEAKED_SHARE = 0.97  # Of the target's variance.
# A column whose bins explain less than this cannot be a leak, unless a class is too rare to fill a bin.
_LEAST_BINNED_SHARE = 0.3
_FALSE_ALARMS = 0.001

_SPAN = r"(time|days|weeks|months|years|yrs|duration)"
_FOLLOW_UP = re.compile(
    rf".*\bfollow ?up\b.*|len ?fol|tte|(\w+ )?(fu|surv|survival|os|pfs|dfs|rfs|efs|event|censor\w*) ?{_SPAN}( \w+)?"
    rf"|{_SPAN} ?(of )?(fu|surv\w*|observed|at risk|(to|until) (death|event|relapse|recurrence|last|censor).*)"
)
_ANY_SPAN = re.compile(rf"(\w|obs|study |total )?{_SPAN}( (in )?{_SPAN}|\d)?|week|stop|{_SPAN} (to|until) .*")
_EVENT = re.compile(r"death|dead|\bdie|deceased|mortal|event|relaps|recur|fail|arrest|progress")
_EVENT_OR_NONE = re.compile(r"stat|cens|alive|surviv|outcome")  # Either class may be the event.
_FEWEST_TIMES = 10  # Distinct values of a time of follow-up.
_SHORTER = 0.6  # The chance that a row with the event has the shorter time.


def give_aways(dataset: Dataset, task: Task, trusted: Collection[str], seed: int) -> list[Note]:
    """An alarm for each way in which a column lets the model cheat. None needs a fit of the model."""
    train = dataset.train
    vouched_for = all_matches(trusted, train.frame.columns)
    frame = train.frame.loc[:, [str(name) not in vouched_for for name in train.frame]]
    if not frame.shape[1]:
        return []
    warnings = []

    if train.y.ndim == 1 and 2 <= len(task.class_names) <= 3:
        classes = np.array(task.class_names)[task.strata(train.y)]
        target = dataset.columns.get("y")
        if times := follow_up_times(frame, classes, task.positive_class, target):
            warnings.append(
                Note.alarm(
                    "follow_up_time",
                    f"{_look(times)} like the time of follow-up. That ends when the event happens, so it gives the "
                    f"target away and is not known beforehand. Leave it out with {option('ignore', times[0])}, or "
                    f"predict the time to the event with {option('y', times[0])} and {option('event', target)}. "
                    f"If it is known beforehand, pass {option('trust', times[0])}.",
                )
            )

    warnings += labelling_alarms(frame, train.y, trusted)

    sample = draw_sample(
        frame,
        train.y,
        groups=train.groups,
        time=train.time,
        task=task.family,
        most_rows=_MOST_ROWS,
        random_state=seed,
    )
    if leaks := frame.columns[columns_that_give_away(sample)].tolist():
        warnings.append(
            Note.alarm(
                "column_gives_away",
                f"{listing(leaks, most=20)} alone {'predicts' if len(leaks) == 1 else 'each predict'} the "
                "target almost perfectly, which suggests a leak. If it would not be known at prediction time, "
                f"leave it out with {option('ignore', leaks[0])}. If it would, pass {option('trust', leaks[0])}.",
            )
        )
    if counters := [name for name in frame.columns[identifiers_that_predict(sample)] if name not in leaks]:
        warnings.append(
            Note.alarm(
                "identifier_predicts",
                f"{_look(counters)} like an identifier (ID), yet the target follows it, probably through the order of "
                f"the rows. Leave it out with {option('ignore', counters[0])}. If it is a real quantity, pass "
                f"{option('trust', counters[0])}.",
            )
        )
    return warnings


def _look(names: Sequence[object]) -> str:
    return f"{listing(names)} {'looks' if len(names) == 1 else 'look'}"


def columns_that_give_away(sample: Sample) -> list[int]:
    """The columns from which one tree predicts the targets of held-out rows almost perfectly."""
    half = sample.dependence.folds(2, np.random.default_rng(0)) == 0
    if len(sample.y) < _FEWEST_ROWS or half.all() or not half.any() or not sample.target.any():
        return []
    target = sample.target
    if not (sample.classes or is_time_to_event(sample.y)):
        target = standardised(rankdata(sample.y.reshape(len(sample.y), -1), axis=0))
    explained, p_values = analysis_of_variance(sample.encoded.cells, target)
    candidates = np.flatnonzero((explained > _LEAST_BINNED_SHARE) | (p_values < _FALSE_ALARMS))
    return [
        column for column in candidates.tolist() if _one_tree_predicts(sample.encoded, column, target, half)
    ]


def identifiers_that_predict(sample: Sample) -> list[int]:
    """The numeric identifiers that the target follows, as it follows the row number in a file sorted by label."""
    columns = np.flatnonzero(sample.identifiers & (np.array(sample.encoded.kinds) == "number"))
    _, p_values = analysis_of_variance(sample.encoded.cells[:, columns], sample.target)
    return columns[p_values < _FALSE_ALARMS].tolist()


def _one_tree_predicts(encoded: Encoded, column: int, target: np.ndarray, half: np.ndarray) -> bool:
    """Whether a tree on this column, fitted to each half of the rows, all but explains the other half."""
    features = np.column_stack([encoded.ranks[:, encoded.features_of([column])], encoded.cells[:, column]])
    error = 0.0
    for held_out in (half, ~half):
        tree = DecisionTreeRegressor(random_state=0).fit(features[~held_out], target[~held_out])
        predicted = tree.predict(features[held_out]).reshape(-1, target.shape[1])
        error += ((predicted - target[held_out]) ** 2).sum()
    return bool(error <= (1 - _LEAKED_SHARE) * (target**2).sum())


def follow_up_times(
    frame: pd.DataFrame, classes: np.ndarray, positive: str | None, target: str | None
) -> list[str]:
    """Columns named as follow-up; and other times, if the target may be an event and they are shorter with it."""
    events = _possible_events(classes, positive, target)
    found = []
    for name, column in frame.items():
        is_named = _FOLLOW_UP.fullmatch(name_in_words(name))
        if not (is_named or _ANY_SPAN.fullmatch(name_in_words(name))) or column_type(column) != "number":
            continue
        times = as_numbers(column)
        known = ~np.isnan(times)
        if len(np.unique(times[known])) < _FEWEST_TIMES or times[known].min() < 0:
            continue
        if is_named or any(_is_shorter(times[known], classes[known] == event) for event in events):
            found.append(str(name))
    return found


def _possible_events(classes: np.ndarray, positive: str | None, target: str | None) -> list[str]:
    """The classes that may mean that an event happened, going by the target's name."""
    if target is not None and not _EVENT_OR_NONE.search(name_in_words(target)):
        if not _EVENT.search(name_in_words(target)):
            return []
        if positive:
            return [positive]
    return list(np.unique(classes))


def _is_shorter(times: np.ndarray, event: np.ndarray) -> bool:
    """Whether rows with the event have clearly shorter times, and by three standard errors."""
    if event.all() or not event.any():
        return False
    share, error = mann_whitney(-times, event)
    return share > max(_SHORTER, 0.5 + 3 * error)
