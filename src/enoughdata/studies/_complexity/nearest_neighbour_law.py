"""Eq. 2, and both forms of the law against simulation."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from time import perf_counter

import numpy as np
from scipy.spatial import KDTree
from scipy.stats import norm, qmc

from enoughdata.curves._calls import Arrays
from enoughdata.curves._fingerprint import fingerprint
from enoughdata.curves._libraries import environment
from enoughdata.plots._panels import draw_lines, legend_below, panels
from enoughdata.plots._style import MUTED, size_axis
from enoughdata.studies._complexity import PAPER
from enoughdata.studies._cost import Cost
from enoughdata.studies._declaration import Claim, Measured, Plate, Row, Settings, Study, Table
from enoughdata.studies._session import Session
from enoughdata.studies._sweep import name_of
from enoughdata.studies._verdicts import Evidence, above, within
from enoughdata.theory import Law

DIMENSIONS = (1, 2, 4, 8)
_FORMS = {"cube": "The paper's cube", "poisson": "The Poisson form"}


@dataclass(frozen=True, kw_only=True)
class SimulationSettings(Settings):
    """In few dimensions a handful of outlying points decide much of the error, so those get more draws."""

    draws_in_one_dimension: int


_FULL = SimulationSettings(
    repeats=10, sizes=(1_000, 4_000, 16_000, 64_000, 128_000), test_examples=2048, draws_in_one_dimension=16
)


def radius_in(d: int) -> float:
    """δ is the typical length of a point, √d, so that errors are neither all 0 nor all 1."""
    return float(np.sqrt(d))


def simulate(d: int, size: int, test_examples: int, rng: np.random.Generator) -> float:
    """The mean of ``min(1, ψ/δ)`` over Gaussian test points, for one draw of Gaussian training points.

    Test points come from a wider Gaussian and are weighted back, since the rare far ones have the large errors.
    """
    wider = 1 + 1.5 / d
    scores = norm.ppf(qmc.Halton(d, seed=rng).random(test_examples))
    weights = wider**d * np.exp((1 - wider**2) * np.square(scores).sum(axis=1) / 2)
    tree = KDTree(rng.normal(size=(size, d)), balanced_tree=False)
    distances = tree.query(wider * scores, distance_upper_bound=radius_in(d))[0]
    return float(np.mean(weights * np.minimum(1, distances / radius_in(d))))


def _errors(settings: SimulationSettings, d: int, seed: int) -> Arrays:
    rng, draws = np.random.default_rng([seed, d]), range(max(1, settings.draws_in_one_dimension // d**2))
    return {
        "errors": [
            np.mean([simulate(d, n, settings.test_examples, rng) for _ in draws]) for n in settings.sizes
        ]
    }


def _distance_in_gaps(count: int, rng: np.random.Generator) -> float:
    """Eq. 2: with a test point anywhere between two neighbouring training points, the mean of ψ/ρ."""
    points = np.sort(rng.normal(size=count + 1))
    gaps = np.diff(points)
    tested = points[:-1] + rng.random(count) * gaps
    return float(np.mean(KDTree(points[:, None]).query(tested[:, None])[0] / gaps))


@dataclass(frozen=True)
class _Simulation:
    settings: SimulationSettings

    def run(self, session: Session, seed: int) -> dict[str, np.ndarray]:
        identity = fingerprint([environment(), self.settings, seed])
        calls = {f"simulation {identity} {d}": partial(_errors, self.settings, d, seed) for d in DIMENSIONS}
        found, reused = session.stored(calls, "Simulating", session.jobs)
        session.reused += reused
        arrays = {name_of(("simulated", d)): one["errors"] for d, one in zip(DIMENSIONS, found, strict=True)}
        return arrays | {
            "gaps": np.array(_distance_in_gaps(self.settings.sizes[-1], np.random.default_rng(seed)))
        }

    def cost(self, session: Session, repeats: int, *, timed: bool) -> Cost:
        start, fits = perf_counter(), repeats * len(DIMENSIONS)
        if timed:
            _errors(self.settings, DIMENSIONS[-1], 0)
        return Cost(fits, fits, timed * fits * (perf_counter() - start) / session.jobs)


def _ratios(m: Measured, form: str, d: int) -> np.ndarray:
    """Predicted ÷ simulated, (sizes, repeats), linearised so that the mean is the ratio to the mean simulation."""
    simulated = m["simulated", d]
    mean = simulated.mean(axis=1, keepdims=True)
    return Law(d, radius_in(d), form).error(m.settings.sizes)[:, None] / mean * (2 - simulated / mean)


def _agrees(m: Measured, form: str) -> Evidence:
    gaps = {f"d = {d}": _ratios(m, form, d).mean(axis=0) - 1 for d in DIMENSIONS}
    return within("Predicted ÷ simulated, less 1, over all sizes", gaps, 0.03)


def _poisson_is_closer(m: Measured) -> Evidence:
    leads = {
        f"d = {d}": (np.abs(_ratios(m, "cube", d) - 1) - np.abs(_ratios(m, "poisson", d) - 1)).mean(axis=0)
        for d in DIMENSIONS
    }
    return above("The cube's relative gap less the Poisson form's", leads)


def _draw(m: Measured) -> Iterator[Plate]:
    figure, axes = panels(list(_FORMS.values()))
    for ax, form in zip(axes, _FORMS, strict=True):
        draw_lines(ax, m.settings.sizes, {f"d = {d}": _ratios(m, form, d) for d in DIMENSIONS}, ordered=True)
        ax.axhline(1, color=MUTED, linestyle="--", linewidth=1)
        size_axis(ax)
    axes[0].set_ylabel("Predicted ÷ simulated error")
    legend_below(figure, axes[0])
    yield Plate(figure, "Each form of the law against simulation. At 1 they agree.")


def _tabulate(m: Measured) -> Iterator[Table]:
    def span(form: str, d: int) -> str:
        means = _ratios(m, form, d).mean(axis=1)
        return f"{means.min():.3f} to {means.max():.3f}"

    lines = [[title, *(span(form, d) for d in DIMENSIONS)] for form, title in _FORMS.items()]
    yield Table(
        ["", *(f"d = {d}" for d in DIMENSIONS)],
        lines,
        "Predicted ÷ simulated error: its range over the sizes.",
    )


NEAREST_NEIGHBOUR_LAW = Study(
    name="nearest-neighbour-law",
    title="The distance to the nearest training point",
    paper=PAPER,
    source="Eq. 2",
    method="Training and test points are drawn from a standard Gaussian in 1, 2, 4 and 8 dimensions, and the mean "
    "of min(1, ψ/δ) with δ = √d is compared with the paper's cube and with the exact form for Poisson points. "
    "Nothing is fitted.",
    rows=[
        Row(
            paper=_FULL,
            laptop=_FULL,
            smoke=replace(_FULL, repeats=2, sizes=(200, 800), test_examples=256, draws_in_one_dimension=2),
        )
    ],
    sweeps=lambda settings, data, seed: [_Simulation(settings)],
    claims=(
        Claim(
            "Between two training points, the nearer is on average a quarter of their gap away.",
            "Eq. 2",
            lambda m: within("Mean of ψ/ρ, less 1/4", m["gaps"] - 0.25, 0.005),
        ),
        Claim("The cube gives the expected error.", "the paper's method", lambda m: _agrees(m, "cube")),
        Claim(
            "The Poisson form gives the expected error.", "this project's", lambda m: _agrees(m, "poisson")
        ),
        Claim("The Poisson form is closer than the cube.", "this project's", _poisson_is_closer),
    ),
    draw=_draw,
    tabulate=_tabulate,
)
