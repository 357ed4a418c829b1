"""What the user asks of a forecast."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np

from enoughdata._curves.metrics import Metric
from enoughdata._errors import InputError, need_number, option
from enoughdata._forecast.distribution import check_goal
from enoughdata._forecast.plan import check_plan_options, read_confidence
from enoughdata._notes import Note


@dataclass(frozen=True)
class ForecastOptions:
    """The goal as it was typed, the terms on which labels would be bought, and more sizes to forecast ``at``."""

    goal: float | str | None = None
    confidence: float = 0.8
    label_cost: float | None = None
    penalty: float | None = None
    rounds: int = 3
    at: Any = None
    currency: str | None = None
    spend: float | None = None  # The money for the whole campaign, from its first round on.

    def __post_init__(self) -> None:
        object.__setattr__(self, "confidence", read_confidence(self.confidence))
        check_plan_options(self.label_cost, self.penalty, self.rounds)
        if self.goal is None and self.penalty is not None:
            raise InputError(f"A penalty is for missing a goal. Give one, such as {option('goal', 0.9)}.")
        if self.spend is not None:
            need_number(option("spend").removesuffix("="), self.spend)
            if self.label_cost is None:
                raise InputError(
                    f"To spend money on labels, give their price, such as {option('label_cost', 0.5)}."
                )
        if self.currency is not None and not (isinstance(self.currency, str) and self.currency.strip()):
            raise InputError(f"A currency is a sign or a name, such as $ or EUR; got {self.currency!r}.")
        for n in self.sizes:
            if isinstance(n, bool) or not isinstance(n, Real) or not 0 < float(n) < np.inf:
                raise InputError(
                    f"A size is a positive number of examples, such as {option('at', 6000)}; got {n!r}."
                )

    @property
    def sizes(self) -> list[Any]:
        """``at`` as a list."""
        return [] if self.at is None else np.ravel(np.array(self.at, object)).tolist()

    def notes_on_budget(self, has_budget: bool) -> list[Note]:
        """Beside a price, a time budget may have been meant as money."""
        if not has_budget or self.label_cost is None or self.spend is not None:
            return []
        said = f"{option('budget')} is a time limit in seconds. The money for labels is {option('spend')}."
        return [Note.info("budget_is_time", said)]

    def per_example(self, votes_each: float | None) -> "ForecastOptions":
        """Where a label is the consensus of several votes, the user's price is that of one vote."""
        if self.label_cost is None or votes_each is None:
            return self
        return replace(self, label_cost=self.label_cost * votes_each)

    def check_goal(self, metrics: Sequence[Metric]) -> None:
        """Refuse a goal that none of these metrics can take."""
        if self.goal is None:
            return
        self._typed()  # A goal that is no number needs no word on metrics.
        faults = []
        for metric in metrics:
            try:
                self.read_goal(metric)
                return
            except InputError as fault:
                faults.append(fault)
        if len(faults) == 1:
            raise faults[0]
        raise InputError(f"{faults[0]} If it is in another metric, name that with {option('metric')}.")

    def read_goal(self, metric: Metric) -> tuple[float | None, list[Note]]:
        """The goal as a score, and a note if a bare number had to be read as a percentage."""
        if self.goal is None:
            return None, []
        value, has_percent_sign = self._typed()
        # Nobody aims at 1.2% accuracy: that is a goal past 100%, and is refused as one.
        least_percentage = 2 if metric.greater_is_better else 1
        notes = []
        score = value
        if has_percent_sign:
            score = value / 100
        elif metric.range[1] == 1 and least_percentage <= value <= 100:
            score = value / 100
            said = f"The goal {value:g} was read as {value:g}%, that is {score:g}."
            notes.append(Note.info("goal_in_percent", said))
        check_goal(score, metric)
        return score, notes

    def _typed(self) -> tuple[float, bool]:
        """The goal's number, and whether a percent sign follows it."""
        text = str(self.goal).strip()
        try:
            return float(text.removesuffix("%")), text.endswith("%")
        except ValueError as error:
            raise InputError(f"The goal {text!r} is not a number. Write it as 0.95 or 95%.") from error
