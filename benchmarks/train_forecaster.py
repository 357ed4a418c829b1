"""Rebuild the forecaster's weights from the published curves.

    python benchmarks/train_forecaster.py CURVES_DIR

It needs PyTorch, and writes ``src/enoughdata/_forecast/forecaster.npz``.
"""

import argparse
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from simulated_curves import dense_run, run_shape, smooth_curve

from enoughdata import Curve
from enoughdata._forecast.extrapolator import (
    HORIZONS,
    LEVELS,
    LOG_RATIO_RANGE,
    WEIGHTS_FILE,
    Weights,
    curve_features,
    forward,
)
from enoughdata._forecast.pooling import pool

FEWEST_SHOWN = 5
TRAINING_SOURCES = ("lcdb", "lcdb11")
CREDIT = (
    "Learned from LCDB 1.0 (Felix Mohr, Tom Viering, Marco Loog and Jan van Rijn, 2022; MIT licence) and "
    "LCDB 1.1 (Cheng Yan, Felix Mohr and Tom Viering, 2025; CC BY 4.0), and from simulated curves."
)

SIMULATED = "simulated"
SIMULATED_CURVES = 3000
SIMULATED_RUNS = 16000
MOST_TARGETS = 8
CALIBRATION_FOLDS = 3
NETWORKS = 4
WIDTH = 96
EPOCHS = 10
BATCH = 256
RATE = 4e-3
DECAY = 0.12
# A little over 90%, because a curve's wiggles make its first crossing of a goal harder to bracket than its level.
CALIBRATED_COVERAGE = 0.91


@dataclass(frozen=True)
class Published:
    """A curve of error rates. Where only a mean and its standard error are known, two repeats stand for them."""

    source: str
    family: str
    curve: Curve


def read_curves(folder: Path, source: str) -> list[Published]:
    """The curves of ``folder/source.csv.gz``."""
    curves = []
    for _, rows in pd.read_csv(folder / f"{source}.csv.gz").groupby("curve"):
        sizes, position = np.unique(rows["n"], return_inverse=True)
        errors = np.full((len(sizes), rows["repeat"].max() + 1), np.nan)
        errors[position, rows["repeat"]] = rows["error"]
        if "stderr" in rows:
            stderr = rows["stderr"].to_numpy()[np.argsort(position)][:, None]
            errors = errors + np.minimum(stderr, np.minimum(errors, 1 - errors)) * [-1, 1]
        curves.append(Published(source, rows["family"].iloc[0], Curve(sizes, errors.clip(0, 1), "error")))
    return curves


def folds_by_family(curves: list[Published], folds: int) -> dict[str, int]:
    """Each family's fold. Families go, largest first, to the fold that has the fewest curves."""
    sizes = np.zeros(folds)
    fold_of = {}
    for family, count in (
        pd.Series([c.family for c in curves])
        .value_counts()
        .sort_index()
        .sort_values(ascending=False, kind="stable")
        .items()
    ):
        fold_of[family] = int(sizes.argmin())
        sizes[fold_of[family]] += count
    return fold_of


def views(curve: Curve, factors: tuple[int, ...]) -> Iterator[tuple[int, Curve]]:
    """The curve up to its largest size divided by each factor, where enough sizes are left."""
    for factor in factors:
        if (count := int((curve.sizes <= curve.sizes[-1] / factor).sum())) >= FEWEST_SHOWN:
            yield factor, Curve(curve.sizes[:count], curve.scores[:count], curve.metric)


@dataclass(frozen=True)
class Examples:
    """Beginnings of curves, each with up to ``MOST_TARGETS`` later points; ``weight`` is zero where none is."""

    family: np.ndarray
    features: np.ndarray
    guesses: np.ndarray
    scale: np.ndarray
    horizon: np.ndarray
    target: np.ndarray
    weight: np.ndarray

    @classmethod
    def joined(cls, *parts: "Examples") -> "Examples":
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))

    def where(self, keep: np.ndarray) -> "Examples":
        return Examples(*(values[keep] for values in vars(self).values()))


@dataclass(frozen=True)
class Beginning:
    """The start of a curve, and its errors some doublings ``ahead`` of the largest size shown."""

    family: str
    shown: Curve
    ahead: np.ndarray
    later: np.ndarray


def beginnings(published: Published, rng: np.random.Generator) -> Iterator[Beginning]:
    """Ways in which a user might have measured the start of a curve: the repeats kept, and the sizes shown."""
    curve = published.curve

    def beginning(scores: np.ndarray, shown: np.ndarray) -> Beginning:
        ahead = np.log2(curve.sizes / curve.sizes[shown[-1]])
        later = rng.permutation(np.flatnonzero((ahead > 0) & (ahead <= HORIZONS[-1] + 0.1)))[:MOST_TARGETS]
        start = Curve(curve.sizes[shown], scores[shown], curve.metric)
        return Beginning(published.family, start, ahead[later], np.nanmean(scores[later], axis=1))

    lasts = rng.permutation(np.arange(2, len(curve.sizes) - 1))[: 4 if published.source == SIMULATED else 12]
    for last in lasts:
        shown = np.arange(last + 1)
        yield beginning(curve.scores, shown)
        if rng.random() < 0.4 or published.source == SIMULATED:
            continue
        if rng.random() < 0.6:
            shown = shown[::-1][:: rng.choice([2, 2, 3])][::-1]
        elif rng.random() < 0.5:
            shown = shown[(rng.random(len(shown)) < 0.5) | (shown == last)]
        if rng.random() < 0.4:
            shown = shown[-rng.integers(3, 8) :]
        scores = curve.scores
        if published.source == "lcdb" and rng.random() < 0.5:
            scores = scores[:, rng.permutation(scores.shape[1])[: rng.choice([1, 1, 2, 3])]]
        elif rng.random() < 0.2:
            scores = curve.mean[:, None]
        if len(shown) >= 3 and np.isfinite(scores).any(axis=1).all():
            yield beginning(scores, shown)


def sparse_beginnings(curves: list[Published], rng: np.random.Generator) -> Iterator[Beginning]:
    """Beginnings of the published curves, and of smooth ones that teach trust in a clean power law."""
    smooth = [Published(SIMULATED, SIMULATED, smooth_curve(rng)) for _ in range(SIMULATED_CURVES)]
    for published in [*curves, *smooth]:
        yield from beginnings(published, rng)


def dense_beginnings(curves: list[Published], rng: np.random.Generator) -> Iterator[Beginning]:
    """Simulated runs with many close sizes: one along each published curve, and more along smooth shapes."""
    for published in curves:
        sizes = published.curve.sizes
        doublings = np.log2(sizes / sizes[0])
        if doublings[-1] > 4:
            run = dense_run(sizes[0], doublings, published.curve.mean, MOST_TARGETS, rng)
            yield Beginning(published.family, *run)

    for _ in range(SIMULATED_RUNS):
        doublings, errors = run_shape(rng)
        smallest = np.exp2(rng.uniform(4, 22))
        yield Beginning(SIMULATED, *dense_run(smallest, doublings, errors, MOST_TARGETS, rng))


def examples_of(starts: Iterable[Beginning], rng: np.random.Generator) -> Examples:
    rows = []
    for start in starts:
        pooled = pool(start.shown)
        # Some examples hide their level, as a loss without bounds such as RMSE must.
        seen = curve_features(start.shown, pooled, is_share=rng.random() > 0.15)
        # A curve that is perfect already has an anchor below its resolution, and stays just under it.
        least = seen.anchor / 2 if pooled.loss[-1] == 0 else 1e-12
        target = np.log(np.maximum(start.later, least) / seen.anchor).clip(LOG_RATIO_RANGE[0], 5)
        # The loss is on log ratios. Weights that depend on what was seen alone keep the quantiles honest:
        # these move it towards absolute errors, and make precision count where a curve is clean.
        weight = (seen.anchor + 0.01) ** 0.75 / (seen.scale + 0.15) ** 0.25
        if start.family == SIMULATED:
            weight *= 1.5
        padded = np.zeros((3, MOST_TARGETS))
        padded[:, : len(target)] = start.ahead, target, np.full(len(target), weight)
        rows.append((start.family, seen.features, seen.guesses, seen.scale, *padded))
    family, *numbers = map(np.array, zip(*rows, strict=True))
    return Examples(family, *(values.astype(np.float32) for values in numbers))


def make_examples(curves: list[Published]) -> Examples:
    """Examples from the published curves and from simulated ones."""
    sparse = np.random.default_rng(0)
    dense = np.random.default_rng(1)
    return Examples.joined(
        examples_of(sparse_beginnings(curves, sparse), sparse),
        examples_of(dense_beginnings(curves, dense), dense),
    )


def at_horizons(quantiles: torch.Tensor, horizon: np.ndarray) -> torch.Tensor:
    """Interpolate (..., curves, horizons, levels) to each curve's own horizons."""
    shares = np.stack([np.interp(horizon, HORIZONS, one) for one in np.eye(len(HORIZONS))], -1)
    return torch.tensor(shares, dtype=torch.float32) @ quantiles


def predict(weights: Weights, examples: Examples) -> torch.Tensor:
    inputs = map(torch.from_numpy, (examples.features, examples.guesses, examples.scale))
    return at_horizons(forward(weights, *inputs, torch), examples.horizon)


def fit_networks(examples: Examples, networks: int, seed: int = 0) -> dict[str, torch.Tensor]:
    """Minimise the pinball loss, whose optimum is the true quantile."""
    torch.set_flush_denormal(True)  # Arithmetic on the tiniest numbers is many times slower.
    generator = torch.Generator().manual_seed(seed)
    rng = np.random.default_rng(seed)
    outputs = 1 + len(HORIZONS) * (examples.guesses.shape[-1] + len(LEVELS))
    layers = {
        "first": (examples.features.shape[1], WIDTH),
        "second": (WIDTH, WIDTH),
        "last": (WIDTH, outputs),
    }
    weights = {}
    for name, shape in layers.items():
        gain = (0.1 if name == "last" else 1) / shape[0] ** 0.5
        weights[name] = (gain * torch.randn(networks, *shape, generator=generator)).requires_grad_()
        weights[f"{name}_bias"] = torch.zeros(networks, 1, shape[1], requires_grad=True)

    steps = len(examples.scale) // BATCH
    optimiser = torch.optim.AdamW(weights.values(), weight_decay=DECAY, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, RATE, total_steps=EPOCHS * steps, pct_start=0.1)
    levels = torch.tensor(LEVELS, dtype=torch.float32)
    emphasis = (levels * (1 - levels)) ** -0.5  # Outer quantiles have smaller losses, and matter as much.
    for _ in range(EPOCHS):
        for rows in rng.permutation(len(examples.scale))[: steps * BATCH].reshape(steps, BATCH):
            batch = examples.where(rows)
            miss = torch.from_numpy(batch.target)[..., None] - predict(weights, batch)
            pinball = (levels * miss + torch.relu(-miss)) @ emphasis
            optimiser.zero_grad()
            (pinball * torch.from_numpy(batch.weight)).mean((1, 2)).sum().backward()
            torch.nn.utils.clip_grad_norm_(weights.values(), networks**0.5)
            optimiser.step()
            schedule.step()
    return {name: values.detach() for name, values in weights.items()}


def overshoots(weights: Weights, held_out: Examples) -> np.ndarray:
    """Each target's distance from the median, in units of the 90% interval's reach on that side."""
    batches = np.array_split(np.arange(len(held_out.scale)), 1 + len(held_out.scale) // 4096)
    quantiles = torch.cat([predict(weights, held_out.where(rows)).mean(0) for rows in batches]).numpy()
    low, median, high = (quantiles[..., LEVELS.tolist().index(level)] for level in (0.05, 0.5, 0.95))
    return (held_out.target - median) / (np.where(held_out.target < median, low, high) - median)


def widening(examples: Examples) -> np.ndarray:
    """For each horizon, the factor by which the 90% intervals must grow to hold on unseen families.

    It is cross-conformal calibration, measured near and far and interpolated between. Every family is held out
    once, because a few odd families would sway any single split.
    """
    families = np.random.default_rng(0).permutation(np.setdiff1d(examples.family, [SIMULATED]))
    ratios = np.full(examples.target.shape, np.nan)
    for fold in range(CALIBRATION_FOLDS):
        held_out = np.isin(examples.family, families[fold::CALIBRATION_FOLDS])
        ratios[held_out] = overshoots(fit_networks(examples.where(~held_out), 1), examples.where(held_out))
    ratios[examples.weight == 0] = np.nan
    near, far = (
        np.nanquantile(ratios[side], CALIBRATED_COVERAGE)
        for side in (examples.horizon <= 3, examples.horizon > 3)
    )
    return np.interp(HORIZONS, [1.5, 4], [near, max(near, far)])[:, None]


def train(examples: Examples, factors: np.ndarray | None = None) -> dict[str, np.ndarray]:
    """The weights as they are shipped. ``factors`` replaces the calibration of the widening."""
    if factors is None:
        factors = widening(examples)
    weights = {name: values.numpy() for name, values in fit_networks(examples, NETWORKS).items()}
    return {name: values.astype(np.float16) for name, values in weights.items()} | {"widening": factors}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("curves", type=Path, help="the folder with lcdb.csv.gz and lcdb11.csv.gz")
    folder = parser.parse_args().curves
    weights = train(make_examples([c for source in TRAINING_SOURCES for c in read_curves(folder, source)]))
    np.savez_compressed(str(WEIGHTS_FILE), credit=CREDIT, **weights)
    print(f"Wrote {WEIGHTS_FILE.name}; intervals are widened by {weights['widening'].ravel().round(2)}.")


if __name__ == "__main__":
    main()
