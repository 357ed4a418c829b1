"""The user's training command: its words, what its runs depend on, and how one is started."""

import hashlib
import json
import os
import re
import shlex
import shutil
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from enoughdata._errors import InputError, listing, suggest
from enoughdata._measuring._loop import NoScoreError, Outcome
from enoughdata._measuring._plan import Run
from enoughdata._measuring._process import SCORE_FILE, log_of, run_process
from enoughdata._measuring._subsets import Subsets
from enoughdata._measuring.items._items import digest_file
from enoughdata._running._store import Store
from enoughdata._scores._output import read_score

_PLACEHOLDERS = ("train", "test", "seed", "n", "score", "out")
_PLACEHOLDER = re.compile(r"(?<!\$)\{(\w+)\}")
_SHELL = re.compile(r"\|\|?|&&?|;|\d?>>?(&\d)?|<")
_EXAMPLE = '"python train.py {train} {test} {seed}"'


@dataclass(frozen=True)
class Command:
    """A command line that was split once, so that a path stays one word whatever is in it."""

    text: str
    words: list[str]

    @classmethod
    def parse(cls, text: str) -> "Command":
        try:
            words = shlex.split(text.replace("\\", "\\\\") if os.name == "nt" else text)
        except ValueError as error:
            raise InputError(f"The command cannot be split into words: {error}. Check its quotes.") from None
        command = cls(text, words)
        for name in _PLACEHOLDER.findall(text):
            if name not in _PLACEHOLDERS and (near := suggest(name, _PLACEHOLDERS)).startswith("Did"):
                raise InputError(f"The command has {{{name}}}, which stands for nothing. {near}")
        if not command.uses("train"):
            raise InputError(f"The command needs {{train}}, where each subset's path goes, as in {_EXAMPLE}.")
        if odd := [word for word in words if _SHELL.fullmatch(word) and f" {word} " in f"{text} "]:
            raise InputError(
                f"The command is run without a shell, so {odd[0]!r} would do nothing. Put such steps in a script. "
                "All output is kept in the logs."
            )
        if re.match(r"\w+=", words[0]):
            raise InputError(f"The command is run without a shell. To set {words[0]!r}, start it with env.")
        return command

    def check_program(self) -> None:
        """Refuse a program that this machine lacks."""
        if not shutil.which(program := self.words[0]):
            advice = (
                "Start the command with its interpreter." if program in self.files() else "Check its name."
            )
            raise InputError(f"{program!r} is no program that can be run here. {advice}")

    def uses(self, placeholder: str) -> bool:
        return placeholder in _PLACEHOLDER.findall(self.text)

    def filled(self, values: dict[str, object]) -> list[str]:
        """Other braces, such as JSON's, stay."""
        return [_PLACEHOLDER.sub(lambda fit: str(values.get(fit[1], fit[0])), word) for word in self.words]

    def files(self) -> dict[str, str]:
        """A digest of each file that is named: as a word, after ``=``, in a quoted line, or by ``-m``."""
        names = {part for word in self.words for part in (word, word.partition("=")[2], *word.split())}
        if "-m" in self.words[:-1]:
            module = self.words[self.words.index("-m") + 1].replace(".", "/")
            names |= {f"{module}.py", f"{module}/__main__.py"}
        # Unlike Path.is_file, this takes a word that is too long for a name.
        return {name: digest_file(Path(name)).hex() for name in sorted(names) if os.path.isfile(name)}  # noqa: PTH113


class CommandTrainer:
    """A `Trainer`. Each run has a folder for its logs, its score and whatever it writes to ``{out}``."""

    def __init__(
        self,
        command: Command,
        subsets: Subsets,
        store: Store,
        *,
        metric: str,
        score_key: str | None,
        cache_key: str | None,
        timeout: float,
    ) -> None:
        self._command, self._subsets, self._store, self._timeout = command, subsets, store, timeout
        self._read = partial(read_score, metric=metric, key=score_key)
        self._outputs_key = f"outputs {_digest(command.words)}"
        self._outputs = set((store.get(self._outputs_key) or {}).get("names", []))
        self._files, self._changed = self._inputs(), set[str]()
        self._identity = [command.words, self._files, cache_key]
        runs = subsets.out / "runs"
        runs.mkdir(exist_ok=True)
        for stale in runs.glob(".wanted-*"):
            stale.unlink()
        self._wanted = runs / f".wanted-{uuid.uuid4().hex}"
        self._wanted.touch()

    def key(self, run: Run) -> str:
        return f"run {_digest([*self._identity, self._subsets.digest(run), run.seed])}"

    def prepare(self, run: Run, seconds: float | None) -> Callable[[], Outcome]:
        folder = self._subsets.folder(run)
        paths = {"train": self._subsets.write(run), "test": self._subsets.test, "score": folder / SCORE_FILE}
        words = self._command.filled({**paths, "seed": run.seed, "n": run.n, "out": folder})
        limit = min(self._timeout, seconds or self._timeout)
        return partial(run_process, words, Path.cwd(), folder, limit, self._wanted)

    def score(self, run: Run, output: str) -> float:
        try:
            return self._read(output)
        except InputError as error:
            raise NoScoreError(str(error), log_of(self._subsets.folder(run))) from None

    def stop(self) -> None:
        """Also learn which of the named files are the command's own output: those that its runs made."""
        self._wanted.unlink(missing_ok=True)
        now = self._inputs()
        self._changed = {name for name, digest in self._files.items() if now.get(name) != digest}
        if made := now.keys() - self._files.keys():
            self._store.put(self._outputs_key, {"names": sorted(self._outputs | made)})

    def warnings(self) -> list[str]:
        """On files that were not the same for all runs."""
        said = (
            f"{listing(sorted(self._changed))} changed during the runs, so the same command would repeat them all. "
            "What the command writes belongs under {out}, as in {out}/model.pt."
        )
        return [said] if self._changed else []

    def _inputs(self) -> dict[str, str]:
        return {name: digest for name, digest in self._command.files().items() if name not in self._outputs}


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()
