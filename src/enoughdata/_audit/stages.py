"""An audit from its data set to its report: the curve, then each stage of one list, and then the decision.

A stage is a function from the `Audit` and the `Results` so far to those results with one more field filled.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from enoughdata import __version__
from enoughdata._audit.carrying import CARRIED_STAGES, carried_note, round_to_carry, with_carried
from enoughdata._audit.curve import (
    first_answer,
    forecast_curve,
    measure_curve,
    with_earlier_round,
    with_trimming,
)
from enoughdata._audit.dimension import begin_bottleneck, fit_law_to_curve
from enoughdata._audit.labels import measure_labels, pool_size, price_picking
from enoughdata._audit.notes import data_notes, for_sharing, skill_notes
from enoughdata._audit.planning import plan_study
from enoughdata._audit.report import Report
from enoughdata._curves.curve import Curve
from enoughdata._curves.models import is_pairwise
from enoughdata._curves.pilot import count_rounds
from enoughdata._data.dataset import Dataset
from enoughdata._data.options import AuditOptions
from enoughdata._errors import InputError, option, suggest
from enoughdata._forecast.distribution import FEWEST_SIZES
from enoughdata._kinds.door import Purpose
from enoughdata._kinds.experiment import Experiment, StageLog
from enoughdata._kinds.gain import measure_gain
from enoughdata._kinds.kind import Rival, plan_experiment
from enoughdata._labels.agreement import measure_agreement, price_further_votes, votes_each
from enoughdata._labels.cheap import check_cheap, price_cheap
from enoughdata._labels.check import identifiers_of
from enoughdata._labels.pick import can_pick
from enoughdata._notes import Note
from enoughdata._report.advice import with_decision
from enoughdata._results.findings import Bottleneck, Gain, LabelFindings, LeftOut
from enoughdata._results.results import AnyResults, DataFacts, Method, Results
from enoughdata._results.rounds import Progress, in_campaign
from enoughdata._running.progress import WholeRun
from enoughdata._running.runner import Runner

_RIVAL_SHARE = 0.5  # Of the time that a budget has left.
_LABELLER_SHARE = 0.8


@dataclass
class Audit:
    """What the stages work with.

    Attributes
    ----------
    whole
        All the examples, as they were read.
    experiment
        The same made ready for fitting: embedded, decoded, or cut down to a sample.
    pool
        How many unlabelled examples there are to pick from, if picking is to be priced.
    finish_bottleneck
        Waits for the effective dimension, which a worker measures while other stages run.
    """

    whole: Experiment
    experiment: Experiment
    runner: Runner
    log: StageLog
    pool: int | None
    finish_bottleneck: Callable[[], Bottleneck | LeftOut] | None = None


@dataclass(frozen=True)
class Stage:
    """One step after the curve. If it fails, the audit goes on with a warning that names ``what`` it measures.

    Attributes
    ----------
    name
        What ``only`` calls it. Several stages may share a name. One without a name always runs.
    time
        For the progress bar: its usual time, where the curve takes 1.
    """

    name: str | None
    what: str
    run: Callable[[Audit, AnyResults], AnyResults]
    time: float = 0.0


def _start_dimension(audit: Audit, results: AnyResults) -> AnyResults:
    audit.finish_bottleneck = begin_bottleneck(audit.experiment, results.curve, audit.runner)
    return results


def _check_labels(audit: Audit, results: AnyResults) -> AnyResults:
    labels = measure_labels(audit.whole, audit.experiment, results.curve, audit.runner, audit.log)
    return replace(results, labels=labels)


def _price_picking(audit: Audit, results: AnyResults) -> AnyResults:
    if not audit.pool:
        return results
    picking = price_picking(audit.experiment, audit.pool, results.curve, audit.runner, audit.log)
    return replace(results, picking=picking)


def _judge_inputs(audit: Audit, results: AnyResults) -> AnyResults:
    findings = audit.experiment.kind.judge_inputs(audit.experiment, results.curve, audit.runner, audit.log)
    return replace(results, dimensions=findings, curve=with_trimming(results.curve, findings.cost))


def _try_rivals(audit: Audit, results: AnyResults) -> AnyResults:
    """Fit each cheap rival of the user's model on the same splits, at the largest sizes. Each may fail alone."""

    def gain_of(rival: Rival, what: str) -> Gain | None:
        design = replace(rival(audit.runner.within(_RIVAL_SHARE)), sizes=results.curve.sizes[-FEWEST_SIZES:])
        curve = audit.log.measure(design, what, audit.runner, _RIVAL_SHARE)
        return measure_gain(results.curve, curve, results.goal)

    gains = {}
    for name, rival in audit.experiment.kind.rivals(audit.experiment).items():
        what = f"the model {name!r}"
        gain = audit.log.attempt(what, partial(gain_of, rival, what))
        if gain:
            gains[name] = gain
    return replace(results, rivals=gains)


def _finish_dimension(audit: Audit, results: AnyResults) -> AnyResults:
    if audit.finish_bottleneck is None:
        return results
    return replace(results, bottleneck=audit.finish_bottleneck())


def _forecast(audit: Audit, results: AnyResults) -> AnyResults:
    return replace(results, forecast=forecast_curve(audit.experiment, results.curve, audit.log))


def _price_cheap(audit: Audit, results: AnyResults) -> AnyResults:
    if audit.whole.dataset.train.cheap is None:
        return results
    runner = audit.runner.within(_LABELLER_SHARE)
    return replace(results, cheap=price_cheap(audit.whole, audit.experiment, results, runner, audit.log))


def _price_votes(audit: Audit, results: AnyResults) -> AnyResults:
    if audit.whole.dataset.train.votes is None:
        return results
    agreement = measure_agreement(audit.whole)
    if agreement.votes_each:
        runner = audit.runner.within(_LABELLER_SHARE)
        price = partial(price_further_votes, audit.whole, audit.experiment, results, runner, audit.log)
        agreement = replace(agreement, further=audit.log.attempt("what further votes would add", price))
    return replace(results, agreement=agreement)


def _fit_law(audit: Audit, results: AnyResults) -> AnyResults:
    if not isinstance(results.bottleneck, Bottleneck):
        return results
    return replace(
        results, law=fit_law_to_curve(results.curve, results.bottleneck, results.goal, results.forecast)
    )


def _plan_study(audit: Audit, results: AnyResults) -> AnyResults:
    return replace(results, planning=plan_study(audit.experiment, results, audit.runner, audit.log))


STAGES = [
    Stage("dimension", "the effective dimension", _start_dimension),
    Stage("labels", "which labels are wrong", _check_labels, time=0.05),
    Stage(None, "what picking saves", _price_picking),
    Stage("inputs", "what the inputs waste", _judge_inputs, time=0.6),
    Stage("models", "what other models gain", _try_rivals, time=0.1),
    Stage("dimension", "the effective dimension", _finish_dimension, time=0.1),
    # The forecast comes after the inputs, since it counts what trimming would gain.
    Stage("forecast", "the forecast", _forecast),
    Stage("cheap", "what cheap labels gain", _price_cheap),
    Stage(None, "how well the votes agree", _price_votes),
    Stage("dimension", "the law", _fit_law),
    Stage("planning", "the size of a study", _plan_study, time=0.05),
]


def audit_purpose(options: AuditOptions) -> Purpose:
    """What the door should read for an audit. Only the check of labels has a use for the unlabelled rows."""
    return Purpose(wants_pool=any(stage.name == "labels" for stage in chosen_stages(options.only)))


def run_audit(
    dataset: Dataset, options: AuditOptions, runner: Runner, since: Progress | None = None
) -> Report:
    """Check for leaks, measure the curve, run the chosen stages and decide. A stage may fail; the curve may not."""
    stages = chosen_stages(options.only)
    if dataset.train.cheap is None and options.cheap_cost is not None:
        raise InputError(f"{option('cheap_cost')} prices cheap labels. Name those with {option('cheap')}.")
    with WholeRun(1 + sum(stage.time for stage in stages), show=runner.progress) as progress:
        runner.progress_bar = progress
        whole = _priced_by_the_vote(plan_experiment(dataset, options))
        options = whole.options
        log = StageLog(check_cheap(whole))
        if is_pairwise(whole.design.models["all"]):
            stages = chosen_stages("forecast")
            said = "The columns of a precomputed kernel are examples, so only its curve was judged."
            log.notes.append(Note.info("precomputed_kernel", said))
        last = round_to_carry(whole, since)
        if last:
            stages = [stage for stage in stages if stage.name not in CARRIED_STAGES or stage.run is _fit_law]
        names = {stage.name for stage in stages if stage.name}
        _check_for_leaks(whole, log)
        pool = pool_size(whole, "labels" in names, log)

        progress.begin(1, count_rounds(whole.design))
        audit = Audit(whole, whole.kind.prepare(whole, runner), runner, log, pool)
        if "inputs" in names:
            log.attempt(
                "what the inputs waste",
                partial(audit.experiment.kind.begin_inputs, audit.experiment, runner),
            )
        results = in_campaign(_with_curve_alone(audit), options.forecast.label_cost, since)
        results = with_earlier_round(results)
        if last:
            results = with_carried(results, last)
            log.notes.append(carried_note(results))
        if names != {"forecast"} and results.curve.reused < results.curve.responses.fits:
            progress.say(first_answer(results))

        for stage in stages:
            progress.begin(stage.time)
            results = log.attempt(stage.what, partial(stage.run, audit, results)) or results

    results = replace(results, notes=_all_notes(audit, results), method=_method(audit, results.curve))
    results = with_decision(results, whole.kind, options.forecast)
    if isinstance(results.labels, LabelFindings):
        return Report(results, identifiers_of(results.labels, whole))
    return Report(results, {})


def _priced_by_the_vote(whole: Experiment) -> Experiment:
    """The experiment with the price of a new example, which may need several votes."""
    terms = whole.options.forecast.per_example(votes_each(whole))
    return replace(whole, options=replace(whole.options, forecast=terms))


def chosen_stages(only: str | Sequence[str] | None) -> list[Stage]:
    """The stages that ``only`` names: in a list, or with commas between them."""
    if only is None:
        return STAGES
    given = only if isinstance(only, list | tuple | set | frozenset) else [only]
    names = [name.strip().lower() for several in given for name in str(several).split(",")]
    known = sorted({stage.name for stage in STAGES if stage.name})
    if not names:
        raise InputError(f"{option('only')} names no stage. {suggest('', known)}")
    for name in names:
        if name not in known:
            raise InputError(f"There is no stage {name!r} for {option('only')}. {suggest(name, known)}")
    return [stage for stage in STAGES if stage.name is None or stage.name in names]


def _check_for_leaks(experiment: Experiment, log: StageLog) -> None:
    """Note an alarm for each input that may give the target away. A check that fails has cleared nothing."""
    alarms = log.attempt("what gives the target away", partial(experiment.kind.leak_alarms, experiment))
    if alarms is None:
        said = "The check for inputs that give the target away failed, so the scores may be too good."
        alarms = [Note.alarm("leaks_unchecked", said)]
    log.notes.extend(alarms)


def _with_curve_alone(audit: Audit) -> AnyResults:
    """Measure the curve, and begin the results with it."""
    curve = measure_curve(audit.experiment, len(audit.whole.dataset.train), audit.runner)
    audit.log.notes.extend(curve.warnings)
    return Results(
        kind=audit.whole.dataset.kind,
        unit=audit.whole.kind.noun,
        source=audit.whole.dataset.origin,
        data=audit.experiment.kind.describe(_data_facts(audit.whole), audit.experiment.dataset),
        goal=audit.experiment.goal,
        curve=curve,
        pool=_pickable(audit.whole),
        method=_method(audit, curve),
    )


def _pickable(experiment: Experiment) -> int | None:
    pool = experiment.dataset.pool
    return len(pool) if pool and can_pick(experiment) else None


def _data_facts(experiment: Experiment) -> DataFacts:
    dataset = experiment.dataset
    task = experiment.task
    groups = experiment.design.draws[0].structure.groups
    return DataFacts(
        rows=len(dataset.train),
        columns=dataset.train.frame.shape[1],
        task=task.name,
        target=dataset.columns.get("y"),
        classes=len(task.class_names) or None,
        events=task.events(dataset.train.y),
        positive_class=task.positive_class,
        groups=None if groups is None or dataset.only_copies_are_grouped else int(groups.max()) + 1,
        roles={role: name for role, name in dataset.columns.items() if role not in ("y", "votes")},
        ignored=dataset.ignored,
    )


def _all_notes(audit: Audit, results: AnyResults) -> list[Note]:
    _, of_goal = audit.whole.options.forecast.read_goal(results.curve.metric)
    notes = [
        *skill_notes(results),
        *of_goal,
        *audit.whole.options.forecast.notes_on_budget(audit.runner.has_budget),
        *audit.experiment.dataset.notes,
        *data_notes(audit.whole, results.curve.responses.tested),
        *audit.log.notes,
    ]
    return for_sharing(notes, audit.whole.dataset)


def _method(audit: Audit, curve: Curve) -> Method:
    dataset = audit.experiment.dataset
    curves = [curve, *audit.log.curves]
    if dataset.test:
        test = "given"
    elif dataset.train.time is not None:
        test = "latest"
    else:
        test = "random"
    has_groups = all(part.groups is not None for part in dataset.parts)
    return Method(
        enoughdata=__version__,
        model=audit.experiment.model_description,
        repeats=curve.scores.shape[1],
        seed=audit.experiment.options.seed,
        test=test,
        test_rows=curve.responses.tested,
        groups_apart=has_groups and not dataset.only_copies_are_grouped,
        weighted=dataset.train.sample_weight is not None,
        fits=sum(one.responses.fits for one in curves) + sum(refit.done for refit in audit.log.refits),
        reused=sum(one.reused for one in curves) + sum(refit.reused for refit in audit.log.refits),
    )
