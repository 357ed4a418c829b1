"""The test set and the subsets as files, in the format of the user's own, and the manifest that lists them."""

import csv
import hashlib
import io
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from enoughdata._errors import InputError, count, listing
from enoughdata._files import write_text, writing
from enoughdata._measuring._loop import Measurements
from enoughdata._measuring._plan import Run, make_plan
from enoughdata._measuring._process import SCORE_FILE
from enoughdata._measuring.items import ItemOptions, Items, read_items
from enoughdata._measuring.items._items import clear, link_referred
from enoughdata._scores._manifest import COLUMNS, MANIFEST

_FEWEST_TESTED = 50


@dataclass(frozen=True, kw_only=True)
class SplitOptions:
    """The flags that ``measure`` and ``subsets`` share."""

    items: ItemOptions = field(default_factory=ItemOptions)
    test: Path | None = None
    test_fraction: float | None = None
    sizes: Any = None
    repeats: int = 3
    seed: int = 0


class Subsets:
    """Files are written when they are asked for. Without ``needs_test``, the script has a test set of its own."""

    def __init__(self, path: Path, out: Path, options: SplitOptions, *, needs_test: bool = True) -> None:
        self.out, self._options, self._place = out.resolve(), options, out.resolve() / "subsets"
        for given in filter(None, (path, options.test)):
            if given.resolve().is_relative_to(self._place):
                raise InputError(f"{given} lies where the subsets are written. Give --out another folder.")
        if options.test and options.test_fraction is not None:
            raise InputError("--test and --test-fraction contradict each other. Leave one out.")
        self.items = items = read_items(path, options.items, self.out)
        self.notes = list(items.notes)
        self._tested, self._test_rows, self._pool = self._given_test(items)
        groups = None if items.groups is None else [items.groups[row] for row in self._pool]
        hold_out = self._tested is None and (needs_test or items.train_names_test)
        self.plan = make_plan(
            len(self._pool),
            labels=None if items.labels is None else [items.labels[row] for row in self._pool],
            groups=groups,
            hold_out=hold_out,
            test_fraction=options.test_fraction,
            sizes=options.sizes,
            repeats=options.repeats,
            seed=options.seed,
        )
        self.have, self.groups = len(self._pool), None if groups is None else len(set(groups))
        self.is_drawn = self.plan.test is not None
        if self.plan.test is not None:
            self._tested, self._test_rows = items, self._pool[self.plan.test]
        self.tested = len(self._test_rows)
        self.notes += self._on_the_test_set()

    def _given_test(self, items: Items) -> tuple[Items | None, np.ndarray, np.ndarray]:
        """The items and rows of the user's test set, if there is one, and the rows that are left to train on."""
        pool: np.ndarray = np.arange(len(items))
        options = self._options
        if options.test:
            tested = read_items(options.test, options.items.for_test(), self.out)
            if tested.format != items.format:
                raise InputError(
                    f"--test is {tested.format}, and the items are {items.format}. Give one format."
                )
            rows = np.arange(len(tested)) if tested.held_out is None else tested.held_out
            pool = pool if items.held_out is None else np.setdiff1d(pool, items.held_out)
        elif items.held_out is not None and options.test_fraction is None:
            tested, rows, pool = items, items.held_out, np.setdiff1d(pool, items.held_out)
            self.notes.append(
                f"Tested on the data's own split, of {count(len(rows), items.noun)}. --test-fraction draws another."
            )
        else:
            return None, pool[:0], pool
        if items.groups is not None and tested.groups is not None:
            shared = {tested.groups[row] for row in rows.tolist()} - {None}
            apart = np.array([items.groups[row] not in shared for row in pool.tolist()], np.bool_)
            if not apart.any():
                raise InputError(
                    "Every group is also in the test set. Leave out --group, or give another test set."
                )
            if left_out := int((~apart).sum()):
                self.notes.append(f"Left out {count(left_out, items.noun)} whose group is in the test set.")
            pool = pool[apart]
        return tested, rows, pool

    def _on_the_test_set(self) -> list[str]:
        if (tested := self._tested) is None:
            return [
                "The command has no {test}, so it must test on data of its own, which is not among the items."
            ]
        said, noun = [], self.items.noun
        trained = self._pool[next(iter(self.plan.draws.values())).order]
        if copies := int(np.isin(tested.digests[self._test_rows], self.items.digests[trained]).sum()):
            said.append(
                f"{count(copies, f'test {noun}')} of {self.tested:,} also {'occurs' if copies == 1 else 'occur'} "
                "among those for training, which flatters the scores. Remove the copies, unless new data has them too."
            )
        if self.items.labels is not None and tested.labels is not None:
            known = {label for row in trained for label in self.items.labels[row]}
            if untested := known.difference(*(tested.labels[row] for row in self._test_rows)):
                said.append(
                    f"No test {noun} has {listing(sorted(map(str, untested)))}, so the scores leave that out."
                )
        if self.tested < _FEWEST_TESTED:
            said.append(
                f"There are only {count(self.tested, f'test {noun}')}, so every score may be off by luck."
            )
        return said

    @cached_property
    def test(self) -> Path | None:
        """The path of the test set. Asking for it prepares the folder of the subsets."""
        with writing(self._place):
            self._place.mkdir(parents=True, exist_ok=True)
            link_referred(self.items.referred, self._place)
            if self._tested is None:
                return None
            if self._options.test and self._tested.held_out is None and not self.items.train_names_test:
                return self._options.test.absolute()
            return self._write(self._tested, self._test_rows, "test-set", None)

    def write(self, run: Run) -> Path:
        """Write the run's training items, and return their path."""
        test = self.test
        with writing(self._place):
            return self._write(self.items, self._pool[self.plan.rows(run)], f"train-{run}", test)

    def _write(self, items: Items, rows: np.ndarray, name: str, test: Path | None) -> Path:
        clear(place := self._place / f"{name}{items.suffix}")
        return items.write(rows, place, test)

    def digest(self, run: Run) -> str:
        """Of the content of the run's training and test items."""
        digest = hashlib.sha256()
        for items, rows in ((self.items, self._pool[self.plan.rows(run)]), (self._tested, self._test_rows)):
            if items is not None:
                digest.update(hashlib.sha256(items.shared).digest() + f"{len(rows)} ".encode())
                digest.update(items.digests[rows].tobytes())
        return digest.hexdigest()

    def folder(self, run: Run) -> Path:
        """For the run's logs and score."""
        return self.out / "runs" / str(run)

    def manifest(self, paths: Mapping[Run, Path]) -> str:
        """A row for each run, whose ``score`` is still to come."""
        rows = (
            [
                number,
                run.n,
                run.seed,
                path,
                self.test,
                self.folder(run) / SCORE_FILE,
                "",
                self.have,
                self.tested,
            ]
            for number, (run, path) in enumerate(paths.items(), 1)
        )
        return _as_csv([COLUMNS, *rows])

    def write_all(self) -> Path:
        """Write every subset, a folder for each run, and the manifest. Scores of other subsets are never mixed in."""
        runs, manifest, stamp = self.plan.runs, self.out / MANIFEST, self._place / ".digest"
        digest = hashlib.sha256("".join(map(self.digest, runs)).encode()).hexdigest()
        is_same = stamp.is_file() and stamp.read_text() == digest
        if not is_same and (manifest.exists() or any(self.out.glob(f"runs/*/{SCORE_FILE}"))):
            raise InputError(f"{self.out} holds other subsets or their scores. Give --out a new folder.")
        if (
            is_same and manifest.exists()
        ):  # Jobs may be reading the subsets, and the manifest may have scores.
            return manifest
        paths = {run: self.write(run) for run in runs}
        with writing(self.out):
            for run in runs:
                self.folder(run).mkdir(parents=True, exist_ok=True)
        write_text(stamp, digest)
        write_text(manifest, self.manifest(paths))
        return manifest

    def scores_file(self, done: Measurements) -> str:
        """The finished runs, as ``forecast`` reads them, each with its folder."""
        rows: list[list[object]] = [["n", "seed", "score", "seconds", "have", "tested", "folder"]]
        for run, score in sorted(done.scores.items()):
            folder = f"runs/{done.folders[run] or run}"
            rows.append([*run, score, f"{done.seconds[run]:.2f}", self.have, self.tested, folder])
        return _as_csv(rows)


def _as_csv(rows: Iterable[Iterable[object]]) -> str:
    csv.writer(text := io.StringIO(), lineterminator="\n").writerows(rows)
    return text.getvalue()
