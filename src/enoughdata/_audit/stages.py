"""The stages of an audit, in order."""

import os
import re
from collections.abc import Set
from dataclasses import replace
from functools import partial
from typing import Any

from enoughdata import __version__
from enoughdata._audit.curve import first_answer, forecast_curve, measure_curve, with_trimming
from enoughdata._audit.dimension import begin_bottleneck, fit_law_to_curve
from enoughdata._audit.labels import measure_labels, pool_size, price_picking
from enoughdata._audit.planning import plan_study
from enoughdata._audit.report import Report, with_decision
from enoughdata._curves.curve import Interval
from enoughdata._curves.fitter import FitLog
from enoughdata._curves.metrics import Metric
from enoughdata._curves.models import ALREADY_TRAINED, is_pairwise
from enoughdata._curves.pilot import count_rounds
from enoughdata._curves.predictions import PilotCurve
from enoughdata._data.dataset import Dataset
from enoughdata._data.request import Request
from enoughdata._errors import count, option
from enoughdata._files import plain
from enoughdata._forecast.pooling import FEWEST_SIZES
from enoughdata._forecast.results import CurveResult
from enoughdata._io.columns import as_levels, column_type
from enoughdata._io.identifiers import may_identify
from enoughdata._kinds.experiment import Experiment, Rival, StageLog, can_spare_picked, measure_gain
from enoughdata._kinds.kind import kind_of
from enoughdata._labels.check import identifiers_of
from enoughdata._printable import without_contact_details
from enoughdata._report.results import NO_SKILL, Bottleneck, DataFacts, Gain, LabelFindings, Method, Results
from enoughdata._running.progress import WholeRun
from enoughdata._running.runner import Runner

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


_SECRET_NAME = re.compile(r"KEY|TOKEN|SECRET|PASS|CREDENTIAL|AUTH|URL|URI|DSN", re.IGNORECASE)
_SHORTEST_SECRET = 6
_QUOTED = re.compile(r"""(?<!\w)(['"])(.+?)\1(?!\w)""")


def private_values(dataset: Dataset) -> set[str]:
    """The texts in the columns that could tell who a row is about. Names of columns and classes are none."""
    values: set[str] = set()
    public: set[str] = set()
    for part in dataset.parts:
        for table in (part.frame, part.others):
            public.update(map(str, table.columns))
            for _, column in table.select_dtypes(exclude=["number", "bool"]).items():
                if column_type(column) != "date" and may_identify(column):
                    values.update(as_levels(column)[1])
        if part.y.dtype.kind in "OU":
            public.update(map(str, part.y.ravel()))
        if part.groups is not None:
            values.update(name for name in part.groups if isinstance(name, str))
    return {value.strip().casefold() for value in values} - {value.casefold() for value in public}


def redacted(sentence: str, private: Set[str]) -> str:
    """A sentence without the ``private`` values that it quotes, contact details, or the values of secret variables.

    They come in through notes on odd cells, and through the error messages of a model.
    """
    for name, value in os.environ.items():
        if _SECRET_NAME.search(name) and len(value) >= _SHORTEST_SECRET:
            sentence = sentence.replace(value, "…")

    def hidden(quote: re.Match[str]) -> str:
        return "'…'" if quote[2].strip().casefold() in private else quote[0]

    return without_contact_details(_QUOTED.sub(hidden, sentence))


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
