"""Real tables as matrices, for the benchmarks."""

from pathlib import Path

import numpy as np
import pandas as pd
from sklearn import datasets

FILES = {
    "adult": "income",
    "california_housing": "median_house_value",
    "letter": "letter",
    "madelon": "label",
}
BUNDLED = {
    "wine": datasets.load_wine,
    "breast_cancer": datasets.load_breast_cancer,
    "digits": datasets.load_digits,
    "diabetes": datasets.load_diabetes,
}
REGRESSIONS = ("california_housing", "diabetes")


def load_table(name: str, folder: Path, most_rows: int | None = None) -> tuple[np.ndarray, np.ndarray]:
    """Inputs with categories one-hot encoded, and targets with classes numbered. Rows with gaps are left out."""
    if name in BUNDLED:
        return BUNDLED[name](return_X_y=True)
    table = pd.read_csv(folder / f"{name}.csv").dropna()
    if most_rows is not None and len(table) > most_rows:
        table = table.sample(most_rows, random_state=0)
    y = table.pop(FILES[name]).to_numpy()
    return pd.get_dummies(table).to_numpy(float), y if name in REGRESSIONS else np.unique(
        y, return_inverse=True
    )[1]
