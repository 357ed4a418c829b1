"""The user's training command: its words, its runs, and the results that an audit would give."""

import hashlib
import json
import os
import re
import shlex
import shutil
import uuid
from collections.abc import Callable
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np

from enoughdata import __version__
from enoughdata._curves.metrics import Metric
from enoughdata._data.origin import Origin
from enoughdata._errors import InputError, count, listing, need_number, suggest
from enoughdata._files import REPORT_FILES, check_not_input, subject_of, write_outputs, writing
from enoughdata._forecast.distribution import FEWEST_SIZES
from enoughdata._forecast.options import ForecastOptions
from enoughdata._measure.content import digest_file
from enoughdata._measure.loop import Loop, Measurements
from enoughdata._measure.plan import Run
from enoughdata._measure.subsets import SplitOptions, Subsets
from enoughdata._measure.trainer import SCORE_FILE, NoScoreError, Outcome, run_process
from enoughdata._notes import Note
from enoughdata._results.results import AnyResults, Method
from enoughdata._running.runner import Runner
from enoughdata._scores.metric import outside, range_advice, scale_of
from enoughdata._scores.output import MANIFEST, SCORES, read_score
from enoughdata._scores.results import GivenScores, results_of
from enoughdata._scores.sheet import as_curve

_PLACEHOLDERS = ("train", "test", "seed", "n", "score", "out")
_PLACEHOLDER = re.compile(r"(?<!\$)\{(\w+)\}")
_SHELL = re.compile(r"\|\|?|&&?|;|\d?>>?(&\d)?|<")
_EXAMPLE = '"python train.py {train} {test} {seed}"'
# These programs join their arguments into a line for a shell.
_RUNS_A_LINE = re.compile(r"(?i)(ssh|eval|su|watch|parallel|cmd|powershell|pwsh|wsl)(\.exe)?|.*\.(bat|cmd)")
_PLAIN = re.compile(r"[\w./:@+=,~\\-]*" if os.name == "nt" else r"[\w./:@%+=,-]*")
_FLAG = re.compile(r"-[A-Za-z]|--[A-Za-z][A-Za-z_.-]*")
_SHORT_NUMBER = re.compile(r"\d{0,3}\.?\d+(?<!\d{5})(e-?\d)?")
_SECRET_FLAG = re.compile(r"(?i)token|key|secret|pass|pw|pin|auth|code|id$|^-p$")
_HIDDEN = "…"
_METRICS_OF_MASKS = ("IoU", "Dice")


@dataclass(frozen=True)
class Command:
    """A command line that was split once, so that a path stays one word whatever is in it."""

    text: str
    words: list[str]

    @classmethod
    def parse(cls, text: str) -> "Command":
        """Split a command line into words, and refuse what would not work without a shell."""
        try:
            words = shlex.split(text.replace("\\", "\\\\") if os.name == "nt" else text)
        except ValueError as error:
            raise InputError(f"The command cannot be split into words: {error}. Check its quotes.") from None
        command = cls(text, words)
        for name in _PLACEHOLDER.findall(text):
            if name not in _PLACEHOLDERS and get_close_matches(name.casefold(), _PLACEHOLDERS):
                raise InputError(
                    f"The command has {{{name}}}, which stands for nothing. {suggest(name, _PLACEHOLDERS)}"
                )
        if not command.uses("train"):
            raise InputError(f"The command needs {{train}}, where each subset's path goes, as in {_EXAMPLE}.")
        odd = [word for word in words if _SHELL.fullmatch(word) and f" {word} " in f"{text} "]
        if odd:
            raise InputError(
                f"The command is run without a shell, so {odd[0]!r} would do nothing. Put such steps in a script. "
                "All output is kept in the logs."
            )
        if re.match(r"\w+=", words[0]):
            raise InputError(f"The command is run without a shell. To set {words[0]!r}, start it with env.")
        return command

    def check_program(self) -> None:
        """Refuse a program that this machine lacks."""
        program = self.words[0]
        if shutil.which(program):
            return
        advice = "Start the command with its interpreter." if program in self.files() else "Check its name."
        raise InputError(f"{program!r} is no program that can be run here. {advice}")

    def uses(self, placeholder: str) -> bool:
        """Whether the command has this placeholder, such as ``"test"``."""
        return placeholder in _PLACEHOLDER.findall(self.text)

    def filled(self, values: dict[str, object]) -> list[str]:
        """The words with their placeholders filled in. Other braces, such as JSON's, stay."""
        is_passed_on = any(_RUNS_A_LINE.fullmatch(os.path.basename(word)) for word in self.words)  # noqa: PTH119

        def fill(found: re.Match[str]) -> str:
            if found[1] not in values:
                return found[0]
            value = str(values[found[1]])
            if is_passed_on or not _PLAIN.fullmatch(_PLACEHOLDER.sub("", found.string)):
                _refuse_as_code(value, found)
            return value

        return [_PLACEHOLDER.sub(fill, word) for word in self.words]

    def shown(self) -> str:
        """The command for a report that is sent on. Any value may be a secret, so few are shown."""
        shown = [Path(self.words[0]).name]
        for before, word in pairwise(self.words):
            name, equals, value = word.partition("=")
            if _FLAG.fullmatch(word) or _is_harmless(word, before):
                shown.append(word)
            elif equals and value.strip("=") and (_FLAG.fullmatch(name) or name.isidentifier()):
                is_shown = _PLACEHOLDER.fullmatch(value) or (
                    _FLAG.fullmatch(name) and _is_harmless(value, name)
                )
                shown.append(f"{name}={value if is_shown else _HIDDEN}")
            elif re.fullmatch(r"python[\d.]*", Path(word).name) or _is_script(word):
                shown.append(Path(word).name)
            else:
                shown.append(_HIDDEN)
        return " ".join(shown)

    def _names(self) -> set[str]:
        """What may be a path: a word, what follows ``=``, or a word of a quoted line."""
        return {part for word in self.words for part in (word, word.partition("=")[2], *word.split())}

    def folders(self) -> list[Path]:
        """The folders that are named, such as that of the images."""
        return [Path(name) for name in sorted(self._names()) if os.path.isdir(name)]  # noqa: PTH112

    def files(self) -> list[str]:
        """The files that are named, also by ``-m``."""
        names = self._names()
        if "-m" in self.words[:-1]:
            module = self.words[self.words.index("-m") + 1].replace(".", "/")
            names |= {f"{module}.py", f"{module}/__main__.py"}
        # Unlike Path.is_file, this takes a word that is too long for a name.
        return [name for name in sorted(names) if os.path.isfile(name)]  # noqa: PTH113


def _refuse_as_code(value: str, found: re.Match[str]) -> None:
    """Refuse an odd path within a longer text, such as that of ``sh -c``, where another program may run it."""
    around = found.string[: found.start()][-1:] + found.string[found.end() :][:1]
    is_quoted = around in ('""', "''")
    if not _PLAIN.fullmatch(value.replace(" ", "") if is_quoted else value):
        raise InputError(
            f"{found[0]} stands within a text that another program may run as code, and its path {value!r} has "
            "characters that are not safe there. Make it a word of its own, as in "
            f"""sh -c 'train "$1"' sh {found[0]}, or use a plainer path."""
        )


def _is_harmless(value: str, flag: str) -> bool:
    """Whether a word is no secret: a placeholder, a module's name, or a short number such as that of the epochs."""
    if _PLACEHOLDER.fullmatch(value):
        return True
    if flag == "-m":
        return re.fullmatch(r"[a-z_.]+", value) is not None
    return bool(_FLAG.fullmatch(flag) and _SHORT_NUMBER.fullmatch(value) and not _SECRET_FLAG.search(flag))


def _is_script(word: str) -> bool:
    is_named_so = word.lower().endswith((".py", ".sh", ".r", ".jl", ".yaml", ".yml", ".toml"))
    return is_named_so and os.path.isfile(word)  # noqa: PTH113


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    """What to run, and how to read its score. ``score_name`` is the metric as it was typed."""

    command: Command
    metric: Metric
    score_name: str
    score_key: str | None
    timeout: float

    def __post_init__(self) -> None:
        need_number("--timeout", self.timeout)


def measure_command(
    path: Path, out: Path, split: SplitOptions, running: RunOptions, options: ForecastOptions, runner: Runner
) -> tuple[AnyResults, list[Path]]:
    """Run what the runner's store lacks, and forecast from all runs. Also give the files that were moved aside."""
    inputs = [path, *map(Path, running.command.files())]
    if split.test:
        inputs.append(split.test)
    check_not_input([out / name for name in (SCORES, *REPORT_FILES)], inputs)
    if (out / MANIFEST).exists() and (out / "subsets").exists():
        raise InputError(f"{out} holds the subsets and scores of a manifest. Give --out another folder.")
    items = replace(
        split.items,
        folders=running.command.folders(),
        needs_masks=split.items.needs_masks or running.metric.name in _METRICS_OF_MASKS,
    )
    subsets = Subsets(path, out, replace(split, items=items), needs_test=running.command.uses("test"))
    if len(subsets.plan.sizes) < FEWEST_SIZES:
        raise InputError("A forecast needs at least three sizes. Give more with --sizes, or leave it out.")
    with runner:
        trainer = CommandTrainer(running, subsets, runner)
        done = Loop(subsets.plan, trainer, running.metric, runner).run()

    # An earlier report of other scores moves aside now, and not only if a new one comes about.
    subject = subject_of(sorted(done.scores.items()))
    moved = write_outputs(out, {SCORES: subsets.scores_file(done)}, subject=subject, inputs=inputs)
    runs = sorted(done.scores)
    sizes = len({run.n for run in runs})
    if sizes < FEWEST_SIZES:
        said = f"Only {count(sizes, 'size')} got a score, and a forecast needs three."
        raise InputError(" ".join([said, *done.notes]))
    given = np.array([done.scores[run] for run in runs])
    scale = scale_of(given, running.metric)
    scores = scale.factor * given
    wrong = outside(scores, scale.metric)
    if wrong.any():
        raise InputError(f"A run scored {given[wrong][0]:g}. {range_advice(scale.metric)} All runs are kept.")
    measured = GivenScores(
        curves={"": as_curve(np.array([run.n for run in runs]), scores, scale.metric)},
        source=Origin(path.resolve().name, {}),
        unit=subsets.items.noun,
        have=subsets.have,
        tested=subsets.tested,
        groups=subsets.groups,
        method=_method(subsets, running.command, done),
        notes=[*done.notes, *trainer.notes(), *subsets.notes, *scale.notes],
    )
    goal = scale.goal(options.goal, scores)
    return results_of(measured, replace(options, goal=goal)), moved


def _method(subsets: Subsets, command: Command, done: Measurements) -> Method:
    return Method(
        enoughdata=__version__,
        model=command.shown(),
        repeats=len(subsets.plan.draws),
        seed=min(subsets.plan.draws),
        test="random" if subsets.is_drawn else "given",
        test_rows=subsets.tested,
        groups_apart=subsets.groups is not None and subsets.is_drawn,
        weighted=False,
        fits=len(done.scores),
        reused=done.reused,
    )


class CommandTrainer:
    """A `Trainer` that runs the user's command.

    Each run has a folder for its logs, its score and whatever it writes to ``{out}``.
    A folder is never used twice, so no run replaces another's checkpoints.
    """

    can_be_stored = True

    def __init__(self, options: RunOptions, subsets: Subsets, runner: Runner) -> None:
        assert runner.store is not None
        self._options = options
        self._command = options.command
        self._subsets = subsets
        self._store = runner.store
        self._outputs_key = f"outputs {_digest(self._command.words)}"
        known_outputs = self._store.get(self._outputs_key)
        self._outputs = set(known_outputs["names"] if known_outputs else ())
        self._files = self._inputs()
        self._changed: set[str] = set()
        self._identity = [self._command.words, self._files, runner.cache_key]
        # Runs go on for as long as this file exists, so removing it ends them on any machine.
        runs = subsets.out / "runs"
        runs.mkdir(exist_ok=True)
        for stale in runs.glob(".wanted-*"):
            stale.unlink()
        self._wanted = runs / f".wanted-{uuid.uuid4().hex}"
        self._wanted.touch()

    def key(self, run: Run) -> str:
        return f"run {_digest([*self._identity, self._subsets.digest(run), run.seed])}"

    def sources(self) -> list[Path]:
        return [Path(name) for name in self._command.files()]

    def prepare(self, run: Run, seconds: float) -> Callable[[], Outcome]:
        folder = self._unused_folder(run)
        paths = {"train": self._subsets.write(run), "test": self._subsets.test, "score": folder / SCORE_FILE}
        words = self._command.filled({**paths, "seed": run.seed, "n": run.n, "out": folder})
        with writing(folder):
            folder.mkdir()
        limit = min(self._options.timeout, seconds)
        return partial(run_process, words, Path.cwd(), folder, limit, self._wanted)

    def _unused_folder(self, run: Run) -> Path:
        first = self._subsets.folder(run)
        folder = first
        attempt = 1
        while os.path.lexists(folder):
            attempt += 1
            folder = first.with_name(f"{first.name}-{attempt}")
        return folder

    def score(self, outcome: Outcome) -> float:
        try:
            return read_score(outcome.output, self._options.score_name, self._options.score_key)
        except InputError as error:
            raise NoScoreError(str(error), outcome.log) from None

    def stop(self) -> None:
        """End the runs, and learn which of the named files are the command's own output: those that its runs made."""
        self._wanted.unlink(missing_ok=True)
        now = self._inputs()
        self._changed = {name for name, digest in self._files.items() if now.get(name) != digest}
        if made := now.keys() - self._files.keys():
            self._store.put(self._outputs_key, {"names": sorted(self._outputs | made)})

    def notes(self) -> list[Note]:
        """On files that were not the same for all runs."""
        if not self._changed:
            return []
        names = listing(sorted(Path(name).name for name in self._changed))
        said = (
            f"{names} changed during the runs, so the same command would repeat them all. "
            "What the command writes belongs under {out}, as in {out}/model.pt."
        )
        return [Note.warning("named_file_changed", said)]

    def _inputs(self) -> dict[str, str]:
        """A digest of each file that the command names and does not write."""
        return {
            name: digest_file(Path(name)).hex() for name in self._command.files() if name not in self._outputs
        }


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()
