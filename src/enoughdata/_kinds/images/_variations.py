"""Paired curves of the audit's model on other views of a sample of the images."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from enoughdata._kinds._experiment import Experiment
from enoughdata._kinds._log import OutOfTimeError, StageLog
from enoughdata._kinds.images._image_set import ImageSet, View
from enoughdata._kinds.images._learners import Learner
from enoughdata._kinds.images._sample import on_sample
from enoughdata._rows import take
from enoughdata._running._runner import Arrays, Runner
from enoughdata.curves._pilot_curve import PilotCurve

_LOOKING_SHARE = 0.6  # Of a view's time; its fits get the rest.


@dataclass(frozen=True, eq=False)
class Variations:
    """``rows`` are the positions of the curve's images, in a fair order, and ``seen`` is the learner's look at them.

    A sample needs ``fewest`` images.
    """

    whole: Experiment
    learner: Learner
    rows: np.ndarray
    seen: Arrays
    fewest: int
    log: StageLog = field(default_factory=StageLog)
    _baselines: dict[bytes, PilotCurve] = field(default_factory=dict)

    @property
    def images(self) -> ImageSet:
        """All the images."""
        return self.whole.dataset.media

    def beside(self, curve: PilotCurve, log: StageLog) -> Self:
        """With the audit's own curve as the baseline of all its images."""
        return replace(self, log=log, _baselines={self.rows.tobytes(): curve})

    def sample(self, rows: np.ndarray, inputs: Any, model: Any = None) -> Experiment:
        """The experiment on some images; by default with the audit's model."""
        return on_sample(self.whole, rows, inputs, self.whole.model if model is None else model)

    def baseline(self, rows: np.ndarray, runner: Runner, share: float) -> PilotCurve:
        """The curve of some images as the audit's model saw them."""
        if (key := rows.tobytes()) not in self._baselines:
            order = np.argsort(self.rows)
            inputs = take(self.seen["inputs"], order[np.searchsorted(self.rows, rows, sorter=order)])
            self._baselines[key] = self.log.measure(
                self.sample(rows, inputs).design, "the sample", runner, share
            )
        return self._baselines[key]

    def in_view(self, rows: np.ndarray, view: View, what: str, runner: Runner, share: float) -> PilotCurve:
        """The curve of some images in another view."""
        if runner.out_of_time:
            raise OutOfTimeError
        seen = self.learner.look(self.images, rows, view, runner.within(0.9), f"Preparing {what}")
        if len(seen.get("inputs", ())) < len(rows):
            raise OutOfTimeError
        return self.log.measure(self.sample(rows, seen["inputs"]).design, what, runner, share)

    def to_try(self, rows: np.ndarray, views: int, runner: Runner) -> np.ndarray:
        """As many of the first ``rows`` as there is time to try in this many views."""
        count = min(len(rows), max(self.learner.most_tried, 2 * self.fewest))
        if (remaining := runner.deadline.remaining) is not None and (each := self.seen["seconds"].mean()):
            affordable = int(_LOOKING_SHARE * remaining * runner.jobs / (views * each))
            if affordable < min(count, self.fewest):
                raise OutOfTimeError
            count = min(count, affordable)
        return rows[:count]
