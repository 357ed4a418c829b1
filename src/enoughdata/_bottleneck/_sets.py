"""The examples that bottlenecks are trained and judged on, and what a trained one says about them."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.neighbors import NearestNeighbors

from enoughdata._errors import InputError
from enoughdata._features import as_features, as_held_out_features
from enoughdata._rows import take
from enoughdata.curves._given import check_lengths, held_out, labelled_rows, rows_where, structure_of
from enoughdata.curves._near_duplicates import search_rows
from enoughdata.curves._splits import count_test_rows, draw_repeats
from enoughdata.curves._target import as_target, plain_target
from enoughdata.curves.tasks import choose_task

FEWEST_ROWS = 20

# What one network predicts, under "validation" and "test", and what the nearest training example in its
# features predicts, under "validation neighbour" and "test neighbour". Classes are their codes.
Predictions = dict[str, np.ndarray]


class Examples(NamedTuple):
    """Inputs, with class codes of shape (n,) or numbers of shape (n, outputs)."""

    X: Any
    y: np.ndarray


@dataclass(frozen=True, eq=False)
class Sets:
    """``held`` has the ``"validation"`` examples and perhaps ``"test"`` ones. Regression has no labels."""

    train: Examples
    held: dict[str, Examples]
    labels: np.ndarray | None

    @property
    def classes(self) -> int:
        """The number of classes, or 0."""
        return 0 if self.labels is None else len(self.labels)

    def losses(self, part: str, predicted: np.ndarray) -> np.ndarray:
        """Each held-out example's loss, scaled so that 1 less their mean is the accuracy, or R²."""
        y = self.held[part].y
        if self.classes:
            return (predicted != y).astype(float)
        spread = np.where(y.var(axis=0) > 0, y.var(axis=0), 1)
        return (np.square(predicted.reshape(y.shape) - y) / spread).mean(axis=1)

    def guesses(self, part: str) -> np.ndarray:
        """The predictions of a model without inputs: the commonest class, or the mean."""
        guess = np.bincount(self.train.y).argmax() if self.classes else self.train.y.mean(axis=0)
        return np.broadcast_to(guess, self.held[part].y.shape)

    def copied_share(self) -> float:
        """Of the validation examples, those with a copy among the training ones; 0 unless the inputs are numbers."""
        try:
            train = as_features(self.train.X)
            held = as_held_out_features(self.held["validation"].X, "validation features", self.train.X)
        except InputError:
            return 0.0
        checked, pairs = search_rows(pd.DataFrame(np.vstack([train, held]), copy=False)).sample()
        pairs = np.sort(pairs, axis=1)
        copied = np.unique(pairs[(pairs[:, 0] < len(train)) & (pairs[:, 1] >= len(train)), 1])
        return len(copied) / max(int((checked >= len(train)).sum()), 1)

    def by_neighbour(self, train: np.ndarray, held: dict[str, np.ndarray]) -> Predictions:
        """The target of the nearest training example, from the features of each set."""
        index = NearestNeighbors(n_neighbors=1).fit(train)
        return {
            f"{part} neighbour": self.train.y[index.kneighbors(features, return_distance=False)[:, 0]]
            for part, features in held.items()
        }


def split(
    X: Any,
    y: Any,
    *,
    task: str | None,
    model: Any,
    validation: Any,
    test: Any,
    groups: Any,
    time: Any,
    seed: int,
) -> tuple[Sets, list[str]]:
    """The sets, and notes on rows that were left out. Without ``validation``, a fifth of the rows are held out."""
    y = as_target(y)
    check_lengths(y, features=X, groups=groups, time=time)
    known = labelled_rows(y, "y")
    notes = [] if known.all() else [f"{(~known).sum():,} rows have no target and were left out."]
    X, y = rows_where(X, known), plain_target(y[known])
    if len(y) < FEWEST_ROWS:
        raise InputError(
            f"An effective dimension needs at least {FEWEST_ROWS} labelled rows, and there are {len(y)}. "
            "A clear answer takes about a thousand."
        )
    pairs = {name: held_out(pair, name, notes) for name, pair in (("validation", validation), ("test", test))}
    given = {name: pair for name, pair in pairs.items() if pair}
    target = choose_task(y, task, None, model)[0].of(y, *(pair[1] for pair in given.values()))

    def coded(labels: np.ndarray) -> np.ndarray:
        codes = target.strata(labels) if labels.ndim == 1 else None
        return labels.astype(float).reshape(len(labels), -1) if codes is None else codes

    train, held = (
        Examples(X, coded(y)),
        {name: Examples(pair[0], coded(pair[1])) for name, pair in given.items()},
    )
    if validation is None:
        structure = structure_of(y, target, groups, time, known)
        (draw,) = draw_repeats(structure, 1, seed, test_rows=count_test_rows(len(y), None))
        train, aside = (
            Examples(take(X, rows), train.y[rows]) for rows in (draw.order, np.asarray(draw.test))
        )
        held = {"validation": aside, **held}
    return Sets(train, held, getattr(target, "classes", None)), notes
