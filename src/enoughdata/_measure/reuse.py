"""Stored runs, and the check that a new run would still give their scores.

A run's key covers what can be named beforehand: the command or function, and the items. It cannot cover all that
the training reads. So the cheapest stored run is made again, and must give its old score. A change may show only
with more data, so the largest is repeated too if any code, setting or variable nearby has changed.

The runs that one measurement made or checked are a *series*, which remembers those surroundings.
"""

import hashlib
import json
import math
import os
import re
import uuid
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from enoughdata._errors import InputError, count, listing, remedy
from enoughdata._measure.plan import Run
from enoughdata._measure.trainer import NoScoreError, Outcome, Trainer
from enoughdata._running.store import FILE_NAME, Store

_CODE = (
    ".py",
    ".sh",
    ".bash",
    ".r",
    ".jl",
    ".lua",
    ".js",
    ".m",
    ".c",
    ".cpp",
    ".cu",
    ".rs",
    ".so",
    ".bat",
    ".ps1",
)
_SETTINGS = (
    ".yaml",
    ".yml",
    ".json",
    ".jsonnet",
    ".toml",
    ".cfg",
    ".conf",
    ".ini",
    ".gin",
    ".env",
    ".txt",
    ".j2",
)
_OUR_FILES = ("report.json", ".enoughdata", ".written")
_SKIPPED_FOLDERS = {"__pycache__", "node_modules", "site-packages"}
_SIGNS_OF_NO_PROJECT = {FILE_NAME, "pyvenv.cfg", "conda-meta"}
_MOST_FOLDERS, _MOST_IN_A_FOLDER, _MOST_FILES, _LARGEST_READ = 500, 1000, 5000, 2**20
# These differ from one terminal, login or job to the next.
_OF_THE_SESSION = re.compile(
    r"_|(OLD)?PWD|SHLVL|COLUMNS|LINES|DISPLAY|WINDOWID|STY|TMPDIR|HOSTNAME|GPG_TTY"
    r"|(SSH|TERM|TMUX|XDG|DBUS|SLURM|PBS|LSB|VSCODE|ITERM|GNOME|KONSOLE|WT|JPY)(_\w*)?"
)


class StoredRuns:
    """With ``reuse`` True the user vouches for the stored runs, with False none is used, and None checks them."""

    def __init__(
        self, store: Store, trainer: Trainer, reuse: bool | None, say: Callable[[str], None]
    ) -> None:
        self._store = store
        self._trainer = trainer
        self._reuse = reuse
        self._say = say
        self._series = uuid.uuid4().hex
        self._at_start = self._files() | _variables()
        self._repeats: dict[Run, Outcome] = {}
        self.reused = 0
        self.notes: list[str] = []

    def recall(self, runs: Iterable[Run], repeat: Callable[[Run], Outcome]) -> dict[Run, Outcome]:
        """The stored runs that still hold, and those that were made anew to find that out."""
        valid: dict[Run, Outcome] = {}
        for series, stored in self._by_series(runs).items():
            if self._reuse or (self._reuse is None and self._still_holds(series, stored, repeat)):
                valid |= stored
            else:
                self._store.put(f"series {series}", {"outdated": True})
        self.reused = len(valid)
        if valid and self._reuse:
            self.notes.append(
                f"{count(len(valid), 'run')} came from the store unchecked, as you vouched that nothing has changed."
            )
        recalled = self._repeats | valid
        self.note_surroundings()
        for run, outcome in recalled.items():
            self.put(run, outcome)
        return recalled

    def put(self, run: Run, outcome: Outcome) -> None:
        """Store a finished run in the present series."""
        entry = {"output": outcome.output, "seconds": outcome.seconds, "folder": outcome.folder}
        self._store.put(self._trainer.key(run), entry | {"series": self._series})

    def note_surroundings(self) -> None:
        """Code counts as it was at the start. Other files count as they are now, since runs write some."""
        fixed = {name: digest for name, digest in self._at_start.items() if _is_code(name) or name[0] == "$"}
        self._store.put(f"series {self._series}", {"surroundings": json.dumps(self._files() | fixed)})

    def warnings(self) -> list[str]:
        """On runs that were not checked, and on code that was edited between two runs."""
        now = self._files()
        edited = [name for name, old in self._at_start.items() if _is_code(name) and now.get(name) != old]
        if not edited:
            return self.notes
        return [
            *self.notes,
            f"{_listed(edited)} changed during the runs. If the training uses that, run this again with {_fresh()}.",
        ]

    def _by_series(self, runs: Iterable[Run]) -> dict[str, dict[Run, Outcome]]:
        found: dict[str, dict[Run, Outcome]] = defaultdict(dict)
        for run in runs:
            if arrays := self._store.get(self._trainer.key(run)):
                entry = {name: array.item() for name, array in arrays.items()}
                outcome = Outcome(entry["seconds"], entry["output"], folder=entry.get("folder", ""))
                if math.isfinite(self._score(run, outcome)):
                    found[entry.get("series", "")][run] = outcome
        return {series: stored for series, stored in found.items() if "outdated" not in self._record(series)}

    def _record(self, series: str) -> dict:
        return self._store.get(f"series {series}") or {}

    def _score(self, run: Run, outcome: Outcome) -> float:
        try:
            return self._trainer.score(run, outcome)
        except NoScoreError:
            return math.nan

    def _still_holds(self, series: str, stored: dict[Run, Outcome], repeat: Callable[[Run], Outcome]) -> bool:
        scores = {run: self._score(run, outcome) for run, outcome in stored.items()}
        # A score that several runs share, such as 0 or that of guessing, would survive most changes.
        times = Counter(scores.values())
        telling = [run for run in stored if times[scores[run]] == 1 and scores[run] != 0]
        cheapest = min(telling or stored)
        largest = max(stored)

        self._say(f"Repeating the run with {cheapest.n:,} items, to check that the stored runs still hold.")
        score = self._repeated(cheapest, repeat)
        changed = self._changed_since(series)
        if not _same(score, scores[cheapest]):
            self._say("Its score differs. Repeating it once more, to tell a change from chance.")
            second = self._repeated(cheapest, repeat)
            if not _same(second, score):
                raise _cannot_tell(cheapest, [scores[cheapest], score, second], changed)
        elif largest.n == cheapest.n or (telling and not changed):
            return True
        else:
            cause = f"{_listed(changed)} changed" if changed else "The score says little"
            self._say(f"{cause}, so the run with {largest.n:,} items is repeated too. {_vouch()} skips this.")
            if _same(self._repeated(largest, repeat), scores[largest]):
                return True
        self._say("The training has changed since the stored runs, so they are made again.")
        return False

    def _repeated(self, run: Run, repeat: Callable[[Run], Outcome]) -> float:
        outcome = repeat(run)
        if outcome.failure:
            raise InputError(
                f"The run with {run.n:,} items was repeated to check the stored ones, and failed. {outcome.failure} "
                f"Mend that, or give {_vouch()} if the stored runs still hold.\n{outcome.log}".rstrip()
            )
        score = self._trainer.score(run, outcome)
        self._repeats[run] = outcome
        return score

    def _changed_since(self, series: str) -> list[str]:
        """The files and variables that differ. A file that the repeat has just written is the training's output."""
        record = self._record(series)
        if "surroundings" not in record:
            return ["the release of enoughdata"]
        old = json.loads(record["surroundings"].item())
        start = self._at_start
        now = self._files() | _variables()
        differing = [name for name in sorted(old | start) if old.get(name) != start.get(name)]
        return [name for name in differing if start.get(name) == now.get(name)]

    def _files(self) -> dict[str, str]:
        digests = {}
        for file in _watched_files(self._trainer.sources()):
            with suppress(OSError):
                status = file.stat()
                digests[str(file)] = _digest(file, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
        return digests


def vouched(reuse: bool | None, cache_key: str | None) -> bool | None:
    """Who gives a ``cache_key`` promises to change it with the training, so its runs need no check."""
    return True if reuse is None and cache_key is not None else reuse


def _same(score: float, other: float) -> bool:
    return math.isclose(score, other, rel_tol=1e-9)


def _vouch() -> str:
    return remedy(cli="--reuse", python="reuse=True")


def _fresh() -> str:
    return remedy(cli="--fresh", python="reuse=False")


def _listed(names: Sequence[str]) -> str:
    return listing([Path(name).name for name in names], most=3)


def _cannot_tell(run: Run, scores: list[float], changed: list[str]) -> InputError:
    stored, first, second = scores
    nearby = (
        f"{_listed(changed)} changed since."
        if changed
        else "No code, setting or variable nearby has changed."
    )
    return InputError(
        f"The stored runs cannot be checked, because the training gives another score each time: with {run.n:,} "
        f"items {stored:.6g} then, and {first:.6g} and {second:.6g} now. {nearby} Give {_vouch()} if the training is "
        f"the same as before, or {_fresh()} to make all runs again."
    )


def _is_code(name: str) -> bool:
    return name.lower().endswith(_CODE)


def _variables() -> dict[str, str]:
    """Only digests are stored, since a value may be a password."""
    return {
        f"${name}": hashlib.sha256(os.fsencode(value)).hexdigest()[:8]
        for name, value in os.environ.items()
        if not _OF_THE_SESSION.fullmatch(name)
    }


@lru_cache(_MOST_FILES)
def _digest(file: Path, size: int, modified: int, changed: int) -> str:
    """Of the content, so that saving a file unchanged repeats nothing. A large file counts by its size and time."""
    if size > _LARGEST_READ:
        return f"{size} {modified}"
    return hashlib.sha256(file.read_bytes()).hexdigest()[:16]


def _watched_files(sources: Sequence[Path]) -> list[Path]:
    """The ``sources``, and the code and settings near the scripts among them, here and on ``PYTHONPATH``."""
    sources = [source.absolute() for source in sources]
    imported = [
        Path(entry).absolute() for entry in os.environ.get("PYTHONPATH", "").split(os.pathsep) if entry
    ]
    roots = [Path.cwd(), *(source.parent for source in sources if _is_code(source.name)), *imported]
    found = dict.fromkeys(sources)
    for root in dict.fromkeys(roots):
        found |= dict.fromkeys(_code_and_settings(root))
    return list(found)[:_MOST_FILES]


def _code_and_settings(root: Path) -> Iterator[Path]:
    """Level by level, up to a limit, and past folders of data, of reports and of installed packages."""
    folders = [root]
    for folder in folders:
        try:
            entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
        except OSError:
            continue
        names = {entry.name for entry in entries}
        if folder != root and (len(names) > _MOST_IN_A_FOLDER or names & _SIGNS_OF_NO_PROJECT):
            continue
        for entry in entries:
            is_watched = entry.name.lower().endswith(_CODE + _SETTINGS) and not entry.name.startswith(
                _OUR_FILES
            )
            if is_watched and os.path.isfile(entry):  # noqa: PTH113
                yield Path(entry)
            elif len(folders) < _MOST_FOLDERS and _may_hold_code(entry):
                folders.append(Path(entry))


def _may_hold_code(entry: os.DirEntry[str]) -> bool:
    is_skipped = entry.name.startswith(".") or entry.name in _SKIPPED_FOLDERS
    return not is_skipped and os.path.isdir(entry)  # noqa: PTH112 (it takes a link that cannot be followed)
