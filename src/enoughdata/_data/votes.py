"""Several people's labels of one example, gathered into its *ballot* and its consensus.

Votes come as one column each, as one row each, or as a Label Studio task's annotations. All three become a table with
one row an example, in which a single column of ballots takes the votes' place.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from enoughdata._curves.targets import plain_target
from enoughdata._curves.tasks import choose_task
from enoughdata._data.dataset import Roles
from enoughdata._data.options import AuditOptions
from enoughdata._errors import InputError, count, listing, option
from enoughdata._io.batches import ADDED_COLUMNS
from enoughdata._io.columns import all_matches, as_frame, as_levels, as_strings, find_column, matches
from enoughdata._io.formats.exports import LABEL_STUDIO, tool_of
from enoughdata._io.identifiers import name_in_words
from enoughdata._io.marks import without_marks
from enoughdata._io.tables.frames import tidy_frames
from enoughdata._io.tables.grid import spelled
from enoughdata._io.tables.source import as_marks
from enoughdata._notes import Note

BALLOTS = "enoughdata_votes"  # The column in which each cell is a tuple of `Vote`, or missing.
CONSENSUS = "consensus"  # What the target is called where no column holds it.

_ANNOTATOR = re.compile(r"(annotator|rater|labell?er|voter|completed by)( (id|name|email))?")
_EXAMPLE = re.compile(
    r"((item|task|example|sample|doc|document|text|image|comment|review|question) )?id|item"
)
_NUMBERED_VOTE = re.compile(r"((rating|vote|label|answer|annotation|judge?ment|score|[rvy]) ?)?\d+")
_BY_PRODUCT = re.compile(r"(confidence|prob|proba|probability|logprob|reasoning|rationale|explanation)")
_NEARLY_ALL = 0.95

OwnVotes = Mapping[str, Sequence[tuple[int, str, str]]]  # As `Cells.votes`.


class Vote(NamedTuple):
    """The ``annotator`` is empty if unnamed. If that name ``is_column``, it is no secret."""

    annotator: str
    vote: Any
    is_column: bool


@dataclass(frozen=True, eq=False)
class Gathered:
    """A table with one row an example, and its columns' roles. If rows were votes, ``kept`` has those that stay."""

    frame: pd.DataFrame
    roles: Roles
    notes: list[Note]
    kept: np.ndarray | None = None


def are_names(votes: Any) -> bool:
    """Whether ``votes`` names columns, and is no table of votes."""
    if isinstance(votes, list | tuple | pd.Index):
        return all(isinstance(name, str | int) for name in votes)
    return isinstance(votes, str)


def vote_names(votes: Any, columns: Sequence[str] = ()) -> list[str]:
    """The names in ``a,b,c`` or in a list of such. One of the ``columns`` may have a comma in its name."""
    if not are_names(votes):
        return []
    names = []
    for given in map(str, [votes] if isinstance(votes, str) else votes):
        names += [given] if matches(given, columns) else [name.strip() for name in given.split(",")]
    return [name for name in names if name]


def as_votes(ballots: np.ndarray) -> pd.DataFrame:
    """One row a vote: the position of its ``example``, and the fields of its `Vote`."""
    rows = [
        (example, *vote)
        for example, ballot in enumerate(ballots)
        if isinstance(ballot, tuple)
        for vote in ballot
    ]
    return pd.DataFrame(rows, columns=["example", *Vote._fields])


def count_votes(ballots: np.ndarray | None) -> np.ndarray:
    """The number of votes of each example that has any."""
    return np.array([len(one) for one in (() if ballots is None else ballots) if isinstance(one, tuple)], int)


def consensus(votes: pd.DataFrame, are_numbers: bool) -> pd.Series:
    """By example, the mean of its votes; or for classes the commonest, and of those that tie the first."""
    if are_numbers:
        return votes.groupby("example")["vote"].mean()
    support = votes.groupby(["example", "vote"])["vote"].transform("size")
    winners = support.groupby(votes["example"]).idxmax()
    return votes.loc[winners].set_index("example")["vote"]


@dataclass(frozen=True, eq=False)
class Gatherer:
    """Gathers votes by the user's choices on their labels. ``name`` is what messages call the table."""

    options: AuditOptions
    exact_labels: bool
    no_label: Any
    name: str

    def from_table(self, frame: pd.DataFrame, roles: Roles, own_votes: OwnVotes | None = None) -> Gathered:
        """The table with any votes that the ``roles`` name, or that it evidently holds.

        ``own_votes`` are those that its file keeps apart from the cells. What a cheap labeller gave beside its
        labels is left out too.
        """
        names = [
            find_column(name, _names(frame), self.name) for name in vote_names(roles.votes, _names(frame))
        ]
        names = list(dict.fromkeys(names))
        if len(names) > 1:
            gathered = self._from_columns(frame, roles, names)
        elif roles.votes is not None and not names:
            gathered = Gathered(frame, roles, [])
        else:
            gathered = self._from_rows(frame, roles, next(iter(names), None), own_votes)
        return self._without_by_products(gathered)

    def from_matrix(self, roles: Roles) -> tuple[Roles, list[Note]]:
        """The roles, where ``votes`` is a table of its own with one column a vote."""
        given = roles.votes
        if not hasattr(given, "columns"):
            given = np.array(given, object)
        if len(given.shape) != 2 or given.shape[1] < 2:
            raise InputError(
                f"{option('votes')} takes the names of columns, or a table with one row an example and two or more "
                f"columns of votes. This one has the shape {given.shape}."
            )
        table = as_frame(given)
        ballots, labels, notes = self._ballots(_stacked(table), len(table))
        if roles.y is not None:
            return replace(roles, votes=ballots), notes
        return replace(roles, y=labels.rename(CONSENSUS), votes=ballots), [*notes, _about_consensus(labels)]

    def _from_columns(self, frame: pd.DataFrame, roles: Roles, names: list[str]) -> Gathered:
        columns = [key for key in frame if str(key) in names]
        columns.sort(key=lambda key: names.index(str(key)))
        ballots, labels, notes = self._ballots(_stacked(frame[columns]), len(frame))
        target = matches(roles.y, names) if isinstance(roles.y, str) else []
        frame = frame.drop(columns=[key for key in columns if str(key) not in target])
        ignore = tuple(name for name in roles.ignore if not matches(str(name), names))
        roles = replace(roles, votes=BALLOTS, ignore=ignore)
        if roles.y is None:
            repeats = [name for name in _unnamed(frame, roles) if _repeats(frame[name], labels)]
            notes.append(_about_consensus(labels))
            if repeats:
                said = f"Left out {listing(repeats)}, which only repeats what the votes say."
                notes.append(Note.info("consensus_left_out", said))
            target_name = CONSENSUS if CONSENSUS not in frame else f"{CONSENSUS} of the votes"
            frame = frame.assign(**{target_name: labels.to_numpy()})
            roles = replace(roles, y=target_name, ignore=(*ignore, *repeats))
        return Gathered(frame.assign(**{BALLOTS: ballots}), roles, notes)

    def _from_rows(
        self, frame: pd.DataFrame, roles: Roles, annotator: str | None, own_votes: OwnVotes | None
    ) -> Gathered:
        """The target holds the votes. Without an ``annotator`` that the user has named, there may well be none."""
        is_asked_for = annotator is not None
        unchanged = Gathered(frame, roles, [])
        targets = matches(roles.y, _names(frame)) if isinstance(roles.y, str) else []
        if len(targets) != 1 or targets[0] not in frame or roles.event is not None:
            if is_asked_for:
                raise InputError(
                    f"With one name, {option('votes')} means that each row is a vote, and names the column of "
                    f"annotators. Name the votes' column with {option('y')}, or else several columns of votes."
                )
            return unchanged
        target = targets[0]

        kept = np.arange(len(frame))
        left_out: list[str] = []
        if own_votes and target in own_votes:
            votes = pd.DataFrame(list(own_votes[target]), columns=["example", "annotator", "vote"])
        else:
            annotator = annotator or self._evident_annotator(frame, roles)
            if annotator is None:
                return unchanged
            example, left_out = _examples_of_rows(frame, roles, target, annotator)
            people = as_strings(frame[annotator]) if annotator != target else ""
            votes = pd.DataFrame({"example": example, "annotator": people, "vote": frame[target].to_numpy()})
            if not (is_asked_for or _are_evidently_votes(votes, frame)):
                return unchanged
            first_rows = votes["vote"].isna().groupby(example).idxmin()
            kept = np.sort(first_rows)
            votes["example"] = np.argsort(np.argsort(first_rows.to_numpy()))[example]
        has_several = votes.dropna()["example"].duplicated().any()
        if not is_asked_for and (not has_several or _hold_lists(votes["vote"])):
            return unchanged

        ballots, labels, notes = self._ballots(votes.assign(is_column=False), len(kept))
        said = (
            f"Gathered {count(count_votes(ballots).sum(), 'vote')} on {count(labels.count(), 'example')}. "
            f"{_about_consensus(labels)}"
        )
        if left_out:
            said += f" Left out what only tells the votes or the examples apart: {listing(left_out)}."
        if annotator and not is_asked_for:
            said += f" If each row is an example of its own, pass {option('trust', annotator)}."
        examples = frame.iloc[kept].assign(**{target: labels.to_numpy(), BALLOTS: ballots})
        roles = replace(roles, votes=BALLOTS, ignore=(*roles.ignore, *left_out))
        return Gathered(examples, roles, [*notes, Note.info("votes_gathered", said)], kept)

    def _evident_annotator(self, frame: pd.DataFrame, roles: Roles) -> str | None:
        """The column that is named like annotators, unless the user has another use for it."""
        has_arrays = any(not isinstance(value, str | tuple | None) for value in vars(roles).values())
        if has_arrays or tool_of(frame) not in (None, LABEL_STUDIO):
            return None
        in_use = all_matches([*roles.named.values(), *self.options.trust], frame.columns)
        named = (
            name for name in frame if isinstance(name, str) and _ANNOTATOR.fullmatch(name_in_words(name))
        )
        return next((name for name in named if name not in in_use), None)

    def _ballots(self, votes: pd.DataFrame, examples: int) -> tuple[np.ndarray, pd.Series, list[Note]]:
        """From one row a vote, as in `as_votes` but with gaps: each example's ballot and consensus, and notes."""
        votes = votes.dropna(subset="vote").reset_index(drop=True)
        if _hold_lists(votes["vote"]):
            raise InputError(
                f"A vote is one class or one number, and these are lists. Leave out {option('votes')}."
            )
        labels, notes = self._typed(votes["vote"].astype(object))
        votes = votes.assign(vote=labels).dropna(subset="vote").infer_objects()
        if not votes["example"].duplicated().any():
            raise InputError(
                f"No example in {self.name} has two votes, so nothing shows how well they agree. Have some labelled "
                f"a second time, or leave out {option('votes')}."
            )
        if votes["vote"].dtype.kind == "f" and not (votes["vote"] % 1).any():
            votes["vote"] = votes["vote"].astype(np.int64)
        options = self.options
        task, _ = choose_task(
            plain_target(votes["vote"].to_numpy()), options.task, options.chosen_metric, options.model
        )
        are_numbers = task.label_type == "number" and votes["vote"].dtype.kind in "iuf"

        ballots = np.full(examples, None, object)
        for example, *vote in votes[["example", *Vote._fields]].itertuples(index=False):
            ballots[example] = (*(ballots[example] or ()), Vote(*vote))
        labels = consensus(votes, are_numbers).reindex(range(examples))
        return ballots, labels.rename("mean" if are_numbers else "commonest"), notes

    def _typed(self, votes: pd.Series) -> tuple[pd.Series, list[Note]]:
        """The votes read as one target is: with gaps for the marks of "no label", and one spelling a class."""
        votes = votes.mask(as_strings(votes) == "")
        marks = as_marks(self.no_label, self.exact_labels)
        plain = without_marks([votes], "votes", marks, is_quantity=self.options.task == "regression")
        votes = pd.Series(plain.parts[0], dtype=object)
        numbers = pd.to_numeric(votes.dropna(), errors="coerce")
        if numbers.notna().all():
            return numbers.astype(object).reindex(votes.index), plain.notes
        votes = votes.map(spelled, na_action="ignore").rename("votes")
        _, (votes,), notes = tidy_frames([None], [votes], inputs=False, merge=not self.exact_labels)
        return votes, [*plain.notes, *notes]

    def _without_by_products(self, gathered: Gathered) -> Gathered:
        """A labeller's confidence or reasons give its label away, and new examples will not come with them."""
        roles = gathered.roles
        if not isinstance(roles.cheap, str):
            return gathered
        own = re.compile(rf"({re.escape(name_in_words(roles.cheap))} )?{_BY_PRODUCT.pattern}")
        trusted = all_matches(self.options.trust, gathered.frame.columns)
        found = [
            name
            for name in _unnamed(gathered.frame, roles)
            if own.fullmatch(name_in_words(name)) and name not in trusted
        ]
        if not found:
            return gathered
        said = (
            f"Left out {listing(found)}, which seems to come from the cheap labeller. If it is an input, pass "
            f"{option('trust', found[0])}."
        )
        notes = [*gathered.notes, Note.info("by_products_left_out", said)]
        return replace(gathered, roles=replace(roles, ignore=(*roles.ignore, *found)), notes=notes)


def _names(frame: pd.DataFrame) -> list[str]:
    return list(map(str, frame.columns))


def _unnamed(frame: pd.DataFrame, roles: Roles) -> list[Any]:
    """The columns that have no role, and are not ignored."""
    named = all_matches([*roles.named.values(), *map(str, roles.ignore), *ADDED_COLUMNS], frame.columns)
    return [name for name in frame if str(name) not in named]


def _stacked(columns: pd.DataFrame) -> pd.DataFrame:
    """One row a cell. A column is an annotator, unless the columns are merely numbered, as ``rating_1`` is."""
    people = _names(columns)
    if all(_NUMBERED_VOTE.fullmatch(name_in_words(name)) for name in people):
        people = [""] * len(people)
    return pd.DataFrame(
        {
            "example": np.repeat(np.arange(len(columns)), len(people)),
            "annotator": np.tile(people, len(columns)),
            "vote": pd.Series(columns.astype(object).to_numpy().ravel(), dtype=object),
            "is_column": True,
        }
    )


def _hold_lists(votes: pd.Series) -> bool:
    return any(text.startswith(("[", "{")) for text in as_levels(votes)[1])


def _about_consensus(labels: pd.Series) -> Note:
    rule = "the mean of its votes" if labels.name == "mean" else "its commonest vote, or in a tie the first"
    return Note.info("consensus", f"An example's label is {rule}.")


def _repeats(column: pd.Series, labels: pd.Series) -> bool:
    """Whether a column has the ``labels`` nearly wherever both are filled in."""
    both = pd.DataFrame({"own": column.to_numpy(object), "label": labels.to_numpy(object)}).dropna()
    if len(both) < len(column) / 2:
        return False
    if labels.name == "mean":
        numbers = both.apply(pd.to_numeric, errors="coerce")
        is_same = (numbers["own"] - numbers["label"]).abs() <= numbers["label"].std() / 10
    else:
        is_same = both["own"].map(spelled) == both["label"].map(spelled)
    return bool(is_same.mean() >= _NEARLY_ALL and both["own"].nunique() > 1)


def _examples_of_rows(
    frame: pd.DataFrame, roles: Roles, target: str, annotator: str
) -> tuple[np.ndarray, list[str]]:
    """The number of each row's example, and the columns that are no inputs of an example.

    An ID that repeats tells the examples apart. Without one, the rows of an example are equal in all their inputs.
    """
    if tool_of(frame) is LABEL_STUDIO and LABEL_STUDIO.item in frame:
        return _numbered(frame[[LABEL_STUDIO.item]]), []
    inputs = [name for name in _unnamed(frame, roles) if name not in (target, annotator)]
    left_out = [annotator] if annotator in _unnamed(frame, replace(roles, votes=None)) else []
    for name in frame:
        column = frame[name]
        if _EXAMPLE.fullmatch(name_in_words(name)) and column.duplicated().any() and not column.hasnans:
            example = _numbered(frame[[name]])
            varies = frame[inputs].apply(as_strings).groupby(example).nunique().max() > 1
            if not varies.drop(name, errors="ignore").all() or inputs == [name]:
                return example, left_out + [other for other in inputs if other == name or varies[other]]
    # A column that differs in every row, such as the time of the vote, would leave each vote by itself.
    own = [
        name for name in inputs if len(inputs) > 1 and not pd.Index(as_strings(frame[name])).has_duplicates
    ]
    shared = [name for name in inputs if name not in own]
    if not shared:
        return np.arange(len(frame)), []
    return _numbered(frame[shared]), left_out + own


def _numbered(columns: pd.DataFrame) -> np.ndarray:
    """A number for each distinct row, in the order in which they first appear."""
    return pd.factorize(pd.util.hash_pandas_object(columns.apply(as_strings), index=False))[0]


def _are_evidently_votes(votes: pd.DataFrame, frame: pd.DataFrame) -> bool:
    """Whether rows that share an example do so by design.

    In a table of coarse columns, strangers are equal by chance. No column then tells the examples apart.
    """
    if tool_of(frame) is LABEL_STUDIO:
        return True
    examples = frame[~votes["example"].duplicated().to_numpy()]
    is_told_apart = any(len(as_levels(column)[1]) > len(examples) / 2 for _, column in examples.items())
    return is_told_apart and votes.duplicated(["example", "annotator"]).mean() <= 1 - _NEARLY_ALL
