"""Measuring an audit's curve on the user's pilot: the few labelled examples that they have so far.

Small data gets k-fold cross-validation, so that every row is tested. One such round of k splits is a *rotation*,
and counts as one repeat. More rotations follow until the score settles.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from copy import deepcopy
from functools import partial
from itertools import accumulate, chain, count, takewhile

import numpy as np

from enoughdata._curves.curve import Curve
from enoughdata._curves.design import Design
from enoughdata._curves.fitter import Fitter
from enoughdata._curves.fitting import Fit
from enoughdata._curves.models import UsesDevice, final_step
from enoughdata._curves.predictions import Cell, Facts, Predictions, Responses, Scorer, scorer_of
from enoughdata._curves.splits import FOLDS, LARGE_ROWS, Draw
from enoughdata._notes import Note
from enoughdata._running.runner import Runner

_MOST_RESCORED_ROWS = 1000  # Training rows behind a training score.
# A curve that is only compared with another shares its splits, which cancels most luck.
# Of large data, it gets the folds that test so many rows for each repeat that was asked for, and at least two.
_PAIRED_ROTATIONS = 2
_PAIRED_ROWS_A_REPEAT = 1200
_MORE_A_ROUND = 1.4  # The factor by which the rotations grow while the score has not settled.
_ROTATIONS_A_SMALLER_ONE = 10  # The smaller sizes give only a slope, to which each of them contributes.
# The error between seeds, as a share of the error owed to the rows: repeating stops below the first, and a warning
# is due above the second. The first widens an interval by 3%, and gives no goal's chance an error over 0.1. It must
# not depend on the goal, since the page shows what a rerun with another goal would say.
_SETTLED = 0.25
_UNSETTLED = 0.35
_UNSETTLED_NOTE = Note.warning(
    "unsettled_score",
    "The score still depends on how the examples happen to be split for testing, so another seed may give a "
    "somewhat different answer. More repeats would steady it.",
)


def measure_design(design: Design, runner: Runner, label: str, have: int | None = None) -> Curve:
    """The curve of a design with one variant.

    ``have``, the number of labelled examples, is given for an audit's own curve. Only that one is repeated
    until it settles, and keeps the classes' probabilities at its largest size.
    """
    is_main = have is not None
    measuring = _Measuring(design, runner, label, with_probabilities=is_main)
    facts = _facts(design, have)
    for repeats in _repeats_to_try(design, thorough=is_main):
        measuring.extend(repeats)
        curve = measuring.curve(facts)
        responses = curve.responses
        if responses.seed_error <= _SETTLED * responses.sampling_error or measuring.log.left_out:
            break
    if is_main and design.rotations and responses.seed_error > _UNSETTLED * responses.sampling_error > 0:
        measuring.log.notes.append(_UNSETTLED_NOTE)
        return measuring.curve(facts)
    return curve


def count_rounds(design: Design) -> int:
    """How many rounds of fits an audit's own curve takes at most."""
    return len(_repeats_to_try(design, thorough=True))


def _repeats_to_try(design: Design, thorough: bool) -> list[int]:
    """The repeats of the largest size after each round. A network is too slow to be given extra ones."""
    asked = len(design.draws)
    most = len(design.rotations)
    first = design.draws[0]
    if not most and not thorough and first.fold is not None:
        enough = math.ceil(asked * _PAIRED_ROWS_A_REPEAT / len(np.asarray(first.test)))
        return [min(max(enough, 2), asked)]
    if not most:
        return [asked]
    least = math.ceil(asked / FOLDS)
    if any(isinstance(final_step(model), UsesDevice) for model in design.models.values()):
        return [least]
    if thorough:
        growing = (math.ceil(asked * _MORE_A_ROUND**step) for step in count())
        return [*dict.fromkeys(takewhile(lambda repeats: repeats < most, growing)), most]
    return [min(max(least, _PAIRED_ROTATIONS), most)]


class _Measuring:
    """Gathers the predictions of a curve's fits. A repeat is a rotation of small folds, or else a single split."""

    def __init__(self, design: Design, runner: Runner, label: str, with_probabilities: bool) -> None:
        self._with_probabilities = with_probabilities and design.tests_every_row
        self._design = design
        self._fitter = Fitter(design, runner, label)
        ((self._name, self.log),) = self._fitter.logs.items()
        self.scorer, self._training_scorer = _scorers(design)
        self.splits = _repeats_of(design)
        self._first_split = [0, *accumulate(map(len, self.splits))]
        self._planned: set[tuple[int, int]] = set()
        self._held_out: dict[Cell, list[Predictions]] = defaultdict(list)
        self._training: dict[int, list[Predictions]] = defaultdict(list)

    def extend(self, repeats: int) -> None:
        """Fit what is missing of this many repeats of the largest size, and of fewer of the others."""
        design = self._design
        draws = [draw for repeat in self.splits[:repeats] for draw in repeat]
        smaller = len(design.draws)
        if smaller >= FOLDS:
            needed = int(np.searchsorted(self._first_split, smaller))
            smaller = self._first_split[max(needed, math.ceil(repeats / _ROTATIONS_A_SMALLER_ONE))]
        fits = [
            self._fit(size, split, draw)
            for size in design.sizes.tolist()
            for split, draw in enumerate(draws if size == design.sizes[-1] else draws[:smaller])
            if (size, split) not in self._planned
        ]
        self._planned.update((fit.size, fit.split) for fit in fits)
        self._fitter.run(fits, self._record)

    def curve(self, facts: Facts) -> Curve:
        """The curve so far. A repeat that the budget cut short counts only where its size has no whole one."""
        held_out = {
            (size, repeat): _in_order(fits)
            for (size, repeat), fits in self._held_out.items()
            if not self.log.left_out or not repeat or len(fits) == len(self.splits[repeat])
        }
        training = {size: _in_order(fits) for size, fits in self._training.items()}
        probabilities = _in_order(
            [Predictions(fit.split, np.asarray(fit.test), p) for fit, p in self._fitter.probabilities.items()]
        )
        responses = Responses(self.scorer, held_out, self._training_scorer, training, facts, probabilities)
        log = deepcopy(self.log)
        sizes, scores = responses.table(log.fail_scoring)
        planned = np.full((len(self._design.sizes), scores.shape[1]), np.nan)
        planned[np.isin(self._design.sizes, sizes)] = scores
        return responses.curve(**log.summary(self._design.sizes, planned))

    def _fit(self, size: int, split: int, draw: Draw) -> Fit:
        """The fit of one split at one size. Of small data, it is tested on every fold that it does not train on."""
        design = self._design
        train = draw.subset(size)
        test = draw.test
        if design.rotations and draw.structure.rows < LARGE_ROWS:
            test = draw.spare_folds(size)
        # A smaller size needs its training score only for its trend, which one split shows.
        rescored = None
        if size == design.sizes[-1] or split == 0:
            rescored = train[:: math.ceil(size / _MOST_RESCORED_ROWS)]
        with_probabilities = self._with_probabilities and size == design.sizes[-1]
        return Fit(self._name, size, split, train, test, draw.seed, rescored, with_probabilities)

    def _record(self, fit: Fit, response: np.ndarray) -> None:
        if fit.rescored is not None:
            response, own = np.split(response, [-len(fit.rescored)])
            self._training[fit.size].append(Predictions(fit.split, fit.rescored, own))
        repeat = int(np.searchsorted(self._first_split, fit.split, "right")) - 1
        rows = np.arange(len(response)) if fit.test is None else fit.test
        self._held_out[fit.size, repeat].append(Predictions(fit.split, rows, response))


def _in_order(fits: Sequence[Predictions]) -> list[Predictions]:
    """Fits end in any order, on which no sum may depend."""
    return sorted(fits, key=lambda fit: fit.split)


def _scorers(design: Design) -> tuple[Scorer, Scorer]:
    """What scores the predictions for the tested rows, and for the training rows."""
    problem = design.problem
    scorer = partial(scorer_of, problem.task, design.metric)
    training = scorer(problem.y, problem.sample_weight, design.draws[0].structure.groups)
    given = next(iter(problem.variants.values())).test
    if given:
        return scorer(given[1], given[2], design.test_groups), training
    return training, training


def guess_scores(design: Design) -> dict[str, float]:
    """The score of each way of ignoring the inputs, on the tested rows."""
    problem = design.problem
    scorer, _ = _scorers(design)
    rows = _tested_rows(design)
    scores = {}
    known = np.unique(np.concatenate([draw.order for draw in design.draws]))
    weight = None if problem.sample_weight is None else problem.sample_weight[known]
    for name, guess in problem.task.guesses(problem.y[known], weight, problem.response).items():
        with suppress(Exception):  # The user's own metric may be undefined for a constant.
            scores[name] = scorer.score(rows, np.broadcast_to(guess, (len(rows), *np.shape(guess))))
    return scores


def _tested_rows(design: Design) -> np.ndarray:
    (variant,) = design.problem.variants.values()
    if variant.test:
        return np.arange(len(variant.test[1]))
    draws = chain(*_repeats_of(design)[:FOLDS])
    return np.unique(np.concatenate([np.asarray(draw.test) for draw in draws]))


def _repeats_of(design: Design) -> Sequence[Sequence[Draw]]:
    """The splits of each repeat: a rotation of folds, or else a single one."""
    return design.rotations or [[draw] for draw in design.draws]


def _facts(design: Design, have: int | None) -> Facts:
    problem = design.problem
    rows = _tested_rows(design)
    (variant,) = problem.variants.values()
    strata = problem.task.strata((variant.test[1] if variant.test else problem.y)[rows])
    shape = getattr(variant.X, "shape", ())
    return Facts(
        have=have or len(problem.y),
        columns=math.prod(shape[1:]) if len(shape) > 1 else None,
        trivial=next(iter(guess_scores(design).values()), None),
        minority=None if strata is None else max(len(rows) - int(np.bincount(strata).max()), 1),
        classes=len(problem.task.class_names) or None,
        split=design.split,
    )
