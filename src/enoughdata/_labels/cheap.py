"""What cheap labels, such as an LLM's, do for a model; and how good their labeller is by itself.

Each of the audit's splits is fitted with its trusted training rows alone, and again with the cheap rows added.
"""

from dataclasses import astuple, replace

import numpy as np
import pandas as pd
from scipy.stats import binomtest

from enoughdata._curves.curve import Curve, Estimate
from enoughdata._curves.models import check_abilities
from enoughdata._curves.predictions import Predictions, Scorer, scorer_of
from enoughdata._curves.splits import FOLDS
from enoughdata._curves.tasks._task import Task
from enoughdata._data.dataset import Examples
from enoughdata._decision.options import is_worthwhile
from enoughdata._errors import InputError, count, listing, option
from enoughdata._forecast.distribution import FEWEST_SIZES, REACH
from enoughdata._forecast.trend import TrendDistribution
from enoughdata._io.columns import as_numbers
from enoughdata._io.marks import class_key, without_marks
from enoughdata._kinds.experiment import Experiment, StageLog
from enoughdata._kinds.gain import with_interval
from enoughdata._labels.fits import Split, label_type, unsupported
from enoughdata._labels.trials import Fits, Trials
from enoughdata._notes import Note
from enoughdata._results.labellers import LESS_WEIGHT, MORE_CHEAP, CheapFindings, Labeller, LabellerClass
from enoughdata._results.results import AnyResults
from enoughdata._running.runner import Runner

_MOST_ROWS = 50_000  # Cheap ones that a fit is given,
_MOST_SLOW_ROWS = 5000  # or where each must be decoded or embedded.
_FEWEST_CHECKED = 10  # Examples with both labels, to score the labeller.
# These two were set on the tables of `benchmarks/cheap_labels.py pilots --tuning`. A fold trains on 4/5 of the trusted
# rows. The last fifth adds less beside cheap labels, so this share of what it adds alone comes off the gain.
_SHIFT = 0.3
_ACCURACY_WIDTH = 0.8  # Of the paired interval, which at its full width held 98% of the gains in accuracy.
# Each fourfold of the cheap labels is taken to add this share of what the one before it did.
_FADING = 0.5
_NOTHING = Estimate(0.0, 0.0, 0.0)


def as_labels(given: np.ndarray, experiment: Experiment) -> np.ndarray:
    """Other people's labels as the positions of the target's classes, or as numbers. NaN is a gap, or neither."""
    values = pd.Series(given, dtype=object)
    if label_type(experiment) == "number":
        (numbers,), _ = without_marks([as_numbers(values)], "cheap labels", is_quantity=True)
        return np.asarray(numbers, float)
    names = experiment.task.class_names
    exact = {name: code for code, name in enumerate(names)}
    alike = {class_key(name): code for code, name in enumerate(names)}
    texts = values.map(str, na_action="ignore")
    codes = {text: exact.get(text, alike.get(class_key(text), np.nan)) for text in texts.dropna().unique()}
    return texts.map(codes).to_numpy(float)


def check_cheap(whole: Experiment) -> list[Note]:
    """Refuse cheap labels that are not of the target's kind, and warn of single ones that are not."""
    dataset = whole.dataset
    if dataset.train.cheap is None:
        return []
    if reason := unsupported(whole, "Pricing cheap labels"):
        raise InputError(f"{reason} Leave their column out with {option('ignore')}.")
    given = np.concatenate([dataset.train.cheap, dataset.cheaply_labelled.cheap])
    given = given[pd.notna(given)]
    if not len(given):
        raise InputError(f"Every cheap label is missing. Fill some in, or leave out {option('cheap')}.")
    odd = given[np.isnan(as_labels(given, whole))]
    if not len(odd):
        return []
    kind = "no numbers"
    if whole.task.class_names:
        kind = f"none of the classes {listing(whole.task.class_names)}"
    commonest = pd.Series(odd).map(str).value_counts().index[:3]
    shown = listing(name[:40] for name in commonest)
    said = f"{len(odd):,} of the {count(len(given), 'cheap label')} are {kind}, such as {shown}."
    if 2 * len(odd) > len(given):
        raise InputError(f"{said} Write them as the trusted labels are written.")
    return [Note.warning("odd_cheap_labels", f"{said} Those count as missing.")]


def price_cheap(
    whole: Experiment, experiment: Experiment, results: AnyResults, runner: Runner, log: StageLog
) -> CheapFindings:
    """What the cheap labels gain or lose. ``experiment`` is ``whole`` made ready for fitting."""
    cheap = _with_cheap_targets(whole.dataset.cheaply_labelled, whole)
    rng = np.random.default_rng([whole.options.seed, 11])
    most = _MOST_ROWS if whole.kind.is_light else _MOST_SLOW_ROWS
    sample = cheap.where(rng.permutation(len(cheap)) < most)
    trials = Trials(whole, experiment, runner, log, sample if len(sample) else None)
    future = _trend(results.curve)

    found = CheapFindings(rows=len(cheap), used=0, gain=_NOTHING, price=whole.options.cheap_cost)
    if len(cheap):
        found = _with_gains(found, trials, experiment, results, log)
    else:
        replayed = log.attempt("a replay of cheap labels", lambda: _replay(trials, whole))
        found = replace(found, replayed=replayed)
    if found.used and future:
        worth = _worth_in_labels(found.gain, results, future)
        found = replace(found, worth=worth, more_worth=_worth_of_more(found, worth, results, future))
    return replace(found, labeller=_labeller(whole, results, found, future))


def _with_cheap_targets(examples: Examples, whole: Experiment) -> Examples:
    """The examples that have a usable cheap label, with that as their target."""
    assert examples.cheap is not None
    labels = as_labels(examples.cheap, whole)
    is_usable = ~np.isnan(labels)
    return replace(examples.where(is_usable), y=as_targets(labels[is_usable], whole.task))


def as_targets(labels: np.ndarray, task: Task) -> np.ndarray:
    """The reverse of `as_labels`, for labels without gaps."""
    return task.classes_of(labels.astype(int)) if task.class_names else labels


def _trend(curve: Curve) -> TrendDistribution | None:
    """The forecast's distribution, which needs no stage of its own."""
    if len(curve.sizes) < FEWEST_SIZES or curve.evidence is None:
        return None
    return TrendDistribution.of(curve, curve.evidence)


def _with_gains(
    found: CheapFindings, trials: Trials, experiment: Experiment, results: AnyResults, log: StageLog
) -> CheapFindings:
    order = np.random.default_rng([experiment.options.seed, 12]).permutation(
        np.arange(trials.trusted, len(trials.y))
    )
    allowed = _allowed(trials, order)
    used = round(np.mean(list(map(len, allowed))))
    if not used:
        raise InputError(
            "Each example with a cheap label alone is a copy or a group-mate of a tested one, or does not come before "
            "the tested ones. Give trusted labels to some other or later examples."
        )

    def with_cheap(share: float = 1) -> list[Split]:
        pairs = zip(trials.splits, allowed, strict=True)
        return [(np.append(train, rows[: round(share * len(rows))]), test) for (train, test), rows in pairs]

    alone = trials.fit("Fitting on trusted labels alone", trials.splits)
    mixed = trials.fit("Fitting with the cheap labels", with_cheap())
    shift = _shift(trials, results)
    change = trials.change(alone, mixed)
    if results.metric == "accuracy":
        change = with_interval(change.value, _ACCURACY_WIDTH * _error(change))
    found = replace(found, used=used, gain=change.plus(shift))

    def more() -> Estimate:
        fewer = trials.fit("Fitting with fewer cheap labels", with_cheap(1 / MORE_CHEAP)[: 2 * FOLDS])
        last = trials.change(fewer, mixed)
        return with_interval(_FADING * last.value, _FADING * np.hypot(_error(last), last.value / 2))

    def lighter() -> Estimate | None:
        weight = np.ones(len(trials.y)) if trials.weight is None else trials.weight.copy()
        weight[trials.trusted :] *= LESS_WEIGHT
        weighted = trials.fit(
            "Fitting with less weight on cheap labels", with_cheap()[: 2 * FOLDS], weight=weight
        )
        gain = trials.change(alone, weighted).plus(shift)
        return gain if results.is_gain(gain) and results.is_gain(trials.change(mixed, weighted)) else None

    if results.sign * found.gain.value > 0:
        found = replace(found, more=log.attempt("what more cheap labels would add", more))
    if _takes_weights(experiment):
        found = replace(found, lighter=log.attempt("what less weight on cheap labels gains", lighter))
    return found


def _error(estimate: Estimate) -> float:
    """The standard error behind an interval of `with_interval`."""
    return (estimate.high - estimate.value) / with_interval(0, 1).high


def _allowed(trials: Trials, rows: np.ndarray) -> list[np.ndarray]:
    """For each split, those of the cheap ``rows`` that are no kin of a tested row, and that come before all of them."""
    kin = trials.column("kin").astype(int)
    allowed = []
    for _, test in trials.splits:
        is_allowed = ~np.isin(kin[rows], kin[test])
        if trials.time is not None:
            is_allowed &= trials.time[rows] < trials.time[test].min()
        allowed.append(rows[is_allowed])
    return allowed


def _shift(trials: Trials, results: AnyResults) -> Estimate:
    """How the gain changes from the trusted rows that a split trains on to all of them."""
    trained = float(np.mean([len(train) for train, _ in trials.splits]))
    future = _trend(results.curve)
    if future is None or trained >= results.have:
        return _NOTHING
    shift = -_SHIFT * future.gain(trained, results.have).value
    return with_interval(shift, abs(shift) / 2)


def _takes_weights(experiment: Experiment) -> bool:
    try:
        check_abilities(
            experiment.design.models["all"], experiment.design.metric, weighted=True, validated=False
        )
    except InputError:
        return False
    return True


def _replay(trials: Trials, whole: Experiment) -> Estimate | None:
    """Where every example has a trusted label: the gain if most of each split's training rows had only a cheap one."""
    labels = as_labels(trials.column("cheap"), whole)
    has_cheap = ~np.isnan(labels)
    keeps_trusted = np.zeros(len(labels), bool)
    rows = np.random.default_rng([whole.options.seed, 13]).permutation(len(trials.parts[0]))
    if has_cheap[rows].mean() < 0.5:
        return None
    keeps_trusted[rows[: len(rows) // MORE_CHEAP]] = True
    y = trials.y.astype(np.result_type(trials.y, as_targets(labels[has_cheap], whole.task)))
    is_replaced = has_cheap & ~keeps_trusted
    y[is_replaced] = as_targets(labels[is_replaced], whole.task)

    def on(is_trained: np.ndarray) -> Fits:
        splits = [(train[is_trained[train]], test) for train, test in trials.splits]
        return trials.fit("Replaying with cheap labels", splits, y)

    return trials.change(on(keeps_trusted), on(keeps_trusted | has_cheap))


def _worth_in_labels(gain: Estimate, results: AnyResults, future: TrendDistribution) -> Estimate:
    """How many more trusted labels change the score by as much, along the measured curve and then its forecast."""
    curve = results.curve
    have = results.have
    is_smaller = curve.sizes < have
    ahead = np.geomspace(have, REACH * have, 30)
    sizes = np.append(curve.sizes[is_smaller], ahead)
    changes = np.append(
        curve.mean[is_smaller] - results.now.value, [future.gain(have, n).value for n in ahead]
    )
    gains = results.sign * changes
    gains[: is_smaller.sum()] = np.minimum(gains[: is_smaller.sum()], 0)
    rising = np.maximum.accumulate(gains) + 1e-12 * np.arange(len(gains))
    value, *ends = np.exp(np.interp(results.sign * np.array(astuple(gain)), rising, np.log(sizes))) - have
    return Estimate(float(value), float(min(ends)), float(max(ends)))


def _worth_of_more(
    found: CheapFindings, worth: Estimate, results: AnyResults, future: TrendDistribution
) -> float | None:
    """The trusted labels that would add as much as more cheap ones, to a model that has today's cheap ones.

    Those are ``worth`` some trusted labels, so that model is further along the curve, where a label adds less. Past
    the forecast's end that shows nothing, and it takes at least as many as it would today.
    """
    if found.more is None or results.sign * found.more.value <= 0:
        return None
    both = _worth_in_labels(found.gain.plus(found.more), results, future)
    today = _worth_in_labels(found.more, results, future)
    return max(both.value - worth.value, today.value)


# The labeller itself


def _labeller(
    whole: Experiment, results: AnyResults, found: CheapFindings, future: TrendDistribution | None
) -> Labeller | None:
    """It was trained on none of these examples, so all of them test it, but for those that a model picked."""
    task = whole.task
    part = whole.dataset.train
    test = whole.dataset.test
    if test is not None and test.cheap is not None and pd.notna(test.cheap).sum() >= _FEWEST_CHECKED:
        part = test
    assert part.cheap is not None
    labels = as_labels(part.cheap, whole)
    is_checked = ~np.isnan(labels)
    if part.picked is not None:
        is_checked &= ~part.picked
    rows = np.flatnonzero(is_checked)
    if len(rows) < _FEWEST_CHECKED:
        return None

    metric = whole.design.metric
    response = labels[rows].astype(np.int32) if task.class_names else labels[rows]
    classes = _by_class(np.asarray(task.strata(part.y))[rows], response, task) if task.class_names else []
    if metric.response == "scores":
        response = np.eye(len(task.class_names))[response]
    elif metric.response != "predict":
        metric = task.metrics[0]
    groups = whole.design.test_groups if part is test else whole.design.draws[0].structure.groups
    weight = None if part.sample_weight is None else np.asarray(part.sample_weight, float)
    score = _with_doubt(scorer_of(task, metric, part.y, weight, groups), Predictions(0, rows, response))
    labeller = Labeller(checked=len(rows), metric=metric.name, score=score, classes=classes)
    if metric is not whole.design.metric:
        return labeller

    sign = results.sign
    changes = [_NOTHING, found.gain, *(gain.change for gain in results.rivals.values())]
    best = max([*changes, found.lighter or _NOTHING], key=lambda change: sign * change.value)
    now = results.now
    lead = score.plus(Estimate(-now.value - best.value, -now.high - best.value, -now.low - best.value))
    if not is_worthwhile(lead.value, results):
        return labeller
    catch_up = future.needed_size(score.value, 0.9) if future else None
    return replace(labeller, lead=lead, catch_up=catch_up)


def _with_doubt(scorer: Scorer, predictions: Predictions) -> Estimate:
    """The score, with an interval from a bootstrap of the rows. With classes, one more mistake is never ruled out."""
    error = scorer.row_deviations([predictions]).std()
    if scorer.rarest is not None:
        error = np.hypot(error, 1 / len(predictions.rows))
    score = with_interval(scorer.pooled([predictions]), error)
    return Estimate(*np.clip(astuple(score), *scorer.metric.range).tolist())


def _by_class(truth: np.ndarray, given: np.ndarray, task: Task) -> list[LabellerClass]:
    """With Wilson's intervals. The class that it finds least often comes first."""
    classes = []
    for code in np.unique(truth):
        rows = int((truth == code).sum())
        found = int((given[truth == code] == code).sum())
        low, high = binomtest(found, rows).proportion_ci(0.9, "wilson")
        finds = Estimate(found / rows, float(low), float(high))
        classes.append(
            LabellerClass(
                name=task.class_names[code], rows=rows, given=int((given == code).sum()), finds=finds
            )
        )
    return sorted(classes, key=lambda one: one.finds.high)
