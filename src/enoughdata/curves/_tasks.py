"""Grouping fits into tasks, the units that travel to a worker."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from enoughdata.curves._fitting import Fit, Problem
from enoughdata.curves._models import final_step
from enoughdata.curves._stacking import FitsMany

# The training rows of a stacked task are all in memory at once, and are lost together if it is interrupted.
_MOST_STACKED_VALUES = 50_000_000
_MOST_STACKED_FITS = 64


def plan_tasks(
    problem: Problem, models: Mapping[str, Any], fits: Sequence[Fit], jobs: int
) -> list[list[Fit]]:
    """One task a fit, except that stackable fits of one size share as few tasks as keep every job busy."""
    tasks: list[list[Fit]] = []
    stacks: dict[tuple[type, int], list[Fit]] = defaultdict(list)
    for fit in fits:
        if isinstance(estimator := final_step(models[fit.variant]), FitsMany):
            stacks[type(estimator), fit.size].append(fit)
        else:
            tasks.append([fit])
    for stack in stacks.values():
        values = sum(len(fit.train) * _row_width(problem.variants[fit.variant].X) for fit in stack)
        parts = max(
            jobs, math.ceil(values / _MOST_STACKED_VALUES), math.ceil(len(stack) / _MOST_STACKED_FITS)
        )
        tasks.extend(stack[start::parts] for start in range(min(parts, len(stack))))
    return tasks


def _row_width(X: Any) -> int:
    """The values that one selected row holds in memory; none for a lazy data set."""
    return math.prod(X.shape[1:]) if hasattr(X, "shape") else 0
