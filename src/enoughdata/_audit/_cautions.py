"""What a reader should know about the data before believing its curve."""

from enoughdata._errors import count, option
from enoughdata._forecast._results import CurveResult
from enoughdata._kinds._experiment import Experiment, can_spare_picked
from enoughdata.curves._metrics import Metric
from enoughdata.report._results import NO_SKILL

_FEW_ROWS, _FEW_GROUPS = 200, 20


def data_warnings(experiment: Experiment, noun: str) -> list[str]:
    """Warnings that need no fit. ``noun`` is what one example is called."""
    train, design = experiment.dataset.train, experiment.design
    warnings = []
    rows = len(train)
    if rows < _FEW_ROWS:
        warnings.append(f"With only {rows} {noun}s to test on, every figure here is rough.")
    if (groups := design.draws[0].structure.groups) is not None and groups.max() < _FEW_GROUPS:
        warnings.append(f"With only {groups.max() + 1} groups, the scores depend on which few are held out.")
    if train.picked is not None and experiment.dataset.test is None:
        picked = count(train.picked.sum(), f"picked {noun}")
        warnings.append(
            f"The {picked} served for training only, since picked {noun}s are harder than most and would bias the "
            f"score. The forecast is for more {noun}s in today's mix of picked and random ones."
            if can_spare_picked(experiment.dataset)
            else f"Too few {noun}s were labelled at random to test on those alone. So the {picked} were tested "
            f"too, and the scores may be far too low. Label some random {noun}s, or give {option('test')}."
        )
    warnings += experiment.task.cautions(train.y, design.metric, noun)
    return warnings


def skill_warnings(curve: CurveResult, metric: Metric) -> list[str]:
    """A warning if the model is not clearly better than ignoring the inputs."""
    if curve.trivial is None or curve.now.exceeds(curve.trivial.score, metric.sign):
        return []
    return [f"{NO_SKILL} {curve.trivial.name}."]
