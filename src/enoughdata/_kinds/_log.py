"""Running the steps that a report can do without, and keeping what they have to say."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeVar

from enoughdata._errors import InputError
from enoughdata._running._runner import Runner
from enoughdata._running._stopped import StoppedError
from enoughdata.curves._design import Design
from enoughdata.curves._experiment import FitLog
from enoughdata.curves._models import describe
from enoughdata.curves._pilot import measure_pilot
from enoughdata.curves._pilot_curve import PilotCurve

Result = TypeVar("Result")


class OutOfTimeError(InputError):
    """The budget leaves no time for a step."""


@dataclass(frozen=True)
class StageLog:
    """What the stages leave beside their results: warnings, and every curve that they measured.

    ``alarms`` go before all other warnings, since they may make the curve a lie.
    """

    warnings: list[str] = field(default_factory=list)
    alarms: list[str] = field(default_factory=list)
    curves: list[PilotCurve] = field(default_factory=list)
    refits: list[FitLog] = field(default_factory=list)  # Of the fits that belong to no curve.

    def attempt(self, what: str, step: Callable[[], Result]) -> Result | None:
        """The step's result, or None and a warning. Only a failure of the store or the workers ends the audit."""
        try:
            return step()
        except OutOfTimeError:
            self.warnings.append(f"The time budget ran out before {what} was measured.")
        except StoppedError:
            raise
        except Exception as error:
            self.warnings.append(f"{what[:1].upper()}{what[1:]} could not be measured. {explained(error)}")
        return None

    def measure(self, design: Design, what: str, runner: Runner, share: float) -> PilotCurve:
        """The curve of a design with one variant, in that share of the time that is left."""
        if runner.out_of_time:
            raise OutOfTimeError
        curve = measure_pilot(design, runner.within(share), f"Measuring {what}")
        self.curves.append(curve)
        return curve

    def try_to_measure(self, design: Design, what: str, runner: Runner, share: float) -> PilotCurve | None:
        """`measure`, as an `attempt`."""
        return self.attempt(what, lambda: self.measure(design, what, runner, share))


def explained(error: Exception) -> str:
    """An error as a sentence."""
    return str(error) if isinstance(error, InputError) else f"It failed with {describe(error)}"
