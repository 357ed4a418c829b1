"""A data set with its model and its planned fits, and what a change to it gains."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, TypeVar

import numpy as np

from enoughdata._curves.arguments import check_seed, check_weights
from enoughdata._curves.curve import Curve
from enoughdata._curves.design import Design, plan_design
from enoughdata._curves.fitter import FitLog
from enoughdata._curves.models import Variant
from enoughdata._curves.pilot import measure_pilot
from enoughdata._curves.splits import count_test_rows, group_codes, time_ranks
from enoughdata._curves.targets import MOST_GUESSED_CLASSES, as_classes
from enoughdata._curves.tasks import choose_task, holds_classes, task_named
from enoughdata._curves.tasks._task import Task, are_class_codes
from enoughdata._data.dataset import Dataset, Examples
from enoughdata._data.options import AuditOptions
from enoughdata._data.request import Request
from enoughdata._errors import InputError, describe, option
from enoughdata._kinds.items import Items, Pool
from enoughdata._notes import Note
from enoughdata._results.findings import InputFindings
from enoughdata._results.results import DataFacts
from enoughdata._running.executor import StoppedError
from enoughdata._running.runner import Runner
from enoughdata._tables.items import TableItems, table_pool

Result = TypeVar("Result")


class OutOfTimeError(InputError):
    """The budget leaves no time for a step."""


@dataclass(frozen=True)
class StageLog:
    """What the stages leave beside their results: notes for the user, and every curve and fit that they made."""

    notes: list[Note] = field(default_factory=list)
    curves: list[Curve] = field(default_factory=list)
    refits: list[FitLog] = field(default_factory=list)  # Of the fits that belong to no curve.

    def attempt(self, what: str, step: Callable[[], Result]) -> Result | None:
        """The step's result, or None and a warning. Only a failure of the store or the workers ends the audit."""
        try:
            return step()
        except OutOfTimeError:
            self.notes.append(
                Note.warning("out_of_time", f"The time budget ran out before {what} was measured.")
            )
        except StoppedError:
            raise
        except Exception as error:
            said = f"{what[:1].upper()}{what[1:]} could not be measured. {explained(error)}"
            self.notes.append(Note.warning("stage_failed", said))
        return None

    def measure(self, design: Design, what: str, runner: Runner, share: float) -> Curve:
        """The curve of a design with one variant, in that share of the time that is left."""
        if runner.out_of_time:
            raise OutOfTimeError
        curve = measure_pilot(design, runner.within(share), f"Measuring {what}")
        self.curves.append(curve)
        return curve

    def try_to_measure(self, design: Design, what: str, runner: Runner, share: float) -> Curve | None:
        """`measure`, as an `attempt`."""
        return self.attempt(what, lambda: self.measure(design, what, runner, share))


def explained(error: Exception) -> str:
    """An error as a sentence."""
    return str(error) if isinstance(error, InputError) else f"It failed with {describe(error)}"


FEWEST_ROWS = 20

Rival = Callable[
    [Runner], Design
]  # Does any slow preparation, and gives the audit's fits with another model.


class Analysis(ABC):
    """What the stages of one audit leave to its kind of input."""

    curve_share: ClassVar[float] = 0.7  # Of the time that is left when the curve begins.

    def prepare(self, experiment: "Experiment", runner: Runner) -> "Experiment":
        """Do the slow work that comes before any fit and uses no label, such as embedding.

        The experiment that comes back may hold only a sample of the rows.
        """
        return experiment

    def begin_inputs(self, experiment: "Experiment", runner: Runner) -> None:  # noqa: B027
        """Begin what `judge_inputs` will need and no fit depends on."""

    def describe(self, facts: DataFacts, dataset: Dataset) -> DataFacts:
        """The facts, with what this kind adds to them."""
        return facts

    def rivals(self, experiment: "Experiment") -> dict[str, Rival]:
        """The cheap models that might beat the audited one, by the names that choose them."""
        return {}

    def regression(self, experiment: "Experiment") -> tuple[Design, int] | None:
        """Where the inputs are predictors of a regression model: its fits, and its number of parameters."""
        return None

    def give_aways(self, experiment: "Experiment") -> list[Note]:
        """An alarm for each input that may let the model cheat. It runs in every audit."""
        return []

    def items(self, experiment: "Experiment") -> Items:
        """The training examples of an experiment that is not prepared."""
        return TableItems(experiment.dataset.train.X, experiment.dataset.train)

    def pool(self, experiment: "Experiment", request: Request) -> Pool:
        """The unlabelled examples: those that were given apart, or else those of the data without a label."""
        return table_pool(experiment.dataset, request)

    @abstractmethod
    def judge_inputs(
        self, experiment: "Experiment", curve: Curve, runner: Runner, log: StageLog
    ) -> InputFindings:
        """Which inputs waste labels, and what they cost against ``curve``."""

    @abstractmethod
    def features(self, experiment: "Experiment", train: np.ndarray, held: np.ndarray) -> tuple[Any, Any]:
        """Two sets of a prepared experiment's rows as matrices, dense or sparse. Only ``train`` is learned from."""


@dataclass(frozen=True, eq=False)
class Experiment:
    """The design's one variant is ``"all"``."""

    dataset: Dataset
    options: AuditOptions
    analysis: Analysis
    design: Design
    model_description: str

    @property
    def task(self) -> Task:
        """What is predicted."""
        return self.design.problem.task

    @property
    def model(self) -> Any:
        """The model, or the function that makes it."""
        return self.design.problem.variants["all"].model

    def with_model(self, model: Any, inputs: Callable[[Examples], Any]) -> Design:
        """The audit's own subsets and test rows, for another model on the ``inputs`` of the same examples."""
        train, test = self.dataset.train, self.dataset.test
        held_out = (inputs(test), test.y, test.sample_weight) if test else None
        return self.design.of({"other": Variant(model, inputs(train), held_out)})

    @property
    def goal(self) -> float | None:
        """The user's goal, as a score."""
        return self.options.forecast.read_goal(self.design.metric)[0]


def plan(
    dataset: Dataset,
    options: AuditOptions,
    analysis: Analysis,
    build: Callable[[type[Task]], tuple[Any, str]],
    own_model: Any = None,
) -> Experiment:
    """Choose the task, and plan the fits on the data set's ``X``.

    ``build`` gives the model for a task, and what a report calls it. An unfitted ``own_model`` of the user's
    may settle the task.
    """
    if holds_classes(dataset.train.y, options.task, options.scorer, own_model):
        classes = as_classes([part.y for part in dataset.parts], dataset.label_names)
        dataset = dataset.with_parts(
            [replace(part, y=y) for part, y in zip(dataset.parts, classes, strict=True)]
        )
        dataset = dataset.noting(
            "Each row of the target has a single 1, so its columns were taken for classes."
        )
        options = replace(options, task="classification")
    task, guessed = choose_task(dataset.train.y, options.task, options.scorer, own_model)
    if guessed:
        if are_class_codes(dataset.train.y, dataset.columns.get("y", ""), dataset.train.frame):
            task = task_named("classification")
        dataset = dataset.noting(*_notes_on_guess(dataset.train.y, task))
    options.forecast.read_goal(options.scorer or task.metrics[0])
    options.planning.check(options.scorer or task.metrics[0])
    targets = task.for_models(*(part.y for part in dataset.parts))
    dataset = dataset.with_parts([replace(part, y=y) for part, y in zip(dataset.parts, targets, strict=True)])
    model, description = build(task)
    planned = design_of(dataset, options, task, model)
    return Experiment(dataset, options, analysis, planned, description)


def _notes_on_guess(y: np.ndarray, task: type[Task]) -> list[str]:
    """Numbers with few values may be classes as well as a quantity."""
    if y.dtype.kind not in "iuf":
        return []
    values = len(np.unique(y))
    if values <= 2 or (task.name == "regression" and values > 5 * MOST_GUESSED_CLASSES):
        return []
    other = "classification" if task.name == "regression" else "regression"
    return [
        f"The target is numeric with {values} different values, and was taken for {task.name}. "
        f"If that is wrong, pass {option('task', other)}."
    ]


def can_spare_picked(dataset: Dataset) -> bool:
    """Whether there are enough rows to test on that no model picked. With a time, only the latest are tested."""
    train = dataset.train
    if train.picked is None or dataset.test is not None:
        return True
    if train.time is None:
        return (~train.picked).sum() >= FEWEST_ROWS
    latest = np.argsort(time_ranks(train.time), kind="stable")[-count_test_rows(len(train), None) :]
    return (~train.picked[latest]).sum() >= FEWEST_ROWS / 2


def design_of(dataset: Dataset, options: AuditOptions, task: type[Task], model: Any) -> Design:
    """The fits of one model on a data set whose targets suit the ``task``."""
    train = dataset.train
    test = dataset.test
    held_out = None
    if test is not None:
        held_out = test.X, test.y, check_weights(test.sample_weight)
    planned = plan_design(
        {"all": Variant(model, train.X, held_out)},
        train.y,
        task,
        seed=check_seed(options.seed),
        metric=options.metric,
        groups=train.groups,
        time=train.time,
        sample_weight=check_weights(train.sample_weight),
        label_names=dataset.label_names,
        sizes=options.sizes,
        repeats=options.repeats,
        rotate=True,
    )
    if train.picked is not None and can_spare_picked(dataset):
        planned = planned.never_testing(train.picked)
    if test is not None and test.groups is not None:
        planned = replace(planned, test_groups=group_codes(test.groups))
    return planned
