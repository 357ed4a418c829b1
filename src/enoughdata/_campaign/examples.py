"""A campaign's examples: recognising them in a data set, marking and correcting them, and handing them out."""

import secrets
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from enoughdata._arrays import take
from enoughdata._campaign.memory import Handout, Memory
from enoughdata._curves.targets import is_indicator, plain_target
from enoughdata._data.additions import FILE, IMAGE
from enoughdata._data.dataset import Dataset, Items
from enoughdata._data.fingerprints import RowFinder, fingerprints, hashed
from enoughdata._data.votes import count_votes
from enoughdata._errors import InputError, count
from enoughdata._io.batches import ADDED_COLUMNS, as_key
from enoughdata._io.columns import all_matches, as_numbers, is_numeric, matches
from enoughdata._io.identifiers import names_units
from enoughdata._io.tables.grid import spelled
from enoughdata._kinds.experiment import Experiment
from enoughdata._kinds.kind import kind_named
from enoughdata._labels.check import Identifiers
from enoughdata._labels.pick import Picks
from enoughdata._notes import Note
from enoughdata._report.sentences import SUSPECT
from enoughdata._results.findings import LabelFindings
from enoughdata._tables.read import typed_like

_LABEL = "enoughdata_label"
_KNOWN_CELLS = 100_000  # In the sample by which data is recognised.
_KNOWN_ROWS = (300, 2000)
_LEAST_AGREEMENT = 0.4  # Cohen's kappa, from which labels without a name are those of the same target.
_MOST_KEYS = 10
_OPEN_REVIEWS = 5  # The lists of suspects that may still come back.


def labelled_table(dataset: Dataset) -> pd.DataFrame:
    """What tells the labelled examples apart: a table's columns, a text, or the digest of an image."""
    if _holds_images(dataset):
        return pd.DataFrame({IMAGE: dataset.media.identities[dataset.train.X].astype(str)})
    return dataset.train.all_columns().drop(columns=list(ADDED_COLUMNS), errors="ignore")


def pool_table(dataset: Dataset, pool: Items, places: np.ndarray) -> pd.DataFrame:
    """The same of some examples in a pool, with any other columns that its file has."""
    if pool.table is not None:
        table = pool.table.loc[pool.rows[places]].reset_index(drop=True)
        no_inputs = all_matches([dataset.columns.get("y", ""), *ADDED_COLUMNS], table.columns)
        table = table.drop(columns=list(no_inputs))
    else:
        table = pd.DataFrame(index=range(len(places)))
    inputs = dataset.train.frame
    if _holds_images(dataset):
        table[IMAGE] = pool.media.identities[pool.X[places]].astype(str)
    elif kind_named(dataset.kind).field_name == "text":
        table[inputs.columns[0]] = take(pool.X, places)
    elif pool.table is None:
        table = typed_like(take(pool.X, places), inputs).reset_index(drop=True)
    return table


def _holds_images(dataset: Dataset) -> bool:
    return kind_named(dataset.kind).field_name == "image"


def _is_own(dataset: Dataset) -> np.ndarray:
    """For each labelled example, whether the user's data has it so, and no returned batch."""
    return ~np.isin(dataset.train.rows, list(dataset.added))


def _label_hashes(dataset: Dataset) -> np.ndarray:
    """Where an example has several labels, its hash is the same however many others there are."""
    y = dataset.train.y
    if dataset.label_names and is_indicator(y):
        names = _hashed(list(dataset.label_names))
        return np.where(y != 0, names, 0).sum(axis=1)
    columns = pd.DataFrame(y if y.dtype.names else y.reshape(len(y), -1))
    return pd.util.hash_pandas_object(fingerprints(columns), index=False).to_numpy()


def share_kept(memory: Memory, dataset: Dataset) -> float | None:
    """The share of the last round's own examples that the data set still has. None if it is other data.

    The same examples with another target are other data too.
    """
    is_own = _is_own(dataset)
    if not is_own.any():
        return None
    found = RowFinder(labelled_table(dataset)[is_own], memory.known).find_known()
    if found is None:
        return None
    is_found = found >= 0
    target = memory.report["data"]["target"]
    if not (target and matches(target, [dataset.columns.get("y", "")])):
        before = pd.Series(np.array(memory.known_labels, np.uint64)[is_found])
        now = pd.Series(_label_hashes(dataset)[is_own][found[is_found]])
        by_chance = (before.value_counts(normalize=True) * now.value_counts(normalize=True)).sum()
        if (before == now).mean() - by_chance < _LEAST_AGREEMENT * (1 - by_chance):
            return None
    return float(is_found.mean())


def with_picks_marked(memory: Memory, dataset: Dataset) -> Dataset:
    """The data set with a mark on each example that a model chose. Of batches that share one, the last counts."""
    train = dataset.train
    picked = np.zeros(len(train), bool)
    if len(memory.picked) or memory.batches:
        finder = RowFinder(labelled_table(dataset), memory.known)
        for batch in memory.batches:
            found = finder.find(batch.prints)
            picked[found[found >= 0]] = np.array(batch.picked)[found >= 0]
        found = finder.find(memory.picked)
        picked[found[found >= 0]] = True
    picked |= np.isin(train.rows, [row for row, is_picked in dataset.added.items() if is_picked])
    if train.picked is not None:
        picked |= train.picked
    return replace(dataset, train=replace(train, picked=picked if picked.any() else None))


def with_verdicts(memory: Memory, dataset: Dataset) -> Dataset:
    """The data set as its reviews have left it. A label that the user has since changed in their own data stays."""
    train = dataset.train
    if not memory.verdicts or train.y.ndim > 1:
        return dataset
    finder = RowFinder(labelled_table(dataset).assign(**{_LABEL: train.y}), memory.known)
    y = train.y.astype(object)
    is_reviewed = np.zeros(len(train), bool)
    is_dropped = np.zeros(len(train), bool)
    corrected = 0
    for review in (review for review in memory.reviews if review.answers):
        prints = review.prints.iloc[list(review.answers)]
        answers = list(review.answers.values())
        given = [review.given[row] for row in review.answers]
        as_given = finder.find(prints.assign(**{_LABEL: _hashed(given)}), exact=_LABEL)
        as_answered = finder.find(prints.assign(**{_LABEL: _hashed(answers)}), exact=_LABEL)
        is_reviewed[as_answered[as_answered >= 0]] = True
        for place, answered_at, answer in zip(as_given, as_answered, answers, strict=True):
            if place < 0 or place == answered_at:
                continue
            is_reviewed[place] = True
            if answer is None:
                is_dropped[place] = True
            else:
                y[place] = _as_label(answer, train.y)
                corrected += 1

    said = (
        f"Of {count(memory.verdicts, 'reviewed label')}, {corrected:,} were corrected and {is_dropped.sum():,} dropped "
        "here, while your own files stay as they are. None is put forward again."
    )
    reviewed = replace(train, y=plain_target(y)).where(~is_dropped)
    return replace(dataset, train=reviewed, reviewed=train.rows[is_reviewed].tolist()).noting(
        Note.info("reviewed", said)
    )


def _hashed(labels: list[Any]) -> np.ndarray:
    return hashed(pd.Series(labels, dtype=object))


def _as_label(text: str, y: np.ndarray) -> Any:
    """A label in the type of the others."""
    if y.dtype.kind == "b":
        return text == spelled(True)
    if y.dtype.kind in "iuf":
        return pd.to_numeric(text)
    return text


def without_labelled(memory: Memory, dataset: Dataset) -> Dataset:
    """The data set whose pool no longer has the examples that were handed out and are labelled by now."""
    pool = dataset.pool
    if pool is None or not len(pool) or not memory.batches:
        return dataset
    labelled = RowFinder(labelled_table(dataset), memory.known)
    waiting = RowFinder(pool_table(dataset, pool, np.arange(len(pool))), pd.DataFrame())
    is_left = np.ones(len(pool), bool)
    for batch in memory.batches:
        is_labelled = labelled.find(batch.prints) >= 0
        is_labelled[list(batch.answers)] = True
        found = waiting.find(batch.prints[is_labelled])
        is_left[found[found >= 0]] = False
    left = np.flatnonzero(is_left)
    groups = None if pool.groups is None else take(pool.groups, left)
    return replace(dataset, pool=replace(pool, X=take(pool.X, left), rows=pool.rows[left], groups=groups))


def knowing(memory: Memory, dataset: Dataset) -> Memory:
    """The memory with this round's examples, before any copies among them are left out."""
    train = dataset.train
    table = labelled_table(dataset)
    own = np.flatnonzero(_is_own(dataset))
    most = np.clip(_KNOWN_CELLS // table.shape[1], *_KNOWN_ROWS)
    sample = np.sort(np.random.default_rng(0).permutation(own)[:most])
    return replace(
        memory,
        known=fingerprints(table.iloc[sample]),
        known_labels=_label_hashes(dataset)[sample].tolist(),
        own=len(own),
        labelled=len(train),
        votes=int(count_votes(train.votes).sum()),
        voted_on=len(count_votes(train.votes)),
        cheap=_count_cheap(dataset),
        picked=pd.DataFrame() if train.picked is None else fingerprints(table[train.picked]),
    )


def further_labels(memory: Memory, dataset: Dataset) -> tuple[float, int]:
    """The votes and the cheap labels that have been added since the last round, if that had any.

    A new example is paid for with as many votes as the others had. Only the difference from that counts here.
    """
    votes = count_votes(dataset.train.votes)
    further = 0.0
    if memory.votes and len(votes):
        further = round(votes.sum() - len(votes) * memory.votes / memory.voted_on, 6)
    cheap = max(_count_cheap(dataset) - memory.cheap, 0) if memory.cheap else 0
    return float(further), cheap


def _count_cheap(dataset: Dataset) -> int:
    parts = (dataset.train, dataset.unlabelled)
    return sum(int(pd.notna(part.cheap).sum()) for part in parts if part.cheap is not None)


def with_suspects(
    memory: Memory, dataset: Dataset, findings: LabelFindings, identifiers: Identifiers
) -> Memory:
    """The memory, ready for a review of these suspects to come back."""
    suspects = findings.suspects
    if not suspects or dataset.train.y.ndim > 1:
        return memory
    places = np.searchsorted(dataset.train.rows, [suspect.row for suspect in suspects])
    keys = {SUSPECT: findings.numbers, **{name: list(values) for name, values in identifiers.items()}}
    for name in ("file", "line"):
        if any(getattr(suspect, name) for suspect in suspects):
            keys[name] = [str(getattr(suspect, name) or "") for suspect in suspects]
    review = Handout(
        name=findings.token,
        prints=fingerprints(labelled_table(dataset).iloc[places]),
        keys=keys,
        columns=[*keys, "row", "given", "suggested", "confidence", "example"],
        given=[spelled(suspect.given) for suspect in suspects],
    )
    if any(other.name == review.name for other in memory.reviews):
        return memory
    recent = memory.reviews[1 - _OPEN_REVIEWS :]
    kept = [other for other in memory.reviews if other.answers or other in recent]
    return replace(memory, reviews=[*kept, review])


def with_batch(memory: Memory, experiment: Experiment, picks: Picks) -> Memory:
    """The memory with a batch whose labels the user will add to their own data."""
    dataset = experiment.dataset
    assert dataset.pool is not None
    table = pool_table(dataset, dataset.pool, _places(dataset.pool, picks))
    batch = Handout(name=secrets.token_hex(4), prints=fingerprints(table), picked=picks.picked.tolist())
    return replace(memory, batches=[*memory.batches, batch])


def with_batch_file(
    memory: Memory, experiment: Experiment, picks: Picks, names: dict[str, list[Any]], place: str
) -> Memory:
    """The memory, ready for a batch's file to come back. ``names`` has what that file calls its examples."""
    dataset = experiment.dataset
    kind = experiment.kind
    pool = dataset.pool
    assert pool is not None
    memory = with_batch(memory, experiment, picks)
    places = _places(pool, picks)
    table = pool_table(dataset, pool, places)
    keys = _identifying_columns(table.drop(columns=IMAGE, errors="ignore"))
    keys |= {name: list(map(str, values)) for name, values in names.items()}
    sent = [] if pool.table is None else pool.table.loc[picks.rows].dropna(axis=1, how="all").columns
    batch = replace(
        memory.batches[-1],
        keys=keys,
        columns=[*map(str, sent), *names],
        place=place,
        repeated=_still_out(memory, table),
    )

    files = {}
    if _holds_images(dataset):
        for rank, item in enumerate(places.tolist(), 1):
            suffix, content = kind.as_file(pool, item)
            files[f"batch-{batch.name}/{rank}{suffix}"] = content
        table[FILE] = list(files)
    elif not pool.is_table:
        table[FILE] = [kind.file_name(pool, item) for item in places.tolist()]
    memory.keep_copy(batch, table, files)
    return replace(memory, batches=[*memory.batches[:-1], batch])


def _still_out(memory: Memory, table: pd.DataFrame) -> dict[int, str]:
    """By position, the examples of a new batch that went out in an earlier file and have no label yet."""
    finder = RowFinder(table, pd.DataFrame())
    settled = memory.answered
    repeated: dict[int, str] = {}
    for batch in (batch for batch in memory.batches if batch.place):
        waiting = [row for row in range(len(batch)) if batch.example(row) not in settled]
        for row, found in zip(waiting, finder.find(batch.prints.iloc[waiting]).tolist(), strict=True):
            if found >= 0 and found not in repeated:
                repeated[found] = batch.example(row)
                settled.add(batch.example(row))
    return repeated


def check_pool(dataset: Dataset) -> None:
    """Refuse to hand out examples that could not join the labelled ones."""
    time = dataset.columns.get("time")
    pool = dataset.pool
    if time and pool and (pool.table is None or not matches(time, pool.table.columns)):
        raise InputError(
            f"The audit orders the examples by {time!r}, which the pool lacks. Give it that column."
        )


def _places(pool: Items, picks: Picks) -> np.ndarray:
    return pd.Index(pool.rows).get_indexer(picks.rows)


def _identifying_columns(table: pd.DataFrame) -> dict[str, list[str]]:
    """The columns that are no measurements and have a different value in each row, those named like IDs first."""
    keys = {}
    for name in sorted(table, key=lambda name: not names_units(name)):
        column = table[name]
        if column.hasnans or (is_numeric(column.dtype) and (as_numbers(column) % 1).any()):
            continue
        values = list(map(spelled, column.tolist()))
        if len(set(map(as_key, values))) == len(values):
            keys[str(name)] = values
        if len(keys) == _MOST_KEYS:
            break
    return keys
