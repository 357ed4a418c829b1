"""`Kind`: all that differs between tables, images and texts."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, ClassVar

import numpy as np

from enoughdata._curves.curve import Curve
from enoughdata._curves.design import Design
from enoughdata._data.dataset import Dataset, Items
from enoughdata._data.options import AuditOptions
from enoughdata._data.request import FileRequest, PythonRequest
from enoughdata._io.tables.source import ReadOptions
from enoughdata._kinds import KINDS
from enoughdata._kinds.experiment import Experiment, StageLog
from enoughdata._notes import Note
from enoughdata._printable import without_contact_details
from enoughdata._report.view import View
from enoughdata._results.findings import InputFindings
from enoughdata._results.results import AnyResults, DataFacts
from enoughdata._running.runner import Runner

# Does any slow preparation, and gives the audit's fits with another model.
Rival = Callable[[Runner], Design]


@dataclass(frozen=True)
class TrimRequest:
    """Write the data at ``path`` to ``out`` without the waste that the audit in the folder ``audit`` found."""

    path: Path
    audit: Path
    out: Path
    options: ReadOptions
    keep: int | None = None  # For a table: keep only this many of its best columns.


class Kind(View, ABC):
    """How to read, model, judge, trim and show one kind of input.

    An instance serves one `Experiment`, so `plan` may keep on it what the later methods need, such as an encoder.

    Attributes
    ----------
    noun
        What one example is called.
    results
        The type of its audits' results.
    own_options
        The options that no other kind takes.
    curve_share
        The curve's share of the time that a budget has left when it begins.
    field_name
        What Label Studio calls an example, if it is a single thing.
    """

    noun: ClassVar[str]
    results: ClassVar[type[AnyResults]]
    own_options: ClassVar[tuple[str, ...]] = ()
    curve_share: ClassVar[float] = 0.7
    field_name: ClassVar[str | None] = None

    # Reading, for the door.

    @staticmethod
    @abstractmethod
    def recognises_files(request: FileRequest) -> bool:
        """Whether the command's data is of this kind."""

    @staticmethod
    @abstractmethod
    def recognises_arrays(request: PythonRequest) -> bool:
        """Whether the data from Python is of this kind."""

    @staticmethod
    @abstractmethod
    def read_files(request: FileRequest) -> Dataset:
        """The command's data and its test set."""

    @staticmethod
    @abstractmethod
    def read_arrays(request: PythonRequest) -> Dataset:
        """The data from Python and its test set."""

    @staticmethod
    @abstractmethod
    def pool_from_files(request: FileRequest, dataset: Dataset) -> Items:
        """The command's pool, or else the data's own examples without a label."""

    @staticmethod
    @abstractmethod
    def pool_from_arrays(request: PythonRequest, dataset: Dataset) -> Items:
        """The pool from Python, or else the data's own examples without a label."""

    @abstractmethod
    def copies(self, dataset: Dataset) -> np.ndarray:
        """A number for each training and then each test example, such that copies share a number."""

    # The stages of an audit.

    @abstractmethod
    def plan(self, dataset: Dataset, options: AuditOptions) -> Experiment:
        """Choose the model, and draw the fits with `plan_fits`. It does no slow work."""

    def prepare(self, experiment: Experiment, runner: Runner) -> Experiment:
        """Do the slow work that comes before any fit and uses no label, such as embedding.

        The experiment that comes back may hold only a sample of the rows.
        """
        return experiment

    def describe(self, facts: DataFacts, dataset: Dataset) -> DataFacts:
        """The facts, with what this kind adds to them."""
        return facts

    def leak_alarms(self, experiment: Experiment) -> list[Note]:
        """An alarm for each input that may let the model cheat. It runs in every audit."""
        return []

    def begin_inputs(self, experiment: Experiment, runner: Runner) -> None:
        """Begin what `judge_inputs` will need and no fit depends on."""

    @abstractmethod
    def judge_inputs(
        self, experiment: Experiment, curve: Curve, runner: Runner, log: StageLog
    ) -> InputFindings:
        """Which inputs waste labels, and what they cost against ``curve``."""

    def can_carry(self, findings: Any, experiment: Experiment) -> bool:
        """Whether what `judge_inputs` found in an earlier round is surely of the same inputs."""
        return False

    def rivals(self, experiment: Experiment) -> dict[str, Rival]:
        """The cheap models that might beat the audited one, by the names that choose them."""
        return {}

    def regression(self, experiment: Experiment) -> tuple[Design, int] | None:
        """Where the inputs are predictors of a regression model: its fits, and its number of parameters."""
        return None

    @abstractmethod
    def features(self, experiment: Experiment, train: np.ndarray, held: np.ndarray) -> tuple[Any, Any]:
        """Two sets of a prepared experiment's rows as matrices, dense or sparse. Only ``train`` is learned from."""

    @abstractmethod
    def trim(self, request: TrimRequest, results: AnyResults, runner: Runner) -> list[str]:
        """Write data without its waste, and return the lines to print."""

    # Examples one by one, for picking and for checking labels. A ``place`` is a position among the ``items``.

    @property
    def is_encoded(self) -> bool:
        """Whether `inputs` runs a pretrained encoder, which is slow, and worth storing."""
        return False

    @property
    def is_light(self) -> bool:
        """Whether a model gets through a hundred thousand examples in seconds."""
        return not self.is_encoded

    @abstractmethod
    def inputs(self, items: Items, places: np.ndarray, runner: Runner) -> Any:
        """The examples as the model takes them."""

    @abstractmethod
    def fingerprints(self, items: Items, places: np.ndarray) -> list[Any]:
        """Values that copies share."""

    def vectorizer(self, X: Any, y: np.ndarray, family: str) -> Callable[[Any], Any]:
        """What turns `inputs` into a matrix in which like examples lie close, learned from ``X`` and ``y``."""
        return np.asarray

    def texts(self, items: Items, places: np.ndarray) -> list[str]:
        """The examples in words."""
        return [""] * len(places)

    def quotes(self, items: Items, places: np.ndarray) -> list[str]:
        """The examples in words, for a report that gets sent on: without what could identify a person."""
        return list(map(without_contact_details, self.texts(items, places)))

    def picture(self, items: Items, place: int) -> str | None:
        """A thumbnail, as a JPEG file in Base64."""
        return None

    def file_name(self, items: Items, place: int) -> str | None:
        """The name of an example's file."""
        return None

    def file_path(self, items: Items, place: int) -> Path | None:
        """Where an image is, if it is a file of its own on disk."""
        return None

    def as_file(self, items: Items, place: int) -> tuple[str, bytes]:
        """The suffix and the content of a file that holds the example. Only a pool that is no table is asked."""
        raise NotImplementedError


def kind_named(name: str) -> Kind:
    """A new instance of the kind that reports call ``name``."""
    return resolve_name(KINDS[name])()


def plan_experiment(dataset: Dataset, options: AuditOptions) -> Experiment:
    """The experiment on a data set that came through the door."""
    return kind_named(dataset.kind).plan(dataset, options)
