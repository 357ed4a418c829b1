"""The stages of an audit, in order. Each makes one frozen result from the experiment and the earlier results."""

from dataclasses import replace
from typing import Any

from enoughdata import __version__
from enoughdata._audit._cautions import data_warnings, skill_warnings
from enoughdata._audit._curve import first_answer, forecast_curve, measure_curve, with_trimming
from enoughdata._audit._dimension import begin_bottleneck
from enoughdata._audit._labels import measure_labels, pool_size, price_picking
from enoughdata._audit._law import fit_law_to_curve
from enoughdata._audit._planning import plan_study
from enoughdata._audit._privacy import private_values, redacted
from enoughdata._audit._reopened import with_decision
from enoughdata._audit._report import Report
from enoughdata._audit._rivals import measure_rivals, rival_gains
from enoughdata._files import plain
from enoughdata._inputs._request import Request
from enoughdata._kinds._experiment import Experiment
from enoughdata._kinds._kind import kind_of
from enoughdata._kinds._log import StageLog
from enoughdata._labels._findings import identifiers_of
from enoughdata._progress import WholeRun
from enoughdata._running._runner import Runner
from enoughdata.curves._experiment import FitLog
from enoughdata.curves._models import is_pairwise
from enoughdata.curves._pilot import count_rounds
from enoughdata.curves._pilot_curve import PilotCurve
from enoughdata.curves._statistics import Interval
from enoughdata.curves._trained import ALREADY_TRAINED
from enoughdata.report._label_results import LabelFindings
from enoughdata.report._results import Bottleneck, DataFacts, Method, Results

_SECONDS_TO_SPARE = 60
# Each stage's usual time, where the curve takes 1.
_TIMES = {"labels": 0.05, "inputs": 0.6, "models": 0.1, "dimension": 0.1, "planning": 0.05}


def run_audit(request: Request, runner: Runner) -> Report:
    """Read the data, and run the chosen stages. Only the curve's failure ends the audit."""
    times = {"curve": 1.0} | {stage: _TIMES.get(stage, 0) for stage in request.options.stages}
    with WholeRun(times, show=runner.progress) as runner.whole:
        return _run_stages(request, runner, runner.whole)


def _run_stages(request: Request, runner: Runner, progress: WholeRun) -> Report:
    kind, log, chosen = kind_of(request), StageLog(), request.options.stages
    whole = kind.set_up(request)
    if is_pairwise(whole.design.models["all"]):
        chosen = [stage for stage in chosen if stage == "forecast"]
        log.warnings.append("The columns of a precomputed kernel are examples, so only its curve was judged.")
    log.alarms.extend(note for note in whole.design.notes if note == ALREADY_TRAINED)
    log.alarms.extend(
        log.attempt("what gives the target away", lambda: whole.analysis.give_aways(whole)) or []
    )
    pool = pool_size(whole, request, log)
    progress.begin("curve", count_rounds(whole.design))
    experiment = whole.analysis.prepare(whole, runner)
    if "inputs" in chosen and runner.deadline.remaining is None:
        log.attempt("what the inputs waste", lambda: experiment.analysis.begin_inputs(experiment, runner))
    curve, measured = measure_curve(experiment, len(whole.dataset.train), runner)
    metric, noun = experiment.design.metric, kind.view.noun
    if set(chosen) != {"forecast"} and curve.reused < curve.fits:
        progress.say(first_answer(curve, measured, noun))

    dimensions = bottleneck = forecast = law = planning = labels = picking = finish_bottleneck = None
    # The inputs matter more and use up a budget, so only a generous one lets the dimension go first.
    if "dimension" in chosen and runner.deadline.allows(_SECONDS_TO_SPARE):
        finish_bottleneck = begin_bottleneck(experiment, curve, runner)
        if runner.deadline.remaining is not None:
            bottleneck = finish_bottleneck()
    progress.begin("labels")
    if "labels" in chosen:
        labels = log.attempt(
            "which labels are wrong", lambda: measure_labels(whole, experiment, curve, runner, log)
        )
    if size := pool:
        picking = log.attempt(
            "what picking saves", lambda: price_picking(whole, experiment, size, curve, runner, log)
        )
    progress.begin("inputs", 5)
    if "inputs" in chosen:
        dimensions = log.attempt(
            "what the inputs waste", lambda: experiment.analysis.judge_inputs(experiment, curve, runner, log)
        )
    progress.begin("models")
    rivals = measure_rivals(experiment, curve, runner, log) if "models" in chosen else {}
    progress.begin("dimension")
    if "dimension" in chosen and bottleneck is None:
        bottleneck = (finish_bottleneck or begin_bottleneck(experiment, curve, runner))()
    progress.begin("planning")
    log.warnings.extend(curve.warnings)
    evidence = with_trimming(curve, dimensions.cost if dimensions else None)
    if "forecast" in chosen:
        forecast, warnings = forecast_curve(experiment, curve, evidence)
        log.warnings.extend(warnings)
    if isinstance(found := bottleneck, Bottleneck):
        law = log.attempt("the law", lambda: fit_law_to_curve(curve, found, experiment.goal, forecast))
    gains = rival_gains(experiment, curve, rivals, log)
    if "planning" in chosen:
        planning = plan_study(experiment, curve, rivals, forecast, runner, log)

    private = private_values(whole.dataset)
    alarms = [redacted(alarm, private) for alarm in log.alarms]
    warnings = [
        *log.alarms,
        *skill_warnings(measured, metric),
        *request.options.forecast.read_goal(metric)[1],
        *experiment.dataset.notes,
        *data_warnings(whole, noun),
        *log.warnings,
    ]
    results: Results[Any, Any] = Results(
        kind=kind.name,
        metric=metric.name,
        greater_is_better=metric.greater_is_better,
        metric_range=Interval(*metric.range),
        source=whole.dataset.origin,
        data=experiment.analysis.describe(_facts(whole), experiment.dataset),
        curve=replace(measured, evidence=evidence),
        forecast=forecast,
        dimensions=dimensions,
        effective_dimension=bottleneck.dimension if isinstance(bottleneck, Bottleneck) else None,
        bottleneck=bottleneck,
        law=law,
        rivals=gains,
        planning=planning,
        labels=labels,
        picking=picking,
        alarms=alarms,
        warnings=list(dict.fromkeys(redacted(warning, private) for warning in warnings)),
        method=_method(experiment, [curve, *log.curves], log.refits),
    )
    report = Report(plain(with_decision(results, kind.view, request.options.forecast)))
    if isinstance(labels, LabelFindings):
        report._identifiers = identifiers_of(labels, whole)
    return report


def _facts(experiment: Experiment) -> DataFacts:
    dataset, task = experiment.dataset, experiment.task
    groups = experiment.design.draws[0].structure.groups
    return DataFacts(
        rows=len(dataset.train),
        columns=dataset.train.frame.shape[1],
        task=task.name,
        target=dataset.columns.get("y"),
        classes=len(task.class_names) or None,
        events=task.events(dataset.train.y),
        positive_class=task.positive_class,
        groups=None if groups is None or dataset.only_copies_are_grouped else groups.max() + 1,
        roles={role: name for role, name in dataset.columns.items() if role != "y"},
        ignored=dataset.ignored,
    )


def _method(experiment: Experiment, curves: list[PilotCurve], refits: list[FitLog]) -> Method:
    main, train, test = curves[0], experiment.dataset.train, experiment.dataset.test
    has_groups = all(part.groups is not None for part in experiment.dataset.parts)
    return Method(
        enoughdata=__version__,
        model=experiment.model_description,
        repeats=main.scores.shape[1],
        seed=experiment.options.seed,
        test="given" if test else "random" if train.time is None else "latest",
        test_rows=main.tested,
        groups_apart=has_groups and not experiment.dataset.only_copies_are_grouped,
        weighted=train.sample_weight is not None,
        fits=sum(curve.fits for curve in curves) + sum(log.done for log in refits),
        reused=sum(curve.reused for curve in curves) + sum(log.reused for log in refits),
    )
