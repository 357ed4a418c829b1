"""Taking in a file that comes back from people: a labelled batch, or reviewed suspects."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from posixpath import basename, dirname

import numpy as np
import pandas as pd
import pyarrow as pa

from enoughdata._campaign.memory import Handout, Memory
from enoughdata._data.fingerprints import RowFinder
from enoughdata._data.request import TARGET_NAMES
from enoughdata._data.votes import consensus, vote_names
from enoughdata._errors import InputError, count, listing, option
from enoughdata._io.batches import ADDED_COLUMNS, LISTING, REASON, as_key
from enoughdata._io.bytes import reading
from enoughdata._io.columns import as_numbers, case_matters, fold, matches, tidy
from enoughdata._io.folders import is_collection, list_files
from enoughdata._io.formats.exports import answer_column, as_texts, tool_of, with_answers
from enoughdata._io.formats.label_studio import DATA_PREFIX, parsed
from enoughdata._io.marks import NO_LABEL_WORDS
from enoughdata._io.tables.files import open_table, read_table
from enoughdata._io.tables.frames import with_joint_target
from enoughdata._io.tables.grid import as_text, spelled
from enoughdata._io.tables.source import ReadOptions, Source
from enoughdata._io.tables.types import Conventions, convert
from enoughdata._report.sentences import SUSPECT, VERDICT

_NO_LABEL = re.compile(rf"(?i){NO_LABEL_WORDS}|na|-+|\[\]|skip(ped)?")
_KEEP = ("keep", "ok")
_DROP = ("drop", "delete", "remove")
_CORRECT_TO = re.compile(r"(?i)^correct(ed)? to\b:?\s*")
_CORRECTION = re.compile(r"(?i)correct(ed|ion)|(new|true|right|correct)[ _]?label")  # A column's name.
_FEW_CLASSES = 10  # Beside more, a batch may well hold one that has not been seen yet.
_FILES = ("file", "from")  # The keys that name files, which a labelling tool may call anything.


class NothingReturnedError(InputError):
    """The file cannot be read, holds no answer yet, or is none that we handed out."""


def take_in(memory: Memory, path: Path, options: ReadOptions, trusted: Collection[str]) -> tuple[Memory, str]:
    """The memory with the answers in a file, and a sentence on them. ``trusted`` labels may be new classes."""
    try:
        file = _ReturnedFile(path.expanduser(), memory.report["data"]["target"] or "label", options)
    except InputError as error:
        raise NothingReturnedError(error) from error
    places = _match(file, memory)
    file.sum_up(vote_names(memory.settings.get("votes")), are_numbers=memory.classes == [])
    handouts = list(dict.fromkeys(handout for handout, _ in places.values()))
    is_review = bool(handouts[0].given)
    labels = _Labels(memory.classes, trusted, file)
    cells = _answer_cells(file, handouts, labels)
    _refuse_strangers(file, cells, places, "suspect" if is_review else "batch")

    votes: dict[tuple[Handout, int], Counter[str | None]] = {}
    given = {row: handout.given[place] for row, (handout, place) in places.items() if is_review}
    answers = labels.read(cells[cells.index.isin(list(places))], given)
    for row, answer in reversed(answers.items()):  # Of equally common answers, the last counts.
        is_unedited = is_review and cells.name == "given" and labels.are_equal(answer, given[row])
        if not is_unedited:
            votes.setdefault(places[row], Counter())[answer] += 1
    if not votes:
        raise _unanswered(file, is_review)

    latest = {of.example(place): own.most_common(1)[0][0] for (of, place), own in votes.items()}

    def answered(handout: Handout) -> Handout:
        """Another batch may have had an answer for the same example, which this one replaces."""
        places = [*handout.answers, *(place for of, place in votes if of is handout)]
        new = {place: latest[handout.example(place)] for place in places if handout.example(place) in latest}
        return replace(handout, answers=handout.answers | new)

    memory = replace(
        memory, batches=[*map(answered, memory.batches)], reviews=[*map(answered, memory.reviews)]
    )
    said = f"Took {count(len(votes), 'verdict' if is_review else 'label')} from {path}."
    handed_out = {handout.example(place) for handout in handouts for place in range(len(handout))}
    if waiting := len(handed_out - memory.answered):
        said += f" Another {waiting:,} {'has' if waiting == 1 else 'have'} none yet."
    if disputed := sum(len(own) > 1 for own in votes.values()):
        said += f" For {disputed:,} it has several that differ, and the commonest or else the last counts."
    return memory, said


@dataclass
class _ReturnedFile:
    """A table in any format, or a folder or archive whose files were moved into their classes' folders."""

    path: Path
    target: str
    options: ReadOptions

    def __post_init__(self) -> None:
        self.answers: str | None = None  # The column that a labelling tool's annotators filled in.
        self.is_table = not is_collection(self.path)
        self.source = Source(self.path, self.options)
        self.texts = self._cells() if self.is_table else self._sorted_files()

    def sum_up(self, columns: list[str], are_numbers: bool) -> None:
        """Put the consensus of these columns of votes in their place, where the target is blank."""
        names = [fit for name in columns for fit in matches(name, self.texts.columns) if fit != self.target]
        if len(columns) < 2 or not names:
            return
        votes = self.typed[names].astype(object).set_axis(self.texts.index).stack().dropna()
        if are_numbers:
            votes = pd.to_numeric(votes, errors="coerce").dropna()
        table = pd.DataFrame({"example": votes.index.get_level_values(0), "vote": votes.to_numpy()})
        labels = consensus(table, are_numbers).map(spelled).reindex(self.texts.index).astype("string")
        if self.target in self.texts:
            labels = self.texts[self.target].fillna(labels)
        self.texts = self.texts.drop(columns=names).assign(**{self.target: labels})

    def _cells(self) -> pd.DataFrame:
        """The cells as text, without a labelling tool's own columns."""
        with reading(self.path):
            cells = with_answers(open_table(self.source).cells(), self.source, [self.target])
            texts = as_texts(cells)
        if tool := tool_of(texts):
            self.answers = answer_column(texts)
            own = [name for name in tool.own(texts) if not name.startswith(DATA_PREFIX)]
            texts = texts.drop(columns=own)
        return texts.rename(columns=lambda name: _as_imported(name, texts.columns))

    def _sorted_files(self) -> pd.DataFrame:
        files = list_files(self.path, self.options)
        listings = [name for name in files if basename(name) == LISTING]
        unsorted = {"", *map(dirname, listings)}
        names = [name for name in files if dirname(name) not in unsorted]
        if listings and not names:
            self.source = Source(Path(listings[0]), self.options, content=files[listings[0]].read_bytes())
            return self._cells()
        classes = [basename(dirname(name)) for name in names]
        return pd.DataFrame({"file": names, self.target: classes}, dtype="string")

    @cached_property
    def typed(self) -> pd.DataFrame:
        """The columns as an audit would read them."""
        if not self.is_table:
            return self.texts
        frame = read_table(self.path, self.options, skip=list(self.texts.columns)).frame
        frame = frame.drop(columns=tool.own(frame) if (tool := tool_of(frame)) else [])
        return frame.rename(columns=lambda name: _as_imported(name, frame.columns))


def _as_imported(name: str, names: Collection[str]) -> str:
    """A column's name before a labelling tool's own column took it."""
    imported = name.removeprefix(DATA_PREFIX)
    return name if imported in names else imported


# Which example each row is about


def _match(file: _ReturnedFile, memory: Memory) -> dict[int, tuple[Handout, int]]:
    """For each row that is known, the handout that holds it and its place there. The best match is taken first."""
    handouts = [batch for batch in reversed(memory.batches) if batch.place]
    handouts += reversed(memory.reviews)
    if matches(SUSPECT, file.texts.columns) and memory.reviews:
        ways = [(review, _by_key(file.texts, SUSPECT, review.keys[SUSPECT])) for review in memory.reviews]
    else:
        ways = [(handout, found) for handout in handouts for found in _ways_to_match(file, handout)]
    ways.sort(key=lambda way: -len(set(way[1].tolist()) - {-1}))
    places: dict[int, tuple[Handout, int]] = {}
    used = []
    for handout, found in ways:
        if handout not in used and bool(handout.given) == bool(ways[0][0].given):
            used.append(handout)
            for row in np.flatnonzero(found >= 0).tolist():
                places.setdefault(row, (handout, int(found[row])))
    if places:
        return places

    if not handouts:
        raise NothingReturnedError(
            f"No batch or suspects have been handed out in this campaign, so {file.path.name} cannot be one. Get a "
            f"batch with enoughdata pick, or add the file's rows to your data and leave out {option('add')}."
        )
    needed = [f"the column {name!r}" for name in list(handouts[0].keys)[:1]]
    if not handouts[0].given:
        needed.append("all the inputs")
    raise NothingReturnedError(
        f"No row of {file.path.name} is in a batch or among the suspects of this campaign. To be recognised it needs "
        f"{' or '.join(needed)}, as handed out. Its columns are {listing(file.texts.columns, most=12)}."
    )


def _ways_to_match(file: _ReturnedFile, handout: Handout) -> Iterator[np.ndarray]:
    """Each gives every row's place in the handout, or -1: by the inputs, or by one column that identifies."""
    texts = file.texts
    keys = {name: values for name, values in handout.keys.items() if name != "line"}
    named = [name for name in keys if matches(name, texts.columns)]
    shared = [name for name in handout.prints if matches(name, texts.columns)]
    has_inputs = 2 * len(shared) > handout.prints.shape[1]
    if has_inputs:
        rows = RowFinder(file.typed, handout.prints, is_part=True).find(handout.prints)
        found = np.full(len(texts), -1)
        found[rows[rows >= 0]] = np.flatnonzero(rows >= 0)
        # An example has a row for each of its annotators.
        same = texts.fillna("").groupby([matches(name, texts.columns)[0] for name in shared]).ngroup()
        yield np.where(found < 0, pd.Series(found).groupby(same.to_numpy()).transform("max"), found)
    for name in named:
        yield _by_key(texts, name, keys[name])
    if named or has_inputs:
        keys = {name: keys[name] for name in _FILES if name in keys}
    for name in texts.columns.difference(named, sort=False):
        if texts[name].nunique() > len(texts) / 2:
            yield from (_by_key(texts, name, values) for values in keys.values())


def _by_key(texts: pd.DataFrame, column: str, values: list[str]) -> np.ndarray:
    keys = pd.Series(list(map(as_key, values)))
    places = {key: place for place, key in keys.drop_duplicates(keep=False).items() if key}
    cells = texts[matches(column, texts.columns)[0]].fillna("")
    return np.array([places.get(as_key(cell), -1) for cell in cells], int)


def _refuse_strangers(file: _ReturnedFile, cells: pd.Series, places: Collection[int], noun: str) -> None:
    """A labelling tool exports its whole project, whose older rows have no reason. Any other row must be known."""
    strangers = cells.index.difference(list(places))
    if REASON in file.texts:
        strangers = strangers[file.texts.loc[strangers, REASON].notna()]
    if len(strangers):
        first = file.texts.drop(columns=cells.name, errors="ignore").loc[strangers[0]].dropna()
        shown = ", ".join(f"{name} {value!r:.40}" for name, value in first.iloc[:2].items())
        raise InputError(
            f"In {file.path.name}, {count(len(strangers), 'answered row matches', 'answered rows match')} no {noun} "
            f"of this campaign, such as data row {strangers[0] + 1:,} ({shown}). Restore what identifies them, or "
            "move them into your own data."
        )


# The answers


class _Labels:
    """Reads the cells of a file as labels like the campaign's. ``classes`` is as in `Memory`."""

    def __init__(self, classes: list[str] | None, trusted: Collection[str], file: _ReturnedFile) -> None:
        self._classes = classes
        self._file = file
        names = [*(classes or ()), *trusted] if classes else []
        self._spellings = {name: name for name in names}
        if not (file.options.exact_labels or case_matters(names)):
            self._spellings = {as_key(name): name for name in reversed(names)} | self._spellings

    def _class_of(self, cell: str) -> str | None:
        if isinstance(listed := parsed(cell), list) and len(listed) == 1:
            cell = str(listed[0])
        return self._spellings.get(cell) or self._spellings.get(as_key(cell))

    def filled(self, column: pd.Series) -> pd.Series:
        """The cells that are neither blank nor a mark for no label."""
        cells = column.dropna().astype(object).map(tidy)
        marks = self._file.options.marks or ()

        def is_mark(cell: str) -> bool:
            is_usual = bool(_NO_LABEL.fullmatch(cell)) or (cell == "-1" and bool(self._classes))
            if cell == "[]" and self._classes is None:  # Of several labels, none applies.
                is_usual = False
            return cell in marks or (is_usual and self._class_of(cell) is None)

        return cells[~cells.map(is_mark).astype(bool)]

    def look_like(self, cells: pd.Series) -> bool:
        """Whether most cells are known classes."""
        return bool(cells.map(self._class_of).notna().mean() > 0.5)

    def are_equal(self, answer: str | None, given: str) -> bool:
        """Whether an answer repeats a label, to the digits that a spreadsheet keeps."""
        if answer is None or self._classes != []:
            return answer == given
        return bool(np.isclose(float(answer), float(given), rtol=1e-6))

    def read(self, cells: pd.Series, given: dict[int, str]) -> dict[int, str | None]:
        """By row, a label. A review may also keep the ``given`` one, or drop the example, which gives None."""
        verdicts: dict[int, str | None] = {}
        if given:
            for row, cell in cells.items():
                is_word = cells.name == VERDICT or self._class_of(cell) is None
                if is_word and fold(cell) in (*_KEEP, *_DROP):
                    verdicts[row] = given[row] if fold(cell) in _KEEP else None
            cells = cells.drop(list(verdicts)).map(lambda cell: _CORRECT_TO.sub("", cell))
        if self._classes is None or cells.empty:
            labels = cells.to_dict()
        elif self._classes:
            labels = self._as_classes(cells)
        else:
            labels = self._as_numbers(cells)
        return dict(sorted({**labels, **verdicts}.items()))

    def _as_classes(self, cells: pd.Series) -> dict[int, str]:
        assert self._classes is not None
        labels = cells.map(self._class_of)
        new = cells[labels.isna()]
        if len(new) and (len(self._classes) <= _FEW_CLASSES or not self.look_like(cells)):
            raise InputError(
                f"{self._file.path.name} has {listing(new.unique())} in {cells.name!r}, first in data row "
                f"{new.index[0] + 1:,}, and the classes are {listing(self._classes, most=_FEW_CLASSES)}. Correct or "
                f"clear those cells. For a new class, give {option('trust', new.iloc[0])}."
            )
        return labels.where(labels.notna(), cells).to_dict()

    def _as_numbers(self, cells: pd.Series) -> dict[int, str]:
        texts = pa.array(cells.tolist(), pa.large_string())
        rows = cells.index.to_numpy() + 1
        values = convert(str(cells.name), texts, rows, self._file.source, Conventions(), is_label=True)
        numbers = as_numbers(pd.Series(values))
        if np.isnan(numbers).any():
            first = np.isnan(numbers).argmax()
            raise InputError(
                f"{self._file.path.name} has {cells.iloc[first]!r} in {cells.name!r}, in data row {rows[first]:,}, "
                "where a number belongs. Correct or clear that cell."
            )
        return dict(zip(cells.index, map(str, numbers.tolist()), strict=True))


def _answer_cells(file: _ReturnedFile, handouts: list[Handout], labels: _Labels) -> pd.Series:
    """The filled cells of the column that holds the answers: one that people added, or else one that they edited."""
    texts = file.texts
    is_review = bool(handouts[0].given)
    if "," in file.target and not matches(file.target, texts.columns):
        joint = with_joint_target(file.typed, file.target)[file.target]
        return joint.dropna().map(as_text)
    filled = {name: labels.filled(texts[name]) for name in texts if name not in ADDED_COLUMNS}
    filled = {name: cells for name, cells in filled.items() if len(cells)}
    sent = [name for handout in handouts for name in handout.columns]
    added = [name for name in filled if not matches(name, sent)]

    for usual in (VERDICT, file.answers, file.target, *TARGET_NAMES, *filter(_CORRECTION.match, added)):
        if usual and (fits := matches(usual, added)):
            return filled[fits[0]].rename(VERDICT if usual == VERDICT else fits[0])
    fits = [name for name in added if labels.look_like(filled[name])]
    fits = fits or matches("given" if is_review else file.target, filled)
    if not (fits or is_review) and not matches(file.target, texts.columns):
        keys = {as_key(value) for handout in handouts for values in handout.keys.values() for value in values}
        fits = [name for name in added if not filled[name].map(as_key).isin(keys).all()]
    if len(fits) > 1:
        raise InputError(
            f"In {file.path.name}, the answers could be in any of {listing(fits)}. Call their column "
            f"{VERDICT if is_review else file.target!r}."
        )
    if not fits:
        raise _unanswered(file, is_review)
    return filled[fits[0]]


def _unanswered(file: _ReturnedFile, is_review: bool) -> InputError:
    if is_review:
        return NothingReturnedError(
            f"{file.path.name} has no verdict yet. In its column {VERDICT!r}, write keep, drop or the right label."
        )
    how = (
        f"Write them in a column {file.target!r}"
        if file.is_table
        else "Move each file into its class's folder"
    )
    return NothingReturnedError(f"{file.path.name} has no labels yet. {how}.")
