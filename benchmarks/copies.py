"""How many examples are taken for copies, in real data as it is and with copies planted, and how long that takes.

    python benchmarks/copies.py POPULATIONS_DIR TEXTS_CSV

``POPULATIONS_DIR`` holds one Parquet file a table, and ``catalogue.csv``.
``TEXTS_CSV`` has a column ``text``.
"""

import argparse
from collections.abc import Callable, Iterator
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np
import pandas as pd

from enoughdata._curves.copies import copies_among_rows, copies_among_texts

SIZES = (100, 300, 1000)
DRAWS = 3
PLANTED = 0.1


def changed_rows(rows: pd.DataFrame, rng: np.random.Generator) -> dict[str, pd.DataFrame]:
    def replaced(columns: pd.DataFrame) -> pd.DataFrame:
        return pd.concat([rows.drop(columns=columns.columns), columns], axis=1)

    numbers = rows.select_dtypes("number")
    noise = rng.normal(size=numbers.shape) * numbers.std().to_numpy()
    column = rng.choice(rows.columns)
    return {
        "exact": rows,
        "noise of 0.01%": replaced(numbers + 1e-4 * noise),
        "noise of 2%": replaced(numbers + 0.02 * noise),
        "one column": replaced(rows[[column]].sample(frac=1, random_state=rng).set_axis(rows.index)),
    }


def changed_texts(rows: pd.DataFrame, rng: np.random.Generator) -> dict[str, pd.DataFrame]:
    def replace_word(text: str) -> str:
        words = text.split()
        words[rng.integers(len(words))] = rng.choice(" ".join(rows["text"]).split())
        return " ".join(words)

    return {"case": rows.map(lambda text: text.upper() + "!"), "one word": rows.map(replace_word)}


def trials(name: str, table: pd.DataFrame, change: Callable, find: Callable) -> Iterator[dict[str, Any]]:
    rng = np.random.default_rng(0)
    for size in SIZES:
        for _ in range(DRAWS):
            pilot = table.sample(size, random_state=rng)
            for planted, copies in {"none": pilot[:0], **change(pilot[: int(PLANTED * size)], rng)}.items():
                numbers = find(pd.concat([pilot, copies] if len(copies) else [pilot]))
                found = numbers[size:] == numbers[: len(copies)]
                yield {
                    "name": name,
                    "size": size,
                    "planted": planted,
                    "found": found.mean() if len(copies) else np.nan,
                    "others merged": 1 - len(np.unique(numbers[:size])) / size,
                }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("populations", type=Path)
    parser.add_argument("texts", type=Path)
    arguments = parser.parse_args()
    texts = pd.read_csv(arguments.texts)[["text"]]
    results = list(
        trials("texts", texts, changed_texts, lambda rows: copies_among_texts(rows["text"].tolist()))
    )
    for table in pd.read_csv(arguments.populations / "catalogue.csv").itertuples():
        rows = pd.read_parquet(arguments.populations / f"{table.name}.parquet").drop(columns=table.target)
        results += trials(str(table.name), rows, changed_rows, copies_among_rows)
    found = pd.DataFrame(results)
    by_kind = found.groupby([found["name"] == "texts", "planted", "size"])[["found", "others merged"]].mean()
    print(by_kind.rename_axis(["texts", "planted", "size"]).unstack().round(3))
    untouched = found[found["planted"] == "none"].groupby("name")["others merged"].mean()
    print(untouched[untouched > 0.002].round(3))

    large = pd.DataFrame(np.random.default_rng(0).normal(size=(1_000_000, 20)))
    for name, find, data in (
        ("rows", copies_among_rows, large),
        ("texts", copies_among_texts, (texts["text"].tolist() * 10)),
    ):
        start = perf_counter()
        find(data)
        print(f"{len(data):,} {name} take {perf_counter() - start:.1f} s.")


if __name__ == "__main__":
    main()
