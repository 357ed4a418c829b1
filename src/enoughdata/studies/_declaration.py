"""What a study declares, and how its claims are checked and judged."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, is_dataclass
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np
from matplotlib.figure import Figure

from enoughdata._curves.curve import area_weights, half_width
from enoughdata._notes import Note
from enoughdata._running.runner import Runner
from enoughdata.data._sources import Folder
from enoughdata.studies._cost import Cost
from enoughdata.studies._sweeps import DEAD, Key, name_of

Finding = Literal["reproduced", "conditional", "negligible", "contradicted", "undecided", "not tested"]
VERDICTS: dict[Finding, str] = {
    "reproduced": "holds",
    "conditional": "holds",
    "negligible": "fails",
    "contradicted": "fails",
    "undecided": "inconclusive",
    "not tested": "inconclusive",
}
LEVEL = 0.95
# The largest change in accuracy, or in an area under it, that counts as no effect.
NEGLIGIBLE = 0.02
# The same for a relative change in a loss.
NEGLIGIBLE_SHARE = 0.05

SCALES = ("smoke", "laptop", "paper")
# How far above chance an accuracy must be shown to lie.
CLEAR_LEAD = 0.05
# The largest share of dead fits that a valid row may have.
_MOST_DEAD = 0.05

# One effect for each repeat, or several named series of them that must all pass.
Effects = np.ndarray | Mapping[str, np.ndarray]


@dataclass(frozen=True)
class Evidence:
    """A finding and the mean effect behind it, with its interval. Of several effects, the weakest is given.

    An effect whose interval lies within ``margin`` of 0 is negligible.
    """

    finding: Finding
    quantity: str
    needed: str = ""
    value: float = np.nan
    low: float = np.nan
    high: float = np.nan
    margin: float | None = None

    def __str__(self) -> str:
        if np.isnan(self.value):
            return self.quantity
        return f"{self.quantity}: {with_interval(self.value, self.low, self.high)}; needs {self.needed}"


def above(quantity: str, effects: Effects, margin: float = NEGLIGIBLE) -> Evidence:
    """Whether there is a positive effect. One that is shown to be smaller than ``margin`` is negligible."""
    return _judge(quantity, effects, 0, np.inf, "above 0", margin)


def exceeds(quantity: str, values: Effects, bound: float) -> Evidence:
    """Whether the mean is over ``bound``, by however little."""
    return _judge(quantity, values, bound, np.inf, f"above {bound:g}".replace("-", "−"))


def below(quantity: str, values: Effects, bound: float) -> Evidence:
    """Whether the mean is under ``bound``, by however little."""
    return _judge(quantity, values, -np.inf, bound, f"below {bound:g}")


def within(quantity: str, effects: Effects, tolerance: float = NEGLIGIBLE) -> Evidence:
    """Whether the mean effect is nearer to 0 than ``tolerance``. A wide interval around 0 shows nothing."""
    return _judge(quantity, effects, -tolerance, tolerance, f"within ±{tolerance:g}")


def untested(reason: str) -> Evidence:
    """For a claim about something that this scale did not measure."""
    return Evidence("not tested", f"Not tested: {reason}")


def _judge(
    quantity: str, effects: Effects, least: float, most: float, needed: str, margin: float | None = None
) -> Evidence:
    """Reproduced if every interval lies between the bounds, and contradicted if one lies wholly outside them.

    Needing all of k intervals to pass keeps the error rate as it is. Letting any one of them refute the
    claim would not, so for that they are widened by Bonferroni's rule.
    """
    named = effects if isinstance(effects, Mapping) else {"": effects}
    samples = np.array(list(named.values()), dtype=float)
    if not samples.size or not np.isfinite(samples).all():
        return untested("it could not be measured at this scale")
    mean = samples.mean(axis=1)
    half = half_width(samples, LEVEL)
    widened = half_width(samples, 1 - (1 - LEVEL) / len(named))
    inside = np.minimum(mean - least, most - mean)  # How far each mean is inside the bounds.
    tiny = np.abs(mean) + widened < (margin or 0)
    refuted = (inside + widened <= 0) & ~tiny
    finding: Finding
    if refuted.any():
        finding = "contradicted"
        weakest = np.where(refuted, inside + widened, np.inf).argmin()
    elif tiny.any():
        finding = "negligible"
        weakest = np.where(tiny, np.abs(mean), np.inf).argmin()
    elif (inside > half).all():
        finding = "reproduced"
        weakest = (inside - half).argmin()
    elif (inside + half).min() <= 0:
        finding = "undecided"
        weakest = (inside + half).argmin()
        needed += f", and is not ruled out once the interval is widened for {len(named)} comparisons"
    else:
        finding = "undecided"
        weakest = (inside - half).argmin()
    if len(named) > 1:
        quantity = f"{quantity}, weakest of {len(named)} ({list(named)[weakest]})"
    value = float(mean[weakest])
    return Evidence(finding, quantity, needed, value, value - half[weakest], value + half[weakest], margin)


def jackknife(statistic: Callable[[np.ndarray], float], samples: np.ndarray) -> np.ndarray:
    """Pseudo-values, one for each repeat on the last axis, centred on the statistic of the repeats' mean."""
    count = samples.shape[-1]
    total = samples.sum(axis=-1)
    without = np.array([statistic((total - samples[..., k]) / (count - 1)) for k in range(count)])
    return statistic(total / count) + (count - 1) * (without.mean() - without)


def with_interval(value: float, low: float, high: float) -> str:
    """``+0.050 (+0.016 to +0.084)``."""
    return f"{_number(value)} ({_number(low)} to {_number(high)})"


def _number(value: float) -> str:
    if abs(value) >= 10:
        text = f"{value:+.1f}"
    elif 0 < abs(value) < 5e-4:
        text = f"{value:+.1e}"
    else:
        text = f"{value:+.3f}"
    return text.replace("-", "−").replace("inf", "∞")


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
    """A claim asks for an array that the row lacks, for example because it was run without a control."""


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
    notes: Sequence[Note] = ()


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
        name = prefix + field.name.replace("_", " ")
        value = getattr(settings, field.name)
        if is_dataclass(value):
            yield from _described(value, f"{name}: ")
        else:
            yield name, _in_words(value)


def _in_words(value: Any) -> str:
    if isinstance(value, tuple):
        return ", ".join(map(_in_words, value)) or "none"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:g}"
    if value is None:
        return "none"
    return str(value)


def beats_guessing(accuracy: Callable[[Measured], Effects], chance: float) -> Check:
    """Check the ``accuracy`` of the easiest variants at the largest size. Near chance, no harm could show."""
    return Check(
        "The models clearly beat guessing.",
        lambda m: exceeds("Accuracy at the largest size", accuracy(m), round(chance + CLEAR_LEAD, 3)),
    )


def at_most(quantity: str, value: float, bound: float) -> Evidence:
    """Whether a count or a share of this very run, which has no interval, is within ``bound``."""
    found = f"{quantity}: {value:.3f}; needs at most {bound:g}"
    return Evidence("reproduced" if value <= bound else "contradicted", found)


def _dead_share(m: Measured) -> Evidence:
    return at_most("Share of dead fits", float(np.mean(m[DEAD])), _MOST_DEAD)


FITS_ARE_ALIVE = Check("The fits are alive.", _dead_share)
