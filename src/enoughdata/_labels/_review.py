"""What reviewing the suspects is worth."""

import math
from itertools import combinations

import numpy as np

from enoughdata._kinds._gain import paired_change
from enoughdata._labels._fits import Refitter, without
from enoughdata._labels._suspects import answers, suspect
from enoughdata.curves._pooling import Predictions, Scorer
from enoughdata.curves._statistics import Estimate

_FOLDS, _ENOUGH_TESTED = 4, 2000


def review_gain(refitter: Refitter, rows: np.ndarray, scorer: Scorer) -> Estimate | None:
    """The change in the score from training without the suspects, against the held-out labels as they were given.

    The suspects of each fold's training rows are found without that fold. A fit that leaves out two folds serves both.
    A review also turns wrong labels into right ones, so it should gain somewhat more.
    """
    parts = refitter.folds(rows, _FOLDS, np.random.default_rng([refitter.seed, 5]))
    if len(parts) < 3:
        return None
    outer = range(min(len(parts), math.ceil(_ENOUGH_TESTED / len(parts[0]))))
    pairs = [pair for pair in combinations(range(len(parts)), 2) if pair[0] in outer]
    splits = [(without(parts, *pair), np.concatenate([parts[k] for k in pair])) for pair in pairs]
    inner = dict(zip(pairs, answers(refitter, splits), strict=True))

    def cleaned(fold: int) -> np.ndarray:
        said = [
            (some, values, ~np.isin(some, parts[fold]))
            for pair, (some, values) in inner.items()
            if fold in pair
        ]
        found = suspect(refitter, [(some[kept], values[kept]) for some, values, kept in said])
        train = without(parts, fold)
        return train[~np.isin(train, found.rows[found.chance > 0.5])]

    tests = {fold: test for fold in outer if len(test := parts[fold][refitter.is_testable[parts[fold]]])}
    before = refitter.run([(without(parts, fold), test) for fold, test in tests.items()])
    after = refitter.run([(cleaned(fold), test) for fold, test in tests.items()])
    paired = [
        (Predictions(fold, test, old.response), Predictions(fold, test, new.response))
        for (fold, test), old, new in zip(tests.items(), before, after, strict=True)
        if old and new
    ]
    return paired_change(scorer, *zip(*paired, strict=True)) if paired else None
