"""The checks that a row must pass before any of its claims is judged."""

from collections.abc import Callable

import numpy as np

from enoughdata.studies._declaration import Check, Measured
from enoughdata.studies._sweep import DEAD
from enoughdata.studies._verdicts import Effects, Evidence, exceeds

# How far above chance an accuracy must be shown to lie.
CLEAR_LEAD = 0.05
_MOST_DEAD = 0.05


def beats_guessing(accuracy: Callable[[Measured], Effects], chance: float) -> Check:
    """``accuracy`` is that of the easiest variants at the largest size: only from there can harm show."""
    return Check(
        "The models clearly beat guessing.",
        lambda m: exceeds("Accuracy at the largest size", accuracy(m), round(chance + CLEAR_LEAD, 3)),
    )


def at_most(quantity: str, value: float, bound: float) -> Evidence:
    """For a count or a share of this very run, which has no interval."""
    found = f"{quantity}: {value:.3f}; needs at most {bound:g}"
    return Evidence("reproduced" if value <= bound else "contradicted", found)


def _dead_share(m: Measured) -> Evidence:
    return at_most("Share of dead fits", float(np.mean(m[DEAD])), _MOST_DEAD)


FITS_ARE_ALIVE = Check("The fits are alive.", _dead_share)
