"""One order of the images, whose every beginning is a fair sample, and the experiment on such a sample."""

from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from enoughdata._inputs._dataset import Examples
from enoughdata._kinds._experiment import Experiment, design_of
from enoughdata._rows import take

_TRAINED_A_TESTED = 4


def fair_order(whole: Experiment) -> np.ndarray:
    """The positions of the audited images, with the classes in proportion.

    It follows the images' digests and no seed, so another seed or a few more images leave a sample much the
    same, and its stored features useful. Every fifth image is of the test set, while there are some.
    """

    def ordered(part: Examples) -> np.ndarray:
        by_digest = np.argsort(whole.dataset.media.digests[part.X], kind="stable")
        return part.X[by_digest[np.argsort(turns(whole, part.y[by_digest], as_shares=True), kind="stable")]]

    train, *tests = map(ordered, whole.dataset.parts)
    places = [np.arange(len(train)), *(_TRAINED_A_TESTED * np.arange(len(test)) for test in tests)]
    return np.concatenate([train, *tests])[np.argsort(np.concatenate(places), kind="stable")]


def turns(experiment: Experiment, y: np.ndarray, as_shares: bool = False) -> np.ndarray:
    """For each row, how many earlier rows have its class; ``as_shares``, out of all that have it."""
    strata = experiment.task.strata(y)
    grouped = pd.Series(np.zeros(len(y))).groupby(np.zeros(len(y)) if strata is None else strata)
    return (grouped.cumcount() / (grouped.transform("size") if as_shares else 1)).to_numpy()


def on_sample(whole: Experiment, rows: np.ndarray, inputs: Any, model: Any) -> Experiment:
    """The experiment on the images at the positions ``rows``, of which the model gets the first ``inputs``.

    Equal rows get equal subsets and test rows, so that their curves pair. Chosen sizes are kept if they fit.
    """
    positions = pd.Index(rows)

    def sampled(part: Examples) -> Examples:
        found = positions.get_indexer(part.X)
        return replace(part.where(found >= 0), X=take(inputs, found[found >= 0]))

    dataset, chosen = (
        whole.dataset.with_parts(list(map(sampled, whole.dataset.parts))),
        whole.options.sizes is not None,
    )
    design = design_of(
        dataset, replace(whole.options, task=whole.task.name, sizes=1 if chosen else None), model
    )
    if chosen:
        largest = min(draw.largest(per_class=False) for draw in chain(design.draws, *design.rotations))
        design = replace(design, sizes=np.unique(np.minimum(whole.design.sizes, largest)))
    return replace(whole, dataset=dataset, design=design)
