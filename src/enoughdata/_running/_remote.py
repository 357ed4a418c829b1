"""What a worker of a cluster does with a call."""

import json
import threading
from collections.abc import Callable
from typing import Any

import numpy as np

from enoughdata._running._agreement import disagreement
from enoughdata._running._libraries import PYTHON, release_of
from enoughdata._running._parcels import Data, unpack_call

# A fit seeds the global generators and limits the thread pools, so a process runs one at a time.
_ONE_AT_A_TIME = threading.Lock()


def entrance() -> Callable[..., tuple[str | None, Any]]:
    """A function that returns why its worker is unfit for a call, or else None and the call's result.

    Being local, it is pickled by value, and so runs even where enoughdata is missing or is another release.
    """
    python, ours = PYTHON, release_of("enoughdata")

    def enter(*arguments: Any) -> tuple[str | None, Any]:
        remedy = "Install the same Python and enoughdata on every machine, and restart the workers."
        try:
            from enoughdata._running import _libraries
        except ImportError as error:
            return f"cannot import enoughdata ({error}). {remedy}", None
        if _libraries.release_of("enoughdata") != ours:
            return f"has another release of enoughdata than this machine has. {remedy}", None
        if python != _libraries.PYTHON:
            return f"runs {_libraries.PYTHON}, and this machine runs {python}. {remedy}", None
        from enoughdata._running._remote import work

        return work(*arguments)

    return enter


def work(needed: bytes, run: str, pickled: bytes, *data: Data) -> tuple[str | None, Any]:
    """Run the call, unless this worker's code differs from what is ``needed``."""
    with _ONE_AT_A_TIME:
        if objection := disagreement(json.loads(needed)):
            return objection, None
        return None, unpack_call(run, np.frombuffer(pickled, np.uint8), data)()
