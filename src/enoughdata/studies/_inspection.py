"""A sweep of image networks, which starts a dead one again and may look inside each."""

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
from enoughdata.networks import Protocol
from enoughdata.studies._sweep import DEAD, Sweep, name_of

# From a fitted network, the test inputs and their labels, to named arrays.
Reader = Callable[[Any, Any, np.ndarray], dict[str, Any]]
TRAINING_ERROR, STARTS = "training error", "starts"
# A network is dead if on its own training examples it never avoids this share of guessing's errors.
_LEAST_PROGRESS = 0.2


def shortened(protocol: Protocol, epochs: int) -> Protocol:
    """A training of fixed length, which needs no validation. Its rate is cut once, for the last fifth."""
    fixed = {"patience": None, "plateau_patience": None, "max_cuts": None, "keep_best": False}
    return protocol.replace(
        max_epochs=epochs, cut_epochs=[max(1, min(round(0.8 * epochs), epochs - 1))], **fixed
    )


def stretched(protocol: Protocol, share: float) -> Protocol:
    """For that share of the examples, 1/√share times the epochs, so that a small set gets the steps to be learned."""
    return shortened(protocol, max(1, round(protocol.max_epochs / share**0.5)))


@dataclass(frozen=True, eq=False)
class Inspection(Sweep):
    """Gives a variant's accuracy under its key, and other arrays under ``(key, array)``, with the sizes first.

    Attributes
    ----------
    read : what else to take from each fitted network
    epochs_suit_size : the size that the protocol's epochs are meant for. Others are `stretched`.
    most_starts : how often a network is trained, from new weights at half the rate, while it stays dead
    """

    read: Reader | None = field(default=None, kw_only=True)
    epochs_suit_size: int | None = field(default=None, kw_only=True)
    most_starts: int = field(default=3, kw_only=True)

    def run(self, runner: Runner, seed: int) -> dict[str, np.ndarray]:
        variants, y = self.placed_variants(runner), self.y.train
        fits = self.design(runner, seed).fits()
        how = self.read, self.epochs_suit_size, self.most_starts
        identity = {name: fingerprint([environment(), how, y, name, one]) for name, one in variants.items()}
        fits.reverse()  # the longest go first
        calls = {
            f"inspection {fingerprint([identity[fit.variant], fit.train, fit.seed])}": partial(
                _inspect, variants[fit.variant], y, fit, *how
            )
            for fit in fits
        }
        results = runner.run(calls, label="Fitting", device=runner.device or "auto").found.values()
        arrays, dead = defaultdict(list), []
        for fit, found in zip(reversed(fits), reversed(results), strict=True):
            dead.append(found[DEAD])
            for name in found.keys() - {DEAD}:
                arrays[fit.variant if name == "accuracy" else name_of((fit.variant, name))].append(
                    found[name]
                )
        return {name: np.stack(arrays[name]) for name in sorted(arrays)} | {DEAD: np.array(np.mean(dead))}


def _inspect(
    variant: Variant, y: np.ndarray, fit: Fit, read: Reader | None, suited: int | None, most_starts: int
) -> dict[str, Any]:
    assert variant.test is not None
    protocol, X, y = variant.model.protocol, take(variant.X, fit.train), y[fit.train]
    protocol = protocol if suited is None else stretched(protocol, fit.size / suited)
    X_val, y_val = variant.validation or (None, None)
    with threadpool_limits(1):
        for start in range(most_starts):
            slower = protocol.replace(learning_rate=np.divide(protocol.learning_rate, 2**start))
            model = fresh_model(variant.model, fit.seed + start).set_params(protocol=slower)
            error = model.fit(X, y, X_val=X_val, y_val=y_val).history_["train_error"].min()
            if not (dead := error > (1 - _LEAST_PROGRESS) * (1 - 1 / len(np.unique(y)))):
                break
        found = {"accuracy": model.score(*variant.test), TRAINING_ERROR: error, STARTS: start + 1, DEAD: dead}
        return found | (read(model, *variant.test) if read else {})
