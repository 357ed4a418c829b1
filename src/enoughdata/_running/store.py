"""Finished work on disk: named arrays under a key, in one SQLite file; and the check that it still holds."""

import io
import sqlite3
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from enum import Enum, auto
from os import PathLike
from pathlib import Path
from typing import Any, Self, TypeVar
from zipfile import ZipFile

import numpy as np

from enoughdata._errors import InputError
from enoughdata._running.executor import StoppedError

Result = TypeVar("Result")

FORMAT_VERSION = 1
FILE_NAME = "fits.sqlite"
_APPLICATION_ID = int.from_bytes(b"ENUF")
_SECONDS_TO_WAIT_FOR_A_LOCK = 60


class Store:
    """Each entry is an ``.npz`` archive without pickles, and is on disk once ``put`` returns.

    ``path`` is the file, or a folder for it: one that exists, or a new name without a suffix.
    """

    def __init__(self, path: str | PathLike[str]) -> None:
        path = Path(path)
        is_folder = path.is_dir() or not (path.suffix or path.exists())
        self.path = path / FILE_NAME if is_folder else path
        with self._explained():
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self._peek()
            self._db = sqlite3.connect(self.path, timeout=_SECONDS_TO_WAIT_FOR_A_LOCK, isolation_level=None)
            try:
                self._check_or_create()
            except BaseException:
                self._db.close()
                raise

    def get(self, key: str) -> dict[str, np.ndarray] | None:
        """The arrays stored under ``key``, or None if there are none or they are damaged."""
        with self._explained():
            row = self._db.execute("SELECT arrays FROM entries WHERE key = ?", (key,)).fetchone()
        if row is None:
            return None
        try:
            with ZipFile(io.BytesIO(row[0])) as archive:
                if not _is_whole(archive, row[0]):
                    return None
                return {
                    name.removesuffix(".npy"): np.load(io.BytesIO(archive.read(name)), allow_pickle=False)
                    for name in archive.namelist()
                }
        except Exception:  # Damage shows as an error of zipfile, zlib or NumPy, of nearly any kind.
            return None

    def put(self, key: str, arrays: Mapping[str, Any]) -> None:
        """Store ``arrays``, whose values are arrays, numbers or strings."""
        self.put_all({key: arrays})

    def put_all(self, entries: Mapping[str, Mapping[str, Any]]) -> None:
        """`put` each entry, all or none. Waiting for the disk once is much quicker than for each."""
        rows = [(key, _archived(arrays)) for key, arrays in entries.items()]
        with self._explained(), self._db:
            self._db.execute("BEGIN IMMEDIATE")
            self._db.executemany("INSERT OR REPLACE INTO entries VALUES (?, ?)", rows)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._db.close()

    def _peek(self) -> None:
        """Read the version without the right to write: even a reader would finish what a killed writer left."""
        read_only = f"{self.path.resolve().as_uri()}?mode=ro&immutable=1"
        with suppress(sqlite3.Error), closing(sqlite3.connect(read_only, uri=True)) as database:
            self._check_marks(database, unmarked=True)

    def _check_or_create(self) -> None:
        if not _read(self._db, "SELECT count(*) FROM sqlite_master"):
            self._db.executescript(
                f"""BEGIN IMMEDIATE;
                CREATE TABLE IF NOT EXISTS entries (key TEXT PRIMARY KEY, arrays BLOB NOT NULL);
                PRAGMA application_id = {_APPLICATION_ID};
                PRAGMA user_version = {FORMAT_VERSION};
                COMMIT;"""
            )
        self._check_marks(self._db, unmarked=False)

    def _check_marks(self, database: sqlite3.Connection, *, unmarked: bool) -> None:
        """Refuse a database that is not ours to write. One that is ``unmarked`` may be a store in the making."""
        program = _read(database, "PRAGMA application_id")
        version = _read(database, "PRAGMA user_version")
        if program != _APPLICATION_ID and (program or not unmarked):
            raise InputError(
                f"{self.path} is another program's database. Choose another place for the store."
            )
        if program and version > FORMAT_VERSION:
            raise InputError(
                f"{self.path} has format {version}, and this release reads up to format {FORMAT_VERSION}. "
                "Upgrade enoughdata, or choose another place for the store."
            )

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.OperationalError) as error:
            raise StoppedError(
                f"The store {self.path} cannot be used: {error}. Check the folder's permissions and free "
                "space, or choose another place. Fits that it already holds are kept."
            ) from error
        except sqlite3.DatabaseError as error:
            raise StoppedError(
                f"{self.path} is damaged, or is not a store of fits ({error}). Move it away, or choose "
                "another place for the store."
            ) from error


class Check(Enum):
    """What repeating a stored result shows of the code that made it."""

    SAME = auto()
    CHANGED = auto()
    UNREPEATABLE = auto()  # It gives another result each time, so nothing can be told.


def check_by_repeating(
    stored: Result, repeat: Callable[[], Result], agree: Callable[[Result, Result], bool]
) -> Check:
    """Make a stored result again. If it differs, make it once more, to tell a change from chance.

    A key cannot cover all that the user's code reads, such as a file or a variable, so only a repeat can show this.
    """
    again = repeat()
    if agree(stored, again):
        return Check.SAME
    if agree(again, repeat()):
        return Check.CHANGED
    return Check.UNREPEATABLE


def _archived(arrays: Mapping[str, Any]) -> bytes:
    buffer = io.BytesIO()
    np.savez_compressed(buffer, allow_pickle=False, **arrays)
    return buffer.getvalue()


def _read(database: sqlite3.Connection, query: str) -> int:
    return database.execute(query).fetchone()[0]


def _is_whole(archive: ZipFile, entry: bytes) -> bool:
    """Whether the archive lists as many arrays as its last record counts. Checksums cover only the arrays."""
    return len(archive.namelist()) == int.from_bytes(entry[-12:-10], "little")
