"""Inputs that let a model cheat: the name of a patient who has several rows, and the time of follow-up."""

import re

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from enoughdata._errors import listing, option
from enoughdata._kinds._experiment import Experiment
from enoughdata._kinds.tables.columns._flags import named_as_identifier
from enoughdata._reading._columns import as_levels, as_numbers, column_type

_FEWEST_NAMED, _FEWEST_UNITS, _MOST_ROWS_A_UNIT = 10, 20, 50
_MOST_COLUMNS = 200  # Each is set against each, so a wider table is judged by its names alone.
_UNIT = re.compile(
    r"(pat|patient|pt|subj|subject|participant|person|customer|client|user|member|animal|household|mrn|pid)"
    r" ?(id|no|nr|num|number|code|key)?"
)
_SPAN = r"(time|days|weeks|months|years|yrs|duration)"
_FOLLOW_UP = re.compile(
    rf".*\bfollow ?up\b.*|len ?fol|tte|(\w+ )?(fu|surv|survival|os|pfs|dfs|rfs|efs|event|censor\w*) ?{_SPAN}( \w+)?"
    rf"|{_SPAN} ?(of )?(fu|surv\w*|observed|at risk|(to|until) (death|event|relapse|recurrence|last|censor).*)"
)
_ANY_SPAN = re.compile(rf"(\w|obs|study |total )?{_SPAN}( (in )?{_SPAN}|\d)?|week|stop|{_SPAN} (to|until) .*")
_EVENT = re.compile(r"death|dead|\bdie|deceased|mortal|event|relaps|recur|fail|arrest|progress")
_EVENT_OR_NONE = re.compile(r"stat|cens|alive|surviv|outcome")  # Either class may be the event.
_SHORTER = 0.6  # The chance that a row with the event has the shorter time.


def leak_warnings(experiment: Experiment) -> list[str]:
    """They need no fit."""
    train, task, warnings = experiment.dataset.train, experiment.task, []
    if train.groups is None and (names := repeating_identifiers(train.frame)):
        warnings.append(
            f"{listing(names)} {'looks' if len(names) == 1 else 'look'} like the ID of a patient, customer or other "
            "unit with several rows. The model is then tested on units that it has seen, which flatters every score. "
            f"To test it on new ones, pass {option('groups', names[0])}."
        )
    if train.y.ndim == 1 and 2 <= len(task.class_names) <= 3:
        classes = np.array(task.class_names)[task.strata(train.y)]
        target = experiment.dataset.columns.get("y")
        if names := follow_up_times(train.frame, classes, task.positive_class, target):
            warnings.append(
                f"{listing(names)} {'looks' if len(names) == 1 else 'look'} like the time of follow-up. That ends "
                "when the event happens, so it gives the target away and is not known beforehand. Leave it out "
                f"with {option('ignore', names[0])}, or predict the time to the event with "
                f"{option('y', names[0])} and {option('event', target)}."
            )
    return warnings


def repeating_identifiers(frame: pd.DataFrame) -> list[str]:
    """Columns of labels that recur, and that are named like an ID or fix other columns as a person fixes their sex."""
    narrow = frame.shape[1] <= _MOST_COLUMNS
    codes = {name: as_levels(column)[0] for name, column in frame.items() if narrow or _names_a_unit(name)}
    found = []
    for name, own in codes.items():
        column, units = frame[name], own.max() + 1
        if not _FEWEST_NAMED <= units < 0.95 * column.count() or not _holds_labels(column):
            continue
        if named_as_identifier(name) or (
            units >= _FEWEST_UNITS and (_names_a_unit(name) or _fixes_traits(frame, name, codes))
        ):
            found.append(str(name))
    return found


def _names_a_unit(name: object) -> bool:
    return named_as_identifier(name) or bool(_UNIT.fullmatch(_words(name)))


def _holds_labels(column: pd.Series) -> bool:
    kind = column_type(column)
    return kind == "category" or (kind == "number" and not np.any(as_numbers(column) % 1 > 0))


def _fixes_traits(frame: pd.DataFrame, name: object, codes: dict[object, np.ndarray]) -> bool:
    """Whether rows with one label agree on two other columns that the label does not simply rise or fall with."""
    own = codes[name]
    first = np.unique(own, return_index=True)[1][own]
    later = first != np.arange(len(own))
    if later.mean() < 0.3 or len(own) > _MOST_ROWS_A_UNIT * (own.max() + 1):
        return False
    fixed = [other for other, values in codes.items() if np.mean((values == values[first])[later]) > 0.99]
    if len(fixed) == len(codes):  # The rows are copies, which has a warning of its own.
        return False
    traits = [
        other
        for other in fixed
        if other != name
        and np.bincount(codes[other]).max() < 0.9 * len(own)
        and not _in_step(frame[name], frame[other])
    ]
    return len(traits) >= 2


def _in_step(column: pd.Series, other: pd.Series) -> bool:
    if column_type(column) != "number" or column_type(other) != "number":
        return False
    return abs(pd.Series(as_numbers(column)).corr(pd.Series(as_numbers(other)), method="spearman")) > 0.7


def follow_up_times(
    frame: pd.DataFrame, classes: np.ndarray, positive: str | None, target: str | None
) -> list[str]:
    """Columns named as follow-up; and other times, if the target may be an event and they are shorter with it."""
    events = list(np.unique(classes)) if target is None or _EVENT_OR_NONE.search(_words(target)) else []
    if target and not events and _EVENT.search(_words(target)):
        events = [positive] if positive else list(np.unique(classes))
    found = []
    for name, column in frame.items():
        is_named = _FOLLOW_UP.fullmatch(_words(name))
        if not (is_named or _ANY_SPAN.fullmatch(_words(name))) or column_type(column) != "number":
            continue
        known = ~np.isnan(times := as_numbers(column))
        if len(np.unique(times[known])) < _FEWEST_NAMED or times[known].min() < 0:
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


def _words(name: object) -> str:
    """``followUp_Days`` as ``follow up days``."""
    return " ".join(re.split(r"[\W_]+|(?<=[a-z])(?=[A-Z])", str(name))).strip().lower()
