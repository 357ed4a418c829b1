"""A verdict on each column, with its evidence."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from enoughdata._curves.encoding import FEWEST_ROWS
from enoughdata._curves.metrics import Metric
from enoughdata._curves.targets import as_target, has_target, is_time_to_event, plain_target, time_to_event
from enoughdata._curves.tasks import choose_task, get_metric
from enoughdata._errors import InputError, count, listing
from enoughdata._tables.columns.redundancy import OVERLAPPING, Overlap, find_overlaps
from enoughdata._tables.columns.relevance import Relevance, find_relevance
from enoughdata._tables.columns.sample import Sample, draw_sample, linked_sets
from enoughdata._tables.columns.unrelated import Safety, find_unrelated
from enoughdata._tables.leaks import columns_that_give_away

VERDICTS = ("necessary", "redundant", "unrelated", "undecided")
MOST_ROWS = 8000
# A column adds next to nothing if it adds less than it explains alone, within these shares of the variance.
_NEXT_TO_NOTHING = (0.005, 0.025)
_RARE = 0.2

_RELATIONS = {
    "trend": "The target moves with it",
    "shape": "The target varies with it",
    "pair": "It matters in combination with {partner}",
    "triple": "It matters in combination with two other columns, {partner} among them",
    "difference": "The target follows its difference from the columns that it resembles",
    "cluster": "It is one of a set of correlated columns that together predict the target",
    "forest": "A forest needs it to predict held-out rows",
}
_DOUBTS = {
    "text": "None of its commonest words is linked to the target, but rarer ones may be.",
    "drifting": "It drifts with time, as the target does, so a link can be neither shown nor ruled out.",
    "nothing found": "No column shows a link to the target, so a subtle one cannot be ruled out.",
    "hint": "There are signs of a link to the target, though too weak to be sure of.",
    "too few rows": "No link was found, but there are too few rows to rule out one that matters.",
    "adding up": "It shows no link alone, but it is one of several faint columns that together do.",
    "faint": "There is a faint sign of a link, which may well be chance. More rows would tell.",
    "correlated": "It shows no link of its own, but it moves with {partner}, which has one.",
}


@dataclass(frozen=True, eq=False)
class Dimensions:
    """What :func:`find_dimensions` found.

    Attributes
    ----------
    evidence
        One row a column: its ``verdict``; the ``reason`` in words; the share of the target's variance that it
        ``explains`` alone; the share of it that is ``recovered`` from the related columns; and the columns that
        it is ``recovered_from``.
    groups
        Sets of columns that repeat each other. Some of each set must stay.
    identifiers, leaks
        Columns that name a row, and columns that alone predict the target almost perfectly.
    rows
        How many rows the tests used.
    constants
        Columns that have the same value in all those rows.
    """

    evidence: pd.DataFrame
    groups: list[list[Any]]
    identifiers: list[Any]
    leaks: list[Any]
    rows: int
    constants: list[Any]

    @property
    def verdicts(self) -> pd.Series:
        """By column: ``necessary``, ``redundant``, ``unrelated`` or ``undecided``."""
        return self.evidence["verdict"]

    def __repr__(self) -> str:
        counts = ", ".join(f"{(self.verdicts == verdict).sum():,} {verdict}" for verdict in VERDICTS)
        return f"<Dimensions: {counts}>"


def find_dimensions(
    X: Any,
    y: Any,
    random_state: int | None = 0,
    *,
    groups: Any = None,
    time: Any = None,
    event: Any = None,
    task: str | None = None,
    max_rows: int = MOST_ROWS,
    metric: str | Metric | None = None,
) -> Dimensions:
    """Judge each column of a table: is it necessary, redundant, unrelated to the target, or undecided?

    These are verdicts on the data, for reading. To select columns for a model that you then score, put
    :class:`DropUnrelated` in its pipeline, so that the test rows have no say in the selection.

    Parameters
    ----------
    X
        An array or data frame of numbers, categories, dates, booleans and text. Values may be missing.
    y
        The targets. Rows without one are left out.
    groups, time
        One label, or one number or date, a row: how rows depend on each other.
    event
        One value a row: whether an event was observed. ``y`` is then the time until it, or until follow-up ended.
    task
        ``"classification"`` or ``"regression"``; by default it is guessed from ``y``.
    max_rows
        A larger table is sampled down to this many rows.
    metric
        The score that dropping the unrelated columns must not lower. By default it is ROC AUC for two classes,
        accuracy for more, and R² for numbers.
    """
    scorer = None if metric is None else get_metric(metric)
    y = y if event is None else time_to_event(y, event)
    task = task or (scorer.task if scorer else None)
    if max_rows < FEWEST_ROWS:
        raise InputError(f"max_rows must be {FEWEST_ROWS} or more; got {max_rows}.")
    with threadpool_limits(1):  # Sums that are split over threads round differently.
        sample = draw_sample(
            X, y, groups=groups, time=time, task=task, most_rows=max_rows, random_state=random_state
        )
        if len(sample.y) < FEWEST_ROWS:
            raise InputError(
                f"Verdicts need {FEWEST_ROWS} labelled rows, and there are {len(sample.y)}. Add more."
            )
        # All the targets are checked, since a sample of many classes may look like identifiers.
        known = plain_target(as_target(y)[has_target(as_target(y))])
        choose_task(known, None if is_time_to_event(known) else task)[0].of(known)
        return _judge(sample, scorer)


def _judge(sample: Sample, metric: Metric | None) -> Dimensions:
    encoded, names, rng = sample.encoded, sample.frame.columns, sample.rng
    relevance = find_relevance(encoded, sample.target, sample.dependence, rng)
    safety = find_unrelated(sample, relevance, metric)
    related = np.flatnonzero(relevance.related & ~sample.identifiers)
    overlaps = find_overlaps(encoded, sample.target, related, sample.dependence, rng)
    leaks = [column for column in columns_that_give_away(sample) if not sample.identifiers[column]]

    rows, links = [], []
    for column in range(len(names)):
        overlap = overlaps.get(column)
        verdict, reason = (
            _of_related(column, relevance, overlap, names)
            if overlap
            else _of_other(column, relevance, safety, sample)
        )
        partners = overlap.partners if overlap and verdict == "redundant" else []
        if overlap and overlap.recovered >= OVERLAPPING:
            links += [(column, partner) for partner in partners]
        rows.append(
            {
                "verdict": verdict,
                "reason": reason,
                "explains": min(relevance.explains[column], 1),
                "recovered": overlap.recovered if overlap else np.nan,
                "recovered_from": names[partners].tolist(),
            }
        )
    mutual = np.array([link for link in links if rows[link[1]]["verdict"] == "redundant"], int)
    groups = [names[group].tolist() for group in linked_sets(mutual, len(names))]
    evidence = pd.DataFrame(rows, index=names)
    return Dimensions(
        evidence,
        groups,
        names[sample.identifiers].tolist(),
        names[leaks].tolist(),
        len(sample.y),
        names[encoded.constant].tolist(),
    )


def _of_related(column: int, relevance: Relevance, overlap: Overlap, names: pd.Index) -> tuple[str, str]:
    relation = _RELATIONS[relevance.found_by[column]].format(
        partner=repr(str(names[relevance.partner[column]]))
    )
    if overlap.necessary:
        return "necessary", f"{relation}, and the other columns do not make up for it."
    partners = listing(names[overlap.partners], most=6)
    if overlap.recovered >= OVERLAPPING:
        return (
            "redundant",
            f"{relation}, but {overlap.recovered:.0%} of it can be recovered, mainly from {partners}.",
        )
    if partners and overlap.adds_at_most < np.clip(relevance.explains[column], *_NEXT_TO_NOTHING):
        return "redundant", f"{relation}, but it adds next to nothing to the others, chiefly {partners}."
    return "undecided", f"{relation}, but there are too few rows to tell whether the others make up for it."


def _of_other(column: int, relevance: Relevance, safety: Safety, sample: Sample) -> tuple[str, str]:
    if sample.encoded.constant[column]:
        return "unrelated", "It has the same value in every row."
    if sample.identifiers[column]:
        if not relevance.related[column]:
            return "unrelated", "It identifies rows, and says nothing about new ones."
        if sample.row_names[column]:
            return "unrelated", "It identifies rows. It follows the target, probably through the rows' order."
        return (
            "undecided",
            "It counts up like a row number yet follows the target: a real trend, or the rows' order.",
        )
    if safety.unrelated[column]:
        return (
            "unrelated",
            "No test links it to the target, and a link that matters would have shown.",
        )
    doubt = safety.doubt[column]
    if doubt == "too few rows" and sample.classes and (events := _rarest(sample.y)) < _RARE * len(sample.y):
        return (
            "undecided",
            f"No link was found, but {count(events, 'row')} of the rarest class cannot rule one out.",
        )
    if doubt == "too few rows" and is_time_to_event(sample.y):
        events = int(sample.y["event"].sum())
        return "undecided", f"No link was found, but {count(events, 'event')} cannot rule one out."
    return "undecided", _DOUBTS[doubt].format(
        partner=repr(str(sample.frame.columns[safety.resembles[column]]))
    )


def _rarest(y: np.ndarray) -> int:
    return int(np.unique(y, return_counts=True)[1].min())
