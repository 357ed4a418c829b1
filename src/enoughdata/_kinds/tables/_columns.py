"""The audit's verdicts on columns: kept in the store, and sized to the time that is left."""

from collections.abc import Callable
from functools import partial
from time import monotonic
from typing import Any

from enoughdata._errors import listing, option
from enoughdata._files import plain
from enoughdata._inputs._dataset import Examples
from enoughdata._kinds._experiment import Experiment
from enoughdata._kinds.tables._results import ColumnFindings
from enoughdata._kinds.tables.columns._verdicts import MOST_ROWS, Dimensions, find_dimensions
from enoughdata._running._deadline import Deadline
from enoughdata._running._runner import Runner
from enoughdata.curves._metrics import Metric
from enoughdata.report._json import typed

_TRIAL_ROWS = 300


def begin_verdicts(experiment: Experiment, runner: Runner) -> Callable[[], ColumnFindings]:
    """The function gives the findings, but for the cost."""
    train, task, seed = experiment.dataset.train, experiment.task.family, experiment.options.seed
    metric = experiment.design.metric
    depends_on = [train.frame, train.y, train.groups, train.time, task, seed, metric.name]
    judge = partial(_judge, train, task, metric, seed, runner.deadline)
    found = runner.begin("verdicts", depends_on, lambda: judge, "Judging the columns")
    return lambda: typed(found(), ColumnFindings)


def _judge(train: Examples, task: str, metric: Metric, seed: int, deadline: Deadline) -> dict[str, Any]:
    wanted = min(len(train.y), MOST_ROWS)

    def judged(rows: int) -> Dimensions:
        options = {"groups": train.groups, "time": train.time, "task": task, "max_rows": rows}
        return find_dimensions(train.frame, train.y, seed, metric=metric, **options)

    if deadline.remaining is None or wanted <= _TRIAL_ROWS:
        found = judged(wanted)
    else:
        start, found = monotonic(), judged(_TRIAL_ROWS)
        affordable = int(_TRIAL_ROWS * deadline.remaining / (monotonic() - start))
        if affordable >= min(2 * _TRIAL_ROWS, wanted):
            found = judged(min(affordable, wanted))
    return _summary(found, cut_short=found.rows < wanted)


def _summary(found: Dimensions, cut_short: bool) -> dict[str, Any]:
    def names(columns: list[Any]) -> list[str]:
        return [str(column) for column in columns]

    evidence = found.evidence.assign(recovered_from=found.evidence["recovered_from"].map(names))
    return plain(
        {
            "verdicts": found.verdicts.to_dict(),
            "evidence": evidence.drop(columns="verdict").to_dict("index"),
            "groups": [names(group) for group in found.groups],
            "identifiers": names(found.identifiers),
            "leaks": names(found.leaks),
            "rows": found.rows,
            "cut_short": cut_short,
        }
    )


def identifier_warnings(findings: ColumnFindings) -> list[str]:
    """Name the columns that name the rows."""
    if not (identifiers := findings.identifiers):
        return []
    return [
        f"{listing(identifiers, most=20)} {'looks' if len(identifiers) == 1 else 'look'} like an identifier (ID): "
        "nearly every row has its own value. A model can learn the rows' order from one, so leave it out "
        f"with {option('ignore')}."
    ]
