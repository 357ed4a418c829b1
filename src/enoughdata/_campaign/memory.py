"""The private part of a campaign, and its files. Unlike a report, it can tell who a row is about."""

import base64
import json
import secrets
import shutil
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from cattrs import BaseValidationError, Converter

from enoughdata._campaign.settings import EVERYTHING, MEMORY_FILE, PRIVATE, Settings, as_stored, from_stored
from enoughdata._data.additions import FILE, IMAGE, Additions
from enoughdata._errors import InputError, describe, option, remedy
from enoughdata._files import plain, replacing, set_aside, write_text, writing
from enoughdata._io.batches import RANDOM, REASON, safe_csv

ADDED_FILE = "added-labels.csv"
CORRECTED_FILE = "corrected-labels.csv"

_FORMAT = 1


@dataclass(frozen=True, kw_only=True, eq=False)
class Handout:
    """Examples that were handed to people, as a batch to label or as suspects to review, and their answers.

    Attributes
    ----------
    name
        What tells it from the campaign's others. It is fit to name a file.
    prints
        The examples' fingerprints.
    keys
        By column, values that tell them apart in a file that comes back.
    columns
        Those that had values when the file was written.
    answers
        By position, the label that came back. None means that the example is to be dropped.
    picked, place
        Of a batch: whether a model chose each, and where its file was written, from the report's folder.
    repeated
        Of a batch: by position, the `example` of those that an earlier batch held and still had no label for.
    given
        Of suspects: the label of each.
    """

    name: str
    prints: pd.DataFrame
    keys: dict[str, list[str]] = field(default_factory=dict)
    columns: list[str] = field(default_factory=list)
    answers: dict[int, str | None] = field(default_factory=dict)
    picked: list[bool] = field(default_factory=list)
    place: str | None = None
    repeated: dict[int, str] = field(default_factory=dict)
    given: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        if not self.name.isalnum():
            raise ValueError(f"{self.name!r} is no name")

    def __len__(self) -> int:
        return len(self.prints)

    def example(self, position: int) -> str:
        """A name for the example at this position, which is the same in every batch that holds it."""
        return self.repeated.get(position, f"{self.name}-{position}")


@dataclass(frozen=True, kw_only=True, eq=False)
class Memory:
    """What the next round needs to know.

    Attributes
    ----------
    campaign
        A random name, which all its rounds share.
    subject, report
        What identifies the last report, and that report without its findings.
    settings
        What the user has asked for. Only plain values and paths are saved.
    unnamed
        The settings that were objects, and so were not saved.
    known, known_labels
        The fingerprints of a sample of the user's own labelled examples, and hashes of their labels.
    own, labelled
        How many of those there were in all, and how many with the added ones.
    votes, voted_on, cheap
        How many votes there were, and on how many examples; and how many cheap labels.
    picked
        The fingerprints of all labelled examples that a model chose.
    classes
        As text. They are empty for a quantity, and None where a label is neither.
    suspect_files
        The file of each of the last report's suspects. A name may identify a person, so the report does not hold it.
    trimmed
        Where `trim` last wrote the data, from the report's folder.
    folder
        The report's folder, if it has been saved.
    """

    campaign: str = field(default_factory=lambda: secrets.token_hex(16))
    subject: str = ""
    report: dict[str, Any] = field(default_factory=dict)
    settings: dict[str, Any] = field(default_factory=dict)
    unnamed: list[str] = field(default_factory=list)

    known: pd.DataFrame = field(default_factory=pd.DataFrame)
    known_labels: list[int] = field(default_factory=list)
    own: int = 0
    labelled: int = 0
    votes: int = 0
    voted_on: int = 0
    cheap: int = 0
    picked: pd.DataFrame = field(default_factory=pd.DataFrame)
    classes: list[str] | None = None

    batches: list[Handout] = field(default_factory=list)
    reviews: list[Handout] = field(default_factory=list)
    suspect_files: list[str | None] = field(default_factory=list)
    trimmed: str | None = None
    folder: Path | None = None

    @property
    def verdicts(self) -> int:
        """How many suspects have been reviewed."""
        return sum(len(review.answers) for review in self.reviews)

    @property
    def answered(self) -> set[str]:
        """Each `Handout.example` that has an answer."""
        return {one.example(row) for one in [*self.batches, *self.reviews] for row in one.answers}

    def additions(self) -> Additions | None:
        """The examples of all batches that have their labels. Of batches that share one, the last counts."""
        last = {batch.example(row): batch for batch in self.batches for row in batch.answers}
        if not last:
            return None
        assert self.folder is not None
        rows = {
            batch: [row for row in sorted(batch.answers) if last[batch.example(row)] is batch]
            for batch in self.batches
        }
        tables = [self._copy_of(batch).iloc[own].astype(object) for batch, own in rows.items() if own]
        return Additions(
            table=pd.concat(tables, ignore_index=True).infer_objects(),
            labels=np.array([batch.answers[row] for batch, own in rows.items() for row in own], object),
            picked=np.array([batch.picked[row] for batch, own in rows.items() for row in own]),
            known=self.known,
            folder=self.folder / PRIVATE,
        )

    def keep_copy(self, batch: Handout, table: pd.DataFrame, files: dict[str, bytes]) -> None:
        """Keep a batch's rows and image files, since the pool may have changed by the time that it is labelled."""
        assert self.folder is not None
        for name, content in files.items():
            with replacing(self.folder / PRIVATE / name) as partial:
                partial.write_bytes(content)
        with replacing(self._place_of(batch)) as partial:
            table.to_parquet(partial, index=False)

    def _place_of(self, batch: Handout) -> Path:
        assert self.folder is not None
        return self.folder / PRIVATE / f"batch-{batch.name}.parquet"

    def _copy_of(self, batch: Handout) -> pd.DataFrame:
        try:
            return pd.read_parquet(self._place_of(batch))
        except (OSError, ValueError) as error:
            raise _damaged(self._place_of(batch), error) from error

    def as_files(self, target: str) -> dict[str, str]:
        """By name, the content of the files that show the user the added and the corrected labels."""
        files = {}
        if added := self.additions():
            table = added.table.drop(columns=IMAGE, errors="ignore").astype(object)
            if IMAGE in added.table:
                table[FILE] = [f"{PRIVATE}/{name}" for name in table[FILE]]
            table[target] = added.labels
            table[REASON] = np.where(added.picked, "picked", RANDOM)
            files[ADDED_FILE] = safe_csv(table.mask(table.isna(), "").to_dict("list"))
        changes = [
            {name: values[row] for name, values in review.keys.items()}
            | {"given": review.given[row], "verdict": "drop" if answer is None else answer}
            for review in self.reviews
            for row, answer in sorted(review.answers.items())
            if answer != review.given[row]
        ]
        if changes:
            files[CORRECTED_FILE] = safe_csv(pd.DataFrame(changes).fillna("").to_dict("list"))
        return files


def load_memory(folder: Path) -> Memory | None:
    """The memory in a report's folder, if it has one."""
    path = folder / PRIVATE / MEMORY_FILE
    if not path.exists():
        return None
    try:
        stored = json.loads(path.read_bytes())
        is_newer = stored["format"] > _FORMAT
        if not is_newer:
            memory = _converter().structure(stored, Memory)
            return replace(memory, settings=from_stored(memory.settings, folder), folder=folder.resolve())
    except (OSError, ValueError, KeyError, TypeError, BaseValidationError) as error:
        raise _damaged(path, error) from error
    raise InputError(f"{path} was written by a later release. Upgrade enoughdata.")


def save_memory(memory: Memory, folder: Path) -> None:
    """Write the memory into a report's folder, with the copies of its batches."""
    if memory.folder and memory.folder != folder.resolve() and (memory.folder / PRIVATE).is_dir():
        with writing(folder):
            others = shutil.ignore_patterns(MEMORY_FILE)
            shutil.copytree(memory.folder / PRIVATE, folder / PRIVATE, ignore=others, dirs_exist_ok=True)
    stored = replace(memory, settings=as_stored(memory.settings, folder), folder=None)
    document = {"format": _FORMAT, **plain(stored, {pd.DataFrame: _packed})}
    write_text(folder / PRIVATE / MEMORY_FILE, json.dumps(document))


def take_over(memory: Memory | None, folder: Path, place: Path | None) -> list[Path]:
    """Make ``memory`` the folder's, and return what was moved aside: to the ``place`` of its report, if that moved."""
    try:
        other = load_memory(folder)
        is_in_the_way = other is not None and not _is_outdone(other, memory)
    except InputError:
        other = None
        is_in_the_way = True
    moved = []
    if is_in_the_way:
        with writing(folder):
            moved = (
                [(folder / PRIVATE).rename(place / PRIVATE)]
                if place
                else set_aside([folder / PRIVATE], folder)
            )
        if other:
            save_memory(replace(other, folder=None, trimmed=None), moved[0].parent)
    elif other and memory and other.campaign == memory.campaign:
        # A report that was kept in Python may be older than some of the folder's labels.
        batches = _with_others(memory.batches, other.batches)
        reviews = _with_others(memory.reviews, [review for review in other.reviews if review.answers])
        memory = replace(memory, batches=batches, reviews=reviews)
    if memory:
        save_memory(memory, folder)
    return moved


def _is_outdone(other: Memory, memory: Memory | None) -> bool:
    """Whether the ``other`` is of the same campaign, or is no more than the same first round."""
    if memory is None:
        return False
    has_history = other.batches or other.verdicts or len(other.report["rounds"]) > 1
    return other.campaign == memory.campaign or (other.subject == memory.subject and not has_history)


def _with_others(own: list[Handout], others: list[Handout]) -> list[Handout]:
    by_name = {handout.name: handout for handout in others}
    for handout in own:
        answers = by_name[handout.name].answers if handout.name in by_name else {}
        by_name[handout.name] = replace(handout, answers=answers | handout.answers)
    return list(by_name.values())


def _damaged(path: Path, error: Exception) -> InputError:
    afresh = remedy(cli=f"give {option('forget', EVERYTHING)}", python=f"leave out {option('previous')}")
    return InputError(f"{path} cannot be read ({describe(error)}). Restore it, or {afresh} to start afresh.")


def _packed(prints: pd.DataFrame) -> Settings:
    cells = prints.to_numpy("<u8").tobytes()
    return {"columns": list(prints.columns), "rows": len(prints), "cells": base64.b64encode(cells).decode()}


def _unpacked(packed: Settings, _: type) -> pd.DataFrame:
    cells = np.frombuffer(base64.b64decode(packed["cells"]), "<u8").astype(np.uint64)
    return pd.DataFrame(cells.reshape(packed["rows"], len(packed["columns"])), columns=packed["columns"])


def _converter() -> Converter:
    converter = Converter()
    converter.register_structure_hook(pd.DataFrame, _unpacked)
    return converter
