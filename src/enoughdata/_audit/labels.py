"""The stage that checks the labels, and prices picking."""

from dataclasses import replace

import numpy as np

from enoughdata._curves.curve import Curve, Estimate
from enoughdata._curves.design import Design
from enoughdata._curves.splits import FOLDS, LARGE_ROWS, stratified_order
from enoughdata._kinds.experiment import Experiment, StageLog
from enoughdata._labels.check import Said, findings_of, out_of_fold, second_look, second_opinion, suspect
from enoughdata._labels.fits import Refitter, unsupported
from enoughdata._labels.review import price_review
from enoughdata._labels.selection import picking_may_help, replay
from enoughdata._notes import Note
from enoughdata._report.sentences import noise_warning
from enoughdata._results.findings import LabelFindings, LeftOut, Picking
from enoughdata._running.runner import Runner

_SHARE = 0.3  # Of the time that a budget has left.
_LARGE_FOLDS = 3  # For a large data set.
_MOST_REFITTED_ROWS = 20_000
_LEAST_OWN_POOL = 0.25  # Of the labelled rows. Fewer rows without a label are gaps, and no pool.


def measure_labels(
    whole: Experiment, experiment: Experiment, curve: Curve, runner: Runner, log: StageLog
) -> LabelFindings | LeftOut:
    """Find the suspect labels, and measure what reviewing them would gain if there are many.

    ``experiment`` is ``whole`` made ready for fitting. Sound labels cost no fit if the curve tested every row.
    """
    options = experiment.options
    train = experiment.dataset.train
    is_asked_for = options.only is not None or options.review_cost is not None
    if reason := unsupported(experiment, "Checking labels", needs_probabilities=True):
        if is_asked_for:
            log.notes.append(Note.warning("labels_unsupported", reason))
        return LeftOut(reason)

    refitter = Refitter(experiment, train.X, runner.within(_SHARE), log.refits)
    found = suspect(refitter, _out_of_fold(refitter, experiment, curve))
    found = log.attempt("the share of wrong labels", lambda: second_opinion(refitter, found)) or found
    if len(found.rows) <= _MOST_REFITTED_ROWS:
        found = log.attempt("the order of the suspect labels", lambda: second_look(refitter, found)) or found
    places = np.searchsorted(whole.dataset.train.rows, train.rows[found.rows])
    findings = replace(findings_of(found, whole, places), review_cost=options.review_cost)
    if findings.is_noisy:
        log.notes.append(Note.warning("wrong_labels", noise_warning(findings)))
    if not (findings.suspects and (findings.is_noisy or is_asked_for)):
        return findings

    def measure(design: Design) -> Curve:
        return log.measure_whole(design, "what a review would gain", refitter.runner)

    gain = log.attempt("a review's gain", lambda: price_review(found, experiment, curve, measure))
    if gain is None:
        return findings
    return replace(findings, review=gain.measured, model_gain=gain.model)


def _out_of_fold(refitter: Refitter, experiment: Experiment, curve: Curve) -> list[Said]:
    """Predictions of training rows by fits that did not see them: the curve's own if it has them, or else new ones."""
    largest = int(curve.sizes[-1])
    if experiment.design.tests_every_row:
        fits = curve.responses.probabilities if refitter.has_classes else curve.responses.at(largest)
        if fits:
            return [(fit.rows, fit.response) for fit in fits]
    rows = _sample(refitter, min(2 * largest, _MOST_REFITTED_ROWS))
    return out_of_fold(refitter, rows, FOLDS if len(rows) < LARGE_ROWS else _LARGE_FOLDS)


def _sample(refitter: Refitter, most: int) -> np.ndarray:
    """The positions of a stratified sample of the training rows."""
    rng = np.random.default_rng([refitter.seed, 8])
    return np.sort(stratified_order(refitter.structure, np.arange(len(refitter.y)), rng)[:most])


def pool_size(whole: Experiment, checks_labels: bool, log: StageLog) -> int | None:
    """The size of the pool, if picking from it is to be priced.

    The data's own rows without a label are a pool only where the audit ``checks_labels``, and if they are many.
    """
    pool = whole.dataset.pool
    if pool is None:
        return None
    if reason := unsupported(whole, "Pricing picked labels", needs_probabilities=True):
        if pool.is_given:
            log.notes.append(Note.warning("picking_unsupported", reason))
        return None
    if pool.is_given:
        log.notes.extend(pool.notes)
        return len(pool)
    if checks_labels and len(pool) >= _LEAST_OWN_POOL * len(whole.dataset.train):
        return len(pool)
    return None


def price_picking(
    experiment: Experiment, pool: int, curve: Curve, runner: Runner, log: StageLog
) -> Picking | None:
    """What picking from a pool of that size should save."""
    if not picking_may_help(experiment):
        return Picking(pool=pool, lead=None, saving=Estimate(0.0, 0.0, 0.0))
    refitter = Refitter(experiment, experiment.dataset.train.X, runner.within(_SHARE), log.refits)
    with refitter.as_one_step("Replaying picking against random labelling"):
        found = replay(refitter, curve.responses.training_scorer)
    return Picking(pool=pool, lead=found.lead, saving=found.saving()) if found else None
