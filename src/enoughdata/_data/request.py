"""The user's data before it is read: paths from the command line, or Python objects.

Only the door, `_kinds/door.py`, and the kinds' readers see a request. All else works on the `Dataset`.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from enoughdata._arrays import count_rows, is_lazy, on_host
from enoughdata._data.additions import Additions
from enoughdata._data.dataset import Dataset, Reading, Roles, Rows
from enoughdata._data.options import AuditOptions
from enoughdata._data.origin import Origin
from enoughdata._data.votes import CONSENSUS, Gathered, Gatherer, are_names, vote_names
from enoughdata._errors import InputError, listing, option
from enoughdata._io.batches import ADDED_COLUMNS
from enoughdata._io.class_folders import split_column
from enoughdata._io.columns import as_frame, find_column, matches
from enoughdata._io.formats.exports import answer_column, bookkeeping, item_column, tool_of
from enoughdata._io.tables.files import Table, read_together
from enoughdata._io.tables.frames import tidy_frames, with_joint_target
from enoughdata._io.tables.source import ReadOptions
from enoughdata._notes import Note

TARGET_NAMES = ("target", "label", "labels", "class", "y")
_TEST_SPLITS = ("test", "validation")  # The first of these that has labels is tested on.


@dataclass(frozen=True, eq=False)
class FileRequest:
    """The command's arguments that say what the data is. ``roles`` may leave the target unnamed.

    ``flags`` holds the flags for reading a file that were given. ``boxes`` is a path, or False for none. With
    ``mixes_splits``, a column such as ``split`` sets no rows aside for testing. ``additions`` are a campaign's.
    """

    path: Path
    roles: Roles
    options: AuditOptions
    flags: dict[str, Any] = field(default_factory=dict)
    test: Path | None = None
    text: str | None = None
    image_column: str | None = None
    boxes: Any = None
    pool: Path | None = None
    mixes_splits: bool = False
    additions: Additions | None = None

    def __post_init__(self) -> None:
        if self.text is not None and self.image_column is not None:
            raise InputError("An audit is of texts or of images. Give --text or --image-column, not both.")

    @property
    def name(self) -> str:
        """What messages call the data."""
        return self.path.name

    @property
    def read_options(self) -> ReadOptions:
        """The ``flags``, checked."""
        return ReadOptions(**self.flags)

    def reading(self, train: Rows, test: Rows | None, notes: list[Note], origin: Origin) -> Reading:
        """Tables that were read from the files, with the user's choices on their labels."""
        options = self.read_options
        return Reading(train, test, notes, origin, self.options.task, options.exact_labels, options.no_label)

    @cached_property
    def tables(self) -> Reading:
        """The files as tables, read once however many kinds look at them."""
        roles = self.roles
        tables, notes = self.read_beside(self.test)
        if roles.y is None and not self.has_columns_of_votes:
            roles = replace(roles, y=_obvious_target(tables[0].frame, self.path))
            if tool_of(tables[0].frame):  # Which of an export's cells are labels depends on the target.
                tables, notes = replace(self, roles=roles).read_beside(self.test)
            said = f"Column {roles.y!r} was taken for the target. Name another with --target."
            notes.append(Note.info("target_guessed", said))
        gathered = self.gathered(tables[0], roles, self.path)
        notes += gathered.notes
        frame = gathered.frame
        train = Rows(
            frame, _for_export(frame, gathered.roles, self.text, notes), self.name, frame.index.to_numpy()
        )
        test = None
        if self.test:
            tested = self.gathered(tables[1], roles_of_test(tables[1].frame, roles), self.test)
            test = Rows(tested.frame, Roles(tested.roles.y), self.test.name)
        reading = self.reading(train, test, notes, Origin(self.name, self.flags))
        reading = replace(_with_own_split(reading, self.mixes_splits), lines=tables[0].lines)
        return self.additions.joined_to(reading) if self.additions else reading

    @property
    def has_columns_of_votes(self) -> bool:
        """Whether several columns hold votes, so that the target may be their consensus."""
        return len(vote_names(self.roles.votes)) > 1

    def gathered(self, table: Table, roles: Roles, path: Path) -> Gathered:
        """A table that was read from ``path``, with one column for its target and one for any votes."""
        frame = table.frame
        if roles.y is not None:
            frame = with_joint_target(frame, roles.y)
        options = self.read_options
        gatherer = Gatherer(self.options, options.exact_labels, options.no_label, path.name)
        return gatherer.from_table(frame, roles, table.votes)

    def read_beside(self, other: Path | None) -> tuple[list[Table], list[Note]]:
        """The table and perhaps another, typed together, and the notes."""
        unused = (*self.roles.ignore, *ADDED_COLUMNS, self.text, *vote_names(self.roles.votes))
        tables, notes = read_together(
            [path for path in (self.path, other) if path],
            self.read_options,
            labels=TARGET_NAMES if self.roles.y is None else [self.roles.y],
            skip=[name for name in unused if name not in (None, self.roles.y)],
        )
        if self.options.has_own_model:
            tables = [replace(table, frame=_as_pandas_reads(table.frame)) for table in tables]
        return tables, notes


@dataclass(eq=False)
class PythonRequest:
    """The arguments of :func:`enoughdata.audit` that say what the data is.

    Data sets of Hugging Face and PyTorch are unpacked into inputs and roles as the request is made.
    ``mixes_splits`` and ``additions`` are as in `FileRequest`.
    """

    X: Any
    roles: Roles
    options: AuditOptions
    test: Any = None
    text: str | None = None
    boxes: Any = None
    pool: Any = None
    pool_groups: Any = None
    exact_labels: bool = False
    mixes_splits: bool = False
    additions: Additions | None = None
    notes: list[Note] = field(default_factory=list, init=False)  # On how votes were gathered.
    positions: np.ndarray | None = field(default=None, init=False)  # Of the rows left, if each was a vote.

    name = "X"

    def __post_init__(self) -> None:
        for name, data in (("X", self.X), ("pool", self.pool)):
            if isinstance(data, str | PathLike):
                raise InputError(
                    f"{name} is the data itself, not its path. Read {str(data)!r} first, with pandas or "
                    "enoughdata.data, or use the command line."
                )
        target = self.roles.y
        if isinstance(self.X, dict) and self.X and all(map(_is_hugging_face, self.X.values())):
            self._take_splits(self.X)
        roles = Roles(**{role: on_host(values) for role, values in vars(self.roles).items()})
        self.X, self.roles = _unpacked(_array_on_host(self.X), roles)
        self._gather_votes()
        if self.roles.y is None:
            raise InputError(
                "There are no targets. Give y, or a data set whose items are (input, label) pairs."
            )
        self.test = _unpacked_test(self.test, target)
        if self.pool is not None:
            self.pool = _unpacked_pool(self.pool)

    def _gather_votes(self) -> None:
        gatherer = Gatherer(self.options, self.exact_labels, self.options.no_label, "the table")
        if self.roles.votes is not None and not are_names(self.roles.votes):
            self.roles, self.notes = gatherer.from_matrix(self.roles)
        if not hasattr(self.X, "columns"):
            if are_names(self.roles.votes):
                raise InputError(
                    f"X has no named columns. Give {option('votes')} the votes themselves, as a frame."
                )
            return
        frame = as_frame(self.X)
        gathered = gatherer.from_table(frame, self.roles)
        if hasattr(self.test, "columns") and gathered.roles.votes is not self.roles.votes:
            tested = as_frame(self.test)
            self.test = gatherer.from_table(tested, roles_of_test(tested, self.roles)).frame
        if gathered.frame is not frame:
            self.X = gathered.frame
            self.positions = gathered.kept
        self.roles = gathered.roles
        self.notes += gathered.notes

    def _take_splits(self, splits: dict[str, Any]) -> None:
        if "train" not in splits:
            raise InputError(
                f"X has the splits {listing(splits)}, and none called 'train'. Give one of them."
            )
        self.X = splits["train"]
        if self.test is None:
            held_out = (splits[name] for name in _TEST_SPLITS if name in splits)
            self.test = next((split for split in held_out if not _hides_labels(split, self.roles.y)), None)

    def reading(self, train: Rows, test: Rows | None, notes: list[Note]) -> Reading:
        """Tables that were made of the arguments, with the user's choices on their labels."""
        notes = [*self.notes, *notes]
        train = replace(train, positions=self.positions)
        return Reading(train, test, notes, None, self.options.task, self.exact_labels, self.options.no_label)

    def tables(self, tidy_inputs: bool = False) -> Reading:
        """The data as tables. With ``tidy_inputs``, numbers and dates that came as text are read as in a file."""
        given = [Rows(self.X, self.roles, "the table")]
        if self.test is not None:
            given.append(self._test_rows())
        skip = [*self.roles.ignore, *ADDED_COLUMNS]
        skip += [name for role, name in self.roles.named.items() if role in ("groups", "cheap", "votes")]
        frames, targets, notes = tidy_frames(
            [rows.X for rows in given],
            [rows.roles.y for rows in given],
            inputs=tidy_inputs,
            merge=not self.exact_labels,
            skip=skip,
        )
        train, *test = (
            Rows(X, replace(rows.roles, y=y), rows.name)
            for rows, X, y in zip(given, frames, targets, strict=True)
        )
        reading = _with_own_split(self.reading(train, test[0] if test else None, notes), self.mixes_splits)
        return self.additions.joined_to(reading) if self.additions else reading

    def _test_rows(self) -> Rows:
        if isinstance(self.test, tuple) and len(self.test) in (2, 3):
            X, y, weight = (*self.test, None)[:3]
            return Rows(X, Roles(y, sample_weight=weight), "the test set")
        if isinstance(self.test, tuple) or not isinstance(self.roles.y, str):
            raise InputError("test is a pair (X, y) of inputs and their targets.")
        return Rows(self.test, Roles(self.roles.y), "the test set")


Request = FileRequest | PythonRequest


def groups_of_pool(pool: Any, dataset: Dataset, given: Any = None) -> Any:
    """The groups of a pool: those that were ``given``, or else its column of the same name as the data set's."""
    if given is not None:
        if np.shape(given) != (count_rows(pool),):
            raise InputError(f"pool_groups needs one value for each of the pool's {count_rows(pool):,} rows.")
        return given
    if "groups" not in dataset.columns:
        return None
    keys = {str(key): key for key in getattr(pool, "columns", ())}
    fits = matches(dataset.columns["groups"], keys)
    return pool[keys[fits[0]]] if fits else None


def roles_of_test(frame: pd.DataFrame, roles: Roles) -> Roles:
    """A test set may have the training data's votes, or just a target."""
    columns = list(map(str, frame.columns))
    names = vote_names(roles.votes, columns)
    if names and all(matches(name, columns) for name in names):
        return Roles(roles.y, ignore=roles.ignore, votes=names)
    if roles.y is not None:
        return Roles(roles.y, ignore=roles.ignore)
    usual = [name for name in columns if name.casefold() in (*TARGET_NAMES, CONSENSUS)]
    if len(usual) != 1:
        raise InputError(
            f"Give the test set the same columns of votes, or its labels in a column {CONSENSUS!r}."
        )
    return Roles(usual[0])


def _as_pandas_reads(frame: pd.DataFrame) -> pd.DataFrame:
    """Strings in place of categories, since the user's model was most likely written for ``read_csv``."""
    return frame.astype({name: frame[name].cat.categories.dtype for name in frame.select_dtypes("category")})


def _obvious_target(frame: pd.DataFrame, path: Path) -> str:
    if answers := answer_column(frame):
        return answers
    added = bookkeeping(frame)
    named = [name for name in frame if name.casefold() in TARGET_NAMES and name not in added]
    if len(named) > 1:
        named = [name for name in named if name.casefold() != "labels"]
    if len(named) == 1:
        return named[0]
    if added:
        distinct_values = frame.drop(columns=[*added, *ADDED_COLUMNS], errors="ignore").nunique()
        if len(distinct_values) == 2:  # An export of items and their answers.
            return distinct_values.idxmin()
    raise InputError(
        f"Say which column of {path.name} to predict, as in --target {frame.columns[-1]!r}. "
        f"Its columns are {listing(frame.columns, most=20)}."
    )


def _for_export(frame: pd.DataFrame, roles: Roles, text: str | None, notes: list[Note]) -> Roles:
    """Leave out the columns that a labelling tool added, and keep the annotations of one item together."""
    if roles.groups is None and (item := item_column(frame)):
        roles = replace(roles, groups=item)
        said = "Some items have several annotations, which stay on one side of every split."
        notes.append(Note.info("annotations_grouped", said))
    added = bookkeeping(frame, roles.y)
    named = [name for name in (*roles.named.values(), *roles.ignore, text) if name is not None]
    used = {fit for name in named for fit in matches(str(name), added)}
    unused = [name for name in added if name not in used]
    if unused:
        said = f"Left out the labelling tool's own columns, other answers and guesses: {listing(unused, most=20)}."
        notes.append(Note.info("tool_columns_left_out", said))
    return replace(roles, ignore=(*roles.ignore, *unused))


def _with_own_split(reading: Reading, mixes: bool) -> Reading:
    """Take a column of ``train``, ``test`` and the like for the data's own split, unless the user has named it."""
    train = reading.train
    if not hasattr(train.X, "columns"):
        return reading
    roles = train.roles
    split = split_column(as_frame(train.X))
    if split is None or any(matches(str(name), [split]) for name in (*roles.named.values(), *roles.ignore)):
        return reading
    train = replace(train, roles=replace(roles, ignore=(*roles.ignore, split)))
    if mixes:
        note = Note.info(
            "split_column_left_out", f"Left out column {split!r}, and used the rows of all splits."
        )
        return replace(reading, train=train, notes=[*reading.notes, note])
    return replace(reading, train=train, split=split)


def _array_on_host(X: Any) -> Any:
    return on_host(X) if hasattr(X, "shape") else X


def _is_hugging_face(X: Any) -> bool:
    return hasattr(X, "features") and hasattr(X, "column_names") and hasattr(X, "__len__")


def _has_pairs(X: Any) -> bool:
    """Whether it is a data set of PyTorch with (input, label) pairs."""
    if not (is_lazy(X) and hasattr(X, "__len__")) or isinstance(X, dict | str):
        return False
    return len(X) > 0 and isinstance(X[0], tuple)


def _hides_labels(split: Any, target: Any) -> bool:
    """Whether every label is -1, as in the test split of a public benchmark."""
    names = [target] if isinstance(target, str) else TARGET_NAMES
    columns = [fit for name in names for fit in matches(name, split.column_names)]
    return len(columns) == 1 and all(label in (-1, None) for label in split.with_format(None)[columns[0]])


def _unpacked_test(test: Any, target: Any) -> Any:
    if isinstance(test, tuple):
        return tuple(map(_array_on_host, test))
    if not (_is_hugging_face(test) or _has_pairs(test)):
        return test
    inputs, roles = _unpacked(test, Roles(target if isinstance(target, str) else None))
    if isinstance(roles.y, str):
        return inputs
    return inputs, roles.y


def _unpacked_pool(pool: Any) -> Any:
    if _is_hugging_face(pool):
        pool, _ = _unpacked(pool, Roles(y=()))
    if not (hasattr(pool, "__len__") and getattr(pool, "shape", True)):
        raise InputError(f"pool needs examples in the form of X, but is {pool!r:.60}.")
    if not count_rows(pool):
        raise InputError("The pool is empty. Give it unlabelled examples, in the form of X.")
    return pool


def _unpacked(X: Any, roles: Roles) -> tuple[Any, Roles]:
    """The inputs and the roles of a data set of Hugging Face or PyTorch. Anything else stays as it is."""
    if _is_hugging_face(X):
        return _from_hugging_face(X.with_format(None), roles)
    if not _has_pairs(X):
        return X, roles
    if np.ndim(on_host(X[0][0])) > 1:  # Images, which stay unread until they are needed.
        if roles.y is None:
            roles = replace(roles, y=np.asarray([on_host(X[row][1]) for row in range(len(X))]))
        return X, roles
    inputs, labels = zip(*(map(on_host, X[row][:2]) for row in range(len(X))), strict=True)
    if roles.y is None:
        roles = replace(roles, y=np.asarray(labels))
    if isinstance(inputs[0], str):
        return list(inputs), roles
    return np.stack(inputs), roles


def _from_hugging_face(data: Any, roles: Roles) -> tuple[Any, Roles]:
    images = [name for name, feature in data.features.items() if type(feature).__name__ == "Image"]
    if images == data.column_names:
        frame = pd.DataFrame(index=range(len(data)))
    else:
        frame = data.remove_columns(images).to_pandas()
    for name in frame:
        if classes := getattr(data.features[name], "names", None):
            frame[name] = frame[name].map(dict(enumerate(classes)))  # -1 stands for no label.
    if roles.y is None and roles.votes is None:
        usual = [name for name in frame if name.casefold() in TARGET_NAMES]
        if len(usual) != 1:
            raise InputError(
                f"Say which column to predict, with y=. The data set has {listing(data.column_names)}."
            )
        roles = replace(roles, y=usual[0])

    used = [name for name in images if name not in map(str, roles.ignore)]
    if not used:
        return frame, replace(roles, ignore=tuple(name for name in roles.ignore if name not in images))
    if len(used) > 1:
        raise InputError(f"The columns {listing(used)} all hold images. Leave all but one out, with ignore=.")
    if names := vote_names(roles.votes, list(frame)):
        roles = replace(roles, votes=frame[[find_column(name, frame, "the data set") for name in names]])
    values = {role: frame[find_column(name, frame, "the data set")] for role, name in roles.named.items()}
    return data[used[0]], replace(roles, ignore=(), **values)
