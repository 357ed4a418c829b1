"""Published learning curves, and their split into folds that keep each family of data sets together."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from enoughdata import Curve

FEWEST_SHOWN = 5
TRAINING_SOURCES = ("lcdb", "lcdb11")
CREDIT = (
    "Learned from LCDB 1.0 (Felix Mohr, Tom Viering, Marco Loog and Jan van Rijn, 2022; MIT licence) and "
    "LCDB 1.1 (Cheng Yan, Felix Mohr and Tom Viering, 2025; CC BY 4.0), and from simulated curves."
)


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
    sizes, fold_of = np.zeros(folds), {}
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
