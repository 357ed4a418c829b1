"""The keys and the entries under which fits are stored."""

import hashlib
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from enoughdata._errors import remedy
from enoughdata._running._fingerprint import UnprovableError, fingerprint, fingerprint_rows
from enoughdata._running._libraries import environment, release_of
from enoughdata._running._store import Store
from enoughdata.curves._fitting import Fit, Outcome, Problem
from enoughdata.curves._models import is_factory, parts_of


class StoredFits:
    """Recalls and keeps outcomes. It holds responses, not scores, so that a new metric needs no new fit."""

    def __init__(
        self, store: Store | None, problem: Problem, models: Mapping[str, Any], cache_key: str | None
    ) -> None:
        self._store = store
        self._identities: dict[str, str] = {}
        self.notes: dict[str, str] = {}
        if store is None:
            return
        shared = fingerprint(
            [
                environment(),
                problem.y,
                problem.sample_weight,
                problem.task,
                problem.response,
                problem.dependence,
                problem.config,
            ]
        )
        digests: dict[int, str] = {}

        def of_rows(X: Any) -> str:
            if id(X) not in digests:
                digests[id(X)] = fingerprint_rows(X)
            return digests[id(X)]

        for name, variant in problem.variants.items():
            try:
                factory = variant.model if is_factory(variant.model) else None
                model = fingerprint(
                    [factory, models[name], _files_named(models[name])], trust_code=cache_key is not None
                )
                data = [
                    of_rows(variant.X),
                    variant.test and of_rows(variant.test[0]),
                    variant.validation and [of_rows(variant.validation[0]), variant.validation[1]],
                ]
            except UnprovableError as error:
                self.notes[name] = (
                    f"Fits are not stored, as the model or the data cannot be recognised again: {error}. "
                    f"For a model, give it a name with "
                    f"{remedy(cli='--cache-key', python='cache_key')}, and change that "
                    "name whenever you change the model."
                )
            else:
                vouched = None if cache_key is None else [cache_key, name]
                self._identities[name] = fingerprint([shared, model, data, vouched])

    def identity(self, variant: str) -> str | None:
        """A digest of the variant's model and data, if they can be recognised again."""
        return self._identities.get(variant)

    def recall(self, fit: Fit) -> Outcome | None:
        """The fit's stored outcome, if there is one."""
        if self._store is None or fit.variant not in self._identities:
            return None
        entry = self._store.get(self._key(fit))
        if entry is None:
            return None
        said = tuple(entry["warnings"].tolist())
        seconds, probabilities = float(entry["seconds"]), entry.get("probabilities")
        return Outcome(entry["response"], warnings=said, seconds=seconds, probabilities=probabilities)

    def keep(self, fit: Fit, outcome: Outcome) -> None:
        """Store a successful fit. A failed one is tried again next time."""
        if self._store is not None and fit.variant in self._identities and outcome.response is not None:
            said = np.array(outcome.warnings, dtype=str)
            entry = {"response": outcome.response, "warnings": said, "seconds": outcome.seconds}
            if outcome.probabilities is not None:
                entry["probabilities"] = outcome.probabilities
            self._store.put(self._key(fit), entry)

    def _key(self, fit: Fit) -> str:
        return "fit " + fingerprint(
            [
                self._identities[fit.variant],
                fit.train,
                fit.test,
                fit.seed,
                fit.rescored,
                fit.with_probabilities,
            ]
        )


def _files_named(model: Any) -> list[str]:
    """The content of the files that the settings of a library's estimators name. The user's own code is inspected."""
    digests = []
    for part in parts_of(model):
        if hasattr(part, "get_params") and not isinstance(part, type) and release_of(type(part).__module__):
            for value in part.get_params(deep=False).values():
                if isinstance(value, str | os.PathLike) and Path(value).suffix and os.path.isfile(value):  # noqa: PTH113
                    with Path(value).open("rb") as file:
                        digests.append(hashlib.file_digest(file, "sha256").hexdigest())
    return digests
