"""Seeding the global generators that users' models draw from: Python's, NumPy's and PyTorch's."""

import random
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from importlib.machinery import ModuleSpec
from typing import Any

import numpy as np


@contextmanager
def seeded_globals(seed: int) -> Iterator[None]:
    """Seed the generators, and put them back afterwards. PyTorch is seeded only if someone else imports it."""
    with ExitStack() as restore:
        restore.callback(random.setstate, random.getstate())
        restore.callback(np.random.set_state, np.random.get_state())  # noqa: NPY002
        random.seed(seed)
        np.random.seed(seed)  # noqa: NPY002
        if torch := sys.modules.get("torch"):
            _seed_torch(torch, seed, restore)
        else:
            hook = _AfterImport("torch", lambda torch: _seed_torch(torch, seed, restore))
            sys.meta_path.insert(0, hook)
            restore.callback(sys.meta_path.remove, hook)
        yield


def _seed_torch(torch: Any, seed: int, restore: ExitStack) -> None:
    if torch.cuda.is_initialized():
        restore.callback(torch.cuda.set_rng_state_all, torch.cuda.get_rng_state_all())
    elif torch.backends.cuda.is_built():
        # Reading the state would open the GPU. Nothing has been drawn there, so the caller's seed is its state.
        restore.callback(torch.cuda.manual_seed_all, torch.initial_seed())
    if torch.backends.cuda.is_built():
        torch.cuda.manual_seed_all(seed)
    if torch.backends.mps.is_available():
        restore.callback(torch.mps.set_rng_state, torch.mps.get_rng_state())
        torch.mps.manual_seed(seed)
    restore.callback(torch.set_rng_state, torch.get_rng_state())
    torch.default_generator.manual_seed(seed)


class _AfterImport:
    """An import hook that passes one module to ``then`` as soon as it has been loaded."""

    def __init__(self, name: str, then: Callable[[Any], None]) -> None:
        self._name, self._then = name, then

    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        if name != self._name:
            return None
        later = sys.meta_path[sys.meta_path.index(self) + 1 :]
        spec: Any = next(filter(None, (finder.find_spec(name, path, target) for finder in later)), None)
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def execute_and_report(module: Any) -> None:
                execute(module)
                if module.__name__ == name and self in sys.meta_path:
                    self._then(module)

            spec.loader.exec_module = execute_and_report
        return spec
