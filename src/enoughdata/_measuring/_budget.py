"""What runs will cost, and which of them tighten a forecast most for their time."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence

import numpy as np

from enoughdata._measuring._plan import Run

# Rough figures for the logarithm of a loss against doublings of the size: the spread of its slope, the drift of
# that slope over one doubling, and the noise of one run. Only their proportions matter.
_SLOPE, _DRIFT, _NOISE = 0.2, 0.04, 0.06
_AHEAD = 2  # Doublings past all the items, where the forecast is to be tight.
_RUNGS = 5
_MARGIN = 1.1

Seconds = Callable[[int], float]


def expected_seconds(taken: Mapping[Run, float]) -> Seconds:
    """Fit seconds = a + b·n with a, b ≥ 0. One size cannot tell the two apart, so then it is all b."""
    n, seconds = np.array([run.n for run in taken], float), np.array(list(taken.values()))
    slope, start = np.polyfit(n, seconds, 1) if np.ptp(n) else (1.0, -1.0)
    if start < 0:
        slope, start = n @ seconds / (n @ n), 0.0
    elif slope < 0:
        slope, start = 0.0, seconds.mean()
    return lambda size: float(start + slope * size)


def forecast_variance(sizes: Sequence[int], target: float) -> float:
    """The variance of the log loss at ``target`` after runs at ``sizes``, for a line whose slope drifts.

    With u in doublings back from the target, that is 1 / (1ᵀ K⁻¹ 1), where K is the covariance of the runs
    given the target's loss: slope² · uv + drift² · min²(3 max − min) / 6, plus the noise.
    """
    u = np.log2(target / np.array(sizes, float))
    near, far = np.minimum.outer(u, u), np.maximum.outer(u, u)
    covariance = _SLOPE**2 * near * far + _DRIFT**2 * near**2 * (3 * far - near) / 6
    return float(1 / np.linalg.solve(covariance + _NOISE**2 * np.eye(len(u)), np.ones(len(u))).sum())


def best_sizes(
    measured: Sequence[int], open_runs: Collection[Run], seconds: Seconds, left: float, largest: int
) -> list[int]:
    """The sizes to run in the time that is ``left``, in order: new ones from small to large, and then repeats.

    Each affordable top size gets a ladder of halvings below it, and the rest of the time goes to the runs that
    cut the variance most for each second. The plan with the least variance wins.
    """
    room, target, left = Counter(run.n for run in open_runs), largest * 2**_AHEAD, left / _MARGIN
    known = sorted({*room, *measured})
    plans = []
    for top in known:
        ladder = {min(known, key=lambda n: abs(np.log2(n / top) + rung)) for rung in range(_RUNGS)}
        plan = sorted(ladder - set(measured))
        while (spare := left - sum(map(seconds, plan))) >= 0:
            now = forecast_variance([*measured, *plan], target)
            gains = {
                n: (now - forecast_variance([*measured, *plan, n], target)) / max(seconds(n), 1e-9)
                for n in room
                if n <= top and room[n] > plan.count(n) and seconds(n) <= spare
            }
            if not gains:
                plans.append((now, plan))
                break
            plan.append(max(gains, key=gains.__getitem__))
    cheapest = [n for n in sorted(room) if n not in measured and seconds(n) <= left][:1]
    plan = min(plans)[1] if plans else cheapest
    new = sorted(set(plan) - set(measured))
    return [*new, *sorted((Counter(plan) - Counter(new)).elements(), reverse=True)]
