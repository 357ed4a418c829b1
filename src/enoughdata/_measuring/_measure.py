"""From items and a command to the results that an audit would give."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from enoughdata import __version__
from enoughdata._checks import need_number
from enoughdata._errors import InputError, count
from enoughdata._files import REPORT_FILES, check_not_input, subject_of, write_outputs
from enoughdata._forecast._bins import FEWEST_SIZES
from enoughdata._forecast._options import ForecastOptions
from enoughdata._inputs._origin import Origin
from enoughdata._measuring._command import Command, CommandTrainer
from enoughdata._measuring._loop import Loop, Measurements
from enoughdata._measuring._reuse import vouched
from enoughdata._measuring._subsets import SplitOptions, Subsets
from enoughdata._measuring._trainer import Threads, executor_for
from enoughdata._running._deadline import Deadline
from enoughdata._running._store import FILE_NAME, Store
from enoughdata._scores._manifest import MANIFEST, SCORES
from enoughdata._scores._metric import outside, range_advice, scale_of
from enoughdata._scores._results import Scores, results_of
from enoughdata._scores._sizes import as_curve
from enoughdata.curves._metrics import Metric
from enoughdata.report._measured import MeasuredResults
from enoughdata.report._results import Method

_OF_MASKS = ("IoU", "Dice")


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    """``score_name`` is the metric as it was typed, by which the score is found in the command's output."""

    command: Command
    metric: Metric
    score_name: str
    score_key: str | None
    cache_key: str | None
    reuse: bool | None
    timeout: float
    jobs: int
    scheduler: str | None
    deadline: Deadline

    def __post_init__(self) -> None:
        need_number("--timeout", self.timeout)
        if self.scheduler is None:
            self.command.check_program()


def measure_command(
    path: Path, out: Path, split: SplitOptions, running: RunOptions, options: ForecastOptions
) -> tuple[MeasuredResults, list[Path]]:
    """Run what the store in ``out`` lacks, and forecast from all runs. Also give the files that were moved aside."""
    inputs = [path, *filter(None, [split.test]), *map(Path, running.command.files())]
    check_not_input([out / name for name in (SCORES, *REPORT_FILES)], inputs)
    if (out / MANIFEST).exists() and (out / "subsets").exists():
        raise InputError(f"{out} holds the subsets and scores of a manifest. Give --out another folder.")
    items = replace(
        split.items,
        folders=running.command.folders(),
        needs_masks=split.items.needs_masks or running.metric.name in _OF_MASKS,
    )
    subsets = Subsets(path, out, replace(split, items=items), needs_test=running.command.uses("test"))
    if len(subsets.plan.sizes) < FEWEST_SIZES:
        raise InputError("A forecast needs at least three sizes. Give more with --sizes, or leave it out.")
    with Store(out / FILE_NAME) as store:
        trainer = CommandTrainer(
            running.command,
            subsets,
            store,
            metric=running.score_name,
            score_key=running.score_key,
            cache_key=running.cache_key,
            timeout=running.timeout,
        )
        reuse = vouched(running.reuse, running.cache_key)
        loop = Loop(
            subsets.plan, trainer, running.metric, store, running.deadline, progress=True, reuse=reuse
        )
        done = loop.run(executor_for(running.jobs, running.scheduler, Threads))
    # An earlier report of other scores moves aside now, and not only if a new one comes about.
    subject = subject_of(sorted(done.scores.items()))
    moved = write_outputs(out, {SCORES: subsets.scores_file(done)}, subject=subject, inputs=inputs)
    runs = sorted(done.scores)
    if (sizes := len({run.n for run in runs})) < FEWEST_SIZES:
        raise InputError(
            " ".join(
                [f"Only {count(sizes, 'size')} got a score, and a forecast needs three.", *done.warnings()]
            )
        )
    given = np.array([done.scores[run] for run in runs])
    scale = scale_of(given, running.metric)
    if (wrong := outside(scores := scale.factor * given, scale.metric)).any():
        raise InputError(f"A run scored {given[wrong][0]:g}. {range_advice(scale.metric)} All runs are kept.")
    measured = Scores(
        curves={"": as_curve(np.array([run.n for run in runs]), scores, scale.metric)},
        source=Origin(path.resolve().name, {}),
        unit=subsets.items.noun,
        have=subsets.have,
        tested=subsets.tested,
        groups=subsets.groups,
        method=_method(subsets, running.command, done),
        notes=[*done.warnings(), *trainer.warnings(), *subsets.notes, *scale.notes],
    )
    goal = scale.goal(None if options.goal is None else str(options.goal), scores)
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
