"""Stored fits: their keys, and the check that they are still what a fresh run would give.

A key covers the data, the model's settings and the user's code as it is loaded. But code can also depend on a file,
a variable or a package that changed under one version number, which no inspection shows. So before the fits of such
code are reused, one of them, the *witness*, is made again. If it comes out differently, the fits start a new
*generation*, whose keys differ from those of the last.
"""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from enoughdata._curves.fitting import Fit, Outcome, Problem, fit_and_predict
from enoughdata._curves.models import is_factory, parts_of, requested_device
from enoughdata._errors import remedy
from enoughdata._files import file_digest
from enoughdata._notes import Note
from enoughdata._running.fingerprint import UnprovableError, fingerprint, fingerprint_rows, holds_outside_code
from enoughdata._running.libraries import environment, release_of
from enoughdata._running.runner import Arrays, Runner
from enoughdata._running.store import Check, Store, check_by_repeating

# The witness is the largest fit that took at most this long, and at most this share of what a budget has left.
_WITNESS_SECONDS = 30.0
_WITNESS_SHARE = 0.1
_UNWRITTEN_SECONDS = 0.2  # Of fitting. So much is lost at most, if the process is killed.
_ROUNDING = 1e-6  # Predictions that differ by less than this share of their spread are the same.


@dataclass
class _Generation:
    """The fits that one version of a model made. ``seconds`` has the time of the witness of each size."""

    number: int = 0
    seconds: dict[int, float] = field(default_factory=dict)
    check: Check = Check.SAME


class StoredFits:
    """Recalls and keeps outcomes. It holds responses, not scores, so metrics of one kind of prediction share fits.

    ``notes`` says, by variant, why stored fits were not used.
    """

    def __init__(self, runner: Runner, problem: Problem, models: Mapping[str, Any]) -> None:
        self._runner = runner
        self._problem = problem
        self._models = models
        self._identities: dict[str, str] = {}
        self._generations: dict[str, _Generation] = {}  # Only of the variants that need a witness.
        self._row_digests: dict[int, str] = {}
        self._unwritten: dict[str, Arrays] = {}
        self.notes: dict[str, Note] = {}
        if runner.store is None:
            return
        shared = [
            problem.y,
            problem.sample_weight,
            problem.task,
            problem.response,
            problem.dependence,
            problem.config,
        ]
        shared_digest = fingerprint([environment(), *shared])
        for name in problem.variants:
            try:
                self._recognise(name, shared_digest)
            except UnprovableError as error:
                self.notes[name] = Note.warning(
                    "not_stored",
                    f"Fits are not stored, as the model or the data cannot be recognised again: {error}. "
                    f"For a model, give it a name with {remedy(cli='--cache-key', python='cache_key')}, and change "
                    "that name whenever you change the model.",
                )

    def identity(self, variant: str) -> str | None:
        """A digest of the variant's model and data, if results that depend on them may be reused."""
        generation = self._generations.get(variant, _Generation())
        if variant not in self._identities or generation.check is Check.UNREPEATABLE:
            return None
        return f"{self._identities[variant]} {generation.number}"

    def recall(self, fit: Fit) -> Outcome | None:
        """The fit's stored outcome, if there is one."""
        if self.identity(fit.variant) is None:
            return None
        entry = self._store.get(self._key(fit))
        return None if entry is None else _as_outcome(entry)

    def as_witness(self, fit: Fit) -> Fit:
        """The fit to make in place of ``fit``. A witness also gives probabilities, in which a small change shows."""
        needs_witness = fit.variant in self._generations and fit.split == 0
        return replace(fit, with_probabilities=True) if needs_witness else fit

    def keep(self, fit: Fit, outcome: Outcome, may_wait: bool) -> None:
        """Store a successful fit. A failed one is tried again next time. A quick one ``may_wait`` for `write`."""
        if fit.variant not in self._identities or outcome.fault:
            return
        generation = self._generations.get(fit.variant)
        # The first witness is written before any fit, so that a killed run leaves no fit without one.
        if generation and (not generation.seconds or fit.split == 0):
            self._keep_witness(fit, outcome, generation)
        self._unwritten[self._key(fit)] = _as_entry(outcome)
        seconds = sum(entry["seconds"] for entry in self._unwritten.values())
        if not may_wait or seconds > _UNWRITTEN_SECONDS:
            self.write()

    def write(self) -> None:
        """Put the fits that were kept on disk."""
        entries = self._unwritten
        self._unwritten = {}
        if entries:
            self._store.put_all(entries)

    @property
    def _store(self) -> Store:
        assert self._runner.store is not None
        return self._runner.store

    def _key(self, fit: Fit) -> str:
        generation = self._generations.get(fit.variant, _Generation())
        how = [fit.train, fit.test, fit.seed, fit.rescored, fit.with_probabilities]
        return "fit " + fingerprint([self._identities[fit.variant], generation.number, *how])

    def _recognise(self, name: str, shared_digest: str) -> None:
        """Find the identity of a variant and, if it holds code that no digest can vouch for, its generation."""
        variant = self._problem.variants[name]
        cache_key = self._runner.cache_key
        code = [variant.model if is_factory(variant.model) else None, self._models[name]]
        model = fingerprint([*code, _files_named(self._models[name])], trust_code=cache_key is not None)
        test = None
        if variant.test:
            test = self._digest_of(variant.test[0])
        validation = None
        if variant.validation:
            validation = [self._digest_of(variant.validation[0]), variant.validation[1]]
        vouched = None if cache_key is None else [cache_key, name]
        identity = fingerprint(
            [shared_digest, model, [self._digest_of(variant.X), test, validation], vouched]
        )
        self._identities[name] = identity
        if cache_key is not None or not holds_outside_code(code):
            return

        is_first_time = identity not in self._runner.checked
        if is_first_time:
            self._runner.checked[identity] = self._checked_generation(name)
        generation = self._generations[name] = self._runner.checked[identity]
        if generation.check is Check.UNREPEATABLE:
            self.notes[name] = _unrepeatable_note()
            if is_first_time:
                self._runner.say(self.notes[name])
        elif generation.check is Check.CHANGED and is_first_time:
            self._runner.say(
                "The model no longer gives the predictions that are stored, so it has changed. Its fits are made again."
            )

    def _digest_of(self, X: Any) -> str:
        if id(X) not in self._row_digests:
            self._row_digests[id(X)] = fingerprint_rows(X)
        return self._row_digests[id(X)]

    def _checked_generation(self, name: str) -> _Generation:
        """The generation that today's model belongs to."""
        entry = self._store.get(f"generation {self._identities[name]}")
        if entry is None:
            return _Generation(_new_number())
        seconds = dict(zip(entry["sizes"].tolist(), entry["seconds"].tolist(), strict=True))
        last = _Generation(int(entry["number"]), seconds)
        if self._runner.reuse:
            return last

        for_witness = self._runner.within(_WITNESS_SHARE)
        affordable = [
            size
            for size, taken in seconds.items()
            if taken <= _WITNESS_SECONDS and for_witness.has_time_for(taken)
        ]
        size = max(affordable, default=min(seconds))
        witness = self._store.get(f"witness {self._identities[name]} {last.number} {size}")
        if witness is None:
            return _Generation(_new_number())
        check = check_by_repeating(witness, partial(self._repeated, name, witness), _agree)
        if check is Check.CHANGED:
            return _Generation(_new_number(), check=check)
        return replace(last, check=check)

    def _keep_witness(self, fit: Fit, outcome: Outcome, generation: _Generation) -> None:
        identity = self._identities[fit.variant]
        rows = {"train": fit.train, "test": fit.test, "rescored": fit.rescored}
        witness = _as_entry(outcome) | {part: values for part, values in rows.items() if values is not None}
        self._store.put(f"witness {identity} {generation.number} {fit.size}", witness | {"seed": fit.seed})
        generation.seconds[fit.size] = outcome.seconds
        times = {"sizes": list(generation.seconds), "seconds": list(generation.seconds.values())}
        self._store.put(f"generation {identity}", {"number": generation.number, **times})

    def _repeated(self, name: str, witness: Arrays) -> Arrays:
        """The witness's entry when it is fitted now. It is empty if the fit fails."""
        fit = Fit(
            variant=name,
            size=len(witness["train"]),
            split=0,
            train=witness["train"],
            test=witness.get("test"),
            seed=int(witness["seed"]),
            rescored=witness.get("rescored"),
            with_probabilities="probabilities" in witness,
        )
        calls = {"witness": partial(_entry_of_fit, self._problem.needed_by([fit]), fit)}
        device = requested_device(self._models[name])
        runner = self._runner.without_budget()
        return runner.run(calls, label="Checking the stored fits", device=device, keep=False).found["witness"]


def _new_number() -> int:
    """A number that no earlier generation had, even one whose entry is damaged."""
    return int.from_bytes(os.urandom(7))


def _unrepeatable_note() -> Note:
    return Note.warning(
        "unrepeatable_model",
        "The model gives other predictions each time, even with the same seed, so nothing shows that its stored "
        "fits are still right. They are made again. If the model has not changed, pass "
        f"{remedy(cli='--reuse', python='reuse=True')} to use them.",
    )


def _entry_of_fit(problem: Problem, fit: Fit) -> Arrays:
    (outcome,) = fit_and_predict(problem, [fit])
    return {} if outcome.fault else _as_entry(outcome)


def _agree(first: Arrays, second: Arrays) -> bool:
    """Whether two entries hold the same predictions, but for rounding."""
    for part in ("response", "probabilities"):
        one = np.asarray(first.get(part, ()), float)
        other = np.asarray(second.get(part, ()), float)
        if one.shape != other.shape:
            return False
        tolerance = _ROUNDING * np.nan_to_num(one, posinf=0, neginf=0).std() if one.size else 0
        if not np.allclose(one, other, rtol=0, atol=tolerance, equal_nan=True):
            return False
    return True


def _as_entry(outcome: Outcome) -> Arrays:
    entry = {
        "response": outcome.response,
        "warnings": np.array(outcome.warnings, str),
        "seconds": outcome.seconds,
    }
    if outcome.probabilities is not None:
        entry["probabilities"] = outcome.probabilities
    return entry


def _as_outcome(entry: Arrays) -> Outcome:
    return Outcome(
        entry["response"],
        warnings=tuple(entry["warnings"].tolist()),
        seconds=float(entry["seconds"]),
        probabilities=entry.get("probabilities"),
    )


def _files_named(model: Any) -> list[str]:
    """The content of the files that the settings of a library's estimators name. The user's own code is inspected."""
    digests = []
    for part in parts_of(model):
        if hasattr(part, "get_params") and not isinstance(part, type) and release_of(type(part).__module__):
            for value in part.get_params(deep=False).values():
                if isinstance(value, str | os.PathLike) and Path(value).suffix and os.path.isfile(value):  # noqa: PTH113
                    digests.append(file_digest(Path(value)))
    return digests
