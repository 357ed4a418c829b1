"""Copies of files in a form that is quicker to read, kept in the cache and made again whenever needed."""

import hashlib
import os
import shutil
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

_SECONDS_KEPT = 24 * 3600


def stamp(path: Path) -> tuple[int, int, int]:
    """The size and times of a file, which change when it does."""
    status = path.stat()
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


def cache_path(originals: Iterable[Path], suffix: str) -> Path:
    """Where the copy of these files, as they now are, belongs. It may not exist yet."""
    key = repr([(path.resolve(), stamp(path)) for path in originals])
    copy = cache_folder() / "unpacked" / (hashlib.sha256(key.encode()).hexdigest()[:32] + suffix)
    with suppress(OSError):
        os.utime(copy)  # in use, so not to be cleared away
    return copy


@contextmanager
def write_cached(copy: Path) -> Iterator[IO[bytes]]:
    """Write a cached copy atomically, so that several processes may make it at once."""
    copy.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    _remove_stale(copy.parent)
    with tempfile.TemporaryDirectory(dir=copy.parent) as scratch:
        with (partial := Path(scratch, "copy")).open("wb") as file:
            yield file
        partial.replace(copy)


def _remove_stale(folder: Path) -> None:
    """Remove the copies that no run has opened lately."""
    for entry in folder.iterdir():
        with suppress(OSError):
            if entry.stat().st_mtime < time.time() - _SECONDS_KEPT:
                shutil.rmtree(entry) if entry.is_dir() else entry.unlink()


def cache_folder() -> Path:
    """``$ENOUGHDATA_CACHE``, or else the system's usual place for caches."""
    import pooch

    return Path(os.environ.get("ENOUGHDATA_CACHE") or pooch.os_cache("enoughdata")).expanduser()
