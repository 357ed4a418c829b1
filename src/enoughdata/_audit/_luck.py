"""How much a score owes to the luck of its test rows, where every repeat shares them."""

from contextlib import suppress

import numpy as np

from enoughdata.curves._design import Design
from enoughdata.curves._fitting import Fit

_RESAMPLES = 100


class Luck:
    """Keeps the response of the largest fit, to score it again on resampled test rows."""

    def __init__(self, design: Design) -> None:
        self._design = design
        self._largest: tuple[Fit, np.ndarray] | None = None

    def observe(self, fit: Fit, response: np.ndarray) -> None:
        """Fits end in any order, so of equally large ones the first repeat is kept."""
        if self._largest is None or (fit.size, -fit.repeat) > (
            self._largest[0].size,
            -self._largest[0].repeat,
        ):
            self._largest = fit, response

    def standard_error(self) -> float:
        """The bootstrap's standard deviation of that fit's score."""
        assert self._largest is not None
        fit, response = self._largest
        y, weight = self._design.truth(fit)
        scores = []
        for rows in np.random.default_rng(0).integers(len(y), size=(_RESAMPLES, len(y))):
            with suppress(Exception):  # A resample may lack what the metric needs, such as a second class.
                part = None if weight is None else weight[rows]
                scores.append(
                    self._design.problem.target.score(self._design.metric, y[rows], response[rows], part)
                )
        return float(np.std(scores)) if scores else 0.0
