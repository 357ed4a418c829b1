"""The stage that tries cheap rivals of the user's model, on the same rows."""

from dataclasses import replace
from functools import partial

from enoughdata._forecast._distribution import FEWEST_SIZES
from enoughdata._kinds._experiment import Experiment, Rival
from enoughdata._kinds._gain import measure_gain
from enoughdata._kinds._log import StageLog
from enoughdata._running._runner import Runner
from enoughdata.curves._pilot_curve import PilotCurve
from enoughdata.report._results import Gain

_SHARE = 0.5


def measure_rivals(
    experiment: Experiment, curve: PilotCurve, runner: Runner, log: StageLog
) -> dict[str, PilotCurve]:
    """The end of each rival's curve, by the name that chooses it."""

    def measure(name: str, rival: Rival) -> PilotCurve:
        design = replace(rival(runner.within(_SHARE)), sizes=curve.sizes[-FEWEST_SIZES:])
        return log.measure(design, f"the model {name!r}", runner, _SHARE)

    return {
        name: found
        for name, rival in experiment.analysis.rivals(experiment).items()
        if (found := log.attempt(f"the model {name!r}", partial(measure, name, rival)))
    }


def rival_gains(
    experiment: Experiment, curve: PilotCurve, rivals: dict[str, PilotCurve], log: StageLog
) -> dict[str, Gain]:
    """Each rival's gain over the model."""
    return {
        name: gain
        for name, other in rivals.items()
        if (gain := log.attempt(f"the model {name!r}", partial(measure_gain, curve, other, experiment.goal)))
    }
