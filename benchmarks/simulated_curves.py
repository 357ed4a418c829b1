"""Simulated learning curves, of the kinds that the published ones lack: clean ones, and dense single runs."""

import numpy as np
from scipy.signal import lfilter
from scipy.special import expit

from enoughdata import Curve

FURTHEST = 7  # In doublings past the largest size shown.
DRIFT_STEP = 1 / 64  # In doublings.


def log_uniform(low: float, high: float, rng: np.random.Generator) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def uneven_progress(doublings: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """How far along a smooth shape a run is at each of some evenly spaced sizes, in doublings.

    Real runs keep to no law. The logarithm of their pace is a random walk that tends to fall, so they level off
    early more often than they speed up. Some also break: they leap ahead, stall, or overfit and go back.
    """
    step = doublings[1] - doublings[0]
    wander = rng.uniform(0, 0.45) * (rng.random() < 0.85)
    log_pace = np.cumsum(rng.normal(-0.5 * wander * step, wander * np.sqrt(step), len(doublings)))
    pace = np.exp((log_pace - log_pace[len(doublings) // 4]).clip(max=1))
    if rng.random() < 0.3:
        has_broken = expit(rng.uniform(1, 6) * (doublings - rng.uniform(2, doublings[-1])))
        pace *= 1 - rng.uniform(-1, 1.6) * has_broken
    return np.cumsum(pace * step).clip(0)


def smooth_shape(doublings: np.ndarray, rng: np.random.Generator, latest_knee: float = 3) -> np.ndarray:
    """The errors of a curve without noise.

    Half are plain power laws, with or without a floor. The rest leave a plateau at chance level and then level
    off, towards a floor or a slower power law.
    """
    if rng.random() < 0.5:
        start = log_uniform(0.05, 1, rng)
        floor = start * rng.uniform(0, 0.85) ** 2 * (rng.random() < 0.75)
        return floor + (start - floor) * np.exp2(-log_uniform(0.08, 1.1, rng) * doublings)

    start, share, sharpness = rng.uniform([0.4, 0.05, 1], [1, 0.9, 4])
    fast = rng.uniform(0.4, 1.6)
    slow = max(rng.uniform(-0.1, 0.2), 0)
    past_knee = np.logaddexp2(0, sharpness * (doublings - rng.uniform(-1, latest_knee))) / sharpness
    return start * ((1 - share) * np.exp2(-fast * past_knee) + share * np.exp2(-slow * past_knee))


def smooth_curve(rng: np.random.Generator) -> Curve:
    """A curve of one to four sizes a doubling, with little noise."""
    doublings = np.arange(0, rng.uniform(9, 15), rng.choice([0.25, 0.5, 1]))
    errors = smooth_shape(doublings, rng)
    noise = log_uniform(2e-4, 0.02, rng) * (errors / errors.mean()) ** -rng.uniform(0, 1)
    luck = noise[:, None] * rng.standard_normal((len(errors), rng.choice([1, 3, 5])))
    sizes = np.round(np.exp2(rng.uniform(4, 16) + doublings))
    return Curve(sizes, (errors[:, None] * np.exp(luck)).clip(0, 1), "error")


def run_shape(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The doublings and errors of a training run without its noise. With a rare class, even guessing errs little."""
    doublings = np.arange(0, rng.uniform(9, 15), 0.05)
    errors = smooth_shape(uneven_progress(doublings, rng), rng, latest_knee=5)
    return doublings, errors * min(log_uniform(0.15, 5, rng), 1)


def run_noise(doublings: np.ndarray, rng: np.random.Generator, repeats: int) -> np.ndarray:
    """Noise with a standard deviation of about 1, of shape (sizes, repeats).

    Part is independent from size to size, with long tails on the worse side. The rest is a first-order
    autoregression in log size, whose memory lasts from a few checkpoints to so long that it is a random walk.
    """
    shape = (len(doublings), repeats)
    independent = rng.standard_normal(shape)
    if rng.random() < 0.3:
        independent += (rng.random(shape) < 0.1) * rng.exponential(2, shape)

    grid = np.arange(doublings.min(), doublings.max() + DRIFT_STEP, DRIFT_STEP)
    kept = np.exp(-DRIFT_STEP / log_uniform(0.03, 4, rng))
    shocks = rng.standard_normal((repeats, len(grid)))
    shocks[:, 1:] *= np.sqrt(1 - kept**2)
    drift = np.column_stack([np.interp(doublings, grid, row) for row in lfilter([1], [1, -kept], shocks)])

    correlated = np.clip(rng.uniform(-0.2, 1.2), 0, 0.98)  # As a share of the variance.
    return np.sqrt(1 - correlated) * independent + np.sqrt(correlated) * drift


def dense_run(
    smallest: float, doublings: np.ndarray, errors: np.ndarray, targets: int, rng: np.random.Generator
) -> tuple[Curve, np.ndarray, np.ndarray]:
    """A noisy run along a curve, whose ``errors`` are given at ``doublings`` past the ``smallest`` size.

    It returns the run's beginning, some doublings ahead of that, and the errors there.
    """
    last = rng.uniform(2.5, doublings[-1] - 1)
    count = round(log_uniform(8, 600, rng))
    if rng.random() < 0.65:
        sizes = np.linspace(max(1, 2**last / count), 2**last, count)
    else:
        sizes = np.geomspace(1, 2**last, count)
    sizes = np.unique(np.round(smallest * sizes))
    ahead = min(doublings[-1] - last, FURTHEST) * rng.random(targets) ** 2

    shown = np.log2(sizes / smallest)
    everywhere = np.append(shown, last + ahead)
    trend = np.interp(everywhere, doublings, errors)
    # As with a share of a test set, the noise vanishes near an error of 0 or 1.
    odds = (1.01 - trend.clip(max=1)) / (trend + 1e-3)
    noise = log_uniform(5e-4, 0.15, rng) * (odds / odds[len(shown) - 1]) ** rng.uniform(0, 0.5)
    luck = noise.clip(max=0.3)[:, None] * run_noise(everywhere, rng, rng.choice([1, 3], p=[0.85, 0.15]))
    measured = (trend[:, None] * np.exp(luck)).clip(0, 1)
    if rng.random() < 0.3:  # A test set of few items, or a log of few digits.
        step = min(log_uniform(1e-4, 1e-2, rng), max(trend.min() / 20, 1e-6))
        measured = (np.round(measured / step) * step).clip(0, 1)

    scores = measured[: len(shown)]
    later = measured[len(shown) :]
    if rng.random() < 0.35:  # A log of the best score so far. A model trained afresh has no such luck.
        scores = np.minimum.accumulate(scores)
    keep = np.arange(len(shown))
    if rng.random() < 0.4:  # Only some checkpoints are reported, evenly in log size.
        wanted = np.arange(shown[-1], shown[0], -rng.uniform(0.04, 0.25))
        keep = np.unique(np.searchsorted(shown, wanted))
    return Curve(sizes[keep], scores[keep], "error"), ahead, later.mean(axis=1)
