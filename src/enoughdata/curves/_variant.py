"""One model on one version of the inputs."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, eq=False)
class Variant:
    """A model and its inputs. The variants of one data set have the same rows and targets, in one order.

    ``test`` is ``(X, y)``, or ``(X, y, sample_weight)``, and replaces the held-out rows. ``validation`` is an
    ``(X, y)`` pair outside the count of examples; ``fit`` gets it as ``X_val`` and ``y_val``.
    """

    model: Any
    X: Any
    test: tuple[Any, ...] | None = None
    validation: tuple[Any, ...] | None = None
