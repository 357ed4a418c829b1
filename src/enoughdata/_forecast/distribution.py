"""The probability distribution of a curve's future, from which every answer of a forecast is read.

There are two. An audit's is a `TrendDistribution`. Bare scores get a `QuantileDistribution`.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import wraps
from typing import Any, Concatenate, ParamSpec, TypeVar
from weakref import WeakKeyDictionary

import numpy as np
from scipy.special import expit

from enoughdata._curves.curve import Curve, Estimate, check_level
from enoughdata._curves.metrics import Metric
from enoughdata._errors import InputError

FEWEST_SIZES = 3
REACH = 100  # A goal is looked for up to this many times the present size.
STEPS_A_DOUBLING = 48

Question = ParamSpec("Question")
Answer = TypeVar("Answer")


@dataclass(frozen=True)
class NeededSize:
    """The first size that reaches a goal, with its interval, given that one does.

    ``chance`` is the probability that one does, within 100 times the present size.
    """

    value: float
    low: float
    high: float
    chance: float


class Distribution(ABC):
    """A family of curves that continue the measured one: a curve for each quantile.

    Sizes are given to it in *doublings*: the logarithm to base 2 of a size divided by the largest measured size.
    """

    curve: Curve

    @abstractmethod
    def scores(self, doublings: np.ndarray, levels: Sequence[float]) -> np.ndarray:
        """Quantiles of the score, of shape (doublings, levels). A higher level is a worse score."""

    @abstractmethod
    def log_odds(self, goal: float, doublings: np.ndarray) -> np.ndarray:
        """The log odds that the score at each size is the goal or better."""

    @abstractmethod
    def needed_size(self, goal: float, level: float) -> NeededSize:
        """The likely first size that reaches the goal, with its interval at that ``level``."""

    @abstractmethod
    def reached_by(self, goal: float, have: float) -> tuple[np.ndarray, np.ndarray]:
        """Sizes to plan among, and the probability that the goal is reached at or before each."""

    @abstractmethod
    def met_from(self, goal: float) -> float | None:
        """The size from which the goal has been met. None unless the whole interval of the score now is past it."""

    @abstractmethod
    def gain(self, have: float, n: float) -> Estimate:
        """The change in the score from ``have`` examples to ``n``, without the doubt that both scores share."""

    def at(self, n: float, level: float = 0.9) -> Estimate:
        """The median score with ``n`` examples, and its central interval."""
        check_level(level)
        levels = [0.5, (1 - level) / 2, (1 + level) / 2]
        value, *ends = self.scores(self.doublings([n]), levels)[0].tolist()
        return Estimate(value, min(ends), max(ends))

    def chance(self, goal: float, n: float) -> float:
        """The probability that the score with ``n`` examples is the goal or better."""
        return float(expit(self.log_odds(goal, self.doublings([n])))[0])

    def doublings(self, sizes: Sequence[float] | np.ndarray) -> np.ndarray:
        """How many doublings past the largest measured size each size lies."""
        sizes = np.asarray(sizes, float)
        is_size = np.isfinite(sizes) & (sizes > 0)
        if not is_size.all():
            raise InputError(f"A size is a positive number of examples; got {sizes[~is_size][0]:g}.")
        return np.log2(sizes / self.curve.sizes[-1])


def remembered(
    ask: Callable[Concatenate[Distribution, Question], Answer],
) -> Callable[Concatenate[Distribution, Question], Answer]:
    """Keep a function's answers for as long as its distribution lives.

    A page decides for many goals, prices and sums of money, of which most ask the same questions.
    """
    answers: WeakKeyDictionary[Distribution, dict[Any, Answer]] = WeakKeyDictionary()

    @wraps(ask)
    def recall(future: Distribution, /, *args: Question.args, **kwargs: Question.kwargs) -> Answer:
        known = answers.setdefault(future, {})
        question = (args, *kwargs.items())
        if question not in known:
            known[question] = ask(future, *args, **kwargs)
        return known[question]

    return recall


def check_goal(goal: float, metric: Metric) -> None:
    """Refuse a goal that the metric cannot take."""
    lowest, highest = metric.range
    if not (math.isfinite(goal) and lowest <= goal <= highest):
        example = " Write a percentage as a fraction, such as 0.95." if highest == 1 else ""
        raise InputError(
            f"The goal {goal:g} is outside the range of {metric}, {lowest:g} to {highest:g}. "
            f"Choose a goal inside it.{example}"
        )


def is_past(score: Estimate, goal: float, metric: Metric) -> bool:
    """Whether the whole interval of a score is the goal or better."""
    return all(metric.sign * (end - goal) >= 0 for end in (score.low, score.high))


def is_worst_score(goal: float, metric: Metric) -> bool:
    """Whether every score reaches the goal."""
    return goal in metric.range and goal != metric.best
