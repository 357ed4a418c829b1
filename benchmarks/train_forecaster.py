"""Rebuild the forecaster's weights from the published curves.

    python benchmarks/train_forecaster.py CURVES_DIR

It needs PyTorch, and writes ``src/enoughdata/_forecast/forecaster.npz``.
"""

import argparse
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import torch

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
from enoughdata._forecast.pooling import standard_errors

FEWEST_SHOWN = 5
TRAINING_SOURCES = ("lcdb", "lcdb11")
CREDIT = (
    "Learned from LCDB 1.0 (Felix Mohr, Tom Viering, Marco Loog and Jan van Rijn, 2022; MIT licence) and "
    "LCDB 1.1 (Cheng Yan, Felix Mohr and Tom Viering, 2025; CC BY 4.0), and from simulated curves."
)

SIMULATED = "simulated"
SIMULATED_CURVES = 3000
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

    def where(self, keep: np.ndarray) -> "Examples":
        return Examples(*(values[keep] for values in vars(self).values()))


def simulated_curves(count: int, rng: np.random.Generator) -> Iterator[Published]:
    """Smooth curves with little noise, of which the published ones hold too few to teach trust in them.

    Half are plain power laws, with or without a floor. The rest leave a plateau at chance level and then level
    off, towards a floor or a slower power law.
    """
    for _ in range(count):
        doublings = np.arange(0, rng.uniform(9, 15), rng.choice([0.25, 0.5, 1]))
        if rng.random() < 0.5:
            start, exponent = np.exp(rng.uniform(np.log([0.05, 0.08]), np.log([1, 1.1])))
            floor = start * rng.uniform(0, 0.85) ** 2 * (rng.random() < 0.75)
            error = floor + (start - floor) * np.exp2(-exponent * doublings)
        else:
            start, share, sharpness = rng.uniform([0.4, 0.05, 1], [1, 0.9, 4])
            fast = rng.uniform(0.4, 1.6)
            slow = rng.uniform(-0.1, 0.2)
            past_knee = np.log2(1 + np.exp2(sharpness * (doublings - rng.uniform(-1, 3)))) / sharpness
            error = start * (
                (1 - share) * np.exp2(-fast * past_knee) + share * np.exp2(-max(slow, 0) * past_knee)
            )
        noise = np.exp(rng.uniform(np.log(2e-4), np.log(0.02))) * (error / error.mean()) ** -rng.uniform(0, 1)
        repeats = error[:, None] * np.exp(
            noise[:, None] * rng.standard_normal((len(error), rng.choice([1, 3, 5])))
        )
        sizes = np.round(np.exp2(rng.uniform(4, 16) + doublings))
        yield Published(SIMULATED, SIMULATED, Curve(sizes, repeats.clip(0, 1), "error"))


def beginnings(published: Published, rng: np.random.Generator) -> Iterator[tuple[Curve, np.ndarray]]:
    """Ways in which a user might have measured the start of a curve: the repeats kept, and the sizes shown."""
    curve = published.curve
    lasts = rng.permutation(np.arange(2, len(curve.sizes) - 1))[: 4 if published.source == SIMULATED else 12]
    for last in lasts:
        shown = np.arange(last + 1)
        yield curve, shown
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
            yield Curve(curve.sizes, scores, curve.metric), shown


def make_examples(curves: list[Published], simulated: int = SIMULATED_CURVES, seed: int = 0) -> Examples:
    """Examples from the published curves and from simulated ones."""
    rng = np.random.default_rng(seed)
    rows = []
    for published in [*curves, *simulated_curves(simulated, rng)]:
        for curve, shown in beginnings(published, rng):
            mean = curve.mean
            stderr = standard_errors(curve)
            last = shown[-1]
            # Some examples hide their level, as a loss without bounds such as RMSE must.
            seen = curve_features(
                curve.sizes[shown],
                mean[shown],
                None if stderr is None else stderr[shown],
                rng.random() > 0.15,
            )
            ahead = np.log2(curve.sizes / curve.sizes[last])
            later = rng.permutation(np.flatnonzero((ahead > 0.3) & (ahead <= HORIZONS[-1] + 0.1)))[
                :MOST_TARGETS
            ]
            # A curve that is perfect already has an anchor below its resolution, and stays just under it.
            least = seen.anchor / 2 if mean[last] == 0 else 1e-12
            target = np.log(np.maximum(mean[later], least) / seen.anchor).clip(LOG_RATIO_RANGE[0], 5)
            # The loss is on log ratios. Weights that depend on what was seen alone keep the quantiles honest:
            # these move it towards absolute errors, and make precision count where a curve is clean.
            weight = (seen.anchor + 0.01) ** 0.75 / (seen.scale + 0.15) ** 0.25
            if published.source == SIMULATED:
                weight *= 1.5
            padded = [
                np.pad(v, (0, MOST_TARGETS - len(later))) for v in (ahead[later], target, weight + 0 * target)
            ]
            rows.append((published.family, seen.features, seen.guesses, seen.scale, *padded))
    family, *numbers = map(np.array, zip(*rows, strict=True))
    return Examples(family, *(values.astype(np.float32) for values in numbers))


def at_horizons(quantiles: torch.Tensor, horizon: np.ndarray) -> torch.Tensor:
    """Interpolate (..., curves, horizons, levels) to each curve's own horizons."""
    shares = np.stack([np.interp(horizon, HORIZONS, one) for one in np.eye(len(HORIZONS))], -1)
    return torch.tensor(shares, dtype=torch.float32) @ quantiles


def predict(weights: Weights, examples: Examples) -> torch.Tensor:
    inputs = map(torch.from_numpy, (examples.features, examples.guesses, examples.scale))
    return at_horizons(forward(weights, *inputs, torch), examples.horizon)


def fit_networks(examples: Examples, networks: int, seed: int = 0) -> dict[str, torch.Tensor]:
    """Minimise the pinball loss, whose optimum is the true quantile."""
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


def train(examples: Examples) -> dict[str, np.ndarray]:
    """The weights as they are shipped."""
    weights = fit_networks(examples, NETWORKS)
    return {name: values.numpy().astype(np.float16) for name, values in weights.items()} | {
        "widening": widening(examples)
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("curves", type=Path, help="the folder with lcdb.csv.gz and lcdb11.csv.gz")
    folder = parser.parse_args().curves
    weights = train(make_examples([c for source in TRAINING_SOURCES for c in read_curves(folder, source)]))
    np.savez_compressed(str(WEIGHTS_FILE), credit=CREDIT, **weights)
    print(f"Wrote {WEIGHTS_FILE.name}; intervals are widened by {weights['widening'].ravel().round(2)}.")


if __name__ == "__main__":
    main()
