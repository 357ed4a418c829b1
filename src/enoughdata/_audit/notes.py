"""The notes that an audit adds about its data and its score, and what must stay out of every note."""

import os
import re
from collections.abc import Set

from enoughdata._data.dataset import Dataset
from enoughdata._data.votes import as_votes
from enoughdata._errors import count, option
from enoughdata._io.columns import as_levels, column_type
from enoughdata._io.identifiers import may_identify
from enoughdata._kinds.experiment import Experiment, can_spare_picked
from enoughdata._notes import Level, Note
from enoughdata._printable import without_contact_details
from enoughdata._results.results import NO_SKILL, AnyResults

_FEW_ROWS = 200
_FEW_GROUPS = 20

_SECRET_NAME = re.compile(r"KEY|TOKEN|SECRET|PASS|CREDENTIAL|AUTH|URL|URI|DSN", re.IGNORECASE)
_SHORTEST_SECRET = 6
# The codes of the readers' notes that quote what never became a value of the data set.
_ODD_CELLS = ("stray_values", "read_as_text")
_LINES_AROUND = ("skipped_title", "skipped_footer")
_QUOTED = re.compile(r"""(?<!\w)(['"])(.+?)\1(?!\w)""")


def data_notes(experiment: Experiment, tested: int) -> list[Note]:
    """What a reader should know about the data before believing its curve. ``tested`` counts its distinct test rows."""
    noun = experiment.kind.noun
    train = experiment.dataset.train
    groups = experiment.design.draws[0].structure.groups
    notes = []
    if tested < _FEW_ROWS:
        said = f"With only {count(tested, noun)} to test on, every figure here is rough."
        notes.append(Note.warning("few_rows", said))
    if groups is not None and groups.max() < _FEW_GROUPS:
        said = f"With only {groups.max() + 1} groups, the scores depend on which few are held out."
        notes.append(Note.warning("few_groups", said))
    if train.picked is not None and experiment.dataset.test is None:
        notes.append(_about_picked(experiment.dataset, count(train.picked.sum(), f"picked {noun}"), noun))
    return [*notes, *experiment.task.cautions(train.y, experiment.design.metric, noun)]


def _about_picked(dataset: Dataset, picked: str, noun: str) -> Note:
    if can_spare_picked(dataset):
        return Note.info(
            "picked_not_tested",
            f"The {picked} served for training only, since picked {noun}s are harder than most and would bias the "
            f"score. The forecast is for more {noun}s that are drawn at random.",
        )
    return Note.warning(
        "picked_tested",
        f"Too few {noun}s were labelled at random to test on those alone. So the {picked} were tested "
        f"too, and the scores may be far too low. Label some random {noun}s, or give {option('test')}.",
    )


def skill_notes(results: AnyResults) -> list[Note]:
    """A warning if the model is not clearly better than ignoring the inputs."""
    trivial = results.curve.trivial
    if trivial is None or results.beats_guessing:
        return []
    return [
        Note.warning(NO_SKILL, f"The model is not clearly better than always guessing the {trivial.name}.")
    ]


def for_sharing(notes: list[Note], dataset: Dataset) -> list[Note]:
    """The notes as a report holds them: each once, the alarms first, and without identifiers or secrets."""
    private = _private_values(dataset)
    for note in notes:
        private |= _unread_cells(note, dataset)
    shareable = dict.fromkeys(note.reworded(_redacted(note, private)) for note in notes)
    return sorted(shareable, key=lambda note: note.level is not Level.ALARM)


def _private_values(dataset: Dataset) -> set[str]:
    """The texts in the columns that could tell who a row is about. Names of columns and classes are none."""
    values: set[str] = set()
    public: set[str] = set()
    for part in dataset.parts:
        for table in (part.frame, part.others):
            public.update(map(str, table.columns))
            for _, column in table.select_dtypes(exclude=["number", "bool"]).items():
                if column_type(column) != "date" and may_identify(column):
                    values.update(as_levels(column)[1])
        if part.y.dtype.kind in "OU":
            public.update(map(str, part.y.ravel()))
        if part.votes is not None:
            votes = as_votes(part.votes)
            values.update(votes["annotator"][~votes["is_column"].astype(bool)].unique())
        if part.groups is not None:
            values.update(name for name in part.groups if isinstance(name, str))
    return {value.strip().casefold() for value in values} - {value.casefold() for value in public}


def _unread_cells(note: Note, dataset: Dataset) -> set[str]:
    """What a reader's note quotes of the lines around the table, or of odd cells in a column that may identify."""
    quoted = {quote[2] for quote in _QUOTED.finditer(note)}
    if note.code in _ODD_CELLS:
        table = dataset.train.all_columns()
        columns = [name for name in table if str(name) in quoted]
        if not any(may_identify(table[name]) for name in columns):
            return set()
        quoted -= set(map(str, columns))
    elif note.code not in _LINES_AROUND:
        return set()
    return {text.strip().casefold() for text in quoted}


def _redacted(sentence: str, private: Set[str]) -> str:
    """A sentence without the ``private`` values that it quotes, contact details, or the values of secret variables.

    They come in through notes on odd cells, and through the error messages of a model.
    """
    for name, value in os.environ.items():
        if _SECRET_NAME.search(name) and len(value) >= _SHORTEST_SECRET:
            sentence = sentence.replace(value, "…")

    def hidden(quote: re.Match[str]) -> str:
        return "'…'" if quote[2].strip().casefold() in private else quote[0]

    return without_contact_details(_QUOTED.sub(hidden, sentence))
