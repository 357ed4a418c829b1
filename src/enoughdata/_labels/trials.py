"""Fits on the audit's own splits with other training labels, or with more rows. Only the trusted labels score them."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from enoughdata._arrays import concatenated
from enoughdata._curves.curve import Estimate
from enoughdata._curves.models import UsesDevice, final_step
from enoughdata._curves.predictions import Predictions, scorer_of
from enoughdata._curves.splits import FOLDS, Structure, group_codes, time_ranks
from enoughdata._data.dataset import Examples, Items
from enoughdata._errors import InputError
from enoughdata._kinds.experiment import Experiment, StageLog
from enoughdata._kinds.gain import paired_change
from enoughdata._labels.fits import Refitter, Split
from enoughdata._running.runner import Runner

# With this many predictions, the luck of the tested rows, which no rotation removes, outweighs the rest.
_ENOUGH_TESTS = 750
_MOST_ROTATIONS = 4

Fits = list[Predictions | None]  # One for each split, and None where its fit failed.


class Trials:
    """The rows are the experiment's training rows, then those of any test set, and last the ``extra`` ones.

    ``experiment`` is ``whole`` made ready for fitting. The ``extra`` examples have labels of the same type.

    Attributes
    ----------
    parts, trusted
        Those rows as they were read, and how many come before the extra ones.
    splits
        The audit's splits, with all their training rows.
    """

    def __init__(
        self,
        whole: Experiment,
        experiment: Experiment,
        runner: Runner,
        log: StageLog,
        extra: Examples | None = None,
    ) -> None:
        self._experiment = experiment
        self._runner = runner
        self._log = log
        pairs = zip(whole.dataset.parts, experiment.dataset.parts, strict=True)
        self.parts = [part.where(np.isin(part.rows, kept.rows)) for part, kept in pairs]
        self.trusted = sum(map(len, self.parts))
        if extra is not None:
            self.parts.append(extra)
        self._X = self._inputs(whole)
        self.y = np.concatenate([part.y for part in self.parts])
        self.weight = self._weights()
        self.time = self._times()
        self.splits = self._splits()

        design = experiment.design
        self._groups = design.draws[0].structure.groups
        if self._groups is not None or design.test_groups is not None:
            self._groups = self._all_groups()
        trusted = slice(self.trusted)
        self.scorer = scorer_of(
            experiment.task,
            design.metric,
            self.y[trusted],
            None if self.weight is None else self.weight[trusted],
            None if self._groups is None else self._groups[trusted],
        )

    def column(self, name: str) -> np.ndarray:
        """A field of `Examples` for all the rows, with None where a part lacks it."""
        values = (getattr(part, name) for part in self.parts)
        pieces = [
            [None] * len(part) if own is None else own for part, own in zip(self.parts, values, strict=True)
        ]
        return pd.concat([pd.Series(piece, dtype=object) for piece in pieces]).to_numpy()

    def fit(
        self,
        label: str,
        splits: Sequence[Split],
        y: np.ndarray | None = None,
        weight: np.ndarray | None = None,
    ) -> Fits:
        """The predictions of a model for each split, which learns ``y`` with that ``weight`` if they are given."""
        experiment = self._experiment
        design = experiment.design
        y = self.y if y is None else y
        structure = Structure(len(y), None, self._groups, self.time)
        problem = replace(
            design.problem,
            y=y,
            sample_weight=self.weight if weight is None else weight,
            dependence={name: getattr(structure, name) for name in design.problem.dependence},
        )
        design = replace(design, problem=problem, draws=[replace(design.draws[0], structure=structure)])
        refitter = Refitter(replace(experiment, design=design), self._X, self._runner, self._log.refits)
        answers = refitter.run(splits, label)
        return [
            answer and Predictions(number, test, answer.response)
            for number, ((_, test), answer) in enumerate(zip(splits, answers, strict=True))
        ]

    def score(self, fits: Fits) -> float:
        """Their score against the trusted labels."""
        return self.scorer.pooled([fit for fit in fits if fit])

    def change(self, old: Fits, new: Fits) -> Estimate:
        """The change in that score, on the splits where both were fitted."""
        pairs = [(before, after) for before, after in zip(old, new, strict=False) if before and after]
        if not pairs:
            raise InputError("No split could be fitted with both kinds of labels.")
        return paired_change(self.scorer, *zip(*pairs, strict=True))

    def _inputs(self, whole: Experiment) -> Any:
        if len(self.parts) == 1:
            return self._experiment.dataset.train.X
        every = np.arange(sum(map(len, self.parts)))
        items = Items(concatenated([part.X for part in self.parts]), every, media=whole.dataset.media)
        return whole.kind.inputs(items, every, self._runner.without_budget())

    def _weights(self) -> np.ndarray | None:
        """A row without a weight gets the mean one."""
        if all(part.sample_weight is None for part in self.parts):
            return None
        weight = pd.to_numeric(pd.Series(self.column("sample_weight")), errors="coerce")
        return weight.fillna(weight.mean()).to_numpy(float)

    def _times(self) -> np.ndarray | None:
        """Ranks. A test set without times comes last."""
        if self.parts[0].time is None:
            return None
        is_timed = np.concatenate([np.full(len(part), part.time is not None) for part in self.parts])
        ranks = np.full(len(is_timed), len(is_timed))
        ranks[is_timed] = time_ranks(
            pd.concat([pd.Series(part.time) for part in self.parts if part.time is not None])
        )
        return ranks

    def _all_groups(self) -> np.ndarray:
        """The design's groups, with one of its own for each row that the design does not have."""
        design = self._experiment.design
        known = [design.draws[0].structure.groups, design.test_groups, None]
        names = [
            f"{place} {group}"
            for place, (part, groups) in enumerate(zip(self.parts, known, strict=False))
            for group in (range(len(part)) if groups is None else groups)
        ]
        return group_codes(names)

    def _splits(self) -> list[Split]:
        design = self._experiment.design
        rows = len(self.parts[0])
        draws = design.draws[:FOLDS]
        if design.rotations:
            is_slow = isinstance(final_step(design.models["all"]), UsesDevice)
            rotations = 1 if is_slow else min(math.ceil(_ENOUGH_TESTS / rows), _MOST_ROTATIONS)
            draws = [draw for rotation in design.rotations[:rotations] for draw in rotation]
        given = np.arange(rows, self.trusted)
        return [(draw.order, given if draw.test is None else draw.test) for draw in draws]
