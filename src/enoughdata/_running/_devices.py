"""Which device work runs on, and on how many threads."""

import sys
from contextlib import AbstractContextManager
from functools import lru_cache

from threadpoolctl import ThreadpoolController

from enoughdata._errors import InputError, listing, option


def resolve_device(device: object) -> str:
    """The device of this machine that ``device`` names. ``"auto"`` is CUDA, else MPS, else the CPU."""
    if (name := str(device)) == "cpu":
        return name
    import torch

    present = []
    if torch.cuda.is_available() and torch.cuda.device_count():
        present += ["cuda", *(f"cuda:{index}" for index in range(torch.cuda.device_count()))]
    if torch.backends.mps.is_available():
        present.append("mps")
    present.append("cpu")
    if name == "auto":
        return present[0]
    if name not in present:
        raise InputError(
            f"Device {name!r} is not available to PyTorch {torch.__version__} here, which finds "
            f"{listing(present)}. Use {option('device', 'auto')} or {option('device', 'cpu')}, or install a "
            "PyTorch built for your hardware."
        )
    return name


def is_gpu(device: str | None) -> bool:
    """Whether work that asks for ``device`` would leave the CPU on this machine."""
    if device != "auto":
        return device not in (None, "cpu")
    try:
        return resolve_device(device) != "cpu"
    except ImportError:  # The work itself says what to install.
        return False


def on_one_thread() -> AbstractContextManager[object]:
    """Limit numerical libraries to one thread, since sums that are split over threads round differently."""
    return _thread_pools(len(sys.modules)).limit(limits=1)


@lru_cache(maxsize=1)
def _thread_pools(loaded_modules: int) -> ThreadpoolController:
    """Finding the pools takes longer than a small fit, so it is done again only after an import."""
    return ThreadpoolController()
