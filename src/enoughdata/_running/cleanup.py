"""Seeing that a killed run leaves no worker behind, and that its temporary files do not pile up.

A new worker imports this module first, so it imports nothing slow.
"""

import os
import shutil
import signal
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from time import sleep

import psutil
from filelock import FileLock

_PREFIX = "enoughdata-workers-"


@contextmanager
def interrupts_held() -> Iterator[None]:
    """Put Ctrl-C off until the block ends. Workers started in it never see one, not even while they import."""
    if not hasattr(signal, "pthread_sigmask"):
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def exit_with_parent(parent: int) -> None:
    """In a worker: leave Ctrl-C to the parent, and end when it does, however it does."""

    def watch() -> None:
        with suppress(psutil.NoSuchProcess):
            process = psutil.Process(parent)
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                sleep(0.25)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


def remove_stale_folders() -> None:
    """Remove the scratch folders of killed processes.

    A lock tells which are in use, where a process's number would mean nothing to another container.
    """
    with suppress(OSError):
        for mark in _base().glob(f"{_PREFIX}*/lock"):
            with suppress(OSError), FileLock(mark, blocking=False):  # A lock that is held raises an OSError.
                _remove(mark.parent)


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """A folder for the data that this process shares with workers."""
    _base().mkdir(parents=True, exist_ok=True)
    with (
        tempfile.TemporaryDirectory(
            prefix=f"{_PREFIX}{os.getpid()}-", dir=_base(), ignore_cleanup_errors=True
        ) as folder,
        FileLock(Path(folder, "lock")),
    ):
        yield Path(folder)


def _base() -> Path:
    return Path(os.environ.get("JOBLIB_TEMP_FOLDER") or tempfile.gettempdir())


def _remove(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    process = folder.name.removeprefix(_PREFIX).partition("-")[0]
    if process.isdecimal() and not psutil.pid_exists(int(process)):
        for semaphore in Path("/dev/shm").glob(f"sem.loky-{process}-*"):  # joblib's, on Linux
            semaphore.unlink()
