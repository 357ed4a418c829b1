"""From the user's arguments to a checked experiment, for any kind of input."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

import numpy as np

from enoughdata._audit._subject import Subject, check_size, keep_apart
from enoughdata._running._runner import Runner
from enoughdata.curves._curve import Curve
from enoughdata.curves._design import Design, design
from enoughdata.curves._metrics import Metric, Task, get_metric
from enoughdata.curves._target import choose_task
from enoughdata.curves._variant import Variant


@dataclass(frozen=True, eq=False)
class Settings:
    """The user's choices of model and experiment. The last two are for images."""

    model: Any = None
    metric: str | Metric | None = None
    task: str | None = None
    seed: int = 0
    device: str | None = None
    sizes: Any = None
    repeats: int = 5
    image_size: int | None = None
    sample: int | None = None


@dataclass(frozen=True, eq=False)
class Waste:
    """The third answer. ``dimensions`` has at least ``verdicts`` and ``cost``, and ``curves`` are those behind it.

    ``alarms`` go before every other warning of the report, since they may make its curve a lie.
    """

    dimensions: dict[str, Any]
    curves: list[Curve] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    alarms: list[str] = field(default_factory=list)


class Kind(ABC):
    """What an audit does differently for tables, images and texts. ``noun`` is what one example is called."""

    name: ClassVar[str]
    noun: ClassVar[str] = "row"
    curve_share: ClassVar[float] = 0.7  # Of the time that is left when the curve begins.

    def prepare(self, setup: "Setup", runner: Runner) -> "Setup":
        """Do the slow work that comes before any fit and uses no label, such as embedding.

        The setup that comes back may hold only a sample of the rows.
        """
        return setup

    def describe(self, setup: "Setup") -> dict[str, Any]:
        """What the report's ``data`` says of the inputs: at least how many ``columns`` they have."""
        return {"columns": setup.subject.frame.shape[1]}

    @abstractmethod
    def waste(self, setup: "Setup", curve: Curve, goal: float | None, runner: Runner) -> Waste:
        """Which inputs waste data, and what they cost against ``curve``."""

    @abstractmethod
    def features(self, setup: "Setup", train: np.ndarray, held: np.ndarray) -> tuple[Any, Any]:
        """Two sets of a prepared setup's rows as matrices, dense or sparse. Only ``train`` is learned from."""


@dataclass(frozen=True, eq=False)
class Setup:
    """The design's one variant is ``"all"``. ``guessed`` says that only the target's values settled the task.

    ``source`` says which file was read, and how.
    """

    kind: Kind
    subject: Subject
    test: Subject | None
    design: Design
    model_description: str
    guessed: bool
    seed: int
    warnings: list[str]
    source: dict[str, Any] | None = None

    def read_from(self, name: str, reading: dict[str, Any] | None, notes: list[str]) -> "Setup":
        """The setup with its source, and the reader's notes."""
        return replace(self, source={"name": name, "reading": reading}, warnings=[*notes, *self.warnings])


def plan(
    kind: Kind,
    subject: Subject,
    held_out: Subject | None,
    settings: Settings,
    build: Callable[[Task], tuple[Any, str]],
    own_model: Any = None,
) -> Setup:
    """Check everything, and plan the fits on ``subject.X``.

    ``build`` gives the model for a task, and what a report calls it. An unfitted ``own_model`` of the user's
    may settle the task.
    """
    scorer = None if settings.metric is None else get_metric(settings.metric)
    subject, warnings = (subject, []) if held_out is None else keep_apart(subject, held_out)
    check_size(subject, kind.noun)
    task, guessed = choose_task(subject.y, settings.task, scorer, own_model)
    if task == "classification" and subject.y.dtype.kind == "f" and (subject.y % 1).any():
        # scikit-learn takes no class such as 0.5.
        subject = replace(subject, y=subject.y.astype(str))
        held_out = held_out and replace(held_out, y=held_out.y.astype(float).astype(str))
    model, description = build(task)
    options = {"sizes": settings.sizes, "repeats": settings.repeats, "metric": scorer, "task": task}
    planned = design_of(subject, held_out, model, settings.seed, **options)
    return Setup(kind, subject, held_out, planned, description, guessed, settings.seed, warnings)


def design_of(subject: Subject, held_out: Subject | None, model: Any, seed: int, **options: Any) -> Design:
    """The fits of one model on a subject. ``options`` are those of `design`."""
    pair = None if held_out is None else (held_out.X, held_out.y, held_out.sample_weight)
    return design(
        {"all": Variant(model, subject.X, pair)},
        subject.y,
        groups=subject.groups,
        time=subject.time,
        sample_weight=subject.sample_weight,
        random_state=seed,
        **options,
    )
