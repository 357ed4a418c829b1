"""Carrying an earlier round's findings over, where a few more examples cannot change what they advise."""

from dataclasses import replace

from enoughdata._errors import count, option
from enoughdata._kinds.experiment import Experiment
from enoughdata._notes import Note
from enoughdata._results.decision import Action
from enoughdata._results.results import AnyResults
from enoughdata._results.rounds import Progress

CARRIED_STAGES = ("inputs", "models", "dimension")
_GROWTH = 1.5  # With this many times the examples, everything is measured anew.
_INCOMPLETE = ("out_of_time", "stage_failed", "fits_failed", "curve_cut_short")  # Codes of notes.


def round_to_carry(experiment: Experiment, since: Progress | None) -> AnyResults | None:
    """The last round, if its findings may stand for this one's.

    That takes the same set-up, and findings that were complete and gave nothing to do.
    """
    if since is None or not since.only_grew or experiment.options.is_thorough:
        return None
    if experiment.options.has_own_model:  # Its code might have changed.
        return None
    last = since.previous
    if last.dimensions is None or last.bottleneck is None or last.method is None or last.decision is None:
        return None
    is_later = since.bought > 0 or last.carried_from is not None
    has_grown_little = len(experiment.dataset.train) < _GROWTH * (last.carried_from or last.have)
    is_same_run = (last.model, last.method.seed) == (experiment.model_description, experiment.options.seed)
    changes = [one for one in last.decision.options if one.action in (Action.TRIM, Action.CHANGE_MODEL)]
    gave_nothing_to_do = not any(last.is_gain(change.gain) for change in changes) and last.shows_skill
    is_complete = not any(note.code in _INCOMPLETE for note in last.notes)
    conditions = is_later, has_grown_little, is_same_run, gave_nothing_to_do, is_complete
    return last if all(conditions) and experiment.kind.can_carry(last.dimensions, experiment) else None


def with_carried(results: AnyResults, last: AnyResults) -> AnyResults:
    """The results with the findings of the `CARRIED_STAGES` of the ``last`` round."""
    return replace(
        results,
        dimensions=replace(last.findings, cost=last.findings.cost and last.findings.cost.without_forecast()),
        rivals={name: gain.without_forecast() for name, gain in last.rivals.items()},
        bottleneck=last.bottleneck,
        carried_from=last.carried_from or int(last.have),
    )


def carried_note(results: AnyResults) -> Note:
    """What was not measured again, and how to have it measured."""
    assert results.carried_from is not None
    everything = option("only", ",".join(["forecast", "labels", *CARRIED_STAGES]))
    return Note.info(
        "findings_carried",
        f"What is said of the inputs, of other models and of the effective dimension was measured on "
        f"{count(results.carried_from, results.unit)}, in an earlier round. It is measured anew from "
        f"{round(_GROWTH * results.carried_from):,} on, or now with {everything}.",
    )
