"""Columns that let a model cheat: those that give the target away, row numbers, and the time of follow-up."""

import re
from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from enoughdata._errors import listing, option
from enoughdata._inputs._dataset import Dataset
from enoughdata._kinds.tables.columns._flags import columns_that_give_away, identifiers_that_predict
from enoughdata._kinds.tables.columns._sample import draw_sample
from enoughdata._reading._columns import as_numbers, column_type
from enoughdata._reading._identifiers import name_in_words
from enoughdata._reading._names import matches
from enoughdata.curves.tasks import Task

_MOST_ROWS, _FEWEST_TIMES = 2000, 10
_SPAN = r"(time|days|weeks|months|years|yrs|duration)"
_FOLLOW_UP = re.compile(
    rf".*\bfollow ?up\b.*|len ?fol|tte|(\w+ )?(fu|surv|survival|os|pfs|dfs|rfs|efs|event|censor\w*) ?{_SPAN}( \w+)?"
    rf"|{_SPAN} ?(of )?(fu|surv\w*|observed|at risk|(to|until) (death|event|relapse|recurrence|last|censor).*)"
)
_ANY_SPAN = re.compile(rf"(\w|obs|study |total )?{_SPAN}( (in )?{_SPAN}|\d)?|week|stop|{_SPAN} (to|until) .*")
_EVENT = re.compile(r"death|dead|\bdie|deceased|mortal|event|relaps|recur|fail|arrest|progress")
_EVENT_OR_NONE = re.compile(r"stat|cens|alive|surviv|outcome")  # Either class may be the event.
_SHORTER = 0.6  # The chance that a row with the event has the shorter time.


def give_aways(dataset: Dataset, task: Task, trusted: Collection[str], seed: int) -> list[str]:
    """A warning for each way in which a column lets the model cheat. None needs a fit of the model."""
    train = dataset.train
    vouched_for = {match for name in trusted for match in matches(name, list(map(str, train.frame.columns)))}
    frame = train.frame.loc[:, [str(name) not in vouched_for for name in train.frame]]
    if not frame.shape[1]:
        return []
    warnings = []

    if train.y.ndim == 1 and 2 <= len(task.class_names) <= 3:
        classes = np.array(task.class_names)[task.strata(train.y)]
        target = dataset.columns.get("y")
        if times := follow_up_times(frame, classes, task.positive_class, target):
            warnings.append(
                f"{_look(times)} like the time of follow-up. That ends when the event happens, so it gives the "
                f"target away and is not known beforehand. Leave it out with {option('ignore', times[0])}, or "
                f"predict the time to the event with {option('y', times[0])} and {option('event', target)}. "
                f"If it is known beforehand, pass {option('trust', times[0])}."
            )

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
            f"{listing(leaks, most=20)} alone {'predicts' if len(leaks) == 1 else 'each predict'} the target almost "
            "perfectly, which suggests a leak. If it would not be known at prediction time, leave it out "
            f"with {option('ignore', leaks[0])}. If it would, pass {option('trust', leaks[0])}."
        )
    if counters := [name for name in frame.columns[identifiers_that_predict(sample)] if name not in leaks]:
        warnings.append(
            f"{_look(counters)} like an identifier (ID), yet the target follows it, probably through the order of "
            f"the rows. Leave it out with {option('ignore', counters[0])}. If it is a real quantity, pass "
            f"{option('trust', counters[0])}."
        )
    return warnings


def _look(names: Sequence[object]) -> str:
    return f"{listing(names)} {'looks' if len(names) == 1 else 'look'}"


def follow_up_times(
    frame: pd.DataFrame, classes: np.ndarray, positive: str | None, target: str | None
) -> list[str]:
    """Columns named as follow-up; and other times, if the target may be an event and they are shorter with it."""
    events = (
        list(np.unique(classes)) if target is None or _EVENT_OR_NONE.search(name_in_words(target)) else []
    )
    if target and not events and _EVENT.search(name_in_words(target)):
        events = [positive] if positive else list(np.unique(classes))
    found = []
    for name, column in frame.items():
        is_named = _FOLLOW_UP.fullmatch(name_in_words(name))
        if not (is_named or _ANY_SPAN.fullmatch(name_in_words(name))) or column_type(column) != "number":
            continue
        known = ~np.isnan(times := as_numbers(column))
        if len(np.unique(times[known])) < _FEWEST_TIMES or times[known].min() < 0:
            continue
        if is_named or any(_is_shorter(times[known], classes[known] == event) for event in events):
            found.append(str(name))
    return found


def _is_shorter(times: np.ndarray, event: np.ndarray) -> bool:
    """By the Mann-Whitney statistic, which must also be three standard errors from chance."""
    pairs = event.sum() * (~event).sum()
    if not pairs:
        return False
    share = (rankdata(-times)[event].mean() - (event.sum() + 1) / 2) / (~event).sum()
    return share > max(_SHORTER, 0.5 + 3 * np.sqrt((len(times) + 1) / (12 * pairs)))
