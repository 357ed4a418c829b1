"""PyTorch's generators, threads and memory."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import torch
from threadpoolctl import ThreadpoolController

from enoughdata._errors import InputError, option


@contextmanager
def seeded(seed: int, device: str) -> Iterator[None]:
    """Seed PyTorch's global generators, which modules draw from, and put them back afterwards."""
    place = torch.device(device)
    if place.type == "cpu":
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            yield
    else:
        count = torch.get_device_module(place.type).device_count()
        with torch.random.fork_rng(devices=range(count), device_type=place.type):
            torch.manual_seed(seed)
            yield


@contextmanager
def within_thread_limit() -> Iterator[None]:
    """Hold PyTorch to a limit set with threadpoolctl.

    That limit misses PyTorch when PyTorch is imported after it was set, and misses the MKL built into
    PyTorch once ``torch.set_num_threads`` or ``MKL_NUM_THREADS`` has given MKL a count of its own.
    """
    pools = _thread_pools()
    allowed = min((pool.num_threads for pool in pools.lib_controllers), default=torch.get_num_threads())
    # PyTorch sets its pool up at first use, which would otherwise overwrite the limit.
    with pools.limit(limits=None):
        mkl = re.findall(r"mkl_get_max_threads\(\) : (\d+)", torch.__config__.parallel_info())
        before = max([torch.get_num_threads(), *map(int, mkl)])
        if before > allowed:
            torch.set_num_threads(allowed)
        try:
            yield
        finally:
            if before > allowed:
                torch.set_num_threads(before)


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


class _OutOfMemoryError(InputError, MemoryError):
    """Exhausted memory, with its remedy."""


def is_out_of_memory(error: BaseException) -> bool:
    """Whether ``error`` is a failed allocation. On the CPU and MPS, only its text says so."""
    if isinstance(error, MemoryError | torch.OutOfMemoryError):
        return True
    phrases = "out of memory|can't allocate memory|not enough memory|bad_alloc"
    return isinstance(error, RuntimeError) and re.search(phrases, str(error)) is not None


@contextmanager
def explaining_memory(device: str) -> Iterator[None]:
    """Give a failed allocation its remedy."""
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        if not is_out_of_memory(error):
            raise
        elsewhere = "fewer jobs" if device == "cpu" else option("device", "cpu")
        raise _OutOfMemoryError(
            f"The network ran out of memory on device {device!r}. "
            f"Use a smaller batch size, a narrower network, fewer or smaller examples, or {elsewhere}."
        ) from error
