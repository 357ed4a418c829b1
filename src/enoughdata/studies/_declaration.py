"""What a study declares: its settings at each scale, its data, its sweeps, its claims and its figures."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, is_dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
from matplotlib.figure import Figure

from enoughdata._running._runner import Runner
from enoughdata.curves._statistics import area_weights
from enoughdata.data._sources import Folder
from enoughdata.studies._cost import Cost
from enoughdata.studies._sweep import Key, name_of
from enoughdata.studies._verdicts import Evidence

SCALES = ("smoke", "laptop", "paper")


@dataclass(frozen=True, kw_only=True)
class Scale:
    """The numbers that a scale may change. A study adds its own, under names that read well in a report."""

    repeats: int


@dataclass(frozen=True, kw_only=True)
class Settings(Scale):
    """The scale of a study of learning curves."""

    sizes: tuple[int, ...]
    test_examples: int
    validation_examples: int = 0


@dataclass(frozen=True, kw_only=True)
class Row:
    """A part of a study that can be run alone, at each scale. A study of one row leaves it unnamed.

    Attributes
    ----------
    condition : how the row departs from the paper. What it reproduces, it reproduces under this condition.
    extension : whether the whole row is this project's addition
    takes : what a fair test needs, if ``laptop`` scale cannot give one. There it then runs only when named.
    """

    paper: Scale
    laptop: Scale
    smoke: Scale
    name: str = ""
    about: str = ""
    condition: str = ""
    extension: bool = False
    takes: str = ""

    def departures(self, scale: str) -> list[dict[str, str]]:
        """Every setting in which a scale differs from the paper's. It is derived, so none can be left out."""
        paper = described(self.paper)
        return [
            {"setting": name, "here": value, "paper": paper[name]}
            for name, value in described(getattr(self, scale)).items()
            if value != paper[name]
        ]


class NotMeasuredError(KeyError):
    """A row lacks an array, as one does that was run without a control."""


@dataclass(frozen=True, eq=False)
class Measured:
    """What a row measured: arrays by name, each with the repeats on its last axis."""

    settings: Any
    arrays: Mapping[str, np.ndarray]

    def __getitem__(self, key: Key) -> np.ndarray:
        if name_of(key) not in self.arrays:
            raise NotMeasuredError(name_of(key))
        return self.arrays[name_of(key)]

    def autc(self, *key: object, log: bool = False) -> np.ndarray:
        """The area under a variant's curve, for each repeat."""
        return area_weights(np.array(self.settings.sizes), log) @ self[key]


class Claim(NamedTuple):
    """A statement, where the paper makes it, and its test. An ``extension`` is this project's own.

    It is judged in the ``rows`` that it names, or else in all.
    """

    text: str
    source: str
    test: Callable[[Measured], Evidence]
    extension: bool = False
    rows: tuple[str, ...] = ()


class Check(NamedTuple):
    """What must be shown of a row for its claims to mean anything."""

    text: str
    test: Callable[[Measured], Evidence]


class CaptionedFigure(NamedTuple):
    """A figure and its caption."""

    figure: Figure
    caption: str


class Table(NamedTuple):
    """Rows of text under a header, and their caption."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    caption: str


class Measurement(Protocol):
    """Part of one repeat, such as a :class:`Sweep`."""

    def run(self, runner: Runner, seed: int) -> dict[str, np.ndarray]:
        """What it measures, by name."""

    def cost(self, runner: Runner, repeats: int, *, timed: bool) -> Cost:
        """The number of fits in ``repeats`` repeats. With ``timed``, also their seconds, from a few short fits."""


class Loaded(NamedTuple):
    """A study's real data, and what a reader should know about this copy of it."""

    data: Any = None
    notes: Sequence[str] = ()


@dataclass(frozen=True, kw_only=True)
class Study:
    """One experiment of a paper.

    Attributes
    ----------
    load : reads the real data for some settings from the user's folder, once for each row
    sweeps : the work of one repeat, from the settings, the loaded data and the repeat's seed
    checks : what makes a row valid. One that fails any of them gives no verdict.
    draw : the figures, from the measurements alone, so that they can be redrawn from ``result.json``
    tabulate : the tables, likewise
    examples : a figure of example inputs, from the settings and the loaded data
    intervals : where the claims' intervals come from, if not from paired repeats
    """

    name: str
    title: str
    paper: str
    source: str
    method: str
    rows: Sequence[Row]
    sweeps: Callable[[Any, Any, int], Iterable[Measurement]]
    claims: Sequence[Claim]
    checks: Sequence[Check]
    draw: Callable[[Measured], Iterable[CaptionedFigure]]
    load: Callable[[Any, Folder], Loaded] = lambda settings, folder: Loaded()
    examples: Callable[[Any, Any], CaptionedFigure] | None = None
    tabulate: Callable[[Measured], Iterable[Table]] = lambda measured: ()
    intervals: str = ""
    credit: str = ""


def described(settings: Any) -> dict[str, str]:
    """Each setting in words, those of a nested protocol included."""
    return dict(_described(settings))


def _described(settings: Any, prefix: str = "") -> Iterator[tuple[str, str]]:
    for field in fields(settings):
        name, value = prefix + field.name.replace("_", " "), getattr(settings, field.name)
        if is_dataclass(value):
            yield from _described(value, f"{name}: ")
        else:
            yield name, _in_words(value)


def _in_words(value: Any) -> str:
    if isinstance(value, tuple):
        return ", ".join(map(_in_words, value)) or "none"
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "none" if value is None else f"{value:g}" if isinstance(value, float) else str(value)
