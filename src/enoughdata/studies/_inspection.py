"""A sweep that looks inside each fitted model, in place of scoring it."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from joblib import Parallel, delayed
from threadpoolctl import threadpool_limits

from enoughdata._progress import counting
from enoughdata._rows import take
from enoughdata.curves._design import design
from enoughdata.curves._fingerprint import fingerprint
from enoughdata.curves._fitting import Fit
from enoughdata.curves._libraries import environment
from enoughdata.curves._models import fresh_model
from enoughdata.curves._store import Store
from enoughdata.curves._variant import Variant
from enoughdata.studies._sweep import Session, Sweep, name_of

# From a fitted network, the test inputs and their labels, to named arrays.
Reader = Callable[[Any, Any, np.ndarray], dict[str, Any]]


@dataclass(frozen=True, eq=False)
class Inspection(Sweep):
    """Gives each array of ``read`` under the key ``(variant, array)``, with the sizes on its first axis."""

    read: Reader = field(kw_only=True)

    def run(self, session: Session, seed: int) -> dict[str, np.ndarray]:
        variants, y = self.placed_variants(session), self.y.train
        options: dict[str, Any] = {"sizes": self.sizes, "metric": self.metric, "per_class": self.per_class}
        fits = design(variants, y, repeats=1, random_state=seed, **options).fits()
        identity = {name: fingerprint([environment(), self.read, y, one]) for name, one in variants.items()}
        keyed = {
            f"inspection {fingerprint([identity[fit.variant], fit.train, fit.seed])}": fit for fit in fits
        }
        on_cpu = all(variant.model.resolve_device() == "cpu" for variant in variants.values())
        arrays = defaultdict(list)
        with Store(session.store) as store:
            missing = [key for key in reversed(keyed) if store.get(key) is None]  # the longest go first
            session.reused += len(keyed) - len(missing)
            calls = (
                delayed(_inspect)(key, variants[keyed[key].variant], y, keyed[key], self.read)
                for key in missing
            )
            with counting("Fitting", len(missing), show=session.progress) as advance:
                for key, found in Parallel(session.jobs if on_cpu else 1, return_as="generator_unordered")(
                    calls
                ):
                    store.put(key, found)
                    advance(1)
            for key, fit in keyed.items():
                for name, values in (store.get(key) or {}).items():
                    arrays[name_of((fit.variant, name))].append(values)
        return {name: np.stack(by_size) for name, by_size in arrays.items()}


def _inspect(key: str, variant: Variant, y: np.ndarray, fit: Fit, read: Reader) -> tuple[str, dict[str, Any]]:
    assert variant.validation is not None
    assert variant.test is not None
    with threadpool_limits(1):
        model = fresh_model(variant.model, fit.seed)
        X_val, y_val = variant.validation
        model.fit(take(variant.X, fit.train), y[fit.train], X_val=X_val, y_val=y_val)
        return key, read(model, *variant.test)
