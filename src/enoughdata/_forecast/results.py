"""What a report holds of a curve and its future. The fields are the keys of ``report.json``."""

from dataclasses import dataclass, field

import numpy as np

from enoughdata._curves.curve import Estimate, Interval
from enoughdata._forecast.forecast import NeededSize
from enoughdata._forecast.pilot import Distribution
from enoughdata._forecast.plan import Plan
from enoughdata._forecast.trend import Evidence


@dataclass(frozen=True)
class ScoreAt(Estimate):
    """A score with ``n`` training examples, and its 90% interval."""

    n: float


@dataclass(frozen=True)
class Point(ScoreAt):
    """A forecast score, and the ``chance`` that it meets the goal, if there is one."""

    chance: float | None


@dataclass(frozen=True)
class BacktestPoint(ScoreAt):
    """A forecast from the sizes up to ``from_``, beside the score that was ``measured``."""

    from_: float
    measured: float
    held: bool


@dataclass(frozen=True)
class Trivial:
    """The score of a model that ignores its inputs, and the ``name`` of what it guesses."""

    name: str
    score: float


@dataclass(frozen=True, eq=False)
class Scores:
    """The ``scores`` of a curve, of shape (sizes, repeats)."""

    sizes: np.ndarray
    scores: np.ndarray


@dataclass(frozen=True, eq=False)
class CurveResult(Scores):
    """A measured curve, with the areas under it, its score now and the name of its shape.

    ``evidence`` is what else an audit knows of it.
    """

    autc: float
    autc_interval: Interval
    log_autc: float
    log_autc_interval: Interval
    now: ScoreAt
    shape: str | None
    trivial: Trivial | None = None
    evidence: Evidence | None = None


@dataclass(frozen=True, eq=False)
class PartResult:
    """The curve of one class or slice. ``climbing`` is None where its rows are too few to tell."""

    name: str
    rows: int
    sizes: np.ndarray
    means: np.ndarray
    now: float
    ahead: ScoreAt
    climbing: bool | None
    now_interval: Interval | None = None


@dataclass(frozen=True, eq=False)
class Band:
    """The 5, 25, 50, 75 and 95% ``quantiles`` of the score at each size."""

    sizes: np.ndarray
    quantiles: np.ndarray


@dataclass(frozen=True, kw_only=True)
class PlanResult(Plan):
    """A plan, with the terms that it was made on."""

    goal: float
    label_cost: float | None
    penalty: float | None
    rounds: int


@dataclass(frozen=True, eq=False)
class ForecastResult:
    """The forecast for someone who has ``have`` examples. It looks no further than ``reach``.

    ``distribution`` rebuilds an audit's forecast. Bare scores and reports of release 0.1 have none.
    """

    goal: float | None
    have: float
    reach: float
    points: list[Point] = field(default_factory=list)
    size_for_goal: NeededSize | None = None
    reached_at: float | None = None
    plan: PlanResult | None = None
    band: Band | None = None
    backtest: list[BacktestPoint] = field(default_factory=list)
    classes: list[PartResult] = field(default_factory=list)
    slices: list[PartResult] = field(default_factory=list)
    distribution: Distribution | None = None
