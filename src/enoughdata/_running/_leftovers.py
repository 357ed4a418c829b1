"""Seeing that a killed run leaves no worker behind, and that its temporary files do not pile up.

A new worker imports this module first, so it imports nothing slow.
"""

import atexit
import os
import shutil
import signal
import tempfile
import threading
from contextlib import suppress
from functools import cache
from pathlib import Path
from time import sleep

import psutil
from filelock import FileLock

_PREFIX = "enoughdata-workers-"


def follow(parent: int) -> None:
    """In a worker: leave Ctrl-C to the parent, and end when it does, however it does."""

    def watch() -> None:
        with suppress(psutil.NoSuchProcess):
            process = psutil.Process(parent)
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                sleep(0.25)
        os._exit(1)

    if os.getpid() != parent:
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        threading.Thread(target=watch, daemon=True).start()


def clear_leftovers() -> None:
    """Remove the scratch folders of killed processes.

    A lock tells which are in use, where a process's number would mean nothing to another container.
    """
    with suppress(OSError):
        for mark in _base().glob(f"{_PREFIX}*/lock"):
            with suppress(OSError), FileLock(mark, blocking=False):  # A lock that is held raises an OSError.
                _remove(mark.parent)


@cache
def scratch_folder(process: int) -> str:
    """This process's folder for the data that it shares with workers."""
    clear_leftovers()
    base = _base()
    base.mkdir(parents=True, exist_ok=True)
    folder = tempfile.mkdtemp(prefix=f"{_PREFIX}{process}-", dir=base)
    lock = FileLock(Path(folder, "lock"), thread_local=False)
    lock.acquire()

    def finish() -> None:
        if os.getpid() == process:
            lock.release()
            shutil.rmtree(folder, ignore_errors=True)

    atexit.register(finish)
    return folder


def _base() -> Path:
    return Path(os.environ.get("JOBLIB_TEMP_FOLDER") or tempfile.gettempdir())


def _remove(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    process = folder.name.removeprefix(_PREFIX).partition("-")[0]
    if process.isdecimal() and not psutil.pid_exists(int(process)):
        for semaphore in Path("/dev/shm").glob(f"sem.loky-{process}-*"):  # joblib's, on Linux
            semaphore.unlink()
