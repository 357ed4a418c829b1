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
) -> dict[str, Gain]:
    """Each rival's gain over the model, by the name that chooses it."""

    def gain_of(name: str, rival: Rival) -> Gain | None:
        design = replace(rival(runner.within(_SHARE)), sizes=curve.sizes[-FEWEST_SIZES:])
        return measure_gain(
            curve, log.measure(design, f"the model {name!r}", runner, _SHARE), experiment.goal
        )

    gains = {
        name: log.attempt(f"the model {name!r}", partial(gain_of, name, rival))
        for name, rival in experiment.analysis.rivals(experiment).items()
    }
    return {name: gain for name, gain in gains.items() if gain}
