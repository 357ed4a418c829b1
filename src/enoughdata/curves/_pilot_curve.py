"""An audit's curve, which keeps its predictions and so knows the luck of the rows that it was measured on."""

from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import Any, Self

import numpy as np
from scipy.special import ndtri

from enoughdata.curves._curve import Curve
from enoughdata.curves._pooling import Predictions, Scorer
from enoughdata.curves._statistics import Interval, area_weights, check_level

Cell = tuple[int, int]  # A size and a repeat.


@dataclass(frozen=True, eq=False)
class Responses:
    """The predictions of a curve's fits on ``held_out`` rows by cell, and on their ``training`` rows by size.

    An audit's own curve may also have the classes' ``probabilities`` on the held-out rows of its largest size.
    """

    scorer: Scorer
    held_out: Mapping[Cell, Sequence[Predictions]]
    training_scorer: Scorer
    training: Mapping[int, Sequence[Predictions]]
    probabilities: Sequence[Predictions] = ()

    def at(self, size: int) -> list[Predictions]:
        """The held-out predictions of every repeat of one size."""
        return list(chain(*(fits for cell, fits in sorted(self.held_out.items()) if cell[0] == size)))

    def in_cells(self, cells: Collection[Cell]) -> Self:
        """Without the other cells."""
        return replace(self, held_out={cell: self.held_out[cell] for cell in cells})

    def on_rows(self, inside: np.ndarray, scorer: Scorer) -> Self:
        """For the tested rows that are marked ``inside``."""
        held_out = {
            cell: [Predictions(split, rows[inside[rows]], said[inside[rows]]) for split, rows, said in fits]
            for cell, fits in self.held_out.items()
        }
        return replace(self, scorer=scorer, held_out=held_out)

    def table(self, failed: Callable[[Exception, int], None] | None = None) -> tuple[np.ndarray, np.ndarray]:
        """The sizes, and each cell's pooled score. ``failed`` hears of a cell that has none, and of its fits."""
        sizes = np.unique([size for size, _ in self.held_out]).astype(int)
        scores = np.full((len(sizes), 1 + max((repeat for _, repeat in self.held_out), default=0)), np.nan)
        for (size, repeat), fits in sorted(self.held_out.items()):
            try:
                if any(len(fit.rows) for fit in fits):
                    scores[np.searchsorted(sizes, size), repeat] = self.scorer.pooled(fits)
            except Exception as error:
                if failed:
                    failed(error, len(fits))
        return sizes, scores


@dataclass(frozen=True)
class Facts:
    """What a curve was measured on.

    Attributes
    ----------
    have
        The labelled examples in hand, of which the curve may have used only a sample.
    columns
        The numbers in one example, or None for a text.
    trivial
        The score of ignoring the inputs, or None if the metric is undefined for that.
    minority
        The tested examples outside the commonest class, or None without classes.
    """

    have: int
    columns: int | None
    trivial: float | None
    minority: int | None


class PilotCurve(Curve):
    """A curve whose repeats are pooled scores. ``fits`` counts the models behind it."""

    responses: Responses
    facts: Facts
    fits: int

    def __init__(self, responses: Responses, facts: Facts, **summary: Any) -> None:
        super().__init__(*responses.table(), responses.scorer.metric, **summary)
        vars(self).update(responses=responses, facts=facts, fits=sum(map(len, responses.held_out.values())))

    @property
    def cells(self) -> set[Cell]:
        """Those that have a score."""
        return {
            (int(self.sizes[size]), int(repeat)) for size, repeat in np.argwhere(np.isfinite(self.scores))
        }

    def in_cells(self, cells: Collection[Cell]) -> "PilotCurve":
        """The curve of some of its cells."""
        return self if cells == self.cells else PilotCurve(self.responses.in_cells(cells), self.facts)

    @cached_property
    def tested(self) -> int:
        """The distinct rows that the largest size was tested on."""
        return len(np.unique(np.concatenate([fit.rows for fit in self.responses.at(self.sizes[-1])])))

    @cached_property
    def training(self) -> np.ndarray:
        """By size, the score on the rows that were trained on; NaN where there is none."""
        scores, responses = np.full(len(self.sizes), np.nan), self.responses
        for position, size in enumerate(self.sizes.tolist()):
            with suppress(Exception):  # Too few rows may lack what the metric needs.
                scores[position] = responses.training_scorer.pooled(responses.training[size])
        return scores

    @cached_property
    def deviations(self) -> np.ndarray:
        """Of shape (sizes, resamples): how far the mean scores might have moved with other rows and splits."""
        scorer, fits = self.responses.scorer, map(self.responses.at, self.sizes.tolist())
        return np.array([scorer.row_deviations(some) + scorer.fit_deviations(some) for some in fits])

    @cached_property
    def sampling_error(self) -> float:
        """Bootstrap standard error of the score at the largest size, for the luck of the tested rows."""
        return float(self.responses.scorer.row_deviations(self.responses.at(self.sizes[-1])).std())

    @cached_property
    def seed_error(self) -> float:
        """Standard error of that score between seeds. It is 0 where the repeats test different rows, or are one."""
        scores = self.scores[-1][np.isfinite(self.scores[-1])]
        if len(scores) < 2 or self.tested == sum(len(fit.rows) for fit in self.responses.at(self.sizes[-1])):
            return 0.0
        return float(scores.std(ddof=1) / np.sqrt(len(scores)))

    @cached_property
    def signal(self) -> float:
        """`Scorer.signal` at the largest size."""
        return self.responses.scorer.signal(self.responses.at(self.sizes[-1]))

    def autc_interval(self, log: bool = False, level: float = 0.9) -> Interval:
        """The interval of the AUTC, from the bootstrap. One more mistake than was seen is never ruled out."""
        check_level(level)
        error = (area_weights(self.sizes, log) @ self.deviations).std()
        if self.facts.minority is not None:
            error = np.hypot(error, 1 / self.tested)
        half = ndtri((1 + level) / 2) * error
        return Interval(*np.clip(self.autc(log) + np.array([-half, half]), *self.metric.range).tolist())
