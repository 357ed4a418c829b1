"""Fit the constants of the audit's forecaster to the pilots that ``audit_pilots.py`` recorded.

    python benchmarks/train_trend.py CACHE_DIR

It rewrites ``src/enoughdata/_forecast/trend.json``.
"""

import argparse
import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.optimize import brentq, minimize
from scipy.special import stdtrit

from enoughdata._curves.curve import Curve, Evidence
from enoughdata._forecast.trend import (
    CONSTANTS_FILE,
    FREEDOM,
    LINEAR_PARTS,
    Constants,
    Features,
    features_of,
    scale_of,
    trend_of,
)

# The pinball loss at these levels, so weighted, is mostly the absolute error and the 90% interval's score.
LEVELS, LEVEL_WEIGHTS = np.array([0.05, 0.25, 0.5, 0.75, 0.95]), np.array([2, 0.5, 1.5, 0.5, 2])
# A ridge penalty draws each constant towards 0, or towards its round value here.
PENALTY = 3e-4
PRIOR = {"closable gap": 0.15, "slope, gap": 0.5, "decay": 0.2, "always": 0.01, "hope": 0.5, "fear": 0.3}
COVERAGE = 0.91  # Of the protocol's pilots up to 10 times ahead; on other populations it is a little less.
OTHERS = ("harm", "decay", "hope", "fear")
# The linear model has three draws for every one of the others', and coin flips are rarer in life than here.
WEIGHTS = {"protocol linear": 0.7, "shuffled linear": 0.5, "far": 0.4}


@dataclass(frozen=True, eq=False)
class Record:
    """One audited pilot."""

    part: str
    facts: dict
    curve: Curve
    evidence: Evidence
    truth: dict[int, float]


def records(cache: Path) -> list[Record]:
    """Every pilot in the cache."""
    found = []
    for path in sorted(cache.glob("*/*.json")):
        facts = json.loads(path.read_text())
        curve = Curve(facts["curve"]["sizes"], np.array(facts["curve"]["scores"], float), facts["metric"])
        truth = {int(times): score for times, score in facts["truth"].items()}
        found.append(Record(path.parent.name, facts, curve, Evidence(**facts["curve"]["evidence"]), truth))
    return found


def cases(pilots: list[Record]) -> pd.DataFrame:
    """One row for each pilot and multiple: its features, and the true loss."""
    rows = []
    for pilot in pilots:
        features, scale = features_of(pilot.curve, pilot.evidence), scale_of(pilot.curve, pilot.evidence)
        # Each case counts by its error relative to what can be known of it.
        doubt = min(2 * features.error * features.level**0.5, 0.5) + 0.15 * min(features.level, 1.5) + 0.05
        weight = WEIGHTS.get(f"{pilot.part} {pilot.facts['model']}", 1) / doubt
        rows += [
            {
                "features": features,
                "source": pilot.facts["source"],
                "doublings": np.log2(times * pilot.facts["size"] / pilot.curve.sizes[-1]),
                "calibrates": pilot.part == "protocol" and times <= 10,
                "loss": scale.loss(score),
                "cap": 1 if pilot.curve.metric.name == "r2" else 3,  # An R² under 0 counts as 0.
                "weight": weight * (WEIGHTS["far"] if times > 10 else 1),
            }
            for times, score in pilot.truth.items()
        ]
    return pd.DataFrame(rows)


def fit(table: pd.DataFrame, start: Constants | None = None) -> Constants:
    """The constants of least penalised pinball loss, with the pilot's luck then scaled to give the `COVERAGE`."""
    features = Features(
        *(
            {name: np.array([own[name] for own in field]) for name in field[0]}
            if isinstance(field[0], dict)
            else np.array(field)
            for field in zip(*table.features, strict=True)
        )
    )
    parts = {part: getattr(features, part) for part in LINEAR_PARTS} | {"other": OTHERS}
    names = [(part, name) for part in parts for name in parts[part]]
    prior = np.array([0 if part == "spread" else PRIOR.get(name, 0) for part, name in names])
    doublings, cap, weight = (table[name].to_numpy() for name in ("doublings", "cap", "weight"))
    truth, t = np.minimum(table.loss.to_numpy(), cap), stdtrit(FREEDOM, LEVELS)[:, None]

    def named(values: np.ndarray) -> Constants:
        by_name = dict(zip(names, values.tolist(), strict=True))
        return {part: {name: by_name[part, name] for name in parts[part]} for part in parts}

    def quantiles(values: np.ndarray) -> np.ndarray:
        trend = trend_of(features, named(values))
        median, better, worse = trend.root_loss(doublings)
        roots = median + t * np.hypot(trend.error, np.where(t < 0, better, worse))
        return np.minimum(roots.clip(0) ** 2, cap)

    def objective(values: np.ndarray) -> float:
        miss = truth - quantiles(values)
        pinball = LEVEL_WEIGHTS @ (miss * (LEVELS[:, None] - (miss < 0)))
        return np.mean(weight * pinball) + PENALTY * np.sum((values - prior) ** 2)

    first = prior if start is None else np.array([start[part][name] for part, name in names])
    bounds = [(0, None) if part in ("other", "drift") else (None, None) for part, _ in names]
    best = minimize(objective, first, method="L-BFGS-B", bounds=bounds, options={"eps": 1e-5, "ftol": 1e-7})
    always = np.array([name == ("spread", "always") for name in names])

    def excess_coverage(shift: float) -> float:
        low, *_, high = quantiles(best.x + shift * always)
        return np.mean(((low <= truth) & (truth <= high))[table.calibrates]) - COVERAGE

    return named((best.x + brentq(excess_coverage, -1, 1, xtol=1e-3) * always).round(3))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cache", type=Path)
    text = json.dumps(fit(cases(records(parser.parse_args().cache))), indent=2) + "\n"
    Path(str(CONSTANTS_FILE)).write_text(text, encoding="utf-8")
    print(text)


if __name__ == "__main__":
    main()
