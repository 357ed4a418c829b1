"""One run's learning rate, stopping and record. Both trainers leave these decisions here."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

from enoughdata.networks._protocol import Protocol

LOST = (math.inf, math.inf)


@dataclass
class _Plateau:
    """Counts epochs since the score last beat its best by more than ``tolerance``, as Keras does."""

    patience: int | None
    tolerance: float
    best: float = math.inf
    waited: int = 0

    def reached(self, score: float) -> bool:
        self.waited += 1
        if score < self.best - self.tolerance:
            self.best, self.waited = score, 0
        if self.waited != self.patience:
            return False
        self.waited = 0
        return True


@dataclass(eq=False)
class Schedule:
    """Learning rate and early stopping of one grid point. ``score`` ranks its final weights: lower is better."""

    protocol: Protocol
    learning_rate: float
    batch_size: int
    history: list[dict[str, float]] = field(default_factory=list)
    score: tuple[float, float] = LOST
    kept_epoch: int = 0
    outcome: str | None = None
    cuts: int = 0

    def __post_init__(self) -> None:
        self.rate = self.learning_rate
        self._stopping = _Plateau(self.protocol.patience, self.protocol.tolerance)
        self._cutting = _Plateau(self.protocol.plateau_patience, self.protocol.plateau_tolerance)

    def end_epoch(self, measured: dict[str, float]) -> bool:
        """Record an epoch's measurements, decide what comes next, and say whether to keep its weights."""
        protocol, epoch = self.protocol, len(self.history) + 1
        self.history.append({"epoch": epoch, "learning_rate": self.rate, **measured})
        part = "validation" if "validation_loss" in measured else "train"
        score = (measured[f"{part}_{protocol.monitor}"], measured[f"{part}_loss"])
        if not math.isfinite(measured["train_loss"] + score[1]):
            self.score, self.outcome = LOST, "diverged"
            return False

        if self._cutting.reached(score[0]):
            if self.cuts == protocol.max_cuts:
                self.outcome = "stopped early"
            self.rate *= protocol.cut_factor
            self.cuts += 1
        if epoch in protocol.cut_epochs:
            self.rate *= protocol.cut_factor
        if self._stopping.reached(score[0]):
            self.outcome = "stopped early"
        if epoch == protocol.max_epochs:
            self.outcome = "ran every epoch"

        if keep := score < self.score or not protocol.keep_best or part == "train":
            self.score, self.kept_epoch = score, epoch
        return keep


def winner(schedules: Sequence[Schedule]) -> Schedule:
    """The finished run with the best score; of equals, the first."""
    if finished := [run for run in schedules if run.outcome not in ("diverged", "dropped")]:
        return min(finished, key=lambda run: run.score)
    lowest = min(run.learning_rate for run in schedules)
    raise FloatingPointError(
        f"Training diverged at every learning rate, down to {lowest:g}. Add lower rates, or scale the inputs."
    )
