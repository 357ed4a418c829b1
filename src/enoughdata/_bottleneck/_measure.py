"""Measuring the effective dimension."""

from os import PathLike
from typing import Any, Protocol

from enoughdata._bottleneck._quick import OnFixedFeatures
from enoughdata._bottleneck._result import TOLERANCE, EffectiveDimension, judge
from enoughdata._bottleneck._sets import Predictions, Sets, split
from enoughdata._checks import need_count
from enoughdata._errors import InputError
from enoughdata._features import as_features
from enoughdata._running._runner import Runner
from enoughdata.curves._given import check_seed

USUAL_WIDTHS, _FURTHER_WIDTHS, _WIDEST = 6, 3, 30


class Trainer(Protocol):
    """One mode's way of training. ``features`` counts those that go into a bottleneck."""

    baseline: Predictions
    features: int
    constant: int

    def bottlenecks(self, widths: range) -> list[Predictions]: ...


def effective_dimension(
    features: Any,
    y: Any,
    random_state: int | None = 0,
    *,
    model: Any = None,
    protocol: Any = None,
    max_width: int | None = None,
    restarts: int = 3,
    task: str | None = None,
    groups: Any = None,
    time: Any = None,
    validation: Any = None,
    test: Any = None,
    store: str | PathLike[str] | None = None,
    n_jobs: int | None = -1,
    progress: bool | None = None,
) -> EffectiveDimension:
    """How few dimensions carry what the features say about the target?

    Networks with bottlenecks of widths 1 to 6, and wider while the score climbs, are compared on validation
    rows. Without a ``model`` they are small, and train together on the fixed ``features``, in seconds.

    Parameters
    ----------
    features : array of shape (rows, features)
        Numbers, such as a network's last hidden layer or embeddings. With a ``model``, its inputs.
    y : array of shape (rows,)
        Classes or numbers.
    model : TorchLearner, optional
        For the paper's mode: it is trained, its last layer is replaced by each bottleneck, and the whole
        network trains on. One that is already fitted is used as it is, if ``validation`` is given.
    protocol : Protocol or the name of a preset, optional
        How the model trains on. By default, as it was trained.
    max_width : int, optional
        Try exactly the widths from 1 to this.
    restarts : int
        How many random starts each width gets. The best on validation rows counts.
    validation : (X, y), optional
        In place of a fifth of the rows, which would be set aside with regard to ``groups`` and ``time``.
    test : (X, y), optional
        Decides nothing. Its scores join the table.
    store, n_jobs, progress
        For the paper's mode, as in :func:`learning_curve`.
    """
    seed = check_seed(random_state)
    need_count(1, restarts=restarts, max_width=1 if max_width is None else max_width)
    if model is None and protocol is not None:
        raise InputError("A protocol is for training a whole network on. Give the model too, or neither.")
    if model is None:
        as_features(features)  # Before the split, so that a message names the rows as they were given.
    held = {"validation": validation, "test": test, "groups": groups, "time": time}
    sets, notes = split(features, y, task=task, model=model, seed=seed, **held)
    if model is None:
        return measure(sets, OnFixedFeatures(sets, restarts, seed), max_width, notes, seed)[0]

    from enoughdata.networks import TorchLearner

    if not isinstance(model, TorchLearner):
        raise InputError(
            f"model must be a TorchLearner, and is a {type(model).__name__}. Wrap a PyTorch module's builder "
            "in one, or leave model out and give the model's features."
        )
    from enoughdata._bottleneck._whole import OnWholeNetwork

    fitted = hasattr(model, "module_")
    if fitted and validation is None:
        notes.append(
            "The model was trained afresh, since it may have seen the rows that were set aside. "
            "To start from its weights, give validation=(X, y)."
        )
    with Runner(store=store, n_jobs=n_jobs, progress=progress) as runner:
        trained = fitted and validation is not None
        trainer = OnWholeNetwork(sets, restarts, seed, model, runner, trained=trained, protocol=protocol)
        return measure(sets, trainer, max_width, notes, seed)[0]


def measure(
    sets: Sets, trainer: Trainer, max_width: int | None, notes: list[str], seed: int
) -> tuple[EffectiveDimension, list[Predictions]]:
    """The result, and the predictions at each width that it rests on."""
    count = trainer.features
    have = "1 feature that varies" if count == 1 else f"{count:,} features that vary"
    if max_width is not None and max_width > count:
        raise InputError(
            f"Widths up to {max_width} were asked for, but with {have} no bottleneck can be wider than "
            f"{count}. Lower max_width, or leave it out."
        )
    notes = list(notes)
    if trainer.constant:
        notes.append(f"Constant features were left out: {trainer.constant:,}.")
    if max_width is None and count < USUAL_WIDTHS:
        notes.append(f"With only {have}, widths past {count} were not tried.")
    widest = max_width or min(count, _WIDEST)
    by_width = trainer.bottlenecks(range(1, 1 + (max_width or min(widest, USUAL_WIDTHS))))
    while len(by_width) < widest and _still_climbs(sets, trainer.baseline, by_width):
        more = range(len(by_width) + 1, min(len(by_width) + _FURTHER_WIDTHS, widest) + 1)
        by_width += trainer.bottlenecks(more)
    could_widen = len(by_width) < count
    return judge(sets, trainer.baseline, by_width, could_widen=could_widen, notes=notes, seed=seed), by_width


def _still_climbs(sets: Sets, baseline: Predictions, by_width: list[Predictions]) -> bool:
    """Whether the widest gained much, or gained something and is still well short of the baseline."""
    whole, *narrower, widest = (
        1 - sets.losses("validation", one["validation"]).mean() for one in (baseline, *by_width)
    )
    return widest - max(narrower) > (TOLERANCE / 2 if whole - widest > TOLERANCE else TOLERANCE)
