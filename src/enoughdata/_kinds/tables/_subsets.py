"""What the user's model scores with fewer columns: without the unrelated ones, and with the first k of a ranking."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from enoughdata._errors import count
from enoughdata._kinds._experiment import Experiment
from enoughdata._kinds._gain import change_at_end
from enoughdata._kinds._log import OutOfTimeError, StageLog
from enoughdata._kinds.tables._results import KeptColumns, SmallestSet
from enoughdata._kinds.tables._selection import ChosenColumns, with_selection
from enoughdata._kinds.tables.columns._ranking import rank_columns
from enoughdata._kinds.tables.columns._sample import draw_sample
from enoughdata._kinds.tables.columns._search import default_loss, fewest_enough
from enoughdata._running._runner import Arrays, Runner
from enoughdata.curves._pilot_curve import PilotCurve
from enoughdata.curves._statistics import Estimate
from enoughdata.report._results import Gain

_ENOUGH_TESTED = 2000  # Rows. More folds than it takes to test these would cost much and add little.
_MOST_RANKED_ROWS = 4000
_SHARE_OF_CURVE, _FEWEST_TRIES, _MOST_TRIES = 1 / 3, 4, 8


class Subsets:
    """Fits the model again at the curve's largest size, on the first of its splits."""

    def __init__(self, experiment: Experiment, curve: PilotCurve, runner: Runner, log: StageLog) -> None:
        self._experiment, self._curve, self._runner, self._log = experiment, curve, runner, log
        design, self._size = experiment.design, int(curve.sizes[-1])
        draws = list(design.rotations[0] if design.rotations else design.draws)
        if not design.rotations:
            draws = draws[: -(-_ENOUGH_TESTED // len(curve.responses.at(self._size)[0].rows))]
        rotations = [draws] if design.rotations else []
        self._design = replace(design, draws=draws, rotations=rotations, sizes=curve.sizes[-1:])
        self._names = [str(name) for name in experiment.dataset.train.frame.columns]

    def change_without(self, dropped: list[str]) -> Estimate:
        """The change in the score when those columns are dropped."""
        kept = np.flatnonzero(~np.isin(self._names, dropped))
        return self._change([kept] * len(self._design.draws), "the table without its unrelated columns")

    def ranking(self, costs: np.ndarray | None) -> list[str]:
        """From all the rows."""
        (order,) = self._rank({self._experiment.options.seed: np.arange(len(self._design.problem.y))}, costs)
        return [self._names[column] for column in order]

    def smallest(
        self, ranking: list[str], costs: np.ndarray | None, trimming: Gain | None
    ) -> SmallestSet | None:
        """The fewest of the ``ranking`` that are enough; or None, if the model loses no more than that to guessing."""
        curve, metric, columns = self._curve, self._design.metric, len(ranking)
        with_all, tolerance = float(curve.mean[-1]), self._experiment.options.max_loss
        tolerance = default_loss(metric, with_all) if tolerance is None else tolerance
        if curve.facts.trivial is not None and metric.sign * (with_all - curve.facts.trivial) <= tolerance:
            return None
        ends = (trimming.change.low, trimming.change.high) if trimming and trimming.change else (0, 0)
        lead = max(min(metric.sign * end for end in ends), 0)
        orders = self._rank({draw.seed: draw.subset(self._size) for draw in self._design.draws}, costs)
        changes = {columns: Estimate(0.0, 0.0, 0.0)}

        def is_enough(kept: int) -> bool | None:
            try:
                changes[kept] = self._change([order[:kept] for order in orders], count(kept, "column"))
            except OutOfTimeError:
                if len(changes) == 1:
                    raise
                self._log.warnings.append("The time budget cut short the search for the fewest columns.")
                return None
            return lead - metric.sign * changes[kept].value <= tolerance

        fewest = fewest_enough(columns, is_enough, self._tries())
        price = None if costs is None else np.cumsum(costs[[self._names.index(name) for name in ranking]])
        steps = [
            KeptColumns(kept, with_all + change.value, change, None if price is None else price[kept - 1])
            for kept, change in sorted(changes.items())
        ]
        saving = None if price is None else price[-1] - price[fewest - 1]
        return SmallestSet(
            columns=ranking[:fewest],
            tolerance=tolerance,
            baseline=with_all + metric.sign * lead,
            change=changes[fewest],
            saving=saving,
            steps=steps,
        )

    def _tries(self) -> int:
        """As many as train on a third as many rows as the curve did."""
        trained = sum(size * len(fits) for (size, _), fits in self._curve.responses.held_out.items())
        tries = _SHARE_OF_CURVE * trained / (self._size * len(self._design.draws))
        return int(np.clip(tries, _FEWEST_TRIES, _MOST_TRIES))

    def _change(self, columns: list[np.ndarray], what: str) -> Estimate:
        """Each draw's fit gets its own ``columns``."""
        design, variant = self._design, self._design.problem.variants["all"]
        selector = ChosenColumns(
            {draw.seed: np.sort(kept) for draw, kept in zip(design.draws, columns, strict=True)}
        )
        design = design.of({"kept": replace(variant, model=with_selection(variant.model, selector))})
        measured = self._log.measure(design, what, self._runner, 1)
        if measured.fits + sum(measured.failures.values()) < len(design.draws):
            raise OutOfTimeError
        return change_at_end(self._curve, measured)

    def _rank(self, rows_by_seed: dict[int, np.ndarray], costs: np.ndarray | None) -> list[np.ndarray]:
        if self._runner.out_of_time:
            raise OutOfTimeError
        train, task, runner = self._experiment.dataset.train, self._experiment.task.family, self._runner
        key = runner.key("ranking", [train.frame, train.y, train.groups, train.time, task, costs])
        calls = {}
        for seed, rows in rows_by_seed.items():
            rows = np.sort(np.random.default_rng(seed).permutation(rows)[:_MOST_RANKED_ROWS])
            dependence = {name: values[rows] for name, values in self._design.problem.dependence.items()}
            call = partial(_ranked, train.frame.iloc[rows], train.y[rows], dependence, task, costs, seed)
            calls[f"{key} {runner.key('rows', [rows])} {seed}"] = call
        ranked = runner.run(calls, label="Ranking the columns", keep=key is not None).found
        if len(ranked) < len(calls):
            raise OutOfTimeError
        return [arrays["order"] for arrays in ranked.values()]


def _ranked(X: Any, y: np.ndarray, dependence: dict[str, Any], task: str, costs: Any, seed: int) -> Arrays:
    groups, time = dependence.get("groups"), dependence.get("time")
    sample = draw_sample(X, y, groups=groups, time=time, task=task, most_rows=len(y), random_state=seed)
    return {"order": rank_columns(sample, costs)}
