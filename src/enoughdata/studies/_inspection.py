"""A sweep that looks inside each fitted model, in place of scoring it."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from enoughdata._rows import take
from enoughdata._running._fingerprint import fingerprint
from enoughdata._running._libraries import environment
from enoughdata._running._runner import Runner
from enoughdata.curves._fitting import Fit
from enoughdata.curves._models import fresh_model
from enoughdata.curves._variant import Variant
from enoughdata.studies._sweep import Sweep, name_of

# From a fitted network, the test inputs and their labels, to named arrays.
Reader = Callable[[Any, Any, np.ndarray], dict[str, Any]]


@dataclass(frozen=True, eq=False)
class Inspection(Sweep):
    """Gives each array of ``read`` under the key ``(variant, array)``, with the sizes on its first axis."""

    read: Reader = field(kw_only=True)

    def run(self, runner: Runner, seed: int) -> dict[str, np.ndarray]:
        variants, y = self.placed_variants(runner), self.y.train
        fits = self.design(runner, seed).fits()
        identity = {
            name: fingerprint([environment(), self.read, y, name, one]) for name, one in variants.items()
        }
        fits.reverse()  # the longest go first
        calls = {
            f"inspection {fingerprint([identity[fit.variant], fit.train, fit.seed])}": partial(
                _inspect, variants[fit.variant], y, fit, self.read
            )
            for fit in fits
        }
        results = runner.run(calls, label="Fitting", device=runner.device or "auto").found.values()
        arrays = defaultdict(list)
        for fit, found in zip(reversed(fits), reversed(results), strict=True):
            for name, values in found.items():
                arrays[name_of((fit.variant, name))].append(values)
        return {name: np.stack(by_size) for name, by_size in arrays.items()}


def _inspect(variant: Variant, y: np.ndarray, fit: Fit, read: Reader) -> dict[str, Any]:
    assert variant.validation is not None
    assert variant.test is not None
    with threadpool_limits(1):
        model = fresh_model(variant.model, fit.seed)
        X_val, y_val = variant.validation
        model.fit(take(variant.X, fit.train), y[fit.train], X_val=X_val, y_val=y_val)
        return read(model, *variant.test)
