"""Worker processes on this machine: a loky pool, which reads shared data from memory-mapped files."""

import atexit
import gc
import mmap
import multiprocessing
import os
import sys
import weakref
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import BrokenExecutor, Future
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from functools import cache, partial
from importlib import import_module
from pathlib import Path
from time import monotonic, process_time
from typing import Any

import joblib
import numpy as np
from joblib.externals.loky import ProcessPoolExecutor, process_executor
from joblib.externals.loky.backend.context import LokyContext
from threadpoolctl import threadpool_limits

from enoughdata._errors import ON_COMMAND_LINE, option
from enoughdata._running.cleanup import exit_with_parent, interrupts_held, scratch_folder
from enoughdata._running.executor import StoppedError, WorkerLostError, failed
from enoughdata._running.shipping import (
    CallPickler,
    Data,
    adopt_settings,
    code_versions,
    find_mismatch,
    load_call,
    module_settings,
)

# A new worker must import what this process has imported by now, which took about this long.
_SECONDS_TO_START = min(process_time(), 3.0)
_SECONDS_IDLE = 300
_LEAKED_BYTES = 2 * 10**9  # A worker that has grown by this much is replaced.
_ONE_THREAD = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL", "BLIS", "NUMBA")}
_ONE_THREAD |= {"VECLIB_MAXIMUM_THREADS": "1"}


@dataclass
class _Pool:
    """Workers, the versions of the code that they have loaded, and when they will exit if left idle."""

    processes: ProcessPoolExecutor
    loaded: dict[str, str] = field(default_factory=dict)
    specs: dict[str, object] = field(default_factory=dict)  # Importing a module again makes a new spec.
    idle_until: float = 0.0


# Workers are slow to start, so they outlive a runner. By their number: the pool that no one is using.
_idle: dict[int, _Pool] = {}


class LocalExecutor:
    """An `Executor` of processes on this machine. Its workers start with the first call."""

    retries = 1

    def __init__(self, jobs: int) -> None:
        self._jobs = jobs
        self._pickler = CallPickler(self._share)
        self._exits = ExitStack()
        self._folder = cache(lambda: self._exits.enter_context(scratch_folder()))
        self._pool: _Pool | None = None
        self._aside: list[Future[Any]] = []

    def count_jobs(self) -> int:
        return self._jobs

    def worth_starting(self, seconds: float) -> bool:
        """Whether the workers would do more in this time than this process alone."""
        ready = self._jobs in _idle and monotonic() < _idle[self._jobs].idle_until
        return ready or self._jobs * (seconds - _SECONDS_TO_START) > seconds

    def submit(self, call: Callable[[], Any]) -> Future[Any]:
        try:
            self._folder()  # Even with no data to share: its name leads to a killed run's semaphores.
            payload, files, code = self._pickler.dump(call)
        except OSError as error:
            raise StoppedError(
                "The data that the workers share cannot be written to the temporary folder. Free some space "
                f"there, name another in TMPDIR, or use one job ({option('n_jobs', 1)}); fits in the store are kept."
            ) from error
        self._pool = self._pool or _take_pool(self._jobs)
        versions = code_versions(code)
        self._pool.loaded |= versions
        self._pool.specs |= {name: _spec_of(name) for name in self._pool.loaded}
        try:
            with interrupts_held():
                return self._pool.processes.submit(_run, _Surroundings.here(versions), payload, files)
        except BrokenExecutor as error:
            return failed(error)

    def result(self, future: Future[Any]) -> Any:
        try:
            return future.result()
        except BrokenExecutor as error:
            raise WorkerLostError(
                "A worker process died twice, which usually means that memory ran out. Run again with fewer "
                f"jobs ({option('n_jobs', 1)}); fits in the store are kept."
            ) from error

    def finish(self, *, abandon: bool) -> None:
        pool = self._pool
        self._pool = None
        if pool and abandon:
            pool.processes.shutdown(kill_workers=True)
        elif pool:
            pool.idle_until = monotonic() + _SECONDS_IDLE
            _idle[self._jobs] = pool
        self._pickler.release_unused()

    def submit_aside(self, call: Callable[[], Any]) -> Future[Any]:
        """Start a call that belongs to no round. It fails if a round is abandoned, and is stopped at the close."""
        self._aside.append(self.submit(call))
        self.finish(abandon=False)
        return self._aside[-1]

    def close(self) -> None:
        is_busy = not all(future.done() for future in self._aside)
        if is_busy and self._jobs in _idle:
            _idle.pop(self._jobs).processes.shutdown(kill_workers=True)
        self._pickler.release()
        self._exits.close()

    def _share(self, data: Data) -> "_SharedFile":
        return _SharedFile(self._folder() / f"{data[0]}.pkl", data)


class _SharedFile:
    """Data that a worker unpickles as copy-on-write memory maps, since a model may write to its inputs."""

    def __init__(self, path: Path, data: Data) -> None:
        name, pickled, arrays = data
        self._path = path
        joblib.dump((name, pickled, [_MappedFile(one) if _maps_a_file(one) else one for one in arrays]), path)
        weakref.finalize(self, path.unlink, missing_ok=True)

    def __reduce__(self) -> tuple[Any, ...]:
        return joblib.load, (self._path, "c")


@dataclass
class _MappedFile:
    """An array that is on disk already, and so needs no copy."""

    array: Any

    def __reduce__(self) -> tuple[Any, ...]:
        array = self.array
        order = "C" if self.array.flags.c_contiguous else "F"
        return np.memmap, (array.filename, array.dtype, "c", array.offset, array.shape, order)


def _maps_a_file(array: np.ndarray) -> bool:
    """Whether the array is the whole of a memory-mapped file, with no changes of its own."""
    whole = isinstance(array, np.memmap) and isinstance(array.base, mmap.mmap) and array.mode != "c"
    return whole and Path(getattr(array, "filename", None) or "").is_file()


def start_workers(n_jobs: int, modules: Sequence[str], *, is_new_process: bool) -> None:
    """Start the workers now, with these modules imported.

    A process on Linux that has only just begun imports them once, and forks. Otherwise each worker imports them for
    itself, while this process goes on. macOS does not allow a fork, and a process that has done other work may hold
    threads or a GPU, which would not survive one.
    """
    if not n_jobs or _idle:
        return
    jobs = joblib.effective_n_jobs(n_jobs)
    if jobs == 1:
        return
    can_fork = sys.platform == "linux" and is_new_process
    if can_fork:
        _import(modules)
        gc.freeze()  # A search for garbage in a worker would copy all the memory that it shares.
    with suppress(OSError), interrupts_held():  # A real call will say what is wrong.
        pool = _idle[jobs] = _new_pool(jobs, _ForkingFirst(jobs) if can_fork else None)
        for _ in range(jobs):
            pool.processes.submit(_import, modules)


class _ForkingFirst(LokyContext):
    """Forks the first workers. Any that replaces one, by when this process has done other work, starts afresh."""

    def __init__(self, forks: int) -> None:
        self._forks = forks

    def Process(self, env: dict[str, str], **options: Any) -> Any:
        self._forks -= 1
        if self._forks < 0:
            return LokyContext.Process(env=env, **options)
        return multiprocessing.get_context("fork").Process(**options)


def _import(modules: Sequence[str]) -> None:
    for module in modules:
        with suppress(ImportError, OSError):  # One that is needed will say so later.
            import_module(module)


def stop_idle_workers() -> None:
    """End the workers that are waiting for more calls."""
    while _idle:
        _idle.popitem()[1].processes.shutdown()


def _take_pool(jobs: int) -> _Pool:
    """The idle pool of this size, if it can be trusted, or else a new one."""
    pool = _idle.pop(jobs, None)
    stop_idle_workers()
    # After the user has reloaded a module, old workers would store the old code's fits as the new code's.
    if pool and _has_this_code(pool):
        return pool
    if pool:
        pool.processes.shutdown()
    return _new_pool(jobs, None)


def _new_pool(jobs: int, context: LokyContext | None) -> _Pool:
    set_up = partial(_set_up_worker, os.getpid())
    return _Pool(
        ProcessPoolExecutor(jobs, timeout=_SECONDS_IDLE, context=context, initializer=set_up, env=_ONE_THREAD)
    )


def _has_this_code(pool: _Pool) -> bool:
    names = pool.loaded.keys() & sys.modules.keys()
    was_reloaded = any(_spec_of(name) is not pool.specs[name] for name in names)
    return not was_reloaded and not find_mismatch({name: pool.loaded[name] for name in names})


def _spec_of(module: str) -> object:
    return getattr(sys.modules.get(module), "__spec__", None)


def _set_up_worker(parent: int) -> None:
    exit_with_parent(parent)
    threadpool_limits(1)  # A forked worker has its libraries loaded already.
    gc.set_threshold(50_000)  # Imports make many objects and no garbage.
    atexit.register(gc.freeze)
    # loky replaces a worker that has grown by 300 MB, which importing PyTorch alone does.
    process_executor._MAX_MEMORY_LEAK_SIZE = _LEAKED_BYTES


@dataclass(frozen=True)
class _Surroundings:
    """What a model may read beside its arguments. A worker outlives a run, and these may have changed since."""

    variables: dict[str, str]
    folder: Path
    import_path: list[str]
    on_command_line: bool
    settings: dict[str, dict[str, str]]

    @classmethod
    def here(cls, modules: Iterable[str]) -> "_Surroundings":
        settings = module_settings(modules)
        return cls(os.environ.copy(), Path.cwd(), sys.path.copy(), ON_COMMAND_LINE.get(), settings)

    def adopt(self) -> None:
        variables = self.variables | _ONE_THREAD
        for name in os.environ.keys() - variables.keys():
            del os.environ[name]
        os.environ.update(variables)
        os.chdir(self.folder)
        sys.path[:] = self.import_path
        ON_COMMAND_LINE.set(self.on_command_line)
        adopt_settings(self.settings)


def _run(surroundings: _Surroundings, payload: bytes, data: list[Data]) -> Any:
    surroundings.adopt()
    with joblib.parallel_config(backend="threading"):  # A model's own n_jobs starts no more processes.
        return load_call(payload, data)()
