"""One order of the images, whose every beginning is a fair sample, and the experiment on such a sample."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from enoughdata._audit._setup import Setup, design_of
from enoughdata._audit._subject import Subject
from enoughdata._rows import take

_TRAINED_A_TESTED = 4


def fair_order(whole: Setup, digests: np.ndarray) -> np.ndarray:
    """The places of the audited images, which are the subjects' ``X``, with the classes in proportion.

    It follows the images' digests and no seed, so another seed or a few more images leave a sample much the
    same, and its stored features useful. Every fifth image is of the test set, while there are some.
    """
    classify = whole.design.problem.target.classes is not None

    def ordered(subject: Subject) -> np.ndarray:
        by_digest = np.argsort(digests[subject.X], kind="stable")
        strata = pd.Series(subject.y[by_digest] if classify else np.zeros(len(by_digest)))
        grouped = strata.groupby(strata)
        depth = (grouped.cumcount() / grouped.transform("size")).to_numpy()
        return subject.X[by_digest[np.argsort(depth, kind="stable")]]

    train = ordered(whole.subject)
    if whole.test is None:
        return train
    test = ordered(whole.test)
    turns = np.concatenate([np.arange(len(train)), _TRAINED_A_TESTED * np.arange(len(test))])
    return np.concatenate([train, test])[np.argsort(turns, kind="stable")]


def on_sample(whole: Setup, rows: np.ndarray, inputs: Any, model: Any, sizes: Any) -> Setup:
    """The setup for the images at the places ``rows``, of which the model gets the first ``inputs``.

    Equal rows get equal subsets and test rows, so that their curves pair. Chosen ``sizes`` are kept if they fit.
    """
    places = pd.Index(rows)

    def part(subject: Subject) -> Subject:
        found = places.get_indexer(subject.X)
        return replace(subject.where(found >= 0), X=take(inputs, found[found >= 0]))

    subject, test, planned = part(whole.subject), whole.test and part(whole.test), whole.design
    options = {"metric": planned.metric, "task": planned.problem.target.task, "repeats": len(planned.draws)}
    chosen = None if sizes is None else planned.sizes
    design = design_of(subject, test, model, whole.seed, sizes=None if chosen is None else 1, **options)
    if chosen is not None:
        largest = min(draw.largest(per_class=False) for draw in design.draws)
        design = replace(design, sizes=np.unique(np.minimum(chosen, largest)))
    return replace(whole, subject=subject, test=test, design=design)
